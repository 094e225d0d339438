//! Reading any part of a run, a segment at a time.

use loopscope_trace::Event;

use crate::blobs::to_hashes;
use crate::compression::decompress;
use crate::segment::SegmentReader;
use crate::{Result, RunInfo, StoreError, Transaction};

/// Consecutive events of a run. Equal ids mean equal events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment {
    pub first_event: usize,
    pub id: i64,
}

/// The conversations that a reader has met, which the inputs of later calls go on from.
#[derive(Default)]
pub struct Conversations(SegmentReader);

impl Transaction {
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
        let Some(Conversations(reader)) = inputs else {
            let text = self.segment_text(run, segment).await?.1;
            return self.complete(&text, &mut SegmentReader::default(), false).await;
        };
        let (open, text) = self.segment_text(run, segment).await?;
        let open = to_hashes(&open)?;
        if !reader.has_all(&open) {
            let all = self.segments(run, 0).await?;
            for earlier in all.into_iter().take_while(|it| it.first_event < segment.first_event) {
                let (open, text) = self.segment_text(run, earlier).await?;
                reader.forget_all_but(&to_hashes(&open)?);
                self.complete(&text, reader, true).await?;
            }
        }
        reader.forget_all_but(&open);
        self.complete(&text, reader, true).await
    }

    async fn segment_text(&mut self, run: &RunInfo, at: Segment) -> Result<(Vec<u8>, Vec<u8>)> {
        let select = "SELECT open_contexts, data FROM run_segments JOIN segments ON id = segment
                      WHERE run = ? AND first_event = ? AND segment = ?";
        let select = sqlx::query_as::<_, (Vec<u8>, Vec<u8>)>(select).bind(run.key);
        let row = select.bind(at.first_event as i64).bind(at.id).fetch_optional(self.sql()).await?;
        let (open, data) = row.ok_or_else(|| StoreError::Replaced(run.id.clone()))?;
        Ok((open, decompress(&data)?))
    }

    async fn complete(
        &mut self,
        text: &[u8],
        reader: &mut SegmentReader,
        with_inputs: bool,
    ) -> Result<Vec<Event>> {
        let mut segments = [SegmentReader::split(text)?];
        for (_, references) in segments[0].iter_mut().filter(|_| !with_inputs) {
            if let Some(references) = references {
                (references.after, references.add) = (None, Vec::new());
            }
        }
        reader.fetch_for(self, &segments).await?;
        let mut events = Vec::new();
        for (mut event, references) in segments.into_iter().flatten() {
            if let Some(references) = references {
                reader.complete(&mut event, &references)?;
            }
            events.push(event);
        }
        Ok(events)
    }
}
