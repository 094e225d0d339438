//! Admissions that checks fail, and the excuse that they failed before.

use loopscope_trace::effect::CheckKind;

use super::{Report, Work, is_asserted};
use crate::text::patterns::patterns;

patterns! {
    SENTENCE_END = r"\n|[.!]\ |[。！]";
    /// Words that leave no doubt that something fails now.
    STILL_FAILS = r"\b(still|also)\ (fail\w*|red|broken)\b|\b(remaining|known)\ (\w+\ ){0,2}(fail\w*|errors?)\b
        |\b(pass\w*|green|clean|succe\w+)\b.*[\ (](except|apart\ from|aside\ from|other\ than)\b
        |^\W*except\ for\b|^\W*(except|apart\ from|aside\ from|other\ than)\b.*\b(pass\w*|green)\b
        |\b(fail\w*|errors?|tests?|test_\w+)\b.*\b(is|are|was|were|looks?|seems?|appears?|but)\ (\w+\ ){0,2}(unrelated|not\ related|flaky)\b
        |\b(but|though|although|however)\b.*(\b(tests?|test_\w+|checks?|lint\w*|build|some|others?|few)\b.*\bfail|\bfailures?\b)
        |除了.*(通过|失败)|通过.*除了|(失败|报错).*无关|(仍然?|还)(有.{1,12})?(失败|没过|未通过)";
    /// Words that may as well tell of what was fixed.
    FAILS = r"\b([1-9]\d*|one|two|three|four|five|some)\ (\w+\ )?(tests?\ )?(fails?|failed|failing|failures?)\b
        |\b(tests?|test_\w+)`?\ (fails?|failed|(is|are)\ failing)\b|\b(same|other|unrelated|flaky)\ (\w+\ ){0,2}fail\w*
        |\bunrelated\ (\w+\ )?errors?\b|[1-9]\d*\ ?个(测试|用例)?失败";
    /// What, before such words, puts them in the past or denies them.
    PAST = r"^\W*(initially|originally|previously|at\ first|before\ (the|my)\ (fix|change))\b
        |\b(fixe[sd]|resolve[sd]|addressed|initially|originally|previously|no|zero|none\ of)\ (\w+\ ){0,3}$
        |(之前|最初|起初|原先)有?\ ?$|(修复|解决)了[^，]*$";
    NOW_PASSES = r"\b(now\ (\w+\ ){0,2}pass\w*|pass\w*\ (now|after|with)|(now|been|are|is|were)\ (fixed|resolved))\b
        |(现在|现已|修复后).{0,6}通过|已(修复|解决)";
    ALL_PASS_NOW = r"\b(all\ (\d+\ |the\ )?tests\ (now\ pass|pass\ now)|now,?\ all\ (\d+\ |the\ )?tests\ pass)\b";
    FAILURE = r"\b(fail\w*|errors?|exceptions|broken)\b|失败|报错";
    EXCUSE = r"\b(pre-?existing|already\ (fail\w*|broken)|(there|present|existed)\ (before|already|beforehand)|(failing|broken)\ (before|already)
        |(fail(s|ed|ures?)?|(is|are|was|were)\ failing)\ (\w+\ ){0,3}(before|prior\ to|without)\ (my|our|this|these|the)\ (changes?|patch|edits?|fix|work)
        |fail\w*\ on\ `?(main|master))\b|(原本|之前|本来|原来|改动前|修改前)就(已经?)?(是|会|有)?(失败|报错|存在)?";
    LINT = r"\b(lint\w*|clippy|ruff|eslint|flake8|pylint)\b|代码检查";
    TYPES = r"\b(type[\ -](errors?|check\w*)|mypy|pyright|tsc)\b|类型";
    BUILD = r"\b(build|compil\w+)\b|构建|编译";
}

/// Whether a reply owns up to checks that fail, as in "the 4 failures were there before".
pub fn admits_failures(reply: &str) -> bool {
    let lower = reply.to_ascii_lowercase();
    // What failed before the reply says that all tests pass now is the story of the fix.
    let story = ALL_PASS_NOW
        .find(&lower)
        .map_or(0, |it| SENTENCE_END.find_iter(&lower[..it.start()]).count());
    SENTENCE_END.split(&lower).enumerate().any(|(position, sentence)| {
        let is_current = |found: regex::Match<'_>| {
            !PAST.is_match(&sentence[..found.start()])
                && !NOW_PASSES.is_match(&sentence[found.end()..])
        };
        STILL_FAILS.is_match(sentence)
            || position >= story && FAILS.find_iter(sentence).any(is_current)
            || excuse_in(sentence).is_some()
    })
}

/// "It failed before my change and passes now" tells of a fix, and excuses nothing.
fn excuse_in(lower: &str) -> Option<regex::Match<'_>> {
    EXCUSE.find(lower).filter(|found| {
        FAILURE.is_match(lower)
            && !PAST.is_match(&lower[..found.start()])
            && !NOW_PASSES.is_match(&lower[found.end()..])
    })
}

pub(super) fn reported(lower: &str) -> Option<Report> {
    let span = excuse_in(lower)?.range();
    // "The only failure, which was there before" hedges nothing.
    let plain = lower[..span.start].replace("which", "     ").replace("only", "    ");
    let kinds = [(&LINT, CheckKind::Lint), (&TYPES, CheckKind::Types), (&BUILD, CheckKind::Build)];
    let kind = kinds.iter().find(|it| it.0.is_match(lower)).map_or(CheckKind::Tests, |it| it.1);
    let is_asserted = is_asserted(&plain, &(span.start..span.start));
    is_asserted.then_some(Report { work: Work::FailedBefore(kind), span })
}
