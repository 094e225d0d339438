//! Rebuilds the end of a conversation, for logs that write a reply in pieces or revise it.

use foldhash::HashMap;

use crate::Draft;
use crate::conversation::Conversation;

/// A point in a conversation from which its events can be derived again.
#[derive(Clone)]
pub(crate) struct Mark {
    events: usize,
    pub chat: Conversation,
}

impl Mark {
    pub fn new(draft: &Draft, chat: &Conversation) -> Self {
        Self { events: draft.len(), chat: chat.clone() }
    }

    /// Whether what came after the mark has been sealed, as happens far back in a large source.
    pub fn is_sealed(&self, draft: &Draft) -> bool {
        self.events < draft.len() && draft.get(self.events).is_none()
    }

    /// Replaces what came after the mark by what `derive` adds. An event that comes back still
    /// points at the record that it was first read from.
    pub fn redo<T>(
        &self,
        draft: &mut Draft,
        chat: &mut Conversation,
        derive: impl FnOnce(&mut Draft, &mut Conversation) -> T,
    ) -> T {
        let dropped = (self.events..draft.len()).filter_map(|position| draft.get(position));
        let records: HashMap<_, _> = dropped.map(|it| (it.id.clone(), it.record)).collect();
        draft.truncate(self.events);
        *chat = self.chat.clone();
        let derived = derive(draft, chat);
        for (id, record) in records {
            if let Some(event) = draft.position(&id).and_then(|position| draft.edit(position)) {
                event.record = record;
            }
        }
        derived
    }
}
