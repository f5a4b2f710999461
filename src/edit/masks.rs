//! The model sees `******` for a secret value, and for what the CLI takes for one, such as
//! `Bearer ${token}`. An edit that quotes such a line means the text that is really there.

use regex::Regex;

use crate::domain::{Edit, MASK};
use crate::policy::values::count_masks;

/// A mask that ends the quoted text has nothing after it to show where it stops.
const LAST_MASK: &str = r"((?i:bearer |basic )?[^\s]+)";
const UNCLEAR: &str = "it is unclear which secret value each ****** stands for. That is a mask, and not the file's text";

/// For a file that is written anew: each line with a mask becomes the file's line that it stands for.
pub fn unmask_lines(new: &str, text: &str) -> String {
    let unmasked = |line: &str| {
        let mut real = line.to_owned();
        let _ = restore(&mut real, &mut line.to_owned(), text, true);
        real
    };
    new.split('\n').map(unmasked).collect::<Vec<_>>().join("\n")
}

/// For code that replaces a selection, of which the model saw `masked`.
pub fn unmask_code(code: &str, masked: &str, real: &str) -> Result<String, &'static str> {
    let differing = masked.split('\n').zip(real.split('\n')).filter(|it| it.0 != it.1);
    let (masked, real): (Vec<_>, Vec<_>) = differing.unzip();
    let mut code = code.to_owned();
    restore(&mut masked.join("\n"), &mut code, &real.join("\n"), true)?;
    if count_masks(&code) > count_masks(&real.join("\n")) { Err(UNCLEAR) } else { Ok(code) }
}

/// `text` is the file's.
pub fn unmask(edit: &mut Edit, text: &str) -> Result<(), &'static str> {
    match edit {
        Edit::Replace { old, new } => restore(old, new, text, false),
        Edit::Patch { hunks } => hunks.iter_mut().try_for_each(|hunk| {
            let mut old = hunk.old.join("\n");
            let mut new = hunk.new.join("\n");
            restore(&mut old, &mut new, text, true)?;
            for (lines, joined) in [(&mut hunk.old, old), (&mut hunk.new, new)] {
                lines
                    .iter_mut()
                    .zip(joined.split('\n'))
                    .for_each(|(line, real)| real.clone_into(line));
            }
            Ok(())
        }),
        _ => Ok(()),
    }
}

/// An edit that fits nowhere, or in several places, stays as it is and then fails as any such edit does.
fn restore(
    old: &mut String,
    new: &mut String,
    text: &str,
    is_whole_lines: bool,
) -> Result<(), &'static str> {
    if !old.contains(MASK) || text.contains(&**old) {
        return Ok(());
    }
    let pieces = |it: &str| it.split(MASK).map(regex::escape).collect::<Vec<_>>().join("(.+?)");
    let pattern = match old.strip_suffix(MASK) {
        _ if is_whole_lines => format!("(?m)^{}$", pieces(old)),
        Some(start) => pieces(start) + LAST_MASK,
        None => pieces(old),
    };
    let Ok(pattern) = Regex::new(&pattern) else { return Ok(()) };
    let mut matches = pattern.captures_iter(text);
    let (Some(found), None) = (matches.next(), matches.next()) else { return Ok(()) };
    let hidden: Vec<_> = found.iter().skip(1).flatten().map(|it| it.as_str()).collect();
    // What stands before a mask on its line tells which one it is, wherever the line has moved.
    let leads = |it: &str| {
        let lead = |piece: &str| piece.rsplit('\n').next().unwrap_or(piece).trim().to_owned();
        it.match_indices(MASK).map(|(at, _)| lead(&it[..at])).collect::<Vec<_>>()
    };
    let old_leads = leads(old);
    let new_leads = leads(new);
    let mut restored = String::new();
    for (index, piece) in new.split(MASK).enumerate() {
        restored += piece;
        let Some(lead) = new_leads.get(index) else { break };
        let mut same = (0..hidden.len()).filter(|it| old_leads[*it] == *lead);
        let only = same.next().filter(|_| same.next().is_none());
        let by_order = (old_leads.len() == new_leads.len())
            .then_some(index)
            .or((hidden.len() == 1).then_some(0));
        restored += hidden[only.or(by_order).ok_or(UNCLEAR)?];
    }
    *old = found[0].to_owned();
    *new = restored;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mask_keeps_the_text_that_it_hides() {
        let text = "auth: `Bearer ${token}`,\na = 'one1'\nb = 'two2'\n/******/\n";
        for (old, new, expected) in [
            (
                "auth: `******",
                "Auth: `******",
                Ok("Auth: `Bearer ${token}`,\na = 'one1'\nb = 'two2'\n/******/\n"),
            ),
            ("auth: `******\n", "", Ok("a = 'one1'\nb = 'two2'\n/******/\n")),
            (
                "a = '******'\nb = '******'",
                "b = '******'\na = '******'",
                Ok("auth: `Bearer ${token}`,\nb = 'two2'\na = 'one1'\n/******/\n"),
            ),
            (
                "/******/",
                "/****** x */",
                Ok("auth: `Bearer ${token}`,\na = 'one1'\nb = 'two2'\n/****** x */\n"),
            ),
            ("a = '******'\nb = '******'", "c = '******'", Err(UNCLEAR)),
        ] {
            let mut old = old.to_owned();
            let mut new = new.to_owned();
            let result =
                restore(&mut old, &mut new, text, false).map(|()| text.replacen(&old, &new, 1));
            assert_eq!(result, expected.map(String::from));
        }
    }
}
