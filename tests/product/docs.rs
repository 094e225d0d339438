//! The commands and links that the docs show are real.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::Stdio;

use loopscope_tests::Say;

use crate::bench::{Bench, id};
use crate::sandbox::{Sandbox, repository, sample};

fn pages() -> Vec<(PathBuf, String)> {
    let docs = std::fs::read_dir(repository("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = docs.filter(|path| path.extension().is_some_and(|it| it == "md"));
    let read = |path: PathBuf| (path.clone(), std::fs::read_to_string(path).unwrap());
    pages
        .chain([repository("README.md"), repository("sample-traces/README.md")])
        .map(read)
        .collect()
}

/// The arguments of each `loopscope` command in a page's code blocks.
fn commands(page: &str) -> Vec<Vec<String>> {
    let code = page.split("```").skip(1).step_by(2).collect::<String>().replace("\\\n", " ");
    let lines =
        code.lines().filter_map(|line| line.trim_start_matches("$ ").strip_prefix("loopscope "));
    let words = |line| {
        shlex::split(line)
            .unwrap()
            .into_iter()
            .take_while(|word| !["<", ">", "|"].contains(&word.as_str()))
    };
    lines.map(|line| words(line).collect()).collect()
}

/// The run that `RUN` stands for until a page makes one, and that has whatever tag a page names.
const SAMPLE: &str = "sample-checkout-spin";

/// These need a run that is under way or waiting, a LangGraph program, a coding agent, a project with tests or a browser. They have tests of their own.
fn cannot_run(args: &[String]) -> bool {
    if args[0] == "hook" {
        return false;
    }
    matches!(args[0].as_str(), "answer" | "bisect" | "cancel" | "open" | "pause" | "resume")
        || args.iter().any(|it| ["--graph", "--native", "claude", "codex"].contains(&it.as_str()))
}

/// With a file for a data folder, a command gets as far as opening it: just past its arguments.
fn assert_parses(args: &[&str]) {
    let sandbox = Sandbox::new();
    sandbox.file("home", "");
    let (_, error) = sandbox.failure(args);
    assert!(error.contains("the data folder"), "{args:?}: {error}");
}

/// Someone who follows one page, with the files that the docs name and scripted providers.
struct Reader {
    bench: Bench,
    run: String,
    fork: String,
}

impl Reader {
    fn new() -> Self {
        let bench = Bench::start(|asked| Say::text(format!("APPROVE draft {}.", asked.number)));
        let file = |name: &str, text: &str| bench.sandbox.file(name, text);
        let copy = |from, to| file(to, &std::fs::read_to_string(sample(from)).unwrap());
        for name in [
            "trace.jsonl",
            "logs/a.jsonl",
            "runs/a.jsonl",
            "gpt-4o-airline.json",
            "checkpoints.sqlite",
        ] {
            copy("checkout-spin.jsonl", name);
        }
        // Two batches of one task, which fails and passes in the first, and passes in the second.
        copy("checkout-spin.jsonl", "monday/a.jsonl");
        copy("checkout-converges.jsonl", "monday/b.jsonl");
        copy("checkout-converges.jsonl", "tuesday/a.jsonl");
        copy("healthy/loop.toml", "loop.toml");
        file("agent.py", include_str!("../programs/agent.py"));
        file("results.csv", &format!("run,passed\n{SAMPLE},false\n"));
        file(".claude/projects/empty.jsonl", "");
        file(
            "home/config.toml",
            &format!("[providers.ollama]\nbase_url = '{}/v1'\n", bench.model.url()),
        );
        Self { bench, run: SAMPLE.into(), fork: String::new() }
    }

    fn follow(&mut self, written: &[String]) {
        let fill = |word: &String| match word.as_str() {
            "RUN" => self.run.clone(),
            "FORK" => self.fork.clone(),
            "PROVIDER/NAME" => "openai/gpt-4o".into(),
            "python" => "python3".into(),
            path if path.starts_with("sample-traces") => repository(path).display().to_string(),
            word => word.into(),
        };
        let args: Vec<_> = written.iter().map(fill).collect();
        let mut args: Vec<_> = args.iter().map(String::as_str).collect();
        let has = |word: &str| written.iter().any(|it| it == word);
        if let Some(tag) = args.windows(2).find(|pair| pair[0] == "--tag") {
            self.bench.json(&["edit", SAMPLE, "--tags", tag[1]]);
        }
        if matches!(args[0], "fork" | "experiment" | "hook") && !has("--yes") {
            args.push("--yes");
        }
        match args[0] {
            "watch" if !has("--list") && !has("--remove") => self.watch(&args),
            "fork" => self.fork = id(&self.bench.json(&args)),
            "record" | "run" if !has("--check") => self.run = id(&self.bench.json(&args)),
            _ => {
                let mut command = self.bench.command(&args);
                command.stdin(std::fs::File::open(sample("checkout-spin.jsonl")).unwrap());
                let output = command.output().unwrap();
                let said = String::from_utf8_lossy(&output.stderr);
                assert!(output.status.success(), "{args:?}: {said}");
            }
        }
    }

    fn watch(&self, args: &[&str]) {
        let mut command = self.bench.command(args);
        let mut process = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut said = BufReader::new(process.stderr.take().unwrap()).lines();
        let is_watching = said.any(|line| line.unwrap().starts_with("Watching."));
        process.kill().unwrap();
        process.wait().unwrap();
        assert!(is_watching, "{args:?}");
    }
}

#[test]
fn each_pages_commands_run_in_their_order() {
    let (mut ran, mut parsed) = (0, 0);
    for (path, page) in pages() {
        let commands = commands(&page);
        let Some(first) = commands.first() else { continue };
        println!("{}", path.display());
        let mut reader = Reader::new();
        if first[0] != "import" {
            reader.bench.json(&["import", "--samples"]);
        }
        for args in &commands {
            if cannot_run(args) {
                assert_parses(&Vec::from_iter(args.iter().map(String::as_str)));
                parsed += 1;
            } else {
                reader.follow(args);
                ran += 1;
            }
        }
    }
    println!("{ran} commands ran, and {parsed} were only parsed");
    assert!(ran >= 60 && parsed * 5 <= ran);
}

#[test]
#[should_panic(expected = "required arguments")]
fn a_command_that_lacks_an_argument_does_not_pass_for_parsed() {
    assert_parses(&["pause"]);
}

#[test]
fn links_lead_somewhere_and_the_readme_lists_every_page() {
    let link = regex::Regex::new(r"\]\(([^)#:]+)(?:#[^)]*)?\)").unwrap();
    let readme = std::fs::read_to_string(repository("README.md")).unwrap();
    for (path, page) in pages() {
        for target in link.captures_iter(&page) {
            assert!(path.with_file_name(&target[1]).exists(), "{}: {}", path.display(), &target[1]);
        }
        let name = path.file_name().unwrap().to_str().unwrap();
        assert!(
            name == "README.md" || readme.contains(&format!("docs/{name}")),
            "{name} is not listed"
        );
    }
}
