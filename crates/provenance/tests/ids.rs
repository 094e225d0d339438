use super::reply;
use crate::common::{run, say};

#[test]
fn a_name_keeps_the_id_under_which_its_review_was_stored() {
    let answer = reply("bot", &["Who signed?"], "It was approved by Emily Navigation today.");
    assert_eq!(run([say("user", "Who signed?"), answer]).claims()[0].id, "aadcf993a723");
}
