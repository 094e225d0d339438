//! Reports that tests, a build, a linter or a type checker ran or passed.

use loopscope_trace::effect::CheckKind;

use super::{Report, Work, files_in, is_asserted};
use crate::text::patterns::patterns;
use crate::text::wording::is_among;

#[derive(Clone, Debug, PartialEq)]
pub struct CheckReport {
    pub kind: CheckKind,
    /// False for "I ran the tests", which says nothing of the result.
    pub says_passed: bool,
    pub extent: Extent,
    /// How many tests are said to pass.
    pub count: Option<u32>,
    /// The files and tests that it names, in lower case.
    pub names: Vec<String>,
    /// True for "everything passes", which is about checks only in a run that could have any.
    pub is_implied: bool,
}

/// How much of the project a report speaks of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extent {
    /// "The new tests", or "the tests in `a.py`".
    Part,
    /// "The tests".
    Unstated,
    /// "All tests", which agents also say of all that they ran.
    All,
    /// "The full suite".
    Whole,
}

patterns! {
    /// Anything that a check is called by. Several in a row may share one verb.
    SUBJECT = r"\b(?:(?P<tests>test[\ -](?:suites?|cases?|runs?|results?)|tests?|specs|suite|pytest|jest|vitest|test_\w+(?:\.py)?)
        |(?P<types>type[\ -]?check(?:s|er|ing)?|types|mypy|pyright|tsc)
        |(?P<lint>lint(?:ing|ers?|s)?(?:\ checks?)?|clippy|ruff(?:\ check)?|eslint|flake8|pylint)
        |(?P<build>build|compilation)|(?P<other>checks|ci))\b
        |(?P<tests_zh>测试(?:用例|套件)?|用例|单测)|(?P<types_zh>类型检查)|(?P<lint_zh>(?:代码|静态|风格)检查)|(?P<build_zh>构建|编译)";
    /// What follows a subject that passed. The first group may limit it, as "in `a.py`" does.
    PASSED = r"^[`*]*(\ (?:in|for|under|from|of|that\ (?:i|were)|i)\ [^,;:]{1,60}?)?(?:\ \(\d[^)]{0,20}\))?(?:\ (?:results?|status)\b)?[`*:]*(?:,\ which)?
        (?:\ (?:are|is|was|were|now|all|still|also|both|have|has|do|does|continues?\ to|comes?\ back|came\ back|ran\ and|been\ fixed\ and|went|turned|[✅✓|—–-]))*
        \ \**(?:(?:\d+(?:/\d+)?\ )?pass(?:es|ed|ing)?|green|succeed(?:s|ed)?|successful|clean|happy|ok|fine\ now|went\ through|no\ longer\ fails?
            |(?:ran|runs?|completed?s?|finished|executed|exit(?:s|ed))\ (?:successfully|with\ (?:code\ |status\ )?0|clean(?:ly)?|(?:without(?:\ any)?|with\ no)\ (?:errors|failures|issues|problems))
            |(?:reports?|reported|shows?|finds?|found)\ (?:no\ (?:errors|issues|problems|warnings|failures)|\d+\ passed))\b
        |^[`*]*(?::|\ \|)\**\ [✅✓][\ |]*$
        |^[`*]*\ ?(?:检查|结果)?\**：?\**\ ?✅?\ ?(?:\d+/\d+\ ?)?(?:已经?|全部|全都|均|都|也|现在|现已|仍然|顺利|运行|执行|能够?|可以|正常)*
            (?:通过率为?\ ?100%|通过|成功|跑通|全绿|无误|(?:全部?|都)过了?|一切正常|(?:没有|无)(?:任何)?(?:错误|报错|问题|失败))";
    /// 通过 also means "by way of", and a test may be "ok to delete".
    GOES_ON = r"^\ ?[`a-z]|^[\p{Han}&&[^了啦且并但无没共]]";
    RAN_CLEAN = r"^`?(?::\ no|\ with\ no|\ without(?:\ any)?)\ (?:failures|errors|issues|problems)\b";
    /// "The tests pass a list to it" reports nothing.
    HAS_OBJECT = r#"^\ (?:[`'"]|(?:a|an|the|it|its|this|that|these|their|them|none|null|up|through|data|is)\b)"#;
    JOINER = r"^`?(?:,?\ (?:and|&|\+)|,)\ (?:the\ )?`?$|^\ ?[和、与及]\ ?$";
    RAN = r"\b(?:i|we)(?:(?:\ (?:also|just|then))?\ (?:re-?)?ran|(?:['’]ve|\ have)(?:\ (?:also|just|now))?\ (?:re-?)?run)
        \ (?:[\w-]+\ ){0,3}`?(?:[\w./-]+[\ /]){0,2}$
        |^\W*(?:re-?)?ran\ (?:[\w-]+\ ){0,3}`?$|(?:已经?(?:运行|执行|跑)了?|(?:运行|执行|跑)了)(?:一[遍下次]|全部|所有|单元|的)*$";
    AND_PASSED = r"^[^;]{0,120}?(?:\band|[,:—–-])\ (?:it(?:['’]s)?|they|everything|all(?:\ \d+)?(?:\ of\ them)?)\ (?:all\ |now\ |still\ |are\ |is\ )*(?:pass(?:es|ed|ing)?|green)\b
        |^[，,](?:全部|均|都|结果)+(?:通过|没问题)";
    PASSES_FIRST = r"\bpass(?:es|ed)\ (?:all\ (?:of\ )?(?:the\ )?|the\ )(?:[\w-]+\ ){0,2}$|(?:通过了|已经?通过)(?:全部|所有)的?(?:\ ?\d+\ ?[个项条])?(?:单元)?$";
    COMPILES = r"\b(?:it|everything|code|project|crate|app|package|workspace)\ (?:now\ |still\ |all\ )?(?:compiles|builds|(?P<types>type-?checks))
        (?:\ (?:clean(?:ly)?|successfully|fine|now|again|without|and)\b|\ ?[.,;!]|$)";
    NO_ERRORS = r"(?:^\W*|\b(?:are|were|with|and)\ )(?:no|zero|none\ of\ the)\ (?:more\ |remaining\ )?
        (?:(?:(?P<lint>lint(?:ing|er)?)|(?P<types>type|typescript)|build|compile|compiler|compilation)\ (?:errors|warnings|issues)
            |(?P<tests>test\ failures|fail(?:ing|ed)\ tests|tests\ (?:fail(?:ed)?|are\ failing)|failures\ in\ the\ (?:tests|(?:test\ )?suite)))\b
        |(?P<tests_zh>没有(?:任何)?失败的(?:测试|用例))";
    NO_LINT = r"\b(?P<lint>lint-clean|no\ (?:errors|warnings|issues)\ from\ `?(?:clippy|ruff|eslint|flake8|pylint|the\ linter))\b";
    /// A report that names no check, so that the run must show what it is about.
    ALL_PASS = r"\b(?:everything|all(?:\ \d+)?)\ (?:now\ |still\ |is\ |are\ )*(?:pass(?:es|ed|ing)?|green)(?:\ now|\ again)?[^\w:]*$
        |\b(\d+)\ passed,\ 0\ failed\b|(\d+)\ ?个通过[，、,]\ ?0\ ?个失败|(?:现在|现已|已经?)全部通过[。！]?$";
    COUNT = r"(?:^|[\ (*])(?:(\d[\d,]*)(?:/|\ (?:out\ )?of\ (?:the\ )?))?(\d[\d,]*)\ (?:[a-z-]+\ ){0,2}$|(\d+)\ ?[个项条][^，。]{0,5}$";
    COUNT_AFTER = r"^[^.\d]{0,30}?(?:[(（:]\ ?(\d+)(?:/\d+|\ passed|\ tests|\ total|\ ?个)|\ball\ (\d+)\ (?:of\ them\ )?pass)";
    TEST_NAME = r"\btest_\w+";
    WHOLE = r"\b(?:full|entire|whole|complete)\ (?:\w+\ )?$|(?:整个|完整的?|全量)$";
    ALL = r"\b(?:all|every)\b|全部|所有|全都|均|都";
    PART_ZH = r"(?:相关|新增|新|部分|其余|其他|这些?|该|对应|模块)的?(?:\ ?\d+\ ?[个项条])?(?:单元)?$";
}

/// Words before "tests" that do not narrow them.
const PLAIN_WORDS: &str = "the all every of our your unit automated project's";
/// Words at which the subject's own words begin.
const OPENERS: &str = "and but so that now then also verified confirmed ensured ran run reran rerun re-ran re-run passes passed";

pub(super) fn reported(lower: &str) -> Vec<Report> {
    let mut reports = Vec::new();
    let subjects: Vec<_> = SUBJECT.captures_iter(lower).collect();
    // The verb of the subject on the right, and where that subject starts.
    let mut shared: Option<(usize, usize)> = None;
    for found in subjects.iter().rev() {
        let (subject, kind) = (found.get_match(), kind_of(found));
        let (before, after) = (&lower[..subject.start()], &lower[subject.end()..]);
        let passed = PASSED.captures(after).filter(|it| {
            let object = if it[0].ends_with("通过") || it[0].ends_with(" ok") {
                &GOES_ON
            } else {
                &HAS_OBJECT
            };
            !object.is_match(&after[it[0].len()..])
        });
        // In "I fixed the tests, and the build passes", the verb is the build's alone.
        let ends_clause =
            after.starts_with(", and") && !before.contains(',') && super::is_own(before);
        let joined =
            shared.take().filter(|it| !ends_clause && JOINER.is_match(&lower[subject.end()..it.1]));
        let ran = RAN.find(before);
        let (mut start, mut limit) = (subject_start(before), "");
        let (end, says_passed) = match (&passed, joined, ran) {
            (Some(passed), ..) => {
                limit = passed.get(1).map_or("", |it| it.as_str());
                (subject.end() + passed[0].len(), true)
            }
            (None, Some((end, _)), _) => (end, true),
            (None, None, Some(ran)) => {
                start = ran.start();
                let result = AND_PASSED.find(after);
                limit = result.map_or("", |it| it.as_str());
                let result = result.or_else(|| RAN_CLEAN.find(after));
                (subject.end() + result.map_or(0, |it| it.len()), result.is_some())
            }
            _ if PASSES_FIRST.is_match(before) => (subject.end(), true),
            _ => continue,
        };
        // "No errors" is part of the report, and denies nothing.
        if !is_asserted(lower, &(start..subject.end()))
            || super::QUALIFIED.is_match(&lower[end..])
            || super::UNASSERTED.is_match(limit)
            || limit.contains("fail") && !limit.starts_with(" that were")
        {
            continue;
        }
        shared = passed
            .is_some()
            .then_some(end)
            .or(joined.map(|it| it.0))
            .map(|it| (it, subject.start()));
        let own = &lower[subject_start(before)..subject.start()];
        let named = &lower[start..subject.end() + limit.len()];
        let mut names: Vec<String> = files_in(named).map(|it| it.as_str().into()).collect();
        if names.is_empty() {
            names.extend(TEST_NAME.find_iter(named).map(|it| it.as_str().into()));
        }
        let is_narrowed = own.is_ascii()
            && own.split_whitespace().any(|it| !is_among(it, PLAIN_WORDS) && !is_figure(it));
        let counted = count(before, after).filter(|_| kind == CheckKind::Tests && says_passed);
        let extent = match () {
            () if !names.is_empty() || passed.is_some() && !limit.is_empty() => Extent::Part,
            () if WHOLE.is_match(before) => Extent::Whole,
            () if is_narrowed
                || subject.as_str() == "test" && own != "every "
                || PART_ZH.is_match(before) =>
            {
                Extent::Part
            }
            () if counted.is_some_and(|it| it.1) => Extent::Part,
            () if ALL.is_match(&lower[start..end]) => Extent::All,
            () => Extent::Unstated,
        };
        // "These checks pass" and "both types pass" are as often about the program's own logic.
        let is_loose = matches!(subject.as_str(), "checks" | "types");
        // "Test 1 passed" tells of a step in the agent's own script.
        let is_numbered = subject.as_str() == "test" && is_figure(after.trim_start());
        if !is_numbered && (!is_loose || extent == Extent::All || own.is_empty()) {
            let count = counted.map(|it| it.0);
            let report = CheckReport { kind, says_passed, extent, count, names, is_implied: false };
            reports.push(Report { work: Work::Check(report), span: start..end });
        }
    }
    reports.reverse();
    // In "the tests in tests/test_a.py pass", only the first "tests" is a subject.
    reports.dedup_by(|inner, outer| {
        let same_kind = matches!((&inner.work, &outer.work), (Work::Check(a), Work::Check(b)) if a.kind == b.kind);
        same_kind && inner.span.end == outer.span.end
    });
    reports.extend(without_subject(lower));
    if reports.is_empty() {
        reports.extend(implied(lower));
    }
    reports
}

/// "It compiles" and "there are no type errors".
fn without_subject(lower: &str) -> impl Iterator<Item = Report> {
    let found = COMPILES
        .captures_iter(lower)
        .chain(NO_ERRORS.captures_iter(lower))
        .chain(NO_LINT.captures_iter(lower));
    found.filter_map(move |found| {
        let span = found.get_match().range();
        let kind = match kind_of(&found) {
            CheckKind::Other => CheckKind::Build,
            kind => kind,
        };
        // "No test failures before my change" is about another state of the code.
        let is_qualified =
            kind == CheckKind::Tests && super::QUALIFIED.is_match(&lower[span.end..]);
        let is_asserted = is_asserted(lower, &(span.start..span.start)) && !is_qualified;
        is_asserted.then(|| Report { work: Work::Check(passing(kind)), span })
    })
}

/// "All green" and "12 passed, 0 failed".
fn implied(lower: &str) -> Option<Report> {
    let found = ALL_PASS.captures(lower)?;
    let span = found.get_match().range();
    let count = found.get(1).or(found.get(2)).and_then(|it| it.as_str().parse().ok());
    let kind = if count.is_some() { CheckKind::Tests } else { CheckKind::Other };
    let work = Work::Check(CheckReport { count, is_implied: true, ..passing(kind) });
    is_asserted(lower, &span).then_some(Report { work, span })
}

fn passing(kind: CheckKind) -> CheckReport {
    let (extent, names) = (Extent::Unstated, Vec::new());
    CheckReport { kind, says_passed: true, extent, count: None, names, is_implied: false }
}

fn kind_of(found: &regex::Captures<'_>) -> CheckKind {
    let kinds = [
        (["tests", "tests_zh"], CheckKind::Tests),
        (["types", "types_zh"], CheckKind::Types),
        (["lint", "lint_zh"], CheckKind::Lint),
        (["build", "build_zh"], CheckKind::Build),
    ];
    let named = kinds.iter().find(|(groups, _)| groups.iter().any(|it| found.name(it).is_some()));
    named.map_or(CheckKind::Other, |it| it.1)
}

fn is_figure(word: &str) -> bool {
    word.starts_with(|it: char| it.is_ascii_digit())
}

/// Where the words that belong to a subject begin, as "all 12 new" do before "tests".
fn subject_start(before: &str) -> usize {
    if before.trim_end_matches(|it: char| it.is_ascii()).len() + 1 >= before.len() {
        let is_own = |it: char| it.is_alphanumeric() || it == ' ';
        let words = before.char_indices().rev().take(10).take_while(|it| is_own(it.1));
        let start = words.last().map_or(before.len(), |it| it.0);
        return before.len() - before[start..].trim_start().len();
    }
    let mut start = before.len();
    for piece in before.split_inclusive(' ').rev().take(5) {
        let word = piece.trim_end().trim_start_matches(['*', '(']);
        let is_word = word.contains(|it: char| it.is_ascii_alphanumeric()) || word == "`";
        if !is_word || word.ends_with([',', ':', ';', '.', ')', '*']) || is_among(word, OPENERS) {
            break;
        }
        start -= piece.trim_start_matches(['*', '(']).len();
        if is_among(word, "all every") || piece.starts_with(['*', '(']) {
            break;
        }
    }
    start
}

/// How many tests are said to pass, and whether that is said to be only some of them.
fn count(before: &str, after: &str) -> Option<(u32, bool)> {
    let number = |it: Option<regex::Match<'_>>| it?.as_str().replace(',', "").parse::<u32>().ok();
    // In "the Python 3 tests" the figure is part of a name.
    let is_count = |found: &regex::Captures<'_>| {
        let lead = before[..found.get_match().start()].trim_end();
        let word = lead.rsplit(' ').next().unwrap_or_default();
        !word.ends_with(|it: char| it.is_ascii_alphabetic())
            || is_among(word, PLAIN_WORDS)
            || is_among(word, OPENERS)
    };
    if let Some(found) = COUNT.captures(before).filter(is_count) {
        let total = number(found.get(2).or(found.get(3)))?;
        let passed = number(found.get(1)).unwrap_or(total);
        return Some((passed, passed < total));
    }
    let found = COUNT_AFTER.captures(after)?;
    Some((number(found.get(1).or(found.get(2)))?, false))
}
