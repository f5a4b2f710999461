//! `view`: a page of a file, a folder's entries, or an image.

use std::fs;
use std::path::Path;

use super::scope::Scope;
use super::{Refusal, Toolbox};
use crate::context::{TextKind, images};
use crate::domain::Excerpt;
use crate::host::{FileRequest, MAX_FILE_BYTES};
use crate::platform::tasks::blocking;
use crate::platform::text;
use crate::policy::FileInfo;

const PAGE_LINES: usize = 1000;
const PAGE_BYTES: usize = 48 << 10;
const MAX_ENTRIES: usize = 1000;

impl Toolbox {
    /// `range` has the first line and the last. Either may be missing, and a last of -1 is the end.
    pub(super) async fn view(
        &self,
        scope: &Scope,
        file: FileInfo,
        range: &[f64],
    ) -> Result<String, Refusal> {
        let path = file.path.clone();
        let name = scope.name(&file.path);
        if path.is_dir() {
            return Ok(blocking(move || list(&path)).await.map_err(|error| format!("{error}."))?);
        } else if images::is_image(&path) {
            let image = images::read(path, name.clone()).await?;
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
                blocking(move || read_lines(&path, lines)).await?
            } else {
                self.host
                    .read_file(FileRequest { path, lines: Some(lines), is_attachment: false })
                    .await?
            };
        scope.admit_text(file, &format!("{above}{text}")).await?;
        if text.contains('\0') {
            return Err("the file is binary.".to_owned().into());
        }
        let passed = scope.attempt.pass(&text, TextKind::Source).await;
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
    let mut count = 0;
    let mut lines = Vec::new();
    let mut bytes = 0;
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

fn list(folder: &Path) -> std::io::Result<String> {
    let name = |it: fs::DirEntry| {
        it.file_name().display().to_string() + if it.path().is_dir() { "/" } else { "" }
    };
    let mut names: Vec<_> = fs::read_dir(folder)?.flatten().map(name).collect();
    names.sort();
    let count = names.len();
    names.truncate(MAX_ENTRIES);
    names.extend((count == 0).then(|| "The folder is empty.".to_owned()));
    names.extend(
        (count > MAX_ENTRIES)
            .then(|| format!("[There are {count} entries. Use glob for the rest.]")),
    );
    Ok(names.join("\n"))
}
