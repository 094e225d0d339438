//! North star, consult and reframe: what they tell an agent, and when.
//!
//! A loop file's run asks real advisers. Any other run gets these guards as text in its prompts.

mod north_star;
mod stall;
mod switch;

use loopscope_trace::json::Object;

use self::north_star::goal;
pub use self::north_star::north_star;
pub use self::stall::{Counsel, Stall};
pub use self::switch::GuardSwitch;
use crate::{ForkError, Journal};

const USUAL_PATIENCE: u32 = 3;

pub const WEIGH_ADVICE: &str = "Before you decide, map the advice under four headings: agreement, \
    conflict, lone insights, and blind spots that nobody raised. Then say what you will do.";
pub(crate) const CONSULT_ALONE: &str =
    "Write how three independent experts would each go on from here.";
const REFRAME_ALONE: &str = "Your history may be the bias. Set aside everything that you have \
    tried, read only the original task, and write how three independent experts would each begin it.";

/// After how many rounds without progress advice is sought, if it is.
pub fn patience(consult: Option<u32>, reframe: bool) -> Option<u32> {
    consult.or(reframe.then_some(USUAL_PATIENCE))
}

/// The guards that a fork of a trace or a program adds to its prompts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Guidance {
    north_star: bool,
    reframe: bool,
    patience: Option<u32>,
}

impl Guidance {
    /// Also gives the switches as `guards` sets them.
    pub(crate) fn read(guards: &Object) -> Result<(Self, Vec<GuardSwitch>), ForkError> {
        let mut switches = GuardSwitch::for_any_run();
        for (key, value) in guards {
            let switch = switches.iter_mut().find(|switch| switch.key == key.replace('-', "_"));
            let switch = switch.ok_or_else(|| ForkError::NoSuchGuard(key.clone()))?;
            switch.value = switch
                .read(value)
                .map_err(|expected| ForkError::BadGuard { key: key.clone(), expected })?;
        }
        let [north_star, consult, reframe] = switches.each_ref().map(|switch| &switch.value);
        let consult =
            consult.as_u64().map(|rounds| u32::try_from(rounds).unwrap_or(u32::MAX).max(1));
        let (north_star, reframe) = (*north_star == true, *reframe == true);
        Ok((Self { north_star, reframe, patience: patience(consult, reframe) }, switches.into()))
    }

    /// What `agent` is told as it begins its work in `round`.
    pub(crate) fn text(self, journal: &mut Journal, round: u32) -> Option<String> {
        let stall = Stall::of(journal.analysis(), round.saturating_sub(1));
        let is_first = journal.header().parent.as_ref().is_some_and(|it| it.at + 1 == round);
        let is_due = |patience: u32| {
            stall.rounds >= patience && (is_first || stall.rounds.is_multiple_of(patience))
        };
        let advice = self.patience.is_some_and(is_due).then(|| match stall.counsel(self.reframe) {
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
