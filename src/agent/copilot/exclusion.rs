//! An organization's content exclusion. We fetch the rules and match them here: the CLI's own check
//! names no source, takes half a millisecond a file, and can't judge a symlink, a repository with no
//! remote, or a file outside the workspace.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use serde_json::json;
use tokio::sync::Mutex;

use super::account::{Account, Api};
use super::link::SessionLink;
use super::process::Cli;
use crate::context::ContentExclusion;
use crate::host::MAX_FILE_BYTES;
use crate::platform::subprocess;
use crate::platform::text::read_text_file;
use crate::policy::Exclusions;

/// GitHub says that a change takes this long to reach its own clients.
const MAX_AGE: Duration = Duration::from_secs(30 * 60);
const MAX_REMOTES_BYTES: usize = 64 << 10;

pub struct Exclusion {
    account: Account,
    cli: Weak<Cli>,
    proxy: Option<String>,
    workspace: PathBuf,
    /// Its own check serves where only the CLI can reach GitHub, as behind a Kerberos proxy.
    pub link: OnceLock<Weak<SessionLink>>,
    cache: Mutex<Cache>,
    retries: AtomicBool,
}

#[derive(Default)]
struct Cache {
    api: Option<Api>,
    /// The repositories around each folder.
    roots: HashMap<PathBuf, Vec<PathBuf>>,
    /// By root, with the time of the last try.
    rules: HashMap<PathBuf, (Instant, Result<Vec<Exclusions>, String>)>,
}

impl Exclusion {
    /// Starts fetching the workspace's rules.
    pub fn start(
        account: Account,
        cli: &Arc<Cli>,
        proxy: Option<String>,
        workspace: &Path,
    ) -> Arc<Self> {
        let exclusion = Arc::new(Exclusion {
            account,
            cli: Arc::downgrade(cli),
            proxy,
            workspace: workspace.to_owned(),
            link: OnceLock::new(),
            cache: Mutex::default(),
            retries: AtomicBool::default(),
        });
        let early = exclusion.clone();
        tokio::spawn(async move { early.source(&early.workspace).await });
        exclusion
    }

    /// Until then a failure stands, so that a search doesn't fetch for every file.
    pub fn forget_failures(&self) {
        self.retries.store(true, Ordering::Relaxed);
    }

    /// Who excludes the file. Fails with the reason if its rules can't be had.
    async fn source(&self, path: &Path) -> Result<Option<String>, String> {
        let mut cache = self.cache.lock().await;
        let folder = path.parent().filter(|_| path != self.workspace).unwrap_or(path);
        if self.retries.swap(false, Ordering::Relaxed) {
            cache.rules.retain(|_, (_, rules)| rules.is_ok());
        }
        if !cache.roots.contains_key(folder) {
            cache.roots.insert(folder.to_owned(), self.roots(folder));
        }
        for root in cache.roots[folder].clone() {
            if cache.rules.get(&root).is_none_or(|it| it.0.elapsed() > MAX_AGE) {
                let rules =
                    match (self.fetch(&mut cache.api, &root).await, cache.rules.remove(&root)) {
                        (Err(_), Some((_, Ok(old)))) => Ok(old),
                        (fetched, _) => fetched,
                    };
                cache.rules.insert(root.clone(), (Instant::now(), rules));
            }
            let text = || read_text_file(path, MAX_FILE_BYTES as usize).unwrap_or_default();
            let rules = cache.rules[&root].1.as_ref()?;
            if let Some(source) = rules.iter().find_map(|it| it.source(path, &root, text)) {
                return Ok(Some(source));
            }
        }
        Ok(None)
    }

    /// Outside any repository, the rules for all files still hold.
    fn roots(&self, folder: &Path) -> Vec<PathBuf> {
        let roots: Vec<_> =
            folder.ancestors().filter(|it| it.join(".git").exists()).map(Path::to_owned).collect();
        let rest = folder.ancestors().find(|it| *it == self.workspace || it.parent().is_none());
        if roots.is_empty() { Vec::from_iter(rest.map(Path::to_owned)) } else { roots }
    }

    async fn fetch(&self, api: &mut Option<Api>, root: &Path) -> Result<Vec<Exclusions>, String> {
        let api = match api {
            Some(api) => api,
            None => {
                let cli = self.cli.upgrade().ok_or("the CLI has ended")?;
                api.insert(self.account.api(&cli, self.proxy.as_deref()).await?)
            }
        };
        let repositories = remotes(root).await?.join(",");
        let query = [("repos", &*repositories), ("scope", "all")];
        let reply = api.get("/copilot_internal/content_exclusion", &query);
        let rules: Option<_> =
            serde_json::from_value(reply.await?).map_err(|_| "they can't be read")?;
        Ok(rules.unwrap_or_default())
    }

    async fn is_excluded_by_cli(&self, path: &Path) -> Option<bool> {
        let link = self.link.get()?.upgrade()?;
        let reply = link.call(
            "check a file",
            "session.contentExclusion.checkPaths",
            json!({"paths": [path]}),
        );
        reply.await.ok()?["checks"][0]["excluded"].as_bool()
    }
}

#[async_trait]
impl ContentExclusion for Exclusion {
    async fn reason(&self, path: &Path) -> Option<String> {
        let source = match self.source(path).await {
            Ok(source) => source?,
            Err(cause) => match self.is_excluded_by_cli(path).await {
                Some(is_excluded) => is_excluded.then(|| "your organization".to_owned())?,
                None => {
                    return Some(format!(
                        "your organization's content exclusion rules can't be fetched ({cause}); the next prompt tries again"
                    ));
                }
            },
        };
        Some(format!("{source} excludes it from Copilot"))
    }
}

async fn remotes(root: &Path) -> Result<Vec<String>, String> {
    if !root.join(".git").exists() {
        return Ok(Vec::new());
    }
    let mut git = subprocess::command("git");
    git.args(["-c", "safe.directory=*", "remote", "-v"]).current_dir(root);
    let output = subprocess::output(&mut git, MAX_REMOTES_BYTES).await.ok().flatten();
    let listing = output.ok_or("git can't list the remotes")?.stdout;
    let listing = String::from_utf8_lossy(&listing);
    let mut remotes: Vec<_> =
        listing.lines().filter_map(|it| https(it.split_whitespace().nth(1)?)).collect();
    remotes.dedup();
    Ok(remotes)
}

/// A remote as GitHub wants it named, with no password. None for a local one.
fn https(remote: &str) -> Option<String> {
    let scp =
        || Some(format!("ssh://{}", remote.contains(':').then(|| remote.replacen(':', "/", 1))?));
    let url = if remote.contains("://") { remote.to_owned() } else { scp()? };
    let url = reqwest::Url::parse(&url).ok()?;
    let path = url.path().trim_matches('/');
    Some(format!("https://{}/{}.git", url.host_str()?, path.strip_suffix(".git").unwrap_or(path)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_has_one_name_and_no_password() {
        for remote in [
            "git@github.com:a/b.git",
            "ssh://git@github.com:22/a/b",
            "https://me:hush@github.com/a/b/",
        ] {
            assert_eq!(https(remote).as_deref(), Some("https://github.com/a/b.git"));
        }
        assert_eq!([https("/srv/b.git"), https("file:///srv/b")], [None, None]);
    }
}
