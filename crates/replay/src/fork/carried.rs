//! What a fork's requests cannot take with them: a provider's own tools, and what it stores.

use loopscope_wire::unportable_tools;

use super::{AgentPreview, Caveat, CaveatKind, Description, ForkKind, Replay};
use crate::recorder::Exchange;

/// Ollama's window on a machine with under 24 GiB of video memory.
const OLLAMA_WINDOW: u64 = 4096;

pub(super) fn describe(replay: &Replay<'_>, description: &mut Description) {
    let mut lost_tools = Vec::new();
    let mut block = |kind, text: String| {
        let blocker = Caveat::new(kind, text);
        if !description.blockers.contains(&blocker) {
            description.blockers.push(blocker);
        }
    };
    let recording = replay.recording;
    // A trace's subagents do not run again.
    let is_trace = replay.kind == ForkKind::Trace;
    let calls = if is_trace { replay.fork.repeated_calls(false) } else { recording.rest.clone() };
    let mut last_tools = None;
    for index in calls {
        let Some(call) = recording.events[index].model_call() else { continue };
        let exchange = Exchange::of(&recording.events[index]).filter(|_| !is_trace);
        if exchange.as_ref().is_some_and(|it| it.in_older_conversation) {
            let text = "the program adds to a stored conversation that began before it was \
                        recorded, and a fork would change that; fork the trace alone (--trace-only)";
            block(CaveatKind::PartialContext, text.into());
        }
        let chosen =
            replay.changes.model_for(recording.agent(index)).and_then(|it| it.as_ref().ok());
        let home = || home_of(replay, index, exchange.as_ref());
        let elsewhere = chosen.filter(|model| home().is_some_and(|it| it != model.provider.name));
        // An older recording may lack context that the recorder can now follow.
        let is_known = exchange.as_ref().is_some_and(|it| it.provider.is_some());
        if let Some(model) = elsewhere.filter(|_| call.input_partial && is_known) {
            let text = format!(
                "part of the context is stored at the program's provider, so {model} cannot get it; \
                 choose a model of the same provider, or fork the trace alone (--trace-only)"
            );
            block(CaveatKind::PartialContext, text);
        }
        if let Some(tools) = call.tools.as_ref().filter(|_| is_trace || elsewhere.is_some())
            && last_tools.replace(tools.hash()) != Some(tools.hash())
        {
            lost_tools.extend(unportable_tools(tools));
        }
    }
    lost_tools.sort();
    lost_tools.dedup();
    let names = lost_tools.join(", ");
    if !lost_tools.is_empty() && replay.request.drop_tools == Some(true) {
        let text = format!("The model is not offered these tools, which the parent had: {names}.");
        description.caveats.push(Caveat::new(CaveatKind::DroppedTools, text));
    } else if !lost_tools.is_empty() {
        let instead = if is_trace { "" } else { "choose a model of the same provider, or " };
        let text = format!(
            "this fork cannot offer the provider's own tools ({names}); {instead}go on without them (--drop-tools)"
        );
        block(CaveatKind::DroppedTools, text);
    }
    description.caveats.extend(description.agents.iter().filter_map(small_window));
}

/// The provider that the program addressed in the call at `index`.
fn home_of(replay: &Replay<'_>, index: usize, exchange: Option<&Exchange>) -> Option<String> {
    match exchange {
        Some(Exchange { provider: Some(provider), .. }) => Some(provider.clone()),
        Some(older) => Some(older.api.name.replace("responses", "openai")),
        None => {
            let model = replay.fork.resources.providers.resolve(replay.fork.recorded_model(index)?);
            Some(model.ok()?.provider.name)
        }
    }
}

fn small_window(agent: &AgentPreview) -> Option<Caveat> {
    let model = agent.model.as_ref().filter(|model| model.starts_with("ollama/"))?;
    let text = format!(
        "The context of {} has about {} tokens. Ollama cuts what does not fit its window, which may be \
         only {OLLAMA_WINDOW}: raise OLLAMA_CONTEXT_LENGTH for its server before you ask {model}.",
        agent.agent, agent.context_tokens
    );
    let is_at_risk = agent.context_window.is_none() && agent.context_tokens > OLLAMA_WINDOW;
    is_at_risk.then(|| Caveat::new(CaveatKind::DoesNotFit, text))
}
