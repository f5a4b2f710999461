//! What differs between operating systems.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use tokio_util::sync::CancellationToken;

/// The shell in which agents run commands.
#[derive(Clone, Copy, PartialEq)]
pub enum Shell {
    Bash,
    PowerShell,
}

pub const SHELL: Shell = if cfg!(windows) { Shell::PowerShell } else { Shell::Bash };
/// Linux has a folder for each process there.
pub const PROCESSES: &str = "/proc";

/// The folder of a program's settings for every user of the machine, given its usual name on each system.
pub fn system_settings_folder(unix_name: &str, macos_name: &str) -> PathBuf {
    if cfg!(windows) {
        Path::new(r"C:\ProgramData").join(unix_name)
    } else if cfg!(target_os = "macos") {
        Path::new("/Library/Application Support").join(macos_name)
    } else {
        Path::new("/etc").join(unix_name)
    }
}

/// Neovim's `stdpath("state")`.
pub fn neovim_state_folder() -> PathBuf {
    let variable = |name| std::env::var_os(name).filter(|it| !it.is_empty());
    let mut name = variable("NVIM_APPNAME").unwrap_or(OsString::from("nvim"));
    let mut base = variable("XDG_STATE_HOME");
    if cfg!(windows) {
        name.push("-data");
        base = base.or(variable("LOCALAPPDATA"));
    }
    let home = || std::env::home_dir().unwrap_or_else(std::env::temp_dir).join(".local/state");
    base.map_or_else(home, PathBuf::from).join(name)
}

/// Neovim's `stdpath("config")`.
pub fn neovim_configuration_folder() -> PathBuf {
    let variable = |name| std::env::var_os(name).filter(|it| !it.is_empty());
    let base = variable("XDG_CONFIG_HOME").or(variable("LOCALAPPDATA").filter(|_| cfg!(windows)));
    let home = || std::env::home_dir().unwrap_or_default().join(".config");
    base.map_or_else(home, PathBuf::from).join(variable("NVIM_APPNAME").unwrap_or("nvim".into()))
}

/// Why bubblewrap can't work here though it is installed, as in many containers. It blocks.
pub fn sandbox_problem() -> Option<String> {
    let mut probe = super::subprocess::program("bwrap");
    probe.args(["--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"]);
    let output = cfg!(target_os = "linux").then(|| probe.output().ok())??;
    (!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).trim().to_owned())
}

pub fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::symlink(target, link);
    #[cfg(windows)]
    match link.with_file_name(target).is_dir() {
        true => std::os::windows::fs::symlink_dir(target, link),
        false => std::os::windows::fs::symlink_file(target, link),
    }
    .map_err(|error| io::Error::other(format!("{error}. A symlink needs Developer Mode")))
}

/// Rust's own would split a message at a byte that looks like a newline, and wake its reader twice.
pub fn unbuffered_stdout() -> io::Result<std::fs::File> {
    #[cfg(unix)]
    let own = std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned();
    #[cfg(windows)]
    let own = std::os::windows::io::AsHandle::as_handle(&io::stdout()).try_clone_to_owned();
    Ok(own?.into())
}

/// Past `ulimit -f` a write must fail, and not end us in the middle of a file.
pub fn survive_file_size_limit() {
    #[cfg(unix)]
    let _ = tokio::signal::unix::signal(rustix::process::Signal::XFSZ.as_raw().into());
}

/// The SDK takes a megabyte for each connection. After the first such block is freed, glibc would cut
/// them from the heap, where small allocations split the holes, and each reconnection can add one.
pub fn return_large_blocks() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: This only fixes a setting at its default, and no other thread runs yet.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 128 << 10);
    }
}

/// Cancelled by Ctrl-C and the like, so that children can be ended first.
pub fn interruption() -> CancellationToken {
    #[cfg(unix)]
    let signals = {
        use tokio::signal::unix::{SignalKind, signal};
        let kinds = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()];
        kinds
            .into_iter()
            .flat_map(signal)
            .map(|mut it| Box::pin(async move { it.recv().await }))
            .collect::<Vec<_>>()
    };
    #[cfg(not(unix))]
    let signals = [Box::pin(tokio::signal::ctrl_c())];
    let token = CancellationToken::new();
    let cancel = token.clone();
    tokio::spawn(async move {
        _ = futures::future::select_all(signals).await;
        cancel.cancel();
    });
    token
}

/// As a shell gives it, also for a signal.
pub fn exit_code(status: std::process::ExitStatus) -> u8 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + signal as u8;
    }
    status.code().unwrap_or(1) as u8
}

/// A file's permissions, as Unix numbers them.
pub fn mode(file: &std::fs::Metadata) -> u32 {
    #[cfg(unix)]
    return std::os::unix::fs::MetadataExt::mode(file) & 0o7777;
    #[cfg(not(unix))]
    if file.permissions().readonly() { 0o444 } else { 0o644 }
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    let mut permissions = path.metadata()?.permissions();
    #[cfg(unix)]
    std::os::unix::fs::PermissionsExt::set_mode(&mut permissions, mode);
    #[cfg(not(unix))]
    permissions.set_readonly(mode & 0o200 == 0);
    std::fs::set_permissions(path, permissions)
}
