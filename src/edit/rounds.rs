//! A file may have changed both by lines and as a whole. Each change needs the file as it left it, so
//! an undo goes back in rounds.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use super::undo::{Action, Checkpoint, Whole};
use crate::domain::digest;

#[derive(Default)]
pub struct Round {
    pub lines: Vec<Checkpoint>,
    /// One for each file, and a folder's files before the folder.
    pub whole: Vec<Checkpoint>,
    /// For later rounds.
    pub earlier: Vec<Checkpoint>,
}

impl Round {
    /// Each file's last changes, as far back as they are of one kind.
    pub fn last(mut checkpoints: Vec<Checkpoint>) -> Self {
        drop_modes_of_new_files(&mut checkpoints);
        let mut round = Round::default();
        // Whether a file's last changes are whole. None once one of the other kind has been met.
        let mut kinds: HashMap<PathBuf, Option<bool>> = HashMap::new();
        let mut whole: BTreeMap<PathBuf, Checkpoint> = BTreeMap::new();
        for mut checkpoint in checkpoints.into_iter().rev() {
            let is_whole = checkpoint.whole().is_some();
            let entry = kinds.entry(checkpoint.path.clone()).or_insert(Some(is_whole));
            *entry = entry.filter(|it| *it == is_whole);
            let kind = *entry;
            if let Action::RenamedFrom(path) = &checkpoint.action {
                kinds.entry(path.clone()).or_insert(kind);
            }
            match (kind, &mut checkpoint.action) {
                (None, _) => round.earlier.push(checkpoint),
                (_, Action::Replaced(own)) => {
                    if let Some(later) = whole.get(&checkpoint.path).and_then(Checkpoint::whole) {
                        own.after.clone_from(&later.after);
                    }
                    whole.insert(checkpoint.path.clone(), checkpoint);
                }
                _ => round.lines.push(checkpoint),
            }
        }
        round.lines.reverse();
        round.earlier.reverse();
        Round { whole: whole.into_values().rev().collect(), ..round }
    }
}

/// Leaves a file that has changes of lines only those, so that one round shows them all.
pub fn prefer_lines(checkpoints: &mut Vec<Checkpoint>) {
    let has_lines: HashSet<_> =
        checkpoints.iter().filter(|it| it.whole().is_none()).map(|it| it.path.clone()).collect();
    checkpoints.retain(|it| it.whole().is_none() || !has_lines.contains(&it.path));
}

/// A new script goes anyway, so its `chmod` needs no round.
fn drop_modes_of_new_files(checkpoints: &mut Vec<Checkpoint>) {
    let keeps_bytes = |it: &Whole| {
        it.before.as_ref().and_then(|it| it.bytes().ok()).map(|it| digest(&it)) == it.after
    };
    let mut is_new = HashMap::new();
    checkpoints.retain(|it| {
        let is_new = *is_new.entry(it.path.clone()).or_insert(it.action == Action::Created);
        !(is_new && it.whole().is_some_and(keeps_bytes))
    });
}
