//! Writes a file so that a failure leaves its old bytes.

use std::fs::File;
use std::io::{Seek, Write};
use std::path::Path;
use std::{fs, io};

use super::files::private_file;
use super::os;

/// It writes in place, which keeps links, the owner and the mode. The file is cut only once all of the
/// new bytes are there, so putting the old ones back needs no room.
pub fn write_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let old = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            return File::create_new(path)?
                .write_all(bytes)
                .inspect_err(|_| _ = fs::remove_file(path));
        }
        old => old?,
    };
    // Root would be let through.
    if fs::metadata(path)?.permissions().readonly() {
        return Err(io::Error::other("the file is read-only"));
    }
    let mut file = File::options().write(true).open(path)?;
    overwrite(&mut file, bytes).inspect_err(|_| {
        let _ = file.set_len(old.len() as u64);
        let _ = overwrite(&mut file, &old);
    })
}

/// Makes a file that isn't there, and its folders. Nobody else can read it until it has its `mode`.
pub fn create_file(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut file = private_file().write(true).create_new(true).open(path)?;
    file.write_all(bytes).inspect_err(|_| _ = fs::remove_file(path))?;
    os::set_mode(path, mode)
}

fn overwrite(file: &mut File, bytes: &[u8]) -> io::Result<()> {
    file.rewind()?;
    file.write_all(bytes)?;
    file.set_len(bytes.len() as u64)
}
