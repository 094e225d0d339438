//! One trace, built from the spans received so far.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use loopscope_trace::json::{self, Object};

use super::Ties;
use super::facts::{Checkpoint, Facts, Kind, Logged, Mapper};
use super::span::{Form, Span};

/// What the spans of one trace say. It holds each message once, and none of the spans.
pub struct Trace {
    pub(super) id: String,
    pub(super) format: String,
    pub(super) file: Option<String>,
    pub(super) spans: HashMap<String, Facts>,
    /// What log records add to each span.
    pub(super) logged: BTreeMap<String, Logged>,
    pub(super) checkpoints: BTreeMap<String, Checkpoint>,
    partial: HashMap<String, Span>,
    seen: HashSet<(String, u64, u64)>,
}

impl Trace {
    /// `file` is the file that the trace was first read from, if it did not come over the network.
    pub fn new(id: &str, format: &str, file: Option<&str>) -> Self {
        Self {
            id: id.to_owned(),
            format: format.to_owned(),
            file: file.map(str::to_owned),
            spans: HashMap::default(),
            logged: BTreeMap::new(),
            checkpoints: BTreeMap::new(),
            partial: HashMap::default(),
            seen: HashSet::default(),
        }
    }

    pub fn has(&self, span: &Span) -> bool {
        self.seen.contains(&span.identity())
    }

    /// Adds a span and says whether it was new.
    pub fn add(&mut self, span: &Span, mapper: &mut Mapper) -> bool {
        if !self.seen.insert(span.identity()) {
            return false;
        }
        match span.form {
            Form::Whole => self.add_facts(mapper.facts(span)),
            Form::Partial => {
                let held = self.partial.entry(span.id.clone()).or_insert_with(|| span.clone());
                let mut other = span.clone();
                if (other.end, other.variant) > (held.end, held.variant) {
                    std::mem::swap(held, &mut other);
                }
                held.complete_with(&other);
                let facts = mapper.facts(held);
                self.add_facts(facts);
            }
            Form::Log => {
                self.logged.entry(span.id.clone()).or_default().add(span, mapper);
            }
            Form::Checkpoint => {
                let checkpoint = Checkpoint::read(span, mapper);
                let held = self.checkpoints.get(&span.id);
                if held.is_none_or(|held| held.completeness() <= checkpoint.completeness()) {
                    self.checkpoints.insert(span.id.clone(), checkpoint);
                }
            }
        }
        true
    }

    /// A span that was exported before it ended is replaced by its finished version.
    fn add_facts(&mut self, facts: Facts) {
        if self.spans.get(&facts.id).is_none_or(|held| held.end <= facts.end) {
            self.spans.insert(facts.id.clone(), facts);
        }
    }

    /// How many records it has been given, as a measure of the memory that it holds.
    pub fn records(&self) -> usize {
        self.seen.len()
    }

    /// What ties it to other traces, or `None` if it holds nothing that makes a run.
    pub fn ties(&self) -> Option<Ties> {
        if !self.checkpoints.is_empty() {
            return Some(self.checkpoint_ties());
        }
        let has_logged_events = self.logged.values().any(|logged| !logged.native.is_empty());
        if !has_logged_events && !self.spans.values().any(Facts::is_work) {
            return None;
        }
        let (start_nanos, end_nanos) = self.extent();
        let mut ties = Ties { start_nanos, end_nanos, ..Ties::default() };
        let tasks =
            self.spans.values().filter_map(|it| Some((it.start, it.graph.as_ref()?.task()?)));
        ties.keys.extend(tasks.min().map(|(_, task)| format!("task:{task}")));
        if let Some(run) = self.declared_run() {
            ties.keys.push(format!("run:{run}"));
            return Some(ties);
        }
        let (process, is_known) = self.process();
        let session = self.first(|facts| facts.session.as_deref());
        let conversation = self.first(|facts| facts.conversation.as_deref());
        ties.keys.extend(session.or(conversation).map(|id| format!("session:{process}:{id}")));
        // Some frameworks give each agent its own conversation id, so a trace with one agent may
        // still be part of a larger run. Several agents under one id are a whole conversation.
        let agents: BTreeSet<_> = self.spans.values().filter_map(Facts::agent_name).collect();
        let may_be_part = agents.len() < 2 || (is_known && conversation.is_none());
        if session.is_none() && may_be_part && !self.is_from_platform() {
            ties.process = Some(process);
        }
        Some(ties)
    }

    fn checkpoint_ties(&self) -> Ties {
        let mut keys = BTreeSet::new();
        for (id, checkpoint) in &self.checkpoints {
            let ids = [Some(id), checkpoint.parent.as_ref(), checkpoint.outer.as_ref()];
            keys.extend(ids.into_iter().flatten().map(|id| format!("checkpoint:{id}")));
            let tasks = checkpoint.tasks.iter().filter(|task| task.is_node());
            keys.extend(tasks.map(|task| format!("task:{}", task.id)));
        }
        let (start_nanos, end_nanos) = self.extent();
        Ties { keys: keys.into_iter().collect(), process: None, start_nanos, end_nanos }
    }

    /// When its first record began and its last one ended.
    pub(super) fn extent(&self) -> (u64, u64) {
        let spans = self.spans.values().filter(|it| it.end > 0).map(|it| (it.start, it.end));
        let logs = self.logged.values().flat_map(|logged| &logged.native).map(|(time, _)| *time);
        let points = self.checkpoints.values().map(|it| it.time).chain(logs).map(|it| (it, it));
        spans.chain(points).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default()
    }

    pub(super) fn declared_run(&self) -> Option<&str> {
        self.first(|facts| facts.run.as_deref())
    }

    /// The value from the earliest span that has one.
    fn first<'a>(&'a self, read: impl Fn(&'a Facts) -> Option<&'a str>) -> Option<&'a str> {
        let said = self.spans.values().filter_map(|facts| Some((facts.start, read(facts)?)));
        said.min().map(|(_, value)| value)
    }

    /// The resource of the process that did the work, in a trace that may cross services.
    pub(super) fn resource(&self) -> Option<&Object> {
        let rank = |it: &&Facts| (it.kind != Kind::Model, !it.is_work(), it.start);
        let first = self.spans.values().min_by(|a, b| (rank(a), &a.id).cmp(&(rank(b), &b.id)));
        first.map(|facts| &*facts.resource)
    }

    /// A name for the process, and whether the resource tells it from others of its service.
    fn process(&self) -> (String, bool) {
        let resource = self.resource();
        let read = |key: &str| resource?.get(key).and_then(json::name);
        let service = read("service.name").unwrap_or_default();
        let by_pid =
            || Some(format!("{}/{}", read("host.name").unwrap_or_default(), read("process.pid")?));
        match read("service.instance.id").or_else(by_pid) {
            Some(instance) if !self.is_from_platform() => (format!("{service}/{instance}"), true),
            _ => (format!("{service}/{}", self.file.as_deref().unwrap_or_default()), false),
        }
    }

    /// Whether it was exported from a tracing platform, which gives each record a type of its own.
    pub(super) fn is_from_platform(&self) -> bool {
        matches!(self.format.as_str(), "langfuse" | "langsmith" | "mlflow")
    }
}
