//! The guards. Each is off unless the loop file or a fork turns it on.

mod arbitration;
mod compaction;
mod consult;
pub(crate) mod gate;
mod north_star;
pub(crate) mod protect;
pub(crate) mod spill;
mod splits;
mod verifier;
pub(crate) mod versions;
