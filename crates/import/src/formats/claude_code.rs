//! Claude Code's session logs, and the logs of its subagents.
//!
//! Each line names the line before it. The main thread and each subagent is one conversation.

mod line;
mod originals;
mod thread;
mod usage;
mod wording;

use std::borrow::Cow;
use std::path::Path;

use foldhash::HashMap;
use loopscope_trace::{EscalationSource, Event, Usage, json};
use serde_json::{Value, json};

use self::line::Line;
use self::thread::Thread;
use super::{Format, Reader, qwen_code};
use crate::agent_log::headline;
use crate::borrowed::{IfObject, Loose};
use crate::conversation::{Place, SubagentNames};
use crate::counts::Use;
use crate::draft::Drafts;
use crate::fields::{doubts, is_uuid, list, text};
use crate::repeats::Repeats;
use crate::{Draft, SubagentLink};

pub(super) const FORMAT: Format = Format { name: "claude-code", recognises, reader };

const MAIN_AGENT: &str = "claude";
/// The name, and the tag, of the agents that only fill the prompt cache.
pub const WARM_UP: &str = "warm-up";
const NEEDS_TYPE: &str = "a line of a Claude Code log needs a `type`";
/// Settings, notes for the person and the program's bookkeeping. Attachments are what the program
/// adds to a prompt, which is why inputs are marked partial.
const SKIPPED: &str = "system system/* attachment attachment/* progress queue-operation \
    file-history-* attribution-snapshot api-request* call-started cost-state last-prompt tag mode \
    permission-mode agent-name agent-color agent-setting task-summary pr-link worktree-state \
    relocated history-suppression speculation-accept content-replacement marble-origami-* \
    atis-latch tools-used session-owner bridge-session frame-link artifact-* \
    result/* stream_event tool_progress tool_use_summary rate_limit_event auth_status \
    prompt_suggestion keep_alive control_*";

/// Whether only Claude Code writes such a line.
pub(super) fn is_certain(record: &Value) -> bool {
    matches!(text(&record["type"]), "user" | "assistant")
        && ["uuid", "sessionId", "userType"].into_iter().all(|key| record[key].is_string())
        && record["isSidechain"].is_boolean()
        && record["message"].get("content").is_some()
}

fn recognises(records: &[Value]) -> bool {
    let is_line = |record: &Value| {
        let has = |key: &str| record.get(key).is_some();
        match record["type"].as_str() {
            Some("user" | "assistant") => {
                record["message"].get("content").is_some()
                    && ["uuid", "sessionId", "session_id"].into_iter().any(has)
            }
            Some("summary") => has("leafUuid"),
            Some("file-history-snapshot") => has("messageId"),
            Some("queue-operation" | "permission-mode" | "last-prompt") => has("sessionId"),
            Some("ai-title" | "custom-title" | "agent-name") => has("sessionId"),
            Some("api-request-route" | "call-started") => has("sessionId"),
            Some(_) => has("sessionId") && has("parentUuid") && !has("message"),
            // The `.meta.json` beside a subagent's log, which holds no events.
            None => records.len() == 1 && record["agentType"].is_string() && !has("messages"),
        }
    };
    // Qwen Code took over the names of these fields.
    records.iter().any(is_line) && !qwen_code::recognises(records)
}

fn reader(path: &Path) -> Box<dyn Reader> {
    let name = path.file_name().and_then(|name| name.to_str()?.split('.').next());
    let file_session = name.filter(|name| is_uuid(name)).map(str::to_owned);
    Box::new(ClaudeCode { file_session, ..ClaudeCode::default() })
}

#[derive(Default)]
struct ClaudeCode {
    /// A resumed session begins with lines that carry the id of the one before it, so the file's
    /// name is the better witness.
    file_session: Option<String>,
    threads: HashMap<String, Thread>,
    /// The subagent that each line belongs to, in versions that give subagents no id.
    sidechain_of: HashMap<String, String>,
    sidechains: usize,
    /// What the calls that start subagents call them, by the call's id and by its prompt.
    descriptions: HashMap<String, String>,
    names: SubagentNames,
    repeats: Repeats,
    /// Titles of past conversations by their last line, which may or may not be in this file.
    summaries: HashMap<String, String>,
    title: Option<(Title, String)>,
    has_run: bool,
    results: usage::Results,
}

/// Where a run's name comes from, weakest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Title {
    Prompt,
    Generated,
    Chosen,
}

impl Reader for ClaudeCode {
    fn edits_only_recent_events(&self) -> bool {
        true
    }

    fn read_text(&mut self, text: &str, drafts: &mut Drafts) -> Option<Result<(), String>> {
        let IfObject(line) = serde_json::from_str(text).ok()?;
        Some(self.read_line(&mut line?, drafts))
    }

    /// A line that had to be repaired, or that has a field twice.
    fn read(&mut self, line: Value, drafts: &mut Drafts) -> Result<(), String> {
        self.read_text(&line.to_string(), drafts).unwrap_or_else(|| Err(NEEDS_TYPE.into()))
    }
}

impl ClaudeCode {
    fn read_line(&mut self, line: &mut Line, drafts: &mut Drafts) -> Result<(), String> {
        let is_type = |known: &&str| line.r#type.text().trim().eq_ignore_ascii_case(known);
        if let Some(known) = ["user", "assistant"].into_iter().find(is_type) {
            line.r#type = Loose::Text(known.into());
        }
        drafts.set_kind(line.r#type.text());
        let (place, message) = (line.place(), line.message.0.as_ref());
        let odd_time = place.time.map_or_else(|| line.timestamp.value(), |_| Cow::default());
        let usage = message.map_or(&Value::Null, |it| &it.usage);
        doubts(usage, &odd_time).for_each(|it| drafts.report(it));
        let has_role = message.is_some_and(|it| it.role.as_str().is_some());
        let is_read = match line.r#type.as_str() {
            Some("user" | "assistant") if message.is_some() => {
                if !self.read_message(line, &place, drafts.run("")) {
                    return drafts.skip_repeat();
                }
                true
            }
            Some(kind @ ("user" | "assistant")) => {
                return Err(format!("a `{kind}` line needs a `message` object"));
            }
            // Copies of what was sent to the API, which the conversation's own lines repeat.
            Some(kind) if kind.starts_with("api-request") => false,
            Some(kind) if has_role && line.uuid.as_str().is_some() => {
                return Err(format!(
                    "a message's `type` should be `user` or `assistant`, not {kind:.40}"
                ));
            }
            Some("summary") => {
                self.summaries.extend(line.leaf_uuid.name().zip(line.summary.name()));
                true
            }
            Some("ai-title") => {
                self.offer_title(Title::Generated, line.ai_title.name());
                true
            }
            Some("custom-title") => {
                self.offer_title(Title::Chosen, line.custom_title.name());
                true
            }
            Some(_) => self.has_run && self.read_aside(line, &place, drafts.run("")),
            None if line.agent_type.as_str().is_some() => false,
            None => return Err(NEEDS_TYPE.into()),
        };
        let kind = line.kind();
        drafts.count(Use::of(is_read, &kind, SKIPPED), &kind);
        if self.has_run {
            let (name, title) = (&mut drafts.run("").header.name, self.title.as_ref());
            if name.as_ref() != title.map(|(_, title)| title) {
                *name = title.map(|(_, title)| title.clone());
            }
        }
        Ok(())
    }

    /// Returns whether the line may say something new.
    fn read_message(&mut self, line: &mut Line, place: &Place, draft: &mut Draft) -> bool {
        if !std::mem::replace(&mut self.has_run, true) {
            self.describe_run(line, draft);
        }
        let is_repeat = !place.id.is_empty() && self.repeats.is_repeat(&place.id);
        let is_reply = line.r#type.text() == "assistant";
        self.note_subagents(line);
        let thread = self.thread(line);
        let message = line.message.0.take().unwrap_or_default();
        if is_reply {
            thread.add_reply(draft, place, line, message);
        } else if !is_repeat {
            thread.add_input(draft, place, line, &message.content);
        }
        if self.title.is_none() {
            self.offer_title(Title::Prompt, draft.header.task.as_deref().map(headline));
        }
        if let Some(summary) = self.summaries.remove(&place.id) {
            self.offer_title(Title::Generated, Some(summary));
        }
        is_reply || !is_repeat
    }

    fn note_subagents(&mut self, line: &Line) {
        let is_spawn = |block: &&Value| matches!(text(json::get(block, "name")), "Task" | "Agent");
        for call in line.message.0.iter().flat_map(|it| list(&it.content)).filter(is_spawn) {
            let Some(description) = json::name(&call["input"]["description"]) else { continue };
            let keys = [json::name(&call["id"]), wording::hint(text(&call["input"]["prompt"]))];
            self.descriptions
                .extend(keys.into_iter().flatten().map(|key| (key, description.clone())));
        }
    }

    /// Takes a line that is no message: a hook's report, a compaction, a progress note. Returns
    /// whether it gave an event.
    fn read_aside(&mut self, line: &Line, place: &Place, draft: &mut Draft) -> bool {
        let before = draft.len();
        if line.r#type.text() == "result" {
            let (mut of_main, mut of_subagents) = (Usage::default(), Usage::default());
            for (agent, thread) in &self.threads {
                let sum = if agent == MAIN_AGENT { &mut of_main } else { &mut of_subagents };
                *sum += thread.used.clone();
            }
            draft.push(Event::new("end", self.results.end(line, of_main, of_subagents)));
        } else if !place.id.is_empty() && !self.repeats.is_repeat(&place.id) {
            self.thread(line).add_aside(draft, place, line);
        }
        draft.len() > before
    }

    fn describe_run(&mut self, line: &Line, draft: &mut Draft) {
        let session = line.session_id.name().or_else(|| line.printed_session_id.name());
        let header = &mut draft.header;
        header.escalations = EscalationSource::Derived;
        header.time = line.timestamp.time();
        header.environment = Some(json!({
            "claude_code": line.version.value(), "cwd": line.cwd.value(),
            "git_branch": line.git_branch.value(),
        }));
        let Some(agent) = line.agent_id.name().filter(|_| line.is_sidechain.is_set()) else {
            draft.declared_id = self.file_session.clone().or(session);
            return;
        };
        // Ids of subagents are short, and distinct only within a session.
        let suffix = session.as_ref().map(|id| format!("-{id:.8}")).unwrap_or_default();
        draft.declared_id = Some(format!("agent-{agent}{suffix}"));
        if wording::is_warm_up(line) {
            draft.header.tags.push(WARM_UP.into());
            self.offer_title(Title::Generated, Some("Warm-up".into()));
        }
        let prompt = wording::opening_prompt(line).filter(|_| !wording::is_warm_up(line));
        let spawn_hints = prompt.into_iter().chain([agent]).collect();
        draft.subagent_of = session.map(|parent| SubagentLink { parent, spawn_hints });
    }

    fn offer_title(&mut self, kind: Title, title: Option<String>) {
        if self.title.as_ref().is_none_or(|(known, _)| kind >= *known) {
            self.title = title.map(|title| (kind, title)).or(self.title.take());
        }
    }

    fn thread(&mut self, line: &Line) -> &mut Thread {
        let agent = match (line.agent_id.name(), line.parent_tool_use_id.name()) {
            (_, Some(call)) => format!("agent-{call}"),
            _ if !line.is_sidechain.is_set() => MAIN_AGENT.to_owned(),
            (Some(id), _) => format!("agent-{id}"),
            (None, _) => self.sidechain(line),
        };
        // A subagent's own log has no main thread, and there the subagent is the top-level agent.
        let is_subagent = agent != MAIN_AGENT && self.threads.contains_key(MAIN_AGENT);
        let parent = is_subagent.then_some(MAIN_AGENT);
        self.threads.entry(agent).or_insert_with_key(|agent| {
            if agent != MAIN_AGENT && wording::is_warm_up(line) {
                return Thread::warm_up(WARM_UP, parent);
            }
            let keys = [line.parent_tool_use_id.name(), wording::opening_prompt(line)];
            let description = keys.iter().flatten().find_map(|key| self.descriptions.get(key));
            match description.filter(|_| is_subagent) {
                Some(description) => {
                    Thread::new(&self.names.claim(description, MAIN_AGENT), parent)
                }
                None => Thread::new(agent, parent),
            }
        })
    }

    fn sidechain(&mut self, line: &Line) -> String {
        let known = [&line.uuid, &line.parent_uuid, &line.logical_parent_uuid].into_iter();
        let known = known.filter_map(|id| self.sidechain_of.get(id.as_str()?)).next();
        let agent = known.cloned().unwrap_or_else(|| {
            self.sidechains += 1;
            format!("subagent-{}", self.sidechains)
        });
        self.sidechain_of.extend(line.uuid.name().map(|uuid| (uuid, agent.clone())));
        agent
    }
}
