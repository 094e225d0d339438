//! Our own trace format, which includes the bare messages of the common agent protocol.

use foldhash::HashSet;
use loopscope_trace::{Body, ContentHash, Event, Line, ParseError, RunHeader};
use serde_json::Value;

use super::{Format, Reader};
use crate::Draft;
use crate::draft::Drafts;
use crate::fields::tidy_type;

pub(super) const FORMAT: Format =
    Format { name: "loopscope", recognises, reader: |_| Box::<Native>::default() };

const KINDS: [&str; 13] = [
    "run",
    "message",
    "model_call",
    "tool_call",
    "state_read",
    "state_write",
    "snapshot",
    "arbitration",
    "verification",
    "compaction",
    "brake",
    "notice",
    "end",
];

/// Other programs' logs have events called `message` or `tool_call` too, so a type alone is no
/// evidence unless the record has nothing else.
fn recognises(records: &[Value]) -> bool {
    let has = |record: &Value, keys: &[&str]| keys.iter().any(|key| !record[key].is_null());
    let is_placed =
        |record: &Value| record["type"].is_string() && has(record, &["agent", "round", "run"]);
    let is_bare = |record: &Value| {
        let mut keys = record.as_object().into_iter().flat_map(|fields| fields.keys());
        keys.all(|key| matches!(key.as_str(), "type" | "id" | "time"))
    };
    let is_ours = |record: &Value| match record["type"].as_str() {
        None => has(record, &["sender_id"]),
        Some(kind) if !KINDS.contains(&kind) => false,
        Some(_) if is_bare(record) => true,
        Some("message") if has(record, &["role"]) => has(record, &["agent", "payload"]),
        Some(_) if is_placed(record) => true,
        Some("message") => has(record, &["payload", "to", "intent"]),
        Some("tool_call") => has(record, &["tool"]),
        Some("snapshot") => has(record, &["state"]),
        Some("compaction") => has(record, &["tokens_before", "tokens_after"]),
        Some("notice") => has(record, &["kind"]),
        Some("end") => has(record, &["status"]),
        Some(_) => true,
    };
    // A trace may also consist of types that are its writer's own.
    let is_own_type = |record: &&Value| is_placed(record) && !has(record, &["role", "message"]);
    records.iter().any(is_ours) || records.iter().filter(is_own_type).count() * 2 > records.len()
}

#[derive(Default)]
struct Native {
    /// The run of lines that name none: that of the last `run` line, or else of the last line.
    current: Option<String>,
    has_run_line: bool,
    /// The keys of runs that are not keyed by their id: a run that began without an id and got one
    /// from its first event, and a rerun.
    renamed: foldhash::HashMap<String, String>,
    with_header: HashSet<String>,
    unnamed_runs: usize,
    /// Fingerprints of the events that have ids, by which one that is sent again is known.
    seen: HashSet<u64>,
    /// Runs in a format version that we do not read.
    refused: HashSet<String>,
    ended: HashSet<String>,
    /// By the key of the run that had ended.
    reruns: foldhash::HashMap<String, Rerun>,
}

/// The events since a second `run` line for a run that had ended. It counts as a rerun only once an
/// event is new, since the run may just have been sent again.
struct Rerun {
    id: String,
    header: RunHeader,
    events: Vec<(Event, Option<ContentHash>)>,
}

impl Reader for Native {
    fn edits_only_recent_events(&self) -> bool {
        true
    }

    fn read(&mut self, mut record: Value, drafts: &mut Drafts) -> Result<(), String> {
        tidy_type(&mut record, &KINDS);
        let id = ["id", "message_id"].iter().find(|key| !record[key].is_null());
        let fingerprint = id.map(|_| fingerprint(&record));
        let named = (record["type"] == "run")
            .then(|| ["run", "id"].iter().find_map(|key| record[key].as_str()).map(str::to_owned));
        let line = Line::parse(record).inspect_err(|error| {
            if let (ParseError::NewerVersion(_), Some(named)) = (error, named) {
                let key = named.map(|id| self.key_of(&id)).unwrap_or_else(|| self.unnamed_key());
                self.refused.insert(key.clone());
                (self.current, self.has_run_line) = (Some(key), true);
            }
        });
        let line = line.map_err(|error| error.to_string())?;
        line.warnings.into_iter().for_each(|warning| drafts.report(warning));
        if let Some(header) = line.header {
            self.begin_run(line.run, header, drafts);
        } else if let Some(event) = line.event {
            self.add_event(line.run, event, fingerprint, drafts);
        }
        Ok(())
    }
}

impl Native {
    fn key_of(&self, id: &str) -> String {
        self.renamed.get(id).cloned().unwrap_or_else(|| format!("id {id}"))
    }

    fn unnamed_key(&mut self) -> String {
        self.unnamed_runs += 1;
        format!("position {}", self.unnamed_runs)
    }

    fn begin_run(&mut self, id: Option<String>, header: RunHeader, drafts: &mut Drafts) {
        let headless = self.current.take().filter(|key| !self.with_header.contains(key));
        let key = match (&id, headless.filter(|key| !self.refused.contains(key))) {
            (Some(id), _) => self.key_of(id),
            (None, Some(key)) => key,
            (None, None) => self.unnamed_key(),
        };
        match id {
            Some(id) if self.ended.contains(&key) && self.with_header.contains(&key) => {
                self.reruns.insert(key.clone(), Rerun { id, header, events: Vec::new() });
            }
            id => {
                let draft = drafts.run(&key);
                draft.declared_id = id.or(draft.declared_id.take());
                (draft.header, draft.has_run_line) = (header, true);
            }
        }
        self.with_header.insert(key.clone());
        (self.current, self.has_run_line) = (Some(key), true);
    }

    fn add_event(
        &mut self,
        run: Option<String>,
        event: Event,
        fingerprint: Option<ContentHash>,
        drafts: &mut Drafts,
    ) {
        let key = match (&run, self.current.clone()) {
            (Some(id), Some(key)) if self.awaits_id(&key, id, drafts) => {
                self.renamed.insert(id.clone(), key.clone());
                key
            }
            (Some(id), _) => self.key_of(id),
            (None, Some(key)) => key,
            (None, None) => self.unnamed_key(),
        };
        if self.refused.contains(&key) {
            return;
        }
        let is_repeat = self.is_repeat(&key, fingerprint);
        if let Some(mut rerun) = self.reruns.remove(&key) {
            rerun.events.push((event, fingerprint));
            if is_repeat {
                self.reruns.insert(key, rerun);
            } else {
                self.begin_rerun(rerun, drafts);
            }
            return;
        }
        if matches!(event.body, Body::End(_)) {
            self.ended.insert(key.clone());
        }
        let draft = drafts.run(&key);
        if draft.declared_id.is_none() {
            draft.declared_id = run;
        }
        if !is_repeat {
            add(draft, event);
        }
        if !self.has_run_line {
            self.current = Some(key);
        }
    }

    fn is_repeat(&mut self, key: &str, fingerprint: Option<ContentHash>) -> bool {
        fingerprint.is_some_and(|hash| {
            let hash = u128::from_le_bytes(hash.then(ContentHash::of(key)).0);
            !self.seen.insert(hash as u64)
        })
    }

    fn begin_rerun(&mut self, Rerun { id, header, events }: Rerun, drafts: &mut Drafts) {
        let key = self.unnamed_key();
        self.renamed.insert(id.clone(), key);
        self.begin_run(Some(id.clone()), header, drafts);
        for (event, fingerprint) in events {
            self.add_event(Some(id.clone()), event, fingerprint, drafts);
        }
    }

    /// Whether the run at `key` has a `run` line with no id and no event yet, and `id` is new.
    fn awaits_id(&self, key: &str, id: &str, drafts: &mut Drafts) -> bool {
        if !self.with_header.contains(key) {
            return false;
        }
        let draft = drafts.run(key);
        draft.declared_id.is_none() && draft.is_empty() && !drafts.has_run(&self.key_of(id))
    }
}

fn add(draft: &mut Draft, mut event: Event) {
    // Each call restates the conversation, which is held once however often that happens.
    if let Body::ModelCall(call) = &mut event.body {
        let recent = draft.events().iter().rev().take(64);
        let earlier = recent.filter(|it| it.agent == event.agent).find_map(Event::model_call);
        if let Some(earlier) = earlier {
            call.input = earlier.input.restated(call.input.messages().into_iter().cloned());
        }
    }
    draft.push(event);
}

fn fingerprint(record: &Value) -> ContentHash {
    ContentHash::of(record.to_string())
}
