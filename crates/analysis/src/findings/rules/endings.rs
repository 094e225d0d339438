//! Missing replies: to a request, or at the end of the run.

use std::collections::BTreeMap;

use loopscope_trace::{AgentMessage, Body, EndStatus, Event, USER, json};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::PerEventRule;
use crate::agents::Activity;
use crate::findings::ranking::RawFinding;
use crate::findings::run_view::RunView;
use crate::findings::{FindingKind, Severity};
use crate::text::said;
use crate::text::wording::quoted;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Endings {
    /// The requests that each agent has got since it last acted.
    requests: BTreeMap<String, Vec<usize>>,
    /// A person's questions since an agent last worked.
    questions: Vec<usize>,
    /// Requests that were answered after their timeout, with who was asked.
    late: Vec<(usize, String)>,
    has_braked: bool,
    /// Whether a loop file's run ended with a last reply.
    has_reply: bool,
}

impl PerEventRule for Endings {
    fn step(&mut self, run: &RunView<'_>, index: usize) {
        let event = &run.events[index];
        if let Some((agent, requests)) =
            run.author(index).and_then(|it| self.requests.remove_entry(it))
        {
            let late = requests.into_iter().filter(|&asked| is_late(run, asked, index));
            self.late.extend(late.map(|asked| (asked, agent.clone())));
        }
        if run.activity(index).is_work() {
            self.questions.clear();
        }
        match &event.body {
            Body::Message(message) => {
                match recipient(message).filter(|_| !event.is_from_user() && asks(message)) {
                    Some(to) => self.requests.entry(to.to_owned()).or_default().push(index),
                    None if run.activity(index) == Activity::UserMessage => {
                        let is_question =
                            said(event).is_some_and(|it| it.trim_end().ends_with(['?', '？']));
                        self.questions.extend(is_question.then_some(index));
                    }
                    None => {}
                }
            }
            Body::Brake(_) => self.has_braked = true,
            Body::End(_) => self.has_reply |= event.marks.reply.is_some(),
            _ => {}
        }
    }

    fn findings(&self, run: &RunView<'_>) -> Vec<RawFinding> {
        let was_cut_short = self.has_braked
            || run.outcome.as_ref().is_some_and(|it| {
                matches!(it.status, EndStatus::Cancelled | EndStatus::BudgetExceeded)
            });
        // A request made just before a run was stopped had no time to be answered.
        let had_time = |(index, _): &(usize, String)| {
            run.outcome.is_some()
                && (!was_cut_short || run.analysis.round_of(*index) + 1 < run.last_round())
        };
        let requests = self.requests.iter().flat_map(|(to, asked)| {
            asked.iter().map(move |&it| (it, format!("{to} never answered")))
        });
        let questions = self.questions.iter().map(|&index| (index, "Nobody answered".to_owned()));
        let late = self
            .late
            .iter()
            .map(|(index, to)| (*index, format!("{to} missed the timeout to answer")));
        let finding = |index: usize, fate: &str| {
            let words = quoted(&said(&run.events[index]).unwrap_or_default());
            let message = format!("{fate} {}: {words}", run.name(index));
            let severity = if run.succeeded() { Severity::Low } else { Severity::Medium };
            Some(RawFinding::new(run, FindingKind::UnansweredMessage, severity, index, [], message))
        };
        let unanswered = requests.chain(questions).filter(had_time).chain(late);
        let unanswered = unanswered.filter_map(|(index, fate)| {
            run.remembered((&fate, run.succeeded()), index, || finding(index, &fate))
        });
        unanswered.chain(missing_reply(run, self.has_reply)).collect()
    }
}

fn recipient(message: &AgentMessage) -> Option<&str> {
    let name = message.to.as_ref().and_then(Value::as_str);
    name.filter(|&name| name != USER && !message.is_broadcast())
}

fn asks(message: &AgentMessage) -> bool {
    let asking = ["request", "ask", "question", "query", "delegate", "assign", "handoff", "clarif"];
    message.timeout.is_some()
        || message.intent.as_ref().is_some_and(|intent| asking.iter().any(|it| intent.contains(it)))
        || message.payload.as_str().is_some_and(|text| text.trim_end().ends_with(['?', '？']))
}

/// A timeout is `{"rounds": N}`, a duration such as `30s`, or a number of seconds.
fn is_late(run: &RunView<'_>, asked: usize, answered: usize) -> bool {
    let Body::Message(message) = &run.events[asked].body else { return false };
    if let Some(rounds) = message.timeout.as_ref().and_then(|it| json::count(&it["rounds"])) {
        let waited = run.analysis.round_of(answered).saturating_sub(run.analysis.round_of(asked));
        return u64::from(waited) > rounds;
    }
    let seconds = message.timeout.as_ref().and_then(|timeout| {
        json::number(timeout)
            .or_else(|| Some(humantime::parse_duration(timeout.as_str()?).ok()?.as_secs_f64()))
    });
    let times = run.events[asked].time.zip(run.events[answered].time);
    times.zip(seconds).is_some_and(|((asked, answered), limit)| {
        limit > 0.0 && answered.millis_since(asked) > limit * 1e3
    })
}

/// Finds a run that ends on a model error, or on a tool result with no reply after it.
fn missing_reply(run: &RunView<'_>, has_reply: bool) -> Option<RawFinding> {
    let acts = |&(index, event): &(usize, &Event)| {
        event.tool_call().is_some()
            || !matches!(run.activity(index), Activity::Other | Activity::UserMessage)
    };
    let outcome = run.outcome.as_ref()?;
    let (index, last) = run.latest().find(acts)?;
    if let Some(error) = last.model_call().and_then(|call| call.error.as_ref()) {
        let message = format!("{}’s last model call failed: {}", run.name(index), quoted(error));
        let finding =
            RawFinding::new(run, FindingKind::ModelError, Severity::High, index, [], message);
        return (!run.succeeded() && outcome.status != EndStatus::Cancelled)
            .then(|| finding.about(error));
    }
    let reading = run.reading(index).filter(|it| !it.ends_work() && it.written.is_none())?;
    let message = format!(
        "The run ends after {}, and {} never says what came of the task.",
        reading.name,
        run.name(index)
    );
    // A trace of tool calls alone has no rounds, and would not show a reply.
    let is_missing = run.analysis.round_of(index) > 0 && !has_reply && !run.passed_its_check();
    is_missing
        .then(|| RawFinding::new(run, FindingKind::NoFinalReply, Severity::Low, index, [], message))
}
