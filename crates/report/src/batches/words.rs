//! A comparison of batches in sentences.

use super::{BatchComparison, BatchVerdict};
use crate::counted;

/// Fewer tasks than this show no difference, even if all of them move one way.
const FEWEST_TASKS: usize = 6;

impl BatchComparison {
    pub(super) fn answer(&self) -> String {
        let (a, b) = (&self.a.name, &self.b.name);
        let Some(rate) = self.success_rate else {
            return match self.tasks.len() {
                0 => format!("{a} and {b} have no task in common, so they cannot be compared."),
                tasks => format!(
                    "{a} and {b} have {} in common, but none has an outcome in both. Only their costs, \
                     rounds and patterns can be compared.",
                    counted(tasks, "task")
                ),
            };
        };
        let moves = format!(
            "{} gained and {} lost, of {}",
            counted(self.gained.len(), "task"),
            self.lost.len(),
            rate.tasks
        );
        match self.verdict {
            BatchVerdict::Better => format!("{b} is better than {a}: {moves}."),
            BatchVerdict::Worse => format!("{b} is worse than {a}: {moves}."),
            BatchVerdict::Unclear if rate.tasks < FEWEST_TASKS => {
                format!("Too few tasks to tell whether {b} is better than {a}: {moves}.")
            }
            BatchVerdict::Unclear => {
                format!("No detectable difference in success between {a} and {b}: {moves}.")
            }
        }
    }

    pub(super) fn limits(&self) -> Vec<String> {
        let (a, b) = (&self.a, &self.b);
        let uncosted = self.tasks.len() - self.cost_usd.map_or(0, |it| it.tasks);
        let left_out = [
            (self.only_in_a.len(), "task", format!("Only in {}, and so not compared", a.name)),
            (self.only_in_b.len(), "task", format!("Only in {}, and so not compared", b.name)),
            (
                a.runs_without_task + b.runs_without_task,
                "run",
                "Without a task, and so not compared".into(),
            ),
            (
                self.unjudged.len(),
                "task",
                "Without an outcome in one batch or both, and so in no success rate".into(),
            ),
            (
                uncosted,
                "task",
                "Without a cost in one batch or both, and so in no mean cost".into(),
            ),
        ];
        let left_out = left_out.into_iter().filter(|(count, ..)| *count > 0);
        let mut notes: Vec<_> = left_out
            .map(|(count, noun, why)| format!("{why}: {}.", counted(count, noun)))
            .collect();
        if self.tasks.iter().any(|it| it.a.runs.max(it.b.runs) > 1) {
            notes.push("A task with several trials counts once, by its share of successes.".into());
        }
        notes
    }
}
