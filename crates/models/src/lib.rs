//! Providers, model clients and retries: which server a model's name means, and how to call it.

mod call_log;
mod client;
mod error;
mod http;
mod model;
mod provider;
mod providers;
mod retry;
mod tokens;

pub use call_log::CallLog;
pub use client::Progress;
pub use error::ModelError;
pub use http::http_client;
pub use model::{Completion, Model};
pub use provider::Provider;
pub use providers::{ProviderConfig, ProviderInfo, Providers, env_files};
pub use tokens::TokenCounter;
