//! A transcript as a Markdown document.

use super::Part;
use crate::domain::{Attachment, backticks_around};
use crate::edit::fences::missing_fence;

pub fn markdown(title: &str, speaker: &str, parts: &[Part]) -> String {
    let blocks = parts.iter().filter(|it| !matches!(it, Part::Aside(_))).map(|part| match part {
        Part::Prompt(prompt) => {
            let item = |it: &Attachment| format!("- {}\n", code(&it.for_user()));
            let attachments: String = prompt.attachments.iter().map(item).collect();
            let gap = if attachments.is_empty() { "" } else { "\n" };
            format!("## You\n\n{attachments}{gap}{}\n\n## {speaker}", closed(&prompt.text))
        }
        Part::Text(text) => closed(text),
        Part::Reasoning(text) => {
            format!("<details><summary>Thinking</summary>\n\n{}\n\n</details>", closed(text))
        }
        Part::Call { call, outcome, .. } => {
            format!("> {} {}", outcome.label(), code(&call.to_string()))
        }
        Part::Notice { text, .. } | Part::Note(text) | Part::Aside(text) => {
            format!("> {}", text.replace('\n', "\n> "))
        }
    });
    [format!("# {title}")].into_iter().chain(blocks).collect::<Vec<_>>().join("\n\n") + "\n"
}

fn code(text: &str) -> String {
    let ticks = backticks_around(text, 1);
    let pad = if text.contains('`') { " " } else { "" };
    format!("{ticks}{pad}{}{pad}{ticks}", text.replace(['\r', '\n'], " "))
}

fn closed(text: &str) -> String {
    let text = text.trim_end();
    missing_fence(text).map_or(text.to_owned(), |fence| format!("{text}\n{fence}"))
}
