//! Normalises a run's paths, and classifies files by their names.

use serde::{Deserialize, Serialize};

use crate::text::patterns::patterns;

patterns! {
    TEST = r"(?i)(^|/)(tests?|__tests__|spec|testing)(/|$)|(^|/)tests?(_[^/]*)?\.[a-z]+$|[._](tests?|spec)\.[a-z]+$";
    PROSE = r"(?i)\.(md|mdx|rst|txt|adoc|log|png|jpe?g|gif|svg|pdf)$|(^|/)(readme|licen[cs]e|changelog|authors|\.gitignore)$";
    TEMPORARY = r"^(/private)?/(tmp|var/tmp|var/folders|dev)/";
}

/// The run's folder, and the folder that its shell is in.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Folders {
    pub root: Option<String>,
    /// In the form that [`Self::resolve`] returns. Empty is the root.
    pub current: String,
}

impl Folders {
    pub fn at(root: Option<&str>) -> Self {
        Self { root: root.map(normalised), current: String::new() }
    }

    /// `path` relative to the root if it lies in it, and otherwise absolute.
    pub fn resolve(&self, path: &str) -> String {
        let is_rooted =
            is_absolute(path) || self.root.as_ref().is_some_and(|it| path.starts_with(it));
        let path = match (is_rooted || self.current.is_empty(), path) {
            (true, path) => normalised(path),
            (false, path) => normalised(&format!("{}/{path}", self.current)),
        };
        let rest = self.root.as_ref().and_then(|root| path.strip_prefix(root.as_str()));
        match rest {
            Some(rest) if rest.is_empty() || rest.starts_with('/') => {
                rest.trim_start_matches('/').into()
            }
            _ => path,
        }
    }

    /// Applies a `cd`. If the trace names no root, the first absolute folder that the agent enters
    /// becomes it.
    pub fn enter(&mut self, folder: &str) {
        if self.root.is_none() && is_absolute(folder) && !is_temporary(&format!("{folder}/")) {
            self.root = Some(normalised(folder));
        }
        self.current = self.resolve(folder);
    }
}

fn normalised(path: &str) -> String {
    let mut parts: Vec<&str> = Vec::new();
    for part in path.split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")) {
        match parts.last() {
            Some(&last) if part == ".." && last != ".." => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    format!("{}{}", if path.starts_with('/') { "/" } else { "" }, parts.join("/"))
}

pub(crate) fn is_absolute(path: &str) -> bool {
    path.starts_with(['/', '~']) || path.as_bytes().get(1) == Some(&b':')
}

/// Whether a shell would expand it, as a glob or a variable.
pub(crate) fn is_pattern(path: &str) -> bool {
    path.contains(['*', '?', '$', '{', '`'])
}

pub(crate) fn is_temporary(path: &str) -> bool {
    TEMPORARY.is_match(path)
}

pub(crate) fn is_test_file(path: &str) -> bool {
    path.contains(['.', '/']) && TEST.is_match(path)
}

/// Whether it is documentation, a log or an image, so that changing it cannot break the program.
pub(crate) fn is_prose(path: &str) -> bool {
    PROSE.is_match(path) && !path.ends_with("CMakeLists.txt") && !path.contains("requirements")
}

/// The last part of a Unix or Windows path.
pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// Whether `path` is `target`, lies in that folder, or has a name that its one `*` matches.
pub(crate) fn covers(target: &str, path: &str) -> bool {
    match target.split_once('*') {
        Some((start, end)) => path
            .strip_prefix(start)
            .is_some_and(|rest| rest.split('/').next().is_some_and(|name| name.ends_with(end))),
        None => path.strip_prefix(target).is_some_and(|it| it.is_empty() || it.starts_with('/')),
    }
}
