//! The tests of every format, in one binary.

// Helpers that are not themselves tests may also stop at the first surprise.
#![allow(clippy::unwrap_used, clippy::print_stdout)]

mod chat;
mod claude_code;
mod common;
mod detection;
mod encodings;
mod logs;
mod native;
mod refs;
mod saved_files;
mod spans;
mod tau_bench;
mod versions;
