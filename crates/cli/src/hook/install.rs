//! `hook install` and `hook uninstall`.

use std::path::PathBuf;

use loopscope_studio::{CodingAgent, Error, HookChange, HookRules, HookTarget, Result};

use crate::ask::Consent;
use crate::options::named;
use crate::output::Output;

#[derive(clap::Args)]
pub struct Place {
    /// claude or codex [default: each that you have used]
    #[arg(value_parser = named::<CodingAgent>)]
    agent: Option<CodingAgent>,
    /// Change the settings of the project in this folder, not those for all projects
    #[arg(long)]
    project: bool,
    /// Change this file
    #[arg(long, value_name = "FILE", requires = "agent", conflicts_with = "project")]
    settings: Option<PathBuf>,
    #[command(flatten)]
    consent: Consent,
}

impl Place {
    /// Installs `rules`, or without any takes the hook out.
    pub(super) async fn change(&self, rules: Option<&HookRules>, output: &Output) -> Result<()> {
        let plan = |target: HookTarget| target.plan(rules);
        let changes = self.targets()?.into_iter().map(plan).collect::<Result<Vec<_>>>()?;
        if self.consent.dry_run {
            return output.answer(&changes, |all| each(all, |it| diff(it) + &notes(it)));
        }
        if changes.iter().any(|change| !change.diff.is_empty()) {
            output.note(each(&changes, diff));
            self.consent.obtain_for_change(output).await?;
        }
        changes.iter().try_for_each(HookChange::apply)?;
        let done = |change: &HookChange| {
            let HookTarget { agent, file } = &change.target;
            let (file, notes) = (file.display(), notes(change));
            match rules {
                Some(_) => format!(
                    "{agent} has the hook, in {file}. `loopscope hook uninstall` takes it out.{notes}"
                ),
                None if change.diff.is_empty() => format!("{file} has no hook of Loopscope's."),
                None => format!("The hook is gone from {file}."),
            }
        };
        output.answer(&changes, |all| each(all, done))
    }

    fn targets(&self) -> Result<Vec<HookTarget>> {
        let project =
            self.project.then(std::env::current_dir).transpose().map_err(Error::failed)?;
        let agents = self.agent.map_or_else(HookTarget::agents_in_use, |agent| Ok(vec![agent]))?;
        let target = |agent| match &self.settings {
            Some(file) => Ok(HookTarget { agent, file: file.clone() }),
            None => HookTarget::new(agent, project.as_deref()),
        };
        agents.into_iter().map(target).collect()
    }
}

fn each(changes: &[HookChange], text: impl Fn(&HookChange) -> String) -> String {
    changes.iter().map(text).collect::<Vec<_>>().join("\n")
}

fn diff(change: &HookChange) -> String {
    match change.diff.is_empty() {
        true => format!("{} stays as it is.", change.target.file.display()),
        false => change.diff.clone(),
    }
}

fn notes(change: &HookChange) -> String {
    change.notes.iter().map(|note| format!("\n- {note}")).collect()
}
