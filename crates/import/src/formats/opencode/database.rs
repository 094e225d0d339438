//! opencode's database, as the records of its export: a session, then each of its messages.
//!
//! The records are ordered by when they were finished, and lack the fields that opencode rewrites
//! later. A database that has grown then begins with the records that are already stored.

use std::time::SystemTime;

use foldhash::{HashMap, HashSet};
use loopscope_trace::Timestamp;
use serde_json::{Value, json};
use sqlx::SqliteConnection;

use crate::Record;
use crate::formats::Container;
use crate::formats::sqlite::{Sink, has_columns};

/// A reply that has not ended after this long was cut off, and will never end.
const LONGEST_REPLY_MILLIS: i64 = 60 * 60 * 1000;
/// Subagents nest a few levels deep. The limit ends a circle of parents.
const MOST_ANCESTORS: usize = 16;

/// The id, the parent's id, the folder, the title and when it was created.
type SessionRow = (String, Option<String>, String, Option<String>, i64);
/// The id, the session's id, when it was created and completed, and whether it is a reply.
type MessageRow = (String, String, i64, Option<i64>, bool);

/// The tables of one version. Messages are first listed without their text, so that a database of
/// any size can be put in order, and are then read one at a time.
struct Layout {
    sessions: &'static str,
    /// A table, and a column of it, that only this version has.
    sign: (&'static str, &'static str),
    list: &'static str,
    /// Gives the fields and the parts of the message with an id.
    read: &'static str,
}

/// An upgrade copies sessions to the newer tables, and leaves the older as they were.
const LAYOUTS: [&Layout; 2] = [&VERSION_2, &VERSION_1];

const VERSION_1: Layout = Layout {
    sessions: "session",
    sign: ("part", "message_id"),
    list: "SELECT id, session_id, time_created,
            CASE WHEN json_valid(data) THEN CAST(data ->> '$.time.completed' AS INTEGER) END,
            CASE WHEN json_valid(data) THEN data ->> 'role' IS 'assistant' ELSE 0 END
        FROM message ORDER BY time_created, id",
    read: "SELECT CASE WHEN NOT json_valid(data) THEN NULL
                WHEN data ->> 'role' = 'user' THEN json_remove(data, '$.summary') ELSE data END,
            (SELECT json_group_array(json(part)) FROM (
                SELECT json_set(
                    json_remove(data, '$.state.metadata', '$.state.time.compacted'),
                    '$.exit', data -> '$.state.metadata.exit') AS part
                FROM part WHERE message_id = message.id AND json_valid(data) ORDER BY id))
        FROM message WHERE id = ?",
};

/// It keeps a message's parts within the message.
const VERSION_2: Layout = Layout {
    sessions: "session_v2",
    sign: ("session_message", "seq"),
    list: "SELECT id, session_id, time_created,
            CASE WHEN json_valid(data) THEN CAST(data ->> '$.time.completed' AS INTEGER) END,
            json_valid(data) IS 1 AND type IS 'assistant'
        FROM session_message ORDER BY time_created, seq",
    read: "SELECT
            CASE WHEN json_valid(data) THEN json_set(json_remove(data, '$.content'), '$.role', type) END,
            CASE WHEN json_valid(data) THEN data -> '$.content' END
        FROM session_message WHERE id = ?",
};

enum Entry<'a> {
    Session(&'a SessionRow),
    Message(&'a MessageRow, &'static Layout),
}

pub(in crate::formats) async fn records(
    view: &mut SqliteConnection,
    sink: &Sink,
) -> sqlx::Result<()> {
    let (mut sessions, mut messages) = (HashMap::default(), Vec::<(MessageRow, &Layout)>::new());
    for layout in LAYOUTS {
        let (table, (content, column)) = (layout.sessions, layout.sign);
        if !has_columns(view, table, &["parent_id", "directory", "title", "time_created"]).await?
            || !has_columns(view, content, &[column, "data"]).await?
        {
            continue;
        }
        let rows = format!("SELECT id, parent_id, directory, title, time_created FROM {table}");
        let rows: Vec<SessionRow> =
            sqlx::query_as(sqlx::AssertSqlSafe(rows)).fetch_all(&mut *view).await?;
        for row in rows {
            sessions.entry(row.0.clone()).or_insert(row);
        }
        let taken: HashSet<_> = messages.iter().map(|(row, _)| row.1.clone()).collect();
        let rows: Vec<MessageRow> = sqlx::query_as(layout.list).fetch_all(&mut *view).await?;
        messages.extend(
            rows.into_iter().filter(|row| !taken.contains(&row.1)).map(|row| (row, layout)),
        );
    }
    messages.sort_by_key(|(row, _)| row.2);
    for (line, entry) in (1..).zip(in_order(&sessions, &messages)) {
        let text = match entry {
            Entry::Session((id, parent, directory, title, created)) => {
                let info = json!({
                    "id": id, "parentID": parent, "directory": directory, "title": title,
                    "time": {"created": created},
                });
                json!({"info": info, "messages": []}).to_string()
            }
            Entry::Message(row, layout) => message(view, row, layout).await?,
        };
        sink.send(Record { line, text })?;
    }
    Ok(())
}

async fn message(
    view: &mut SqliteConnection,
    (id, session_id, ..): &MessageRow,
    layout: &Layout,
) -> sqlx::Result<String> {
    let (fields, parts): (Option<String>, Option<String>) =
        sqlx::query_as(layout.read).bind(id).fetch_one(view).await?;
    let mut info: Value = fields.and_then(|it| serde_json::from_str(&it).ok()).unwrap_or_default();
    if !info.is_object() {
        let cause = format!("the message {id} is not valid JSON");
        return Ok(json!({ (Container::UNREADABLE): cause }).to_string());
    }
    (info["id"], info["sessionID"]) = (id.as_str().into(), session_id.as_str().into());
    Ok(format!(r#"{{"info":{info},"parts":{}}}"#, parts.as_deref().unwrap_or("[]")))
}

fn in_order<'a>(
    sessions: &'a HashMap<String, SessionRow>,
    messages: &'a [(MessageRow, &'static Layout)],
) -> Vec<Entry<'a>> {
    let now = Timestamp::from(SystemTime::now()).micros() / 1000;
    let replies = messages.iter().enumerate().filter(|(_, (row, _))| row.4);
    let last_replies: HashMap<_, _> = replies.map(|(index, (row, _))| (&row.1, index)).collect();
    // By the session at the top: when its last message ended, or `None` if that is still running.
    let mut ends: HashMap<&str, Option<i64>> = HashMap::default();
    let (mut begun, mut entries) = (HashSet::default(), Vec::new());
    for (index, (row, layout)) in messages.iter().enumerate() {
        let (session_id, created, completed) = (&row.1, row.2, row.3);
        let Some(session) = sessions.get(session_id) else { continue };
        let parent = |row: &&SessionRow| sessions.get(row.1.as_ref()?);
        let top = std::iter::successors(Some(session), parent).take(MOST_ANCESTORS).last();
        let end = ends.entry(&top.unwrap_or(session).0).or_insert(Some(created));
        let is_running = completed.is_none()
            && last_replies.get(session_id) == Some(&index)
            && now.saturating_sub(created) < LONGEST_REPLY_MILLIS;
        *end = end.filter(|_| !is_running).map(|end| end.max(completed.unwrap_or(created)));
        let Some(end) = *end else { continue };
        if begun.insert(&session.0) {
            entries.push((end, Entry::Session(session)));
        }
        entries.push((end, Entry::Message(row, layout)));
    }
    entries.sort_by_key(|(end, _)| *end);
    entries.into_iter().map(|(_, entry)| entry).collect()
}
