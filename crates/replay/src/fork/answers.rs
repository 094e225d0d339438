//! What the recording knows about tools: their schemas, and what they answered.

use std::collections::{HashMap, HashSet};

use loopscope_trace::{ChatMessage, Context, Event, Role, ToolRequest, json};
use loopscope_wire::{Request, ToolSchema, infer_tools, portable_name, read_tools};
use serde_json::Value;

use super::Recording;
use super::script::{output, said, steps_of, turns};

const EXAMPLES: usize = 3;
const LONGEST_EXAMPLE_CHARS: usize = 1500;

/// Recorded answers by what was asked.
#[derive(Default)]
pub(super) struct Answers {
    by_key: HashMap<String, Vec<usize>>,
    /// The tool calls that a model asked for, as opposed to those that the program made itself.
    requested: HashSet<usize>,
    used: HashSet<usize>,
}

impl Answers {
    pub fn of(recording: &Recording) -> Self {
        let mut answers = Self::default();
        let mut waiting: Vec<&ToolRequest> = Vec::new();
        for (index, event) in recording.events.iter().enumerate() {
            waiting.extend(
                output(event).into_iter().flat_map(|output| output.tool_calls.iter().rev()),
            );
            let Some(call) = event.tool_call() else { continue };
            // The model's own spelling of the arguments is what a live model will come up with.
            let by_id = waiting
                .iter()
                .rposition(|it| Some(&it.id) == call.call_id.as_ref() && it.name == call.tool);
            let by_args = || {
                waiting
                    .iter()
                    .rposition(|it| key(&it.name, &it.args()) == key(&call.tool, &call.args))
            };
            let by_name = || waiting.iter().rposition(|it| it.name == call.tool);
            let request =
                by_id.or_else(by_args).or_else(by_name).map(|position| waiting.remove(position));
            answers.requested.extend(request.map(|_| index));
            let args = request.map_or_else(|| call.args.clone(), ToolRequest::args);
            answers.by_key.entry(key(&call.tool, &args)).or_default().push(index);
        }
        let whole = steps_of(recording, &(0..recording.events.len()).collect::<Vec<_>>());
        for call in turns(&whole).flat_map(|turn| &turn.calls) {
            if let Some((reply, observation)) =
                output(&recording.events[call.index]).zip(call.observation)
            {
                answers.by_key.entry(action_key(reply)).or_default().push(observation);
            }
        }
        answers
    }

    pub fn was_requested(&self, index: usize) -> bool {
        self.requested.contains(&index)
    }

    /// The recorded call that answers `key` for a fork that has reached `position`: the next one
    /// not yet used, or else the latest. A tool's answer may depend on what came before.
    pub fn take(
        &mut self,
        key: &str,
        position: usize,
        accepts: impl Fn(usize) -> bool,
    ) -> Option<usize> {
        let mut known = self.by_key.get(key)?.iter().copied().filter(|&index| accepts(index));
        let next = known.clone().find(|index| *index >= position && !self.used.contains(index));
        let found = next.or_else(|| known.next_back())?;
        self.used.insert(found);
        Some(found)
    }
}

/// A tool that takes bare text is offered with one argument, `input`.
pub(super) fn key(tool: &str, args: &Value) -> String {
    let args = json::unwrapped(args);
    let bare =
        args.as_object().filter(|fields| fields.len() == 1).and_then(|fields| fields.get("input"));
    let args = match bare.unwrap_or(&args) {
        Value::Null => "{}".into(),
        args => json::canonical(args),
    };
    format!("{} {args}", portable_name(tool))
}

/// What a reply in plain text asks for: its last fenced block, or else all of it.
pub(super) fn action_key(reply: &ChatMessage) -> String {
    let text = reply.text();
    let fenced = text.rsplit("```").nth(1).filter(|_| text.matches("```").count() >= 2);
    format!(" {}", fenced.unwrap_or(&text).trim())
}

/// The tools that `call` had, and whether they had to be inferred from its agent's calls.
pub(super) fn tools_of(recording: &Recording, call: &Event) -> (Vec<ToolSchema>, bool) {
    let own = || recording.events.iter().filter(|event| event.agent == call.agent);
    let recorded =
        |event: &Event| event.model_call()?.tools.as_ref().map(|tools| read_tools(tools));
    if let Some(tools) = recorded(call).filter(|tools| !tools.is_empty()) {
        return (tools, false);
    }
    if let Some(tools) = own().filter_map(recorded).find(|tools| !tools.is_empty()) {
        // The source records schemas, so a call without them was offered none, unless it used some.
        let used_tools = output(call).is_some_and(|output| !output.tool_calls.is_empty());
        return (if used_tools { tools } else { Vec::new() }, false);
    }
    let requests = own().filter_map(output).flat_map(|output| &output.tool_calls);
    let requests: Vec<(&str, Value)> = requests.map(|it| (it.name.as_str(), it.args())).collect();
    let tools = infer_tools(requests.iter().map(|(name, args)| (*name, args)));
    let is_inferred = !tools.is_empty();
    (tools, is_inferred)
}

/// Asks a model to stand in for a tool.
pub(super) fn simulation(
    recording: &Recording,
    tool: &str,
    args: &Value,
    schema: Option<&ToolSchema>,
) -> Request {
    let example = |event: &Event| {
        let call = event.tool_call().filter(|call| call.tool == tool)?;
        let answer: String = said(event)?.chars().take(LONGEST_EXAMPLE_CHARS).collect();
        Some([
            ChatMessage::new(Role::User, call.args.to_string()),
            ChatMessage::new(Role::Assistant, answer),
        ])
    };
    let schema = schema.map(|schema| format!(" Its schema is {}.", schema.to_openai()["function"]));
    let prompt = format!(
        "You stand in for the tool `{tool}`.{} Each message holds the arguments of one call. Reply \
         with only what the tool would return.",
        schema.unwrap_or_default()
    );
    let examples = recording.events.iter().filter_map(example).take(EXAMPLES).flatten();
    let mut messages: Context =
        std::iter::once(ChatMessage::new(Role::System, prompt)).chain(examples).collect();
    messages.push(ChatMessage::new(Role::User, args.to_string()));
    Request { messages, is_one_off: true, ..Request::default() }
}
