//! A transcript as a Markdown document.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use super::Part;

pub fn markdown(title: &str, parts: &[Part]) -> String {
    let blocks = parts.iter().map(|part| match part {
        Part::Prompt(prompt) => {
            let item = |it: &crate::context::Attachment| format!("- {}\n", code(&it.for_user()));
            let attachments: String = prompt.attachments.iter().map(item).collect();
            let gap = if attachments.is_empty() { "" } else { "\n" };
            format!("## You\n\n{attachments}{gap}{}\n\n## Copilot", closed(&prompt.text))
        }
        Part::Text(text) => closed(text),
        Part::Reasoning(text) => {
            format!("<details><summary>Thinking</summary>\n\n{}\n\n</details>", closed(text))
        }
        Part::Call { call, outcome } => {
            format!("> {} {}", outcome.label(), code(&format!("{}: {}", call.tool, call.target)))
        }
        Part::Notice { text, .. } => format!("> {}", text.replace('\n', "\n> ")),
    });
    [format!("# {title}")].into_iter().chain(blocks).collect::<Vec<_>>().join("\n\n") + "\n"
}

fn code(text: &str) -> String {
    let ticks = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0) + 1);
    let pad = if text.contains('`') { " " } else { "" };
    format!("{ticks}{pad}{}{pad}{ticks}", text.replace(['\r', '\n'], " "))
}

/// An answer that was stopped inside a code block would swallow the rest of the document.
fn closed(text: &str) -> String {
    let text = text.trim_end();
    let followed = format!("{text}\n\nnext");
    let open = Parser::new(&followed).into_offset_iter().find(|(event, range)| {
        matches!(event, Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))))
            && range.end == followed.len()
    });
    let Some((_, block)) = open else { return text.to_owned() };
    let fence: String = followed[block].chars().take_while(|c| "`~".contains(*c)).collect();
    format!("{text}\n{fence}")
}
