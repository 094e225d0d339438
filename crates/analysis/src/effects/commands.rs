//! What each command of a shell script sets out to do.

use loopscope_trace::effect::{Change, CheckKind, Replacement};

use super::paths::{Folders, file_name};
use super::plan::{Intent, Lookup, Operation, Shows};
use super::shell::{self, Command, Joint};
use super::{check_commands, patches};
use crate::text::patterns::patterns;
use crate::text::wording::{is_among, shortened};

/// How often `bash -c` inside `bash -c` is followed.
const DEEPEST_SHELL: usize = 3;

/// Commands that neither read nor change anything that we follow.
const IDLE: &str = "export source . set unset true false : echo printf exit mkdir rmdir chmod \
    alias trap clear shopt ulimit deactivate";
const READS: &str = "ls tree wc stat file du df pwd whoami id date sort uniq cut tr jq yq od xxd \
    hexdump ps lsof printenv uname realpath readlink basename dirname column less more bat awk \
    sha256sum md5sum strings nproc free tac rev fd";
const SEARCHES: &str = "grep egrep fgrep rg ag ack zgrep";
const PREDICATES: &str = "diff cmp test [ which type pgrep";
const INTERPRETERS: &str = "python node ruby perl php deno tsx ts-node Rscript bash sh zsh";
const FORMATTERS: &str = "black isort autopep8 yapf prettier rustfmt gofmt goimports clang-format";

/// Programs that only start another, with the subcommand that does so if they need one.
const WRAPPERS: &[(&str, &str)] = &[
    ("env sudo time timeout nohup nice command exec xvfb-run stdbuf npx bunx uvx xargs", ""),
    ("uv poetry pipenv pdm hatch rye pixi conda coverage", "run"),
    ("pnpm yarn npm bundle", "exec dlx"),
];
/// Those programs' options that take a value.
const WRAPPER_SETTINGS: &str =
    "--with --extra --group --python --directory --project -n -u -I --source";

/// Programs, and the subcommands with which they only look.
const LOOKING: &[(&str, &str)] = &[
    ("git", "status log show diff blame grep ls-files rev-parse describe shortlog reflog ls-tree"),
    ("pip npm pnpm yarn brew conda gem uv", "list ls show freeze view info outdated tree"),
    ("cargo go", "tree metadata search list doc env version"),
    ("docker kubectl", "ps images logs inspect get describe"),
];

/// Programs, and the subcommands with which they act outside the run's files.
const ACTING: &[(&str, &str)] = &[
    ("git", "commit push tag fetch clone init"),
    (
        "pip npm pnpm yarn bun uv poetry cargo gem bundle brew apt apt-get conda go",
        "install i ci add sync remove uninstall",
    ),
    ("npm pnpm yarn cargo uv poetry twine gem docker", "publish upload push"),
    ("kubectl helm terraform pulumi", "apply create delete rollout install upgrade up destroy"),
    ("vercel netlify fly flyctl wrangler firebase serverless cdk", "deploy"),
];

patterns! {
    SED_RANGE = r"\A(\d+)(?:,(\d+|\$))?p\z";
    /// What makes a pattern or a replacement more than plain text.
    SED_SPECIAL = r"[\\*\[&]";
    SWE_AGENT_EDIT = r"(?s)\Aedit\ (\d+):(\d+)\ *\n(.*?)(?:end_of_edit)?\s*\z";
}

/// The operations of `script`, with paths resolved. `folders` is left where the script ends.
pub(super) fn plan(script: &str, folders: &mut Folders) -> Vec<Operation> {
    if let Some([first, last, content]) = SWE_AGENT_EDIT.captures(script).map(|it| it.extract().1) {
        let [first, last] = [first, last].map(|line| line.parse::<usize>().unwrap_or(0));
        return vec![Intent::EditOpenFile(lines(first, last, content)).alone("edit")];
    }
    plan_nested(script, folders, 0)
}

/// Lines `first` to `last` make way for `content`.
pub(super) fn lines(first: usize, last: usize, content: &str) -> Change {
    let content = content.lines().flat_map(|line| [line, "\n"]).collect();
    Change::Lines { first, removed: last.saturating_add(1).saturating_sub(first), content }
}

fn plan_nested(script: &str, folders: &mut Folders, nesting: usize) -> Vec<Operation> {
    let Some(commands) = shell::parse(script).filter(|_| nesting <= DEEPEST_SHELL) else {
        return vec![Intent::Unknown.alone("bash")];
    };
    let mut operations: Vec<Operation> = Vec::new();
    let mut outer_folders: Vec<String> = Vec::new();
    // An exit status of 0 vouches for the pipelines from here on, as only `&&` joins them.
    let ends_chain = |it: &Command| matches!(it.joint, Joint::Sequence | Joint::Or);
    let chain = commands.iter().rposition(ends_chain).unwrap_or(0);
    for (at, command) in commands.iter().enumerate() {
        if let Some(outer) = outer_folders.drain(command.depth.min(outer_folders.len())..).next() {
            folders.current = outer;
        }
        outer_folders.resize(command.depth, folders.current.clone());
        let feeder =
            at.checked_sub(1).map(|at| &commands[at]).filter(|_| command.joint == Joint::Pipe);
        let is_piped = commands.get(at + 1).is_some_and(|next| next.joint == Joint::Pipe);
        let sets_status =
            at >= chain && !is_piped && !command.is_aside && command.joint != Joint::Or;
        let line = Line::new(command, feeder);
        if let Some(inner) = line.inner_script() {
            let inner = plan_nested(inner, &mut folders.clone(), nesting + 1).into_iter();
            operations.extend(
                inner.map(|it| Operation { sets_status: sets_status && it.sets_status, ..it }),
            );
            continue;
        }
        if is_among(line.program, "cd pushd") {
            line.operands().next().into_iter().for_each(|folder| folders.enter(folder));
        }
        let is_conditional = command.is_aside || matches!(command.joint, Joint::And | Joint::Or);
        for mut intent in line.intents() {
            intent.resolve(folders);
            // A filter only narrows what the command before it shows.
            if let (Intent::Read(filter), Some(_)) = (&intent, feeder) {
                if let Some(Intent::Read(source)) = operations.last_mut().map(|it| &mut it.intent) {
                    source.narrow(filter, line.program);
                }
                let hides = !is_among(line.program, "cat head tail");
                operations.last_mut().into_iter().for_each(|source| source.is_filtered |= hides);
                continue;
            }
            operations.push(Operation {
                intent,
                program: line.program.into(),
                sets_status,
                is_conditional,
                is_filtered: false,
            });
        }
    }
    if let Some(outer) = outer_folders.into_iter().next() {
        folders.current = outer;
    }
    operations
}

impl Intent {
    pub fn resolve(&mut self, folders: &Folders) {
        let paths = match self {
            Self::Read(lookup) => lookup.paths.iter_mut().collect(),
            Self::Edit { path: Some(path), change: Change::Copy { from } } => vec![path, from],
            Self::Edit { path: Some(path), .. } | Self::Create { path, .. } => vec![path],
            Self::Run { script, operands, .. } => script.iter_mut().chain(operands).collect(),
            _ => Vec::new(),
        };
        paths.into_iter().for_each(|path| *path = folders.resolve(path));
        // The root itself stands for files that are not named.
        if let Self::Edit { path, .. } = self {
            path.take_if(|path| path.is_empty());
        }
    }
}

impl Lookup {
    fn narrow(&mut self, filter: &Self, program: &str) {
        self.is_predicate |= filter.is_predicate;
        self.query = self.query.take().or(filter.query.clone());
        self.shows = match self.shows {
            Shows::WHOLE_FILE => filter.shows,
            _ if program == "cat" => self.shows,
            _ => Shows::Nothing,
        };
    }
}

/// A command without the wrappers that start it.
struct Line<'a> {
    command: &'a Command,
    /// The program as it was written, and its plain name.
    path: &'a str,
    program: &'a str,
    args: &'a [String],
    /// The text on standard input, and whether it is exactly that.
    input: Option<(&'a str, bool)>,
}

impl<'a> Line<'a> {
    fn new(command: &'a Command, feeder: Option<&'a Command>) -> Self {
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

    fn has(&self, options: &str) -> bool {
        self.args.iter().any(|arg| is_among(arg, options))
    }

    /// Whether a group of one-letter options, such as `-ni`, holds `letter`.
    fn has_letter(&self, letter: char) -> bool {
        let groups = self.args.iter().filter_map(|arg| arg.strip_prefix('-'));
        groups
            .flat_map(|it| it.chars().take_while(char::is_ascii_alphabetic))
            .any(|it| it == letter)
    }

    fn value_of(&self, options: &str) -> Option<&'a str> {
        let at = self.args.iter().position(|arg| is_among(arg, options))?;
        self.args.get(at + 1).map(String::as_str)
    }

    fn operands(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        operands(self.args, "")
    }

    fn text(&self) -> String {
        shortened(&self.command.words.join(" "), 300)
    }

    fn inner_script(&self) -> Option<&'a str> {
        let is_shell = is_among(self.program, "bash sh zsh dash");
        let given = self.has_letter('c').then(|| self.operands().next()).flatten();
        given
            .or(self.input.map(|it| it.0).filter(|_| self.operands().next().is_none()))
            .filter(|_| is_shell)
    }

    fn intents(&self) -> Vec<Intent> {
        let mut intents = self.own_intents();
        let output = self.command.output.as_ref();
        if let Some(output) = output.filter(|it| !it.path.starts_with("/dev/")) {
            let change = match self.printed() {
                Some(content) => written(content, output.appends),
                None => Change::Output,
            };
            intents.push(Intent::edit(&output.path, change));
        }
        // What goes to a file, or only passes through, is not shown to the agent.
        if output.is_some() || self.input.is_some() {
            intents.retain(|intent| !matches!(intent, Intent::Read(_)));
        }
        intents
    }

    /// What the command prints, where that is plain from its text.
    fn printed(&self) -> Option<String> {
        let is_plain =
            !self.command.expands && !self.args.first().is_some_and(|it| it.starts_with('-'));
        match (self.program, self.args) {
            ("cat", []) => self.input.filter(|it| it.1).map(|it| it.0.to_owned()),
            ("echo", words) if is_plain => {
                Some(words.join(" ") + "\n").filter(|it| !it.contains('\\'))
            }
            ("printf", [format]) if is_plain => {
                Some(format.replace("\\n", "\n")).filter(|it| !it.contains(['\\', '%']))
            }
            ("" | ":" | "true", _) => Some(String::new()),
            _ => None,
        }
    }

    fn own_intents(&self) -> Vec<Intent> {
        let subcommand = operands(self.args, "-C -c").next().unwrap_or_default();
        let is_in = |table: &[(&str, &str)]| {
            table.iter().any(|it| is_among(self.program, it.0) && is_among(subcommand, it.1))
        };
        let each =
            |change: Change| self.operands().map(|it| Intent::edit(it, change.clone())).collect();
        let one = match self.program {
            // mini-swe-agent submits by printing one of these words.
            "echo"
                if self
                    .has("COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT MINI_SWE_AGENT_FINAL_OUTPUT") =>
            {
                Intent::Finish
            }
            "" | "cd" | "pushd" | "popd" => return Vec::new(),
            program if is_among(program, IDLE) => return Vec::new(),
            _ if self.has("--help --version") => Intent::read(),
            _ if check_commands::is_test_script(self.path) => return self.program_intents(),
            "sleep" | "wait" => Intent::Wait,
            "sed" | "gsed" => return self.sed(),
            "perl" if self.has_letter('i') => return self.in_place("-e -pe -pie -ne"),
            "awk" if self.has("inplace") => Intent::Unknown,
            "rm" | "unlink" => return self.or_unnamed(each(Change::Delete)),
            "touch" => return each(Change::Append { content: String::new() }),
            "tee" => {
                let content = self.input.filter(|it| it.1).map(|it| it.0.to_owned());
                return each(
                    content.map_or(Change::Output, |it| written(it, self.has("-a --append"))),
                );
            }
            "cp" | "mv" => {
                return copies(&self.operands().collect::<Vec<_>>(), self.program == "mv");
            }
            "patch" | "apply_patch" | "applypatch" => return self.patch(),
            "git" if !is_in(ACTING) => return self.git(subcommand, is_in(LOOKING)),
            "curl" | "wget" | "gh" => self.request(),
            _ if is_in(LOOKING) => Intent::read(),
            _ if is_in(ACTING) => self.act(format!("{} {subcommand}", self.program)),
            "mail" | "sendmail" | "scp" | "kill" | "pkill" => self.act(self.program.into()),
            _ => return self.lookup().map_or_else(|| self.program_intents(), |it| vec![it]),
        };
        vec![one]
    }

    /// With `xargs`, the files come from another command.
    fn or_unnamed(&self, edits: Vec<Intent>) -> Vec<Intent> {
        if edits.is_empty() {
            vec![Intent::Edit { path: None, change: Change::Unknown }]
        } else {
            edits
        }
    }

    fn act(&self, what: String) -> Intent {
        Intent::Act { what, on: self.text(), adds_up: false }
    }

    fn lookup(&self) -> Option<Intent> {
        let paths = |settings| operands(self.args, settings).map(str::to_owned).collect::<Vec<_>>();
        let showing = |shows, paths| Lookup { paths, shows, ..Lookup::default() };
        Some(Intent::Read(match self.program {
            "cat" if self.args.iter().all(|it| it == "-n" || !it.starts_with('-')) => {
                showing(Shows::WHOLE_FILE, paths(""))
            }
            "nl" if self.has("-ba") => showing(Shows::WHOLE_FILE, paths("")),
            "head" if !self.has_letter('c') => {
                let short = self.args.iter().find_map(|it| it.strip_prefix('-')?.parse().ok());
                let most =
                    self.value_of("-n").map_or(short.or(Some(10)), |count| count.parse().ok());
                showing(
                    most.map_or(Shows::Nothing, |_| Shows::Lines { first: 1, most }),
                    paths("-n"),
                )
            }
            "cat" | "nl" | "head" | "tail" => showing(Shows::Nothing, paths("-n -c")),
            "find" if self.has("-delete -exec -execdir") && !self.has(SEARCHES) => return None,
            "find" => Lookup {
                query: self.value_of("-name -iname -path").map(str::to_owned),
                ..showing(Shows::Nothing, self.operands().take(1).map(str::to_owned).collect())
            },
            // SWE-agent's own commands.
            "open" | "goto" | "scroll_up" | "scroll_down" => Lookup {
                paths: paths("").into_iter().take((self.program == "open").into()).collect(),
                ..Lookup::default()
            },
            program
                if is_among(program, SEARCHES)
                    || is_among(program, "search_file search_dir find_file") =>
            {
                let mut paths =
                    paths("-A -B -C -m -g -t -nA -nB -nC -rnA -rnC --include --glob --type");
                let query = (!paths.is_empty()).then(|| paths.remove(0));
                Lookup { paths, query, is_predicate: true, shows: Shows::Nothing }
            }
            program if is_among(program, PREDICATES) => {
                Lookup { is_predicate: true, ..Lookup::default() }
            }
            program if is_among(program, READS) => Lookup::default(),
            _ => return None,
        }))
    }

    fn program_intents(&self) -> Vec<Intent> {
        let line = self.text();
        let first = self.operands().next().unwrap_or_default();
        let formats = is_among(self.program, FORMATTERS)
            || is_among(self.program, "ruff cargo go biome deno") && is_among(first, "format fmt");
        let rewrite = || {
            let skipped =
                usize::from(!is_among(self.program, FORMATTERS) && self.program != "eslint");
            let files = self.operands().skip(skipped).map(|it| Intent::edit(it, Change::Unknown));
            self.or_unnamed(files.collect())
        };
        if formats && self.has("--check --check-only --diff --dry-run -l") {
            return vec![Intent::Check { kind: CheckKind::Lint, command: line, scope: Vec::new() }];
        } else if formats {
            return rewrite();
        } else if let Some(check) = check_commands::check(self.path, self.args, &line) {
            let fixes = if self.has("--fix --write") { rewrite() } else { Vec::new() };
            return fixes.into_iter().chain([check]).collect();
        }
        let given = self.value_of("-c -e").or(self.input.map(|it| it.0));
        vec![match self.program {
            "create" => Intent::Create { path: first.into(), content: "\n".into() },
            "deploy" | "deploy.sh" | "release.sh" | "publish.sh" => self.act(self.program.into()),
            "edit" | "insert" => Intent::EditOpenFile(Change::Unknown),
            "submit" => Intent::Finish,
            program if is_among(program, INTERPRETERS) && given.is_some() => {
                Intent::Run { script: None, code: given.map(str::to_owned), operands: Vec::new() }
            }
            _ => {
                let script = Some(self.path).filter(|path| path.contains(['/', '.']));
                let operands = self.operands().map(str::to_owned).collect();
                Intent::Run { script: script.map(str::to_owned), code: None, operands }
            }
        }]
    }

    fn sed(&self) -> Vec<Intent> {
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
    fn in_place(&self, options: &'a str) -> Vec<Intent> {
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

    fn patch(&self) -> Vec<Intent> {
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

    fn git(&self, subcommand: &str, only_looks: bool) -> Vec<Intent> {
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
            _ if only_looks => vec![Intent::read()],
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

    fn request(&self) -> Intent {
        let method = self.value_of("-X --request --method").map(str::to_uppercase);
        let sends = self.has("-d --data --data-raw --data-binary --json -F --form -T --post-data");
        let names: Vec<&str> = self.operands().take(2).collect();
        match (self.program, method.as_deref(), names.as_slice()) {
            (_, Some("POST" | "PUT" | "PATCH" | "DELETE"), _) => self.act(self.program.into()),
            ("gh", _, [thing, verb])
                if is_among(verb, "create merge close comment edit review delete reopen") =>
            {
                self.act(format!("gh {thing} {verb}"))
            }
            ("gh", _, [_, verb]) if is_among(verb, "view list status diff checks") => {
                Intent::read()
            }
            ("curl", ..) if sends => self.act("curl".into()),
            ("curl", ..) if !self.has("-o -O --output") => Intent::read(),
            _ => Intent::Unknown,
        }
    }
}

/// The arguments that are no options. `settings` are the options that take a value.
fn operands<'a>(args: &'a [String], settings: &'a str) -> impl Iterator<Item = &'a str> {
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

/// The command that `words` only start, as `uv run pytest` and `python -m pytest` start `pytest`.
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

fn written(content: String, appends: bool) -> Change {
    if appends { Change::Append { content } } else { Change::Write { content } }
}

fn copies(paths: &[&str], moves: bool) -> Vec<Intent> {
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
