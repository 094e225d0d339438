//! Events, chat messages and the trace format. This crate does no I/O.
//!
//! An [`Event`] serialises to one line of the trace format and [`Line::parse`] reads it back.

mod body;
mod brake_action;
mod context;
mod decode;
pub mod effect;
mod event;
mod gist;
mod hash;
mod header;
pub mod json;
mod loop_events;
mod marks;
mod message;
mod parse;
mod redact;
mod refs;
mod text;
mod time;
mod usage;
mod words;

pub use body::{
    AgentMessage, Arbitration, ArbitrationLevel, Body, BrakeTrip, Compaction, End, EndStatus,
    ErrorKind, ModelCall, Notice, OutcomeBasis, Snapshot, StateRead, StateWrite, ToolCall,
    Verification, VerificationProblem, WriteKind,
};
pub use brake_action::{BrakeAction, TripAction};
pub use context::Context;
pub use decode::{decode_text, encoding_of};
pub use event::{Event, Origin, RecordRef, USER};
pub use gist::Gist;
pub use hash::{ContentHash, SharedJson};
pub use header::{EscalationSource, ForkOrigin, RoundRule, RunHeader};
pub use loop_events::{FollowUp, Question, Recipients, Reminder, ReminderKind, ToolStarted};
pub use marks::{
    AnsweredBy, GraphCheckpoint, Handling, LazyMarks, Marks, PipelineOutcome, Purpose,
};
pub use message::{ChatMessage, Content, Message, Part, Reasoning, Role, ToolRequest};
pub use parse::{Line, ParseError};
pub use redact::{Redaction, Redactor};
pub use refs::{EVENT_COUNT, Refs, Resolver, lines_with_refs};
pub use text::{estimate_tokens, first_chars, format_dollars, is_cjk, one_line, truncate};
pub use time::Timestamp;
pub use usage::{ReportedTokens, ServiceTier, SideCall, Usage, read_usage};
pub use words::{identifiers, word_end, words};

/// The newest version of the trace format. It adds references to version 1.
pub const FORMAT_VERSION: u32 = 2;
