//! The changes of coding runs, on runs of our own and against what Claude Code itself recorded.

use std::collections::HashMap;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use loopscope_tests::Say;
use serde_json::{Value, json};

use crate::bench::{Bench, id};
use crate::sandbox::{Sandbox, test_data};

fn git_apply(folder: &Path, patch: &str) -> bool {
    let mut git = Command::new("git");
    git.args(["apply", "--whitespace=nowarn", "-"]).current_dir(folder).env("GIT_DIR", "none");
    let mut git = git.stdin(Stdio::piped()).spawn().unwrap();
    git.stdin.take().unwrap().write_all(patch.as_bytes()).unwrap();
    git.wait().unwrap().success()
}

fn trace(sandbox: &Sandbox, calls: &[(&str, Value, &str)]) -> String {
    let header = json!({"type": "run", "environment": {"cwd": "/app"}});
    let rounds = calls.iter().flat_map(|(tool, args, result)| {
        let call = json!({"type": "tool_call", "tool": tool, "args": args, "result": result});
        [json!({"type": "model_call", "agent": "coder", "output": "Next."}), call]
    });
    sandbox.trace("run.jsonl", [header].into_iter().chain(rounds))
}

#[test]
fn git_applies_the_patch_unless_a_file_is_unknown() {
    let sandbox = Sandbox::new();
    let before = "one\r\ntwo\r\nthree";
    let run = trace(
        &sandbox,
        &[
            ("read_file", json!({"path": "/app/a b.txt"}), before),
            ("edit_file", json!({"path": "/app/a b.txt", "old": "three", "new": "3"}), "ok"),
            ("write_file", json!({"path": "src/new.py", "content": "x = 1\n"}), "ok"),
            ("bash", json!({"command": "pytest -q"}), "2 passed in 0.1s"),
            ("bash", json!({"command": "sed -i 1d old.py"}), ""),
        ],
    );
    let project = Path::new(&sandbox.file("project/a b.txt", before)).parent().unwrap().to_owned();
    assert!(git_apply(&project, &sandbox.text(&["changes", &run, "--at", "4", "--patch"])));
    let read = |name| std::fs::read_to_string(project.join(name)).unwrap();
    assert_eq!([read("a b.txt"), read("src/new.py")], ["one\r\ntwo\r\n3", "x = 1\n"]);

    let (_, refusal) = sandbox.failure(&["changes", &run, "--patch"]);
    assert!(refusal.contains("old.py") && refusal.contains("--partial"), "{refusal}");
    assert!(sandbox.text(&["changes", &run, "--patch", "--partial"]).contains("src/new.py"));
    let text = sandbox.text(&["changes", &run]);
    assert!(
        text.contains("changed by a command, content unknown") && text.contains("2 passed"),
        "{text}"
    );
}

#[test]
fn a_user_can_name_what_their_tool_does() {
    let sandbox = Sandbox::new();
    let run = trace(&sandbox, &[("box", json!({"command": "pytest"}), "1 failed in 0.1s")]);
    assert_eq!(sandbox.json(&["changes", &run])["checks"], json!([]));
    assert_eq!(sandbox.json(&["changes", &run, "--tool", "box=shell"])["checks"][0]["failed"], 1);
    assert!(sandbox.failure(&["changes", &run, "--tool", "box=magic"]).1.contains("hand_over"));
}

#[test]
fn a_recorded_programs_failing_tests_are_failures() {
    let command = "python3 -m unittest test_sum";
    let bench = Bench::replying([
        Say::call("bash", json!({"command": command})),
        Say::text(format!("Once more.\n```bash\n{command}\n```")),
        Say::text("I give up."),
    ]);
    bench.sandbox.file("agent.py", include_str!("../programs/shell_agent.py"));
    let test = "import unittest\nclass Sum(unittest.TestCase):\n    def test_it(self):\n        self.fail()\n";
    bench.sandbox.file("test_sum.py", test);
    let run = bench.json(&["record", "--", "python3", "agent.py"]);
    let checks = bench.json(&["changes", &id(&run)])["checks"].take();
    let results: Vec<_> =
        checks.as_array().unwrap().iter().map(|it| [&it["round"], &it["summary"]]).collect();
    assert_eq!(json!(results), json!([[1, "1 failed"], [2, "1 failed"]]));
    assert_eq!(bench.json(&["metrics", &id(&run)])["totals"]["tool_errors"], 2);
}

/// Beside each edit, Claude Code logs the whole file as it was. Our text of the file before
/// that edit must be the same, and the patch must apply to the first such text.
#[tokio::test]
#[ignore = "needs LOOPSCOPE_TEST_DATA"]
async fn rebuilt_files_agree_with_the_originals_in_claude_codes_logs() {
    let folder = test_data("corpus/claude-code");
    let mut originals: HashMap<String, String> = HashMap::new();
    for file in walkdir::WalkDir::new(&folder).into_iter().flatten() {
        for line in std::fs::read_to_string(file.path()).unwrap_or_default().lines() {
            let line: Value = serde_json::from_str(line).unwrap_or_default();
            let result = &line["toolUseResult"];
            let original =
                result["originalFile"].as_str().or(result["originalFileContents"].as_str());
            if let Some((call, original)) =
                line["message"]["content"][0]["tool_use_id"].as_str().zip(original)
            {
                originals.insert(call.into(), original.into());
            }
        }
    }
    let sandbox = Sandbox::new();
    let runs = sandbox.json(&["import", &folder])["runs"].take();
    let served = sandbox.serve();
    let (mut agree, mut unknown, mut applied, mut wrong) = (0, 0, 0, Vec::new());
    for run in runs.as_array().unwrap().iter().filter(|run| run["tool_calls"] != 0) {
        let mut firsts = HashMap::new();
        let mut compared = std::collections::HashSet::new();
        for event in sandbox.json(&["events", &id(run)]).as_array().unwrap() {
            let Some(original) = event["call_id"].as_str().and_then(|id| originals.get(id)) else {
                continue;
            };
            let (path, round) =
                (event["args"]["file_path"].as_str().unwrap(), event["round"].as_u64().unwrap());
            firsts.entry(path.to_owned()).or_insert(original);
            if !compared.insert((path.to_owned(), round)) || round == 0 {
                continue;
            }
            let route = format!("runs/{}/changes?at={}", id(run), round - 1);
            let files = served.get(&route).await["files"].take();
            let is_it = |file: &&Value| {
                path.ends_with(file["path"].as_str().unwrap()) && file["steps"] != json!([])
            };
            let Some(file) = files.as_array().unwrap().iter().find(is_it) else { continue };
            let files = served
                .get(&format!("{route}&path={}", file["path"].as_str().unwrap()))
                .await["files"]
                .take();
            match files.as_array().unwrap().iter().find_map(|file| file["content"].as_str()) {
                None => unknown += 1,
                Some(content) if content == original => agree += 1,
                Some(_) => wrong.push(format!("{} {path} before round {round}", id(run))),
            }
        }
        let changes = served.get(&format!("runs/{}/changes?patch=true", id(run))).await;
        let patch = changes["patch"].as_str().unwrap();
        for (number, part) in patch.split("diff --git a/").skip(1).enumerate() {
            let path = part.split(" b/").next().unwrap();
            let first = firsts.get(&format!("{}/{path}", changes["folder"].as_str().unwrap()));
            if let Some(first) =
                first.filter(|_| !part.contains("\nnew file mode") && !part.contains("\nindex "))
            {
                let folder = format!("{}-{number}", id(run));
                sandbox.file(&format!("{folder}/{path}"), first);
                assert!(
                    git_apply(&sandbox.path().join(folder), &format!("diff --git a/{part}")),
                    "{path}"
                );
                applied += 1;
            }
        }
    }
    println!("{applied} patches apply");
    println!("{agree} rebuilt files agree, {unknown} are not known whole, {} differ", wrong.len());
    assert_eq!(wrong, [""; 0]);
    assert!(agree >= 45 && applied >= 10, "{agree}, {applied}");
}
