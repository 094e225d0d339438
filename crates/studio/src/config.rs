//! `config.toml` in the data folder: prices, providers and retention.

mod edit;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use loopscope_analysis::PriceBook;
use loopscope_trace::{ContentHash, decode_text};
use serde::de::DeserializeOwned;

pub(crate) use self::edit::{ConfigSections, ConfigView};
use crate::{Error, Result, Studio};

pub(crate) struct Config {
    path: PathBuf,
    text: String,
    table: toml::Table,
    pub prices: PriceBook,
    /// Changes whenever a cost that was computed earlier may no longer hold.
    pub prices_hash: ContentHash,
}

impl Config {
    fn parse(path: PathBuf, text: String) -> Result<Self> {
        let table: toml::Table = text.parse().map_err(|error| invalid(&path, error))?;
        let prices = table.get("prices").map(ToString::to_string).unwrap_or_default();
        let prices_hash = ContentHash::of(prices);
        let config = Self { path, text, table, prices: PriceBook::default(), prices_hash };
        Ok(Self { prices: config.section("prices")?, ..config })
    }

    /// The value of a top-level key, or the default where the file has none.
    pub fn section<T: DeserializeOwned + Default>(&self, name: &str) -> Result<T> {
        let Some(value) = self.table.get(name) else { return Ok(T::default()) };
        let wrong = |error| invalid(&self.path, format!("in `{name}`: {error}"));
        value.clone().try_into().map_err(wrong)
    }
}

fn invalid(path: &std::path::Path, cause: impl ToString) -> Error {
    Error::failed(format!("{} is not valid: {}", path.display(), cause.to_string().trim_end()))
        .hint("Correct the file, or remove it to use the defaults.")
}

impl Studio {
    /// The configuration as the file stands now, so that an edit needs no restart.
    pub(crate) fn config(&self) -> Result<Arc<Config>> {
        let path = self.home().join("config.toml");
        let text = match std::fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
            read => decode_text(&read.map_err(|error| invalid(&path, error))?).into_owned(),
        };
        let mut known = crate::studio::locked(&self.memory.config);
        if let Some(config) = known.as_ref().filter(|config| config.text == text) {
            return Ok(config.clone());
        }
        Ok(known.insert(Arc::new(Config::parse(path, text)?)).clone())
    }
}
