//! How a sample ended: its scores, its limits and its errors.

use loopscope_trace::{End, EndStatus, Event, Verification, json};
use serde_json::Value;

use super::messages::References;
use crate::Draft;
use crate::agent_log;
use crate::fields::{field, text};

/// Adds a verification for each scorer. The first decides the outcome, as it is the log's headline.
pub(super) fn read(draft: &mut Draft, sample: &Value, references: &mut References) -> End {
    let unnamed = Some(("score", &sample["score"])).filter(|(_, score)| score.is_object());
    let named = sample["scores"].as_object().into_iter().flatten();
    let mut verdicts = Vec::new();
    for (scorer, score) in named.map(|(name, score)| (name.as_str(), score)).chain(unnamed) {
        let verification = verification(scorer, &references.resolved(score));
        verdicts.push(verification.passed);
        let time = agent_log::latest_time(draft);
        draft.push(Event::new(format!("score-{scorer}"), verification).at(time));
    }
    let (error, limit) = (text(&sample["error"]["message"]), &sample["limit"]);
    let end = match text(&limit["type"]) {
        _ if error.contains("CancelledError") => agent_log::ending(EndStatus::Cancelled, error),
        _ if !error.is_empty() => agent_log::ending(EndStatus::Failed, error),
        "" => End::default(),
        "operator" => agent_log::ending(EndStatus::Cancelled, "stopped by the operator"),
        kind => {
            let reason = format!("{kind} limit of {}", json::canonical(&limit["limit"]));
            agent_log::ending(EndStatus::BudgetExceeded, &reason)
        }
    };
    agent_log::judged(end, verdicts.first().copied().flatten())
}

pub(super) fn verification(scorer: &str, score: &Value) -> Verification {
    let value = &score["value"];
    let number = match text(value).to_ascii_lowercase().as_str() {
        "c" | "yes" => Some(1.0),
        "p" => Some(0.5),
        "i" | "n" | "no" => Some(0.0),
        _ => json::number(value).or(json::flag(value).map(f64::from)),
    };
    Verification {
        // Any other number is a grade on a scale that only the scorer knows.
        passed: number
            .filter(|&it| it == 0.0 || it == 1.0)
            .map(|it| it == 1.0)
            .or((value == "P").then_some(false)),
        score: number,
        detail: Some(serde_json::json!({
            "scorer": scorer, "value": value, "explanation": field(score, &["explanation", "answer"]),
        })),
        problems: Vec::new(),
    }
}
