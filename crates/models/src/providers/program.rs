//! The providers as a program would reach them without the recorder.
//!
//! The recorder sets the address variables, and dotenv libraries leave a set variable alone. So
//! what the program's `.env` says of them is followed here, or a gateway's key and prompts would go
//! to the provider's default address.

use std::collections::BTreeMap;
use std::path::Path;

use super::env_files::{self, Variables};
use super::{BUILT_IN, BuiltIn, Providers};
use crate::error::ModelError;
use crate::provider::{EnvFile, ForeignKey, Provider};

/// Settings from before we spoke these providers' own APIs may give their names to another API.
const ONCE_COMPATIBLE: [&str; 2] = ["gemini", "azure"];

impl Providers {
    /// For `command` run in `folder`, with the variables `overrides` laid over our own.
    pub fn for_program(
        &self,
        folder: &Path,
        command: &[String],
        overrides: &BTreeMap<String, String>,
    ) -> Result<Self, String> {
        let files = env_files::of_program(folder, command)?;
        let inherited = |name: &str| {
            let value = overrides.get(name).cloned().or_else(|| std::env::var(name).ok())?;
            Some(value.trim().to_owned()).filter(|it| !it.is_empty())
        };
        let mut providers = self.clone();
        for built_in in &BUILT_IN {
            let mut routes = Vec::new();
            // Without a default address, a variable that is left alone misleads no call.
            let is_optional = built_in.base_url.is_empty();
            let in_files = |variable| match address_in(&files, variable) {
                Err(_) if is_optional => Ok(None),
                found => found,
            };
            for &variable in built_in.url_env {
                if let Some(address) = inherited(variable) {
                    let key = |name: &str| inherited(name).or_else(|| self.key_in(name));
                    routes.push((variable, built_in.provider(Some(address), key)));
                } else if let Some((file, address)) = in_files(variable)? {
                    let own = |name: &str| file.values.get(name).cloned().flatten();
                    let has_key = built_in.key_env.iter().any(|name| own(name).is_some());
                    let is_key = |name: &str| built_in.key_env.contains(&name);
                    let env = |name: &str| {
                        if has_key && is_key(name) { own(name) } else { inherited(name) }
                    };
                    let is_in_doubt = has_key || !file.path.starts_with(folder);
                    let ours = built_in.key_env.iter().filter_map(|name| inherited(name));
                    let is_in_file =
                        |key: &String| file.values.values().flatten().any(|it| it == key);
                    let doubtful_keys =
                        ours.filter(|key| is_in_doubt && !is_in_file(key)).collect();
                    let env_file =
                        Some(EnvFile { path: file.path.clone(), variable, doubtful_keys }.into());
                    routes.push((
                        variable,
                        Provider { env_file, ..built_in.provider(Some(address), env) },
                    ));
                }
            }
            routes.retain(|(_, it)| !is_optional || it.sdk_suffix().is_some());
            let suffixes =
                routes.iter().map(|(name, it)| (*name, it.sdk_suffix().unwrap_or_default()));
            providers.suffixes.extend(suffixes);
            let has_other_api = |known: &Provider| known.api.auth != built_in.api.auth;
            if ONCE_COMPATIBLE.contains(&built_in.name)
                && self.named(built_in.name).is_some_and(has_other_api)
            {
                let default = built_in.provider(None, inherited);
                let first = routes.first().map_or(default, |(_, it)| it.clone());
                // The first entry for a variable counts.
                routes.extend(built_in.url_env.iter().map(|&variable| (variable, first.clone())));
                providers.by_variable.extend(routes);
                continue;
            }
            let Some((_, first)) = routes.first().cloned() else { continue };
            routes.retain(|(_, it)| it.base_url != first.base_url);
            providers.by_variable.extend(routes);
            let known = providers
                .providers
                .iter_mut()
                .find(|it| it.name.eq_ignore_ascii_case(built_in.name));
            // A provider that the settings put at the same address keeps its API and its key.
            if let Some(known) = known.filter(|it| it.base_url != first.base_url) {
                *known = first;
            }
        }
        let has_key =
            |name| inherited(name).is_some() || files.iter().any(|it| it.values.contains_key(name));
        let is_unused = |openai: &Provider| !openai.has_custom_url && !has_key("OPENAI_API_KEY");
        providers.is_only_on_azure = providers.suffix_of("AZURE_OPENAI_ENDPOINT").is_some()
            && providers.named("openai").is_some_and(is_unused);
        let all_files = env_files::within(folder);
        for provider in &mut providers.providers {
            let built_in = BUILT_IN.iter().find(|it| it.name.eq_ignore_ascii_case(&provider.name));
            // An address in the environment settles where calls go, whatever the files say.
            let is_unset = |it: &&BuiltIn| it.url_env.iter().all(|name| inherited(name).is_none());
            let Some(built_in) = built_in.filter(is_unset) else { continue };
            let own_keys: Vec<_> =
                built_in.key_env.iter().filter_map(|name| inherited(name)).collect();
            let mut foreign = foreign_keys(built_in, provider, &all_files, &files);
            foreign.retain(|it| !own_keys.contains(&it.key));
            provider.foreign_keys = foreign.into();
        }
        Ok(providers)
    }

    /// Adds a program's own server at `address` as the recorder's `route`. It has the API of the
    /// provider `like`, and stands for that provider if it is at the same address, or `shares_key`
    /// with one that the user has not moved. Otherwise it is called `name`.
    pub fn with_route(
        mut self,
        route: &'static str,
        (name, address): (&str, &str),
        like: &str,
        shares_key: bool,
    ) -> Self {
        let built_in = BUILT_IN.iter().find(|it| it.name == like);
        let Some((built_in, known)) = built_in.zip(self.named(like)) else { return self };
        let mut provider = built_in.provider(Some(address.into()), |_| None);
        if known.display_url() != provider.display_url() && (known.has_custom_url || !shares_key) {
            provider.name = name.into();
        }
        self.by_variable.push((route, provider));
        self
    }

    /// The name under which the recorder serves what `variable` stood for.
    pub fn route_of<'a>(&self, variable: &'a str, provider: &'a str) -> &'a str {
        if self.by_variable.iter().any(|(name, _)| *name == variable) { variable } else { provider }
    }

    /// How the recorder's address must end in `variable`, if the program has that variable.
    pub fn suffix_of(&self, variable: &str) -> Option<&str> {
        self.suffixes.iter().find(|(name, _)| *name == variable).map(|(_, suffix)| suffix.as_str())
    }

    /// Whether the program has an address for Azure, and no address or key for OpenAI.
    pub fn is_only_on_azure(&self) -> bool {
        self.is_only_on_azure
    }

    pub fn at_route(&self, route: &str) -> Result<&Provider, ModelError> {
        let special = self.by_variable.iter().find(|(name, _)| *name == route);
        special.map_or_else(|| self.get(route), |(_, provider)| Ok(provider))
    }

    /// A sentence for each address that a file of the program's gave.
    pub fn addresses_from_files(&self) -> impl Iterator<Item = String> {
        let all = self.providers.iter().chain(self.by_variable.iter().map(|it| &it.1));
        all.filter_map(|provider| {
            let EnvFile { path, variable, .. } = provider.env_file.as_deref()?;
            let (name, address) = (&provider.name, provider.display_url());
            Some(format!(
                "Calls to {name} go to {address}, which {variable} names in {}.",
                path.display()
            ))
        })
    }

    fn key_in(&self, variable: &str) -> Option<String> {
        self.providers.iter().find(|it| it.key_env.as_deref() == Some(variable))?.key.clone()
    }
}

/// The keys in `files` that belong to another server. One that the `loaded` files have too does not.
fn foreign_keys(
    built_in: &BuiltIn,
    provider: &Provider,
    files: &[Variables],
    loaded: &[Variables],
) -> Vec<ForeignKey> {
    let is_loaded = |key: &String| {
        loaded.iter().flat_map(|it| it.values.values().flatten()).any(|it| it == key)
    };
    let mut foreign = Vec::new();
    for file in files {
        let is_elsewhere = |name: &&&str| {
            file.values.get(**name).is_some_and(|address| {
                built_in.provider(address.clone().or(Some(String::new())), |_| None).url("").ok()
                    != provider.url("").ok()
            })
        };
        let Some(&variable) = built_in.url_env.iter().find(is_elsewhere) else { continue };
        let keys = built_in.key_env.iter().filter_map(|name| file.values.get(*name)?.clone());
        let keys = keys.filter(|key| !is_loaded(key));
        foreign.extend(keys.map(|key| ForeignKey { key, path: file.path.clone(), variable }));
    }
    foreign
}

/// The address that the files give `variable`, with one of those that give it.
fn address_in<'a>(
    files: &'a [Variables],
    variable: &str,
) -> Result<Option<(&'a Variables, String)>, String> {
    let unclear = |why: String| {
        format!(
            "it is not clear where the program's calls should go: {why}; set {variable} in the environment"
        )
    };
    let mut found: Option<(&Variables, String)> = None;
    for (file, value) in files.iter().filter_map(|file| Some((file, file.values.get(variable)?))) {
        let path = file.path.display();
        let address = value.as_deref().map(str::trim);
        let address =
            address.ok_or_else(|| unclear(format!("{variable} in {path} cannot be read")))?;
        if let Some((other, _)) = found.as_ref().filter(|(_, other)| other != address) {
            return Err(unclear(format!(
                "{} and {path} differ on {variable}",
                other.path.display()
            )));
        }
        found = Some((file, address.into()));
    }
    Ok(found)
}
