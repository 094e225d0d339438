//! What a provider's API must define. No method has a default, so an API never behaves like
//! another one by omission.

use std::fmt;

use loopscope_trace::ChatMessage;
use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::framing::Frame;
use crate::refusal::Refusal;
use crate::request::{CallIdRules, Prepared};
use crate::{Auth, Encoded, Failure, Framing, Reply};

/// One provider API. An API that differs from another only in its paths or its key can share the
/// other's codecs.
pub struct Dialect {
    /// Its name in the settings and in stored runs.
    pub name: &'static str,
    pub auth: Auth,
    /// Headers that every request needs.
    pub headers: &'static [(&'static str, &'static str)],
    pub framing: Framing,
    pub routes: &'static dyn Routes,
    /// Whether a request names a deployment of the user's, and only the reply names its model.
    pub has_deployments: bool,
    /// The other API that the same servers offer, and that some of their models require.
    pub sibling: Option<&'static Dialect>,
    pub(crate) requests: &'static dyn RequestCodec,
    pub(crate) replies: &'static dyn ReplyCodec,
}

/// Where requests go. A *base* is the path of a provider's address, without a final slash. A
/// *route* is what follows the API's root, and may end with a query.
pub trait Routes: Sync {
    /// The base of an address that has no path.
    fn default_base(&self) -> &'static str;
    /// The path of the API's root, which includes its version.
    fn root(&self, base: &str) -> String;
    /// The route that asks `model` for a streamed reply.
    fn call(&self, model: &str) -> String;
    /// Recognises the path of a call to a model, as an SDK sends it to the recorder.
    fn parse_call(&self, path: &str, query: &str) -> Option<PathParams>;
    /// That path for a call to `model`, if the API names the model there.
    fn with_model(&self, path: &str, model: &str) -> Option<String>;
    /// How the address must end that an SDK gets in place of `base`, for it to act the same.
    fn sdk_suffix<'a>(&self, base: &'a str) -> &'a str;
    /// The path on the real server for any `path` that an SDK sent to the recorder.
    fn forwarded(&self, base: &str, path: &str) -> String;
    /// The route that lists the server's models.
    fn list_models(&self) -> &'static str;
    fn model_names(&self, listing: &Value) -> Vec<String>;
}

/// What the path of a call says about it. The rest is in the body's `model` and `stream`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PathParams {
    pub model: Option<String>,
    pub is_streamed: Option<bool>,
}

/// Writes our requests, and reads and edits those of a recorded program. A `body` is an object.
pub(crate) trait RequestCodec: Sync {
    fn call_id_rules(&self) -> CallIdRules;
    fn encode(&self, request: &Prepared<'_>, out: &mut Encoded);
    /// See [`Encoded::repair_reasoning`].
    fn repair_reasoning(&self, refusal: &Refusal<'_>, out: &mut Encoded) -> bool;
    /// See [`Encoded::repair`].
    fn repair_settings(&self, refusal: &Refusal<'_>, out: &mut Encoded) -> bool;
    /// The JSON pointers at which a body may have its output limit.
    fn output_limit_fields(&self) -> &'static [&'static str];
    /// The header that a beta feature in `body` needs.
    fn beta_header(&self, body: &Value) -> Option<(&'static str, &'static str)>;

    /// The fields that hold the system prompt and the messages.
    fn conversation_fields(&self) -> &'static [&'static str];
    /// The system prompt, if the API has it outside the list of messages.
    fn prompt(&self, body: &Value) -> Option<ChatMessage>;
    fn messages(&self, body: &Value) -> Vec<ChatMessage>;
    fn tools<'a>(&self, body: &'a Value) -> Vec<&'a Value>;
    fn stored_context<'a>(&self, body: &'a Value) -> StoredContext<'a>;
    /// Whether a streamed reply to this request reports its usage.
    fn streams_usage(&self, body: &Value) -> bool;

    /// Makes a streamed reply report its usage.
    fn ask_for_usage(&self, body: &mut Value);
    fn add_user_message(&self, body: &mut Value, text: &str);
    fn set_prompt(&self, body: &mut Value, prompt: &str);
    fn rewrite_texts(&self, body: &mut Value, change: &dyn Fn(&str) -> Option<String>);
    fn forbid_tools(&self, body: &mut Value);
    fn limit_output(&self, body: &mut Value, tokens: u64);
}

/// The context that a request only names, because the server holds it.
#[derive(Default)]
pub(crate) struct StoredContext<'a> {
    pub previous_reply: Option<&'a str>,
    /// A conversation that the server reads, and adds the request and its reply to.
    pub conversation: Option<&'a str>,
    /// Whether some of its messages are only the ids of earlier ones.
    pub has_references: bool,
    /// Whether it names something else, such as a stored prompt or a cache.
    pub has_unseen_part: bool,
}

/// Reads and writes replies and errors, whole or streamed.
pub(crate) trait ReplyCodec: Sync {
    /// `None` if `body` is not a reply of this API.
    fn decode(&self, body: &Value) -> Option<Reply>;
    fn encode(&self, reply: &Reply, model: &str, id: &str) -> Value;
    /// Gives the function calls in `body` the form of the `offered` tools that they stand for.
    fn restore_calls(&self, body: &mut Value, offered: &Value);
    /// The id by which a later request can continue from this reply, if the server stores replies.
    fn stored_id<'a>(&self, body: &'a Value) -> Option<&'a str>;
    fn error_body(&self, status: u16, message: &str) -> Value;
    fn stream_decoder(&self) -> Box<dyn StreamDecoder>;
    /// `opening` is the reply's body as far as it is known when the stream opens.
    fn stream_encoder(&self, opening: Value) -> Box<dyn StreamEncoder>;
}

pub(crate) trait StreamDecoder: Send {
    /// Takes one event, and returns the text that it adds to the reply.
    fn push(&mut self, event: &Value) -> Result<String, Failure>;
    fn state(&self) -> StreamState;
    /// The body that the server would have sent without streaming.
    fn into_body(self: Box<Self>) -> Value;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum StreamState {
    #[default]
    Open,
    /// The model has finished, so only the usage can still be missing.
    Complete,
    /// The last event has arrived.
    Closed,
}

/// Each method returns the events to send.
pub(crate) trait StreamEncoder: Send {
    fn text(&mut self, more: &str) -> Vec<Frame>;
    /// Sends all of `body` but the text that was already sent, and ends the stream.
    fn finish(&mut self, body: &Value, with_usage: bool) -> Vec<Frame>;
    fn fail(&mut self, message: &str) -> Vec<Frame>;
}

impl Dialect {
    /// An error with this HTTP status, as the API's SDKs expect it.
    pub fn error_body(&self, status: u16, message: &str) -> Value {
        self.replies.error_body(status, message)
    }

    /// The API to ask in instead, if a server's `error` says that the model needs the other one.
    pub fn sibling_for(&self, error: &str) -> Option<&'static Dialect> {
        let phrases = [
            "use /v1/responses",
            "only supported in v1/responses",
            "not supported with the Responses API",
            "chatCompletion operation does not work",
        ];
        self.sibling.filter(|_| phrases.iter().any(|phrase| error.contains(phrase)))
    }

    /// The id by which a later request can continue from the reply `body`, without restating it.
    pub fn stored_reply_id<'a>(&self, body: &'a Value) -> Option<&'a str> {
        self.replies.stored_id(body)
    }
}

impl PartialEq for Dialect {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl fmt::Debug for Dialect {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name)
    }
}

impl Serialize for Dialect {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name)
    }
}
