//! Reads the findings of `/review` out of its answer.

use std::path::PathBuf;

use serde::Serialize;

use crate::domain::{Attachment, AttachmentKind};

#[derive(Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Finding {
    pub path: PathBuf,
    pub first: usize,
    pub last: usize,
    /// Line `first` as the model saw it, by which it can be found if it has moved.
    pub text: String,
    pub severity: &'static str,
    pub message: String,
}

/// Only lines that the model was shown count.
pub fn find(answer: &str, attachments: &[Attachment]) -> Vec<Finding> {
    let is_source = |it: &&Attachment| {
        !matches!(
            it.kind,
            AttachmentKind::Report | AttachmentKind::Focus | AttachmentKind::Surroundings
        )
    };
    let files: Vec<_> = attachments.iter().filter(is_source).collect();
    let is_only_file = files.iter().all(|it| it.path == files[0].path);
    let in_any_file = |line: &str| files.iter().find_map(|file| read(line, file, is_only_file));
    answer.lines().filter_map(in_any_file).collect()
}

/// Models dress `path:3-4: warning: text` in bullets, bold and code spans.
fn read(line: &str, file: &Attachment, is_only_file: bool) -> Option<Finding> {
    let is_dressing = |c: char| c.is_whitespace() || "*`_:-–—[]()>|".contains(c);
    let line = line.trim_start();
    let line =
        line.split_once(". ").filter(|it| it.0.parse::<u32>().is_ok()).map_or(line, |it| it.1);
    let line = line.trim_start_matches(|c: char| c.is_whitespace() || "*`->|./".contains(c));
    let base_name = file.name.rsplit('/').next().filter(|_| is_only_file);
    let names = [Some(file.name.as_str()), file.path.to_str(), base_name]
        .into_iter()
        .flatten()
        .map(|name| name.trim_start_matches(['.', '/']));
    let labels = ["Lines ", "lines ", "Line ", "line "].into_iter().filter(|_| is_only_file);
    let mut starts = names.map(|name| format!("{name}:")).chain(labels.map(String::from));
    let rest = starts.find_map(|start| line.strip_prefix(&start))?;

    let (first, rest) = number(rest)?;
    let (last, rest) = rest.strip_prefix(['-', '–']).and_then(number).unwrap_or((first, rest));
    let rest = rest.strip_prefix(':').and_then(number).map_or(rest, |column| column.1);
    let labelled = rest.trim_start_matches(is_dressing);
    let is_label = |label: &&str| {
        labelled.get(..label.len()).is_some_and(|word| word.eq_ignore_ascii_case(label))
            && labelled[label.len()..].trim_start().starts_with([':', '*', ']', ')', '`', '|'])
    };
    let severity = ["error", "warning", "info"].into_iter().find(is_label);
    let message = severity.map_or(rest, |label| &labelled[label.len()..]);
    // Only dressing that ends in a space goes: the message may start with a code span.
    let dressing = &message[..message.len() - message.trim_start_matches(is_dressing).len()];
    let message = message[dressing.rfind(' ').unwrap_or(0)..].trim().trim_end_matches([' ', '|']);
    let unpaired = message.strip_suffix('`').filter(|_| message.matches('`').count() % 2 == 1);

    let text = file.users_text()?.split('\n').nth(first.checked_sub(file.first)?)?.to_owned();
    Some(Finding {
        path: file.path.clone(),
        first,
        last: last.min(file.last).max(first),
        text,
        severity: severity.unwrap_or("warning"),
        message: unpaired.unwrap_or(message).to_owned(),
    })
}

fn number(text: &str) -> Option<(usize, &str)> {
    let (digits, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
    Some((digits.parse().ok()?, rest))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::Excerpt;

    fn findings(answer: &str) -> Vec<String> {
        let excerpt =
            Excerpt { first: 3, last: 4, text: "three\nfour".into(), ..Excerpt::default() };
        let found =
            find(answer, &[Attachment::new(AttachmentKind::Selection, "src/a.rs".into(), excerpt)]);
        found
            .iter()
            .map(|it| format!("{}-{} {} {}", it.first, it.last, it.severity, it.message))
            .collect()
    }

    #[test]
    fn dressed_findings_read_the_same() {
        for line in [
            "src/a.rs:3-4: error: `x` leaks",
            "- **a.rs:3–9** — Error: `x` leaks",
            "2. `src/a.rs:3-4: error: `x` leaks`",
            "| ./src/a.rs:3-4 | error | `x` leaks |",
            "Lines 3-4 [error] `x` leaks",
        ] {
            assert_eq!(findings(line), ["3-4 error `x` leaks"], "{line}");
        }
        assert_eq!(findings("src/a.rs:4:7: errors are lost"), ["4-4 warning errors are lost"]);
    }

    #[test]
    fn lines_that_were_not_shown_are_no_findings() {
        assert!(findings("src/a.rs:2: x\nsrc/a.rs:5: x\nb.rs:3: x\nSee src/a.rs:3 too").is_empty());
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_finding_is_always_on_lines_that_were_shown(answer in r"(src/a.rs:|a.rs:|Line |error|İnfo|99999999999999999999|[0-9:*`|.– é\n-]){0,14}") {
            for finding in findings(&answer) {
                assert!(["3-3 ", "3-4 ", "4-4 "].iter().any(|it| finding.starts_with(it)));
            }
        }
    }
}
