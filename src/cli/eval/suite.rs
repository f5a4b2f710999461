//! A suite's file, and the trials that it comes to. Every mistake is found here, with its line.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::Spanned;

use super::checks::Check;
use crate::agent::predefined_names;
use crate::cli::run::job::Job;
use crate::config::{Seconds, Settings};
use crate::conversation::Setup;
use crate::domain::Mode;
use crate::platform::paths::{canonicalize, resolve};
use crate::platform::text::read_text_file;
use crate::policy::{Rule, Rules};

const MAX_FILE_BYTES: usize = 4 << 20;
const MAX_TRIALS: usize = 100_000;
const DEFAULT_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(300);
/// In a list of variants, this leaves the choice to the agent.
const DEFAULT: &str = "default";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SuiteFile {
    agent: Option<Spanned<String>>,
    #[serde(default)]
    unmanaged: bool,
    #[serde(default)]
    models: Vec<Spanned<String>>,
    /// Each names a file, or none if it is empty.
    #[serde(default)]
    instructions: BTreeMap<String, Spanned<PathBuf>>,
    #[serde(default)]
    custom_agents: Vec<Spanned<String>>,
    fixture: Option<Spanned<PathBuf>>,
    mode: Option<Mode>,
    allow: Option<Spanned<Vec<Rule>>>,
    #[serde(default)]
    deny: Vec<Rule>,
    timeout: Option<Seconds>,
    max_turns: Option<std::num::NonZeroU32>,
    #[serde(default)]
    case: Vec<Spanned<Case>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: String,
    prompt: Option<String>,
    #[serde(default)]
    prompts: Vec<String>,
    #[serde(default)]
    checks: Vec<Spanned<Check>>,
    fixture: Option<Spanned<PathBuf>>,
    mode: Option<Mode>,
    allow: Option<Spanned<Vec<Rule>>>,
    #[serde(default)]
    deny: Vec<Rule>,
    timeout: Option<Seconds>,
    max_turns: Option<std::num::NonZeroU32>,
}

pub struct Suite {
    pub cases: Vec<Planned>,
    pub variants: Vec<Variant>,
    /// Where `custom_agents` is, since only the agent can tell a mistake there.
    pub custom_agents_line: usize,
}

pub struct Planned {
    pub name: String,
    pub fixture: Option<PathBuf>,
    pub checks: Vec<Check>,
    job: Job,
}

pub struct Variant {
    pub name: String,
    model: Option<String>,
    /// Their text and their file.
    instructions: (String, PathBuf),
    pub custom_agent: Option<String>,
}

/// Where in the file, and what.
type Mistake = (Range<usize>, String);

impl Suite {
    pub fn load(path: &Path) -> Result<Self, String> {
        let text = read_text_file(path, MAX_FILE_BYTES)
            .map_err(|problem| format!("Can't use {}: {problem}.", path.display()))?;
        Suite::parse(&text, path.parent().unwrap_or(path)).map_err(|(place, problem)| {
            format!("{}:{}: {problem}", path.display(), line_of(place, &text))
        })
    }

    fn parse(text: &str, folder: &Path) -> Result<Self, Mistake> {
        let file: SuiteFile = toml::from_str(text)
            .map_err(|error| (error.span().unwrap_or_default(), error.message().to_owned()))?;
        if let Some(agent) =
            file.agent.as_ref().filter(|it| !predefined_names().contains(&it.as_ref().as_str()))
        {
            return Err((
                agent.span(),
                format!("`agent` must be one of: {}", predefined_names().join(", ")),
            ));
        }
        let variants = file.variants(folder)?;
        let cases =
            file.case.iter().map(|case| file.plan(case, folder)).collect::<Result<Vec<_>, _>>()?;
        let mut seen = HashSet::new();
        if let Some(twin) = file.case.iter().find(|it| !seen.insert(it.get_ref().name.as_str())) {
            return Err((
                twin.span(),
                format!("another case is named `{}` too", twin.as_ref().name),
            ));
        } else if !(1..=MAX_TRIALS).contains(&(cases.len() * variants.len())) {
            return Err((
                0..0,
                format!("a suite needs a [[case]], and may come to {MAX_TRIALS} trials"),
            ));
        }
        let custom_agents_line =
            file.custom_agents.first().map_or(1, |it| line_of(it.span(), text));
        Ok(Suite { cases, variants, custom_agents_line })
    }
}

fn line_of(place: Range<usize>, text: &str) -> usize {
    text.bytes().take(place.start).filter(|it| *it == b'\n').count() + 1
}

/// With no names, the one choice is the agent's.
fn choices(names: &[Spanned<String>]) -> Result<Vec<Option<String>>, Mistake> {
    let mut seen = HashSet::from([""]);
    match names.iter().find(|it| !seen.insert(it.get_ref())) {
        Some(name) => Err((name.span(), "this name is empty, or in the list twice".to_owned())),
        None if names.is_empty() => Ok(vec![None]),
        None => Ok(names.iter().map(|it| Some(it.get_ref().clone())).collect()),
    }
}

impl SuiteFile {
    fn variants(&self, folder: &Path) -> Result<Vec<Variant>, Mistake> {
        let mut instructions = Vec::new();
        for (name, path) in &self.instructions {
            let mistake = |problem| {
                (path.span(), format!("can't use {}: {problem}", path.as_ref().display()))
            };
            let read = || {
                read_text_file(&folder.join(path.as_ref()), Settings::default().max_bytes)
                    .map_err(mistake)
            };
            instructions.push((
                Some(name.clone()),
                if path.as_ref() == Path::new("") {
                    Default::default()
                } else {
                    (read()?, resolve(&folder.join(path.as_ref())))
                },
            ));
        }
        if instructions.is_empty() {
            instructions.push((None, Default::default()));
        }
        if self.models.len().max(1) * instructions.len() * self.custom_agents.len().max(1)
            > MAX_TRIALS
        {
            return Err((0..0, format!("a suite may come to {MAX_TRIALS} trials")));
        }
        let mut variants = Vec::new();
        for model in choices(&self.models)? {
            for (set, text) in &instructions {
                for agent in choices(&self.custom_agents)? {
                    let name = [&model, set, &agent]
                        .into_iter()
                        .flatten()
                        .cloned()
                        .collect::<Vec<_>>()
                        .join(" · ");
                    let chosen =
                        |choice: &Option<String>| choice.clone().filter(|it| it != DEFAULT);
                    let name = if name.is_empty() { DEFAULT.to_owned() } else { name };
                    variants.push(Variant {
                        name,
                        model: chosen(&model),
                        instructions: text.clone(),
                        custom_agent: chosen(&agent),
                    });
                }
            }
        }
        Ok(variants)
    }

    fn plan(&self, spanned: &Spanned<Case>, folder: &Path) -> Result<Planned, Mistake> {
        let case = spanned.as_ref();
        let mistake =
            |problem: &str| Err((spanned.span(), format!("the case `{}` {problem}", case.name)));
        let prompts: Vec<_> = case.prompt.iter().chain(&case.prompts).cloned().collect();
        let mode = case.mode.or(self.mode).unwrap_or_default();
        if case.prompt.is_some() != case.prompts.is_empty()
            || prompts.iter().any(|it| it.trim().is_empty())
        {
            return mistake("needs either a `prompt` or a list of `prompts`, with none empty");
        } else if case.checks.is_empty() {
            return mistake("has no check, so it could never fail");
        } else if case.allow.is_some() && !mode.acts() {
            return mistake("has `allow` rules, which need `mode = \"agent\"`");
        }
        let fixture = case.fixture.as_ref().or(self.fixture.as_ref()).map(|path| {
            let real = canonicalize(folder.join(path.as_ref())).ok().filter(|it| it.is_dir());
            real.ok_or((
                path.span(),
                format!("the fixture {} is not a folder", path.as_ref().display()),
            ))
        });
        let allow = [&self.allow, &case.allow]
            .into_iter()
            .flatten()
            .flat_map(|it| it.as_ref().clone())
            .collect();
        let rules = Rules { allow, deny: [&self.deny[..], &case.deny].concat() };
        let mut settings = Settings { mode, rules, ..Settings::unattended() };
        self.agent.iter().for_each(|agent| settings.agent.clone_from(agent.as_ref()));
        if self.unmanaged {
            settings.leave_agent_unmanaged();
        }
        for check in &case.checks {
            check
                .as_ref()
                .validate(&settings.agent, false)
                .map_err(|problem| (check.span(), problem))?;
        }
        let job = Job {
            setup: Setup { settings, ..Setup::default() },
            timeout: Some(case.timeout.or(self.timeout).map_or(DEFAULT_TIMEOUT, |it| it.0)),
            max_turns: case.max_turns.or(self.max_turns).map(u32::from),
            is_disposable: true,
            prompts,
            ..Job::default()
        };
        let checks = case.checks.iter().map(|it| it.as_ref().clone()).collect();
        Ok(Planned { name: case.name.clone(), fixture: fixture.transpose()?, checks, job })
    }
}

impl Planned {
    pub fn job(&self, variant: &Variant, workspace: &Path) -> Job {
        let mut job = Job { custom_agent: variant.custom_agent.clone(), ..self.job.clone() };
        job.setup.workspace = workspace.to_owned();
        job.setup.settings.model.clone_from(&variant.model);
        (job.setup.settings.instructions, job.setup.settings.instructions_file) =
            variant.instructions.clone();
        job
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_damaged_suite_is_read_or_refused_at_a_place_in_it(at in 0..900usize, cut in 0..8usize, put in r#"[\[\]{}"=,.\n(a1-]{0,3}"#) {
            let mut text = include_str!("../../../examples/eval/suite.toml").to_owned();
            let start = text.floor_char_boundary(at);
            text.replace_range(start..text.floor_char_boundary(start + cut), &put);
            match Suite::parse(&text, Path::new("examples/eval")) {
                Ok(suite) => prop_assert!(suite.cases.iter().all(|it| !it.checks.is_empty() && !it.job.prompts.is_empty())),
                Err((place, problem)) => prop_assert!(place.start <= text.len() && !problem.is_empty()),
            }
        }
    }
}
