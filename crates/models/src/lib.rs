//! Providers, model clients and retries: which server a model's name means, and how to call it.

mod client;
mod error;
mod model;
mod providers;

pub use client::{Progress, http_client};
pub use error::ModelError;
pub use model::{Completion, Model};
pub use providers::{Provider, ProviderConfig, ProviderInfo, Providers, env_files};
