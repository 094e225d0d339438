//! The worked example that comes with the test data.

use crate::common::read;

#[test]
#[ignore = "needs LOOPSCOPE_TEST_DATA"]
fn the_worked_example_gives_its_tables() {
    let data = std::env::var_os("LOOPSCOPE_TEST_DATA").expect("LOOPSCOPE_TEST_DATA is not set");
    let run = read(std::path::Path::new(&data).join("examples/maker-reviewer.jsonl"));
    assert_eq!(run.each(|it| it.state_change_rate.unwrap()), [1.0, 0.5, 0.0, 0.0, 0.0]);
    assert_eq!(run.each(|it| it.keys_touched.unwrap()), [1, 2, 1, 1, 0]);
    assert_eq!(run.each(|it| it.message_overlap.unwrap()), [0.0, 4.0 / 6.0, 1.0, 0.5, 0.0]);
    assert_eq!(run.each(|it| it.escalations.unwrap()), [0, 0, 1, 1, 0]);
    assert_eq!(run.each(|it| it.totals.cost_usd.unwrap()), [0.01, 0.02, 0.03, 0.04, 0.05]);
    for (brake, stop_round, saved_usd) in [
        ("max_rounds=3", Some(3), 0.09),
        ("max_rounds=5", None, 0.0),
        ("no_progress=2", Some(4), 0.05),
        ("max_overlap=0.6", Some(3), 0.09),
        ("max_cost=0.025", Some(2), 0.12),
        ("max_escalations=1", Some(3), 0.09),
    ] {
        let what_if = run.what_if(brake);
        assert_eq!(
            (what_if.stop_round, what_if.saved_usd),
            (stop_round, Some(saved_usd)),
            "{brake}"
        );
    }
}
