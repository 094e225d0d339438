//! A round as plain text.

use std::borrow::Cow;

use loopscope_trace::{Body, Event, json};

use crate::Analysis;

/// What was said and done in a round, a paragraph to an event, for reading and for diffs.
pub fn round_text(analysis: &Analysis, events: &[Event], round: u32) -> String {
    let mut last_reply = None;
    let paragraph = |index: usize| {
        let event = events.get(index)?;
        let text: Cow<'_, str> = match &event.body {
            Body::Message(message) => json::display(&message.payload),
            Body::ModelCall(call) => match &call.output {
                // The agent never got it, so it is no part of the round.
                Some(_) if event.marks.unfinished => return None,
                Some(output) if let Some(why) = &call.error => {
                    format!("{} [{why}]", output.text()).into()
                }
                Some(output) => output.text(),
                None => format!("[failed: {}]", call.error.as_ref()?).into(),
            },
            Body::ToolCall(call) => {
                let args = json::canonical(&json::unwrapped(&call.args));
                let answer = call.answer().map(|it| format!("\n→ {}", json::display(it)));
                format!("{}({args}){}", call.tool, answer.unwrap_or_default()).into()
            }
            Body::StateWrite(write) => {
                let note = if write.rejected.is_some() { " [rejected]" } else { "" };
                format!("{} = {}{note}", write.key, json::display(&write.value)).into()
            }
            _ => return None,
        };
        let speaker = event.agent.as_deref().or(analysis.agent_of(index));
        match &event.body {
            Body::ModelCall(_) => last_reply = Some((speaker, text.clone())),
            // A message that passes a model's reply on would say it a second time.
            Body::Message(_) => {
                let is_passed_on = |(agent, reply): &mut (Option<&str>, Cow<'_, str>)| {
                    *agent == speaker
                        && !reply.trim().is_empty()
                        && (event.marks.is_reply || reply.trim() == text.trim())
                };
                if last_reply.take_if(is_passed_on).is_some() {
                    return None;
                }
            }
            _ => {}
        }
        let speaker = speaker.map(|name| format!("{name}: ")).unwrap_or_default();
        (!text.trim().is_empty()).then(|| format!("{speaker}{text}"))
    };
    analysis.events_in(round).filter_map(paragraph).collect::<Vec<_>>().join("\n\n")
}
