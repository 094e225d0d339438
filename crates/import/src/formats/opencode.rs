//! opencode's sessions: its database, `opencode export`, and `opencode run --format json`.

mod database;
mod message;

use foldhash::HashMap;
use loopscope_trace::{Context, Timestamp};
use serde_json::Value;

pub(super) use self::database::records;
use self::message::{COUNTS, Info, Message, Part};
use super::{Container, Format, Reader};
use crate::agent_log;
use crate::conversation::{Conversation, Place, SubagentNames};
use crate::counts::Use;
use crate::draft::{Draft, Drafts, SubagentLink};
use crate::fields::{doubts_about, list, text};
use crate::mark::Mark;
use crate::repeats::Repeats;
use crate::typed;

pub(super) const FORMAT: Format =
    Format { name: "opencode", recognises, reader: |_| Box::<Sessions>::default() };

const MAIN_AGENT: &str = "opencode";
/// Any session of a database may go on later, so its conversation is kept. Beyond this many tokens
/// in all, those of the sessions that have been still for longest are let go.
const MOST_KEPT_TOKENS: u64 = 16_000_000;
const MESSAGES_BETWEEN_TRIMS: u64 = 128;

fn recognises(records: &[Value]) -> bool {
    records.iter().any(|it| is_session(it) || is_message(it) || is_output_line(it))
}

fn is_session(record: &Value) -> bool {
    text(&record["info"]["id"]).starts_with("ses") && record["messages"].is_array()
}

fn is_message(record: &Value) -> bool {
    record["info"]["sessionID"].is_string() && record["parts"].is_array()
}

fn is_output_line(record: &Value) -> bool {
    record["sessionID"].is_string()
        && record["type"].is_string()
        && (record["part"].is_object() || record["error"].is_object())
}

#[derive(Default)]
struct Sessions {
    sessions: HashMap<String, Session>,
    /// By the run.
    names: HashMap<String, SubagentNames>,
    repeats: Repeats,
    messages: u64,
}

struct Session {
    /// The id of the session at the top, whose run this one is part of.
    run: String,
    chat: Conversation,
    /// When it was forked from another. The messages from before then are copies.
    forked_at: Option<Timestamp>,
    /// The reply whose parts are still being printed, and where its events begin.
    open: Option<(Message, Mark)>,
    /// How many messages of all sessions had been read at its last one.
    last_message: u64,
    /// Whether its conversation was let go, and no event says so yet.
    is_forgotten: bool,
}

impl Reader for Sessions {
    fn edits_only_recent_events(&self) -> bool {
        true
    }

    fn read(&mut self, record: Value, drafts: &mut Drafts) -> Result<(), String> {
        Container::check(&record)?;
        if self.repeats.is_repeat(&record) {
            drafts.skip_repeat()
        } else if is_session(&record) {
            let info: Info = typed::parse(&record["info"], "a session of opencode")?;
            let run = self.session(&info, drafts).run.clone();
            drafts.run(&run).count(Use::Read, "session");
            for (index, message) in list(&record["messages"]).iter().enumerate() {
                if let Err(cause) = self.add_message(&info.id, message, drafts) {
                    drafts.count_entry(Use::Unknown, "message");
                    drafts.report(format!("message {index}: {cause}"));
                }
            }
            Ok(())
        } else if is_message(&record) {
            self.add_message(text(&record["info"]["sessionID"]), &record, drafts)
        } else if is_output_line(&record) {
            self.add_output_line(&record, drafts)
        } else {
            Err("not a session, a message or a line of output of opencode".into())
        }
    }
}

impl Session {
    fn new(run: String, chat: Conversation, forked_at: Option<Timestamp>) -> Self {
        Self { run, chat, forked_at, open: None, last_message: 0, is_forgotten: false }
    }
}

impl Sessions {
    /// Keeps the conversations of the latest sessions, as far as they fit in `tokens`.
    fn trim(&mut self, tokens: u64) {
        let held = self.sessions.values_mut().filter(|it| !it.chat.context.is_empty());
        let (mut held, mut kept): (Vec<_>, u64) = (held.collect(), 0);
        held.sort_unstable_by_key(|session| std::cmp::Reverse(session.last_message));
        for session in held {
            if kept > tokens {
                (session.chat.context, session.is_forgotten) = (Context::default(), true);
            }
            kept += session.chat.context.estimated_tokens();
        }
    }

    /// The session with this id, begun if it is new.
    fn session(&mut self, info: &Info, drafts: &mut Drafts) -> &mut Session {
        let parent =
            self.sessions.get(&*info.parent).map(|it| (it.run.clone(), it.chat.agent.clone()));
        self.sessions.entry(info.id.0.clone()).or_insert_with(|| {
            // A subagent's title is its description and then `(@general subagent)`.
            let name = info.title.split(" (@").next().unwrap_or_default();
            let forked_at = info.time.created.0.filter(|_| info.title.contains("(fork #"));
            if let Some((run, parent)) = parent {
                let chat = Conversation::subagent(
                    name,
                    &parent,
                    self.names.entry(run.clone()).or_default(),
                );
                return Session::new(run, chat, forked_at);
            }
            let draft = drafts.run(&info.id);
            agent_log::begin_session(draft, &info.id, info.time.created.0, &info.directory);
            agent_log::note_fresh_shells(draft);
            draft.header.name = info.title.given().filter(|it| !it.starts_with("New session - "));
            let link = |parent| SubagentLink { parent, spawn_hints: vec![info.id.0.clone()] };
            draft.subagent_of = info.parent.given().map(link);
            Session::new(info.id.0.clone(), Conversation::new(MAIN_AGENT), forked_at)
        })
    }

    fn named(&mut self, id: &str, drafts: &mut Drafts) -> &mut Session {
        self.session(&Info { id: typed::Text(id.into()), ..Info::default() }, drafts)
    }

    fn add_message(
        &mut self,
        session: &str,
        record: &Value,
        drafts: &mut Drafts,
    ) -> Result<(), String> {
        let message: Message = typed::parse(record, "a message of opencode")?;
        let doubts =
            doubts_about(&message.info.tokens, &COUNTS, &record["info"]["time"]["created"]);
        doubts.into_iter().for_each(|doubt| drafts.report(doubt));
        self.messages += 1;
        if self.messages.is_multiple_of(MESSAGES_BETWEEN_TRIMS) {
            self.trim(MOST_KEPT_TOKENS);
        }
        let (number, session) = (self.messages, self.named(session, drafts));
        session.last_message = number;
        if std::mem::take(&mut session.is_forgotten) {
            let place = Place {
                id: format!("{}-resumed", &*message.info.id),
                time: message.info.time.created.0,
                source_index: None,
            };
            let words = "The session went on after very many others, so later inputs lack its \
                         earlier messages. Its own `opencode export` has them all.";
            session.chat.notice(drafts.run(&session.run), &place, "context_dropped", words);
        }
        if message.info.time.created.0.is_some_and(|created| Some(created) < session.forked_at) {
            // A copy is context, and was paid for in the session that it comes from.
            message.add_to(&mut Draft::default(), &mut session.chat)?;
        } else {
            message.add_to(drafts.run(&session.run), &mut session.chat)?;
        }
        message.count(drafts.run(&session.run));
        Ok(())
    }

    fn add_output_line(&mut self, line: &Value, drafts: &mut Drafts) -> Result<(), String> {
        let doubts = doubts_about(&line["part"]["tokens"], &COUNTS, &line["timestamp"]);
        doubts.into_iter().for_each(|doubt| drafts.report(doubt));
        let Session { run, chat, open, .. } = self.named(text(&line["sessionID"]), drafts);
        let (draft, time) = (drafts.run(run), Timestamp::from_json(&line["timestamp"]));
        if !line["part"].is_object() {
            *open = None;
            chat.notice(
                draft,
                &Place { time, ..Place::default() },
                "api_error",
                &message::cause(&line["error"]),
            );
            return Ok(());
        }
        let part: Part = typed::parse(&line["part"], "a part of a message of opencode")?;
        part.count(draft);
        open.take_if(|(reply, mark)| *reply.info.id != *part.message || mark.is_sealed(draft));
        let (reply, mark) = open.get_or_insert_with(|| {
            let mut info = Info {
                id: part.message.clone(),
                role: typed::Text("assistant".into()),
                ..Info::default()
            };
            info.time.created.0 = time;
            (Message { info, parts: Vec::new() }, Mark::new(draft, chat))
        });
        reply.info.time.completed.0 = time;
        reply.parts.push(part);
        mark.redo(draft, chat, |draft, chat| reply.add_to(draft, chat))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_stillest_session_loses_its_context_first_and_says_so() {
        let (mut reader, mut drafts) = (Sessions::default(), Drafts::default());
        for (number, session) in ["old", "new", "old", "new"].into_iter().enumerate() {
            if number == 2 {
                reader.trim(1);
            }
            let info = json!({"id": number, "sessionID": session, "role": "user", "text": "Go."});
            reader.read(json!({"info": info, "parts": []}), &mut drafts).unwrap();
        }
        assert_eq!(["old", "new"].map(|id| reader.sessions[id].chat.context.len()), [1, 2]);
        let kinds: Vec<_> = drafts.all()[0].events().iter().map(|it| it.body.kind()).collect();
        assert_eq!(kinds, ["message", "notice", "message"]);
    }
}
