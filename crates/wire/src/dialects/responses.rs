//! OpenAI's Responses API.

pub(super) mod reply;
pub(super) mod request;
mod stored;
mod stream;

pub use self::stored::{PendingItems, StoredItems};
use super::openai::Endpoint;
use crate::{Auth, Dialect, Framing};

pub static DIALECT: Dialect = Dialect {
    name: "responses",
    auth: Auth::Bearer,
    headers: &[],
    framing: Framing::Sse,
    routes: &Endpoint("responses"),
    has_deployments: false,
    sibling: Some(&super::openai::DIALECT),
    requests: &request::Codec,
    replies: &reply::Codec,
};
