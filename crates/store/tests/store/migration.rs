//! A large store of format 1 comes through whole, however its migration is interrupted.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use loopscope_store::{MigrationProgress, Store, StoreError};
use loopscope_trace::{Body, ContentHash, Context, Event, RecordRef};
use serde_json::{Value, json};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{ConnectOptions, Connection, SqliteConnection};

use super::{conversation, events, search};

const RUNS: usize = 500;
const LIVE_RECORDS: u32 = 40;

/// Short runs, among them a long one and forks that share its segments.
fn runs() -> Vec<(String, Vec<Event>)> {
    let long = conversation(1500);
    let events = |number: usize| match number {
        100 => long.clone(),
        101..105 => long[..300 * (number - 100)].to_vec(),
        _ => long[..2 + number % 7]
            .iter()
            .map(|it| Event { round: Some(number as u32), ..it.clone() })
            .collect(),
    };
    (0..RUNS).map(|number| (format!("run {number}"), events(number))).collect()
}

async fn connect(path: &Path) -> SqliteConnection {
    SqliteConnectOptions::new().filename(path).create_if_missing(true).connect().await.unwrap()
}

/// Writes what the release of format 1 did, but for the search filters, which are not read.
async fn write_format_1(folder: &Path, runs: &[(String, Vec<Event>)]) {
    let mut sql = connect(&folder.join("loopscope.db")).await;
    let schema = concat!(
        "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; BEGIN;",
        "PRAGMA application_id = 1282371440; PRAGMA user_version = 1;",
        include_str!("../../src/schema/v1/runs.sql"),
        include_str!("../../src/schema/v1/sources.sql"),
        include_str!("../../src/schema/v1/spans.sql"),
        include_str!("../../src/schema/v1/files.sql"),
        "INSERT INTO sources VALUES (1, 'native', 'live', 40);"
    );
    sqlx::raw_sql(schema).execute(&mut sql).await.unwrap();
    for index in 0..LIVE_RECORDS {
        let chunk = [&(index + 1).to_le_bytes()[..], &1u32.to_le_bytes(), &[index as u8]].concat();
        let insert = sqlx::query("INSERT INTO record_chunks VALUES (NULL, 1, ?, ?)").bind(index);
        insert.bind(compress(&chunk)).execute(&mut sql).await.unwrap();
    }
    for (key, (id, events)) in (1i64..).zip(runs) {
        let insert =
            "INSERT INTO runs VALUES (?1, ?2, 'test', NULL, ?3, 0, 0, 0, '{\"type\":\"run\"}');
                      INSERT INTO run_values VALUES (?1, 'note', json_quote('of ' || ?2))";
        let insert = sqlx::query(insert).bind(key).bind(id).bind(events.len() as i64);
        insert.execute(&mut sql).await.unwrap();
        let mut open = Vec::new();
        // Shorter than that release's, so that one run takes several commits.
        for (first, events) in (0i64..).step_by(20).zip(events.chunks(20)) {
            let inherited: Vec<u8> = open.iter().flat_map(|it: &Context| it.hash().0).collect();
            let mut text = Vec::new();
            for event in events {
                text.extend(format!("{}\n", line(&mut sql, event, &mut open).await).bytes());
            }
            let insert = "INSERT OR IGNORE INTO segments VALUES (NULL, ?1, ?2);
                INSERT INTO run_segments SELECT ?3, ?4, id, ?5 FROM segments WHERE hash = ?1";
            let insert = sqlx::query(insert).bind(ContentHash::of(&text).0.to_vec());
            let insert = insert.bind(compress(&text)).bind(key).bind(first).bind(inherited);
            insert.execute(&mut sql).await.unwrap();
        }
    }
    sqlx::raw_sql("COMMIT").execute(&mut sql).await.unwrap();
    sql.close().await.unwrap();
}

async fn line(sql: &mut SqliteConnection, event: &Event, open: &mut Vec<Context>) -> Value {
    let (mut bare, record) = (event.clone(), event.record.map(|it| (it.source, it.index)));
    let Body::ModelCall(call) = &mut bare.body else { return json!([event, record, null]) };
    let (input, output, tools) =
        (std::mem::take(&mut call.input), call.output.take(), call.tools.take());
    let after = input.prefixes().find(|prefix| open.contains(prefix));
    let added = input.messages_from(after.map_or(0, Context::len));
    let blobs = added.iter().map(|it| json!(it)).chain([json!(output), json!(tools)]);
    for blob in blobs.map(|it| it.to_string().into_bytes()) {
        let insert = sqlx::query("INSERT OR IGNORE INTO blobs VALUES (NULL, ?, ?)");
        let data = if blob.len() < 200 { blob.clone() } else { compress(&blob) };
        insert.bind(ContentHash::of(&blob).0.to_vec()).bind(data).execute(&mut *sql).await.unwrap();
    }
    let references = json!({
        "after": after.map(Context::hash),
        "add": Vec::from_iter(added.iter().map(|message| message.hash())),
        "output": output.map(|it| it.hash()),
        "tools": tools.map(|it| it.hash()),
    });
    open.retain(|context| Some(context) != after);
    open.push(input.clone());
    json!([bare, record, references])
}

fn compress(text: &[u8]) -> Vec<u8> {
    zstd::bulk::compress(text, 1).unwrap()
}

async fn assert_whole(folder: &Path, store: &Store, runs: &[(String, Vec<Event>)]) {
    for (id, written) in runs {
        assert!(events(store, id).await == *written, "{id}");
        let mut read = store.read().await.unwrap();
        let run = read.run(id).await.unwrap().unwrap();
        assert_eq!(read.run_value(&run, "note").await.unwrap(), Some(format!("of {id}")));
    }
    let records = store.read().await.unwrap().records_from(1, 0).await.unwrap();
    let found = Vec::from_iter(records.into_iter().map(|it| (it.line, it.bytes)));
    assert_eq!(found, Vec::from_iter((0..LIVE_RECORDS).map(|it| (it + 1, vec![it as u8]))));
    let last = RecordRef { source: 1, index: LIVE_RECORDS };
    assert_eq!(store.read().await.unwrap().record(last).await.unwrap(), None);
    assert_eq!(search(store, "reply 1499").await, [("run 100".into(), "c1499".into())]);
    assert!(store.check().await.unwrap().is_empty());

    let mut backup = connect(&Store::backups(folder)[0]).await;
    let held = "SELECT user_version, (SELECT count(*) FROM runs) FROM pragma_user_version";
    let held: (u32, u32) = sqlx::query_as(held).fetch_one(&mut backup).await.unwrap();
    assert_eq!(held, (1, runs.len() as u32));
}

/// The test runs itself, to have a process to kill. That one stops at the progress that it is told.
#[tokio::test]
async fn a_migration_that_is_killed_again_and_again_ends_whole() {
    const FOLDER: &str = "LOOPSCOPE_TEST_MIGRATE";
    const STOP: &str = "LOOPSCOPE_TEST_MIGRATE_UNTIL";
    if let (Ok(folder), Ok(stop)) = (std::env::var(FOLDER), std::env::var(STOP)) {
        let steps = AtomicUsize::new(0);
        let progress = |step: MigrationProgress| {
            let count = steps.fetch_add(1, Ordering::Relaxed) + 1;
            if stop == count.to_string() || stop == format!("{step:?}") {
                eprintln!("{step:?}");
                std::thread::sleep(std::time::Duration::from_secs(60));
            }
        };
        Store::open_with(Path::new(&folder), &progress).await.unwrap();
        return;
    }
    let (folder, runs) = (tempfile::tempdir().unwrap(), runs());
    write_format_1(folder.path(), &runs).await;
    let mut stops = Vec::new();
    for stop in ["BackingUp", "2", "150", "150", "300", "Shrinking"] {
        let mut child = Command::new(std::env::current_exe().unwrap());
        child.args(["a_migration_that_is_killed_again_and_again_ends_whole", "--nocapture"]);
        child.env(FOLDER, folder.path()).env(STOP, stop).stdout(Stdio::null());
        let mut child = child.stderr(Stdio::piped()).spawn().unwrap();
        stops.extend(
            BufReader::new(child.stderr.take().unwrap()).lines().next().map(Result::unwrap),
        );
        child.kill().unwrap();
        child.wait().unwrap();
    }
    let kinds = Vec::from_iter(stops.iter().map(|stop| &stop[..6]));
    assert_eq!(kinds, ["Backin", "Conver", "Conver", "Conver", "Conver", "Shrink"], "{stops:?}");
    assert!(stops[2] != stops[3] && stops[3] != stops[4], "it began anew: {stops:?}");

    let steps = Mutex::new(Vec::new());
    let store = Store::open_with(folder.path(), &|step| steps.lock().unwrap().push(step)).await;
    assert_eq!(*steps.lock().unwrap(), [MigrationProgress::Shrinking]);
    assert_whole(folder.path(), &store.unwrap(), &runs).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn several_that_start_at_once_all_get_the_migrated_store() {
    let (folder, runs) = (tempfile::tempdir().unwrap(), runs()[90..110].to_vec());
    write_format_1(folder.path(), &runs).await;
    let starts = [0; 3].map(|_| {
        let (path, runs) = (folder.path().to_owned(), runs.clone());
        tokio::spawn(async move {
            let store = Store::open(&path).await.unwrap();
            let (id, last) = runs.last().unwrap();
            assert!(events(&store, id).await == *last);
            store
        })
    });
    let mut stores = Vec::new();
    for start in starts {
        stores.push(start.await.unwrap());
    }
    assert_whole(folder.path(), &stores[0], &runs).await;
}

#[tokio::test]
async fn a_damaged_run_does_not_stop_the_others() {
    let (folder, runs) = (tempfile::tempdir().unwrap(), runs()[101..106].to_vec());
    write_format_1(folder.path(), &runs).await;
    let mut sql = connect(&folder.path().join("loopscope.db")).await;
    let spoil = "UPDATE segments SET data = x'00'
                 WHERE id = (SELECT segment FROM run_segments WHERE run = 4 AND first_event = 1000)";
    sqlx::raw_sql(spoil).execute(&mut sql).await.unwrap();
    sql.close().await.unwrap();

    let store = Store::open(folder.path()).await.unwrap();
    let damaged = store.read().await.unwrap().load_run("run 104").await.err().unwrap();
    assert!(matches!(&damaged, StoreError::Damaged(why) if why.contains("only 1000 of the 1200")));
    for (id, written) in runs.iter().filter(|(id, _)| id != "run 104") {
        assert!(events(&store, id).await == *written, "{id}");
    }
}
