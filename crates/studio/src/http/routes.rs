//! Every route, a module to each subject. A handler only reads the request and calls a use case.

mod config;
mod diagnosis;
mod experiments;
mod forks;
mod lab;
mod loops;
mod otlp;
mod provenance;
mod review;
mod runs;
mod sharing;
mod sources;
mod studio;
mod views;
mod what_if;

use axum::Router;
use axum::extract::OriginalUri;

use crate::{Error, Studio};

/// What the page calls. All of it needs the token.
#[rustfmt::skip]
pub(super) fn api() -> Router<Studio> {
    [
        config::routes(),
        forks::routes(),
        experiments::routes(),
        lab::routes(),
        provenance::routes(),
        loops::routes(),
        review::routes(),
        runs::routes(),
        sharing::routes(),
        sources::routes(),
        studio::routes(),
        views::routes(),
        what_if::routes(),
        diagnosis::routes(),
    ]
    .into_iter()
    .fold(Router::new().fallback(no_route), Router::merge)
}

/// Where programs send their traces.
pub(super) fn receivers() -> Router<Studio> {
    otlp::receivers().merge(sources::receivers()).fallback(no_route)
}

async fn no_route(OriginalUri(uri): OriginalUri) -> Error {
    Error::not_found(format!("there is no route {}", uri.path()))
}

#[cfg(test)]
pub(super) fn declare(types: &mut super::typescript::Declarations) {
    config::declare(types);
    forks::declare(types);
    experiments::declare(types);
    lab::declare(types);
    provenance::declare(types);
    loops::declare(types);
    review::declare(types);
    runs::declare(types);
    sharing::declare(types);
    sources::declare(types);
    studio::declare(types);
    views::declare(types);
    what_if::declare(types);
    diagnosis::declare(types);
}
