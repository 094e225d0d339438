//! One server: its API, its address and its key.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use loopscope_trace::Redactor;
use loopscope_wire::{Auth, Dialect};
use reqwest::Url;
use reqwest::header::HeaderMap;

use crate::error::ModelError;
use crate::http::root_cause;
use crate::model::{Model, Naming};
use crate::retry::RetryPolicy;

/// A key in one of these variables is a token, and goes in the `Authorization` header.
const TOKEN_VARIABLES: [&str; 2] = ["ANTHROPIC_AUTH_TOKEN", "AZURE_OPENAI_AD_TOKEN"];
/// The parameters of a query in which servers take a key.
const KEY_PARAMETERS: [&str; 5] = ["key", "api-key", "api_key", "subscription-key", "access_token"];

#[derive(Clone)]
pub struct Provider {
    pub name: String,
    pub api: &'static Dialect,
    pub key: Option<String>,
    pub(crate) key_env: Option<String>,
    pub(crate) needs_key: bool,
    pub(crate) base_url: String,
    pub(crate) has_custom_url: bool,
    /// Whether a variable gave the address, so that a program sees one without the recorder too.
    pub is_from_variable: bool,
    /// The variable that must be set, for a server without a default address.
    pub(crate) missing_url_env: Option<&'static str>,
    /// A program's own headers, which carry its key in place of ours.
    pub(crate) program_headers: Option<Arc<HeaderMap>>,
    /// Set if a recorded program's `.env` file gave the address.
    pub(crate) env_file: Option<Box<EnvFile>>,
    pub(crate) foreign_keys: Arc<Vec<ForeignKey>>,
    pub(crate) retry: RetryPolicy,
}

/// The file that gave a provider its address.
#[derive(Clone)]
pub(crate) struct EnvFile {
    pub path: PathBuf,
    pub variable: &'static str,
    /// Keys from our environment that may not be meant for that address.
    pub doubtful_keys: Vec<String>,
}

/// A key that one of a program's files pairs with another address than the one in use.
pub(crate) struct ForeignKey {
    pub key: String,
    pub path: PathBuf,
    pub variable: &'static str,
}

impl Provider {
    /// The model `name`, asked in `api` with a program's own `headers`.
    pub fn model_for_program(
        &self,
        api: &'static Dialect,
        name: &str,
        headers: HeaderMap,
    ) -> Model {
        let program_headers = Some(headers.into());
        let provider = Self { api, program_headers, needs_key: false, ..self.clone() };
        Model::new(provider, name, Naming::Qualified)
    }

    /// The keys in the query of an address.
    pub fn keys_in(query: &str) -> Vec<String> {
        let Ok(url) = Url::parse(&format!("query:?{query}")) else { return Vec::new() };
        let keys = url.query_pairs().filter(|(name, _)| KEY_PARAMETERS.contains(&&**name));
        keys.map(|(_, key)| key.into_owned()).collect()
    }

    /// How the address must end that an SDK gets in place of this one.
    pub(crate) fn sdk_suffix(&self) -> Option<String> {
        Some(self.api.routes.sdk_suffix(self.parsed_url()?.path().trim_end_matches('/')).into())
    }

    /// The address of `route`, below the root of this server's API.
    pub(crate) fn url(&self, route: &str) -> Result<Url, ModelError> {
        let (path, query) = route.split_once('?').map_or((route, None), |it| (it.0, Some(it.1)));
        self.url_with(|base| format!("{}/{path}", self.api.routes.root(base)), query)
    }

    /// The address that an SDK meant by `path`, had it been given this server's base address.
    pub fn forwarded_url(&self, path: &str, query: Option<&str>) -> Result<Url, ModelError> {
        self.url_with(|base| self.api.routes.forwarded(base, path), query)
    }

    fn url_with(
        &self,
        path_from_base: impl FnOnce(&str) -> String,
        query: Option<&str>,
    ) -> Result<Url, ModelError> {
        if let Some(variable) = self.missing_url_env {
            return Err(ModelError::NoAddress { provider: self.name.clone(), variable });
        }
        let mut url = self.parsed_url().ok_or(ModelError::BadAddress(self.name.clone()))?;
        let path = path_from_base(match url.path().trim_end_matches('/') {
            // OpenAI's SDKs use `OPENAI_BASE_URL` exactly as it is written.
            "" if self.name != "openai" => self.api.routes.default_base(),
            base => base,
        });
        url.set_path(&path);
        let query = url.query().into_iter().chain(query).collect::<Vec<_>>().join("&");
        url.set_query(Some(query.as_str()).filter(|it| !it.is_empty()));
        Ok(url)
    }

    /// The address without the parts that can hold a secret.
    pub fn display_url(&self) -> String {
        self.parsed_url().map_or_else(
            || {
                self.missing_url_env
                    .map_or("(not an address)".into(), |it| format!("({it} is not set)"))
            },
            |url| url.origin().ascii_serialization() + url.path().trim_end_matches('/'),
        )
    }

    pub(crate) fn auth(&self) -> Auth {
        let is_token = self.key_env.as_deref().is_some_and(|it| TOKEN_VARIABLES.contains(&it));
        if is_token { Auth::Bearer } else { self.api.auth }
    }

    /// Fails if the server needs a key and we have none.
    pub(crate) fn check_key(&self) -> Result<(), ModelError> {
        match (&self.key, &self.key_env) {
            (None, Some(variable)) if self.needs_key => {
                Err(ModelError::NoKey { provider: self.name.clone(), variable: variable.clone() })
            }
            _ => Ok(()),
        }
    }

    /// `text` without the key, or a password or key in the address.
    pub fn without_key(&self, text: &str) -> String {
        let url = self.parsed_url();
        let mut keys = Self::keys_in(url.as_ref().and_then(Url::query).unwrap_or_default());
        keys.extend(url.and_then(|url| url.password().map(str::to_owned)));
        Redactor::without_echo(text, self.key.iter().chain(&keys).map(String::as_str))
    }

    pub fn unreachable(&self, error: reqwest::Error) -> ModelError {
        let cause = self.without_key(&root_cause(error));
        ModelError::Unreachable { url: self.display_url(), cause }
    }

    /// Fails if a program's `key` suggests that it loads other `.env` files than we assumed, and so
    /// means another server.
    pub fn check_destination(&self, key: &str) -> Result<(), String> {
        let url = self.display_url();
        if let Some(ForeignKey { path, variable, .. }) =
            self.foreign_keys.iter().find(|it| it.key == key)
        {
            return Err(format!(
                "Loopscope cannot tell where this call should go: it has the key in {}, where \
                 {variable} names another server than {url}. Set {variable} in the environment too.",
                path.display(),
            ));
        }
        if let Some(EnvFile { path, variable, doubtful_keys }) = self.env_file.as_deref()
            && doubtful_keys.iter().any(|it| it == key)
        {
            return Err(format!(
                "Loopscope cannot tell where this call should go: {} sets {variable} to {url}, but \
                 the call has the key from the environment. Set {variable} in the environment too.",
                path.display(),
            ));
        }
        Ok(())
    }

    fn parsed_url(&self) -> Option<Url> {
        web_address(&self.base_url)
    }
}

pub(crate) fn web_address(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

impl fmt::Debug for Provider {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} at {}", self.name, self.display_url())
    }
}
