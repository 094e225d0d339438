//! Creating the database and bringing an older one up to date.
//!
//! A migration saves a backup, runs its scripts in one transaction, and then converts the data in
//! many. The table `unfinished_migration` exists until that is done, and no process uses the store
//! while it does: whichever opens it next goes on with the work.

mod backup;
mod v2;

use std::fmt;
use std::fs::File;
use std::path::Path;
use std::pin::Pin;
use std::time::Duration;

use sqlx::{AssertSqlSafe, SqliteConnection};

pub(crate) use self::backup::backups;
use crate::connection::begin_write;
use crate::home::create_private;
use crate::{Result, Store, StoreError};

/// The step to one format version.
pub(crate) struct Migration {
    scripts: &'static [&'static str],
    /// What SQL cannot do. It runs on an older store after the scripts of all steps, makes its own
    /// transactions, and is run again after an interruption.
    convert: Option<Conversion>,
    /// Drops what only the conversion needed. It too may be run again.
    cleanup: Option<&'static str>,
}

type Conversion =
    for<'a> fn(&'a Store, OnProgress<'a>) -> Pin<Box<dyn Future<Output = Result<()>> + Send + 'a>>;

pub(crate) type OnProgress<'a> = &'a (dyn Fn(MigrationProgress) + Sync);

/// What the migration of an older store is doing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MigrationProgress {
    /// Another process is migrating the store.
    Waiting,
    BackingUp,
    /// Counted in events.
    Converting {
        done: u64,
        total: u64,
    },
    Shrinking,
}

impl MigrationProgress {
    /// What the user is told when a migration begins.
    pub const NOTICE: &str = "Upgrading the store of an earlier release. It is safe to stop: \
                              the next start goes on from there.";
}

impl fmt::Display for MigrationProgress {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Waiting => formatter.write_str("Waiting for another Loopscope to finish it"),
            Self::BackingUp => formatter.write_str("Saving a backup"),
            Self::Converting { done, total } => {
                write!(formatter, "Converting runs: {}%", 100 * done / total.max(&1))
            }
            Self::Shrinking => formatter.write_str("Giving back space"),
        }
    }
}

/// The steps to each format version, from version 1. A released step never changes.
pub(crate) const MIGRATIONS: &[Migration] = &[
    Migration {
        scripts: &[
            include_str!("schema/v1/runs.sql"),
            include_str!("schema/v1/sources.sql"),
            include_str!("schema/v1/spans.sql"),
            include_str!("schema/v1/files.sql"),
        ],
        convert: None,
        cleanup: None,
    },
    Migration {
        scripts: &[
            include_str!("schema/v2/events.sql"),
            include_str!("schema/v2/spans.sql"),
            include_str!("schema/v2/derived.sql"),
        ],
        convert: Some(|store, progress| Box::pin(v2::convert(store, progress))),
        cleanup: Some(include_str!("schema/v2/cleanup.sql")),
    },
];

/// "Loop" in ASCII.
const APPLICATION_ID: i64 = 0x4C6F_6F70;

struct State {
    /// The format version, which is 0 for an empty file.
    version: u32,
    is_converting: bool,
}

/// Refuses a foreign or newer database before anything is written to it.
pub(crate) async fn prepare(
    store: &Store,
    path: &Path,
    migrations: &[Migration],
    progress: OnProgress<'_>,
) -> Result<()> {
    let known = migrations.len() as u32;
    let mut connection = store.writer.acquire().await?;
    let found = state(&mut connection, known).await?;
    if found.version == 0 {
        // This can only be chosen while the file is empty.
        sqlx::raw_sql("PRAGMA auto_vacuum = INCREMENTAL").execute(&mut *connection).await?;
    }
    use_write_ahead_log(&mut connection).await?;
    drop(connection);
    match found {
        State { version: 0, .. } => run_scripts(store, migrations).await,
        State { version, is_converting: false } if version == known => Ok(()),
        _ => migrate(store, path, migrations, progress).await,
    }
}

#[tracing::instrument(level = "debug", name = "migrate_store", skip_all, fields(to = migrations.len()))]
async fn migrate(
    store: &Store,
    path: &Path,
    migrations: &[Migration],
    progress: OnProgress<'_>,
) -> Result<()> {
    let known = migrations.len() as u32;
    let _lock = lock(&path.with_extension("migration"), progress).await?;
    let found = state(&mut *store.writer.acquire().await?, known).await?;
    if found.version < known {
        backup::check_room(store, path).await?;
        progress(MigrationProgress::BackingUp);
        backup::save(store, path, found.version).await?;
        run_scripts(store, migrations).await?;
    } else if !found.is_converting {
        return Ok(());
    }
    let from = sqlx::query_scalar::<_, u32>("SELECT min(from_version) FROM unfinished_migration");
    let from = from.fetch_one(&store.writer).await?;
    for migration in &migrations[from as usize..] {
        if let Some(convert) = migration.convert {
            convert(store, progress).await?;
        }
        if let Some(cleanup) = migration.cleanup {
            let mut transaction = begin_write(&store.writer).await?;
            sqlx::raw_sql(cleanup).execute(&mut *transaction).await?;
            transaction.commit().await?;
        }
    }
    progress(MigrationProgress::Shrinking);
    store.shrink().await?;
    sqlx::raw_sql("DROP TABLE unfinished_migration").execute(&store.writer).await?;
    Ok(())
}

/// A migration can take longer than a writer waits for SQLite's lock, so it has its own.
async fn lock(path: &Path, progress: OnProgress<'_>) -> Result<File> {
    create_private(path)?;
    let file = File::options().write(true).open(path)?;
    if file.try_lock().is_ok() {
        return Ok(file);
    }
    progress(MigrationProgress::Waiting);
    let wait = tokio::task::spawn_blocking(move || file.lock().map(|()| file));
    wait.await.map_err(std::io::Error::other)?.map_err(StoreError::Lock)
}

async fn run_scripts(store: &Store, migrations: &[Migration]) -> Result<()> {
    let known = migrations.len() as u32;
    let mut transaction = begin_write(&store.writer).await?;
    // Another process may have created the store while this one waited for the lock.
    let found = state(&mut transaction, known).await?.version;
    for migration in &migrations[found as usize..] {
        // A new store has nothing to convert.
        let cleanup = migration.cleanup.filter(|_| found == 0);
        for script in migration.scripts.iter().copied().chain(cleanup) {
            sqlx::raw_sql(script).execute(&mut *transaction).await?;
        }
    }
    let mut mark =
        format!("PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {known};");
    if (1..known).contains(&found) {
        mark += &format!(
            "CREATE TABLE IF NOT EXISTS unfinished_migration (from_version INTEGER NOT NULL);
             INSERT INTO unfinished_migration VALUES ({found})"
        );
    }
    sqlx::raw_sql(AssertSqlSafe(mark)).execute(&mut *transaction).await?;
    Ok(transaction.commit().await?)
}

async fn state(connection: &mut SqliteConnection, known: u32) -> Result<State> {
    let select = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema),
                      EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'unfinished_migration')
                  FROM pragma_application_id, pragma_user_version";
    match sqlx::query_as::<_, (i64, u32, i64, bool)>(select).fetch_one(connection).await? {
        (0, 0, 0, _) => Ok(State { version: 0, is_converting: false }),
        (APPLICATION_ID, found, ..) if found > known => Err(StoreError::Newer { found, known }),
        (APPLICATION_ID, version, _, is_converting) => Ok(State { version, is_converting }),
        _ => Err(StoreError::Foreign),
    }
}

/// SQLite does not wait for the lock that this switch needs, so two first starts can collide.
async fn use_write_ahead_log(connection: &mut SqliteConnection) -> Result<()> {
    for _ in 0..200 {
        let switch = sqlx::query_scalar::<_, String>("PRAGMA journal_mode = WAL");
        match switch.fetch_one(&mut *connection).await.map_err(StoreError::from) {
            Ok(mode) if mode == "wal" => return Ok(()),
            Ok(_) => return Err(StoreError::NoWriteAheadLog),
            Err(StoreError::Busy) => tokio::time::sleep(Duration::from_millis(25)).await,
            Err(error) => return Err(error),
        }
    }
    Err(StoreError::Busy)
}

#[cfg(test)]
mod tests {
    use sqlx::SqlitePool;
    use sqlx::sqlite::SqliteConnectOptions;

    use super::*;
    use crate::reserve::Reserve;

    const fn step(scripts: &'static [&'static str]) -> Migration {
        Migration { scripts, convert: None, cleanup: None }
    }

    const FIRST: Migration =
        step(&["CREATE TABLE notes (text); INSERT INTO notes VALUES ('kept')"]);

    async fn open(folder: &Path, migrations: &[Migration]) -> Result<Store> {
        let path = folder.join("store.db");
        let store = Store::connect(&path, Reserve::beside(&path)).await?;
        prepare(&store, &path, migrations, &|_| {}).await.map(|()| store)
    }

    async fn connect(path: &Path) -> SqlitePool {
        let options = SqliteConnectOptions::new().filename(path).create_if_missing(true);
        SqlitePool::connect_with(options).await.unwrap()
    }

    async fn note(pool: &SqlitePool) -> String {
        sqlx::query_scalar("SELECT text FROM notes").fetch_one(pool).await.unwrap()
    }

    #[tokio::test]
    async fn a_migration_leaves_a_backup_of_the_older_store() {
        let folder = tempfile::tempdir().unwrap();
        open(folder.path(), &[FIRST]).await.unwrap();
        let steps = [FIRST, step(&["UPDATE notes SET text = 'migrated'"])];
        let store = open(folder.path(), &steps).await.unwrap();

        assert_eq!(note(&store.writer).await, "migrated");
        assert_eq!(note(&connect(&folder.path().join("store.v1.backup")).await).await, "kept");
        let refusal = open(folder.path(), &[FIRST]).await;
        assert!(matches!(refusal, Err(StoreError::Newer { found: 2, known: 1 })));
    }

    #[tokio::test]
    async fn a_failed_script_changes_nothing() {
        let folder = tempfile::tempdir().unwrap();
        open(folder.path(), &[FIRST]).await.unwrap();
        let steps = [FIRST, step(&["DELETE FROM notes", "not sql"])];
        assert!(open(folder.path(), &steps).await.is_err());

        assert_eq!(note(&open(folder.path(), &[FIRST]).await.unwrap().writer).await, "kept");
    }

    #[tokio::test]
    async fn another_programs_database_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let pool = connect(&folder.path().join("store.db")).await;
        sqlx::raw_sql(FIRST.scripts[0]).execute(&pool).await.unwrap();
        assert!(matches!(open(folder.path(), MIGRATIONS).await, Err(StoreError::Foreign)));
    }
}
