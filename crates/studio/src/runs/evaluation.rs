//! Why a benchmark judged a run as failed.

use serde::{Deserialize, Serialize};
use ts_rs::TS;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct Evaluation {
    pub kind: EvaluationKind,
    /// The harness's own word for the cause.
    pub detail: Option<String>,
    /// The tests that the patch should have made pass, and that still fail.
    pub still_failing: Vec<String>,
    /// The tests that passed before the patch, and now fail.
    pub broken: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum EvaluationKind {
    EmptyPatch,
    /// The harness failed, which a patch that does not apply can cause.
    Error,
    /// The tests gave no result.
    NotTested,
    /// The harness blames its own environment.
    Infrastructure,
    TestsFailed,
}

impl Evaluation {
    pub(crate) fn of(kind: EvaluationKind) -> Self {
        Self { kind, detail: None, still_failing: Vec::new(), broken: Vec::new() }
    }

    /// It names no test, so that runs can be counted by it.
    pub fn reason(&self) -> &'static str {
        match (self.kind, self.still_failing.is_empty(), self.broken.is_empty()) {
            (EvaluationKind::EmptyPatch, ..) => "the patch was empty",
            (EvaluationKind::Error, ..) => "the evaluation ended in an error",
            (EvaluationKind::NotTested, ..) => {
                "the patch did not apply, or its tests gave no result"
            }
            (EvaluationKind::Infrastructure, ..) => {
                "the evaluation's own environment probably failed"
            }
            (EvaluationKind::TestsFailed, false, true) => {
                "tests that it should have fixed still fail"
            }
            (EvaluationKind::TestsFailed, true, false) => "it broke tests that passed before",
            (EvaluationKind::TestsFailed, false, false) => {
                "it left tests failing, and broke others"
            }
            (EvaluationKind::TestsFailed, true, true) => "the benchmark's tests failed",
        }
    }

    pub(crate) fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        self.detail.iter_mut().chain(&mut self.still_failing).chain(&mut self.broken)
    }
}
