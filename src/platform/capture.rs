//! A command's stdout and stderr as one text, in pieces as it comes.

use std::fs::File;
use std::io::{self, Read, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use memchr::{memmem, memrchr};
use tokio::sync::mpsc;
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::{Instant, timeout_at};

use super::text::decode;
use super::{os, subprocess};

/// A command that is killed loses what it printed in the last such period.
const PERIOD: Duration = Duration::from_millis(100);
const CHUNK_BYTES: usize = 64 << 10;
const PIECE_BYTES: usize = 1 << 20;

pub struct Capture {
    chunks: mpsc::Receiver<Vec<u8>>,
    /// The start of a line.
    held: Vec<u8>,
    /// With our end for writing, since macOS drops what is unread when a terminal closes.
    ending: JoinHandle<io::Result<(u8, File)>>,
}

impl Capture {
    /// The text ends when the command does, even if it leaves a server behind that shares its output.
    pub fn start(mut command: Command) -> io::Result<Self> {
        let (reader, mut writer) = output_like_ours()?;
        let mut child = command.stdout(writer.try_clone()?).stderr(writer.try_clone()?).spawn()?;
        // No text has this byte.
        let end = [b"\xff", uuid::Uuid::new_v4().to_string().as_bytes()].concat();
        let (sender, chunks) = mpsc::channel(16);
        let awaited = end.clone();
        spawn_blocking(move || forward(reader, &awaited, &sender));
        let ending = spawn_blocking(move || {
            let status = child.wait();
            writer.write_all(&end)?;
            Ok((os::exit_code(status?), writer))
        });
        Ok(Capture { chunks, held: Vec::new(), ending })
    }

    /// The next piece, and whether it is the last. It ends inside a line only if that line is slow or huge.
    pub async fn next(&mut self) -> (String, bool) {
        let deadline = Instant::now() + PERIOD;
        let mut is_last = false;
        while !is_last
            && self.held.len() < PIECE_BYTES
            && let Ok(chunk) = timeout_at(deadline, self.chunks.recv()).await
        {
            is_last = chunk.is_none();
            self.held.extend(chunk.unwrap_or_default());
        }
        let whole = match memrchr(b'\n', &self.held) {
            _ if is_last => self.held.len(),
            Some(at) => at + 1,
            None => {
                self.held.len() - self.held.utf8_chunks().last().map_or(0, |it| it.invalid().len())
            }
        };
        (decode(self.held.drain(..whole).as_slice()).into_owned(), is_last)
    }

    pub async fn exit_code(self) -> io::Result<u8> {
        Ok(self.ending.await??.0)
    }
}

/// Both ends of a terminal if our stdout is one, since programs hold their output back from a pipe.
#[cfg(unix)]
fn output_like_ours() -> io::Result<(File, File)> {
    use std::os::fd::OwnedFd;
    use std::os::unix::fs::OpenOptionsExt;

    use rustix::{pty, termios};
    let Ok(size) = termios::tcgetwinsize(io::stdout()) else {
        let (reader, writer) = io::pipe()?;
        return Ok((OwnedFd::from(reader).into(), OwnedFd::from(writer).into()));
    };
    let open =
        |path: &str| File::options().read(true).write(true).custom_flags(libc::O_NOCTTY).open(path);
    let reader = open("/dev/ptmx")?;
    pty::grantpt(&reader).and_then(|()| pty::unlockpt(&reader))?;
    let writer = open(&pty::ptsname(&reader, [])?.to_string_lossy())?;
    let mut modes = termios::tcgetattr(&writer)?;
    modes.make_raw();
    termios::tcsetattr(&writer, termios::OptionalActions::Now, &modes)?;
    termios::tcsetwinsize(&writer, size)?;
    Ok((reader, writer))
}

#[cfg(windows)]
fn output_like_ours() -> io::Result<(File, File)> {
    Err(io::ErrorKind::Unsupported.into())
}

fn forward(mut reader: File, end: &[u8], chunks: &mpsc::Sender<Vec<u8>>) {
    let mut buffer = vec![0; CHUNK_BYTES];
    let mut bytes = Vec::new();
    while let Ok(count @ 1..) = reader.read(&mut buffer) {
        bytes.extend(&buffer[..count]);
        let at = memmem::find(&bytes, end);
        let begun = memrchr(end[0], &bytes).filter(|it| end.starts_with(&bytes[*it..]));
        let rest = bytes.split_off(at.or(begun).unwrap_or(bytes.len()));
        if chunks.blocking_send(std::mem::replace(&mut bytes, rest)).is_err() {
            return;
        } else if at.is_some() {
            return drain(reader);
        }
    }
}

/// A server that was left behind would die at its next line if nobody read it.
fn drain(reader: File) {
    let mut cat = subprocess::program("cat");
    // Else the end of the agent's terminal would end this too.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut cat, 0);
    let _ = cat.stdin(reader).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
}
