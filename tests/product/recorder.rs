//! Recording a program, and forking it for real.

use std::process::{Command, Stdio};

use loopscope_tests::{Asked, Say, ScriptedModel};
use serde_json::{Value, json};

use crate::bench::{Bench, eventually, id, of_type, signal};

const PROGRAM: [&str; 3] = ["--", "python3", "slogan.py"];
const BETTER: [&str; 2] = ["--model", "anthropic/better"];

/// The model `first` spins, and any other converges.
fn models(asked: &Asked) -> Say {
    match (asked.system_prompt().contains("reviewer"), asked.model() == "first") {
        (true, _) if asked.last_text().contains("Steep") => Say::text("APPROVE, it is short."),
        (true, _) => Say::text("REVISE, it is far too long."),
        _ if !asked.follows_tool() && asked.body["tool_choice"] != "none" => {
            Say::call("rules", json!({}))
        }
        (_, true) => Say::text("The best tea in the whole wide world."),
        (_, false) => Say::text("Steep something good."),
    }
}

fn bench_with(script: impl Fn(&Asked) -> Say + Send + Sync + 'static) -> Bench {
    let bench = Bench::start(script);
    bench.sandbox.file("slogan.py", include_str!("../programs/slogan.py"));
    bench.sandbox.file("rules.txt", "At most six words.");
    bench
}

fn record(bench: &Bench, args: &[&str]) -> Value {
    bench.json(&[&["record"], args, &PROGRAM].concat())
}

fn read(bench: &Bench, name: &str) -> Option<String> {
    std::fs::read_to_string(bench.sandbox.path().join(name)).ok().filter(|text| !text.is_empty())
}

fn assert_nothing_is_left(bench: &Bench) {
    for process in read(bench, "pids").unwrap().split(' ') {
        eventually("the end of the program's processes", || {
            let state =
                Command::new("ps").args(["-o", "stat=", "-p", process]).output().unwrap().stdout;
            matches!(state.trim_ascii().first(), None | Some(b'Z')).then_some(())
        });
    }
}

#[test]
fn a_program_is_recorded_replayed_for_free_and_forked_in_a_copy() {
    let mut bench = bench_with(models);
    bench.sandbox.file(".env", format!("OPENAI_API_KEY={}", ScriptedModel::KEY));
    bench.sandbox.file("notes.txt", ScriptedModel::KEY);
    bench.set("ROUNDS", "3");
    let run = record(&bench, &["--keep-env", "ROUNDS", "--verify", "grep -q Steep slogan.txt"]);
    assert_eq!(run["agents"], json!(["maker", "reviewer"]));
    let counts =
        ["rounds", "model_calls", "tool_calls", "input_tokens"].map(|name| run[name].clone());
    assert_eq!(json!(counts), json!([3, 9, 3, 900]));
    assert_eq!((&run["status"], &run["outcome_basis"]), (&json!("failed"), &json!("verified")));
    assert_eq!(of_type(&bench.events(&run["id"]), "tool_call")[0]["result"], "At most six words.");
    assert_eq!(
        bench.model.asked()[0].header("authorization"),
        format!("Bearer {}", ScriptedModel::KEY)
    );

    bench.env.remove("ROUNDS");
    bench.set("STREAM", "1");
    bench.sandbox.file("rules.txt", "Changed since.");
    let (replay, said) = bench.talk(&["fork", &id(&run), "--at", "3", "--yes"]);
    assert!(
        said.contains("from the recording: 9 of 9") && said.contains("will happen again"),
        "{said}"
    );
    assert_eq!(bench.model.asked().len(), 9);
    assert_eq!(of_type(&bench.events(&replay["id"]), "state_write").len(), 3);

    let fork = bench.fork(&id(&run), 1, &["--model", "maker=anthropic/better"]);
    assert_eq!((&fork["status"], &fork["rounds"]), (&json!("succeeded"), &json!(2)));
    let paths: Vec<_> = bench.model.asked()[9..].iter().map(|asked| asked.path.clone()).collect();
    assert_eq!(paths, ["/v1/messages", "/v1/messages", "/v1/chat/completions"]);
    assert_eq!(read(&bench, "slogan.txt").unwrap(), "The best tea in the whole wide world.");
    bench.assert_no_key(&fork["id"]);

    assert_eq!(bench.fork(&id(&fork), 2, &[])["status"], "succeeded");
    assert_eq!(bench.model.asked().len(), 12, "a fork of a fork replays both");
    let copy = bench.sandbox.home().join("work").join(id(&fork));
    assert!(copy.exists());
    bench.sandbox.text(&["delete", &id(&fork)]);
    assert!(!copy.exists() && read(&bench, ".env").is_some());
}

#[test]
fn a_miss_stops_with_the_field_that_differs_unless_the_fork_may_go_live() {
    let bench = bench_with(models);
    let run = id(&record(&bench, &[]));
    bench.sandbox.file("rules.txt", "At most four words.");
    let (code, said) = bench.failure(&["fork", &run, "--at", "2", "--yes", "--today"]);
    assert!(code == 1 && said.contains("differs in messages[3].content"), "{said}");
    assert!(said.contains("recorded: At most six words.") && said.contains("At most four words."));
    assert_eq!(bench.model.asked().len(), 15);

    let fork = bench.fork(&run, 2, &[&BETTER[..], &["--today", "--on-miss", "live"]].concat());
    assert_eq!((&fork["inherited"]["model_calls"], &fork["model_calls"]), (&json!(1), &json!(2)));
    assert_eq!((&fork["parent"]["at"], &fork["rounds"]), (&json!(0), &json!(1)));
}

#[test]
fn ids_and_paths_that_change_are_masked_and_that_is_reported() {
    let mut bench = bench_with(models);
    bench.set("NOISY", "1");
    let (_, said) = bench.talk(&["fork", &id(&record(&bench, &[])), "--at", "5", "--yes"]);
    assert!(said.contains("temporary paths masked: 9."), "{said}");
    assert_eq!(bench.model.asked().len(), 15);
}

#[test]
fn a_key_that_a_tool_reads_out_reaches_the_model_but_not_the_store() {
    let bench = bench_with(models);
    bench.sandbox.file("rules.txt", format!("Sign with {}.", ScriptedModel::KEY));
    let run = record(&bench, &[]);
    assert!(bench.model.asked()[1].last_text().contains(ScriptedModel::KEY));
    bench.assert_no_key(&bench.fork(&id(&run), 5, &[])["id"]);
}

#[test]
fn a_key_that_the_model_repeats_reaches_the_program_and_its_replay_but_not_the_store() {
    let script = r#"
import json, os, urllib.request
body = json.dumps({"model": "m", "messages": [{"role": "user", "content": "Hi."}]}).encode()
reply = urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body).read()
assert os.environ["OPENAI_API_KEY"] in reply.decode()
"#;
    let bench = Bench::replying([Say::text(format!("Sign with {}.", ScriptedModel::KEY))]);
    let run = bench.json(&["record", "--", "python3", "-c", script]);
    let replay = bench.fork(&id(&run), 1, &[]);
    assert_eq!((&replay["status"], bench.model.asked().len()), (&json!("succeeded"), 1));
    bench.assert_no_key(&replay["id"]);
}

#[test]
fn a_key_in_a_large_file_is_not_saved() {
    let bench = Bench::replying([]);
    bench.sandbox.file("dump.txt", " ".repeat(5 << 20) + ScriptedModel::KEY);
    bench.assert_no_key(&bench.json(&["record", "--", "true"])["id"]);
}

#[test]
fn a_fork_of_a_fork_keeps_its_model_and_a_path_out_of_the_folder_keeps_its_target() {
    let bench = bench_with(models);
    bench.sandbox.file("app/rules.txt", "Be brief.");
    let mut command = bench.command(&["--json", "record", "--", "python3", "../slogan.py"]);
    let output = command.current_dir(bench.sandbox.path().join("app")).output().unwrap();
    let run: Value = serde_json::from_slice(&output.stdout).unwrap();
    let fork = bench.fork(&id(&run), 2, &BETTER);
    assert_eq!(bench.fork(&id(&fork), 1, &[])["models"], json!(["anthropic/better"]));
}

#[test]
fn a_prompt_and_a_recorded_reply_can_be_edited() {
    let bench = bench_with(models);
    let run = id(&record(&bench, &[]));
    let edit = format!("{}=Steep it.", id(of_type(&bench.events(&run), "model_call")[1]));
    let fork = bench.fork(&run, 3, &["--edit", &edit, "--prompt", "reviewer=A kind reviewer."]);
    assert_eq!(fork["rounds"], 1);
    let texts: Vec<_> = bench.model.asked()[15..].iter().map(Asked::texts).collect();
    assert_eq!(texts, [["A kind reviewer.", "Slogan: Steep it."]]);
}

#[test]
fn a_live_brake_stops_where_the_what_if_said_and_ends_the_process_tree() {
    let mut bench = bench_with(models);
    let run = id(&record(&bench, &[]));
    let brake = ["--brake", "max_overlap=0.8"];
    let predicted =
        bench.json(&[&["whatif", &run][..], &brake].concat())["runs"][0]["stop_round"].clone();
    assert_eq!(predicted, 3);
    assert_eq!(bench.fork(&run, 0, &brake)["rounds"], predicted);

    bench.set("LINGER", "1");
    let (braked, said) =
        bench.talk(&[&["record", "--rounds", "turn"][..], &brake, &PROGRAM].concat());
    assert_eq!(braked["rounds"], predicted);
    assert!(said.contains("400 false") && said.contains("stopped this run: max_overlap"), "{said}");
    assert_nothing_is_left(&bench);
}

#[test]
fn a_brake_can_nudge_and_then_stop_or_wrap_up() {
    let mut bench = bench_with(models);
    bench.set("ROUNDS", "20");
    let run =
        record(&bench, &["--rounds", "turn", "--brake", "no_progress=1", "--on-brake", "nudge"]);
    let events = bench.events(&run["id"]);
    let actions: Vec<_> =
        of_type(&events, "brake").iter().map(|brake| brake["action"].clone()).collect();
    assert_eq!(actions, ["nudge", "stop"]);
    let reminded =
        bench.model.asked().into_iter().filter(|it| it.last_text().starts_with("Reminder"));
    assert_eq!(reminded.map(|asked| asked.number).collect::<Vec<_>>(), [6]);

    let before = bench.model.asked().len();
    let run = record(&bench, &["--brake", "max_rounds=3", "--on-brake", "wrap-up"]);
    let asked = &bench.model.asked()[before..];
    assert_eq!((asked.len(), &asked[3].body["tool_choice"]), (4, &json!("none")));
    assert_eq!(run["status"], "budget_exceeded");
}

#[test]
fn a_paused_program_takes_advice_from_another_process() {
    let mut bench = bench_with(models);
    bench.set("ROUNDS", "1");
    let mut command = bench.command(
        &[&["record", "--brake", "max_rounds=2", "--on-brake", "pause"][..], &PROGRAM].concat(),
    );
    let mut process = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    eventually("the second call", || (bench.model.asked().len() == 2).then_some(()));
    let run = eventually("the pause", || {
        Some(bench.json(&["runs"])[0].clone()).filter(|run| run["status"] == "waiting")
    });
    bench.json(&["answer", &id(&run), "Be kind."]);
    assert!(process.wait().unwrap().success());
    assert_eq!(bench.model.asked()[2].last_text(), "Be kind.");
}

#[test]
fn whatever_is_killed_in_mid_stream_finished_calls_stay_and_no_process_does() {
    for (victim, status) in
        [("program", "failed"), ("upstream", "failed"), ("loopscope", "interrupted")]
    {
        let mut bench =
            bench_with(
                |asked| if asked.number == 2 { models(asked).hanging() } else { models(asked) },
            );
        bench.set("LINGER", "1");
        bench.set("STREAM", "1");
        let mut command = bench.command(&[&["record"][..], &PROGRAM].concat());
        let mut process = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        eventually("the first words of a stream", || read(&bench, "heard"));
        match victim {
            "program" => signal(
                read(&bench, "pids").unwrap().split(' ').next().unwrap().parse().unwrap(),
                "KILL",
            ),
            "upstream" => bench.model = ScriptedModel::replying([]),
            _ => process.kill().unwrap(),
        }
        assert!(!process.wait().unwrap().success());
        assert_nothing_is_left(&bench);
        let run = &bench.json(&["runs"])[0];
        let events = bench.events(&run["id"]);
        let finished =
            of_type(&events, "model_call").into_iter().filter(|call| call["error"].is_null());
        assert_eq!((&run["status"], finished.count()), (&json!(status), 2), "{victim}");
    }
}

#[test]
fn a_command_from_an_imported_trace_is_shown_and_needs_its_own_consent() {
    let bench = Bench::replying([Say::text("Hello.")]);
    bench.sandbox.file("app/readme.txt", "");
    let marker = bench.sandbox.path().join("ran");
    let program = json!({"command": ["touch", marker], "folder": bench.sandbox.path().join("app")});
    let call = json!({"type": "model_call", "model": "m", "output": "Hi."});
    let run = bench.import(
        &bench.sandbox.trace("foreign.jsonl", [json!({"type": "run", "program": program}), call]),
    );
    let (fork, said) = bench.talk(&["fork", &run, "--at", "0", "--yes"]);
    assert!(said.contains("not run without your consent (--allow-command): touch"), "{said}");
    bench.fork(&id(&fork), 0, &[]);
    assert!(!marker.exists());

    let allowed = bench.fork(&run, 0, &["--allow-command"]);
    std::fs::remove_file(&marker).unwrap();
    bench.fork(&id(&allowed), 0, &[]);
    assert!(!marker.exists(), "consent does not pass to later forks");
}

#[test]
fn samples_are_set_against_unchanged_controls() {
    let mut bench = bench_with(models);
    bench.set("ROUNDS", "2");
    let run = id(&record(&bench, &[]));
    let trial = bench.fork(
        &run,
        1,
        &[&BETTER[..], &["--samples", "2", "--verify", "grep -q Steep slogan.txt"]].concat(),
    );
    assert_eq!(
        (&trial["changed"]["passed"], &trial["unchanged"]["passed"]),
        (&json!(2), &json!(0))
    );
    assert!((trial["p_value"].as_f64().unwrap() - 1.0 / 6.0).abs() < 1e-9);
}

#[test]
fn a_folder_keeps_its_ignored_parts_usable_and_one_too_large_is_not_saved() {
    let mut bench = bench_with(models);
    bench.sandbox.file(".gitignore", "tools/\n");
    bench.sandbox.file("tools/check.sh", "exit 0");
    let run = id(&record(&bench, &["--verify", "sh tools/check.sh"]));
    assert_eq!(bench.fork(&run, 5, &[])["status"], "succeeded");

    bench.set("LOOPSCOPE_WORKSPACE_MB", "1");
    (0..6).for_each(|number| {
        drop(bench.sandbox.file(&format!("{number}.bin"), vec![number; 200_000]))
    });
    let run = id(&record(&bench, &[]));
    assert!(bench.failure(&["fork", &run, "--at", "5", "--yes"]).1.contains("--in-place"));
    assert_eq!(bench.fork(&run, 5, &["--in-place"])["model_calls"], 0);
}

#[test]
fn a_wrong_request_to_record_says_what_is_wrong() {
    let bench = bench_with(models);
    let (code, said) = bench.failure(&["record", "--keep-env", "OPENAI_API_KEY", "--", "true"]);
    assert!(code == 2 && said.contains("keys are never stored"), "{said}");
    let (code, said) = bench.failure(&["record", "--", "./absent"]);
    assert!(code == 1 && said.contains("`./absent` could not be started"), "{said}");
    assert!(bench.talk(&["record", "--", "true"]).1.contains("No model call reached the recorder"));
}

#[test]
fn other_paths_are_passed_on_and_only_the_programs_own_address_is_served() {
    let script = r#"
import os, urllib.request, urllib.error
base = os.environ["OPENAI_BASE_URL"]
for url, headers in [(base, {}), (base.replace("/openai", "0/openai"), {}), (base, {"origin": "null"})]:
    try: print(urllib.request.urlopen(urllib.request.Request(url + "/models", headers=headers)).status)
    except urllib.error.HTTPError as error: print(error.code)
"#;
    let (_, said) = Bench::replying([]).talk(&["record", "--", "python3", "-c", script]);
    assert!(said.starts_with("200\n403\n403\n"), "{said}");
}
