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
use crate::formats::sqlite::has_columns;

/// A reply that has not ended after this long was cut off, and will never end.
const LONGEST_REPLY_MILLIS: i64 = 60 * 60 * 1000;
/// Subagents nest a few levels deep. The limit ends a circle of parents.
const MOST_ANCESTORS: usize = 16;

/// The id, the parent's id, the folder, the title and when it was created.
type SessionRow = (String, Option<String>, String, Option<String>, i64);
/// The id, the session's id, when it was created, its fields and its parts.
type MessageRow = (String, String, i64, Option<String>, Option<String>);

const MESSAGES: &str = "
    SELECT id, session_id, time_created,
        CASE WHEN NOT json_valid(data) THEN NULL
             WHEN data ->> 'role' = 'user' THEN json_remove(data, '$.summary') ELSE data END,
        (SELECT json_group_array(json(part)) FROM (
            SELECT json_set(
                json_remove(data, '$.state.metadata', '$.state.time.compacted'),
                '$.exit', data -> '$.state.metadata.exit') AS part
            FROM part WHERE message_id = message.id AND json_valid(data) ORDER BY id))
    FROM message ORDER BY time_created, id";
/// Version 2 keeps a message's parts within it.
const MESSAGES_2: &str = "
    SELECT id, session_id, time_created,
        CASE WHEN json_valid(data) THEN json_set(json_remove(data, '$.content'), '$.role', type) END,
        CASE WHEN json_valid(data) THEN data -> '$.content' END
    FROM session_message ORDER BY time_created, seq";

pub(in crate::formats) async fn records(view: &mut SqliteConnection) -> sqlx::Result<Vec<Record>> {
    let (mut sessions, mut messages) = (HashMap::default(), Vec::<MessageRow>::new());
    let mut taken = HashSet::default();
    // An upgrade copies sessions to the newer tables, and leaves the older as they were.
    let layouts = [
        ("session_v2", "session_message", "seq", MESSAGES_2),
        ("session", "part", "message_id", MESSAGES),
    ];
    for (table, content, column, query) in layouts {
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
        let rows: Vec<MessageRow> = sqlx::query_as(query).fetch_all(&mut *view).await?;
        messages.extend(rows.into_iter().filter(|row| !taken.contains(&row.1)));
        taken.extend(messages.iter().map(|row| row.1.clone()));
    }
    messages.sort_by_key(|row| row.2);
    Ok(in_order(&sessions, messages))
}

fn in_order(sessions: &HashMap<String, SessionRow>, messages: Vec<MessageRow>) -> Vec<Record> {
    let now = Timestamp::from(SystemTime::now()).micros() / 1000;
    let last_replies: HashMap<_, _> = (messages.iter().enumerate())
        .filter(|(_, row)| row.3.as_ref().is_some_and(|it| it.contains(r#""role":"assistant""#)))
        .map(|(index, row)| (row.1.clone(), index))
        .collect();
    // By the session at the top: when its last message ended, or `None` if that is still running.
    let mut ends: HashMap<&str, Option<i64>> = HashMap::default();
    let (mut begun, mut records) = (HashSet::default(), Vec::new());
    for (index, (id, session_id, created, fields, parts)) in messages.into_iter().enumerate() {
        let Some(session) = sessions.get(&session_id) else { continue };
        let parent = |row: &&SessionRow| sessions.get(row.1.as_ref()?);
        let top = std::iter::successors(Some(session), parent).take(MOST_ANCESTORS).last();
        let end = ends.entry(&top.unwrap_or(session).0).or_insert(Some(created));
        let mut info: Value =
            fields.and_then(|it| serde_json::from_str(&it).ok()).unwrap_or_default();
        let completed = info["time"]["completed"].as_i64();
        let is_running = completed.is_none()
            && last_replies.get(&session_id) == Some(&index)
            && now.saturating_sub(created) < LONGEST_REPLY_MILLIS;
        *end = end.filter(|_| !is_running).map(|end| end.max(completed.unwrap_or(created)));
        let Some(end) = *end else { continue };
        if begun.insert(&session.0) {
            let (id, parent, directory, title, created) = session;
            let info = json!({
                "id": id, "parentID": parent, "directory": directory, "title": title,
                "time": {"created": created},
            });
            records.push((end, json!({"info": info, "messages": []}).to_string()));
        }
        let text = if info.is_object() {
            (info["id"], info["sessionID"]) = (id.into(), session_id.into());
            format!(r#"{{"info":{info},"parts":{}}}"#, parts.as_deref().unwrap_or("[]"))
        } else {
            json!({ (Container::UNREADABLE): format!("the message {id} is not valid JSON") })
                .to_string()
        };
        records.push((end, text));
    }
    records.sort_by_key(|(end, _)| *end);
    (1..).zip(records).map(|(line, (_, text))| Record { line, text }).collect()
}
