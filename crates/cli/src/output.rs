//! Everything that the command writes to the terminal goes through here.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use loopscope_studio::{Error, ErrorKind, Result};
use serde::Serialize;

pub struct Output {
    json: bool,
    answered: AtomicBool,
    failed: AtomicBool,
}

impl Output {
    pub fn new(json: bool) -> Self {
        Self { json, answered: false.into(), failed: false.into() }
    }

    pub fn is_json(&self) -> bool {
        self.json
    }

    /// Prints the command's one answer: `value` with `--json`, and otherwise what `text` gives.
    pub fn answer<T: Serialize>(&self, value: &T, text: impl FnOnce(&T) -> String) -> Result<()> {
        self.answered.store(true, Ordering::Relaxed);
        let mut out = io::BufWriter::new(io::stdout().lock());
        let written = if self.json {
            write_json(&mut out, value)
        } else {
            write!(out, "{}", sanitised(text(value).trim_end()))
        };
        printed(written.and_then(|()| writeln!(out)).and_then(|()| out.flush()))
    }

    /// Prints text that another program reads, such as a patch. Only a terminal gets it cleaned.
    pub fn verbatim(&self, text: &str) -> Result<()> {
        let text = if io::stdout().is_terminal() { &sanitised(text) } else { text };
        printed(io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush()))
    }

    /// Tells the user something on standard error, where it cannot spoil the answer.
    pub fn note(&self, text: impl AsRef<str>) {
        let _ = writeln!(io::stderr(), "{}", sanitised(text.as_ref()));
    }

    /// Makes the exit status 1, although there is an answer.
    pub fn fail(&self) {
        self.failed.store(true, Ordering::Relaxed);
    }

    /// A bar on standard error, in indicatif's `template`. It is drawn only on a terminal.
    pub fn progress(&self, template: &str) -> ProgressBar {
        let style = ProgressStyle::with_template(template);
        let bar = ProgressBar::no_length()
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()))
            .with_finish(indicatif::ProgressFinish::AndClear);
        if io::stderr().is_terminal() {
            bar.enable_steady_tick(Duration::from_millis(120));
        }
        bar
    }

    /// Reports an error, if there was one, and gives the exit status.
    pub fn finish(&self, done: Result<()>) -> ExitCode {
        let Err(error) = done else {
            return ExitCode::from(u8::from(self.failed.load(Ordering::Relaxed)));
        };
        self.note(format!("error: {error}"));
        if let Some(hint) = &error.hint {
            self.note(hint);
        }
        if self.json && !self.answered.load(Ordering::Relaxed) {
            let _ = self.answer(&serde_json::json!({"error": error}), |_| String::new());
        }
        ExitCode::from(if error.kind == ErrorKind::Usage { 2 } else { 1 })
    }
}

fn printed(written: io::Result<()>) -> Result<()> {
    match written {
        // The reader, such as `head`, has seen all that it wants.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        other => other.map_err(|error| Error::failed(format!("cannot print: {error}"))),
    }
}

/// JSON escapes the C0 controls itself, but a terminal also obeys the C1 controls.
fn write_json(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    if !io::stdout().is_terminal() {
        return Ok(serde_json::to_writer(out, value)?);
    }
    serde_json::to_string_pretty(value)?.chars().try_for_each(|character| match character {
        '\u{7f}'..='\u{9f}' => write!(out, "\\u{:04x}", u32::from(character)),
        _ => write!(out, "{character}"),
    })
}

/// `text` without escape sequences, control characters or bidirectional overrides.
pub fn sanitised(text: &str) -> String {
    let reorders =
        |character| matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    // By lines, so that a sequence that is never ended cannot swallow the rest.
    let lines = text.split_inclusive('\n').flat_map(|line| {
        let end = line.ends_with('\n').then_some("\n");
        anstream::adapter::strip_str(line.trim_end_matches('\n')).chain(end)
    });
    lines
        .flat_map(str::chars)
        .filter(|&it| matches!(it, '\n' | '\t') || !(it.is_control() || reorders(it)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::sanitised;

    #[test]
    fn trace_text_cannot_steer_the_terminal() {
        assert_eq!(sanitised("\x1b[2Jred\x1b[0m\r\x07 循环\u{9b}\u{202e}\n\tb"), "red 循环\n\tb");
        assert_eq!(sanitised("a\x1b]0;title\x07b"), "ab");
        assert_eq!(sanitised("a\x1b]0;never ended\nnext"), "a\nnext");
    }
}
