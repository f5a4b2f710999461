//! Asks whether a repository's files may run something.

use crate::context::Workspace;
use crate::domain::{Denial, EventBus, Lifetime, Request, RequestKind};
use crate::platform::tasks::blocking;
use crate::store::trust::{FilesToTrust, remember};

/// Asks, unless the user has trusted these very files in this workspace before.
pub async fn ask_for_trust(
    heading: &str,
    files: &FilesToTrust,
    lifetime: Lifetime,
    workspace: &Workspace,
    events: &EventBus,
) -> Result<(), Denial> {
    let record = files.record_path(&workspace.root, &workspace.state);
    if record.exists() {
        return Ok(());
    }
    let request = Request::new(RequestKind::Trust, heading.to_owned(), files.summary.join("\n"));
    events.ask(Request { lifetime, ..request }).await?;
    let folder = record.parent().unwrap_or(&record).display().to_string();
    if let Err(error) = blocking(move || remember(&record)).await {
        events.warn_once(&format!(
            "Can't write in {folder}: {error}. Trust will be asked for again."
        ));
    }
    Ok(())
}
