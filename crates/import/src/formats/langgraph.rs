//! LangGraph checkpoints: a JSON dump of `get_state_history`, or a SQLite checkpointer's database,
//! whose rows are first put in the same shape.

mod database;
mod values;

use std::collections::BTreeMap;

use loopscope_trace::json::{self, Object};
use serde_json::{Value, json};

pub(super) use self::database::records;
use super::span_reader::keep_with;
use super::{Container, Format, Reader};
use crate::draft::Drafts;
use crate::fields::{field, list, read_nanos};
use crate::spans::secrets;
use crate::spans::span::{Form, Span, variant_of};

pub(super) const FORMAT: Format = Format {
    name: "langgraph",
    recognises: |records| records.iter().flat_map(snapshots).any(|one| span(&one).is_some()),
    reader: |_| Box::<Threads>::default(),
};

/// The checkpoints read so far, by thread.
#[derive(Default)]
struct Threads(BTreeMap<String, Vec<Span>>);

impl Reader for Threads {
    fn read(&mut self, record: Value, _drafts: &mut Drafts) -> Result<(), String> {
        Container::check(&record)?;
        let spans = snapshots(&record).into_iter().map(|snapshot| span(&snapshot));
        keep_with(spans, "a state snapshot needs a checkpoint id and a step", |span| {
            let thread = json::name(&span.attributes["thread_id"]).unwrap_or_default();
            self.0.entry(thread).or_default().push(span);
        })
    }

    /// Thread ids such as `1` recur in unrelated databases, so a trace is named after its first
    /// checkpoint. Portions of one thread are joined later, by their parents' ids.
    fn settle(&mut self, drafts: &mut Drafts) {
        for spans in std::mem::take(&mut self.0).into_values() {
            let trace = spans.iter().map(|span| span.id.clone()).min().unwrap_or_default();
            drafts.spans.extend(spans.into_iter().map(|it| Span { trace: trace.clone(), ..it }));
        }
    }
}

/// The snapshots in a record. `json.dump` writes a `StateSnapshot` as the list of its fields.
fn snapshots(record: &Value) -> Vec<Value> {
    const FIELDS: [&str; 7] =
        ["values", "next", "config", "metadata", "created_at", "parent_config", "tasks"];
    match (record, field(record, &["history", "checkpoints", "snapshots"])) {
        (_, Value::Array(held)) if record["metadata"]["step"].is_null() => {
            held.iter().flat_map(snapshots).collect()
        }
        (Value::Array(fields), _) => vec![named(&FIELDS, fields)],
        _ => vec![record.clone()],
    }
}

fn named(names: &[&str], fields: &[Value]) -> Value {
    names.iter().map(|name| name.to_string()).zip(fields.iter().cloned()).collect()
}

fn span(snapshot: &Value) -> Option<Span> {
    let holders = [&snapshot["config"]["configurable"], &snapshot["checkpoint"], snapshot];
    let place = holders.into_iter().find(|holder| holder["checkpoint_id"].is_string())?;
    let id = json::name(&place["checkpoint_id"])?;
    let metadata = Some(&snapshot["metadata"]).filter(|metadata| metadata["step"].is_number())?;
    let parent = match field(snapshot, &["parent_config", "parentConfig", "parent_checkpoint"]) {
        Value::Null => field(snapshot, &["parent_checkpoint_id", "parent"]),
        config => &config.get("configurable").unwrap_or(config)["checkpoint_id"],
    };
    let time = Some(read_nanos(field(snapshot, &["created_at", "createdAt"])));
    let time = time.filter(|&time| time > 0).or_else(|| time_in_id(&id)).unwrap_or(0);
    let task = |task: &Value| match task {
        Value::Array(fields) => {
            named(&["id", "name", "path", "error", "interrupts", "state", "result"], fields)
        }
        task => task.clone(),
    };
    let tasks: Value = list(&snapshot["tasks"]).iter().map(task).collect();
    let returns = Some(&snapshot["returns"]).filter(|returns| !list(returns).is_empty());
    let returns_text = returns.map(Value::to_string).unwrap_or_default();
    let variant = variant_of(&format!("{}{tasks}{returns_text}", snapshot["database"]));
    let Value::Object(mut attributes) = json!({
        "thread_id": place["thread_id"],
        "checkpoint_ns": place["checkpoint_ns"],
        "database": snapshot["database"],
        "metadata": metadata,
        "next": snapshot["next"],
        "values": snapshot.get("values").cloned().unwrap_or_else(|| other_fields(snapshot)),
        "tasks": tasks,
        "rebuilt": snapshot["rebuilt"],
    }) else {
        return None;
    };
    attributes.extend(returns.map(|returns| ("returns".to_owned(), returns.clone())));
    secrets::remove(&mut attributes);
    Some(Span {
        id,
        parent: json::name(parent),
        name: "checkpoint".into(),
        start: time,
        end: time,
        form: Form::Checkpoint,
        variant,
        attributes,
        ..Span::default()
    })
}

/// A dump made by hand may put the state's keys beside the checkpoint's own.
fn other_fields(snapshot: &Value) -> Value {
    let own = |key: &str| {
        ["config", "metadata", "next", "tasks", "created_at", "thread_id"].contains(&key)
            || key.starts_with("checkpoint")
            || key.starts_with("parent")
    };
    let fields = snapshot.as_object().into_iter().flatten().filter(|(key, _)| !own(key));
    fields.map(|(key, value)| (key.clone(), value.clone())).collect::<Object>().into()
}

/// A checkpoint's id is a version 6 UUID, which counts tenths of microseconds from the year 1582.
fn time_in_id(id: &str) -> Option<u64> {
    const TICKS_BEFORE_1970: u64 = 0x01B2_1DD2_1381_4000;
    let digits = id.replace('-', "");
    let ticks = format!("{}{}", digits.get(..12)?, digits.get(12..16)?.strip_prefix('6')?);
    u64::from_str_radix(&ticks, 16).ok()?.checked_sub(TICKS_BEFORE_1970)?.checked_mul(100)
}
