//! North star, consult and reframe: what they tell an agent, and when.
//!
//! A loop file's run asks real advisers. Any other run gets these guards as text in its prompts.

mod north_star;
mod stall;
mod switch;

use loopscope_trace::json::{self, Object};

use self::north_star::goal;
pub use self::north_star::north_star;
pub use self::stall::{Counsel, Stall};
pub use self::switch::{GuardKind, GuardSwitch};
use crate::Journal;

const DEFAULT_STALL_ROUNDS: u32 = 3;

pub const WEIGH_ADVICE: &str = "Before you decide, map the advice under four headings: agreement, \
    conflict, lone insights, and blind spots that nobody raised. Then say what you will do.";
pub(crate) const CONSULT_ALONE: &str =
    "Write how three independent experts would each go on from here.";
const REFRAME_ALONE: &str = "Your history may be the bias. Set aside everything that you have \
    tried, read only the original task, and write how three independent experts would each begin it.";

/// After how many rounds without progress advice is sought, if it is.
pub fn stall_rounds(consult: Option<u32>, reframe: bool) -> Option<u32> {
    consult.or(reframe.then_some(DEFAULT_STALL_ROUNDS))
}

/// The guards that a fork of a trace or a program adds to its prompts.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Guidance {
    north_star: bool,
    reframe: bool,
    stall_rounds: Option<u32>,
}

impl Guidance {
    /// `None` if a spec with these `guards` has none of them on.
    pub fn of(guards: &Object) -> Option<Self> {
        let is_on = |key: &str| guards.get(key).is_some_and(|value| *value == true);
        let (north_star, reframe) = (is_on("north_star"), is_on("reframe"));
        let consult = guards.get("consult").and_then(json::count);
        let consult = consult.map(|rounds| u32::try_from(rounds).unwrap_or(u32::MAX).max(1));
        let stall_rounds = stall_rounds(consult, reframe);
        (north_star || stall_rounds.is_some()).then_some(Self { north_star, reframe, stall_rounds })
    }

    /// What an agent is told as it begins its work in `round`.
    pub fn text(self, journal: &mut Journal, round: u32) -> Option<String> {
        let stall = Stall::of(journal.analysis(), round.saturating_sub(1));
        let is_first = journal.header().parent.as_ref().is_some_and(|it| it.at + 1 == round);
        let is_due =
            |every: u32| stall.rounds >= every && (is_first || stall.rounds.is_multiple_of(every));
        let advice =
            self.stall_rounds.is_some_and(is_due).then(|| match stall.counsel(self.reframe) {
                Counsel::Consult => format!("[consult] {stall} {CONSULT_ALONE} {WEIGH_ADVICE}"),
                Counsel::Reframe => format!(
                    "[reframe] {stall} {REFRAME_ALONE} {WEIGH_ADVICE}\nThe task: {}",
                    goal(journal)
                ),
            });
        let parts: Vec<String> =
            self.north_star.then(|| north_star(journal)).into_iter().chain(advice).collect();
        (!parts.is_empty()).then(|| parts.join("\n\n"))
    }
}
