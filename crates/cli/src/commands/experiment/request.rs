//! The options that describe an experiment.

use loopscope_studio::lab::{Arm, Budget, ExperimentRequest, ForkPoint};
use loopscope_studio::{Error, ForkRequest, Result, Studio};
use serde_json::Value;

use crate::options::{BrakeOptions, CheckOptions, Selection, named, text_or_file};

#[derive(clap::Args)]
pub struct Options {
    /// One thing to try, as K=V words: model, on_brake, preset, name, guard.NAME, any brake,
    /// add_prompt, and prompt or prompt.AGENT, such as "no_progress=3 on_brake=nudge". A prompt is
    /// quoted text or @FILE. Repeat it for more
    #[arg(long = "arm", value_name = "\"K=V …\"", required = true)]
    arms: Vec<String>,
    /// The last round to keep; `stall` is each run's last progress, and `end` its last round
    /// [default: just before --pattern, or else 0]
    #[arg(long, value_name = "N|stall|end", value_parser = point)]
    at: Option<ForkPoint>,
    /// Fork runs that have the pattern with this signature, and show how often it comes back
    #[arg(long, value_name = "SIGNATURE")]
    pattern: Option<String>,
    /// How many runs with the pattern to fork, failed ones first [default: 5]
    #[arg(long, value_name = "N", requires = "pattern")]
    pattern_runs: Option<usize>,
    /// Forks for each run and arm [default: 3]
    #[arg(long, value_name = "K")]
    samples: Option<usize>,
    /// Forks at a time [default: 2]
    #[arg(long, value_name = "N")]
    concurrency: Option<usize>,
    /// The experiment's name
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    budget: BudgetOptions,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    shared: Shared,
}

#[derive(clap::Args)]
#[command(next_help_heading = "For every fork, the control's too")]
struct Shared {
    /// PROVIDER/NAME, in place of the recorded models
    #[arg(long)]
    model: Option<String>,
    #[command(flatten)]
    check: CheckOptions,
    /// Do not run recorded programs; fork their traces alone
    #[arg(long)]
    trace_only: bool,
    #[command(flatten)]
    brakes: BrakeOptions,
}

#[derive(clap::Args)]
pub struct BudgetOptions {
    /// The most that all forks together may spend [default: twice the estimate]
    #[arg(long, value_name = "USD")]
    budget: Option<f64>,
    /// The same in tokens, for models without a price
    #[arg(long, value_name = "N")]
    budget_tokens: Option<u64>,
}

impl BudgetOptions {
    pub fn budget(&self) -> Budget {
        Budget { usd: self.budget, tokens: self.budget_tokens }
    }
}

fn point(text: &str) -> std::result::Result<ForkPoint, String> {
    let value = text.parse::<u32>().map_or(Value::from(text), Value::from);
    serde_json::from_value(value).map_err(|error| error.to_string())
}

impl Options {
    pub async fn to_request(&self, studio: &Studio) -> Result<ExperimentRequest> {
        let choice = match self.pattern {
            Some(_) => self.selection.choice_or_all(studio).await?,
            None => self.selection.choice(studio).await?,
        };
        let (runs, mut arms) = (crate::commands::chosen_ids(studio, &choice).await?, Vec::new());
        for words in &self.arms {
            arms.push(arm(studio, words, &runs).await?);
        }
        let brakes = self.shared.brakes.chosen(studio).await?;
        studio.lab().check_rounds(&brakes, &runs).await?;
        let shared = ForkRequest {
            model: self.shared.model.clone(),
            verify: self.shared.check.verify.clone(),
            verify_timeout_ms: self.shared.check.verify_timeout,
            trace_only: Some(self.shared.trace_only),
            brakes: brakes.settings,
            ..ForkRequest::default()
        };
        Ok(ExperimentRequest {
            runs,
            filter: None,
            pattern: self.pattern.clone(),
            pattern_runs: self.pattern_runs,
            at: self.at,
            shared,
            arms,
            samples: self.samples,
            concurrency: self.concurrency,
            budget: self.budget.budget(),
            name: self.name.clone(),
        })
    }
}

async fn arm(studio: &Studio, words: &str, runs: &[String]) -> Result<Arm> {
    let mut arm = Arm { name: words.trim().to_owned(), ..Arm::default() };
    let (mut presets, mut brakes) = (Vec::new(), Vec::new());
    let quoted = shlex::split(words).ok_or_else(|| {
        Error::usage(format!("the arm `{words}` has a quotation mark that is never closed"))
    })?;
    // Commas part words too, but not in a prompt.
    let is_prompt = |word: &str| word.split('=').next().is_some_and(|key| key.contains("prompt"));
    let parted = quoted
        .iter()
        .flat_map(|word| word.splitn(if is_prompt(word) { 1 } else { usize::MAX }, ','));
    for word in parted.filter(|word| !word.is_empty()) {
        let (key, value) = word.split_once('=').ok_or_else(|| {
            Error::usage(format!("an arm is made of K=V words, and `{word}` is not one"))
                .hint("Put a prompt in quotation marks, as in --arm 'add_prompt=\"Run the tests first.\"'.")
        })?;
        if let Some(agent) = key.strip_prefix("prompt.").or((key == "prompt").then_some("*")) {
            arm.changes.prompts.insert(agent.into(), text_or_file(value)?);
            continue;
        }
        match key.replace('-', "_").as_str() {
            "name" => arm.name = value.to_owned(),
            "add_prompt" => arm.add_prompt = Some(text_or_file(value)?),
            "preset" => presets.push(value.to_owned()),
            "model" => arm.changes.model = Some(value.to_owned()),
            "on_brake" => {
                let in_arm = |why| Error::usage(format!("in the arm `{}`: {why}", arm.name));
                arm.changes.on_brake = Some(named(value).map_err(in_arm)?);
            }
            key => match key.strip_prefix("guard.") {
                Some(guard) => drop(arm.changes.guards.insert(guard.into(), value.into())),
                None => brakes.push(word.to_owned()),
            },
        }
    }
    let brakes = BrakeOptions { brakes, presets }.chosen(studio).await?;
    studio.lab().check_rounds(&brakes, runs).await?;
    arm.changes.brakes = brakes.settings;
    Ok(arm)
}
