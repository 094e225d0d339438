//! Creating the database and bringing an older one up to date.

use std::fs::{self, File};
use std::path::Path;
use std::time::Duration;

use sqlx::{AssertSqlSafe, SqliteConnection, SqlitePool};

use crate::connection::begin_write;
use crate::home::create_private;
use crate::{Result, StoreError};

/// The scripts that lead to each format version, from version 1. A released step never changes.
pub(crate) const MIGRATIONS: &[&[&str]] = &[&[
    include_str!("schema/v1/runs.sql"),
    include_str!("schema/v1/sources.sql"),
    include_str!("schema/v1/spans.sql"),
    include_str!("schema/v1/files.sql"),
]];

/// "Loop" in ASCII.
const APPLICATION_ID: i64 = 0x4C6F_6F70;

/// Refuses a foreign or newer database before anything is written to it.
pub(crate) async fn prepare(
    writer: &SqlitePool,
    path: &Path,
    migrations: &[&[&'static str]],
) -> Result<()> {
    let known = migrations.len() as u32;
    let mut connection = writer.acquire().await?;
    let found = version(&mut connection, known).await?;
    if found == 0 {
        // This can only be chosen while the file is empty.
        sqlx::raw_sql("PRAGMA auto_vacuum = INCREMENTAL").execute(&mut *connection).await?;
    }
    use_write_ahead_log(&mut connection).await?;
    if found == known {
        return Ok(());
    }
    if found > 0 {
        back_up(&mut connection, path, found).await?;
    }
    drop(connection);
    migrate(writer, migrations).await
}

#[tracing::instrument(level = "debug", name = "migrate_store", skip_all, fields(to = migrations.len()))]
async fn migrate(writer: &SqlitePool, migrations: &[&[&'static str]]) -> Result<()> {
    let known = migrations.len() as u32;
    let mut transaction = begin_write(writer).await?;
    // Another process may have migrated while this one waited for the lock.
    let found = version(&mut transaction, known).await?;
    for script in migrations[found as usize..].concat() {
        sqlx::raw_sql(script).execute(&mut *transaction).await?;
    }
    let set_version =
        format!("PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {known}");
    sqlx::raw_sql(AssertSqlSafe(set_version)).execute(&mut *transaction).await?;
    Ok(transaction.commit().await?)
}

/// The store's format version, which is 0 for an empty file.
async fn version(connection: &mut SqliteConnection, known: u32) -> Result<u32> {
    let select = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                  FROM pragma_application_id, pragma_user_version";
    match sqlx::query_as::<_, (i64, u32, i64)>(select).fetch_one(connection).await? {
        (0, 0, 0) => Ok(0),
        (APPLICATION_ID, found, _) if found > known => Err(StoreError::Newer { found, known }),
        (APPLICATION_ID, found, _) => Ok(found),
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

/// `VACUUM INTO` can be left incomplete and does not sync, hence the temporary name.
#[tracing::instrument(level = "debug", name = "back_up_store", skip_all, fields(version = version))]
async fn back_up(connection: &mut SqliteConnection, path: &Path, version: u32) -> Result<()> {
    let unfinished = path.with_extension(format!("{}.tmp", std::process::id()));
    create_private(&unfinished)?;
    let copy = sqlx::query("VACUUM INTO ?").bind(unfinished.to_string_lossy().into_owned());
    if let Err(error) = copy.execute(connection).await {
        let _ = fs::remove_file(&unfinished);
        return Err(error.into());
    }
    File::options().write(true).open(&unfinished)?.sync_all()?;
    Ok(fs::rename(&unfinished, path.with_extension(format!("v{version}.backup")))?)
}

#[cfg(test)]
mod tests {
    use sqlx::sqlite::SqliteConnectOptions;

    use super::*;

    const FIRST: &[&str] = &["CREATE TABLE notes (text); INSERT INTO notes VALUES ('kept')"];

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
        let path = folder.path().join("store.db");
        let pool = connect(&path).await;
        prepare(&pool, &path, &[FIRST]).await.unwrap();
        prepare(&pool, &path, &[FIRST, &["UPDATE notes SET text = 'migrated'"]]).await.unwrap();

        assert_eq!(note(&pool).await, "migrated");
        assert_eq!(note(&connect(&folder.path().join("store.v1.backup")).await).await, "kept");
        let refusal = prepare(&pool, &path, &[FIRST]).await.unwrap_err();
        assert!(matches!(refusal, StoreError::Newer { found: 2, known: 1 }));
    }

    #[tokio::test]
    async fn a_failed_migration_changes_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("store.db");
        let pool = connect(&path).await;
        prepare(&pool, &path, &[FIRST]).await.unwrap();
        let broken: &[&str] = &["DELETE FROM notes", "not sql"];
        prepare(&pool, &path, &[FIRST, broken]).await.unwrap_err();

        prepare(&pool, &path, &[FIRST]).await.unwrap();
        assert_eq!(note(&pool).await, "kept");
    }

    #[tokio::test]
    async fn another_programs_database_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("store.db");
        let pool = connect(&path).await;
        sqlx::raw_sql(FIRST[0]).execute(&pool).await.unwrap();
        assert!(matches!(prepare(&pool, &path, MIGRATIONS).await, Err(StoreError::Foreign)));
    }
}
