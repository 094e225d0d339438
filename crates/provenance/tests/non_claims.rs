//! What is no claim is not flagged.

use loopscope_provenance::Verdict;
use serde_json::{Value, json};

use super::reply;
use crate::common::{run, say, sh, with};

/// A reply that goes with a tool call.
fn remark(text: &str) -> [Value; 2] {
    let calls = json!([{"id": "1", "name": "bash", "arguments": {"command": "ls"}}]);
    let output = json!({"role": "assistant", "content": text, "tool_calls": calls});
    [with(reply("bot", &["Fix it"], ""), json!({"output": output})), sh("ls", 0, "a.py")]
}

#[test]
fn common_words_line_numbers_greetings_and_sums_are_no_claims() {
    for answer in [
        "The file is read as UTF-8 and hashed with SHA-256.",
        "It raises a TypeError on SQLite and PostgreSQL.",
        "The old code is WRONG for empty input.",
        "The loop is at lines 1,204 to 1,210.",
        "I removed the block with sed -i '412,418d' on that file.",
        "So 2^32 = 4,294,967,296.",
        "The tolerance is 1.5E-100.",
        "I wish you Happy Holidays and safe travels.",
        "There are 24 * 60 * 60 = 86,400 seconds in a day.",
    ] {
        let run = run([say("user", "Fix it"), reply("bot", &["Fix it"], answer)]);
        assert_eq!(run.flagged(), [""; 0], "{answer}");
    }
    let wrong =
        run([reply("bot", &["Fix it"], "There are 24 * 60 * 60 = 84,600 seconds in a day.")]);
    assert!(wrong.flagged().concat().contains("84,600"));
}

#[test]
fn a_thought_becomes_a_claim_when_the_work_rests_on_it() {
    let thought = "The limit is set in config/quotas.yaml.";
    let flagged = |later: &[Value]| run([&remark(thought)[..], later].concat()).flagged();
    assert_eq!(flagged(&[]), [""; 0]);
    assert_eq!(flagged(&remark("If config/quotas.yaml exists, it wins.")), [""; 0]);
    assert_eq!(flagged(&remark("The cap comes from config/quotas.yaml.")), ["config/quotas.yaml"]);
    assert_eq!(flagged(&[reply("bot", &["Fix it"], thought)]), ["config/quotas.yaml"]);
}

#[test]
fn words_before_a_written_command_are_thinking() {
    let step = "It is in src/limits.py, which must hold the quota table.\n```bash\nls\n```";
    let output = say("user", "<returncode>0</returncode>\n<output>\na.py\n</output>");
    assert_eq!(run([reply("bot", &["Fix it"], step), output]).flagged(), [""; 0]);
}

#[test]
fn a_thought_that_a_tool_bears_out_or_that_began_in_a_command_is_no_claim() {
    let known =
        [remark("It returns a RowCursor here."), remark("The loop drains the RowCursor.")].concat();
    assert_eq!(run(known.clone()).flagged(), ["RowCursor"]);
    let shown = sh("cat db.py", 0, "Open a RowCursor on the table, lazily.");
    assert_eq!(run([known, vec![shown]].concat()).flagged(), [""; 0]);
    let range = [remark("I cut 410,415 from it."), remark("The range 410,415 is gone.")].concat();
    assert_eq!(
        run([vec![sh("sed -n '410,415p' a.py", 0, "x")], range].concat()).flagged(),
        [""; 0]
    );
}

#[test]
fn an_unrelated_figure_is_no_near_miss() {
    let verdict = |output| {
        let answer = reply("bot", &["Fix it"], "The script has 2,318 lines.");
        run([sh("look", 0, output), answer]).claims()[0].verdict
    };
    assert_eq!(verdict("lines: 2518"), Verdict::Altered);
    assert_eq!(verdict("-rw-r--r-- 1 me staff 2518 setup.cfg"), Verdict::Unsupported);
}

#[test]
fn a_summary_of_steps_that_the_log_lacks_is_not_flagged() {
    let summary = json!({"type": "compaction", "summary": "The fault is in src/login.rs."});
    assert_eq!(run([say("user", "Go on."), summary]).flagged(), [""; 0]);
}
