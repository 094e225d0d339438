//! The same fork made several times, beside controls that change nothing.

use loopscope_studio::Result;
use loopscope_studio::lab::{Budget, Samples, SamplesRequest, StartedSample, Tally};

use super::{Fork, preview};
use crate::{follow, show};

impl Fork<'_> {
    /// Says what the controls cost, or why there can be none.
    pub(super) async fn announce_samples(&self, samples: usize) -> Result<()> {
        let control = self.request.unchanged();
        let preview = self.studio.executions().preview_fork(self.parent, &control).await?;
        let made = format!("The fork is made {}", show::count(samples, "time"));
        if self.preview.has_outside_effects() {
            let times = samples * if preview.blockers.is_empty() { 2 } else { 1 };
            self.output.note(format!("Outside effects repeat {}.", show::count(times, "time")));
        }
        self.output.note(match preview.blockers.first() {
            Some(why) => format!("{made}. There can be no unchanged control: {}.", why.text),
            None => {
                let price = preview::price(&preview.estimate);
                format!("{made}, and so is an unchanged control, each estimated at {price}.")
            }
        });
        Ok(())
    }

    pub(super) async fn sample(&self, samples: usize, budget: Budget) -> Result<()> {
        let (parent, fork) = (self.parent.to_owned(), self.request.clone());
        let request = SamplesRequest { parent, fork, samples, budget };
        let interaction = follow::interaction(self.output);
        let mut sampling = self.studio.experiments().start_samples(&request, interaction).await?;
        while let Some(StartedSample { is_control, number, running }) = sampling.next_fork().await {
            let finished = self.follow(running).await?;
            if finished.was_cut_short {
                self.output.fail();
            }
            let (label, run) = (if is_control { "control" } else { "sample" }, finished.summary);
            let (status, reason) = (show::status(&run), run.reason.as_deref().unwrap_or_default());
            self.output.note(format!("{label} {number}: {status}. {reason}"));
        }
        let samples = sampling.finished().await?;
        if let Some(reason) = &samples.reason {
            let id = &samples.experiment;
            self.output
                .note(format!("{reason} To make the rest: loopscope experiment resume {id}"));
            self.output.fail();
        }
        self.output.answer(&samples, text)
    }
}

fn text(samples: &Samples) -> String {
    let line = |label: &str, tally: &Tally| {
        let rounds = show::known(tally.mean_rounds.map(|mean| format!("{mean:.1}")));
        format!(
            "{label}: {} passed of {} with an outcome ({} in all), {rounds} rounds on average.",
            tally.passed, tally.judged, tally.runs
        )
    };
    let verdict = match samples.p_value {
        Some(chance) => format!(
            "Luck alone would favour the change this much {} of the time.",
            show::percent(Some(chance))
        ),
        None => "To tell a cure from luck, both groups need outcomes from --verify.".into(),
    };
    let all = [samples.runs.as_slice(), &samples.controls].concat();
    format!(
        "{}\n\n{}\n{}\n{verdict}",
        show::summaries(&all),
        line("Changed", &samples.changed),
        line("Unchanged", &samples.unchanged)
    )
}
