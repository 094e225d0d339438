//! Connections to providers.

use std::net::IpAddr;
use std::time::Duration;

use reqwest::header::HeaderMap;

use crate::error::ModelError;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// An HTTP client for the server at `url`. It waits for a reply for as long as that takes.
/// It speaks HTTP/1.1, in which WebSockets begin.
pub fn http_client(url: &reqwest::Url) -> Result<reqwest::Client, ModelError> {
    client(url, reqwest::Client::builder().http1_only())
}

/// The same for a gRPC server, which speaks only HTTP/2.
pub fn grpc_client(url: &reqwest::Url) -> Result<reqwest::Client, ModelError> {
    client(url, reqwest::Client::builder().http2_prior_knowledge())
}

fn client(
    url: &reqwest::Url,
    builder: reqwest::ClientBuilder,
) -> Result<reqwest::Client, ModelError> {
    // This fails only if a crypto provider is already installed.
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds far faster")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut builder = builder
        .user_agent(concat!("loopscope/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        // A redirect would carry the key and the context to an address that nobody chose.
        .redirect(reqwest::redirect::Policy::none());
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    if host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()) {
        builder = builder.no_proxy();
    }
    if url.scheme() == "http" {
        // A machine without root certificates can still reach a plain server.
        builder = builder.tls_certs_only([]);
    }
    let url = url.origin().ascii_serialization();
    builder.build().map_err(|error| ModelError::Unreachable { url, cause: root_cause(error) })
}

/// Without the address, whose query may hold a key.
pub(crate) fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}

pub(crate) fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}
