//! Serves references and tools from the disk, where the editor would serve them from buffers.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{fs, io};

use async_trait::async_trait;

use super::format;
use crate::domain::Excerpt;
use crate::edit::{Document, Written, apply};
use crate::host::{EditTarget, FileRequest, FileWrite, Host, MAX_FILE_BYTES, WriteOutcome};
use crate::platform::tasks::blocking;
use crate::platform::text;
use crate::platform::write::write_file;

/// Each file's bytes as a review last read them, by its id and the path. None if there was no file.
type Opened = HashMap<(String, PathBuf), Option<Vec<u8>>>;

pub struct Disk {
    max_bytes: usize,
    opened: Mutex<Opened>,
}

impl Disk {
    pub fn new(max_bytes: usize) -> Self {
        Disk { max_bytes, opened: Mutex::default() }
    }

    fn opened(&self) -> std::sync::MutexGuard<'_, Opened> {
        self.opened.lock().expect("no holder panics")
    }
}

#[async_trait]
impl Host for Disk {
    async fn read_file(
        &self,
        FileRequest { path, lines, is_attachment }: FileRequest,
    ) -> Result<Excerpt, String> {
        let excerpt = blocking(move || excerpt(path, lines)).await?;
        if is_attachment && excerpt.text.len() > self.max_bytes {
            return Err(format!(
                "it is over the limit of {} bytes. Name fewer lines.",
                self.max_bytes
            ));
        }
        Ok(excerpt)
    }

    async fn open(
        &self,
        review: &str,
        EditTarget { path, .. }: EditTarget,
    ) -> Result<Document, String> {
        let key = (review.to_owned(), path.clone());
        let bytes = blocking(move || read(&path)).await?;
        let (text, _) = format::decode(bytes.as_deref().unwrap_or_default());
        self.opened().insert(key, bytes);
        Ok(Document { text, ..Document::default() })
    }

    async fn write(
        &self,
        review: &str,
        files: Vec<FileWrite>,
        _save: bool,
    ) -> Result<WriteOutcome, String> {
        let with_bytes = |file: FileWrite| {
            let bytes = self.opened().remove(&(review.to_owned(), file.path.clone())).flatten();
            (file, bytes)
        };
        let files = files.into_iter().map(with_bytes).collect();
        Ok(blocking(move || write_all(files)).await)
    }

    fn close(&self, review: &str) {
        self.opened().retain(|key, _| key.0 != review);
    }
}

fn read(path: &Path) -> Result<Option<Vec<u8>>, String> {
    match fs::metadata(path) {
        Err(_) if !path.is_symlink() => Ok(None),
        Ok(file) if file.len() > MAX_FILE_BYTES => {
            Err(format!("the file is over {} MiB.", MAX_FILE_BYTES >> 20))
        }
        Ok(file) if file.is_file() => fs::read(path).map(Some).map_err(|error| format!("{error}.")),
        _ => Err("that is not a file.".to_owned()),
    }
}

fn excerpt(path: PathBuf, lines: Option<(usize, usize)>) -> Result<Excerpt, String> {
    let text = text::decode(&read(&path)?.ok_or("there is no such file.")?).into_owned();
    let all: Vec<_> = text.lines().chain(text.is_empty().then_some("")).collect();
    let (first, last) = lines.map_or((1, all.len()), |(first, last)| (first, last.min(all.len())));
    let part = all.get(first.wrapping_sub(1)..last).filter(|it| !it.is_empty());
    Ok(Excerpt {
        text: part.ok_or(format!("the file has lines 1-{}.", all.len()))?.join("\n"),
        above: all[first.saturating_sub(100)..first - 1].join("\n") + "\n",
        language: path.extension().unwrap_or_default().to_string_lossy().into_owned(),
        path,
        first,
        last,
        ..Excerpt::default()
    })
}

/// Each file comes with its bytes as they were opened.
fn write_all(files: Vec<(FileWrite, Option<Vec<u8>>)>) -> WriteOutcome {
    let mut ready = Vec::new();
    for (file, old_bytes) in files {
        if read(&file.path).as_ref() != Ok(&old_bytes) {
            return WriteOutcome::Stale;
        }
        let (old, own_format) = format::decode(&old_bytes.unwrap_or_default());
        let text = apply(&file.hunks, &old);
        match format::encode(&text, file.format.as_ref().unwrap_or(&own_format)) {
            Ok(bytes) => ready.push((file, old, text, bytes)),
            Err(problem) => return WriteOutcome::Refused { path: file.path, problem },
        }
    }
    let carry_out = |(file, old, text, bytes): (FileWrite, String, String, Vec<u8>)| {
        let mut written = Written { text: Some(old), ..Written::default() };
        written.problem = write(&file, text, &bytes, &mut written).err().map(|it| it.to_string());
        written
    };
    WriteOutcome::Written { files: ready.into_iter().map(carry_out).collect() }
}

/// Notes each step in `written`, so that a failure leaves a true account.
fn write(file: &FileWrite, text: String, bytes: &[u8], written: &mut Written) -> io::Result<()> {
    if file.deletes {
        fs::remove_file(&file.path)?;
        written.text = None;
        return Ok(());
    }
    let destination = file.new_name.as_ref().unwrap_or(&file.path);
    destination.parent().map_or(Ok(()), fs::create_dir_all)?;
    if !file.hunks.is_empty() || file.format.is_some() {
        write_file(&file.path, bytes)?;
    }
    written.text = Some(text);
    written.is_saved = true;
    if file.new_name.is_some() {
        let explain = |error| io::Error::other(format!("it can't be moved: {error}"));
        fs::rename(&file.path, destination).map_err(explain)?;
        written.has_moved = true;
    }
    Ok(())
}
