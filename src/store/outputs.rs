//! Results that are too long to show whole. Each is kept in a file that the user and the model can read.

use std::fs::File;
use std::io;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::domain::join_ends;
use crate::platform::files::{private_file, private_folder, remove_older};
use crate::platform::tasks::blocking;

/// A result of up to this size goes to the model whole, as in the CLI.
pub const MAX_BYTES: usize = 20 << 10;
const START_BYTES: usize = 4 << 10;
/// A test run has its summary there.
const END_BYTES: usize = 12 << 10;
const MAX_AGE: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// Takes a text piece by piece, and holds only its two ends in memory.
pub struct LongOutput {
    file: io::Result<(PathBuf, File)>,
    start: String,
    end: String,
    lines: usize,
    bytes: usize,
}

pub fn folder(state: &Path) -> PathBuf {
    state.join("output")
}

/// Where the agent puts a long result before it has passed the gate.
pub fn raw_folder(state: &Path) -> PathBuf {
    state.join("raw-output")
}

pub fn prune(state: &Path) {
    [folder(state), raw_folder(state)].iter().for_each(|it| remove_older(it, MAX_AGE));
}

/// The text, or else its start and end and where the rest is.
pub async fn bounded(text: String, max_bytes: usize, state: &Path) -> String {
    if text.len() <= max_bytes {
        return text;
    }
    let state = state.to_owned();
    blocking(move || {
        let mut output = LongOutput::new(&state);
        output.push(&text);
        output.excerpt()
    })
    .await
}

/// Saves the text, and returns a line that says where it is.
pub async fn save(text: String, state: &Path) -> String {
    let state = state.to_owned();
    blocking(move || {
        let mut output = LongOutput::new(&state);
        output.push(&text);
        output.place()
    })
    .await
}

impl LongOutput {
    pub fn new(state: &Path) -> Self {
        let path = folder(state).join(format!("{}.txt", uuid::Uuid::new_v4().simple()));
        let file =
            private_folder(&folder(state)).and_then(|()| private_file().write(true).open(&path));
        LongOutput {
            file: file.map(|it| (path, it)),
            start: String::new(),
            end: String::new(),
            lines: 0,
            bytes: 0,
        }
    }

    pub fn push(&mut self, text: &str) {
        if let Ok((_, file)) = &mut self.file
            && let Err(error) = file.write_all(text.as_bytes())
        {
            self.file = Err(error);
        }
        let room = if self.end.is_empty() { START_BYTES - self.start.len() } else { 0 };
        let (start, rest) = text.split_at(text.floor_char_boundary(room));
        self.start += start;
        self.end += rest;
        self.end.drain(..self.end.floor_char_boundary(self.end.len().saturating_sub(END_BYTES)));
        self.lines += text.bytes().filter(|it| *it == b'\n').count();
        self.bytes += text.len();
    }

    /// A line that says where all of it is.
    pub fn place(&self) -> String {
        let lines = self.lines + usize::from(!self.end.ends_with('\n'));
        match &self.file {
            Ok((path, _)) => {
                format!("[It has {lines} lines. View or search all of it in {} ]", path.display())
            }
            Err(error) => format!("[It has {lines} lines. The rest could not be saved: {error}.]"),
        }
    }

    pub fn excerpt(&self) -> String {
        let LongOutput { start, end, bytes, .. } = self;
        let text = if start.len() + end.len() == *bytes {
            format!("{start}{end}")
        } else {
            join_ends(start, end)
        };
        format!("{}\n{}", text.trim_end(), self.place())
    }
}
