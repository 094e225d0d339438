pub(super) mod judging;
pub(super) mod text;

use loopscope_studio::{Decision, Error, Result, ReviewEdit, Studio};
use loopscope_studio::{Opinion, Rewording, RunFilter, Subject};

use self::judging::{Judging, Scope};
pub use self::text::opinion;
use crate::options::{Filter, ReadingOptions};
use crate::output::Output;

/// List a run's checkable claims, or trace one to where it began
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("subject").args(["claim", "key", "id"]))]
pub struct Args {
    /// An id, the beginning of one, a name or a trace file; with --judge, any number of them
    #[arg(value_name = "RUN", required_unless_present = "judge", conflicts_with_all = ["all_runs", "Filter"])]
    runs: Vec<String>,
    /// Judge every stored run, or every one that meets the filters
    #[arg(long, requires = "judge")]
    all_runs: bool,
    /// Trace these words
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    claim: Option<String>,
    /// Trace the latest value of this state key
    #[arg(long)]
    key: Option<String>,
    /// Trace the listed claim with this id
    #[arg(long)]
    id: Option<String>,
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
    judging: Judging,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    reading: ReadingOptions,
}

#[derive(serde::Serialize)]
struct JudgedRuns {
    runs: Vec<String>,
    judge: Opinion,
}

impl Args {
    pub async fn run(self, studio: &Studio, output: &Output) -> Result<()> {
        let studio = self.reading.of(studio);
        let subject = (self.claim.clone().map(Subject::Text))
            .or(self.key.clone().map(Subject::Key))
            .or(self.id.clone().map(Subject::Claim));
        let preview = self.judging.preview()?;
        let id = match (self.runs.as_slice(), &subject) {
            ([run], _) => studio.resolver().resolve(run).await?,
            (_, None) => return self.judge_runs(&studio, output).await,
            _ => return Err(Error::usage("a claim is traced in one run")),
        };
        let Some(subject) = subject else {
            let mut claims = match &preview {
                Some(request) => studio.judging().judge_claims(&id, self.limit, request).await?,
                None => studio.tracer().claims(&id, self.limit).await?,
            };
            if let Some(request) =
                self.judging.agree(output, claims.judge.as_ref(), Scope::Claims).await?
            {
                claims = studio.judging().judge_claims(&id, self.limit, &request).await?;
            }
            return output.answer(&claims, |claims| text::list(claims, self.all));
        };
        if self.confirm || self.dismiss || self.reopen || self.note.is_some() {
            self.review(&studio, &id, &subject).await?;
        }
        if let Some(number) = self.link {
            link(&studio, &id, &subject, number).await?;
        }
        let mut traced = match &preview {
            Some(request) => studio.judging().judge_trace(&id, &subject, request).await?,
            None => studio.tracer().trace(&id, &subject).await?,
        };
        if let Some(request) =
            self.judging.agree(output, traced.judge.as_ref(), Scope::Claims).await?
        {
            traced = studio.judging().judge_trace(&id, &subject, &request).await?;
        }
        output.answer(&traced, text::traced)
    }

    async fn judge_runs(&self, studio: &Studio, output: &Output) -> Result<()> {
        let preview = self.judging.preview()?;
        let preview = preview.ok_or_else(|| Error::usage("several runs need --judge"))?;
        let filter = self.filter.to_filter();
        let runs = if !self.runs.is_empty() {
            studio.resolver().resolve_all(&self.runs).await?
        } else if self.all_runs || filter != RunFilter::default() {
            studio.list().matching(&filter).await?.into_iter().map(|run| run.id).collect()
        } else {
            let error = Error::usage("no runs are chosen");
            return Err(error.hint("Name some, or give --all-runs or a filter."));
        };
        let mut judge = studio.judging().judge_runs(&runs, &preview).await?;
        if let Some(request) = self.judging.agree(output, Some(&judge), Scope::ManyRuns).await? {
            judge = studio.judging().judge_runs(&runs, &request).await?;
        }
        output.answer(&JudgedRuns { runs, judge }, |it| opinion(&it.judge))
    }

    /// What is not given stays as it was.
    async fn review(&self, studio: &Studio, id: &str, subject: &Subject) -> Result<()> {
        let old = studio.tracer().trace(id, subject).await?.claims.pop().and_then(|it| it.review);
        let old = old.filter(|_| !self.reopen).unwrap_or_default();
        let decision = (self.confirm.then_some(Decision::Confirmed))
            .or(self.dismiss.then_some(Decision::Dismissed))
            .or(old.decision);
        let edit = ReviewEdit { decision, note: self.note.clone().or(old.note) };
        studio.tracer().review_claim(id, subject, &edit).await
    }
}

async fn link(studio: &Studio, id: &str, subject: &Subject, number: usize) -> Result<()> {
    let traced = studio.tracer().trace(id, subject).await?;
    let hop = traced.claims.first().and_then(|it| it.chain.trail.first());
    let chosen = hop.and_then(|hop| Some((hop, hop.candidates.get(number.checked_sub(1)?)?)));
    let (hop, candidate) = chosen.ok_or_else(|| {
        Error::usage(format!("there is no candidate {number}"))
            .hint("Without --link, the command numbers them.")
    })?;
    let (earlier, later) = ((&candidate.place).into(), (&hop.passage).into());
    studio.tracer().confirm_rewording(id, &Rewording { earlier, later, judge: None }, true).await
}
