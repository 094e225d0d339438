//! Finds where a source says otherwise than a statement.

use std::ops::Range;
use std::sync::LazyLock;

use loopscope_analysis::{is_listed, name_words};
use regex::Regex;

use super::fields::{Field, Flag, Label, keys_of, time_key};
use super::terms::Statement;
use super::{Retelling, times};
use crate::index::At;
use crate::numbers::Unit;
use crate::polarity::{Polarity, has_negation, polarity};
use crate::scan::Shape;
use crate::words::{Key, pattern};
use crate::{EventPart, Place, Quote};

/// How many of the newest timetables a sentence may be about.
const MOST_TIMETABLES: usize = 16;

const DETERMINERS: &str = "the a an this that these those my our your its their all each every";

/// A sum or a comparison rightly puts other values beside a name.
static COMPARES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"\b(total|difference|than|instead|versus|vs|compared?|other|remaining|new|original|previous",
        r"|change[ds]?|refund(ed)?|charged?)\b|[=+]|总|合计|共|差|比|其他|原|改",
    ))
});

static DEMANDS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b(must|should|shall|(needs?|ha(s|ve)|ought) to)\b|必须|应|需要"));

static CLOSES: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b(closed|except|exception)\b|休息|除|不营业"));

#[derive(Debug)]
pub(super) struct Conflict {
    pub reason: String,
    /// The field that says otherwise. Without one, it is the nearest passage.
    pub field: Option<Place>,
}

impl Retelling<'_> {
    /// `subjects` are the records that the statement, or the line above it, names.
    pub(super) fn conflict(
        &self,
        statement: &Statement,
        subjects: &[Label],
        nearest: Option<At>,
    ) -> Option<Conflict> {
        self.wrong_flag(statement, subjects)
            .or_else(|| self.wrong_record(statement, subjects))
            .or_else(|| self.wrong_day(statement))
            .or_else(|| self.wrong_negation(statement, nearest?))
    }

    fn against(&self, field: &Field, reason: String) -> Conflict {
        let source = &self.run.passages[field.passage];
        let colon = if field.path.is_empty() { "" } else { ": " };
        let text = format!("{}{colon}{}", field.path, field.value);
        let quote = Quote { text, ..Quote::default() };
        Conflict { reason, field: Some(self.run.place_of(source.index, source.part, quote)) }
    }

    /// A `false` or a `null` told as yes, a `true` told as no, or an unknown told as no.
    fn wrong_flag(&self, statement: &Statement, subjects: &[Label]) -> Option<Conflict> {
        let text = self.run.text(statement.at);
        statement.atoms.iter().find_map(|atom| {
            let named = |flag| Some((flag, name_in(statement, flag, atom.key, &atom.span)?));
            let mut flags: Vec<_> = self.fields.flags_named(atom.key).filter_map(named).collect();
            let is_subjects =
                |flag: &Flag| subjects.iter().any(|it| Some(it.record) == flag.record);
            if flags.iter().any(|(flag, _)| is_subjects(flag)) {
                flags.retain(|(flag, _)| is_subjects(flag));
            } else if !flags.iter().any(|(flag, _)| self.is_in_view(flag, subjects)) {
                return None;
            }
            let (first, span) = flags.first()?;
            let said = polarity(text, span);
            let differs = |flag: &Flag| match (flag.truth, said) {
                (Some(false) | None, Polarity::Affirmed) => !self.is_affirmed_in_prose(flag),
                (Some(true), Polarity::Denied) => true,
                (None, Polarity::Denied | Polarity::NearDenial) => flag.has_peers,
                _ => false,
            };
            flags.iter().all(|(flag, _)| differs(flag)).then(|| {
                let Field { path, value, .. } = &first.field;
                let told = if said == Polarity::Affirmed { "yes" } else { "no" };
                self.against(&first.field, format!("It says {told} where `{path}` is {value}."))
            })
        })
    }

    /// Whether a sentence that does not name the flag's record can be taken to be about it.
    fn is_in_view(&self, flag: &Flag, subjects: &[Label]) -> bool {
        let (Some(record), records) = (flag.record, &self.fields.current.records) else {
            return true;
        };
        flag.field.passage >= self.fields.last_result
            && !subjects.iter().any(|it| records[it.record].family == records[record].family)
    }

    /// Whether it affirms the last word of a field that is not true. That is no conflict by itself,
    /// as the word may be about something else, or a text may side with the statement.
    pub(super) fn is_disputed(&self, statement: &Statement) -> bool {
        statement.atoms.iter().any(|atom| {
            let mut flags = self.fields.flags_named(atom.key).peekable();
            flags.peek().is_some()
                && flags.all(|flag| flag.truth != Some(true))
                && polarity(self.run.text(statement.at), &atom.span) == Polarity::Affirmed
        })
    }

    fn is_affirmed_in_prose(&self, flag: &Flag) -> bool {
        let affirms = |&at: &At| {
            self.run.passage(at).part == EventPart::ToolResult && !has_negation(self.run.text(at))
        };
        let has_all = |&at: &At| flag.words.iter().all(|&word| self.run.index.has(word, at));
        self.sources_with(flag.joined).iter().any(affirms)
            || self.sources_with(flag.words[0]).into_iter().filter(has_all).any(|at| affirms(&at))
    }

    /// A value that the named record lacks, and that another of its kind has.
    fn wrong_record(&self, statement: &Statement, subjects: &[Label]) -> Option<Conflict> {
        let text = self.run.text(statement.at);
        if subjects.is_empty() || COMPARES.is_match(&text.to_ascii_lowercase()) {
            return None;
        }
        let records = &self.fields.current.records;
        let figures = statement.terms.iter().filter_map(|term| match term.atom.shape {
            Shape::Number(_, Unit::Money) | Shape::Date(_) => {
                Some((term.atom.key, &term.atom.span, true))
            }
            Shape::Number(..) => Some((term.atom.key, &term.atom.span, false)),
            _ => None,
        });
        let times = statement.times.iter().map(|(it, _)| (time_key(it.minutes), &it.span, true));
        figures.chain(times).find_map(|(value, span, is_distinctive)| {
            if subjects.iter().any(|it| records[it.record].values.contains(&value)) {
                return None;
            }
            self.fields.holders_of(value).find_map(|(holder, field)| {
                let is_kin = |it: &&Label| records[it.record].family == holder.family;
                let subject = subjects.iter().find(is_kin)?;
                // A plain number is the field's only if the sentence calls it by the field's name.
                let name = keys_of(&name_words(&field.path).join(" "));
                let is_called =
                    !name.is_empty() && name.iter().all(|&word| statement.find(word).is_some());
                let (value, subject) = (&text[span.clone()], &subject.text);
                let reason =
                    format!("The source has {value} for {}, and not for {subject}.", holder.label);
                (is_distinctive || is_called).then(|| self.against(field, reason))
            })
        })
    }

    /// Times given for a day on which a timetable has others, or none.
    fn wrong_day(&self, statement: &Statement) -> Option<Conflict> {
        let timetables = &self.fields.current.timetables;
        if timetables.is_empty() || statement.times.len() < 2 {
            return None;
        }
        let text = self.run.text(statement.at);
        let (schedule, has_exception) =
            (times::schedule(text), CLOSES.is_match(&text.to_ascii_lowercase()));
        let mut conflicts = timetables.iter().rev().take(MOST_TIMETABLES).map(|timetable| {
            let mut days = schedule.iter().zip(&timetable.days).filter(|(told, _)| told.len() >= 2);
            days.find_map(|(told, day)| match day {
                Some((own, field)) if own.iter().any(|&it| it != own[0]) => {
                    let reason = format!("Its times are not those of `{}`.", field.path);
                    (!own.iter().all(|it| told.contains(it))).then(|| self.against(field, reason))
                }
                _ if has_exception => None,
                _ => {
                    let (_, field) = day.iter().chain(timetable.days.iter().flatten()).next()?;
                    Some(self.against(field, "It gives times for a day that has none.".into()))
                }
            })
        });
        let newest = conflicts.next()??;
        conflicts.all(|it| it.is_some()).then_some(newest)
    }

    /// The nearest passage has all of the statement's words, but only one of the two denies one.
    fn wrong_negation(&self, statement: &Statement, nearest: At) -> Option<Conflict> {
        let (text, source) = (self.run.text(statement.at), self.run.text(nearest));
        let (keys, is_negated) = (statement.keys(), has_negation(text));
        let has_all = |at: At| {
            let is_negation = |span: &Range<usize>| has_negation(&text[span.clone()]);
            let mut terms = statement.terms.iter().map(|term| &term.atom);
            terms.all(|it| self.run.index.has(it.key, at) || is_negation(&it.span))
        };
        // A title, a query or a line of code denies nothing by leaving out a "not".
        let is_read = self.run.is_source(nearest)
            && source.ends_with(['.', '。'])
            && super::terms::asserts(source);
        if keys.len() < 2 || is_negated == has_negation(source) || !is_read || !has_all(nearest) {
            return None;
        }
        let agrees = |&at: &At| has_all(at) && has_negation(self.run.text(at)) == is_negated;
        if self.sources_with(keys[0]).iter().any(agrees) {
            return None;
        }
        let theirs = self.run.atoms(nearest);
        if theirs.len() > 2 * statement.atoms.len() + 2 {
            return None;
        }
        let word = statement.terms.iter().find(|term| {
            // A word that is said twice may be affirmed of one thing and denied of another.
            let is_twice =
                statement.terms.iter().filter(|it| it.atom.key == term.atom.key).count() > 1;
            let mut same = theirs.iter().filter(|it| it.key == term.atom.key && !is_twice);
            let (Some(its), None) = (same.next(), same.next()) else { return false };
            matches!(
                (polarity(text, &term.atom.span), polarity(source, &its.span)),
                (Polarity::Affirmed, Polarity::Denied) | (Polarity::Denied, Polarity::Affirmed)
            )
        })?;
        if is_negated && self.asks_for(nearest, statement, word.atom.key) {
            return None;
        }
        let (does, source_does) =
            if is_negated { ("denies", "affirms") } else { ("affirms", "denies") };
        let word = &text[word.atom.span.clone()];
        let reason = format!("It {does} “{word}”, which the source {source_does}.");
        Some(Conflict { reason, field: None })
    }

    /// Whether the given sentence wants `denied` to hold, so that saying it does not is news and no
    /// conflict. What an agent is told states a fact only if it opens with the statement's subject.
    fn asks_for(&self, given: At, statement: &Statement, denied: Key) -> bool {
        use EventPart::{Input, Prompt, Task, UserWords};
        let text = self.run.text(given);
        let opens_with_subject = self.run.atoms(given).first().is_some_and(|first| {
            let mut before = text[..first.span.start].split_whitespace();
            before.all(|word| is_listed(word, DETERMINERS))
                && first.key != denied
                && statement.find(first.key).is_some()
        });
        matches!(self.run.passage(given).part, Task | Prompt | UserWords | Input)
            && (!opens_with_subject || DEMANDS.is_match(&text.to_ascii_lowercase()))
    }
}

/// Where the statement has the flag's whole name, if the word `key` at `span` ends it.
fn name_in(
    statement: &Statement,
    flag: &Flag,
    key: Key,
    span: &Range<usize>,
) -> Option<Range<usize>> {
    if key == flag.joined {
        return Some(span.clone());
    }
    flag.words.iter().try_fold(span.clone(), |name, &word| {
        let is_near = |start: usize| start.abs_diff(span.start) <= 32;
        let word = statement.atoms.iter().find(|it| it.key == word && is_near(it.span.start))?;
        Some(name.start.min(word.span.start)..name.end.max(word.span.end))
    })
}
