//! `copilot-ask eval`: a suite of cases under several variants. `doc/eval.md` describes it.

mod checks;
mod fixture;
mod reports;
mod results;
mod suite;

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::io::{BufWriter, IsTerminal, Write};
use std::num::NonZeroU16;
use std::path::PathBuf;

use checks::Scene;
use fixture::Copy;
use futures::StreamExt;
use results::{Results, Run, Trial};
use suite::{Planned, Suite, Variant};
use tokio_util::sync::CancellationToken;

use super::run::cannot_write;
use super::run::job::{Finished, Job};
use crate::agent::Agents;
use crate::platform::paths::canonicalize;

const BAR_WIDTH: usize = 30;

/// Run a suite of prompts, each in a fresh copy of its fixture, and check what the agent does.
///
/// Exits with 0 if every case passed, 1 if not, and 2 on bad usage or set-up.
#[derive(clap::Args)]
pub struct EvalOptions {
    suite: PathBuf,
    /// How many runs at once
    #[arg(long, short, value_name = "N", default_value = "4")]
    jobs: NonZeroU16,
    /// Run each case this often
    #[arg(long, value_name = "N", default_value = "1")]
    repeat: NonZeroU16,
    /// The share of a case's runs that must pass
    #[arg(long, value_name = "SHARE", default_value = "1", value_parser = share)]
    threshold: f64,
    /// Only cases or variants whose name holds this
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Only the Ith of N parts, counted from 1
    #[arg(long, value_name = "I/N", default_value = "1/1", value_parser = shard)]
    shard: (usize, usize),
    /// Write the results there as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write the results as one HTML page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

/// Whether every case passed. Fails on bad usage or set-up.
pub async fn eval(options: EvalOptions, cancel: CancellationToken) -> Result<bool, String> {
    let suite = Suite::load(&options.suite)?;
    let trials = options.select(&suite)?;
    let formats: [(_, reports::Format); 3] = [
        (&options.json, reports::json),
        (&options.junit, reports::junit),
        (&options.html, reports::html),
    ];
    let mut taken = HashSet::from([canonicalize(&options.suite).unwrap_or_default()]);
    for path in formats.iter().filter_map(|it| it.0.as_ref()) {
        if !taken.insert(canonicalize(path).unwrap_or(path.clone())) {
            return Err(format!(
                "{} is the suite or another report. Give it a file of its own.",
                path.display()
            ));
        }
    }
    // Opened now, so that a wrong path costs no run.
    let open = |(path, format): (&PathBuf, _)| {
        Ok((File::create(path).map_err(|error| cannot_write(path, error))?, path.clone(), format))
    };
    let files = formats
        .into_iter()
        .filter_map(|(path, format)| Some((path.as_ref()?, format)))
        .map(open)
        .collect::<Result<Vec<_>, String>>()?;

    let repeat = usize::from(options.repeat.get());
    let named = trials
        .iter()
        .map(|(case, variant)| Trial::new(case.name.clone(), variant.name.clone(), repeat));
    let mut results = Results::new(named.collect(), options.threshold).map_err(cannot_store)?;
    let agents = Agents::kept_alive();
    let playing = async {
        let place = format!("{}:{}", options.suite.display(), suite.custom_agents_line);
        check_custom_agents(&trials, &agents, &place).await?;
        play_all(&options, &trials, &agents, &mut results).await
    };
    let outcome = cancel.run_until_cancelled(playing).await;
    agents.shut_down().await;
    draw_progress("");

    let _ = reports::table(&results, &mut io::stdout());
    for (file, path, format) in files {
        let mut file = BufWriter::new(file);
        format(&results, &mut file)
            .and_then(|()| file.flush())
            .map_err(|error| cannot_write(&path, error))?;
    }
    outcome.transpose()?;
    Ok(results.count("passed") == trials.len())
}

async fn play_all(
    options: &EvalOptions,
    trials: &[(&Planned, &Variant)],
    agents: &Agents,
    results: &mut Results,
) -> Result<(), String> {
    let repeat = usize::from(options.repeat.get());
    let total = trials.len() * repeat;
    let mut failures = 0;
    let play = async |number: usize| (number / repeat, play(trials[number / repeat], agents).await);
    let mut runs =
        futures::stream::iter(0..total).map(play).buffer_unordered(options.jobs.get().into());
    for done in 0.. {
        let filled = BAR_WIDTH * done / total.max(1);
        draw_progress(&format!(
            "[{:BAR_WIDTH$}] {done}/{total}, {failures} failed",
            "#".repeat(filled)
        ));
        let Some((trial, run)) = runs.next().await else { break };
        let run = run.map_err(|problem| {
            format!("{} [{}]: {problem}", trials[trial].0.name, trials[trial].1.name)
        })?;
        failures += usize::from(!run.passed);
        results.add(trial, &run).map_err(cannot_store)?;
    }
    Ok(())
}

/// Only the agent knows which custom agents a fixture has, so it is asked, with no prompt.
async fn check_custom_agents(
    trials: &[(&Planned, &Variant)],
    agents: &Agents,
    place: &str,
) -> Result<(), String> {
    let mut seen = HashSet::new();
    for (case, variant) in trials {
        if variant.custom_agent.as_ref().is_some_and(|name| seen.insert((name, &case.fixture))) {
            let copy = Copy::of(case.fixture.clone()).await?;
            let job = Job { prompts: Vec::new(), ..case.job(variant, &copy.workspace) };
            let Finished { report, has_connected, .. } = copy.play(&job, agents).await;
            if let Some(problem) = report.error {
                return Err(if has_connected { format!("{place}: {problem}") } else { problem });
            }
        }
    }
    Ok(())
}

async fn play((case, variant): (&Planned, &Variant), agents: &Agents) -> Result<Run, String> {
    let copy = Copy::of(case.fixture.clone()).await?;
    let job = case.job(variant, &copy.workspace);
    let Finished { report, is_bad_setup, has_connected } = copy.play(&job, agents).await;
    // Every other run would fail the same way.
    if is_bad_setup && !has_connected {
        return Err(report.error.unwrap_or_default());
    }
    let scene = Scene {
        report: &report,
        workspace: &copy.workspace,
        agents,
        command_limit: job.timeout.unwrap_or_default(),
    };
    let mut checks = Vec::new();
    for check in &case.checks {
        checks.push(check.judge(&scene).await);
    }
    Ok(Run { passed: report.success && checks.iter().all(|it| it.passed), checks, result: report })
}

fn draw_progress(line: &str) {
    if io::stderr().is_terminal() {
        let _ = write!(io::stderr(), "\r\x1b[K{line}");
    }
}

fn cannot_store(error: io::Error) -> String {
    format!("Can't use the temporary folder: {error}.")
}

impl EvalOptions {
    fn select<'a>(&self, suite: &'a Suite) -> Result<Vec<(&'a Planned, &'a Variant)>, String> {
        let filter = self.filter.as_deref().unwrap_or_default();
        let (index, count) = self.shard;
        let all = suite
            .cases
            .iter()
            .flat_map(|case| suite.variants.iter().map(move |variant| (case, variant)));
        let wanted: Vec<_> = all
            .filter(|(case, variant)| case.name.contains(filter) || variant.name.contains(filter))
            .collect();
        if wanted.is_empty() {
            return Err(format!("No case or variant has `{filter}` in its name."));
        }
        Ok(wanted.into_iter().skip(index - 1).step_by(count).collect())
    }
}

fn share(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|it| *it > 0.0 && *it <= 1.0)
        .ok_or("give a share above 0 and up to 1, such as 0.8")
}

fn shard(text: &str) -> Result<(usize, usize), &'static str> {
    let numbers = text
        .split_once('/')
        .and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)));
    numbers
        .filter(|(index, count)| (1..=*count).contains(index))
        .ok_or("give I/N with I from 1 to N, such as 2/4")
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_shard_or_share_that_is_taken_is_in_range(text in r"([0-9/.e-]|NaN|inf){0,4}") {
            assert!(shard(&text).ok().is_none_or(|(index, count)| 1 <= index && index <= count));
            assert!(share(&text).ok().is_none_or(|it| 0.0 < it && it <= 1.0));
        }
    }
}
