//! Replaces a folder's path with its copy's, and back, where the copy cannot be mounted.
//!
//! Commands see only the copy's path. Models and the stored run see only the original's, so a
//! fork's requests match its parent's.

use std::borrow::Cow;
use std::ops::Range;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use loopscope_trace::ContentHash;
use regex::Regex;
use serde_json::Value;

use crate::workspace::links;

/// The default changes nothing.
#[derive(Clone, Debug, Default)]
pub struct Redirect(Option<Arc<Replacers>>);

#[derive(Debug)]
struct Replacers {
    to_copy: Replacer,
    to_original: Replacer,
}

#[derive(Debug)]
struct Replacer {
    pattern: Regex,
    pairs: Vec<(String, String)>,
    /// Whether a match really is the folder's path, given the text around it.
    should_replace: fn(&str, Range<usize>) -> bool,
}

impl Redirect {
    /// `spellings` are ways to write the original's path, the real one first.
    pub(super) fn new(spellings: &[String], copy: &Path) -> io::Result<Self> {
        let Some(original) = spellings.first() else { return Ok(Self::default()) };
        let plain = plain_path(copy)?;
        let (parent, name) =
            (plain.parent().unwrap_or(&plain), plain.file_name().unwrap_or_default());
        // Each spelling gets another number of `/.`, so that replacing back restores the exact text.
        let target = |number: usize| {
            let dots = format!("{MAIN_SEPARATOR}.").repeat(number);
            format!("{}{dots}{MAIN_SEPARATOR}{}", parent.display(), name.display())
        };
        let mut pairs: Vec<_> = spellings.iter().cloned().zip((0..).map(target)).collect();
        let real = copy.display().to_string();
        // Claude Code keeps a folder's memory under a name made from its path, and prompts hold that.
        let memory = |path: &str| {
            format!("projects/{}", path.replace(|it: char| !it.is_ascii_alphanumeric(), "-"))
        };
        pairs.push((memory(original), memory(&real)));
        let back = pairs.iter().map(|(from, to)| (to.clone(), from.clone()));
        // The copy's path is unique, so every match of it is replaced.
        let to_original =
            Replacer::new(back.chain([(real.clone(), original.clone())]), |_, _| true)?;
        // The copy may be inside the original, and its path must not be replaced again.
        let kept = pairs.iter().map(|(_, to)| to.clone()).chain([real]).map(|it| (it.clone(), it));
        let to_copy = Replacer::new(kept.chain(pairs.clone()), is_whole_path)?;
        Ok(Self(Some(Arc::new(Replacers { to_copy, to_original }))))
    }

    pub fn is_active(&self) -> bool {
        self.0.is_some()
    }

    /// `None` if `text` does not name the original.
    pub fn to_copy(&self, text: &str) -> Option<String> {
        self.0.as_ref()?.to_copy.replace(text)
    }

    /// `None` if `text` does not name the copy.
    pub fn to_original(&self, text: &str) -> Option<String> {
        self.0.as_ref()?.to_original.replace(text)
    }

    /// Returns whether anything changed.
    pub fn json_to_copy(&self, value: &mut Value) -> bool {
        self.0.as_ref().is_some_and(|it| it.to_copy.replace_in(value))
    }

    /// Returns whether anything changed.
    pub fn json_to_original(&self, value: &mut Value) -> bool {
        self.0.as_ref().is_some_and(|it| it.to_original.replace_in(value))
    }

    /// A file's content as the copy must hold it.
    pub fn file_to_copy<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let changed = self.text_of(bytes).and_then(|text| self.to_copy(text));
        changed.map_or(bytes.into(), |text| text.into_bytes().into())
    }

    /// The content of a file of the copy, as the original would hold it.
    pub fn file_to_original(&self, bytes: Vec<u8>) -> Vec<u8> {
        let changed = self.text_of(&bytes).and_then(|text| self.to_original(text));
        changed.map_or(bytes, String::into_bytes)
    }

    /// A path of another length would break a binary file.
    fn text_of<'a>(&self, bytes: &'a [u8]) -> Option<&'a str> {
        self.0.as_ref().and_then(|_| str::from_utf8(bytes).ok()).filter(|it| !it.contains('\0'))
    }
}

impl Replacer {
    fn new(
        pairs: impl Iterator<Item = (String, String)>,
        should_replace: fn(&str, Range<usize>) -> bool,
    ) -> io::Result<Self> {
        let mut pairs: Vec<_> = pairs.collect();
        pairs.sort_by_key(|(from, _)| std::cmp::Reverse(from.len()));
        let choices: Vec<String> = pairs.iter().map(|(from, _)| regex::escape(from)).collect();
        Ok(Self {
            pattern: Regex::new(&choices.join("|")).map_err(io::Error::other)?,
            pairs,
            should_replace,
        })
    }

    fn replace(&self, text: &str) -> Option<String> {
        let (mut result, mut done) = (String::new(), 0);
        for found in self.pattern.find_iter(text) {
            let pair = self.pairs.iter().find(|(from, to)| from == found.as_str() && from != to);
            if let Some((_, to)) = pair.filter(|_| (self.should_replace)(text, found.range())) {
                result.extend([&text[done..found.start()], to]);
                done = found.end();
            }
        }
        (done > 0).then(|| result + &text[done..])
    }

    fn replace_in(&self, value: &mut Value) -> bool {
        let mut any = |is_changed: bool, (name, item): (&str, &mut Value)| {
            // A tool call's arguments are JSON inside a string, with escapes of their own.
            let inner = item.as_str().filter(|_| name == "arguments").map(serde_json::from_str);
            let Some(Ok(mut inner)) = inner else { return self.replace_in(item) | is_changed };
            let is_inner_changed = self.replace_in(&mut inner);
            if is_inner_changed {
                *item = inner.to_string().into();
            }
            is_inner_changed | is_changed
        };
        match value {
            Value::String(text) => self.replace(text).map(|new| *text = new).is_some(),
            Value::Array(items) => items.iter_mut().map(|it| ("", it)).fold(false, &mut any),
            Value::Object(fields) => {
                fields.iter_mut().map(|(name, it)| (name.as_str(), it)).fold(false, &mut any)
            }
            _ => false,
        }
    }
}

/// Whether `range` of `text` is a path or the start of one, and not a part of another name.
pub(super) fn is_whole_path(text: &str, range: Range<usize>) -> bool {
    let is_in_name = |character: char| character.is_alphanumeric() || "-_.".contains(character);
    let (before, after) = (&text[..range.start], &text[range.end..]);
    let word = &before[before.trim_end_matches(is_in_name).len()..];
    // As in `-o/path`, `${DIR:-/path}`, and `\n/path` in a string of a program.
    let is_option =
        word.starts_with('-') && word.len() <= 2 && !before.ends_with(&format!("/{word}"));
    let is_escape = ["\\n", "\\t"].iter().any(|escape| before.ends_with(escape));
    let leaves = after.strip_prefix("/..").is_some_and(|rest| !rest.starts_with(is_in_name));
    (word.is_empty() || is_option || is_escape)
        && !after.trim_start_matches('.').starts_with(is_in_name)
        && !leaves
}

/// The ways in which commands and files write the path `folder`, the real one first. `variables`
/// are those of a command that hold folders.
pub(super) fn spellings(
    folder: &Path,
    alias: Option<&Path>,
    variables: &[(String, PathBuf)],
) -> Vec<String> {
    let real = links::resolved(folder).components().collect::<PathBuf>();
    let home = std::env::home_dir().map(|home| ("HOME".to_owned(), home));
    let mut all = Vec::new();
    for path in [folder, &real].into_iter().chain(alias) {
        let text = path.display().to_string();
        // Windows and macOS each have a prefix that real paths have and people leave out.
        let short = text
            .strip_prefix(r"\\?\")
            .or(text.strip_prefix("/private").filter(|_| cfg!(target_os = "macos")));
        all.extend(
            short
                .filter(|_| cfg!(windows))
                .into_iter()
                .chain([&*text])
                .chain(short)
                .map(String::from),
        );
        for (name, start) in home.iter().chain(variables) {
            let rest =
                path.strip_prefix(start).or_else(|_| path.strip_prefix(links::resolved(start)));
            let Some(rest) = rest.ok().filter(|rest| rest.file_name().is_some()) else { continue };
            let starts = [format!("${name}"), format!("${{{name}}}"), format!("\"${name}\"")];
            let starts = starts.into_iter().chain((name == "HOME").then(|| "~".into()));
            all.extend(starts.map(|start| format!("{start}/{}", rest.display())));
        }
    }
    let mut distinct = Vec::new();
    let varied =
        all.iter().flat_map(|it| [it.clone(), it.replace(' ', "\\ "), it.replace('\\', "/")]);
    for spelling in varied {
        if !distinct.contains(&spelling) {
            distinct.push(spelling);
        }
    }
    distinct
}

/// A path to `copy` that needs no quotes. It takes the place of paths that had none, and the data
/// folder of macOS has a space in its own.
fn plain_path(copy: &Path) -> io::Result<PathBuf> {
    let is_plain = |it: char| it.is_alphanumeric() || r"/\:?-_.".contains(it);
    if copy.to_string_lossy().chars().all(is_plain) {
        return Ok(copy.into());
    }
    let link = plain_link(copy);
    if fs::read_link(&link).ok().as_deref() != Some(copy) {
        links::create(copy, &link, copy)?;
    }
    Ok(link)
}

/// The link's path is the same each time that the copy is opened, because files in the copy hold it.
fn plain_link(copy: &Path) -> PathBuf {
    let name = ContentHash::of(copy.as_os_str().as_encoded_bytes());
    let folder = if cfg!(unix) { "/tmp".into() } else { std::env::temp_dir() };
    folder.join(format!("loopscope-{name}"))
}

pub(super) fn remove_plain_link(copy: &Path) {
    let _ = links::remove(&plain_link(copy));
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn redirect() -> Redirect {
        Redirect::new(&["/u/app".into(), "~/app".into()], "/u/app/data/copy".as_ref()).unwrap()
    }

    #[test]
    fn whole_paths_are_replaced_and_come_back_as_they_were() {
        let text =
            "cd ~/app && cc -o/u/app/a.out ${X:-/u/app} /u/app. /u/app2 /x/u/app /u/app/../b";
        let redirected = redirect().to_copy(text).unwrap();
        assert_eq!(
            redirected,
            "cd /u/app/data/./copy && cc -o/u/app/data/copy/a.out ${X:-/u/app/data/copy} \
             /u/app/data/copy. /u/app2 /x/u/app /u/app/../b"
        );
        assert_eq!(redirect().to_copy(&redirected), None);
        assert_eq!(redirect().to_original(&redirected).unwrap(), text);
    }

    #[test]
    fn a_folder_that_is_named_after_the_copy_is_shown_as_the_originals() {
        let shown = redirect().to_original("/u/.claude/projects/-u-app-data-copy/memory").unwrap();
        assert_eq!(shown, "/u/.claude/projects/-u-app/memory");
    }

    #[test]
    fn a_path_is_found_behind_the_escapes_of_a_tool_calls_arguments() {
        let mut call = json!({"arguments": r#"{"path": "\/u\/\u0061pp/x"}"#});
        assert!(redirect().json_to_copy(&mut call));
        assert_eq!(call["arguments"], r#"{"path":"/u/app/data/copy/x"}"#);
    }
}
