//! Which servers there are, and which of them a model's name means.
//!
//! Addresses and keys come from the environment and the user's settings, and for a program also
//! from its `.env`. They never come from a trace.

pub mod env_files;
mod program;

use std::collections::BTreeMap;
use std::sync::Arc;

use loopscope_wire::Dialect;
use loopscope_wire::dialects::{anthropic, azure, gemini, openai, responses};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::client::Client;
use crate::error::ModelError;
use crate::model::{Model, Naming};
use crate::provider::{Provider, web_address};
use crate::retry::RetryPolicy;

/// A server that the user added, or a built-in one at another address.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub struct ProviderConfig {
    #[serde(default)]
    #[ts(
        type = r#""openai" | "anthropic" | "responses" | "gemini" | "azure" | "azure-responses""#
    )]
    pub api: &'static Dialect,
    pub base_url: String,
    /// The name of the environment variable that holds the key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub key_env: Option<String>,
}

impl ProviderConfig {
    /// Whether `base_url` is one that requests can be sent to.
    pub fn has_address(&self) -> bool {
        web_address(self.base_url.trim()).is_some()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct ProviderInfo {
    pub name: String,
    /// Without any password or query.
    pub base_url: String,
    pub has_key: bool,
    /// Whether the server takes no request without a key.
    pub needs_key: bool,
    pub key_env: Option<String>,
}

/// The servers that models can be asked on.
#[derive(Clone, Debug)]
pub struct Providers {
    providers: Vec<Provider>,
    /// For a program that sets two address variables of one provider to different servers: the
    /// later variables, each with its server. A coding agent's own servers are here too.
    by_variable: Vec<(&'static str, Provider)>,
    /// For a program: the address variables that it has, and how each must end for the recorder.
    suffixes: Vec<(&'static str, String)>,
    /// For a program: whether it has an address for Azure, and no address or key for OpenAI.
    is_only_on_azure: bool,
}

struct BuiltIn {
    name: &'static str,
    api: &'static Dialect,
    /// Empty if each user has an address of their own.
    base_url: &'static str,
    url_env: &'static [&'static str],
    key_env: &'static [&'static str],
    /// How the names of its own models begin.
    model_prefixes: &'static [&'static str],
}

static BUILT_IN: [BuiltIn; 9] = [
    BuiltIn {
        name: "openai",
        api: &openai::DIALECT,
        base_url: "https://api.openai.com/v1",
        url_env: &["OPENAI_BASE_URL", "OPENAI_API_BASE"],
        key_env: &["OPENAI_API_KEY"],
        model_prefixes: &["gpt-3", "gpt-4", "gpt-5", "gpt-6", "chatgpt-", "o1", "o3", "o4"],
    },
    BuiltIn {
        name: "anthropic",
        api: &anthropic::DIALECT,
        base_url: "https://api.anthropic.com",
        url_env: &["ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE", "ANTHROPIC_API_URL"],
        key_env: &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
        model_prefixes: &["claude-"],
    },
    BuiltIn {
        name: "gemini",
        api: &gemini::DIALECT,
        base_url: "https://generativelanguage.googleapis.com",
        url_env: &["GOOGLE_GEMINI_BASE_URL", "GEMINI_API_BASE"],
        key_env: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
        model_prefixes: &["gemini-"],
    },
    BuiltIn {
        name: "azure",
        api: &azure::DIALECT,
        base_url: "",
        url_env: &["AZURE_OPENAI_ENDPOINT", "AZURE_API_BASE"],
        key_env: &["AZURE_OPENAI_API_KEY", "AZURE_API_KEY", "AZURE_OPENAI_AD_TOKEN"],
        model_prefixes: &[],
    },
    BuiltIn {
        name: "deepseek",
        api: &openai::DIALECT,
        base_url: "https://api.deepseek.com/v1",
        url_env: &["DEEPSEEK_BASE_URL", "DEEPSEEK_API_BASE"],
        key_env: &["DEEPSEEK_API_KEY"],
        model_prefixes: &["deepseek-chat", "deepseek-reasoner", "deepseek-flash", "deepseek-v4"],
    },
    BuiltIn {
        name: "openrouter",
        api: &openai::DIALECT,
        base_url: "https://openrouter.ai/api/v1",
        url_env: &["OPENROUTER_BASE_URL", "OPENROUTER_API_BASE"],
        key_env: &["OPENROUTER_API_KEY"],
        model_prefixes: &[],
    },
    BuiltIn {
        name: "ollama",
        api: &openai::DIALECT,
        base_url: "http://127.0.0.1:11434/v1",
        url_env: &["OLLAMA_BASE_URL", "OLLAMA_API_BASE"],
        key_env: &[],
        model_prefixes: &[],
    },
    BuiltIn {
        name: "llamacpp",
        api: &openai::DIALECT,
        base_url: "http://127.0.0.1:8080/v1",
        url_env: &["LLAMACPP_BASE_URL"],
        key_env: &["LLAMA_API_KEY"],
        model_prefixes: &[],
    },
    BuiltIn {
        name: "vllm",
        api: &openai::DIALECT,
        base_url: "http://127.0.0.1:8000/v1",
        url_env: &["VLLM_BASE_URL"],
        key_env: &["VLLM_API_KEY"],
        model_prefixes: &[],
    },
];

impl BuiltIn {
    fn provider(
        &self,
        custom_url: Option<String>,
        env: impl Fn(&str) -> Option<String>,
    ) -> Provider {
        let key_env = self.key_env.iter().find(|name| env(name).is_some()).or(self.key_env.first());
        let has_default = !self.base_url.is_empty();
        let base_url = custom_url.as_deref().unwrap_or(self.base_url);
        Provider {
            name: self.name.into(),
            api: if is_openais_own(base_url) && self.api == &openai::DIALECT {
                &responses::DIALECT
            } else {
                self.api
            },
            key: key_env.and_then(|name| env(name)),
            key_env: key_env.map(|&name| name.into()),
            needs_key: !has_default
                || (custom_url.is_none() && self.base_url.starts_with("https:")),
            has_custom_url: custom_url.is_some(),
            is_from_variable: custom_url.is_some(),
            missing_url_env: self.url_env.first().copied().filter(|_| base_url.is_empty()),
            program_headers: None,
            env_file: None,
            foreign_keys: Arc::default(),
            base_url: base_url.into(),
            retry: RetryPolicy::from_env(env),
        }
    }
}

/// Its newer models take tools only in Responses, which other servers of its API often lack.
fn is_openais_own(base_url: &str) -> bool {
    let url = reqwest::Url::parse(base_url);
    url.is_ok_and(|url| {
        format!(".{}", url.host_str().unwrap_or_default()).ends_with(".api.openai.com")
    })
}

fn maker_of(model: &str) -> Option<&'static BuiltIn> {
    BUILT_IN.iter().find(|it| it.model_prefixes.iter().any(|prefix| model.starts_with(prefix)))
}

impl Providers {
    /// The built-in providers as `env` sets them up, and the user's own. One of the user's that
    /// has a built-in name replaces it.
    pub fn new(
        env: impl Fn(&str) -> Option<String>,
        configured: &BTreeMap<String, ProviderConfig>,
    ) -> Self {
        let env = |name: &str| env(name).map(|it| it.trim().to_owned()).filter(|it| !it.is_empty());
        let retry = RetryPolicy::from_env(env);
        let is_replaced = |name| configured.keys().any(|it| it.eq_ignore_ascii_case(name));
        let built_in = BUILT_IN.iter().filter(|it| !is_replaced(it.name));
        let built_in =
            built_in.map(|it| it.provider(it.url_env.iter().find_map(|it| env(it)), env));
        let added = configured.iter().map(|(name, config)| Provider {
            name: name.clone(),
            api: config.api,
            base_url: config.base_url.trim().into(),
            key: config.key_env.as_deref().and_then(env),
            key_env: config.key_env.clone(),
            needs_key: config.key_env.is_some(),
            has_custom_url: true,
            is_from_variable: false,
            missing_url_env: None,
            program_headers: None,
            env_file: None,
            foreign_keys: Arc::default(),
            retry,
        });
        Self {
            providers: built_in.chain(added).collect(),
            by_variable: Vec::new(),
            suffixes: Vec::new(),
            is_only_on_azure: false,
        }
    }

    pub fn list(&self) -> Vec<ProviderInfo> {
        let info = |provider: &Provider| ProviderInfo {
            name: provider.name.clone(),
            base_url: provider.display_url(),
            has_key: provider.key.is_some(),
            needs_key: provider.needs_key,
            key_env: provider.key_env.clone(),
        };
        self.providers.iter().map(info).collect()
    }

    /// Asks a provider which models it has. The names come without the provider's.
    pub async fn models(&self, provider: &str) -> Result<Vec<String>, ModelError> {
        Client::new(self.get(provider)?.clone())?.models().await
    }

    pub(crate) fn get(&self, name: &str) -> Result<&Provider, ModelError> {
        self.named(name).ok_or_else(|| ModelError::UnknownProvider {
            provider: name.into(),
            known: self.names(),
        })
    }

    /// Reads `PROVIDER/NAME`, or a bare name that has a default provider.
    pub fn resolve(&self, model: &str) -> Result<Model, ModelError> {
        let model = model.trim();
        let (provider, name) = match model.split_once('/') {
            Some((provider, name)) => (self.named(provider), name),
            None => (self.default_for(model), model),
        };
        let unclear = || ModelError::UnclearModel { model: model.into(), known: self.names() };
        let provider = provider.filter(|_| !name.is_empty()).ok_or_else(unclear)?;
        let is_default = !name.contains('/')
            && self.default_for(name).is_some_and(|it| it.name == provider.name);
        let naming = match maker_of(name) {
            _ if !is_default => Naming::Qualified,
            Some(_) => Naming::KnownMaker,
            None => Naming::DefaultServer,
        };
        Ok(Model::new(provider.clone(), name, naming))
    }

    /// The provider that a bare name means.
    fn default_for(&self, model: &str) -> Option<&Provider> {
        // A user who pointed OpenAI's address elsewhere has said where other models are.
        let custom = self.named("openai").filter(|it| it.has_custom_url);
        maker_of(model).and_then(|maker| self.named(maker.name)).or(custom)
    }

    fn named(&self, name: &str) -> Option<&Provider> {
        self.providers.iter().find(|provider| provider.name.eq_ignore_ascii_case(name))
    }

    fn names(&self) -> String {
        self.providers.iter().map(|it| it.name.as_str()).collect::<Vec<_>>().join(", ")
    }
}
