//! Reviews that never end.

use std::collections::BTreeMap;

use foldhash::HashSet;
use loopscope_trace::{Body, Verification};
use serde::{Deserialize, Serialize};

use super::PerEventRule;
use crate::findings::ranking::RawFinding;
use crate::findings::run_view::{RunView, sample};
use crate::findings::{FindingKind, Severity};
use crate::text::fingerprint;
use crate::text::patterns::patterns;
use crate::text::wording::{quoted, round_span};

const REJECTIONS: usize = 4;
/// A review that ends in approval needs this many rejections to be a finding.
const REJECTIONS_BEFORE_APPROVAL: usize = 7;

patterns! {
    OBJECTS = r"(?i)\b(not\ (yet\ )?approved|changes\ requested|request(ing)?\ changes|please\ (also\ )?(fix|revise|address)
        |needs?\ (more\ work|revision|changes)|blocking:|blocker|rejected|one\ more\ thing|before\ I\ (can\ )?approve)
        |不通过|退回|请修改|还需要|需要修改";
    APPROVES = r"(?i)\b(approved?|lgtm|looks\ good|accepted|ship\ it)\b|通过|批准";
}

struct Review {
    index: usize,
    round: u32,
    /// What blocks approval. An approval has none.
    points: Vec<String>,
    score: Option<f64>,
}

/// The rejections of each reviewer. Verifications and messages are kept apart, as one review can
/// appear as both.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Reviews {
    open: BTreeMap<(bool, Option<String>), Vec<usize>>,
    /// Long stretches of rejections, each with the approval that ended it.
    approved: Vec<Vec<usize>>,
}

impl PerEventRule for Reviews {
    fn step(&mut self, run: &RunView<'_>, index: usize) {
        let Some(review) = review(run, index) else { return };
        let is_spoken = !matches!(run.events[index].body, Body::Verification(_));
        let reviews =
            self.open.entry((is_spoken, run.author(index).map(str::to_owned))).or_default();
        reviews.pop_if(|last| is_spoken && run.analysis.round_of(*last) == review.round);
        reviews.push(index);
        if review.points.is_empty() {
            self.approved.extend(Some(std::mem::take(reviews)).filter(|it| it.len() > REJECTIONS));
        }
    }

    fn findings(&self, run: &RunView<'_>) -> Vec<RawFinding> {
        let has_team = run.analysis.agents().len() > 1;
        let find = |streak: &[usize]| {
            if !has_team && !matches!(run.events[streak[0]].body, Body::Verification(_)) {
                return None;
            }
            let reviews: Vec<_> = sample(streak).filter_map(|&it| review(run, it)).collect();
            endless_review(run, &reviews, streak.len() - sample(streak).count())
        };
        let remembered = |streak: &Vec<usize>| {
            let key = (FindingKind::EndlessReview, streak.len(), has_team, run.succeeded());
            run.remembered(key, *streak.get(REJECTIONS - 1..)?.last()?, || find(streak))
        };
        self.approved.iter().chain(self.open.values()).filter_map(remembered).collect()
    }
}

fn review(run: &RunView<'_>, index: usize) -> Option<Review> {
    let (points, score) = match &run.events[index].body {
        Body::Verification(check) => (points_of(check)?, check.score),
        // An agent that calls a tool is working, not reviewing.
        Body::ModelCall(call)
            if call.output.as_ref().is_some_and(|it| !it.tool_calls.is_empty()) =>
        {
            return None;
        }
        _ => (spoken_points(run, index)?, None),
    };
    Some(Review { index, round: run.analysis.round_of(index), points, score })
}

fn points_of(check: &Verification) -> Option<Vec<String>> {
    let blocking = check.problems.iter().filter(|problem| problem.blocking != Some(false));
    let points: Vec<String> = blocking.map(|problem| problem.text.clone()).collect();
    match check.passed {
        Some(true) => Some(Vec::new()),
        _ => Some(points).filter(|points| !points.is_empty()),
    }
}

fn spoken_points(run: &RunView<'_>, index: usize) -> Option<Vec<String>> {
    let words = run.words(index)?;
    let intent = run.intent(index).unwrap_or_default();
    let rejects = matches!(intent, "reject" | "request_changes" | "critique" | "revise");
    if rejects || OBJECTS.is_match(&words) {
        return Some(vec![words.into_owned()]);
    }
    let approves = matches!(intent, "approve" | "accept") || APPROVES.is_match(&words);
    let reviews = matches!(intent, "review" | "feedback" | "flag_conflict");
    if approves { Some(Vec::new()) } else { reviews.then(|| vec![words.into_owned()]) }
}

/// `unread` is the number of rejections that were left out of the middle of a very long streak.
fn endless_review(run: &RunView<'_>, streak: &[Review], unread: usize) -> Option<RawFinding> {
    let was_approved = streak.last()?.points.is_empty();
    let rejections = &streak[..streak.len() - usize::from(was_approved)];
    let needed =
        if was_approved || run.succeeded() { REJECTIONS_BEFORE_APPROVAL } else { REJECTIONS };
    let (first, last) = (rejections.first()?, rejections.last()?);
    let middle = &rejections[rejections.len() / 2];
    let score_of = |round: u32| run.round(round)?.score;
    let best_early =
        run.rounds_of(first.round, middle.round).filter_map(|it| it.score).reduce(f64::max);
    let converges = rejections.windows(2).all(|pair| pair[1].points.len() <= pair[0].points.len())
        && last.points.len() < middle.points.len()
        || last.score.or(score_of(last.round)) > best_early;
    if rejections.len() < needed || converges {
        return None;
    }
    let mut seen = HashSet::default();
    let mut is_new = |point: &&String| seen.insert(fingerprint::gist(&point.as_str().into()));
    let with_new_points =
        rejections.iter().filter(|it| it.points.iter().filter(&mut is_new).count() > 0);
    let has_new_objections = 4 * with_new_points.count() > 3 * rejections.len();
    let message = format!(
        "{} turned the work down {} times in {}, {}. The last: {}",
        run.author(first.index).unwrap_or("The check"),
        rejections.len() + unread,
        round_span(first.round, last.round),
        if has_new_objections {
            "with new objections each time"
        } else {
            "and its objections were not met"
        },
        quoted(last.points.first()?),
    );
    let severity = if was_approved { Severity::Medium } else { run.loop_severity(last.round) };
    let proof = rejections.iter().map(|review| review.index);
    let finding = RawFinding::new(
        run,
        FindingKind::EndlessReview,
        severity,
        rejections[1].index,
        proof,
        message,
    );
    // Unchanging objections are a symptom of stuck work, so they rank below it.
    let ranks_as = if has_new_objections { finding.kind } else { FindingKind::RepeatedMessage };
    let brakes =
        &["no_improvement=3", "no_progress=2", "max_rounds=3", "max_rounds=7", "max_rounds=15"];
    Some(RawFinding { ranks_as, ..finding }.wasting_from(rejections[2].round).braked_by(brakes))
}
