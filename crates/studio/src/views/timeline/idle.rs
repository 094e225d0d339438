//! The time axis. It shortens long pauses, so that a night between two questions does not squeeze
//! the work.

use std::ops::Range;

use loopscope_analysis::Block;
use serde::Serialize;
use ts_rs::TS;

/// A pause longer than 1/`AXIS_PARTS` of the remaining axis is shortened to that length.
const AXIS_PARTS: f64 = 30.0;
const NARROWEST_MS: f64 = 1000.0;

/// A long pause between steps. It lasted `idle_ms`, and takes up `start` to `end` on the axis.
#[derive(Debug, PartialEq, Serialize, TS)]
pub(super) struct IdleGap {
    start: f64,
    end: f64,
    idle_ms: f64,
}

pub(super) struct TimeAxis {
    /// The run's start and end, in microseconds.
    span: (i64, i64),
    /// The start and the length of each pause that is shortened, in milliseconds and in order.
    long: Vec<(f64, f64)>,
    /// What they are shortened to.
    kept: f64,
}

impl TimeAxis {
    /// `busy` holds the times at which steps were under way.
    pub fn new(span: (i64, i64), mut busy: Vec<(i64, i64)>) -> Self {
        busy.extend([(span.0, span.0), (span.1, span.1)]);
        let mut axis = Self { span, long: Vec::new(), kept: 0.0 };
        let pause = |pair: &[(i64, i64)]| {
            let start = axis.millis(pair[0].1);
            (start, axis.millis(pair[1].0) - start)
        };
        let mut pauses: Vec<_> = Block::joined(busy).windows(2).map(pause).collect();
        pauses.sort_by(|one, other| other.1.total_cmp(&one.1));
        let mut left = axis.millis(span.1);
        for (start, length) in pauses.into_iter().take(AXIS_PARTS as usize) {
            if length <= left / AXIS_PARTS {
                break;
            }
            left -= length;
            axis.long.push((start, length));
        }
        axis.long.sort_by(|one, other| one.0.total_cmp(&other.0));
        Self { kept: (left / AXIS_PARTS).max(NARROWEST_MS), ..axis }
    }

    /// Where a stretch of time is. One that has no time is at the start.
    pub fn place(&self, time: Option<(i64, i64)>) -> Range<f64> {
        time.map_or(0.0..0.0, |(start, end)| {
            self.shift(self.millis(start))..self.shift(self.millis(end))
        })
    }

    pub fn end(&self) -> f64 {
        self.shift(self.millis(self.span.1))
    }

    pub fn gaps(&self) -> Vec<IdleGap> {
        let gap = |&(start, idle_ms): &(f64, f64)| IdleGap {
            start: self.shift(start),
            end: self.shift(start) + self.kept.min(idle_ms),
            idle_ms,
        };
        self.long.iter().map(gap).collect()
    }

    fn millis(&self, micros: i64) -> f64 {
        micros.saturating_sub(self.span.0) as f64 / 1e3
    }

    fn shift(&self, millis: f64) -> f64 {
        let before = self.long.iter().take_while(|(start, _)| *start < millis);
        millis
            - before
                .map(|(start, length)| (length.min(millis - start) - self.kept).max(0.0))
                .sum::<f64>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_night_takes_a_thirtieth_of_the_work() {
        let night = 8 * 3_600_000_000;
        let steps = [0, night].map(|start| (start, start + 30_000_000));
        let axis = TimeAxis::new((0, steps[1].1), steps.to_vec());
        let idle_ms = night as f64 / 1e3 - 30_000.0;
        assert_eq!(axis.gaps(), [IdleGap { start: 30_000.0, end: 32_000.0, idle_ms }]);
        let [first, second] = steps.map(|step| axis.place(Some(step)));
        assert_eq!([first.end, second.start, axis.end()], [30_000.0, 32_000.0, 62_000.0]);
    }
}
