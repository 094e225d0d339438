//! The SQLite database in which `adk web` and `adk run` keep sessions, `.adk/session.db`.

use futures_util::TryStreamExt;
use serde_json::{Value, json};
use sqlx::SqliteConnection;

use crate::Record;
use crate::formats::sqlite::{Sink, has_columns};

/// The app, the user, the session's id and the event.
type Row = (String, String, String, String);

/// One record for each session, in the shape of its export.
pub(in crate::formats) async fn records(
    view: &mut SqliteConnection,
    sink: &Sink,
) -> sqlx::Result<()> {
    let columns = ["app_name", "user_id", "session_id", "timestamp", "event_data"];
    if !has_columns(view, "events", &columns).await? {
        return Ok(());
    }
    // Sessions are in the order in which they began, so that a new one moves no other.
    let events = "SELECT app_name, user_id, session_id, coalesce(event_data, '') FROM events
                  ORDER BY min(rowid) OVER (PARTITION BY app_name, user_id, session_id), rowid";
    let (mut rows, mut session) = (sqlx::query_as::<_, Row>(events).fetch(view), Vec::<Row>::new());
    loop {
        let next = rows.try_next().await?;
        if let Some((app, user, id, _)) = session.first()
            && next.as_ref().is_none_or(|next| (&next.0, &next.1, &next.2) != (app, user, id))
        {
            let event = |row: &Row| serde_json::from_str(&row.3).unwrap_or(Value::Null);
            let mut export = json!({"id": id, "app_name": app, "user_id": user});
            export["events"] = session.drain(..).map(|row| event(&row)).collect();
            sink.send(Record { line: 1, text: export.to_string() })?;
        }
        let Some(next) = next else { return Ok(()) };
        session.push(next);
    }
}
