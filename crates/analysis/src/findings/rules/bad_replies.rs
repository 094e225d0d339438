//! Unusable replies: blank, degenerate, cut off, rejected, or faking a tool call.

use loopscope_trace::{Body, Event, json};
use serde::{Deserialize, Serialize};

use super::PerEventRule;
use crate::agents::Activity;
use crate::findings::ranking::{RawFinding, Spent};
use crate::findings::run_view::RunView;
use crate::findings::{FindingKind, Severity};
use crate::text::patterns::patterns;
use crate::text::said;
use crate::text::tokens::tokens;
use crate::text::wording::{counted, grouped, head, quoted, round_span, tail};

/// This many consecutive bad replies are a loop, or at least a medium finding.
const IN_A_ROW: usize = 3;
/// This many rejected replies in one run are a medium finding, consecutive or not.
const MANY_REJECTIONS: usize = 8;
/// A reply is degenerate if a phrase of up to `LONGEST_PHRASE` tokens repeats for `REPEATED_TOKENS`
/// tokens, or one character `REPEATED_CHARACTERS` times.
const LONGEST_PHRASE: usize = 40;
const REPEATED_TOKENS: usize = 100;
const REPEATED_CHARACTERS: usize = 400;

patterns! {
    CODE = r"(?s)```.*?(?:```|\z)|`[^`\n]*`";
    WRITTEN_CALL = r#"(?m)<(?:\w+:)?(?:function_calls|tool_call|tool_use|tool_code)>|<(?:\w+:)?invoke\ name=|<function=\w+>
        |^\W{0,2}Tool\ [Cc]all:\ *\w+\(|^Action:\ .*\nAction\ Input:"#;
    WRITTEN_RESULT = r"(?m)<(?:\w+:)?(?:result|function_results?|tool_results?|tool_response|tool_outputs?)>|^\W{0,2}(?:Observation|Tool\ (?:[Rr]esult|[Oo]utput)):";
    /// A call that ends the work gets no answer.
    FINISHES = r"(?i)\A[^\n]*\b(?:finish|submit|final_answer)\b";
    FORMAT_COMPLAINT = r"(?i)exactly\ one\ (?:action|command|code\ block|tool\ call)|no\ tool\ calls?\ (?:were\ )?found|did\ not\ use\ a\ tool
        |not\ formatted\ correctly|(?:invalid|wrong|incorrect)\ (?:response\ |output\ )?format\b|format\ ?error|could\ not\ parse\ (?:the\ |your\ )?(?:llm\ )?(?:output|response)
        |error\ in\ code\ parsing|held\ no\ command";
    BAD_ARGUMENTS = r"(?i)InputValidationError|failed\ to\ parse\ (?:function|tool)\ (?:call\ )?arguments|arguments\ (?:are|were)\ not\ valid\ JSON";
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct BadReplies {
    /// The latest reply, until something shows that it did work: a call, a write or a check.
    waiting: Option<usize>,
    /// How many replies there have been.
    replies: usize,
    /// Each blank reply's position, and its number among the replies, which shows consecutive ones.
    blank: Vec<(usize, usize)>,
    /// The position of the event that rejects each reply, and the reply's number.
    rejected: Vec<(usize, usize)>,
    spent_on_rejected: Spent,
    cut: Vec<usize>,
    degenerate: Vec<usize>,
    faked: Vec<usize>,
    has_real_calls: bool,
}

impl BadReplies {
    pub fn rejections(&self) -> Vec<usize> {
        self.rejected.iter().map(|&(index, _)| index).collect()
    }

    fn reject(&mut self, run: &RunView<'_>, index: usize) {
        self.rejected.push((index, self.replies));
        self.spent_on_rejected.add(run, index);
    }

    /// Classifies the waiting reply, which led to no action before the next reply or the run's end.
    fn settle(&mut self, run: &RunView<'_>, is_last: bool) {
        let Some(index) = self.waiting.take() else { return };
        if is_blank(&run.events[index]) {
            self.blank.push((index, self.replies));
        } else if (self.has_real_calls || is_last) && fakes_call(run, index) == Some(false) {
            self.faked.push(index);
        }
    }
}

impl PerEventRule for BadReplies {
    fn step(&mut self, run: &RunView<'_>, index: usize) {
        let event = &run.events[index];
        if run.activity(index).is_work() && !run.is_output(index) {
            self.settle(run, false);
            self.replies += 1;
            let call = event.model_call();
            let error = call.and_then(|call| call.error.as_deref()).unwrap_or_default();
            let asks = call
                .and_then(|call| call.output.as_ref())
                .is_some_and(|it| !it.tool_calls.is_empty());
            self.waiting = Some(index).filter(|_| !asks && error.is_empty());
            self.cut.extend(error.contains("token limit").then_some(index));
            if FORMAT_COMPLAINT.is_match(error) {
                self.reject(run, index);
            }
            self.degenerate
                .extend(run.words(index).and_then(|words| repetition(&words)).map(|_| index));
            self.faked.extend((fakes_call(run, index) == Some(true)).then_some(index));
            return;
        }
        let is_rejection = match (&event.body, run.reading(index)) {
            (_, Some(reading)) => {
                reading.error.as_ref().is_some_and(|error| BAD_ARGUMENTS.is_match(error))
            }
            (Body::Message(message), None) => {
                self.waiting.is_some()
                    && FORMAT_COMPLAINT.is_match(head(&json::display(&message.payload), 300))
            }
            _ => false,
        };
        self.has_real_calls |= event.tool_call().is_some();
        if is_rejection {
            self.reject(run, index);
        }
        let is_interruption = run.intent(index) == Some("interrupt");
        let is_work = !matches!(
            event.body,
            Body::Message(_) | Body::End(_) | Body::Notice(_) | Body::Snapshot(_)
        );
        if is_work || is_rejection || is_interruption || run.reading(index).is_some() {
            self.waiting = None;
        }
    }

    fn findings(&self, run: &RunView<'_>) -> Vec<RawFinding> {
        let mut all = self.clone();
        // A live run's last reply may still be followed by its calls.
        let is_last = self.waiting.is_some_and(|index| {
            (index + 1..run.events.len())
                .all(|it| run.activity(it) != Activity::UserMessage && !run.is_output(it))
        });
        all.settle(run, is_last);
        let in_a_row = |one: &(usize, usize), next: &(usize, usize)| next.1 - one.1 <= 1;
        let mut findings: Vec<RawFinding> = all
            .blank
            .chunk_by(|one, next| next.1 - one.1 <= 2)
            .filter_map(|it| run.remembered(("blank", it.len()), it.last()?.0, || blank(run, it)))
            .collect();
        let longest =
            all.rejected.chunk_by(in_a_row).map(|it| it[it.len() - 1].1 + 1 - it[0].1).max();
        let rejected = longest.and_then(|longest| rejected(run, &all.rejected, longest));
        findings.extend(rejected.map(|it| it.wasting(&all.spent_on_rejected)));
        let is_often_cut = all.cut.len() >= IN_A_ROW;
        let cut = |index: usize| {
            let is_last = run.analysis.round_of(index) == run.last_round();
            let severity = if is_last || is_often_cut { Severity::Medium } else { Severity::Low };
            let message = format!("{}’s reply was cut off at the token limit.", run.name(index));
            Some(RawFinding::new(run, FindingKind::CutReply, severity, index, [], message))
        };
        let degenerate = |index: usize| {
            let (phrase, times) = repetition(&run.words(index)?)?;
            let message = format!(
                "{}’s reply repeats {} {} times.",
                run.name(index),
                quoted(&phrase),
                grouped(times as u64)
            );
            let severity = run.loop_severity(run.analysis.round_of(index));
            Some(
                RawFinding::new(run, FindingKind::DegenerateReply, severity, index, [], message)
                    .about("repetition"),
            )
        };
        let faked = |index: usize| {
            let words = run.words(index)?;
            let (severity, what) = match fakes_call(run, index)? {
                true => (
                    Severity::High,
                    "a tool call and its result as text. No tool ran, so the result is invented",
                ),
                false => (Severity::Medium, "a tool call as text, and no tool ran"),
            };
            let written = &words[WRITTEN_CALL.find(&words)?.start()..];
            let message = format!("{} wrote {what}: {}", run.name(index), quoted(written));
            Some(RawFinding::new(run, FindingKind::FakedToolCall, severity, index, [], message))
        };
        let key = (FindingKind::CutReply, is_often_cut);
        findings.extend(all.cut.iter().filter_map(|&it| run.remembered(key, it, || cut(it))));
        let key = FindingKind::DegenerateReply;
        findings.extend(
            all.degenerate.iter().filter_map(|&it| run.remembered(key, it, || degenerate(it))),
        );
        let key = FindingKind::FakedToolCall;
        findings.extend(all.faked.iter().filter_map(|&it| run.remembered(key, it, || faked(it))));
        findings
    }
}

/// Whether a reply's content was recorded, and is empty.
fn is_blank(event: &Event) -> bool {
    match &event.body {
        Body::Message(message) => {
            message.payload.as_str().is_some_and(|text| text.trim().is_empty())
        }
        Body::ModelCall(call) => call.output.as_ref().is_some_and(|output| {
            let is_text = matches!(output.content, Some(loopscope_trace::Content::Text(_)));
            is_text && output.reasoning.is_empty() && output.text().trim().is_empty()
        }),
        _ => false,
    }
}

fn blank(run: &RunView<'_>, replies: &[(usize, usize)]) -> Option<RawFinding> {
    let (first, last) = (replies.first()?.0, replies.last()?.0);
    let rounds = (run.analysis.round_of(first), run.analysis.round_of(last));
    let (agent, span) = (run.name(first), round_span(rounds.0, rounds.1));
    let proof = replies.iter().map(|it| it.0);
    let finding = if replies.len() >= IN_A_ROW {
        let message = format!("{agent} sent {} blank messages in {span}.", replies.len());
        let finding = RawFinding::new(
            run,
            FindingKind::RepeatedMessage,
            run.loop_severity(rounds.1),
            first,
            proof,
            message,
        );
        finding.wasting_from(rounds.0).braked_by(&["no_progress=2", "no_progress=3"])
    } else {
        let is_fatal = rounds.1 == run.last_round() && run.outcome.is_some() && !run.succeeded();
        let severity = if is_fatal { Severity::Medium } else { Severity::Low };
        RawFinding::new(
            run,
            FindingKind::DegenerateReply,
            severity,
            first,
            proof,
            format!("{agent}’s reply in {span} is blank."),
        )
    };
    Some(finding.about("blank"))
}

fn rejected(
    run: &RunView<'_>,
    complaints: &[(usize, usize)],
    longest_streak: usize,
) -> Option<RawFinding> {
    let first = complaints.first()?.0;
    let event = &run.events[first];
    let error = event.model_call().and_then(|call| call.error.clone());
    let complaint = error
        .or_else(|| run.reading(first)?.error.clone())
        .or_else(|| Some(said(event)?.into()))?;
    let complaint = complaint.trim().lines().next()?;
    let reply = run.decision_behind(first);
    let in_a_row = if longest_streak > 1 {
        format!(", {longest_streak} of them in a row")
    } else {
        String::new()
    };
    let message = format!(
        "{} of {} rejected for the format{in_a_row}. The first complaint: {}",
        counted(complaints.len(), "reply").replace("replys", "replies"),
        format_args!("{} {}", run.name(reply), if complaints.len() == 1 { "was" } else { "were" }),
        quoted(complaint),
    );
    let is_costly = longest_streak >= IN_A_ROW || complaints.len() >= MANY_REJECTIONS;
    let severity = if is_costly { Severity::Medium } else { Severity::Low };
    let finding = RawFinding::new(
        run,
        FindingKind::RejectedReply,
        severity,
        reply,
        complaints.iter().map(|it| it.0),
        message,
    );
    Some(finding.about(complaint))
}

/// `None` unless the reply writes a tool call as text. Otherwise, whether it also invents a result.
fn fakes_call(run: &RunView<'_>, index: usize) -> Option<bool> {
    let words = run.words(index).filter(|words| WRITTEN_CALL.is_match(words))?;
    let prose = CODE.replace_all(&words, "");
    let call =
        WRITTEN_CALL.find(&prose).filter(|call| !FINISHES.is_match(&prose[call.start()..]))?;
    let result = WRITTEN_RESULT.find_at(&prose, call.end());
    // Some agents stop their model at the word that opens a result.
    Some(result.is_some_and(|result| !prose[result.end()..].trim().is_empty()))
}

/// The phrase that a degenerate text repeats, and how often.
fn repetition(text: &str) -> Option<(String, usize)> {
    let text = Some(tail(text, 20_000)).filter(|text| text.len() >= REPEATED_CHARACTERS)?;
    let runs = text
        .as_bytes()
        .chunk_by(|one, next| one == next)
        .filter(|run| !b" \n-=_*#".contains(&run[0]));
    if let Some(run) = runs.into_iter().find(|run| run.len() >= REPEATED_CHARACTERS) {
        return Some((char::from(run[0]).into(), run.len()));
    }
    // Tables of figures repeat for good reasons.
    let words: Vec<_> =
        tokens(text).filter(|it| !text.as_bytes()[it.span.start].is_ascii_digit()).collect();
    (1..=LONGEST_PHRASE).find_map(|period| {
        let mut length = 0;
        let needed = REPEATED_TOKENS.max(10 * period);
        let end = (period..words.len()).find(|&at| {
            length = if words[at].hash == words[at - period].hash { length + 1 } else { 0 };
            length >= needed
        })?;
        let start = end + 1 - needed - period;
        let repeated = (start + period..words.len())
            .take_while(|&at| words[at].hash == words[at - period].hash);
        let phrase = |repeat: usize| {
            &text[words[start + repeat * period].span.start
                ..words[start + (repeat + 1) * period].span.start]
        };
        // A numbered list differs in its numbers.
        (phrase(1) == phrase(2))
            .then(|| (phrase(1).trim().to_owned(), 1 + repeated.count() / period))
    })
}
