//! Reads `.editorconfig`.

use std::path::Path;

use ec4rs::property::{Charset, EndOfLine, FinalNewline, IndentSize, IndentStyle, TrimTrailingWs};

use crate::domain::{Edit, FileEdit};
use crate::edit::{Encoding, FileStyle, Indentation, LineEnd};

const WIDEST_LEVEL: usize = 16;

/// The style of the file that an edit may create. It blocks.
pub fn of(FileEdit { path, edit, .. }: &FileEdit) -> FileStyle {
    let may_create = match edit {
        Edit::Replace { old, .. } => old.is_empty(),
        edit => matches!(edit, Edit::Create { .. } | Edit::Rewrite { base: None, .. }),
    };
    if may_create { of_path(path) } else { FileStyle::default() }
}

/// It blocks.
pub fn of_path(path: &Path) -> FileStyle {
    let Ok(mut properties) = ec4rs::properties_of(path) else {
        return FileStyle::default();
    };
    properties.use_fallbacks();
    let size = match properties.get() {
        Ok(IndentSize::Value(size @ 1..=WIDEST_LEVEL)) => Some(size),
        _ => None,
    };
    FileStyle {
        line_end: properties.get().ok().map(|it| match it {
            EndOfLine::Lf => LineEnd::Unix,
            EndOfLine::CrLf => LineEnd::Dos,
            EndOfLine::Cr => LineEnd::Mac,
        }),
        encoding: properties.get().ok().map(|it| match it {
            Charset::Utf8 => (Encoding::Utf8, false),
            Charset::Utf8Bom => (Encoding::Utf8, true),
            Charset::Latin1 => (Encoding::Latin1, false),
            Charset::Utf16Le => (Encoding::Utf16Le, true),
            Charset::Utf16Be => (Encoding::Utf16Be, true),
        }),
        ends_with_newline: properties.get().ok().map(|FinalNewline::Value(it)| it),
        trims_trailing_blanks: properties.get() == Ok(TrimTrailingWs::Value(true)),
        indentation: properties.get().ok().map(|it| match it {
            IndentStyle::Tabs => Indentation::Tabs,
            IndentStyle::Spaces => Indentation::Spaces(size),
        }),
    }
}
