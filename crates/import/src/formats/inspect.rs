//! Inspect's evaluation logs, as `.json` or as `.eval`. Each sample's epoch is a run.

pub(super) mod archive;
mod messages;
mod outcome;
mod transcript;

use foldhash::HashSet;
use loopscope_trace::{ContentHash, EscalationSource, Role, Timestamp, json};
use serde_json::Value;

use self::messages::References;
use self::transcript::Transcript;
use super::{Container, Format, Reader};
use crate::agent_log;
use crate::counts::{REPEAT, Use};
use crate::draft::Drafts;
use crate::fields::{field, list, text};

pub(super) const FORMAT: Format = Format {
    name: "inspect",
    recognises: |records| records.iter().any(|record| is_log(record) || is_sample(record)),
    reader: |_| Box::<Log>::default(),
};

/// How many bytes a file's references may expand to, beyond each sample's own allowance.
const SPARE_BYTES: usize = 256 << 20;

fn is_log(record: &Value) -> bool {
    record["eval"]["task"].is_string() && !field(&record["eval"], &["run_id", "model"]).is_null()
}

fn is_sample(record: &Value) -> bool {
    !record["epoch"].is_null() && record.get("target").is_some() && record["messages"].is_array()
}

#[derive(Default)]
struct Log {
    /// The `eval` of the log's header.
    spec: Value,
    samples_read: HashSet<String>,
    spare_bytes_used: usize,
}

impl Reader for Log {
    fn read(&mut self, mut record: Value, drafts: &mut Drafts) -> Result<(), String> {
        Container::check(&record)?;
        if is_log(&record) {
            drafts.set_kind("header");
            self.spec = record["eval"].take();
            list(&record["samples"]).iter().for_each(|sample| self.read_sample(sample, drafts));
        } else if record["epoch"].is_null() {
            return Err("not an Inspect log or sample: it has no `eval` or `epoch`".into());
        } else {
            self.read_sample(&record, drafts);
        }
        Ok(())
    }
}

impl Log {
    fn read_sample(&mut self, sample: &Value, drafts: &mut Drafts) {
        let spec = &self.spec;
        let id = json::name(&sample["id"]).unwrap_or_default();
        let epoch = json::count(&sample["epoch"]).unwrap_or(1);
        let eval = match json::name(&spec["eval_id"]) {
            Some(eval) => eval,
            None => [text(&spec["run_id"]), text(&spec["task_id"])].concat(),
        };
        let key = format!("{eval}-{id}-{epoch}");
        if !self.samples_read.insert(key.clone()) {
            return drafts.count_entry(Use::Skipped, REPEAT);
        }
        let draft = drafts.another_run();
        // Older samples have no id. A hash is used because keys share a long prefix, and users type
        // only an id's start.
        let made_id = (!eval.is_empty()).then(|| ContentHash::of(&key).short());
        draft.declared_id = json::name(&sample["uuid"]).or(made_id);
        let task = spec["task"].as_str().unwrap_or("sample");
        let repeated = epoch > 1 || json::count(&spec["config"]["epochs"]) > Some(1);
        let epoch = if repeated { format!(", epoch {epoch}") } else { String::new() };
        draft.header.name = Some(format!("{task} #{id}{epoch}"));
        draft.header.set_task_id(Some(format!("{task} #{id}")));
        draft.header.time = Timestamp::from_json(&sample["started_at"]);
        draft.header.escalations = EscalationSource::Derived;

        let mut references =
            References::new(sample, SPARE_BYTES.saturating_sub(self.spare_bytes_used));
        draft.header.task = match &sample["input"] {
            Value::Array(input) => {
                let mut input = input.iter().map(|message| references.message(message));
                input.rfind(|it| it.role == Role::User).map(|it| it.text().into())
            }
            input => json::name(&references.resolved(input)),
        };
        Transcript::new(draft, &mut references).read(sample, json::name(&spec["model"]));
        let end = outcome::read(draft, sample, &mut references);
        agent_log::finish(draft, end);
        self.spare_bytes_used += references.spare_bytes_used();
        if references.is_exhausted() {
            drafts.report(format!(
                "sample {id} refers to its attachments and messages out of all proportion (over \
                 {} MiB, the limit), so some references were left as they are",
                SPARE_BYTES >> 20
            ));
        }
    }
}
