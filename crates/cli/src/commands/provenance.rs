pub(super) mod text;

use loopscope_studio::{Decision, Error, Result, ReviewEdit, Studio};
use loopscope_studio::{Rewording, Subject};

pub use self::text::opinion;
use crate::options::Reading;
use crate::output::Output;

/// List a run's checkable claims, or trace one to where it began
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("subject").args(["claim", "key", "id"]))]
pub struct Args {
    /// An id, the beginning of one, or a trace file
    run: String,
    /// Trace these words
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    claim: Option<String>,
    /// Trace the latest value of this state key
    #[arg(long)]
    key: Option<String>,
    /// Trace the listed claim with this id
    #[arg(long)]
    id: Option<String>,
    /// Also ask this model (PROVIDER/NAME), which is sent parts of the run
    #[arg(long, value_name = "MODEL")]
    judge: Option<String>,
    /// Show grounded claims too; --json always has them
    #[arg(long, conflicts_with = "subject")]
    all: bool,
    /// List at most this many claims
    #[arg(long, value_name = "N", default_value_t = 1000, conflicts_with = "subject")]
    limit: usize,
    /// Record that the traced claim is a real fault
    #[arg(long, requires = "subject", conflicts_with = "dismiss")]
    confirm: bool,
    /// Record that the traced claim is a false alarm
    #[arg(long, requires = "subject")]
    dismiss: bool,
    /// Keep this note with the traced claim
    #[arg(long, value_name = "TEXT", requires = "subject")]
    note: Option<String>,
    /// Remove the traced claim's decision and note
    #[arg(long, requires = "subject", conflicts_with_all = ["confirm", "dismiss", "note"])]
    reopen: bool,
    /// Record that the traced claim's origin rewords the candidate with this number
    #[arg(long, value_name = "N", requires = "subject")]
    link: Option<usize>,
    #[command(flatten)]
    reading: Reading,
}

impl Args {
    pub async fn run(self, studio: &Studio, output: &Output) -> Result<()> {
        let id = studio.resolve(&self.run).await?;
        let studio = self.reading.of(studio);
        let subject = (self.claim.clone().map(Subject::Text))
            .or(self.key.clone().map(Subject::Key))
            .or(self.id.clone().map(Subject::Claim));
        let Some(subject) = subject else {
            let claims = match &self.judge {
                Some(model) => studio.judge_claims(&id, self.limit, model).await?,
                None => studio.claims(&id, self.limit).await?,
            };
            return output.answer(&claims, |claims| text::list(claims, self.all));
        };
        if self.confirm || self.dismiss || self.reopen || self.note.is_some() {
            self.review(&studio, &id, &subject).await?;
        }
        if let Some(number) = self.link {
            link(&studio, &id, &subject, number).await?;
        }
        let traced = match &self.judge {
            Some(model) => studio.judge_trace(&id, &subject, model).await?,
            None => studio.trace(&id, &subject).await?,
        };
        output.answer(&traced, text::traced)
    }

    /// What is not given stays as it was.
    async fn review(&self, studio: &Studio, id: &str, subject: &Subject) -> Result<()> {
        let old = studio.trace(id, subject).await?.claims.pop().and_then(|it| it.review);
        let old = old.filter(|_| !self.reopen).unwrap_or_default();
        let mut edit = ReviewEdit::default();
        edit.note = self.note.clone().or(old.note);
        edit.decision = (self.confirm.then_some(Decision::Confirmed))
            .or(self.dismiss.then_some(Decision::Dismissed))
            .or(old.decision);
        studio.review_claim(id, subject, &edit).await
    }
}

async fn link(studio: &Studio, id: &str, subject: &Subject, number: usize) -> Result<()> {
    let traced = studio.trace(id, subject).await?;
    let hop = traced.claims.first().and_then(|it| it.chain.trail.first());
    let chosen = hop.and_then(|hop| Some((hop, hop.candidates.get(number.checked_sub(1)?)?)));
    let (hop, candidate) = chosen.ok_or_else(|| {
        Error::usage(format!("there is no candidate {number}"))
            .hint("Without --link, the command numbers them.")
    })?;
    let (earlier, later) = ((&candidate.place).into(), (&hop.passage).into());
    studio.confirm_rewording(id, &Rewording { earlier, later, judge: None }, true).await
}
