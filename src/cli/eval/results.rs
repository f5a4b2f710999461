//! What a suite's runs came to. Each run is set aside on disk, so that memory doesn't grow with them.

use std::fs::File;
use std::io;
use std::io::{BufRead, BufReader, Seek, SeekFrom, Write};

use serde::{Deserialize, Serialize};

use super::checks::CheckResult;
use crate::cli::run::report::Report;

#[derive(Serialize, Deserialize)]
pub struct Run {
    pub passed: bool,
    pub checks: Vec<CheckResult>,
    pub result: Report,
}

/// One case under one variant, with its repeats.
pub struct Trial {
    pub case: String,
    pub variant: String,
    pub planned: usize,
    runs: Vec<Summary>,
}

struct Summary {
    offset: u64,
    passed: bool,
    tokens: Option<u64>,
    millis: u64,
}

/// A row of the leaderboard.
#[derive(Serialize)]
pub struct Standing {
    pub variant: String,
    pub cases: usize,
    pub cases_passed: usize,
    pub runs: usize,
    /// Of the runs that finished.
    pub pass_rate: Option<f64>,
    pub mean_tokens: Option<u64>,
    pub mean_ms: Option<u64>,
}

pub struct Results {
    pub trials: Vec<Trial>,
    pub threshold: f64,
    spool: File,
}

impl Trial {
    pub fn new(case: String, variant: String, planned: usize) -> Self {
        Trial { case, variant, planned, runs: Vec::new() }
    }

    pub fn passes(&self) -> usize {
        self.runs.iter().filter(|it| it.passed).count()
    }

    pub fn millis(&self) -> u64 {
        self.runs.iter().map(|it| it.millis).sum()
    }
}

impl Results {
    pub fn new(trials: Vec<Trial>, threshold: f64) -> io::Result<Self> {
        Ok(Results { trials, threshold, spool: tempfile::tempfile()? })
    }

    pub fn add(&mut self, trial: usize, run: &Run) -> io::Result<()> {
        let offset = self.spool.seek(SeekFrom::End(0))?;
        self.spool.write_all(&[serde_json::to_vec(run)?, vec![b'\n']].concat())?;
        let summary = Summary {
            offset,
            passed: run.passed,
            tokens: run.result.usage.total(),
            millis: run.result.timing.total_ms,
        };
        self.trials[trial].runs.push(summary);
        Ok(())
    }

    pub fn runs(&self, trial: &Trial) -> io::Result<Vec<Run>> {
        let read = |summary: &Summary| {
            let mut line = String::new();
            (&self.spool).seek(SeekFrom::Start(summary.offset))?;
            BufReader::new(&self.spool).read_line(&mut line)?;
            Ok(serde_json::from_str(&line)?)
        };
        trial.runs.iter().map(read).collect()
    }

    /// `passed`, `failed`, or `skipped` if the suite ended before all its runs did.
    pub fn status(&self, trial: &Trial) -> &'static str {
        let undone = trial.planned - trial.runs.len();
        match (trial.passes() + undone) as f64 / trial.planned as f64 >= self.threshold {
            true if undone > 0 => "skipped",
            true => "passed",
            false => "failed",
        }
    }

    pub fn count(&self, status: &str) -> usize {
        self.trials.iter().filter(|it| self.status(it) == status).count()
    }

    /// The best first, and of equals the cheapest.
    pub fn standings(&self) -> Vec<Standing> {
        let mut by_variant = std::collections::BTreeMap::<_, Vec<_>>::new();
        self.trials
            .iter()
            .for_each(|trial| by_variant.entry(&trial.variant).or_default().push(trial));
        let mean = |values: Vec<u64>| values.iter().sum::<u64>().checked_div(values.len() as u64);
        let standing = |(variant, trials): (&String, Vec<&Trial>)| {
            let runs: Vec<_> = trials.iter().flat_map(|it| &it.runs).collect();
            Standing {
                variant: variant.clone(),
                cases: trials.len(),
                cases_passed: trials.iter().filter(|it| self.status(it) == "passed").count(),
                runs: runs.len(),
                pass_rate: (!runs.is_empty())
                    .then(|| runs.iter().filter(|it| it.passed).count() as f64 / runs.len() as f64),
                mean_tokens: mean(runs.iter().filter_map(|it| it.tokens).collect()),
                mean_ms: mean(runs.iter().map(|it| it.millis).collect()),
            }
        };
        let mut standings: Vec<_> = by_variant.into_iter().map(standing).collect();
        standings.sort_by(|a, b| {
            b.pass_rate
                .unwrap_or(-1.0)
                .total_cmp(&a.pass_rate.unwrap_or(-1.0))
                .then(a.mean_tokens.cmp(&b.mean_tokens))
        });
        standings
    }
}

impl Run {
    /// Why it failed, with what was expected and what was found.
    pub fn complaints(&self) -> String {
        let indent = |text: &str| text.trim_end().replace('\n', "\n          ");
        let failed = self.checks.iter().filter(|it| !it.passed);
        let checks = failed.map(|it| {
            format!("expected: {}\nactual:   {}", indent(&it.expected), indent(&it.actual))
        });
        self.result
            .error
            .iter()
            .map(|error| format!("error:    {}", indent(error)))
            .chain(checks)
            .collect::<Vec<_>>()
            .join("\n")
    }
}

impl Standing {
    pub const HEADINGS: [&str; 5] =
        ["Variant", "Cases passed", "Pass rate", "Tokens a run", "Time a run"];

    pub fn cells(&self) -> [String; 5] {
        let or_dash = |cell: Option<String>| cell.unwrap_or("-".to_owned());
        [
            self.variant.clone(),
            format!("{}/{}", self.cases_passed, self.cases),
            or_dash(self.pass_rate.map(|it| format!("{}%", (it * 100.0 + 1e-9).floor()))),
            or_dash(self.mean_tokens.map(|it| it.to_string())),
            or_dash(self.mean_ms.map(seconds)),
        ]
    }
}

pub fn seconds(millis: u64) -> String {
    format!("{:.2} s", millis as f64 / 1000.0)
}
