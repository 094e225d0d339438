//! Reading the segments of format 1.
//!
//! A segment is JSON Lines of `[event, record, references]`. A model call's messages and tools are
//! rows of their own, named by hash, and its input names an earlier context of the run by hash.

use foldhash::{HashMap, HashSet};
use loopscope_trace::{
    Body, ContentHash, Context, Event, Line, Message, Notice, RecordRef, SharedJson,
};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::compression::decompress;
use crate::{Result, StoreError, Transaction};

#[derive(Default, Deserialize)]
#[serde(default)]
struct References {
    after: Option<ContentHash>,
    add: Vec<ContentHash>,
    output: Option<ContentHash>,
    tools: Option<ContentHash>,
}

/// Reads a run's segments in order, keeping what the next one may name.
#[derive(Default)]
pub(super) struct Reader {
    contexts: HashMap<ContentHash, Context>,
    messages: HashMap<ContentHash, Message>,
    tools: HashMap<ContentHash, SharedJson>,
}

impl Reader {
    /// `open` is the hashes of the contexts that the segment inherits.
    pub async fn read(
        &mut self,
        store: &mut Transaction,
        data: &[u8],
        open: &[u8],
    ) -> Result<Vec<Event>> {
        self.contexts.retain(|hash, _| open.as_chunks().0.contains(&hash.0));
        let text = decompress(data)?;
        let lines = text.split(|&byte| byte == b'\n').filter(|line| !line.is_empty());
        let bare = lines.map(read_line).collect::<Result<Vec<_>>>()?;
        let named = || bare.iter().filter_map(|(_, references)| references.as_ref());
        let messages = named().flat_map(|it| it.add.iter().copied().chain(it.output)).collect();
        let tools = named().filter_map(|it| it.tools).collect();
        fetch(store, &mut self.messages, messages, Message::from_json).await?;
        fetch(store, &mut self.tools, tools, read_tools).await?;
        bare.into_iter().map(|(event, named)| self.complete(event, named)).collect()
    }

    fn complete(&mut self, mut event: Event, references: Option<References>) -> Result<Event> {
        let Some(references) = references else { return Ok(event) };
        let after = references.after.map(|hash| named(&self.contexts, hash)).transpose()?;
        let (mut input, mut hash) =
            (after.unwrap_or_default(), references.after.unwrap_or_default());
        for message in references.add {
            input.push(named(&self.messages, message)?);
            hash = hash.then(message);
            self.contexts.insert(hash, input.clone());
        }
        if let Body::ModelCall(call) = &mut event.body {
            call.input = input;
            call.output = references.output.map(|hash| named(&self.messages, hash)).transpose()?;
            call.tools = references.tools.map(|hash| named(&self.tools, hash)).transpose()?;
        }
        Ok(event)
    }
}

fn named<T: Clone>(held: &HashMap<ContentHash, T>, hash: ContentHash) -> Result<T> {
    let missing = || StoreError::Damaged(format!("the message {hash} is missing"));
    held.get(&hash).cloned().ok_or_else(missing)
}

/// Makes `held` hold just what is wanted.
async fn fetch<T>(
    store: &mut Transaction,
    held: &mut HashMap<ContentHash, T>,
    wanted: HashSet<ContentHash>,
    read: fn(&[u8]) -> T,
) -> Result<()> {
    held.retain(|hash, _| wanted.contains(hash));
    let absent = Vec::from_iter(wanted.into_iter().filter(|hash| !held.contains_key(hash)));
    if absent.is_empty() {
        return Ok(());
    }
    let select = "SELECT key, data FROM json_each(?) CROSS JOIN v1_blobs ON hash = unhex(value)";
    let select = sqlx::query_as::<_, (u32, Vec<u8>)>(select).bind(serde_json::to_string(&absent)?);
    for (position, data) in select.fetch_all(store.sql()).await? {
        // Short ones were not compressed, and no JSON begins as a frame does.
        let json =
            if data.starts_with(&[0x28, 0xB5, 0x2F, 0xFD]) { decompress(&data)? } else { data };
        held.insert(absent[position as usize], read(&json));
    }
    Ok(())
}

fn read_tools(json: &[u8]) -> SharedJson {
    let as_text = |_| String::from_utf8_lossy(json).into_owned().into();
    SharedJson::new(serde_json::from_slice(json).unwrap_or_else(as_text))
}

fn read_line(line: &[u8]) -> Result<(Event, Option<References>)> {
    type Stored<E> = (E, Option<(i64, u32)>, Option<References>);
    let (event, record, references) = match serde_json::from_slice::<Stored<Line>>(line) {
        Ok((Line { event: Some(event), .. }, record, references)) => (event, record, references),
        // It is nested deeper than JSON is read. This is how format 1 showed it.
        _ => {
            let (_, record, references) = serde_json::from_slice::<Stored<IgnoredAny>>(line)?;
            let notice = Notice::new("unreadable", String::from_utf8_lossy(line));
            (Event::new(ContentHash::of(line).short(), notice), record, references)
        }
    };
    let record = record.map(|(source, index)| RecordRef { source, index });
    Ok((Event { record, ..event }, references))
}
