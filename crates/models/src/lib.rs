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
mod watch;

pub use client::{MOST_REPAIRS, Progress};
pub use error::ModelError;
pub use http::{grpc_client, http_client};
pub use model::{Completion, Model};
pub use provider::Provider;
pub use providers::{ProviderConfig, ProviderInfo, Providers, env_files};
pub use retry::retry_after;
pub use tokens::TokenCounter;
pub use watch::{Wait, WaitCause, Watch};
