//! Options that several commands take.

use loopscope_studio::lab::{Preset, RoundBasis};
use loopscope_studio::{Brakes, Error, Result, RunFilter, Settings, Status, Studio, ToolKind};
use loopscope_trace::RoundRule;
use loopscope_trace::json::Object;
use serde::de::DeserializeOwned;

/// Reads `KEY=VALUE`, or a bare `KEY`, which turns the guard on.
pub fn guard(text: &str) -> (String, serde_json::Value) {
    text.split_once('=')
        .map_or((text.into(), true.into()), |(key, value)| (key.into(), value.into()))
}

/// Reads an enum's value by the name that it has in JSON.
pub fn named<T: DeserializeOwned>(name: &str) -> std::result::Result<T, String> {
    let read = serde_json::from_value(name.replace('-', "_").into());
    read.map_err(|error| error.to_string().replace("unknown variant", "unknown value"))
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
    /// By setting, where `null` takes away a brake that a run would otherwise have.
    pub async fn settings(&self, studio: &Studio) -> Result<Object> {
        brake_settings(studio, &self.presets, &self.brakes).await
    }

    pub async fn brakes(&self, studio: &Studio) -> Result<Brakes> {
        Brakes::from_object(&self.settings(studio).await?).map_err(Error::usage)
    }

    /// The presets that say what a round is, unless --brake took away all that counts rounds.
    async fn counting_presets(&self, studio: &Studio) -> Result<Vec<Preset>> {
        let (brakes, mut presets) = (self.brakes(studio).await?, Vec::new());
        for name in &self.presets {
            let preset = studio.presets().get(name).await?;
            let is_needed = preset.rounds.and_then(|it| it.where_needed_by(&brakes)).is_some();
            presets.extend(is_needed.then_some(preset));
        }
        Ok(presets)
    }

    /// What the presets count as a round.
    pub async fn round_basis(&self, studio: &Studio) -> Result<Option<RoundBasis>> {
        let presets = self.counting_presets(studio).await?;
        let Some(first) = presets.first() else { return Ok(None) };
        match presets.iter().find(|other| other.rounds != first.rounds) {
            Some(other) => Err(Error::usage(format!(
                "the presets `{}` and `{}` count rounds differently",
                first.name, other.name
            ))
            .hint(NAME_A_RULE)),
            None => Ok(first.rounds),
        }
    }

    /// The rule for a run that is yet to start: `given`, or else the presets'.
    pub async fn round_rule(
        &self,
        studio: &Studio,
        given: Option<RoundRule>,
    ) -> Result<Option<RoundRule>> {
        if given.is_some() {
            return Ok(given);
        }
        let unclear = |basis: RoundBasis| {
            Error::usage(format!("the preset counts rounds {basis}")).hint(NAME_A_RULE)
        };
        let basis = self.round_basis(studio).await?;
        basis.map(|basis| basis.rule().ok_or_else(|| unclear(basis))).transpose()
    }

    /// The studio, reading runs as `reading` says and counting their rounds as the presets do.
    pub async fn reader(&self, studio: &Studio, reading: &Reading) -> Result<Studio> {
        let mut settings = reading.settings();
        if settings.rounds.is_none() {
            settings.rounds = self.round_basis(studio).await?.and_then(RoundBasis::rule);
        }
        Ok(studio.reading_with(settings))
    }

    /// For forks, where reading the runs by the presets' rule would move the fork point.
    pub async fn check_rounds(&self, studio: &Studio, runs: &[String]) -> Result<()> {
        for preset in self.counting_presets(studio).await? {
            studio.lab().check_rounds(&preset, runs).await?;
        }
        Ok(())
    }
}

const NAME_A_RULE: &str = "Say how to count them, with `--rounds call` or `--rounds turn`.";

/// The settings of `presets`, then of `SETTING=VALUE` pairs. A later one wins.
async fn brake_settings(studio: &Studio, presets: &[String], pairs: &[String]) -> Result<Object> {
    let mut settings = Object::new();
    for name in presets {
        settings.extend(studio.presets().get(name).await?.brakes.to_object());
    }
    for pair in pairs {
        let taken_away = pair.split_once('=').filter(|(_, it)| it.trim() == "off");
        let key = taken_away.map(|(key, _)| key.trim().replace('-', "_"));
        match key.filter(|key| Brakes::SETTINGS.iter().any(|setting| setting.key == key)) {
            Some(key) => drop(settings.insert(key, serde_json::Value::Null)),
            None => settings.extend(Brakes::parse([pair]).map_err(Error::usage)?.to_object()),
        }
    }
    Ok(settings)
}

#[derive(clap::Args)]
#[command(next_help_heading = "How runs are read")]
pub struct Reading {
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

impl Reading {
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
    /// Words in the run's id, name, note, source, tags, models or agents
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
    /// Runs that have this tag
    #[arg(long)]
    tag: Option<String>,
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
        let mut filter = RunFilter::default();
        let full_path = |source: &String| match std::fs::canonicalize(source) {
            Ok(path) => path.display().to_string(),
            Err(_) => source.clone(),
        };
        filter.q.clone_from(&self.matching);
        filter.status = self.status;
        filter.model.clone_from(&self.with_model);
        filter.agent.clone_from(&self.with_agent);
        filter.finding.clone_from(&self.with_finding);
        filter.tag.clone_from(&self.tag);
        filter.source = self.source.as_ref().map(full_path);
        filter.since.clone_from(&self.since);
        filter.until.clone_from(&self.until);
        filter
    }
}

#[derive(clap::Args)]
pub struct Selection {
    /// Runs, each as an id, the beginning of one, or a trace file
    #[arg(value_name = "RUN", conflicts_with_all = ["all", "Filter"])]
    pub runs: Vec<String>,
    /// Every stored run, or every one that meets the filters
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    filter: Filter,
}

impl Selection {
    pub async fn ids(&self, studio: &Studio) -> Result<Vec<String>> {
        let filter = self.filter.to_filter();
        if !self.runs.is_empty() {
            let mut seen = std::collections::HashSet::new();
            let mut ids = studio.resolver().resolve_all(&self.runs).await?;
            ids.retain(|id| seen.insert(id.clone()));
            Ok(ids)
        } else if self.all || filter != RunFilter::default() {
            Ok(studio.list().matching(&filter).await?.into_iter().map(|run| run.id).collect())
        } else {
            Err(Error::usage("no runs are chosen").hint("Name some, or give --all or a filter."))
        }
    }
}
