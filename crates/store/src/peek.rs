//! Reading one value for a caller that must not be held up.

use std::path::Path;
use std::time::Duration;

use serde::de::DeserializeOwned;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{ConnectOptions, Connection};

use crate::connection::FILE_NAME;
use crate::{Result, Store};

const LONGEST_WAIT: Duration = Duration::from_millis(250);

impl Store {
    /// A value of the store in `folder`, of whatever version. The store is neither created nor migrated.
    pub async fn peek_value<T: DeserializeOwned>(folder: &Path, name: &str) -> Result<Option<T>> {
        let path = folder.join(FILE_NAME);
        if !path.exists() {
            return Ok(None);
        }
        let options = SqliteConnectOptions::new().filename(path).read_only(true);
        let options = options.busy_timeout(LONGEST_WAIT).disable_statement_logging();
        let mut connection = options.connect().await?;
        let select = sqlx::query_scalar("SELECT value FROM store_values WHERE name = ?");
        let json: Option<String> = select.bind(name).fetch_optional(&mut connection).await?;
        connection.close().await?;
        Ok(json.as_deref().map(serde_json::from_str).transpose()?)
    }
}
