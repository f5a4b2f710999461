//! `view`: a page of a file, a folder's entries, or an image.

use std::fs;
use std::path::Path;

use super::scope::Scope;
use super::{MAX_FILE_BYTES, Refusal, Toolbox};
use crate::context::{Excerpt, Form, Need, display_path, images};
use crate::policy::File;
use crate::text;

const PAGE_LINES: usize = 1000;
const PAGE_BYTES: usize = 48 << 10;
const MAX_ENTRIES: usize = 1000;

impl Toolbox {
    /// `range` has the first line and the last. Either may be missing, and a last of -1 is the end.
    pub(super) async fn view(
        &self,
        scope: &Scope,
        file: File,
        range: &[f64],
    ) -> Result<String, Refusal> {
        let (path, name) = (file.path.clone(), scope.name(&file.path));
        if path.is_dir() {
            return Ok(list(&path).map_err(|error| format!("{error}."))?);
        } else if images::is_image(&path) {
            let image = images::read(&path, name.clone())?;
            self.images.lock().expect("no holder panics").insert(scope.attempt.id.clone(), image);
            return Ok(format!("The image {name} is attached."));
        }
        let first = range.first().map_or(1, |it| it.clamp(1.0, i32::MAX.into()) as usize);
        let wanted = range.get(1).filter(|it| **it >= 0.0).map_or(usize::MAX, |it| *it as usize);
        if wanted < first {
            return Err("view_range ends before it starts.".to_owned().into());
        }
        // One more line shows whether there is more.
        let lines = (first, wanted.min(first + PAGE_LINES));
        let is_large = fs::metadata(&path).is_ok_and(|it| it.len() > MAX_FILE_BYTES);
        let Excerpt { above, text, .. } =
            if is_large && self.unsaved_under(&file.real).await.is_empty() {
                let read = tokio::task::spawn_blocking(move || read_lines(&path, lines));
                read.await.map_err(|error| error.to_string())??
            } else {
                self.sources.read(Need::Page { path, lines }).await?.pop().unwrap_or_default()
            };
        scope.admit_text(file, &format!("{above}{text}")).await?;
        if text.contains('\0') {
            return Err("the file is binary.".to_owned().into());
        }
        let passed = scope.attempt.pass(&text, Form::Source).await;
        Ok(page(&passed.text, first) + &passed.notes())
    }
}

fn page(text: &str, first: usize) -> String {
    let mut page = String::new();
    for (number, line) in (first..).zip(text.split('\n')) {
        if number == first + PAGE_LINES || number > first && page.len() + line.len() > PAGE_BYTES {
            return page + &format!("[There is more. Use view_range from line {number}.]");
        }
        let kept = line.floor_char_boundary(PAGE_BYTES);
        let cut = if kept < line.len() {
            format!(" [{} more bytes of this line are cut. Search it.]", line.len() - kept)
        } else {
            String::new()
        };
        page += &format!("{number}. {}{cut}\n", &line[..kept]);
    }
    page.pop();
    page
}

/// For a file that is too large to load. It stops once it has more than a page.
fn read_lines(path: &Path, (first, last): (usize, usize)) -> Result<Excerpt, String> {
    let (mut count, mut lines, mut bytes) = (0, Vec::new(), 0);
    'file: for piece in text::pieces(fs::File::open(path).map_err(|error| format!("{error}."))?) {
        for line in piece.map_err(|error| format!("{error}."))?.lines() {
            count += 1;
            if count >= first {
                lines.push(line.to_owned());
                if count == last || bytes > PAGE_BYTES {
                    break 'file;
                }
                bytes += line.len();
            }
        }
    }
    if lines.is_empty() {
        return Err(format!("the file has lines 1-{count}."));
    }
    Ok(Excerpt { text: lines.join("\n"), ..Excerpt::default() })
}

/// Two levels deep, as in the CLI, but for what hidden folders hold.
fn list(folder: &Path) -> std::io::Result<String> {
    let entries = |folder: &Path| {
        let describe =
            |it: fs::DirEntry| (it.path(), it.file_type().is_ok_and(|kind| kind.is_dir()));
        let mut entries: Vec<_> = fs::read_dir(folder)?.flatten().map(describe).collect();
        entries.sort();
        Ok::<_, std::io::Error>(entries)
    };
    let top = entries(folder)?;
    let is_open =
        |it: &&(std::path::PathBuf, bool)| it.1 && !display_path(&it.0, folder).starts_with('.');
    let mut all: Vec<_> =
        top.iter().filter(is_open).flat_map(|it| entries(&it.0)).flatten().collect();
    let note = match (top.len(), all.len()) {
        (0, _) => "The folder is empty.".to_owned(),
        (count, _) if count > MAX_ENTRIES => {
            format!("[There are {count} entries. Use glob for the rest.]")
        }
        (count, inner) if count + inner > MAX_ENTRIES => {
            "[The folders hold too much to list. View each.]".to_owned()
        }
        _ => String::new(),
    };
    if !note.is_empty() {
        all.clear();
    }
    all.extend(top.into_iter().take(MAX_ENTRIES));
    all.sort();
    let names = all.iter().map(|(path, is_folder)| {
        display_path(path, folder) + if *is_folder { "/\n" } else { "\n" }
    });
    Ok((names.collect::<String>() + &note).trim_end().to_owned())
}
