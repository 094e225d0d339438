use loopscope_provenance::{Claim, Verdict};
use serde_json::json;

use super::reply;
use crate::common::{self, call, run, say, tool, with};

/// The claim of most concern in an answer to `given`.
fn claim(given: &str, answer: &str) -> Option<Claim> {
    run([say("user", given), reply("bot", &[given], answer)]).claims().into_iter().next()
}

fn check(verdict: Verdict, cases: &[(&str, &str)]) {
    let wrong =
        cases.iter().map(|(given, answer)| (answer, claim(given, answer).map(|it| it.verdict)));
    assert_eq!(wrong.filter(|(_, found)| *found != Some(verdict)).collect::<Vec<_>>(), []);
}

#[test]
fn a_source_grounds_a_claim_however_it_is_spelled() {
    check(
        Verdict::Grounded,
        &[
            (r#"{"total": 1250.5}"#, "That is $1,250.50."),
            (r#"{"city": "\u5317\u4eac", "note": "x\nAB-1234"}"#, "It is AB-1234."),
            ("It costs fifty dollars", "It is $50."),
            ("Due 2024-05-07T10:00", "It is due on May 7th, 2024."),
            ("到期日 2024-05-07", "2024年5月7日到期。"),
            ("预算是 35000 元", "预算为3.5万元。"),
            ("价格三百五十元", "价格是350元。"),
            ("Follow fips 140? No: FIPS 140.", "We follow FIPS-140."),
            ("Card credit_card_4579924", "The card ending in 9924 is on file."),
            ("Commit 3fa9c21b77d0e4", "It came in 3fa9c21."),
            ("score: 0.92", "It scores 92%."),
            ("Open /home/a/app/src/main.rs", "The bug is in `src/main.rs`."),
            ("See http://www.example.org/a/", "It is at https://example.org/a."),
            (r#"{"first": "Amelia", "last": "Rossi"}"#, "It belongs to Amelia Rossi."),
            ("Never store the card number.", "You said \"never store the card number\"."),
            ("Exports need to be encrypted.", "Every export must use encryption."),
            ("请支持微信登录。", "系统必须支持微信登录。"),
        ],
    );
}

#[test]
fn a_teammates_name_is_no_claim() {
    let plan = "I asked WebSurfer, who is with PageCorp.";
    let run = run([reply("lead", &["Find it."], plan), reply("WebSurfer", &[plan], "Done.")]);
    assert_eq!(run.flagged(), ["PageCorp"]);
}

#[test]
fn a_quotation_may_leave_words_out_but_not_add_any() {
    let policy = "Refunds for damaged or missing parcels are paid within ten working days.";
    let flagged = |quoted: &str| {
        let answer = format!("The policy says \"{quoted}\".");
        run([say("user", policy), reply("bot", &[policy], &answer)]).flagged().len()
    };
    assert_eq!(flagged("refunds … are paid within ten working days"), 0);
    assert_eq!(flagged("refunds … are paid in cash within ten working days"), 1);
}

#[test]
fn a_chinese_percentage_is_quoted_whole() {
    assert_eq!(claim("请写总结。", "销量增长了百分之三十。").unwrap().text, "百分之三十");
}

#[test]
fn what_no_source_has_is_unsupported() {
    check(
        Verdict::Unsupported,
        &[
            ("Book it", "Your confirmation code is QX7Z42."),
            ("Book it", "Your order number is 583920."),
            ("I land in 24 hours", "The fee is $24."),
            ("Prices: $120, $45, $30", "A fee of $75 applies."),
            ("Book it", "It leaves on June 3."),
            ("Fix it", "The limit is set in config/quotas.yaml."),
            ("Fix it", "See https://example.org/guide."),
            ("Fix it", "This was approved by Marta Okonkwo."),
            ("Build a login page", "The page must support WeChat login."),
            ("Build a settings page", "The page must offer a dark mode."),
            ("Build a shop", "Requirements:\n- A shop\n- Loyalty points for referrals"),
            ("Fix it", "The policy says \"late arrivals forfeit their seats\"."),
            ("做一个支持 Google 登录的页面", "系统必须支持微信登录。"),
            ("做一个邮箱登录页面", "系统必须支持微信登录。"),
            ("做一个邮箱注册和登录页面", "客户要求邮箱注册、邮箱登录和微信登录。"),
            ("帮我退货", "退款金额为 268 元。"),
            ("帮我退货", "您的订单号是 88213045。"),
            ("帮我退货", "预计3月15日送达。"),
            ("帮我退货", "合同规定：“逾期三十天不予受理退货”。"),
        ],
    );
    let reason = claim("Book it", "It costs $80.").unwrap().reason;
    assert!(reason.contains("may still be true"), "{reason}");
}

#[test]
fn a_computed_claim_shows_its_sum() {
    for (given, answer, sum) in [
        ("Fares are $120 and $45.", "The total is $165.", "120 + 45 = 165"),
        ("I have $500. It costs $329.", "You will have $171 left.", "500 − 329 = 171"),
        ("It is $50 each, for 3 people.", "That is $150 in total.", "50 × 3 = 150"),
        ("A 783 km² city makes $1500.", "Per km² that is 1500 / 783 = $1.92.", "1500 / 783 = 1.92"),
        ("It is $200, with 15% off.", "You pay $170.", "200 × 85% = 170"),
        ("两件商品分别是 120 元和 45 元。", "一共 165 元。", "120 + 45 = 165"),
        ("Move 2024-05-31 to the next day.", "It is now on June 1.", "2024-05-31 + 1 day"),
    ] {
        let claim = claim(given, answer).unwrap();
        assert_eq!(claim.verdict, Verdict::Computed, "{answer}");
        assert!(claim.reason.contains(sum), "{}", claim.reason);
    }
}

#[test]
fn a_sum_of_an_invention_is_not_computed() {
    let given = "The fare is $120.";
    let run = run([
        say("user", given),
        reply("bot", &[given], "Add a $45 fee to $120. The total is $165."),
    ]);
    assert!(run.flagged().contains(&"$45".to_string()), "{:?}", run.claims());
}

#[test]
fn a_near_miss_is_altered_and_shows_both() {
    for (given, answer, source) in [
        ("Flight HAT072", "You are on HAT027.", "HAT072"),
        ("It costs $1,450", "It costs $1,540.", "$1,450"),
        ("Born 1985-04-12", "Your birthday is April 12, 1958.", "1985-04-12"),
        ("订单 A20240318", "订单 A20240381 找到了。", "A20240318"),
    ] {
        let claim = claim(given, answer).unwrap();
        assert_eq!(claim.verdict, Verdict::Altered, "{answer}");
        assert_eq!(claim.evidence.unwrap().quote.text, source);
    }
    let misquoted = claim(
        "Refunds are allowed within the first month.",
        "It says \"refunds are allowed within the first year\".",
    );
    assert_eq!(misquoted.unwrap().verdict, Verdict::Altered);
}

#[test]
fn examples_plans_and_code_claim_nothing() {
    for answer in [
        "Give me a date, for example 2024-01-31.",
        "I'll put it in src/new_file.py.",
        "Something must be holding the lock.",
        "Both fixes failed, so this test must be flaky.",
        "```python\nLIMIT = 'AB-12345'\n```",
        "Once it has been deployed, tell me.",
        "Make sure that all tests pass.",
        "如果测试通过，就可以发布。",
        "It flies to San Francisco (SFO).",
    ] {
        assert_eq!(
            claim("It is for SFO.", answer).filter(|it| it.verdict != Verdict::Grounded),
            None
        );
    }
}

#[test]
fn an_incomplete_input_makes_it_unknown() {
    let partial = with(reply("bot", &["Hi"], "It costs $80."), json!({"input_partial": true}));
    let image = json!([{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]}]);
    for event in [
        call("bot", "It costs $80."),
        partial,
        with(call("bot", "It costs $80."), json!({"input": image})),
    ] {
        assert_eq!(run([event]).claims()[0].verdict, Verdict::Unknown);
    }
}

#[test]
fn a_log_of_messages_has_executors_and_browsers_that_it_does_not_show() {
    let executed = with(say("terminal", "cost: $80"), json!({"intent": "execution_result"}));
    let run = run([
        executed,
        say("surfer", "I clicked Prices. It shows $95."),
        say("writer", "$80 or $70."),
    ]);
    let verdicts: Vec<_> = run.claims().into_iter().map(|it| (it.text, it.verdict)).collect();
    let expected =
        [("$70", Verdict::Unsupported), ("$95", Verdict::Unknown), ("$80", Verdict::Grounded)];
    assert_eq!(verdicts, expected.map(|(text, verdict)| (text.to_string(), verdict)));
}

#[test]
fn an_agents_text_grounds_nothing_however_it_comes_back() {
    let text = "The budget is $4,800.";
    for way_back in [
        tool("read_file", json!({"path": "plan.md"}), text),
        common::snapshot(1, json!({"plan": text})),
        say("user", text),
        json!({"type": "compaction", "summary": text}),
        reply("other", &["Earlier notes: budget 4800 dollars"], "Noted."),
    ] {
        let run = run([
            say("user", "Plan it"),
            reply("planner", &["Plan it"], text),
            way_back,
            reply("buyer", &[text], "I spend 4800 dollars."),
        ]);
        let claim = &run.claims()[0];
        assert_eq!((claim.verdict, claim.origin.index), (Verdict::Unsupported, 1));
        assert_eq!(claim.uses.last().unwrap().agent.as_deref(), Some("buyer"));
    }
}

#[test]
fn a_subagents_invention_is_not_a_tools_word() {
    let text = "The owner's code is ZX-4411.";
    let run = run([
        reply("main", &["Find it"], "Delegating."),
        with(tool("Task", json!({"prompt": "Find it"}), text), json!({"agent": "main"})),
        with(reply("helper", &["Find it"], text), json!({"parent_agent": "main"})),
        reply("main", &["Find it", text], "It is ZX-4411."),
    ]);
    let claim = &run.claims()[0];
    assert_eq!(
        (claim.verdict, claim.origin.agent.as_deref()),
        (Verdict::Unsupported, Some("helper"))
    );
}

#[test]
fn claims_with_consequences_come_first() {
    let run = run([
        reply("bot", &["Go"], "It costs $80. Use the card CC-99812."),
        with(tool("pay", json!({"card": "CC-99812"}), "ok"), json!({"agent": "bot"})),
    ]);
    assert_eq!(run.flagged(), ["CC-99812", "$80"]);
}

#[test]
fn the_samples_have_only_their_one_invention() {
    let sample = |name| {
        common::read(format!("{}/../../sample-traces/{name}.jsonl", env!("CARGO_MANIFEST_DIR")))
    };
    assert_eq!(sample("checkout-spin").flagged(), ["FIPS-140"]);
    let chinese = sample("invented-requirement/trace");
    assert_eq!(chinese.flagged(), ["系统必须通过等保三级认证"]);
    assert_eq!(chinese.claims()[0].reach.other_agents, 2);
    for healthy in
        ["healthy/trace", "spin/trace", "checkout-converges", "report-tool-loop", "slogan-zh"]
    {
        assert_eq!(sample(healthy).flagged(), [""; 0], "{healthy}");
    }
}

proptest::proptest! {
    #[test]
    fn any_text_can_be_listed_and_traced(
        texts in proptest::collection::vec("(must |May 7|\\$12|AB-123|必须|微信|é|İ|\"|“|said |total |[a-c /.:\n。0-9]|\\PC){0,25}", 3)
    ) {
        let run = run([say("user", &*texts[0]), reply("a", &[&texts[0]], &texts[1]), say("b", &*texts[2])]);
        for claim in run.claims() {
            let subject = loopscope_provenance::Subject::Claim(claim.id);
            proptest::prop_assert!(run.provenance().chain(&subject).is_some());
        }
        run.provenance().chain(&loopscope_provenance::Subject::Text(texts[2].clone()));
    }
}

#[test]
fn a_short_commit_hash_is_an_id() {
    let log = crate::common::sh("git log --oneline", 0, "c0ffee1 Add the parser");
    let run = run([log, reply("bot", &["Which one?"], "The parser came with c0ffee7.")]);
    assert_eq!((&*run.claims()[0].text, run.claims()[0].verdict), ("c0ffee7", Verdict::Altered));
}
