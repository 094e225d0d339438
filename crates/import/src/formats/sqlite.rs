//! Other programs' SQLite databases, which belong to the user and are only ever read.

use std::path::Path;

use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{ConnectOptions, Connection, SqliteConnection};

use super::{Container, google_adk, langgraph, opencode, pi};
use crate::Record;

pub(super) const DATABASE: Container =
    Container { recognises: |head| head.starts_with(b"SQLite format 3\0"), records };

fn records(path: &Path) -> Result<Vec<Record>, String> {
    let path = std::path::absolute(path).map_err(|error| error.to_string())?;
    // The caller may be inside a runtime, where another cannot be started.
    let records = std::thread::scope(|scope| {
        let runtime = || tokio::runtime::Builder::new_current_thread().enable_time().build();
        scope.spawn(move || runtime().map(|it| it.block_on(read(&path)))).join()
    });
    records
        .map_err(|_| "reading the database stopped".to_owned())?
        .map_err(|error| error.to_string())?
        .map_err(|error| format!("the database cannot be read: {error}"))
}

async fn read(path: &Path) -> sqlx::Result<Vec<Record>> {
    // Without a log there is no writer, and a reader would leave new files in the user's folder.
    let mut log = path.as_os_str().to_owned();
    log.push("-wal");
    let options = SqliteConnectOptions::new().filename(path).read_only(true);
    let options = options.immutable(!Path::new(&log).exists()).pragma("trusted_schema", "OFF");
    let mut connection = options.disable_statement_logging().connect().await?;
    let mut view = connection.begin().await?;
    // Each gives nothing unless the tables are its program's.
    let mut records = langgraph::records(&mut view, path).await?;
    records.extend(opencode::records(&mut view).await?);
    records.extend(pi::records(&mut view).await?);
    records.extend(google_adk::records(&mut view).await?);
    view.rollback().await?;
    connection.close().await?;
    Ok(records)
}

/// Whether there is such a table, and it has all of these columns.
pub(super) async fn has_columns(
    view: &mut SqliteConnection,
    table: &str,
    wanted: &[&str],
) -> sqlx::Result<bool> {
    let columns = "SELECT c.name FROM sqlite_schema m, pragma_table_info(m.name) c
                   WHERE m.type = 'table' AND m.name = ?";
    let columns: Vec<String> = sqlx::query_scalar(columns).bind(table).fetch_all(view).await?;
    Ok(wanted.iter().all(|column| columns.iter().any(|found| found == column)))
}
