//! What a forked program may pay for that is neither replayed nor in the estimate.

use loopscope_models::env_files;
use loopscope_trace::Event;

use super::{Caveat, CaveatKind, Description, ForkKind, Replay};
use crate::Program;
use crate::recorder::PassedOn;

/// Variables that set up clients which do not go through the recorder.
const OTHER_SERVICES: [&str; 19] = [
    "AZURE_OPENAI_ENDPOINT",
    "AZURE_OPENAI_API_KEY",
    "AZURE_API_BASE",
    "CLAUDE_CODE_USE_FOUNDRY",
    "GEMINI_API_KEY",
    "GOOGLE_API_KEY",
    "GOOGLE_GENAI_USE_VERTEXAI",
    "VERTEXAI_PROJECT",
    "CLAUDE_CODE_USE_VERTEX",
    "AWS_ACCESS_KEY_ID",
    "AWS_PROFILE",
    "AWS_BEARER_TOKEN_BEDROCK",
    "CLAUDE_CODE_USE_BEDROCK",
    "COHERE_API_KEY",
    "DEEPSEEK_API_KEY",
    "GROQ_API_KEY",
    "MISTRAL_API_KEY",
    "OPENROUTER_API_KEY",
    "XAI_API_KEY",
];

/// Adds that to the `description` of a fork whose parent made `own_events`.
pub(super) fn describe(
    replay: &Replay<'_>,
    program: &Program,
    own_events: &[Event],
    description: &mut Description,
) {
    let is_replay = replay.kind == ForkKind::Program;
    let mut texts = Vec::new();
    if is_replay && !replay.recording.has_calls() {
        texts.push("No model call of this program was recorded. Any that it makes will be paid for again, at a price that is unknown.".into());
        if !replay.fork.spec.models.0.is_empty() {
            let text = "the recorder saw no model call of this program, so it cannot change its \
                        model; give the client the recorder's address, and record it again";
            description.blockers.push(Caveat::new(CaveatKind::UnseenCalls, text));
        }
    }
    if let Some(passed_on) = PassedOn::by(own_events) {
        let counts = passed_on.counts().map(|it| format!(" ({it})")).unwrap_or_default();
        texts.push(format!("The parent made requests that cannot be replayed{counts}. They will be paid for again, and are not in the estimate or the limits."));
    }
    let services = other_services(program);
    if !services.is_empty() {
        texts.push(format!(
            "The program is given {}. Calls that it makes straight to such a service are not seen: they are paid for again, keep their model, and are not in the estimate or the limits.",
            services.join(", ")
        ));
    }
    description.has_unseen_calls = !texts.is_empty();
    description
        .caveats
        .extend(texts.into_iter().map(|text| Caveat::new(CaveatKind::UnseenCalls, text)));
}

/// Those that the program inherits, is given, or finds in its `.env`.
fn other_services(program: &Program) -> Vec<&'static str> {
    let files = env_files::of_program(&program.folder, &program.command).unwrap_or_default();
    let is_set = |name: &&str| {
        std::env::var_os(name).is_some_and(|value| !value.is_empty())
            || program.env.contains_key(*name)
            || files.iter().any(|file| file.values.contains_key(*name))
    };
    OTHER_SERVICES.into_iter().filter(is_set).collect()
}
