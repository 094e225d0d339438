//! Disputes that nobody settles, or that keep going to a person.

use std::collections::BTreeMap;

use foldhash::HashSet;
use loopscope_trace::{ArbitrationLevel, Body, json};
use serde::{Deserialize, Serialize};

use super::Rule;
use crate::findings::ranking::Lead;
use crate::findings::run_view::Case;
use crate::findings::{FindingKind, Severity};
use crate::text::fingerprint;
use crate::text::wording::{listed, quoted};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Disputes {
    /// The arbitrations about each subject.
    hearings: BTreeMap<u64, Vec<usize>>,
    /// Those that went to a person.
    escalations: Vec<usize>,
    /// Conflicts that were raised since the last was settled.
    flags: Vec<usize>,
}

impl Rule for Disputes {
    fn step(&mut self, case: &Case<'_>, index: usize) {
        let event = &case.events[index];
        match &event.body {
            Body::Arbitration(it) if !event.derived => {
                let subject = it.dispute.as_ref().map_or(0, fingerprint::exact);
                self.hearings.entry(subject).or_default().push(index);
                self.escalations.extend((it.level == ArbitrationLevel::Human).then_some(index));
                self.flags.clear();
            }
            Body::Verification(check) if check.passed == Some(true) => self.flags.clear(),
            _ => match case.intent(index) {
                Some("flag_conflict" | "dispute" | "disagree" | "object") => self.flags.push(index),
                Some("approve" | "accept" | "agree" | "concede" | "resolve") => self.flags.clear(),
                _ => {}
            },
        }
    }

    fn leads(&self, case: &Case<'_>) -> Vec<Lead> {
        let mut leads = open_disputes(case, self);
        leads.extend(repeated_escalations(case, &self.escalations));
        leads
    }
}

fn open_disputes(case: &Case<'_>, disputes: &Disputes) -> Vec<Lead> {
    let flags = disputes.flags.clone();
    let mut leads: Vec<Lead> =
        disputes.hearings.values().filter_map(|it| unsettled(case, it)).collect();
    if let Some(&first) = flags.first().filter(|_| case.outcome.is_some() && !case.succeeded()) {
        let message = format!(
            "{} raised a conflict in round {}, and nobody ruled on it: {}",
            case.name(first),
            case.analysis.round_of(first),
            quoted(&case.words(first).unwrap_or_default()),
        );
        leads.push(Lead::new(
            case,
            FindingKind::OpenDispute,
            Severity::Medium,
            first,
            flags,
            message,
        ));
    }
    leads
}

fn unsettled(case: &Case<'_>, hearings: &[usize]) -> Option<Lead> {
    let (first, last) = (*hearings.first()?, *hearings.last()?);
    let Body::Arbitration(latest) = &case.events[last].body else { return None };
    let has_verdict = latest.verdict.as_ref().is_some_and(|verdict| {
        let word = verdict.as_str().map(str::to_lowercase);
        !matches!(word.as_deref(), Some("" | "open" | "pending" | "unresolved" | "undecided"))
    });
    let rounds: HashSet<u32> = hearings.iter().map(|&it| case.analysis.round_of(it)).collect();
    let keeps_returning = rounds.len() > 3 && !case.succeeded();
    let is_under_way = case.outcome.is_none() && latest.level != ArbitrationLevel::Human;
    if (has_verdict || is_under_way || passed_after(case, last)) && !keeps_returning {
        return None;
    }
    let parties = match latest.parties.as_slice() {
        [] => String::new(),
        parties => format!(" between {}", listed(parties)),
    };
    let fate = match latest.level {
        _ if has_verdict => format!("came back in {} rounds, whatever the verdict", rounds.len()),
        ArbitrationLevel::Human => "reached a person and has no verdict".to_owned(),
        _ => "has no verdict".to_owned(),
    };
    let subject = latest.dispute.as_ref().map(|it| format!(": {}", quoted(&json::display(it))));
    let subject = subject.unwrap_or_else(|| ".".into());
    let message = format!("A dispute{parties} {fate}{subject}");
    let severity = if case.succeeded() { Severity::Medium } else { Severity::High };
    let lead =
        Lead::new(case, FindingKind::OpenDispute, severity, first, hearings.to_vec(), message);
    let next_round = lead.round + 1;
    Some(lead.wasting_from(next_round).braked_by(&["max_escalations=1", "max_escalations=2"]))
}

fn repeated_escalations(case: &Case<'_>, escalations: &[usize]) -> Vec<Lead> {
    let hearings = escalations.iter().filter_map(|&index| match &case.events[index].body {
        Body::Arbitration(it) => Some((index, it)),
        _ => None,
    });
    let hearings: Vec<_> = hearings.collect();
    let [(first, _), _, ..] = hearings[..] else { return Vec::new() };
    let subjects = hearings.iter().filter_map(|(_, it)| it.dispute.as_ref());
    let mut subjects: Vec<String> = subjects.map(|it| quoted(&json::display(it))).collect();
    subjects.dedup();
    let about =
        if subjects.is_empty() { String::new() } else { format!(", about {}", listed(&subjects)) };
    let message = format!("A person was called in to rule {} times{about}.", hearings.len());
    let severity = match case.outcome {
        Some(_) if !case.succeeded() => Severity::High,
        _ => Severity::Low,
    };
    let proof = hearings.iter().map(|(index, _)| *index);
    let lead = Lead::new(case, FindingKind::RepeatedEscalation, severity, first, proof, message);
    vec![Lead { agent: None, ..lead }.braked_by(&["max_escalations=1", "max_escalations=2"])]
}

fn passed_after(case: &Case<'_>, index: usize) -> bool {
    let round = case.analysis.round_of(index) as usize;
    case.succeeded()
        && case.rounds().iter().skip(round).next_back().is_some_and(|it| it.passed == Some(true))
}
