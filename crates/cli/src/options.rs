//! Options that several commands take.

use loopscope_studio::lab::{BrakeChoice, BrakeList, ChosenBrakes};
use loopscope_studio::{
    Error, Result, RunChoice, RunFilter, Settings, Status, Studio, ToolKind, Wanted,
};
use loopscope_trace::RoundRule;
use serde::de::DeserializeOwned;

/// Reads `KEY=VALUE`, or a bare `KEY`, which turns the guard on.
pub fn guard(text: &str) -> (String, serde_json::Value) {
    text.split_once('=')
        .map_or((text.into(), true.into()), |(key, value)| (key.into(), value.into()))
}

/// `text`, or the content of the file that it names after an `@`.
pub fn text_or_file(text: &str) -> Result<String> {
    let Some(path) = text.strip_prefix('@') else { return Ok(text.into()) };
    let bytes = std::fs::read(path).map_err(|error| Error::usage(format!("{path}: {error}")))?;
    let text = loopscope_trace::decode_text(&bytes);
    if text.contains('\0') {
        return Err(Error::usage(format!("{path} is not text")));
    }
    Ok(text.into_owned())
}

/// Reads an enum's value by the name that it has in JSON.
pub fn named<T: DeserializeOwned>(name: &str) -> std::result::Result<T, String> {
    let read = serde_json::from_value(name.replace('-', "_").into());
    read.map_err(|error| error.to_string().replace("unknown variant", "unknown value"))
}

#[derive(clap::Args)]
pub struct CheckOptions {
    /// A shell command whose exit status decides the outcome
    #[arg(long, value_name = "COMMAND")]
    pub verify: Option<String>,
    /// How long that command may take, such as 90s or 3h [default: 1h, or the parent's]
    #[arg(long, value_name = "DURATION", value_parser = millis)]
    pub verify_timeout: Option<u64>,
}

/// Reads a duration such as `90s`, or a bare number of seconds.
fn millis(text: &str) -> std::result::Result<u64, String> {
    let seconds = text.parse().map(std::time::Duration::from_secs);
    let duration =
        seconds.or_else(|_| humantime::parse_duration(text)).map_err(|it| it.to_string())?;
    Ok(duration.as_millis().try_into().unwrap_or(u64::MAX))
}

#[derive(clap::Args)]
pub struct BrakeOptions {
    /// A brake, such as max_rounds=20 or no_progress=3. Repeat it for more; `off` takes one away
    #[arg(long = "brake", value_name = "K=V")]
    pub brakes: Vec<String>,
    /// Named brakes, which --brake overrides; `loopscope presets` lists them
    #[arg(long = "preset", value_name = "NAME")]
    pub presets: Vec<String>,
}

impl BrakeOptions {
    pub fn choice(&self) -> BrakeChoice {
        let brakes = Some(BrakeList::Pairs(self.brakes.clone()));
        BrakeChoice { brakes, presets: Some(self.presets.clone()) }
    }

    pub async fn chosen(&self, studio: &Studio) -> Result<ChosenBrakes> {
        studio.presets().choose(&self.choice()).await
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "How runs are read")]
pub struct ReadingOptions {
    /// How events fall into rounds where the trace numbers none
    #[arg(long, value_name = "call|turn", value_parser = named::<RoundRule>)]
    rounds: Option<RoundRule>,
    /// The model by which calls that name none are priced
    #[arg(long, value_name = "NAME")]
    assume_model: Option<String>,
    /// State keys to leave out of the state-change rate, in place of the run's own
    #[arg(long, value_name = "KEY,…", value_delimiter = ',')]
    ignore_keys: Option<Vec<String>>,
    /// An agent or tool whose use counts as an escalation
    #[arg(long = "arbiter", value_name = "NAME")]
    arbiters: Vec<String>,
    /// What a tool of your own does: shell, code, read, edit, tests, check, act, send, note, wait,
    /// finish, hand_over or unknown
    #[arg(long = "tool", value_name = "NAME=KIND", value_parser = tool_kind)]
    tools: Vec<(String, ToolKind)>,
}

fn tool_kind(text: &str) -> std::result::Result<(String, ToolKind), String> {
    let (tool, kind) = text.rsplit_once('=').ok_or("expected NAME=KIND, as in `refund=send`")?;
    Ok((tool.to_owned(), named(kind)?))
}

impl ReadingOptions {
    pub fn settings(&self) -> Settings {
        let named = |keys: &Vec<String>| keys.iter().filter(|it| !it.is_empty()).cloned().collect();
        Settings {
            rounds: self.rounds,
            ignore_keys: self.ignore_keys.as_ref().map(named),
            arbiters: self.arbiters.clone(),
            assumed_model: self.assume_model.clone(),
            tools: self.tools.iter().cloned().collect(),
        }
    }

    /// The studio, reading runs this way for one command.
    pub fn of(&self, studio: &Studio) -> Studio {
        studio.reading_with(self.settings())
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct Filter {
    /// Words in the run's id, name, note, source, batches, tags, models or agents
    #[arg(long, value_name = "WORDS")]
    matching: Option<String>,
    /// Such as succeeded, failed, running or unknown
    #[arg(long, value_parser = named::<Status>)]
    status: Option<Status>,
    /// Runs that called this model
    #[arg(long, value_name = "MODEL")]
    with_model: Option<String>,
    /// Runs that have this agent
    #[arg(long, value_name = "AGENT")]
    with_agent: Option<String>,
    /// Runs that have a finding of this kind
    #[arg(long, value_name = "KIND")]
    with_finding: Option<String>,
    /// Runs that have the pattern with this signature
    #[arg(long, value_name = "SIGNATURE")]
    with_pattern: Option<String>,
    /// Runs of this batch. Repeat it for more
    #[arg(long = "batch", value_name = "NAME")]
    batches: Vec<String>,
    /// Runs that have this tag. Repeat it for more; of KEY=A and KEY=B, either will do
    #[arg(long = "tag", value_name = "TAG")]
    tags: Vec<String>,
    /// The trials of this task
    #[arg(long)]
    task: Option<String>,
    /// Runs from this file, folder or service
    #[arg(long)]
    source: Option<String>,
    /// Runs that began on or after this date
    #[arg(long, value_name = "DATE")]
    since: Option<String>,
    /// Runs that began on or before this date
    #[arg(long, value_name = "DATE")]
    until: Option<String>,
}

impl Filter {
    pub fn to_filter(&self) -> RunFilter {
        let full_path = |source: &String| match std::fs::canonicalize(source) {
            Ok(path) => path.display().to_string(),
            Err(_) => source.clone(),
        };
        RunFilter {
            q: self.matching.clone(),
            status: self.status,
            model: self.with_model.clone(),
            agent: self.with_agent.clone(),
            finding: self.with_finding.clone(),
            pattern: self.with_pattern.clone(),
            batch: Wanted(self.batches.clone()),
            tag: Wanted(self.tags.clone()),
            task: self.task.clone(),
            source: self.source.as_ref().map(full_path),
            since: self.since.clone(),
            until: self.until.clone(),
            ..RunFilter::default()
        }
    }
}

#[derive(clap::Args)]
pub struct Selection {
    /// Runs, each as an id, the beginning of one, a name or a trace file
    #[arg(value_name = "RUN", conflicts_with_all = ["all", "Filter"])]
    pub runs: Vec<String>,
    /// Every stored run, or every one that meets the filters
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    filter: Filter,
}

impl Selection {
    /// The same choice, for a suggested shell command. It begins with a space, unless it is empty.
    pub fn as_arguments(&self) -> String {
        let it = &self.filter;
        let status = it.status.map(|status| status.to_string());
        let flags: [(&str, &[String]); 13] = [
            ("", &self.runs),
            ("--matching ", it.matching.as_slice()),
            ("--status ", status.as_slice()),
            ("--with-model ", it.with_model.as_slice()),
            ("--with-agent ", it.with_agent.as_slice()),
            ("--with-finding ", it.with_finding.as_slice()),
            ("--with-pattern ", it.with_pattern.as_slice()),
            ("--batch ", &it.batches),
            ("--tag ", &it.tags),
            ("--task ", it.task.as_slice()),
            ("--source ", it.source.as_slice()),
            ("--since ", it.since.as_slice()),
            ("--until ", it.until.as_slice()),
        ];
        let words = flags.iter().flat_map(|(flag, values)| values.iter().map(move |it| (flag, it)));
        words.map(|(flag, value)| format!(" {flag}{}", crate::show::quoted(value))).collect()
    }

    /// Whether runs are chosen by --all or a filter.
    pub fn is_open(&self) -> bool {
        self.all || self.filter.to_filter() != RunFilter::default()
    }

    /// The same as [`Self::choice`], but all runs are meant if none is chosen.
    pub async fn choice_or_all(&self, studio: &Studio) -> Result<RunChoice> {
        match self.runs.is_empty() {
            true => Ok(RunChoice::with_forks(self.filter.to_filter())),
            false => self.choice(studio).await,
        }
    }

    /// A file that is named is imported.
    pub async fn choice(&self, studio: &Studio) -> Result<RunChoice> {
        if !self.runs.is_empty() {
            let mut seen = std::collections::HashSet::new();
            let mut ids = studio.resolver().resolve_all(&self.runs).await?;
            ids.retain(|id| seen.insert(id.clone()));
            Ok(RunChoice::of(ids))
        } else if self.is_open() {
            Ok(RunChoice::with_forks(self.filter.to_filter()))
        } else {
            Err(Error::usage("no runs are chosen").hint("Name some, or give --all or a filter."))
        }
    }

    pub async fn ids(&self, studio: &Studio) -> Result<Vec<String>> {
        match self.choice(studio).await? {
            RunChoice { runs: Some(ids), .. } => Ok(ids),
            choice => crate::commands::chosen_ids(studio, &choice).await,
        }
    }
}
