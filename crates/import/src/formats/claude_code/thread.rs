//! One agent's side of a Claude Code log.

use std::collections::VecDeque;

use loopscope_trace::{
    AgentMessage, Body, ChatMessage, Compaction, Content, Context, ErrorKind, Event, Message,
    ModelCall, Notice, Part, Role, USER, Usage, json,
};
use loopscope_wire::read_content;
use serde_json::{Value, json};

use super::line::{self, Line};
use super::originals::Originals;
use super::{usage, wording};
use crate::Draft;
use crate::agent_log::{self, INTERRUPT, OBSERVATION};
use crate::borrowed::Loose;
use crate::conversation::{Conversation, Place};
use crate::fields::{dollars, field, text};

/// How many of the latest replies can still get more blocks, and how many lines back a user can
/// rewind.
const OPEN_REPLIES: usize = 4;
const REWIND_LINES: usize = 2048;

pub(super) struct Thread {
    conversation: Conversation,
    /// The position and the list of blocks of the latest replies.
    replies: VecDeque<(usize, Value)>,
    lines: VecDeque<PastLine>,
    /// How many prompts and replies the thread has had.
    steps: usize,
    /// Whether any line has had a `parentUuid`. If so, a null one means a fresh start.
    is_linked: bool,
    /// The compaction that waits for its summary.
    compaction: Option<usize>,
    /// The messages that stay in the context after that summary.
    preserved: Vec<Message>,
    was_denied: bool,
    is_warm_up: bool,
    originals: Originals,
    /// The sum of the usage on each reply's first line.
    pub used: Usage,
    /// The purpose of a model call that Claude Code made since the last reply and did not log.
    unlogged: Option<&'static str>,
}

/// The conversation as it stood after a line.
struct PastLine {
    uuid: String,
    context: Context,
    steps: usize,
}

impl Thread {
    pub fn new(agent: &str, parent: Option<&str>) -> Self {
        let mut conversation = Conversation::new(agent);
        conversation.parent_agent = parent.map(str::to_owned);
        Self {
            conversation,
            replies: VecDeque::new(),
            lines: VecDeque::new(),
            steps: 0,
            is_linked: false,
            compaction: None,
            preserved: Vec::new(),
            was_denied: false,
            is_warm_up: false,
            originals: Originals::default(),
            used: Usage::default(),
            unlogged: None,
        }
    }

    pub fn warm_up(agent: &str, parent: Option<&str>) -> Self {
        Self { is_warm_up: true, ..Self::new(agent, parent) }
    }

    /// Each line holds one block of a reply, with the usage so far.
    pub fn add_reply(
        &mut self,
        draft: &mut Draft,
        place: &Place,
        line: &Line,
        mut message: line::Message,
    ) {
        let blocks = match message.content.take() {
            Value::Array(blocks) => blocks,
            Value::Null => Vec::new(),
            text => vec![json!({"type": "text", "text": json::display(&text)})],
        };
        let (message, id) = (&message, message.id.name().unwrap_or_else(|| place.id.clone()));
        let reply = Place { id, ..*place };
        match draft.position(&reply.id) {
            Some(position) => self.add_piece(draft, &reply, position, blocks, message),
            None if message.model.text() == "<synthetic>" => {
                let is_error = matches!(line.is_api_error_message, Loose::Flag(true));
                let kind = if is_error { "api_error" } else { "program" };
                let notice = Notice::new(kind, reply_of(&blocks.into()).text());
                draft.push(self.conversation.event(&reply, notice));
            }
            None => {
                let (blocks, mut usage) = (Value::Array(blocks), usage::of_message(message));
                self.used += usage.with_side_calls();
                usage.side_calls.extend(self.unlogged.take().map(usage::unlogged));
                let call = ModelCall {
                    model: message.model.name(),
                    usage,
                    cost_usd: dollars(&line.cost_usd.value()),
                    error: message.cut_short(),
                    ..ModelCall::default()
                };
                let position = self.conversation.add(draft, &reply, reply_of(&blocks), call);
                if let Some(call) = agent_log::model_call_at(draft, position) {
                    call.usage.output_partial = usage::is_output_partial(call, message);
                }
                self.replies.extend(position.map(|position| (position, blocks)));
                self.replies.drain(..self.replies.len().saturating_sub(OPEN_REPLIES));
                (self.steps, self.was_denied) = (self.steps + 1, false);
            }
        }
        self.remember(place, line);
    }

    fn add_piece(
        &mut self,
        draft: &mut Draft,
        place: &Place,
        position: usize,
        blocks: Vec<Value>,
        message: &line::Message,
    ) {
        let mut has_changed = false;
        if let Some((_, whole)) = self.replies.iter_mut().find(|(open, _)| *open == position)
            && let Value::Array(known) = whole
        {
            let changes = blocks.into_iter().map(|block| merge_block(known, block));
            has_changed = changes.filter(|&is_change| is_change).count() > 0;
            if has_changed {
                self.conversation.revise_reply(draft, place, position, reply_of(whole));
            }
        }
        let Some(known) = draft.get(position).and_then(Event::model_call) else { return };
        let mut call = ModelCall { usage: usage::of_message(message), ..known.clone() };
        if call.usage.output_tokens < known.usage.output_tokens {
            call.usage = known.usage.clone();
        } else {
            let unlogged = known.usage.side_calls.iter().filter(|it| it.usage.is_unknown());
            call.usage.side_calls.extend(unlogged.cloned());
        }
        // A line that is written again says nothing new about whether the count is final.
        call.usage.output_partial =
            (has_changed || known.usage.output_partial) && usage::is_output_partial(&call, message);
        if call.usage != known.usage
            && let Some(known) = agent_log::model_call_at(draft, Some(position))
        {
            known.usage = call.usage;
        }
        if let Some(error) = message.cut_short()
            && let Some(known) = agent_log::model_call_at(draft, Some(position))
        {
            known.error = Some(error);
        }
    }

    /// A `user` line holds a person's words, tools' answers, or text from the program.
    pub fn add_input(&mut self, draft: &mut Draft, place: &Place, line: &Line, content: &Value) {
        for message in read_content(Role::User, content) {
            if message.role == Role::Tool {
                self.add_answer(draft, place, message, line.original_file());
            } else if line.is_compact_summary.is_set() {
                self.add_summary(draft, place, message);
            } else {
                self.rewind(line);
                let is_typed = !line.is_meta.is_set() && !self.is_warm_up;
                self.add_words(draft, place, is_typed, message);
            }
        }
        self.remember(place, line);
    }

    fn add_answer(
        &mut self,
        draft: &mut Draft,
        place: &Place,
        mut answer: ChatMessage,
        original_file: Option<&str>,
    ) {
        // The flag is left out where a call succeeded.
        let failed = *answer.is_error.get_or_insert(false);
        let is_denial = failed && wording::is_denial(&answer.text());
        let position = self.conversation.add(draft, place, answer, ModelCall::default());
        if let Some(call) = agent_log::tool_call_at(draft, position.filter(|_| is_denial)) {
            (call.error_kind, self.was_denied) = (Some(ErrorKind::Denied), true);
        }
        if let Some(call) = agent_log::tool_call_at(draft, position) {
            self.originals.add_to(call, original_file);
        }
        // These tools call a model themselves.
        match position.and_then(|it| draft.get(it)?.tool_call()).filter(|_| !failed) {
            Some(call) if call.tool == "WebSearch" => self.unlogged = Some("web_search"),
            Some(call) if call.tool == "WebFetch" => self.unlogged = Some("web_fetch"),
            _ => {}
        }
    }

    fn add_summary(&mut self, draft: &mut Draft, place: &Place, summary: ChatMessage) {
        let position = self.compaction.take().unwrap_or_else(|| {
            self.conversation.context = Context::default();
            draft.push(self.conversation.event(place, Compaction::default()))
        });
        if let Some(Body::Compaction(compaction)) = draft.edit(position).map(|it| &mut it.body) {
            compaction.summary = Some(summary.text().into());
        }
        self.conversation.context.push(summary);
        self.preserved.drain(..).for_each(|message| self.conversation.context.push(message));
        self.unlogged = Some("compaction");
    }

    fn add_words(&mut self, draft: &mut Draft, place: &Place, is_typed: bool, words: ChatMessage) {
        let typed = typed_text(&words).filter(|_| is_typed);
        let text = typed.clone().unwrap_or_else(|| words.text().into());
        let intent = match &typed {
            None => Some(OBSERVATION),
            // The denied call is the escalation, and this would count it again.
            Some(text) if self.was_denied && wording::is_about_tool_use(text) => Some(OBSERVATION),
            Some(text) if wording::is_interruption(text) => Some(INTERRUPT),
            Some(_) => None,
        };
        // What a subagent is asked is not the task of the run.
        if intent.is_none() && self.conversation.parent_agent.is_none() {
            draft.header.task.get_or_insert_with(|| text.clone());
        }
        let said = AgentMessage {
            to: Some(self.conversation.agent.as_str().into()),
            intent: intent.map(str::to_owned),
            ..AgentMessage::new(text)
        };
        let parent = self.conversation.parent_agent.as_deref().filter(|_| intent.is_none());
        let event = self.conversation.event(place, said).by(parent.unwrap_or(USER));
        draft.push(Event { parent_agent: None, ..event });
        self.conversation.context.push(words);
        self.steps += 1;
    }

    /// If a prompt's parent is not the last line, the user has rewound, and the context goes back
    /// to that line.
    fn rewind(&mut self, line: &Line) {
        match &line.parent_uuid {
            Loose::Null if self.is_linked => self.conversation.context = Context::default(),
            Loose::Text(parent) => {
                let past = self.lines.iter().rev().find(|past| past.uuid == *parent);
                if let Some(past) = past.filter(|past| past.steps < self.steps) {
                    self.conversation.context = past.context.clone();
                }
            }
            _ => {}
        }
    }

    pub fn add_aside(&mut self, draft: &mut Draft, place: &Place, line: &Line) {
        if line.subtype.text() == "compact_boundary" {
            let counts = &*match &line.compact_metadata {
                Loose::Absent => line.printed_compact_metadata.value(),
                logged => logged.value(),
            };
            let count = |keys: [&str; 2]| keys.iter().find_map(|key| json::count(&counts[key]));
            let compaction = Compaction {
                tokens_before: count(["preTokens", "pre_tokens"]),
                tokens_after: count(["postTokens", "post_tokens"]),
                summary: None,
            };
            self.compaction = Some(draft.push(self.conversation.event(place, compaction)));
            self.preserved = self.preserved_by(counts).unwrap_or_default();
            self.conversation.context = Context::default();
        }
        // What is typed during a turn reaches the model with the next tool's answer.
        if let Some(queued) = &line.attachment.0
            && queued.r#type.text() == "queued_command"
        {
            let is_typed = matches!(queued.command_mode.text(), "" | "prompt")
                && matches!(text(&queued.origin["kind"]), "" | "human")
                && !queued.is_meta.is_set();
            self.add_words(draft, place, is_typed, agent_log::message(Role::User, &queued.prompt));
        }
        self.remember(place, line);
    }

    /// The latest messages, where a compaction says that it keeps them as they are.
    fn preserved_by(&self, compaction: &Value) -> Option<Vec<Message>> {
        let listed = &field(compaction, &["preservedMessages", "preserved_messages"])["uuids"];
        let segment = field(compaction, &["preservedSegment", "preserved_segment"]);
        let first = listed[0].as_str().or(field(segment, &["headUuid", "head_uuid"]).as_str())?;
        let first = self.lines.iter().rev().find(|past| past.uuid == first)?;
        Some(self.conversation.context_from(&first.context))
    }

    fn remember(&mut self, place: &Place, line: &Line) {
        self.is_linked |= line.parent_uuid.as_str().is_some();
        if self.lines.len() == REWIND_LINES {
            self.lines.pop_front();
        }
        let (uuid, context) = (place.id.clone(), self.conversation.context.clone());
        self.lines.push_back(PastLine { uuid, context, steps: self.steps });
    }
}

fn reply_of(blocks: &Value) -> ChatMessage {
    let reply = read_content(Role::Assistant, blocks).pop();
    ChatMessage { role: Role::Assistant, ..reply.unwrap_or_default() }
}

/// Adds a block to a reply, or replaces its earlier version. Returns whether the reply changed.
fn merge_block(blocks: &mut Vec<Value>, block: Value) -> bool {
    if blocks.contains(&block) {
        return false;
    }
    let is_earlier_version = |known: &&mut Value| {
        let texts = known["text"].as_str().zip(block["text"].as_str());
        (block["id"].is_string() && known["id"] == block["id"])
            || texts.is_some_and(|(known, text)| text.starts_with(known))
    };
    match blocks.iter_mut().find(is_earlier_version) {
        Some(known) => *known = block,
        None => blocks.push(block),
    }
    true
}

/// What the person wrote, without what the program put around it. An image alone is empty text.
fn typed_text(message: &ChatMessage) -> Option<String> {
    let texts: Vec<&str> = match &message.content {
        Some(Content::Text(text)) => vec![text],
        Some(Content::Parts(parts)) => parts.iter().filter_map(Part::as_text).collect(),
        None => Vec::new(),
    };
    let typed: Vec<_> = texts.iter().copied().filter(|it| !wording::is_from_program(it)).collect();
    (texts.is_empty() || !typed.is_empty()).then(|| typed.join("\n"))
}
