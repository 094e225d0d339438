//! What structured sources hold beyond their words: which fields are `false` or `null`, and which values
//! belong to one record.

use foldhash::{HashMap, HashSet};
use loopscope_analysis::name_words;
use loopscope_trace::{Body, json};
use serde_json::{Map, Value};

use super::terms::Statement;
use super::times;
use crate::scan::{self, Shape};
use crate::words::{Key, mix, number_key, word_key};
use crate::{EventPart, Provenance};

/// How many of the newest fields or records of one name are looked at.
const MOST_ALIKE: usize = 32;
const MOST_ROWS: usize = 500;
const DEEPEST: usize = 16;
/// A longer string is prose, and neither a label nor one value.
const LONGEST_VALUE: usize = 60;
const LONGEST_ROW: usize = 200;

/// One field, as it is quoted.
#[derive(Debug)]
pub(super) struct Field {
    pub passage: usize,
    /// The last names on the way to it, such as `parking.garage`.
    pub path: String,
    pub value: String,
}

/// A field that says yes, no or nothing.
#[derive(Debug)]
pub(super) struct Flag {
    pub field: Field,
    /// The words of its name, and all of them as one word.
    pub words: Vec<Key>,
    pub joined: Key,
    pub truth: Option<bool>,
    /// Whether `true`, `false` or many `null`s stand beside it, so that its `null` means unknown.
    pub has_peers: bool,
    pub record: Option<usize>,
}

/// An object that has an id or a name.
#[derive(Debug)]
pub(super) struct Record {
    pub label: String,
    /// The same for the items of one list, and for the answers of one tool.
    pub family: Key,
    pub parent: Option<usize>,
    /// Its numbers, dates and times, those of the objects inside it included.
    pub values: HashSet<Key>,
}

/// What a sentence calls a record by.
#[derive(Clone, Debug)]
pub(super) struct Label {
    pub text: String,
    keys: Vec<Key>,
    pub record: usize,
}

/// Times by the day of the week, from Monday.
#[derive(Debug)]
pub(super) struct Timetable {
    pub days: [Option<(Vec<u16>, Field)>; 7],
}

#[derive(Debug, Default)]
pub(super) struct Fields {
    /// The newest tool result.
    pub last_result: usize,
    names: HashSet<Key>,
    times: HashSet<u16>,
    pub current: Current,
}

/// The fields read since an agent last changed something, which may have outdated earlier ones.
#[derive(Debug, Default)]
pub(super) struct Current {
    pub flags: Vec<Flag>,
    flags_by_word: HashMap<Key, Vec<usize>>,
    pub records: Vec<Record>,
    labels: HashMap<Key, Vec<Label>>,
    pub values: Vec<Field>,
    /// For each value, the records that hold it directly, each with its place in `values`.
    holders: HashMap<Key, Vec<(usize, usize)>>,
    pub timetables: Vec<Timetable>,
}

/// Where in a source a value stands.
#[derive(Clone, Copy)]
struct Position<'p> {
    passage: usize,
    outer_name: &'p str,
    name: &'p str,
    family: Key,
    record: Option<usize>,
    depth: usize,
}

impl<'p> Position<'p> {
    fn inside(self, name: &'p str) -> Self {
        Self { outer_name: self.name, name, depth: self.depth + 1, ..self }
    }

    fn field(self, value: &Value) -> Field {
        let dot = if self.outer_name.is_empty() { "" } else { "." };
        let path = format!("{}{dot}{}", self.outer_name, self.name);
        Field { passage: self.passage, path, value: json::display(value).into_owned() }
    }
}

pub(super) fn time_key(minutes: u16) -> Key {
    mix(mix(5, minutes.into()), 5)
}

fn newest<T>(all: Option<&Vec<T>>) -> impl Iterator<Item = &T> {
    all.into_iter().flatten().rev().take(MOST_ALIKE)
}

impl Fields {
    pub fn has_name(&self, key: Key) -> bool {
        self.names.contains(&key)
    }

    pub fn has_time(&self, minutes: u16) -> bool {
        self.times.contains(&minutes)
    }

    /// The flags whose name ends in this word, or is this word when it is written as one.
    pub fn flags_named(&self, key: Key) -> impl Iterator<Item = &Flag> {
        newest(self.current.flags_by_word.get(&key)).map(|&flag| &self.current.flags[flag])
    }

    pub fn holders_of(&self, value: Key) -> impl Iterator<Item = (&Record, &Field)> {
        let Current { holders, records, values, .. } = &self.current;
        newest(holders.get(&value)).map(|&(record, field)| (&records[record], &values[field]))
    }

    /// The records that the statement names.
    pub fn named_in(&self, statement: &Statement) -> Vec<Label> {
        let labels = statement.atoms.iter().flat_map(|it| newest(self.current.labels.get(&it.key)));
        let is_named = |it: &&Label| it.keys.iter().all(|&key| statement.find(key).is_some());
        labels.filter(is_named).cloned().collect()
    }

    pub fn read(&mut self, run: &Provenance, number: usize) {
        let passage = &run.passages[number];
        if passage.part == EventPart::ToolCall
            && let Some(call) = run.analysis.reading(passage.index)
            && (call.edits().next().is_some() || call.acts().next().is_some())
        {
            self.current = Current::default();
        }
        if !passage.part.is_source() {
            return;
        }
        self.times.extend(times::times(&passage.text.body).iter().map(|time| time.minutes));
        if passage.part == EventPart::ToolResult {
            self.last_result = number;
        }
        let (origin, name, value) = match (&run.events[passage.index].body, passage.part) {
            (Body::ToolCall(call), EventPart::ToolResult) => (&*call.tool, "", call.answer()),
            (Body::StateWrite(write), _) => ("", &*write.key, Some(&write.value)),
            (Body::Message(message), _) => ("", "", Some(&message.payload)),
            _ => return,
        };
        let family = word_key(origin);
        let start =
            Position { passage: number, outer_name: "", name, family, record: None, depth: 0 };
        match value.map(json::unwrapped).as_deref() {
            Some(Value::String(text)) if passage.part == EventPart::ToolResult => {
                self.add_rows(text, start)
            }
            Some(value) => self.add(value, start),
            None => {}
        }
    }

    /// Reads plain text as records: a table's rows, and lines that begin with an id. The lines under
    /// such a line are its own, up to a blank one.
    fn add_rows(&mut self, text: &str, start: Position) {
        let mut record = None;
        for line in text.lines().take(MOST_ROWS).map(str::trim) {
            match row_label(line) {
                Some(label) => record = self.add_record(&[label], start.family, None),
                None if line.is_empty() => record = None,
                None => {}
            }
            if record.is_some() {
                self.add_value(&line.into(), Position { record, ..start });
            }
        }
    }

    fn add(&mut self, value: &Value, at: Position) {
        match &*json::unwrapped(value) {
            _ if at.depth > DEEPEST => {}
            Value::Array(items) => {
                items.iter().for_each(|it| self.add(it, Position { depth: at.depth + 1, ..at }));
            }
            Value::Object(object) => self.add_object(object, at),
            leaf => self.add_value(leaf, at),
        }
    }

    fn add_object(&mut self, object: &Map<String, Value>, at: Position) {
        // Objects under ids of their own, as in `{"A1": {…}, "B2": {…}}`, are one family.
        let is_keyed = is_id(at.name);
        let family = mix(at.family, if is_keyed { 0 } else { word_key(at.name) });
        let mut labels: Vec<_> = object.iter().filter_map(|(name, it)| label(name, it)).collect();
        labels.extend(is_keyed.then_some(at.name));
        let record = self.add_record(&labels, family, at.record);
        // A record's fields are named from the record on.
        let at =
            Position { family, record, name: if labels.is_empty() { at.name } else { "" }, ..at };
        let names: Vec<_> = object.keys().map(|name| name_words(name)).collect();
        let mut starts: HashMap<&str, usize> = HashMap::default();
        names.iter().flat_map(|it| it.first()).for_each(|it| *starts.entry(it).or_default() += 1);
        let count = |is_it: fn(&Value) -> bool| object.values().filter(|it| is_it(it)).count();
        let has_peers = count(Value::is_boolean) >= 2 || count(Value::is_null) >= 4;
        let mut timetable = Timetable { days: Default::default() };
        for ((name, value), words) in object.iter().zip(&names) {
            let at = at.inside(name);
            // A first word that several fields share is a prefix, which no sentence repeats.
            let has_prefix = words.len() > 1 && starts[&*words[0]] > 1;
            let own = &words[usize::from(has_prefix)..];
            let joined = word_key(&own.concat());
            self.names.extend(keys_of(&words.join(" ")).into_iter().chain([joined]));
            if let Some(truth) = truth_of(value) {
                // Without its particle, `checkIn` would be any "check".
                let has_particle = own.last().is_some_and(|last| keys_of(last).is_empty());
                let words = if has_particle { vec![joined] } else { keys_of(&own.join(" ")) };
                let field = at.field(value);
                self.add_flag(Flag { field, words, joined, truth, has_peers, record: at.record });
            } else {
                self.add(value, at);
            }
            if let Some(day) = times::weekday(name) {
                let field = at.field(value);
                let minutes = times::times(&field.value).iter().map(|it| it.minutes).collect();
                timetable.days[day] = Some((minutes, field));
            }
        }
        if timetable.days.iter().flatten().any(|(minutes, _)| !minutes.is_empty()) {
            self.current.timetables.push(timetable);
        }
    }

    fn add_record(&mut self, labels: &[&str], family: Key, parent: Option<usize>) -> Option<usize> {
        if labels.is_empty() {
            return parent;
        }
        let record = self.current.records.len();
        self.current.records.push(Record {
            label: labels[0].into(),
            family,
            parent,
            values: HashSet::default(),
        });
        for &text in labels {
            let mut keys = keys_of(text);
            keys.truncate(if is_id(text) { 1 } else { keys.len() });
            if let Some(&first) = keys.first() {
                let label = Label { text: text.into(), keys, record };
                self.current.labels.entry(first).or_default().push(label);
            }
        }
        Some(record)
    }

    fn add_flag(&mut self, flag: Flag) {
        let Current { flags, flags_by_word, .. } = &mut self.current;
        let Some(&last) = flag.words.last() else { return };
        for key in [last].into_iter().chain((flag.joined != last).then_some(flag.joined)) {
            flags_by_word.entry(key).or_default().push(flags.len());
        }
        flags.push(flag);
    }

    fn add_value(&mut self, value: &Value, at: Position) {
        let Some(record) = at.record else { return };
        let keys: Vec<Key> = match value {
            Value::Number(number) => number.as_f64().map(number_key).into_iter().collect(),
            Value::String(text) => {
                let atoms = scan::atoms(text).into_iter();
                let figures =
                    atoms.filter(|it| matches!(it.shape, Shape::Number(..) | Shape::Date(_)));
                let times = times::times(text).into_iter().map(|it| time_key(it.minutes));
                figures.map(|it| it.key).chain(times).collect()
            }
            _ => return,
        };
        let Current { records, values, holders, .. } = &mut self.current;
        let longest = if at.depth == 0 { LONGEST_ROW } else { LONGEST_VALUE };
        let is_one_value = value.as_str().is_none_or(|text| text.len() <= longest);
        for &key in &keys {
            let mut holder = Some(record);
            while let Some(outer) = holder {
                records[outer].values.insert(key);
                holder = records[outer].parent;
            }
            if is_one_value {
                holders.entry(key).or_default().push((record, values.len()));
            }
        }
        if is_one_value && !keys.is_empty() {
            values.push(at.field(value));
        }
    }
}

/// `Some(None)` for `null`.
fn truth_of(value: &Value) -> Option<Option<bool>> {
    match value {
        Value::Null => Some(None),
        Value::Bool(truth) => Some(Some(*truth)),
        Value::String(text) if text.len() <= 5 => match &*text.to_ascii_lowercase() {
            "yes" | "true" | "是" => Some(Some(true)),
            "no" | "false" | "否" => Some(Some(false)),
            _ => None,
        },
        _ => None,
    }
}

fn label<'v>(name: &str, value: &'v Value) -> Option<&'v str> {
    let text = value.as_str().filter(|text| (3..=LONGEST_VALUE).contains(&text.len()))?;
    let is_name = ["name", "title", "名称"].iter().any(|it| name.eq_ignore_ascii_case(it));
    (is_name || is_id(text)).then_some(text)
}

/// A table row's first cell, or an id that is the line's first or second word.
fn row_label(line: &str) -> Option<&str> {
    if line.len() > LONGEST_ROW {
        return None;
    }
    if let Some(cells) = line.strip_prefix('|') {
        let cell = cells.split('|').next()?.trim();
        return (cell.len() >= 3 && cell.contains(char::is_alphabetic)).then_some(cell);
    }
    let words = line.split([' ', '\t', ',', ':', '：', '，']);
    let words = words.map(|it| it.trim_matches(|it: char| it.is_ascii_punctuation()));
    let mut opening = words.filter(|it| it.contains(char::is_alphabetic)).take(2);
    opening.find(|it| it.len() >= 4 && it.starts_with(char::is_uppercase) && is_id(it))
}

fn is_id(text: &str) -> bool {
    text.contains(|it: char| it.is_ascii_digit())
        && scan::atoms(text)
            .first()
            .is_some_and(|it| it.shape == Shape::Id && it.span.len() == text.len())
}

pub(super) fn keys_of(text: &str) -> Vec<Key> {
    scan::atoms(text).iter().filter(|it| it.shape != Shape::Alias).map(|it| it.key).collect()
}
