//! Builds and analyses traces that are written as JSON.

use loopscope_analysis::{
    AnalysedRun, Analysis, Brakes, ChangedFiles, Diagnosis, Finding, Findings, FlaggedClaim,
    PriceBook, RoundMetrics, Settings, WhatIf,
};
use loopscope_provenance::{Claim, Provenance, RunIndex};
use loopscope_trace::{Event, Line, RunHeader};
use serde_json::{Value, json};

pub struct Run {
    pub header: RunHeader,
    pub events: Vec<Event>,
    pub analysis: Analysis,
}

pub fn run(lines: impl IntoIterator<Item = Value>) -> Run {
    run_with(lines, &Settings::default(), &PriceBook::default())
}

pub fn run_with(
    lines: impl IntoIterator<Item = Value>,
    settings: &Settings,
    prices: &PriceBook,
) -> Run {
    let (mut header, mut events) = (RunHeader::default(), Vec::new());
    for line in lines {
        let line = Line::parse(line).unwrap();
        assert_eq!(line.warnings, [""; 0]);
        header = line.header.unwrap_or(header);
        if let Some(mut event) = line.event {
            if event.id.is_empty() {
                event.id = format!("e{}", events.len());
            }
            events.push(event);
        }
    }
    Run { analysis: Analysis::new(&header, &events, settings, prices), header, events }
}

pub fn read(path: impl AsRef<std::path::Path>) -> Run {
    let text = std::fs::read_to_string(path).unwrap();
    run(text.lines().map(|line| serde_json::from_str(line).unwrap()))
}

impl Run {
    pub fn each<T>(&self, figure: impl Fn(&RoundMetrics) -> T) -> Vec<T> {
        self.analysis.rounds().iter().map(figure).collect()
    }

    pub fn round_numbers(&self) -> Vec<u32> {
        (0..self.events.len()).map(|index| self.analysis.round_of(index)).collect()
    }

    pub fn what_if(&self, brakes: &str) -> WhatIf {
        self.analysis.brake_history().what_if(&Brakes::parse(brakes.split(' ')).unwrap())
    }

    pub fn diagnosis(&self) -> Diagnosis {
        let index = RunIndex::new(&self.header, &self.events, &self.analysis);
        let claims = Provenance::new(&index, &self.events, &self.analysis).claims(100).claims;
        let flagged: Vec<_> = claims.iter().filter_map(Claim::flagged).collect();
        self.diagnosis_by(&mut Findings::default(), &flagged)
    }

    pub fn diagnosis_by(&self, rules: &mut Findings, claims: &[FlaggedClaim]) -> Diagnosis {
        let run = self.analysed();
        rules
            .found(run)
            .diagnose(run, claims, &ChangedFiles::default())
            .priced(self.analysis.prices())
    }

    pub fn analysed(&self) -> AnalysedRun<'_> {
        let Self { header, events, analysis } = self;
        AnalysedRun { header, events: events.into(), analysis, label: None }
    }

    /// The kinds of the findings, worst first, each followed by those merged into it.
    pub fn findings(&self) -> String {
        let kinds = |finding: &Finding| {
            let merged = finding.also.iter().map(|symptom| format!("+{}", symptom.kind));
            format!("{}{}", finding.kind, merged.collect::<String>())
        };
        self.diagnosis().findings.iter().map(kinds).collect::<Vec<_>>().join(" ")
    }

    pub fn stop(&self, brakes: &str) -> Option<u32> {
        self.what_if(brakes).stop_round
    }
}

pub fn call(agent: &str, output: &str) -> Value {
    json!({"type": "model_call", "agent": agent, "output": output})
}

pub fn say(agent: &str, payload: impl Into<Value>) -> Value {
    json!({"type": "message", "agent": agent, "payload": payload.into()})
}

pub fn tool(name: &str, args: Value, result: impl Into<Value>) -> Value {
    json!({"type": "tool_call", "tool": name, "args": args, "result": result.into()})
}

pub fn failure(name: &str, args: Value, error: &str) -> Value {
    json!({"type": "tool_call", "tool": name, "args": args, "error": error})
}

/// A shell command with its exit status and output, framed as mini-swe-agent frames them.
pub fn sh(command: &str, status: i32, output: &str) -> Value {
    let answer = format!("<returncode>{status}</returncode>\n<output>\n{output}</output>");
    tool("bash", json!({"command": command}), answer)
}

pub fn edit(path: &str, old: &str, new: &str) -> Value {
    tool("Edit", json!({"file_path": path, "old_string": old, "new_string": new}), "Updated.")
}

pub fn write_by(agent: &str, key: &str, value: &str, fields: Value) -> Value {
    with(with(write(key, value), json!({"agent": agent})), fields)
}

pub fn write(key: &str, value: impl Into<Value>) -> Value {
    json!({"type": "state_write", "key": key, "value": value.into()})
}

pub fn snapshot(round: u32, state: Value) -> Value {
    json!({"type": "snapshot", "round": round, "state": state})
}

pub fn score(score: f64) -> Value {
    json!({"type": "verification", "passed": false, "score": score})
}

pub fn end(status: &str) -> Value {
    json!({"type": "end", "status": status})
}

pub fn passed() -> Value {
    json!({"type": "verification", "passed": true})
}

/// One agent's run with a round for each event, in which it says something new.
pub fn doing(events: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let words =
        ["alpha", "bravo", "charlie", "delta", "echo", "foxtrot", "golf"].into_iter().cycle();
    events.into_iter().zip(words).flat_map(|(event, word)| [call("a", word), event]).collect()
}

/// `event` with more fields.
pub fn with(mut event: Value, fields: Value) -> Value {
    event.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    event
}
