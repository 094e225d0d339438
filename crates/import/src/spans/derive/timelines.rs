//! The timelines of a LangGraph thread: the main run, and each branch off it.

use foldhash::HashMap;

use super::checkpoint_index::Checkpoints;
use super::state::top_nodes;
use super::tree::{Node, Tree};
use crate::spans::Trace;

pub(super) struct Timeline {
    /// What the run's id is made from.
    pub seed: String,
    /// The earlier timeline that it branched from, and the time up to which they are the same.
    pub parent: Option<(usize, u64)>,
    pub start: u64,
}

pub(super) struct Timelines<'a> {
    pub all: Vec<Timeline>,
    pub of_trace: Vec<usize>,
    pub of_checkpoint: HashMap<&'a str, usize>,
}

impl<'a> Timelines<'a> {
    pub fn new(traces: &[&Trace], tree: &Tree, checkpoints: &Checkpoints<'a>) -> Self {
        let declared = traces.iter().find_map(|trace| trace.declared_run());
        let first = traces.first().map(|trace| &*trace.id).unwrap_or_default();
        let seed = declared.map_or_else(|| format!("trace:{first}"), |run| format!("run:{run}"));
        let mut timelines = Self {
            all: vec![Timeline { seed, parent: None, start: 0 }],
            of_trace: vec![0; traces.len()],
            of_checkpoint: HashMap::default(),
        };
        if checkpoints.is_empty() {
            timelines.follow_steps(traces, tree);
        } else {
            timelines.follow_checkpoints(tree, checkpoints);
        }
        timelines
    }

    fn branch(&mut self, seed: String, parent: usize, cut: u64, start: u64) -> usize {
        self.all.push(Timeline { seed, parent: Some((parent, cut)), start });
        self.all.len() - 1
    }

    /// A checkpoint's first child continues its timeline, and each later child begins a branch.
    fn follow_checkpoints(&mut self, tree: &Tree, checkpoints: &Checkpoints<'a>) {
        let mut of_task = HashMap::default();
        for checkpoint in &checkpoints.all {
            let timeline_of = |id: &Option<String>| self.of_checkpoint.get(id.as_deref()?).copied();
            let branches =
                checkpoint.namespace.is_empty() && !checkpoints.is_first_child(checkpoint);
            let timeline = match (checkpoints.parent(checkpoint), timeline_of(&checkpoint.parent)) {
                (Some(parent), Some(timeline)) if branches => {
                    let seed = format!("checkpoint:{}", checkpoint.id);
                    self.branch(seed, timeline, parent.time, checkpoint.time)
                }
                (_, timeline) => timeline_of(&checkpoint.outer).or(timeline).unwrap_or(0),
            };
            self.of_checkpoint.insert(&checkpoint.id, timeline);
            of_task.extend(checkpoint.tasks.iter().map(|task| (&*task.id, timeline)));
        }
        // A trace's last task decides, since a branch may begin with a task that its parent ran too.
        for node in &tree.nodes {
            if let Some(timeline) = node.facts.graph.as_ref().and_then(|it| of_task.get(it.task()?))
            {
                self.of_trace[node.trace] = *timeline;
            }
        }
    }

    /// Without checkpoints, a trace that was started from a chosen checkpoint and repeats a step
    /// is a branch.
    fn follow_steps(&mut self, traces: &[&Trace], tree: &Tree) {
        let mut by_trace: Vec<Vec<&Node>> = vec![Vec::new(); traces.len()];
        top_nodes(tree).for_each(|(_, node)| by_trace[node.trace].push(node));
        let (mut main, mut timeline): (Vec<&Node>, _) = (Vec::new(), 0);
        for (number, nodes) in by_trace.into_iter().enumerate() {
            if let Some((first, cut)) = nodes.first().and_then(|it| Some((it, cut(it, &main)?))) {
                let seed = format!("trace:{}", traces[number].id);
                timeline = self.branch(seed, 0, cut, first.facts.start);
            }
            // A thread continues from its newest checkpoint, whichever timeline that is on.
            self.of_trace[number] = timeline;
            main.extend(nodes.into_iter().filter(|_| timeline == 0));
        }
    }
}

/// If a trace that begins with `first` repeats a step of `main`: the time at which it branches off.
fn cut(first: &Node, main: &[&Node]) -> Option<u64> {
    let step = |node: &Node| node.facts.graph.as_ref()?.step;
    let begins_at = first.facts.graph.as_ref().filter(|graph| graph.is_resumed)?.step?;
    // Branching takes a step of its own, in all but early versions.
    let is_same_node =
        |it: &&&Node| it.facts.name == first.facts.name && step(it) == begins_at.checked_sub(1);
    let redone =
        main.iter().find(is_same_node).or(main.iter().find(|it| step(it) >= Some(begins_at)))?;
    let kept = main.iter().filter(|it| step(it) < step(redone));
    Some(kept.map(|it| it.facts.end).max().unwrap_or(redone.facts.start.saturating_sub(1)))
}
