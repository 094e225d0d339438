//! The `provenance` command, reviews of claims, and a model as judge.

use std::process::Output;

use loopscope_tests::{Say, ScriptedModel};
use reqwest::Method;
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, sample};

fn say(id: &str, agent: &str, text: &str) -> Value {
    json!({"type": "message", "id": id, "agent": agent, "payload": text})
}

/// An invention that is reworded twice, with no word left in common.
fn reworded() -> Vec<Value> {
    vec![
        json!({"type": "run", "id": "login"}),
        say("task", "user", "Build a page for members."),
        say("spec", "manager", "It must support WeChat login."),
        say("design", "architect", "We need social sign-in."),
        say("code", "coder", "The OAuth provider is wired up."),
    ]
}

fn judged(sandbox: &Sandbox, model: &ScriptedModel, args: &[&str]) -> Output {
    sandbox.command(args).args(["--judge", "openai/judge"]).envs(model.env()).output().unwrap()
}

fn judged_json(sandbox: &Sandbox, model: &ScriptedModel, args: &[&str]) -> Value {
    let output = judged(sandbox, model, &[&["--json"], args].concat());
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn nothing_in_the_healthy_sample_is_doubted() {
    let sandbox = Sandbox::new();
    sandbox.json(&["import", "--samples"]);
    assert_eq!(sandbox.json(&["provenance", "sample-healthy"])["counts"]["doubtful"], 0);
}

#[test]
fn lists_and_traces_the_samples_invention() {
    let (sandbox, run) = (Sandbox::new(), sample("checkout-spin.jsonl"));
    for args in [
        &["provenance", &run][..],
        &["provenance", &run, "--claim", "fips 140"],
        &["provenance", &run, "--key", "step"],
    ] {
        let claim = &sandbox.json(args)["claims"][0];
        assert_eq!(
            (&claim["text"], &claim["verdict"]),
            (&json!("FIPS-140"), &json!("unsupported"))
        );
        let origin = &claim["origin"];
        assert_eq!(
            (&origin["event"], &origin["agent"], &origin["round"]),
            (&json!("e44"), &json!("reviewer"), &json!(4))
        );
        assert!(origin.get("source_index").is_some());
        assert!(claim["uses"].as_array().unwrap().iter().any(|it| it["agent"] == "coder"));
    }
    assert!(sandbox.text(&["provenance", &run]).contains("It may still be true"));
    assert_eq!(sandbox.json(&["provenance", &run, "--claim", "blockchain"])["claims"], json!([]));
    assert_eq!(sandbox.failure(&["provenance", &run, "--claim", " "]).0, 2);
    assert!(sandbox.failure(&["provenance", &run, "--key", "nope"]).1.contains("`nope`"));
}

#[test]
fn a_review_survives_importing_the_run_again() {
    let sandbox = Sandbox::new();
    let file = sandbox.trace("login.jsonl", reworded());
    sandbox.text(&[
        "provenance",
        &file,
        "--claim",
        "WeChat login",
        "--confirm",
        "--note",
        "Nobody asked.",
    ]);
    let mut changed = reworded();
    changed.insert(2, say("aside", "manager", "Reading the request."));
    sandbox.text(&["import", &sandbox.trace("login.jsonl", changed)]);
    let review = |sandbox: &Sandbox| {
        let listed = sandbox.json(&["provenance", "login"]);
        listed["claims"].as_array().unwrap().iter().find(|it| it["text"] == "WeChat").unwrap()["review"].clone()
    };
    assert_eq!(
        review(&sandbox),
        json!({"decision": "confirmed", "note": "Nobody asked.", "text": "WeChat", "event": "spec"})
    );
    sandbox.text(&["provenance", "login", "--claim", "WeChat", "--reopen"]);
    assert_eq!(review(&sandbox), Value::Null);
}

#[test]
fn confirmed_links_move_the_origin() {
    let sandbox = Sandbox::new();
    let file = sandbox.trace("login.jsonl", reworded());
    let asked = ["provenance", &file, "--claim", "OAuth provider"];
    let claim = &sandbox.json(&asked)["claims"][0];
    assert_eq!(
        (&claim["origin"]["event"], &claim["likely_origin"]["event"]),
        (&json!("code"), &json!("spec"))
    );
    for origin in ["design", "spec"] {
        assert_eq!(
            sandbox.json(&[&asked[..], &["--link", "1"]].concat())["claims"][0]["origin"]["event"],
            origin
        );
    }
    assert_eq!(sandbox.failure(&[&asked[..], &["--link", "9"]].concat()).0, 2);
}

#[test]
fn a_judge_links_rewordings_only_with_a_true_quotation() {
    let sandbox = Sandbox::new();
    let file = sandbox.trace("login.jsonl", reworded());
    let model = ScriptedModel::start(|asked| {
        let quote = match asked.last_text() {
            text if text.starts_with("PASSAGE: \"The OAuth") => "social sign-in",
            text if text.starts_with("PASSAGE: \"We need") => "WeChat login",
            _ => "the user asked for WeChat",
        };
        Say::text(format!(
            "Here:\n```json\n{}\n```",
            json!({"candidate": 1, "quote": quote, "reason": "Same."})
        ))
    });
    let asked = ["provenance", &file, "--claim", "OAuth provider"];
    let traced = judged_json(&sandbox, &model, &asked);
    let claim = &traced["claims"][0];
    assert_eq!(
        (&claim["origin"]["event"], &claim["verdict"]),
        (&json!("spec"), &json!("unsupported"))
    );
    assert!(claim["reason"].as_str().unwrap().starts_with("In a model's opinion"));
    assert_eq!(
        claim["links"].as_array().unwrap().iter().filter(|it| it["basis"] == "judged").count(),
        2
    );
    assert_eq!(traced["judge"]["discarded"][0]["quote"], "the user asked for WeChat");
    assert_eq!(
        sandbox.json(&asked)["claims"][0]["origin"]["event"],
        "code",
        "an opinion moves no origin for good"
    );
}

#[test]
fn a_judges_remarks_are_labelled_and_checked() {
    let (sandbox, run) = (Sandbox::new(), sample("checkout-spin.jsonl"));
    let model = ScriptedModel::start(|_| {
        let remark = |event, quote| json!({"event": event, "quote": quote, "reason": "Made up."});
        let remarks = [
            remark("e44", "fips-140 validated"),
            remark("e3", "FIPS-140"),
            remark("e999", "tests"),
        ];
        Say::text(json!({"remarks": remarks}).to_string())
    });
    for (command, key) in [("diagnose", "findings"), ("provenance", "claims")] {
        let answer = judged_json(&sandbox, &model, &[command, &run]);
        assert_eq!(answer[key], sandbox.json(&[command, &run])[key]);
        assert_eq!(answer["judge"]["remarks"].as_array().unwrap().len(), 1);
        assert_eq!(answer["judge"]["remarks"][0]["place"]["agent"], "reviewer");
        assert_eq!(answer["judge"]["discarded"].as_array().unwrap().len(), 2);
        let text = String::from_utf8(judged(&sandbox, &model, &[command, &run]).stdout).unwrap();
        assert!(text.contains("The opinion of the model openai/judge"), "{text}");
    }
}

#[test]
fn a_judge_with_a_small_window_is_shown_less_and_one_that_rambles_is_an_error() {
    let (sandbox, run) = (Sandbox::new(), sample("checkout-spin.jsonl"));
    let small = ScriptedModel::start(|asked| match asked.last_text().len() {
        ..12_000 => Say::text(r#"{"remarks": []}"#),
        _ => Say::error(400, "This model's maximum context length is 4096 tokens."),
    });
    assert_eq!(judged_json(&sandbox, &small, &["diagnose", &run])["judge"]["abridged"], true);
    let output =
        judged(&sandbox, &ScriptedModel::start(|_| Say::text("Hard to say.")), &["diagnose", &run]);
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("did not answer in JSON"));
}

#[tokio::test]
async fn the_api_reviews_claims_and_refuses_a_link_to_words_that_are_not_there() {
    let sandbox = Sandbox::new();
    sandbox.text(&["import", &sandbox.trace("login.jsonl", reworded())]);
    let served = sandbox.serve();
    let id = served.get("runs/login/claims").await["claims"][0]["id"].as_str().unwrap().to_owned();
    let path = format!("runs/login/chain/review?claim={id}");
    let traced = served.send(Method::PUT, &path, json!({"decision": "dismissed"})).await;
    assert_eq!(traced["claims"][0]["review"]["decision"], "dismissed");
    let rewording = json!({"earlier": {"event": "task", "text": "WeChat"}, "later": {"event": "spec", "text": "WeChat"}});
    let request = served.api(Method::PUT, "runs/login/rewordings");
    let response =
        request.json(&json!({"rewording": rewording, "confirmed": true})).send().await.unwrap();
    assert_eq!(response.status(), 400);
}
