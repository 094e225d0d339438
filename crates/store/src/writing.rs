//! Writing the events of a run. Only the segments that change are stored again.

use foldhash::HashSet;
use loopscope_trace::Event;
use rayon::prelude::*;

use crate::chunks::Records;
use crate::packed::Blobs;
use crate::segment::{Contents, Encoded, NewSegment, SegmentStart, shared_events, write_segments};
use crate::{Result, RunInfo, StoreError, Transaction};

/// How many segments are encoded at a time, which bounds the records that are held for them.
const SEGMENTS_PER_BATCH: usize = 16;

/// Events in their stored form, made outside the transaction that stores them.
pub struct PreparedEvents {
    start: StoredPlace,
    pub(crate) count: usize,
    pub(crate) segments: Vec<NewSegment<'static>>,
}

/// The position of a write, and the id, first event and open contexts of the segment before it.
#[derive(Default, PartialEq)]
struct StoredPlace(usize, (i64, u32, Vec<u8>));

impl PreparedEvents {
    /// `records` must be of sources that the run is derived from, and be stored before the events.
    pub fn new(start: SegmentStart, events: &[Event], records: &Records) -> Result<Self> {
        let segment = (start.segment, start.first_event as u32, start.open_contexts.clone());
        let place = StoredPlace(start.from, segment);
        let encode = |segment: NewSegment<'_>| {
            let NewSegment { first_event, open_contexts, text, hash, contents } = segment;
            let contents = Contents::Encoded(contents.encode(&text, records)?);
            // The text is kept only to be compared with what it replaces.
            let text = if place.0 > 0 { text } else { Vec::new() };
            Ok(NewSegment { first_event, open_contexts, text, hash, contents })
        };
        let segments = write_segments(start, events)?.into_par_iter().map(encode);
        let segments = segments.collect::<Result<_>>()?;
        Ok(Self { start: place, count: events.len(), segments })
    }
}

impl Transaction {
    /// Where a write that keeps the run's first `keep` events begins, if it has that many.
    pub async fn segment_start(&mut self, run: &RunInfo, keep: usize) -> Result<SegmentStart> {
        if keep > run.event_count {
            return Err(StoreError::Gap { from: keep, len: run.event_count });
        }
        let place = self.place(run.key, keep).await?;
        self.reopen(place).await
    }

    async fn place(&mut self, run: i64, from: usize) -> Result<StoredPlace> {
        if from == 0 {
            return Ok(StoredPlace::default());
        }
        let select = "SELECT segment, first_event, open_contexts FROM run_segments
                      WHERE run = ? AND first_event < ? ORDER BY first_event DESC LIMIT 1";
        let select = sqlx::query_as(select).bind(run).bind(from as i64);
        Ok(StoredPlace(from, select.fetch_one(self.sql()).await?))
    }

    async fn reopen(&mut self, place: StoredPlace) -> Result<SegmentStart> {
        let StoredPlace(from @ 1.., (segment, first_event, open_contexts)) = place else {
            return Ok(SegmentStart::default());
        };
        let filter = sqlx::query_scalar("SELECT words FROM segment_filters WHERE segment = ?");
        let filter = filter.bind(segment).fetch_one(self.sql()).await?;
        let (first_event, text) = (first_event as usize, self.segment_text(segment).await?);
        Ok(SegmentStart { from, segment, first_event, open_contexts, text, filter })
    }

    /// Replaces a run's events from position `from` on, and says whether anything changed.
    /// `prepared` is used if the run is as it was when they were prepared.
    pub(crate) async fn put_events(
        &mut self,
        (run, stored_len): (i64, usize),
        from: usize,
        events: &[Event],
        prepared: Option<PreparedEvents>,
    ) -> Result<bool> {
        if from == stored_len && events.is_empty() {
            return Ok(false);
        }
        let place = self.place(run, from).await?;
        let list = "SELECT first_event, segment, hash
                    FROM run_segments JOIN segments ON segments.id = segment
                    WHERE run = ? AND first_event >= ? ORDER BY first_event";
        let list = sqlx::query_as::<_, (u32, i64, Vec<u8>)>(list).bind(run).bind(place.1.1);
        let old = if stored_len == 0 { Vec::new() } else { list.fetch_all(self.sql()).await? };
        let fits = |it: &PreparedEvents| it.start == place && (from > 0 || stored_len == 0);
        let mut new = match prepared.filter(fits) {
            Some(prepared) => prepared.segments,
            None => write_segments(self.reopen(place).await?, events)?,
        };

        let same = old.iter().zip(&new).take_while(|(old, new)| old.2 == new.hash.0).count();
        let has_changed = same < old.len().max(new.len());
        if let Some(&(first_event, segment, _)) = old.get(same) {
            if from < stored_len {
                let text = self.segment_text(segment).await?;
                let shared = new.get(same).map_or(0, |new| shared_events(&text, &new.text));
                let first_changed = first_event as usize + shared;
                if first_changed < stored_len {
                    self.note_rewrite(run, first_changed).await?;
                }
            }
            let unlink = sqlx::query("DELETE FROM run_segments WHERE run = ? AND first_event >= ?");
            unlink.bind(run).bind(first_event).execute(self.sql()).await?;
        }
        self.link_segments(new.drain(same..).map(|segment| (run, segment)).collect()).await?;
        let dropped: Vec<_> = old[same..].iter().map(|(_, segment, _)| *segment).collect();
        self.drop_unused_segments(&dropped).await?;
        Ok(has_changed)
    }

    /// Adds each segment to its run, and stores those that no run has yet.
    pub(crate) async fn link_segments(&mut self, new: Vec<(i64, NewSegment<'_>)>) -> Result<()> {
        if new.is_empty() {
            return Ok(());
        }
        let mut open = Blobs::default();
        let links = new.iter().map(|(run, segment)| {
            let (start, len) = open.add(&segment.open_contexts);
            (run, segment.hash, segment.first_event, start, len)
        });
        let links = serde_json::to_string(&Vec::from_iter(links))?;
        let mut absent = self.absent_segments(new, &links).await?.into_iter().peekable();
        while absent.peek().is_some() {
            self.store_segments(absent.by_ref().take(SEGMENTS_PER_BATCH).collect()).await?;
        }
        let link = "INSERT INTO run_segments
            SELECT value ->> 0, value ->> 2, segments.id,
                   coalesce(substr(?2, value ->> 3, value ->> 4), x'')
            FROM json_each(?1) CROSS JOIN segments ON hash = unhex(value ->> 1)";
        sqlx::query(link).bind(links).bind(open.into_bytes()).execute(self.sql()).await?;
        Ok(())
    }

    /// A stored segment that a fork comes to share is made to stand without the parent's records.
    async fn absent_segments<'a>(
        &mut self,
        new: Vec<(i64, NewSegment<'a>)>,
        links: &str,
    ) -> Result<Vec<(i64, NewSegment<'a>)>> {
        let select = "SELECT json_group_array(json_array(link.key, segments.id, EXISTS (
                SELECT 1 FROM segment_records WHERE segment = segments.id
                AND source NOT IN (SELECT source FROM run_parts WHERE run = link.value ->> 0))))
            FROM json_each(?) AS link CROSS JOIN segments ON hash = unhex(link.value ->> 1)";
        let stored = sqlx::query_scalar::<_, String>(select).bind(links).fetch_one(self.sql());
        let stored: Vec<(usize, i64, u8)> = serde_json::from_str(&stored.await?)?;
        let mut held = HashSet::default();
        for (position, id, needs_other_records) in stored {
            held.insert(new[position].1.hash);
            if needs_other_records > 0 {
                self.detach_segment(id).await?;
            }
        }
        Ok(new.into_iter().filter(|(_, segment)| held.insert(segment.hash)).collect())
    }

    async fn store_segments(&mut self, new: Vec<(i64, NewSegment<'_>)>) -> Result<()> {
        let mut with_records = Vec::new();
        for (run, segment) in new {
            let mut records = Records::default();
            if let Contents::Written(named, _) = &segment.contents {
                records = self.records_around(run, named, segment.text.len()).await?;
            }
            with_records.push((segment, records));
        }
        let encode = |(segment, records): (NewSegment<'_>, Records)| {
            Ok((segment.hash, segment.contents.encode(&segment.text, &records)?))
        };
        let is_ready = with_records.iter().all(|it| matches!(it.0.contents, Contents::Encoded(_)));
        let encoded: Result<Vec<_>> = match is_ready {
            true => with_records.into_iter().map(encode).collect(),
            false => with_records.into_par_iter().map(encode).collect(),
        };
        let (mut blobs, mut rows) = (Blobs::default(), Vec::new());
        for (hash, Encoded { data, ranges, filter }) in encoded? {
            let ((data, data_len), (words, words_len)) = (blobs.add(&data), blobs.add(&filter));
            rows.push((hash, data, data_len, words, words_len, ranges));
        }
        let insert = "INSERT INTO segments (hash, data)
                SELECT unhex(value ->> 0), substr(?2, value ->> 1, value ->> 2) FROM json_each(?1);
            INSERT INTO segment_filters SELECT segments.id, substr(?2, value ->> 3, value ->> 4)
                FROM json_each(?1) CROSS JOIN segments ON hash = unhex(value ->> 0);
            INSERT INTO segment_records
                SELECT segments.id, used.value ->> 'source', used.value ->> 'start', used.value ->> 'end'
                FROM json_each(?1) AS new CROSS JOIN segments ON hash = unhex(new.value ->> 0)
                CROSS JOIN json_each(new.value, '$[5]') AS used";
        let insert = sqlx::query(insert).bind(serde_json::to_string(&rows)?);
        insert.bind(blobs.into_bytes()).execute(self.sql()).await?;
        Ok(())
    }

    pub(crate) async fn drop_unused_segments(&mut self, segments: &[i64]) -> Result<()> {
        if !segments.is_empty() {
            let delete = "DELETE FROM segments WHERE id IN (SELECT value FROM json_each(?))
                          AND NOT EXISTS (SELECT 1 FROM run_segments WHERE segment = segments.id)";
            sqlx::query(delete).bind(serde_json::to_string(segments)?).execute(self.sql()).await?;
        }
        Ok(())
    }
}
