//! Claims and their chains, on small traces.
#![allow(clippy::unwrap_used)]

mod chains;
#[allow(dead_code, reason = "the tests of the analysis use the rest")]
#[path = "../../analysis/tests/common.rs"]
mod common;
mod ids;
mod non_claims;
mod reports;
mod rewordings;
mod selections;
mod statements;
mod verdicts;

use loopscope_provenance::{Chain, Claim, Provenance, RunIndex, Subject};
use serde_json::{Value, json};

use crate::common::Run;

impl Run {
    fn provenance(&self) -> Provenance<'_> {
        let index = RunIndex::new(&self.header, &self.events, &self.analysis);
        Provenance::new(Box::leak(index.into()), &self.events, &self.analysis)
    }

    fn claims(&self) -> Vec<Claim> {
        self.provenance().claims(usize::MAX).claims
    }

    fn flagged(&self) -> Vec<String> {
        self.claims().into_iter().filter(|it| it.verdict.is_flagged()).map(|it| it.text).collect()
    }

    fn chain(&self, text: &str) -> Chain {
        self.provenance().chain(&Subject::Text(text.into())).unwrap()
    }
}

/// A model call whose whole input is recorded.
fn reply(agent: &str, given: &[&str], output: &str) -> Value {
    let prompt = json!({"role": "system", "content": "Be helpful."});
    let given = given.iter().map(|text| json!({"role": "user", "content": text}));
    let input: Vec<_> = [prompt].into_iter().chain(given).collect();
    json!({"type": "model_call", "agent": agent, "input": input, "output": output})
}
