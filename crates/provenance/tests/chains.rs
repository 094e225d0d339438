use loopscope_provenance::LinkBasis::{Declared, DeclaredAndMatched, Matched};
use loopscope_provenance::LinkRole::{Echo, Exposure, Origin, Premise, Use};
use loopscope_provenance::{Subject, Verdict};
use serde_json::json;

use super::reply;
use crate::common::{Run, run, say, tool, with, write};

const TASK: &str = "Build a login page.";
const SPEC: &str = "The page must support WeChat login.";

fn spreading() -> Run {
    run([
        say("user", TASK),
        with(reply("pm", &[TASK], SPEC), json!({"sources": ["e0"]})),
        with(write("spec", SPEC), json!({"agent": "pm", "sources": ["e1"]})),
        reply("tester", &[TASK, SPEC], "I have nothing to add."),
        with(tool("read_state", json!({}), SPEC), json!({"agent": "tester"})),
        with(write("estimate", "two more sprints"), json!({"agent": "tester", "sources": ["e2"]})),
        json!({"type": "compaction", "agent": "tester", "summary": "A login page is under way."}),
        json!({"type": "compaction", "agent": "pm", "summary": "Login with WeChat is planned."}),
        reply("coder", &[&format!("Notes so far: {SPEC}")], "Login through wechat is ready."),
    ])
}

#[test]
fn a_chain_tells_exposure_from_use_and_declared_from_matched() {
    let chain = spreading().chain("WeChat login");
    let links: Vec<_> =
        chain.links.iter().map(|it| (it.place.index, it.role, it.basis, it.from)).collect();
    assert_eq!(
        links,
        [
            (0, Premise, Declared, None),
            (1, Origin, Matched, Some(0)),
            (2, Use, DeclaredAndMatched, Some(1)),
            (3, Exposure, Matched, Some(1)),
            (4, Echo, Matched, Some(2)),
            (5, Use, Declared, Some(2)),
            (7, Use, Matched, Some(2)),
            (8, Exposure, Matched, Some(6)),
            (8, Use, Matched, Some(7)),
        ]
    );
    assert_eq!(chain.claim.uses.iter().map(|it| it.index).collect::<Vec<_>>(), [2, 5, 7, 8]);
    assert!(chain.links.last().unwrap().is_final_answer);
}

#[test]
fn a_chain_says_what_the_writer_had_and_what_compactions_kept() {
    let chain = spreading().chain("WeChat");
    let given = chain.given.unwrap();
    assert_eq!(
        given.passages.iter().map(|it| it.quote.sentence()).collect::<Vec<_>>(),
        [TASK, "Be helpful."]
    );
    assert_eq!((given.complete, given.model_call.as_deref()), (true, Some("e1")));
    assert_eq!(
        chain.compactions.iter().map(|it| it.survived).collect::<Vec<_>>(),
        [Some(false), Some(true)]
    );
}

#[test]
fn a_state_key_leads_to_the_first_writer_of_its_value() {
    let run = spreading();
    let chain = run.provenance().chain(&Subject::Key("spec".into())).unwrap();
    assert_eq!((chain.claim.verdict, chain.claim.origin.index), (Verdict::Unsupported, 1));
    assert_eq!(run.provenance().chain(&Subject::Key("nothing".into())), None);
}

#[test]
fn the_users_own_words_lead_to_the_user() {
    let claim = spreading().chain("login page").claim;
    assert_eq!((claim.verdict, claim.origin.agent.as_deref()), (Verdict::Grounded, Some("user")));
}

#[test]
fn any_selection_can_be_traced() {
    let run = spreading();
    assert_eq!(run.chain("thing to ad").claim.origin.index, 3);
    assert_eq!(run.provenance().chain(&Subject::Text("Alipay login".into())), None);
    assert!(!run.provenance().similar("Alipay login").is_empty());
}

#[test]
fn a_quotation_is_located_only_where_it_stands() {
    let run = spreading();
    assert_eq!(
        run.provenance().locate("e1", "support  wechat").unwrap().quote.text,
        "support WeChat"
    );
    assert_eq!(run.provenance().locate("e3", "support WeChat"), None);
    assert_eq!(run.provenance().locate("e1", ""), None);
}

#[test]
fn a_message_is_given_to_those_it_is_for_however_they_are_named() {
    let was_given = |to: serde_json::Value| {
        let run = run([
            json!({"type": "message", "agent": "1", "to": to, "payload": "Look up the order."}),
            json!({"type": "message", "agent": "2", "payload": "It is ORD-77213."}),
        ]);
        !run.chain("ORD-77213").given.unwrap().passages.is_empty()
    };
    for to in [json!(null), json!("everyone"), json!("broadcast"), json!(["3", "*"]), json!(2)] {
        assert!(was_given(to.clone()), "{to}");
    }
    for to in [json!("3"), json!(3), json!([3, "4"])] {
        assert!(!was_given(to.clone()), "{to}");
    }
}
