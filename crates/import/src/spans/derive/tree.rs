//! The spans of a run as a forest, with what each inherits from those around it.

use foldhash::HashMap;

use super::EventContext;
use crate::spans::Trace;
use crate::spans::facts::{AgentName, Facts, Invocation, Kind};

/// No real run nests its agents or its graphs this deep, and a bound keeps the work linear.
pub(super) const MOST_LEVELS: usize = 64;

pub(super) struct Tree<'a> {
    /// In the order in which they began.
    pub nodes: Vec<Node<'a>>,
    positions: HashMap<(usize, &'a str), usize>,
}

#[derive(Clone, Copy)]
pub(super) struct Node<'a> {
    pub facts: &'a Facts,
    pub trace: usize,
    pub timeline: usize,
    pub parent: Option<usize>,
    pub round: Option<u32>,
    pub agent: Option<&'a str>,
    /// The span at which this stretch of the agent's work began.
    pub owner: Option<usize>,
    /// The nearest model span around it, with no tool or agent in between.
    pub outer_model: Option<usize>,
    /// The nearest tool span around it.
    pub outer_tool: Option<usize>,
    /// The nearest LangGraph node around it.
    pub graph_node: Option<usize>,
}

impl<'a> Tree<'a> {
    pub fn new(traces: &[&'a Trace]) -> Self {
        let mut spans = Vec::new();
        for (number, trace) in traces.iter().enumerate() {
            spans.extend(trace.spans.values().map(|facts| (facts.start, facts.end, number, facts)));
        }
        spans.sort_unstable_by_key(|&(start, end, trace, facts)| (start, end, trace, &facts.id));
        let alone = |(.., trace, facts): (u64, u64, usize, &'a Facts)| Node {
            facts,
            trace,
            timeline: 0,
            parent: None,
            round: facts.round,
            agent: None,
            owner: None,
            outer_model: None,
            outer_tool: None,
            graph_node: None,
        };
        let nodes: Vec<_> = spans.into_iter().map(alone).collect();
        let positions = nodes.iter().enumerate().map(|(at, it)| ((it.trace, &*it.facts.id), at));
        let mut tree = Self { positions: positions.collect(), nodes };
        tree.link();
        tree
    }

    /// Visits parents before their children, and breaks any cycle of parents.
    fn link(&mut self) {
        let (mut is_met, mut is_done) =
            (vec![false; self.nodes.len()], vec![false; self.nodes.len()]);
        let mut chain = Vec::new();
        for start in 0..self.nodes.len() {
            let mut next = Some(start);
            while let Some(at) = next.filter(|&at| !std::mem::replace(&mut is_met[at], true)) {
                let Node { facts, trace, .. } = self.nodes[at];
                next = facts.parent.as_ref().and_then(|parent| self.find(trace, parent));
                chain.push((at, next));
            }
            for (at, parent) in chain.drain(..).rev() {
                self.inherit(at, parent.filter(|&parent| is_done[parent]));
                is_done[at] = true;
            }
        }
    }

    fn inherit(&mut self, at: usize, parent: Option<usize>) {
        let mut node = self.nodes[at];
        if let Some(parent) = parent {
            let outer = self.nodes[parent];
            let if_it_is = |kind| (outer.facts.kind == kind).then_some(parent);
            let passes = outer.facts.kind == Kind::Other;
            let is_graph_node = outer.facts.graph.as_ref().is_some_and(|graph| graph.is_node);
            node = Node {
                parent: Some(parent),
                round: node.round.or(outer.round),
                agent: outer.agent,
                owner: outer.owner,
                outer_model: if_it_is(Kind::Model).or(outer.outer_model.filter(|_| passes)),
                outer_tool: if_it_is(Kind::Tool).or(outer.outer_tool),
                graph_node: is_graph_node.then_some(parent).or(outer.graph_node),
                ..node
            };
        }
        match &node.facts.agent {
            Some(AgentName::Given(name)) if node.agent != Some(name) => {
                (node.agent, node.owner) = (Some(name.as_str()), Some(at));
            }
            Some(AgentName::Generic(name))
                if node.facts.graph.as_ref().is_some_and(|it| it.is_node) =>
            {
                // A prebuilt agent that runs inside a tool goes by the tool's name.
                let tool = node.outer_tool.filter(|&tool| self.nodes[tool].owner == node.owner);
                let tool = tool.and_then(|tool| self.nodes[tool].facts.tool.as_deref());
                node.agent = tool.map(|call| &*call.tool).or(node.agent).or(Some(name));
                node.owner = Some(at);
            }
            // The node's own span has not come yet.
            Some(AgentName::Generic(name)) if node.agent.is_none() => node.agent = Some(name),
            _ => {}
        }
        self.nodes[at] = node;
    }

    pub fn find(&self, trace: usize, id: &str) -> Option<usize> {
        self.positions.get(&(trace, id)).copied()
    }

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = (usize, &Node<'a>)> {
        self.nodes.iter().enumerate().filter(move |(_, node)| node.facts.kind == kind)
    }

    pub fn place(&self, at: usize) -> EventContext {
        let node = &self.nodes[at];
        EventContext {
            id: node.facts.id.clone(),
            start: node.facts.start,
            end: node.facts.end,
            timeline: node.timeline,
            round: node.round,
            agent: node.agent.map(str::to_owned),
            span: Some(at),
            ..EventContext::default()
        }
    }

    /// The spans around the one at `at`, innermost first.
    pub fn around(&self, at: usize) -> impl Iterator<Item = (usize, &Node<'a>)> {
        let positions = std::iter::successors(self.nodes[at].parent, |&at| self.nodes[at].parent);
        positions.take(MOST_LEVELS).map(|at| (at, &self.nodes[at]))
    }

    /// The agents' totals that no other agent's total includes.
    pub fn outermost_totals(&self, timeline: usize) -> impl Iterator<Item = &'a Invocation> {
        let totals = |node: &Node<'a>| {
            node.facts.invocation.as_deref().filter(|invocation| !invocation.usage.is_unknown())
        };
        let of_timeline =
            self.of_kind(Kind::Agent).filter(move |(_, node)| node.timeline == timeline);
        of_timeline.filter_map(move |(at, node)| {
            totals(node).filter(|_| self.around(at).all(|(_, outer)| totals(outer).is_none()))
        })
    }
}
