//! Why a model gave no reply.

use std::time::Duration;

/// No variant holds a key.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ModelError {
    #[error("there is no provider named `{provider}`; the providers are {known}")]
    UnknownProvider { provider: String, known: String },
    #[error(
        "cannot tell which server has the model `{model}`; name a model as PROVIDER/NAME, as in \
         `openai/gpt-4o-mini` (the providers are {known})"
    )]
    UnclearModel { model: String, known: String },
    #[error("the address of the provider `{0}` is not an http:// or https:// address")]
    BadAddress(String),
    #[error("{provider} needs an address; set {variable}")]
    NoAddress { provider: String, variable: &'static str },
    #[error("{provider} needs an API key; set {variable}")]
    NoKey { provider: String, variable: String },
    #[error("{provider} refused the API key ({message}); {advice}")]
    KeyRefused { provider: String, message: String, advice: String },
    #[error("could not reach {url}: {cause}")]
    Unreachable { url: String, cause: String },
    #[error(
        "{url} timed out: it sent no part of a reply for {} s (LOOPSCOPE_MODEL_TIMEOUT sets this)",
        idle.as_secs_f64()
    )]
    Timeout { url: String, idle: Duration },
    #[error("{url} did not list its models within {} s", waited.as_secs())]
    ListTimeout { url: String, waited: Duration },
    #[error("the reply from {0} broke off before its end")]
    Interrupted(String),
    #[error("{0} redirects elsewhere, and keys are not sent on; set the provider's final address")]
    Redirected(String),
    #[error("{0} did not answer in JSON; check the provider's address")]
    NotJson(String),
    #[error(
        "the context does not fit the model's window, and it was not cut ({0}); fork earlier or \
         choose a model with a larger window"
    )]
    Overflow(String),
    #[error("{url} answered with {status}: {message}")]
    Server { url: String, status: String, message: String },
    #[error("{last} (it asks for a wait of {} s)", wait.as_secs())]
    LongWait { last: Box<ModelError>, wait: Duration },
    #[error("{last} (tried {tries} times)")]
    GaveUp { last: Box<ModelError>, tries: u32 },
}

impl ModelError {
    /// The error without the server's own message, which may quote the request.
    pub(crate) fn for_log(&self) -> String {
        match self {
            Self::Server { url, status, .. } => format!("{url} answered with {status}"),
            Self::KeyRefused { provider, .. } => format!("{provider} refused the API key"),
            Self::Overflow(_) => "the context does not fit the model's window".into(),
            Self::LongWait { last, .. } | Self::GaveUp { last, .. } => last.for_log(),
            Self::UnknownProvider { .. }
            | Self::UnclearModel { .. }
            | Self::BadAddress(_)
            | Self::NoAddress { .. }
            | Self::NoKey { .. }
            | Self::Unreachable { .. }
            | Self::Timeout { .. }
            | Self::ListTimeout { .. }
            | Self::Interrupted(_)
            | Self::Redirected(_)
            | Self::NotJson(_) => self.to_string(),
        }
    }
}
