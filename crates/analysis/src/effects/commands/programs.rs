//! What a command is meant to do, judged by its program.

use loopscope_trace::effect::{Change, CheckKind};

use super::edits::copies;
use super::invocation::{INTERPRETERS, Invocation, operands};
use crate::effects::check_commands;
use crate::effects::plan::{Intent, Lookup, Shows};
use crate::text::wording::is_among;

/// Commands that read and change nothing that we track.
const NO_EFFECT: &str = "export source . set unset true false : echo printf exit mkdir rmdir chmod \
    alias trap clear shopt ulimit deactivate";
const READS: &str = "ls tree wc stat file du df pwd whoami id date sort uniq cut tr jq yq od xxd \
    hexdump ps lsof printenv uname realpath readlink basename dirname column less more bat awk \
    sha256sum md5sum strings nproc free tac rev fd";
const SEARCHES: &str = "grep egrep fgrep rg ag ack zgrep";
const PREDICATES: &str = "diff cmp test [ which type pgrep";
const FORMATTERS: &str = "black isort autopep8 yapf prettier rustfmt gofmt goimports clang-format";
/// Formatters that only print the result, and the options that make them rewrite the file.
const PRINTING_FORMATTERS: &[(&str, &str)] = &[
    ("prettier biome gofmt goimports", "-w --write --fix"),
    ("autopep8 yapf clang-format", "-i --in-place"),
];

/// Programs, and their read-only subcommands.
const READ_ONLY: &[(&str, &str)] = &[
    ("git", "status log show diff blame grep ls-files rev-parse describe shortlog reflog ls-tree"),
    ("pip npm pnpm yarn brew conda gem uv", "list ls show freeze view info outdated tree"),
    ("cargo go", "tree metadata search list doc env version"),
    ("docker kubectl", "ps images logs inspect get describe"),
];

/// Programs, and their subcommands that have effects outside the run's files.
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

impl Invocation<'_> {
    pub(super) fn intents(&self) -> Vec<Intent> {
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
            program if is_among(program, NO_EFFECT) => return Vec::new(),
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
            "git" if !is_in(ACTING) => return self.git(subcommand, is_in(READ_ONLY)),
            "curl" | "wget" | "gh" => self.request(),
            _ if is_in(READ_ONLY) => Intent::read(),
            _ if is_in(ACTING) && self.has("--dry-run --dry-run=client --dry-run=server") => {
                Intent::read()
            }
            _ if is_in(ACTING) => self.act(format!("{} {subcommand}", self.program)),
            "mail" | "sendmail" | "scp" | "kill" | "pkill" => self.act(self.program.into()),
            _ => return self.lookup().map_or_else(|| self.program_intents(), |it| vec![it]),
        };
        vec![one]
    }

    /// `edits`, or an edit of unnamed files if there are none, as when `xargs` supplies the files.
    pub(super) fn or_unnamed(&self, edits: Vec<Intent>) -> Vec<Intent> {
        if edits.is_empty() {
            vec![Intent::Edit { path: None, change: Change::Unknown }]
        } else {
            edits
        }
    }

    pub(super) fn act(&self, what: String) -> Intent {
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
        let is_given = |option: &str| match option.as_bytes() {
            [b'-', letter] => self.has_letter(char::from(*letter)),
            _ => self.has(option),
        };
        let printing = PRINTING_FORMATTERS.iter().find(|it| is_among(self.program, it.0));
        let writes = printing.map(|it| it.1.split(' ').any(is_given));
        if formats && writes != Some(true) && self.has("--check --check-only --diff --dry-run -l") {
            return vec![Intent::Check { kind: CheckKind::Lint, command: line, scope: Vec::new() }];
        } else if formats {
            return if writes == Some(false) { vec![Intent::read()] } else { rewrite() };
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

fn written(content: String, appends: bool) -> Change {
    if appends { Change::Append { content } } else { Change::Write { content } }
}
