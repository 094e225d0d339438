//! The options that say what a fork changes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use loopscope_studio::{
    Edit, FolderChoice, ForkRequest, GraphEntry, NativeFork, OnMiss, Result, Studio,
};
use loopscope_trace::BrakeAction;
use serde_json::Value;

use crate::options::{BrakeOptions, CheckOptions, guard, named, text_or_file};

type Pair = (String, String);

#[derive(clap::Args)]
pub struct Options {
    /// PROVIDER/NAME for every agent, or AGENT=PROVIDER/NAME for one. Repeat it for more
    #[arg(long = "model", value_name = "MODEL")]
    models: Vec<String>,
    #[command(flatten)]
    pub brakes: BrakeOptions,
    /// A guard, such as north_star or consult=3; a loop file's run has more. K=off turns one off
    #[arg(long = "guard", value_name = "K[=V]")]
    guards: Vec<String>,
    /// What a tripped brake does: stop, nudge, wrap-up, pause, escalate or consult [default: the parent's]
    #[arg(long, value_name = "ACTION", value_parser = named::<BrakeAction>)]
    on_brake: Option<BrakeAction>,
    /// A new system prompt for an agent, or for * (all). TEXT may be @FILE
    #[arg(long = "prompt", value_name = "AGENT=TEXT", value_parser = pair)]
    prompts: Vec<Pair>,
    /// New text for a message, a tool's result or a reply. TEXT may be @FILE
    #[arg(long = "edit", value_name = "EVENT=TEXT", value_parser = pair)]
    edits: Vec<Pair>,
    /// Where the recording has no answer: ask, let a model simulate the tool, or let the program go live
    #[arg(long, value_name = "ask|simulate|live", value_parser = named::<OnMiss>)]
    on_miss: Option<OnMiss>,
    /// The longest reply to ask for
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    max_output_tokens: Option<u64>,
    #[command(flatten)]
    check: CheckOptions,
    /// The fork's name
    #[arg(long)]
    name: Option<String>,

    /// Go on without the tools that only the parent's provider has, such as its web search
    #[arg(long)]
    drop_tools: bool,

    /// Run today's code, in a copy of the folder
    #[arg(long, help_heading = "Recorded programs", conflicts_with = "in_place")]
    today: bool,
    /// Run the program or the check in the folder itself, not in a copy
    #[arg(long, help_heading = "Recorded programs")]
    in_place: bool,
    /// Do not run the program; fork its trace alone
    #[arg(long, help_heading = "Recorded programs", conflicts_with_all = ["today", "graph"])]
    trace_only: bool,
    /// Run the command that came in with an imported trace
    #[arg(long, help_heading = "Recorded programs")]
    allow_command: bool,

    /// Have Claude Code or Codex itself go on with the session, in a copy of its project as it was then
    #[arg(long, help_heading = "Coding agents", conflicts_with_all = ["trace_only", "graph", "in_place"])]
    native: bool,
    /// The commit that the session began on [default: the one that its log names, or else today's files]
    #[arg(
        long,
        value_name = "REV",
        requires = "native",
        conflicts_with = "today",
        help_heading = "Coding agents"
    )]
    commit: Option<String>,
    /// Where the project is today [default: where the session ran]
    #[arg(long, value_name = "PATH", requires = "native", help_heading = "Coding agents")]
    folder: Option<PathBuf>,
    /// Arguments for the agent's program, such as its permissions
    #[arg(
        last = true,
        value_name = "AGENT ARGS",
        requires = "native",
        help_heading = "Coding agents"
    )]
    agent_args: Vec<String>,

    /// Resume this graph from the run's checkpoints
    #[arg(long, value_name = "MODULE:NAME", help_heading = "LangGraph checkpoints")]
    graph: Option<String>,
    /// The Python that has the graph's packages [default: python3]
    #[arg(long, value_name = "PATH", requires = "graph", help_heading = "LangGraph checkpoints")]
    python: Option<PathBuf>,
    /// The checkpoint database, if it has moved
    #[arg(long, value_name = "PATH", requires = "graph", help_heading = "LangGraph checkpoints")]
    database: Option<PathBuf>,
    /// Change the state first, through the graph's reducers. The value is JSON, or else text
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = pair, requires = "graph", help_heading = "LangGraph checkpoints")]
    state: Vec<Pair>,
}

fn pair(text: &str) -> std::result::Result<Pair, String> {
    text.split_once('=')
        .map(|(name, value)| (name.into(), value.into()))
        .ok_or_else(|| "it has no `=`".into())
}

fn absolute(path: &Path) -> String {
    std::path::absolute(path).unwrap_or(path.into()).display().to_string()
}

impl Options {
    pub async fn to_request(&self, studio: &Studio) -> Result<ForkRequest> {
        let (mut model, mut agent_models) = (None, BTreeMap::new());
        for choice in &self.models {
            match choice.split_once('=') {
                Some((agent, choice)) => agent_models.insert(agent.into(), choice.into()),
                None => model.replace(choice.clone()),
            };
        }
        let prompt = |(agent, text): &Pair| Ok((agent.clone(), text_or_file(text)?));
        let edit =
            |(event, text): &Pair| Ok(Edit { event: event.clone(), text: text_or_file(text)? });
        let today = self.today.then_some(FolderChoice::Today);
        Ok(ForkRequest {
            at: None,
            at_event: None,
            model,
            agent_models,
            brakes: self.brakes.chosen(studio).await?.settings,
            on_brake: self.on_brake,
            guards: self.guards.iter().map(|text| guard(text)).collect(),
            prompts: self.prompts.iter().map(prompt).collect::<Result<_>>()?,
            edits: self.edits.iter().map(edit).collect::<Result<_>>()?,
            on_miss: self.on_miss,
            max_output_tokens: self.max_output_tokens,
            name: self.name.clone(),
            verify: self.check.verify.clone(),
            verify_timeout_ms: self.check.verify_timeout,
            trace_only: Some(self.trace_only),
            folder: today.or(self.in_place.then_some(FolderChoice::InPlace)),
            allow_command: Some(self.allow_command),
            drop_tools: self.drop_tools.then_some(true),
            graph: self.graph.as_ref().map(|entry| self.graph_entry(entry)),
            native: self.native.then(|| NativeFork {
                args: self.agent_args.clone(),
                commit: self.commit.clone(),
                folder: self.folder.as_deref().map(absolute),
            }),
        })
    }

    fn graph_entry(&self, entry: &str) -> GraphEntry {
        let value = |(key, text): &Pair| {
            (key.clone(), serde_json::from_str(text).unwrap_or_else(|_| Value::from(text.as_str())))
        };
        GraphEntry {
            entry: entry.into(),
            python: self.python.as_deref().map(|it| {
                if it.components().count() > 1 { absolute(it) } else { it.display().to_string() }
            }),
            folder: None,
            database: self.database.as_deref().map(absolute),
            state: self.state.iter().map(value).collect(),
        }
    }
}
