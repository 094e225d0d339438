//! What earlier calls have shown about the run's folder, which is needed to interpret later ones.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use loopscope_trace::effect::{Change, Edit, Effect};
use serde::{Deserialize, Serialize};

use super::paths::Folders;
use super::plan::Operation;
use crate::text::patterns::patterns;

/// A longer file is unlikely to be a throwaway script, so its text is not kept.
const LONGEST_SCRIPT_BYTES: usize = 64 << 10;

patterns! {
    WRITES_FILE = r#"open\([^\n]*,\s*(?:mode\s*=\s*)?["'][war][bt]?\+["']|open\([^\n]*,\s*(?:mode\s*=\s*)?["'][wa][bt]?["']
        |\.write_(?:text|bytes)\(|writeFile(?:Sync)?\(|inplace\s*=\s*True|\bsed\ -i"#;
    PATH = r#"["'\ ]([\w./-]+\.\w+)\b"#;
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Workspace {
    pub folders: Folders,
    /// The file in SWE-agent's editor.
    pub open_file: Option<String>,
    /// What each job in the background was started to do.
    #[serde(with = "crate::paged::as_json")]
    pub jobs: HashMap<String, Vec<Operation>>,
    /// Files that are known to exist.
    files: HashSet<String>,
    /// What the agent last wrote into the files that it made.
    scripts: HashMap<String, Arc<str>>,
}

impl Workspace {
    pub fn at(root: Option<&str>) -> Self {
        Self { folders: Folders::at(root), ..Self::default() }
    }

    pub fn has(&self, path: &str) -> bool {
        self.files.contains(path)
    }

    pub fn script(&self, path: &str) -> Option<&str> {
        self.scripts.get(path).map(|code| &**code)
    }

    /// The known files that `code` names, if it writes files. The agent's scripts are left out,
    /// as a script names those to run them.
    pub fn files_written_by(&self, code: &str) -> Vec<String> {
        let mut paths: Vec<String> = Vec::new();
        for found in PATH.captures_iter(if WRITES_FILE.is_match(code) { code } else { "" }) {
            let path = self.folders.resolve(&found[1]);
            let is_opened =
                !self.scripts.contains_key(&path) || code.contains(&format!("open({}", &found[0]));
            if self.has(&path) && is_opened && !paths.contains(&path) {
                paths.push(path);
            }
        }
        paths
    }

    pub fn note(&mut self, effect: &Effect, failed: bool) {
        match effect {
            Effect::Read(read) if !failed => self.files.extend(read.paths.iter().cloned()),
            Effect::Edit(Edit { path: Some(path), change, took, created })
                if *took != Some(false) =>
            {
                let is_own = *created != Some(false) || self.scripts.contains_key(path);
                match change {
                    Change::Delete => {
                        self.files.remove(path);
                        self.scripts.remove(path);
                        return;
                    }
                    Change::Write { content }
                        if is_own && content.len() <= LONGEST_SCRIPT_BYTES =>
                    {
                        self.scripts.insert(path.clone(), content.as_str().into());
                    }
                    _ => {}
                }
                self.files.insert(path.clone());
            }
            _ => {}
        }
    }
}
