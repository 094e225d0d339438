//! Nobody is let in without the right Host, Origin and token.

use reqwest::{Method, RequestBuilder, StatusCode};
use serde_json::json;

use crate::sandbox::{Sandbox, repository};

/// Every path that the server's source routes, with its parameters filled in.
fn routed_paths() -> Vec<String> {
    let route = regex::Regex::new(r#"(?:\.route|table\.\w+)\(\s*"(/[^"]*)""#).unwrap();
    let parameter = regex::Regex::new(r"\{[^}]*\}").unwrap();
    let mut paths = Vec::new();
    for file in walkdir::WalkDir::new(repository("crates/studio/src")) {
        let source = std::fs::read_to_string(file.unwrap().path()).unwrap_or_default();
        let found = route.captures_iter(&source);
        paths.extend(found.map(|it| parameter.replace_all(&it[1], "1").into_owned()));
    }
    paths.sort();
    paths.dedup();
    for known in ["/info", "/import/upload", "/traces"] {
        assert!(paths.iter().any(|path| path == known), "{known} is not in {paths:?}");
    }
    paths
}

async fn status(request: RequestBuilder) -> StatusCode {
    request.send().await.unwrap().status()
}

#[tokio::test]
async fn every_route_refuses_strangers_and_stores_nothing() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve();
    let line = json!({"type": "message", "run": "r", "agent": "a", "payload": "hi"});
    let longer_origin = format!("{}0", server.origin);
    for path in routed_paths() {
        for method in [Method::GET, Method::POST, Method::PUT, Method::PATCH, Method::DELETE] {
            let to =
                |prefix| server.request(method.clone(), &format!("{prefix}{path}")).json(&line);
            let mut refused = vec![
                to("/api"),
                to("/api").bearer_auth(&server.token[1..]),
                to("/v1").header("origin", &server.origin),
            ];
            for prefix in ["", "/api", "/v1"] {
                let with = |name, value| to(prefix).bearer_auth(&server.token).header(name, value);
                refused.push(with("host", "rebound.example"));
                refused.push(with("origin", longer_origin.as_str()));
                refused.push(with("origin", "null"));
                refused.push(with("sec-fetch-site", "cross-site"));
                refused.push(with("sec-fetch-site", "same-site"));
            }
            for (number, request) in refused.into_iter().enumerate() {
                assert_eq!(status(request).await, 403, "{method} {path}, request {number}");
            }
        }
    }
    let mut changes = server.api(Method::GET, "changes").send().await.unwrap();
    let first = changes.chunk().await.unwrap().unwrap();
    assert_eq!(&first[..], b"data: {\"revision\":0,\"runs\":[]}\n\n");
}

#[tokio::test]
async fn the_page_is_let_in_under_a_strict_policy() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve();
    assert!(server.origin.starts_with("http://127.0.0.1:"));
    let request = server.api(Method::GET, "info").header("origin", &server.origin);
    let response = request.header("sec-fetch-site", "same-origin").send().await.unwrap();
    assert_eq!(response.status(), 200);
    let policy = response.headers()["content-security-policy"].to_str().unwrap();
    assert!(policy.starts_with("default-src 'none'; script-src 'self';"));
    assert!(!response.headers().contains_key("access-control-allow-origin"));
    assert_ne!(sandbox.serve().token, server.token);
}

#[cfg(unix)]
#[test]
fn the_data_folder_is_the_owners_alone() {
    use std::os::unix::fs::PermissionsExt;
    let sandbox = Sandbox::new();
    drop(sandbox.serve());
    assert_eq!(sandbox.home().metadata().unwrap().permissions().mode() & 0o777, 0o700);
}
