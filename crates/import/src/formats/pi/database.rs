//! The database in which newer versions of OpenClaw keep their sessions' entries.

use std::io::Read;

use futures_util::TryStreamExt;
use serde_json::json;
use sqlx::SqliteConnection;

use crate::formats::Container;
use crate::formats::sqlite::{Sink, has_columns};
use crate::{MAX_RECORD_BYTES, Record};

pub(in crate::formats) async fn records(
    view: &mut SqliteConnection,
    sink: &Sink,
) -> sqlx::Result<()> {
    const TABLE: &str = "transcript_events";
    if !has_columns(view, TABLE, &["session_id", "seq", "event_json", "created_at"]).await? {
        return Ok(());
    }
    let packed =
        if has_columns(view, TABLE, &["event_zstd"]).await? { "event_zstd" } else { "NULL" };
    let rows = format!(
        "SELECT event_json, {packed} FROM {TABLE}
         ORDER BY min(created_at) OVER (PARTITION BY session_id), session_id, seq"
    );
    let rows = sqlx::query_as::<_, (Option<String>, Option<Vec<u8>>)>(sqlx::AssertSqlSafe(rows));
    let (mut rows, mut line) = (rows.fetch(view), 0);
    while let Some((plain, packed)) = rows.try_next().await? {
        let text = plain.map_or_else(|| unpacked(&packed.unwrap_or_default()), Ok);
        let text = text.unwrap_or_else(|error| {
            json!({ (Container::UNREADABLE): format!("an entry cannot be decompressed: {error}") })
                .to_string()
        });
        line += 1;
        sink.send(Record { line, text })?;
    }
    Ok(())
}

fn unpacked(bytes: &[u8]) -> std::io::Result<String> {
    let mut text = String::new();
    zstd::Decoder::new(bytes)?.take(MAX_RECORD_BYTES as u64).read_to_string(&mut text)?;
    Ok(text)
}
