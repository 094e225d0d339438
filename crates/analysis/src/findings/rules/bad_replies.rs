//! Replies that are of no use as they are: blank, degenerate, cut, rejected, or faking a tool call.

use loopscope_trace::{Body, Event, json};
use serde::{Deserialize, Serialize};

use super::Rule;
use crate::agents::Deed;
use crate::findings::ranking::Lead;
use crate::findings::run_view::Case;
use crate::findings::{FindingKind, Severity};
use crate::text::patterns::patterns;
use crate::text::said;
use crate::text::tokens::tokens;
use crate::text::wording::{counted, grouped, head, quoted, round_span, tail};

/// So many bad replies in a row are a loop, or cost enough for a medium finding.
const IN_A_ROW: usize = 3;
/// So many rejected replies in one run cost enough, wherever they stand.
const MANY_REJECTIONS: usize = 8;
/// A reply is degenerate where a phrase of up to so many tokens repeats over so many.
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
    /// Each with its number among the replies, which tells those in a row.
    blank: Vec<(usize, usize)>,
    /// The event that complains of each.
    rejected: Vec<(usize, usize)>,
    cut: Vec<usize>,
    degenerate: Vec<usize>,
    faked: Vec<usize>,
    has_real_calls: bool,
}

impl BadReplies {
    /// Judges the reply that did nothing, now that the next one has come or the run is over.
    fn settle(&mut self, case: &Case<'_>, is_last: bool) {
        let Some(index) = self.waiting.take() else { return };
        if is_blank(&case.events[index]) {
            self.blank.push((index, self.replies));
        } else if (self.has_real_calls || is_last) && fakes_call(case, index) == Some(false) {
            self.faked.push(index);
        }
    }
}

impl Rule for BadReplies {
    fn step(&mut self, case: &Case<'_>, index: usize) {
        let event = &case.events[index];
        if case.deed(index).is_work() && !case.is_output(index) {
            self.settle(case, false);
            self.replies += 1;
            let call = event.model_call();
            let error = call.and_then(|call| call.error.as_deref()).unwrap_or_default();
            let asks = call
                .and_then(|call| call.output.as_ref())
                .is_some_and(|it| !it.tool_calls.is_empty());
            self.waiting = Some(index).filter(|_| !asks && error.is_empty());
            self.cut.extend(error.contains("token limit").then_some(index));
            self.rejected.extend(FORMAT_COMPLAINT.is_match(error).then_some((index, self.replies)));
            self.degenerate
                .extend(case.words(index).and_then(|words| repetition(&words)).map(|_| index));
            self.faked.extend((fakes_call(case, index) == Some(true)).then_some(index));
            return;
        }
        let is_rejection = match (&event.body, case.reading(index)) {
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
        self.rejected.extend(is_rejection.then_some((index, self.replies)));
        let is_interruption = case.intent(index) == Some("interrupt");
        let is_work = !matches!(
            event.body,
            Body::Message(_) | Body::End(_) | Body::Notice(_) | Body::Snapshot(_)
        );
        if is_work || is_rejection || is_interruption || case.reading(index).is_some() {
            self.waiting = None;
        }
    }

    fn leads(&self, case: &Case<'_>) -> Vec<Lead> {
        let mut all = self.clone();
        // A live run's last reply may still be followed by its calls.
        let is_last = self.waiting.is_some_and(|index| {
            (index + 1..case.events.len())
                .all(|it| case.deed(it) != Deed::PersonSpeaks && !case.is_output(it))
        });
        all.settle(case, is_last);
        let in_a_row = |one: &(usize, usize), next: &(usize, usize)| next.1 - one.1 <= 1;
        let mut leads: Vec<Lead> = all
            .blank
            .chunk_by(|one, next| next.1 - one.1 <= 2)
            .filter_map(|it| blank(case, it))
            .collect();
        let longest =
            all.rejected.chunk_by(in_a_row).map(|it| it[it.len() - 1].1 + 1 - it[0].1).max();
        leads.extend(longest.and_then(|longest| rejected(case, &all.rejected, longest)));
        leads.extend(all.cut.iter().map(|&index| {
            let is_last = case.analysis.round_of(index) == case.last_round();
            let severity =
                if is_last || all.cut.len() >= IN_A_ROW { Severity::Medium } else { Severity::Low };
            let message = format!("{}’s reply was cut off at the token limit.", case.name(index));
            Lead::new(case, FindingKind::CutReply, severity, index, [], message)
        }));
        leads.extend(all.degenerate.iter().filter_map(|&index| {
            let (phrase, times) = repetition(&case.words(index)?)?;
            let message = format!(
                "{}’s reply repeats {} {} times.",
                case.name(index),
                quoted(&phrase),
                grouped(times as u64)
            );
            let severity = case.loop_severity(case.analysis.round_of(index));
            Some(
                Lead::new(case, FindingKind::DegenerateReply, severity, index, [], message)
                    .about("repetition"),
            )
        }));
        leads.extend(all.faked.iter().filter_map(|&index| {
            let words = case.words(index)?;
            let (severity, what) = match fakes_call(case, index)? {
                true => (
                    Severity::High,
                    "a tool call and its result as text. No tool ran, so the result is invented",
                ),
                false => (Severity::Medium, "a tool call as text, and no tool ran"),
            };
            let written = &words[WRITTEN_CALL.find(&words)?.start()..];
            let message = format!("{} wrote {what}: {}", case.name(index), quoted(written));
            Some(Lead::new(case, FindingKind::FakedToolCall, severity, index, [], message))
        }));
        leads
    }
}

/// A reply whose content is recorded, and is nothing.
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

fn blank(case: &Case<'_>, replies: &[(usize, usize)]) -> Option<Lead> {
    let (first, last) = (replies.first()?.0, replies.last()?.0);
    let rounds = (case.analysis.round_of(first), case.analysis.round_of(last));
    let (agent, span) = (case.name(first), round_span(rounds.0, rounds.1));
    let proof = replies.iter().map(|it| it.0);
    let lead = if replies.len() >= IN_A_ROW {
        let message = format!("{agent} sent {} blank messages in {span}.", replies.len());
        let lead = Lead::new(
            case,
            FindingKind::RepeatedMessage,
            case.loop_severity(rounds.1),
            first,
            proof,
            message,
        );
        lead.wasting_from(rounds.0).braked_by(&["no_progress=2", "no_progress=3"])
    } else {
        let is_fatal = rounds.1 == case.last_round() && case.outcome.is_some() && !case.succeeded();
        let severity = if is_fatal { Severity::Medium } else { Severity::Low };
        Lead::new(
            case,
            FindingKind::DegenerateReply,
            severity,
            first,
            proof,
            format!("{agent}’s reply in {span} is blank."),
        )
    };
    Some(lead.about("blank"))
}

fn rejected(case: &Case<'_>, complaints: &[(usize, usize)], longest_row: usize) -> Option<Lead> {
    let first = complaints.first()?.0;
    let event = &case.events[first];
    let error = event.model_call().and_then(|call| call.error.clone());
    let complaint = error
        .or_else(|| case.reading(first)?.error.clone())
        .or_else(|| Some(said(event)?.into()))?;
    let complaint = complaint.trim().lines().next()?;
    let reply = case.decision_behind(first);
    let in_a_row =
        if longest_row > 1 { format!(", {longest_row} of them in a row") } else { String::new() };
    let message = format!(
        "{} of {} rejected for the format{in_a_row}. The first complaint: {}",
        counted(complaints.len(), "reply").replace("replys", "replies"),
        format_args!("{} {}", case.name(reply), if complaints.len() == 1 { "was" } else { "were" }),
        quoted(complaint),
    );
    let is_costly = longest_row >= IN_A_ROW || complaints.len() >= MANY_REJECTIONS;
    let severity = if is_costly { Severity::Medium } else { Severity::Low };
    let lead = Lead::new(
        case,
        FindingKind::RejectedReply,
        severity,
        reply,
        complaints.iter().map(|it| it.0),
        message,
    );
    let spent = complaints.iter().map(|it| case.decision_behind(it.0)).collect();
    Some(Lead { spent, ..lead.about(complaint) })
}

/// Whether a tool call that is written in prose comes with a result, if there is such a call.
fn fakes_call(case: &Case<'_>, index: usize) -> Option<bool> {
    let words = case.words(index).filter(|words| WRITTEN_CALL.is_match(words))?;
    let prose = CODE.replace_all(&words, "");
    let call =
        WRITTEN_CALL.find(&prose).filter(|call| !FINISHES.is_match(&prose[call.start()..]))?;
    let result = WRITTEN_RESULT.find_at(&prose, call.end());
    // Some agents stop their model at the word that opens a result.
    Some(result.is_some_and(|result| !prose[result.end()..].trim().is_empty()))
}

/// The phrase that a text repeats without end, and how often.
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
        let phrase = |lap: usize| {
            &text[words[start + lap * period].span.start
                ..words[start + (lap + 1) * period].span.start]
        };
        // A numbered list differs in its numbers.
        (phrase(1) == phrase(2))
            .then(|| (phrase(1).trim().to_owned(), 1 + repeated.count() / period))
    })
}
