//! The findings of many runs, a row for each.

use loopscope_studio::{Diagnosis, Result, Status, Studio};
use serde::Serialize;

use crate::output::Output;
use crate::show;

#[derive(Serialize)]
struct Diagnoses {
    runs: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    id: String,
    name: String,
    status: Status,
    #[serde(flatten)]
    diagnosis: Diagnosis,
}

pub async fn diagnose(studio: &Studio, output: &Output, ids: &[String]) -> Result<()> {
    let bar = output.progress("{spinner} reading the runs");
    let mut diagnoses = studio.diagnoser().diagnose_many(ids).await?;
    let runs = studio.summaries().get_many(ids).await?.into_iter();
    let runs = runs.filter_map(|run| {
        Some(Row {
            diagnosis: diagnoses.remove(&run.id)?,
            id: run.id,
            name: run.name,
            status: run.status,
        })
    });
    let diagnoses = Diagnoses { runs: runs.collect() };
    bar.finish_and_clear();
    output.answer(&diagnoses, |it| {
        let mut worst_first = Vec::from_iter(&it.runs);
        worst_first.sort_by_key(|run| {
            run.diagnosis.findings.first().map_or(u8::MAX, |it| it.severity as u8)
        });
        let table = show::table(
            &["ID", "NAME", "STATUS", "SEVERITY", ">ROUND", "WORST FINDING"],
            worst_first.into_iter().map(row),
        );
        format!(
            "{table}\n\n{}. `loopscope patterns` groups what they have in common.",
            show::count(it.runs.len(), "run")
        )
    })
}

fn row(run: &Row) -> Vec<String> {
    let worst = run.diagnosis.findings.first();
    vec![
        show::line(&run.id, usize::MAX),
        show::line(&run.name, 40),
        run.status.to_string(),
        show::known(worst.map(|it| it.severity)),
        show::known(worst.map(|it| it.round)),
        worst.map_or_else(
            || "none".into(),
            |it| show::line(&format!("{}: {}", it.title, it.message), 110),
        ),
    ]
}
