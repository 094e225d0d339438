//! The scripted model server that tests share.

mod scripted;

pub use scripted::{Asked, Say, ScriptedModel};
