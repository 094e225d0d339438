//! Times of day and days of the week, as schedules and sentences write them.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::words::pattern;

const HALF_A_DAY: u16 = 12 * 60;
const WEEK: [[&str; 2]; 7] = [
    ["mon", "一"],
    ["tue", "二"],
    ["wed", "三"],
    ["thu", "四"],
    ["fri", "五"],
    ["sat", "六"],
    ["sun", "日"],
];

static TIME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"([0-9]+)(?:(?::([0-9]{1,2})(?::[0-9]{2})?)? ?[ap]\.?m\b|:([0-9]{1,2})(?::[0-9]{2})?",
        r"|点(?:(半)|([0-9]{1,2})分?)?)|\b(?:noon|midnight)\b",
    ))
});

static DAY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"\b(?:(?:mon|tues|wednes|thurs|fri|satur|sun|week)days?|weekends?|daily|every day|(?:seven|7) days a week)\b",
        "|(?:周|星期)[一二三四五六日]|工作日|周末|每天",
    ))
});

static UP_TO: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^ *(to|through|thru|until|-|–|至|到) *$"));

#[derive(Clone, Debug)]
pub(super) struct Time {
    /// Since noon or midnight, as texts often leave out which.
    pub minutes: u16,
    pub span: Range<usize>,
}

pub(super) fn times(text: &str) -> Vec<Time> {
    let lower = text.to_ascii_lowercase();
    let time = |found: regex::Captures| {
        let number = |group| found.get(group).map(|it| it.as_str().parse().unwrap_or(u16::MAX));
        let hour = number(1).unwrap_or(0);
        let minute = number(2).or(number(3)).or(number(5)).or(found.get(4).map(|_| 30));
        let (minute, span) = (minute.unwrap_or(0), found.get(0)?.range());
        (hour <= 24 && minute < 60)
            .then(|| Time { minutes: (hour * 60 + minute) % HALF_A_DAY, span })
    };
    TIME.captures_iter(&lower).filter_map(time).collect()
}

/// The day that a field's name is, counted from Monday.
pub(super) fn weekday(name: &str) -> Option<usize> {
    let name = name.to_ascii_lowercase();
    let is_whole = name.len() == 3 || DAY.find(&name).is_some_and(|it| it.len() == name.len());
    is_whole.then(|| day_of(&name))?
}

fn day_of(word: &str) -> Option<usize> {
    let numeral = word.strip_prefix("周").or(word.strip_prefix("星期"));
    WEEK.iter().position(|[english, chinese]| word.starts_with(english) || numeral == Some(chinese))
}

/// The times that a sentence gives for each day. Days and times alternate, whichever come first.
pub(super) fn schedule(text: &str) -> [Vec<u16>; 7] {
    let (lower, times) = (text.to_ascii_lowercase(), times(text));
    let days = DAY.find_iter(&lower).map(|day| (day.range(), None));
    let mut parts: Vec<_> = times.into_iter().map(|it| (it.span, Some(it.minutes))).collect();
    parts.extend(days);
    parts.sort_by_key(|(span, _)| span.start);
    let groups: Vec<_> = parts.chunk_by(|a, b| a.1.is_some() == b.1.is_some()).collect();
    let mut schedule: [Vec<u16>; 7] = Default::default();
    for pair in groups.chunks_exact(2) {
        let both = pair.iter().copied().flatten();
        let minutes: Vec<_> = both.clone().filter_map(|it| it.1).collect();
        let days: Vec<_> = both.filter(|it| it.1.is_none()).map(|it| it.0.clone()).collect();
        for day in days_meant(&lower, &days) {
            schedule[day].clone_from(&minutes);
        }
    }
    schedule
}

fn days_meant(lower: &str, spans: &[Range<usize>]) -> Vec<usize> {
    let (mut days, mut previous) = (Vec::new(), None::<(usize, usize)>);
    for span in spans {
        let word = &lower[span.clone()];
        match (day_of(word), previous) {
            (Some(day), Some((first, end))) if UP_TO.is_match(&lower[end..span.start]) => {
                days.extend((0..=(day + 7 - first) % 7).map(|step| (first + step) % 7));
            }
            (Some(day), _) => days.push(day),
            _ if word.starts_with("weekday") || word == "工作日" => days.extend(0..5),
            _ if word.starts_with("weekend") || word == "周末" => days.extend(5..7),
            // "Every day but Monday" names more than the week.
            _ if spans.len() == 1 => days.extend(0..7),
            _ => {}
        }
        previous = day_of(word).map(|day| (day, span.end));
    }
    days
}
