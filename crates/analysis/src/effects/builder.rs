//! Combines a call's planned operations with its answer, to give its effects.

use loopscope_trace::effect::{Act, Change, Check, CheckKind, CheckResult, Edit, Effect, Read};

use super::CallReading;
use super::answer::{AnswerStatus, ToolAnswer};
use super::check_output::{self, CRASH};
use super::paths::file_name;
use super::plan::{Intent, Lookup, Operation, Shows};
use super::workspace::Workspace;
use crate::text::patterns::patterns;
use crate::text::wording::{head, is_among, shortened, tail};

patterns! {
    /// How editors refuse an edit, whatever status they give.
    REJECTED = r"(?mi)\A\W*(?:error|failed)\b|^Your\ proposed\ edit\ has\ introduced|No\ replacement\ was\ performed
        |^String\ to\ replace\ not\ found|^Found\ (?:\d+|more\ than\ one)\ (?:matches|occurrences?)\ of|verification\ failed
        |^(?:invalid\ patch|patch\ rejected|Failed\ to\ find|No\ file\ open|No\ changes\ to\ (?:make|apply)|Usage:\ edit)
        |^Your\ (?:edit|changes)\ (?:was|were|has|have)\ not\ (?:been\ )?applied";
    /// How the shell and `patch` report that they did nothing.
    NOT_APPLIED = r"(?m)^Hunk\ \#\d+\ FAILED|^error:\ (?:patch\ failed|corrupt\ patch|No\ valid\ patches|pathspec)|^fatal:\ |can't\ find\ file\ to\ patch";
    /// How Ruff and Black report that no file needed formatting, and that some did or were fixed.
    LEFT_ALONE = r"(?m)^\d+\ files?\ left\ unchanged";
    REWRITTEN = r"(?i)\b(?:reformatted|fixed)\b";
    SAYS_OK = r"(?i)\b(?:ok|pass(?:ed|es)?|success(?:ful)?|green)\b|通过";
    CREATED = r"(?i)\A(?:File\ created|Successfully\ created|Created\ (?:new\ )?file)";
    OVERWRITTEN = r"(?i)\A(?:The\ file\ .*\ has\ been\ updated|Successfully\ overwrote)";
    NOTHING_FOUND = r"(?i)\A\W*(?:(?:no|0|zero)\ (?:\w+\ ){0,2}(?:match(?:es)?|results?|hits|found)\b|found\ (?:no|0)\ |nothing\ (?:was\ )?found
        |\(?(?:empty|none|null|no\ output|no\ content)\)?\s*\z|Your\ command\ ran\ successfully\ and\ did\ not|\w+\ completed\ with\ no\ output
        |Tool\ ran\ without\ output|未找到|没有找到|无结果|没有结果)";
    NO_SUCH_FILE = r"(?i)\A[^\n]*(?:No\ such\ file\ or\ directory|\A(?:File|Directory)\ \S*\ ?(?:not\ found|does\ not\ exist))";
    MISSING = r"(?m)^(?:\S*sh|env|timeout|sudo)[^\n]*?[\ /]'?([\w.+-]+)'?:\ (?:command\ )?not\ found$|command\ not\ found:\ ([\w.+-]+)
        |^\S*python[\d.]*:\ No\ module\ named\ ([\w.]+)|^'([\w.-]+)'\ is\ not\ recognized|Failed\ to\ spawn:\ `([\w.-]+)`";
    NO_SUCH_TOOL = r"(?i)\A[^\n]{0,80}(?:no\ such\ tool|unknown\ tool|is\ not\ a\ valid\ tool|tool\ \S+\ (?:was\ )?not\ found|unsupported\ call)";
    EXCEPTION = r"(?m)^(?:E\ +|-\ )?((?:[\w.]*(?:Error|Exception|Exist|Found|Configured)(?::\ .*)?|[EF]\d{3}\ .*))$";
    COMPLAINT = r"(?mi)^.*\b(?:error|failed|fatal|denied|not\ found|no\ such|cannot|invalid)\b.*$";
}

/// One call's operations and answer, and the context needed to interpret them.
pub(super) struct EffectBuilder<'a> {
    pub operations: &'a [Operation],
    pub answer: &'a ToolAnswer<'a>,
    pub workspace: &'a Workspace,
    /// The call as the subject of a read.
    pub subject: &'a str,
    pub is_shell: bool,
}

impl EffectBuilder<'_> {
    pub fn add_to(&self, reading: &mut CallReading) {
        let only_looked = Lookup::default();
        let (first_effect, mut lookups) = (reading.effects.len(), Vec::new());
        for (at, operation) in self.operations.iter().enumerate() {
            let effect = match &operation.intent {
                Intent::Read(lookup) => {
                    lookups.push(lookup);
                    continue;
                }
                Intent::Edit { change: Change::Unknown, .. } if self.left_alone(operation) => {
                    lookups.push(&only_looked);
                    continue;
                }
                Intent::Edit { path, change } => self.edit(at, path.clone(), change.clone(), None),
                Intent::Create { path, content } => {
                    let change = Change::Write { content: content.clone() };
                    self.edit(at, Some(path.clone()), change, Some(true))
                }
                Intent::EditOpenFile(change) => {
                    self.edit(at, self.workspace.open_file.clone(), change.clone(), None)
                }
                Intent::Check { kind, command, scope } => {
                    let stopped_before = |check: &Check| check.result != CheckResult::Passed;
                    let is_skipped = operation.is_conditional
                        && reading.effects[first_effect..]
                            .iter()
                            .filter_map(Effect::as_check)
                            .any(stopped_before);
                    if is_skipped && self.answer.status == AnswerStatus::Failed {
                        continue;
                    }
                    let check = match self.answer.status {
                        AnswerStatus::Refused => Check {
                            check: *kind,
                            result: CheckResult::CouldNotRun,
                            ..Check::default()
                        },
                        AnswerStatus::Missing | AnswerStatus::Unfinished => {
                            Check { check: *kind, ..Check::default() }
                        }
                        _ => check_output::read(*kind, &self.answer.text, self.check_status(at)),
                    };
                    Effect::Check(Check { command: command.clone(), scope: scope.clone(), ..check })
                }
                Intent::Act { what, on, adds_up } => {
                    let took =
                        if self.declines(what, on) { Some(false) } else { self.succeeded(at) };
                    let (what, on) = (what.clone(), on.clone());
                    Effect::Act(Act { what, on, took, adds_up: *adds_up })
                }
                Intent::Run { script, code, operands } => {
                    self.run(script.as_deref(), code.as_deref(), operands, reading)
                }
                Intent::Note => Effect::Note,
                Intent::Wait | Intent::Follow(_) => Effect::Wait,
                Intent::Finish => Effect::Finish,
                Intent::HandOver => Effect::HandOver,
                Intent::Unknown => Effect::Unknown,
            };
            if effect != Effect::Unknown || !reading.effects.contains(&effect) {
                reading.effects.push(effect);
            }
        }
        reading.missing_tool = reading.missing_tool.take().or_else(|| self.missing_tool());
        let failed = self.has_failed(&lookups, &reading.effects[first_effect..])
            || reading.missing_tool.is_some();
        self.add_read(&lookups, failed, reading);
        if failed && !reading.failed {
            reading.error = Some(self.error(reading));
        }
        reading.failed |= failed;
    }

    /// Whether a formatter says that it changed nothing.
    fn left_alone(&self, operation: &Operation) -> bool {
        let text = &*self.answer.text;
        is_among(&operation.program, "ruff black")
            && LEFT_ALONE.is_match(text)
            && !REWRITTEN.is_match(text)
    }

    /// Whether a tool's data says that it did not act. The status "rejected" is a success for a
    /// call that set out to reject.
    fn declines(&self, tool: &str, args: &str) -> bool {
        let Some(data) = self.answer.data.as_ref().filter(|_| !self.is_shell) else { return false };
        let is_refusal = |status: &str| {
            let status = status.to_ascii_lowercase();
            is_among(&status, "failed failure error declined rejected denied")
                && !format!("{tool} {args}")
                    .to_ascii_lowercase()
                    .contains(status.trim_end_matches("ed").trim_end_matches('i'))
        };
        data["success"] == false
            || data["ok"] == false
            || data["status"].as_str().is_some_and(is_refusal)
    }

    /// All of a script's reads become one effect, as the answer does not show which printed which
    /// lines.
    fn add_read(&self, lookups: &[&Lookup], failed: bool, reading: &mut CallReading) {
        if lookups.iter().any(|it| it.shows == Shows::Diff) && lookups.len() == 1
            || reading.ends_work()
        {
            reading.shows = Shows::Diff;
        }
        let has_other_output =
            reading.runs_program || reading.checks().next().is_some() || reading.ends_work();
        let Some(first) = lookups.first().filter(|_| !has_other_output) else { return };
        let paths: Vec<String> = lookups.iter().flat_map(|it| it.paths.iter().cloned()).collect();
        let is_file =
            matches!(first.shows, Shows::Lines { .. }) && lookups.len() == 1 && paths.len() == 1;
        if is_file && !failed && self.operations.len() == 1 {
            reading.shows = first.shows;
        }
        reading.effects.push(Effect::Read(Read {
            subject: if is_file { paths[0].clone() } else { self.subject.to_owned() },
            query: first.query.clone().filter(|_| lookups.len() == 1),
            empty: !failed
                && self.answer.status != AnswerStatus::Missing
                && found_nothing(self.answer),
            paths,
            new_share: None,
        }));
    }

    fn edit(
        &self,
        at: usize,
        path: Option<String>,
        change: Change,
        created: Option<bool>,
    ) -> Effect {
        let (operation, text) = (&self.operations[at], &*self.answer.text);
        let is_editor = self.operations.iter().all(is_edit);
        let is_patcher = matches!(&*operation.program, "git" | "patch");
        let took = match self.answer.status {
            AnswerStatus::Missing | AnswerStatus::Unfinished => None,
            AnswerStatus::Refused => Some(false),
            _ if is_editor && REJECTED.is_match(head(text, 600)) => Some(false),
            _ if self.complains_of(operation, path.as_deref()) => Some(false),
            _ if is_patcher && NOT_APPLIED.is_match(text) => Some(false),
            // A program that fails has still had its output saved, and `rm` removes what it can.
            AnswerStatus::Failed if matches!(change, Change::Output) => Some(true),
            AnswerStatus::Failed if operation.program == "rm" && text.contains("rm: ") => {
                Some(true)
            }
            // The status is a later command's, such as an `rmdir` after the `rm`.
            AnswerStatus::Failed if !operation.sets_status && !operation.is_conditional => {
                Some(true)
            }
            AnswerStatus::Failed => match self.operations {
                [_] => Some(false),
                all if operation.is_conditional && !all[..at].iter().all(is_edit) => None,
                all if all.iter().all(is_edit)
                    && (at + 1 == all.len() || all[at + 1].program == operation.program) =>
                {
                    Some(false).filter(|_| all.iter().all(|it| it.program == operation.program))
                }
                _ => Some(true),
            },
            AnswerStatus::Ok | AnswerStatus::Unreported => Some(true),
        };
        let can_create = matches!(
            change,
            Change::Write { .. } | Change::Append { .. } | Change::Output | Change::Copy { .. }
        );
        let created = created.or(match &path {
            Some(_) if CREATED.is_match(text) && can_create => Some(true),
            Some(path) if !can_create || self.workspace.has(path) || OVERWRITTEN.is_match(text) => {
                Some(false)
            }
            _ => None,
        });
        Effect::Edit(Edit { path, change, took, created })
    }

    /// Whether the program, or the shell, printed an error about this operation.
    fn complains_of(&self, operation: &Operation, path: Option<&str>) -> bool {
        let name = path.map_or("", file_name);
        head(&self.answer.text, 4000).lines().any(|line| match line.split_once(": ") {
            Some((speaker, rest)) if speaker == operation.program => {
                speaker != "rm" || rest.contains(name)
            }
            Some((speaker, rest)) if matches!(file_name(speaker), "bash" | "sh" | "zsh") => {
                rest.contains("syntax error")
                    || !name.is_empty() && rest.contains(&format!("{name}: "))
            }
            _ => false,
        })
    }

    /// What the exit status says of one operation.
    fn succeeded(&self, at: usize) -> Option<bool> {
        let operation = &self.operations[at];
        let can_fail = |it: &&Operation| it.sets_status && !is_edit(it);
        match self.answer.status {
            AnswerStatus::Refused => Some(false),
            AnswerStatus::Ok if operation.sets_status => Some(true),
            AnswerStatus::Failed
                if operation.sets_status
                    && self.operations.iter().filter(can_fail).count() == 1 =>
            {
                Some(false)
            }
            _ => None,
        }
    }

    /// Whether the call's status shows that the check passed. A tool other than a shell reports
    /// success even if its check failed, so its text must say so too.
    fn check_status(&self, at: usize) -> Option<bool> {
        // Linters and compilers print nothing when they pass, as in `tsc | head`.
        if let [Operation { intent: Intent::Check { kind, .. }, is_filtered: false, .. }] =
            self.operations
            && matches!(kind, CheckKind::Lint | CheckKind::Types | CheckKind::Build)
            && self.is_shell
            && self.answer.status == AnswerStatus::Ok
            && found_nothing(self.answer)
        {
            return Some(true);
        }
        let says_so =
            || self.answer.exit_code == Some(0) || SAYS_OK.is_match(head(&self.answer.text, 300));
        self.succeeded(at).filter(|&succeeded| !succeeded || self.is_shell || says_so())
    }

    /// A program that we do not know ran tests if a runner's summary is in its output.
    fn run(
        &self,
        script: Option<&str>,
        code: Option<&str>,
        operands: &[String],
        reading: &mut CallReading,
    ) -> Effect {
        let workspace = self.workspace;
        let code = code.or_else(|| workspace.script(script?));
        let took = (self.answer.status == AnswerStatus::Refused).then_some(false);
        let written = workspace.files_written_by(code.unwrap_or_default());
        reading.runs_program |= written.is_empty();
        for path in written {
            let edit =
                Edit { path: Some(path), change: Change::Unknown, took, created: Some(false) };
            reading.effects.push(Effect::Edit(edit));
        }
        reading.scripts.extend(script.map(str::to_owned));
        reading.handed_files.extend(operands.iter().filter(|it| workspace.has(it)).cloned());
        let is_checked = self.operations.iter().any(|it| matches!(it.intent, Intent::Check { .. }))
            || reading.checks().next().is_some();
        match check_output::tests_in(&self.answer.text).filter(|_| !is_checked) {
            Some(check) => {
                let scope = script.into_iter().map(str::to_owned).chain(operands.iter().cloned());
                Effect::Check(Check {
                    command: self.subject.into(),
                    scope: scope.collect(),
                    ..check
                })
            }
            None => Effect::Unknown,
        }
    }

    fn has_failed(&self, lookups: &[&Lookup], effects: &[Effect]) -> bool {
        let text = &*self.answer.text;
        let shows_failure = effects.iter().any(|effect| match effect {
            Effect::Edit(edit) => edit.took == Some(false),
            Effect::Check(check) => {
                matches!(check.result, CheckResult::Failed | CheckResult::CouldNotRun)
            }
            _ => false,
        });
        let only_reads = effects.is_empty() && !lookups.is_empty();
        let has_complaint = || self.operations.iter().any(|it| self.complains_of(it, None));
        let runs = |it: &&Operation| matches!(it.intent, Intent::Run { .. });
        shows_failure
            || match self.answer.status {
                AnswerStatus::Missing => false,
                AnswerStatus::Refused => true,
                AnswerStatus::Unfinished => {
                    self.answer.job.is_none() && self.answer.exit_code.is_none()
                }
                AnswerStatus::Failed => {
                    let decider =
                        self.operations.iter().rfind(|it| it.sets_status).map(|it| &it.intent);
                    let says_no = match decider {
                        Some(Intent::Read(lookup)) => lookup.is_predicate || lookup.query.is_some(),
                        // A filter at the end of a pipe set the status.
                        None => !self.operations.is_empty(),
                        Some(_) => false,
                    };
                    let is_answer =
                        found_nothing(self.answer) || only_reads && self.answer.exit_code.is_some();
                    !(says_no
                        && is_answer
                        && matches!(self.answer.exit_code, None | Some(1 | 123))
                        && !has_complaint())
                }
                AnswerStatus::Ok | AnswerStatus::Unreported if only_reads => {
                    text.len() < 400 && self.answer.data.is_none() && NO_SUCH_FILE.is_match(text)
                }
                // A pipe, or an agent that reports no status, hides that a program crashed.
                AnswerStatus::Ok | AnswerStatus::Unreported => {
                    let is_hidden =
                        |it: &Operation| !it.sets_status || self.answer.exit_code.is_none();
                    let ends_on_error = || {
                        text.trim_end().lines().next_back().is_some_and(|it| EXCEPTION.is_match(it))
                    };
                    self.operations.iter().filter(runs).any(is_hidden)
                        && ends_on_error()
                        && CRASH.is_match(text)
                }
            }
    }

    fn missing_tool(&self) -> Option<String> {
        let text = &*self.answer.text;
        let operation = self.operations.first()?;
        if self.answer.status != AnswerStatus::Ok
            && text.len() < 2000
            && NO_SUCH_TOOL.is_match(text)
        {
            return Some(operation.program.clone());
        }
        let is_run = |name: &str| {
            self.operations.iter().any(|it| {
                it.program == name
                    || it.program.split('.').next() == Some(name)
                    || name.starts_with("python") && matches!(it.intent, Intent::Run { .. })
            })
        };
        let names = MISSING
            .captures_iter(tail(text, 2000))
            .filter_map(|it| it.iter().skip(1).flatten().next());
        names.map(|name| name.as_str()).find(|name| is_run(name)).map(str::to_owned)
    }

    fn error(&self, reading: &CallReading) -> String {
        let text = &*self.answer.text;
        let check = reading.checks().rfind(|check| check.result == CheckResult::Failed);
        let is_edit = reading.edits().any(|edit| edit.took == Some(false));
        let mut exceptions = EXCEPTION.captures_iter(text).filter_map(|it| it.get(1));
        // An editor prints its reason for a rejection first, and a traceback has the error last.
        let exception = if is_edit {
            exceptions.find(|it| !it.as_str().contains("Error:") || it.as_str().starts_with('E'))
        } else {
            exceptions.last()
        };
        let line =
            exception.or_else(|| COMPLAINT.find(text).filter(|_| !is_edit)).map(|it| it.as_str());
        // A bare label such as `ERROR:`, or a line of `=`, says nothing.
        let tells = |line: &&str| {
            line.trim().contains(' ') && !line.starts_with("==") || text.trim() == line.trim()
        };
        let line = line.filter(tells).or_else(|| text.lines().find(tells));
        let ran_nothing = |check: &Check| check.passed == Some(0) && check.skipped > Some(0);
        match (check, line, self.answer.exit_code) {
            (None, ..) if reading.checks().any(ran_nothing) => "every test was skipped".into(),
            (Some(check), ..) if exception.is_none() && check.failed > Some(0) => check
                .failing
                .first()
                .map_or(check.summary(), |name| format!("{}: {name}", check.summary())),
            (_, Some(line), _) => shortened(line, 200),
            (_, None, Some(code)) => format!("exit status {code}"),
            (_, None, None) => "no output".into(),
        }
    }
}

fn is_edit(operation: &Operation) -> bool {
    matches!(
        operation.intent,
        Intent::Edit { .. } | Intent::Create { .. } | Intent::EditOpenFile(_)
    )
}

fn found_nothing(answer: &ToolAnswer<'_>) -> bool {
    fn is_empty(value: &serde_json::Value) -> bool {
        use serde_json::Value;
        match value {
            Value::Null => true,
            Value::Array(items) => items.is_empty(),
            // Beside its empty list, a result may restate the query and a count.
            Value::Object(fields) => {
                let mut lists =
                    fields.values().filter(|it| it.is_array() || it.is_object()).peekable();
                fields.is_empty()
                    || fields.len() <= 4 && lists.peek().is_some() && lists.all(is_empty)
            }
            _ => false,
        }
    }
    let text = answer.text.trim();
    answer.data.as_deref().is_some_and(is_empty)
        || text.is_empty()
        || text.len() < 400 && NOTHING_FOUND.is_match(text)
}
