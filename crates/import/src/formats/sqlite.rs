//! Other programs' SQLite databases, which belong to the user and are only ever read.

use std::panic::AssertUnwindSafe;
use std::path::Path;
use std::sync::mpsc::{SyncSender, sync_channel};

use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{ConnectOptions, Connection, SqliteConnection};

use super::{Container, Records, google_adk, langgraph, opencode, pi};
use crate::Record;

pub(super) const DATABASE: Container =
    Container { recognises: |head| head.starts_with(b"SQLite format 3\0"), records };

/// How many records are read ahead of the one that is asked for.
const READ_AHEAD: usize = 8;

/// Takes a database's records as they are read.
pub(super) struct Sink(SyncSender<Result<Record, String>>);

impl Sink {
    /// Waits until there is room. It fails once nobody wants more, which ends the reading.
    pub fn send(&self, record: Record) -> sqlx::Result<()> {
        self.0.send(Ok(record)).map_err(|_| sqlx::Error::WorkerCrashed)
    }
}

/// A thread reads them, since the caller may be inside a runtime, where another cannot be started.
fn records(path: &Path) -> Records {
    let ((sender, records), path) = (sync_channel(READ_AHEAD), std::path::absolute(path));
    std::thread::spawn(move || {
        let sink = Sink(sender);
        let run = || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
            runtime.block_on(read(&path?, &sink))
        };
        // Without an error, the records so far would pass for all.
        let cause = match std::panic::catch_unwind(AssertUnwindSafe(run)) {
            Ok(Ok(())) => return,
            Ok(Err(error)) => format!("the database cannot be read: {error}"),
            Err(_) => "reading the database stopped".into(),
        };
        _ = sink.0.send(Err(cause));
    });
    Box::new(records.into_iter())
}

async fn read(path: &Path, sink: &Sink) -> sqlx::Result<()> {
    // Without a log there is no writer, and a reader would leave new files in the user's folder.
    let mut log = path.as_os_str().to_owned();
    log.push("-wal");
    let options = SqliteConnectOptions::new().filename(path).read_only(true);
    let options = options.immutable(!Path::new(&log).exists()).pragma("trusted_schema", "OFF");
    let mut connection = options.disable_statement_logging().connect().await?;
    let mut view = connection.begin().await?;
    // Each gives nothing unless the tables are its program's.
    langgraph::records(&mut view, path).await?.into_iter().try_for_each(|it| sink.send(it))?;
    opencode::records(&mut view, sink).await?;
    pi::records(&mut view, sink).await?;
    google_adk::records(&mut view, sink).await?;
    view.rollback().await?;
    connection.close().await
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
