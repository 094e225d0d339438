//! Which runs are wanted, and in what order.

use std::cmp::Ordering;
use std::sync::Arc;

use loopscope_analysis::plain_model_name;
use loopscope_trace::{Timestamp, one_line};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::batches::batch_called;
use super::{Status, Summary};
use crate::sharing::facts;
use crate::{Error, GroupBy, Result};

/// A run must meet every condition that is set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
#[serde(default)]
#[ts(optional_fields)]
pub struct RunFilter {
    /// Words that must all be in the id, name, note, source, batches, tags, models or agents.
    pub q: Option<String>,
    pub status: Option<Status>,
    /// How it counts in a success rate.
    pub outcome: Option<CountedAs>,
    /// Why it ended, on one line. With `…` at the end, how that begins.
    pub reason: Option<String>,
    pub model: Option<String>,
    pub agent: Option<String>,
    pub format: Option<String>,
    /// A file or a service, or a folder for all that is in it.
    pub source: Option<String>,
    /// Any of these batches.
    #[ts(as = "Option<String>", optional)]
    pub batch: Wanted,
    /// All of these tags. Of several with one key, such as `trial=0` and `trial=1`, any will do.
    #[ts(as = "Option<String>", optional)]
    pub tag: Wanted,
    pub task: Option<String>,
    pub finding: Option<String>,
    /// The signature of a pattern that it has.
    pub pattern: Option<String>,
    /// The run that it was forked from.
    pub parent: Option<String>,
    pub is_fork: Option<bool>,
    /// The runs of one cohort: that named `cohort`, or else that of the runs with no such value.
    pub cohort_by: Option<GroupBy>,
    pub cohort: Option<String>,
    /// Whether the list shows Claude Code's warm-ups among other runs.
    pub warm_ups: Option<bool>,
    /// A date or a time, in UTC unless it says otherwise.
    pub since: Option<String>,
    /// The same. A date includes its whole day.
    pub until: Option<String>,
    pub sort: Option<RunOrder>,
    pub ascending: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum CountedAs {
    /// By a check or a label.
    Success,
    /// It failed or was stopped.
    Failure,
    /// Either of those.
    Judged,
    Unjudged,
}

impl CountedAs {
    fn admits(self, run: &Summary) -> bool {
        let passed = run.standing().passed();
        match self {
            Self::Success => passed == Some(true),
            Self::Failure => passed == Some(false),
            Self::Judged => passed.is_some(),
            Self::Unjudged => passed.is_none(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum RunOrder {
    /// The order in which runs were stored.
    #[default]
    Added,
    Time,
    Name,
    Status,
    Rounds,
    Cost,
    CostSinceProgress,
    Model,
    Agent,
    Source,
    Batch,
    Tag,
    Findings,
}

/// One value of a filter, or a list of them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "OneOrMore")]
pub struct Wanted(pub Vec<String>);

#[derive(Deserialize)]
#[serde(untagged, expecting = "a text or a list of texts")]
enum OneOrMore {
    One(Option<String>),
    More(Vec<String>),
}

impl From<OneOrMore> for Wanted {
    fn from(given: OneOrMore) -> Self {
        match given {
            OneOrMore::One(value) => Self(Vec::from_iter(value)),
            OneOrMore::More(values) => Self(values),
        }
    }
}

impl RunFilter {
    /// It leaves `pattern` to the caller.
    pub(super) fn apply<'a>(
        &self,
        all: &'a [Arc<Summary>],
        ascending: bool,
    ) -> Result<Vec<&'a Summary>> {
        let since = self.since.as_deref().map(|text| time(text, "T00:00:00")).transpose()?;
        let until = self.until.as_deref().map(|text| time(text, "T23:59:59.999999")).transpose()?;
        let in_time = |run: &Summary| {
            since.is_none_or(|since| run.time >= since)
                && until.is_none_or(|until| run.time <= until)
        };
        let batches = Vec::from_iter(self.batch.0.iter().map(|name| batch_called(name, all)));
        let in_batch = |run: &&Summary| {
            batches.is_empty() || run.batches.iter().any(|it| batches.contains(&it.as_str()))
        };
        let all = all.iter().map(|run| &**run).filter(in_batch);
        let mut runs: Vec<_> =
            all.filter(|run| self.admits(run) && in_time(run) && self.matches_words(run)).collect();
        if !ascending {
            runs.reverse();
        }
        let order = self.sort.unwrap_or_default();
        // A run without the value comes last in either direction.
        let mut keyed: Vec<_> = runs.into_iter().map(|run| (order.key(run), run)).collect();
        keyed.sort_by(|(first, _), (second, _)| match (first, second) {
            (Some(first), Some(second)) => {
                let ordering = first.partial_cmp(second).unwrap_or(Ordering::Equal);
                if ascending { ordering } else { ordering.reverse() }
            }
            (first, second) => second.is_some().cmp(&first.is_some()),
        });
        Ok(keyed.into_iter().map(|(_, run)| run).collect())
    }

    /// Whether the run has every word of `q`.
    pub(crate) fn matches_words(&self, run: &Summary) -> bool {
        self.q.as_deref().unwrap_or_default().to_lowercase().split_whitespace().all(|word| {
            let lists = run.tags.iter().chain(&run.batches).chain(&run.models).chain(&run.agents);
            let texts = [&run.name, &run.id].into_iter().chain(&run.note).chain(&run.source);
            texts.chain(lists).any(|text| text.to_lowercase().contains(word))
        })
    }

    fn has_tags(&self, run: &Summary) -> bool {
        let has_one_like = |wanted: &String| {
            let mut alike =
                self.tag.0.iter().filter(|tag| tag.split('=').next() == wanted.split('=').next());
            alike.any(|tag| run.tags.contains(tag))
        };
        self.tag.0.iter().all(has_one_like)
    }

    fn admits(&self, run: &Summary) -> bool {
        let among = |wanted: &Option<String>, values: &[String]| {
            wanted.as_ref().is_none_or(|wanted| values.contains(wanted))
        };
        let from = |wanted: &String| run.source.as_ref().is_some_and(|it| is_within(it, wanted));
        let forked_from = |wanted: &String| run.parent.as_ref().is_some_and(|it| it.run == *wanted);
        let has_finding =
            |wanted: &String| run.findings.iter().flatten().any(|it| it.key() == wanted);
        let has_reason = |wanted: &String| {
            let reason = run.reason.as_deref().map(|it| one_line(it, usize::MAX));
            reason.is_some_and(|it| {
                wanted.strip_suffix('…').map_or(it == *wanted, |start| it.starts_with(start))
            })
        };
        let in_cohort = |by: GroupBy| by.groups(&facts(run.clone())).contains(&self.cohort);
        self.status.is_none_or(|status| status == run.status)
            && self.outcome.is_none_or(|outcome| outcome.admits(run))
            && self.is_fork.is_none_or(|is_fork| is_fork == run.parent.is_some())
            && self.reason.as_ref().is_none_or(has_reason)
            && self
                .model
                .as_deref()
                .map(plain_model_name)
                .is_none_or(|wanted| run.models.iter().any(|it| it == wanted))
            && among(&self.agent, &run.agents)
            && among(&self.format, std::slice::from_ref(&run.format))
            && self.has_tags(run)
            && among(&self.task, run.task.as_slice())
            && self.finding.as_ref().is_none_or(has_finding)
            && self.source.as_ref().is_none_or(from)
            && self.parent.as_ref().is_none_or(forked_from)
            && self.cohort_by.is_none_or(in_cohort)
    }
}

/// Whether `source` is `place` or in it. What follows a `?` is no part of a source's name.
fn is_within(source: &str, place: &str) -> bool {
    let divides = |character| std::path::is_separator(character) || character == '?';
    let rest = source.strip_prefix(place);
    rest.is_some_and(|rest| {
        rest.is_empty() || rest.starts_with(divides) || place.ends_with(divides)
    })
}

fn time(text: &str, time_of_day: &str) -> Result<Timestamp> {
    Timestamp::parse(&format!("{text}{time_of_day}")).or_else(|| Timestamp::parse(text)).ok_or_else(
        || {
            Error::usage(format!("`{text}` is not a date"))
                .hint("Write it as 2026-01-31 or 2026-01-31T09:00:00Z.")
        },
    )
}

#[derive(PartialEq, PartialOrd)]
enum SortKey {
    Number(f64),
    /// In lower case.
    Text(String),
}

impl RunOrder {
    fn key(self, run: &Summary) -> Option<SortKey> {
        use SortKey::Number;
        let text = |text: &String| SortKey::Text(text.to_lowercase());
        match self {
            Self::Added => None,
            Self::Time => Some(Number(run.time.micros() as f64)),
            Self::Name => Some(text(&run.name)),
            Self::Status => Some(Number(f64::from(run.status as u8))),
            Self::Rounds => Some(Number(run.rounds.into())),
            Self::Cost => run.totals.cost_usd.map(Number),
            Self::CostSinceProgress => run.cost_since_progress_usd.map(Number),
            Self::Model => run.models.first().map(text),
            Self::Agent => run.agents.first().map(text),
            Self::Source => run.source.as_ref().map(text),
            Self::Batch => run.batches.first().map(text),
            Self::Tag => run.tags.first().map(text),
            Self::Findings => run.findings.as_ref().map(|kinds| Number(kinds.len() as f64)),
        }
    }
}
