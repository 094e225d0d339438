//! The SQLite database in which `adk web` and `adk run` keep sessions, `.adk/session.db`.

use serde_json::{Value, json};
use sqlx::SqliteConnection;

use crate::Record;
use crate::formats::sqlite::has_columns;

/// The app, the user, the session's id and the event.
type Row = (String, String, String, String);

/// One record for each session, in the shape of its export.
pub(in crate::formats) async fn records(view: &mut SqliteConnection) -> sqlx::Result<Vec<Record>> {
    let columns = ["app_name", "user_id", "session_id", "timestamp", "event_data"];
    if !has_columns(view, "events", &columns).await? {
        return Ok(Vec::new());
    }
    // Sessions are in the order in which they began, so that a new one moves no other.
    let events = "SELECT app_name, user_id, session_id, coalesce(event_data, '') FROM events
                  ORDER BY min(rowid) OVER (PARTITION BY app_name, user_id, session_id), rowid";
    let rows: Vec<Row> = sqlx::query_as(events).fetch_all(view).await?;
    let session = |rows: &[Row]| {
        let events = rows.iter().map(|row| serde_json::from_str(&row.3).unwrap_or(Value::Null));
        let (app, user, id, _) = &rows[0];
        let events = Value::from_iter(events);
        let session = json!({"id": id, "app_name": app, "user_id": user, "events": events});
        Record { line: 1, text: session.to_string() }
    };
    let sessions = rows.chunk_by(|a, b| (&a.0, &a.1, &a.2) == (&b.0, &b.1, &b.2));
    Ok(sessions.map(session).collect())
}
