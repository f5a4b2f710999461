//! Gives a whole block the indentation of its place. Unlike an edit, a block has no quote to show how.

use super::BlockLine;
use super::text::File;
use crate::edit::indent::{USUAL_STEP, indentation, step_of, width};

/// Moves the block so that the indentation `from` becomes `to`. Each pair is the indentation of a line in
/// the block and in the file, which shows whether a level has the same width in both.
pub fn shift(block: &mut [BlockLine], from: &str, to: &str, file: &File, pairs: &[(String, &str)]) {
    let own: Vec<_> = block.iter().filter(|it| it.is_filled()).map(|it| it.text.as_str()).collect();
    let block_has_tabs = own.iter().any(|it| it.starts_with('\t'));
    let count = |start: &str| file.lines.iter().filter(|it| it.starts_with(start)).count();
    let is_unindented = count("\t") + count("  ") == 0;
    let has_tabs = to.contains('\t')
        || to.is_empty() && (count("\t") > count("  ") || is_unindented && block_has_tabs);
    let file_step = step_of(&file.lines).unwrap_or(USUAL_STEP);
    let step = if block_has_tabs { file_step } else { step_of(&own).unwrap_or(file_step) };
    let start = width(from, step) as isize;
    let moved = |margin: &str, new_step: usize| {
        let deeper = width(margin, step) as isize - start;
        let levels = deeper.div_euclid(step as isize);
        let rest = deeper.rem_euclid(step as isize) as usize;
        match has_tabs {
            true => {
                "\t".repeat(to.matches('\t').count().saturating_add_signed(levels))
                    + &" ".repeat(to.matches(' ').count() + rest)
            }
            false => {
                " ".repeat((to.len() + rest).saturating_add_signed(levels * new_step as isize))
            }
        }
    };
    let agreeing =
        |new_step: usize| pairs.iter().filter(|it| moved(&it.0, new_step) == it.1).count();
    // With nothing to go by, only a nested block can be told from a line that is merely continued.
    let opens_block = |it: &[&str]| {
        it[0].ends_with([':', '{', ')'])
            && indentation(it[1]).len() == indentation(it[0]).len() + step
    };
    let rescales = agreeing(file_step) > agreeing(step)
        || !is_unindented && pairs.iter().all(|it| it.0 == from) && own.windows(2).any(opens_block);
    let new_step = if rescales { file_step } else { step };
    let is_spelled_alike = has_tabs == block_has_tabs
        || own.iter().all(|it| !it.starts_with(['\t', ' ']))
        || pairs.iter().any(|it| !it.1.is_empty() && it.0 == it.1);
    if from == to && is_spelled_alike && (new_step == step || has_tabs) {
        return;
    }
    for line in block.iter_mut().filter(|it| !it.text.trim().is_empty()) {
        let margin = indentation(&line.text);
        // A line of a long string, or of the preprocessor, has no part in the nesting.
        let stands_apart = margin.is_empty()
            && from != to
            && (line.text.starts_with("#if")
                || line.text.starts_with("#e")
                || file.lines.contains(&&*line.text) && line.print.is_telling());
        if !stands_apart {
            let text = moved(margin, new_step) + &line.text[margin.len()..];
            *line = BlockLine { is_spaced: line.is_spaced, ..BlockLine::new(&text, line.kind) };
        }
    }
}

/// That of the first or the last line, whichever is less.
pub fn margin<'a>(mut lines: impl DoubleEndedIterator<Item = &'a str>) -> &'a str {
    let is_filled = |it: &&str| !it.trim().is_empty();
    [lines.find(is_filled), lines.rfind(is_filled)]
        .into_iter()
        .flatten()
        .map(indentation)
        .min_by_key(|it| it.len())
        .unwrap_or_default()
}

pub fn margin_of(block: &[BlockLine]) -> String {
    margin(block.iter().filter(|it| it.is_filled()).map(|it| it.text.as_str())).to_owned()
}
