//! Snapshots from LangGraph's checkpoints, and the work of those tasks that have no spans.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;
use loopscope_trace::{
    Arbitration, ArbitrationLevel, Context, End, EndStatus, GraphCheckpoint, Notice, Role, USER,
};

use super::checkpoint_index::Checkpoints;
use super::timelines::Timelines;
use super::tree::Tree;
use super::{Collected, Entry, EventContext, SortRank, messages, state};
use crate::spans::facts::{Checkpoint, Reported, Task, agent_in_namespace};

struct CheckpointReader<'r, 'a> {
    checkpoints: &'r Checkpoints<'a>,
    timelines: &'r Timelines<'a>,
    /// The tasks whose calls the spans record.
    traced: HashSet<&'a str>,
    /// The ids of the messages met so far, which subgraphs and later states restate.
    seen: HashSet<&'a str>,
    found: &'r mut Collected<'a>,
}

pub(super) fn add<'a>(
    checkpoints: &Checkpoints<'a>,
    tree: &Tree<'a>,
    timelines: &Timelines<'a>,
    found: &mut Collected<'a>,
) {
    // Spans of calls carry their task's id, or else lie in a node's span that does.
    let task_of = |at: usize| tree.nodes[at].facts.graph.as_ref()?.task();
    let spans = found.calls.iter().filter_map(|(place, _)| place.span);
    let traced = spans.filter_map(|at| task_of(at).or_else(|| task_of(tree.nodes[at].graph_node?)));
    let mut reader = CheckpointReader {
        checkpoints,
        timelines,
        traced: traced.collect(),
        seen: HashSet::default(),
        found,
    };
    // Each checkpoint closes its parent's step. A subgraph's steps so come before the step around
    // them, whose update repeats their messages.
    for checkpoint in &checkpoints.all {
        reader.add_arrival(checkpoint);
        if checkpoints.child(checkpoint).is_none() {
            reader.add_step(checkpoint, None);
        }
    }
    reader.add_ends();
    let rebuilt = checkpoints.all.iter().flat_map(|checkpoint| &checkpoint.rebuilt);
    let keys: BTreeSet<_> = rebuilt.map(|key| format!("`{key}`")).collect();
    if !keys.is_empty() {
        let keys = Vec::from_iter(keys).join(", ");
        let text = format!(
            "The database holds only the writes to {keys}. The values shown were rebuilt by \
             appending them, which the program's own reducer may not do."
        );
        let place = EventContext { id: "rebuilt".into(), ..EventContext::default() };
        found.entries.push(place.entry(SortRank::Write, Notice::new("rebuilt_state", text)));
    }
}

impl<'a> CheckpointReader<'_, 'a> {
    fn place(&self, checkpoint: &Checkpoint) -> EventContext {
        let timeline = self.timelines.of_checkpoint.get(&*checkpoint.id).copied().unwrap_or(0);
        let (start, end) = (checkpoint.time, checkpoint.time);
        EventContext { id: checkpoint.id.clone(), start, end, timeline, ..EventContext::default() }
    }

    /// Adds what led to `checkpoint`, and its snapshot.
    fn add_arrival(&mut self, checkpoint: &'a Checkpoint) {
        let parent = self.checkpoints.parent(checkpoint);
        let step = parent.filter(|_| self.checkpoints.is_first_child(checkpoint));
        step.into_iter().for_each(|parent| self.add_step(parent, Some(checkpoint)));
        let has_said = |it: &Checkpoint| it.tasks.iter().any(|task| !task.update.recent.is_empty());
        let is_traced = |it: &Checkpoint| it.tasks.iter().any(|it| self.is_traced(checkpoint, it));
        if checkpoint.source == "update"
            || !step.is_some_and(has_said) && !parent.is_some_and(is_traced)
        {
            self.add_unexplained(checkpoint, parent);
        }
        state::note_logs(&checkpoint.state, self.found);
        // The checkpoint that takes a graph's input is not yet a state of the graph.
        if checkpoint.namespace.is_empty() && checkpoint.source != "input" {
            let mut entry = state::snapshot(&self.place(checkpoint), &checkpoint.state.values);
            entry.event.marks.checkpoint = Some(GraphCheckpoint {
                database: checkpoint.database.clone(),
                thread_id: checkpoint.thread.clone(),
                checkpoint_id: checkpoint.id.clone(),
                next: checkpoint.next.clone(),
            });
            self.found.entries.push(entry);
        }
    }

    /// Whether spans record the calls of `task`, or of the outermost task that it ran in.
    fn is_traced(&self, checkpoint: &Checkpoint, task: &Task) -> bool {
        let outermost = checkpoint.namespace.split('|').next().and_then(|it| it.split_once(':'));
        self.traced.contains(outermost.map_or(&*task.id, |(_, id)| id))
    }

    /// Adds the messages that are new in a state and that no task's writes account for: an edit by
    /// hand, or any step of a dump that lists no results.
    fn add_unexplained(&mut self, checkpoint: &'a Checkpoint, parent: Option<&'a Checkpoint>) {
        let (log, recent) = (&checkpoint.state.log, &checkpoint.state.recent);
        let known = parent.map_or(0, |parent| parent.state.log.shared_len(log));
        let new = &recent[recent.len().saturating_sub(log.len() - known)..];
        let node = parent.filter(|_| checkpoint.source == "loop").and_then(|it| it.next.first());
        let node = node.map(String::as_str).filter(|node| *node != "__start__");
        if checkpoint.namespace.is_empty() || node.is_some() {
            let start = parent.unwrap_or(checkpoint).time;
            let place = EventContext { start, ..self.place(checkpoint) };
            self.add_messages(new, node, parent.unwrap_or(checkpoint), &place);
        }
    }

    /// Adds the work of the tasks that ran from `checkpoint` to `next`.
    fn add_step(&mut self, checkpoint: &'a Checkpoint, next: Option<&'a Checkpoint>) {
        let end = next.map_or(checkpoint.time, |next| next.time);
        let is_outermost = checkpoint.namespace.is_empty();
        // A dump may name the nodes that ran and not their tasks.
        let nodes = checkpoint.next.iter().filter(|node| *node != "__start__");
        for node in nodes.filter(|_| is_outermost && checkpoint.tasks.is_empty() && next.is_some())
        {
            let place = EventContext { agent: Some(node.clone()), ..self.place(checkpoint) };
            self.found.steps.push((place.moment(node, place.start), None));
        }
        if !checkpoint.tasks.iter().any(|task| self.is_traced(checkpoint, task)) {
            self.add_returns(checkpoint);
        }
        for task in &checkpoint.tasks {
            let node = Some(task.node.as_deref().unwrap_or("agent")).filter(|_| task.is_node());
            let agent = node.map(|node| agent_name(checkpoint, node, None));
            let place = EventContext { id: task.id.clone(), end, agent, ..self.place(checkpoint) };
            let said = &task.update.recent;
            if self.is_traced(checkpoint, task) {
                self.seen.extend(said.iter().filter_map(|reported| reported.id.as_deref()));
            } else if is_outermost || node.is_some() {
                // What a node adds after asking a person is that person's answer.
                let is_own = task.resumes.is_empty() || said.iter().any(Reported::is_reply);
                self.add_messages(said, node.filter(|_| is_own), checkpoint, &place);
            }
            if is_outermost && node.is_some() {
                // The writes of a step that did not finish were never applied.
                if let Some(next) = next {
                    state::add_writes(&place, &task.update, &next.state.values, self.found);
                }
                self.found.steps.push((place.clone(), Some(&task.update)));
                self.add_interrupts(task, &place);
            }
        }
    }

    /// Adds the messages of an entrypoint's run. They have an order and no times, so each is put a
    /// microsecond after the last.
    fn add_returns(&mut self, checkpoint: &'a Checkpoint) {
        let (mut input, mut place) = (Context::default(), self.place(checkpoint));
        for task in &checkpoint.returns {
            let said = &task.update.recent;
            let last_request = said.iter().rposition(|it| it.message.role == Role::User);
            for (number, reported) in said.iter().enumerate() {
                let is_new = reported.id.as_deref().is_none_or(|id| self.seen.insert(id));
                let node = task.node.as_deref().unwrap_or("agent");
                let agent = match task.is_node() {
                    true if !is_new => continue,
                    true => Some(agent_name(checkpoint, node, None)),
                    // Earlier turns that come with the input were not said in this run.
                    false => (is_new && Some(number) == last_request).then(|| USER.to_owned()),
                };
                if agent.is_some() {
                    let start = place.start.saturating_add(1000);
                    let id = format!("{}.{number}", task.id);
                    place = EventContext { id, agent, start, end: start, ..place };
                    messages::add(reported, place.clone(), &input, self.found);
                }
                input.push(reported.message.clone());
            }
        }
    }

    /// Adds messages that `node` wrote, or else that came from outside the graph.
    fn add_messages(
        &mut self,
        messages: &'a [Reported],
        node: Option<&str>,
        from: &Checkpoint,
        step: &EventContext,
    ) {
        let mut input = from.state.log.clone();
        let last_request = messages.iter().rposition(|it| it.message.role == Role::User);
        for (number, reported) in messages.iter().enumerate() {
            if reported.id.as_deref().is_some_and(|id| !self.seen.insert(id)) {
                continue;
            }
            let (agent, start) = match node {
                Some(node) => (agent_name(from, node, reported.speaker.as_deref()), step.start),
                None if Some(number) == last_request => (USER.to_owned(), step.end),
                // Earlier turns that come with the input were not said in this run.
                None => continue,
            };
            let id = format!("{}.{number}", step.id);
            let place = EventContext { id, agent: Some(agent), start, ..step.clone() };
            messages::add(reported, place, &input, self.found);
            input.push(reported.message.clone());
        }
    }

    fn add_interrupts(&mut self, task: &Task, place: &EventContext) {
        for (number, question) in task.interrupts.iter().enumerate() {
            let asked = Arbitration {
                dispute: Some(question.clone()),
                level: ArbitrationLevel::Human,
                parties: place.agent.iter().cloned().collect(),
                verdict: task.resumes.last().cloned(),
            };
            let moment = place.moment(&format!("interrupt{number}"), place.start);
            let mut entry = moment.entry(SortRank::Act, asked);
            entry.event.derived = true;
            self.found.entries.push(entry);
        }
    }

    /// A timeline has ended if nothing is to run after its last checkpoint, or if that failed or
    /// waits.
    fn add_ends(&mut self) {
        let outermost = self.checkpoints.all.iter().filter(|it| it.namespace.is_empty());
        let last_of_timelines: BTreeMap<_, _> =
            outermost.map(|it| (self.place(it).timeline, *it)).collect();
        for last in last_of_timelines.into_values() {
            let (status, reason) = match last.tasks.iter().find_map(|task| task.error.clone()) {
                Some(error) => (EndStatus::Failed, Some(error)),
                None if last.tasks.iter().any(|task| !task.interrupts.is_empty()) => {
                    (EndStatus::Blocked, Some("waiting for an answer to an interrupt".into()))
                }
                None if last.next.is_empty() => (EndStatus::Unknown, None),
                None => continue,
            };
            let end = End { status, reason, ..End::default() };
            let entry = self.place(last).moment("end", last.time).entry(SortRank::End, end);
            self.found.entries.push(Entry { time: u64::MAX, ..entry });
        }
    }
}

fn agent_name(checkpoint: &Checkpoint, node: &str, speaker: Option<&str>) -> String {
    let namespace = format!("{}|{node}", checkpoint.namespace);
    agent_in_namespace(&namespace).or(speaker).unwrap_or(node).to_owned()
}
