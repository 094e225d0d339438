//! A claim with its verdict, as the rules hand it on.

use crate::index::At;
use crate::mentions::Mention;
use crate::phrases::Wording;
use crate::words::Key;
use crate::{ClaimKind, Place, Verdict};

/// A claim before its passages are quoted.
#[derive(Clone, Debug)]
pub(crate) struct Found {
    pub mention: Mention,
    pub judgement: Judgement,
    /// Every sentence that has it, from the origin on.
    pub sentences: Vec<At>,
}

impl Found {
    pub fn keys(&self) -> &[u64] {
        match &self.judgement.wording {
            Some(wording) => &wording.keys,
            None if self.mention.kind == ClaimKind::Action => &[],
            None => &self.mention.keys,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Judgement {
    pub verdict: Verdict,
    pub origin: At,
    pub reason: String,
    pub evidence: Option<At>,
    /// What to mark in the evidence.
    pub evidence_keys: Vec<Key>,
    /// How later uses are known, where that is not by the mention's own keys.
    pub wording: Option<Wording>,
    pub doubt: Option<Box<Doubt>>,
}

impl Judgement {
    pub fn new(verdict: Verdict, origin: At, reason: String) -> Self {
        Self {
            verdict,
            origin,
            reason,
            evidence: None,
            evidence_keys: Vec::new(),
            wording: None,
            doubt: None,
        }
    }

    pub fn against(self, evidence: Option<At>) -> Self {
        Self { evidence, ..self }
    }

    pub fn marking(self, key: Key) -> Self {
        Self { evidence_keys: vec![key], ..self }
    }
}

/// Why a statement is doubtful, beyond its reason.
#[derive(Clone, Debug, Default)]
pub(crate) struct Doubt {
    /// From 0 to 1. It only ranks.
    pub degree: f64,
    pub uncovered: Vec<String>,
    /// The JSON field that says otherwise. A `false` or a `null` is in no sentence.
    pub field: Option<Place>,
}
