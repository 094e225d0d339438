//! What a new run of a loop begins with.

use std::path::Path;
use std::time::SystemTime;

use loopscope_analysis::PriceBook;
use loopscope_models::Providers;
use loopscope_replay::{CommandInputs, Workspaces, unmeasurable_cost};
use loopscope_trace::{Redactor, RunHeader};

use crate::file::{Loop, LoopError, VERIFIER};
use crate::tools::command;
use crate::{script, tools};

impl Loop {
    /// The header of the run `run_id` of this loop, whose file is in `folder`. It saves the
    /// workspace folder, and so blocks.
    pub fn begin(
        &self,
        run_id: &str,
        folder: &Path,
        name: Option<String>,
        workspaces: &Workspaces,
        redactor: &Redactor,
    ) -> Result<RunHeader, LoopError> {
        let mut begun = self.clone();
        begun.stored.seed = run_id.into();
        if let Some(name) = &self.spec.workspace {
            let unsaved = |why: String| {
                let hint = "leave large folders out with a .gitignore or .loopscopeignore";
                begun.with_location(
                    LoopError::new(format!("the workspace cannot be saved: {why}"), hint)
                        .at(["workspace"]),
                )
            };
            let source =
                dunce::canonicalize(folder.join(name)).map_err(|it| unsaved(it.to_string()))?;
            let saved = workspaces.save(&source, redactor).map_err(|it| unsaved(it.to_string()))?;
            begun.stored.saved_folder = Some(saved);
        }
        let spec = &begun.spec;
        let stem = match self.stored.file.trim_end_matches(".toml") {
            "loop" => folder.file_name().map_or("loop".into(), |name| name.display().to_string()),
            other => other.into(),
        };
        let mut header = RunHeader {
            name: name.or(spec.name.clone()).or(Some(stem)),
            task: Some(spec.task.trim().into()),
            time: Some(SystemTime::now().into()),
            tags: spec.tags.clone(),
            ..RunHeader::default()
        };
        begun.write_to(&mut header);
        Ok(header)
    }

    /// Why its brakes could not hold this loop to their cost limit. Scripts spend nothing.
    pub fn unmeasurable_cost(&self, providers: &Providers, prices: &PriceBook) -> Option<String> {
        let served = self.spec.models().filter(|model| script::name_in(model).is_none());
        let mut models = served.filter_map(|model| providers.resolve(model).ok());
        models.find_map(|model| unmeasurable_cost(&self.run_spec().brakes, prices, &model.label()))
    }

    /// Fails if a model cannot be asked on this machine, before anything is spent.
    pub fn check_models(&self, providers: &Providers, prices: &PriceBook) -> Result<(), LoopError> {
        let spec = &self.spec;
        let written = &self.as_written;
        let place = |model: &str| match written.agents.iter().position(|agent| agent.model == model)
        {
            _ if written.models().all(|it| it != model) => Vec::new(),
            Some(index) => vec!["agents".into(), index.to_string(), "model".into()],
            None if written.guards.advisers.iter().any(|it| it == model) => {
                vec!["guards".into(), "advisers".into()]
            }
            None => vec![VERIFIER.to_owned(), "model".into()],
        };
        for model in spec.models().filter(|model| script::name_in(model).is_none()) {
            providers.resolve(model).and_then(|model| model.check()).map_err(|error| {
                let hint = "set up the provider, or choose another model (--model)";
                self.with_location(LoopError::new(error.to_string(), hint).at(place(model)))
            })?;
        }
        let is_unbounded = |agent: &crate::file::Agent| {
            spec.guards.compact.is_some() && agent.window_in(prices).is_none()
        };
        match spec.agents.iter().position(is_unbounded) {
            Some(index) => {
                let what =
                    format!("compaction needs the context window of {}", spec.agents[index].model);
                let loop_error = LoopError::new(what, "add window = TOKENS to the agent");
                Err(self.with_location(loop_error.at(["agents", &index.to_string()])))
            }
            None => Ok(()),
        }
    }

    /// What the loop may run on the machine, a line each.
    pub fn commands(&self) -> Vec<String> {
        let spec = &self.spec;
        let declared = spec
            .tools
            .iter()
            .filter_map(|(name, it)| Some(format!("{name}: {}", it.command.as_ref()?)));
        let servers = spec.mcp.iter().map(|(name, server)| format!("{name}: {}", server.command));
        let check = spec
            .verifier
            .iter()
            .filter_map(|it| Some(format!("{VERIFIER}: {}", it.command.as_ref()?)));
        let has_shell = spec.agents.iter().any(|agent| tools::is_offered(spec, agent, "run"));
        let shell = has_shell.then(|| "run: any command that a model writes".to_owned());
        declared.chain(servers).chain(check).chain(shell).collect()
    }

    /// What those commands use, if the loop file was in `loop_folder`.
    pub(crate) fn uses(&self, loop_folder: Option<&Path>) -> CommandInputs {
        let folders =
            loop_folder.map(|it| (command::LOOP_DIR.into(), it.into())).into_iter().collect();
        let mut uses = CommandInputs { folders, ..CommandInputs::default() };
        self.commands().iter().for_each(|line| uses.add_shell_line(line));
        uses
    }

    fn with_location(&self, loop_error: LoopError) -> LoopError {
        loop_error.with_location(&self.stored.file, &self.stored.text)
    }
}
