//! A fork's preview in words.

use loopscope_studio::{Estimate, ForkKind, ForkPreview};
use serde_json::Value;

use crate::show;

pub fn text(preview: &ForkPreview) -> String {
    let point = match (&preview.at_event, preview.at) {
        (Some(event), _) => format!("before the event {event}"),
        (None, 0) => "from the start".into(),
        (None, at) => format!("after round {at}"),
    };
    let mut lines = vec![format!("Fork {point}. {}", preview.summary)];
    lines.extend(
        preview
            .command
            .iter()
            .flat_map(|it| it.lines())
            .map(|command| format!("  Command:   {command}")),
    );
    let models = preview
        .agents
        .iter()
        .map(|it| format!("{} on {}", it.agent, it.model.as_deref().unwrap_or("an unknown model")));
    lines.push(format!("  Agents:    {}", show::line(&models.collect::<Vec<_>>().join(", "), 300)));
    let Estimate { model_calls, input_tokens, output_tokens, .. } = preview.estimate;
    lines.push(format!(
        "  Estimate:  {} for {} and {} tokens, if it goes as the parent did",
        price(&preview.estimate),
        show::count(model_calls as usize, "call"),
        input_tokens + output_tokens
    ));
    let limits = &preview.limits;
    let cost = limits
        .new_cost_usd
        .map(|usd| format!(" or {}", show::dollars(Some(usd))))
        .unwrap_or_default();
    lines.push(format!(
        "  Stops at:  round {}, {} new tokens{cost}",
        limits.max_rounds, limits.new_tokens
    ));
    let brakes: Vec<_> = preview
        .brakes
        .iter()
        .map(|(key, value)| format!("{key}={}", loopscope_trace::json::display(value)))
        .collect();
    let action = preview.on_brake.to_string().replace('_', "-");
    lines.extend(
        (!brakes.is_empty()).then(|| format!("  Brakes:    {}, then {action}", brakes.join(" "))),
    );
    let guards =
        preview.guards.iter().filter(|guard| guard.is_on()).map(|guard| match &guard.value {
            Value::Bool(true) => guard.key.clone(),
            value => format!("{}={}", guard.key, loopscope_trace::json::display(value)),
        });
    let guards: Vec<_> = guards.collect();
    lines.extend((!guards.is_empty()).then(|| format!("  Guards:    {}", guards.join(" "))));
    lines.extend(preview.caveats.iter().map(|caveat| format!("- {}", caveat.text)));
    if let Some(agent) = preview.native_agent.as_ref().filter(|_| preview.kind == ForkKind::Trace) {
        lines.push(format!(
            "With --native, {agent} itself goes on from here, and its tools really run."
        ));
    }
    lines.join("\n")
}

pub fn blockers(preview: &ForkPreview) -> String {
    preview.blockers.iter().map(|blocker| format!("\nIt cannot start: {}", blocker.text)).collect()
}

pub fn price(estimate: &Estimate) -> String {
    show::estimate(estimate.cost_usd, estimate.cache_saving_usd, estimate.is_partial)
}
