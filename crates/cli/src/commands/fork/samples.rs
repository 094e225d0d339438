//! The same fork made several times, beside controls that change nothing.

use loopscope_studio::{ForkRequest, Result, Status, Tally, Trial};

use super::{Fork, preview};
use crate::show;

impl Fork<'_> {
    /// Says what the controls cost, and gives their request if they can run.
    pub(super) async fn announce_control(&self, samples: u32) -> Result<Option<ForkRequest>> {
        let control = self.request.unchanged();
        let preview = self.studio.executions().preview_fork(self.parent, &control).await?;
        let made = format!("The fork is made {}", show::count(samples as usize, "time"));
        if self.preview.has_outside_effects() {
            let times = samples as usize * if preview.blockers.is_empty() { 2 } else { 1 };
            self.output.note(format!("Outside effects repeat {}.", show::count(times, "time")));
        }
        if let Some(blocker) = preview.blockers.first() {
            let why = &blocker.text;
            self.output.note(format!("{made}. There can be no unchanged control: {why}."));
            return Ok(None);
        }
        let price = preview::price(&preview.estimate);
        self.output
            .note(format!("{made}, and so is an unchanged control, each estimated at {price}."));
        Ok(Some(control))
    }

    pub(super) async fn sample(&self, samples: u32, control: Option<&ForkRequest>) -> Result<()> {
        let (mut runs, mut controls) = (Vec::new(), Vec::new());
        // In turns, so that a provider's bad quarter of an hour falls on both groups.
        'samples: for number in 1..=samples {
            for (request, label, group) in
                [(Some(&self.request), "sample", &mut runs), (control, "control", &mut controls)]
            {
                let Some(mut request) = request.cloned() else { continue };
                request.name = Some(format!("{} {label} {number}", self.preview.name));
                let finished = self.run(&request).await?;
                if finished.was_cut_short {
                    self.output.fail();
                }
                let run = finished.summary;
                let (status, reason) = (show::status(&run), run.reason.as_deref());
                self.output
                    .note(format!("{label} {number}: {status}. {}", reason.unwrap_or_default()));
                let is_cancelled = run.status == Status::Cancelled;
                group.push(run);
                if is_cancelled {
                    break 'samples;
                }
            }
        }
        self.output.answer(&Trial::new(runs, controls), text)
    }
}

fn text(trial: &Trial) -> String {
    let line = |label: &str, tally: &Tally| {
        let rounds = show::known(tally.mean_rounds.map(|mean| format!("{mean:.1}")));
        format!(
            "{label}: {} passed of {} with an outcome ({} in all), {rounds} rounds on average.",
            tally.passed, tally.judged, tally.runs
        )
    };
    let verdict = match trial.p_value {
        Some(chance) => format!(
            "Luck alone would favour the change this much {} of the time.",
            show::percent(Some(chance))
        ),
        None => "To tell a cure from luck, both groups need outcomes from --verify.".into(),
    };
    let all = [trial.runs.as_slice(), &trial.controls].concat();
    format!(
        "{}\n\n{}\n{}\n{verdict}",
        show::summaries(&all),
        line("Changed", &trial.changed),
        line("Unchanged", &trial.unchanged)
    )
}
