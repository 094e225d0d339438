//! Which servers there are, and which of them a model's name means.
//!
//! Addresses and keys come from the environment and the user's settings, and for a program also
//! from its `.env`. They never come from a trace.

pub mod env_files;
mod program;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use loopscope_trace::Redactor;
use loopscope_wire::Api;
use reqwest::Url;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::client::{Client, Patience};
use crate::error::ModelError;
use crate::model::Model;

/// A server that the user added, or a built-in one that they moved.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub struct ProviderConfig {
    #[serde(default)]
    #[ts(type = r#""openai" | "anthropic" | "responses""#)]
    pub api: Api,
    pub base_url: String,
    /// The name of the environment variable that holds the key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub key_env: Option<String>,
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
    /// Where a program's address variable leads, if not where the provider's first one does.
    by_variable: Vec<(&'static str, Provider)>,
}

#[derive(Clone)]
pub struct Provider {
    pub name: String,
    pub api: Api,
    base_url: String,
    pub key: Option<String>,
    pub key_env: Option<String>,
    needs_key: bool,
    /// Whether the user chose the address.
    is_moved: bool,
    /// Set where a program's own file of variables chose it.
    env_file: Option<Box<program::EnvFile>>,
    /// The keys of a program's other files, which name another server for them.
    stray_keys: Arc<Vec<program::StrayKey>>,
    pub(crate) patience: Patience,
}

struct BuiltIn {
    name: &'static str,
    base_url: &'static str,
    url_env: &'static [&'static str],
    key_env: &'static [&'static str],
    /// How the names of its own models begin.
    families: &'static [&'static str],
}

/// A key in this variable goes in the `Authorization` header, as gateways expect.
pub(crate) const ANTHROPIC_BEARER_ENV: &str = "ANTHROPIC_AUTH_TOKEN";

static BUILT_IN: [BuiltIn; 8] = [
    BuiltIn {
        name: "openai",
        base_url: "https://api.openai.com/v1",
        url_env: &["OPENAI_BASE_URL", "OPENAI_API_BASE"],
        key_env: &["OPENAI_API_KEY"],
        families: &["gpt-3", "gpt-4", "gpt-5", "gpt-6", "chatgpt-", "o1", "o3", "o4"],
    },
    BuiltIn {
        name: "anthropic",
        base_url: "https://api.anthropic.com",
        url_env: &["ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE", "ANTHROPIC_API_URL"],
        key_env: &["ANTHROPIC_API_KEY", ANTHROPIC_BEARER_ENV],
        families: &["claude-"],
    },
    BuiltIn {
        name: "gemini",
        base_url: "https://generativelanguage.googleapis.com/v1beta/openai",
        url_env: &[],
        key_env: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
        families: &["gemini-"],
    },
    BuiltIn {
        name: "deepseek",
        base_url: "https://api.deepseek.com/v1",
        url_env: &["DEEPSEEK_BASE_URL", "DEEPSEEK_API_BASE"],
        key_env: &["DEEPSEEK_API_KEY"],
        families: &["deepseek-chat", "deepseek-reasoner"],
    },
    BuiltIn {
        name: "openrouter",
        base_url: "https://openrouter.ai/api/v1",
        url_env: &["OPENROUTER_BASE_URL", "OPENROUTER_API_BASE"],
        key_env: &["OPENROUTER_API_KEY"],
        families: &[],
    },
    BuiltIn {
        name: "ollama",
        base_url: "http://127.0.0.1:11434/v1",
        url_env: &["OLLAMA_BASE_URL", "OLLAMA_API_BASE"],
        key_env: &[],
        families: &[],
    },
    BuiltIn {
        name: "llamacpp",
        base_url: "http://127.0.0.1:8080/v1",
        url_env: &["LLAMACPP_BASE_URL"],
        key_env: &["LLAMA_API_KEY"],
        families: &[],
    },
    BuiltIn {
        name: "vllm",
        base_url: "http://127.0.0.1:8000/v1",
        url_env: &["VLLM_BASE_URL"],
        key_env: &["VLLM_API_KEY"],
        families: &[],
    },
];

impl BuiltIn {
    fn set_up(&self, moved_to: Option<String>, env: impl Fn(&str) -> Option<String>) -> Provider {
        let key_env = self.key_env.iter().find(|name| env(name).is_some()).or(self.key_env.first());
        Provider {
            name: self.name.into(),
            api: if self.name == "anthropic" { Api::Anthropic } else { Api::OpenAi },
            key: key_env.and_then(|name| env(name)),
            key_env: key_env.map(|&name| name.into()),
            needs_key: moved_to.is_none() && self.base_url.starts_with("https:"),
            is_moved: moved_to.is_some(),
            env_file: None,
            stray_keys: Arc::default(),
            base_url: moved_to.unwrap_or_else(|| self.base_url.into()),
            patience: Patience::from_env(env),
        }
    }
}

fn maker_of(model: &str) -> Option<&'static BuiltIn> {
    BUILT_IN.iter().find(|it| it.families.iter().any(|family| model.starts_with(family)))
}

pub(crate) fn has_known_maker(model: &str) -> bool {
    maker_of(model).is_some()
}

impl Providers {
    /// The built-in providers as `env` sets them up, and the user's own. One of the user's that
    /// has a built-in name replaces it.
    pub fn new(
        env: impl Fn(&str) -> Option<String>,
        configured: &BTreeMap<String, ProviderConfig>,
    ) -> Self {
        let env = |name: &str| env(name).map(|it| it.trim().to_owned()).filter(|it| !it.is_empty());
        let patience = Patience::from_env(env);
        let is_replaced = |name| configured.keys().any(|it| it.eq_ignore_ascii_case(name));
        let built_in = BUILT_IN.iter().filter(|it| !is_replaced(it.name));
        let built_in = built_in.map(|it| it.set_up(it.url_env.iter().find_map(|it| env(it)), env));
        let added = configured.iter().map(|(name, config)| Provider {
            name: name.clone(),
            api: config.api,
            base_url: config.base_url.trim().into(),
            key: config.key_env.as_deref().and_then(env),
            key_env: config.key_env.clone(),
            needs_key: config.key_env.is_some(),
            is_moved: true,
            env_file: None,
            stray_keys: Arc::default(),
            patience,
        });
        Self { providers: built_in.chain(added).collect(), by_variable: Vec::new() }
    }

    pub fn list(&self) -> Vec<ProviderInfo> {
        let info = |provider: &Provider| ProviderInfo {
            name: provider.name.clone(),
            base_url: provider.shown_url(),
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

    /// Reads `PROVIDER/NAME`, or a bare name whose provider is evident.
    pub fn resolve(&self, model: &str) -> Result<Model, ModelError> {
        let model = model.trim();
        let (provider, name) = match model.split_once('/') {
            Some((provider, name)) => (self.named(provider), name),
            None => (self.home_of(model), model),
        };
        let unclear = || ModelError::UnclearModel { model: model.into(), known: self.names() };
        let provider = provider.filter(|_| !name.is_empty()).ok_or_else(unclear)?;
        let is_evident =
            !name.contains('/') && self.home_of(name).is_some_and(|it| it.name == provider.name);
        Ok(Model::new(provider.clone(), name, is_evident))
    }

    /// The provider that a bare name means.
    fn home_of(&self, model: &str) -> Option<&Provider> {
        // A user who pointed OpenAI's address elsewhere has said where other models are.
        let elsewhere = self.named("openai").filter(|it| it.is_moved);
        maker_of(model).and_then(|maker| self.named(maker.name)).or(elsewhere)
    }

    fn named(&self, name: &str) -> Option<&Provider> {
        self.providers.iter().find(|provider| provider.name.eq_ignore_ascii_case(name))
    }

    fn names(&self) -> String {
        self.providers.iter().map(|it| it.name.as_str()).collect::<Vec<_>>().join(", ")
    }
}

impl Provider {
    /// The address of `path` on this server.
    pub fn url(&self, path: &str) -> Result<Url, ModelError> {
        let mut url = self.parsed_url().ok_or(ModelError::BadAddress(self.name.clone()))?;
        // LiteLLM takes Anthropic's address with or without the endpoint.
        let base = url.path().trim_end_matches('/').trim_end_matches("/messages");
        let lacks_version = match self.api {
            Api::Anthropic => !base.ends_with("/v1"),
            _ => base.is_empty() && self.name != "openai",
        };
        url.set_path(&format!("{base}{}/{path}", if lacks_version { "/v1" } else { "" }));
        Ok(url)
    }

    /// The address that an SDK meant by `path`, had it been given this server's base address.
    pub fn url_as_sent(&self, path: &str, query: Option<&str>) -> Result<Url, ModelError> {
        let mut url = match path.strip_prefix("v1/") {
            None if self.api == Api::Anthropic => self.url(&format!("../{path}")),
            versioned => self.url(versioned.unwrap_or(path)),
        }?;
        let query = url.query().into_iter().chain(query).collect::<Vec<_>>().join("&");
        url.set_query(Some(query.as_str()).filter(|it| !it.is_empty()));
        Ok(url)
    }

    /// The address without the parts that can hold a secret.
    pub fn shown_url(&self) -> String {
        self.parsed_url().map_or_else(
            || "(not an address)".into(),
            |url| url.origin().ascii_serialization() + url.path().trim_end_matches('/'),
        )
    }

    /// Fails if a request could not succeed for want of a key.
    pub fn check_key(&self) -> Result<(), ModelError> {
        match (&self.key, &self.key_env) {
            (None, Some(variable)) if self.needs_key => {
                Err(ModelError::NoKey { provider: self.name.clone(), variable: variable.clone() })
            }
            _ => Ok(()),
        }
    }

    /// `text` without the key.
    pub fn scrubbed(&self, text: &str) -> String {
        let password = self.parsed_url().and_then(|url| url.password().map(str::to_owned));
        Redactor::without_echo(text, self.key.iter().chain(&password).map(String::as_str))
    }

    fn parsed_url(&self) -> Option<Url> {
        Url::parse(&self.base_url).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
    }
}

impl fmt::Debug for Provider {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} at {}", self.name, self.shown_url())
    }
}
