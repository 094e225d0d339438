//! What the user says about a run. It is kept apart from the events, so it survives a new import.

use std::collections::BTreeMap;

use loopscope_analysis::Settings;
use loopscope_store::{RunInfo, Store, Transaction, Values};
use loopscope_trace::EndStatus;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::{Batches, Evaluation, Execution, find};
use crate::provenance::Reviews;
use crate::{Error, Result};

pub(crate) const RUN_SETTINGS: &str = "settings";
/// A map from each source to its settings.
const SOURCE_SETTINGS: &str = "source_settings";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Annotations {
    pub name: Option<String>,
    /// Replaces the trace's own tags.
    pub tags: Option<Vec<String>>,
    pub note: Option<String>,
    pub outcome: Option<EndStatus>,
    /// Why the outcome is `failed`, if a benchmark's report said so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evaluation: Option<Evaluation>,
}

impl Annotations {
    pub const NAME: &str = "annotations";

    /// `unknown` removes the label. An earlier evaluation stays as long as the run counts as failed.
    pub fn label(&mut self, outcome: EndStatus) {
        self.outcome = Some(outcome).filter(|it| *it != EndStatus::Unknown);
        self.evaluation.take_if(|_| outcome != EndStatus::Failed);
    }
}

/// A field that is left out is not changed. An empty name, note or batch, or the outcome `unknown`,
/// removes the user's own.
#[derive(Clone, Debug, Default, Deserialize, TS)]
#[serde(default, deny_unknown_fields)]
#[ts(optional_fields)]
pub struct RunEdit {
    pub name: Option<String>,
    pub tags: Option<Vec<String>>,
    pub note: Option<String>,
    pub outcome: Option<EndStatus>,
    pub batch: Option<String>,
}

/// Which runs a setting is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    #[default]
    Run,
    /// All runs from the same file or service, later ones included.
    Source,
}

/// Changes what the user says about runs: names, tags, notes, outcomes and settings.
#[derive(Clone)]
pub struct RunEditor {
    pub(crate) store: Store,
}

impl RunEditor {
    pub async fn edit(&self, id: &str, edit: &RunEdit) -> Result<()> {
        let mut store = self.store.write().await?;
        let run = find(&mut store, id).await?;
        let old: Annotations = store.run_value(&run, Annotations::NAME).await?.unwrap_or_default();
        let text =
            |new: &Option<String>, old| new.clone().or(old).filter(|it| !it.trim().is_empty());
        let mut new = Annotations {
            name: text(&edit.name, old.name),
            note: text(&edit.note, old.note),
            tags: edit.tags.clone().or(old.tags),
            ..old
        };
        edit.outcome.into_iter().for_each(|outcome| new.label(outcome));
        store.set_run_value(&run, Annotations::NAME, Some(&new)).await?;
        if let Some(batch) = edit.batch.as_deref().map(str::trim) {
            let batches = (!batch.is_empty()).then(|| Batches::given([batch.to_owned()]));
            store.set_run_value(&run, Batches::NAME, batches.as_ref()).await?;
        }
        Ok(store.commit().await?)
    }

    /// Changes how runs are read. `change` is given the settings that the scope has so far.
    pub async fn change_settings(
        &self,
        ids: &[String],
        scope: Scope,
        change: impl Fn(Settings) -> Settings,
    ) -> Result<()> {
        let mut store = self.store.write().await?;
        for id in ids {
            let run = find(&mut store, id).await?;
            let own = match scope {
                Scope::Run => {
                    change(store.run_value(&run, RUN_SETTINGS).await?.unwrap_or_default())
                }
                // Clear the run's own settings, which would otherwise override the change.
                Scope::Source => {
                    change_source_settings(&mut store, &run, &change).await?;
                    Settings::default()
                }
            };
            let own = Some(&own).filter(|own| **own != Settings::default());
            store.set_run_value(&run, RUN_SETTINGS, own).await?;
        }
        Ok(store.commit().await?)
    }
}

/// All that is stored about a run, other than its header and its events.
pub(super) struct UserData {
    pub settings: Settings,
    pub annotations: Annotations,
    pub batches: Batches,
    pub execution: Option<Execution>,
    pub reviews: Reviews,
}

impl UserData {
    pub const NAMES: &[&str] = &[
        RUN_SETTINGS,
        SOURCE_SETTINGS,
        Annotations::NAME,
        Batches::NAME,
        Execution::NAME,
        Reviews::NAME,
    ];

    /// The settings are `overrides`, then the run's own, then those of its source.
    pub fn of(run: &RunInfo, values: &Values, overrides: &Settings) -> Result<Self> {
        let sources: Option<BTreeMap<String, Settings>> = values.get(SOURCE_SETTINGS)?;
        let shared =
            sources.zip(run.source.as_ref()).and_then(|(mut all, source)| all.remove(source));
        let own = values.get(RUN_SETTINGS)?.unwrap_or_default();
        Ok(Self {
            settings: overrides.clone().or(own).or(shared.unwrap_or_default()),
            annotations: values.get(Annotations::NAME)?.unwrap_or_default(),
            batches: values.get(Batches::NAME)?.unwrap_or_default(),
            execution: values.get(Execution::NAME)?,
            reviews: values.get(Reviews::NAME)?.unwrap_or_default(),
        })
    }
}

async fn source_settings(store: &mut Transaction) -> Result<BTreeMap<String, Settings>> {
    Ok(store.value(SOURCE_SETTINGS).await?.unwrap_or_default())
}

async fn change_source_settings(
    store: &mut Transaction,
    run: &RunInfo,
    change: impl Fn(Settings) -> Settings,
) -> Result<()> {
    let source = run.source.as_ref().ok_or_else(|| {
        Error::usage(format!("the run `{}` has no source", run.id))
            .hint("Change the setting for this run only.")
    })?;
    let mut sources = source_settings(store).await?;
    let settings = change(sources.remove(source).unwrap_or_default());
    sources.insert(source.clone(), settings);
    store.set_value(SOURCE_SETTINGS, &sources).await?;
    Ok(store.touch_runs_from(source).await?)
}
