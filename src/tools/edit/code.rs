//! Finds the files that an answer's code blocks could be meant for, and plans what they would change.

use std::path::Path;

use super::review::Review;
use super::{Editing, style};
use crate::context::files;
use crate::domain::{AnswerCode, Choice, Purpose, Selection, TextLine};
use crate::edit::{
    Aim, Candidate, Document, Doubt, NoPlace, OnDisk, Placing, Site, Target, candidates, pick,
    place_all,
};
use crate::host::EditTarget;
use crate::platform::paths::{resolve, without_dots};
use crate::platform::tasks::blocking;
use crate::policy::{Access, Ruling, Tool};

/// An answer's blocks, each with its place or the reason why it has none.
struct Survey {
    blocks: Vec<Candidate>,
    targets: Vec<Target>,
    placings: Vec<Result<Placing, NoPlace>>,
}

/// What a review of code would do beside its plans.
#[derive(Default)]
pub struct Planned {
    /// Each selection that is replaced, with what replaces it.
    pub placed: Vec<(Selection, String)>,
    /// It is one block, and plainly the replacement of its selection.
    pub is_plain: bool,
}

impl Editing {
    /// Where each block that has a place would go, in a few words.
    pub async fn describe_places(&self, answer: AnswerCode) -> Vec<(TextLine, String)> {
        let review = Review::new(self, uuid::Uuid::new_v4().to_string());
        let Survey { blocks, targets, placings } = self.survey(&review, &answer).await;
        let mut all: Vec<(TextLine, String)> = Vec::new();
        for (Candidate { start, .. }, placing) in blocks.iter().zip(placings) {
            let Ok(Placing { target, landing, .. }) = placing else { continue };
            let name = self.name(&targets[target].document.path);
            let place = match &landing.site {
                Site::Selection | Site::OverSelection if landing.placement.is_none() => {
                    format!("replaces {name}")
                }
                Site::Selection | Site::OverSelection => {
                    format!("replaces the selection in {name}")
                }
                Site::Definitions(names) if names.len() < 3 => {
                    format!("changes {} in {name}", names.join(", "))
                }
                Site::Definitions(_) | Site::Lines => {
                    format!("changes {name}:{}", landing.rows.map_or(0, |it| it.start) + 1)
                }
                Site::End => format!("adds to {name}"),
                Site::NewFile => format!("creates {name}"),
                Site::Cursor => format!("inserts at the cursor in {name}"),
                Site::CommitMessage => "is the commit message".to_owned(),
            };
            let text = landing
                .doubts
                .first()
                .map_or(place.clone(), |doubt| format!("{place}; check: {doubt}"));
            match all.last_mut().filter(|it| it.0 == *start) {
                Some(last) => last.1 += &format!(", {text}"),
                None => all.push((*start, text)),
            }
        }
        all
    }

    /// Fails with a message for the user.
    pub(super) async fn plan_code(
        &self,
        review: &mut Review<'_>,
        answer: &AnswerCode,
        choice: Choice,
    ) -> Result<Planned, String> {
        let Survey { blocks, mut targets, placings } = self.survey(review, answer).await;
        let picked = pick(&blocks, &placings, choice);
        let unsure = placings.iter().flatten().filter(|it| !it.is_firm()).count();
        if picked.is_empty() {
            return Err("There is no code block here.".to_owned());
        } else if choice == Choice::All && unsure > 1 && unsure == placings.iter().flatten().count()
        {
            return Err("The answer holds several code blocks, and none shows where it goes. Preview the one that you want.".to_owned());
        }
        let mut planned = Planned::default();
        for &index in &picked {
            let placing =
                placings[index].as_ref().map_err(|NoPlace { target, cause }| match target {
                    Some(target) => self.refusal(&targets[*target].document.path, cause),
                    None => format!("Can't apply that block: {cause}."),
                })?;
            let target = &mut targets[placing.target];
            let path = target.document.path.clone();
            let aim = Aim { earlier: target.aim.earlier.clone(), ..placing.aim.clone() };
            let mut plan = review
                .take_plan(EditTarget {
                    path: path.clone(),
                    buffer: target.document.buffer,
                    ..EditTarget::default()
                })
                .await?;
            let block = blocks[index].block.clone();
            let (mut plan, landing) = blocking(move || {
                let landing = plan.add_block(&block, &aim);
                (plan, landing)
            })
            .await;
            let landing = landing.map_err(|problem| self.refusal(&path, &problem))?;
            if plan.adds_mask() && self.gate.has_masked() {
                return Err(self.refusal(&path, "the block has ****** in place of a secret value"));
            }
            plan.doubts.extend(
                placing
                    .landing
                    .doubts
                    .iter()
                    .filter(|it| matches!(it, Doubt::OtherSelection | Doubt::Rival))
                    .cloned(),
            );
            if let (Some(selection), Some(placement)) = (&target.aim.selection, landing.placement) {
                review.anchor = selection
                    .anchor
                    .clone()
                    .map(|anchor| (anchor, placement.row, placement.column));
                planned.placed.push((selection.clone(), placement.text.clone()));
                target.aim.earlier = Some(placement.text);
            }
            planned.is_plain = picked.len() == 1 && placing.is_plain && plan.doubts.is_empty();
            review.plans.push(plan);
        }
        if choice == Choice::All {
            let explain = |(it, placing): (&Candidate, &Result<_, NoPlace>)| {
                let path = it.block.path.as_ref().filter(|it| !it.is_mention)?;
                Some(format!(
                    "The block for {} is left out: {}.",
                    path.name,
                    placing.as_ref().err()?.cause
                ))
            };
            review.left_out = blocks.iter().zip(&placings).filter_map(explain).collect();
        }
        review.drop_empty_plans().map(|()| planned)
    }

    async fn survey(&self, review: &Review<'_>, answer: &AnswerCode) -> Survey {
        let own = answer.clone();
        let mut blocks = blocking(move || candidates(&own)).await;
        let mut targets =
            if blocks.is_empty() { Vec::new() } else { self.known_targets(review, answer).await };
        for candidate in &mut blocks {
            if let Some(path) = &candidate.block.path {
                candidate.named = Some(self.named_targets(&path.name, &mut targets).await);
            }
        }
        let answer = answer.clone();
        blocking(move || {
            let placings = place_all(&answer, &blocks, &targets);
            Survey { blocks, targets, placings }
        })
        .await
    }

    /// The selections come first, in their order.
    async fn known_targets(&self, review: &Review<'_>, answer: &AnswerCode) -> Vec<Target> {
        let mut targets = Vec::new();
        let known = |document, language: &str, aim| Target {
            document,
            language: language.to_owned(),
            aim,
            is_known: true,
        };
        let seen = |path: &Path| {
            answer
                .files
                .iter()
                .find(|it| it.path == path)
                .and_then(|it| Some(it.text.clone()? + "\n"))
        };
        for selection in &answer.selections {
            let target = EditTarget {
                path: selection.path.clone(),
                anchor: selection.anchor.clone(),
                ..EditTarget::default()
            };
            let document = review
                .open(target)
                .await
                .unwrap_or(Document { path: selection.path.clone(), ..Document::default() });
            let placed = self.placed.lock().expect("no holder panics");
            let aim = Aim {
                // New code goes beside it.
                selection: Some(selection.clone())
                    .filter(|_| !matches!(answer.purpose, Purpose::Tests | Purpose::Insert)),
                mark: document.mark,
                earlier: placed.iter().rfind(|it| it.0 == *selection).map(|it| it.1.clone()),
                ..Aim::default()
            };
            targets.push(known(document, &selection.language, aim));
        }
        let is_selected = |path: &Path| {
            !answer.has_old_selections && answer.selections.iter().any(|it| it.path == path)
        };
        let cursor = answer.editor.cursor.as_ref();
        for file in
            answer.files.iter().filter(|it| !is_selected(&it.path) && it.path != Path::new(""))
        {
            let mut aim = Aim { seen: seen(&file.path), ..Aim::default() };
            aim.clues.cursor =
                cursor.filter(|it| it.path == file.path).map(|it| it.row).or(file.cursor);
            let document = match &aim.seen {
                Some(text) if aim.clues.cursor.is_none() => Document {
                    text: text.clone(),
                    path: file.path.clone(),
                    on_disk: OnDisk::File,
                    ..Document::default()
                },
                _ => self.peek(&file.path).await,
            };
            targets.push(known(document, &file.language, aim));
        }
        if let Some(cursor) = cursor.filter(|it| {
            !is_selected(&it.path)
                && !answer.files.iter().any(|file| file.path == it.path && it.path != Path::new(""))
        }) && let Ok(document) = review
            .open(EditTarget {
                path: cursor.path.clone(),
                buffer: Some(cursor.buffer),
                ..EditTarget::default()
            })
            .await
        {
            let mut aim = Aim::default();
            aim.clues.cursor = Some(cursor.row);
            targets.push(known(document, &cursor.language, aim));
        }
        if let Some(path) = &answer.editor.commit_message {
            targets.retain(|it| it.document.path != *path || it.aim.selection.is_some());
            targets.push(known(
                self.peek(path).await,
                "gitcommit",
                Aim { is_commit_message: true, ..Aim::default() },
            ));
        }
        targets
    }

    /// The indexes of the targets in the file that the model names, which is added if it is new to them.
    async fn named_targets(
        &self,
        name: &str,
        targets: &mut Vec<Target>,
    ) -> Result<Vec<usize>, String> {
        let workspace = self.gate.workspace.clone();
        let indexes = |targets: &[Target], fits: &dyn Fn(&Path) -> bool| {
            (0..targets.len()).filter(|it| fits(&targets[*it].document.path)).collect::<Vec<_>>()
        };
        let known: Vec<_> = targets.iter().map(|it| it.document.path.clone()).collect();
        let name = name.trim_start_matches("./").to_owned();
        let path = blocking(move || {
            let path = without_dots(&workspace.root.join(&name));
            let same = known.iter().find(|it| resolve(it) == resolve(&path));
            let alike = known.iter().find(|it| !path.exists() && it.ends_with(&name));
            let is_placed =
                path.exists() || name.contains('/') && path.parent().is_some_and(Path::exists);
            let only = || {
                <[_; 1]>::try_from(files::named(&workspace, &name))
                    .ok()
                    .map(|[it]| workspace.root.join(it))
            };
            same.or(alike)
                .cloned()
                .or_else(|| if is_placed { None } else { only() })
                .unwrap_or(path)
        })
        .await;
        let found = indexes(targets, &|it| it == path);
        if !found.is_empty() {
            return Ok(found);
        }
        self.check_named(&path).await?;
        let document = self.peek(&path).await;
        let own = path.clone();
        let style = if document.is_there() {
            None
        } else {
            Some(blocking(move || style::of_path(&own)).await)
        };
        targets.push(Target {
            document,
            aim: Aim { style, ..Aim::default() },
            ..Target::default()
        });
        Ok(vec![targets.len() - 1])
    }

    /// A model's word is not enough to lead out of the workspace, or past a policy.
    async fn check_named(&self, path: &Path) -> Result<(), String> {
        let file = self.gate.file(path).await;
        let name = self.name(path);
        if file.outside || file.real.iter().any(|it| it == ".git") {
            return Err(format!("{name} is outside the workspace. Open it, and ask from there"));
        }
        match self
            .gate
            .restrictions
            .get()
            .ruling(Tool::BuiltIn, &Access::Edit(file), &self.gate.workspace.root)
            .await
        {
            Ruling::Denied(reason) => Err(format!("{name} can't be changed, as {reason}")),
            _ => Ok(()),
        }
    }

    async fn peek(&self, path: &Path) -> Document {
        let text = self.read_text(path).await;
        let path = path.to_owned();
        blocking(move || Document {
            on_disk: if text.is_some() || path.exists() { OnDisk::File } else { OnDisk::Nothing },
            text: text.unwrap_or_default(),
            path,
            ..Document::default()
        })
        .await
    }
}
