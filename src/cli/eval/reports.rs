//! The results as a table, JSON, JUnit XML and HTML. Text from a model stays text in each.

use std::io;
use std::io::Write;

use serde_json::json;

use super::results::{Results, Run, Standing, Trial, seconds};
use crate::cli::run::printer::safe;

pub type Format = fn(&Results, &mut dyn Write) -> io::Result<()>;

pub fn table(results: &Results, out: &mut dyn Write) -> io::Result<()> {
    for trial in results.trials.iter().filter(|it| results.status(it) == "failed") {
        writeln!(out, "FAILED {}", safe(&title(trial)))?;
        // Repeats mostly fail alike, and the other reports have them all.
        let complaints = results.runs(trial)?.iter().find(|it| !it.passed).map(Run::complaints);
        writeln!(out, "  {}\n", safe(&complaints.unwrap_or_default()).replace('\n', "\n  "))?;
    }
    let rows: Vec<_> = [Standing::HEADINGS.map(String::from)]
        .into_iter()
        .chain(results.standings().iter().map(Standing::cells))
        .collect();
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    for row in &rows {
        write!(out, "{:1$}", safe(&row[0]), width(0))?;
        (1..row.len())
            .try_for_each(|column| write!(out, "  {:>1$}", row[column], width(column)))?;
        writeln!(out)?;
    }
    writeln!(out, "\n{}", totals(results))
}

pub fn json(results: &Results, out: &mut dyn Write) -> io::Result<()> {
    let success = results.count("passed") == results.trials.len();
    write!(
        out,
        r#"{{"version":1,"success":{success},"variants":{},"cases":["#,
        json!(results.standings())
    )?;
    for (index, trial) in results.trials.iter().enumerate() {
        let case = json!({"name": trial.case, "variant": trial.variant, "status": results.status(trial), "runs": results.runs(trial)?});
        write!(out, "{}\n{case}", if index == 0 { "" } else { "," })?;
    }
    writeln!(out, "]}}")
}

pub fn junit(results: &Results, out: &mut dyn Write) -> io::Result<()> {
    let tests = results.trials.len();
    let failures = results.count("failed");
    let skipped = results.count("skipped");
    writeln!(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>")?;
    writeln!(
        out,
        r#"<testsuite name="copilot-ask" tests="{tests}" failures="{failures}" errors="0" skipped="{skipped}">"#
    )?;
    for trial in &results.trials {
        let time = trial.millis() as f64 / 1000.0;
        write!(
            out,
            r#"<testcase classname="{}" name="{}" time="{time}">"#,
            escape(&trial.variant),
            escape(&trial.case)
        )?;
        match results.status(trial) {
            "failed" => {
                let complaints: Vec<_> = results
                    .runs(trial)?
                    .iter()
                    .filter(|it| !it.passed)
                    .map(Run::complaints)
                    .collect();
                let message = format!("{} of {} runs passed", trial.passes(), trial.planned);
                write!(
                    out,
                    r#"<failure message="{message}">{}</failure>"#,
                    escape(&complaints.join("\n\n"))
                )?;
            }
            "skipped" => write!(out, "<skipped/>")?,
            _ => {}
        }
        writeln!(out, "</testcase>")?;
    }
    writeln!(out, "</testsuite>\n</testsuites>")
}

pub fn html(results: &Results, out: &mut dyn Write) -> io::Result<()> {
    let row = |tag: &str, cells: [String; 5]| {
        cells.map(|cell| format!("<{tag}>{}</{tag}>", escape(&cell))).concat()
    };
    writeln!(out, "{}<p>{}</p>\n<h2>Leaderboard</h2>", include_str!("head.html"), totals(results))?;
    writeln!(out, "<table><tr>{}<th></th></tr>", row("th", Standing::HEADINGS.map(String::from)))?;
    for standing in results.standings() {
        let rate = standing.pass_rate.unwrap_or(0.0);
        writeln!(
            out,
            r#"<tr>{}<td><meter value="{rate}" aria-label="Pass rate"></meter></td></tr>"#,
            row("td", standing.cells())
        )?;
    }
    writeln!(out, "</table>\n<h2>Cases</h2>")?;
    for status in ["failed", "skipped", "passed"] {
        for trial in results.trials.iter().filter(|it| results.status(it) == status) {
            let open = if status == "failed" { " open" } else { "" };
            writeln!(
                out,
                r#"<details{open}><summary><b class="{status}">{status}</b> {}</summary>"#,
                escape(&title(trial))
            )?;
            (1..)
                .zip(results.runs(trial)?)
                .try_for_each(|(number, run)| html_run(number, &run, out))?;
            writeln!(out, "</details>")?;
        }
    }
    writeln!(out, "</html>")
}

fn html_run(number: usize, run: &Run, out: &mut dyn Write) -> io::Result<()> {
    let tokens = run.result.usage.total().map_or(String::new(), |it| format!(", {it} tokens"));
    writeln!(out, "<h3>Run {number}: {}{tokens}</h3><ul>", seconds(run.result.timing.total_ms))?;
    run.result.error.iter().try_for_each(|error| {
        writeln!(out, r#"<li><b class="failed">✗</b> {}</li>"#, escape(error))
    })?;
    for check in &run.checks {
        let expected = escape(&check.expected);
        match check.passed {
            true => writeln!(out, r#"<li><b class="passed">✓</b> {expected}</li>"#)?,
            false => writeln!(
                out,
                r#"<li><b class="failed">✗</b> Expected: {expected}<pre>Actual: {}</pre></li>"#,
                escape(&check.actual)
            )?,
        }
    }
    writeln!(out, r#"</ul><table class="timeline">"#)?;
    for moment in &run.result.timeline {
        let at = seconds(moment.at_ms);
        let text = escape(moment.text.trim_end());
        writeln!(
            out,
            r#"<tr class="{0}"><td>{at}</td><td>{0}</td><td><pre>{text}</pre></td></tr>"#,
            moment.kind
        )?;
    }
    writeln!(out, "</table>")
}

fn title(trial: &Trial) -> String {
    let runs = if trial.planned > 1 {
        format!(": {} of {} runs passed", trial.passes(), trial.planned)
    } else {
        String::new()
    };
    format!("{} [{}]{runs}", trial.case, trial.variant)
}

fn totals(results: &Results) -> String {
    let [passed, failed, skipped] = ["passed", "failed", "skipped"].map(|it| results.count(it));
    format!(
        "{passed} passed, {failed} failed{}",
        if skipped > 0 { format!(", {skipped} skipped") } else { String::new() }
    )
}

/// XML can't hold control characters or these two code points, even as references.
fn escape(text: &str) -> String {
    let text = safe(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
