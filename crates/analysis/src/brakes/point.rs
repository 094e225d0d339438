//! The points in a run at which brakes are checked.

use serde::{Deserialize, Serialize};

use super::BrakeInputs;
use crate::PriceBook;
use crate::ledger::Bill;

/// Brakes are checked before each model call or, in a run without model calls, each message.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct BrakePoint {
    /// The position of the event that follows it.
    pub index: usize,
    /// The last round that ran before it.
    pub last_round: u32,
    /// Whether the latest verification had passed.
    pub last_check_passed: bool,
    pub inputs: BrakeInputs,
}

impl BrakePoint {
    /// The point with its cost, given all that was used before it.
    pub fn having_spent(mut self, bill: &Bill, prices: &PriceBook) -> Self {
        let inputs = &mut self.inputs;
        (inputs.cost_usd, inputs.cost_basis, inputs.unpriced_calls) = bill.cost(prices);
        self
    }
}
