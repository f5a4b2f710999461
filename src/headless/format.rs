//! A file's bytes as a text and back, as Neovim reads and writes them by default.

use encoding_rs::mem::{decode_latin1, encode_latin1_lossy, is_str_latin1};
use encoding_rs::{UTF_16BE, UTF_16LE};

use crate::edit::{Encoding, FileFormat, LineEnd};

const MARK: char = '\u{feff}';

/// The text has `\n` after every line. Carriage returns stay in it only if the line ends are mixed.
pub fn decode(bytes: &[u8]) -> (String, FileFormat) {
    let utf16 = |codec: &'static encoding_rs::Encoding| {
        codec.decode_without_bom_handling_and_without_replacement(bytes)
    };
    let decoded = match bytes {
        [0xff, 0xfe, ..] => utf16(UTF_16LE).map(|it| (it, Encoding::Utf16Le)),
        [0xfe, 0xff, ..] => utf16(UTF_16BE).map(|it| (it, Encoding::Utf16Be)),
        _ => str::from_utf8(bytes).ok().map(|it| (it.into(), Encoding::Utf8)),
    };
    let (whole, encoding) = decoded.unwrap_or_else(|| (decode_latin1(bytes), Encoding::Latin1));
    let text = whole.strip_prefix(MARK).unwrap_or(&whole);
    let is_dos = text.contains('\n') && text.matches("\r\n").count() == text.matches('\n').count();
    let format = FileFormat {
        line_end: if is_dos { LineEnd::Dos } else { LineEnd::Unix },
        has_byte_order_mark: text.len() < whole.len(),
        ends_with_newline: text.is_empty() || text.ends_with('\n'),
        encoding,
    };
    let text = if is_dos { text.replace("\r\n", "\n") } else { text.to_owned() };
    (if format.ends_with_newline { text } else { text + "\n" }, format)
}

/// Fails with the reason.
pub fn encode(text: &str, format: &FileFormat) -> Result<Vec<u8>, String> {
    let text = text.strip_suffix('\n').filter(|_| !format.ends_with_newline).unwrap_or(text);
    let mut text = match format.line_end {
        LineEnd::Unix => text.to_owned(),
        LineEnd::Dos => text.replace('\n', "\r\n"),
        LineEnd::Mac => text.replace('\n', "\r"),
    };
    if format.has_byte_order_mark {
        text.insert(0, MARK);
    }
    Ok(match format.encoding {
        Encoding::Utf8 => text.into_bytes(),
        Encoding::Utf16Le => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        Encoding::Utf16Be => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        Encoding::Latin1 if is_str_latin1(&text) => encode_latin1_lossy(&text).into_owned(),
        Encoding::Latin1 => {
            return Err("the new text has characters that its encoding, latin1, lacks".to_owned());
        }
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_text_is_written_back_as_it_was(raw in "\u{feff}?(\r\n|[\r\naé]){0,8}", other in prop::collection::vec(any::<u8>(), 0..6)) {
            let utf16 = format!("\u{feff}{raw}").encode_utf16().flat_map(u16::to_be_bytes).collect();
            for bytes in [raw.into_bytes(), utf16, other] {
                let (text, format) = decode(&bytes);
                prop_assert_eq!(encode(&text, &format), Ok(bytes));
            }
        }
    }
}
