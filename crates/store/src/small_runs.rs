//! Reading many small runs at once. A statement costs more than analysing such a run.

use loopscope_trace::Event;

use crate::compression::decompress;
use crate::runs::RunRow;
use crate::segment::{Inputs, Outline};
use crate::{Conversations, Result, RunInfo, Segment, StoreError, Transaction, Values};

/// A run whose events are in one short segment.
pub struct SmallRun {
    pub info: RunInfo,
    pub values: Values,
    pub segment: Segment,
    pub events: Vec<Event>,
}

/// A run, its values, its segment's id and that segment's length.
type Row = (RunRow, Vec<(String, String)>, i64, usize);

impl Transaction {
    /// Those of these runs that are small, each with what [`Self::values_for`] gives for `names`.
    pub async fn small_runs(&mut self, ids: &[String], names: &[&str]) -> Result<Vec<SmallRun>> {
        let select = "SELECT json_group_array(json_array(
                json_array(runs.key, runs.id, format, source, header, event_count, revision,
                    created_at, updated_at, json(iif(EXISTS (SELECT 1 FROM run_values
                        WHERE run = runs.key AND name GLOB 'incomplete:*'), 'true', 'false'))),
                json((SELECT json_group_array(json_array(name, run_values.value)) FROM run_values
                    WHERE run = runs.key AND name IN (SELECT named.value FROM json_each(?2) AS named))),
                segment, length(data))), CAST(group_concat(data, '') AS BLOB)
            FROM json_each(?1) AS wanted CROSS JOIN runs ON runs.id = wanted.value
            CROSS JOIN run_segments AS first ON first.run = runs.key AND first.first_event = 0
            CROSS JOIN segments ON segments.id = first.segment
            WHERE length(data) <= 4096
                AND NOT EXISTS (SELECT 1 FROM run_segments WHERE run = runs.key AND first_event > 0)
                AND NOT EXISTS (SELECT 1 FROM segment_records WHERE segment = first.segment)";
        let names = serde_json::to_string(names)?;
        let select = sqlx::query_as(select).bind(serde_json::to_string(ids)?).bind(&names);
        let (rows, bytes): (String, Option<Vec<u8>>) = select.fetch_one(self.sql()).await?;
        let rows: Vec<Row> = serde_json::from_str(&rows)?;
        let shared = "SELECT name, value FROM store_values
                      WHERE name IN (SELECT named.value FROM json_each(?) AS named)";
        let shared: Vec<(String, String)> =
            sqlx::query_as(shared).bind(&names).fetch_all(self.sql()).await?;

        let (mut runs, mut rest) = (Vec::new(), bytes.as_deref().unwrap_or_default());
        for (row, mut values, id, length) in rows {
            let cut = || StoreError::Damaged("a segment does not have its stored length".into());
            let text = decompress(rest.split_off(..length).ok_or_else(cut)?)?;
            let (info, read) = (RunInfo::of_row(row)?, Outline::of(&text)?.read(Inputs::All)?);
            let (segment, mut conversations) =
                (Segment { first_event: 0, id }, Conversations::default());
            let events = self.with_inputs(&info, segment, read, &mut conversations).await?;
            values.extend(shared.iter().cloned());
            runs.push(SmallRun { info, values: Values(values), segment, events });
        }
        Ok(runs)
    }
}
