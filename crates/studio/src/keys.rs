//! Providers' API keys, from the environment or the system's keychain. We never write one to disk.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Write};
use std::path::Path;

use keyring::Entry;
use loopscope_models::{ModelError, ProviderInfo, Providers};
use loopscope_store::{Home, Store};
use loopscope_trace::Redactor;

use crate::config::ConfigFile;
use crate::{Error, Result};

const SERVICE: &str = "loopscope";
/// The stored value that lists the variables with a key in the keychain. Asking the keychain for
/// others could prompt the user.
const IN_KEYCHAIN: &str = "keychain_variables";
const SALT_FILE: &str = "loopscope.salt";

/// Rejects an API key that was pasted in place of its variable's name.
pub(crate) fn check_variable_name(name: &str) -> Result<()> {
    let fits = |byte: u8| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_';
    if !name.is_empty() && name.bytes().all(fits) {
        return Ok(());
    }
    Err(Error::usage("a variable's name has only capitals, digits and `_`, as in MY_API_KEY")
        .hint("Give the name here, not the key."))
}

/// The random bytes from which this data folder's placeholders are made.
fn salt(home: &Path) -> Result<[u8; 32]> {
    let path = home.join(SALT_FILE);
    let read = || std::fs::read(&path).ok()?.try_into().ok();
    if let Some(salt) = read() {
        return Ok(salt);
    }
    let mut salt = [0; 32];
    getrandom::fill(&mut salt)
        .map_err(|error| Error::failed(format!("the system gave no random bytes: {error}")))?;
    let keep = || -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(home)?;
        file.write_all(&salt)?;
        file.as_file().sync_all()?;
        Ok(file.persist_noclobber(&path).map(drop)?)
    };
    // Another process may have saved its salt first. If the disk is full, ours is used without
    // being saved.
    Ok(keep().err().and_then(|_| read()).unwrap_or(salt))
}

/// Providers and their keys, and the redactor that knows those keys.
#[derive(Clone)]
pub struct Keys {
    pub(crate) home: Home,
    pub(crate) store: Store,
    pub(crate) config: ConfigFile,
}

impl Keys {
    /// A redactor for the secrets that are now in the environment and the keychain.
    pub(crate) async fn redactor(&self) -> Result<Redactor> {
        let environment = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let mut redactor = Redactor::new(environment).with_salt(salt(self.home.path())?);
        // A provider's variable holds a key, whatever it is called.
        let providers = self.providers().await?.list().into_iter().filter_map(|it| it.key_env);
        let variable = self.variables().await?;
        for name in providers.chain(self.keychain_variables().await?) {
            redactor = redactor.with_key(&name, &variable(&name).unwrap_or_default());
        }
        Ok(redactor)
    }

    /// Looks up an environment variable, or else the key that the keychain has under its name.
    pub(crate) async fn variables(&self) -> Result<impl Fn(&str) -> Option<String> + use<>> {
        let from_environment = |name: &str| std::env::var(name).ok().filter(|it| !it.is_empty());
        let mut names = self.keychain_variables().await?;
        names.retain(|name| from_environment(name).is_none());
        let read = |name: String| match Entry::new(SERVICE, &name).and_then(|it| it.get_password())
        {
            Ok(key) => Some((name, key)),
            Err(error) => {
                tracing::warn!("{name} cannot be read from the keychain: {error}");
                None
            }
        };
        let read_all = move || names.into_iter().filter_map(read).collect::<HashMap<_, _>>();
        let keys = tokio::task::spawn_blocking(read_all).await?;
        Ok(move |name: &str| from_environment(name).or_else(|| keys.get(name).cloned()))
    }

    pub(crate) async fn keychain_variables(&self) -> Result<BTreeSet<String>> {
        Ok(self.store.read().await?.value(IN_KEYCHAIN).await?.unwrap_or_default())
    }

    /// Puts a key into the keychain under the name of its variable, or takes it out.
    pub(crate) async fn set_key(&self, variable: String, key: Option<String>) -> Result<()> {
        check_variable_name(&variable)?;
        let (name, is_kept) = (variable.clone(), key.is_some());
        let change = move || match (Entry::new(SERVICE, &name)?, key) {
            (entry, Some(key)) => entry.set_password(key.trim()),
            (entry, None) => match entry.delete_credential() {
                Err(keyring::Error::NoEntry) => Ok(()),
                other => other,
            },
        };
        tokio::task::spawn_blocking(change).await?.map_err(|error| {
            Error::failed(format!("the system's keychain cannot be used: {error}"))
                .hint(format!("Set {variable} in the environment that starts Loopscope instead."))
        })?;
        let mut store = self.store.write().await?;
        let mut names: BTreeSet<String> = store.value(IN_KEYCHAIN).await?.unwrap_or_default();
        names.remove(&variable);
        names.extend(is_kept.then_some(variable));
        store.set_value(IN_KEYCHAIN, &names).await?;
        Ok(store.commit().await?)
    }

    pub(crate) async fn providers(&self) -> Result<Providers> {
        Ok(Providers::new(self.variables().await?, &self.config.read()?.section("providers")?))
    }

    pub async fn list_providers(&self) -> Result<Vec<ProviderInfo>> {
        Ok(self.providers().await?.list())
    }

    /// Asks a provider which models it has.
    pub async fn list_models(&self, provider: &str) -> Result<Vec<String>> {
        self.providers().await?.models(provider).await.map_err(|error| match error {
            ModelError::UnknownProvider { .. } => Error::not_found(error),
            _ => Error::failed(error),
        })
    }
}
