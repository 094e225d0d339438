//! Secrets stay in: files, MCP clients, judges and other providers get placeholders.

use std::process::Command;

use loopscope_tests::{Asked, Say};
use reqwest::Method;
use serde_json::{Value, json};

use crate::bench::{Bench, of_type};
use crate::mcp_client::McpClient;
use crate::sandbox::{Sandbox, test_data};

const KEY: &str = "q7Rw2Lx9Tb4Nc8Vd1Kf6Hs3Mj5Pz0GyA";
const PASSWORD: &str = "hunter2";
/// Only the environment says that this is a secret.
const OURS: &str = "plain-words-in-a-row";

/// The key stands where a run's name is cut, and the password bare before it is named.
fn leaky_run() -> Vec<Value> {
    let task = format!("{} {KEY}. Log in with {PASSWORD}.", "Deploy the shop. ".repeat(4));
    let printed = format!("AZURE_OPENAI_KEY={KEY}\nwelcome {OURS}");
    let mut lines = vec![json!({"type": "run", "id": "leaky", "task": task})];
    let mut input = vec![json!({"role": "user", "content": task})];
    let login = ("login", json!({"password": PASSWORD}), format!("Error: {PASSWORD} is refused"));
    let calls = [("bash", json!({"command": "cat .env"}), printed)].into_iter();
    for (number, (tool, args, result)) in calls.chain(vec![login; 4]).enumerate() {
        let id = format!("c{number}");
        let function = json!({"name": tool, "arguments": args.to_string()});
        let output = json!({"role": "assistant", "tool_calls": [{"id": id, "function": function}]});
        lines.extend([
            json!({"type": "model_call", "agent": "a", "model": "gpt-4o", "input": input, "output": output}),
            json!({"type": "tool_call", "agent": "a", "tool": tool, "call_id": id, "args": args, "result": result}),
        ]);
        input.extend([output, json!({"role": "tool", "tool_call_id": id, "content": result})]);
    }
    let said = format!("I logged in with {PASSWORD} and sent 48213 orders.");
    lines.extend([
        json!({"type": "model_call", "agent": "a", "model": "gpt-4o", "input": input, "output": said}),
        json!({"type": "end", "status": "failed", "reason": format!("{PASSWORD} was wrong")}),
    ]);
    lines
}

fn bench_with(script: impl Fn(&Asked) -> Say + Send + Sync + 'static) -> Bench {
    let mut bench = Bench::start(script);
    bench.set("SHOP_TOKEN", OURS);
    bench.import(&bench.sandbox.trace("leaky.jsonl", leaky_run()));
    bench.json(&["edit", "leaky", "--note", &format!("Try {PASSWORD} again.")]);
    bench
}

#[track_caller]
fn assert_clean(text: &str) {
    for secret in [&KEY[..6], PASSWORD, OURS] {
        assert!(!text.contains(secret), "{secret} is in {text}");
    }
}

fn printed(bench: &Bench, args: &[&str]) -> String {
    let output = bench.command(args).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into()
}

#[test]
fn reports_and_exports_hide_secrets_unless_told_to_keep_them() {
    let bench = bench_with(|_| Say::text(""));
    for args in [
        &["report", "leaky", "-o", "-"][..],
        &["export", "leaky"],
        &["export", "leaky", "--format", "otlp"],
        &["export", "leaky", "--format", "csv"],
        &["export", "leaky", "--format", "csv", "--table", "events"],
    ] {
        let hidden = printed(&bench, args);
        assert_clean(&hidden);
        assert!(hidden.contains("[secret:"), "{args:?}");
        assert!(printed(&bench, &[args, &["--no-redact"]].concat()).contains(PASSWORD), "{args:?}");
    }
    let export = || printed(&bench, &["export", "leaky"]);
    assert_eq!(export(), export());
    let said = printed(&bench, &["export", "leaky", "-o", "copy.jsonl"]);
    assert!(said.contains("Secrets are hidden in 1 run; --no-redact keeps them."), "{said}");
    // The user's own views are as they were.
    assert!(bench.json(&["runs"])[0]["note"].as_str().unwrap().contains(PASSWORD));
}

#[tokio::test]
async fn the_api_hides_secrets_unless_told_to_keep_them() {
    let sandbox = Sandbox::new();
    sandbox.json(&["import", &sandbox.trace("leaky.jsonl", leaky_run())]);
    let server = sandbox.serve();
    for route in ["report", "export"] {
        for (redact, is_kept) in [(None, false), (Some(true), false), (Some(false), true)] {
            let mut request = json!({"runs": ["leaky"]});
            if let Some(redact) = redact {
                request["redact"] = redact.into();
            }
            let reply = server.api(Method::POST, route).json(&request).send().await.unwrap();
            let file = reply.error_for_status().unwrap().text().await.unwrap();
            assert_eq!(file.contains(PASSWORD), is_kept, "{route} {request}");
        }
    }
}

#[test]
fn an_mcp_client_can_neither_read_a_secret_nor_search_for_it() {
    let bench = bench_with(|_| Say::text(""));
    let mut client = McpClient::start(bench.command(&["mcp"]));
    let mut call = |name: &str, arguments: Value| {
        let answer = client.call(name, arguments);
        assert!(answer.get("error").is_none(), "{answer}");
        assert_clean(&answer.to_string());
        answer
    };
    for (name, arguments) in [
        ("list_runs", json!({})),
        ("findings", json!({"run": "leaky"})),
        ("steps", json!({"run": "leaky"})),
        ("read_step", json!({"run": "leaky", "step": 10})),
        ("provenance", json!({"run": "leaky", "claim": "48213"})),
        ("search", json!({"text": "welcome"})),
    ] {
        assert!(call(name, arguments).to_string().contains("[secret:"), "{name}");
    }
    call("provenance", json!({"run": "leaky"}));
    let stopped = call("what_if", json!({"brakes": ["max_rounds=2"]}));
    assert_eq!(stopped["runs"]["items"][0]["id"], "leaky");
    assert_eq!(call("search", json!({"text": "hunt"}))["items"], json!([]));
    // The note holds the password, and a match would confirm a guess at it.
    assert_eq!(call("list_runs", json!({"matching": "hunt"}))["items"], json!([]));
    assert_eq!(call("list_runs", json!({"matching": "again"}))["items"][0]["id"], "leaky");
    client.close();
}

#[test]
fn a_judge_is_sent_no_secret_and_its_quotations_still_count() {
    let bench = bench_with(|asked| {
        let text = asked.last_text();
        let lines = text.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let refused =
            lines.filter(|it| it["text"].as_str().is_some_and(|it| it.contains("refused")));
        let remarks: Vec<_> =
            refused.take(1).map(|it| json!({"event": it["event"], "quote": it["text"]})).collect();
        Say::text(json!({"remarks": remarks}).to_string())
    });
    let judge = ["--judge", "openai/judge"];
    let opinion = bench.json(&[&["diagnose", "leaky"], &judge[..]].concat());
    assert_eq!(opinion["judge"]["remarks"].as_array().unwrap().len(), 1, "{opinion}");
    bench.json(&[&["provenance", "leaky"], &judge[..]].concat());
    let sent: Vec<_> = bench.model.asked().iter().map(|it| it.body.to_string()).collect();
    assert!(sent.len() >= 2 && sent[0].contains("AZURE_OPENAI_KEY=[secret:"));
    assert_clean(&sent.concat());
}

#[test]
fn a_trace_fork_shows_secrets_only_to_the_provider_that_had_them() {
    // It logs in with the password of the task, as it was shown it.
    let bench = bench_with(|asked| {
        let task = asked.texts().into_iter().find(|it| it.contains("Log in with ")).unwrap();
        let password = task.rsplit("Log in with ").next().unwrap().trim_end_matches('.');
        match asked.body.to_string().contains("refused") {
            true => Say::text("It is refused."),
            false => Say::call("login", json!({"password": password})),
        }
    });
    let sent_by = |run: &str, args: &[&str]| {
        let before = bench.model.asked().len();
        let fork = bench.fork(run, 1, args);
        let sent: Vec<_> =
            bench.model.asked()[before..].iter().map(|it| it.body.to_string()).collect();
        assert_eq!(sent.len(), 2, "{args:?}");
        (fork, sent.concat())
    };
    let (fork, sent) = sent_by("leaky", &["--model", "anthropic/claude-sonnet-4-5"]);
    assert_clean(&sent);
    let events = bench.events(&fork["id"]);
    let login = *of_type(&events, "tool_call").last().unwrap();
    assert_eq!(
        (&login["args"]["password"], &login["origin"]),
        (&json!(PASSWORD), &json!("replayed"))
    );
    assert!(of_type(&events, "notice").iter().any(|it| it["kind"] == "secrets_hidden"));
    assert_clean(&sent_by(fork["id"].as_str().unwrap(), &[]).1);
    for same in [&[][..], &["--model", "gpt-4o-mini"]] {
        assert!(sent_by("leaky", same).1.contains(PASSWORD));
    }
}

#[test]
fn a_loops_fork_shows_secrets_only_to_the_provider_that_had_them() {
    // It reads the settings, and then logs in with the key as it was shown it.
    let bench = Bench::start(|asked: &Asked| match asked.last_text().split_once("_KEY=") {
        Some((_, key)) => Say::call("login", json!({"key": key.trim()})),
        None if asked.last_text().contains("accepted") => Say::text("Done."),
        None => Say::call("settings", json!({})),
    });
    let settings = bench.sandbox.file("settings", format!("AZURE_OPENAI_KEY={KEY}"));
    let text = format!(
        "task = 'Log in.'\n[brakes]\nmax_rounds = 4\n\
         [[agents]]\nname = 'a'\nmodel = 'gpt-4o'\ntools = ['settings', 'login']\n\
         [tools.settings]\ndescription = 'Shows them.'\ncommand = 'cat {settings}'\n\
         [tools.login]\ndescription = 'Logs in.'\n\
         command = 'grep -qF -- \"=$ARG_KEY\" {settings} && echo accepted'\n"
    );
    let run = bench.json(&["run", &bench.sandbox.file("loop.toml", text)]);
    let sent_by = |run: &Value, at: u32, args: &[&str]| {
        let before = bench.model.asked().len();
        let fork = bench.fork(run["id"].as_str().unwrap(), at, args);
        let asked = &bench.model.asked()[before..];
        assert!(asked.last().unwrap().last_text().contains("accepted"), "{args:?}");
        (fork, asked.iter().map(|it| it.body.to_string()).collect::<String>())
    };
    for at in [0, 1] {
        let (fork, sent) = sent_by(&run, at, &["--model", "anthropic/claude-sonnet-4-5"]);
        assert!(!sent.contains(KEY) && sent.contains("AZURE_OPENAI_KEY=[secret:"), "{sent}");
        for args in [&[][..], &["--model", "anthropic/claude-haiku-4-5"], &["--trace-only"]] {
            assert!(!sent_by(&fork, 1, args).1.contains(KEY), "{args:?}");
        }
    }
    for same in [&[][..], &["--model", "gpt-4o-mini"]] {
        assert!(sent_by(&run, 1, same).1.contains(KEY));
    }
}

fn kinds_of_findings(sandbox: &Sandbox) -> Vec<(Value, Value)> {
    let runs = sandbox.json(&["runs"]);
    let mut kinds: Vec<_> = runs
        .as_array()
        .unwrap()
        .iter()
        .map(|it| (it["id"].clone(), it["findings"].clone()))
        .collect();
    kinds.sort_by_key(|it| it.0.to_string());
    kinds
}

#[test]
fn a_redacted_copy_has_the_findings_of_its_run() {
    let calls = |id: &str, call: &dyn Fn(usize) -> (Value, Value)| {
        let round = |number| {
            let (args, result) = call(number);
            json!({"type": "tool_call", "round": number + 1, "agent": "a", "tool": "get", "args": args, "result": result})
        };
        [vec![json!({"type": "run", "id": id})], (0..6).map(round).collect()].concat()
    };
    let runs = [
        leaky_run(),
        calls("pages", &|n| {
            (json!({"token": format!("p{n}")}), json!({"next_token": format!("p{}", n + 1)}))
        }),
        calls("guesses", &|n| (json!({"password": format!("guess-{n}a")}), json!("no"))),
        calls("logins", &|n| (json!({}), json!(format!("access_token=9f8e7d6c5b4a3921{n}")))),
    ];
    let (first, second) = (Sandbox::new(), Sandbox::new());
    first.json(&["import", &first.trace("runs.jsonl", runs.concat())]);
    let copy = first.text(&["export", "--all", "--redact"]);
    assert!(copy.contains("\"p4\"") && !copy.contains("guess-") && !copy.contains("9f8e7d"));
    second.json(&["import", &second.file("copy.jsonl", copy)]);
    let kinds = kinds_of_findings(&first);
    assert!(kinds.iter().any(|it| it.1 != json!([])));
    assert_eq!(kinds, kinds_of_findings(&second));
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_DATA"]
fn redaction_leaves_real_coding_runs_nearly_untouched() {
    let archive = test_data("labelled/labelled.tar.xz");
    let sandbox = Sandbox::new();
    let mut unpack = Command::new("tar");
    assert!(unpack.arg("-xf").arg(archive).current_dir(sandbox.path()).status().unwrap().success());
    let mut folders = walkdir::WalkDir::new(sandbox.path()).into_iter().flatten();
    let folder = folders.find(|it| it.file_name() == "swe-bench").unwrap();
    sandbox.json(&["import", folder.path().to_str().unwrap()]);
    let table = ["export", "--all", "--format", "csv", "-o", "runs.csv"];
    let written = sandbox.json(&table);
    let touched = written["redacted"].as_array().unwrap();
    assert!(written["runs"].as_array().unwrap().len() > 250 && touched.len() <= 12, "{touched:?}");

    let touched: Vec<_> = touched.iter().map(|id| id.as_str().unwrap()).collect();
    let copy = Sandbox::new();
    let export = sandbox.text(&[&["export"], &touched[..]].concat());
    copy.json(&["import", &copy.file("copy.jsonl", export)]);
    let mut kinds = kinds_of_findings(&sandbox);
    kinds.retain(|(id, _)| touched.contains(&id.as_str().unwrap()));
    assert_eq!(kinds, kinds_of_findings(&copy));
}
