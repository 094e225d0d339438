//! Every route, a module to each subject. A handler only reads the request and calls a use case.

mod bisections;
mod config;
mod diagnosis;
mod experiments;
mod forks;
mod lab;
mod loops;
mod otlp;
mod patterns;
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

use super::table::RouteTable;
use crate::{Error, Studio};

/// What the page calls. All of it needs the token.
pub(super) fn api() -> Router<Studio> {
    let mut router = Router::new().fallback(no_route);
    declare(&mut router);
    router
}

pub(super) fn declare(table: &mut impl RouteTable) {
    bisections::routes(table);
    config::routes(table);
    diagnosis::routes(table);
    experiments::routes(table);
    forks::routes(table);
    lab::routes(table);
    loops::routes(table);
    patterns::routes(table);
    provenance::routes(table);
    review::routes(table);
    runs::routes(table);
    sharing::routes(table);
    sources::routes(table);
    studio::routes(table);
    views::routes(table);
    what_if::routes(table);
}

/// Where programs send their traces.
pub(super) fn receivers() -> Router<Studio> {
    let over_http = otlp::receivers().merge(sources::receivers()).fallback(no_route);
    otlp::grpc::receivers().nest("/v1", over_http)
}

async fn no_route(OriginalUri(uri): OriginalUri) -> Error {
    Error::not_found(format!("there is no route {}", uri.path()))
}
