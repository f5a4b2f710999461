//! Turns a session's hooks off once their files have changed. The CLI runs a hook's script as it is
//! at that moment, and trust can be asked for again only between turns.

use std::sync::{Arc, Weak};

use serde_json::json;

use super::extensions::{Extensions, Fingerprint};
use super::process::Cli;
use crate::agent::SessionSpec;

pub struct Tripwire {
    /// The CLI holds its sessions' handlers, and must still end with its last session.
    cli: Weak<Cli>,
    spec: SessionSpec,
    /// None if no hook runs.
    trusted: Option<Fingerprint>,
}

impl Tripwire {
    pub fn new(cli: &Arc<Cli>, spec: &SessionSpec, extensions: &Extensions) -> Arc<Self> {
        let trusted = extensions.files_fingerprint.clone().filter(|_| extensions.runs_hooks);
        Arc::new(Tripwire { cli: Arc::downgrade(cli), spec: spec.clone(), trusted })
    }

    pub async fn check(&self) {
        let Tripwire { cli, spec, trusted: Some(trusted) } = self else { return };
        if let Some(cli) = cli.upgrade()
            && Extensions::of_files(spec).fingerprint(spec) != *trusted
        {
            let params = json!({"sessionId": spec.id, "enableFileHooks": false});
            if cli.call("turn hooks off", "session.options.update", params).await.is_err() {
                cli.end().await;
            }
        }
    }
}
