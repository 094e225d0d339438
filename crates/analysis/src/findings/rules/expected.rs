//! What a run did, against the actions that its benchmark expects.

use loopscope_trace::effect::{Effect, ExpectedAction};
use loopscope_trace::json;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::PerEventRule;
use crate::effects::effects_of_request;
use crate::findings::ranking::RawFinding;
use crate::findings::run_view::RunView;
use crate::findings::{FindingKind, Severity};
use crate::text::wording::shortened;

const BASIS: &str = "This rests on the benchmark’s reference.";

/// The positions of the successful calls with an outside effect, if the run has expected actions.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct ExpectedActions(Vec<usize>);

/// A field whose value is not the expected one.
struct FieldDifference<'a> {
    path: String,
    expected: &'a Value,
    actual: Value,
}

impl PerEventRule for ExpectedActions {
    fn step(&mut self, run: &RunView<'_>, index: usize) {
        let acts = run.reading(index).is_some_and(|it| !it.failed && it.acts().next().is_some());
        self.0.extend((acts && run.header.expected_actions.is_some()).then_some(index));
    }

    fn findings(&self, run: &RunView<'_>) -> Vec<RawFinding> {
        // Reads may differ without harm, and we cannot tell whether an unknown tool matters.
        let acts = |action: &&ExpectedAction| {
            let effects =
                effects_of_request(&action.tool, &action.args, run.analysis.named_tools());
            effects.iter().any(|effect| matches!(effect, Effect::Act(_)))
        };
        let mut expected: Vec<&ExpectedAction> =
            run.header.expected_actions.iter().flatten().filter(acts).collect();
        let differences = |action, index| differences_from(run, action, index);
        let mut unmatched = self.0.clone();
        expected.retain(|&action| {
            let exact = unmatched
                .iter()
                .position(|&index| differences(action, index).is_some_and(|it| it.is_empty()));
            exact.map(|at| unmatched.remove(at)).is_none()
        });
        // Repeating an expected action is harmless if it is idempotent.
        unmatched.retain(|&index| {
            let is_expected = |action| differences(action, index).is_some_and(|it| it.is_empty());
            run.reading(index).is_some_and(|it| it.adds_up())
                || !run.header.expected_actions.iter().flatten().any(is_expected)
        });
        let severity = if run.passed_its_check() { Severity::Low } else { Severity::High };
        let finding = |index, subject: String, message: String| {
            RawFinding::new(
                run,
                FindingKind::WrongAction,
                severity,
                index,
                [],
                format!("{message} {BASIS}"),
            )
            .about(&subject)
        };
        let mut findings = Vec::new();
        for action in expected {
            let tool = &action.tool;
            let candidates = unmatched
                .iter()
                .enumerate()
                .filter_map(|(at, &index)| Some((at, differences(action, index)?)));
            if let Some((at, found)) =
                candidates.min_by_key(|(at, found)| (found.len(), usize::MAX - at))
            {
                let (index, FieldDifference { path, expected, actual }) =
                    (unmatched.remove(at), &found[0]);
                let [expected, actual] =
                    [expected, actual].map(|it| shortened(&it.to_string(), 80));
                let more = match found.len() - 1 {
                    0 => String::new(),
                    1 => " One more field differs.".into(),
                    others => format!(" {others} more fields differ."),
                };
                let message = format!(
                    "{} called {tool} with `{path}` as {actual}, where {expected} was expected.{more}",
                    run.name(index)
                );
                findings.push(finding(
                    index,
                    format!("{tool} wrong {}", path.split(['.', '[']).next().unwrap_or(path)),
                    message,
                ));
            } else if let Some(index) = run.last_work().filter(|_| run.outcome.is_some()) {
                let args = shortened(&json::canonical(&action.args), 120);
                findings.push(finding(
                    index,
                    format!("{tool} missing"),
                    format!("The expected action {tool}({args}) was never done."),
                ));
            }
        }
        findings.extend(unmatched.into_iter().filter_map(|index| {
            let (call, reading) = run.call(index)?;
            let message =
                format!("{} called {}, which was not expected.", run.name(index), reading.name);
            Some(finding(index, format!("{} extra", call.tool), message))
        }));
        findings
    }
}

/// How a call differs from an action, if it is a call of the same tool.
fn differences_from<'a>(
    run: &RunView<'_>,
    action: &'a ExpectedAction,
    index: usize,
) -> Option<Vec<FieldDifference<'a>>> {
    let (call, _) = run.call(index).filter(|(call, _)| call.tool == action.tool)?;
    let mut found = Vec::new();
    if !action.args.is_null() {
        compare(String::new(), &action.args, &json::unwrapped(&call.args), &mut found);
    }
    Some(found)
}

fn compare<'a>(
    path: String,
    expected: &'a Value,
    actual: &Value,
    found: &mut Vec<FieldDifference<'a>>,
) {
    match (expected, actual) {
        (Value::Object(fields), Value::Object(_)) => {
            for (key, value) in fields {
                let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
                compare(path, value, &actual[key], found);
            }
        }
        (Value::Array(items), Value::Array(others)) if items.len() == others.len() => {
            for (at, (item, other)) in items.iter().zip(others).enumerate() {
                compare(format!("{path}[{at}]"), item, other, found);
            }
        }
        _ if json::canonical(expected) == json::canonical(actual) => {}
        _ => found.push(FieldDifference { path, expected, actual: actual.clone() }),
    }
}
