//! Claude Code's session logs, and the logs of its subagents.
//!
//! Each line names the line before it. The main thread and each subagent is one conversation.

mod originals;
mod thread;
mod usage;
mod wording;

use std::path::Path;

use foldhash::HashMap;
use loopscope_trace::{EscalationSource, Event, Timestamp, Usage, json};
use serde_json::{Value, json};

use self::thread::Thread;
use super::{Format, Reader, qwen_code};
use crate::agent_log::headline;
use crate::conversation::{Place, SubagentNames};
use crate::draft::Drafts;
use crate::fields::{doubts, is_uuid, list, text, tidy_type};
use crate::repeats::Repeats;
use crate::{Draft, SubagentLink};

pub(super) const FORMAT: Format = Format { name: "claude-code", recognises, reader };

const MAIN_AGENT: &str = "claude";
/// The name, and the tag, of the agents that only fill the prompt cache.
pub const WARM_UP: &str = "warm-up";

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

    fn read(&mut self, mut line: Value, drafts: &mut Drafts) -> Result<(), String> {
        tidy_type(&mut line, &["user", "assistant"]);
        doubts(&line["message"]["usage"], &line["timestamp"]).for_each(|it| drafts.report(it));
        match line["type"].as_str() {
            Some("user" | "assistant") if line["message"].is_object() => {
                self.read_message(&line, drafts.run(""));
            }
            Some(kind @ ("user" | "assistant")) => {
                return Err(format!("a `{kind}` line needs a `message` object"));
            }
            // Copies of what was sent to the API, which the conversation's own lines repeat.
            Some(kind) if kind.starts_with("api-request") => {}
            Some(kind) if line["message"]["role"].is_string() && line["uuid"].is_string() => {
                return Err(format!(
                    "a message's `type` should be `user` or `assistant`, not {kind:.40}"
                ));
            }
            Some("summary") => {
                let summary = json::name(&line["leafUuid"]).zip(json::name(&line["summary"]));
                self.summaries.extend(summary);
            }
            Some("ai-title") => self.offer_title(Title::Generated, json::name(&line["aiTitle"])),
            Some("custom-title") => {
                self.offer_title(Title::Chosen, json::name(&line["customTitle"]));
            }
            Some(_) if self.has_run => self.read_aside(&line, drafts.run("")),
            Some(_) => {}
            None if line["agentType"].is_string() => {}
            None => return Err("a line of a Claude Code log needs a `type`".into()),
        }
        if self.has_run {
            let name = self.title.as_ref().map(|(_, title)| title.clone());
            drafts.run("").header.name = name;
        }
        Ok(())
    }
}

impl ClaudeCode {
    fn read_message(&mut self, line: &Value, draft: &mut Draft) {
        if !std::mem::replace(&mut self.has_run, true) {
            self.describe_run(line, draft);
        }
        let place = place(line);
        let is_repeat = !place.id.is_empty() && self.repeats.is_repeat(&line["uuid"]);
        self.note_subagents(line);
        let thread = self.thread(line);
        if line["type"] == "assistant" {
            thread.add_reply(draft, &place, line);
        } else if !is_repeat {
            thread.add_input(draft, &place, line);
        }
        if self.title.is_none() {
            self.offer_title(Title::Prompt, draft.header.task.as_deref().map(headline));
        }
        let summary = self.summaries.remove(&place.id);
        self.offer_title(Title::Generated, summary);
    }

    fn note_subagents(&mut self, line: &Value) {
        let is_spawn = |block: &&Value| matches!(text(&block["name"]), "Task" | "Agent");
        for call in list(&line["message"]["content"]).iter().filter(is_spawn) {
            let Some(description) = json::name(&call["input"]["description"]) else { continue };
            let keys = [json::name(&call["id"]), wording::hint(text(&call["input"]["prompt"]))];
            self.descriptions
                .extend(keys.into_iter().flatten().map(|key| (key, description.clone())));
        }
    }

    /// Reads a line that is no message: a hook's report, a compaction, a progress note.
    fn read_aside(&mut self, line: &Value, draft: &mut Draft) {
        let place = place(line);
        if line["type"] == "result" {
            let (mut of_main, mut of_subagents) = (Usage::default(), Usage::default());
            for (agent, thread) in &self.threads {
                let sum = if agent == MAIN_AGENT { &mut of_main } else { &mut of_subagents };
                *sum += thread.used.clone();
            }
            draft.push(Event::new("end", self.results.end(line, of_main, of_subagents)));
        } else if !place.id.is_empty() && !self.repeats.is_repeat(&line["uuid"]) {
            self.thread(line).add_aside(draft, &place, line);
        }
    }

    fn describe_run(&mut self, line: &Value, draft: &mut Draft) {
        let session = json::name(&line["sessionId"]).or_else(|| json::name(&line["session_id"]));
        let header = &mut draft.header;
        header.escalations = EscalationSource::Derived;
        header.time = Timestamp::from_json(&line["timestamp"]);
        header.environment = Some(json!({
            "claude_code": line["version"], "cwd": line["cwd"], "git_branch": line["gitBranch"],
        }));
        let Some(agent) = json::name(&line["agentId"]).filter(|_| is_sidechain(line)) else {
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

    fn thread(&mut self, line: &Value) -> &mut Thread {
        let agent = match (json::name(&line["agentId"]), json::name(&line["parent_tool_use_id"])) {
            (_, Some(call)) => format!("agent-{call}"),
            _ if !is_sidechain(line) => MAIN_AGENT.to_owned(),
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
            let keys = [json::name(&line["parent_tool_use_id"]), wording::opening_prompt(line)];
            let description = keys.iter().flatten().find_map(|key| self.descriptions.get(key));
            match description.filter(|_| is_subagent) {
                Some(description) => {
                    Thread::new(&self.names.claim(description, MAIN_AGENT), parent)
                }
                None => Thread::new(agent, parent),
            }
        })
    }

    fn sidechain(&mut self, line: &Value) -> String {
        let known = ["uuid", "parentUuid", "logicalParentUuid"].into_iter();
        let known = known.filter_map(|key| self.sidechain_of.get(line[key].as_str()?)).next();
        let agent = known.cloned().unwrap_or_else(|| {
            self.sidechains += 1;
            format!("subagent-{}", self.sidechains)
        });
        self.sidechain_of.extend(json::name(&line["uuid"]).map(|uuid| (uuid, agent.clone())));
        agent
    }
}

fn is_sidechain(line: &Value) -> bool {
    json::flag(&line["isSidechain"]) == Some(true)
}

fn place(line: &Value) -> Place {
    Place {
        id: json::name(&line["uuid"]).unwrap_or_default(),
        time: Timestamp::from_json(&line["timestamp"]),
        source_index: None,
    }
}
