//! Reviews that never end.

use std::collections::BTreeMap;

use foldhash::HashSet;
use loopscope_trace::{Body, Verification};

use crate::findings::case::Case;
use crate::findings::ranking::Lead;
use crate::findings::wording::{APPROVES, OBJECTS, quoted, round_span};
use crate::findings::{FindingKind, Severity};
use crate::text::fingerprint;

const REJECTIONS: usize = 4;
/// A review that does approve in the end gets this many rounds.
const REJECTIONS_BEFORE_APPROVAL: usize = 7;

struct Review {
    index: usize,
    round: u32,
    /// What blocks approval. An approval has none.
    points: Vec<String>,
    score: Option<f64>,
}

pub(super) fn endless_reviews(case: &Case<'_>) -> Vec<Lead> {
    // Checks and words are kept apart, as one review can be recorded as both.
    let mut reviewers: BTreeMap<(bool, Option<&str>), Vec<Review>> = BTreeMap::new();
    let has_team = case.analysis.agents().len() > 1;
    for (index, event) in case.in_order() {
        let (is_spoken, points, score) = match &event.body {
            Body::Verification(check) => (false, points_of(check), check.score),
            _ if has_team => (true, spoken_points(case, index), None),
            _ => continue,
        };
        let Some(points) = points else { continue };
        let round = case.analysis.round_of(index);
        let reviews = reviewers.entry((is_spoken, case.author(index))).or_default();
        reviews.pop_if(|last| last.round == round && is_spoken);
        reviews.push(Review { index, round, points, score });
    }
    let spells = reviewers.values().flat_map(|all| all.split_inclusive(|it| it.points.is_empty()));
    spells.filter_map(|spell| endless_review(case, spell)).collect()
}

fn points_of(check: &Verification) -> Option<Vec<String>> {
    let blocking = check.problems.iter().filter(|problem| problem.blocking != Some(false));
    let points: Vec<String> = blocking.map(|problem| problem.text.clone()).collect();
    match check.passed {
        Some(true) => Some(Vec::new()),
        _ => Some(points).filter(|points| !points.is_empty()),
    }
}

fn spoken_points(case: &Case<'_>, index: usize) -> Option<Vec<String>> {
    let words = case.words(index)?;
    let intent = case.intent(index).unwrap_or_default();
    let rejects = matches!(intent, "reject" | "request_changes" | "critique" | "revise");
    if rejects || OBJECTS.is_match(&words) {
        return Some(vec![words.into_owned()]);
    }
    let approves = matches!(intent, "approve" | "accept") || APPROVES.is_match(&words);
    let reviews = matches!(intent, "review" | "feedback" | "flag_conflict");
    if approves { Some(Vec::new()) } else { reviews.then(|| vec![words.into_owned()]) }
}

fn endless_review(case: &Case<'_>, spell: &[Review]) -> Option<Lead> {
    let was_approved = spell.last()?.points.is_empty();
    let rejections = &spell[..spell.len() - usize::from(was_approved)];
    let needed =
        if was_approved || case.succeeded() { REJECTIONS_BEFORE_APPROVAL } else { REJECTIONS };
    let (first, last) = (rejections.first()?, rejections.last()?);
    let middle = &rejections[rejections.len() / 2];
    let score_of = |round: u32| case.rounds().get((round as usize).wrapping_sub(1))?.score;
    let best_early = (first.round..=middle.round).filter_map(score_of).reduce(f64::max);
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
    let moves_the_goal = 4 * with_new_points.count() > 3 * rejections.len();
    let message = format!(
        "{} turned the work down {} times in {}, {}. The last: {}",
        case.author(first.index).unwrap_or("The check"),
        rejections.len(),
        round_span(first.round, last.round),
        if moves_the_goal {
            "with new objections each time"
        } else {
            "and its objections were not met"
        },
        quoted(last.points.first()?),
    );
    let severity = if was_approved { Severity::Medium } else { case.loop_severity(last.round) };
    let proof = rejections.iter().map(|review| review.index);
    let lead =
        Lead::new(case, FindingKind::EndlessReview, severity, rejections[1].index, proof, message);
    // Objections that stay the same follow from work that is stuck.
    let ranks_as = if moves_the_goal { lead.kind } else { FindingKind::RepeatedMessage };
    let brakes =
        &["no_improvement=3", "no_progress=2", "max_rounds=3", "max_rounds=7", "max_rounds=15"];
    Some(Lead { ranks_as, ..lead }.wasting_from(rejections[2].round).braked_by(brakes))
}
