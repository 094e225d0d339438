//! Disputes that nobody settles, or that keep going to a person.

use std::collections::BTreeMap;

use foldhash::HashSet;
use loopscope_trace::{ArbitrationLevel, Body, json};
use serde::{Deserialize, Serialize};

use super::PerEventRule;
use crate::findings::ranking::RawFinding;
use crate::findings::run_view::{RunView, sample};
use crate::findings::{FindingKind, Severity};
use crate::text::fingerprint;
use crate::text::wording::{listed, quoted};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Disputes {
    /// The arbitrations about each subject.
    arbitrations: BTreeMap<u64, Vec<usize>>,
    /// Those that went to a person.
    escalations: Vec<usize>,
    /// Conflicts that were raised since the last was settled.
    flags: Vec<usize>,
}

impl PerEventRule for Disputes {
    fn step(&mut self, run: &RunView<'_>, index: usize) {
        let event = &run.events[index];
        match &event.body {
            Body::Arbitration(it) if !event.derived => {
                let subject = it.dispute.as_ref().map_or(0, fingerprint::exact);
                self.arbitrations.entry(subject).or_default().push(index);
                self.escalations.extend((it.level == ArbitrationLevel::Human).then_some(index));
                self.flags.clear();
            }
            Body::Verification(check) if check.passed == Some(true) => self.flags.clear(),
            _ => match run.intent(index) {
                Some("flag_conflict" | "dispute" | "disagree" | "object") => self.flags.push(index),
                Some("approve" | "accept" | "agree" | "concede" | "resolve") => self.flags.clear(),
                _ => {}
            },
        }
    }

    fn findings(&self, run: &RunView<'_>) -> Vec<RawFinding> {
        let mut findings = open_disputes(run, self);
        findings.extend(repeated_escalations(run, &self.escalations));
        findings
    }
}

fn open_disputes(run: &RunView<'_>, disputes: &Disputes) -> Vec<RawFinding> {
    let flags = disputes.flags.clone();
    let ending = (run.outcome.is_some(), run.succeeded() && run.last_round_passed() == Some(true));
    let key = (FindingKind::OpenDispute, run.succeeded(), ending);
    let remembered = |it: &Vec<usize>| run.remembered(key, *it.last()?, || unsettled(run, it));
    let mut findings: Vec<RawFinding> =
        disputes.arbitrations.values().filter_map(remembered).collect();
    if let Some(&first) = flags.first().filter(|_| run.outcome.is_some() && !run.succeeded()) {
        let message = format!(
            "{} raised a conflict in round {}, and nobody ruled on it: {}",
            run.name(first),
            run.analysis.round_of(first),
            quoted(&run.words(first).unwrap_or_default()),
        );
        findings.push(RawFinding::new(
            run,
            FindingKind::OpenDispute,
            Severity::Medium,
            first,
            flags,
            message,
        ));
    }
    findings
}

fn unsettled(run: &RunView<'_>, arbitrations: &[usize]) -> Option<RawFinding> {
    let (first, last) = (*arbitrations.first()?, *arbitrations.last()?);
    let Body::Arbitration(latest) = &run.events[last].body else { return None };
    let has_verdict = latest.verdict.as_ref().is_some_and(|verdict| {
        let word = verdict.as_str().map(str::to_lowercase);
        !matches!(word.as_deref(), Some("" | "open" | "pending" | "unresolved" | "undecided"))
    });
    let rounds: HashSet<u32> = arbitrations.iter().map(|&it| run.analysis.round_of(it)).collect();
    let keeps_returning = rounds.len() > 3 && !run.succeeded();
    let is_under_way = run.outcome.is_none() && latest.level != ArbitrationLevel::Human;
    if (has_verdict || is_under_way || passed_after(run, last)) && !keeps_returning {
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
    let severity = if run.succeeded() { Severity::Medium } else { Severity::High };
    let finding = RawFinding::new(
        run,
        FindingKind::OpenDispute,
        severity,
        first,
        arbitrations.to_vec(),
        message,
    );
    let next_round = finding.round + 1;
    Some(finding.wasting_from(next_round).braked_by(&["max_escalations=1", "max_escalations=2"]))
}

fn repeated_escalations(run: &RunView<'_>, escalations: &[usize]) -> Vec<RawFinding> {
    let arbitrations = sample(escalations).filter_map(|&index| match &run.events[index].body {
        Body::Arbitration(it) => Some((index, it)),
        _ => None,
    });
    let arbitrations: Vec<_> = arbitrations.collect();
    let [(first, _), _, ..] = arbitrations[..] else { return Vec::new() };
    let subjects = arbitrations.iter().filter_map(|(_, it)| it.dispute.as_ref());
    let mut subjects: Vec<String> = subjects.map(|it| quoted(&json::display(it))).collect();
    subjects.dedup();
    let about =
        if subjects.is_empty() { String::new() } else { format!(", about {}", listed(&subjects)) };
    let message = format!("A person was called in to rule {} times{about}.", escalations.len());
    let severity = match run.outcome {
        Some(_) if !run.succeeded() => Severity::High,
        _ => Severity::Low,
    };
    let proof = arbitrations.iter().map(|(index, _)| *index);
    let finding =
        RawFinding::new(run, FindingKind::RepeatedEscalation, severity, first, proof, message);
    vec![
        RawFinding { agent: None, ..finding }
            .braked_by(&["max_escalations=1", "max_escalations=2"]),
    ]
}

fn passed_after(run: &RunView<'_>, index: usize) -> bool {
    run.succeeded()
        && run.analysis.round_of(index) < run.last_round()
        && run.last_round_passed() == Some(true)
}
