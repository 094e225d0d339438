//! How brakes can be enforced: through the recorder or a hook, or by a framework's own settings.

use std::collections::BTreeSet;

use loopscope_trace::json;
use serde::Serialize;
use strum::Display;
use ts_rs::TS;

use super::Case;
use super::coverage::Coverage;
use crate::Brakes;

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct Enforcement {
    pub setting: String,
    pub value: String,
    /// Whether nine in ten successes record what it limits.
    pub tested: bool,
    /// How many successes record it.
    pub judged_successes: usize,
    /// Whether `record` can enforce it on the program that made these runs.
    pub recorder: RecorderReach,
    pub note: Option<&'static str>,
    pub equivalents: Vec<Equivalent>,
}

impl Enforcement {
    pub(super) fn is_enforceable(&self) -> bool {
        self.recorder != RecorderReach::No || !self.equivalents.is_empty()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display, TS)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RecorderReach {
    Yes,
    Partly,
    No,
}

/// A framework's own setting for the same limit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, TS)]
pub struct Equivalent {
    pub framework: &'static str,
    pub setting: String,
}

/// Each entry is a trace format, its framework, our setting, and the framework's setting with `{}`
/// for the value. Entries with an empty format are offered for runs whose framework is unknown.
const EQUIVALENTS: &[(&str, &str, &str, &str)] = &[
    ("langgraph", "LangGraph", "max_rounds", RECURSION_LIMIT),
    ("", "LangGraph", "max_rounds", RECURSION_LIMIT),
    ("", "OpenAI Agents", "max_rounds", "max_turns={}"),
    ("", "Pydantic AI", "max_rounds", "UsageLimits(request_limit={})"),
    ("", "Pydantic AI", "max_tokens", "UsageLimits(total_tokens_limit={})"),
    ("", "Pydantic AI", "max_tool_calls", "UsageLimits(tool_calls_limit={})"),
    ("claude-code", "Claude Code", "max_rounds", "--print --max-turns {}"),
    ("claude-code", "Claude Code", "max_cost", "--print --max-budget-usd {}"),
    ("gemini-cli", "Gemini CLI", "max_rounds", "model.maxSessionTurns: {}"),
    ("openhands", "OpenHands", "max_rounds", "max_iterations = {}"),
    ("openhands", "OpenHands", "max_cost", "max_budget_per_task = {}"),
    ("swe-agent", "SWE-agent", "max_rounds", "per_instance_call_limit: {}"),
    ("swe-agent", "SWE-agent", "max_cost", "per_instance_cost_limit: {}"),
    ("mini-swe-agent", "mini-swe-agent", "max_rounds", "step_limit: {}"),
    ("mini-swe-agent", "mini-swe-agent", "max_cost", "cost_limit: {}"),
    ("inspect", "Inspect", "max_tokens", "token_limit={}"),
];
const RECURSION_LIMIT: &str = "recursion_limit={}, where a round is two graph steps";
/// Formats that one program writes, for which we know of no equivalent.
const OTHER_PROGRAMS: [&str; 1] = ["codex"];

pub(super) fn enforcement(
    brakes: &Brakes,
    cases: &[&Case],
    coverage: &Coverage,
) -> Vec<Enforcement> {
    let untested = coverage.untested(brakes);
    let is_one_program = |format: &&str| {
        OTHER_PROGRAMS.contains(format) || EQUIVALENTS.iter().any(|it| it.0 == *format)
    };
    let formats: BTreeSet<&str> =
        cases.iter().map(|case| Some(&*case.format).filter(is_one_program).unwrap_or("")).collect();
    let settings = brakes.to_object().into_iter().filter(|(key, _)| key != "overlap_rounds");
    let describe = |(key, value): (String, serde_json::Value)| {
        let value = json::display(&value).into_owned();
        let offered = EQUIVALENTS.iter().filter(|it| it.2 == key && formats.contains(it.0));
        let mut equivalents: Vec<_> = offered
            .map(|&(_, framework, _, template)| {
                let steps = brakes.max_rounds.filter(|_| template == RECURSION_LIMIT);
                let value = steps.map_or(value.clone(), |it| (2 * u64::from(it)).to_string());
                Equivalent { framework, setting: template.replace("{}", &value) }
            })
            .collect();
        equivalents.dedup();
        let (tested, judged_successes) =
            (!untested.contains(&&*key), coverage.judged_successes(&key));
        let (recorder, note) = reach(&key, tested, cases);
        Enforcement { setting: key, value, tested, judged_successes, recorder, note, equivalents }
    };
    settings.map(describe).collect()
}

/// The command that puts `brakes` into the sessions of the coding agent behind these runs, or of
/// either one. A session's log has no verification, so brakes on those are left out.
pub(super) fn hook_command(brakes: &Brakes, cases: &[&Case]) -> Option<String> {
    let brakes = Brakes { no_improvement: None, stop_when_verified: None, ..*brakes };
    let is_all = |format: &str| cases.iter().all(|case| &*case.format == format);
    let agents = [("claude-code", " claude"), ("codex", " codex")];
    let agent = agents.iter().find(|it| is_all(it.0)).map_or("", |it| it.1);
    let flags = brakes.to_string().replace(' ', " --brake ");
    (!brakes.is_empty()).then(|| format!("loopscope hook install{agent} --brake {flags}"))
}

/// The recorder sees a program's model calls, and tool results as the next call restates them.
fn reach(key: &str, tested: bool, cases: &[&Case]) -> (RecorderReach, Option<&'static str>) {
    let has_state = cases.iter().any(|case| case.has_recorded_state);
    let calls_in_text =
        cases.iter().any(|case| matches!(&*case.format, "swe-agent" | "mini-swe-agent"));
    let (reach, note) = match key {
        "no_improvement" | "stop_when_verified" => {
            (RecorderReach::No, "The recorder sees no check while the program runs.")
        }
        "max_escalations" => (
            RecorderReach::Partly,
            "The recorder sees only escalations that are tool calls or agents.",
        ),
        "max_tool_calls" | "same_call" | "same_failure" | "no_progress" | "no_novelty"
            if calls_in_text =>
        {
            (RecorderReach::No, "This program writes its commands as text, not as tool calls.")
        }
        "no_progress" | "no_novelty" if has_state => (
            RecorderReach::Partly,
            "These runs record their state; the recorder derives it from tool results.",
        ),
        "same_failure" => (
            RecorderReach::Partly,
            "The recorder sees a failure only where the tool's result says so.",
        ),
        "max_cost" if !tested => (RecorderReach::Partly, "It needs a price for the model."),
        _ => return (RecorderReach::Yes, None),
    };
    (reach, Some(note))
}
