//! `config.toml` in the data folder: prices, providers and retention.

mod edit;

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use loopscope_analysis::PriceBook;
use loopscope_store::Home;
use loopscope_trace::decode_text;
use serde::de::DeserializeOwned;

pub(crate) use self::edit::{ConfigSections, ConfigView, Section};
use crate::sync::locked;
use crate::{Error, Result};

/// A known key is suggested for a misspelt one only if it is at least this similar.
const LEAST_SIMILARITY: f64 = 0.75;

pub(crate) struct Config {
    path: PathBuf,
    text: String,
    table: toml::Table,
    pub prices: PriceBook,
}

impl Config {
    fn parse(path: PathBuf, text: String) -> Result<Self> {
        let wrong = |error| parse_error(&path, &text, &error);
        // Unknown keys are errors: a misspelt one could send calls to a provider's default address.
        toml::from_str::<ConfigSections>(&text).map_err(wrong)?;
        let table: toml::Table = text.parse().map_err(wrong)?;
        let config = Self { path, text, table, prices: PriceBook::default() };
        Ok(Self { prices: config.section("prices")?, ..config })
    }

    /// The value of a top-level key, or the default where the file has none.
    pub fn section<T: DeserializeOwned + Default>(&self, name: &str) -> Result<T> {
        let Some(value) = self.table.get(name) else { return Ok(T::default()) };
        let wrong = |error| invalid(&self.path, format!("in `{name}`: {error}"));
        value.clone().try_into().map_err(wrong)
    }
}

/// The error for an invalid file. It does not quote the line, since an API key may have been pasted
/// there.
fn parse_error(path: &std::path::Path, text: &str, error: &toml::de::Error) -> Error {
    let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
    let (line, message) = (before.matches('\n').count() + 1, error.message());
    let mut quoted = message.split('`').skip(1).step_by(2);
    let Some(unknown) = quoted.next().filter(|_| message.starts_with("unknown field")) else {
        return invalid(path, format!("line {line}: {message}"));
    };
    let known: Vec<_> = quoted.collect();
    let similarity =
        |key: &str| match key.split('_').any(|word| unknown.split(['_', '-']).any(|it| it == word))
        {
            true => 1.0 + strsim::jaro(unknown, key) + f64::from(key.contains('_')),
            false => strsim::jaro(&unknown.to_lowercase(), key),
        };
    let nearest = known.iter().max_by(|one, other| similarity(one).total_cmp(&similarity(other)));
    let hint = match nearest.filter(|key| similarity(key) >= LEAST_SIMILARITY) {
        Some(key) => format!("Did you mean `{key}`? The settings here are {}.", known.join(", ")),
        None => format!("The settings here are {}.", known.join(", ")),
    };
    invalid(path, format!("line {line}: there is no setting `{unknown}`")).hint(hint)
}

fn invalid(path: &std::path::Path, cause: impl ToString) -> Error {
    Error::failed(format!("{} is not valid: {}", path.display(), cause.to_string().trim_end()))
        .hint("Correct the file, or remove it to use the defaults.")
}

/// The data folder's `config.toml`.
#[derive(Clone)]
pub(crate) struct ConfigFile {
    home: Home,
    last_read: Arc<Mutex<Option<Arc<Config>>>>,
}

impl ConfigFile {
    pub(crate) fn new(home: Home) -> Self {
        Self { home, last_read: Arc::default() }
    }

    /// The current configuration. The file is read each time, so that an edit needs no restart.
    pub(crate) fn read(&self) -> Result<Arc<Config>> {
        let path = self.home.path().join("config.toml");
        let text = match std::fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
            read => decode_text(&read.map_err(|error| invalid(&path, error))?).into_owned(),
        };
        let mut known = locked(&self.last_read);
        if let Some(config) = known.as_ref().filter(|config| config.text == text) {
            return Ok(config.clone());
        }
        Ok(known.insert(Arc::new(Config::parse(path, text)?)).clone())
    }
}
