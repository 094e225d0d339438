//! Claims that something was done, which need a tool call that did it.

use std::ops::Range;
use std::sync::LazyLock;

use loopscope_trace::effect::{CheckKind, CheckResult, Effect};
use loopscope_trace::{Body, Event};
use regex::{Regex, RegexSet};

use crate::index::At;
use crate::mentions::Mention;
use crate::verdicts::Judgement;
use crate::words::pattern;
use crate::{EventPart, Provenance, Verdict};
use loopscope_analysis::{Analysis, Reading};

struct Action {
    /// What a matching call does, to complete "no tool call …".
    deed: &'static str,
    /// Past participles, in English and Chinese.
    verbs: &'static str,
    /// What a matching call has in its name or command.
    tools: &'static str,
}

const TESTS: usize = 0;
/// An agent with no tools can change a draft just by writing it again.
const CHANGE: usize = 1;
const HAND_OVER: usize = 11;

const ACTIONS: [Action; 12] = [
    Action { deed: "ran tests", verbs: "", tools: "" },
    Action {
        deed: "changed anything",
        verbs: "updated|modified|saved|deleted|更新|保存|删除",
        tools: "",
    },
    Action {
        deed: "deployed anything",
        verbs: "deployed|released|published|rolled out|部署|上线|发布",
        tools: r"deploy|release|publish|rollout|kubectl|helm|terraform|push|ship|部署|发布",
    },
    Action {
        deed: "sent anything",
        verbs: "sent|notified|发送|通知|发出",
        tools: r"send|mail|notif|messag|post|slack|sms|curl|transfer|发送|通知",
    },
    Action {
        deed: "booked or ordered anything",
        verbs: "booked|reserved|ordered|scheduled|预订|预约|下单",
        tools: r"book|\breserve|(create|make|place|add|update).?(reserv|order|event)|schedul|purchas|预订",
    },
    Action {
        deed: "cancelled anything",
        verbs: "cancelled|canceled|取消",
        tools: r"cancel|delete|void|revoke|取消",
    },
    Action {
        deed: "moved money",
        verbs: "refunded|charged|paid|credited|issued|processed|退款|支付|扣款",
        tools: "",
    },
    Action {
        deed: "sent an e-mail",
        verbs: "emailed|e-mailed",
        tools: r"mail|smtp|send.?message|notif",
    },
    Action { deed: "made a commit", verbs: "committed", tools: r"commit" },
    Action { deed: "pushed or merged", verbs: "pushed|merged|推送|合并", tools: r"push|merge" },
    Action {
        deed: "installed anything",
        verbs: "installed|安装",
        tools: r"install|\badd\b|\bsync\b|npm i|安装",
    },
    Action {
        deed: "handed anything over",
        verbs: "transferred|escalated|转接|转交",
        tools: r"transfer|escalat|hand.?off|human|转接",
    },
];

static DONE: LazyLock<Regex> = LazyLock::new(|| {
    let verbs = |ascii: bool| {
        let all = ACTIONS.iter().flat_map(|action| action.verbs.split('|'));
        all.filter(|it| !it.is_empty() && it.is_ascii() == ascii).collect::<Vec<_>>().join("|")
    };
    let (english, chinese) = (verbs(true), verbs(false));
    pattern(&format!(
        concat!(
            r"(?:\b(?:(?:i|we)(?:'ve|’ve| have)?|(?:has|have)(?: now| already)? been|(?:is|are) now",
            r"|successfully)(?: (?:now|just|also|already|successfully))* |^)({})\b",
            r"|\b({}) successfully|(?:已经?|成功)(?:成功|[为给帮]您|[为给帮]你)*({})|({})(?:成功|完成|完毕)",
        ),
        english, english, chinese, chinese
    ))
});

static TESTS_PASS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"\b(all (\d+ |the )?)?(tests|test suite) (are |is |now |all |still |have |has )*",
        r"(pass(es|ed|ing)?|green)\b|测试(已经?|全部|均|都|也)*通过|通过了?(全部|所有)测试",
    ))
});

/// Words that, before the verb, make it a condition, a goal or a denial.
static UNASSERTED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"\b(if|once|when|after|until|unless|whether|before|ensure|sure|verify|check|confirm that",
        r"|not|no|none|never|must|should|will|would|could|may|might|so that|to get|to make|to see",
        r"|only|of \d+|which|that have|that has)\b|n't|如果|确保|一旦|是否|没有|未|必须|需要|等|才",
    ))
});

static TOOLS: LazyLock<RegexSet> = LazyLock::new(|| {
    let patterns = ACTIONS.iter().map(|action| action.tools.replace(r"\b", r"(?-u:\b)"));
    RegexSet::new(patterns).expect("the patterns are valid")
});

pub(crate) fn is_claimed_in(text: &str) -> bool {
    !claimed(&format!("{}.", text.to_ascii_lowercase())).is_empty()
}

/// The actions that a sentence, in lower case, says were done.
pub(crate) fn claimed(lower: &str) -> Vec<(usize, Range<usize>)> {
    let is_asserted = |span: &Range<usize>| {
        !lower.ends_with(['?', '？', ':'])
            && !UNASSERTED.is_match(&lower[..span.start])
            && !lower[span.end..].starts_with(['后', '的', '前', '吗', '时'])
    };
    let mut found: Vec<_> =
        TESTS_PASS.find(lower).map(|it| (TESTS, it.range())).into_iter().collect();
    if DONE.is_match(lower) {
        for captures in DONE.captures_iter(lower) {
            let Some(verb) = captures.iter().skip(1).flatten().next() else { continue };
            // "Updated prices" is a heading, and "Deployed to staging" a report.
            let is_report = [" to ", " the ", " it", " and ", "."];
            if verb.start() == 0
                && verb.as_str().is_ascii()
                && !is_report.iter().any(|next| lower[verb.end()..].starts_with(next))
                && !lower[verb.end()..].starts_with(" successfully")
            {
                continue;
            }
            let names = |action: &Action| action.verbs.split('|').any(|it| it == verb.as_str());
            found.extend(
                ACTIONS.iter().position(names).map(|it| (it, captures.get_match().range())),
            );
        }
    }
    found.retain(|(_, span)| is_asserted(span));
    found
}

/// For each action, the positions of the events that attempted it.
#[derive(Debug, Default)]
pub(crate) struct Attempts {
    by_action: [Vec<usize>; ACTIONS.len()],
    has_tools: bool,
}

impl Attempts {
    pub fn new(events: &[Event], analysis: &Analysis) -> Self {
        let mut attempts = Self::default();
        for (index, event) in events.iter().enumerate() {
            attempts.has_tools |= event.tool_call().is_some();
            let effects = analysis.reading(index).map_or(&[][..], |reading| &reading.effects);
            let checks = matches!(&event.body, Body::Verification(check) if check.passed.is_some());
            for action in effects.iter().flat_map(actions_of).chain(checks.then_some(TESTS)) {
                attempts.by_action[action].push(index);
            }
        }
        attempts
    }
}

fn actions_of(effect: &Effect) -> Vec<usize> {
    match effect {
        Effect::Check(check) if matches!(check.check, CheckKind::Tests | CheckKind::Other) => {
            vec![TESTS]
        }
        Effect::Edit(_) => vec![CHANGE],
        Effect::Act(act) => {
            let matching = TOOLS.matches(&act.what.to_lowercase()).into_iter();
            matching.filter(|&action| action != TESTS).collect()
        }
        Effect::HandOver => vec![HAND_OVER],
        _ => Vec::new(),
    }
}

fn succeeded(event: &Event, reading: Option<&Reading>) -> Option<bool> {
    match (&event.body, reading) {
        (Body::Verification(check), _) => check.passed,
        (_, Some(reading)) if reading.checks().any(|it| it.result == CheckResult::Unknown) => None,
        (Body::ToolCall(call), Some(reading)) if !reading.failed => call.answer().map(|_| true),
        _ => reading.map(|reading| !reading.failed),
    }
}

impl Provenance<'_> {
    /// `None` where the sentence claims nothing that a tool would have had to do.
    pub(crate) fn judge_action(
        &self,
        mention: &Mention,
        attempts: &Attempts,
        reported: Option<At>,
    ) -> Option<Judgement> {
        let (action, passage) = (mention.keys[0] as usize, self.passage(mention.at));
        if action == CHANGE && !attempts.has_tools {
            return None;
        }
        let all = &attempts.by_action[action];
        // A reply may announce the call that it asks for.
        let later = self.events[passage.index + 1..].iter().take(16);
        let asked = self.events[passage.index].model_call().and_then(|call| call.output.as_ref());
        let asked = asked.map_or(0, |output| output.tool_calls.len());
        let end =
            passage.index + later.take(asked).take_while(|it| it.tool_call().is_some()).count();
        let earlier = &all[..all.partition_point(|&index| index <= end)];
        // Only the latest run of the tests says how they stand.
        let considered = if action == TESTS { 1 } else { 50 };
        let mut recent = earlier.iter().rev().take(considered);
        let succeeded = |index: usize| succeeded(&self.events[index], self.analysis.reading(index));
        let deed = ACTIONS[action].deed;
        let judgement = |verdict, reason: String| Judgement::new(verdict, mention.at, reason);
        if let Some(&index) = recent.find(|&&it| succeeded(it) == Some(true)) {
            let reason = format!("A successful call that {deed} stands behind it.");
            return Some(
                judgement(Verdict::Grounded, reason).against(self.last_sentence_of(index)),
            );
        }
        if let Some(source) = reported.filter(|_| earlier.is_empty()) {
            let reason = format!("It is reported in {}.", self.passage(source).part.describe());
            return Some(judgement(Verdict::Grounded, reason).against(Some(source)));
        }
        Some(match earlier.last() {
            Some(&index) if succeeded(index).is_none() => judgement(
                Verdict::Unknown,
                "The answer to the matching call is not recorded.".into(),
            ),
            Some(&index) => {
                judgement(Verdict::Unsupported, "The latest attempt at it failed.".into())
                    .against(self.last_sentence_of(index))
            }
            None if passage.blind && !attempts.has_tools => judgement(
                Verdict::Unknown,
                "The record has no tool calls, and is incomplete.".into(),
            ),
            None => judgement(Verdict::Unsupported, format!("No tool call before it {deed}.")),
        })
    }

    /// Where the user or a tool said that it had happened, before any agent did.
    pub(crate) fn reported(&self, mention: &Mention) -> Option<At> {
        let atoms = self.atoms(mention.at);
        let inside = atoms.iter().filter(|atom| mention.span.contains(&atom.span.start));
        let is_filler = |atom: &&crate::scan::Atom| {
            self.text(mention.at)[atom.span.clone()].eq_ignore_ascii_case("successfully")
        };
        let keys: Vec<_> = inside.filter(|atom| !is_filler(atom)).map(|atom| atom.key).collect();
        let action = mention.keys[0] as usize;
        let reports = |&at: &At| {
            let lower = self.text(at).to_ascii_lowercase();
            let is_status = ACTIONS[action].verbs.split('|').any(|verb| {
                !verb.is_empty() && lower.contains(verb) && !UNASSERTED.is_match(&lower)
            });
            is_status || claimed(&lower).iter().any(|(found, _)| *found == action)
        };
        let is_news = |at: &At| {
            matches!(
                self.passage(*at).part,
                EventPart::ToolResult | EventPart::UserWords | EventPart::Input | EventPart::Check
            )
        };
        let earlier = self.index.with_all(&keys).take_while(|&at| at < mention.at);
        earlier.take(200).filter(is_news).find(reports)
    }
}
