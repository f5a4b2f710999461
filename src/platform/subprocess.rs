//! Short commands that we run for their output.

use std::io;
#[cfg(windows)]
use std::os::windows::process::CommandExt;
use std::process::{Output, Stdio};

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;

const STDERR_BYTES: u64 = 2000;

/// Every program is started from here. On Windows, this finds npm's `.cmd` files and opens no console.
pub fn program(name: &str) -> std::process::Command {
    #[cfg(windows)]
    {
        const CREATE_NO_WINDOW: u32 = 0x0800_0000;
        let mut command = std::process::Command::new(which::which(name).unwrap_or(name.into()));
        command.creation_flags(CREATE_NO_WINDOW);
        command
    }
    #[cfg(not(windows))]
    std::process::Command::new(name)
}

pub fn command(name: &str) -> Command {
    program(name).into()
}

pub fn shell(line: &str) -> Command {
    let mut shell = program(if cfg!(windows) { "cmd" } else { "sh" });
    // cmd takes off the outer quotes, and knows no escape for the others.
    #[cfg(windows)]
    shell.args(["/D", "/S", "/C"]).raw_arg(format!("\"{line}\""));
    #[cfg(not(windows))]
    shell.args(["-c", line]);
    shell.into()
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
