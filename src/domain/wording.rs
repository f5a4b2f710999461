//! Shaping text for people.

/// The CLI masks what looks like a token in the same way.
pub const MASK: &str = "******";

/// Spells out control and invisible characters, so that a command can't hide part of itself.
pub fn visible(text: &str) -> String {
    // After a letter, `escape_debug` leaves accents and vowel signs alone.
    let is_hidden =
        |c: char| c.is_control() || !c.is_ascii() && format!("a{c}").escape_debug().count() > 2;
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_hidden(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}

/// What a session is called until it gets a name.
pub fn title_of(prompt: &str) -> String {
    prompt.lines().next().unwrap_or_default().chars().take(80).collect()
}

/// Each is cut back to whole lines, where it has any.
pub fn join_ends(start: &str, end: &str) -> String {
    let start = start.rsplit_once('\n').map_or(start, |it| it.0);
    let end = end.split_once('\n').map(|it| it.1).filter(|it| !it.is_empty()).unwrap_or(end);
    format!("{start}\n[…]\n{end}")
}

/// A run of backticks longer than any in the text, so that the text can't close it.
pub fn backticks_around(text: &str, at_least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(at_least.max(longest + 1))
}

/// The first few, and how many more there are.
pub fn some_of(names: &[String]) -> String {
    const SHOWN: usize = 8;
    let first = names[..names.len().min(SHOWN)].join(", ");
    if names.len() > SHOWN { format!("{first} and {} more", names.len() - SHOWN) } else { first }
}
