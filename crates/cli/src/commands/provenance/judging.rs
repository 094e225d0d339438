//! Asking a model: its price comes first.

use loopscope_studio::lab::Budget;
use loopscope_studio::{Error, JudgeRequest, Opinion, Result, Unasked};

use crate::ask::{Consent, is_interactive};
use crate::output::Output;
use crate::show;

#[derive(clap::Args)]
pub struct Judging {
    /// Also ask this model (PROVIDER/NAME), which is sent parts of the run
    #[arg(long, value_name = "MODEL")]
    judge: Option<String>,
    /// The most that the judge may spend
    #[arg(long, value_name = "USD", requires = "judge")]
    budget: Option<f64>,
    /// The same in tokens, for a model without a price
    #[arg(long, value_name = "N", requires = "judge")]
    budget_tokens: Option<u64>,
    #[command(flatten)]
    consent: Consent,
}

/// What the judge is asked about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Claims,
    Diagnosis,
    ManyRuns,
}

impl Judging {
    /// The request that sends nothing, if there is a judge.
    pub fn preview(&self) -> Result<Option<JudgeRequest>> {
        if self.judge.is_none() && self.consent.dry_run {
            return Err(Error::usage("--dry-run shows the price of --judge, which is not given"));
        }
        let budget = Budget { usd: self.budget, tokens: self.budget_tokens };
        Ok(self.judge.clone().map(|model| JudgeRequest { model, dry_run: true, budget }))
    }

    /// Shows the price, and gives the request that sends the questions if any are to be sent. A
    /// script that names one run has agreed by naming the judge.
    pub async fn agree(
        &self,
        output: &Output,
        previewed: Option<&Opinion>,
        scope: Scope,
    ) -> Result<Option<JudgeRequest>> {
        let open = previewed.filter(|it| it.unasked.questions > 0 && !self.consent.dry_run);
        let Some(opinion) = open else { return Ok(None) };
        let more = match scope {
            Scope::Claims => " Each rewording that it accepts adds a short one.",
            Scope::Diagnosis | Scope::ManyRuns => "",
        };
        output.note(format!("For {}: {}.{more}", opinion.model, price(opinion.unasked)));
        if scope == Scope::ManyRuns || is_interactive() {
            self.consent.obtain(output, "the judge").await?;
        }
        Ok(self.preview()?.map(|it| JudgeRequest { dry_run: false, ..it }))
    }
}

pub fn price(unasked: Unasked) -> String {
    let cost = match unasked.usd {
        Some(_) => format!(
            "{} ({} if every answer is as long as it may be)",
            show::dollars(unasked.usd),
            show::dollars(unasked.most_usd)
        ),
        None => "an unknown price".into(),
    };
    let questions = show::count(unasked.questions as usize, "question");
    format!("{questions}, estimated at {} tokens and {cost}", unasked.tokens)
}
