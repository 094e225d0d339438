//! Writing and reading the events of a run.

use loopscope_trace::{ContentHash, Event};
use rayon::prelude::*;

use crate::blobs::to_hashes;
use crate::compression::{compress, decompress};
use crate::search::words_of;
use crate::segment::{SegmentReader, SegmentWriter, shared_events};
use crate::{Result, RunInfo, StoreError, Transaction};

/// How many segments are fetched at a time, which bounds what is held beside the events.
const SEGMENTS_PER_FETCH: i64 = 16;

/// A run with all of its events, which can be brought up to date cheaply.
#[derive(Clone)]
pub struct StoredRun {
    pub info: RunInfo,
    pub events: Vec<Event>,
    /// The first event and the id of each segment that `events` came from.
    segments: Vec<(i64, i64)>,
    reader: SegmentReader,
}

impl Transaction {
    /// The run with this id or alias.
    pub async fn load_run(&mut self, id: &str) -> Result<Option<StoredRun>> {
        let Some(info) = self.run(id).await? else { return Ok(None) };
        let mut events = Vec::with_capacity(info.event_count);
        let run = self.stream_run(info, |mut batch| events.append(&mut batch)).await?;
        Ok(Some(StoredRun { events, ..run }))
    }

    /// Gives a run's events to `take` a batch at a time, as they are read. The caller puts them
    /// into the result's `events`.
    pub async fn stream_run(
        &mut self,
        info: RunInfo,
        mut take: impl FnMut(Vec<Event>),
    ) -> Result<StoredRun> {
        let segments = self.segments_of(&info).await?;
        let (mut reader, mut read) = (SegmentReader::default(), 0);
        while read < info.event_count {
            let batch = self.read_segments(&info, read, &mut reader).await?;
            read += batch.len();
            take(batch);
        }
        Ok(StoredRun { info, events: Vec::new(), segments, reader })
    }

    async fn segments_of(&mut self, run: &RunInfo) -> Result<Vec<(i64, i64)>> {
        let list = "SELECT first_event, segment FROM run_segments WHERE run = ? ORDER BY 1";
        Ok(sqlx::query_as(list).bind(run.key).fetch_all(self.sql()).await?)
    }

    /// Brings `run` up to `info`, reading only the segments that changed. Returns how many of
    /// its first events are as they were. After an error, load the run afresh.
    pub async fn refresh_run(&mut self, run: &mut StoredRun, info: RunInfo) -> Result<usize> {
        let segments = self.segments_of(&info).await?;
        let same = run.segments.iter().zip(&segments).take_while(|(old, new)| old == new).count();
        let kept = run.segments.get(same).map_or(run.events.len(), |(first, _)| *first as usize);
        let replaced = run.events.split_off(kept);
        while run.events.len() < info.event_count {
            let more = self.read_segments(&info, run.events.len(), &mut run.reader).await?;
            run.events.extend(more);
        }
        let reread = replaced.iter().zip(&run.events[kept..]);
        let unchanged = kept + reread.take_while(|(old, new)| old == new).count();
        (run.info, run.segments) = (info, segments);
        Ok(unchanged)
    }

    /// The events of a few segments, the first of which begins at position `from`.
    pub(crate) async fn read_segments(
        &mut self,
        run: &RunInfo,
        from: usize,
        reader: &mut SegmentReader,
    ) -> Result<Vec<Event>> {
        let select = "SELECT data FROM run_segments JOIN segments ON segments.id = segment
                      WHERE run = ? AND first_event >= ? ORDER BY first_event LIMIT ?";
        let select = sqlx::query_scalar::<_, Vec<u8>>(select).bind(run.key);
        let select = select.bind(from as i64).bind(SEGMENTS_PER_FETCH);
        let segments = select.fetch_all(self.sql()).await?;
        // Parsing is most of the wait for a long run. One segment is parsed on this thread.
        let split = |data: &Vec<u8>| SegmentReader::split(&decompress(data)?);
        let segments: Vec<_> = segments.par_iter().map(split).collect::<Result<_>>()?;
        if segments.iter().all(Vec::is_empty) {
            let (id, count) = (&run.id, run.event_count);
            let cause = format!("only {from} of the {count} events of the run `{id}` are stored");
            return Err(StoreError::Damaged(cause));
        }
        reader.fetch_for(self, &segments).await?;
        let mut events = Vec::with_capacity(segments.iter().map(Vec::len).sum());
        for (mut event, references) in segments.into_iter().flatten() {
            if let Some(references) = references {
                reader.complete(&mut event, &references)?;
            }
            events.push(event);
        }
        Ok(events)
    }

    /// Replaces a run's events from position `from` on, and says whether anything changed.
    pub(crate) async fn put_events(
        &mut self,
        (run, stored_len): (i64, u32),
        from: usize,
        events: &[Event],
    ) -> Result<bool> {
        let mut writer = self.reopen_segment(run, from).await?;
        let list = "SELECT first_event, segment, hash
                    FROM run_segments JOIN segments ON segments.id = segment
                    WHERE run = ? AND first_event >= ? ORDER BY first_event";
        let list = sqlx::query_as::<_, (i64, i64, Vec<u8>)>(list).bind(run);
        let old = match stored_len {
            0 => Vec::new(),
            _ => list.bind(writer.first_event as i64).fetch_all(self.sql()).await?,
        };

        let mut new = Vec::new();
        for event in events {
            if writer.is_full() {
                let next = writer.next();
                new.push(std::mem::replace(&mut writer, next));
            }
            writer.push(event)?;
        }
        new.extend(Some(writer).filter(|last| !last.text.is_empty()));

        let hashes: Vec<_> = new.iter().map(|segment| ContentHash::of(&segment.text)).collect();
        let same = old.iter().zip(&hashes).take_while(|(old, new)| old.2 == new.0).count();
        if let Some((first_event, segment, _)) = old.get(same) {
            if from < stored_len as usize {
                let select =
                    sqlx::query_scalar::<_, Vec<u8>>("SELECT data FROM segments WHERE id = ?");
                let text = decompress(&select.bind(segment).fetch_one(self.sql()).await?)?;
                let shared = new.get(same).map_or(0, |new| shared_events(&text, &new.text));
                let first_changed = *first_event as usize + shared;
                if first_changed < stored_len as usize {
                    self.note_rewrite(run, first_changed).await?;
                }
            }
            let unlink = sqlx::query("DELETE FROM run_segments WHERE run = ? AND first_event >= ?");
            unlink.bind(run).bind(first_event).execute(self.sql()).await?;
        }
        self.link_segments(run, new.split_off(same), &hashes[same..]).await?;
        let dropped: Vec<_> = old[same..].iter().map(|(_, segment, _)| *segment).collect();
        self.drop_unused_segments(&dropped).await?;
        Ok(same < old.len().max(hashes.len()))
    }

    /// A writer that holds the events before `from` of the segment in which `from` falls.
    async fn reopen_segment<'a>(&mut self, run: i64, from: usize) -> Result<SegmentWriter<'a>> {
        if from == 0 {
            return Ok(SegmentWriter::new(0, Vec::new()));
        }
        let select = "SELECT first_event, open_contexts, data, words FROM run_segments
                      JOIN segment_words USING (segment) JOIN segments ON segments.id = segment
                      WHERE run = ? AND first_event < ? ORDER BY first_event DESC LIMIT 1";
        let select = sqlx::query_as::<_, (u32, Vec<u8>, Vec<u8>, Vec<u8>)>(select).bind(run);
        let (first_event, open, data, filter) =
            select.bind(from as i64).fetch_one(self.sql()).await?;
        let mut writer = SegmentWriter::new(first_event as usize, to_hashes(&open)?);
        writer.kept_filter = filter;
        writer.keep(&decompress(&data)?, from - first_event as usize)?;
        Ok(writer)
    }

    /// Adds segments to a run, and stores those that no other run has.
    async fn link_segments(
        &mut self,
        run: i64,
        mut segments: Vec<SegmentWriter<'_>>,
        hashes: &[ContentHash],
    ) -> Result<()> {
        if segments.is_empty() {
            return Ok(());
        }
        let absent = "SELECT json_group_array(key) FROM json_each(?)
                      WHERE NOT EXISTS (SELECT 1 FROM segments WHERE hash = unhex(value))";
        let absent = sqlx::query_scalar::<_, String>(absent).bind(serde_json::to_string(hashes)?);
        let absent: Vec<usize> = serde_json::from_str(&absent.fetch_one(self.sql()).await?)?;
        let blobs = absent.iter().flat_map(|&index| std::mem::take(&mut segments[index].blobs));
        self.put_blobs(blobs.collect()).await?;
        let encode =
            |&index: &usize| (index, compress(&segments[index].text), words_of(&segments[index]));
        let encoded: Vec<_> = absent.par_iter().map(encode).collect();
        for (index, data, words) in encoded {
            let filter = self.filter_of(&segments[index], words).await?;
            // A run can hold one segment twice.
            let insert = "INSERT OR IGNORE INTO segments (hash, data) VALUES (?1, ?2);
                INSERT OR IGNORE INTO segment_words SELECT id, ?3 FROM segments WHERE hash = ?1";
            let insert = sqlx::query(insert).bind(&hashes[index].0[..]).bind(data?).bind(filter);
            insert.execute(self.sql()).await?;
        }
        let links = segments.iter().zip(hashes).map(|(segment, hash)| {
            let open: String = segment.inherited.iter().map(ContentHash::to_string).collect();
            (segment.first_event, hash, open)
        });
        let link = "INSERT INTO run_segments SELECT ?, value ->> 0, segments.id, unhex(value ->> 2)
                    FROM json_each(?) CROSS JOIN segments ON hash = unhex(value ->> 1)";
        let link = sqlx::query(link).bind(run).bind(serde_json::to_string(&Vec::from_iter(links))?);
        link.execute(self.sql()).await?;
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
