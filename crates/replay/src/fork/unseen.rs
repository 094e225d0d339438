//! What a forked program may pay for that is neither replayed nor in the estimate.

use std::collections::HashSet;

use loopscope_trace::Event;

use super::{Caveat, CaveatKind, Description, ForkKind, Replay};
use crate::Program;
use crate::recorder::{Exchange, PassedOn, given_variables};

/// Variables that set up clients which do not go through the recorder.
const OTHER_SERVICES: [&str; 16] = [
    "CLAUDE_CODE_USE_FOUNDRY",
    "GOOGLE_GENAI_USE_ENTERPRISE",
    "ANTHROPIC_VERTEX_PROJECT_ID",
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

/// Variables of providers that are recorded, unless a client has an address of its own.
const RECORDED_SERVICES: [(&str, &[&str]); 2] = [
    ("azure", &["AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY", "AZURE_API_BASE"]),
    ("gemini", &["GEMINI_API_KEY", "GOOGLE_API_KEY"]),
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
    let services = other_services(program, &replay.recording.events);
    if !services.is_empty() {
        texts.push(format!(
            "The program is given {}. Calls that it makes straight to such a service are not recorded: they are paid for again, keep their model, and are not in the estimate or the limits.",
            services.join(", ")
        ));
    }
    description.has_unseen_calls = !texts.is_empty();
    description
        .caveats
        .extend(texts.into_iter().map(|text| Caveat::new(CaveatKind::UnseenCalls, text)));
}

/// Those that the program is given, but for the providers whose calls are among `events`.
fn other_services(program: &Program, events: &[Event]) -> Vec<&'static str> {
    let is_given = given_variables(&program.folder, &program.command, &program.env);
    let seen: HashSet<_> = events.iter().filter_map(|it| Exchange::of(it)?.provider).collect();
    let unseen = RECORDED_SERVICES.into_iter().filter(|(provider, _)| !seen.contains(*provider));
    let variables = unseen.flat_map(|(_, variables)| variables).copied().chain(OTHER_SERVICES);
    variables.filter(|name| is_given(name)).collect()
}
