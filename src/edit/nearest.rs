//! The part of a file that an edit most likely meant, so that the model can correct its quote.

/// Only this many lines of a quote are compared, and returned.
const MAX_LINES: usize = 30;
const MAX_BYTES: usize = 4000;
/// The share of their words that two lines must have in common to count as alike.
const LEAST_LIKENESS: f32 = 0.4;

/// The number of its first line, and its text. None if nothing is alike.
pub fn nearest(file: &[&str], quoted: &[&str]) -> Option<(usize, String)> {
    let quoted = &quoted[..quoted.len().min(MAX_LINES)];
    let wanted: Vec<_> = quoted.iter().map(|line| words(line)).collect();
    // Each pair of lines that are alike votes for the row at which the quote would then start.
    let mut votes = vec![0.0; file.len()];
    for (row, line) in file.iter().enumerate() {
        let found = words(line);
        for (offset, wanted) in wanted.iter().enumerate() {
            let common = wanted.iter().filter(|it| found.binary_search(it).is_ok()).count();
            let likeness = 2.0 * common as f32 / (wanted.len() + found.len()).max(1) as f32;
            if likeness >= LEAST_LIKENESS {
                votes[row.saturating_sub(offset)] += likeness;
            }
        }
    }
    let best = votes.iter().enumerate().rev().max_by(|a, b| a.1.total_cmp(b.1));
    let (row, _) = best.filter(|it| *it.1 > 0.0)?;
    let text = file[row..file.len().min(row + quoted.len())].join("\n");
    // A line that is cut could show a part of a secret, which nothing would mask.
    (text.len() <= MAX_BYTES).then_some((row + 1, text))
}

fn words(line: &str) -> Vec<&str> {
    let mut words: Vec<_> =
        line.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty()).collect();
    words.sort_unstable();
    words.dedup();
    words
}
