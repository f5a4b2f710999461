//! What an edit makes of a file's text, where there is no editor. `review/edits.lua` does the same
//! for buffers, and a test holds the two together.

use crate::domain::{Edit, Hunk};

const CHANGED: &str = "the text that it would change is no longer there";
const AMBIGUOUS: &str = "the text that it would change is there more than once";

/// `text` has `\n` after every line. Fails with the reason.
pub fn apply(text: &str, edit: &Edit) -> Result<String, String> {
    match edit {
        Edit::Create { text: new } if text.is_empty() => Ok(new.clone()),
        Edit::Create { .. } => Err("the file that it would create exists".to_owned()),
        Edit::Delete => Ok(String::new()),
        Edit::Replace { old, new } => {
            let plain = |it: &String| {
                if text.contains("\r\n") { it.clone() } else { it.replace("\r\n", "\n") }
            };
            let (old, new) = (plain(old), plain(new));
            let start = text.find(&old).ok_or(CHANGED)?;
            (text.rfind(&old) == Some(start)).then_some(()).ok_or(AMBIGUOUS)?;
            let text = text.replacen(&old, &new, 1);
            Ok(if text.is_empty() || text.ends_with('\n') { text } else { text + "\n" })
        }
        Edit::Patch { hunks } => {
            patch(&text.split_terminator('\n').collect::<Vec<_>>(), hunks).map_err(String::from)
        }
        Edit::Unsupported { reason } => Err(reason.clone()),
    }
}

fn patch(lines: &[&str], hunks: &[Hunk]) -> Result<String, &'static str> {
    let (mut result, mut copied) = (Vec::new(), 0);
    for Hunk { after, old, new, at_end } in hunks {
        let mut from = copied;
        for heading in after {
            from += lines[from..].iter().position(|it| it.trim() == heading).ok_or(CHANGED)?;
        }
        if *at_end || old.is_empty() && after.is_empty() {
            from = from.max(lines.len().saturating_sub(old.len()));
        } else if old.is_empty() {
            from += 1;
        }
        let mut starts = (from..=lines.len())
            .filter(|start| lines.get(*start..start + old.len()).is_some_and(|it| it == old));
        let start = starts.next().ok_or(CHANGED)?;
        if after.is_empty() && starts.next().is_some() {
            return Err(AMBIGUOUS);
        }
        result.extend(lines[copied..start].iter().copied().chain(new.iter().map(String::as_str)));
        copied = start + old.len();
    }
    Ok(result.iter().chain(&lines[copied..]).map(|line| format!("{line}\n")).collect())
}
