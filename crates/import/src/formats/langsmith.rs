//! LangSmith runs: whole, as the service returns them, or as the client's posts and patches.

use loopscope_trace::json;
use serde_json::Value;

use super::Format;
use super::span_reader::{SpanReader, attributes, keep};
use crate::draft::Drafts;
use crate::fields::{field, list, read_nanos};
use crate::spans::span::{Form, Span, Status, variant_of};

pub(super) const FORMAT: Format = Format {
    name: "langsmith",
    recognises: |records| {
        let is_run = |run: &Value| run["run_type"].is_string() || run["dotted_order"].is_string();
        records.iter().flat_map(runs).any(|run| is_run(run) && run["id"].is_string())
    },
    reader: |_| Box::new(SpanReader(read)),
};

/// The runs in a record, which may be a page, an upload's batch or a tree.
fn runs(record: &Value) -> Vec<&Value> {
    let held = ["runs", "post", "patch", "child_runs"].map(|key| list(&record[key]));
    let is_holder = record["id"].is_null() && held.iter().any(|list| !list.is_empty());
    let own = (!is_holder).then_some(record);
    own.into_iter().chain(held.into_iter().flatten().flat_map(runs)).collect()
}

fn read(record: Value, drafts: &mut Drafts) -> Result<(), String> {
    keep(runs(&record).into_iter().map(span), "a LangSmith run needs an `id`", drafts)
}

fn span(run: &Value) -> Option<Span> {
    let id = json::name(&run["id"])?;
    let parent = json::name(&run["parent_run_id"]);
    // Each step of the order is a time, a `Z` and the id of a run, from the root down.
    let root = || run["dotted_order"].as_str()?.split('.').next()?.split_once('Z');
    let trace = json::name(&run["trace_id"]).or_else(|| Some(root()?.1.to_owned()));
    let end = read_nanos(&run["end_time"]);
    let extra = &run["extra"];
    let is_whole = end > 0 && run["run_type"].is_string() && run["operation"] != "patch";
    let attributes = attributes([
        ("langsmith.span.kind", &run["run_type"]),
        ("input.value", &run["inputs"]),
        ("output.value", &run["outputs"]),
        ("metadata", extra.get("metadata").unwrap_or(&run["metadata"])),
        ("llm.invocation_parameters", &extra["invocation_params"]),
        ("gen_ai.tool.call.id", &extra["tool_call_id"]),
        ("langsmith.usage.input_tokens", field(run, &["prompt_tokens", "input_tokens"])),
        ("langsmith.usage.output_tokens", field(run, &["completion_tokens", "output_tokens"])),
        ("gen_ai.usage.cost", &run["total_cost"]),
    ]);
    Some(Span {
        trace: trace.or_else(|| parent.clone()).unwrap_or_else(|| id.clone()),
        id,
        parent,
        name: json::name(&run["name"]).unwrap_or_default(),
        start: read_nanos(&run["start_time"]),
        end,
        form: if is_whole { Form::Whole } else { Form::Partial },
        variant: variant_of(&attributes.keys().map(String::as_str).collect::<String>()),
        status: json::name(&run["error"]).map_or(Status::Unset, Status::Error),
        attributes,
        ..Span::default()
    })
}
