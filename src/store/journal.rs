//! Keeps each transcript on disk, since the CLI stores neither partial answers nor our notices.
//!
//! A journal is JSON Lines: `{"version":2}`, then one `Change` a line.

use std::fs::{File, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fs, io};

use serde_json::{Value, json};

use crate::chat::{Change, Level, Part, Transcript};
use crate::domain::Denial;
use crate::domain::Prompt;
use crate::platform::files::{file_name, private_file, private_folder, remove_older, set_aside};

const FOLDER: &str = "journal";
const HEADER: &[u8] = b"{\"version\":2}\n";
const HEADER_1: &[u8] = b"{\"version\":1}\n";
const MAX_AGE: Duration = Duration::from_secs(30 * 24 * 60 * 60);

pub struct Journal {
    path: PathBuf,
    file: Option<File>,
    /// Lines not yet written. After a failure they wait here for the next try.
    unwritten: Vec<u8>,
}

impl Journal {
    /// Reads back what the session's journal holds, if it has one.
    pub fn open(state: &Path, session: &str) -> (Self, Transcript) {
        let mut path = path_for(state, session);
        let transcript = read(&path).unwrap_or_else(|error| {
            let mut transcript = Transcript::default();
            if let Some(kept) = set_aside(&path) {
                let text = format!("Can't read this chat's journal ({error}). {kept}");
                transcript.notice(Level::Warning, text);
            } else if path.is_file() {
                path.set_extension("new");
            }
            transcript
        });
        (Journal { path, file: None, unwritten: Vec::new() }, transcript)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Files it under the id that the agent gave the session, unless that has a journal already.
    pub fn rename(&mut self, session: &str) {
        let path = self.path.with_file_name(file_name(session, "jsonl"));
        if !path.exists() && (!self.path.exists() || fs::rename(&self.path, &path).is_ok()) {
            self.path = path;
        }
    }

    pub fn record(&mut self, changes: &[Change]) -> io::Result<()> {
        for change in changes.iter().filter(|it| !matches!(it, Change::Progress(..))) {
            let line = serde_json::to_vec(change)?;
            self.unwritten.extend(line.into_iter().chain([b'\n']));
        }
        while !self.unwritten.is_empty() {
            let file = match &mut self.file {
                Some(file) => file,
                empty => empty.insert(create(&self.path)?),
            };
            let written = file.write(&self.unwritten)?;
            self.unwritten.drain(..written);
        }
        Ok(())
    }
}

pub fn delete(state: &Path, session: &str) {
    let _ = fs::remove_file(path_for(state, session));
}

/// Gives a fork the partial answers and attachments of its original.
pub fn copy(state: &Path, session: &str, fork: &str) {
    let _ = fs::copy(path_for(state, session), path_for(state, fork));
}

/// What a journal holds, which another Neovim may be writing. One that can't be read holds nothing.
pub fn peek(state: &Path, session: &str) -> Transcript {
    fs::read(path_for(state, session)).and_then(|it| parse(&it)).map(|it| it.0).unwrap_or_default()
}

/// Those that were rewound are among them.
pub fn peek_prompts(state: &Path, session: &str) -> Vec<Prompt> {
    let bytes = fs::read(path_for(state, session)).unwrap_or_default();
    let lines = bytes.split(|it| *it == b'\n').filter(|it| it.starts_with(br#"{"push":{"prompt""#));
    let prompt = |line| match serde_json::from_slice(line) {
        Ok(Change::Push(Part::Prompt(prompt))) => Some(prompt),
        _ => None,
    };
    lines.filter_map(prompt).collect()
}

/// When something was last added to it.
pub fn modified(state: &Path, session: &str) -> Option<SystemTime> {
    fs::metadata(path_for(state, session)).ok()?.modified().ok()
}

fn path_for(state: &Path, session: &str) -> PathBuf {
    state.join(FOLDER).join(file_name(session, "jsonl"))
}

/// Deletes the journals that nothing was added to for 30 days.
pub fn prune(state: &Path) {
    remove_older(&state.join(FOLDER), MAX_AGE);
}

fn create(path: &Path) -> io::Result<File> {
    private_folder(path.parent().unwrap_or(path))?;
    let mut file = private_file().append(true).open(path)?;
    // A full disk may have taken only a part of it.
    let written = usize::try_from(file.metadata()?.len()).unwrap_or(usize::MAX);
    file.write_all(HEADER.get(written..).unwrap_or_default())?;
    Ok(file)
}

fn read(path: &Path) -> io::Result<Transcript> {
    let bytes = fs::read(path)?;
    let (transcript, cut_short) = parse(&bytes)?;
    if cut_short > 0 {
        OpenOptions::new().write(true).open(path)?.set_len((bytes.len() - cut_short) as u64)?;
    }
    Ok(transcript)
}

/// With the bytes of a last line that a kill cut short, before its text was shown.
fn parse(bytes: &[u8]) -> io::Result<(Transcript, usize)> {
    let is_version_1 = bytes.starts_with(HEADER_1);
    let lines = bytes.strip_prefix(if is_version_1 { HEADER_1 } else { HEADER });
    let lines = lines.or(HEADER.starts_with(bytes).then_some(&[]));
    let lines = lines.ok_or(io::Error::other("not of format version 1 or 2"))?;
    let mut transcript = Transcript::default();
    for line in lines.split_inclusive(|byte| *byte == b'\n') {
        if line.ends_with(b"\n") {
            let mut change = serde_json::from_slice(line)?;
            if is_version_1 {
                migrate_from_1(&mut change);
            }
            transcript.apply(serde_json::from_value(change)?);
            transcript.take_changes();
        } else if let Some(damage) =
            serde_json::from_slice::<Value>(line).err().filter(|it| !it.is_eof())
        {
            return Err(damage.into());
        } else {
            return Ok((transcript, line.len()));
        }
    }
    Ok((transcript, 0))
}

/// Version 1 stored a denial as its wording, and didn't say whether a call only reads. Such a file is never
/// rewritten, so its later lines may be of version 2, which pass unchanged.
fn migrate_from_1(change: &mut Value) {
    const READING: [&str; 11] = [
        "view",
        "glob",
        "grep",
        "rg",
        "diagnostics",
        "lsp_definition",
        "lsp_references",
        "lsp_symbols",
        "read_file",
        "list_directory",
        "grep_search",
    ];
    for place in ["/push/call/outcome/denied", "/settle/1/denied"] {
        if let Some(denial) = change.pointer_mut(place)
            && let Some(wording) = denial.as_str()
        {
            *denial = json!(Denial::from_wording(wording));
        }
    }
    if let Some(Value::Object(call)) = change.pointer_mut("/push/call/call") {
        let only_reads = READING.iter().any(|it| call.get("tool").is_some_and(|tool| tool == it));
        call.entry("only_reads").or_insert(only_reads.into());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::chat::Part;
    use crate::domain::{Call, Mode, Outcome};

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_journal_cut_anywhere_keeps_its_whole_lines_and_can_go_on(texts in proptest::collection::vec("\\PC{1,9}\n?", 1..4), cut in 0..150usize) {
            let folder = tempfile::tempdir()?;
            let push = |text: &str| Change::Push(Part::Text(text.into()));
            let (mut journal, _) = Journal::open(folder.path(), "s");
            journal.record(&texts.iter().map(|it| push(it)).collect::<Vec<_>>())?;
            let kept: Vec<_> = fs::read(journal.path())?.into_iter().take(cut).collect();
            fs::write(journal.path(), &kept)?;
            Journal::open(folder.path(), "s").0.record(&[push("more")])?;
            let whole = kept.iter().filter(|it| **it == b'\n').count().saturating_sub(1);
            let expected: Vec<_> = texts[..whole].iter().cloned().chain(["more".into()]).map(Part::Text).collect();
            assert_eq!(Journal::open(folder.path(), "s").1.parts(), expected);
        }
    }

    #[test]
    fn a_journal_from_before_agent_mode_opens_whole() {
        let folder = tempfile::tempdir().unwrap();
        private_folder(&folder.path().join(FOLDER)).unwrap();
        let lines = r#"{"version":1}
{"push":{"prompt":{"text":"Why?","expansion":null,"purpose":"question","attachments":[]}}}
{"push":{"call":{"call":{"tool":"apply_patch","target":"a","place":null,"edits":[{"path":"/a","edit":{"kind":"unsupported","reason":"it deletes the file"}}]},"outcome":"running"}}}
{"settle":[1,{"denied":"passive mode runs no tools"}]}
{"push":{"text":"Be"}}
{"append":[2,"cause."]}
"end_turn"
"#;
        fs::write(path_for(folder.path(), "s"), lines).unwrap();
        let (_, transcript) = Journal::open(folder.path(), "s");
        assert_eq!((transcript.parts().len(), transcript.denied()), (3, 1));
        assert_eq!(transcript.parts()[2], Part::Text("Because.".to_owned()));
    }

    #[test]
    fn a_journal_of_version_1_gets_typed_denials_and_can_go_on() {
        let folder = tempfile::tempdir().unwrap();
        private_folder(&folder.path().join(FOLDER)).unwrap();
        fs::write(
            path_for(folder.path(), "s"),
            include_str!("../../tests/stored/0.2.0/journal.jsonl"),
        )
        .unwrap();
        let by_rule = Outcome::Denied(Denial::Rule("shell(rm)".to_owned()));
        let later = Change::Push(Part::call(Call::default(), by_rule.clone(), None));
        Journal::open(folder.path(), "s").0.record(&[later]).unwrap();
        let denial = |part: &Part| match part {
            Part::Call { outcome: outcome @ Outcome::Denied(_), .. } => Some(outcome.clone()),
            _ => None,
        };
        let denials: Vec<_> =
            Journal::open(folder.path(), "s").1.parts().iter().filter_map(denial).collect();
        let by_mode = Outcome::Denied(Denial::Mode(Mode::Passive));
        assert_eq!(denials, [by_mode.clone(), by_mode, by_rule]);
    }
}
