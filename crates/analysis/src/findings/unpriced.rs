//! A diagnosis before it is priced, which is how it is stored.

use serde::{Deserialize, Serialize};

use super::ranking::{RawFinding, RawSymptom};
use super::run_view::RunView;
use super::stops::{Stop, Stops};
use super::{Diagnosis, EndState, Finding, Remedy, Suspect, Symptom};
use crate::brakes::BrakeRecord;
use crate::paged::as_json;
use crate::{Brakes, CostBasis, PriceBook, Standing, Tally, Totals};

/// The guards that a fork of any run has. The others belong to loop files.
const COMMON_GUARDS: [&str; 3] = ["north_star", "consult", "reframe"];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UnpricedDiagnosis {
    findings: Vec<UnpricedFinding>,
    suspects: Vec<Suspect>,
    #[serde(with = "as_json")]
    known: Option<EndState>,
    run: BrakeRecord,
    can_fork: bool,
    is_loop_file: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct UnpricedFinding {
    raw: RawFinding,
    /// The ids of the events of its proof.
    events: Vec<String>,
    spent: Tally,
    /// The stop that would have helped.
    stop: Option<Stop>,
}

impl UnpricedDiagnosis {
    pub(super) fn new(
        run: &RunView<'_>,
        ranked: Vec<RawFinding>,
        stops: &Stops,
        (suspects, known): (Vec<Suspect>, Option<EndState>),
    ) -> Self {
        Self {
            findings: ranked.into_iter().map(|raw| UnpricedFinding::new(run, raw, stops)).collect(),
            suspects,
            known,
            run: BrakeRecord::without_points(run.analysis),
            can_fork: run.analysis.overview().has_content,
            is_loop_file: run.header.extra.contains_key("loop"),
        }
    }

    pub fn priced(mut self, prices: &PriceBook) -> Diagnosis {
        let findings = std::mem::take(&mut self.findings).into_iter();
        let findings = findings.map(|finding| self.price(finding, prices)).collect();
        Diagnosis { findings, suspects: self.suspects, known: self.known }
    }

    fn price(&self, finding: UnpricedFinding, prices: &PriceBook) -> Finding {
        let UnpricedFinding { raw, events, spent, stop } = finding;
        let spent = spent.totals(prices);
        let (cost_usd, cost_basis) = match raw.carried_tokens {
            Some(tokens) => cost_of_carrying(&self.run.usage.whole(prices), tokens),
            None => (spent.cost_usd, spent.cost_basis),
        };
        let symptom = |RawSymptom { kind, message, round, step }| Symptom {
            kind,
            title: kind.title(),
            message,
            round,
            step,
        };
        Finding {
            remedy: self.remedy(&raw, stop, prices),
            kind: raw.kind,
            title: raw.kind.title(),
            severity: raw.severity,
            signature: match raw.subject.as_str() {
                "" => raw.kind.key().into(),
                subject => format!("{}:{subject}", raw.kind),
            },
            is_loop: raw.kind.is_loop(),
            message: raw.message,
            round: raw.round,
            last_round: raw.last_round,
            agent: raw.agent,
            events,
            steps: raw.proof,
            occurrences: raw.occurrences,
            cost_usd,
            cost_basis,
            tokens: raw.carried_tokens.or(spent.tokens()),
            also: raw.also.into_iter().map(symptom).collect(),
        }
    }

    fn remedy(&self, finding: &RawFinding, stop: Option<Stop>, prices: &PriceBook) -> Remedy {
        let what_if = |Stop { brakes, brake, point, spent }| {
            let brakes = Brakes::parse(brakes.split(' ')).ok()?;
            let mut record = self.run.clone();
            record.points.push((point, spent));
            let mut what_if = record.priced(prices).stopped_at(&brakes, Some((0, brake)));
            // The stop was chosen by the user's label, which the brake history does not have.
            what_if.success_lost = false;
            Some((brakes.to_object(), what_if))
        };
        let (brakes, what_if) = stop.and_then(what_if).unzip();
        let applies = |(guard, _): &(&str, &str)| {
            self.can_fork && (self.is_loop_file || COMMON_GUARDS.contains(guard))
        };
        let (guard, value) = finding.kind.guard().filter(applies).unzip();
        Remedy {
            advice: finding.kind.advice(),
            brakes,
            what_if,
            guard,
            guard_value: value
                .map(|text| serde_json::from_str(text).unwrap_or_else(|_| text.into())),
            fork_at: self.can_fork.then(|| finding.round.saturating_sub(1)),
        }
    }
}

impl UnpricedFinding {
    fn new(run: &RunView<'_>, mut raw: RawFinding, stops: &Stops) -> Self {
        let spent = match raw.wasted {
            Some((first, last)) => run.analysis.stretch(first, last).tally,
            None => raw.spent.take().map_or_else(Tally::default, |spent| *spent),
        };
        let standing = run.outcome.as_ref().map(|it| Standing::of(it.status, it.basis));
        let is_success = matches!(standing, Some(Standing::Success | Standing::ClaimedSuccess));
        // A brake that trips before the trouble or after it, or that ends a success, is no remedy.
        let helps = |stop: &&Stop| {
            (raw.round..=raw.last_round).contains(&stop.point.last_round)
                && (!is_success || stop.point.last_check_passed)
        };
        let stop = raw.brakes().filter_map(|brakes| stops.of(brakes)).find(helps).cloned();
        let events = raw.proof.iter().map(|&index| run.events[index].id.clone()).collect();
        Self { raw, events, spent, stop }
    }
}

/// The cost of `tokens` at the run's average price per token, which reflects its cache discounts.
fn cost_of_carrying(run: &Totals, tokens: u64) -> (Option<f64>, CostBasis) {
    let all_tokens = run.tokens().filter(|&all| all > 0);
    let cost =
        run.cost_usd.zip(all_tokens).map(|(cost, all)| cost * tokens.min(all) as f64 / all as f64);
    (cost, if cost.is_some() { CostBasis::Estimated } else { CostBasis::Unknown })
}
