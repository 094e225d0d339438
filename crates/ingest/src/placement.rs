//! Deciding which run a draft is: a new one, a copy or a later version of a stored one, or another
//! file of its rotated log. Any other draft gets an id of its own, so that nothing is overwritten.

use std::borrow::Cow;

use loopscope_import::{Draft, Format, Problem};
use loopscope_store::{SourceContent, StoredRun, Transaction};
use loopscope_trace::{Body, ContentHash, Event, RunHeader};

use crate::assemble::as_before_joining;
use crate::continuation::{begin_differently, continues, continues_document};
use crate::input::{Origin, POSTED};
use crate::part::{Part, PartDetail, Role};
use crate::{IngestError, Result};

/// The length of what is added to an id that another run has.
const SUFFIX_LEN: usize = 6;
/// How many of the runs that were given such a suffix a draft is compared with.
const MAX_SUFFIXED_COMPARED: u32 = 8;

/// A draft that is to be stored, and where it came from.
pub(crate) struct Incoming<'a> {
    pub content: &'a SourceContent,
    pub origin: Origin,
    pub position: u32,
    pub draft: &'a Draft,
    /// Whether its source has been read to the end.
    pub is_whole: bool,
}

/// Where a draft goes.
pub(crate) struct Placement {
    pub part: Part,
    pub replaces: Option<Part>,
    pub is_new_run: bool,
    /// Whether the part is stored as it is, with the events that the draft had at its last release.
    pub is_stored: bool,
    pub problem: Option<Problem>,
}

impl Placement {
    fn new(part: Part) -> Self {
        Self { part, replaces: None, is_new_run: false, is_stored: false, problem: None }
    }
}

/// `None` says to ask again once the source has been read to its end.
pub(crate) async fn place(
    store: &mut Transaction,
    incoming: &Incoming<'_>,
    known: Option<&Part>,
) -> Result<Option<Placement>> {
    if let Some(part) = known.filter(|part| part.detail.role != Role::Copy) {
        if !incoming.may_change(store, &part.run).await? {
            return Err(IngestError::NeedsToken(part.run.clone()));
        }
        let is_due = incoming.is_whole || part.detail.role == Role::Main;
        return Ok(is_due.then(|| Placement { is_stored: true, ..Placement::new(part.clone()) }));
    }
    let earlier = match known {
        Some(copy) => Some(copy.detail.id.clone()),
        None => incoming.predecessor(store).await?,
    };
    let id = incoming.wanted_id(earlier.as_deref());
    if store.current_id(&id).await?.is_none() {
        return Ok(Some(incoming.as_new_run(id)));
    }
    if !incoming.is_whole {
        return Ok(None);
    }
    for candidate in incoming.candidates(store, id, earlier).await? {
        if let Some(placement) = incoming.place_in(store, &candidate).await? {
            return Ok(Some(placement));
        }
    }
    incoming.with_other_id(store).await.map(Some)
}

impl Incoming<'_> {
    /// The id of the run that was at its position in the last version of its file.
    async fn predecessor(&self, store: &mut Transaction) -> Result<Option<String>> {
        if self.origin != Origin::File {
            return Ok(None);
        }
        let before = store.content_before(self.content.source, &self.content.name).await?;
        let earlier: Vec<Part> = match before {
            Some(before) => store.parts_from(before.source, self.position..=self.position).await?,
            None => Vec::new(),
        };
        let fits = |it: &Part| match self.draft.declared_id {
            Some(_) => it.detail.is_declared && it.detail.can_be(self.draft),
            // Lines after a rotation name no run if only the `run` line did.
            None => !it.detail.is_declared || !self.has_header(),
        };
        Ok(earlier.into_iter().find(fits).map(|part| part.detail.id))
    }

    fn wanted_id(&self, earlier: Option<&str>) -> String {
        let generated = || match self.origin {
            Origin::File => self.generated_id(ContentHash::of(&self.content.name)),
            Origin::Stream | Origin::Anonymous => self.generated_id(self.content.hash),
        };
        self.draft.declared_id.as_deref().or(earlier).map_or_else(generated, str::to_owned)
    }

    /// The ids that it may already be stored under, likeliest first.
    async fn candidates(
        &self,
        store: &mut Transaction,
        id: String,
        earlier: Option<String>,
    ) -> Result<Vec<String>> {
        let mut suffixed = Vec::new();
        if self.draft.declared_id.is_some() {
            suffixed =
                store.runs_with_suffix(&id, SUFFIX_LEN as u32, MAX_SUFFIXED_COMPARED).await?;
        }
        let is_suffixed = |it: &String| {
            let suffix = it.strip_prefix(&id).and_then(|rest| rest.strip_prefix('-'));
            suffix.is_some_and(|it| it.len() == SUFFIX_LEN && hex::decode(it).is_ok())
        };
        let earlier = earlier.filter(|it| *it == id || is_suffixed(it));
        suffixed.retain(is_suffixed);
        let others = std::iter::once(id).chain(suffixed).filter(|it| Some(it) != earlier.as_ref());
        Ok(earlier.clone().into_iter().chain(others).collect())
    }

    /// Whoever has no token may add only to runs that are generated of posted events.
    async fn may_change(&self, store: &mut Transaction, run: &str) -> Result<bool> {
        Ok(self.origin != Origin::Anonymous
            || store.sources_of_runs(&[run.into()]).await?.iter().all(|name| is_posted(name)))
    }

    fn generated_id(&self, source: ContentHash) -> String {
        source.then(ContentHash::of(self.position.to_le_bytes())).short()
    }

    fn has_header(&self) -> bool {
        !self.draft.continues_file
            && (self.draft.has_run_line || self.draft.header != RunHeader::default())
    }

    fn part(&self, run: &str, id: &str, role: Role) -> Part {
        let link = self.draft.subagent_of.clone();
        let pending_parent =
            link.as_ref().filter(|_| role == Role::Main).map(|link| link.parent.clone());
        let (is_declared, has_header) = (self.draft.declared_id.is_some(), self.has_header());
        let records = self.draft.records.clone();
        let detail = PartDetail { role, id: id.into(), is_declared, has_header, link, records };
        Part {
            source: self.content.source,
            position: self.position,
            run: run.into(),
            pending_parent,
            detail,
        }
    }

    /// Its part, if the store knows neither its file nor its id.
    pub fn part_if_new(&self) -> Part {
        self.as_new_run(self.wanted_id(None)).part
    }

    fn as_new_run(&self, id: String) -> Placement {
        Placement { is_new_run: true, ..Placement::new(self.part(&id, &id, Role::Main)) }
    }

    /// Its placement in the stored run with this id or alias, if it belongs there.
    async fn place_in(&self, store: &mut Transaction, id: &str) -> Result<Option<Placement>> {
        let Some(StoredRun { info, events: stored }) = store.load_run(id).await? else {
            return Ok(None);
        };
        let mut same_id: Vec<Part> = store.parts_of(&info.id).await?;
        same_id.retain(|part| part.detail.id == id && part.detail.role != Role::Copy);
        // Two runs of one source are two runs, however alike.
        if same_id.iter().any(|other| other.source == self.content.source) {
            return Ok(None);
        }
        let may_change = self.may_change(store, &info.id).await?;
        let is_another = id == info.id && self.has_other_header(&info.header);
        let copy = Placement::new(self.part(&info.id, id, Role::Copy));
        // An export has the events of all of a run's parts, and so more than any one of them.
        let adds_nothing = !is_another
            && continues(&Vec::from_iter(&stored), &Vec::from_iter(self.draft.events()));
        for other in same_id.iter().filter(|other| !(is_another && other.detail.has_header)) {
            let is_theirs = |it: &&Event| it.record.is_some_and(|it| it.source == other.source);
            let theirs = as_before_joining(stored.iter().filter(is_theirs), other);
            let ours = as_before_joining(self.draft.events().iter(), other);
            let (theirs, ours) = (borrowed(&theirs), borrowed(&ours));
            let content = store.content(other.source).await?;
            let is_same_file = self.origin == Origin::File
                && content.is_some_and(|content| content.name == self.content.name);
            let is_copy = adds_nothing || self.continues(&theirs, &ours);
            let is_later = self.continues(&ours, &theirs);
            if is_later && may_change && (is_same_file || !is_copy) {
                let part = self.part(&info.id, id, other.detail.role);
                return Ok(Some(Placement {
                    replaces: Some(other.clone()),
                    ..Placement::new(part)
                }));
            }
            if is_copy {
                return Ok(Some(copy));
            }
        }
        if adds_nothing {
            return Ok(Some(copy));
        }
        let has_header = same_id.iter().any(|other| other.detail.has_header);
        let is_log = !same_id.is_empty() && info.format == self.content.format;
        // An agent's log says so itself when it goes on from another file, which may come second.
        let is_continuation = match self.is_native() {
            true => self.is_rotation_of(&stored, has_header),
            false => {
                let awaits_beginning = !has_header && self.draft.declared_id.is_some();
                id == info.id && (self.draft.continues_file || awaits_beginning)
            }
        };
        if !(is_log && may_change && is_continuation) {
            return Ok(None);
        }
        let problem = (self.is_native() && !has_header && !self.has_header()).then(|| Problem {
            line: None,
            message: format!(
                "its rounds follow on those of `{id}` from {}, so the two are one run; a `run` \
                 line at the start of each would say whether they are",
                info.source.as_deref().unwrap_or("another source")
            ),
        });
        Ok(Some(Placement {
            problem,
            ..Placement::new(self.part(&info.id, id, Role::Continuation))
        }))
    }

    fn is_native(&self) -> bool {
        self.content.format == Format::NATIVE.name
    }

    /// In our own format the program wrote the `end`. In others a reader adds it, so it may move.
    fn continues(&self, later: &[&Event], earlier: &[&Event]) -> bool {
        if self.is_native() {
            continues(later, earlier)
        } else {
            continues_document(later, earlier)
        }
    }

    fn has_other_header(&self, stored: &RunHeader) -> bool {
        let ours = &self.draft.header;
        // In our own format the writer chooses the name, so another name is another run.
        let is_renamed = self.is_native()
            && self.draft.declared_id.is_none()
            && ours.name.is_some()
            && ours.name != stored.name;
        is_renamed || begin_differently(ours, stored)
    }

    /// Whether it and the stored events are two files of one rotated log in our format.
    fn is_rotation_of(&self, stored: &[Event], stored_has_header: bool) -> bool {
        let ours = (self.draft.events(), self.has_header());
        let theirs = (stored, stored_has_header);
        self.follows(theirs, ours) || self.follows(ours, theirs)
    }

    /// Each argument is a file's events, and whether the file has a header.
    fn follows(&self, earlier: (&[Event], bool), later: (&[Event], bool)) -> bool {
        // A program that wrote a header for the first file would write one for a new run too.
        let lacks_beginning = self.draft.declared_id.is_some() && earlier.1 && !later.1;
        let (earlier, later) = (earlier.0.iter(), later.0.iter());
        let last = earlier.clone().filter_map(|event| event.round).max();
        let continues_rounds = match last.zip(later.clone().filter_map(|event| event.round).min()) {
            Some((last, first)) => first >= last && (first > 1 || lacks_beginning),
            None => lacks_beginning,
        };
        let began = [earlier.clone(), later].map(|mut events| events.find_map(|it| it.time));
        let starts_earlier = began[0].zip(began[1]).is_some_and(|(earlier, later)| later < earlier);
        continues_rounds
            && !starts_earlier
            && !earlier.clone().any(|event| matches!(event.body, Body::End(_)))
    }

    /// A run of its own, because another has its id.
    async fn with_other_id(&self, store: &mut Transaction) -> Result<Placement> {
        let mut salt = self.content.hash;
        let id = loop {
            let generated = self.generated_id(salt);
            let id = self
                .draft
                .declared_id
                .as_ref()
                .map_or(generated.clone(), |id| format!("{id}-{generated:.SUFFIX_LEN$}"));
            if store.current_id(&id).await?.is_none() {
                break id;
            }
            salt = salt.then(salt);
        };
        let problem = self.draft.declared_id.as_ref().map(|declared| Problem {
            line: None,
            message: format!("a different run has the id `{declared}`, so this one is `{id}`"),
        });
        Ok(Placement { problem, ..self.as_new_run(id) })
    }
}

/// Whether a source of this name holds posted events.
fn is_posted(name: &str) -> bool {
    name.split('?').next() == Some(POSTED)
}

fn borrowed<'a>(events: &'a [Cow<'a, Event>]) -> Vec<&'a Event> {
    events.iter().map(|event| &**event).collect()
}
