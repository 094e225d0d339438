//! Applies an edit to a file's whole text, or undoes it.

use loopscope_trace::effect::{Change, Replacement};

/// `None` is a file that does not exist.
pub(super) type Content = Option<String>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Obstacle {
    /// The edit cannot have been made to this text.
    Conflict,
    /// The run does not show enough of the edit.
    Unknown,
}

pub(super) fn apply(change: &Change, before: Content) -> Result<Content, Obstacle> {
    let text = match (change, before) {
        (Change::Delete, _) => return Ok(None),
        (Change::Write { content }, _) => content.clone(),
        (Change::Append { content }, before) => before.unwrap_or_default() + content,
        (Change::Replace { replacements }, Some(text)) => replacements
            .iter()
            .try_fold(text, |text, it| replace(&text, &it.old, &it.new, it.all))?,
        (Change::Script { script, substitutions }, Some(text))
            if is_plain(script, substitutions) =>
        {
            substitutions.iter().try_fold(text, |text, it| substitute(&text, it))?
        }
        (Change::Replace { .. } | Change::Script { .. }, None) => return Err(Obstacle::Conflict),
        _ => return Err(Obstacle::Unknown),
    };
    Ok(Some(text))
}

pub(super) fn undo(change: &Change, after: Content) -> Result<Content, Obstacle> {
    let text = match (change, after) {
        (Change::Append { content }, Some(text)) => {
            text.strip_suffix(content.as_str()).ok_or(Obstacle::Conflict)?.to_owned()
        }
        (Change::Replace { replacements }, Some(text)) => {
            let undo = |text: String, it: &Replacement| replace(&text, &it.new, &it.old, false);
            replacements.iter().rev().try_fold(text, undo)?
        }
        (Change::Script { script, substitutions }, Some(text))
            if is_plain(script, substitutions) =>
        {
            let undo = |text: String, it: &Replacement| match has_pattern(it) {
                true => Err(Obstacle::Unknown),
                false => replace(&text, &it.new, &it.old, false),
            };
            substitutions.iter().rev().try_fold(text, undo)?
        }
        (Change::Replace { .. } | Change::Append { .. }, None) => return Err(Obstacle::Conflict),
        _ => return Err(Obstacle::Unknown),
    };
    Ok(Some(text))
}

fn replace(text: &str, old: &str, new: &str, all: bool) -> Result<String, Obstacle> {
    if old.is_empty() {
        return if text.is_empty() { Ok(new.into()) } else { Err(Obstacle::Unknown) };
    }
    let mut found: Vec<usize> = text.match_indices(old).map(|(at, _)| at).collect();
    if found.is_empty() {
        // Agents' editors take `\n` for either line end, and a patch ends the last line.
        return if text.contains("\r\n") && old.contains('\n') && !old.contains('\r') {
            replace(text, &old.replace('\n', "\r\n"), &new.replace('\n', "\r\n"), all)
        } else if old.ends_with('\n') && !text.ends_with('\n') {
            replace(&format!("{text}\n"), old, new, all)
        } else {
            Err(Obstacle::Conflict)
        };
    }
    if all {
        return Ok(text.replace(old, new));
    }
    if found.len() > 1 && old.ends_with('\n') {
        // A patch matches whole lines.
        found.retain(|&at| at == 0 || text[..at].ends_with('\n'));
    }
    let [at] = found[..] else { return Err(Obstacle::Unknown) };
    Ok([&text[..at], new, &text[at + old.len()..]].concat())
}

/// Whether a stream editor's script is nothing but its substitutions, each on every line.
fn is_plain(script: &str, substitutions: &[Replacement]) -> bool {
    script.lines().count() == substitutions.len() && script.lines().all(|it| it.starts_with('s'))
}

fn has_pattern(substitution: &Replacement) -> bool {
    substitution.old.is_empty() || substitution.old.contains(['^', '$'])
}

fn substitute(text: &str, substitution: &Replacement) -> Result<String, Obstacle> {
    let Replacement { old, new, all } = substitution;
    // Whether these stand for themselves depends on the editor's options.
    let may_be_pattern = old.contains(['.', '+', '?', '(', '|', '{']) && !text.contains(old);
    if has_pattern(substitution) || may_be_pattern {
        return Err(Obstacle::Unknown);
    }
    let times = if *all { usize::MAX } else { 1 };
    Ok(text.split_inclusive('\n').map(|line| line.replacen(old, new, times)).collect())
}
