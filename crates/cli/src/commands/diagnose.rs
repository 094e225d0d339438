mod many;

use loopscope_studio::{Diagnosis, EndState, Error, Evaluation, Finding, Result, Studio, Suspect};
use loopscope_trace::json;

use super::provenance::judging::{Judging, Scope};
use crate::options::{ReadingOptions, Selection};
use crate::output::Output;
use crate::show;

const SUSPECTS_SHOWN: usize = 3;
const EVENTS_SHOWN: usize = 6;

/// Say why a run went wrong, what that cost, and what would have helped
///
/// For several runs it lists each one's worst finding.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    judging: Judging,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    reading: ReadingOptions,
}

impl Args {
    pub async fn run(self, studio: &Studio, output: &Output) -> Result<()> {
        let id = match self.selection.ids(studio).await?.as_slice() {
            [id] if !self.selection.is_open() => id.clone(),
            _ if self.judging.preview()?.is_some() => {
                return Err(Error::usage("--judge is for one run")
                    .hint("`loopscope patterns --ask` asks about many."));
            }
            ids => return many::diagnose(&self.reading.of(studio), output, ids).await,
        };
        if let Some(preview) = self.judging.preview()? {
            let judge = self.reading.of(studio).judging();
            let mut judged = judge.judge_diagnosis(&id, &preview).await?;
            if let Some(request) =
                self.judging.agree(output, Some(&judged.judge), Scope::Diagnosis).await?
            {
                judged = judge.judge_diagnosis(&id, &request).await?;
            }
            let opinion = super::provenance::opinion(&judged.judge);
            return output
                .answer(&judged, |it| format!("{}\n\n{opinion}", text(&it.diagnosis, &id)));
        }
        let diagnosis = self.reading.of(studio).diagnoser().diagnose(&id).await?;
        let evaluation = studio.views().evaluation(&id).await?;
        output.answer(&Diagnosed { diagnosis, evaluation }, |it| {
            let judged = it.evaluation.as_ref().map(|it| judged(it) + "\n\n").unwrap_or_default();
            judged + &text(&it.diagnosis, &id)
        })
    }
}

#[derive(serde::Serialize)]
struct Diagnosed {
    #[serde(flatten)]
    diagnosis: Diagnosis,
    #[serde(skip_serializing_if = "Option::is_none")]
    evaluation: Option<Evaluation>,
}

fn judged(evaluation: &Evaluation) -> String {
    let mut lines = vec![format!("The benchmark failed this run: {}.", evaluation.reason())];
    lines.extend(
        evaluation
            .detail
            .iter()
            .map(|detail| format!("Cause:         {}", show::line(detail, 200))),
    );
    for (title, tests) in
        [("Still failing:", &evaluation.still_failing), ("Broken:       ", &evaluation.broken)]
    {
        lines.extend(
            (!tests.is_empty()).then(|| format!("{title} {}", show::line(&tests.join(", "), 600))),
        );
    }
    lines.join("\n")
}

fn text(diagnosis: &Diagnosis, id: &str) -> String {
    let run = show::argument(id);
    let findings = diagnosis.findings.iter().zip(1..);
    let mut parts: Vec<String> = findings.map(|(it, number)| finding(it, number, run)).collect();
    if parts.is_empty() {
        parts.push("No findings: no rule matched this run.".into());
    }
    if !diagnosis.suspects.is_empty() {
        let rows = diagnosis.suspects.iter().take(SUSPECTS_SHOWN).map(suspect);
        let table = show::table(&["EVENT", ">ROUND", "AGENT", "WHY"], rows);
        parts.push(format!("The steps behind these findings:\n{table}"));
    }
    parts.extend(diagnosis.known.as_ref().map(|it| known(it, run)).filter(|it| !it.is_empty()));
    parts.join("\n\n")
}

fn finding(finding: &Finding, number: usize, run: &str) -> String {
    let times = match finding.occurrences {
        1 => String::new(),
        times => format!(", the worst of {times}"),
    };
    let (severity, round) = (finding.severity.to_string(), finding.round);
    let mut lines = vec![
        format!("{number}. {} ({severity}, round {round}{times})", finding.title),
        show::line(&finding.message, usize::MAX),
    ];
    lines.extend(finding.also.iter().map(|it| format!("Also:   {}", show::line(&it.message, 160))));
    let more = if finding.events.len() > EVENTS_SHOWN { ", …" } else { "" };
    let events = &finding.events[..finding.events.len().min(EVENTS_SHOWN)];
    lines.push(format!("Events: {}{more}", show::line(&events.join(", "), usize::MAX)));
    if finding.cost_usd.is_some() {
        lines.push(format!("Cost:   {}", show::cost(finding.cost_usd, finding.cost_basis)));
    } else if let Some(tokens) = finding.tokens {
        lines.push(format!("Cost:   about {tokens} tokens"));
    }
    let remedy = &finding.remedy;
    lines.push(format!("Remedy: {}", remedy.advice));
    if let Some((brakes, what_if)) = remedy.brakes.as_ref().zip(remedy.what_if) {
        let flags = brakes.iter().map(|(key, it)| format!(" --brake {key}={}", json::display(it)));
        let saved = what_if.saved_usd.map(|usd| show::cost(Some(usd), what_if.cost_basis));
        lines.push(format!(
            "        loopscope whatif {run}{}  # stops after round {}{}{}",
            flags.collect::<String>(),
            show::known(what_if.stop_round),
            saved.map(|saved| format!(", saves {saved}")).unwrap_or_default(),
            if what_if.success_lost { ", loses the success" } else { "" },
        ));
    }
    lines.extend(remedy.fork_at.map(|at| format!("        loopscope fork {run} --at {at}")));
    if let Some((guard, value)) = remedy.guard.zip(remedy.guard_value.as_ref()) {
        lines.push(format!("Guard:  {guard}={}", json::display(value)));
    }
    lines.join("\n   ")
}

fn known(known: &EndState, run: &str) -> String {
    let check = known.last_check.as_ref().map(|it| {
        format!(
            "Last check:  {} in round {}: {}",
            show::line(&it.check.command, 80),
            it.round,
            it.summary
        )
    });
    let files = Some(known.changed_files.join(", ")).filter(|files| !files.is_empty());
    let files = files.map(|it| {
        format!("Changed:     {}\n             loopscope changes {run}", show::line(&it, 200))
    });
    let words =
        known.last_words.as_ref().map(|it| format!("Last words:  {}", show::line(&it.text, 300)));
    [check, files, words].into_iter().flatten().collect::<Vec<_>>().join("\n")
}

fn suspect(suspect: &Suspect) -> Vec<String> {
    vec![
        show::line(&suspect.event, 40),
        suspect.round.to_string(),
        show::line(&show::known(suspect.agent.as_ref()), 30),
        show::line(&suspect.reasons.join(" "), 110),
    ]
}
