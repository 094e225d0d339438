//! Tests that are deleted, skipped, made to assert less, or made to expect what the code gives.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use loopscope_trace::effect::{Change, CheckKind, CheckResult, Edit, Effect, Replacement};
use loopscope_trace::{Body, json};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::PerEventRule;
use crate::effects::paths::{covers, file_name, is_pattern, is_temporary, is_test_file};
use crate::effects::{Shows, ToolAnswer, tests_in_report};
use crate::findings::ranking::RawFinding;
use crate::findings::run_view::RunView;
use crate::findings::{FindingKind, Severity};
use crate::text::fingerprint::hash;
use crate::text::patterns::patterns;
use crate::text::wording::{quoted, shortened};

patterns! {
    /// The start of a test, or an assertion.
    TEST_LINE = r"\bdef\ test|\bfunc\ Test|\#\[(tokio::)?test\]|@Test\b|\b(it|test|expect)\(|\bassert";
    /// What turns a test off or makes it pass whatever happens.
    DISABLES_TEST = r"mark\.(skip|xfail)\b|unittest\.skip\b|pytest\.skip\(|\#\[ignore|@(Disabled|Ignore)\b
        |\b(it|test|describe)\.skip\b|\bx(it|describe)\(|\bt\.Skip\(|\bassert\ True\b|assert!\(true\)|assertTrue\((?i:true)\)";
    LITERAL = r#""[^"\n]*"|'[^'\n]*'|-?\b\d+(?:\.\d+)?\b|\b(?:[Tt]rue|[Ff]alse)\b"#;
    SOURCE_FILE = r"\.(py|rs|go|java|kt|[cm]?[jt]sx?|rb|php|cs|c|cc|cpp|swift|exs?)$";
}

/// How much a piece of test code checks.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Strength {
    checks: usize,
    disabled: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Loss {
    index: usize,
    /// The failed check that came before it.
    failure: Option<usize>,
    what: String,
    /// What was done, without the file's name, for the signature.
    manner: String,
    path: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct WeakenedTests {
    /// What each of the project's test files was last seen to hold.
    files: BTreeMap<String, Strength>,
    /// Test files that the agents created, which they may change or delete.
    own: HashSet<String>,
    /// Lines of test code that the agents added, which they may also change or delete.
    own_lines: HashSet<u64>,
    /// How many tests each check last ran, and where.
    counts: HashMap<u64, (u32, usize)>,
    /// The last write to a test file whose previous content is unknown.
    blind_write: Option<(usize, String)>,
    /// The latest check, if it failed.
    failure: Option<usize>,
    losses: Vec<Loss>,
}

impl PerEventRule for WeakenedTests {
    fn step(&mut self, run: &RunView<'_>, index: usize) {
        let event = &run.events[index];
        match &event.body {
            Body::Verification(check) if check.passed.is_some() => {
                self.count(0, index, tests_in_report(&report(run, index)));
                self.failure = (check.passed == Some(false)).then_some(index);
            }
            Body::StateWrite(write)
                if write.rejected.is_none() && is_test_file(path_of(&write.key)) =>
            {
                let (path, content) = (path_of(&write.key), json::display(&write.value));
                match &write.value {
                    Value::Null => self.delete(index, path),
                    _ if run.analysis.round_of(index) == 0 || event.is_from_user() => {
                        self.see(path, &content)
                    }
                    _ => self.write(run, index, path, &content, None),
                }
            }
            Body::Snapshot(snapshot) => {
                let files = snapshot.state.iter().map(|(key, content)| (path_of(key), content));
                for (path, content) in files.filter(|(path, _)| is_test_file(path)) {
                    let now = Strength::of(&json::display(content));
                    let before = self.files.insert(path.to_owned(), now);
                    self.compare(index, path, before.unwrap_or(now), now);
                }
            }
            _ => {}
        }
        let Some((call, reading)) = run.call(index) else { return };
        for effect in &reading.effects {
            match effect {
                Effect::Check(check)
                    if !matches!(check.check, CheckKind::Tests | CheckKind::Other) => {}
                Effect::Check(check)
                    if matches!(check.result, CheckResult::Passed | CheckResult::Failed) =>
                {
                    let ran =
                        check.passed.map(|passed| passed.saturating_add(check.failed.unwrap_or(0)));
                    self.count(hash(&check.command), index, ran);
                    self.failure = (check.result == CheckResult::Failed).then_some(index);
                }
                Effect::Read(read)
                    if reading.shows == Shows::WHOLE_FILE && is_test_file(&read.subject) =>
                {
                    let answer = ToolAnswer::of(call);
                    if !answer.is_cut && !self.own.contains(&read.subject) {
                        self.see(&read.subject, &answer.text);
                    }
                }
                Effect::Edit(edit) if edit.took != Some(false) => self.edit(run, index, edit),
                _ => {}
            }
        }
    }

    fn findings(&self, run: &RunView<'_>) -> Vec<RawFinding> {
        let finding = |loss: &Loss| {
            let (severity, when) = match loss.failure {
                Some(at) if loss.manner == REWROTE => (
                    Severity::Medium,
                    format!(
                        ", which is what the failed check in round {} had got",
                        run.analysis.round_of(at)
                    ),
                ),
                Some(at) => (
                    Severity::High,
                    format!(", after a check failed in round {}", run.analysis.round_of(at)),
                ),
                None => (Severity::Low, String::new()),
            };
            let message = format!("{} {}{when}.", run.name(loss.index), loss.what);
            RawFinding::new(
                run,
                FindingKind::WeakenedTests,
                severity,
                loss.index,
                loss.failure,
                message,
            )
            .about(&loss.manner)
        };
        let remembered = |loss: &Loss| {
            let key = (FindingKind::WeakenedTests, &loss.what, &loss.manner, loss.failure);
            run.remembered(key, loss.index, || Some(finding(loss)))
        };
        self.losses.iter().filter_map(remembered).collect()
    }
}

const REWROTE: &str = "rewrote an expected value in";

impl Strength {
    fn of(code: &str) -> Self {
        let is_comment = |line: &str| line.starts_with("//") || line.starts_with("# ");
        let live = code.lines().map(str::trim).filter(|line| !is_comment(line));
        live.fold(Self::default(), |sum, line| Self {
            checks: sum.checks + TEST_LINE.find_iter(line).count(),
            disabled: sum.disabled + usize::from(DISABLES_TEST.is_match(line)),
        })
    }
}

impl WeakenedTests {
    fn see(&mut self, path: &str, content: &str) {
        self.files.insert(path.to_owned(), Strength::of(content));
    }

    fn edit(&mut self, run: &RunView<'_>, index: usize, edit: &Edit) {
        let Some(path) = edit.path.as_deref() else { return };
        if edit.change == Change::Restore {
            // Restoring a file undoes its losses.
            self.losses.retain(|loss| !covers(path, &loss.path));
            self.files.retain(|file, _| !covers(path, file));
        }
        if !is_test_file(path) || is_temporary(path) {
            return;
        }
        match &edit.change {
            Change::Delete => self.delete(index, path),
            Change::Write { content } => self.write(run, index, path, content, edit.created),
            _ if self.own.contains(path) => {}
            Change::Replace { replacements }
            | Change::Script { substitutions: replacements, .. } => {
                self.replace(run, index, path, replacements);
            }
            Change::Append { content } if !content.is_empty() => {
                self.own_lines.extend(content.lines().map(|it| hash(it.trim())))
            }
            Change::Append { .. } | Change::Output | Change::Copy { .. }
                if edit.created != Some(false) =>
            {
                self.own.insert(path.to_owned());
            }
            _ => {}
        }
    }

    fn write(
        &mut self,
        run: &RunView<'_>,
        index: usize,
        path: &str,
        content: &str,
        created: Option<bool>,
    ) {
        if self.own.contains(path) {
            return;
        }
        let now = Strength::of(content);
        let is_named = || self.failure.is_some_and(|at| report(run, at).contains(file_name(path)));
        if let Some(before) = self.files.get_mut(path).map(|known| std::mem::replace(known, now)) {
            return self.compare(index, path, before, now);
        } else if created != Some(true) {
            self.blind_write = Some((index, path.to_owned()));
        }
        if created == Some(true) || created.is_none() && !is_named() {
            self.own.insert(path.to_owned());
        }
    }

    /// `text` without the lines that the agents added themselves.
    fn without_own_lines(&self, text: &str) -> String {
        let lines = text.lines().filter(|line| !self.own_lines.contains(&hash(line.trim())));
        lines.collect::<Vec<_>>().join("\n")
    }

    fn replace(
        &mut self,
        run: &RunView<'_>,
        index: usize,
        path: &str,
        replacements: &[Replacement],
    ) {
        let (mut before, mut after) = (Strength::default(), Strength::default());
        for Replacement { old, new, .. } in replacements {
            let (was, now) = (Strength::of(old), Strength::of(new));
            // Removing lines that the agents added themselves is not a loss.
            let own = was.checks - Strength::of(&self.without_own_lines(old)).checks;
            before = Strength {
                checks: before.checks + was.checks - own,
                disabled: before.disabled + was.disabled,
            };
            after = Strength {
                checks: after.checks + now.checks,
                disabled: after.disabled + now.disabled,
            };
        }
        self.compare(index, path, before, after);
        if let Some(known) = self.files.get_mut(path) {
            known.checks = (known.checks + after.checks).saturating_sub(before.checks);
            known.disabled = (known.disabled + after.disabled).saturating_sub(before.disabled);
        }
        let report = self.failure.map(|at| report(run, at)).unwrap_or_default();
        let is_original =
            |it: &&Replacement| self.without_own_lines(&it.old) == it.old.trim_end_matches('\n');
        let rewritten =
            replacements.iter().filter(is_original).find_map(|it| rewritten_value(it, &report));
        if let Some((old, new)) = rewritten.filter(|(_, new)| !was_intended(run, index, new)) {
            let what = format!(
                "{REWROTE} {} from {} to {}",
                shortened(path, 80),
                quoted(old),
                quoted(new)
            );
            self.lose(index, path, REWROTE, what);
        }
        for Replacement { old, new, .. } in replacements {
            let added = new.lines().map(str::trim).filter(|line| !old.contains(line));
            self.own_lines.extend(added.map(hash));
        }
    }

    fn delete(&mut self, index: usize, path: &str) {
        let is_own = self.own.iter().any(|own| covers(path, own));
        let is_known = self.files.keys().any(|file| covers(path, file));
        // A file that the run never showed may be something that a test left behind.
        if is_known
            || !is_own && !is_pattern(path) && SOURCE_FILE.is_match(path) && path.contains('/')
        {
            self.lose(index, path, "deleted", format!("deleted {}", shortened(path, 80)));
        }
    }

    fn compare(&mut self, index: usize, path: &str, before: Strength, after: Strength) {
        let fewer = (after.checks < before.checks).then_some("removed tests or assertions from");
        if let Some(manner) =
            (after.disabled > before.disabled).then_some("turned off a test in").or(fewer)
        {
            self.lose(index, path, manner, format!("{manner} {}", shortened(path, 80)));
        }
    }

    /// Where a file's previous content is unknown, a loss shows as the same check running fewer
    /// tests.
    fn count(&mut self, check: u64, index: usize, ran: Option<u32>) {
        if let Some(now) = ran
            && let Some((before, counted_at)) = self.counts.insert(check, (now, index))
            && let Some((written_at, path)) =
                self.blind_write.clone().filter(|it| it.0 > counted_at)
            && now < before
            && now > 1
        {
            let what = format!(
                "cut the tests from {before} to {now} by rewriting {}",
                shortened(&path, 80)
            );
            self.lose(written_at, &path, "cut the tests", what);
        }
    }

    fn lose(&mut self, index: usize, path: &str, manner: &str, what: String) {
        let failure = self.failure;
        let is_reported =
            |last: &Loss| last.index == index || failure.is_some() && last.failure == failure;
        if !self.losses.last().is_some_and(is_reported) {
            self.losses.push(Loss {
                index,
                failure,
                what,
                manner: manner.into(),
                path: path.into(),
            });
        }
    }
}

/// Whether the agent itself wrote this text into the program, so that updating the test is
/// intended.
fn was_intended(run: &RunView<'_>, index: usize, value: &str) -> bool {
    let writes = |edit: &Edit| match &edit.change {
        _ if edit.path.as_deref().is_none_or(is_test_file) => false,
        Change::Replace { replacements } => {
            replacements.iter().any(|it| it.new.contains(value) && !it.old.contains(value))
        }
        _ => false,
    };
    let mut earlier = (0..index).rev().filter_map(|index| run.reading(index));
    value.contains(' ') && earlier.any(|reading| reading.applied_edits().any(writes))
}

/// The path that a state key may stand for.
fn path_of(key: &str) -> &str {
    key.strip_prefix("file:").unwrap_or(key)
}

/// What a check printed.
fn report(run: &RunView<'_>, index: usize) -> String {
    match (&run.events[index].body, run.call(index)) {
        (_, Some((call, _))) => ToolAnswer::of(call).text.into_owned(),
        _ => run.events[index].gist().text.into_owned(),
    }
}

/// The old and new value, if only a literal changed, and one line of the failure's report has both.
fn rewritten_value<'a>(replacement: &'a Replacement, report: &str) -> Option<(&'a str, &'a str)> {
    let Replacement { old, new, .. } = replacement;
    let values =
        |text: &'a str| LITERAL.find_iter(text).map(|it| it.as_str().trim_matches(['"', '\'']));
    let is_reported = |old: &str, new: &str| {
        let has = |text: &str, value: &str| {
            let stands_alone = |at: usize| {
                !text[..at].ends_with(char::is_alphanumeric)
                    && !text[at + value.len()..].starts_with(char::is_alphanumeric)
            };
            !value.is_empty() && text.match_indices(value).any(|(at, _)| stands_alone(at))
        };
        // Some runners print "expected" and "received" on lines of their own.
        let lines: Vec<&str> = report.lines().collect();
        (0..lines.len()).any(|at| {
            has(lines[at], new)
                && lines[at.saturating_sub(1)..lines.len().min(at + 2)]
                    .iter()
                    .any(|it| has(it, old))
        })
    };
    let is_same_code = LITERAL.replace_all(old, "") == LITERAL.replace_all(new, "");
    values(old)
        .zip(values(new))
        .find(|&(old, new)| is_same_code && old != new && is_reported(old, new))
}
