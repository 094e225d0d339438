//! What a run did, against the actions that its benchmark expects.

use loopscope_trace::effect::{Effect, ExpectedAction};
use loopscope_trace::json;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Rule;
use crate::effects::effects_of_request;
use crate::findings::ranking::Lead;
use crate::findings::run_view::Case;
use crate::findings::{FindingKind, Severity};
use crate::text::wording::shortened;

const BASIS: &str = "This rests on the benchmark’s reference.";

/// The calls that acted, or that were expected. Those that failed changed nothing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct ExpectedActions(Vec<usize>);

/// A field whose value is not the expected one.
struct Difference<'a> {
    path: String,
    expected: &'a Value,
    actual: Value,
}

impl Rule for ExpectedActions {
    fn step(&mut self, case: &Case<'_>, index: usize) {
        let acts = case.reading(index).is_some_and(|it| !it.failed && it.acts().next().is_some());
        self.0.extend((acts && case.header.expected_actions.is_some()).then_some(index));
    }

    fn leads(&self, case: &Case<'_>) -> Vec<Lead> {
        // Reads may differ without harm, and we cannot tell whether an unknown tool matters.
        let acts = |action: &&ExpectedAction| {
            let effects =
                effects_of_request(&action.tool, &action.args, case.analysis.named_tools());
            effects.iter().any(|effect| matches!(effect, Effect::Act(_)))
        };
        let mut expected: Vec<&ExpectedAction> =
            case.header.expected_actions.iter().flatten().filter(acts).collect();
        let differences = |action, index| differences_from(case, action, index);
        let mut unmatched = self.0.clone();
        expected.retain(|&action| {
            let exact = unmatched
                .iter()
                .position(|&index| differences(action, index).is_some_and(|it| it.is_empty()));
            exact.map(|at| unmatched.remove(at)).is_none()
        });
        // An action that is rightly done twice leaves things as they were after the first time.
        unmatched.retain(|&index| {
            let is_expected = |action| differences(action, index).is_some_and(|it| it.is_empty());
            case.reading(index).is_some_and(|it| it.adds_up())
                || !case.header.expected_actions.iter().flatten().any(is_expected)
        });
        let severity = if case.passed_its_check() { Severity::Low } else { Severity::High };
        let lead = |index, subject: String, message: String| {
            Lead::new(
                case,
                FindingKind::WrongAction,
                severity,
                index,
                [],
                format!("{message} {BASIS}"),
            )
            .about(&subject)
        };
        let mut leads = Vec::new();
        for action in expected {
            let tool = &action.tool;
            let candidates = unmatched
                .iter()
                .enumerate()
                .filter_map(|(at, &index)| Some((at, differences(action, index)?)));
            if let Some((at, found)) =
                candidates.min_by_key(|(at, found)| (found.len(), usize::MAX - at))
            {
                let (index, Difference { path, expected, actual }) =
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
                    case.name(index)
                );
                leads.push(lead(
                    index,
                    format!("{tool} wrong {}", path.split(['.', '[']).next().unwrap_or(path)),
                    message,
                ));
            } else if let Some(index) = case.last_work().filter(|_| case.outcome.is_some()) {
                let args = shortened(&json::canonical(&action.args), 120);
                leads.push(lead(
                    index,
                    format!("{tool} missing"),
                    format!("The expected action {tool}({args}) was never done."),
                ));
            }
        }
        leads.extend(unmatched.into_iter().filter_map(|index| {
            let (call, reading) = case.call(index)?;
            let message =
                format!("{} called {}, which was not expected.", case.name(index), reading.name);
            Some(lead(index, format!("{} extra", call.tool), message))
        }));
        leads
    }
}

/// How a call differs from an action, if it is a call of the same tool.
fn differences_from<'a>(
    case: &Case<'_>,
    action: &'a ExpectedAction,
    index: usize,
) -> Option<Vec<Difference<'a>>> {
    let (call, _) = case.call(index).filter(|(call, _)| call.tool == action.tool)?;
    let mut found = Vec::new();
    if !action.args.is_null() {
        compare(String::new(), &action.args, &json::unwrapped(&call.args), &mut found);
    }
    Some(found)
}

fn compare<'a>(path: String, expected: &'a Value, actual: &Value, found: &mut Vec<Difference<'a>>) {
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
        _ => found.push(Difference { path, expected, actual: actual.clone() }),
    }
}
