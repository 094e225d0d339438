//! Reads a time of day in the ways that people and programs write one.

use std::ops::Range;

use crate::words::{Key, mix};

const MORNING: [&str; 3] = ["上午", "早上", "凌晨"];
const AFTERNOON: [&str; 3] = ["下午", "晚上", "傍晚"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Time {
    /// Since midnight.
    seconds: u32,
    pub span: Range<usize>,
}

impl Time {
    pub fn key(&self) -> Key {
        mix(mix(5, self.seconds.into()), 5)
    }

    /// The seconds are left out, as they are in speech.
    pub fn minute_key(&self) -> Key {
        mix(mix(5, (self.seconds - self.seconds % 60).into()), 5)
    }
}

pub(crate) fn times(text: &str) -> impl Iterator<Item = Time> {
    let digits = text.bytes().enumerate().filter(|(_, byte)| byte.is_ascii_digit());
    digits.filter_map(|(at, _)| time_at(text, at))
}

/// The time whose hour starts at `at`.
pub(crate) fn time_at(text: &str, at: usize) -> Option<Time> {
    let (hour, rest) = figure(&text[at..])?;
    let is_inside = match text.as_bytes()[..at] {
        [.., b'0'..=b'9', b'T'] => false,
        // The end of another figure, or a time zone.
        [.., b'0'..=b'9', b':' | b'.' | b'+'] | [.., b':', _, _, b':', _, _, b'-'] => true,
        [.., last] => last.is_ascii_alphanumeric(),
        [] => false,
    };
    if is_inside {
        return None;
    }
    let (minute, rest) = sixtieths(rest, ":").map_or((None, rest), |it| (Some(it.0), it.1));
    let (second, rest) = sixtieths(rest, ":").unwrap_or((0, rest));
    let (minute, rest) = match rest.strip_prefix('点') {
        Some(after) if after.starts_with('半') => (Some(30), &after['半'.len_utf8()..]),
        Some(after) => sixtieths(rest, "点").map_or((Some(0), after), |(minute, after)| {
            (Some(minute), after.strip_prefix('分').unwrap_or(after))
        }),
        None => (minute, rest),
    };
    let lead = |words: [&str; 3]| {
        let before = text[..at].trim_end_matches(' ');
        words.iter().find_map(|word| before.strip_suffix(*word)).map(str::len)
    };
    let (is_late, start, rest) = match half_of_day(rest) {
        Some((is_late, rest)) => (Some(is_late), at, rest),
        None if minute.is_none() => return None,
        None => match (lead(MORNING), lead(AFTERNOON)) {
            (Some(start), _) => (Some(false), start, rest),
            (_, Some(start)) => (Some(true), start, rest),
            _ => (None, at, rest),
        },
    };
    let hour = match is_late {
        Some(is_late) if hour <= 12 => hour % 12 + 12 * u32::from(is_late),
        _ => hour,
    };
    let seconds = (hour * 60 + minute.unwrap_or(0)) * 60 + second;
    (hour < 24).then_some(Time { seconds, span: start..text.len() - rest.len() })
}

fn figure(text: &str) -> Option<(u32, &str)> {
    let length = text.bytes().take(3).take_while(u8::is_ascii_digit).count();
    Some((text[..length].parse().ok().filter(|_| length <= 2)?, &text[length..]))
}

fn sixtieths<'t>(text: &'t str, mark: &str) -> Option<(u32, &'t str)> {
    let digits = text.strip_prefix(mark)?;
    figure(digits).filter(|(value, rest)| *value < 60 && digits.len() - rest.len() == 2)
}

/// Whether "AM" or "PM" follows and is the latter, and what comes after it.
fn half_of_day(text: &str) -> Option<(bool, &str)> {
    let text = text.strip_prefix([' ', '\u{a0}', '\u{202f}']).unwrap_or(text);
    let starts =
        |word: &&str| text.get(..word.len()).is_some_and(|it| it.eq_ignore_ascii_case(word));
    let word = ["am", "pm", "a.m", "p.m"].into_iter().find(starts)?;
    let rest = &text[word.len()..];
    (!rest.starts_with(|it: char| it.is_ascii_alphanumeric()))
        .then_some((word.starts_with('p'), rest))
}
