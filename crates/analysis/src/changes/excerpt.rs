//! The lines of a file that the answer to a read shows.

use crate::effects::{ToolAnswer, numbered};
use crate::text::wording::is_among;

/// The most lines of a file, and the most characters of a line, that Claude Code shows.
const VIEWER_LIMIT: usize = 2000;

pub(super) struct Excerpt {
    /// The number of the first line, from 1.
    pub first: usize,
    /// Each with its line end.
    pub lines: Vec<String>,
    pub reaches_end: bool,
}

/// `program` was asked for at most `most` lines from line `first` on. A `first` of 0 means unknown.
pub(super) fn of(
    answer: &ToolAnswer<'_>,
    program: &str,
    first: usize,
    most: Option<usize>,
) -> Option<Excerpt> {
    let is_command = is_among(program, "cat nl head sed");
    let text = Some(&*answer.text).filter(|_| !answer.is_cut)?;
    let body = text
        .split_once('\n')
        .filter(|it| it.0.starts_with("Here's the result"))
        .map_or(text, |it| it.1);
    let by_number = numbered_lines(body.trim_end_matches('\n'));
    let (first, mut lines) = match by_number {
        Some(found) => found,
        None if !is_command && is_framed_view(text) => return None,
        // Unnumbered text counts as the file only from `cat` and the like. From a viewer that
        // numbers lines, it is a notice such as "file unchanged".
        None if first > 0 && (is_command || program.contains("file")) && program != "nl" => {
            (first, text.split_inclusive('\n').map(str::to_owned).collect())
        }
        None => return None,
    };
    let is_viewer = !is_command && numbered(body).is_some();
    let mut reaches_end = most.is_none_or(|most| lines.len() < most && is_command);
    let last = lines.last_mut()?;
    if is_viewer {
        // A viewer shows an extra, empty line after the file's final newline.
        if last == "\n" {
            lines.pop();
        } else if reaches_end {
            last.pop();
        }
        reaches_end &= lines.len() < VIEWER_LIMIT - 1;
        if let Some(cut) = lines.iter().position(|line| line.len() >= VIEWER_LIMIT) {
            lines.truncate(cut);
            reaches_end = false;
        }
    } else if is_command && !last.ends_with('\n') {
        // Agents trim a command's output, and most files end with a newline.
        last.push('\n');
    }
    Some(Excerpt { first, lines, reaches_end })
}

/// Cline and Roo Code number and wrap a file's lines in ways that do not show how it ends.
fn is_framed_view(text: &str) -> bool {
    let is_numbered = text.split_once(" |").is_some_and(|it| it.0.trim().parse::<u32>().is_ok());
    is_numbered || ["<file>", "<files>", "File: "].iter().any(|frame| text.starts_with(frame))
}

/// The first line's number and the lines without numbers, if they are numbered consecutively.
fn numbered_lines(text: &str) -> Option<(usize, Vec<String>)> {
    let mut lines = text
        .split('\n')
        .map(|line| numbered(line).or_else(|| Some((line.trim().parse().ok()?, ""))));
    let (first, opening) = lines.next()?.filter(|it| it.0 > 0)?;
    let rest =
        lines.zip(first + 1..).map(|(line, number)| Some(line.filter(|it| it.0 == number)?.1));
    let all = [Some(opening)].into_iter().chain(rest).map(|line| Some(format!("{}\n", line?)));
    Some((first, all.collect::<Option<_>>()?))
}
