//! The page and its scripts, which are built into the program.

use axum::http::{Method, Uri, header};
use axum::response::{IntoResponse, Response};
use rust_embed::Embed;

use crate::{Error, Result};

#[derive(Embed)]
#[folder = "$LOOPSCOPE_PAGE"]
struct Files;

/// The first part of each address that the page routes itself.
const VIEWS: [&str; 11] = [
    "", "runs", "patterns", "batches", "compare", "lab", "cohorts", "search", "review", "sources",
    "settings",
];

/// Whether `path` is a view or a file of the page. A browser asks for those without the token.
pub(super) fn has(path: &str) -> bool {
    let path = path.strip_prefix('/').unwrap_or(path);
    let view = if path.starts_with("runs/") { "runs" } else { path.trim_end_matches('/') };
    VIEWS.contains(&view) || Files::iter().any(|name| name == path)
}

pub(super) async fn serve(method: Method, uri: Uri) -> Result<Response> {
    let path = uri.path().trim_start_matches('/');
    if !matches!(method, Method::GET | Method::HEAD) {
        return Err(Error::not_found(format!("nothing takes {method} at /{path}")));
    }
    // Built files have a hash in their names, so they can be kept for ever.
    let (name, lifetime) = match path.split('/').next() {
        Some("assets") => (path, "max-age=31536000, immutable"),
        _ if Files::iter().any(|name| name == path) => (path, "no-store"),
        // The page routes every other path itself.
        _ => ("index.html", "no-store"),
    };
    let file = Files::get(name).ok_or_else(|| match name {
        "index.html" => Error::not_found("this program was built without its page")
            .hint("Run `npm ci && npm run build` in ui/, then build the program again."),
        _ => Error::not_found(format!("there is no file /{path}")),
    })?;
    let kind = mime_guess::from_path(name).first_or_octet_stream();
    let headers = [(header::CONTENT_TYPE, kind.as_ref()), (header::CACHE_CONTROL, lifetime)];
    Ok((headers, file.data).into_response())
}
