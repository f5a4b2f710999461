//! A command's stdout and stderr as one text, in pieces as it comes.

use std::io::{self, PipeReader, Read, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::{Instant, timeout_at};

use super::text::{MAX_LINE_BYTES, decode};
use super::{os, subprocess};

/// Most commands end within this, and so come as one piece.
const PERIOD: Duration = Duration::from_millis(500);
/// No pipe holds more, so a read never ends in the middle of a short write.
const CHUNK_BYTES: usize = 1 << 20;

pub struct Capture {
    chunks: mpsc::Receiver<Vec<u8>>,
    /// The start of a line.
    held: Vec<u8>,
    code: JoinHandle<io::Result<u8>>,
}

impl Capture {
    /// The text ends when the command does, even if it leaves a server behind that shares its output.
    pub fn start(mut command: Command) -> io::Result<Self> {
        let (reader, mut writer) = io::pipe()?;
        let mut child = command.stdout(writer.try_clone()?).stderr(writer.try_clone()?).spawn()?;
        let end = uuid::Uuid::new_v4().into_bytes();
        let code = spawn_blocking(move || {
            let status = child.wait();
            writer.write_all(&end)?;
            status.map(os::exit_code)
        });
        let (sender, chunks) = mpsc::channel(16);
        spawn_blocking(move || forward(reader, &end, &sender));
        Ok(Capture { chunks, held: Vec::new(), code })
    }

    /// Whole lines, or whole words after a pause, and whether they are the last.
    pub async fn next(&mut self) -> (String, bool) {
        let deadline = Instant::now() + PERIOD;
        let before = self.held.len();
        let mut is_last = false;
        while !is_last
            && self.held.len() - before < CHUNK_BYTES
            && let Ok(chunk) = timeout_at(deadline, self.chunks.recv()).await
        {
            is_last = chunk.is_none();
            self.held.extend(chunk.unwrap_or_default());
        }
        // A command that hangs is killed, and its unfinished line may tell where it was.
        let separator = if self.held.len() == before { b' ' } else { b'\n' };
        let whole = match memchr::memrchr(separator, &self.held) {
            _ if is_last || self.held.len() as u64 > MAX_LINE_BYTES => self.held.len(),
            at => at.map_or(0, |at| at + 1),
        };
        (decode(self.held.drain(..whole).as_slice()).into_owned(), is_last)
    }

    pub async fn exit_code(self) -> io::Result<u8> {
        self.code.await?
    }
}

fn forward(mut reader: PipeReader, end: &[u8], chunks: &mpsc::Sender<Vec<u8>>) {
    let mut buffer = vec![0; CHUNK_BYTES];
    while let Ok(count @ 1..) = reader.read(&mut buffer) {
        let at = memchr::memmem::find(&buffer[..count], end);
        if chunks.blocking_send(buffer[..at.unwrap_or(count)].to_vec()).is_err() || at.is_some() {
            break;
        }
    }
    // A server that was left behind would die at its next line if nobody read it.
    let mut drain = subprocess::program("cat");
    // Else the end of the agent's terminal would end this too.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut drain, 0);
    let _ = drain.stdin(reader).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
}
