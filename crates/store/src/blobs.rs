//! Chat messages and tool schemas, each stored once under its hash.

use foldhash::HashSet;
use loopscope_trace::{ContentHash, Message, SharedJson};
use rayon::prelude::*;

use crate::compression::{compress, decompress, is_compressed};
use crate::packed::Packed;
use crate::{Result, StoreError, Transaction};

/// With `LONGEST_PACKED`, this keeps a packed row far under SQLite's limit of 1 GB.
const BLOBS_PER_STATEMENT: usize = 4096;
const LONGEST_PACKED: usize = 32 << 10;
/// Shorter JSON does not shrink enough to pay for compressing it.
const SHORTEST_COMPRESSED: usize = 512;
/// Fewer are not worth waking another thread for.
const FEWEST_PER_THREAD: usize = 32;

pub(crate) enum Blob<'a> {
    Message(&'a Message),
    Json(&'a SharedJson),
}

impl Blob<'_> {
    fn hash(&self) -> ContentHash {
        match self {
            Self::Message(message) => message.hash(),
            Self::Json(json) => json.hash(),
        }
    }

    fn encode(&self) -> Result<Vec<u8>> {
        let json = match self {
            Self::Message(message) => serde_json::to_vec(message)?,
            Self::Json(json) => serde_json::to_vec(json)?,
        };
        if json.len() < SHORTEST_COMPRESSED { Ok(json) } else { compress(&json) }
    }
}

/// Blobs as they are stored.
#[derive(Default)]
pub(crate) struct StoredBlobs {
    hashes: Vec<ContentHash>,
    data: Packed,
}

impl StoredBlobs {
    /// What `read` makes of the JSON of each.
    pub fn read<T: Send>(&self, read: fn(&[u8]) -> T) -> Result<Vec<(ContentHash, T)>> {
        let each = self.hashes.par_iter().enumerate().with_min_len(FEWEST_PER_THREAD);
        each.map(|(index, &hash)| match self.data.get(index) {
            data if is_compressed(data) => Ok((hash, read(&decompress(data)?))),
            json => Ok((hash, read(json))),
        })
        .collect()
    }
}

impl Transaction {
    /// Stores those of `blobs` that the store does not hold yet.
    pub(crate) async fn put_blobs(&mut self, mut blobs: Vec<Blob<'_>>) -> Result<()> {
        let mut seen = HashSet::default();
        blobs.retain(|blob| seen.insert(blob.hash()));
        for blobs in blobs.chunks(BLOBS_PER_STATEMENT) {
            let hashes: Vec<_> = blobs.iter().map(Blob::hash).collect();
            let absent = "SELECT json_group_array(key) FROM json_each(?)
                          WHERE NOT EXISTS (SELECT 1 FROM blobs WHERE hash = unhex(value))";
            let absent = sqlx::query_scalar::<_, String>(absent);
            let absent = absent.bind(serde_json::to_string(&hashes)?).fetch_one(self.sql()).await?;
            let absent: Vec<usize> = serde_json::from_str(&absent)?;
            let encode = |&index: &usize| Ok((hashes[index], blobs[index].encode()?));
            let new: Vec<_> = absent
                .par_iter()
                .with_min_len(FEWEST_PER_THREAD)
                .map(encode)
                .collect::<Result<_>>()?;
            let (long, short): (Vec<_>, Vec<_>) =
                new.into_iter().partition(|(_, data)| data.len() > LONGEST_PACKED);
            self.insert_blobs(&short).await?;
            for one in long.chunks(1) {
                self.insert_blobs(one).await?;
            }
        }
        Ok(())
    }

    /// One statement serves any number, so that it is prepared once.
    async fn insert_blobs(&mut self, blobs: &[(ContentHash, Vec<u8>)]) -> Result<()> {
        if blobs.is_empty() {
            return Ok(());
        }
        let (mut bytes, mut ranges) = (Vec::new(), Vec::new());
        for (hash, data) in blobs {
            ranges.push(((bytes.len() as u64 + 1) << 32) + data.len() as u64);
            bytes.extend_from_slice(&hash.0);
            bytes.extend_from_slice(data);
        }
        let insert = "INSERT INTO blobs (hash, data)
            SELECT substr(?1, value >> 32, 16), substr(?1, (value >> 32) + 16, value & 0xffffffff)
            FROM json_each(?2)";
        let insert = sqlx::query(insert).bind(bytes).bind(serde_json::to_string(&ranges)?);
        insert.execute(self.sql()).await?;
        Ok(())
    }

    /// Those of `wanted` that the store holds.
    pub(crate) async fn blobs(&mut self, mut wanted: HashSet<ContentHash>) -> Result<StoredBlobs> {
        let mut blobs = StoredBlobs::default();
        for hashes in Vec::from_iter(wanted.iter().copied()).chunks(BLOBS_PER_STATEMENT) {
            let select = "SELECT CAST(group_concat(hash, '') AS BLOB),
                    CAST(group_concat(data, '') AS BLOB), json_group_array(length(data))
                FROM blobs
                WHERE hash IN (SELECT unhex(value) FROM json_each(?)) AND length(data) <= ?";
            let select = sqlx::query_as::<_, (Vec<u8>, Vec<u8>, String)>(select);
            let select = select.bind(serde_json::to_string(hashes)?).bind(LONGEST_PACKED as i64);
            let (found, data, lengths) = select.fetch_one(self.sql()).await?;
            blobs.hashes.extend(to_hashes(&found)?);
            blobs.data.append(data, serde_json::from_str::<Vec<_>>(&lengths)?)?;
        }
        blobs.hashes.iter().for_each(|hash| _ = wanted.remove(hash));
        for long in wanted {
            let select = sqlx::query_scalar::<_, Vec<u8>>("SELECT data FROM blobs WHERE hash = ?");
            if let Some(data) = select.bind(&long.0[..]).fetch_optional(self.sql()).await? {
                let length = data.len();
                blobs.hashes.push(long);
                blobs.data.append(data, [length])?;
            }
        }
        Ok(blobs)
    }
}

pub(crate) fn to_hashes(bytes: &[u8]) -> Result<Vec<ContentHash>> {
    bytes.chunks(size_of::<ContentHash>()).map(to_hash).collect()
}

pub(crate) fn to_hash(bytes: &[u8]) -> Result<ContentHash> {
    bytes
        .try_into()
        .map(ContentHash)
        .map_err(|_| StoreError::Damaged("a stored hash has the wrong length".into()))
}
