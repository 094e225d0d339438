//! Reading a run, or any part of it, a segment at a time.

use std::collections::{BTreeMap, VecDeque};

use foldhash::HashMap;
use loopscope_trace::{Body, ContentHash, Context, Event};
use rayon::prelude::*;

use crate::segment::{Base, Inputs, MAX_OPEN_CONTEXTS, OpenContext, Outline, ReadSegment};
use crate::{Result, RunInfo, StoreError, Transaction};

/// How many segments are parsed at a time, which bounds what is held beside the events.
const SEGMENTS_PER_BATCH: usize = 16;

/// Consecutive events of a run. Equal ids mean equal events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment {
    pub first_event: usize,
    pub id: i64,
}

/// A run with all of its events.
pub struct StoredRun {
    pub info: RunInfo,
    pub events: Vec<Event>,
}

/// The conversations that a reader met last, which the inputs of later calls go on from.
#[derive(Default)]
pub struct Conversations(VecDeque<(ContentHash, Context)>);

impl Conversations {
    fn get(&self, wanted: OpenContext) -> Option<Context> {
        self.0.iter().rfind(|(hash, _)| *hash == wanted.hash).map(|(_, it)| it.clone())
    }

    /// A reader that goes backwards needs the beginning of what it has.
    fn get_beginning(&self, wanted: OpenContext) -> Option<Context> {
        let mut beginnings = self.0.iter().map(|(_, it)| it.truncated(wanted.len as usize));
        beginnings.find(|context| context.hash() == wanted.hash)
    }

    fn add(&mut self, hash: ContentHash, context: Context) {
        self.0.push_back((hash, context));
        if self.0.len() > 2 * MAX_OPEN_CONTEXTS {
            self.0.pop_front();
        }
    }
}

impl Transaction {
    /// The run with this id or alias.
    pub async fn load_run(&mut self, id: &str) -> Result<Option<StoredRun>> {
        let Some(info) = self.run(id).await? else { return Ok(None) };
        let segments = self.segments(&info, 0).await?;
        let events = self.read_segments(&info, &segments, &mut Conversations::default()).await?;
        if events.len() < info.event_count {
            return Err(missing_events(&info, events.len()));
        }
        Ok(Some(StoredRun { info, events }))
    }

    /// The run's segments, from the one that holds the event at `from_event` on.
    pub async fn segments(&mut self, run: &RunInfo, from_event: usize) -> Result<Vec<Segment>> {
        if from_event >= run.event_count {
            return Ok(Vec::new());
        }
        let select = "SELECT json_group_array(json_array(first_event, segment)) FROM run_segments
            WHERE run = ?1 AND first_event >=
                (SELECT max(first_event) FROM run_segments WHERE run = ?1 AND first_event <= ?2)";
        let select = sqlx::query_scalar::<_, String>(select).bind(run.key).bind(from_event as i64);
        let mut rows: Vec<(usize, i64)> =
            serde_json::from_str(&select.fetch_one(self.sql()).await?)?;
        if rows.is_empty() {
            return Err(missing_events(run, from_event));
        }
        // An aggregate need not see its rows in order.
        rows.sort_unstable();
        Ok(rows.into_iter().map(|(first_event, id)| Segment { first_event, id }).collect())
    }

    /// A segment's events. Without `inputs`, model calls have no input and nothing earlier is read.
    pub async fn read_segment(
        &mut self,
        run: &RunInfo,
        segment: Segment,
        inputs: Option<&mut Conversations>,
    ) -> Result<Vec<Event>> {
        let stored = self.stored_segment(segment.id).await?;
        let text = stored.ok_or_else(|| StoreError::Replaced(run.id.clone()))?.text()?;
        let wanted = if inputs.is_some() { Inputs::All } else { Inputs::None };
        let read = Outline::of(&text)?.read(wanted)?;
        match inputs {
            Some(conversations) => self.with_inputs(run, segment, read, conversations).await,
            None => Ok(read.events),
        }
    }

    /// The whole events of consecutive segments, which are parsed in parallel.
    async fn read_segments(
        &mut self,
        run: &RunInfo,
        segments: &[Segment],
        conversations: &mut Conversations,
    ) -> Result<Vec<Event>> {
        let mut events = Vec::new();
        for batch in segments.chunks(SEGMENTS_PER_BATCH) {
            let mut stored = Vec::new();
            for segment in batch {
                let found = self.stored_segment(segment.id).await?;
                stored.push(found.ok_or_else(|| StoreError::Replaced(run.id.clone()))?);
            }
            let read = stored.par_iter().map(|it| Outline::of(&it.text()?)?.read(Inputs::All));
            let read: Vec<ReadSegment> = read.collect::<Result<_>>()?;
            events.reserve(read.iter().map(|segment| segment.events.len()).sum());
            for (&segment, read) in batch.iter().zip(read) {
                events.append(&mut self.with_inputs(run, segment, read, conversations).await?);
            }
        }
        Ok(events)
    }

    pub(crate) async fn with_inputs(
        &mut self,
        run: &RunInfo,
        segment: Segment,
        ReadSegment { mut events, inputs }: ReadSegment,
        conversations: &mut Conversations,
    ) -> Result<Vec<Event>> {
        let wanted = inputs.iter().filter_map(|(base, _)| match base {
            Some(Base::Earlier(context)) => Some(*context),
            _ => None,
        });
        let wanted = Vec::from_iter(wanted);
        let earlier = self.earlier_contexts(run, segment, wanted, conversations).await?;
        let mut own: Vec<Context> = Vec::new();
        for (event, (base, added)) in events.iter_mut().zip(inputs) {
            let mut input = match base {
                Some(Base::Own(context)) => own.get(context).cloned(),
                Some(Base::Earlier(context)) => earlier.get(&context.hash).cloned(),
                None => Some(Context::default()),
            }
            .ok_or_else(|| missing_input(run))?;
            if !added.is_empty() {
                conversations.0.retain(|(hash, _)| *hash != input.hash());
                for message in added {
                    input.push(message);
                    own.push(input.clone());
                }
                conversations.add(input.hash(), input.clone());
            }
            if let Body::ModelCall(call) = &mut event.body {
                call.input = input;
            }
        }
        Ok(events)
    }

    /// The wanted contexts, by hash. Those that are not known are read back through the segments
    /// that added to them, each segment once.
    async fn earlier_contexts(
        &mut self,
        run: &RunInfo,
        segment: Segment,
        wanted: Vec<OpenContext>,
        known: &mut Conversations,
    ) -> Result<HashMap<ContentHash, Context>> {
        let (mut found, mut missing) = (HashMap::default(), BTreeMap::new());
        for context in wanted {
            match known.get(context).or_else(|| known.get_beginning(context)) {
                Some(whole) => _ = found.insert(context.hash, whole),
                None => _ = missing.insert(context.event, context),
            }
        }
        let hashes = Vec::from_iter(missing.values().map(|context| context.hash));
        // A fork can keep a segment that its run has replaced, along with the events before it.
        if !missing.is_empty()
            && self.segment_at(run, segment.first_event as u32).await?.1 != segment.id
        {
            return Err(StoreError::Replaced(run.id.clone()));
        }
        let mut steps = Vec::new();
        while let Some(&last) = missing.keys().next_back() {
            let (first, id) = self.segment_at(run, last).await?;
            let text = self.segment_text(id).await?;
            let outline = Outline::of(&text)?;
            for (event, context) in missing.split_off(&first) {
                let (base, messages) = outline.input_of((event - first) as usize)?;
                match base.map(|base| (base, known.get(base))) {
                    Some((base, Some(whole))) => _ = found.insert(base.hash, whole),
                    Some((base, None)) if base.event < first => {
                        _ = missing.insert(base.event, base)
                    }
                    Some(_) => return Err(missing_input(run)),
                    None => {}
                }
                steps.push((context.hash, base, messages));
            }
        }
        for (hash, base, messages) in steps.into_iter().rev() {
            let base = base.map_or(Some(Context::default()), |it| found.get(&it.hash).cloned());
            let mut context = base.ok_or_else(|| missing_input(run))?;
            messages.into_iter().for_each(|message| context.push(message));
            if hashes.contains(&hash) {
                known.add(hash, context.clone());
            }
            found.insert(hash, context);
        }
        Ok(found)
    }

    /// The first event and the id of the segment that holds the event at this position.
    async fn segment_at(&mut self, run: &RunInfo, event: u32) -> Result<(u32, i64)> {
        let select = "SELECT first_event, segment FROM run_segments
                      WHERE run = ? AND first_event <= ? ORDER BY first_event DESC LIMIT 1";
        let segment = sqlx::query_as(select).bind(run.key).bind(event).fetch_optional(self.sql());
        segment.await?.ok_or_else(|| StoreError::Replaced(run.id.clone()))
    }
}

fn missing_events(run: &RunInfo, stored: usize) -> StoreError {
    let (id, count) = (&run.id, run.event_count);
    StoreError::Damaged(format!("only {stored} of the {count} events of the run `{id}` are stored"))
}

fn missing_input(run: &RunInfo) -> StoreError {
    StoreError::Damaged(format!("the input of a call of the run `{}` is missing", run.id))
}
