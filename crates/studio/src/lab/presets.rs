//! The user's named sets of brakes, beside the built-in ones.

use std::collections::BTreeMap;
use std::path::Path;

use loopscope_analysis::Brakes;
use loopscope_analysis::lab::{Preset, RoundBasis, built_in_presets};
use loopscope_store::{Store, Transaction};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

const PRESETS: &str = "brake_presets";
const LONGEST_NAME: usize = 80;

#[derive(Serialize, Deserialize)]
struct Saved {
    brakes: Brakes,
    rounds: Option<RoundBasis>,
    note: Option<String>,
}

async fn saved(store: &mut Transaction) -> Result<BTreeMap<String, Saved>> {
    Ok(store.value(PRESETS).await?.unwrap_or_default())
}

/// The user's presets, then the built-in ones. The user's hides a built-in one of the same name.
fn with_built_in(saved: BTreeMap<String, Saved>) -> Vec<Preset> {
    let mut built_in = built_in_presets();
    built_in.retain(|preset| !saved.contains_key(&preset.name));
    let own = saved
        .into_iter()
        .map(|(name, it)| Preset::new(&name, it.brakes, it.note).counting(it.rounds));
    own.chain(built_in).collect()
}

pub(super) fn named(presets: &[Preset], name: &str) -> Result<Preset> {
    presets.iter().find(|preset| preset.name == name).cloned().ok_or_else(|| {
        let names: Vec<_> = presets.iter().map(|preset| preset.name.as_str()).collect();
        Error::usage(format!("there is no preset `{name}`"))
            .hint(format!("The presets are {}.", names.join(", ")))
    })
}

/// The saved and the built-in sets of brakes.
#[derive(Clone)]
pub struct Presets {
    pub(crate) store: Store,
}

impl Presets {
    pub async fn all(&self) -> Result<Vec<Preset>> {
        Ok(with_built_in(saved(&mut self.store.read().await?).await?))
    }

    /// The same for the data folder `home`, without opening its store for use.
    pub(crate) async fn peek(home: &Path) -> Result<Vec<Preset>> {
        Ok(with_built_in(Store::peek_value(home, PRESETS).await?.unwrap_or_default()))
    }

    pub async fn get(&self, name: &str) -> Result<Preset> {
        named(&self.all().await?, name)
    }

    /// Saves brakes under a name. With `replace`, they take the place of any saved under it before.
    pub async fn save(&self, preset: &Preset, replace: bool) -> Result<()> {
        let Preset { name, brakes, rounds, note, .. } = preset.clone();
        let is_plain = |it: char| it.is_alphanumeric() || "-_.".contains(it);
        if !name.starts_with(char::is_alphanumeric)
            || !name.chars().all(is_plain)
            || name.chars().count() > LONGEST_NAME
        {
            return Err(Error::usage(format!("`{name}` cannot name a preset"))
                .hint(format!(
                    "Use up to {LONGEST_NAME} letters and digits, with - _ or . between them."
                ))
                .field("name"));
        }
        if brakes.is_empty() {
            return Err(Error::usage("a preset needs a brake")
                .hint("Set at least one, such as max_rounds=20."));
        }
        let mut store = self.store.write().await?;
        let mut saved = saved(&mut store).await?;
        if !saved.contains_key(&name) && built_in_presets().iter().any(|it| it.name == name) {
            return Err(Error::usage(format!("the preset `{name}` is built in"))
                .hint("Choose another name.")
                .field("name"));
        }
        if !replace && saved.contains_key(&name) {
            return Err(Error::usage(format!("there is already a preset `{name}`"))
                .hint("Choose another name, or replace it."));
        }
        saved.insert(name, Saved { brakes, rounds, note });
        store.set_value(PRESETS, &saved).await?;
        Ok(store.commit().await?)
    }

    pub async fn delete(&self, name: &str) -> Result<()> {
        let mut store = self.store.write().await?;
        let mut saved = saved(&mut store).await?;
        if saved.remove(name).is_none() {
            return Err(Error::not_found(format!("there is no saved preset `{name}`"))
                .hint("Built-in ones cannot be deleted. `loopscope presets` lists them all."));
        }
        store.set_value(PRESETS, &saved).await?;
        Ok(store.commit().await?)
    }
}
