//! Each test is a small trace, a question and the expected answer.
#![allow(clippy::unwrap_used)]

mod brakes;
mod budgets;
mod changes;
mod checks;
mod common;
mod compare;
mod cost;
mod effects;
mod example;
mod file_history;
mod findings_coding;
mod findings_faults;
mod findings_loops;
mod lab;
mod lab_coverage;
mod metrics;
mod properties;
mod rates;
mod rounds;
mod state;
