//! Opening the store, and its transactions.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{ConnectOptions, Sqlite, SqliteConnection, SqlitePool};
use tokio::sync::watch;
use tracing::Instrument;

use crate::changes::ChangeNotifier;
use crate::dictionary::ChunkCache;
use crate::home::create_private;
use crate::reserve::Reserve;
use crate::{MigrationProgress, Result, StoreError, schema};

/// The database's name within the data folder.
pub(crate) const FILE_NAME: &str = "loopscope.db";
/// How long a writer waits for its turn before it is told that the store is busy.
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);
/// A longer wait to write is logged.
const NOTABLE_WAIT: Duration = Duration::from_millis(100);
const READERS: u32 = 4;

/// One database, which several processes may have open at once. Cheap to clone.
#[derive(Clone)]
pub struct Store {
    pub(crate) writer: SqlitePool,
    readers: SqlitePool,
    notifier: Arc<ChangeNotifier>,
    pub(crate) reserve: Reserve,
    chunks: ChunkCache,
}

/// A consistent view of the store. Dropping it undoes whatever it wrote.
pub struct Transaction {
    inner: sqlx::Transaction<'static, Sqlite>,
    notifier: Arc<ChangeNotifier>,
    reserve: Reserve,
    /// The revision that this transaction's changes carry, once it has made one.
    revision: Option<i64>,
    pub(crate) chunks: ChunkCache,
}

impl Store {
    /// Opens the store in `folder`, creating or migrating it as needed.
    pub async fn open(folder: &Path) -> Result<Self> {
        Self::open_with(folder, &|_| {}).await
    }

    /// The same, telling `progress` how a migration goes.
    #[tracing::instrument(level = "debug", name = "open_store", skip_all, fields(folder = ?folder))]
    pub async fn open_with(
        folder: &Path,
        progress: &(dyn Fn(MigrationProgress) + Sync),
    ) -> Result<Self> {
        let path = folder.join(FILE_NAME);
        let reserve = Reserve::beside(&path);
        loop {
            let open = async {
                let store = Self::connect(&path, reserve.clone()).await?;
                schema::prepare(&store, &path, schema::MIGRATIONS, progress).await.map(|()| store)
            };
            match open.await {
                Err(StoreError::Full) if reserve.give_room_to_open() => {}
                opened => return opened.inspect(|_| reserve.fill()),
            }
        }
    }

    pub(crate) async fn connect(path: &Path, reserve: Reserve) -> Result<Self> {
        create_private(path)?;
        let options = SqliteConnectOptions::new()
            .filename(path)
            .busy_timeout(BUSY_TIMEOUT)
            .foreign_keys(true)
            .synchronous(SqliteSynchronous::Full)
            .pragma("fullfsync", "ON")
            // What is deleted from a page that stays in use is overwritten.
            .pragma("secure_delete", "FAST")
            .pragma("journal_size_limit", "4194304")
            .disable_statement_logging();
        // Without timeouts the pools start no timers, so an idle process stays asleep.
        let pool = SqlitePoolOptions::new()
            .acquire_timeout(BUSY_TIMEOUT)
            .idle_timeout(None)
            .max_lifetime(None)
            .test_before_acquire(false);
        let writer = pool.clone().max_connections(1).connect_with(options.clone()).await?;
        let readers =
            pool.max_connections(READERS).connect_lazy_with(options.pragma("query_only", "ON"));
        let notifier = Arc::new(ChangeNotifier::beside(path));
        Ok(Self { writer, readers, notifier, reserve, chunks: ChunkCache::default() })
    }

    /// The copies of the store in `folder` that migrations have saved.
    pub fn backups(folder: &Path) -> Vec<PathBuf> {
        schema::backups(&folder.join(FILE_NAME))
    }

    /// Begins reading. Keep it short: an open reader stops the write-ahead log from shrinking.
    pub async fn read(&self) -> Result<Transaction> {
        Ok(self.transaction(self.readers.begin().await?, self.chunks.clone()))
    }

    /// Begins writing, once no other writer is active. Never call it while holding another write.
    pub async fn write(&self) -> Result<Transaction> {
        // Its own cache, because the records that it reads may never be committed.
        Ok(self.transaction(begin_write(&self.writer).await?, ChunkCache::default()))
    }

    /// Wakes after any process commits a change, and sometimes when none did.
    pub fn subscribe(&self) -> watch::Receiver<()> {
        self.notifier.subscribe()
    }

    fn transaction(
        &self,
        inner: sqlx::Transaction<'static, Sqlite>,
        chunks: ChunkCache,
    ) -> Transaction {
        Transaction {
            inner,
            notifier: self.notifier.clone(),
            reserve: self.reserve.clone(),
            revision: None,
            chunks,
        }
    }

    /// What SQLite's integrity and foreign key checks find. Empty for a sound store.
    pub async fn check(&self) -> Result<Vec<String>> {
        let check = "SELECT * FROM pragma_integrity_check WHERE integrity_check != 'ok'
             UNION ALL SELECT 'a dangling row in ' || \"table\" FROM pragma_foreign_key_check";
        Ok(sqlx::query_scalar(check).fetch_all(&self.readers).await?)
    }

    /// Closes every connection. The last process to do so folds the log into the database.
    #[tracing::instrument(level = "debug", name = "close_store", skip_all)]
    pub async fn close(&self) {
        self.readers.close().await;
        self.reserve.give_room_to_close();
        self.writer.close().await;
        self.reserve.settle();
    }
}

/// Takes SQLite's write lock, which another task or another process may hold.
pub(crate) async fn begin_write(writer: &SqlitePool) -> Result<sqlx::Transaction<'static, Sqlite>> {
    let mut begin = Box::pin(writer.begin_with("BEGIN IMMEDIATE"));
    Ok(match tokio::time::timeout(NOTABLE_WAIT, &mut begin).await {
        Ok(begun) => begun?,
        Err(_) => begin.instrument(tracing::debug_span!("wait_for_lock", lock = "store")).await?,
    })
}

impl Transaction {
    /// Returns once the changes are on disk. Changes that would leave no room to delete them
    /// again are refused.
    pub async fn commit(mut self) -> Result<()> {
        let size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
        let bytes: i64 = sqlx::query_scalar(size).fetch_one(self.sql()).await?;
        self.reserve.cover(bytes as u64)?;
        self.inner.commit().await?;
        if let Some(revision) = self.revision {
            self.notifier.notify(revision);
        }
        Ok(())
    }

    /// A number that grows with every change that a view could show.
    pub async fn revision(&mut self) -> Result<i64> {
        Ok(sqlx::query_scalar("SELECT revision FROM clock").fetch_one(self.sql()).await?)
    }

    /// Notes that this transaction changes something visible, and returns its revision.
    pub(crate) async fn advance_revision(&mut self) -> Result<i64> {
        if let Some(revision) = self.revision {
            return Ok(revision);
        }
        let advance = "UPDATE clock SET revision = revision + 1 RETURNING revision";
        let revision = sqlx::query_scalar(advance).fetch_one(self.sql()).await?;
        Ok(*self.revision.insert(revision))
    }

    pub(crate) fn sql(&mut self) -> &mut SqliteConnection {
        &mut self.inner
    }
}
