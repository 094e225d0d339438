//! Tests of the whole product, through the `loopscope` command and its server.

#![allow(clippy::unwrap_used)]

mod api;
mod automation;
mod bench;
mod captures;
mod cases;
mod commands;
mod diagnosis;
mod docs;
mod durability;
mod encodings;
mod experiments;
mod forks;
mod frameworks;
mod guard;
mod import;
mod lab;
mod layout;
mod loops;
mod money;
mod otlp;
mod outcomes;
mod presets;
mod provenance;
mod recorder;
mod released;
mod sandbox;
mod sharing;
mod watching;
