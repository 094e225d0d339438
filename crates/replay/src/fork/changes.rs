//! What a fork changes in the requests that it sends.

use std::collections::BTreeMap;

use loopscope_analysis::{ByAgent, RunSpec};
use loopscope_models::{Model, ModelError, Providers};
use loopscope_trace::{Body, ChatMessage, Context, Message, Redactor, Role};
use loopscope_wire::Incoming;

use super::context::{replace_quote, with_text};
use super::script::said;
use super::{ForkError, Recording};

pub(crate) struct Changes {
    models: BTreeMap<String, Result<Model, ModelError>>,
    prompts: ByAgent,
    /// The recorded and the new text of each edit that requests may quote.
    texts: Vec<(String, String)>,
    /// New texts by the position of their event in the recording.
    edits: BTreeMap<usize, String>,
    pub max_output_tokens: Option<u64>,
}

impl Changes {
    pub(super) fn new(
        spec: &RunSpec,
        recording: &Recording,
        providers: &Providers,
    ) -> Result<Self, ForkError> {
        let models = spec.models.0.iter();
        let mut changes = Self {
            models: models.map(|(agent, name)| (agent.clone(), providers.resolve(name))).collect(),
            prompts: spec.prompts.clone(),
            texts: Vec::new(),
            edits: BTreeMap::new(),
            max_output_tokens: spec.max_output_tokens,
        };
        for edit in &spec.edits {
            let index = recording.events.iter().position(|event| event.id == edit.event);
            let index = index.ok_or_else(|| ForkError::NoSuchEvent(edit.event.clone()))?;
            let event = &recording.events[index];
            if !matches!(event.body, Body::ModelCall(_) | Body::Message(_) | Body::ToolCall(_)) {
                return Err(ForkError::NotEditable {
                    id: edit.event.clone(),
                    kind: event.body.kind().into(),
                });
            }
            // A reply that is given again reaches later requests as a live one would.
            if event.model_call().is_none() || recording.kept.contains(&index) {
                changes.texts.extend(said(event).map(|old| (old, edit.text.clone())));
            }
            changes.edits.insert(index, edit.text.clone());
        }
        Ok(changes)
    }

    /// The model that the user chose for `agent`, if they chose one.
    pub fn model_for(&self, agent: &str) -> Option<&Result<Model, ModelError>> {
        self.models.get(agent).or(self.models.get(ByAgent::EVERY_AGENT))
    }

    pub(super) fn edited_positions(&self) -> impl Iterator<Item = usize> {
        self.edits.keys().copied()
    }

    /// The user's text for the event at `index` of the recording.
    pub fn edit_of(&self, index: usize) -> Option<&str> {
        self.edits.get(&index).map(String::as_str)
    }

    pub(super) fn prompt_for(&self, agent: &str) -> Option<&String> {
        self.prompts.get(agent)
    }

    /// `context` with the agent's new prompt and the edited texts.
    pub fn apply(&self, agent: &str, context: &Context) -> Context {
        let prompt = self.prompt_for(agent);
        if prompt.is_none() && self.texts.is_empty() {
            return context.clone();
        }
        let messages =
            context.messages().into_iter().skip_while(|it| prompt.is_some() && it.role.is_prompt());
        let edit = |message: &Message| {
            edited(&self.texts, &message.text())
                .map_or_else(|| message.clone(), |text| with_text(message, text))
        };
        let prompt = prompt.map(|prompt| ChatMessage::new(Role::System, prompt).into());
        prompt.into_iter().chain(messages.map(edit)).collect()
    }

    /// The same changes, to a program's request in its own shape, which shows the values that
    /// `keys` knows. Says whether there can be any.
    pub fn apply_in_place(&self, agent: &str, request: &mut Incoming, keys: &Redactor) -> bool {
        let restored =
            |(old, new): &(String, String)| (keys.restore_known(old), keys.restore_known(new));
        let texts: Vec<_> = self.texts.iter().map(restored).collect();
        if !texts.is_empty() {
            request.rewrite(&|text| edited(&texts, text));
        }
        let prompt =
            self.prompt_for(agent).inspect(|it| request.set_prompt(&keys.restore_known(it)));
        let limit = self.max_output_tokens.inspect(|&tokens| request.limit_output(tokens));
        !texts.is_empty() || prompt.is_some() || limit.is_some()
    }
}

fn edited(texts: &[(String, String)], text: &str) -> Option<String> {
    let mut edits = texts.iter().filter(|(_, new)| new != text);
    let first = edits.find_map(|(old, new)| replace_quote(text, old, new))?;
    Some(edits.fold(first, |text, (old, new)| replace_quote(&text, old, new).unwrap_or(text)))
}
