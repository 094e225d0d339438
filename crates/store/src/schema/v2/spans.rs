//! Moving the spans of format 1 into their traces' sources.

use zstd::zstd_safe::{self, DCtx};

use crate::{RecordChunks, Result, Store, Transaction};

/// Format 1 compressed each chunk against up to this many of its trace's preceding bytes.
const LONGEST_PREFIX: usize = 1 << 20;
/// How many bytes of spans are held, and committed, at a time.
const BATCH_BYTES: usize = 8 << 20;

/// A trace is moved in one transaction, so an interruption leaves it whole in one place.
pub(super) async fn convert(store: &Store) -> Result<()> {
    let next = "SELECT trace, source FROM span_chunks JOIN traces ON key = trace
                WHERE trace > ? AND (SELECT record_count + reader_version FROM sources
                                     WHERE sources.id = source) = 0
                ORDER BY trace LIMIT 1";
    let mut last = 0;
    loop {
        let (mut store, mut bytes) = (store.write().await?, 0);
        while bytes < BATCH_BYTES {
            let found = sqlx::query_as(next).bind(last).fetch_optional(store.sql()).await?;
            let Some((trace, source)) = found else { return store.commit().await };
            bytes += move_trace(&mut store, trace, source).await?;
            last = trace;
        }
        store.commit().await?;
    }
}

/// Returns how many bytes of spans it moved.
async fn move_trace(store: &mut Transaction, trace: i64, source: i64) -> Result<usize> {
    let (mut tail, mut chunks, mut held, mut total) = (Vec::new(), Vec::new(), 0, 0);
    let mut is_damaged = false;
    for number in 0_u32.. {
        let select = "SELECT prefix_len, data FROM span_chunks WHERE trace = ? AND number = ?";
        let select = sqlx::query_as::<_, (u32, Vec<u8>)>(select).bind(trace).bind(number);
        let Some((len, data)) = select.fetch_optional(store.sql()).await? else { break };
        let Some(chunk) = decompress(&data, &tail[tail.len().saturating_sub(len as usize)..])
        else {
            is_damaged = true;
            break;
        };
        if tail.len() > 2 * LONGEST_PREFIX {
            tail.drain(..tail.len() - LONGEST_PREFIX);
        }
        tail.extend_from_slice(&chunk);
        (held, total) = (held + chunk.len(), total + chunk.len());
        chunks.push(chunk);
        if held >= BATCH_BYTES {
            append(store, source, std::mem::take(&mut chunks)).await?;
            held = 0;
        }
    }
    append(store, source, chunks).await?;
    if is_damaged {
        // Its run has events that these records do not give, so it is never read again unasked.
        tracing::warn!("some stored spans are damaged; their run is kept as it is");
        store.set_reader_version(&[source], u32::MAX).await?;
    } else {
        let delete = sqlx::query("DELETE FROM span_chunks WHERE trace = ?");
        delete.bind(trace).execute(store.sql()).await?;
    }
    Ok(total)
}

async fn append(store: &mut Transaction, source: i64, chunks: Vec<Vec<u8>>) -> Result<()> {
    let records = RecordChunks::of(chunks.iter().map(|chunk| (0, chunk.as_slice())))?;
    store.append_records(source, records).await.map(drop)
}

fn decompress(data: &[u8], prefix: &[u8]) -> Option<Vec<u8>> {
    let len = u32::try_from(zstd_safe::get_frame_content_size(data).ok()??).ok()?;
    let mut chunk = Vec::with_capacity(len as usize);
    let mut context = DCtx::create();
    context.ref_prefix(prefix).ok()?;
    context.decompress(&mut chunk, data).ok()?;
    Some(chunk)
}
