//! Reads a date in the ways that people and programs write one.

use chrono::{Datelike, NaiveDate};

use crate::numbers::chinese_number;
use crate::words::{Key, mix};

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Date {
    pub year: Option<u32>,
    pub month: u32,
    pub day: u32,
}

impl Date {
    fn new(year: Option<u32>, month: u32, day: u32) -> Option<Self> {
        ((1..=12).contains(&month) && (1..=31).contains(&day)).then_some(Self { year, month, day })
    }

    /// The year is left out, as it often is in speech.
    pub fn key(self) -> Key {
        mix(mix(2, self.month.into()), self.day.into())
    }

    pub fn agrees_with(self, other: Self) -> bool {
        self.key() == other.key() && self.year.zip(other.year).is_none_or(|(a, b)| a == b)
    }

    /// How many days later than `other` it is. A missing year is taken to be the other's.
    pub fn days_after(self, other: Self) -> i64 {
        // Counting from the first of the month lets a day that the month lacks run into the next.
        let number = |date: Self, year: Option<u32>| {
            let first = NaiveDate::from_ymd_opt(year.unwrap_or(2001) as i32, date.month, 1);
            i64::from(first.unwrap_or_default().num_days_from_ce()) + i64::from(date.day)
        };
        number(self, self.year.or(other.year)) - number(other, other.year.or(self.year))
    }
}

/// The key of a day of the month on its own, as in "the 20th".
pub(crate) fn day_key(day: u32) -> Key {
    mix(mix(3, day.into()), 3)
}

pub(crate) fn month(word: &str) -> Option<u32> {
    let names = |name: &&str| {
        (word.len() == 3 || word.len() == name.len() || word.eq_ignore_ascii_case("sept"))
            && name.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
    };
    MONTHS.iter().position(names).map(|index| index as u32 + 1)
}

/// The date that `text` starts with, and its length.
pub(crate) fn date_at(text: &str) -> Option<(Date, usize)> {
    let forms: &[fn(&mut Cursor) -> Option<Date>] = match text.as_bytes().first()? {
        b'0'..=b'9' => &[year_first, year_last, day_first, chinese],
        byte if byte.is_ascii() => &[month_first],
        _ => &[chinese],
    };
    forms.iter().find_map(|form| {
        let mut cursor = Cursor(text);
        form(&mut cursor).map(|date| (date, text.len() - cursor.0.len()))
    })
}

fn year_first(cursor: &mut Cursor) -> Option<Date> {
    let year = cursor.digits(4, 4)?;
    let mark = cursor.any(&["-", "/", "."])?;
    let month = cursor.digits(1, 2)?;
    cursor.any(&[mark])?;
    Date::new(Some(year), month, cursor.digits(1, 2)?)
}

fn year_last(cursor: &mut Cursor) -> Option<Date> {
    let first = cursor.digits(1, 2)?;
    let mark = cursor.any(&["/", "."])?;
    let second = cursor.digits(1, 2)?;
    cursor.any(&[mark])?;
    let year = Some(cursor.digits(4, 4)?);
    Date::new(year, first, second).filter(|_| mark == "/").or(Date::new(year, second, first))
}

fn day_first(cursor: &mut Cursor) -> Option<Date> {
    let day = cursor.day()?;
    cursor.any(&[" of ", " ", "-"])?;
    let month = cursor.month()?;
    Date::new(cursor.year(), month, day)
}

fn month_first(cursor: &mut Cursor) -> Option<Date> {
    let month = cursor.month()?;
    cursor.any(&[". ", " the ", " "])?;
    let day = cursor.day()?;
    Date::new(cursor.year(), month, day)
}

fn chinese(cursor: &mut Cursor) -> Option<Date> {
    let year = cursor.attempt(|it| it.digits(4, 4).filter(|_| it.any(&["年", " 年"]).is_some()));
    cursor.any(&[" "]);
    let month = cursor.count()?;
    cursor.any(&["月 ", "月", " 月 ", " 月"])?;
    let day = cursor.count()?;
    cursor.any(&["日", "号", " 日", " 号"])?;
    Date::new(year, month, day)
}

struct Cursor<'a>(&'a str);

impl Cursor<'_> {
    fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let start = self.0;
        let value = read(self);
        if value.is_none() {
            self.0 = start;
        }
        value
    }

    fn any(&mut self, options: &[&'static str]) -> Option<&'static str> {
        let found = options.iter().find(|option| self.0.starts_with(**option))?;
        self.0 = &self.0[found.len()..];
        Some(found)
    }

    fn digits(&mut self, least: usize, most: usize) -> Option<u32> {
        let length = self.0.bytes().take(most + 1).take_while(u8::is_ascii_digit).count();
        let (digits, rest) = self.0.split_at(length);
        let value = digits.parse().ok().filter(|_| (least..=most).contains(&length))?;
        self.0 = rest;
        Some(value)
    }

    fn count(&mut self) -> Option<u32> {
        self.digits(1, 2).or_else(|| {
            let (value, length) = chinese_number(self.0)?;
            self.0 = &self.0[length..];
            Some(value as u32)
        })
    }

    fn day(&mut self) -> Option<u32> {
        let day = self.digits(1, 2)?;
        self.any(&["st", "nd", "rd", "th"]);
        let goes_on =
            matches!(self.0.as_bytes(), [b':' | b'.', b'0'..=b'9', ..] | [b'a'..=b'z', ..]);
        (!goes_on).then_some(day)
    }

    fn month(&mut self) -> Option<u32> {
        let length = self.0.bytes().take(10).take_while(u8::is_ascii_alphabetic).count();
        let (word, rest) = self.0.split_at(length);
        self.0 = rest;
        // In "these 2 may fail" it is a verb.
        let is_verb =
            word == "may" && !rest.trim_start().starts_with(|it: char| it.is_ascii_digit());
        month(word).filter(|_| !is_verb)
    }

    fn year(&mut self) -> Option<u32> {
        self.attempt(|it| it.any(&[", ", " ", "-"]).and_then(|_| it.digits(4, 4)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_each_spelling_of_a_date() {
        let full = Date { year: Some(2024), month: 5, day: 7 };
        for text in [
            "2024-05-07T10:00",
            "May 7th, 2024",
            "7 May 2024",
            "5/7/2024",
            "7.5.2024",
            "2024年5月7日",
            "2024 年 5 月 7 日",
        ] {
            assert_eq!(date_at(text).map(|(date, _)| date), Some(full), "{text}");
        }
        assert!(date_at("五月七号").is_some_and(|(date, _)| date.agrees_with(full)));
        assert_eq!(date_at("2 may fail"), None);
        assert_eq!(Date { year: None, month: 6, day: 1 }.days_after(full), 25);
    }
}
