//! A new file's text and format: as the model wrote it, except where the project's style says otherwise.

use std::path::Path;

use serde::Serialize;

use super::indent::{USUAL_STEP, indentation};
use super::join;

/// By name or extension. In these a blank at the start of a line has a meaning of its own.
const FIXED_INDENTATION: [&str; 6] = ["makefile", "gnumakefile", "mk", "yml", "yaml", "md"];
/// In these every blank has.
const FIXED_BLANKS: [&str; 3] = ["tsv", "diff", "patch"];

/// How a text is stored.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct FileFormat {
    pub line_end: LineEnd,
    pub encoding: Encoding,
    pub has_byte_order_mark: bool,
    pub ends_with_newline: bool,
}

/// By Neovim's names.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum LineEnd {
    Unix,
    Dos,
    Mac,
}

/// By Neovim's names.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum Encoding {
    #[serde(rename = "utf-8")]
    Utf8,
    #[serde(rename = "latin1")]
    Latin1,
    #[serde(rename = "utf-16le")]
    Utf16Le,
    #[serde(rename = "utf-16")]
    Utf16Be,
}

/// What `.editorconfig` says of a file.
#[derive(Clone, Debug, Default)]
pub struct FileStyle {
    pub line_end: Option<LineEnd>,
    /// With whether it has a byte order mark.
    pub encoding: Option<(Encoding, bool)>,
    pub ends_with_newline: Option<bool>,
    pub trims_trailing_blanks: bool,
    pub indentation: Option<Indentation>,
}

#[derive(Clone, Copy, Debug)]
pub enum Indentation {
    Tabs,
    /// With the number for each level, if it is given.
    Spaces(Option<usize>),
}

pub fn create(path: &Path, written: &str, style: &FileStyle) -> (String, FileFormat) {
    let (encoding, has_byte_order_mark) = style.encoding.unwrap_or((Encoding::Utf8, false));
    let own_line_end = if written.contains("\r\n") { LineEnd::Dos } else { LineEnd::Unix };
    let format = FileFormat {
        line_end: style.line_end.unwrap_or(own_line_end),
        ends_with_newline: !written.is_empty()
            && style.ends_with_newline.unwrap_or(written.ends_with('\n')),
        encoding,
        has_byte_order_mark,
    };
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_one_of = |kinds: &[&str]| name.split('.').any(|it| kinds.contains(&it));
    let mut lines: Vec<_> = written.lines().collect();
    if is_one_of(&FIXED_BLANKS) {
        return (join(lines), format);
    } else if style.trims_trailing_blanks {
        lines = lines.into_iter().map(|it| it.trim_end_matches([' ', '\t'])).collect();
    }
    // A shell's `<<-` strips tabs, and nothing else.
    let wanted =
        style.indentation.filter(|_| !is_one_of(&FIXED_INDENTATION) && !written.contains("<<-"));
    (wanted.and_then(|it| reindent(&lines, it)).unwrap_or_else(|| join(lines)), format)
}

/// None unless every line keeps to the level that the first indented one sets. Others may be within a string.
fn reindent(lines: &[&str], wanted: Indentation) -> Option<String> {
    // One space aligns the stars of a comment.
    let level = lines
        .iter()
        .filter(|it| !it.trim().is_empty())
        .map(|it| indentation(it))
        .find(|it| !["", " "].contains(it))?;
    let new_level = match wanted {
        Indentation::Tabs => "\t".to_owned(),
        Indentation::Spaces(None) if level != "\t" => return None,
        Indentation::Spaces(size) => " ".repeat(size.unwrap_or(USUAL_STEP)),
    };
    let convert = |line: &&str| {
        let rest = line.trim_start_matches(level);
        let depth = (line.len() - rest.len()) / level.len();
        (["", " "].contains(&indentation(rest)) || rest.trim().is_empty())
            .then(|| new_level.repeat(depth) + rest)
    };
    lines.iter().map(convert).collect::<Option<Vec<_>>>().map(join)
}
