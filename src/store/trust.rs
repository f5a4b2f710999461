//! Which files of a repository the user has trusted. The folder holds an empty file for each fingerprint.

use std::path::{Path, PathBuf};
use std::{fs, io};

use ring::digest;

use crate::platform::files::private_folder;

const FOLDER: &str = "trust";

/// Files of a repository that would run something.
#[derive(Default)]
pub struct FilesToTrust {
    /// Names and contents, in a fixed order.
    pub files: Vec<(String, Vec<u8>)>,
    /// What would run.
    pub summary: Vec<String>,
}

impl FilesToTrust {
    pub fn fingerprint(&self, workspace: &Path) -> String {
        let mut hash = digest::Context::new(&digest::SHA256);
        let files = self.files.iter().flat_map(|(name, content)| [name.as_bytes(), content]);
        for piece in [workspace.as_os_str().as_encoded_bytes()].into_iter().chain(files) {
            hash.update(&(piece.len() as u64).to_le_bytes());
            hash.update(piece);
        }
        hash.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
    }

    /// Where it is recorded that these very files are trusted in this workspace.
    pub fn record_path(&self, workspace: &Path, state: &Path) -> PathBuf {
        state.join(FOLDER).join(self.fingerprint(workspace))
    }
}

pub fn remember(record: &Path) -> io::Result<()> {
    private_folder(record.parent().unwrap_or(record))?;
    fs::write(record, "")
}
