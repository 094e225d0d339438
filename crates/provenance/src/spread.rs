//! Follows a claim through a run's events, in order.

use foldhash::{HashMap, HashSet};
use loopscope_trace::{Body, ContentHash, Context};

use crate::index::At;
use crate::judgement::Found;
use crate::links::Carriers;
use crate::passages::text_hash;
use crate::{EventPart, Link, LinkBasis, LinkRole, Place, Provenance, Survival};

pub(crate) const MOST_LINKS: usize = 1000;
const MOST_PREMISES: usize = 12;

pub(crate) struct Spread<'p, 'a> {
    run: &'p Provenance<'a>,
    found: &'p Found,
    carriers: &'p Carriers,
    /// The first carrying sentence of each passage that has one.
    passages: HashMap<usize, At>,
    /// For each input read so far, a carrying sentence in it.
    contexts: HashMap<ContentHash, Option<At>>,
    /// For each state key, a carrying sentence in its present value.
    state: HashMap<&'a str, Option<At>>,
    pub links: Vec<Link>,
    /// The link of each event that wrote or echoed the claim, by the event's id.
    by_event: HashMap<&'a str, usize>,
    /// Each agent's latest link.
    by_agent: HashMap<Option<String>, usize>,
    latest_written: Option<usize>,
    pub compactions: Vec<Survival>,
    /// What agents wrote after they were shown the claim, without its words.
    pub silent: Vec<usize>,
}

impl<'p, 'a> Spread<'p, 'a> {
    pub fn new(run: &'p Provenance<'a>, found: &'p Found, carriers: &'p Carriers) -> Self {
        Self {
            run,
            found,
            carriers,
            passages: carriers.keys().rev().map(|&at| (run.passage_number(at), at)).collect(),
            contexts: HashMap::default(),
            state: HashMap::default(),
            links: Vec::new(),
            by_event: HashMap::default(),
            by_agent: HashMap::default(),
            latest_written: None,
            compactions: Vec::new(),
            silent: Vec::new(),
        }
    }

    pub fn follow(&mut self) {
        let (run, origin) = (self.run, self.found.judgement.origin);
        let start = run.passage(origin).index;
        let premise = self.add_premises(start);
        self.add(self.quoted(origin), LinkRole::Origin, LinkBasis::Matched, premise);
        for (index, event) in run.events.iter().enumerate().skip(start) {
            if let Body::Compaction(compaction) = &event.body {
                self.add_compaction(index, compaction.summary.is_some());
            }
            if let Body::StateWrite(write) = &event.body
                && write.rejected.is_none()
            {
                self.state.insert(&write.key, self.carried_in(index));
            }
            if self.links.len() < MOST_LINKS {
                self.add_exposure(index);
                self.add_event(index);
                self.add_receivers(index);
            }
        }
    }

    pub fn quoted(&self, at: At) -> Place {
        let reworded = self.carriers.get(&at).and_then(|carrier| carrier.0.as_ref());
        let reworded = reworded.map(|keys| self.run.place(at, keys));
        reworded.unwrap_or_else(|| self.run.place_in(self.found, at))
    }

    fn add(&mut self, place: Place, role: LinkRole, basis: LinkBasis, from: Option<usize>) {
        let position = self.links.len();
        if matches!(role, LinkRole::Origin | LinkRole::Use | LinkRole::Echo) {
            self.by_event.insert(&self.run.events[place.index].id, position);
        }
        if matches!(role, LinkRole::Origin | LinkRole::Use) {
            self.latest_written = Some(position);
        }
        if role != LinkRole::Premise {
            self.by_agent.insert(place.agent.clone(), position);
        }
        let is_final_answer = place.part.is_written()
            && role != LinkRole::Exposure
            && self.run.shared.final_answer == Some(place.index);
        self.links.push(Link { place, role, basis, from, is_final_answer });
    }

    /// Adds what the origin declares that it rests on, and gives the nearest of those links.
    fn add_premises(&mut self, origin: usize) -> Option<usize> {
        let run = self.run;
        let (mut premises, mut next) = (vec![origin], 0);
        while let Some(&index) = premises.get(next).filter(|_| premises.len() <= MOST_PREMISES) {
            let sources = run.events[index].sources.iter().take(MOST_PREMISES);
            let new: HashSet<_> = sources
                .filter_map(|id| run.position_of(id))
                .filter(|it| *it < index && !premises.contains(it))
                .collect();
            premises.extend(new);
            next += 1;
        }
        premises.sort_unstable();
        for &index in premises.iter().filter(|&&index| index != origin) {
            if let Some(&passage) = run.passages_of(index).last() {
                let from = self.declared_premise(index);
                self.add(run.preview(passage), LinkRole::Premise, LinkBasis::Declared, from);
            }
        }
        self.declared_premise(origin)
    }

    fn declared_premise(&self, index: usize) -> Option<usize> {
        let sources = &self.run.events[index].sources;
        self.links.iter().rposition(|link| sources.contains(&link.place.event))
    }

    fn add_exposure(&mut self, index: usize) {
        let run = self.run;
        let agent = run.agent_of(index).map(str::to_string);
        if self.by_agent.contains_key(&agent) {
            return;
        }
        let shown = run.events[index].model_call().and_then(|call| self.carried_by(&call.input));
        let read = match &run.events[index].body {
            Body::StateRead(read) => self.state.get(read.key.as_str()).copied().flatten(),
            _ => None,
        };
        let Some(at) = shown.or(read) else { return };
        let from = self.by_event.get(run.events[run.passage(at).index].id.as_str()).copied();
        let place = run.place_of(index, EventPart::Input, self.quoted(at).quote);
        let basis = if shown.is_some() { LinkBasis::Matched } else { LinkBasis::Declared };
        self.add(place, LinkRole::Exposure, basis, from.or(self.latest_written));
    }

    /// Where no inputs are recorded, a message's receivers are all that says who got it.
    fn add_receivers(&mut self, index: usize) {
        let event = &self.run.events[index];
        let Some(&from) = self.by_event.get(event.id.as_str()) else { return };
        let Body::Message(message) = &event.body else { return };
        for name in message.receivers() {
            let is_agent = self.run.analysis.agents().iter().any(|agent| agent.name == name);
            if is_agent && !self.by_agent.contains_key(&Some(name.clone())) {
                let place = Place {
                    agent: Some(name),
                    part: EventPart::Input,
                    ..self.links[from].place.clone()
                };
                self.add(place, LinkRole::Exposure, LinkBasis::Declared, Some(from));
            }
        }
    }

    fn add_event(&mut self, index: usize) {
        let (run, origin) = (self.run, self.found.judgement.origin);
        let event = &run.events[index];
        let declared =
            event.sources.iter().filter_map(|id| self.by_event.get(id.as_str())).max().copied();
        let own = self.by_agent.get(&run.agent_of(index).map(str::to_string)).copied();
        let carried =
            run.passages_of(index).iter().filter_map(|passage| self.passages.get(passage)).copied();
        let is_written = |at: &At| run.passage(*at).part.is_written();
        let is_origins = index == run.passage(origin).index && is_written(&origin);
        let written = carried
            .clone()
            .filter(is_written)
            .min_by_key(|&at| run.passage(at).part == EventPart::Reasoning);
        let returned = carried
            .clone()
            .find(|at| *at > origin && !is_written(at) && event.model_call().is_none());
        let writings =
            run.passages_of(index).iter().filter(|&&it| run.passages[it].part.is_written());
        match (written, returned) {
            _ if is_origins => {}
            (Some(at), _) => {
                let basis = match self.carriers[&at].1 {
                    LinkBasis::Matched if declared.is_some() => LinkBasis::DeclaredAndMatched,
                    basis => basis,
                };
                self.add(
                    self.quoted(at),
                    LinkRole::Use,
                    basis,
                    declared.or(own).or(self.latest_written),
                );
            }
            (None, Some(at)) => {
                self.add(self.quoted(at), LinkRole::Echo, LinkBasis::Matched, self.latest_written)
            }
            // Importers tie each tool call to the reply that asked for it, whatever it is about.
            (None, None) if declared.is_some() && !self.is_only_requested(index) => {
                if let Some(&passage) = writings.clone().next().or(run.passages_of(index).last()) {
                    self.add(run.preview(passage), LinkRole::Use, LinkBasis::Declared, declared);
                }
            }
            (None, None) if own.is_some() && self.silent.len() < MOST_LINKS => {
                self.silent.extend(writings)
            }
            (None, None) => {}
        }
    }

    fn is_only_requested(&self, index: usize) -> bool {
        let event = &self.run.events[index];
        let asker = || self.run.call_behind(index).map(|(call, _)| &self.run.events[call].id);
        event.tool_call().is_some() && event.sources.len() == 1 && asker() == event.sources.first()
    }

    fn add_compaction(&mut self, index: usize, has_summary: bool) {
        let run = self.run;
        let (event, agent) = (&run.events[index], run.events[index].agent.as_deref());
        let is_its = |&it: &usize| agent.is_none() || run.agent_of(it) == agent;
        let mut calls =
            (index..run.events.len()).filter(is_its).filter_map(|it| run.events[it].model_call());
        let input = calls.next().map(|call| &call.input).filter(|input| !input.is_empty());
        let survived = self.carried_in(index).or_else(|| self.carried_by(input?)).is_some();
        let had_it = agent.is_none_or(|agent| self.by_agent.contains_key(&Some(agent.to_string())));
        if had_it || survived {
            let survived = (has_summary || input.is_some()).then_some(survived);
            let round = run.analysis.round_of(index);
            self.compactions.push(Survival { event: event.id.clone(), index, round, survived });
        }
    }

    fn carried_in(&self, index: usize) -> Option<At> {
        self.run.passages_of(index).iter().find_map(|passage| self.passages.get(passage)).copied()
    }

    /// The newest sentence in a model's input that has the claim.
    fn carried_by(&mut self, input: &Context) -> Option<At> {
        let unread: Vec<_> =
            input.prefixes().take_while(|it| !self.contexts.contains_key(&it.hash())).collect();
        let mut carried =
            input.prefixes().nth(unread.len()).and_then(|it| self.contexts[&it.hash()]);
        for context in unread.into_iter().rev() {
            let passage =
                context.last().and_then(|it| self.run.shared.by_text.get(&text_hash(&it.text())));
            carried = passage.and_then(|passage| self.passages.get(passage)).copied().or(carried);
            self.contexts.insert(context.hash(), carried);
        }
        carried
    }
}
