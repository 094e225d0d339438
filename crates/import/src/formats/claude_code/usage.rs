//! What a Claude Code log says that its replies, and the whole session, used.

use loopscope_trace::{End, EndStatus, ModelCall, OutcomeBasis, SideCall, Usage, read_usage};

use super::line::{Line, Message};
use crate::borrowed::Loose;
use crate::fields::dollars;

/// Anthropic's input count excludes cached tokens, so a missing cache count means 0.
pub(super) fn of_message(message: &Message) -> Usage {
    let usage = read_usage(&message.usage);
    let none = usage.input_tokens.map(|_| 0);
    Usage {
        cache_read_tokens: usage.cache_read_tokens.or(none),
        cache_write_tokens: usage.cache_write_tokens.or(none),
        ..usage
    }
}

/// Whether the call's output count is the one from the start of its stream, which some versions
/// never replace. `message` is its latest line.
pub(super) fn is_output_partial(call: &ModelCall, message: &Message) -> bool {
    let in_text = call.output.as_ref().map_or(0, |output| output.estimated_tokens());
    message.stop_reason.is_null()
        && call.usage.output_tokens.is_some_and(|counted| counted < in_text / 2)
}

/// A call that Claude Code makes and does not log.
pub(super) fn unlogged(purpose: &str) -> SideCall {
    SideCall { purpose: purpose.into(), ..SideCall::default() }
}

/// The `result` lines of `claude --print --output-format stream-json`. Each covers its process
/// so far, and a file can hold the output of several processes.
#[derive(Default)]
pub(super) struct Results {
    before_this_process: Spend,
    latest: Spend,
}

#[derive(Clone, Default)]
struct Spend {
    usage: Usage,
    cost_usd: Option<f64>,
    /// The input tokens of the replies up to here.
    logged_input: u64,
}

impl Results {
    /// `of_main` and `of_subagents` add up the first lines of all replies so far.
    pub fn end(&mut self, line: &Line, of_main: Usage, of_subagents: Usage) -> End {
        let input = |usage: &Usage| usage.input_tokens.unwrap_or(0);
        let logged_input = input(&of_main).saturating_add(input(&of_subagents));
        let mut usage = Usage::default();
        for of_model in line.model_usage.value().as_object().into_iter().flat_map(|it| it.values())
        {
            usage += read_usage(of_model);
        }
        if input(&usage) == 0 {
            usage = read_usage(&line.usage.value());
            usage.side_calls.clear();
            // Unlike `modelUsage`, `usage` leaves subagents out.
            if input(&usage) > 0 && !of_subagents.is_unknown() {
                usage += Usage { output_partial: true, ..of_subagents };
            }
        }
        let mut end = ending(line);
        // A process that crashes reports zeros.
        if input(&usage) == 0 {
            return End { cost_usd: dollars(&line.total_cost_usd.value()), ..end };
        }
        if input(&usage) < logged_input.saturating_sub(self.before_this_process.logged_input) {
            self.before_this_process = self.latest.clone();
        }
        let Spend { usage: earlier, cost_usd: earlier_usd, .. } = self.before_this_process.clone();
        usage += earlier;
        let cost_usd =
            dollars(&line.total_cost_usd.value()).map(|it| it + earlier_usd.unwrap_or(0.0));
        (end.usage, end.cost_usd) = (usage.clone(), cost_usd);
        self.latest = Spend { usage, cost_usd, logged_input };
        end
    }
}

fn ending(line: &Line) -> End {
    let status = match line.subtype.as_str() {
        Some("error_max_turns" | "error_max_budget_usd") => EndStatus::BudgetExceeded,
        Some("success") if !matches!(line.is_error, Loose::Flag(true)) => EndStatus::Succeeded,
        _ => EndStatus::Failed,
    };
    let (reason, basis) = (line.subtype.name(), Some(OutcomeBasis::Claimed));
    End { status, reason, basis, ..End::default() }
}
