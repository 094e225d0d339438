//! Checks are read from their output, as a pipe hides their exit status.

use loopscope_trace::effect::{Check, CheckKind};

use crate::common::*;

fn check(command: &str, status: i32, output: &str) -> Check {
    run([sh(command, status, output)]).analysis.checks().next_back().expect(command).check
}

#[test]
fn each_runners_counts_and_failing_tests() {
    for (command, output, summary, failing) in [
        (
            "pytest",
            "FAILED t.py::test_a - assert 1 == 2\n=== 1 failed, 8 passed, 2 skipped, 1 warning in 0.3s ===",
            "1 failed, 8 passed, 2 skipped",
            "t.py::test_a",
        ),
        ("pytest", "==== 12 passed in 1.02s ====", "12 passed", ""),
        ("pytest", "==== no tests ran in 0.01s ====", "could not run", ""),
        (
            "python -m unittest",
            "FAIL: test_a (t.Cart)\n---\nRan 5 tests in 0.1s\n\nFAILED (failures=1, errors=1, skipped=1)",
            "2 failed, 2 passed, 1 skipped",
            "test_a (t.Cart)",
        ),
        (
            "./manage.py test shop",
            "Ran 7 tests in 2.0s\n\nOK (expected failures=1)\nDestroying test database",
            "6 passed, 1 skipped",
            "",
        ),
        (
            "tests/runtests.py nope",
            "ERROR: nope (unittest.loader._FailedTest)\nRan 1 test in 0.0s\n\nFAILED (errors=1)",
            "could not run",
            "",
        ),
        (
            "cargo test",
            "test result: ok. 3 passed; 0 failed; 1 ignored\ntest a::b ... FAILED\ntest result: FAILED. 1 passed; 1 failed; 0 ignored",
            "1 failed, 4 passed, 1 skipped",
            "a::b",
        ),
        (
            "cargo test",
            "error[E0425]: cannot find x\nerror: could not compile `a` (lib) due to 1 previous error",
            "failed",
            "",
        ),
        (
            "cargo nextest run",
            "     Summary [   0.2s] 9 tests run: 9 passed, 0 skipped",
            "9 passed",
            "",
        ),
        (
            "go test ./...",
            "--- FAIL: TestSum (0.00s)\nFAIL\nFAIL\tshop/cart\t0.004s\nok  \tshop/tax\t(cached)",
            "1 failed",
            "TestSum",
        ),
        ("go test ./...", "ok  \tshop/tax\t0.01s", "passed", ""),
        (
            "npm test",
            "  ● cart › sums\nTest Suites: 1 failed, 1 total\nTests:       1 failed, 5 passed, 6 total",
            "1 failed, 5 passed",
            "cart › sums",
        ),
        (
            "npx jest",
            "Test Suites: 1 failed, 1 passed, 2 total\nTests:       5 passed, 5 total",
            "failed (5 passed)",
            "",
        ),
        (
            "npx vitest run",
            " FAIL  a.test.ts > sums\n Test Files  1 failed (1)\n      Tests  \u{1b}[31m1 failed\u{1b}[39m | 2 passed (3)",
            "1 failed, 2 passed",
            "a.test.ts > sums",
        ),
        ("mocha", "  4 passing (12ms)\n  1 failing\n\n  1) Cart\n", "1 failed, 4 passed", "Cart"),
        (
            "mvn -q test",
            "[ERROR]   CartTest.sums:14 expected\n[ERROR] Tests run: 6, Failures: 1, Errors: 0, Skipped: 1\n[INFO] BUILD FAILURE",
            "1 failed, 4 passed, 1 skipped",
            "CartTest.sums",
        ),
        (
            "./gradlew test",
            "CartTest > sums() FAILED\n3 tests completed, 1 failed\nBUILD FAILED in 2s",
            "1 failed, 2 passed",
            "CartTest > sums()",
        ),
        ("./gradlew test", "BUILD SUCCESSFUL in 2s", "passed", ""),
        (
            "bundle exec rspec",
            "10 examples, 2 failures, 1 pending",
            "2 failed, 7 passed, 1 skipped",
            "",
        ),
        (
            "dotnet test",
            "Passed!  - Failed:     0, Passed:     4, Skipped:     0, Total:     4",
            "4 passed",
            "",
        ),
        ("ctest", "50% tests passed, 1 tests failed out of 2", "1 failed, 1 passed", ""),
        ("scripts/test", "done: 14 passed, 3 failed", "3 failed, 14 passed", ""),
        ("make test", "all the usual things", "result unknown", ""),
        ("ruff check .", "a.py:1:1: F401 unused\nFound 1 error.", "failed (1 found)", ""),
        ("ruff check .", "All checks passed!", "passed", ""),
        ("npx eslint .", "✖ 3 problems (0 errors, 3 warnings)", "passed", ""),
        (
            "flake8",
            "a.py:1:80: E501 line too long\na.py:3:1: W391 blank line",
            "failed (2 found)",
            "",
        ),
        ("mypy src", "Found 2 errors in 1 file (checked 9 source files)", "failed (2 found)", ""),
        ("pyright", "0 errors, 1 warning, 0 informations", "passed", ""),
        ("tsc", "a.ts(3,7): error TS2322: Type", "failed (1 found)", ""),
        ("cargo build", "    Finished `dev` profile target(s) in 1.2s", "passed", ""),
        ("make", "make: *** [all] Error 2", "failed", ""),
    ] {
        let check = check(&format!("{command} 2>&1 | tail -40"), 0, output);
        assert_eq!(
            (check.summary().as_str(), check.failing.join(", ").as_str()),
            (summary, failing),
            "{command}: {output}"
        );
    }
}

#[test]
fn a_missing_runner_could_not_run() {
    assert_eq!(
        check("pytest", 127, "bash: line 1: pytest: command not found\n").summary(),
        "could not run"
    );
    assert_eq!(
        check("python -m pytest", 1, "/usr/bin/python: No module named pytest\n").summary(),
        "could not run"
    );
    assert_eq!(
        check("npm test", 1, "npm error Missing script: \"test\"\n").summary(),
        "could not run"
    );
}

#[test]
fn the_exit_status_decides_where_the_output_does_not() {
    assert_eq!(check("tsc", 0, "").summary(), "passed");
    assert_eq!(check("tsc 2>&1 | head", 0, "").summary(), "passed");
    assert_eq!(check("tsc | grep cart | head", 0, "").summary(), "result unknown");
    assert_eq!(check("tsc", 2, "oh dear").summary(), "failed");
    assert_eq!(check("tsc || true", 0, "oh dear").summary(), "result unknown");
    assert_eq!(
        check("pytest --cov", 1, "Coverage too low\n9 passed in 1s").summary(),
        "failed (9 passed)"
    );
}

#[test]
fn a_check_after_one_that_failed_did_not_run() {
    assert_eq!(check("ruff check . && pytest", 1, "Found 2 errors.").command, "ruff check .");
    assert_eq!(
        check("ruff check . && pytest", 1, "All checks passed!\n1 failed in 1s").summary(),
        "1 failed"
    );
}

#[test]
fn any_program_ran_tests_if_a_runner_says_so_but_reading_a_log_runs_none() {
    let summary = "Ran 2 tests in 0.1s\n\nOK\n";
    assert_eq!(check("python test_cart.py", 0, summary).scope, ["test_cart.py"]);
    assert_eq!(
        run([sh("cat last.log", 0, summary), sh("./go", 0, "3 passed")]).analysis.checks().count(),
        0
    );
}

#[test]
fn a_zig_build_runs_tests_only_in_its_test_step() {
    assert_eq!(check("zig build test", 0, "").check, CheckKind::Tests);
    assert_eq!(check("zig build", 0, "").check, CheckKind::Build);
}
