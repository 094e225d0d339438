//! The input of a model call.

use std::fmt;
use std::sync::Arc;

use serde::{Serialize, Serializer};

use crate::{ContentHash, Message};

/// A list of messages that shares its beginning with the lists it was built from.
///
/// Each model call restates the conversation so far, so separate lists would grow quadratically.
/// Cloning and appending take constant time. An empty context is one that was not recorded.
#[derive(Clone, Default)]
pub struct Context(Option<Arc<Link>>);

struct Link {
    before: Context,
    message: Message,
    hash: ContentHash,
    len: usize,
    estimated_tokens: u64,
}

impl Context {
    pub fn push(&mut self, message: impl Into<Message>) {
        let message = message.into();
        let before = std::mem::take(self);
        self.0 = Some(Arc::new(Link {
            hash: before.hash().then(message.hash()),
            len: before.len() + 1,
            estimated_tokens: before.estimated_tokens() + message.estimated_tokens(),
            before,
            message,
        }));
    }

    pub fn len(&self) -> usize {
        self.0.as_ref().map_or(0, |link| link.len)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Whether another list holds some of this one's messages in the same memory.
    pub fn is_shared(&self) -> bool {
        self.prefixes().filter_map(|it| it.0.as_ref()).any(|link| Arc::strong_count(link) > 1)
    }

    /// The hash of the whole list.
    pub fn hash(&self) -> ContentHash {
        self.0.as_ref().map_or_else(ContentHash::default, |link| link.hash)
    }

    /// The text of the system and developer messages that it begins with, if there is any.
    pub fn system_prompt(&self) -> Option<String> {
        let prompts = self.messages().into_iter().take_while(|message| message.role.is_prompt());
        Some(prompts.map(|it| it.text()).collect::<Vec<_>>().join("\n\n"))
            .filter(|it| !it.is_empty())
    }

    pub fn estimated_tokens(&self) -> u64 {
        self.0.as_ref().map_or(0, |link| link.estimated_tokens)
    }

    pub fn last(&self) -> Option<&Message> {
        self.0.as_ref().map(|link| &link.message)
    }

    /// This context, then each shorter one that it begins with, down to one message.
    pub fn prefixes(&self) -> impl Iterator<Item = &Context> {
        std::iter::successors(Some(self), |context| context.0.as_ref().map(|link| &link.before))
            .take_while(|context| !context.is_empty())
    }

    /// The first `len` messages.
    pub fn truncated(&self, len: usize) -> Context {
        self.prefixes().find(|prefix| prefix.len() <= len).cloned().unwrap_or_default()
    }

    /// The messages from position `start` on, oldest first.
    pub fn messages_from(&self, start: usize) -> Vec<&Message> {
        let newest_first = self.prefixes().take_while(|prefix| prefix.len() > start);
        let mut messages: Vec<_> = newest_first.filter_map(Context::last).collect();
        messages.reverse();
        messages
    }

    /// All messages, oldest first.
    pub fn messages(&self) -> Vec<&Message> {
        self.messages_from(0)
    }

    /// How many messages both contexts begin with.
    pub fn shared_len(&self, other: &Context) -> usize {
        let len = self.len().min(other.len());
        let ours = self.prefixes().skip(self.len() - len);
        let theirs = other.prefixes().skip(other.len() - len);
        ours.zip(theirs).find(|(ours, theirs)| ours == theirs).map_or(0, |(ours, _)| ours.len())
    }

    /// A context of `messages` that reuses as much of this one as it begins with.
    pub fn restated(&self, messages: impl IntoIterator<Item = Message>) -> Context {
        let mut messages = messages.into_iter().peekable();
        let known = self.messages();
        let shared =
            known.iter().take_while(|&&known| messages.next_if_eq(known).is_some()).count();
        let mut context = self.truncated(shared);
        messages.for_each(|message| context.push(message));
        context
    }
}

impl<M: Into<Message>> FromIterator<M> for Context {
    fn from_iter<I: IntoIterator<Item = M>>(messages: I) -> Self {
        let mut context = Self::default();
        messages.into_iter().for_each(|message| context.push(message));
        context
    }
}

// The default drop would recurse once for each message and overflow the stack on a long run.
impl Drop for Context {
    fn drop(&mut self) {
        let mut next = self.0.take();
        while let Some(mut link) = next.and_then(Arc::into_inner) {
            next = link.before.0.take();
        }
    }
}

impl PartialEq for Context {
    fn eq(&self, other: &Self) -> bool {
        self.hash() == other.hash()
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.messages().into_iter().map(|one| &**one)).finish()
    }
}

impl Serialize for Context {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.messages())
    }
}
