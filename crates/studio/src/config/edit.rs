//! Changing `config.toml` from the window. What a change does not touch keeps its comments.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use loopscope_analysis::PriceBook;
use loopscope_models::{ProviderConfig, Providers};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toml_edit::{DocumentMut, Item, Table};
use ts_rs::TS;

use super::Config;
use crate::bad_request::bad_json;
use crate::config::ConfigFile;
use crate::keys::check_variable_name;
use crate::{Error, ErrorKind, Result};

/// All that the file may hold. What is left out of a change stays as it is.
#[derive(Serialize, Deserialize, TS)]
#[serde(deny_unknown_fields)]
#[ts(optional_fields)]
pub(crate) struct ConfigSections {
    /// Dollars per million tokens, by model.
    #[ts(
        optional,
        type = "Record<string, { input: number, output: number, \
        cache_read?: number, cache_write?: number, cache_write_1h?: number, \
        web_searches?: number, tiers?: Record<string, number>, context_window?: number }>"
    )]
    prices: Option<PriceBook>,
    providers: Option<BTreeMap<String, ProviderConfig>>,
    /// 0 keeps every run.
    retention_days: Option<u32>,
}

/// A section that has an entry for each name.
#[derive(Clone, Copy, PartialEq, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
#[ts(rename = "ConfigSection")]
pub(crate) enum Section {
    Prices,
    Providers,
}

impl Section {
    fn key(self) -> &'static str {
        match self {
            Self::Prices => "prices",
            Self::Providers => "providers",
        }
    }

    fn noun(self) -> &'static str {
        match self {
            Self::Prices => "price for",
            Self::Providers => "provider",
        }
    }
}

#[derive(Serialize, TS)]
pub(crate) struct ConfigView {
    path: String,
    #[serde(flatten)]
    sections: ConfigSections,
    /// The variables whose keys are in the system's keychain.
    keychain: BTreeSet<String>,
}

impl ConfigFile {
    /// `keychain` names the variables whose keys are in the system's keychain.
    pub(crate) fn view(&self, keychain: BTreeSet<String>) -> Result<ConfigView> {
        let config = self.read()?;
        let sections = ConfigSections {
            prices: Some(config.prices.clone()),
            providers: Some(config.section("providers")?),
            retention_days: Some(config.section("retention_days")?),
        };
        let path = config.path.display().to_string();
        Ok(ConfigView { path, sections, keychain })
    }

    pub(crate) fn change(&self, change: &ConfigSections) -> Result<()> {
        change.check_providers()?;
        let changed = document_of(change)?;
        self.edit(|document| {
            changed.iter().for_each(|(name, it)| drop(document.insert(name, it.clone())));
            Ok(())
        })
    }

    /// Adds one provider or price to the file. An entry with the same name is an error, unless
    /// `replace` is set.
    pub(crate) fn set_entry(
        &self,
        section: Section,
        name: &str,
        entry: Value,
        replace: bool,
    ) -> Result<()> {
        check_has_name(name)?;
        let keeps_window = entry.get("context_window").is_none();
        let change = json!({section.key(): {name: entry}});
        let change: ConfigSections =
            serde_path_to_error::deserialize(change).map_err(|error| bad_json(&error))?;
        change.check_providers()?;
        let mut new = document_of(&change)?[section.key()][name].clone();
        self.edit(|document| {
            let mut blank = Table::new();
            blank.set_implicit(true);
            let entries = document.entry(section.key()).or_insert(blank.into());
            let entries = entries.as_table_like_mut().ok_or_else(|| {
                Error::failed(format!("`{}` in config.toml is not a table", section.key()))
                    .hint("Correct or remove that entry.")
            })?;
            let is_same = |it: &&str| it.eq_ignore_ascii_case(name);
            let old_name = entries.iter().map(|(it, _)| it).find(is_same).map(str::to_owned);
            let built_in = Providers::new(|_| None, &BTreeMap::new()).list();
            let is_built_in = section == Section::Providers
                && built_in.iter().any(|it| is_same(&it.name.as_str()));
            if !replace && (old_name.is_some() || is_built_in) {
                let message = format!("there is already a {} `{name}`", section.noun());
                return Err(Error::new(ErrorKind::Exists, message)
                    .hint("Replace it, or choose another name."));
            }
            let old = old_name.and_then(|it| entries.remove(&it));
            // A new price says nothing about the window, so only `null` takes that away.
            let window = old.as_ref().and_then(|it| it.get("context_window"));
            if let Some(window) = window.filter(|_| keeps_window) {
                new["context_window"] = window.clone();
            }
            let mut table: Table = new
                .as_table_like()
                .into_iter()
                .flat_map(|it| it.iter())
                .map(|(key, it)| (key, it.clone()))
                .collect();
            if let Some(old) = old.as_ref().and_then(Item::as_table) {
                *table.decor_mut() = old.decor().clone();
            }
            entries.insert(name, table.into());
            Ok(())
        })
    }

    pub(crate) fn remove_entry(&self, section: Section, name: &str) -> Result<()> {
        self.edit(|document| {
            let entries = document.get_mut(section.key()).and_then(Item::as_table_like_mut);
            entries.into_iter().for_each(|entries| drop(entries.remove(name)));
            Ok(())
        })
    }

    /// Edits the file under a lock, so that concurrent changes are not lost. This blocks.
    fn edit(&self, edit: impl FnOnce(&mut DocumentMut) -> Result<()>) -> Result<()> {
        let _lock = self.home.lock("config")?;
        let old = self.read()?;
        let mut document: DocumentMut = old.text.parse().map_err(Error::failed)?;
        edit(&mut document)?;
        let new = Config::parse(old.path.clone(), document.to_string())?;
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(self.home.path())?;
            file.write_all(new.text.as_bytes())?;
            file.as_file().sync_all()?;
            file.persist(&new.path).map_err(|error| error.error)
        };
        let failed =
            |error| Error::failed(format!("{} cannot be written: {error}", new.path.display()));
        write().map(drop).map_err(failed)
    }
}

fn document_of(change: &ConfigSections) -> Result<DocumentMut> {
    toml::to_string(change).map_err(Error::usage)?.parse().map_err(Error::failed)
}

impl ConfigSections {
    fn check_providers(&self) -> Result<()> {
        self.providers.iter().flatten().try_for_each(|(name, it)| check_provider(name, it))
    }
}

fn check_has_name(name: &str) -> Result<()> {
    if name.trim().is_empty() {
        return Err(Error::usage("the name is missing").field("name"));
    }
    Ok(())
}

fn check_provider(name: &str, provider: &ProviderConfig) -> Result<()> {
    check_has_name(name)?;
    if name.contains(|it: char| it == '/' || it.is_whitespace()) {
        return Err(Error::usage("a provider's name cannot have a space or a `/`")
            .hint("It comes before the `/` in a model's name, as in `my-server/llama`.")
            .field("name"));
    }
    if name.eq_ignore_ascii_case("scripted") {
        return Err(Error::usage("the name `scripted` stands for a loop file's scripted models")
            .hint("Choose another.")
            .field("name"));
    }
    if provider.base_url.split('/').nth(2).unwrap_or_default().contains('@') {
        return Err(Error::usage(
            "a provider's address may not hold a password, which would be stored",
        )
        .hint("Name the key's variable instead.")
        .field("base_url"));
    }
    if !provider.has_address() {
        return Err(Error::usage(
            "a provider needs an address that begins with http:// or https://",
        )
        .field("base_url"));
    }
    let variable = provider.key_env.as_deref().map_or(Ok(()), check_variable_name);
    variable.map_err(|error| error.field("key_env"))
}
