//! Explains an amount as a sum of grounded values nearby.
//!
//! Among enough numbers some sum gives any figure. So the operands are few and close, and the
//! words around the amount must speak of that kind of sum.

use std::sync::LazyLock;

use regex::Regex;

use crate::index::At;
use crate::judgement::Judgement;
use crate::numbers::{Unit, show};
use crate::scan::{Atom, Shape};
use crate::words::{number_key, pattern};
use crate::{EventPart, Provenance, Verdict};

const MOST_OPERANDS: usize = 6;
/// How far back operands are looked for, in sentences that an agent or the user wrote.
const SENTENCES_BACK: usize = 60;
/// How many results of earlier sums may stand between an amount and the sources.
const DEEPEST: usize = 2;

static ADDS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"total|\bsum\b|altogether|combined|in all|overall|comes to|full amount|[=+×]|共|合计|总|加",
    )
});
static SUBTRACTS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"differen|remain|\bleft\b|leav(e|ing)|\brest\b|balance|\bsav(e|es|ing|ings)\b|\bmore\b|\bless\b",
        r"|additional|extra|cheaper|increase|decrease|short|\bnet\b|=|剩|余|差|省|多|少|补",
    ))
});
static APPROXIMATES: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"about|around|roughly|approx|nearly|almost|over|~|≈|约|左右|近"));

/// What is around an amount.
#[derive(Default)]
struct Nearby {
    /// Grounded values in its unit, nearest first.
    operands: Vec<f64>,
    /// Small whole numbers by which one may be multiplied.
    counts: Vec<f64>,
    percents: Vec<f64>,
    /// How many of the operands are in its own passage.
    own: usize,
}

impl Provenance<'_> {
    pub(crate) fn computed_amount(&self, at: At, value: f64, unit: Unit) -> Option<Judgement> {
        let sum = self.sum_for(at, value, unit, 0)?;
        let reason = format!("It follows from grounded values: {sum} = {}.", show(value));
        Some(Judgement::new(Verdict::Computed, at, reason))
    }

    fn sum_for(&self, at: At, value: f64, unit: Unit, depth: usize) -> Option<String> {
        if self.allowance(200) < 200 && depth > 0 {
            return None;
        }
        let own = self.text(at).to_ascii_lowercase();
        if let Some(rounded) = self.rounded(at, value, APPROXIMATES.is_match(&own)) {
            return Some(rounded);
        }
        let (adds, subtracts) = (ADDS.is_match(&own), SUBTRACTS.is_match(&own));
        let near = self.nearby(at, value, unit, depth);
        let is_value = |result: f64| (result - value).abs() < 0.005;
        if unit == Unit::Percent {
            return share(&near.operands, value);
        }
        let added = || adds.then(|| run_sum(&near.operands, &near.counts, value)).flatten();
        let listed = || adds.then(|| self.listed_sum(at, value)).flatten();
        // In a breakdown of two or three lines, the parts need no word to say that they add up.
        let reach = if subtracts { MOST_OPERANDS } else { near.own.min(3) };
        let subtracted = || {
            let mut pairs = pairs(&near.operands[..reach.min(near.operands.len())]);
            pairs.find(|(a, b)| is_value(a - b)).map(|(a, b)| format!("{} − {}", show(a), show(b)))
        };
        let multiplied = || {
            let reach = if adds { 3 } else { near.own.min(2) };
            let mut products = near
                .operands
                .iter()
                .take(reach)
                .flat_map(|a| near.counts.iter().map(move |n| (*a, *n)));
            products
                .find(|(a, n)| is_value(a * n))
                .map(|(a, n)| format!("{} × {}", show(a), show(n)))
        };
        let percentage = || {
            let mut parts = near
                .operands
                .iter()
                .take(3)
                .flat_map(|a| near.percents.iter().map(move |p| (*a, *p)));
            parts.find_map(|(a, p)| {
                let rate =
                    [p, 100.0 - p, 100.0 + p].into_iter().find(|it| is_value(a * it / 100.0))?;
                Some(format!("{} × {}%", show(a), show(rate)))
            })
        };
        added()
            .or_else(subtracted)
            .or_else(multiplied)
            .or_else(listed)
            .or_else(percentage)
            .or_else(|| self.product(at, value, depth))
    }

    fn nearby(&self, at: At, value: f64, unit: Unit, depth: usize) -> Nearby {
        let passage = self.index.of_passage(self.passage_number(at));
        let is_speech = |it: &At| {
            use EventPart::*;
            matches!(self.passage(*it).part, Reply | Message | UserWords | Task | StateWrite)
        };
        let before =
            (at.saturating_sub(600)..at).rev().filter(|it| passage.contains(it) || is_speech(it));
        let mut sentences: Vec<_> =
            [at].into_iter().chain(before.take(self.allowance(SENTENCES_BACK))).collect();
        // A total may head its own breakdown.
        let own = sentences.iter().take_while(|it| passage.contains(it)).count();
        sentences.splice(own..own, (at + 1..passage.end).take(3));
        let mut near = Nearby::default();
        for (distance, sentence) in sentences.into_iter().enumerate() {
            for atom in self.atoms(sentence).into_iter().rev() {
                let Shape::Number(number, its) = atom.shape else { continue };
                let is_operand = its == unit && unit != Unit::Percent
                    || its == Unit::Bare && sentence == at && number >= 10.0
                    || unit == Unit::Percent && its != unit;
                if its == Unit::Percent && distance < 8 {
                    near.percents.push(number);
                } else if is_operand && number != value && number > 0.0 {
                    // Two lines of one bill may have the same price. An earlier message only repeats it.
                    let is_repeat = !passage.contains(&sentence) && near.operands.contains(&number);
                    if near.operands.len() < MOST_OPERANDS
                        && !is_repeat
                        && self.is_sound(sentence, number, its, depth)
                    {
                        near.operands.push(number);
                        near.own += usize::from(passage.contains(&sentence));
                    }
                } else if its != Unit::Money
                    && number.fract() == 0.0
                    && (2.0..=366.0).contains(&number)
                    && near.counts.len() < 2
                    && distance < 12
                    && !near.counts.contains(&number)
                {
                    near.counts.push(number);
                }
            }
            if near.operands.len() == MOST_OPERANDS && distance >= 12 {
                break;
            }
        }
        near
    }

    /// Whether a number is grounded, or is itself a sum of numbers that are.
    fn is_sound(&self, at: At, number: f64, unit: Unit, depth: usize) -> bool {
        let key = number_key(number);
        let first = self.index.with(key).first().copied().unwrap_or(at);
        self.is_source(first)
            || number < 100.0 && self.told(key, at).is_some()
            || depth < DEEPEST && self.is_sum(first, number, unit, depth + 1)
    }

    fn is_sum(&self, at: At, number: f64, unit: Unit, depth: usize) -> bool {
        let key = (number_key(number), depth);
        let known = self.known_sums.borrow().get(&key).copied();
        let is_sum = known.unwrap_or_else(|| self.sum_for(at, number, unit, depth).is_some());
        self.known_sums.borrow_mut().insert(key, is_sum);
        is_sum
    }

    /// A product or a quotient: of two numbers before an equals sign, or of any two recent ones
    /// where the figure is too exact to be met by chance.
    fn product(&self, at: At, value: f64, depth: usize) -> Option<String> {
        let digits = show(value);
        let decimals = digits.split_once('.').map_or(0, |(_, decimals)| decimals.len());
        let tolerance = 0.1_f64.powi(decimals as i32) * 0.51;
        let number = |atom: &Atom| match atom.shape {
            Shape::Number(number, _) if number != value && number > 0.0 => Some(number),
            _ => None,
        };
        let mut factors = Vec::new();
        if self.text(at).contains(['=', '≈']) {
            let own =
                self.atoms(at).into_iter().filter_map(|atom| number(&atom)).take(MOST_OPERANDS);
            factors.extend(own.filter(|&it| it < 10.0 || self.is_sound(at, it, Unit::Bare, depth)));
        }
        if digits.trim_matches(['0', '.']).bytes().filter(u8::is_ascii_digit).count() >= 6 {
            let recent =
                self.values_before(at, 40).filter(|it| self.source_of(it.1.key, at).is_some());
            factors.extend(recent.filter_map(|(_, atom)| number(atom)));
        }
        let mut all = factors
            .iter()
            .enumerate()
            .flat_map(|(at, &a)| factors[at + 1..].iter().map(move |&b| (a, b)));
        all.find_map(|(a, b)| {
            let ways = [(a * b, a, '×', b), (a / b, a, '/', b), (b / a, b, '/', a)];
            let (_, a, sign, b) = ways.into_iter().find(|it| (it.0 - value).abs() <= tolerance)?;
            Some(format!("{} {sign} {}", show(a), show(b)))
        })
    }

    /// The sum of the prices in one of the latest tool results, for one or for several people.
    fn listed_sum(&self, at: At, value: f64) -> Option<String> {
        let mut lists: Vec<(usize, Vec<f64>)> = Vec::new();
        for (sentence, atom) in self.values_before(at, 200) {
            let Shape::Number(number, Unit::Money) = atom.shape else { continue };
            let passage = self.passage_number(*sentence);
            let label = |at: At| self.text(at).split(':').next().map(crate::words::spelling_key);
            let list = passage ^ label(*sentence).unwrap_or(0) as usize;
            match lists.iter_mut().find(|(known, _)| *known == list) {
                Some((_, numbers)) => numbers.push(number),
                None => lists.push((list, vec![number])),
            }
        }
        lists.iter().take(4).filter(|(_, numbers)| (2..=12).contains(&numbers.len())).find_map(
            |(_, numbers)| {
                ((numbers.iter().sum::<f64>() - value).abs() < 0.005).then(|| added(numbers))
            },
        )
    }

    /// A source's number that rounds to `value`.
    fn rounded(&self, at: At, value: f64, is_approximate: bool) -> Option<String> {
        let digits = show(value);
        let step = match digits.split_once('.') {
            Some((_, decimals)) => 0.1_f64.powi(decimals.len() as i32),
            None if is_approximate || value >= 1e5 => {
                10.0_f64.powi((digits.len() - digits.trim_end_matches('0').len()) as i32)
            }
            None => 1.0,
        };
        self.values_before(at, 100).find_map(|(_, atom)| {
            let Shape::Number(number, _) = atom.shape else { return None };
            let rounds =
                |it: &f64| *it != value && (it - value).abs() <= (step / 2.0).min(value * 0.05);
            let as_percent = (number < 1.0).then_some(number * 100.0);
            [Some(number), as_percent].into_iter().flatten().find(rounds)?;
            self.source_of(atom.key, at).map(|_| format!("{}, rounded,", show(number)))
        })
    }
}

/// Each two numbers, both ways round, where one of them is among the nearest three.
fn pairs(numbers: &[f64]) -> impl Iterator<Item = (f64, f64)> {
    let nearest = numbers.iter().enumerate().take(3);
    nearest.flat_map(|(at, &a)| numbers[at + 1..].iter().flat_map(move |&b| [(a, b), (b, a)]))
}

/// Newest first in, oldest first out.
fn added(numbers: &[f64]) -> String {
    numbers.iter().rev().map(|number| show(*number)).collect::<Vec<_>>().join(" + ")
}

/// Operands that stand together and add up to `value`, once or several times over.
fn run_sum(operands: &[f64], counts: &[f64], value: f64) -> Option<String> {
    let runs = (0..operands.len().min(3)).flat_map(|start| {
        (start + 2..=operands.len()).map(move |end| (start, &operands[start..end]))
    });
    runs.into_iter().find_map(|(start, run)| {
        let sum: f64 = run.iter().sum();
        if (sum - value).abs() < 0.005 {
            return Some(added(run));
        }
        let count =
            counts.iter().find(|&count| start == 0 && (sum * count - value).abs() < 0.005)?;
        Some(format!("({}) × {}", added(run), show(*count)))
    })
}

/// Two of the nearest numbers whose ratio, or change, is `percent`.
fn share(operands: &[f64], percent: f64) -> Option<String> {
    let tolerance = if percent.fract() == 0.0 { 0.5 } else { 0.05 };
    pairs(&operands[..operands.len().min(3)]).filter(|(a, b)| a != b).find_map(|(a, b)| {
        let is_percent = |ratio: f64| (ratio * 100.0 - percent).abs() <= tolerance;
        let (part, whole) = (show(a), show(b));
        let ratio = is_percent(a / b).then(|| format!("100 × {part} / {whole}"));
        ratio
            .or(is_percent((a - b).abs() / b)
                .then(|| format!("100 × |{part} − {whole}| / {whole}")))
    })
}
