//! The programs whose arguments say how files change: `sed`, `patch`, `git`, `cp` and `mv`.

use loopscope_trace::effect::{Change, Replacement};

use super::invocation::{Invocation, operands};
use crate::effects::patches;
use crate::effects::paths::file_name;
use crate::effects::plan::{Intent, Lookup, Shows};
use crate::text::patterns::patterns;
use crate::text::wording::is_among;

patterns! {
    SED_RANGE = r"\A(\d+)(?:,(\d+|\$))?p\z";
    /// What makes a pattern or a replacement more than plain text.
    SED_SPECIAL = r"[\\*\[&]";
}

impl<'a> Invocation<'a> {
    pub(super) fn sed(&self) -> Vec<Intent> {
        if self.has_letter('i') || self.args.iter().any(|arg| arg.starts_with("--in-place")) {
            return self.in_place("-e --expression -f");
        }
        let mut operands = self.operands();
        let range = operands.next().and_then(|script| SED_RANGE.captures(script));
        let shows = range.filter(|_| self.has("-n")).and_then(|range| {
            let first: usize = range[1].parse().ok()?;
            let last = range.get(2).map_or(Some(first), |last| last.as_str().parse().ok());
            Some(Shows::Lines {
                first,
                most: last.map(|last: usize| last.saturating_sub(first).saturating_add(1)),
            })
        });
        let paths = operands.map(str::to_owned).collect();
        vec![Intent::Read(Lookup { paths, shows: shows.unwrap_or_default(), ..Lookup::default() })]
    }

    /// An edit by `sed -i` or `perl -i`, whose scripts follow `options` or else come first.
    pub(super) fn in_place(&self, options: &'a str) -> Vec<Intent> {
        let given = self.args.windows(2).filter(|pair| is_among(&pair[0], options));
        let mut scripts: Vec<&str> = given.map(|pair| pair[1].as_str()).collect();
        let mut files = operands(self.args, options).filter(|it| !it.is_empty());
        if scripts.is_empty() {
            scripts.extend(files.next());
        }
        let substitutions = scripts.iter().filter_map(|script| substitution(script)).collect();
        let change = Change::Script { script: scripts.join("\n"), substitutions };
        self.or_unnamed(files.map(|file| Intent::edit(file, change.clone())).collect())
    }

    pub(super) fn patch(&self) -> Vec<Intent> {
        if self.has("--check --dry-run --stat") {
            return vec![Intent::read()];
        }
        let given = self.input.map(|it| it.0).or(self
            .args
            .iter()
            .map(String::as_str)
            .find(|it| it.contains('\n')));
        let mut edits = patches::edits(given.unwrap_or_default());
        for edit in edits.iter_mut().filter(|_| self.has("-R --reverse")) {
            if let Intent::Edit { change, .. } = edit {
                *change = Change::Restore;
            }
        }
        self.or_unnamed(edits)
    }

    pub(super) fn git(&self, subcommand: &str, is_read_only: bool) -> Vec<Intent> {
        let rest: Vec<&str> = operands(self.args, "-C -c -b -B -m").skip(1).collect();
        let everything = |change| vec![Intent::Edit { path: None, change }];
        let is_path =
            |it: &&str| self.has("--") || it.contains(['.', '/']) && !it.starts_with("origin/");
        let paths: Vec<&str> =
            rest.iter().copied().filter(is_path).filter(|&it| it != "HEAD").collect();
        let restored = || paths.iter().map(|&path| Intent::edit(path, Change::Restore)).collect();
        match subcommand {
            "diff" => {
                let is_plain = |arg: &String| {
                    is_among(arg, "diff --no-pager --no-color -- HEAD --cached --staged")
                };
                let is_whole = self.args.iter().all(|arg| {
                    is_plain(arg) || paths.contains(&arg.as_str()) && !arg.contains("..")
                });
                let shows = if is_whole { Shows::Diff } else { Shows::Nothing };
                vec![Intent::Read(Lookup { shows, is_predicate: true, ..Lookup::default() })]
            }
            "grep" => {
                let query = rest.first().map(|&query| query.to_owned());
                vec![Intent::Read(Lookup { query, is_predicate: true, ..Lookup::default() })]
            }
            _ if is_read_only => vec![Intent::read()],
            "branch" | "remote" | "config" | "stash" | "worktree"
                if rest.is_empty() && subcommand != "stash" || self.has("list show --get") =>
            {
                vec![Intent::read()]
            }
            "add" | "branch" | "remote" | "config" => Vec::new(),
            "restore" if self.has("--staged") => Vec::new(),
            "checkout" | "switch" if self.has("-b -c") => Vec::new(),
            "checkout" | "restore" if !paths.is_empty() => restored(),
            "reset" if !self.has("--hard") => Vec::new(),
            "stash" if self.has("pop apply") => everything(Change::Unknown),
            "reset" | "stash" => everything(Change::Restore),
            "apply" => self.patch(),
            "rm" if !self.has("--cached") => {
                rest.iter().map(|&it| Intent::edit(it, Change::Delete)).collect()
            }
            "mv" => copies(&rest, true),
            "merge" | "pull" | "rebase" | "cherry-pick" | "revert" => {
                [vec![self.act(format!("git {subcommand}"))], everything(Change::Unknown)].concat()
            }
            "checkout" | "switch" | "restore" | "clean" | "am" => everything(Change::Unknown),
            _ => vec![Intent::Unknown],
        }
    }
}

pub(super) fn copies(paths: &[&str], moves: bool) -> Vec<Intent> {
    let Some((&target, sources)) = paths.split_last() else { return vec![Intent::Unknown] };
    let has_extension = |path: &str| file_name(path).trim_matches('.').contains('.');
    let copy = |&from: &&str| {
        let is_folder = sources.len() > 1
            || target.ends_with(['/', '.'])
            || has_extension(from) && !has_extension(target);
        let path = if is_folder { format!("{target}/{}", file_name(from)) } else { target.into() };
        let removal = moves.then(|| Intent::edit(from, Change::Delete));
        [Intent::edit(path, Change::Copy { from: from.into() })].into_iter().chain(removal)
    };
    sources.iter().flat_map(copy).collect()
}

/// The texts of `s/old/new/`, where both are plain.
fn substitution(script: &str) -> Option<Replacement> {
    let rest =
        script.trim_start_matches(|it: char| it.is_ascii_digit() || it == ',').strip_prefix('s')?;
    let delimiter = rest.chars().next()?;
    let plain = rest.replace("\\.", ".");
    let ["", old, new, flags] = plain.split(delimiter).collect::<Vec<_>>()[..] else { return None };
    let replacement = Replacement { old: old.into(), new: new.into(), all: flags.contains('g') };
    (!SED_SPECIAL.is_match(&plain)).then_some(replacement)
}
