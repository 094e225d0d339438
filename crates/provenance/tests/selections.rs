use loopscope_provenance::{Chain, Selection, Subject, Verdict};
use serde_json::json;

use super::reply;
use crate::common::{Run, run, say, tool};

fn selected(run: &Run, event: usize, before: &str, text: &str) -> Chain {
    let (event, text, before) = (format!("e{event}"), text.into(), before.into());
    run.provenance().chain(&Subject::Selection(Selection { event, text, before })).unwrap()
}

fn trains(answer: &str) -> Run {
    let found = json!([
        {"train": "IC204", "departure_cet": "08:15:00", "arrival_cet": "12:00:00"},
        {"train": "IC377", "sleeper": false, "fares": {"second": 61, "first": 94},
         "departure_cet": "17:05:00", "arrival_cet": "21:30:00"},
    ]);
    run([
        say("user", "Is there one after 4 PM?"),
        tool("trains", json!({}), found),
        reply("a", &[], answer),
    ])
}

#[test]
fn a_time_of_day_is_found_in_any_spelling() {
    for time in ["09:30 PM", "9:30pm", "9:30 p.m.", "21:30", "晚上9点30分", "晚上9点半"] {
        let run = trains(&format!("It gets in at {time} tonight"));
        for chain in [selected(&run, 2, "", time), run.chain(time)] {
            let claim = chain.claim;
            assert_eq!(
                (claim.verdict, &*claim.origin.quote.sentence()),
                (Verdict::Grounded, "arrival_cet: 21:30:00"),
                "{time}"
            );
        }
    }
    let run = trains("It gets in at 09:30 AM.");
    assert_eq!(selected(&run, 2, "", "09:30 AM").claim.verdict, Verdict::Unsupported);
}

#[test]
fn a_line_that_says_something_else_grounds_nothing() {
    let claim = |text: &str| selected(&trains(&format!("- **{text}**")), 2, "", text).claim;
    let right = claim("Arrival: 09:30 PM CET");
    assert_eq!((right.verdict, &*right.text), (Verdict::Grounded, "Arrival: 09:30 PM CET"));
    assert!(right.origin.quote.sentence().contains("21:30:00"));
    assert_eq!(claim("Arrival: 10:45 PM CET").verdict, Verdict::Unsupported);
    assert_eq!(claim("Arrival: 05:05 PM CET").verdict, Verdict::Doubtful);
    let run = run([
        tool("terms", json!({}), "Saver tickets are not refundable."),
        reply("a", &[], "Good news, saver tickets are refundable."),
    ]);
    assert_ne!(
        selected(&run, 1, "", "saver tickets are refundable").claim.verdict,
        Verdict::Grounded
    );
}

#[test]
fn neighbouring_fields_are_found_as_a_page_shows_them() {
    let run = trains("Done.");
    for text in [
        "\"departure_cet\": \"17:05:00\", \"arrival_cet\": \"21:30:00\"",
        "departure_cet\n17:05:00\narrival_cet\n21:30:00",
        "\"train\": \"IC377\",\n\"sleeper\": false,\n\"fares\": {\n\"second\": 61",
    ] {
        let claim = selected(&run, 1, "", text).claim;
        assert_eq!((claim.verdict, claim.origin.index, &*claim.text), (Verdict::Grounded, 1, text));
    }
    assert_eq!(
        run.chain("\"train\": \"IC204\", \"departure_cet\": \"08:15:00\"").claim.origin.index,
        1
    );
}

#[test]
fn the_users_own_sentence_is_the_users() {
    let said = "I want to change the seat on my booking.";
    let prompt = "Members may change the seat of a booking once.";
    let run = run([
        json!({"type": "model_call", "agent": "a", "output": "Hello.",
               "input": [{"role": "system", "content": prompt}]}),
        say("user", said),
    ]);
    assert_eq!(selected(&run, 1, "", said).claim.origin.index, 1);
    assert_eq!(run.chain(said).claim.origin.index, 1);
}

#[test]
fn a_version_is_found_in_a_file_name() {
    let run = run([
        tool("ls", json!({}), "static/lodash-4.17.21.min.js\nbin/ruby3.2"),
        reply("a", &[], "It has Lodash 4.17.21 and Ruby 3.2. It also has Lodash 4.17.20."),
    ]);
    for text in ["Lodash 4.17.21", "4.17.21"] {
        let claim = selected(&run, 1, "", text).claim;
        assert_eq!((claim.verdict, claim.origin.index), (Verdict::Grounded, 0), "{text}");
    }
    assert!(selected(&run, 1, "", "Lodash 4.17.20").claim.verdict.is_flagged());
}

#[test]
fn what_stands_before_tells_two_occurrences_apart() {
    let run = trains("One gets in at 9:30 PM. Another gets in at 9:30 AM.");
    assert_eq!(selected(&run, 2, "One gets in at ", "9:30").claim.verdict, Verdict::Grounded);
    assert_eq!(
        selected(&run, 2, "Another gets in at ", "9:30").claim.verdict,
        Verdict::Unsupported
    );
}

#[test]
fn a_claim_elsewhere_in_the_sentence_is_not_the_answer() {
    let run = trains("Take IC377 with voucher QX7Z4219.");
    let claim = selected(&run, 2, "", "IC377").claim;
    assert_eq!((claim.verdict, &*claim.text), (Verdict::Grounded, "IC377"));
    assert_eq!(selected(&run, 2, "", "with voucher QX7Z4219").claim.text, "QX7Z4219");
}

#[test]
fn words_that_the_event_lacks_are_not_grounded_with_the_rest() {
    let text = "departure_cet: 17:05:00\narrival_cet: 21:30:00\nfree dinner".into();
    let selection = Selection { event: "e1".into(), text, before: String::new() };
    assert_eq!(trains("Done.").provenance().chain(&Subject::Selection(selection)), None);
}

#[test]
fn a_record_is_the_tools_and_an_invention_that_comes_back_is_not() {
    let route = json!({"from": "Ghent", "to": "Lille"});
    let run = run([
        reply("a", &[], "Your voucher is QX7Z4219."),
        tool("trains", route, json!({"from": "Ghent", "to": "Lille", "note": "no QX7Z4219 here"})),
    ]);
    let record = selected(&run, 1, "", "\"from\": \"Ghent\", \"to\": \"Lille\"").claim;
    assert_eq!((record.verdict, record.origin.index), (Verdict::Grounded, 1));
    let echo = selected(&run, 1, "", "no QX7Z4219 here").claim;
    assert_eq!((echo.verdict, echo.origin.index), (Verdict::Unsupported, 0));
}
