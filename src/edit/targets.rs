//! Chooses among the files and selections that an answer's blocks could be meant for.

use super::blocks::{Block, blocks};
use super::landing::{Aim, Landing};
use super::place::{Clues, Doubt, Site, place};
use super::selection::Placement;
use super::{Document, FilePlan, languages};
use crate::domain::{AnswerCode, Choice, Purpose, Selection, TextLine};

/// Later blocks have no place.
const MAX_BLOCKS: usize = 100;
/// An answer with no more prose than this is only its code.
const BARE_PROSE_CHARS: usize = 80;

#[derive(Clone, Debug, Default)]
pub struct Target {
    pub document: Document,
    pub language: String,
    pub aim: Aim,
    /// The question was about it, and so it may take a block that doesn't name it.
    pub is_known: bool,
}

/// One block of an answer.
#[derive(Clone)]
pub struct Candidate {
    pub start: TextLine,
    pub block: Block,
    /// The targets of the file that it names, or why that can't be changed.
    pub named: Option<Result<Vec<usize>, String>>,
}

pub struct Placing {
    pub target: usize,
    pub aim: Aim,
    pub landing: Landing,
    /// The answer leaves no doubt that it is the selection's replacement.
    pub is_plain: bool,
    evidence: Evidence,
}

pub struct NoPlace {
    /// The one that it was meant for, if any.
    pub target: Option<usize>,
    pub cause: String,
}

/// How sure a place is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    None,
    SameLanguage,
    SomeLines,
    Path,
    Content,
    Selection,
}

pub fn candidates(answer: &AnswerCode) -> Vec<Candidate> {
    let of_text = |(part, text): &(usize, String)| {
        let part = *part;
        blocks(text).into_iter().map(move |block| Candidate {
            start: (part, block.lines.start),
            block,
            named: None,
        })
    };
    answer.texts.iter().flat_map(of_text).take(MAX_BLOCKS).collect()
}

/// Whether the answer has another version of what an earlier one proposed. It needs no file.
pub fn has_new_version(answer: &AnswerCode) -> bool {
    let is_version = |block: &Block| {
        let selected = answer.selections.iter().map(|it| (&it.path, &it.language, Some(&it.text)));
        let mut all = selected
            .chain(answer.files.iter().map(|it| (&it.path, &it.language, it.text.as_ref())));
        all.any(|(path, language, text)| {
            let text = text.map_or(String::new(), |it| format!("{it}\n"));
            let clues = Clues { selection: Some(0..text.lines().count()), ..Clues::default() };
            let fits = || place(&text, &block.code, &clues).is_ok_and(|it| it.site != Site::Cursor);
            languages::suits(&block.language, &path.to_string_lossy(), language)
                && (is_bare(answer)
                    || answer.purpose == Purpose::Insert
                    || block.changes.is_some()
                    || fits())
        })
    };
    candidates(answer).iter().any(|it| it.block.is_closed && is_version(&it.block))
}

/// The best place for each block.
pub fn place_all(
    answer: &AnswerCode,
    all: &[Candidate],
    targets: &[Target],
) -> Vec<Result<Placing, NoPlace>> {
    let mut placings: Vec<_> = (0..all.len()).map(|it| choose(answer, all, it, targets)).collect();
    let claim = |it: &Placing| Some((it.target, it.landing.rows.clone().filter(|_| it.is_firm())?));
    let claims: Vec<_> = placings.iter().flatten().filter_map(claim).collect();
    for placing in placings.iter_mut().flatten() {
        let Some((target, rows)) = claim(placing) else { continue };
        let overlapping = claims
            .iter()
            .filter(|it| it.0 == target && it.1.start < rows.end && rows.start < it.1.end);
        placing.landing.doubts.extend((overlapping.count() > 1).then_some(Doubt::Rival));
    }
    placings
}

fn choose(
    answer: &AnswerCode,
    all: &[Candidate],
    index: usize,
    targets: &[Target],
) -> Result<Placing, NoPlace> {
    let Candidate { block, named, .. } = &all[index];
    let nowhere = |cause: &str| Err(NoPlace { target: None, cause: cause.to_owned() });
    if !block.is_closed {
        return nowhere("it is unfinished");
    }
    let is_certain = block.path.as_ref().is_some_and(|it| !it.is_mention);
    let named = match named {
        Some(Err(problem)) if is_certain => return nowhere(problem),
        Some(Ok(named)) => &named[..],
        _ => &[],
    };
    let mut placings = Vec::new();
    let mut problem = None;
    for (number, target) in targets.iter().enumerate() {
        let is_named = named.contains(&number);
        if !(is_named && is_certain
            || !is_certain && (is_named || target.is_known) && suits(answer, block, target))
        {
            continue;
        }
        let rivals = all.iter().filter(|it| is_for(answer, it, number, target)).count();
        let mut aim = target.aim.clone();
        aim.clues.must_replace = rivals == 1
            && !answer.has_old_selections
            && matches!(answer.purpose, Purpose::Rewrite | Purpose::Edit)
            && target.is_known;
        aim.clues.is_new = matches!(answer.purpose, Purpose::Tests | Purpose::Insert);
        aim.clues.is_named = is_named
            && (aim.clues.cursor.is_none() && aim.mark.is_none()
                || answer.purpose == Purpose::Tests);
        match FilePlan::new(target.document.clone()).add_block(block, &aim) {
            Ok(landing) => placings.extend(placing(answer, number, aim, landing, is_named, rivals)),
            Err(cause) => drop(problem.get_or_insert(NoPlace { target: Some(number), cause })),
        }
    }
    // As many blocks as selections come in their order.
    let is_in_order = |it: &Placing| all.len() == answer.selections.len() && it.target == index;
    placings.sort_by_key(|it| {
        (
            std::cmp::Reverse((it.evidence, is_in_order(it), named.contains(&it.target))),
            it.landing.doubts.len(),
        )
    });
    let has_rival = matches!(&placings[..], [a, b, ..] if a.evidence == b.evidence && !is_in_order(a) && a.landing.placement.is_some() && b.landing.placement.is_some());
    match (placings.into_iter().next(), problem) {
        (Some(best), Some(problem))
            if best.evidence < Evidence::Path && !answer.has_old_selections =>
        {
            Err(problem)
        }
        (Some(best), _) if best.landing.rows.is_none() => nowhere("it would change nothing"),
        (Some(mut best), _) => {
            best.landing.doubts.extend(has_rival.then_some(Doubt::OtherSelection));
            best.is_plain &= !has_rival;
            Ok(best)
        }
        (None, Some(problem)) => Err(problem),
        (None, None) if is_commit_message(answer, block) => {
            nowhere("no commit message is open. Run `git commit`, or yank it")
        }
        (None, None) => {
            nowhere("it names no file, and is not in the language of yours. Yank it instead")
        }
    }
}

/// The indexes of the blocks that the user means. One with no place is among them only if there is no other.
pub fn pick(
    all: &[Candidate],
    placings: &[Result<Placing, NoPlace>],
    choice: Choice,
) -> Vec<usize> {
    let evidence =
        |index: &usize| placings[*index].as_ref().ok().map(|it| it.evidence.min(Evidence::Path));
    let up_to = |end: TextLine| (0..all.len()).filter(move |it| all[*it].start <= end);
    // A diff of several files is several blocks.
    let with_siblings = |index: Option<usize>| {
        (0..all.len())
            .filter(|it| index.is_some_and(|index| all[*it].start == all[index].start))
            .collect()
    };
    match choice {
        Choice::At(line) => with_siblings(up_to(line).next_back()),
        Choice::Last(line) => with_siblings(up_to(line).max_by_key(evidence)),
        Choice::All if (0..all.len()).any(|it| evidence(&it) >= Some(Evidence::SomeLines)) => {
            (0..all.len()).filter(|it| evidence(it) >= Some(Evidence::SomeLines)).collect()
        }
        Choice::All => pick(all, placings, Choice::Last((usize::MAX, 0))),
    }
}

impl Placing {
    /// Whether anything but its language speaks for the place.
    pub fn is_firm(&self) -> bool {
        self.evidence >= Evidence::SomeLines
    }
}

fn placing(
    answer: &AnswerCode,
    target: usize,
    aim: Aim,
    landing: Landing,
    is_named: bool,
    rivals: usize,
) -> Option<Placing> {
    let evidence = match landing.site {
        Site::Selection | Site::CommitMessage => Evidence::Selection,
        Site::OverSelection if aim.clues.must_replace => Evidence::Selection,
        Site::Definitions(_) => Evidence::Content,
        Site::Cursor
            if aim.clues.cursor.is_none() && aim.mark.is_none() && aim.selection.is_none() =>
        {
            return None;
        }
        _ if is_named => Evidence::Path,
        Site::Lines => Evidence::SomeLines,
        Site::OverSelection => Evidence::SameLanguage,
        Site::Cursor | Site::End | Site::NewFile => Evidence::None,
    };
    // A question may as well be answered with an example, which keeps none of the selection's lines.
    let keeps_a_line = |(selection, new): (&Selection, &Placement)| {
        let mut old = selection.text.lines().filter(|it| it.contains(char::is_alphanumeric));
        old.any(|old| new.text.lines().any(|it| it.trim() == old.trim()))
    };
    let is_meant = match answer.purpose {
        Purpose::Question => {
            rivals == 1 && prose_length(answer) == 0
                || evidence == Evidence::Selection
                    && aim
                        .selection
                        .as_ref()
                        .zip(landing.placement.as_ref())
                        .is_some_and(keeps_a_line)
        }
        _ => evidence == Evidence::Selection || rivals == 1 && is_bare(answer),
    };
    let is_plain = is_meant
        && landing.is_contained
        && landing.placement.is_some()
        && landing.doubts.is_empty()
        && !answer.has_old_selections
        && matches!(answer.purpose, Purpose::Question | Purpose::Rewrite | Purpose::Edit);
    Some(Placing { target, aim, landing, is_plain, evidence })
}

fn is_for(answer: &AnswerCode, candidate: &Candidate, number: usize, target: &Target) -> bool {
    match (&candidate.named, &candidate.block.path) {
        (Some(named), Some(path)) if !path.is_mention => {
            named.as_ref().is_ok_and(|it| it.contains(&number))
        }
        _ => suits(answer, &candidate.block, target),
    }
}

fn suits(answer: &AnswerCode, block: &Block, target: &Target) -> bool {
    let is_in_message = answer
        .editor
        .cursor
        .as_ref()
        .is_some_and(|it| Some(&it.path) == answer.editor.commit_message.as_ref());
    match is_commit_message(answer, block)
        || is_in_message && languages::is_plain(&block.language) && block.changes.is_none()
    {
        true => target.aim.is_commit_message,
        false => {
            !target.aim.is_commit_message
                && !block.is_command()
                && languages::suits(
                    &block.language,
                    &target.document.path.to_string_lossy(),
                    &target.language,
                )
        }
    }
}

fn is_commit_message(answer: &AnswerCode, block: &Block) -> bool {
    ["gitcommit", "git-commit", "commit"].contains(&&*block.language)
        || answer.purpose == Purpose::Commit && languages::is_plain(&block.language)
}

fn is_bare(answer: &AnswerCode) -> bool {
    prose_length(answer) <= BARE_PROSE_CHARS
}

fn prose_length(answer: &AnswerCode) -> usize {
    let prose = |(_, text): &(usize, String)| {
        let all = blocks(text);
        let outside = text
            .lines()
            .enumerate()
            .filter(|(row, _)| !all.iter().any(|it| it.lines.contains(row)));
        outside.map(|it| it.1.trim().chars().count()).sum::<usize>()
    };
    answer.texts.iter().map(prose).sum()
}
