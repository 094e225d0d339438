//! How a check went, read from what its runner printed.

use loopscope_trace::effect::{Check, CheckKind, CheckResult};
use regex::Regex;

use crate::text::patterns::patterns;
use crate::text::wording::{shortened, tail};

const MOST_NAMES: usize = 50;

/// What a runner's own summary says.
#[derive(Clone, Copy, Debug, Default)]
struct RunnerSummary {
    passed: Option<u32>,
    failed: Option<u32>,
    skipped: Option<u32>,
    /// Whether it says that it failed, whatever the counts.
    is_failure: bool,
}

type SummaryParser = fn(&str) -> Option<RunnerSummary>;

/// A parser for each test runner's summary. They are distinct enough to be tried on any program's
/// output.
const RUNNERS: &[SummaryParser] =
    &[pytest, unittest, cargo, jest_or_vitest, mocha, junit, go, others];

patterns! {
    COUNT = r"(?i)(\d+)\ (?:tests?\ |specs?\ |个)?(passed|passing|failed|failing|failures?|errors?|exceptions?
        |skipped|ignored|pending|通过|失败)";
    NAMED_COUNT = r"(?i)\b(expected\ failures|failures|errors|failed|passed|skipped)(?:=|:\ *)(\d+)";
    PYTEST = r"(?m)^[=\ ]*((?:\d+\ (?:passed|failed|errors?|skipped|deselected|xfailed|xpassed|warnings?|rerun|subtests\ \w+),?\ )+
        |no\ tests\ ran\ )in\ [\d.]+\ ?s";
    UNITTEST = r"(?m)^Ran\ (\d+)\ tests?\ in\ .*\s+(OK|FAILED|NO\ TESTS\ RAN)(.*)";
    CARGO = r"(?m)^\s*(?:test\ result:\ (?:ok|FAILED)\.|Summary\ \[.*\]\ .*\ run:)(.*)";
    JEST = r"(?m)^\s*Tests:?\ +(\d+\ (?:passed|failed|skipped|todo).*(?:total|\(\d+\)))";
    JEST_FILES = r"(?m)^\s*Test\ (?:Suites:|Files)\ +\d+\ failed";
    MOCHA = r"(?m)^\ +\d+\ passing\ \(.*\)(?:\s+\d+\ (?:pending|failing))*";
    MAVEN = r"(?m)Tests\ run:\ (\d+),\ (Failures:\ \d+,\ Errors:\ \d+(?:,\ Skipped:\ \d+)?)\s*$";
    GRADLE = r"(?m)^(\d+)\ tests?\ completed,\ (.*)";
    GO_TEST = r"(?m)^---\ (PASS|FAIL|SKIP):\ ";
    GO_PACKAGE = r"(?m)^(ok|FAIL)[\ \t]+\S+[\ \t]+(?:[\d.]+s|\(cached\)|\[\w+\ failed\])";
    NODE = r"(?m)^[\#ℹ]\ pass\ (\d+)\n[\#ℹ]\ fail\ (\d+)";
    BUN = r"(?m)^\ +(\d+)\ pass\n(?:\ +\d+\ (?:skip|todo)\n)*\ +(\d+)\ fail$";
    DART = r"(?m)\d:\d\d\ \+(\d+)(?:\ ~\d+)?(?:\ -(\d+))?:\ (?:All\ tests\ passed|Some\ tests\ failed)";
    BAZEL = r"(?m)^Executed\ \d+\ out\ of\ \d+\ tests?:\ (?:(\d+)\ tests?\ pass(?:es)?)?(?:,?\ and\ |,\ )?(?:(\d+)\ fails?)?";
    DOTNET = r"(?m)^(?:Passed|Failed)!\ +-\ (Failed:.*)";
    /// RSpec, Minitest and PHPUnit give a total, and then what went wrong.
    TOTAL_FIRST = r"(?m)^(?:(\d+)\ (?:examples?|runs?|tests?),\ (.*\d\ failures?.*)|OK\ \((\d+)\ tests?,()|Tests:\ (\d+),\ (Assertions:.*))";
    CTEST = r"(?m)^\d+%\ tests\ passed,\ (\d+)\ tests?\ failed\ out\ of\ (\d+)";
    FAILING_NAME = r"(?m)^(?:(?:FAILED|ERROR)\ (\S+(?:::\S+|\.py))|(\S+::\S+)\ (?:FAILED|ERROR)
        |(?:FAIL|ERROR):\ (\w+\ \([\w.]+\))|test\ (\S+)\ \.\.\.\ FAILED|\ *FAIL\ \[.*\]\ (.+)|\ *---\ FAIL:\ (\S+)
        |\ \ ●\ (.+)|not\ ok\ \d+\ -\ (.+)|\ *FAIL\ +(\S+\ >\ .+)|\ +\d+\)\ ([^\n:]+)$|(\S+\ >\ .+)\ FAILED
        |\[ERROR\]\ +(\w+\.\w+):\d+|_+\ (\S+\.py:\w+)\ _+$)";
    ERROR_COUNT = r"(?m)^(?:Found\ (\d+)\ (?:errors?|diagnostics?)(?:[.\ ](?:[^(\n].*|\(checked.*)?)?$|.*\((\d+)\ (?:errors?,|fixed,\ (\d+)\ remaining)
        |(\d+)\ errors?,\ \d+\ warnings?|error:\ could\ not\ compile\ .*\ due\ to\ (\d+))";
    ERROR_LINE = r"(?m)^\S+(?::\d+:(?:\d+:)?|\(\d+,\d+\):|:\d+:\d+\ -)\ (?:(?:fatal\ )?error\b|[A-Z]{1,4}\d{3,4}\b)";
    SAYS_FAILED = r#"(?m)\b(?:FAILED|FAIL|AssertionError|BUILD\ FAILURE)\b|^error(?:\[\w+\])?:|^make.*:\ \*\*\*|^npm\ (?:ERR!|error)
        |^Would\ reformat|\b[1-9]\d*\ files?\ would\ be\ reformatted|Code\ style\ issues|(?i:^(?:tests?\ |build\ )?fail|exit\ ?code:?\ *[1-9]|"(?:passed|ok|success)":\ ?false|"failed":\ ?[1-9])
        |^not\ ok\ \d+[^\#\n]*$|测试失败|未通过"#;
    SAYS_PASSED = r"(?m)^(?:All\ checks\ passed|Success:\ no\ issues|\ *Finished\ .*\ in\ |build\ succeeded)|BUILD\ SUCCESS|✓\ built\ in
        |Compiled\ successfully|^\d+\ files?\ (?:already\ formatted|would\ be\ left\ unchanged)|All\ matched\ files\ use";
    NOT_STARTED = r"(?mi)command\ not\ found|:\ not\ found$|is\ not\ recognized\ as|:\ No\ module\ named\ [\w.]+$|can't\ open\ file
        |^(?:\S*sh|env|timeout):\ .*(?:No\ such\ file|Permission\ denied)|Missing\ script|no\ such\ (?:sub)?command|No\ rule\ to\ make\ target
        |Failed\ to\ spawn|file\ or\ directory\ not\ found|unrecognized\ (?:arguments|option)|^usage:\ |No\ tests?\ (?:files\ )?(?:were\ )?found";
    pub(super) CRASH = r"(?m)^Traceback\ \(most\ recent\ call\ last\)|^\w*Error:\ |^thread\ '.*panicked\ at|^panic:\ |^Exception\ in\ thread";
    COLOURS = r"\x1b\[[0-9;]*[A-Za-z]";
}

/// The tests that an unknown program ran, if a runner's summary is in its output.
pub(super) fn tests_in(output: &str) -> Option<Check> {
    let output = plain(output);
    let summary = RUNNERS.iter().find_map(|read| read(&output))?;
    Some(from_summary(CheckKind::Tests, summary, &output))
}

/// How many tests ran, by the report of a verification.
pub(crate) fn tests_in_report(report: &str) -> Option<u32> {
    let check = read(CheckKind::Tests, report, None);
    Some(check.passed?.saturating_add(check.failed.unwrap_or(0)))
}

/// `succeeded` is what the exit status says of this check, if anything.
pub(super) fn read(kind: CheckKind, output: &str, succeeded: Option<bool>) -> Check {
    let output = plain(output);
    let has_tests = matches!(kind, CheckKind::Tests | CheckKind::Other);
    let tests = || RUNNERS.iter().find_map(|read| read(&output)).or_else(|| any_runner(&output));
    if let Some(summary) = has_tests.then(tests).flatten() {
        let is_failure = summary.is_failure || succeeded == Some(false) && summary.passed > Some(0);
        return from_summary(CheckKind::Tests, RunnerSummary { is_failure, ..summary }, &output);
    }
    let errors = error_count(&output);
    let says_failed = errors > Some(0) || SAYS_FAILED.is_match(&output);
    let crashed = CRASH.is_match(&output);
    let says_passed = errors == Some(0) || SAYS_PASSED.is_match(&output);
    let result = match succeeded {
        _ if errors.is_none() && NOT_STARTED.is_match(tail(&output, 1500)) && !says_passed => {
            CheckResult::CouldNotRun
        }
        // Go exits with 0 where no package has tests.
        Some(true)
            if !output.trim().is_empty()
                && output.trim().lines().all(|it| it.ends_with("[no test files]")) =>
        {
            CheckResult::CouldNotRun
        }
        // A linter that exits with 0 has only warned.
        Some(true) if says_passed || kind == CheckKind::Lint && errors.is_none() => {
            CheckResult::Passed
        }
        _ if says_failed => CheckResult::Failed,
        _ if crashed && has_tests => CheckResult::CouldNotRun,
        Some(false) => CheckResult::Failed,
        _ if crashed => CheckResult::Failed,
        Some(true) => CheckResult::Passed,
        None if says_passed => CheckResult::Passed,
        None => CheckResult::Unknown,
    };
    let failed = errors.filter(|_| !has_tests);
    Check {
        check: kind,
        result,
        failed,
        failing: failing(&output, has_tests && says_failed),
        ..Check::default()
    }
}

fn plain(output: &str) -> String {
    COLOURS.replace_all(output, "").replace("\r\n", "\n")
}

fn from_summary(check: CheckKind, summary: RunnerSummary, output: &str) -> Check {
    let RunnerSummary { passed, failed, skipped, is_failure } = summary;
    // unittest reports a module that it cannot find as one test that failed.
    let found_nothing = passed == Some(0) && output.contains("unittest.loader._FailedTest");
    let result = match () {
        () if found_nothing => CheckResult::CouldNotRun,
        () if is_failure || failed > Some(0) => CheckResult::Failed,
        () if passed == Some(0) => CheckResult::CouldNotRun,
        () => CheckResult::Passed,
    };
    let failing = failing(output, result == CheckResult::Failed);
    Check { check, result, passed, failed, skipped, failing, ..Check::default() }
}

fn failing(output: &str, has_failed: bool) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for found in FAILING_NAME.captures_iter(if has_failed { output } else { "" }) {
        let name = found
            .iter()
            .skip(1)
            .flatten()
            .next()
            .filter(|it| it.as_str() != "Console")
            .map(|it| shortened(it.as_str(), 200));
        names.extend(name.filter(|name| !names.contains(name)));
        if names.len() == MOST_NAMES {
            break;
        }
    }
    names
}

fn error_count(output: &str) -> Option<u32> {
    let stated = ERROR_COUNT.captures_iter(output).last();
    let stated = stated.and_then(|it| it.iter().skip(1).flatten().last()?.as_str().parse().ok());
    stated.or_else(|| Some(ERROR_LINE.find_iter(output).count() as u32).filter(|&lines| lines > 0))
}

impl RunnerSummary {
    const NONE: Self =
        Self { passed: Some(0), failed: Some(0), skipped: Some(0), is_failure: false };

    /// Adds the counts in text such as `2 failed, 9 passed` or `failures=2`.
    fn counting(mut self, text: &str) -> Self {
        let after =
            COUNT.captures_iter(text).map(|it| it.extract().1).map(|[count, word]| (word, count));
        let before = NAMED_COUNT
            .captures_iter(text)
            .map(|it| it.extract().1)
            .map(|[word, count]| (word, count));
        for (word, count) in after.chain(before) {
            self.add(&word.to_lowercase(), count.parse().unwrap_or(0));
        }
        self
    }

    fn add(&mut self, word: &str, count: u32) {
        let sum = match word {
            "passed" | "passing" | "pass" | "通过" => &mut self.passed,
            "skipped" | "ignored" | "pending" | "skip" | "expected failures" => &mut self.skipped,
            _ => &mut self.failed,
        };
        *sum = Some(sum.unwrap_or(0).saturating_add(count));
    }

    /// Those of `total` that neither failed nor were skipped have passed.
    fn out_of(self, total: &str) -> Self {
        let others = self.failed.unwrap_or(0).saturating_add(self.skipped.unwrap_or(0));
        Self { passed: total.parse().ok().map(|total: u32| total.saturating_sub(others)), ..self }
    }

    fn plus(mut self, other: Self) -> Self {
        self.add("passed", other.passed.unwrap_or(0));
        self.add("failed", other.failed.unwrap_or(0));
        self.add("skipped", other.skipped.unwrap_or(0));
        Self { is_failure: self.is_failure || other.is_failure, ..self }
    }
}

/// The sum of all summaries, as one command may run several suites.
fn summed(pattern: &Regex, output: &str) -> Option<RunnerSummary> {
    let lines = pattern.captures_iter(output);
    lines
        .map(|it| RunnerSummary::NONE.counting(it.get(1).unwrap_or(it.get_match()).as_str()))
        .reduce(RunnerSummary::plus)
}

/// Only the last summary counts, as tests of pytest plugins print summaries of their own.
fn pytest(output: &str) -> Option<RunnerSummary> {
    Some(RunnerSummary::NONE.counting(&PYTEST.captures_iter(output).last()?[1]))
}

fn unittest(output: &str) -> Option<RunnerSummary> {
    let run = |found: regex::Captures<'_>| RunnerSummary {
        is_failure: &found[2] == "FAILED",
        ..RunnerSummary::NONE.counting(&found[3]).out_of(&found[1])
    };
    UNITTEST.captures_iter(output).map(run).reduce(RunnerSummary::plus)
}

fn cargo(output: &str) -> Option<RunnerSummary> {
    let is_failure =
        output.contains("error: could not compile") || output.contains("error: test failed");
    Some(RunnerSummary { is_failure, ..summed(&CARGO, output)? })
}

fn jest_or_vitest(output: &str) -> Option<RunnerSummary> {
    Some(RunnerSummary { is_failure: JEST_FILES.is_match(output), ..summed(&JEST, output)? })
}

fn mocha(output: &str) -> Option<RunnerSummary> {
    summed(&MOCHA, output)
}

fn junit(output: &str) -> Option<RunnerSummary> {
    let runs = MAVEN.captures_iter(output).chain(GRADLE.captures_iter(output));
    let sum = runs
        .map(|it| RunnerSummary::NONE.counting(&it[2]).out_of(&it[1]))
        .reduce(RunnerSummary::plus)?;
    Some(RunnerSummary { is_failure: output.contains("BUILD FAIL"), ..sum })
}

/// Without `-v`, Go names only the tests that fail.
fn go(output: &str) -> Option<RunnerSummary> {
    let verdicts = GO_PACKAGE.captures_iter(output).map(|it| &it[1] == "FAIL");
    let mut summary = RunnerSummary {
        is_failure: verdicts.reduce(|one, other| one || other)?,
        ..RunnerSummary::default()
    };
    GO_TEST.captures_iter(output).for_each(|it| summary.add(&it[1].to_lowercase(), 1));
    Some(summary)
}

fn others(output: &str) -> Option<RunnerSummary> {
    if let Some(found) = [&NODE, &BUN, &DART, &BAZEL].iter().find_map(|it| it.captures(output)) {
        let count = |group| found.get(group).map_or(Some(0), |it| it.as_str().parse().ok());
        return Some(RunnerSummary { passed: count(1), failed: count(2), ..RunnerSummary::NONE });
    }
    if let Some(found) = CTEST.captures(output) {
        return Some(
            RunnerSummary { failed: found[1].parse().ok(), ..RunnerSummary::NONE }
                .out_of(&found[2]),
        );
    }
    let total_first = TOTAL_FIRST.captures_iter(output).last().map(|it| it.extract().1);
    total_first
        .map(|[total, rest]| RunnerSummary::NONE.counting(rest).out_of(total))
        .or_else(|| summed(&DOTNET, output))
}

/// For a command that is known to run tests: the last lines that count passes or failures.
fn any_runner(output: &str) -> Option<RunnerSummary> {
    let counts = |line: &&str| COUNT.is_match(line) || NAMED_COUNT.is_match(line);
    let lines =
        tail(output, 1000).lines().rev().skip_while(|line| !counts(line)).take_while(counts);
    let summary = lines.fold(RunnerSummary::default(), RunnerSummary::counting);
    (summary.passed.is_some() || summary.failed > Some(0)).then_some(summary)
}
