//! Requests that are not calls to a model. They go to the provider as they are, unrecorded.

use axum::body::Body;
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use loopscope_models::{ModelError, Progress, Watch, http_client};
use loopscope_wire::StoredItems;

use super::Relay;
use crate::recorder::http::{ProgramRequest, RUN_IS_OVER, bad_gateway, forwarded_headers, refusal};
use crate::recorder::session::ProxyMessage;

impl Relay {
    pub(super) async fn pass_through(self, request: ProgramRequest) -> Response {
        self.unless_closing(self.pass_on(request)).await
    }

    /// Joins the program to its provider for as long as their WebSocket lasts.
    pub(super) async fn tunnel(self, request: ProgramRequest, program: OnUpgrade) -> Response {
        self.unless_closing(self.open_tunnel(request, program)).await
    }

    async fn unless_closing(
        &self,
        work: impl Future<Output = Result<Response, ModelError>>,
    ) -> Response {
        match self.closing.run_until_cancelled(work).await {
            Some(Ok(response)) => response,
            Some(Err(error)) => bad_gateway(self.provider.api, &error.to_string()),
            None => refusal(self.provider.api, RUN_IS_OVER),
        }
    }

    async fn pass_on(&self, request: ProgramRequest) -> Result<Response, ModelError> {
        let mut watch = Watch::start(&self.provider, request.body.len());
        let response = self.send(&request, &mut watch, &mut |_: Progress<'_>| {}).await?;
        let (status, headers) = (response.status(), forwarded_headers(response.headers()));
        let is_stored =
            request.method == Method::POST && StoredItems::is_conversation(&request.path);
        if !is_stored || !status.is_success() {
            return Ok(
                (status, headers, Body::from_stream(response.bytes_stream())).into_response()
            );
        }
        let reply = response.bytes().await.map_err(|_| self.interrupted())?;
        let read = |bytes: &[u8]| serde_json::from_slice(bytes).unwrap_or_default();
        let items = read(&request.redacted_body(&self.redactor));
        let _ = self
            .to_session
            .send(ProxyMessage::Conversation(request.path, items, read(&reply)))
            .await;
        Ok((status, headers, reply).into_response())
    }

    async fn open_tunnel(
        &self,
        request: ProgramRequest,
        program: OnUpgrade,
    ) -> Result<Response, ModelError> {
        let url = self.provider.forwarded_url(&request.path, request.query.as_deref())?;
        let mut headers = forwarded_headers(&request.headers);
        headers.insert(header::CONNECTION, HeaderValue::from_static("upgrade"));
        headers.insert(header::UPGRADE, HeaderValue::from_static("websocket"));
        let sent = http_client(&url)?.get(url).headers(headers).send().await;
        let response = sent.map_err(|error| self.provider.unreachable(error))?;
        let status = response.status();
        if status != StatusCode::SWITCHING_PROTOCOLS {
            let headers = forwarded_headers(response.headers());
            return Ok(
                (status, headers, Body::from_stream(response.bytes_stream())).into_response()
            );
        }
        let headers = response.headers().clone();
        tokio::spawn(self.closing.clone().run_until_cancelled_owned(async move {
            let (mut server, program) = (response.upgrade().await.ok()?, program.await.ok()?);
            tokio::io::copy_bidirectional(&mut server, &mut TokioIo::new(program)).await.ok()
        }));
        Ok((status, headers).into_response())
    }
}
