//! Short commands that we run for their output.

use std::io;
use std::process::{Output, Stdio};

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;

const STDERR_BYTES: u64 = 2000;

pub fn shell(line: &str) -> Command {
    let (program, flag) = if cfg!(windows) { ("cmd", "/C") } else { ("sh", "-c") };
    let mut command = Command::new(program);
    command.args([flag, line]);
    command
}

/// None if its stdout has more than `max_bytes`. Dropping the future kills the command.
pub async fn output(command: &mut Command, max_bytes: usize) -> io::Result<Option<Output>> {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.kill_on_drop(true).spawn()?;
    let (stdout, stderr) = child.stdout.take().zip(child.stderr.take()).expect("both are piped");
    let printed = tokio::try_join!(read_all(stdout, max_bytes), read_start(stderr));
    match printed {
        Ok((stdout, stderr)) => Ok(Some(Output { status: child.wait().await?, stdout, stderr })),
        Err(error) if error.kind() == io::ErrorKind::FileTooLarge => Ok(None),
        Err(error) => Err(error),
    }
}

async fn read_all(stream: impl AsyncRead + Unpin, max_bytes: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let count = stream.take(max_bytes as u64 + 1).read_to_end(&mut bytes).await?;
    if count > max_bytes { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(bytes) }
}

/// Warnings are no failure, however many there are.
async fn read_start(mut stream: impl AsyncRead + Unpin) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    (&mut stream).take(STDERR_BYTES).read_to_end(&mut bytes).await?;
    tokio::io::copy(&mut stream, &mut tokio::io::sink()).await.map(|_| bytes)
}
