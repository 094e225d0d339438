//! OpenAI's Responses API.

mod reply;
mod request;
mod stream;

use super::openai::Endpoint;
use crate::{Auth, Dialect, Framing};

pub static DIALECT: Dialect = Dialect {
    name: "responses",
    auth: Auth::Bearer,
    headers: &[],
    framing: Framing::Sse,
    routes: &Endpoint("responses"),
    signed_reasoning_setting: None,
    requests: &request::Codec,
    replies: &reply::Codec,
};
