//! The points in a run at which brakes are checked.

use super::BrakeInputs;

/// Brakes are checked before each model call or, in a run without model calls, each message.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct BrakePoint {
    /// The position of the event that follows it.
    pub index: usize,
    /// The last round that ran before it.
    pub last_round: u32,
    /// Whether the latest verification had passed.
    pub last_check_passed: bool,
    pub inputs: BrakeInputs,
}
