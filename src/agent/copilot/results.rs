//! The result of one of the CLI's own tools, or of an MCP server's, on its way through the gate.

use std::fs;
use std::path::{Path, PathBuf};

use crate::approval::Attempt;
use crate::context::{Passed, TextKind};
use crate::platform::tasks::{blocking, off_loop};
use crate::platform::text;
use crate::store::outputs;
use crate::store::outputs::LongOutput;

/// The CLI puts a result of over this size in a file. It shows a hook only about that much of an error,
/// so the model must not get more of one.
pub const SPILL_BYTES: usize = 10_000;
const SPILLED: &str = "Output too large to read at once";

/// What the model gets in place of `result`.
pub async fn screen(attempt: Attempt, result: &str) -> String {
    // The CLI ends a command's output with its state.
    let state =
        result.rfind("\n<").filter(|at| result[*at..].contains("shellId") && result.ends_with('>'));
    let (output, state) = result.split_at(state.unwrap_or(result.len()));
    let Some(path) = spill_file(output, &attempt.gate.workspace.state) else {
        let passed = attempt.pass(output, TextKind::Output).await.with_notes();
        return outputs::bounded(passed, outputs::MAX_BYTES, &attempt.gate.workspace.state).await
            + state;
    };
    let is_over = state.is_empty() || state.contains("exit code");
    let copied = off_loop(async move {
        let copied = copy(&attempt, &path).await;
        if is_over {
            let _ = fs::remove_file(path);
        }
        copied
    });
    copied
        .await
        .unwrap_or_else(|error| format!("The output is long, and its file can't be read: {error}."))
        + state
}

/// The result of one of our tools, which has passed the gate and is bounded, if the CLI took it away.
pub async fn unspill(result: &str, state: &Path) -> Option<String> {
    let path = spill_file(result, state)?;
    blocking(move || fs::read_to_string(&path).inspect(|_| _ = fs::remove_file(path)).ok()).await
}

/// Where the CLI has put a long result. A command could print the same words, so the place is checked.
fn spill_file(output: &str, state: &Path) -> Option<PathBuf> {
    let path = Path::new(output.strip_prefix(SPILLED)?.lines().next()?.split_once("Saved to: ")?.1);
    let is_its_place = [outputs::raw_folder(state), std::env::temp_dir()]
        .iter()
        .any(|it| path.parent() == Some(it));
    let is_its_file =
        path.file_name()?.to_str()?.contains("copilot-tool-output") && !path.is_symlink();
    (is_its_place && is_its_file).then(|| path.to_owned())
}

async fn copy(attempt: &Attempt, path: &Path) -> std::io::Result<String> {
    if fs::metadata(path)?.len() <= outputs::MAX_BYTES as u64 {
        return Ok(attempt
            .pass(&text::decode(&fs::read(path)?), TextKind::Output)
            .await
            .with_notes());
    }
    let mut output = LongOutput::new(&attempt.gate.workspace.state);
    let mut all = Passed::default();
    let mut held = String::new();
    let mut pieces = text::pieces(fs::File::open(path)?).peekable();
    while let Some(piece) = pieces.next() {
        held += &piece?;
        let passed =
            attempt.gate.pass_start(&mut held, pieces.peek().is_none(), &attempt.approved()).await;
        output.push(&passed.text);
        all.withheld.extend(passed.withheld);
    }
    all.withheld.iter().for_each(|it| attempt.report(&it.why_withheld()));
    Ok(output.excerpt() + &all.notes())
}
