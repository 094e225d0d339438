//! One command's program, options and operands.

use crate::effects::paths::file_name;
use crate::effects::shell::Command;
use crate::text::wording::{is_among, shortened};

pub(super) const INTERPRETERS: &str =
    "python node ruby perl php deno tsx ts-node Rscript bash sh zsh";

/// Programs that only start another, with the subcommand that does so if they need one.
const WRAPPERS: &[(&str, &str)] = &[
    ("env sudo time timeout nohup nice command exec xvfb-run stdbuf npx bunx uvx xargs", ""),
    ("uv poetry pipenv pdm hatch rye pixi conda coverage", "run"),
    ("pnpm yarn npm bundle", "exec dlx"),
];
/// Those programs' options that take a value.
const WRAPPER_SETTINGS: &str =
    "--with --extra --group --python --directory --project -n -u -I --source";

/// A command without the wrappers that start it.
pub(super) struct Invocation<'a> {
    pub command: &'a Command,
    /// The program as it was written, and its plain name.
    pub path: &'a str,
    pub program: &'a str,
    pub args: &'a [String],
    /// The text on standard input, and whether it is exactly that.
    pub input: Option<(&'a str, bool)>,
}

impl<'a> Invocation<'a> {
    pub fn new(command: &'a Command, feeder: Option<&'a Command>) -> Self {
        let from_cat = feeder.filter(|it| it.words == ["cat"]).and_then(|it| it.input.as_ref());
        let input = command.input.as_ref().or(from_cat).map(|it| (it.text.as_str(), !it.expands));
        let mut words = command.words.as_slice();
        while let Some(inner) = unwrapped(words) {
            words = inner;
        }
        let (path, args) =
            words.split_first().map_or(("", words), |(path, args)| (path.as_str(), args));
        Self { command, path, program: plain_name(path), args, input }
    }

    pub fn has(&self, options: &str) -> bool {
        self.args.iter().any(|arg| is_among(arg, options))
    }

    /// Whether a group of one-letter options, such as `-ni`, holds `letter`.
    pub fn has_letter(&self, letter: char) -> bool {
        let groups = self.args.iter().filter_map(|arg| arg.strip_prefix('-'));
        groups
            .flat_map(|it| it.chars().take_while(char::is_ascii_alphabetic))
            .any(|it| it == letter)
    }

    pub fn value_of(&self, options: &str) -> Option<&'a str> {
        let at = self.args.iter().position(|arg| is_among(arg, options))?;
        self.args.get(at + 1).map(String::as_str)
    }

    pub fn operands(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        operands(self.args, "")
    }

    pub fn text(&self) -> String {
        shortened(&self.command.words.join(" "), 300)
    }

    pub fn inner_script(&self) -> Option<&'a str> {
        let is_shell = is_among(self.program, "bash sh zsh dash");
        let given = self.has_letter('c').then(|| self.operands().next()).flatten();
        given
            .or(self.input.map(|it| it.0).filter(|_| self.operands().next().is_none()))
            .filter(|_| is_shell)
    }
}

/// The arguments that are neither options nor their values. `settings` are the options that take a
/// value.
pub(super) fn operands<'a>(args: &'a [String], settings: &'a str) -> impl Iterator<Item = &'a str> {
    let follows_setting = move |at: usize| at > 0 && is_among(&args[at - 1], settings);
    let kept =
        (0..args.len()).filter(move |&at| !args[at].starts_with('-') && !follows_setting(at));
    kept.map(|at| args[at].as_str())
}

/// `python` for `/usr/bin/python3.11`.
fn plain_name(path: &str) -> &str {
    let name = file_name(path);
    let bare =
        name.trim_end_matches(".exe").trim_end_matches(|it: char| it.is_ascii_digit() || it == '.');
    if matches!(bare, "python" | "pip") { bare } else { name }
}

/// The command inside a wrapper, such as `pytest` in `uv run pytest` or `python -m pytest`.
fn unwrapped(words: &[String]) -> Option<&[String]> {
    let (program, args) = words.split_first().map(|(path, args)| (plain_name(path), args))?;
    let starts = |&(programs, subcommands): &(&str, &str)| match args.first() {
        _ if !is_among(program, programs) => None,
        _ if subcommands.is_empty() => Some(args),
        first => first.filter(|it| is_among(it, subcommands)).map(|_| &args[1..]),
    };
    let (args, settings) = match WRAPPERS.iter().find_map(starts) {
        _ if program == "command" && args.first().is_some_and(|it| it == "-v") => return None,
        Some(args) => (args, WRAPPER_SETTINGS),
        None if program == "uv" && args.first().is_some_and(|it| it == "pip") => return Some(args),
        None if is_among(program, INTERPRETERS) => {
            let mut options = args.iter().take_while(|arg| arg.starts_with('-'));
            let is_inline =
                |arg: &String| arg.contains(['c', 'e', 'i']) || arg == "-" || arg == "--test";
            if options.any(is_inline) || program == "deno" {
                return None;
            }
            (args, "-W -X")
        }
        None => return None,
    };
    let is_setting = |it: &str| it.contains('=') || it.starts_with(|it: char| it.is_ascii_digit());
    let inner = operands(args, settings).find(|it| !is_setting(it))?;
    Some(&args[args.iter().position(|arg| std::ptr::eq(arg.as_str(), inner))?..])
}
