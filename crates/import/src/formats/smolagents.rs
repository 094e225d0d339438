//! The memory of a smolagents agent: the steps of `get_full_steps`, or a `RunResult`.

use std::borrow::Cow;
use std::sync::LazyLock;

use loopscope_trace::{
    AgentMessage, ChatMessage, Context, EndStatus, ErrorKind, EscalationSource, Event, Message,
    ModelCall, Role, Timestamp, ToolCall, ToolRequest, USER, json, read_usage,
};
use loopscope_wire::read_messages;
use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use super::Format;
use super::history_reader::{self, History};
use crate::Draft;
use crate::agent_log::{self, OBSERVATION};
use crate::conversation::{Conversation, Place};
use crate::counts::Use;
use crate::fields::{list, text};
use crate::typed::{Flag, Text, Time, or_default};

pub(super) const FORMAT: Format = Format {
    name: "smolagents",
    recognises: history_reader::recognises::<Memory>,
    reader: history_reader::reader::<Memory>,
};

/// The tool under whose name a `CodeAgent`'s code is recorded.
const INTERPRETER: &str = "python_interpreter";

/// A task, a plan or an action. Nothing but its fields says which.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Step {
    system_prompt: Option<Text>,
    task: Option<Text>,
    plan: Option<Text>,
    timing: Option<Timing>,
    /// Where early versions have the times.
    start_time: Time,
    end_time: Time,
    model_input_messages: Value,
    model_output_message: Value,
    /// Early versions plan in two calls.
    model_output_message_facts: Value,
    model_output_message_plan: Value,
    model_output: Value,
    token_usage: Value,
    #[serde(deserialize_with = "or_default")]
    tool_calls: Vec<Value>,
    observations: Option<Text>,
    error: Value,
    action_output: Value,
    is_final_answer: Option<Flag>,
}

#[derive(Deserialize)]
struct Timing {
    #[serde(default)]
    start_time: Time,
    #[serde(default)]
    end_time: Time,
}

struct Memory {
    chat: Conversation,
    /// The last input that a step recorded, whose beginning the next one shares.
    recorded: Context,
    /// The position of the ending, which goes if the agent is given another task.
    end: Option<usize>,
}

impl History for Memory {
    type Entry = Step;
    const ENTRY: &str = "a smolagents step";
    const LISTS: &[&str] = &["steps", "messages", "memory", "intermediate_steps"];

    fn is_own(value: &Value) -> bool {
        let has = |keys: &[&str]| keys.iter().all(|key| value.get(key).is_some());
        has(&["model_output", "observations", "action_output"])
            || has(&["plan", "model_output_message"])
            || has(&["plan", "model_output_message_plan"])
    }

    fn is_plain(value: &Value) -> bool {
        let is_final_answer = value.as_object().is_some_and(|fields| fields.keys().eq(["output"]));
        value["task"].is_string() || value["system_prompt"].is_string() || is_final_answer
    }

    fn kind(step: &Step) -> (Use, &str) {
        match step {
            Step { system_prompt: Some(_), .. } => (Use::Read, "system_prompt"),
            Step { task: Some(_), .. } => (Use::Read, "task"),
            Step { plan: Some(_), .. } => (Use::Read, "plan"),
            // The last action has the final answer too.
            _ if step.is_empty() => (Use::Skipped, "final answer or empty step"),
            _ => (Use::Read, "action"),
        }
    }

    fn begin(draft: &mut Draft, _: &Value) -> Self {
        draft.header.escalations = EscalationSource::Derived;
        Self { chat: Conversation::new("agent"), recorded: Context::default(), end: None }
    }

    fn read(&mut self, draft: &mut Draft, step: Step, index: usize) -> Result<(), String> {
        let place = agent_log::place(format!("step-{index}"), &Value::Null, index);
        let said = step.system_prompt.as_ref().map(|prompt| (Role::System, prompt));
        let said = said.or(step.task.as_ref().map(|task| (Role::User, task)));
        if said.is_none() && step.plan.is_none() && step.is_empty() {
            return Ok(());
        }
        self.end.take().into_iter().for_each(|position| draft.truncate(position));
        match (said, &step.plan) {
            (Some((role, words)), _) => {
                self.chat.add(
                    draft,
                    &place,
                    ChatMessage::new(role, &**words),
                    ModelCall::default(),
                );
            }
            (None, Some(plan)) => self.read_plan(draft, &place, &step, plan),
            (None, None) => self.read_action(draft, place, &step),
        }
        Ok(())
    }
}

impl Memory {
    fn read_plan(&mut self, draft: &mut Draft, place: &Place, step: &Step, plan: &str) {
        // A plan is asked for with a prompt of its own, and only its result joins the conversation.
        let mut context = self.chat.context.clone();
        let facts = &step.model_output_message_facts;
        if !facts.is_null() {
            let place = Place { id: format!("{}.facts", place.id), ..*place };
            self.add_reply(draft, &place, step, facts, reply_of(facts));
        }
        let output = match &step.model_output_message {
            Value::Null => &step.model_output_message_plan,
            output => output,
        };
        let reply = Some(reply_of(output)).filter(|reply| !reply.text().is_empty());
        let reply = reply.unwrap_or_else(|| ChatMessage::new(Role::Assistant, plan));
        let position = self.add_reply(draft, place, step, output, reply);
        let (began, ended) = step.times();
        agent_log::set_span(draft, position, began, ended);
        context.push(ChatMessage::new(Role::Assistant, plan));
        self.chat.context = context;
    }

    fn read_action(&mut self, draft: &mut Draft, place: Place, step: &Step) {
        let (began, ended) = step.times();
        let place = Place { time: ended, ..place };
        let error = step.error();
        let mut reply = reply_of(&step.model_output_message);
        let is_out_of_steps = step.error["type"] == "AgentMaxStepsError";
        if !step.model_output_message.is_object() {
            let words = if is_out_of_steps { &step.action_output } else { &step.model_output };
            reply.content = agent_log::message(Role::Assistant, words).content;
        }
        let listed = reply_of(&serde_json::json!({"tool_calls": step.tool_calls})).tool_calls;
        let wrote_code = |call: &&ToolRequest| call.name == INTERPRETER && !call.args().is_object();
        let code = listed.first().filter(|_| reply.tool_calls.is_empty()).filter(wrote_code);
        let code = code.map(|call| call.arguments.clone());
        // The step lists only the calls that returned, and the message all that were asked for.
        if code.is_none() && listed.len() >= reply.tool_calls.len() {
            reply.tool_calls = listed;
        }
        let requests = reply.tool_calls.clone();
        let position = self.add_reply(draft, &place, step, &step.model_output_message, reply);
        // Only the whole step is timed, so its call stands at its start and its tools at its end.
        if let Some(event) = position.and_then(|position| draft.edit(position)) {
            event.time = began;
        }
        match (&code, error) {
            (Some(code), _) => self.add_code(draft, &place, position, step, code),
            _ if !requests.is_empty() => self.answer(draft, &place, step, &requests),
            (None, Some(error)) if step.error["type"] == "AgentGenerationError" => {
                if let Some(call) = agent_log::model_call_at(draft, position) {
                    (call.output, call.error) = (None, Some(error.into()));
                }
                return self.finish(draft, EndStatus::Failed, error, ended);
            }
            (None, Some(error)) if is_out_of_steps => {
                return self.finish(draft, EndStatus::BudgetExceeded, error, ended);
            }
            (None, Some(error)) => {
                let place = Place { id: format!("{}.error", place.id), ..place };
                agent_log::tell(draft, &self.chat, &place, OBSERVATION, error);
                return self.chat.context.push(ChatMessage::new(Role::User, error));
            }
            (None, None) => {}
        }
        // Early versions have no flag.
        let names_answer = requests.iter().any(|request| request.name == "final_answer")
            || code.as_ref().is_some_and(|code| code.lines().any(is_final_answer));
        if step.is_final_answer.map_or(names_answer && error.is_none(), |flag| flag.0) {
            if code.is_some() && !step.action_output.is_null() {
                let said = AgentMessage {
                    to: Some(USER.into()),
                    ..AgentMessage::new(json::display(&step.action_output))
                };
                let place = Place { id: format!("{}.answer", place.id), ..place };
                draft.push(self.chat.event(&place, said));
            }
            self.finish(draft, EndStatus::Succeeded, "final answer", ended);
        }
    }

    /// `output` is the message as the step records it, with the provider's reply in `raw`.
    fn add_reply(
        &mut self,
        draft: &mut Draft,
        place: &Place,
        step: &Step,
        output: &Value,
        reply: ChatMessage,
    ) -> Option<usize> {
        let input = list(&step.model_input_messages);
        let is_recorded = !input.is_empty() && input.iter().all(Value::is_object);
        if is_recorded {
            self.recorded = self.recorded.restated(input.iter().map(input_message));
            (self.chat.context, self.chat.is_whole) = (self.recorded.clone(), true);
        }
        let raw = provider_reply(output);
        let mut usage = read_usage(&raw);
        usage.complete_with(&read_usage(&step.token_usage));
        usage.complete_with(&read_usage(output));
        // A model that counts nothing gives zeros.
        let is_counted = usage.input_tokens.max(usage.output_tokens) > Some(0);
        let call = ModelCall {
            model: json::name(&raw["model"]),
            input_partial: !is_recorded,
            usage: if is_counted { usage } else { Default::default() },
            error: agent_log::cut_short(&raw),
            ..ModelCall::default()
        };
        self.chat.add(draft, place, reply, call)
    }

    fn add_code(
        &mut self,
        draft: &mut Draft,
        place: &Place,
        reply: Option<usize>,
        step: &Step,
        code: &str,
    ) {
        let said = [step.observations.as_deref(), step.error()];
        let answer = said.into_iter().flatten().collect::<Vec<_>>().join("\n");
        let mut call = ToolCall {
            tool: INTERPRETER.into(),
            args: serde_json::json!({ "code": code }),
            ..ToolCall::default()
        };
        if said.iter().any(Option::is_some) {
            call.set_answer(answer.as_str().into(), Some(step.error().is_some()));
        }
        agent_log::add_command(draft, &self.chat, place, reply, call);
        self.chat.context.push(ChatMessage::new(Role::User, answer));
    }

    /// A step has one error, or one text that joins the answers with line breaks in order of id.
    fn answer(&mut self, draft: &mut Draft, place: &Place, step: &Step, requests: &[ToolRequest]) {
        let mut requests: Vec<_> = requests.iter().collect();
        let output = Some(&step.action_output).filter(|it| !it.is_null()).map(json::display);
        let answers: Vec<&str> = match (step.error(), step.observations.as_deref()) {
            (Some(error), _) => {
                requests.sort_by_key(|request| std::cmp::Reverse(mentions(error, request)));
                vec![error]
            }
            (None, Some(all)) if all.lines().count() == requests.len() => {
                requests.sort_by_key(|request| &request.id);
                all.lines().collect()
            }
            (None, all) => all.or(output.as_deref()).into_iter().collect(),
        };
        let failure = step.error().map(|_| match text(&step.error["type"]) {
            "AgentToolCallError" => ErrorKind::Invalid,
            _ => ErrorKind::Failed,
        });
        let untimed = Place { time: None, ..place.clone() };
        for (request, words) in requests.into_iter().zip(answers) {
            let mut answer = ChatMessage::tool_result(&request.id, words);
            answer.is_error = failure.map(|_| true);
            let position = self.chat.add(draft, &untimed, answer, ModelCall::default());
            agent_log::fail(draft, position, failure);
        }
    }

    fn finish(&mut self, draft: &mut Draft, status: EndStatus, why: &str, at: Option<Timestamp>) {
        self.end = Some(draft.push(Event::new("end", agent_log::ending(status, why)).at(at)));
    }
}

impl Step {
    fn times(&self) -> (Option<Timestamp>, Option<Timestamp>) {
        let own = (self.start_time.0, self.end_time.0);
        self.timing.as_ref().map_or(own, |timing| (timing.start_time.0, timing.end_time.0))
    }

    fn error(&self) -> Option<&str> {
        self.error["message"].as_str().or(self.error.as_str())
    }

    /// Whether the model was never asked, as in a step that was interrupted.
    fn is_empty(&self) -> bool {
        let parts = [&self.model_output_message, &self.model_output, &self.error];
        self.tool_calls.is_empty() && parts.iter().all(|part| part.is_null())
    }
}

/// Early versions keep the provider's reply as an object that is saved as its Python text.
fn provider_reply(output: &Value) -> Cow<'_, Value> {
    static FIELDS: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let model = r"created=\d+, model='([^']+)'";
        let usage = r"Usage\(completion_tokens=(\d+), prompt_tokens=(\d+)";
        Regex::new(&format!("{model}(?:.*{usage})?")).ok()
    });
    let printed = output.as_str().or(output["raw"].as_str());
    let Some(found) = printed.and_then(|printed| FIELDS.as_ref()?.captures(printed)) else {
        return Cow::Borrowed(&output["raw"]);
    };
    let [model, output, input] = [1, 2, 3].map(|group| found.get(group).map(|it| it.as_str()));
    let usage = serde_json::json!({"input_tokens": input, "output_tokens": output});
    Cow::Owned(serde_json::json!({"model": model, "usage": usage}))
}

fn is_final_answer(line: &str) -> bool {
    line.starts_with("final_answer(")
}

/// How many of a call's name and arguments an error quotes.
fn mentions(error: &str, request: &ToolRequest) -> usize {
    let args = request.args();
    let values = args.as_object().into_iter().flat_map(|args| args.values().map(json::display));
    values.chain([request.name.as_str().into()]).filter(|it| error.contains(&**it)).count()
}

fn reply_of(message: &Value) -> ChatMessage {
    let reply = serde_json::json!({
        "role": "assistant",
        "content": message["content"],
        "tool_calls": message["tool_calls"],
        "reasoning_content": message["raw"]["choices"][0]["message"]["reasoning_content"],
    });
    let empty = || ChatMessage { role: Role::Assistant, ..ChatMessage::default() };
    read_messages(&reply).pop().unwrap_or_else(empty)
}

/// smolagents has two roles of its own, which it changes to these before it sends them.
fn input_message(message: &Value) -> Message {
    let name = text(&message["role"]).trim_start_matches("MessageRole.").to_ascii_lowercase();
    let role = match name.as_str() {
        "tool-call" | "tool_call" => Role::Assistant,
        name => Role::parse(name).unwrap_or_default(),
    };
    let content = agent_log::message(role, &message["content"]).content;
    ChatMessage { role, content, ..ChatMessage::default() }.into()
}
