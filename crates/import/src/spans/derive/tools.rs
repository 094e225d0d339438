//! Tool calls, each matched to the model's request for it.

use foldhash::HashMap;
use loopscope_trace::json::Object;
use loopscope_trace::{Message, Notice, Role, ToolCall, ToolRequest};

use super::settled::Settled;
use super::tree::Tree;
use super::{Collected, Entry, EventContext, SortRank};
use crate::spans::facts::Kind;

/// How many requests may wait for their span or their answer at once.
const MOST_OPEN_REQUESTS: usize = 256;

pub(super) struct Tool {
    pub place: EventContext,
    call: ToolCall,
    /// The id of the model call that asked for it.
    source: Option<String>,
}

struct Request<'a> {
    by: &'a EventContext,
    number: usize,
    request: &'a ToolRequest,
    /// What the model was told later.
    answer: Option<&'a Message>,
    /// When it was told that.
    answered_at: u64,
    /// When the tool's span began, if it has one.
    span_at: Option<u64>,
}

/// A request by a settled model call, which a later trace may still answer.
pub(super) struct EarlierRequest {
    by: EventContext,
    number: usize,
    request: ToolRequest,
    /// What the settled events rest on, whether it came from a settled trace or a later one.
    answer: Option<Message>,
    answered_at: u64,
    span_at: Option<u64>,
}

#[derive(Default)]
pub(super) struct Tools {
    pub calls: Vec<Tool>,
    /// The notice of requests that are not counted.
    pub uncounted: Option<Entry>,
    /// Whether a settled request has gained or lost its answer or its span.
    pub changes_earlier: bool,
    /// The last requests before the time to settle at.
    pub requests: Vec<EarlierRequest>,
}

impl Request<'_> {
    fn has_span(&self) -> bool {
        self.span_at.is_some()
    }

    fn settle(&self) -> EarlierRequest {
        let Self { number, answered_at, span_at, .. } = *self;
        let (by, request, answer) = (self.by.clone(), self.request.clone(), self.answer.cloned());
        EarlierRequest { by, number, request, answer, answered_at, span_at }
    }
}

impl EarlierRequest {
    pub fn made_at(&self) -> u64 {
        self.by.end
    }

    /// The request as it stood at `time`.
    fn at(&self, time: u64) -> Request<'_> {
        let Self { by, number, request, answered_at, .. } = self;
        let answer = self.answer.as_ref().filter(|_| *answered_at < time);
        let span_at = self.span_at.filter(|began| *began < time);
        Request { by, number: *number, request, answer, answered_at: *answered_at, span_at }
    }
}

impl Tool {
    pub fn entry(self) -> Entry {
        let mut entry = self.place.entry(SortRank::Act, self.call);
        entry.event.derived = self.place.span.is_none();
        entry.event.sources.extend(self.source);
        entry
    }
}

/// With `infers`, a request that has an answer but no span counts as a tool call too. Otherwise
/// such requests are only reported in a notice.
pub(super) fn find(
    tree: &Tree,
    found: &Collected,
    earlier: &Settled,
    infers: bool,
    until: Option<u64>,
) -> Tools {
    let mut requests = requests(found, earlier);
    let mut tools = of_spans(tree);
    for tool in &mut tools {
        let asked = requests.partition_point(|request| request.by.start <= tool.place.start);
        let open = &mut requests[asked.saturating_sub(MOST_OPEN_REQUESTS)..asked];
        if let Some(position) = matching(&tool.call, open) {
            open[position].span_at = Some(tool.place.start);
            complete_from_request(tool, &open[position]);
        } else if tool.place.agent.as_deref().is_none_or(|agent| agent == "tools") {
            // A tool node is not an agent, so attribute the call to the agent that last called a
            // model.
            let called = found.calls.partition_point(|(place, _)| place.start <= tool.place.start);
            let last = found.calls[..called].last().or(earlier.calls.last());
            tool.place.agent = last.and_then(|(it, _)| it.agent.clone());
        }
    }
    let changes_earlier = (earlier.requests.iter().zip(&requests))
        .any(|(then, now)| (then.answer.as_ref(), then.span_at) != (now.answer, now.span_at));
    let before = requests.partition_point(|request| Some(request.by.start) < until);
    let last = &requests[before.saturating_sub(MOST_OPEN_REQUESTS)..before];
    let rest = Tools {
        changes_earlier,
        requests: last.iter().map(Request::settle).collect(),
        ..Tools::default()
    };
    requests.drain(..earlier.requests.len());
    requests.retain(|request| !request.has_span() && request.answer.is_some());
    if let Some(first) = requests.first().filter(|_| !infers) {
        let text = format!(
            "The trace has no tool record for {} of the tool calls that models asked for. They are \
             not counted, and their results are in the next call's input.",
            requests.len()
        );
        let place = EventContext {
            id: "uncounted-tools".into(),
            timeline: first.by.timeline,
            ..EventContext::default()
        };
        let uncounted = Some(place.entry(SortRank::Write, Notice::new("uncounted_tools", text)));
        return Tools { calls: tools, uncounted, ..rest };
    }
    for request in &requests {
        let moment = request.by.moment(&format!("tool{}", request.number), request.by.end);
        let mut tool = Tool {
            place: EventContext { span: None, ..moment },
            call: ToolCall::default(),
            source: None,
        };
        complete_from_request(&mut tool, request);
        tools.push(tool);
    }
    Tools { calls: tools, ..rest }
}

/// Every request, with its answer where a later call's input or a framework's message has it.
fn requests<'a>(found: &'a Collected, earlier: &'a Settled) -> Vec<Request<'a>> {
    let mut requests: Vec<_> = earlier.requests.iter().map(|it| it.at(earlier.until)).collect();
    let mut reported: Vec<_> = found.answers.iter().collect();
    reported.sort_by_key(|(time, _)| *time);
    let mut reported = reported.into_iter().peekable();
    for (by, call) in &found.calls {
        while let Some((time, answer)) = reported.next_if(|(time, _)| *time <= by.start) {
            attach_answer(&answer.message, *time, &mut requests);
        }
        let newest_first = call.call.input.prefixes().filter_map(|prefix| prefix.last());
        let since_reply = newest_first.take_while(|it| it.role != Role::Assistant);
        let answers = since_reply.take(MOST_OPEN_REQUESTS).filter(|it| it.role == Role::Tool);
        Vec::from_iter(answers)
            .into_iter()
            .rev()
            .for_each(|answer| attach_answer(answer, by.start, &mut requests));
        let asked = call.call.output.iter().flat_map(|reply| &reply.tool_calls).enumerate();
        requests.extend(asked.map(|(number, request)| Request {
            by,
            number,
            request,
            answer: None,
            answered_at: 0,
            span_at: None,
        }));
    }
    reported.for_each(|(time, answer)| attach_answer(&answer.message, *time, &mut requests));
    requests
}

fn attach_answer<'a>(answer: &'a Message, time: u64, requests: &mut [Request<'a>]) {
    let id = answer.tool_call_id.as_deref().filter(|id| !id.is_empty());
    let first = requests.len().saturating_sub(MOST_OPEN_REQUESTS);
    let recent = &mut requests[first..];
    let fits = |it: &Request| it.answer.is_none() && id.is_none_or(|id| id == it.request.id);
    if let Some(position) = first_of_newest_reply(recent, fits) {
        (recent[position].answer, recent[position].answered_at) = (Some(answer), time);
    }
}

/// Ids can repeat or be missing, so take the first matching request of the newest reply that has
/// one.
fn first_of_newest_reply(requests: &[Request], fits: impl Fn(&Request) -> bool) -> Option<usize> {
    let newest = requests.iter().rposition(&fits)?;
    (newest.saturating_sub(requests[newest].number)..=newest).find(|&it| fits(&requests[it]))
}

fn matching(call: &ToolCall, requests: &[Request]) -> Option<usize> {
    let open = |fits: &dyn Fn(&ToolRequest) -> bool| {
        first_of_newest_reply(requests, |it| !it.has_span() && fits(it.request))
    };
    let has_name = |request: &ToolRequest| request.name == call.tool;
    // The OpenAI Agents SDK names a handoff's span after its target, and its tool otherwise.
    let is_handoff = call.tool.starts_with("handoff") || call.tool.ends_with(".handoff");
    // A program may give that tool any name, but its answer always names the target.
    let has_same_answer = |it: &Request| {
        let answer = || serde_json::from_str(&it.answer?.text()).ok();
        call.tool == "handoff" && !it.has_span() && call.result.is_some() && call.result == answer()
    };
    let by_id = call.call_id.as_ref().and_then(|id| open(&|request| request.id == *id));
    by_id
        .or_else(|| open(&|request| has_name(request) && request.args() == call.args))
        .or_else(|| open(&has_name))
        .or_else(|| open(&|request| is_handoff && request.name.starts_with("transfer_to")))
        .or_else(|| first_of_newest_reply(requests, has_same_answer))
}

/// The request has the exact name and arguments, and the answer is what the model was given.
fn complete_from_request(tool: &mut Tool, Request { by, request, answer, .. }: &Request) {
    let call = &mut tool.call;
    let is_renamed = call.tool != request.name;
    // LangChain records a lone argument bare, or all of them as Python text under `input`.
    let is_wrapped = |args: &Object| args.len() == 1 && args.contains_key("input");
    let lacks_args = call.args.as_object().is_none_or(is_wrapped) && request.arguments != "{}";
    if (is_renamed || lacks_args) && !request.arguments.is_empty() {
        call.args = request.args();
    }
    if is_renamed {
        call.tool.clone_from(&request.name);
        call.result = call.result.take().filter(|_| answer.is_none());
    }
    if !request.id.is_empty() {
        call.call_id = Some(request.id.clone());
    }
    if let Some(answer) = answer.filter(|it| it.content.is_some() && call.result.is_none()) {
        let failed = is_flagged(call).then_some(true);
        call.set_answer(answer.text().into(), failed.or(answer.is_error));
    }
    tool.source = Some(by.id.clone());
    tool.place.agent.clone_from(&by.agent);
    tool.place.round = tool.place.round.or(by.round);
}

/// Whether the source itself says that the call failed.
fn is_flagged(call: &ToolCall) -> bool {
    call.failed() && !call.error_derived
}

/// One tool call for each tool span that does not just repeat the span around it.
fn of_spans(tree: &Tree) -> Vec<Tool> {
    let mut tools: Vec<Tool> = Vec::new();
    let mut repeats = Vec::new();
    let mut positions = HashMap::default();
    for (at, node) in tree.of_kind(Kind::Tool) {
        let Some(call) = node.facts.tool.as_deref() else { continue };
        let is_same = |outer: &ToolCall| match (&outer.call_id, &call.call_id) {
            (Some(outer), Some(inner)) => outer == inner,
            _ => outer.tool == call.tool,
        };
        let same = tree.around(at).filter(|(_, outer)| outer.facts.kind != Kind::Other);
        match same.take_while(|(_, outer)| outer.facts.tool.as_deref().is_some_and(is_same)).last()
        {
            Some((outer, _)) => repeats.push((outer, call)),
            None => {
                positions.insert(at, tools.len());
                tools.push(Tool { place: tree.place(at), call: call.clone(), source: None });
            }
        }
    }
    for (outer, inner) in repeats {
        let Some(call) = positions.get(&outer).map(|&it| &mut tools[it].call) else { continue };
        call.call_id = call.call_id.take().or_else(|| inner.call_id.clone());
        if call.args.is_null() {
            call.args.clone_from(&inner.args);
        }
        if let Some(answer) = call.answer().or(inner.answer()).cloned() {
            call.set_answer(answer, (is_flagged(call) || is_flagged(inner)).then_some(true));
        }
        call.error_kind = call.error_kind.or(inner.error_kind);
    }
    tools
}
