//! The lines of a file that the answer to a read shows.

use crate::effects::{Answer, numbered};
use crate::text::wording::is_among;

/// Claude Code shows at most so many lines of a file, and so many characters of a line.
const VIEWER_LIMIT: usize = 2000;

pub(super) struct Excerpt {
    /// The number of the first line, from 1.
    pub first: usize,
    /// Each with its line end.
    pub lines: Vec<String>,
    pub reaches_end: bool,
}

/// `first` and `most` are the range that `program` was asked for. A `first` of 0 is not known.
pub(super) fn of(
    answer: &Answer<'_>,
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
        // A viewer that numbers lines says something else without them, such as "file unchanged".
        None if first > 0 && (is_command || program.contains("file")) && program != "nl" => {
            (first, text.split_inclusive('\n').map(str::to_owned).collect())
        }
        None => return None,
    };
    let is_viewer = !is_command && numbered(body).is_some();
    let mut reaches_end = most.is_none_or(|most| lines.len() < most && is_command);
    let last = lines.last_mut()?;
    if is_viewer {
        // A viewer splits at line ends, so it shows the nothing after the last as one more line.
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
        // Agents trim a command's output, and most files end their last line.
        last.push('\n');
    }
    Some(Excerpt { first, lines, reaches_end })
}

/// The first number and the lines, if every line has the next number.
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
