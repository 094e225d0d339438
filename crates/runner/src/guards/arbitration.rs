//! Disputes go to a rule, then to an uninvolved agent, then to a person.

use loopscope_trace::{
    Arbitration, ArbitrationLevel, Body, Event, Purpose, ReminderKind, USER, WriteKind, json,
    truncate,
};
use serde_json::Value;

use super::gate;
use crate::events;
use crate::file::Agent;
use crate::run::{Flow, PlannedCall, Runner};
use crate::state::{Dispute, Party};
use crate::tools::board;

const LONGEST_POSITION_CHARS: usize = 800;
const FORM: &str = r#"An opinion without evidence weighs less than one with it. Answer with one JSON object: {"winner": the agent's name, or null if a person has to decide, "reason": "..."}"#;

/// A party's position, and whether its evidence was found in its source.
type Submission = (Party, Result<Option<String>, String>);

impl Runner<'_> {
    /// Takes the dispute one level further.
    pub(crate) async fn arbitrate(&mut self, dispute: &Dispute) -> Flow {
        let submissions = [dispute.claimant.clone(), self.respondent(dispute)].map(|party| {
            let (source, evidence) = (party.source.as_deref(), party.evidence.as_deref());
            let found = gate::find(&self.state, &self.workspace, source, evidence);
            (party, found)
        });
        let summary = format!(
            "Dispute over `{}`.\n{}\n{}",
            dispute.subject,
            summary(&submissions[0]),
            summary(&submissions[1])
        );
        let named = |name: &str| {
            submissions.iter().map(|it| &it.0).find(|it| it.agent.eq_ignore_ascii_case(name))
        };
        if let Some((winner, reason)) = self.by_rule(dispute, &submissions) {
            self.rule(dispute, ArbitrationLevel::Rule, None, named(&winner), &reason);
        } else if let Some(arbiter) =
            self.arbiter(|name| named(name).is_none()).filter(|_| !dispute.had_hearing)
        {
            let reply = self.hear(&arbiter, &format!("{summary}\n\n{FORM}")).await?;
            let verdict =
                loopscope_trace::json::object_in_reply(&reply, |it| it.get("winner").is_some());
            let verdict = verdict.unwrap_or_default();
            let reason = verdict["reason"].as_str().unwrap_or(&reply);
            let winner = verdict["winner"].as_str().and_then(named);
            self.rule(dispute, ArbitrationLevel::Arbiter, Some(&arbiter.name), winner, reason);
        } else {
            let (one, other) = (&submissions[0].0.agent, &submissions[1].0.agent);
            let question = format!(
                "{summary}\nWho is right? Begin with {one} or {other}, or give a ruling of your own."
            );
            let answer = self.ask(&format!("dispute:{}", dispute.id), one, question, true).await?;
            let first = answer.split([':', ',', '.', '：', '，']).next().unwrap_or_default().trim();
            let winner = named(first).or_else(|| named(first.split_whitespace().next()?));
            self.rule(dispute, ArbitrationLevel::Human, Some(USER), winner, &answer);
        }
        Ok(())
    }

    /// After a brake has tripped, asks the arbiter, or else a person, how to continue.
    pub(crate) async fn escalate(&mut self, agent: &Agent, cause: &str) -> Flow {
        let said = truncate(&self.state.agents[&agent.name].last_said, LONGEST_POSITION_CHARS);
        let case = format!("{cause}\n{} last said: {said}\nHow should it go on?", agent.name);
        let (level, judge, direction) = match self.arbiter(|name| name != agent.name) {
            Some(arbiter) => {
                (ArbitrationLevel::Arbiter, arbiter.name.clone(), self.hear(&arbiter, &case).await?)
            }
            None => {
                let key = format!("escalate:{}:{}", self.state.open_round(), agent.name);
                (
                    ArbitrationLevel::Human,
                    USER.into(),
                    self.ask(&key, &agent.name, case, true).await?,
                )
            }
        };
        let team: Vec<String> = self.spec.team().map(|agent| agent.name.clone()).collect();
        let told = events::reminder_to_all(
            ReminderKind::Escalate,
            team.clone(),
            format!("[ruling by {judge}] {direction}"),
        );
        let ruling = Arbitration {
            dispute: Some(cause.into()),
            level,
            parties: team,
            verdict: Some(direction.into()),
        };
        self.record([events::draft(ruling).by(judge), told]);
        Ok(())
    }

    fn arbiter(&self, is_uninvolved: impl Fn(&str) -> bool) -> Option<Agent> {
        let name = self.spec.guards.arbiter.as_deref().filter(|name| is_uninvolved(name))?;
        self.spec.agent(name).cloned()
    }

    /// The arbiter sees the task and the case, and none of the parties' conversation.
    async fn hear(&mut self, arbiter: &Agent, case: &str) -> Flow<String> {
        let request = format!("The team's task: {}\n\n{case}", self.spec.task.trim());
        let input = self.state.agents[&arbiter.name].clean().history_with(&request);
        self.pass_brakes(&arbiter.name).await?;
        let (_, reply) =
            self.call_model(PlannedCall::by(arbiter, input).purpose(Purpose::Arbitrate)).await?;
        Ok(reply.text().trim().into())
    }

    /// If the respondent stated no position, its last write and last message stand for one.
    fn respondent(&self, dispute: &Dispute) -> Party {
        dispute.respondent.clone().unwrap_or_else(|| {
            let written = self
                .state
                .shared
                .get(&dispute.subject)
                .filter(|it| it.writer.as_ref() == Some(&dispute.against));
            let agent_state = self.state.agents.get(&dispute.against);
            Party {
                agent: dispute.against.clone(),
                position: agent_state
                    .map(|agent_state| agent_state.last_said.clone())
                    .unwrap_or_default(),
                value: written.map(|entry| entry.value.clone()),
                source: written.and_then(|entry| entry.source.clone()),
                evidence: written.and_then(|entry| entry.evidence.clone()),
            }
        })
    }

    fn by_rule(
        &self,
        dispute: &Dispute,
        submissions: &[Submission; 2],
    ) -> Option<(String, String)> {
        let (winner, reason) = match self.spec.guards.rule.as_deref()? {
            "evidence" => {
                let supported = submissions
                    .iter()
                    .find(|case| case.1.is_ok())
                    .filter(|_| submissions.iter().any(|it| it.1.is_err()));
                (supported?.0.agent.clone(), "only its evidence is in its source")
            }
            "owner" => {
                let entry = self.state.shared.get(&dispute.subject)?;
                let is_task = dispute.subject.starts_with(board::KEY_PREFIX);
                let owner =
                    if is_task { entry.value["owner"].as_str() } else { entry.writer.as_deref() };
                (owner?.to_owned(), "it owns the subject")
            }
            name => (name.to_owned(), "the loop gives it the last word"),
        };
        submissions.iter().any(|case| case.0.agent == winner).then(|| (winner, reason.into()))
    }

    fn rule(
        &mut self,
        dispute: &Dispute,
        level: ArbitrationLevel,
        judge: Option<&str>,
        winner: Option<&Party>,
        reason: &str,
    ) {
        let parties = vec![dispute.claimant.agent.clone(), dispute.against.clone()];
        let is_settled = winner.is_some() || level == ArbitrationLevel::Human;
        let verdict = match winner {
            Some(winner) => format!("For {}: {reason}", winner.agent),
            None => reason.to_owned(),
        };
        let subject = dispute.subject.as_str();
        let ruling = Arbitration {
            dispute: Some(subject.into()),
            level,
            parties: parties.clone(),
            verdict: is_settled.then(|| verdict.as_str().into()),
        };
        let mut ruling = Event { agent: judge.map(str::to_owned), ..events::draft(ruling) };
        ruling.marks.undecided = (!is_settled).then(|| reason.into());
        let id = self.journal.next_counted_id();
        self.record_from(&dispute.id, [ruling]);
        if !is_settled {
            return;
        }
        let value = winner
            .and_then(|party| party.value.clone())
            .filter(|_| !subject.starts_with(board::KEY_PREFIX));
        let mut told = format!("[ruling on `{subject}` by {}] {verdict}", judge.unwrap_or("rule"));
        told.extend(
            value.as_ref().map(|value| format!("\n`{subject}` is now {}.", json::display(value))),
        );
        let decision = value.map(|value| decision(subject, value));
        let told = events::reminder_to_all(ReminderKind::Arbitration, parties, told);
        self.record_from(&id, decision.into_iter().chain([told]));
    }
}

fn decision(key: &str, value: Value) -> Event {
    let mut event = events::write(key, value).marked(|marks| marks.checked = true);
    if let Body::StateWrite(write) = &mut event.body {
        write.kind = Some(WriteKind::Decision);
    }
    event
}

fn summary((party, found): &Submission) -> String {
    let wants = party.value.as_ref().map(|value| format!(" wants {}", json::display(value)));
    let support = match (found, &party.source, &party.evidence) {
        (Ok(_), Some(source), Some(evidence)) => {
            format!("Evidence, found in `{source}`: \"{evidence}\"")
        }
        (Err(why), ..) => format!("Opinion only: {why}."),
        _ => String::new(),
    };
    let position = truncate(&party.position, LONGEST_POSITION_CHARS);
    format!("- {}{}: {position} {support}", party.agent, wants.unwrap_or_default())
}
