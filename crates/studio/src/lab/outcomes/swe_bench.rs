//! The reports of SWE-bench's harness: that of a whole evaluation, and that of each instance.

use std::collections::BTreeMap;

use loopscope_trace::json::{self, Object};
use serde_json::Value;

use crate::{Evaluation, EvaluationKind};

/// An instance's id, whether it was resolved, and why not.
type Verdict<'a> = (&'a str, bool, Option<Evaluation>);

const MOST_TESTS: usize = 200;

/// The lists of unresolved instances. An instance that is in several gets the last one's reason.
/// The second name of each is that in the leaderboard's `results.json`.
const UNRESOLVED: [([&str; 2], Option<EvaluationKind>); 4] = [
    (["unresolved_ids", "generated"], None),
    (["error_ids", "no_logs"], Some(EvaluationKind::Error)),
    (["empty_patch_ids", "no_generation"], Some(EvaluationKind::EmptyPatch)),
    (["infra_failure_ids", "install_fail"], Some(EvaluationKind::Infrastructure)),
];

/// `None` if the record is no such report.
pub(super) fn verdicts(report: &Object) -> Option<Vec<Verdict<'_>>> {
    let is_list = |name| report.get(name).is_some_and(Value::is_array);
    if is_list("resolved_ids") || is_list("resolved") && is_list("no_generation") {
        return Some(of_evaluation(report));
    }
    let is_instance = |it: &Value| it["resolved"].is_boolean() && it["patch_exists"].is_boolean();
    let is_by_instance = !report.is_empty() && report.values().all(is_instance);
    is_by_instance.then(|| report.iter().map(|(id, it)| of_instance(id, it)).collect())
}

fn of_evaluation(report: &Object) -> Vec<Verdict<'_>> {
    let ids = |names: [&'static str; 2]| {
        names
            .into_iter()
            .filter_map(|name| report.get(name)?.as_array())
            .flatten()
            .filter_map(Value::as_str)
    };
    let mut verdicts = BTreeMap::new();
    for (names, kind) in UNRESOLVED {
        verdicts.extend(ids(names).map(|id| (id, (id, false, kind.map(Evaluation::of)))));
    }
    verdicts.extend(ids(["resolved_ids", "resolved"]).map(|id| (id, (id, true, None))));
    verdicts.into_values().collect()
}

fn of_instance<'a>(id: &'a str, report: &Value) -> Verdict<'a> {
    let failing = |tests: &str| {
        let names = report["tests_status"][tests]["failure"].as_array().into_iter().flatten();
        names.filter_map(json::name).take(MOST_TESTS).collect()
    };
    let kind = if report["patch_exists"] == false {
        EvaluationKind::EmptyPatch
    } else if report["infra_failure"] == true {
        EvaluationKind::Infrastructure
    } else if report["patch_successfully_applied"] == false {
        EvaluationKind::NotTested
    } else {
        EvaluationKind::TestsFailed
    };
    let evaluation = Evaluation {
        kind,
        detail: json::name(&report["infra_failure_reason"]),
        still_failing: failing("FAIL_TO_PASS"),
        broken: failing("PASS_TO_PASS"),
    };
    let is_resolved = report["resolved"] == true;
    (id, is_resolved, Some(evaluation).filter(|_| !is_resolved))
}
