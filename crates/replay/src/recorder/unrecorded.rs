//! Services whose calls never reach the recorder, told by the variables that a program is given.

use std::collections::BTreeMap;
use std::path::Path;

use loopscope_models::env_files;

use super::Launch;

const CLOUDS: [(&str, &[&str]); 2] = [
    (
        "Amazon Bedrock",
        &[
            "CLAUDE_CODE_USE_BEDROCK",
            "AWS_BEARER_TOKEN_BEDROCK",
            "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
            "ANTHROPIC_BEDROCK_BASE_URL",
            "AWS_REGION_NAME",
        ],
    ),
    (
        "Vertex AI",
        &[
            "CLAUDE_CODE_USE_VERTEX",
            "GOOGLE_GENAI_USE_VERTEXAI",
            "GOOGLE_GENAI_USE_ENTERPRISE",
            "ANTHROPIC_VERTEX_PROJECT_ID",
            "VERTEXAI_PROJECT",
            "GOOGLE_VERTEX_PROJECT",
        ],
    ),
];

/// Says whether a program inherits a variable, is given it, or finds it in its `.env`, with a value
/// that does not turn it off.
pub(crate) fn given_variables<'a>(
    folder: &Path,
    command: &[String],
    env: &'a BTreeMap<String, String>,
) -> impl Fn(&str) -> bool + use<'a> {
    let files = env_files::of_program(folder, command).unwrap_or_default();
    move |name| {
        let in_files = || files.iter().find_map(|file| file.values.get(name).cloned());
        let value = env.get(name).cloned().or_else(|| std::env::var(name).ok());
        value.map(Some).or_else(in_files).is_some_and(|value| {
            value.is_none_or(|it| !["", "0", "false"].contains(&it.trim().to_lowercase().as_str()))
        })
    }
}

/// A sentence for each cloud that the program is set up to call.
pub(super) fn clouds(launch: &Launch<'_>) -> Vec<String> {
    let folder = launch.workdir.original().unwrap_or(launch.workdir.path());
    let is_given = given_variables(folder, &launch.command, &launch.env);
    let notices = CLOUDS.into_iter().filter_map(|(cloud, variables)| {
        let variable = variables.iter().find(|name| is_given(name))?;
        Some(format!(
            "{variable} is set, and calls to {cloud} are not recorded: they are not priced, braked or replayed."
        ))
    });
    notices.collect()
}
