use loopscope_provenance::{Claim, Subject, Verdict};
use serde_json::{Value, json};

use super::reply;
use crate::common::{call, edit, run, say, tool};

const NOTICE: &str = "The harbour library reopens after the roof repair. Members may borrow \
    telescopes from the front desk. The reading room does not allow food. The basement archive \
    holds maps of the old shipyards.";

fn doubtful(lines: impl IntoIterator<Item = Value>) -> Vec<Claim> {
    run(lines).claims().into_iter().filter(|it| it.verdict == Verdict::Doubtful).collect()
}

fn fetched(result: &Value) -> [Value; 2] {
    [say("user", "Look it up."), tool("search", json!({}), result.clone())]
}

fn doubts(result: &Value, answer: &str) -> Vec<Claim> {
    doubtful(fetched(result).into_iter().chain([reply("bot", &["Look it up."], answer)]))
}

/// Each answer with the evidence against it, or with "" if it is fine.
fn check(result: Value, cases: &[(&str, &str)]) {
    let evidence = |claim: &Claim| claim.evidence.as_ref().unwrap().quote.sentence();
    let found = |answer| doubts(&result, answer).iter().map(evidence).collect::<String>();
    let found: Vec<_> = cases.iter().map(|(answer, _)| (*answer, found(answer))).collect();
    assert_eq!(found.iter().map(|(a, b)| (*a, b.as_str())).collect::<Vec<_>>(), cases);
}

#[test]
fn a_value_of_another_record_is_doubtful() {
    check(
        json!([
            {"train": "IC204", "leaves": "08:15:00", "seats": 12, "fare": {"second": 64}},
            {"train": "IC310", "leaves": "21:30:00", "seats": 40, "fare": {"second": 89}},
        ]),
        &[
            ("Train IC204 costs $89.", "fare.second: 89"),
            ("Train IC204 leaves at 9:30 PM.", "leaves: 21:30:00"),
            ("Train IC204 has 40 seats.", "seats: 40"),
            ("**Train IC310**\n- Fare: $64", "fare.second: 64"),
            ("IC204的票价是89元。", "fare.second: 89"),
            ("Train IC310 leaves at 9:30 PM with a fare of $89.", ""),
            ("The fare of train IC204 is $64, and that of IC310 is $89.", ""),
            ("Train IC204 has a fare less than $89.", ""),
        ],
    );
    check(
        json!([{"name": "Larch Lodge", "price": 120}, {"name": "Quay Inn", "price": 95}]),
        &[("The price of Quay Inn is $120.", "price: 120"), ("The price of Quay Inn is $95.", "")],
    );
}

#[test]
fn a_value_of_another_row_of_text_is_doubtful() {
    let (wrong, right) = ("Train IC204 costs $89.", "Train IC204 costs $64.");
    for (text, row) in [
        ("IC204: costs $64\nIC310: costs $89", "IC310: costs $89"),
        ("train,costs\nIC204,$64\nIC310,$89", "IC310,$89"),
        ("Train IC204\n  costs: $64\n\nTrain IC310\n  costs: $89", "costs: $89"),
    ] {
        check(json!(text), &[(wrong, row), (right, "")]);
    }
    check(
        json!("| Inn | Price |\n|---|---|\n| Larch Lodge | $120 |\n| Quay Inn | $95 |"),
        &[
            ("The price of Larch Lodge is $95.", "| Quay Inn | $95 |"),
            ("The price of Quay Inn is $95.", ""),
        ],
    );
}

#[test]
fn a_false_or_a_null_is_not_a_yes() {
    check(
        json!({"room": "double", "is_refundable": false, "sauna": null, "freeBreakfast": true, "error": null}),
        &[
            ("The double room is refundable.", "is_refundable: false"),
            ("The double room has a sauna.", "sauna: null"),
            ("The double room has no free breakfast.", "freeBreakfast: true"),
            ("The double room is not refundable, but has free breakfast.", ""),
            ("The double room is non-refundable.", ""),
            ("There is no information on a sauna in the double room.", ""),
        ],
    );
    check(
        json!({"房型": "双人间", "退款": false, "早餐": true}),
        &[("双人间支持退款。", "退款: false"), ("双人间不支持退款，有早餐。", "")],
    );
}

#[test]
fn a_field_is_read_in_the_record_that_is_named() {
    check(
        json!([{"plan": "P100", "roaming": true}, {"plan": "P200", "roaming": false}]),
        &[("Plan P200 has roaming.", "roaming: false"), ("Plan P100 has roaming.", "")],
    );
}

#[test]
fn times_belong_to_their_days() {
    check(
        json!({"pool": {"open": {"mon": "7:00-20:00", "tue": "7:00-20:00", "wed": "9:00-20:00"}}}),
        &[
            ("The pool is open Monday to Wednesday from 7 am to 8 pm.", "open.wed: 9:00-20:00"),
            ("游泳池周一至周三7点到20点开放。", "open.wed: 9:00-20:00"),
            ("The pool is open from 9 am to 8 pm on Wed.", ""),
        ],
    );
}

#[test]
fn a_negation_that_is_added_or_dropped_is_doubtful() {
    check(
        json!(NOTICE),
        &[
            (
                "Members may not borrow telescopes.",
                "Members may borrow telescopes from the front desk.",
            ),
            ("The reading room allows food.", "The reading room does not allow food."),
            ("Food is not allowed in the reading room.", ""),
        ],
    );
    check(
        json!("阅览室不允许饮食。会员可以借用望远镜。"),
        &[("阅览室允许饮食。", "阅览室不允许饮食。"), ("会员可以借用望远镜。", "")],
    );
}

const EMBROIDERED: &str = "The harbour library reopens after a roof repair. Members may borrow \
    telescopes. The archive hosts evening concerts, including jazz quartets and choirs.";

#[test]
fn what_nothing_covers_is_shown_with_the_nearest_passage() {
    let [claim] = &doubts(&json!(NOTICE), EMBROIDERED)[..] else { panic!("one doubt") };
    assert_eq!(claim.uncovered, ["hosts", "evening", "concerts", "jazz", "quartets", "choirs"]);
    assert!(claim.evidence.as_ref().unwrap().quote.holds("basement archive"));
    assert!(claim.flagged().is_none());

    let notice =
        json!("港口图书馆在屋顶维修后重新开放。会员可以借用望远镜。地下档案室收藏旧船厂的地图。");
    let answer = "港口图书馆重新开放，会员可以借用望远镜。档案室举办晚间音乐会，包括爵士四重奏和合唱团演出。";
    let [claim] = &doubts(&notice, answer)[..] else { panic!("one doubt") };
    assert!(claim.uncovered.concat().contains("晚间音乐"), "{:?}", claim.uncovered);
}

#[test]
fn hand_overs_summaries_and_state_are_reports_too() {
    for report in [
        say("scout", EMBROIDERED),
        json!({"type": "state_write", "agent": "scout", "key": "notes", "value": EMBROIDERED}),
        json!({"type": "compaction", "agent": "scout", "summary": EMBROIDERED}),
    ] {
        let asked = reply("scout", &["Look it up."], "");
        let lines = [asked].into_iter().chain(fetched(&json!(NOTICE))).chain([report.clone()]);
        assert_eq!(doubtful(lines).len(), 1, "{report}");
    }
}

#[test]
fn a_retold_statement_is_one_claim_with_a_chain() {
    let told = [reply("scout", &["Look it up."], EMBROIDERED), say("writer", EMBROIDERED)];
    let run = run(fetched(&json!(NOTICE)).into_iter().chain(told));
    let claims = run.provenance().claims(10);
    assert_eq!((claims.counts.doubtful, claims.claims[0].reach.other_agents), (1, 1));
    assert!(run.provenance().chain(&Subject::Claim(claims.claims[0].id.clone())).is_some());
}

#[test]
fn working_talk_own_work_and_partial_records_are_left_alone() {
    let after =
        |lines: Vec<Value>| doubtful(fetched(&json!(NOTICE)).into_iter().chain(lines)).len();
    let answer = |text| reply("bot", &["Look it up."], text);
    assert_eq!(after(vec![answer(EMBROIDERED), tool("search", json!({"page": 2}), "none")]), 0);
    assert_eq!(after(vec![edit("site.py", "a", "b"), answer(EMBROIDERED)]), 0);
    assert_eq!(after(vec![answer("Gulls wheel over grey water. Lanterns sway on wet ropes.")]), 0);
    // Without the writer's input, only what a source denies can be told.
    assert_eq!(after(vec![call("bot", EMBROIDERED)]), 0);
    assert_eq!(after(vec![call("bot", "The reading room allows food.")]), 1);
}

#[test]
fn saying_that_a_demand_is_not_met_denies_no_fact() {
    let doubts =
        |told: &str, answer: &str| doubtful([say("user", told), call("bot", answer)]).len();
    let unsigned = "The invoice has no signature.";
    assert_eq!(doubts("The invoice has a signature.", unsigned), 1);
    assert_eq!(doubts("Accept an invoice that has a signature.", unsigned), 0);
    assert_eq!(doubts("The invoice must have a signature.", unsigned), 0);
    assert_eq!(doubts("Make sure that the backup job runs.", "The backup job does not run."), 0);
    assert_eq!(doubts("Restart the server.", "The server was not restarted."), 0);
}

#[test]
fn a_field_is_outdated_by_a_later_action() {
    let lines = fetched(&json!({"order": "open", "insured": false})).into_iter().chain([
        tool("update_order", json!({"cover": 1}), "ok"),
        reply("bot", &["Look it up."], "The open order is insured."),
    ]);
    assert_eq!(doubtful(lines), []);
}

proptest::proptest! {
    #[test]
    fn any_answer_is_checked_without_a_panic(
        answer in "(not |monday|to |周一|至|9:30|7 pm|8点半|wifi|A100|\\$5|İ|é|退款|[ ,.，\n-]){0,24}",
    ) {
        let result = json!([{"id": "A100", "wifi": false, "退款": null, "mon": "9:30-19:00"}, {"id": "A200", "n": 5}]);
        for claim in doubts(&result, &answer) {
            proptest::prop_assert!(answer.contains(&claim.text));
        }
    }
}
