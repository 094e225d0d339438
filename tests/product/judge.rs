//! A model as the second stage: its price, its budget and its stored answers.

use loopscope_tests::{Say, ScriptedModel};
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, failure_of};

/// Three runs, each with a wrong code. The third says what the first does.
fn sandbox() -> Sandbox {
    let run = |id: &str, code: &str| {
        [
            json!({"type": "run", "id": id}),
            json!({"type": "tool_call", "agent": "a", "tool": "find", "args": {}, "result": "The locker code is KD83920."}),
            json!({"type": "message", "agent": "a", "payload": format!("Your locker code is {code}.")}),
        ]
    };
    let sandbox = Sandbox::new();
    let runs = [run("one", "ZP11475"), run("two", "WM60238"), run("three", "ZP11475")];
    sandbox.text(&["import", &sandbox.trace("runs.jsonl", runs.concat())]);
    sandbox
}

fn quoting(quote: &'static str) -> ScriptedModel {
    ScriptedModel::start(move |_| {
        let answer = json!({"verdict": "contradicted", "passage": 1, "quote": quote, "reason": "Another code."});
        Say::text(answer.to_string())
    })
}

fn judge(sandbox: &Sandbox, model: &ScriptedModel, name: &str, more: &[&str]) -> (Value, String) {
    let mut command = sandbox.command(&["--json", "provenance", "--judge", name]);
    let output = command.args(more).envs(model.env()).output().unwrap();
    let notes = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{notes}");
    (serde_json::from_slice::<Value>(&output.stdout).unwrap()["judge"].take(), notes)
}

#[test]
fn the_price_comes_first_and_nothing_is_paid_twice() {
    let (sandbox, model) = (sandbox(), quoting("code is KD83920"));
    let (preview, _) = judge(&sandbox, &model, "openai/gpt-4o", &["--all-runs", "--dry-run"]);
    assert_eq!(preview["unasked"]["questions"], 2);
    assert!(preview["unasked"]["usd"].as_f64().unwrap() > 0.0);
    let mut unagreed = sandbox.command(&["provenance", "one", "two", "--judge", "openai/gpt-4o"]);
    unagreed.envs(model.env());
    let (_, said) = failure_of(unagreed);
    assert!(said.contains("2 questions") && said.contains('$') && said.contains("--yes"), "{said}");
    assert!(model.asked().is_empty());

    let (first, _) = judge(&sandbox, &model, "openai/gpt-4o", &["--all-runs", "--yes"]);
    assert_eq!((&first["calls"], &first["reused"]), (&json!(2), &json!(1)));
    assert!(model.asked()[0].last_text().contains("The locker code is KD83920."));
    let claims = first["claims"].as_array().unwrap();
    assert!(
        claims.len() == 3 && claims.iter().all(|it| it["support"] == "contradicted"),
        "{first}"
    );
    let (again, _) = judge(&sandbox, &model, "openai/gpt-4o", &["--all-runs"]);
    assert_eq!((&again["claims"], model.asked().len()), (&first["claims"], 2));
    let (other, _) = judge(&sandbox, &model, "openai/gpt-4o-mini", &["--all-runs", "--yes"]);
    assert_eq!(other["calls"], 2);
}

#[test]
fn a_budget_leaves_questions_for_later() {
    let (sandbox, model) = (sandbox(), quoting("code is KD83920"));
    let within =
        |flag, most| judge(&sandbox, &model, "openai/gpt-4o", &["--all-runs", "-y", flag, most]).0;
    for opinion in [within("--budget", "0.001"), within("--budget-tokens", "1000")] {
        assert_eq!((&opinion["calls"], &opinion["unasked"]["questions"]), (&json!(0), &json!(2)));
    }
    assert_eq!(within("--budget", "1")["calls"], 2);
    let mut unpriced =
        sandbox.command(&["provenance", "one", "--judge", "openai/judge", "--budget", "1"]);
    unpriced.envs(model.env());
    assert!(failure_of(unpriced).1.contains("has no price"));
}

#[test]
fn a_false_quotation_decides_nothing_and_a_reviewed_claim_is_not_sent() {
    let (sandbox, model) = (sandbox(), quoting("words of its own"));
    let (opinion, notes) = judge(&sandbox, &model, "openai/judge", &["one"]);
    assert_eq!(opinion["claims"][0]["support"], "unclear");
    assert!(notes.contains("an unknown price"), "{notes}");
    sandbox.text(&["provenance", "two", "--claim", "WM60238", "--dismiss"]);
    let (opinion, _) = judge(&sandbox, &model, "openai/judge", &["one", "two"]);
    assert_eq!((&opinion["calls"], opinion["claims"].as_array().unwrap().len()), (&json!(0), 1));
}

#[test]
fn a_doubtful_statement_is_sent_with_its_passages() {
    let (sandbox, model) = (Sandbox::new(), quoting("does not allow food"));
    let notice = "Members may borrow telescopes. The reading room does not allow food.";
    let lines = [
        json!({"type": "run", "id": "room"}),
        json!({"type": "tool_call", "agent": "a", "tool": "find", "args": {}, "result": notice}),
        json!({"type": "message", "agent": "a", "payload": "The reading room allows food."}),
    ];
    sandbox.text(&["import", &sandbox.trace("room.jsonl", lines)]);
    assert_eq!(sandbox.json(&["provenance", "room"])["counts"]["doubtful"], 1);
    let (opinion, _) = judge(&sandbox, &model, "openai/gpt-4o", &["--all-runs", "--yes"]);
    let asked = model.asked()[0].last_text().to_string();
    assert!(
        asked.contains("SENTENCE: \"The reading room allows food.") && asked.contains(notice),
        "{asked}"
    );
    let claim = &opinion["claims"][0];
    assert_eq!(
        (&claim["support"], &claim["passage"]["part"]),
        (&json!("contradicted"), &json!("tool_result"))
    );
}

#[test]
fn a_diagnosis_shows_its_price_first_and_keeps_to_a_budget() {
    let (sandbox, model) = (sandbox(), ScriptedModel::start(|_| Say::text(r#"{"remarks": []}"#)));
    let diagnose = |more: &[&str]| {
        let mut command =
            sandbox.command(&["--json", "diagnose", "one", "--judge", "openai/gpt-4o"]);
        let output = command.args(more).envs(model.env()).output().unwrap();
        let calls =
            serde_json::from_slice::<Value>(&output.stdout).unwrap()["judge"]["calls"].take();
        (calls, String::from_utf8(output.stderr).unwrap())
    };
    assert_eq!(
        (diagnose(&["--dry-run"]).0, diagnose(&["--budget", "0.001"]).0),
        (json!(0), json!(0))
    );
    assert!(model.asked().is_empty());
    let (calls, notes) = diagnose(&[]);
    assert!(calls == 1 && notes.contains("1 question") && notes.contains('$'), "{notes}");
}
