//! A model server on loopback whose replies a test chooses.
//!
//! It speaks chat completions and Responses, also at Azure's paths, Anthropic's messages and Gemini's
//! API, streamed or not. It refuses what the real servers refuse; `rules.rs` has each rule's source.
//! It shares no code with the product, so that a mistake there is not repeated here.

mod dialects;
mod rules;

use std::net::{Ipv4Addr, TcpListener};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use std::{io, thread};

use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, Uri};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::sync::oneshot;

/// A running server. It stops when this is dropped.
pub struct ScriptedModel {
    url: String,
    shared: Arc<Shared>,
    _stop: oneshot::Sender<()>,
}

struct Shared {
    script: Box<dyn Fn(&Asked) -> Say + Send + Sync>,
    asked: Mutex<Vec<Asked>>,
    refused: Mutex<Vec<String>>,
}

/// A request that the server got.
#[derive(Clone, Debug)]
pub struct Asked {
    /// How many requests came before it.
    pub number: usize,
    pub path: String,
    pub query: String,
    pub headers: HeaderMap,
    pub body: Value,
}

/// What the server does with a request.
#[derive(Clone, Debug, Default)]
pub struct Say {
    text: String,
    calls: Vec<(String, Value)>,
    thought: Option<String>,
    stop: Option<Stop>,
    input_tokens: Option<u64>,
    status: Option<u16>,
    headers: Vec<(String, String)>,
    fields: Vec<(String, Value)>,
    pace: Duration,
    fault: Option<Fault>,
}

#[derive(Clone, Copy, Debug)]
enum Fault {
    BreakOff,
    Hang,
    KeepAlive,
}

/// Why a reply ends early.
#[derive(Clone, Copy, Debug)]
enum Stop {
    TokenLimit,
    Filter,
}

#[derive(Clone, Copy, PartialEq)]
enum Api {
    Chat,
    Responses,
    Anthropic,
    Gemini,
}

impl Say {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn call(tool: &str, args: Value) -> Self {
        Self::default().and_call(tool, args)
    }

    pub fn error(status: u16, message: &str) -> Self {
        Self { status: Some(status), ..Self::text(message) }
    }

    pub fn and_call(mut self, tool: &str, args: Value) -> Self {
        self.calls.push((tool.into(), args));
        self
    }

    /// Reasons first, in the form that the API and the model sign and want back.
    pub fn thinking(self, thought: &str) -> Self {
        Self { thought: Some(thought.into()), ..self }
    }

    /// Says that the reply reached its token limit.
    pub fn cut(self) -> Self {
        Self { stop: Some(Stop::TokenLimit), ..self }
    }

    /// Says that a filter ended the reply.
    pub fn filtered(self) -> Self {
        Self { stop: Some(Stop::Filter), ..self }
    }

    /// Counts the request as this many tokens, in a chat completion.
    pub fn counting(self, input_tokens: u64) -> Self {
        Self { input_tokens: Some(input_tokens), ..self }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sets a field of the reply's body, where it is not streamed.
    pub fn field(mut self, name: &str, value: Value) -> Self {
        self.fields.push((name.into(), value));
        self
    }

    /// Waits this long before each event of a stream, or before a whole reply.
    pub fn paced(self, pace: Duration) -> Self {
        Self { pace, ..self }
    }

    /// Ends a stream halfway.
    pub fn broken_off(self) -> Self {
        Self { fault: Some(Fault::BreakOff), ..self }
    }

    /// Sends half of a stream, or none of a whole reply, and then nothing.
    pub fn hanging(self) -> Self {
        Self { fault: Some(Fault::Hang), ..self }
    }

    /// Sends half of a stream, and then only comments that keep the connection alive.
    pub fn kept_alive(self) -> Self {
        Self { fault: Some(Fault::KeepAlive), ..self }
    }
}

impl Asked {
    pub fn model(&self) -> &str {
        let after = |name| self.path.split_once(name)?.1.split(['/', ':']).next();
        let in_path = after("/deployments/").or(after("/models/"));
        in_path.or(self.body["model"].as_str()).unwrap_or_default()
    }

    fn api(&self) -> Api {
        match self.path.rsplit(['/', ':']).next() {
            Some("messages") => Api::Anthropic,
            Some("responses") => Api::Responses,
            Some("generateContent" | "streamGenerateContent") => Api::Gemini,
            _ => Api::Chat,
        }
    }

    fn is_streamed(&self) -> bool {
        self.body["stream"] == true || self.path.ends_with(":streamGenerateContent")
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    pub fn messages(&self) -> &[Value] {
        let lists = ["messages", "input", "contents"];
        lists.iter().find_map(|name| self.body[name].as_array()).map_or(&[], |list| list)
    }

    /// The text of each message.
    pub fn texts(&self) -> Vec<String> {
        self.messages().iter().map(text_of).collect()
    }

    pub fn last_text(&self) -> String {
        self.texts().pop().unwrap_or_default()
    }

    pub fn system_prompt(&self) -> String {
        let first = self.messages().iter().find(|message| message["role"] == "system");
        let apart = self.body.get("system").or(self.body.get("systemInstruction"));
        text_of(first.or(apart).unwrap_or(&self.body["instructions"]))
    }

    /// Whether the last message is a tool's result.
    pub fn follows_tool(&self) -> bool {
        self.messages().last().is_some_and(|last| {
            last["role"] == "tool"
                || last["type"] == "function_call_output"
                || last["type"] == "custom_tool_call_output"
                || last["parts"][0]["functionResponse"].is_object()
                || last["content"][0]["type"] == "tool_result"
        })
    }
}

fn text_of(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(parts) => parts.iter().map(text_of).collect(),
        Value::Object(fields) => {
            let keys =
                ["content", "text", "output", "parts", "functionResponse", "response", "result"];
            let inner = keys.iter().find_map(|key| fields.get(*key));
            inner.map(text_of).unwrap_or_default()
        }
        _ => String::new(),
    }
}

impl ScriptedModel {
    /// Gives `replies` in order, and the last of them from then on.
    pub fn replying(replies: impl IntoIterator<Item = Say>) -> Self {
        let replies: Vec<Say> = replies.into_iter().collect();
        Self::start(move |asked| {
            replies.get(asked.number).or(replies.last()).cloned().unwrap_or_default()
        })
    }

    pub fn start(script: impl Fn(&Asked) -> Say + Send + Sync + 'static) -> Self {
        Self::on_port(0, script).expect("a free port on loopback")
    }

    /// The server has a thread of its own, so it works for blocking tests too.
    pub fn on_port(
        port: u16,
        script: impl Fn(&Asked) -> Say + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        listener.set_nonblocking(true)?;
        let url = format!("http://{}", listener.local_addr()?);
        let (asked, refused) = Default::default();
        let shared = Arc::new(Shared { script: Box::new(script), asked, refused });
        let router = Router::new().fallback(answer).layer(DefaultBodyLimit::disable());
        let router = router.with_state(shared.clone());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (stop, stopped) = oneshot::channel();
        thread::spawn(move || {
            runtime.block_on(async {
                let listener = tokio::net::TcpListener::from_std(listener)?;
                let listener = axum::serve::ListenerExt::tap_io(listener, |stream| {
                    let _ = stream.set_nodelay(true);
                });
                tokio::select! {
                    served = axum::serve(listener, router) => served,
                    _ = stopped => Ok(()),
                }
            })
        });
        Ok(Self { url, shared, _stop: stop })
    }

    /// The address, without `/v1`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Variables that point the providers `openai` and `anthropic` at this server.
    pub fn env(&self) -> [(&'static str, String); 4] {
        [
            ("OPENAI_BASE_URL", format!("{}/v1", self.url)),
            ("ANTHROPIC_BASE_URL", self.url.clone()),
            ("OPENAI_API_KEY", Self::KEY.into()),
            ("ANTHROPIC_API_KEY", Self::KEY.into()),
        ]
    }

    /// The key in [`Self::env`], which must never turn up in anything stored.
    pub const KEY: &str = "scripted-key-0123456789";

    /// The errors for the requests that broke a rule of the real servers.
    pub fn refused(&self) -> Vec<String> {
        self.shared.refused.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// The requests for a reply so far, without those that were refused.
    pub fn asked(&self) -> Vec<Asked> {
        self.shared.asked.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

async fn answer(
    State(shared): State<Arc<Shared>>,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    if uri.path().ends_with("/models") {
        let models = ["approve", "fail", "slow", "tool"].map(|id| json!({"id": id}));
        let of_gemini = json!([{"name": "models/approve"}]);
        return Json(json!({"data": models, "models": of_gemini})).into_response();
    }
    if uri.path().ends_with("/conversations") {
        let number = shared.asked.lock().unwrap_or_else(PoisonError::into_inner).len();
        let id = format!("conv_{number}");
        return Json(json!({"id": id, "object": "conversation", "created_at": 1})).into_response();
    }
    let asked = {
        let mut all = shared.asked.lock().unwrap_or_else(PoisonError::into_inner);
        let body = serde_json::from_slice(&body).unwrap_or_default();
        let (path, query) = (uri.path().into(), uri.query().unwrap_or_default().into());
        let asked = Asked { number: all.len(), path, query, headers, body };
        if let Err(rules::Refusal(status, error)) = rules::check(&asked) {
            shared.refused.lock().unwrap_or_else(PoisonError::into_inner).push(error.to_string());
            return (status, Json(json!({"error": error}))).into_response();
        }
        all.push(asked.clone());
        asked
    };
    let say = (shared.script)(&asked);
    let mut response = Response::builder().status(say.status.unwrap_or(200));
    for (name, value) in &say.headers {
        response = response.header(name, value);
    }
    let (mut whole, mut events) = dialects::reply(&asked, &say);
    say.fields.iter().for_each(|(name, value)| whole[name] = value.clone());
    let (kind, body) = if say.status.is_some() {
        ("application/json", json!({"error": {"message": say.text}}).to_string().into())
    } else if asked.is_streamed() {
        events.truncate(if say.fault.is_some() { events.len() / 2 } else { events.len() });
        let events = stream::iter(events).then(move |event| async move {
            wait(say.pace).await;
            Ok::<_, io::Error>(event)
        });
        let silence = stream::pending().take(matches!(say.fault, Some(Fault::Hang)).into());
        let is_kept_alive = matches!(say.fault, Some(Fault::KeepAlive));
        let comments = stream::iter(std::iter::repeat(()).take_while(move |()| is_kept_alive));
        let comments = comments.then(|()| async {
            wait(Duration::from_millis(20)).await;
            Ok(": keep-alive\n\n".to_owned())
        });
        ("text/event-stream", Body::from_stream(events.chain(silence).chain(comments)))
    } else {
        wait(if say.fault.is_some() { Duration::from_secs(3600) } else { say.pace }).await;
        ("application/json", whole.to_string().into())
    };
    response.header("content-type", kind).body(body).unwrap_or_default()
}

/// Even a sleep of no time waits for the timer's next tick.
async fn wait(time: Duration) {
    if !time.is_zero() {
        tokio::time::sleep(time).await;
    }
}
