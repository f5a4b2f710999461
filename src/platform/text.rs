//! Bytes as text, as Neovim reads them by default: by the byte order mark, as UTF-8, or as Latin-1.

use std::borrow::Cow;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::{fs, io};

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};

const PIECE_BYTES: u64 = 256 << 10;
/// A line that is longer is cut, so that memory stays flat.
const MAX_LINE_BYTES: u64 = 8 << 20;

/// Each line is read by itself, since a diff or a log may join files of both kinds.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let line = |it: &[u8]| match str::from_utf8(it) {
        Ok(text) => text.to_owned(),
        Err(_) => WINDOWS_1252.decode_without_bom_handling(it).0.into_owned(),
    };
    match UTF_8.decode(bytes) {
        (_, encoding, true) if encoding == UTF_8 => {
            bytes.split_inclusive(|it| *it == b'\n').map(line).collect::<String>().into()
        }
        (text, ..) => text,
    }
}

/// The text of a file of any size, in pieces of whole lines.
pub fn pieces(file: impl Read) -> impl Iterator<Item = io::Result<String>> {
    let mut file = BufReader::new(file);
    let mut next = move || {
        let mut bytes = Vec::new();
        if file.by_ref().take(PIECE_BYTES).read_to_end(&mut bytes)? as u64 == PIECE_BYTES {
            match Encoding::for_bom(&bytes).filter(|it| it.0 != UTF_8) {
                // In UTF-16 a byte doesn't show where a line ends.
                Some(_) => file.read_to_end(&mut bytes)?,
                None => file.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes)?,
            };
        }
        Ok((!bytes.is_empty()).then(|| decode(&bytes).into_owned()))
    };
    std::iter::from_fn(move || next().transpose())
}

/// With `\n` for every line ending. Fails with the reason.
pub fn read_text_file(path: &Path, max_bytes: usize) -> Result<String, String> {
    match fs::metadata(path) {
        Ok(file) if !file.is_file() => return Err("it is not a file".to_owned()),
        Ok(file) if file.len() > max_bytes as u64 => {
            return Err(format!("it is over {max_bytes} bytes"));
        }
        _ => {}
    }
    let text = decode(&fs::read(path).map_err(|error| error.to_string())?).replace("\r\n", "\n");
    match text.contains('\n') {
        _ if text.contains('\0') => Err("it is not text; save it as UTF-8".to_owned()),
        true => Ok(text),
        false => Ok(text.replace('\r', "\n")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_usual_encoding_gives_the_same_text() {
        let utf16: Vec<_> = "\u{feff}café\n€\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [
            "café\n€\n".as_bytes(),
            "\u{feff}café\n€\n".as_bytes(),
            b"caf\xe9\n\xe2\x82\xac\n",
            &utf16,
        ] {
            assert_eq!(decode(bytes), "café\n€\n");
        }
    }

    #[test]
    fn pieces_end_with_their_lines() {
        let text = "é, and more\n".repeat(50_000);
        let all: Vec<_> = pieces(text.as_bytes()).flatten().collect();
        assert!(all.len() > 1 && all.iter().all(|it| it.ends_with('\n')) && all.concat() == text);
    }
}
