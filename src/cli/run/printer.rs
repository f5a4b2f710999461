//! Streams the answer to stdout, and what happens around it to stderr.

use std::io::{IsTerminal, Write};

use tokio_util::sync::CancellationToken;

use crate::chat::{Change, Level, Part};
use crate::domain::{Call, Outcome, visible};

pub struct Printer {
    shows_answer: bool,
    /// Cancelled when nobody reads stdout any more.
    cancel: CancellationToken,
    /// The text of the last message, as far as it is printed.
    printed: String,
    has_printed: bool,
}

impl Printer {
    pub fn new(shows_answer: bool, cancel: CancellationToken) -> Self {
        Printer { shows_answer, cancel, printed: String::new(), has_printed: false }
    }

    pub fn show(&mut self, change: &Change, parts: &[Part]) {
        let is_text = |index: &usize| matches!(parts[*index], Part::Text(_));
        match change {
            Change::Push(Part::Text(text)) => self.begin(text),
            Change::Append(index, more) if is_text(index) => self.print(more),
            Change::Replace(index, whole) if is_text(index) => {
                match whole.strip_prefix(&self.printed) {
                    Some(rest) => self.print(rest),
                    None => {
                        self.aside("The stream was garbled, so that message is printed again.");
                        self.begin(whole);
                    }
                }
            }
            Change::Push(Part::Call { call, outcome, .. }) => self.report_call(call, outcome),
            Change::Settle(index, outcome) => {
                if let Part::Call { call, .. } = &parts[*index] {
                    self.report_call(call, outcome);
                }
            }
            Change::Push(Part::Prompt(prompt)) => {
                prompt
                    .attachments
                    .iter()
                    .filter(|it| it.is_withheld())
                    .for_each(|it| self.aside(&it.for_user()));
            }
            Change::Push(Part::Notice { level: Level::Warning, text }) => self.aside(text),
            _ => {}
        }
    }

    pub fn end_line(&mut self) {
        if !self.printed.is_empty() && !self.printed.ends_with('\n') {
            self.print("\n");
        }
    }

    fn report_call(&mut self, call: &Call, outcome: &Outcome) {
        if *outcome != Outcome::Running {
            let reason = match outcome {
                Outcome::Denied(reason) => format!(" ({reason})"),
                _ => String::new(),
            };
            self.aside(&format!("{} {}", outcome.label(), visible(&format!("{call}{reason}"))));
        }
    }

    fn begin(&mut self, text: &str) {
        self.end_line();
        if self.has_printed {
            self.print("\n");
        }
        self.printed.clear();
        self.print(text);
    }

    fn print(&mut self, text: &str) {
        self.printed += text;
        self.has_printed = true;
        let mut stdout = std::io::stdout();
        let text = if stdout.is_terminal() { safe(text) } else { text.to_owned() };
        if self.shows_answer
            && stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()).is_err()
        {
            self.cancel.cancel();
        }
    }

    fn aside(&mut self, text: &str) {
        let is_mid_line =
            self.shows_answer && !self.printed.is_empty() && !self.printed.ends_with('\n');
        let gap = if is_mid_line && std::io::stdout().is_terminal() { "\n" } else { "" };
        let _ = writeln!(std::io::stderr(), "{gap}{}", safe(text));
    }
}

/// A model's text must not drive the terminal.
pub fn safe(text: &str) -> String {
    text.replace("\r\n", "\n")
        .replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{fffd}")
}
