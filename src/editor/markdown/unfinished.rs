//! A line that is still streaming is styled as it will be once it is complete, so that no marker flashes.

/// The line with whatever closes its open spans. None while it has nothing but markers.
pub fn completed(line: &str) -> Option<String> {
    if line.len() < 12
        && !line.replace("[x", "").contains(char::is_alphabetic)
        && !line.starts_with('|')
        || line.trim_start_matches([' ', '>']).starts_with("[!") && !line.contains(']')
    {
        return None;
    }
    let mut open: Vec<&str> = Vec::new();
    let mut rest = line.trim_start().trim_start_matches("* ");
    let mut is_after_blank = true;
    // A closing marker counts only right after a word, and half a marker is left out.
    let mut end = line.len() - rest.len();
    while let Some(first) = rest.chars().next() {
        let marker =
            ["`", "**", "~~", "*", "](", "[", "]", ")"].into_iter().find(|it| rest.starts_with(it));
        let after = &rest[marker.map_or(first.len_utf8(), str::len)..];
        let depth = open.len();
        match (marker, open.last().copied()) {
            (Some("]"), Some("]()")) if after.is_empty() => open[depth - 1] = "()",
            (Some(marker), Some(last)) if marker == last || marker == "]" && last == "]()" => {
                open.pop();
            }
            (_, Some("`" | ")")) => {}
            (Some("]("), Some("]()")) => open[depth - 1] = ")",
            (Some("["), _) if is_after_blank => open.push("]()"),
            (Some("`"), _) => open.push("`"),
            (Some(marker @ ("**" | "~~" | "*")), _)
                if is_after_blank
                    && after.trim_start_matches(['*', '~']).starts_with(|it| it != ' ') =>
            {
                open.push(marker)
            }
            _ => {}
        }
        if open.len() < depth || !" *~".contains(first) {
            end = line.len() - after.len();
        }
        is_after_blank =
            first.is_whitespace() || "(|\"".contains(first) || marker.is_some() && is_after_blank;
        rest = after;
    }
    Some(open.iter().rev().fold(line[..end].to_owned(), |text, closer| text + closer))
}
