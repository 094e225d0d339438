//! The `[[forks]]` that a loop file proposes.

use loopscope_replay::Suggestion;
use loopscope_trace::json::Object;

/// A file may propose what to change. It may not grant consent or name a command.
pub(crate) fn suggestion(fields: &Object) -> Result<Suggestion, String> {
    const ALLOWED: [&str; 8] =
        ["title", "at", "model", "agent_models", "prompts", "brakes", "on_brake", "guards"];
    if let Some(unknown) = fields.keys().find(|key| !ALLOWED.contains(&key.as_str())) {
        return Err(format!("a fork has no setting `{unknown}`; it has {}", ALLOWED.join(", ")));
    }
    let mut fields = fields.clone();
    let title = fields.remove("title").and_then(|title| title.as_str().map(str::to_owned));
    let title =
        title.filter(|_| fields.contains_key("at")).ok_or("this fork lacks `title` or `at`")?;
    let request = serde_json::from_value(fields.into()).map_err(|error| error.to_string())?;
    Ok(Suggestion { title, request })
}
