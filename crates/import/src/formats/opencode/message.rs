//! One of opencode's messages, as events. A reply's parts hold its tools' answers too.

use loopscope_trace::{
    ChatMessage, Compaction, Context, ModelCall, Reasoning, ReportedTokens, Role, Timestamp,
    ToolRequest, Usage, json,
};
use loopscope_wire::CutShort;
use serde::Deserialize;
use serde_json::Value;

use crate::Draft;
use crate::agent_log;
use crate::conversation::{Conversation, Place, ToolStatus};
use crate::counts::{Use, nested};
use crate::fields::{dollars, field, text};
use crate::typed::{Flag, Text, Time, or_default};

pub(super) const COUNTS: [&str; 3] = ["input", "output", "reasoning"];
/// Changes of settings, and parts that mark a step or name what was attached or saved.
const SKIPPED: &str = "agent-switched model-switched part/step-start part/snapshot part/patch \
    part/file part/agent part/subtask part/retry part/compaction";

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Message {
    pub info: Info,
    #[serde(deserialize_with = "or_default")]
    pub parts: Vec<Part>,
}

/// What is said of a message, or of a session.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Info {
    pub id: Text,
    #[serde(rename = "sessionID")]
    pub session: Text,
    #[serde(rename = "parentID")]
    pub parent: Text,
    pub title: Text,
    pub directory: Text,
    pub role: Text,
    #[serde(deserialize_with = "or_default")]
    pub time: Times,
    #[serde(rename = "modelID")]
    pub model_id: Text,
    pub model: Value,
    pub tokens: Value,
    pub cost: Value,
    pub finish: Text,
    pub error: Value,
    /// True for the reply that is a compaction's summary. In version 2, the summary itself.
    pub summary: Value,
    /// In version 2, the words of a message that is no reply.
    pub text: Text,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub(super) struct Times {
    #[serde(alias = "start")]
    pub created: Time,
    #[serde(alias = "end")]
    pub completed: Time,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Part {
    r#type: Text,
    id: Text,
    #[serde(rename = "messageID")]
    pub message: Text,
    text: Text,
    synthetic: Flag,
    ignored: Flag,
    #[serde(alias = "name")]
    tool: Text,
    #[serde(rename = "callID")]
    call_id: Text,
    #[serde(deserialize_with = "or_default")]
    state: ToolState,
    #[serde(deserialize_with = "or_default")]
    time: Times,
    /// A command's exit code, as the database's reader keeps it.
    exit: Value,
    reason: Text,
    tokens: Value,
    cost: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ToolState {
    status: Text,
    input: Value,
    output: Text,
    content: Value,
    error: Value,
    metadata: Value,
    structured: Value,
    #[serde(deserialize_with = "or_default")]
    time: Times,
}

impl Message {
    pub fn count(&self, draft: &mut Draft) {
        let role = &*self.info.role;
        let is_read = matches!(role, "user" | "synthetic" | "assistant" | "compaction");
        draft.count(Use::of(is_read, role, SKIPPED), role);
        self.parts.iter().for_each(|part| part.count(draft));
    }

    pub fn add_to(&self, draft: &mut Draft, chat: &mut Conversation) -> Result<(), String> {
        let Self { info, parts } = self;
        let place = Place { id: info.id.0.clone(), time: info.time.created.0, source_index: None };
        match &*info.role {
            "user" | "synthetic" => {
                let said = parts.iter().filter(|it| &*it.r#type == "text" && !it.ignored.0);
                let given = joined(said.clone().map(|it| &it.text).chain([&info.text]));
                let typed = joined(
                    said.filter(|it| !it.synthetic.0).map(|it| &it.text).chain([&info.text]),
                );
                if !typed.is_empty() && &*info.role == "user" {
                    chat.ask(draft, &place, &typed);
                    chat.context.push(ChatMessage::new(Role::User, given));
                } else if !given.is_empty() {
                    chat.observe(draft, &place, ChatMessage::new(Role::User, given));
                }
            }
            "assistant" => self.add_reply(draft, chat, &place),
            "compaction" => compact(draft, chat, &place, text(&info.summary)),
            "" => return Err("a message of opencode needs a `role`".into()),
            _ => {}
        }
        Ok(())
    }

    /// Each step is one model call. Today's replies have one, and earlier ones had many.
    fn add_reply(&self, draft: &mut Draft, chat: &mut Conversation, place: &Place) {
        let info = &self.info;
        let is_finish = |part: &Part| &*part.r#type == "step-finish";
        let is_step = |parts: &&[Part]| {
            parts
                .iter()
                .any(|it| is_finish(it) || matches!(&*it.r#type, "text" | "reasoning" | "tool"))
        };
        let mut steps: Vec<_> = self.parts.split_inclusive(is_finish).filter(is_step).collect();
        if steps.is_empty() {
            steps.push(&[]);
        }
        let error = Some(&info.error).filter(|it| !it.is_null()).map(cause);
        for (number, parts) in steps.iter().enumerate() {
            let is_last = number + 1 == steps.len();
            let (tokens, cost, reason) = match parts.last().filter(|it| is_finish(it)) {
                Some(finish) if !finish.tokens.is_null() => {
                    (&finish.tokens, &finish.cost, &finish.reason)
                }
                _ if steps.len() == 1 => (&info.tokens, &info.cost, &info.finish),
                _ => (&Value::Null, &Value::Null, &info.finish),
            };
            let cut_short = || CutShort::named(reason).map(|why| why.to_string());
            let call = ModelCall {
                model: info
                    .model_id
                    .given()
                    .or_else(|| json::name(field(&info.model, &["id", "modelID"]))),
                usage: usage(tokens),
                cost_usd: dollars(cost),
                error: error.clone().filter(|_| is_last).or_else(cut_short),
                ..ModelCall::default()
            };
            let place = match number {
                0 => place.clone(),
                _ => Place {
                    time: agent_log::latest_time(draft),
                    ..place.beside(&number.to_string())
                },
            };
            add_step(draft, chat, &place, parts, info.time.completed.0.filter(|_| is_last), call);
        }
        let after = |name| Place { time: info.time.completed.0, ..place.beside(name) };
        if info.error["name"] == "MessageAbortedError" {
            chat.interrupt(draft, &after("stop"), "The reply was stopped.");
        } else if info.summary == true && error.is_none() {
            let summary = chat.context.last().map(|it| it.text().into_owned()).unwrap_or_default();
            compact(draft, chat, &after("compaction"), &summary);
        }
    }
}

fn add_step(
    draft: &mut Draft,
    chat: &mut Conversation,
    place: &Place,
    parts: &[Part],
    ended: Option<Timestamp>,
    call: ModelCall,
) {
    let of_kind = |kind: &'static str| parts.iter().filter(move |it| &*it.r#type == kind);
    let mut reply = ChatMessage::new(Role::Assistant, joined(of_kind("text").map(|it| &it.text)));
    let thoughts = of_kind("reasoning").filter_map(|it| it.text.given());
    reply.reasoning = thoughts.map(|text| Reasoning { text, ..Reasoning::default() }).collect();
    reply.tool_calls = of_kind("tool").map(Part::request).collect();
    // A step's own end comes only after its tools have run.
    let ended = of_kind("tool").filter_map(|it| it.times().created.0).min().or(ended);
    let replied = Place { time: ended.or(place.time), ..place.clone() };
    chat.reply(draft, &replied, place.time.filter(|_| ended.is_some()), reply, call);
    for tool in of_kind("tool").filter(|it| matches!(&*it.state.status, "completed" | "error")) {
        let ((answer, status), times) = (tool.answer(), tool.times());
        let position = chat.answer(draft, &place.beside("answer"), answer, status);
        agent_log::set_span(draft, position, times.created.0, times.completed.0);
    }
}

impl Part {
    pub fn count(&self, draft: &mut Draft) {
        let is_read = matches!(&*self.r#type, "text" | "reasoning" | "tool" | "step-finish");
        let kind = nested("part", &self.r#type);
        draft.count(Use::of(is_read, &kind, SKIPPED), &kind);
    }

    fn times(&self) -> Times {
        if self.state.time.created.0.is_some() { self.state.time } else { self.time }
    }

    fn request(&self) -> ToolRequest {
        let input = &self.state.input;
        ToolRequest {
            id: self.call_id.given().unwrap_or(self.id.0.clone()),
            name: self.tool.0.clone(),
            arguments: if input.is_null() { "{}".into() } else { json::display(input).into() },
        }
    }

    fn answer(&self) -> (ChatMessage, ToolStatus) {
        let state = &self.state;
        let exits = [&self.exit, &state.metadata["exit"], &state.structured["exit"]];
        let has_bad_exit = exits.into_iter().find_map(json::number).is_some_and(|code| code != 0.0);
        let (said, status) = if &*state.status == "error" {
            let said = cause(&state.error);
            let refusals = ["The user rejected permission", "The user has specified a rule"];
            let is_denied = refusals.iter().any(|words| format!("{said:.80}").contains(words));
            (said, if is_denied { ToolStatus::Denied } else { ToolStatus::Failed })
        } else {
            let content = || agent_log::message(Role::User, &state.content).text().into_owned();
            (state.output.given().unwrap_or_else(content), ToolStatus::of(has_bad_exit))
        };
        (ChatMessage::tool_result(self.call_id.given().unwrap_or(self.id.0.clone()), said), status)
    }
}

fn compact(draft: &mut Draft, chat: &mut Conversation, place: &Place, summary: &str) {
    let compaction = Compaction { summary: Some(summary.into()), ..Compaction::default() };
    chat.compact(
        draft,
        place,
        compaction,
        Context::from_iter([ChatMessage::new(Role::User, summary)]),
    );
}

fn joined<'a>(texts: impl Iterator<Item = &'a Text>) -> String {
    texts.filter_map(Text::given).collect::<Vec<_>>().join("\n")
}

pub(super) fn cause(error: &Value) -> String {
    let causes = [&error["data"]["message"], &error["message"], &error["name"]];
    causes.into_iter().find_map(json::name).unwrap_or_else(|| json::display(error).into())
}

/// The input leaves the cache out. The output leaves thinking out where there is a total, unless
/// that says otherwise; in earlier versions it includes it.
fn usage(tokens: &Value) -> Usage {
    let [input, output, reasoning] = COUNTS.map(|name| json::count(&tokens[name]));
    agent_log::counted(ReportedTokens {
        input,
        output,
        reasoning,
        cache_read: json::count(&tokens["cache"]["read"]),
        cache_write: json::count(&tokens["cache"]["write"]),
        total: json::count(&tokens["total"]),
        is_cache_beside: true,
        may_hide_thinking: false,
    })
}
