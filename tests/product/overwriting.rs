//! No command writes its result over what it read.

use crate::import::calls;
use crate::sandbox::{Sandbox, failure_of};

#[cfg(unix)]
#[test]
fn no_output_takes_the_place_of_an_input() {
    let sandbox = Sandbox::new();
    let trace = calls("r", 1..=3, "x");
    let path = sandbox.file("logs/t.jsonl", &trace);
    std::os::unix::fs::symlink(&path, sandbox.path().join("soft.jsonl")).unwrap();
    std::os::unix::fs::symlink("logs", sandbox.path().join("linked")).unwrap();
    std::fs::hard_link(&path, sandbox.path().join("hard.jsonl")).unwrap();
    let copy = sandbox.file("copy.jsonl", &trace);
    for command in [
        "export logs/t.jsonl -o logs/t.jsonl",
        "export soft.jsonl -o ./logs/../logs/t.jsonl",
        "export logs/t.jsonl -o soft.jsonl",
        "export logs/t.jsonl -o hard.jsonl",
        "export logs -o linked/t.jsonl --format csv",
        "export r -o logs/t.jsonl",
        "export --all -o logs/t.jsonl",
        "export copy.jsonl -o copy.jsonl",
        "export r -o home/loopscope.db",
        "report logs/t.jsonl -o logs/t.jsonl",
        "sweep logs --report logs/t.jsonl",
    ] {
        let (status, said) = sandbox.failure(&Vec::from_iter(command.split(' ')));
        assert!(status == 2 && said.contains("was not written over"), "{command}: {said}");
    }
    let mut piped = sandbox.command(&["export", "-", "-o", "copy.jsonl"]);
    piped.stdin(std::fs::File::open(&copy).unwrap());
    assert_eq!(failure_of(piped).0, 2);
    for file in [path, copy] {
        assert_eq!(std::fs::read_to_string(file).unwrap(), trace);
    }
    // An earlier result is no input, even after it was imported.
    for _ in 0..2 {
        sandbox.json(&["export", "r", "-o", "out.jsonl"]);
        sandbox.json(&["import", "out.jsonl"]);
    }
}
