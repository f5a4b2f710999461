//! A new file's text and format: as the model wrote it, except where the project's style says otherwise.

use std::path::Path;

use serde::Serialize;

use super::indent::{indentation, step_of, width};
use super::join;

/// In these a tab or a space at the start of a line has a meaning of its own.
const FIXED_INDENTATION: [&str; 9] =
    ["makefile", "gnumakefile", "mk", "yml", "yaml", "md", "tsv", "diff", "patch"];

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
    let trimmed = |line| {
        if style.trims_trailing_blanks { str::trim_end_matches(line, [' ', '\t']) } else { line }
    };
    let lines: Vec<_> = written.lines().map(trimmed).collect();
    let kind = path.extension().or(path.file_name()).unwrap_or_default().to_ascii_lowercase();
    match style.indentation.filter(|_| !FIXED_INDENTATION.iter().any(|it| kind == *it)) {
        Some(wanted) => (reindent(&lines, wanted), format),
        None => (join(lines), format),
    }
}

fn reindent(lines: &[&str], wanted: Indentation) -> String {
    let step = step_of(lines).unwrap_or(4);
    let level = match wanted {
        Indentation::Tabs => "\t".to_owned(),
        Indentation::Spaces(size) => " ".repeat(size.unwrap_or(step)),
    };
    join(lines.iter().map(|line| {
        let own = indentation(line);
        let columns = width(own, step);
        level.repeat(columns / step) + &" ".repeat(columns % step) + &line[own.len()..]
    }))
}
