//! Reads a number, and what the words around it say that it counts.

use std::ops::Range;

use loopscope_analysis::is_listed;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unit {
    Bare,
    Money,
    Percent,
    /// Time, size, weight and the like, or a count of named things.
    Measure,
}

impl Unit {
    /// Whether the same figure in the two units can be the same fact.
    pub fn fits(self, other: Self) -> bool {
        self == other || self == Self::Bare || other == Self::Bare
    }
}

const CURRENCY_SIGNS: [&str; 12] =
    ["$", "€", "£", "¥", "￥", "$ ", "¥ ", "USD ", "EUR ", "GBP ", "RMB ", "CNY "];
const CURRENCIES: &str = "dollar dollars usd euro euros eur gbp yuan rmb cny yen bucks";
const MEASURES: &str = "ms millisecond milliseconds second seconds sec minute minutes min mins \
    hour hours hr hrs day days week weeks month months year years kb mb gb tb kib mib gib bytes \
    kg g lb lbs pounds km m cm mm miles ml users customers requests people employees records rows \
    points qps rps";
const CHINESE_CURRENCIES: [&str; 7] = ["元", "块", "美元", "欧元", "英镑", "日元", "人民币"];
const CHINESE_MEASURES: [&str; 23] = [
    "毫秒",
    "秒",
    "分钟",
    "小时",
    "个小时",
    "个工作日",
    "个月",
    "天",
    "周",
    "毫升",
    "升",
    "克",
    "千克",
    "公斤",
    "公里",
    "米",
    "人",
    "名",
    "次",
    "条",
    "件",
    "台",
    "度",
];
const MONEY_LABELS: [&str; 16] = [
    "price", "amount", "cost", "fee", "balance", "refund", "budget", "salary", "revenue", "usd",
    "charge", "金额", "价格", "费用", "预算", "余额",
];
const SCALES: [(&str, f64); 9] = [
    (" thousand", 1e3),
    (" million", 1e6),
    (" billion", 1e9),
    (" trillion", 1e12),
    ("万", 1e4),
    (" 万", 1e4),
    ("亿", 1e8),
    (" 亿", 1e8),
    ("千", 1e3),
];
const SPELLED: [&str; 28] = [
    "two",
    "three",
    "four",
    "five",
    "six",
    "seven",
    "eight",
    "nine",
    "ten",
    "eleven",
    "twelve",
    "thirteen",
    "fourteen",
    "fifteen",
    "sixteen",
    "seventeen",
    "eighteen",
    "nineteen",
    "twenty",
    "thirty",
    "forty",
    "fifty",
    "sixty",
    "seventy",
    "eighty",
    "ninety",
    "hundred",
    "thousand",
];

/// The number that `text` starts with, as in `1,250.50`, and its length.
pub(crate) fn digits_at(text: &str) -> Option<(f64, usize)> {
    let bytes = text.as_bytes();
    let run = |from: usize| bytes[from..].iter().take_while(|it| it.is_ascii_digit()).count();
    let mut end = run(0);
    let is_grouped = end <= 3;
    while is_grouped && bytes.get(end) == Some(&b',') && run(end + 1) == 3 {
        end += 4;
    }
    if bytes.get(end) == Some(&b'.') && run(end + 1) > 0 {
        end += 1 + run(end + 1);
    }
    let digits = &text[..end];
    let value = if digits.contains(',') { digits.replace(',', "").parse() } else { digits.parse() };
    Some((value.ok()?, end))
}

/// The number that `text` starts with in English words, as in `two hundred fifty`.
pub(crate) fn spelled_at(text: &str) -> Option<(f64, usize)> {
    let (mut total, mut group, mut end, mut at) = (0.0, 0.0_f64, 0, 0);
    for word in text.split([' ', '-']).take(8) {
        let letters = word.trim_end_matches(|it: char| !it.is_ascii_alphabetic());
        match SPELLED.iter().position(|known| known.eq_ignore_ascii_case(letters)) {
            Some(26) => group = group.max(1.0) * 100.0,
            Some(27) => (total, group) = (group.max(1.0) * 1000.0, 0.0),
            Some(index @ 19..) => group += (index as f64 - 16.0) * 10.0,
            Some(index) => group += index as f64 + 2.0,
            None if letters == "one" && end > 0 => group += 1.0,
            None => break,
        }
        end = at + letters.len();
        at += word.len() + 1;
        if letters.len() < word.len() {
            break;
        }
    }
    (end > 0).then_some((total + group, end))
}

pub(crate) fn spelled_words() -> impl Iterator<Item = &'static str> {
    SPELLED.into_iter()
}

/// The number that `text` starts with in Chinese numerals, as in `三百五十`.
pub(crate) fn chinese_number(text: &str) -> Option<(f64, usize)> {
    let (mut total, mut group, mut digit, mut end) = (0.0, 0.0, 0.0_f64, 0);
    // In 三百五, the last digit is one place below the unit before it.
    let mut last_place = 1.0;
    for character in text.chars().take(16) {
        let place = match character {
            '十' => 10.0,
            '百' if end > 0 => 100.0,
            '千' if end > 0 => 1e3,
            '万' if end > 0 => 1e4,
            '亿' if end > 0 => 1e8,
            _ => 0.0,
        };
        if place >= 1e4 {
            (total, group, digit) = (total + (group + digit) * place, 0.0, 0.0);
        } else if place > 0.0 {
            (group, digit) = (group + digit.max(1.0) * place, 0.0);
        } else if let Some(value) = "零一二三四五六七八九两".chars().position(|it| it == character)
        {
            digit = if value == 10 { 2.0 } else { value as f64 };
        } else {
            break;
        }
        if place > 0.0 || character == '零' {
            last_place = (place / 10.0).max(1.0);
        }
        end += character.len_utf8();
    }
    (end > 0).then_some((total + group + digit * last_place, end))
}

/// The value, unit and whole extent of the number whose figures stand at `span`.
pub(crate) fn in_context(text: &str, span: Range<usize>, value: f64) -> (f64, Unit, Range<usize>) {
    let before = &text[..span.start];
    let sign = CURRENCY_SIGNS.iter().find(|sign| before.ends_with(**sign));
    let start = span.start - sign.map_or(0, |sign| sign.len());
    let (scale, scale_length) = scale_at(&text[span.end..], sign.is_some());
    let (value, end) = (value * scale, span.end + scale_length);
    if sign.is_some() {
        return (value, Unit::Money, start..end);
    }
    if let Some((unit, length)) = unit_at(&text[end..]) {
        return (value, unit, start..end + length);
    }
    if let Some(before) = before.strip_suffix("百分之") {
        return (value, Unit::Percent, before.len()..end);
    }
    let unit = if has_money_label(before) {
        Unit::Money
    } else if scale > 1.0 {
        Unit::Measure
    } else {
        Unit::Bare
    };
    (value, unit, start..end)
}

fn scale_at(after: &str, is_money: bool) -> (f64, usize) {
    if let Some((word, scale)) = SCALES.iter().find(|(word, _)| after.starts_with(word))
        && !after.starts_with("千克")
    {
        return (*scale, word.len());
    }
    match &after[..after.bytes().take_while(u8::is_ascii_alphanumeric).count()] {
        "k" | "K" => (1e3, 1),
        "M" if is_money => (1e6, 1),
        "B" if is_money => (1e9, 1),
        _ => (1.0, 0),
    }
}

fn unit_at(after: &str) -> Option<(Unit, usize)> {
    let rest = after.strip_prefix([' ', '-']).unwrap_or(after);
    let gap = after.len() - rest.len();
    if let Some(sign) = ["%", "％", "percent"].iter().find(|sign| rest.starts_with(**sign)) {
        return Some((Unit::Percent, gap + sign.len()));
    }
    if !rest.as_bytes().first()?.is_ascii() {
        let among =
            |units: &[&str]| units.iter().find(|it| rest.starts_with(**it)).map(|it| it.len());
        let money = among(&CHINESE_CURRENCIES).map(|length| (Unit::Money, gap + length));
        return money.or(among(&CHINESE_MEASURES).map(|length| (Unit::Measure, gap + length)));
    }
    let named =
        ["business ", "working ", "concurrent "].iter().find_map(|it| rest.strip_prefix(it));
    let named = named.unwrap_or(rest);
    let word = &named[..named.bytes().take_while(u8::is_ascii_alphanumeric).count()];
    let length = after.len() - named.len() + word.len();
    if is_listed(word, CURRENCIES) {
        Some((Unit::Money, length))
    } else {
        is_listed(word, MEASURES).then_some((Unit::Measure, length))
    }
}

/// Whether the text ends with a label such as `price: `.
fn has_money_label(before: &str) -> bool {
    let Some(label) = before.trim_end().strip_suffix([':', '：']) else { return false };
    let label = label.rsplit(' ').next().unwrap_or(label).to_ascii_lowercase();
    label
        .split(['_', '"', '*'])
        .any(|word| MONEY_LABELS.iter().any(|known| word.trim_end_matches('s').ends_with(known)))
}

/// A number as people write it, without the noise of floating point.
pub(crate) fn show(value: f64) -> String {
    let text = format!("{value:.4}");
    text.trim_end_matches('0').trim_end_matches('.').to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_numbers_in_figures_and_words() {
        assert_eq!(digits_at("1,250.50, then"), Some((1250.5, 8)));
        assert_eq!(digits_at("1,25"), Some((1.0, 1)));
        assert_eq!(spelled_at("two hundred fifty-one dollars"), Some((251.0, 21)));
        for (text, value) in
            [("十二", 12.0), ("三百五", 350.0), ("三百零五", 305.0), ("两万三千", 23000.0)]
        {
            assert_eq!(chinese_number(text), Some((value, text.len())), "{text}");
        }
    }
}
