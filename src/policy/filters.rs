//! Commands that only read their pipe, and write only to their output.

/// Each with the letters of its options that take no value, those that take one, and how many words may follow.
const FILTERS: [(&str, &str, &str, usize); 10] = [
    ("head", "", "nc", 0),
    ("tail", "", "nc", 0),
    ("cat", "nsAv", "", 0),
    ("wc", "lwcm", "", 0),
    ("sort", "nrufhVb", "kt", 0),
    ("uniq", "cdui", "", 0),
    ("cut", "s", "dfc", 0),
    ("tr", "dsc", "", 2),
    ("grep", "ivcnEFPowxqah", "ABCm", 1),
    ("egrep", "ivcnowxqah", "ABCm", 1),
];

pub fn is_filter(words: &[String]) -> bool {
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    if let ["sed", "-n", script] = words[..] {
        return script
            .strip_suffix('p')
            .is_some_and(|it| it.chars().all(|it| it.is_ascii_digit() || it == ','));
    }
    let Some((_, flags, valued, most)) = FILTERS.iter().find(|it| words.first() == Some(&it.0))
    else {
        return false;
    };
    let mut rest = words[1..].iter();
    let mut operands = 0;
    while let Some(word) = rest.next() {
        let Some(letters) = word.strip_prefix('-').filter(|it| !it.is_empty()) else {
            operands += 1;
            continue;
        };
        match letters.trim_start_matches(|it: char| it.is_ascii_digit() || flags.contains(it)) {
            "" => {}
            other if !other.starts_with(|it| valued.contains(it)) => return false,
            other if other.len() == 1 => _ = rest.next(),
            _ => {}
        }
    }
    operands <= *most
}
