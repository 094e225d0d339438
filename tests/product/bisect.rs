//! Bisection of a recorded agent that deletes, in round 10 of 16, the file that the fix needs.

use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use loopscope_tests::{Asked, Say};
use reqwest::Method;
use serde_json::{Value, json};

use crate::bench::{Bench, eventually, id, signal};
use crate::native_forks::fixer;
use crate::real_agents::{Agent, Machine, offline, results_in};
use crate::sandbox::Served;

struct Planted {
    bench: Bench,
    run: String,
}

fn shell(command: &str) -> Say {
    Say::call("bash", json!({"command": command}))
}

/// Restores the file if that is still there.
fn fix() -> Say {
    shell("cp data.txt fixed.txt; echo tried")
}

impl Planted {
    /// `fixer` gives a fork's first reply, from the number of rounds that it kept.
    fn with(fixer: impl Fn(usize) -> Say + Send + Sync + 'static) -> Self {
        let bench = Bench::start(move |asked: &Asked| {
            let rounds = asked.messages().iter().filter(|it| it["role"] == "assistant").count();
            match (asked.model(), rounds + 1) {
                ("first", 10) => shell("rm data.txt"),
                ("first", 16) => Say::text("I give up."),
                ("first", round) => shell(&format!("echo step {round}")),
                _ if asked.last_text().contains("tried") => Say::text("Finished."),
                _ => fixer(rounds),
            }
        });
        bench.sandbox.file("home/config.toml", "[prices]\nfixer = { input = 100, output = 0 }\n");
        bench.sandbox.file("app/data.txt", "precious");
        bench.sandbox.file("app/coder.py", include_str!("../programs/coder.py"));
        let mut record = bench.command(&["--json", "record", "--", "python3", "coder.py"]);
        let output = record.current_dir(bench.sandbox.path().join("app")).output().unwrap();
        let run: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(run["rounds"], 16);
        Self { run: id(&run), bench }
    }

    fn start<'a>(&'a self, more: &'a str) -> Vec<&'a str> {
        let args = ["--json", "bisect", &self.run, "--verify", "test -f fixed.txt"];
        args.into_iter().chain(["--model", "openai/fixer"]).chain(more.split(' ')).collect()
    }

    fn answer(&self, args: &[&str]) -> (i32, Value) {
        let output = self.bench.command(args).output().unwrap();
        (output.status.code().unwrap(), serde_json::from_slice(&output.stdout).unwrap())
    }

    fn bisect(&self, more: &str) -> (i32, Value) {
        self.answer(&self.start(more))
    }

    fn resume(&self, more: &[&str]) -> (i32, Value) {
        self.answer(&[&["--json", "bisect", "resume", &self.run], more].concat())
    }
}

/// Each snapshot with its passes and failures.
fn scores(bisection: &Value) -> Value {
    let snapshots = bisection["snapshots"].as_array().unwrap().iter();
    snapshots.map(|it| json!([it["at"], it["passed"], it["failed"]])).collect()
}

fn says(bisection: &Value, words: &str) -> bool {
    bisection["caveats"].to_string().contains(words)
}

#[test]
fn it_finds_a_planted_point_of_no_return_from_at_most_six_snapshots() {
    let planted = Planted::with(|_| fix());
    let (status, found) = planted.bisect("--yes");
    assert_eq!((status, &found["state"]), (0, &json!("finished")), "{found}");
    assert_eq!(scores(&found), json!([[8, 3, 0], [9, 3, 0], [10, 0, 6], [11, 0, 3], [13, 0, 3]]));
    let bounds = ["last_savable", "latest_possible", "first_lost"].map(|key| found[key].clone());
    assert_eq!(bounds, [9, 9, 10].map(Value::from));
    assert!(says(&found, "up to 39% of forks from snapshot 10") && says(&found, "Not every later"));
    // Two calls to a fork, at a cent each.
    assert!((found["spent_usd"].as_f64().unwrap() - 0.36).abs() < 1e-9, "{found}");
    assert!(!planted.bench.sandbox.path().join("app/fixed.txt").exists());

    let text = planted.bench.sandbox.text(&["bisect", "show", &planted.run]);
    assert!(text.contains("saved from snapshot 9 (3 of 3 passed), but not from 10"), "{text}");
    assert_eq!(planted.bench.json(&["experiment", "list"]), json!([]));
    assert_eq!(planted.resume(&[]).0, 2);

    // The result outlives the forks, and goes with the run.
    planted.bench.json(&["delete", found["snapshots"][1]["forks"][0]["run"].as_str().unwrap()]);
    let kept = planted.bench.json(&["bisect", "show", &id(&found)]);
    assert_eq!((scores(&kept), &kept["state"]), (scores(&found), &json!("finished")));
    planted.bench.json(&["delete", &planted.run]);
    assert!(planted.bench.failure(&["bisect", "show", &id(&found)]).1.contains("no bisection"));
}

#[test]
fn the_price_comes_first_and_nothing_starts_unasked() {
    let planted = Planted::with(|_| fix());
    let (_, preview) = planted.bisect("--dry-run --samples 2");
    assert_eq!((&preview["most_snapshots"], &preview["most_forks"]), (&json!(5), &json!(12)));
    // From 8, 4, 2, 1 and twice from 0, the run had 81 calls left.
    assert!((preview["estimated_usd"].as_f64().unwrap() - 1.62).abs() < 1e-9, "{preview}");
    for (more, cause) in [
        ("--samples 1", "no terminal to confirm at"),
        ("--yes --to 17", "snapshots 0 to 16"),
        ("--yes --samples 0", "1 to 100 samples"),
        ("--yes --in-place", "cannot share one folder"),
        ("--yes --model openai/unpriced --budget 1", "cannot be measured"),
    ] {
        let (status, answer) = planted.bisect(more);
        assert!(status == 2 && answer.to_string().contains(cause), "{more}: {answer}");
    }
    assert!(planted.bench.failure(&["bisect", &planted.run, "-y"]).1.contains("--verify"));
    let stored = planted.bench.json(&["bisect", "list", &planted.run]);
    assert_eq!((planted.bench.model.asked().len(), stored), (16, json!([])));
}

#[test]
fn bad_luck_is_overturned_and_few_samples_leave_a_range() {
    // The first fork from snapshot 8 does nothing.
    let tries = AtomicUsize::new(0);
    let planted = Planted::with(move |kept| match kept == 8 && tries.fetch_add(1, SeqCst) == 0 {
        true => Say::text("No idea."),
        false => fix(),
    });
    let (_, found) = planted.bisect("--yes --samples 1 --from 7 --to 10");
    assert_eq!(scores(&found), json!([[9, 1, 0], [10, 0, 2]]));
    assert_eq!((&found["last_savable"], &found["latest_possible"]), (&json!(9), &json!(10)));
    assert!(says(&found, "any from 9 to 10"), "{found}");

    let (_, found) = planted.bisect("--yes --samples 1 --from 6 --to 10");
    assert_eq!(scores(&found), json!([[7, 1, 0], [8, 1, 1], [9, 1, 0], [10, 0, 2]]));
}

#[test]
fn a_later_pass_wins_over_earlier_failures() {
    let planted = Planted::with(|kept| match kept {
        12 => shell("touch fixed.txt; echo tried"),
        _ => fix(),
    });
    let (_, found) = planted.bisect("--yes --samples 1 --from 10 --to 12");
    assert_eq!(scores(&found), json!([[10, 0, 2], [11, 0, 1]]));
    assert!(found["last_savable"].is_null() && says(&found, "can pass at all"), "{found}");
    let (_, found) = planted.resume(&["--also", "12"]);
    assert_eq!((&found["last_savable"], &found["is_uneven"]), (&json!(12), &json!(true)));
}

#[test]
fn a_fork_that_broke_or_ran_out_of_budget_is_no_failure() {
    let planted = Planted::with(|kept| match kept {
        8 => Say::error(400, "This request is refused."),
        _ => fix(),
    });
    let (status, stopped) = planted.bisect("--yes --samples 1 --from 6 --to 10 --budget 0.03");
    assert_eq!((status, scores(&stopped)), (1, json!([[8, 0, 0]])), "{stopped}");
    assert!(stopped["reason"].as_str().unwrap().contains("This request is refused"), "{stopped}");

    let (status, spent) = planted.resume(&["--skip", "8"]);
    assert_eq!((status, &spent["reason"]), (1, &json!("The budget is spent.")), "{spent}");
    assert_eq!(scores(&spent), json!([[8, 0, 0], [9, 1, 0], [10, 0, 0]]));
    assert_eq!(planted.resume(&[]).0, 2);
    let (status, found) = planted.resume(&["--budget", "1"]);
    assert_eq!((status, scores(&found)), (0, json!([[8, 0, 0], [9, 1, 0], [10, 0, 2]])));
    assert_eq!(found["snapshots"][1]["forks"], spent["snapshots"][1]["forks"]);

    // The kept rounds have used up this brake.
    let (status, stopped) =
        planted.bisect("--yes --samples 1 --from 9 --to 9 --brake max_tokens=500");
    assert_eq!((status, scores(&stopped)), (1, json!([[9, 0, 0]])));
    assert_eq!(stopped["snapshots"][0]["forks"][0]["result"], "out_of_budget");
}

#[tokio::test]
async fn an_interrupted_bisection_is_resumed_through_the_api() {
    let hangs = Arc::new(AtomicBool::new(true));
    let flag = hangs.clone();
    let planted = Planted::with(move |kept| match kept == 10 && flag.load(SeqCst) {
        true => fix().hanging(),
        false => fix(),
    });
    let mut command = planted.bench.command(&planted.start("--yes --samples 1 --from 8 --to 10"));
    let process = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    eventually("the second fork", || (planted.bench.model.asked().len() == 19).then_some(()));
    signal(process.id(), "INT");
    let output = process.wait_with_output().unwrap();
    let stopped: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(stopped["reason"], "It was stopped.");
    assert_eq!(scores(&stopped), json!([[9, 1, 0], [10, 0, 0]]));

    hangs.store(false, SeqCst);
    let server = Served::start(planted.bench.command(&["serve"]));
    let path = format!("bisections/{}", id(&stopped));
    server.send(Method::POST, &format!("{path}/resume"), json!({})).await;
    let show = || planted.bench.json(&["bisect", "show", &planted.run]);
    eventually("its end", || (show()["state"] == "finished").then_some(()));
    let listed = format!("runs/{}/bisections", planted.run);
    assert_eq!(scores(&server.get(&listed).await[0]), json!([[9, 1, 0], [10, 0, 2]]));
    server.send(Method::DELETE, &path, json!(null)).await;
    assert_eq!(server.get(&listed).await, json!([]));
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_AGENTS, network namespaces"]
fn a_coding_agents_own_program_is_bisected_from_its_log() {
    offline(|| {
        for agent in Agent::BOTH {
            let machine = Machine::new(&[("data.txt", "precious\n")], move |asked, project| {
                let (data, has_tried) =
                    (project.join("data.txt"), asked.body.to_string().contains("fixed.txt"));
                match (asked.model() == agent.model(), results_in(asked) + 1) {
                    (true, 1) => agent.read(&data),
                    (true, 10) => agent.edit(&data, "precious", "lost"),
                    (true, round @ ..16) => agent.shell(&format!("echo step {round}")),
                    (false, _) if !has_tried => agent.shell("cp data.txt fixed.txt"),
                    _ => Say::text("That is all."),
                }
            });
            machine.succeed(&agent.headless("Keep the data safe."));
            let run = machine.import(agent);
            assert_eq!(run["rounds"], 16);
            let (run, check) = (id(&run), "grep -q precious fixed.txt");
            let start =
                ["bisect", &run, "--verify", check, "--samples", "1", "--model", fixer(agent)];
            let preview = machine.json(&[&start[..], &["--dry-run"]].concat());
            assert!(preview["blockers"].to_string().contains("Add --native"), "{preview}");

            let found = machine
                .json(&[&start[..], &["-y", "--native", "--"], agent.permissions()].concat());
            let expected = json!([[8, 1, 0], [9, 1, 0], [10, 0, 2], [11, 0, 1], [13, 0, 1]]);
            assert_eq!((scores(&found), &found["last_savable"]), (expected, &json!(9)), "{found}");
            assert!(!machine.project().join("fixed.txt").exists());
        }
    });
}
