//! Named sets of brakes.

use serde::Serialize;
use ts_rs::TS;

use super::RoundBasis;
use crate::Brakes;

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct Preset {
    pub name: String,
    #[ts(as = "loopscope_trace::json::Object")]
    pub brakes: Brakes,
    /// What its brakes count as a round. If unset, each run's own rule applies.
    pub rounds: Option<RoundBasis>,
    /// What it is for. For a built-in one, how it differs from the rule that it is named after.
    pub note: Option<String>,
    pub built_in: bool,
}

impl Preset {
    pub fn new(name: &str, brakes: Brakes, note: Option<String>) -> Self {
        Self { name: name.to_owned(), brakes, rounds: None, note, built_in: false }
    }

    /// Sets how the preset counts rounds, if any of its brakes depends on that.
    pub fn counting(self, rounds: Option<RoundBasis>) -> Self {
        Self { rounds: rounds.and_then(|it| it.where_needed_by(&self.brakes)), ..self }
    }
}

pub fn built_in_presets() -> Vec<Preset> {
    let none = Brakes::default();
    let presets = [
        (
            "openhands",
            Brakes { same_call: Some(4), no_progress: Some(7), ..none },
            "Approximates the OpenHands stuck detector. same_call stands in for its rules on \
             repeated results and errors, and no_progress for those on alternating calls and \
             monologues.",
        ),
        (
            "gemini-cli",
            Brakes { same_call: Some(5), no_progress: Some(8), ..none },
            "Approximates Gemini CLI's loop detection. Results must repeat too; no_progress \
             stands in for five cycles of two calls, and stops longer cycles sooner. Prose that \
             repeats within one reply is not seen.",
        ),
        (
            "opencode",
            Brakes { same_call: Some(3), ..none },
            "Approximates opencode's rule of three identical calls. Results must repeat too, and \
             the calls may span several replies.",
        ),
        (
            "magentic-one",
            Brakes { no_progress: Some(5), max_rounds: Some(20), ..none },
            "Approximates Magentic-One's stall counter. Progress is a change of state, not a \
             model's judgement, so 5 rounds stand in for its 3; progress clears the counter instead \
             of lowering it by one; and the run stops where Magentic-One plans again.",
        ),
        ("rounds-3", Brakes { max_rounds: Some(3), ..none }, "A cap of 3 rounds."),
        ("rounds-7", Brakes { max_rounds: Some(7), ..none }, "A cap of 7 rounds."),
        ("rounds-15", Brakes { max_rounds: Some(15), ..none }, "A cap of 15 rounds."),
    ];
    let built_in = |(name, brakes, note): (&str, Brakes, &str)| Preset {
        built_in: true,
        ..Preset::new(name, brakes, Some(note.to_owned()))
    };
    presets.into_iter().map(built_in).collect()
}
