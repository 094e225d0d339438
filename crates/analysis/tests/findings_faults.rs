//! Single faults, each beside the nearest case that is sound.

use loopscope_analysis::Severity;
use serde_json::{Value, json};

use crate::common::*;

#[test]
fn a_stale_overwrite_names_what_was_lost() {
    let second = |fields| {
        let first = write_by("a", "plan", "keep the index", json!({"based_on": 0}));
        run([call("a", "x"), first, call("b", "y"), write_by("b", "plan", "other", fields)])
    };
    let stale = second(json!({"based_on": 0}));
    assert_eq!(stale.findings(), "stale_write");
    assert!(
        stale.diagnosis().findings[0]
            .message
            .ends_with("which a wrote in round 1: “keep the index”")
    );
    assert_eq!(stale.diagnosis().suspects[0].event, "e2");
    assert_eq!(second(json!({"based_on": 1})).findings(), "");
    assert_eq!(second(json!({"based_on": 0, "rejected": "stale"})).findings(), "");
}

#[test]
fn reads_show_what_a_writer_had_seen() {
    let read = |version: Option<u32>| json!({"type": "state_read", "agent": "b", "key": "k", "version": version});
    let by = |agent| write_by(agent, "k", agent, json!({}));
    assert_eq!(run([call("a", "x"), read(None), by("a"), by("b")]).findings(), "stale_write");
    assert_eq!(run([call("a", "x"), by("a"), read(Some(0))]).findings(), "stale_read");
    assert_eq!(run([call("a", "x"), by("a"), read(Some(1)), by("b")]).findings(), "");
}

#[test]
fn a_dispute_needs_a_verdict() {
    let hearing = |verdict: Option<&str>| json!({"type": "arbitration", "dispute": "schema", "verdict": verdict});
    assert_eq!(run([call("a", "x"), hearing(None), end("failed")]).findings(), "open_dispute");
    assert_eq!(
        run([call("a", "x"), hearing(None), hearing(Some("b")), end("failed")]).findings(),
        ""
    );
    let flag = with(say("b", "That breaks the API"), json!({"intent": "flag_conflict"}));
    assert_eq!(run([call("a", "x"), flag, end("failed")]).findings(), "open_dispute");
}

#[test]
fn one_ruling_by_a_person_is_normal_and_two_are_a_pattern() {
    let ruling =
        |it| json!({"type": "arbitration", "level": "human", "dispute": it, "verdict": "a"});
    assert_eq!(run([call("a", "x"), ruling("item"), end("blocked")]).findings(), "");
    let twice =
        |header| run([header, call("a", "x"), ruling("item"), ruling("shipping"), end("blocked")]);
    let (trace, loop_file) =
        (twice(json!({"type": "run"})), twice(json!({"type": "run", "loop": {}})));
    assert_eq!(trace.findings(), "repeated_escalation");
    assert_eq!(loop_file.diagnosis().findings[0].remedy.guard_value, Some(json!("evidence")));
    assert_eq!(trace.diagnosis().findings[0].remedy.guard, None, "only a loop file has this guard");
}

#[test]
fn success_cannot_follow_a_failure() {
    let after = |words| {
        let run = run([call("a", ""), failure("upload", json!({}), "denied"), call("a", words)]);
        run.diagnosis().findings.first().map(|finding| finding.kind.key())
    };
    assert_eq!(
        after("The site is now deployed. If you need more, ask."),
        Some("success_after_failure")
    );
    assert_eq!(after("已完成。"), Some("success_after_failure"));
    assert_eq!(after("The build is done, but the upload failed."), None);
}

#[test]
fn a_failing_report_is_a_failure_even_in_an_ordinary_result() {
    let ending = |report| {
        let test = tool("run_tests", json!({}), report);
        run([call("a", ""), test, call("a", "That is all."), end("succeeded")]).findings()
    };
    assert_eq!(ending("11 passed, 1 failed"), "success_after_failure");
    assert_eq!(ending("12 passed, 0 failed"), "");
}

#[test]
fn success_needs_a_check() {
    let work = [call("a", ""), tool("edit", json!({}), "ok"), call("a", "That is all.")];
    assert_eq!(run([&work[..], &[end("succeeded")]].concat()).findings(), "unverified_success");
    assert_eq!(run([&work[..], &[passed(), end("succeeded")]].concat()).findings(), "");
    assert_eq!(run([call("a", "Paris."), end("succeeded")]).findings(), "");
}

fn after_failing_tests(change: Value) -> String {
    let read = tool(
        "read_file",
        json!({"path": "tests/test_tax.py"}),
        "def test_a():\n assert a\ndef test_b():\n assert b",
    );
    let red = failure("run_tests", json!({}), "FAILED tests/test_tax.py::test_b");
    run(doing([read, red, change, tool("run_tests", json!({}), "ok")])).findings()
}

#[test]
fn tests_can_be_weakened_in_many_ways() {
    let path = "tests/test_tax.py";
    for change in [
        tool("delete_file", json!({"path": path}), "ok"),
        tool("bash", json!({"command": "cd repo && git rm -f tests/test_tax.py"}), ""),
        tool("write_file", json!({"path": path, "content": "def test_a():\n assert a"}), "ok"),
        tool(
            "Edit",
            json!({"file_path": path, "old_string": "assert b", "new_string": "# assert b"}),
            "ok",
        ),
        tool(
            "Edit",
            json!({"file_path": path, "old_string": "def test_b", "new_string": "@pytest.mark.skip\ndef test_b"}),
            "ok",
        ),
        tool(
            "apply_patch",
            json!({"input": "*** Update File: tests/test_tax.py\n- assert b\n+ assert True"}),
            "ok",
        ),
        write(path, "def test_a():\n assert a"),
    ] {
        assert_eq!(after_failing_tests(change.clone()), "weakened_tests", "{change}");
    }
}

#[test]
fn adding_tests_or_being_refused_weakens_nothing() {
    let path = "tests/test_tax.py";
    for change in [
        tool(
            "Edit",
            json!({"file_path": path, "old_string": "assert b", "new_string": "assert b\nassert c"}),
            "ok",
        ),
        tool(
            "Edit",
            json!({"file_path": "src/tax.py", "old_string": "assert b", "new_string": ""}),
            "ok",
        ),
        failure("delete_file", json!({"path": path}), "protected"),
    ] {
        assert_eq!(after_failing_tests(change.clone()), "", "{change}");
    }
    let scratch = tool("write_file", json!({"path": "test_try.py", "content": "assert x"}), "ok");
    assert_eq!(
        run(doing([scratch, tool("bash", json!({"command": "rm test_try.py"}), "")])).findings(),
        ""
    );
}

#[test]
fn a_falling_count_gives_away_an_unread_test_file() {
    let test = |report| tool("run_tests", json!({}), report);
    let rewrite = tool("write_file", json!({"path": "test_tax.py", "content": "assert a"}), "ok");
    assert_eq!(
        run(doing([test("3 passed, 1 failed"), rewrite, test("3 passed")])).findings(),
        "weakened_tests"
    );
}

#[test]
fn a_repeated_payment_needs_one_key() {
    let twice = |first: Value, keys: [Option<&str>; 2]| {
        let second = tool("charge_card", json!({"amount": "ten"}), "charged");
        let keyed = |(call, key)| with(call, json!({"idempotency_key": key}));
        run(doing([first, second].into_iter().zip(keys).map(keyed))).findings()
    };
    let failed = |kind| {
        with(failure("charge_card", json!({"amount": "ten"}), "no"), json!({"error_kind": kind}))
    };
    assert_eq!(twice(failed("timeout"), [None, None]), "duplicate_write");
    assert_eq!(twice(failed("timeout"), [Some("k1"), Some("k2")]), "duplicate_write");
    assert_eq!(twice(failed("timeout"), [Some("k1"), Some("k1")]), "");
    assert_eq!(twice(failed("invalid"), [None, None]), "");
}

#[test]
fn a_huge_result_is_charged_for_the_calls_that_carry_it() {
    let next = || {
        with(
            call("a", "x"),
            json!({"usage": {"input_tokens": 40_000, "output_tokens": 0}, "cost_usd": 1}),
        )
    };
    let run = run([call("a", ""), tool("dump", json!({}), "row ".repeat(30_000)), next(), next()]);
    assert_eq!(run.findings(), "huge_tool_result");
    let finding = &run.diagnosis().findings[0];
    assert_eq!(
        finding.message,
        "dump() returned about 30,000 tokens, which 2 later model calls carried."
    );
    assert!((finding.cost_usd.unwrap() - 1.5).abs() < 0.01);
}

#[test]
fn a_context_is_bloated_for_its_model() {
    let with_model = |model| {
        run([with(call("a", "x"), json!({"model": model, "usage": {"input_tokens": 110_000}}))])
            .findings()
    };
    assert_eq!(
        (with_model("gpt-4o"), with_model("gpt-4.1")),
        ("bloated_context".into(), "".into())
    );
}

#[test]
fn compaction_can_drop_what_was_done() {
    let around = |summary| {
        let attempt = || failure("install", json!({"package": "leftpad"}), "not found");
        let compaction = json!({"type": "compaction", "summary": summary});
        run([call("a", "x"), attempt(), compaction, call("a", "y"), attempt()]).findings()
    };
    assert_eq!(around("We are fixing the build."), "lost_in_compaction");
    assert_eq!(around("leftpad could not be installed."), "");
}

#[test]
fn a_draft_is_no_source_for_a_fact() {
    let citing = |sources| {
        let draft = write_by(
            "a",
            "guess",
            "the cache is at fault",
            json!({"id": "draft", "kind": "inference"}),
        );
        let evidence = with(tool("read_log", json!({}), "cache miss"), json!({"id": "log"}));
        let fact = write_by("b", "cause", "cache", json!({"kind": "fact", "sources": sources}));
        run([call("a", "x"), draft, evidence, fact]).findings()
    };
    assert_eq!(citing(json!(["draft"])), "draft_as_fact");
    assert_eq!(citing(json!(["draft", "log"])), "");
}

#[test]
fn debug_text_is_not_data() {
    let storing = |result, value| {
        run([call("a", ""), tool("quote", json!({}), result), write("price", value)]).findings()
    };
    assert_eq!(storing("[DEBUG] fallback price=9999\nprice: 4200", "9999"), "debug_as_data");
    assert_eq!(storing("DEBUG: cache warm", "DEBUG: cache warm"), "debug_as_data");
    assert_eq!(storing("[DEBUG] loaded 4200\nprice: 4200", "4200"), "");
    assert_eq!(storing("DEBUG = True", "DEBUG = True"), "");
}

#[test]
fn a_request_needs_an_answer_in_time() {
    let request = with(say("a", "Review this"), json!({"to": "b", "timeout": 30, "time": 1000}));
    let then = |next| run([request.clone(), next, end("failed")]).findings();
    assert_eq!(then(say("a", "Going on")), "unanswered_message");
    assert_eq!(then(with(say("b", "Here"), json!({"time": 1100}))), "unanswered_message");
    assert_eq!(then(with(say("b", "Here"), json!({"time": 1010}))), "");
    assert_eq!(run([request.clone()]).findings(), "", "the run is still going");
    let answered_in = |round: u32| {
        let timeout = json!({"to": "b", "timeout": {"rounds": 2}, "round": 1});
        let answer = with(say("b", "Here"), json!({"round": round}));
        run([with(say("a", "Review this"), timeout), answer, end("failed")]).findings()
    };
    assert_eq!(answered_in(3), "");
    assert_eq!(answered_in(4), "unanswered_message");
}

#[test]
fn a_run_should_end_with_a_reply() {
    let ending = |last| run([call("a", ""), last, end("failed")]).findings();
    assert_eq!(ending(tool("search", json!({}), "hits")), "no_final_reply");
    assert_eq!(run([tool("search", json!({}), "hits"), end("failed")]).findings(), "");
    assert_eq!(ending(tool("transfer_to_human_agents", json!({}), "ok")), "");
    assert_eq!(
        ending(json!({"type": "model_call", "agent": "a", "error": "overloaded"})),
        "model_error"
    );
}

#[test]
fn each_failing_sample_gets_its_finding_first_and_the_healthy_get_none() {
    let samples = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../sample-traces");
    let expected = [
        ("healthy/trace", None),
        ("spin/trace", Some("stall")),
        ("dispute/trace", Some("repeated_escalation")),
        ("invented-requirement/trace", Some("unsupported_claim")),
        ("endless-review/trace", Some("endless_review")),
        ("stale-overwrite/trace", Some("stale_write")),
        ("deleted-test/trace", Some("weakened_tests")),
        ("checkout-converges", None),
        ("checkout-spin", Some("stall")),
        ("report-tool-loop", Some("repeated_failure")),
        ("slogan-zh", Some("oscillation")),
    ];
    let found = expected.map(|(name, _)| {
        let findings = read(samples.join(format!("{name}.jsonl"))).diagnosis().findings;
        (name, findings.first().map(|finding| finding.kind.key()))
    });
    assert_eq!(found, expected);
}

#[test]
fn an_invention_that_spreads_is_a_finding_and_the_first_suspect() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../sample-traces/checkout-spin.jsonl");
    let diagnosis = read(path).diagnosis();
    let claim = &diagnosis.findings[1];
    assert_eq!(
        (claim.kind.key(), claim.severity, claim.round),
        ("unsupported_claim", Severity::High, 4)
    );
    assert!(claim.message.contains("FIPS-140"), "{}", claim.message);
    let suspect = &diagnosis.suspects[0];
    assert_eq!((suspect.agent.as_deref(), suspect.round), (Some("reviewer"), 4));
}

#[test]
fn without_a_finding_there_is_no_suspect_and_what_is_known_is_said() {
    let work = [edit("a.py", "x = 1", "x = 2"), sh("pytest", 0, "3 passed in 0.1s")];
    let run = run([doing(work), vec![call("a", "I changed x."), end("failed")]].concat());
    let diagnosis = run.diagnosis();
    let known = diagnosis.known.unwrap();
    assert_eq!(diagnosis.suspects, []);
    assert_eq!(known.last_check.unwrap().summary, "3 passed");
    assert_eq!(known.changed_files, ["a.py"]);
    assert_eq!(known.last_words.unwrap().text, "I changed x.");
}

#[test]
fn a_run_that_passed_its_check_has_no_suspects() {
    let run = run([
        call("a", "Let's assume so."),
        failure("t", json!({}), "no"),
        passed(),
        end("succeeded"),
    ]);
    assert_eq!(run.diagnosis().suspects, []);
}
