//! Reading a run that is too large to hold in memory, a few segments at a time.

use loopscope_trace::Event;

use crate::blobs::to_hashes;
use crate::segment::SegmentReader;
use crate::{Result, RunInfo, Transaction};

/// A run with more segments has over 100,000 events, or over 100 MB of them.
const MAX_SEGMENTS_HELD: i64 = 400;

/// How far a run has been read.
#[derive(Default)]
pub struct EventCursor {
    next_event: usize,
    reader: SegmentReader,
}

impl Transaction {
    /// Whether holding all of the run's events would take hundreds of megabytes.
    pub async fn is_large(&mut self, run: &RunInfo) -> Result<bool> {
        if run.event_count <= MAX_SEGMENTS_HELD as usize {
            return Ok(false);
        }
        let count = sqlx::query_scalar("SELECT count(*) > ? FROM run_segments WHERE run = ?");
        Ok(count.bind(MAX_SEGMENTS_HELD).bind(run.key).fetch_one(self.sql()).await?)
    }

    /// The run's next events. Empty at its end.
    pub async fn next_events(
        &mut self,
        run: &RunInfo,
        cursor: &mut EventCursor,
    ) -> Result<Vec<Event>> {
        let open = "SELECT open_contexts FROM run_segments WHERE run = ? AND first_event = ?";
        let open = sqlx::query_scalar::<_, Vec<u8>>(open).bind(run.key);
        let Some(open) = open.bind(cursor.next_event as i64).fetch_optional(self.sql()).await?
        else {
            return Ok(Vec::new());
        };
        cursor.reader.forget_all_but(&to_hashes(&open)?);
        let events = self.read_segments(run, cursor.next_event, &mut cursor.reader).await?;
        cursor.next_event += events.len();
        Ok(events)
    }
}
