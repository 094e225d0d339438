//! Tests of the whole product, through the `loopscope` command and its server.

#![allow(clippy::unwrap_used)]

mod api;
mod automation;
mod bench;
mod captures;
mod cases;
mod changes;
mod commands;
mod diagnosis;
mod docs;
mod durability;
mod encodings;
mod experiments;
mod fork_controls;
mod forks;
mod frameworks;
mod gateways;
mod guard;
mod identity;
mod import;
mod incomplete;
mod isolation;
mod lab;
mod layout;
mod loops;
mod money;
mod otlp;
mod outcomes;
mod overwriting;
mod presets;
mod provenance;
mod receivers;
mod recorder;
mod released;
mod retention;
mod review;
mod sandbox;
mod saved_folders;
mod secrets;
mod sessions;
mod settings;
mod sharing;
mod statements;
mod watching;
