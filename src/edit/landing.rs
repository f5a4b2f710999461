//! Adds a code block to a file's plan.

use std::ops::Range;

use super::blocks::Block;
use super::place::{Clues, Doubt, Placed, Site, diffs, place};
use super::selection::{self, Placement};
use super::{FilePlan, FileStyle, hunks, join, languages, lines, masks};
use crate::domain::{Selection, Shape};

const CHANGED: &str = "the selection has changed since it was sent";

/// What is known of a block's place in one file.
#[derive(Clone, Debug, Default)]
pub struct Aim {
    pub selection: Option<Selection>,
    /// Where the selection's anchor is now.
    pub mark: Option<(usize, usize)>,
    /// What we last put in place of the selection.
    pub earlier: Option<String>,
    /// The file as the model saw it.
    pub seen: Option<String>,
    pub is_commit_message: bool,
    /// For a file that doesn't exist.
    pub style: Option<FileStyle>,
    /// Its selection is filled in from the one above.
    pub clues: Clues,
}

/// Where a block went.
#[derive(Clone, Debug)]
pub struct Landing {
    pub site: Site,
    pub doubts: Vec<Doubt>,
    /// From the first row that it changes to the last, if it changes any.
    pub rows: Option<Range<usize>>,
    /// What stands in the selection's place, if it has replaced that.
    pub placement: Option<Placement>,
    /// It changes nothing outside the selection.
    pub is_contained: bool,
}

impl FilePlan {
    /// Fails with the reason.
    pub fn add_block(&mut self, block: &Block, aim: &Aim) -> Result<Landing, String> {
        let before = self.proposal.clone();
        let mut aim = aim.clone();
        aim.clues.has_keys = languages::has_keys(&self.document.path.to_string_lossy());
        aim.clues.quoted = block.replaces.clone();
        let aim = &aim;
        let (placed, placement) = match &aim.selection {
            _ if aim.is_commit_message => (commit_message(&before, &block.code), None),
            _ if !self.document.is_there() && self.operation.is_none() && aim.style.is_some() => {
                (self.create_from(block, aim)?, None)
            }
            Some(selection) if block.changes.is_none() => self.place_for(selection, block, aim)?,
            _ => (self.place_as_seen(block, aim)?, None),
        };
        let changes = hunks::between(&before, &placed.text);
        let is_inside = |rows: &Range<usize>| {
            lines(&before).get(..rows.start) == lines(&placed.text).get(..rows.start)
        };
        let landing = Landing {
            is_contained: placed.selection.as_ref().is_some_and(is_inside),
            rows: changes.first().zip(changes.last()).map(|(first, last)| first.first..last.after),
            site: placed.site,
            doubts: placed.doubts,
            placement,
        };
        self.proposal = placed.text;
        self.doubts.extend(landing.doubts.clone());
        Ok(landing)
    }

    fn create_from(&mut self, block: &Block, aim: &Aim) -> Result<Placed, String> {
        let placed = place_in("", block, &aim.clues)?;
        let code = if block.changes.is_some() { placed.text } else { block.code.clone() + "\n" };
        self.create(&code, &aim.style.clone().unwrap_or_default())?;
        Ok(Placed {
            text: self.proposal.clone(),
            site: Site::NewFile,
            doubts: Vec::new(),
            selection: None,
        })
    }

    fn place_for(
        &self,
        selection: &Selection,
        block: &Block,
        aim: &Aim,
    ) -> Result<(Placed, Option<Placement>), String> {
        if selection.anchor.as_ref().is_some_and(|it| it.shape == Shape::Block) {
            return self.place_beside(
                block,
                aim,
                "a block selection can't be replaced; yank the code instead",
            );
        }
        let mark = aim.mark.map(|(row, column)| {
            (hunks::follow_row(row, &self.document.text, &self.proposal), column)
        });
        let Some(found) = selection::find(&self.proposal, selection, mark, aim.earlier.as_deref())
        else {
            let (mut placed, none) = self.place_beside(block, aim, CHANGED)?;
            placed.doubts.push(Doubt::Outdated);
            return Ok((placed, none));
        };
        if found.is_partial()
            && let Ok(placed) = self.place_beside(block, aim, "")
        {
            return Ok(placed);
        }
        let code = masks::unmask_lines(&block.code_for(&self.proposal), &self.proposal);
        let code = match &selection.masked {
            Some(masked) if code.contains(crate::domain::MASK) => {
                masks::unmask_code(&code, masked, &selection.text)?
            }
            _ => code,
        };
        let mut placed = place(
            &self.proposal,
            &found.widen(&code),
            &Clues { selection: Some(found.rows.clone()), ..aim.clues.clone() },
        )?;
        // The rest of its line makes any code look like it.
        if found.is_partial()
            && placed.site == Site::Selection
            && !super::place::resembles(&code, &selection.text)
        {
            placed.site = Site::OverSelection;
        }
        let placement = placed.selection.clone().map(|rows| found.replaced(&placed.text, rows));
        Ok((placed, placement))
    }

    /// For a block that has a place of its own, whatever the selection is.
    fn place_beside(
        &self,
        block: &Block,
        aim: &Aim,
        problem: &str,
    ) -> Result<(Placed, Option<Placement>), String> {
        let placed = place_in(
            &self.proposal,
            block,
            &Clues { must_replace: false, cursor: aim.mark.map(|it| it.0), ..aim.clues.clone() },
        )?;
        matches!(placed.site, Site::Definitions(_))
            .then_some((placed, None))
            .ok_or(problem.to_owned())
    }

    /// A line that the user has written since the model saw the file is not one that it leaves out.
    fn place_as_seen(&self, block: &Block, aim: &Aim) -> Result<Placed, String> {
        let clues =
            Clues { cursor: aim.mark.map(|it| it.0).or(aim.clues.cursor), ..aim.clues.clone() };
        let cursor =
            clues.cursor.map(|row| hunks::follow_row(row, &self.document.text, &self.proposal));
        let now = place_in(&self.proposal, block, &Clues { cursor, ..clues.clone() });
        let Some(seen) = aim.seen.as_ref().filter(|it| **it != self.document.text) else {
            return now;
        };
        let then = place_in(seen, block, &clues).ok().filter(|it| it.site != Site::Cursor);
        let Some(then) = then else { return now };
        let followed = hunks::follow(hunks::between(seen, &then.text), seen, &self.proposal);
        if followed.iter().any(|(_, is_conflict)| *is_conflict) {
            return now
                .map(|it| Placed { doubts: [vec![Doubt::Outdated], it.doubts].concat(), ..it });
        }
        Ok(Placed {
            text: hunks::apply(followed.iter().map(|it| &it.0), &self.proposal),
            selection: None,
            ..then
        })
    }
}

fn place_in(text: &str, block: &Block, clues: &Clues) -> Result<Placed, String> {
    let unmasked =
        |lines: &[String]| lines.iter().map(|it| masks::unmask_lines(it, text)).collect();
    match &block.changes {
        Some(changes) => {
            let changes: Vec<_> = changes
                .iter()
                .map(|it| diffs::Change {
                    row: it.row,
                    old: unmasked(&it.old),
                    new: unmasked(&it.new),
                })
                .collect();
            diffs::apply(text, &changes, clues.cursor)
        }
        None => place(text, &masks::unmask_lines(&block.code_for(text), text), clues),
    }
}

/// In place of any message above git's comments. Trailers such as a sign-off stay.
fn commit_message(text: &str, message: &str) -> Placed {
    let old = lines(text);
    let is_comment = |it: &&str| {
        it.starts_with('#') || it.get(1..).is_some_and(|it| it.starts_with(" Please enter "))
    };
    let end = old.iter().position(is_comment).unwrap_or(old.len());
    let is_trailer = |it: &str| {
        it.split_once(": ").is_some_and(|(key, _)| key.contains('-') && !key.contains(' '))
    };
    let lacking =
        (0..end).filter(|row| !old[*row].trim().is_empty() && !message.contains(old[*row]));
    let (trailers, dropped): (Vec<_>, Vec<_>) = lacking.partition(|row| is_trailer(old[*row]));
    let mut new: Vec<_> = message.trim().lines().collect();
    new.extend(
        trailers.first().map(|_| "").into_iter().chain(trailers.iter().map(|row| old[*row])),
    );
    new.extend(old.get(end).map(|_| "").into_iter().chain(old[end..].iter().copied()));
    let doubt =
        dropped.first().zip(dropped.last()).map(|(first, last)| Doubt::Drops(*first..last + 1));
    Placed {
        text: join(new),
        site: Site::CommitMessage,
        doubts: Vec::from_iter(doubt),
        selection: None,
    }
}
