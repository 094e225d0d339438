//! Decides whose a mention is, and what stands behind it.

use loopscope_analysis::{file_name, is_listed};

use crate::index::At;
use crate::judgement::Judgement;
use crate::mentions::Mention;
use crate::numbers::Unit;
use crate::scan::{Atom, Shape};
use crate::words::{Key, number_key, spelling_key, word_key};
use crate::{ClaimKind, EventPart, Provenance, Verdict, dates};

/// How many of a key's first sentences are read again to see in what sense they have it.
const MOST_READ_AGAIN: usize = 64;
const DEFINING_WORDS: &str = "class struct enum trait interface type def fn function const";

impl Provenance<'_> {
    /// Judges an id, amount, date, path, address or name. `None` where it proves to be something
    /// that the agent made and named, such as a class.
    pub(crate) fn judge_value(&self, mention: &Mention) -> Option<Judgement> {
        let first = self.first_appearance(mention);
        if self.is_source(first) {
            return Some(self.grounded(first));
        }
        let is_coined = match mention.kind {
            ClaimKind::Amount => false,
            ClaimKind::Name | ClaimKind::Path | ClaimKind::Id if self.is_code(first) => true,
            ClaimKind::Name => self.names_an_agent(mention) || self.is_coined_name(mention, first),
            _ => false,
        };
        let explained = self.respelled(mention, first).or_else(|| self.reached(mention, first));
        if explained.is_some() || is_coined {
            return explained;
        }
        let judgement = match mention.shape {
            Shape::Number(value, unit) if mention.kind == ClaimKind::Amount => self
                .computed_amount(first, value, unit)
                .or_else(|| self.near_number(first, value, unit)),
            Shape::Date(date) => self.near_date(first, date),
            _ if mention.kind == ClaimKind::Name => None,
            _ => self.near_spelling(first, &self.text(mention.at)[mention.span.clone()]),
        };
        Some(judgement.unwrap_or_else(|| self.unsourced(first)))
    }

    pub(crate) fn grounded(&self, source: At) -> Judgement {
        let reason = format!("It is in {}.", self.passage(source).part.describe());
        Judgement::new(Verdict::Grounded, source, reason)
    }

    pub(crate) fn unsourced(&self, first: At) -> Judgement {
        let passage = self.passage(first);
        let (verdict, reason) = match passage.part {
            EventPart::History | EventPart::Snapshot => {
                (Verdict::Unknown, "The step that first wrote it is not recorded.")
            }
            _ if passage.input_incomplete => (
                Verdict::Unknown,
                "It has no source in the record, but the record of the agent's input is incomplete.",
            ),
            _ => (
                Verdict::Unsupported,
                "It has no source in anything the agent was given. It may still be true.",
            ),
        };
        Judgement::new(verdict, first, reason.into())
    }

    fn first_appearance(&self, mention: &Mention) -> At {
        let earlier = self.index.with_all(&mention.keys).take_while(|&at| at < mention.at);
        let mut same = earlier.take(MOST_READ_AGAIN).filter(|&at| self.says_the_same(mention, at));
        let Some(first) = same.next() else { return mention.at };
        // "price: 50" is better evidence of $50 than an earlier 50 of nothing in particular.
        let Shape::Number(_, unit) = mention.shape else { return first };
        let has_unit = |&at: &At| {
            self.sightings(mention, at)
                .any(|it| matches!(it.shape, Shape::Number(_, its) if its == unit))
        };
        if !self.is_source(first) || has_unit(&first) {
            return first;
        }
        same.take_while(|&at| self.is_source(at)).find(has_unit).unwrap_or(first)
    }

    fn sightings(&self, mention: &Mention, at: At) -> impl Iterator<Item = Atom> {
        self.atoms(at).into_iter().filter(|atom| atom.key == mention.keys[0])
    }

    /// Whether a sentence that has the mention's keys has them in the same sense.
    pub(crate) fn says_the_same(&self, mention: &Mention, at: At) -> bool {
        match mention.shape {
            Shape::Number(value, unit) => {
                // A small bare number in an agent's text is as likely a count or a list's label.
                let needs_unit = value < 100.0 && at < mention.at && !self.is_source(at)
                    || value < 10.0 && unit != Unit::Bare;
                self.sightings(mention, at).any(|atom| match atom.shape {
                    Shape::Number(_, its) => its == unit || its.fits(unit) && !needs_unit,
                    _ => unit == Unit::Bare,
                })
            }
            Shape::Date(date) => self
                .sightings(mention, at)
                .any(|atom| matches!(atom.shape, Shape::Date(its) if its.agrees_with(date))),
            _ => true,
        }
    }

    /// Agents know each other's names from a roster that few logs record.
    fn names_an_agent(&self, mention: &Mention) -> bool {
        let name = spelling_key(&self.text(mention.at)[mention.span.clone()]);
        self.analysis.agents().iter().any(|agent| spelling_key(&agent.name) == name)
    }

    /// Whether a name is one that the agents gave to their own work, or a plain word after all.
    fn is_coined_name(&self, mention: &Mention, first: At) -> bool {
        let name = &self.text(mention.at)[mention.span.clone()];
        let index = self.passage(first).index;
        let is_defined = |at: At| {
            let before = self.text(at).split(name).next().unwrap_or_default();
            let keyword = before.split_whitespace().next_back().unwrap_or_default();
            self.passage(at).index == index || is_listed(keyword, DEFINING_WORDS)
        };
        let mut later =
            self.index.with_all(&mention.keys).skip_while(|&at| at < first).take(MOST_READ_AGAIN);
        let starts: Vec<_> =
            name.match_indices(char::is_uppercase).map(|(at, _)| at).chain([name.len()]).collect();
        let is_told = |hump: &[usize]| {
            hump[1] - hump[0] > 2 && self.told(word_key(&name[hump[0]..hump[1]]), first).is_some()
        };
        let is_compound =
            mention.keys.len() == 1 && starts.len() > 2 && starts.windows(2).all(is_told);
        let is_plain =
            !self.text(first)[self.span_of(first, &mention.keys)].contains(char::is_uppercase);
        is_compound
            || is_plain && starts.len() == mention.keys.len() + 1
            || later.any(|at| self.is_code(at) && is_defined(at))
    }

    /// The source that had `key` before any agent did, and before `end`.
    pub(crate) fn source_of(&self, key: Key, end: At) -> Option<At> {
        self.index.before(key, end).first().copied().filter(|&at| self.is_source(at))
    }

    /// A source before `end` with the name that `word` is made from, as "Kenyan" is from "Kenya".
    pub(crate) fn source_of_root(&self, word: &str, end: At) -> Option<(At, Key)> {
        let roots = ["n", "an", "ian", "ese", "i"].iter().filter_map(|it| word.strip_suffix(it));
        let mut keys = roots.filter(|root| root.len() >= 4).map(word_key);
        keys.find_map(|key| Some((self.told(key, end)?, key)))
    }

    /// A source that has the same thing in another form.
    fn respelled(&self, mention: &Mention, first: At) -> Option<Judgement> {
        let text = &self.text(mention.at)[mention.span.clone()];
        let source_of = |key| self.source_of(key, first).map(|at| (at, key));
        let (source, key) = match mention.shape {
            Shape::Number(value, Unit::Percent) => source_of(number_key(value / 100.0))?,
            Shape::Number(..) if mention.kind == ClaimKind::Id => {
                source_of(spelling_key(text)).or_else(|| self.id_holding(first, text))?
            }
            // "1100 billion" may stand for a 1100 in a table of billions.
            Shape::Number(value, _) if text.contains("illion") => {
                let figure = crate::numbers::digits_at(
                    text.trim_start_matches(|it: char| !it.is_ascii_digit()),
                )?
                .0;
                source_of(number_key(figure))
                    .filter(|_| figure != value && (figure >= 100.0 || figure.fract() > 0.0))?
            }
            Shape::Id => self.id_holding(first, text)?,
            Shape::Date(date) => {
                let earlier = self.index.before(dates::day_key(date.day), first);
                let said =
                    earlier.iter().find(|&&it| self.passage(it).part == EventPart::UserWords);
                (*said?, dates::day_key(date.day))
            }
            // A listing gives folders and files apart.
            Shape::Path => {
                let mut parts = text.rsplit(['/', '\\']).take(2);
                let name = source_of(spelling_key(parts.next()?))?;
                let is_known = |folder| {
                    let keys = [spelling_key(folder), word_key(folder)];
                    keys.iter().any(|&key| self.told(key, first).is_some())
                };
                parts.next().is_none_or(is_known).then_some(name)?
            }
            Shape::Word if mention.kind == ClaimKind::Name => {
                let told = mention.keys.iter().zip(text.split(' ')).map(|(&key, word)| {
                    self.told(key, first)
                        .map(|at| (at, key))
                        .or_else(|| self.source_of_root(word, first))
                });
                let joined = || source_of(word_key(&text.replace(' ', "")));
                told.collect::<Option<Vec<_>>>()
                    .and_then(|all| all.last().copied())
                    .or_else(joined)?
            }
            _ => return None,
        };
        let reason =
            format!("It is in {}, written another way.", self.passage(source).part.describe());
        Some(Judgement::new(Verdict::Grounded, first, reason).against(Some(source)).marking(key))
    }

    /// A path or an address that the agent's own call had created or opened before it was stated.
    fn reached(&self, mention: &Mention, first: At) -> Option<Judgement> {
        if !matches!(mention.kind, ClaimKind::Path | ClaimKind::Url) {
            return None;
        }
        let stated = self.passage(mention.at).index;
        let text = &self.text(mention.at)[mention.span.clone()];
        let name = spelling_key(file_name(text));
        let key = if mention.kind == ClaimKind::Path { name } else { mention.keys[0] };
        let opens = |&&at: &&At| {
            let passage = self.passage(at);
            let Some(call) = self.events[passage.index].tool_call() else { return false };
            let is_missing = self.last_sentence_of(passage.index).is_some_and(|last| {
                let answer = self.text(last).to_ascii_lowercase();
                ["no such file", "not found", "not exist", "404"]
                    .iter()
                    .any(|it| answer.contains(it))
            });
            let is_target = self.is_code(at) || self.text(at).split(' ').count() <= 4;
            let is_in_time = passage.index < stated
                || self.analysis.round_of(passage.index) == self.analysis.round_of(stated);
            passage.part == EventPart::ToolCall
                && is_target
                && is_in_time
                && call.result.is_some()
                && !is_missing
        };
        let call = *self.index.with(key).iter().take(MOST_READ_AGAIN).find(opens)?;
        let reason = "A successful tool call created or opened it.".to_string();
        Some(Judgement::new(Verdict::Grounded, first, reason).against(Some(call)).marking(key))
    }
}
