//! Gives new lines a file's indentation, by how the edit's quote differs from the file.

/// Where nothing shows how wide a level is.
pub const USUAL_STEP: usize = 4;

pub struct Indenter<'a> {
    /// For each quoted line that is not blank: its place, its indentation, and that of the file's line.
    pairs: Vec<(usize, &'a str, &'a str)>,
    /// How many spaces the edit takes for a level.
    edit_step: usize,
    /// None leaves each line as it is.
    file_step: Option<IndentStep>,
}

#[derive(Clone, Copy)]
enum IndentStep {
    Tab,
    Spaces(usize),
}

impl<'a> Indenter<'a> {
    /// `lines` has each quoted line with the file's own, and `below` is the file after them.
    pub fn new(
        lines: impl Iterator<Item = (&'a str, &'a str)>,
        new: &[&str],
        file: &[&str],
        below: &[&str],
    ) -> Self {
        let lines: Vec<_> = lines.enumerate().filter(|(_, it)| !it.0.trim().is_empty()).collect();
        let pairs: Vec<_> =
            lines.iter().map(|&(row, it)| (row, indentation(it.0), indentation(it.1))).collect();
        let quoted: Vec<_> = lines.iter().map(|(_, it)| it.0).collect();
        let spaces_for_a_tab = pairs.iter().find_map(|(_, quoted, real)| {
            let tabs = real.matches('\t').count();
            let is_even = tabs > 0 && !quoted.contains('\t') && quoted.len().is_multiple_of(tabs);
            (is_even && quoted.len() > tabs).then(|| quoted.len() / tabs)
        });
        let edit_step =
            step_of(&quoted).or(spaces_for_a_tab).or(step_of(new)).unwrap_or(USUAL_STEP);

        let is_misquoted = pairs.iter().any(|(_, quoted, real)| quoted != real);
        let shows_none = pairs.iter().all(|(_, _, real)| real.is_empty());
        let opens_tabbed_block = || {
            let next = below.iter().find(|it| !it.trim().is_empty());
            next.is_some_and(|it| it.starts_with('\t'))
                && !file.iter().any(|it| it.starts_with("  "))
        };
        let file_step = match (is_misquoted, shows_none) {
            (false, false) => None,
            (false, true) => opens_tabbed_block().then_some(IndentStep::Tab),
            (true, _)
                if pairs.iter().any(|it| it.2.contains('\t'))
                    || shows_none && opens_tabbed_block() =>
            {
                Some(IndentStep::Tab)
            }
            (true, _) => {
                let step = step_of(file).unwrap_or(edit_step);
                let is_scaled = pairs.iter().all(|(_, quoted, real)| {
                    quoted.contains('\t') || quoted.len() * step == real.len() * edit_step
                });
                // Otherwise the quote is only shifted.
                Some(IndentStep::Spaces(if is_scaled { step } else { edit_step }))
            }
        };
        Indenter { pairs, edit_step, file_step }
    }

    /// For a new line near this place in the quote.
    pub fn indent(&self, line: &str, place: usize) -> String {
        let Some(step) = self.file_step.filter(|_| !line.trim().is_empty()) else {
            return line.to_owned();
        };
        let own = indentation(line);
        let width = |indentation| width(indentation, self.edit_step) as isize;
        let closeness = |it: &&(usize, &'a str, &'a str)| {
            (width(it.1).abs_diff(width(own)), it.0.abs_diff(place))
        };
        let (_, quoted, real) =
            self.pairs.iter().min_by_key(closeness).copied().unwrap_or_default();
        let deeper = width(own) - width(quoted);
        let levels = deeper.div_euclid(self.edit_step as isize);
        let spaces =
            real.matches(' ').count() + deeper.rem_euclid(self.edit_step as isize) as usize;
        let indentation = match step {
            _ if deeper == 0 => real.to_owned(),
            IndentStep::Tab => {
                "\t".repeat(real.matches('\t').count().saturating_add_signed(levels))
                    + &" ".repeat(spaces)
            }
            IndentStep::Spaces(step) => {
                " ".repeat(spaces.saturating_add_signed(levels * step as isize))
            }
        };
        indentation + &line[own.len()..]
    }
}

pub fn indentation(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// In columns, with this many for a tab.
pub fn width(indentation: &str, tab: usize) -> usize {
    indentation.bytes().map(|it| if it == b'\t' { tab } else { 1 }).sum()
}

/// The number of spaces by which a line is most often deeper than the one above it.
pub fn step_of(lines: &[&str]) -> Option<usize> {
    const WIDEST: usize = 8;
    let filled = lines.iter().filter(|it| !it.trim().is_empty());
    let depths: Vec<_> =
        filled.map(|it| indentation(it)).filter(|it| !it.contains('\t')).map(str::len).collect();
    let count = |step: &usize| depths.windows(2).filter(|it| it[1] == it[0] + step).count();
    // One space aligns the stars of a comment.
    (2..=WIDEST).rev().max_by_key(count).filter(|it| count(it) > 0)
}
