//! OpenHands: a list of events, or the output of an evaluation or of the resolver, with one such
//! list on each line.

mod classic;
mod resolver;
mod sdk;

use foldhash::HashMap;
use loopscope_trace::{
    Body, ChatMessage, Compaction, End, EndStatus, EscalationSource, Event, Message, ModelCall,
    Role, Usage, Verification, json, read_usage,
};
use serde_json::Value;

use super::Format;
use super::log_reader::{self, Log};
use crate::Draft;
use crate::agent_log;
use crate::conversation::{Conversation, Place};
use crate::counts::{REPEAT, Use, nested};
use crate::fields::{dollars, field, list, text};
use crate::repeats::Repeats;

pub(super) const FORMAT: Format = Format {
    name: "openhands",
    recognises: |records| records.iter().any(|record| is_event(record) || is_result(record)),
    // A folder of events is named after the conversation around it.
    reader: |path| {
        log_reader::reader::<Run>(
            path.parent().filter(|_| path.ends_with("events")).unwrap_or(path),
        )
    },
};

/// Changes of the program's state, and what the user did by hand, which the model is shown apart.
const SKIPPED: &str = "action/* observation/null observation/agent_state_changed \
    observation/recall CondensationRequest CondensationSummaryEvent ConversationStateUpdateEvent \
    TokenEvent LLMCompletionLogEvent HookExecutionEvent StreamingDeltaEvent";

pub(crate) fn is_event(record: &Value) -> bool {
    classic::is_event(record) || sdk::is_event(record)
}

fn is_result(record: &Value) -> bool {
    events_of(record).take(4).any(is_event)
        || resolver::is_output(record)
        || record.get("test_result").is_some() && record.get("instance_id").is_some()
}

/// Early evaluations list pairs of an action and its observation.
fn events_of(result: &Value) -> impl Iterator<Item = &Value> {
    let history = list(field(result, &["history", "trajectory", "events"])).iter();
    history.flat_map(|it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice))
}

impl Log for Run {
    fn is_whole(record: &Value) -> bool {
        is_result(record)
    }

    fn read_whole(draft: &mut Draft, result: &Value, title: Option<String>) {
        read_result(draft, result, title);
    }

    fn check_entry(record: &Value) -> Result<(), String> {
        if field(record, &["action", "observation", "kind"]).is_null() {
            return Err(
                "not an OpenHands event: it has no `action`, `observation` or `kind`".into()
            );
        }
        Ok(())
    }

    fn begin_bare(draft: &mut Draft, title: Option<String>) -> Self {
        Self::new(draft, title)
    }

    fn read_entry(&mut self, draft: &mut Draft, event: &Value) {
        // A conversation can go on after the agent has finished.
        if matches!(draft.events().last(), Some(Event { body: Body::End(_), .. })) {
            draft.truncate(draft.len() - 1);
        }
        if event["kind"] == "ConversationStats" {
            return agent_log::finish(draft, with_totals(self.end.clone(), &event["stats"]));
        }
        self.read(draft, event);
        self.end.iter().for_each(|end| agent_log::finish(draft, end.clone()));
    }
}

/// The SDK keeps a total for each use of a model, such as the agent's and the condenser's.
fn with_totals(end: Option<End>, stats: &Value) -> End {
    let mut end = end.unwrap_or_default();
    let uses = field(stats, &["usage_to_metrics", "service_to_metrics"]).as_object();
    for metrics in uses.into_iter().flat_map(|uses| uses.values()) {
        let usage = read_usage(&metrics["accumulated_token_usage"]);
        if usage.input_tokens > Some(0) {
            end.usage += usage;
        }
        let costs = end.cost_usd.into_iter().chain(dollars(&metrics["accumulated_cost"]));
        end.cost_usd = costs.reduce(|sum, cost| sum + cost);
    }
    end
}

fn read_result(draft: &mut Draft, result: &Value, title: Option<String>) {
    let name = json::name(&result["instance_id"]).or_else(|| resolver::name(result));
    let mut run = Run::new(draft, name.or(title));
    crate::agent_log::note_instance(draft, &result["instance_id"]);
    let (metadata, metrics) = (&result["metadata"], &result["metrics"]);
    let models =
        [&metadata["llm_config"]["model"], &metadata["llm"]["model"], &metadata["model_name"]];
    run.model = models.into_iter().find_map(json::name);
    let mut sum = Usage::default();
    for counted in list(&metrics["token_usages"]) {
        sum += read_usage(counted);
        run.usages.extend(json::name(&counted["response_id"]).map(|id| (id, read_usage(counted))));
    }
    if resolver::is_output(result) {
        run.model = json::name(&metrics["costs"][0]["model"]).filter(|name| name != "default");
        resolver::events(result).for_each(|event| run.read(draft, &event));
    } else {
        events_of(result).for_each(|event| run.read(draft, event));
    }
    draft.header.task = draft.header.task.take().or(json::name(&result["instruction"]));

    let reports = [&result["report"], &result["test_result"]["report"], &result["test_result"]];
    let passed = reports.into_iter().find_map(|report| json::flag(&report["resolved"]));
    if passed.is_some() {
        draft.push(Event::new("report", Verification { passed, ..Verification::default() }));
    }
    let end = json::name(&result["error"]).map(|error| failure(&error));
    let end = end.or_else(|| resolver::ending(result)).or(run.end);
    let total = read_usage(&metrics["accumulated_token_usage"]);
    let end = End {
        usage: if total.input_tokens > Some(0) { total } else { sum },
        cost_usd: dollars(&metrics["accumulated_cost"]),
        ..end.unwrap_or_default()
    };
    agent_log::finish(draft, agent_log::judged(end, passed));
}

fn failure(reason: &str) -> End {
    let lower = reason.to_ascii_lowercase();
    let limits = ["maximum iteration", "maximum budget", "maxiterations", "maxbudget"];
    let at_limit = limits.iter().any(|limit| lower.contains(limit));
    agent_log::ending(if at_limit { EndStatus::BudgetExceeded } else { EndStatus::Failed }, reason)
}

#[derive(Default)]
struct Run {
    chat: Conversation,
    /// The id of the event that each message of the context came from.
    origins: Vec<String>,
    model: Option<String>,
    /// The tools on offer, and whether the context is known to be partial.
    call: ModelCall,
    /// The counts that an evaluation lists apart from its events, by response id.
    usages: HashMap<String, Usage>,
    /// The id and position of the last reply.
    response: Option<(String, usize)>,
    /// The id of the tool request that each action carries out, by the action's id.
    requests: HashMap<String, String>,
    spent_usd: f64,
    events: usize,
    repeats: Repeats,
    end: Option<End>,
}

impl Run {
    fn new(draft: &mut Draft, name: Option<String>) -> Self {
        draft.header.name = name.filter(|name| name != "trajectory");
        draft.header.escalations = EscalationSource::Derived;
        Self { chat: Conversation::new("openhands"), ..Self::default() }
    }

    fn read(&mut self, draft: &mut Draft, event: &Value) {
        let id = json::name(&event["id"]);
        if id.is_some() && self.repeats.is_repeat(event) {
            return draft.count(Use::Skipped, REPEAT);
        }
        let id = id.unwrap_or_else(|| self.events.to_string());
        let place = agent_log::place(format!("event-{id}"), &event["timestamp"], self.events);
        let (is_read, kind) = match (event["kind"].as_str(), event["action"].as_str()) {
            (Some(kind), _) => (self.read_sdk(draft, &place, event), kind.to_owned()),
            (_, Some(action)) => {
                (self.read_classic(draft, &place, event, action), nested("action", action))
            }
            _ => {
                let kind = nested("observation", text(&event["observation"]));
                (self.read_observation(draft, &place, event), kind)
            }
        };
        draft.count(Use::of(is_read, &kind, SKIPPED), &kind);
        self.origins.resize(self.chat.context.len(), id);
        self.events += 1;
    }

    fn add_request(&mut self, draft: &mut Draft, place: &Place, request: ChatMessage) {
        (self.end, self.response) = (None, None);
        self.chat.add(draft, place, request, ModelCall::default());
    }

    fn add_reply(
        &mut self,
        draft: &mut Draft,
        place: &Place,
        reply: ChatMessage,
        id: &str,
        call: ModelCall,
    ) {
        let listed = self.usages.get(id).cloned().unwrap_or_default();
        let usage = Usage {
            input_tokens: call.usage.input_tokens.or(listed.input_tokens),
            output_tokens: call.usage.output_tokens.or(listed.output_tokens),
            cache_read_tokens: call.usage.cache_read_tokens.or(listed.cache_read_tokens),
            cache_write_tokens: call.usage.cache_write_tokens.or(listed.cache_write_tokens),
            ..call.usage
        };
        let call = ModelCall {
            model: call.model.or(self.model.clone()),
            usage,
            cost_usd: call.cost_usd,
            ..self.call.clone()
        };
        self.model.clone_from(&call.model);
        let asked_at = agent_log::latest_time(draft);
        let position =
            self.chat.add(draft, place, ChatMessage { role: Role::Assistant, ..reply }, call);
        agent_log::set_span(draft, position, asked_at, place.time);
        (self.end, self.response) = (None, position.map(|position| (id.into(), position)));
    }

    /// Drops the forgotten events' messages from the context, and puts the summary in.
    fn condense(&mut self, draft: &mut Draft, place: &Place, how: &Value) {
        const SUMMARY: &str = "summary";
        let listed: foldhash::HashSet<_> =
            list(&how["forgotten_event_ids"]).iter().filter_map(json::name).collect();
        let bound = |key: &str| json::count(&how[key]);
        let range = bound("forgotten_events_start_id").zip(bound("forgotten_events_end_id"));
        let summary = json::name(&how["summary"]);
        let is_forgotten = |id: &String| {
            let in_range = range
                .zip(id.parse().ok())
                .is_some_and(|((from, to), id)| (from..=to).contains(&id));
            in_range || listed.contains(id) || id == SUMMARY && summary.is_some()
        };
        let gap = self.origins.iter().position(is_forgotten).unwrap_or(self.origins.len());
        let messages = self.chat.context.messages().into_iter().cloned();
        let origins = std::mem::take(&mut self.origins).into_iter();
        let mut kept: Vec<(_, Message)> =
            origins.zip(messages).filter(|(id, _)| !is_forgotten(id)).collect();
        if let Some(summary) = &summary {
            let message = ChatMessage::new(Role::User, summary).into();
            kept.insert(gap.min(kept.len()), (SUMMARY.into(), message));
        }
        self.chat.context = self.chat.context.restated(kept.iter().map(|(_, it)| it.clone()));
        self.origins = kept.into_iter().map(|(id, _)| id).collect();
        draft.push(self.chat.event(place, Compaction { summary, ..Compaction::default() }));
    }
}
