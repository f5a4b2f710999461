//! Serves references and tools from the disk, where the editor would serve them from buffers.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{fs, io};

use async_trait::async_trait;

use super::edits;
use crate::domain::{Edit, Excerpt, FileEdit, Proposal};
use crate::host::{Need, Sources};
use crate::platform::text;
use crate::platform::write::write_file;
use crate::tools::MAX_FILE_BYTES;

#[derive(Clone)]
pub struct Disk {
    max_bytes: usize,
    /// The changes that wait for their answer, by its id.
    proposed: Arc<Mutex<HashMap<String, Vec<Write>>>>,
}

struct Write {
    path: PathBuf,
    before: Option<Vec<u8>>,
    /// None deletes the file.
    after: Option<String>,
    move_to: Option<PathBuf>,
}

/// A file's text with `\n` after every line, and what it takes to write it back as it was.
struct Text {
    lines: String,
    has_mark: bool,
    has_crlf: bool,
    lacks_end: bool,
}

impl Disk {
    pub fn new(max_bytes: usize) -> Self {
        Disk { max_bytes, proposed: Arc::default() }
    }

    fn file(&self, path: PathBuf, lines: Option<(usize, usize)>) -> Result<Excerpt, String> {
        let text = text::decode(&read(&path)?.ok_or("there is no such file.")?).into_owned();
        let all: Vec<_> = text.lines().chain(text.is_empty().then_some("")).collect();
        let (first, last) =
            lines.map_or((1, all.len()), |(first, last)| (first, last.min(all.len())));
        let part = all
            .get(first.wrapping_sub(1)..last)
            .filter(|it| !it.is_empty())
            .ok_or(format!("the file has lines 1-{}.", all.len()))?;
        let (text, above) =
            (part.join("\n"), all[first.saturating_sub(100)..first - 1].join("\n") + "\n");
        if text.len() > self.max_bytes {
            return Err(format!(
                "it is over the limit of {} bytes. Name fewer lines.",
                self.max_bytes
            ));
        }
        let language = path.extension().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Excerpt { path, language, first, last, text, above, ..Excerpt::default() })
    }

    fn propose(&self, id: String, edits: Vec<FileEdit>) -> Result<Vec<Excerpt>, String> {
        let (mut writes, mut diffs) = (Vec::<Write>::new(), Vec::new());
        for edit in edits {
            let failure = |problem: String| {
                format!("Can't change {}: {}.", edit.path.display(), problem.trim_end_matches('.'))
            };
            let earlier =
                writes.iter().position(|it| it.path == edit.path).map(|index| writes.remove(index));
            let (write, diff) = plan(&edit, earlier).map_err(failure)?;
            diffs.push(Excerpt { path: edit.path, text: diff, ..Excerpt::default() });
            writes.push(write);
        }
        self.proposed.lock().expect("no holder panics").insert(id, writes);
        Ok(diffs)
    }
}

#[async_trait]
impl Sources for Disk {
    async fn read(&self, need: Need) -> Result<Vec<Excerpt>, String> {
        match need {
            Need::File { path, lines, .. } => Ok(vec![self.file(path, lines)?]),
            Need::Page { path, lines } => Ok(vec![Disk::new(usize::MAX).file(path, Some(lines))?]),
            Need::Whole { path } => Ok(vec![Disk::new(usize::MAX).file(path, None)?]),
            Need::Unsaved | Need::Diagnostics => Ok(Vec::new()),
            Need::Propose { id, proposal: Proposal::Edits { edits } } => self.propose(id, edits),
            Need::Conclude { id, accepted, unless_whole } => {
                let writes = self.proposed.lock().expect("no holder panics").remove(&id);
                conclude(writes.filter(|_| accepted && !unless_whole).unwrap_or_default())
            }
            _ => Err("that needs an editor, and there is none here.".to_owned()),
        }
    }
}

fn read(path: &Path) -> Result<Option<Vec<u8>>, String> {
    match fs::metadata(path) {
        Err(_) if !path.is_symlink() => Ok(None),
        Ok(file) if file.len() > MAX_FILE_BYTES => {
            Err(format!("the file is over {} MiB.", MAX_FILE_BYTES >> 20))
        }
        Ok(file) if file.is_file() => fs::read(path).map(Some).map_err(|error| format!("{error}.")),
        _ => Err("that is not a file.".to_owned()),
    }
}

/// The write that an edit comes to, and its diff.
fn plan(
    FileEdit { path, edit, move_to }: &FileEdit,
    earlier: Option<Write>,
) -> Result<(Write, String), String> {
    let before = read(path)?;
    let current = earlier.map_or(before.clone(), |it| it.after.map(String::into_bytes));
    if current.is_none() && !matches!(edit, Edit::Create { .. }) {
        return Err("there is no such file".to_owned());
    } else if move_to.as_ref().is_some_and(|it| it.symlink_metadata().is_ok()) {
        return Err("its new name is taken".to_owned());
    }
    let old = Text::new(
        &String::from_utf8(current.unwrap_or_default())
            .map_err(|_| "only UTF-8 can be edited without an editor")?,
    );
    let new = edits::apply(&old.lines, edit)?;
    let diff = format!(
        "changed\n{}",
        similar::TextDiff::from_lines(&old.lines, &new).unified_diff().context_radius(2)
    );
    let after = match edit {
        Edit::Delete => None,
        Edit::Create { .. } => Some(new),
        _ => Some(old.format(new)),
    };
    Ok((Write { path: path.clone(), before, after, move_to: move_to.clone() }, diff))
}

fn conclude(writes: Vec<Write>) -> Result<Vec<Excerpt>, String> {
    if let Some(write) = writes.iter().find(|it| read(&it.path).as_ref() != Ok(&it.before)) {
        return Err(format!("{} changed meanwhile. Nothing was applied.", write.path.display()));
    }
    let carry_out = |Write { path, after, move_to, .. }: &Write| {
        let Some(text) = after else { return fs::remove_file(path).map(|()| "deleted.") };
        let destination = move_to.as_ref().unwrap_or(path);
        destination.parent().map_or(Ok(()), fs::create_dir_all)?;
        write_file(path, text.as_bytes())?;
        let moved =
            |error| io::Error::other(format!("it was changed, but can't be moved: {error}"));
        fs::rename(path, destination).map(|()| "saved.").map_err(moved)
    };
    let report = |write: Write| {
        let result = carry_out(&write);
        let has_failed = result.is_err();
        let text = result.map_or_else(|error| format!("not carried out: {error}."), String::from);
        Excerpt { path: write.path, text, has_failed, ..Excerpt::default() }
    };
    Ok(writes.into_iter().map(report).collect())
}

impl Text {
    fn new(raw: &str) -> Self {
        let text = raw.strip_prefix('\u{feff}').unwrap_or(raw);
        let has_crlf =
            text.contains('\n') && text.matches("\r\n").count() == text.matches('\n').count();
        let lacks_end = !text.is_empty() && !text.ends_with('\n');
        let lines = if has_crlf { text.replace("\r\n", "\n") } else { text.to_owned() }
            + if lacks_end { "\n" } else { "" };
        Text { lines, has_mark: text.len() < raw.len(), has_crlf, lacks_end }
    }

    fn format(&self, mut lines: String) -> String {
        lines.truncate(lines.len() - usize::from(self.lacks_end && lines.ends_with('\n')));
        let mark = if self.has_mark { "\u{feff}" } else { "" };
        mark.to_owned() + &if self.has_crlf { lines.replace('\n', "\r\n") } else { lines }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_text_is_written_back_as_it_was(raw in "\u{feff}?(\r\n|[\r\naé]){0,8}") {
            let text = Text::new(&raw);
            assert_eq!(text.format(text.lines.clone()), raw);
        }
    }
}
