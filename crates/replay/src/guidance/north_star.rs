//! The text that restates a run's goal, its scores and what has failed.

use loopscope_trace::{Body, Event, json};

use crate::Journal;

const MOST_FAILURES: usize = 12;
const MOST_SCORES: usize = 10;
const LONGEST_QUOTE_CHARS: usize = 200;

/// The goal, the scoreboard and the approaches that failed.
pub fn north_star(journal: &mut Journal) -> String {
    let analysis = journal.analysis();
    let scores: Vec<(u32, f64)> =
        analysis.rounds().iter().filter_map(|it| Some((it.round, it.score?))).collect();
    let errors: Vec<Option<String>> =
        (0..analysis.len()).map(|index| analysis.reading(index)?.error.clone()).collect();
    let mut text = format!("[north star]\nGoal: {}", goal(journal));
    if let Some((round, best)) =
        scores.iter().copied().reduce(|best, it| if it.1 > best.1 { it } else { best })
    {
        let recent = scores[scores.len().saturating_sub(MOST_SCORES)..].iter();
        let recent: Vec<String> =
            recent.map(|(round, score)| format!("round {round}: {score}")).collect();
        text.push_str(&format!("\nScores: {}. Best: {best}, in round {round}.", recent.join(", ")));
    }
    let failures = failures(journal.events(), &errors);
    let left_out = failures.len().saturating_sub(MOST_FAILURES);
    if !failures.is_empty() {
        text.push_str("\nThese failed; do not try them again:");
        text.extend(failures[left_out..].iter().map(|failure| format!("\n- {failure}")));
        text.extend((left_out > 0).then(|| format!("\n- and {left_out} earlier attempts")));
    }
    text
}

pub(super) fn goal(journal: &Journal) -> String {
    let opening = journal.events().iter().find_map(|event| match &event.body {
        Body::Message(message) if event.is_from_user() => {
            Some(json::display(&message.payload).into_owned())
        }
        Body::ModelCall(call) => {
            let asked = call.input.messages().into_iter().find(|it| !it.role.is_prompt());
            asked.map(|message| message.text().into_owned())
        }
        _ => None,
    });
    journal.header().task.clone().or(opening).unwrap_or_else(|| "the task as first given".into())
}

/// Each failed tool call and each attempt that failed a check, once, oldest first. `errors` has
/// what each event failed with, as its effects tell.
fn failures(events: &[Event], errors: &[Option<String>]) -> Vec<String> {
    let (mut failures, mut attempt) = (Vec::<String>::new(), String::new());
    for (event, error) in events.iter().zip(errors).filter(|(event, _)| !event.is_from_user()) {
        let failure = match &event.body {
            Body::Message(message) => {
                attempt = quote(&json::display(&message.payload));
                continue;
            }
            Body::ToolCall(call) if let Some(error) = error => {
                format!("{} {}: {}", call.tool, quote(&json::display(&call.args)), quote(error))
            }
            Body::ToolCall(call) => {
                attempt = format!("{} {}", call.tool, quote(&json::display(&call.args)));
                continue;
            }
            Body::Verification(check) if check.passed == Some(false) => {
                let problem = check.problems.first().map(|problem| problem.text.as_str().into());
                let why = problem.or(check.detail.as_ref().map(json::display));
                format!("{attempt}: {}", why.map_or("the check failed".into(), |why| quote(&why)))
            }
            _ => continue,
        };
        failures.retain(|known| *known != failure);
        failures.push(failure);
    }
    failures
}

fn quote(text: &str) -> String {
    loopscope_trace::one_line(text, LONGEST_QUOTE_CHARS)
}
