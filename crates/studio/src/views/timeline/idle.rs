//! Shortens long pauses on the time axis, so that a night between two questions does not squeeze
//! the work.

use serde::Serialize;
use ts_rs::TS;

use super::PlacedStep;

const SHORTEST_IDLE_MS: f64 = 120_000.0;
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

/// Shifts the steps left. Returns the shortened pauses in order, and where the axis now ends.
pub(super) fn shorten(places: &mut [PlacedStep], duration_ms: f64) -> (Vec<IdleGap>, f64) {
    let mut pauses = pauses(places, duration_ms);
    pauses.sort_by(|one, other| other.1.total_cmp(&one.1));
    let (mut left, mut long) = (duration_ms, Vec::new());
    for (start, length) in pauses.into_iter().take(AXIS_PARTS as usize) {
        if length <= left / AXIS_PARTS {
            break;
        }
        left -= length;
        long.push((start, length));
    }
    long.sort_by(|one, other| one.0.total_cmp(&other.0));
    let kept = (left / AXIS_PARTS).max(NARROWEST_MS);
    let shift = |time: f64| {
        let before = long.iter().filter(|(start, _)| *start < time);
        time - before.map(|(_, length)| (length - kept).max(0.0)).sum::<f64>()
    };
    for place in places {
        (place.start, place.end) = (shift(place.start), shift(place.end));
    }
    let gap = |&(start, idle_ms): &(f64, f64)| IdleGap {
        start: shift(start),
        end: shift(start) + kept.min(idle_ms),
        idle_ms,
    };
    (long.iter().map(gap).collect(), shift(duration_ms))
}

/// The start and the length of each stretch in which no step was under way.
fn pauses(places: &[PlacedStep], duration_ms: f64) -> Vec<(f64, f64)> {
    let mut busy: Vec<_> = places.iter().map(|place| (place.start, place.end)).collect();
    busy.sort_by(|one, other| one.0.total_cmp(&other.0));
    let (mut pauses, mut until) = (Vec::new(), 0.0_f64);
    for (start, end) in busy.into_iter().chain([(duration_ms, duration_ms)]) {
        if start - until > SHORTEST_IDLE_MS {
            pauses.push((until, start - until));
        }
        until = until.max(end);
    }
    pauses
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_night_takes_a_thirtieth_of_the_work() {
        let night = 8.0 * 3_600_000.0;
        let mut places =
            [0.0, night].map(|start| PlacedStep { step: 0, start, end: start + 30_000.0 });
        let (gaps, end) = shorten(&mut places, night + 30_000.0);
        assert_eq!(gaps, [IdleGap { start: 30_000.0, end: 32_000.0, idle_ms: night - 30_000.0 }]);
        assert_eq!([places[0].end, places[1].start, end], [30_000.0, 32_000.0, 62_000.0]);
    }
}
