//! Replies that are not what they seem: cut, filtered, or written for a context that was cut.

use loopscope_models::TokenCounter;
use loopscope_trace::{Event, ModelCall};
use loopscope_wire::Reply;

use super::Journal;

/// No server's window is smaller.
const SMALLEST_WINDOW: u64 = 2048;

impl Journal {
    /// Gives a notice of anything amiss with the `reply` to `call`.
    pub(crate) fn review(&mut self, call: &Event, reply: &Reply) {
        let Some(asked) = call.model_call() else { return };
        let model = asked.model.as_deref().unwrap_or("the model");
        if let Some(why) = reply.cut_short {
            self.notice("cut_reply", format!("A reply of {model} is not whole. {why}"));
        }
        if reply.usage.input_tokens.is_some_and(|counted| seems_cut(asked, counted)) {
            self.notice(
                "context_cut",
                "The server counted far fewer tokens than were sent, so it may have cut the \
                 context. Ollama does that unless OLLAMA_CONTEXT_LENGTH is large enough.",
            );
        }
    }

    /// Marks the run's last model call as one that led to nothing, if its reply is not whole.
    /// It is then not a round, and a resumed fork asks again.
    pub(crate) fn set_aside_last_reply(&mut self) {
        let last = self.events.iter().rposition(|event| event.model_call().is_some());
        let is_spoilt = |position: &usize| {
            let (call, later) = (self.events[*position].model_call(), &self.events[*position..]);
            *position >= self.inherited()
                && call.is_some_and(|call| call.error.is_some())
                && later.iter().all(|it| it.tool_call().is_none_or(|call| call.answer().is_none()))
        };
        if let Some(position) = last.filter(is_spoilt) {
            self.amend(position, |event| (event.marks.unfinished, event.round) = (true, None));
        }
    }
}

/// Tokenizers differ, so a small shortfall counts only if it ends at a window's usual size.
fn seems_cut(call: &ModelCall, counted: u64) -> bool {
    let window = counted.max(SMALLEST_WINDOW).checked_next_power_of_two().unwrap_or(u64::MAX);
    // Ollama drops whole messages, so its count may end well below its window.
    let is_ollama = call.model.as_deref().is_some_and(|model| model.starts_with("ollama/"));
    let is_at_window = is_ollama || window - counted <= window / 100;
    // The tokenizer is slow, and the length settles most cases.
    let rough = call.input.estimated_tokens();
    if rough < window / 4 || (!is_at_window && counted > rough - rough / 3) {
        return false;
    }
    // Images and reasoning are left out, since what they count for is unknown.
    let counter = TokenCounter::default();
    let texts = call.input.messages().into_iter().map(|message| {
        let arguments = message.tool_calls.iter().map(|call| counter.text(&call.arguments));
        counter.text(&message.text()) + arguments.sum::<u64>()
    });
    let sent: u64 = texts.sum();
    sent > window && (counted < sent / 2 || (is_at_window && counted < sent - sent / 10))
}
