//! Comparison and word diffs.

use loopscope_analysis::{
    Compared, Comparison, DiffKind, DifferenceKind, RunSpec, compare, round_text, word_diff,
};
use proptest::prelude::*;
use serde_json::json;

use crate::common::*;

fn compared(runs: &[Run]) -> Comparison {
    let specs: Vec<_> = runs.iter().map(|it| RunSpec::of(&it.header, &it.events)).collect();
    let runs = runs.iter().zip(&specs).zip(["a", "b", "c"]).map(|((it, spec), family)| Compared {
        header: &it.header,
        events: &it.events,
        analysis: &it.analysis,
        spec,
        family,
        task: it.header.task.as_deref(),
    });
    compare(&runs.collect::<Vec<_>>())
}

#[test]
fn runs_part_where_they_say_different_things() {
    let by = |model: &str, last: &str, limit: u32| {
        let line = |text| with(call("a", text), json!({"model": model, "time": limit}));
        run([json!({"type": "run", "brakes": {"max_rounds": limit}}), line("same"), line(last)])
    };
    let comparison = compared(&[by("big", "yes", 5), by("small", "no", 9)]);
    assert_eq!((comparison.diverges_at, comparison.first_different), (Some(2), vec![Some(1); 2]));
    let differences: Vec<_> =
        comparison.differences.iter().map(|it| (it.kind, &*it.subject)).collect();
    assert_eq!(differences, [(DifferenceKind::Model, "a"), (DifferenceKind::Brake, "max_rounds")]);
    assert_eq!(compared(&[by("big", "yes", 5), by("small", "yes", 9)]).diverges_at, None);
}

#[test]
fn a_run_that_stops_early_parts_at_its_missing_round() {
    let comparison =
        compared(&[run([call("a", "x"), call("a", "y")]), run([call("a", "x"), end("blocked")])]);
    assert_eq!(
        (comparison.diverges_at, comparison.first_different),
        (Some(2), vec![Some(1), None])
    );
    assert!(comparison.rounds[0].same && comparison.rounds[1].runs[1].is_none());
}

#[test]
fn a_round_reads_as_paragraphs() {
    let run =
        run([call("a", "Looking."), tool("ls", json!({"dir": "."}), "a.txt"), say("user", "ok")]);
    let text = round_text(&run.analysis, &run.events, 1);
    assert_eq!(text, "a: Looking.\n\na: ls({\"dir\":\".\"})\n→ a.txt\n\nuser: ok");
}

#[test]
fn a_reply_that_is_passed_on_is_said_once() {
    let run = run([call("a", "Done."), say("a", "Done."), say("user", "Done.")]);
    assert_eq!(round_text(&run.analysis, &run.events, 1), "a: Done.\n\nuser: Done.");
}

#[test]
fn words_differ_in_english_and_in_chinese() {
    let marked = |old, new| -> String {
        let mark = |span: loopscope_analysis::DiffSpan| match span.kind {
            DiffKind::Equal => span.text,
            DiffKind::Delete => format!("[-{}]", span.text),
            DiffKind::Insert => format!("[+{}]", span.text),
        };
        word_diff(old, new).into_iter().map(mark).collect()
    };
    assert_eq!(
        marked("add a header row.", "add two footer row."),
        "add [-a header][+two footer] row."
    );
    assert_eq!(marked("请添加表头", "请删除表头"), "请[-添加][+删除]表头");
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_diff_holds_both_texts(old in "[ab 表é\n]{0,30}", new in "[ab 表é\n]{0,30}") {
        let without = |kind| -> String {
            word_diff(&old, &new).into_iter().filter(|it| it.kind != kind).map(|it| it.text).collect()
        };
        prop_assert_eq!((without(DiffKind::Insert), without(DiffKind::Delete)), (old.clone(), new.clone()));
    }
}
