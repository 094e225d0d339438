//! Our own trace format, which includes the bare messages of the common agent protocol.

use std::collections::BTreeMap;

use foldhash::HashSet;
use loopscope_trace::{
    Body, ContentHash, EVENT_COUNT, Event, Line, ParseError, Refs, Resolver, RunHeader, json,
};
use serde_json::Value;

use super::{Format, Reader};
use crate::Draft;
use crate::counts::{REPEAT, Use};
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
    records.iter().any(is_ours)
        || records.iter().filter(|it| has_own_type(it)).count() * 2 > records.len()
}

fn has(record: &Value, keys: &[&str]) -> bool {
    !json::field(record, keys).is_null()
}

fn is_placed(record: &Value) -> bool {
    record["type"].is_string() && has(record, &["agent", "round", "run"])
}

/// A trace may also consist of types that are its writer's own.
fn has_own_type(record: &Value) -> bool {
    is_placed(record) && !has(record, &["role", "message"])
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
    /// What later calls may refer to, by the run that their lines name.
    resolvers: foldhash::HashMap<Option<String>, Resolver>,
    /// By the key of each run that has had fewer events than it announced: its id, how many it
    /// announced and how many are still to come.
    awaited: BTreeMap<String, (String, u64, u64)>,
    /// Whether a `run` line, or the fields of an unknown type, have shown that this is a trace.
    is_certain: bool,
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

    fn expects_unknown_records(&self) -> bool {
        self.is_certain
    }

    fn missing(&self) -> Option<String> {
        let (id, announced, missing) = self.awaited.values().next()?;
        let others = match self.awaited.len() - 1 {
            0 => String::new(),
            others => format!(", and {others} more of the file's runs lack some too"),
        };
        Some(format!(
            "the run `{id:.80}` lacks {missing} of the {announced} events that its `run` line \
             announces{others}; the file was cut short, damaged or edited"
        ))
    }

    fn read(&mut self, mut record: Value, drafts: &mut Drafts) -> Result<(), String> {
        tidy_type(&mut record, &KINDS);
        let is_own = || has_own_type(&record) && !KINDS.contains(&json::text(&record["type"]));
        self.is_certain = self.is_certain || record["type"] == "run" || is_own();
        let id = ["id", "message_id"].iter().find(|key| !record[key].is_null());
        let fingerprint = id.map(|_| fingerprint(&record));
        let named = (record["type"] == "run")
            .then(|| ["run", "id"].iter().find_map(|key| record[key].as_str()).map(str::to_owned));
        let refs = Refs::take(&mut record);
        let line = Line::parse(record).inspect_err(|error| {
            if let (ParseError::NewerVersion(_), Some(named)) = (error, named) {
                let key = named.map(|id| self.key_of(&id)).unwrap_or_else(|| self.unnamed_key());
                self.refused.insert(key.clone());
                drafts.leave_uncounted();
                (self.current, self.has_run_line) = (Some(key), true);
            }
        });
        let line = line.map_err(|error| error.to_string())?;
        line.warnings.into_iter().for_each(|warning| drafts.report(warning));
        if let Some(mut header) = line.header {
            let announced = header.extra.shift_remove(EVENT_COUNT).as_ref().and_then(json::count);
            self.resolvers.remove(&None);
            self.resolvers.remove(&line.run);
            self.begin_run(line.run.clone(), header, drafts);
            if let Some((key, count)) = self.current.clone().zip(announced.filter(|&it| it > 0)) {
                self.awaited.insert(key, (line.run.unwrap_or_default(), count, count));
            }
        } else if let Some(mut event) = line.event {
            let is_known = !matches!(event.body, Body::Unknown { .. });
            drafts.count(if is_known { Use::Read } else { Use::Unknown }, event.body.kind());
            let resolved = self.complete(&line.run, &mut event, refs, drafts.record_bytes);
            self.note_arrival(line.run.as_deref());
            if self.add_event(line.run, event, fingerprint, drafts) {
                return resolved;
            }
            drafts.count(Use::Skipped, REPEAT);
        }
        Ok(())
    }
}

impl Native {
    /// Gives a model call what it refers to.
    fn complete(
        &mut self,
        run: &Option<String>,
        event: &mut Event,
        refs: Option<Refs>,
        bytes: usize,
    ) -> Result<(), String> {
        let (Body::ModelCall(call), Some(refs)) = (&mut event.body, refs) else { return Ok(()) };
        let resolver = self.resolvers.entry(run.clone()).or_default();
        let resolved = resolver.resolve(refs, call, bytes);
        if resolver.is_empty() {
            self.resolvers.remove(run);
        }
        resolved
    }

    fn note_arrival(&mut self, run: Option<&str>) {
        if self.awaited.is_empty() {
            return;
        }
        let Some(key) = run.map(|id| self.key_of(id)).or(self.current.clone()) else { return };
        if let Some((_, _, missing)) = self.awaited.get_mut(&key) {
            *missing -= 1;
            if *missing == 0 {
                self.awaited.remove(&key);
            }
        }
    }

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

    /// Returns whether it was not a repeat.
    fn add_event(
        &mut self,
        run: Option<String>,
        event: Event,
        fingerprint: Option<ContentHash>,
        drafts: &mut Drafts,
    ) -> bool {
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
            drafts.leave_uncounted();
            return false;
        }
        let is_repeat = self.is_repeat(&key, fingerprint);
        if let Some(mut rerun) = self.reruns.remove(&key) {
            rerun.events.push((event, fingerprint));
            if is_repeat {
                self.reruns.insert(key, rerun);
            } else {
                self.begin_rerun(rerun, drafts);
            }
            return !is_repeat;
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
        !is_repeat
    }

    fn is_repeat(&mut self, key: &str, fingerprint: Option<ContentHash>) -> bool {
        fingerprint.is_some_and(|hash| {
            let hash = u128::from_le_bytes(hash.then(ContentHash::of(key)).0);
            !self.seen.insert(hash as u64)
        })
    }

    fn begin_rerun(&mut self, Rerun { id, header, events }: Rerun, drafts: &mut Drafts) {
        let key = self.unnamed_key();
        if let Some(awaited) = self.awaited.remove(&self.key_of(&id)) {
            self.awaited.insert(key.clone(), awaited);
        }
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
    if let Body::ModelCall(call) = &mut event.body
        && !call.input.is_shared()
    {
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
