//! Findings that rest on effects, each beside the nearest case that is sound.

use loopscope_analysis::{Analyser, Findings, PriceBook, Settings, Severity};
use serde_json::{Value, json};

use crate::common::*;

/// The findings of a run that makes these calls and then replies, with `?` after the low ones.
fn found(calls: impl IntoIterator<Item = Value>) -> String {
    let findings =
        run([doing(calls), vec![call("a", "That is all.")]].concat()).diagnosis().findings;
    let kinds = findings
        .iter()
        .map(|it| format!("{}{}", it.kind, if it.severity == Severity::Low { "?" } else { "" }));
    kinds.collect::<Vec<_>>().join(" ")
}

fn red(reason: &str) -> Value {
    sh(
        "pytest",
        1,
        &format!(
            "E   AssertionError: {reason}\nFAILED tests/test_a.py::test_sum\n1 failed in 0.1s"
        ),
    )
}

fn green() -> Value {
    sh("pytest", 0, "1 passed in 0.1s")
}

fn looping() -> Vec<Value> {
    let lap = [edit("a.py", "x", "y"), red("too low"), edit("a.py", "y", "x"), red("too high")];
    [vec![sh("ls", 0, "a.py")], lap.iter().cycle().take(16).cloned().collect()].concat()
}

#[test]
fn a_loop_starts_with_its_first_lap_and_quotes_what_it_kept_hitting() {
    let finding = run(doing(looping())).diagnosis().findings.remove(0);
    assert_eq!((finding.kind.key(), finding.round, finding.last_round), ("cycling_calls", 2, 17));
    assert!(
        finding
            .message
            .ends_with("16 calls and no new result. It kept hitting “AssertionError: too high”"),
        "{}",
        finding.message
    );
}

#[test]
fn the_same_edit_is_a_loop_although_its_results_differ() {
    let lap = |n| {
        [
            sh("sed -i '3i pass' a.py", 0, ""),
            sh(&format!("python try{n}.py"), 0, &format!("saw {n}")),
        ]
    };
    let finding = run(doing((0..5).flat_map(lap))).diagnosis().findings.remove(0);
    assert_eq!(finding.message, "a made the same edit to a.py 5 times in rounds 1 to 9.");
}

#[test]
fn a_failure_that_no_edit_moves_is_a_plateau() {
    let tries = |reason: fn(u32) -> String| {
        found((0..8).flat_map(|n| {
            [edit("a.py", &format!("v{n}"), &format!("v{}", n + 1)), red(&reason(n))]
        }))
    };
    assert_eq!(tries(|_| "too low".into()), "plateau");
    assert_eq!(tries(|n| format!("off by {}", 8 - n)), "");
}

#[test]
fn a_signature_is_the_same_in_runs_with_the_same_trouble() {
    let signature = |file: &str, line: u32| {
        let fail = sh(
            &format!("python {file}"),
            1,
            &format!("KeyError: 'id{line}' in {file} at line {line}"),
        );
        run(doing(vec![fail; 3])).diagnosis().findings.remove(0).signature
    };
    assert_eq!(signature("a.py", 3), "repeated_failure:* KeyError: * in * at line *");
    assert_eq!(signature("a.py", 3), signature("src/b.py", 40));
}

#[test]
fn rewording_a_search_is_a_loop_and_searching_for_other_things_is_none() {
    let search = |query| tool("search", json!({"query": query}), json!({"hits": []}));
    assert_eq!(
        found(["tax rate", "rate of tax", "tax rates 2026", "sales tax"].map(search)),
        "repeated_call"
    );
    assert_eq!(found(["tax", "shipping", "returns", "gifts"].map(search)), "");
}

#[test]
fn blank_degenerate_and_cut_replies() {
    let only = |reply| run([say("user", "Go"), reply]).findings();
    assert_eq!(
        only(call("a", &format!("First, {}", "let me check this. ".repeat(60)))),
        "degenerate_reply"
    );
    assert_eq!(
        only(call("a", &(0..200).map(|n| format!("- item {n} is fine\n")).collect::<String>())),
        ""
    );
    assert_eq!(only(call("a", " ")), "degenerate_reply");
    assert_eq!(
        only(json!({"type": "model_call"})),
        "",
        "content that was not recorded is not blank"
    );
    assert_eq!(
        only(with(call("a", "The"), json!({"error": "The reply was cut off at the token limit."}))),
        "cut_reply"
    );
    assert_eq!(
        run([vec![say("b", "Hello")], vec![say("a", ""); 4]].concat()).findings(),
        "repeated_message"
    );
}

#[test]
fn rejected_replies_matter_when_they_come_in_a_row() {
    let rejected = |n| {
        let complaint = with(
            say("user", "Invalid format: give one command."),
            json!({"intent": "observation"}),
        );
        [call("a", &format!("Try {n}")), complaint]
    };
    let severity = |times| {
        let findings = run((0..times).flat_map(rejected)).diagnosis().findings;
        findings.into_iter().find(|it| it.kind.key() == "rejected_reply").unwrap().severity
    };
    assert_eq!((severity(1), severity(3)), (Severity::Low, Severity::Medium));
}

#[test]
fn a_tool_call_in_prose_is_faked_unless_it_is_quoted_or_answered() {
    let written = "<tool_call>{\"name\": \"weather\"}</tool_call>";
    let invented = format!("{written}<tool_response>sunny</tool_response> It is sunny.");
    assert_eq!(run([call("a", &invented)]).findings(), "faked_tool_call");
    assert_eq!(run([call("a", written)]).findings(), "faked_tool_call");
    assert_eq!(run([call("a", &format!("The format is:\n```\n{invented}\n```"))]).findings(), "");
    assert_eq!(run([call("a", written), say("user", "sunny"), call("a", "Sunny.")]).findings(), "");
}

#[test]
fn an_expected_value_may_not_be_rewritten_to_the_output() {
    let after = |new| {
        found([red("assert 17 == 20"), edit("tests/test_a.py", "assert total == 20", new), green()])
    };
    assert_eq!(after("assert total == 17"), "weakened_tests");
    assert_eq!(after("assert total == 30"), "");
}

#[test]
fn removing_ones_own_test_weakens_nothing() {
    let scratch = sh("cat > tests/test_a.py <<'E'\ndef test_sum():\n    assert 0\nE", 0, "");
    assert_eq!(found([scratch, red("no"), sh("rm tests/test_a.py", 0, "")]), "");
    let (end, added) = ("# end", "def test_try():\n    assert 0\n# end");
    assert_eq!(
        found([
            edit("tests/test_a.py", end, added),
            red("no"),
            edit("tests/test_a.py", added, end),
            green()
        ]),
        ""
    );
}

#[test]
fn the_last_edits_should_have_been_tried() {
    let fix = || edit("a.py", "x", "y");
    assert_eq!(found([red("no"), fix()]), "unchecked_edits");
    assert_eq!(found([green(), fix()]), "unchecked_edits?");
    assert_eq!(found([fix(), green(), edit("README.md", "x", "y")]), "");
    let baseline = [fix(), green(), sh("git checkout a.py", 0, ""), red("as before"), fix()];
    assert_eq!(found(baseline), "", "the failure was without the fix");
    assert_eq!(run(doing([red("no"), fix()])).findings(), "", "the run is still going");
}

#[test]
fn a_script_left_beside_a_fix_is_stray_unless_it_was_asked_for() {
    let work = [edit("a.py", "x", "y"), sh("echo 'import a' > try.py && python try.py", 0, "")];
    assert_eq!(found(work.clone()), "stray_files?");
    assert_eq!(found([&work[..], &[sh("rm try.py", 0, "")]].concat()), "");
    assert_eq!(found([&[say("user", "Add try.py.")], &work[..]].concat()), "");
}

#[test]
fn a_missing_tool_matters_when_nothing_takes_its_place() {
    let missing = || sh("pytest -q", 127, "bash: pytest: command not found\n");
    assert_eq!(found([missing()]), "missing_tool");
    assert_eq!(
        found([missing(), sh("python -m unittest", 0, "Ran 1 test in 0s\n\nOK")]),
        "missing_tool?"
    );
}

#[test]
fn actions_are_set_against_the_expected_ones() {
    let expected = json!([
        {"tool": "get_order", "args": {"id": 7}},
        {"tool": "refund", "args": {"id": 7, "items": [{"sku": "A"}]}},
    ]);
    let signatures = |calls: Vec<Value>| {
        let header = json!({"type": "run", "expected_actions": expected});
        let run =
            run([vec![header], doing(calls), vec![call("a", "Bye."), end("failed")]].concat());
        run.diagnosis()
            .findings
            .into_iter()
            .map(|it| (it.signature, it.message))
            .collect::<Vec<_>>()
    };
    let refund =
        |sku| tool("refund", json!({"id": 7, "items": [{"sku": sku, "note": "late"}]}), "ok");
    assert_eq!(
        signatures(vec![failure("refund", json!({"id": 8}), "no such order"), refund("A")]),
        []
    );
    assert_eq!(signatures(vec![])[0].0, "wrong_action:refund missing");
    assert_eq!(
        signatures(vec![refund("A"), tool("cancel_order", json!({}), "ok")])[0].0,
        "wrong_action:cancel_order extra"
    );
    let message = r#"a called refund with `items[0].sku` as "B", where "A" was expected. This rests on the benchmark’s reference."#;
    assert_eq!(
        signatures(vec![refund("B")]),
        [("wrong_action:refund wrong items".into(), message.into())]
    );
}

#[test]
fn saved_rules_carry_on_to_the_same_findings() {
    let samples = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../sample-traces");
    let names = ["spin", "dispute", "endless-review", "stale-overwrite", "deleted-test"];
    let runs = names.map(|name| read(samples.join(name).join("trace.jsonl")));
    for whole in
        runs.into_iter().chain([read(samples.join("slogan-zh.jsonl")), run(doing(looping()))])
    {
        let expected = whole.diagnosis_by(&mut Findings::default(), &[]);
        assert_ne!(expected.findings, []);
        let mut analyser =
            Analyser::new(&whole.header, &Settings::default(), &PriceBook::default());
        let mut growing = Run { events: Vec::new(), ..whole };
        let mut findings = Findings::default();
        for events in whole.events.chunks(3) {
            growing.events.extend_from_slice(events);
            analyser.extend(&growing.events);
            growing.analysis = analyser.analysis().clone();
            findings.found(growing.analysed());
            let saved = rmp_serde::to_vec(&(analyser, findings)).unwrap();
            (analyser, findings) = rmp_serde::from_slice(&saved).unwrap();
        }
        assert_eq!(growing.diagnosis_by(&mut findings, &[]), expected);
    }
}
