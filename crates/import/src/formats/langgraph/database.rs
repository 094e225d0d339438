//! The database of LangGraph's `SqliteSaver`.

use std::collections::BTreeMap;
use std::path::Path;

use foldhash::HashMap;
use loopscope_trace::Role;
use loopscope_trace::json::Object;
use serde_json::{Value, json};
use sqlx::SqliteConnection;

use super::values;
use crate::Record;
use crate::fields::list;
use crate::formats::Container;
use crate::formats::sqlite::has_columns;

/// The key under which a task holds what it returned through the functional API.
const RETURNED: &str = "returned";

#[derive(Clone, PartialEq, Eq, Hash)]
struct CheckpointKey {
    thread: String,
    namespace: String,
    checkpoint: String,
}

/// A place, the parent's id, the type, the checkpoint and its metadata.
type CheckpointRow = (String, String, String, Option<String>, String, Vec<u8>, Vec<u8>);
/// A place, the task's id and path, the channel, the type and the value.
type WriteRow = (String, String, String, String, String, String, String, Vec<u8>);

pub(in crate::formats) async fn records(
    view: &mut SqliteConnection,
    path: &Path,
) -> sqlx::Result<Vec<Record>> {
    let (checkpoints, writes) = rows(view).await?;
    let mut history = History { tasks: tasks(writes), deltas: HashMap::default() };
    let record = |row: CheckpointRow| {
        let id = row.2.clone();
        let mut snapshot = history.snapshot(row).unwrap_or_else(|cause| {
            json!({ (Container::UNREADABLE): format!("the checkpoint {id} was skipped: {cause}"),
                    "checkpoint_id": id, "metadata": {"step": 0} })
        });
        snapshot["database"] = path.to_string_lossy().into();
        Record { line: 1, text: snapshot.to_string() }
    };
    Ok(checkpoints.into_iter().map(record).collect())
}

async fn rows(view: &mut SqliteConnection) -> sqlx::Result<(Vec<CheckpointRow>, Vec<WriteRow>)> {
    let mut rows = (Vec::new(), Vec::new());
    if has_columns(view, "checkpoints", &["parent_checkpoint_id"]).await?
        && has_columns(view, "writes", &["task_id"]).await?
    {
        let checkpoints = "SELECT CAST(thread_id AS TEXT), checkpoint_ns, checkpoint_id,
            parent_checkpoint_id, coalesce(type, ''), CAST(coalesce(checkpoint, '') AS BLOB),
            CAST(coalesce(metadata, '') AS BLOB) FROM checkpoints ORDER BY checkpoint_id";
        let has_paths = has_columns(view, "writes", &["task_path"]).await?;
        let task_path = if has_paths { "coalesce(task_path, '')" } else { "''" };
        let writes = format!(
            "SELECT CAST(thread_id AS TEXT), checkpoint_ns, checkpoint_id, task_id, {task_path},
             channel, coalesce(type, ''), CAST(coalesce(value, '') AS BLOB) FROM writes ORDER BY idx"
        );
        rows.0 = sqlx::query_as(checkpoints).fetch_all(&mut *view).await?;
        rows.1 = sqlx::query_as(sqlx::AssertSqlSafe(writes)).fetch_all(&mut *view).await?;
    }
    Ok(rows)
}

/// The tasks of each checkpoint by path and id, which is the order that their writes apply in.
type Tasks = HashMap<CheckpointKey, BTreeMap<(String, String), Value>>;

fn tasks(writes: Vec<WriteRow>) -> Tasks {
    let mut tasks = Tasks::default();
    for (thread, namespace, checkpoint, id, path, channel, kind, bytes) in writes {
        let of_checkpoint =
            tasks.entry(CheckpointKey { thread, namespace, checkpoint }).or_default();
        let new = json!({"id": id, "result": {}});
        let task = of_checkpoint.entry((path, id)).or_insert(new);
        let value = values::read(&kind, &bytes)
            .unwrap_or_else(|cause| format!("[a value that was not read: {cause}]").into());
        match channel.as_str() {
            "__interrupt__" => task["interrupts"] = value,
            "__resume__" => task["resume"] = value,
            "__error__" => task["error"] = value,
            "__return__" | "__previous__" | "__end__" => task[RETURNED][channel] = value,
            _ if is_internal(&channel) => {}
            _ => task["result"][channel] = value,
        }
    }
    tasks
}

/// Whether a channel controls the graph and is not part of its state.
fn is_internal(channel: &str) -> bool {
    (channel.starts_with("__") && channel != "__root__")
        || ["branch:", "join:", "start:"].iter().any(|prefix| channel.starts_with(prefix))
}

struct History {
    tasks: Tasks,
    /// The delta channels as the next checkpoint will find them.
    deltas: HashMap<CheckpointKey, Object>,
}

impl History {
    fn snapshot(&mut self, row: CheckpointRow) -> Result<Value, String> {
        let (thread, namespace, id, parent, kind, checkpoint, metadata) = row;
        let place = CheckpointKey { thread, namespace, checkpoint: id };
        let mut checkpoint = values::read(&kind, &checkpoint)?;
        let metadata =
            values::read("json", &metadata).or_else(|_| values::read(&kind, &metadata))?;
        let Some(Value::Object(mut state)) = checkpoint.get_mut("channel_values").map(Value::take)
        else {
            return Err("it has no `channel_values`".into());
        };
        let (pulled, sent) = next_nodes(&state, &checkpoint);
        let mut tasks = self.tasks.remove(&place).unwrap_or_default();
        let input = state.get("__start__").filter(|_| metadata["source"] == "input");
        let returns = take_returns(&place.checkpoint, input, &mut tasks);
        state.retain(|channel, _| !is_internal(channel));
        let tasks: Vec<_> = tasks.into_iter().map(|it| named(it, &pulled, &sent)).collect();

        let before =
            CheckpointKey { checkpoint: parent.clone().unwrap_or_default(), ..place.clone() };
        let mut deltas = self.deltas.get(&before).cloned().unwrap_or_default();
        let counters = metadata["counters_since_delta_snapshot"].as_object().into_iter().flatten();
        counters.for_each(|(channel, _)| _ = deltas.entry(channel).or_insert(json!([])));
        let mut rebuilt = Vec::new();
        for (channel, value) in &mut deltas {
            let held = state.entry(channel).or_insert_with(|| {
                rebuilt.push(channel.clone());
                value.clone()
            });
            *value = tasks.iter().fold(held.clone(), |sum, it| added(sum, &it["result"][channel]));
        }
        self.deltas.insert(place.clone(), deltas);
        Ok(json!({
            "thread_id": place.thread, "checkpoint_ns": place.namespace,
            "checkpoint_id": place.checkpoint, "parent_checkpoint_id": parent,
            "created_at": checkpoint["ts"], "metadata": metadata, "next": ([pulled, sent].concat()),
            "values": state, "tasks": tasks, "rebuilt": rebuilt, "returns": returns,
        }))
    }
}

/// The messages of an entrypoint's run, in order: its input, what each of its tasks returned, and
/// the replies that it returned or saved itself. All this happens in the step that takes the input.
fn take_returns(
    checkpoint: &str,
    input: Option<&Value>,
    tasks: &mut BTreeMap<(String, String), Value>,
) -> Vec<Value> {
    let (mut of_tasks, mut of_entrypoint) = (Vec::new(), Vec::new());
    for ((path, id), task) in tasks {
        let returned = task.as_object_mut().and_then(|task| task.shift_remove(RETURNED));
        let Some(returned) = returned.filter(|_| input.is_some()) else { continue };
        let node = path.split(", ").skip_while(|step| *step != "~__pregel_pull").nth(1);
        let entry = |said: Vec<_>| json!({"id": id, "name": node, "result": {"messages": said}});
        if let Some(value) = returned.get("__return__") {
            of_tasks.push(entry(messages_in(value).collect()));
        } else {
            let said =
                messages_in(&returned["__previous__"]).chain(messages_in(&returned["__end__"]));
            let is_work =
                |it: &&Value| it["type"] == "tool" || it["type"] == "ai" && it["id"].is_string();
            of_entrypoint.push(entry(said.filter(is_work).collect()));
        }
    }
    let Some(input) = input.filter(|_| of_tasks.len() + of_entrypoint.len() > 0) else {
        return Vec::new();
    };
    let asked =
        if input.is_string() { input.clone() } else { json!(Vec::from_iter(messages_in(input))) };
    let id = format!("{checkpoint}.input");
    let request = json!({"id": id, "name": "__start__", "result": {"messages": asked}});
    [vec![request], of_tasks, of_entrypoint].concat()
}

/// The chat messages that a value is, lists, or holds under `messages`.
fn messages_in(value: &Value) -> impl Iterator<Item = &Value> {
    let value = value.get("messages").unwrap_or(value);
    let all = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    all.iter().filter(|one| {
        let role = one["role"].as_str().or(one["type"].as_str());
        role.and_then(Role::parse).is_some() && one.get("content").is_some()
    })
}

/// The nodes that run next because an edge leads to them, and those that a `Send` starts.
fn next_nodes(channels: &Object, checkpoint: &Value) -> (Vec<String>, Vec<String>) {
    let pulled = channels.iter().filter_map(|(channel, value)| match channel.split_once(':') {
        Some(("branch" | "start", _)) => channel.rsplit(':').next(),
        // A join waits until all the nodes in its name have finished.
        Some(("join", rest)) => rest.rsplit_once(':').and_then(|(waits_for, node)| {
            (list(value).len() == waits_for.split('+').count()).then_some(node)
        }),
        _ => (channel == "__start__").then_some("__start__"),
    });
    let sends = channels.get("__pregel_tasks").unwrap_or(&checkpoint["pending_sends"]);
    let sent = list(sends).iter().filter_map(|send| send.get("node").unwrap_or(&send[0]).as_str());
    (pulled.map(str::to_owned).collect(), sent.map(str::to_owned).collect())
}

/// Adds a task's node, which its path gives, or else the fact that only one node was to run.
fn named(
    ((path, _), mut task): ((String, String), Value),
    pulled: &[String],
    sent: &[String],
) -> Value {
    let mut steps = path.split(", ");
    let only = [pulled, sent].concat();
    let only = only.first().filter(|first| only.iter().all(|node| node == *first));
    task["name"] = match (steps.next(), steps.next()) {
        (Some("~__pregel_pull"), Some(node)) => Some(node),
        (Some("~__pregel_push"), Some(index)) => {
            index.parse().ok().and_then(|index: usize| sent.get(index)).map(String::as_str)
        }
        _ => only.map(String::as_str),
    }
    .into();
    task
}

/// The program's own reducer is not in the database. Nearly all of them append or merge.
fn added(sum: Value, write: &Value) -> Value {
    match (sum, write) {
        (sum, Value::Null) => sum,
        (Value::Array(items), Value::Array(more)) => [items, more.clone()].concat().into(),
        (Value::Object(mut fields), Value::Object(more)) => {
            fields.extend(more.clone());
            fields.into()
        }
        (Value::Array(items), one) if !items.is_empty() => {
            [items, vec![one.clone()]].concat().into()
        }
        (_, write) => write.clone(),
    }
}
