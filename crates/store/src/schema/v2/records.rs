//! Merging the tiny chunks of records that format 1 kept for each line of a live file.

use crate::chunks::CHUNK_BYTES;
use crate::compression::{decompress, text_len};
use crate::{Result, Store, StoreError, Transaction};

pub(super) async fn merge_chunks(database: &Store) -> Result<()> {
    let select = "SELECT source FROM record_chunks WHERE length(data) < 16384
                  GROUP BY source HAVING count(*) > 4";
    for source in sqlx::query_scalar(select).fetch_all(&database.writer).await? {
        let mut next = Some(0);
        while let Some(first) = next {
            let mut store = database.write().await?;
            next = match merge_from(&mut store, source, first).await {
                Err(StoreError::Damaged(_)) => break,
                other => other?,
            };
            store.commit().await?;
        }
    }
    Ok(())
}

/// Makes one chunk of those from the record `first` on that fit, and returns where the rest begin.
async fn merge_from(store: &mut Transaction, source: i64, first: u32) -> Result<Option<u32>> {
    let (mut text, mut last, mut merged) = (Vec::new(), i64::from(first) - 1, 0);
    let rest = loop {
        let select = "SELECT first_record, data FROM record_chunks
                      WHERE source = ? AND first_record > ? ORDER BY first_record LIMIT 1";
        let select = sqlx::query_as::<_, (u32, Vec<u8>)>(select).bind(source).bind(last);
        match select.fetch_optional(store.sql()).await? {
            Some((start, data)) if merged == 0 || text.len() + text_len(&data) <= CHUNK_BYTES => {
                text.extend(decompress(&data)?);
                (last, merged) = (start.into(), merged + 1);
            }
            other => break other.map(|(start, _)| start),
        }
    };
    if merged > 1 {
        store.replace_chunks(source, first..rest.unwrap_or(u32::MAX), &text).await?;
    }
    Ok(rest)
}
