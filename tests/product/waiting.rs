//! A fork that waits says why, and a reply that is not whole is marked and is not a round.

use loopscope_tests::Say;
use serde_json::{Value, json};

use crate::bench::{Bench, id};

const ASK: &str = r#"
import json, os, urllib.request
body = {"model": "m", "stream": True, "messages": [{"role": "user", "content": "Count."}]}
urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json.dumps(body).encode()).read()
"#;

fn import(bench: &Bench) -> String {
    let call = json!({"type": "model_call", "model": "m", "input": [{"role": "user", "content": "Count."}], "output": "One."});
    bench.import(&bench.sandbox.trace("run.jsonl", [call]))
}

#[test]
fn a_rate_limit_is_told_with_its_wait() {
    let bench = Bench::replying([
        Say::error(429, "Slow down.").header("retry-after", "4"),
        Say::text("Two."),
    ]);
    let (_, said) = bench.talk(&["fork", &import(&bench), "--yes", "--at", "0"]);
    assert!(
        said.contains("waits: The rate limit of openai is reached (HTTP 429). Trying again in "),
        "{said}"
    );
}

#[test]
fn keep_alives_hold_off_no_forks_timeout_and_the_silence_is_told() {
    let mut bench =
        Bench::replying([Say::text("One."), Say::text("one two three four five six").kept_alive()]);
    let program = id(&bench.json(&["record", "--", "python3", "-c", ASK]));
    bench.set("LOOPSCOPE_MODEL_TIMEOUT", "5");
    for run in [program, import(&bench)] {
        let (_, said) = bench.failure(&["fork", &run, "--yes", "--at", "0"]);
        assert!(
            said.contains("has sent only keep-alives for ") && said.contains("times out at 5 s"),
            "{said}"
        );
        assert!(said.contains("sent no part of a reply for 5 s"), "{said}");
    }
}

#[test]
fn a_forks_spoilt_reply_is_marked_in_compare_and_is_not_a_round() {
    let words = || Say::text("one two three four five six");
    for (say, kind) in [
        (Say::text("").filtered(), "filtered"),
        (words().cut(), "cut"),
        (words().broken_off(), "discarded"),
    ] {
        let mut bench = Bench::replying([Say::text("One."), say.clone(), say, Say::text("Two.")]);
        bench.set("LOOPSCOPE_MODEL_RETRIES", "0");
        let program = id(&bench.json(&["record", "--", "python3", "-c", ASK]));
        let mut fork = Value::Null;
        for run in [program, import(&bench)] {
            let output = bench.command(&["--json", "fork", &run, "--yes", "--at", "0"]).output();
            fork = serde_json::from_slice(&output.unwrap().stdout).unwrap();
            assert_eq!(json!([fork["rounds"], fork["model_calls"]]), json!([0, 1]), "{kind}");
            let replies = &bench.json(&["compare", &run, &id(&fork)])["spoilt_replies"];
            assert_eq!(json!([replies[0], replies[1][0]["kind"]]), json!([[], kind]));
            assert!(bench.sandbox.text(&["compare", &run, &id(&fork)]).contains(kind));
        }
        assert_eq!(bench.json(&["resume", &id(&fork)])["rounds"], 1, "{kind}");
    }
}

#[test]
fn a_spoilt_reply_shares_a_round_with_its_retry_unless_the_agent_goes_on_from_it() {
    let bench = Bench::replying([]);
    let user = |text: &str| json!({"role": "user", "content": text});
    let cut = json!({"type": "model_call", "input": [user("Count.")], "output": "On", "error": "The reply was cut off at the token limit."});
    for (next, rounds) in [
        (json!([user("Count.")]), 1),
        (json!([user("Count."), user("That was too long.")]), 1),
        (json!([user("Count."), {"role": "assistant", "content": "On"}, user("Go on.")]), 2),
        (json!([user("Spell.")]), 2),
    ] {
        let trace = bench.sandbox.trace(
            "run.jsonl",
            [cut.clone(), json!({"type": "model_call", "input": next, "output": "One."})],
        );
        let run = &bench.json(&["import", &trace])["runs"][0];
        assert_eq!(json!([run["rounds"], run["model_calls"]]), json!([rounds, 2]), "{next}");
    }
}
