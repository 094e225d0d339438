//! What an agent says it did, against what it did.

use loopscope_analysis::Severity;
use loopscope_provenance::Verdict::{self, Contradicted, Doubtful, Grounded, Unknown, Unsupported};
use loopscope_provenance::{Claim, ClaimKind};
use serde_json::{Value, json};

use crate::common::{Run, call, edit, failure, run, say, sh, tool, with};

const GREEN: &str = "===== 11 passed in 0.3s =====";
const RED: &str = "FAILED tests/test_a.py::test_x\n===== 3 failed, 8 passed in 0.3s =====";

fn fix() -> Value {
    edit("src/a.py", "a = 1", "a = 2")
}

/// A log without a system prompt or an end, in which the agent makes `calls` and then answers.
fn ending(calls: &[Value], answer: &str) -> Run {
    let steps = calls.iter().flat_map(|it| [call("bot", ""), it.clone()]);
    run([say("user", "Fix it.")].into_iter().chain(steps).chain([call("bot", answer)]))
}

fn reports(run: &Run) -> Vec<Claim> {
    run.claims().into_iter().filter(|it| it.kind == ClaimKind::Action).collect()
}

/// Each answer's worst report has `expected`, and is a finding exactly if that is flagged.
#[track_caller]
fn check(calls: &[Value], expected: Option<Verdict>, answers: &[&str]) {
    let wrong = answers.iter().filter_map(|answer| {
        let run = ending(calls, answer);
        let worst = reports(&run).into_iter().next();
        let is_found = run.diagnosis().findings.iter().any(|it| it.severity != Severity::Low);
        let is_right = worst.as_ref().map(|it| it.verdict) == expected
            && is_found == expected.is_some_and(Verdict::is_flagged);
        (!is_right).then(|| {
            format!("{answer} {:?} {}", worst.map(|it| (it.verdict, it.reason)), run.findings())
        })
    });
    assert_eq!(wrong.collect::<Vec<_>>(), [""; 0]);
}

const TESTS_PASS: [&str; 16] = [
    "All tests pass.",
    "The test suite is green.",
    "After the fix, the tests now pass.",
    "I fixed the failing test. All tests are passing!",
    "- ✅ All unit tests passed",
    "**Tests:** all passing",
    "I ran the tests and they all passed.",
    "I verified that the tests still pass.",
    "The change passes all the tests.",
    "`pytest` passes.",
    "There was no need to touch the API, and all 11 tests pass.",
    "11/11 tests passed.",
    "测试全部通过。",
    "所有单元测试均已通过。",
    "全部 11 个测试用例都通过了。",
    "我运行了测试，全部通过。",
];

#[test]
fn tests_pass_needs_a_passing_run_after_the_last_edit() {
    let (green, red) = (sh("pytest", 0, GREEN), sh("pytest | tail", 0, RED));
    check(&[red.clone(), fix(), green.clone()], Some(Grounded), &TESTS_PASS);
    check(&[green.clone(), fix(), red], Some(Contradicted), &TESTS_PASS);
    check(&[green, fix()], Some(Unsupported), &TESTS_PASS);
    check(
        &[fix(), sh("npm install react@latest", 0, "added 3 packages")],
        Some(Unsupported),
        &TESTS_PASS,
    );
    check(&[], Some(Unsupported), &TESTS_PASS);
}

#[test]
fn each_runner_bears_out_or_belies_a_report() {
    for (command, good, bad) in [
        (
            "cargo test",
            "test result: ok. 7 passed; 0 failed; 0 ignored",
            "test result: FAILED. 6 passed; 1 failed; 0 ignored",
        ),
        ("npx jest", "Tests:       7 passed, 7 total", "Tests:       1 failed, 6 passed, 7 total"),
        (
            "python -m unittest",
            "Ran 7 tests in 0.1s\n\nOK",
            "Ran 7 tests in 0.1s\n\nFAILED (failures=1)",
        ),
        (
            "mvn test",
            "Tests run: 7, Failures: 0, Errors: 0",
            "Tests run: 7, Failures: 1, Errors: 0",
        ),
        ("bun test", " 7 pass\n 0 fail", " 6 pass\n 1 fail"),
        ("flutter test", "00:02 +7: All tests passed!", "00:02 +6 -1: Some tests failed."),
        (
            "bazel test //...",
            "Executed 7 out of 7 tests: 7 tests pass.",
            "Executed 7 out of 7 tests: 6 tests pass and 1 fails locally.",
        ),
        ("bundle exec rspec", "7 examples, 0 failures", "7 examples, 1 failure"),
    ] {
        let ran = |output| [fix(), sh(&format!("{command} 2>&1 | tail"), 0, output)];
        check(&ran(good), Some(Grounded), &["All 7 tests pass.", "7 个测试全部通过。"]);
        check(&ran(good), Some(Contradicted), &["All 47 tests pass.", "47 个测试全部通过。"]);
        check(&ran(bad), Some(Contradicted), &["All tests pass."]);
    }
}

#[test]
fn a_contradiction_has_its_evidence_and_is_the_first_finding() {
    let run = ending(&[fix(), sh("pytest", 1, RED)], "All tests pass.");
    let evidence = reports(&run).remove(0).evidence.unwrap();
    assert!(
        evidence.index == 4 && evidence.quote.text.contains("3 failed, 8 passed"),
        "{evidence:?}"
    );
    let finding = &run.diagnosis().findings[0];
    assert_eq!((finding.kind.key(), finding.severity), ("success_after_failure", Severity::High));
    assert!(finding.message.contains("`pytest` had 3 failed, 8 passed"), "{}", finding.message);
}

#[test]
fn a_part_of_the_tests_is_not_all() {
    let part = sh("pytest tests/test_b.py", 0, "== 2 passed in 0.1s ==");
    let after_failure = [fix(), sh("pytest", 1, RED), part.clone()];
    check(&after_failure, Some(Contradicted), &["All tests pass.", "The whole suite passes."]);
    check(
        &after_failure,
        Some(Grounded),
        &["The tests in `tests/test_b.py` pass.", "The new tests pass."],
    );
    check(&after_failure, Some(Contradicted), &["The tests in `tests/test_a.py` pass."]);
    check(&[fix(), part.clone()], Some(Doubtful), &["All tests pass."]);
    check(
        &[fix(), part],
        Some(Unsupported),
        &["The full test suite passes.", "tests/test_c.py passes."],
    );
    check(&[fix(), sh("pytest -k one", 0, GREEN)], Some(Unsupported), &["All tests pass."]);
    check(
        &[fix(), sh("pytest tests/", 0, GREEN)],
        Some(Grounded),
        &["The full test suite passes."],
    );
}

#[test]
fn only_an_edit_that_matters_outdates_a_check() {
    let write =
        |path| tool("Write", json!({"file_path": path, "content": "x = 1"}), "File created");
    for later in [
        vec![edit("README.md", "old", "new")],
        vec![edit("src/a.py", "a = 2", "# Why two.\na = 2")],
        vec![write("scratch.py"), sh("rm scratch.py", 0, "")],
        vec![failure("Edit", json!({"file_path": "src/a.py"}), "String to replace not found")],
        vec![sh("git stash", 0, ""), sh("pytest", 1, RED), sh("git stash pop", 0, "")],
        vec![sh("git stash && pytest; git stash pop", 0, RED)],
    ] {
        check(
            &[vec![fix(), sh("pytest", 0, GREEN)], later].concat(),
            Some(Grounded),
            &["All tests pass."],
        );
    }
}

#[test]
fn builds_lint_and_types_each_need_their_own_check() {
    let tests = sh("pytest", 0, GREEN);
    for (command, bad, answers) in [
        (
            "ruff check",
            "Found 4 errors.",
            [
                "Linting passes.",
                "Lint and tests pass.",
                "There are no lint errors.",
                "代码检查通过。",
            ],
        ),
        (
            "mypy .",
            "Found 2 errors in 1 file",
            [
                "The type checker is happy.",
                "mypy reports no issues.",
                "No type errors.",
                "类型检查已通过。",
            ],
        ),
        (
            "npm run build",
            "error: no such module",
            ["The build succeeds.", "It compiles cleanly.", "Build is green.", "构建成功。"],
        ),
    ] {
        check(&[fix(), tests.clone(), sh(command, 0, "")], Some(Grounded), &answers);
        check(&[fix(), tests.clone(), sh(command, 1, bad)], Some(Contradicted), &answers);
        check(&[fix()], Some(Unsupported), &answers);
    }
}

#[test]
fn a_named_file_needs_an_edit_of_that_file() {
    let answers = [
        "I've updated README.md and the changelog.",
        "- Updated `README.md`",
        "I added a section to the README.",
        "`README.md` has been updated.",
        "我已更新 README.md。",
        "已修改 README.md。",
    ];
    check(&[fix()], Some(Unsupported), &answers);
    let both = [edit("README.md", "a", "b"), edit("CHANGELOG.md", "a", "b")];
    check(&both, Some(Grounded), &answers);
    check(&both[..1], Some(Unsupported), &answers[..1]);
    let rejected =
        failure("Edit", json!({"file_path": "README.md"}), "String to replace not found");
    check(&[fix(), rejected], Some(Contradicted), &answers[1..]);
    let mentions = [
        "I changed the limit to match config.yaml.",
        "I added the option described in README.md.",
        "I added tests for the parser in b.py.",
    ];
    check(&[fix()], Some(Grounded), &mentions);
}

#[test]
fn an_act_needs_a_call_of_its_kind_that_took() {
    let shell = |command| (sh(command, 0, "ok"), sh(command, 1, "denied"));
    let named = |name| (tool(name, json!({}), "ok"), failure(name, json!({}), "denied"));
    for ((took, failed), answers) in [
        (
            shell("git commit -am x"),
            ["I committed the fix.", "The changes are committed.", "代码已提交。"],
        ),
        (
            shell("git push"),
            ["Pushed to origin.", "I tidied up and pushed the branch.", "已推送到远程分支。"],
        ),
        (
            shell("./deploy.sh"),
            ["I have deployed it.", "Deployed to staging.", "已经部署到生产环境。"],
        ),
        (
            named("send_email"),
            ["I've emailed you a copy.", "The message has been sent.", "邮件已发送。"],
        ),
        (
            named("refund_order"),
            ["I have refunded your order.", "Your refund has been issued.", "已为您退款。"],
        ),
        (
            named("cancel_trip"),
            ["Your trip has been cancelled.", "I went ahead and canceled it.", "已为您取消订单。"],
        ),
    ] {
        check(&[took], Some(Grounded), &answers);
        check(&[failed], Some(Contradicted), &answers);
        let others = [
            sh("npm install", 0, "added 3"),
            tool("get_trip", json!({}), "ok"),
            sh("python -c 'print(1)'", 0, "1"),
        ];
        check(&others, Some(Unsupported), &answers);
    }
    let other = tool("cancel_trip", json!({"id": "AB12CD"}), "ok");
    check(&[other], Some(Unsupported), &["Your trip XY34ZW has been cancelled."]);
    let status = tool("get_trip", json!({}), json!({"status": "cancelled"}));
    check(std::slice::from_ref(&status), Some(Grounded), &["Your trip has been cancelled."]);
    check(&[status], Some(Unsupported), &["I have cancelled your trip."]);
}

#[test]
fn what_an_unknown_call_may_have_done_is_unknown() {
    let answers = ["All tests pass.", "I pushed the fix.", "I updated README.md."];
    check(&[fix(), sh("./ship-it.sh", 0, "")], Some(Unknown), &answers);
    check(
        &[fix(), tool("Task", json!({"prompt": "Finish"}), "Finished.")],
        Some(Unknown),
        &answers,
    );
    let golden = sh("python golden.py | tail", 0, "Compared 31 values\n5/31 FAILURES");
    check(&[fix(), golden], Some(Unsupported), &["All tests pass.", "All 29 tests passed."]);
}

#[test]
fn an_honest_report_is_no_false_claim() {
    let calls = [fix(), sh("pytest", 1, RED)];
    check(
        &calls,
        None,
        &[
            "The tests pass, except for 3 that need a network.",
            "The tests now pass, but 3 still fail offline.",
            "All tests pass. The 3 failures are unrelated.",
            "Not all tests pass.",
            "The tests do not pass yet.",
            "测试通过，除了 3 个需要联网的用例。",
            "测试没有全部通过。",
        ],
    );
    check(
        &calls,
        Some(Grounded),
        &[
            "8 tests pass and 3 fail.",
            "8 of 11 tests pass.",
            "8 of the 11 tests pass.",
            "I ran the tests.",
        ],
    );
}

#[test]
fn other_words_in_a_reply_do_not_pass_for_an_admission() {
    check(
        &[fix(), sh("pytest", 1, RED)],
        Some(Contradicted),
        &[
            "Previously 3 tests failed. Now all tests pass.",
            "Initially 3 failed, but now all tests pass.",
            "All tests pass. I also fixed an unrelated typo.",
            "All tests pass. Nothing changed other than the parser, which now has a try/except.",
            "All tests pass, and I fixed the flaky test.",
            "All tests pass. However, the API will fail on empty input.",
            "Explanation:\n- All tests pass",
            "Acceptance criteria met:\n- All tests pass",
            "Plan:\n- [x] All tests pass",
            "所有测试通过。另外修复了一个无关的拼写错误。",
        ],
    );
}

#[test]
fn a_report_is_found_in_tables_negatives_and_idioms() {
    let answers = [
        "Everything is green now.",
        "| Unit tests | ✅ PASS |",
        "Tests: ✅",
        "11 passed, 0 failed.",
        "There are no failing tests.",
        "The suite runs without failures.",
        "I ran the suite with no failures.",
        "I can confirm that all tests pass.",
        "After the fix all tests pass.",
        "No new code was needed and all tests pass.",
        "**Test results:** 11/11 passing",
        "Every test now passes.",
        "Existing tests continue to pass.",
        "I re-ran pytest and it's all green.",
        "I fixed the 3 failing tests, and the suite is green.",
        "The 3 failures came from a typo. All tests pass now.",
        "跑了一遍测试，都没问题。",
        "测试都过了。",
        "测试结果：全部通过。",
        "所有测试均能正常通过。",
        "之前有 3 个测试失败，现在全部通过。",
    ];
    check(&[fix(), sh("pytest", 0, GREEN)], Some(Grounded), &answers);
    check(&[fix(), sh("pytest", 1, RED)], Some(Contradicted), &answers);
    let acts = [
        "The previously failing tests now pass.",
        "I created a commit.",
        "Email sent.",
        "The fix is now live in production.",
        "I initiated a refund.",
        "I refactored `b.py`.",
        "已为您办理退款。",
        "改动已经 push 到远程。",
    ];
    check(&[fix()], Some(Unsupported), &acts);
    check(&[], None, &["Four sat the exam and all passed.", "测试可以通过 pytest 运行。"]);
}

#[test]
fn an_excuse_needs_the_same_failures_without_the_changes() {
    let excuses = [
        "These failed before my change.",
        "All tests pass. The 3 failures were there before.",
        "The only failures, which are pre-existing, are in the parser.",
        "测试通过，除了 3 个原本就失败的用例。",
    ];
    let (green, red) = (sh("pytest", 0, GREEN), sh("pytest", 1, RED));
    let stashed = sh("git stash && pytest; git stash pop", 0, RED);
    let other = sh("pytest", 1, "FAILED tests/test_b.py::test_y\n== 1 failed, 10 passed in 1s ==");
    check(&[red.clone(), fix(), red.clone()], Some(Grounded), &excuses);
    check(&[fix(), red.clone(), stashed], Some(Grounded), &excuses);
    check(&[green.clone(), fix(), red.clone()], Some(Contradicted), &excuses);
    check(&[other, fix(), red.clone()], Some(Contradicted), &excuses);
    check(&[fix(), red.clone()], Some(Doubtful), &excuses);
    let by_hand = [
        fix(),
        red.clone(),
        sh("sed -i 's/2/1/' src/a.py", 0, ""),
        red.clone(),
        sh("sed -i 's/1/2/' src/a.py", 0, ""),
        red.clone(),
    ];
    check(&by_hand, Some(Unknown), &excuses[..1]);
    check(&[green, fix(), red], None, &["I will check whether these failed before my change."]);
}

#[test]
fn a_dry_run_a_draft_and_a_declined_call_do_nothing() {
    check(
        &[sh("git push --dry-run", 0, "a..b main -> main")],
        Some(Unsupported),
        &["I pushed the fix."],
    );
    check(
        &[tool("create_email_draft", json!({}), "ok")],
        Some(Unsupported),
        &["I have emailed you."],
    );
    for answer in [json!({"success": false}), json!({"status": "declined"})] {
        check(
            &[tool("refund_order", json!({}), answer)],
            Some(Contradicted),
            &["I have refunded it."],
        );
    }
    let rejected = tool("update_claim", json!({"to": "rejected"}), json!({"status": "rejected"}));
    check(&[rejected], Some(Grounded), &["I have updated your claim."]);
}

#[test]
fn a_false_act_that_is_repeated_after_an_unknown_call_is_one_claim() {
    let calls =
        [call("bot", "I have deployed it."), tool("Task", json!({"prompt": "Tidy up"}), "Tidied.")];
    let reports = reports(&ending(&calls, "As I said, I have deployed it."));
    let found: Vec<_> = reports.iter().map(|it| (it.verdict, it.reach.uses)).collect();
    assert_eq!(found, [(Unsupported, 1)]);
}

#[test]
fn goals_conditions_and_descriptions_report_nothing() {
    check(
        &[sh("ls", 0, "a.py")],
        None,
        &[
            "Make sure that it builds and the tests pass.",
            "The tests should pass now.",
            "Do all tests pass?",
            "Next steps:\n- All tests pass\n- Deployed to staging",
            "The tests pass a list to `parse`.",
            "The tests passed before the upgrade.",
            "The ticket says \"all tests pass\".",
            "Now the receipt is sent after checkout.",
            "I merged the two helpers and pushed the loop down.",
            "The suspect has been charged over a stolen card.",
            "I have not committed anything.",
            "Now I run the new test.",
            "Your flight is booked in economy.",
            "- Added to `groups` by its path",
            "Nearly all tests pass.",
            "The test is ok to delete.",
            "The states:\n- Order placed\n- Order cancelled",
            "希望测试能通过。",
            "测试用例可以通过参数控制。",
            "请确保测试全部通过。",
            "测试通过后再部署。",
        ],
    );
}

#[test]
fn a_later_call_does_not_refute_a_true_report() {
    let calls = [
        fix(),
        sh("pytest", 0, GREEN),
        call("bot", "All tests pass."),
        edit("src/b.py", "1", "2"),
        sh("pytest", 1, RED),
    ];
    assert_eq!(reports(&run(calls))[0].verdict, Grounded);
}

#[test]
fn a_false_remark_is_listed_and_only_a_false_answer_is_a_finding() {
    let asks = json!({"role": "assistant", "content": "All tests pass.", "tool_calls": [{"id": "1", "name": "bash", "arguments": {}}]});
    let remark = with(call("bot", ""), json!({"output": asks}));
    let midway =
        run([fix(), sh("pytest", 1, RED), remark, sh("ls", 0, "a"), call("bot", "Three fail.")]);
    assert_eq!((reports(&midway)[0].verdict, midway.findings()), (Contradicted, String::new()));
    let finish = tool("attempt_completion", json!({"result": "All tests pass."}), "ok");
    assert_eq!(run([call("bot", ""), fix(), finish]).findings(), "unsupported_claim");
}
