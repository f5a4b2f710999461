//! Image files, as a model takes them.

use std::fs;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::domain::Image;
use crate::platform::tasks::blocking;

const MAX_BYTES: u64 = 3 << 20;

pub fn is_image(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    ["png", "jpg", "jpeg", "gif", "webp"].contains(&extension.as_str())
}

/// Fails with the reason.
pub async fn read(path: PathBuf, name: String) -> Result<Image, String> {
    blocking(move || encode(&path, name)).await
}

/// The type is that of the content: a server refuses a JPEG that is called a PNG.
fn encode(path: &Path, name: String) -> Result<Image, String> {
    let file =
        fs::metadata(path).ok().filter(fs::Metadata::is_file).ok_or("there is no such file.")?;
    if file.len() > MAX_BYTES {
        return Err(format!("an image can have up to {} MiB.", MAX_BYTES >> 20));
    }
    let bytes = fs::read(path).map_err(|error| format!("{error}."))?;
    let signatures =
        [(&b"\x89PNG"[..], "png"), (b"\xff\xd8\xff", "jpeg"), (b"GIF8", "gif"), (b"RIFF", "webp")];
    let (_, kind) = signatures
        .iter()
        .find(|it| bytes.starts_with(it.0))
        .ok_or("it is not a PNG, JPEG, GIF or WebP image.")?;
    Ok(Image { name, mime_type: format!("image/{kind}"), base64: BASE64_STANDARD.encode(bytes) })
}
