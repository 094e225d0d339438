//! The check that alone can end a run as succeeded, and the limit on its blocking points.

use loopscope_analysis::Check;
use loopscope_replay::{CheckInput, read_verification, run_check};
use loopscope_trace::{ChatMessage, Event, Purpose, Role, Verification, json, truncate};
use serde_json::{Value, json};

use super::protect;
use crate::events;
use crate::file::{VERIFIER, Verifier};
use crate::run::{Flow, PlannedCall, Runner};
use crate::tools::{command, files};
use crate::workspace::KEY_PREFIX;

const BACKLOG: &str = "backlog";
const LONGEST_DETAIL_CHARS: usize = 4000;
const LONGEST_FILE_CHARS: usize = 20_000;
const FORM: &str = r#"Answer with one JSON object: {"passed": true or false, "score": a number, higher is better, "problems": [{"text": "...", "blocking": true or false}]}"#;

impl Runner<'_> {
    pub(crate) async fn verify(&mut self) -> Flow {
        let Some(verifier) = self.spec.verifier.clone() else { return Ok(()) };
        // A fork may have turned the protection on after the damage was done.
        let restored = protect::restore(&self.spec, &self.workspace, &self.state.files)?;
        let writes =
            restored.iter().map(|(path, it)| self.workspace.write_event(path, it.as_ref()));
        self.record(writes.map(|event| event.by(VERIFIER)).collect::<Vec<_>>());
        let tampered = protect::tampered(&self.spec, &self.workspace, &self.state.files)?;
        let (sources, mut check) = match (self.journal.spec().check.clone(), &verifier.model) {
            (Some(check), _) => (Vec::new(), self.run_command(&check, &verifier).await?),
            (None, model) => self.review(model.as_deref().unwrap_or_default(), &verifier).await?,
        };
        let deferred =
            self.spec.guards.max_blocking.and_then(|limit| self.defer(&mut check, limit));
        let mut event = Event { sources, ..events::draft(check) };
        event.marks.relies_on = Some(verifier.files).filter(|it| !it.is_empty());
        event.marks.tampered = (!tampered.is_empty()).then(|| tampered.into_keys().collect());
        self.record([event].into_iter().chain(deferred).map(|event| event.by(VERIFIER)));
        Ok(())
    }

    async fn run_command(&mut self, check: &Check, verifier: &Verifier) -> Flow<Verification> {
        let mut stdin = json!({"result": self.state.result, "state": self.state.shared.values()});
        self.workspace.workdir().redirect().json_to_copy(&mut stdin);
        self.save().await?;
        let input = CheckInput {
            workdir: self.workspace.workdir(),
            redactor: &self.env.redactor,
            stdin: &stdin.to_string(),
            variables: command::variables(self.loop_folder),
            // Writing out the whole run in every round would cost far more than the run itself.
            has_trace: !verifier.every_round,
        };
        let output = run_check(self.journal, check, input).await?;
        let changes = self.workspace_changes()?.0;
        self.record(changes.into_iter().map(|event| event.by(VERIFIER)));
        Ok(output.verification())
    }

    /// A model that sees the work and none of the conversation that made it.
    async fn review(
        &mut self,
        model: &str,
        verifier: &Verifier,
    ) -> Flow<(Vec<String>, Verification)> {
        let mut rubric =
            format!("{}\n\n{FORM}", verifier.rubric.as_deref().unwrap_or_default().trim());
        if let Some(limit) = self.spec.guards.max_blocking {
            rubric.push_str(&format!(
                "\nPut the gravest problem first. At most {limit} may block; the others go to a \
                 backlog. What is in the backlog is no reason to fail the work."
            ));
        }
        let input = [
            ChatMessage::new(Role::System, rubric),
            ChatMessage::new(Role::User, self.review_input()),
        ];
        let call =
            PlannedCall::new(VERIFIER, model, input.into_iter().collect()).purpose(Purpose::Verify);
        self.pass_brakes(VERIFIER).await?;
        let (id, reply) = self.call_model(call).await?;
        let report = json::object_in_reply(&reply.text(), |it| it.get("passed").is_some());
        let check = report.as_ref().map(read_verification).unwrap_or_else(|| {
            let said = truncate(reply.text().trim(), LONGEST_DETAIL_CHARS);
            Verification {
                detail: Some(format!("The verifier gave no verdict: {said}").into()),
                ..Verification::default()
            }
        });
        Ok((vec![id], check))
    }

    fn review_input(&self) -> String {
        let state = &self.state;
        let mut parts: Vec<String> =
            state.inputs.iter().map(|(name, it)| format!("## Given: {name}\n{}", it.1)).collect();
        parts.extend(state.result.as_ref().map(|result| format!("## Result\n{result}")));
        let is_shown = |key: &str| !key.starts_with(KEY_PREFIX) && !key.starts_with("input:");
        let keys = state.shared.entries().filter(|(key, _)| is_shown(key));
        parts
            .extend(keys.map(|(key, it)| format!("## State: {key}\n{}", json::display(&it.value))));
        let is_relevant = |path: &String| {
            state.files.contains_key(path) || protect::is_relied_on(&self.spec, path)
        };
        for path in self.workspace.paths().into_iter().filter(is_relevant) {
            let text = files::content(&self.workspace, &path).unwrap_or_else(|error| error.text);
            parts.push(format!(
                "## File: {path}\n{}",
                truncate(text.trim_end(), LONGEST_FILE_CHARS)
            ));
        }
        self.env.redactor.hide_known(&parts.join("\n\n"))
    }

    /// Lets only the first `limit` points block, and gives the write that keeps the others.
    fn defer(&self, check: &mut Verification, limit: u32) -> Option<Event> {
        let blocking = check.problems.iter_mut().filter(|problem| problem.blocking != Some(false));
        blocking.skip(limit as usize).for_each(|problem| problem.blocking = Some(false));
        let known = self
            .state
            .shared
            .get(BACKLOG)
            .and_then(|it| it.value.as_array())
            .cloned()
            .unwrap_or_default();
        let points = |is_blocking: bool| {
            let chosen =
                check.problems.iter().filter(move |it| (it.blocking != Some(false)) == is_blocking);
            chosen.map(|problem| Value::from(problem.text.as_str()))
        };
        let mut backlog = known.clone();
        backlog.retain(|point| points(true).all(|raised| raised != *point));
        backlog.extend(points(false).filter(|point| !known.contains(point)));
        (backlog != known).then(|| events::write(BACKLOG, backlog))
    }
}
