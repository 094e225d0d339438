//! Numbers a run's messages so that each input is a few spans of consecutive numbers.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::{Span, extend};
use crate::{ContentHash, Context, Message};

/// Messages that another conversation has are named again only if they are about this long, since
/// the two spans that this adds are repeated by every later call.
const TOKENS_WORTH_A_SPAN: u64 = 48;
/// An input with this many spans names no more messages of other conversations.
const MOST_SPANS: usize = 24;

#[derive(Default)]
pub(super) struct Numbering<'a> {
    /// By number.
    pub messages: Vec<&'a Message>,
    /// The latest number of each message, by its hash.
    latest: HashMap<ContentHash, u32>,
    /// By the hash of each input, and of each beginning of one.
    endings: HashMap<ContentHash, Ending>,
}

/// The last span of a list of messages, and the hash of the list before that span.
#[derive(Clone, Copy)]
struct Ending {
    span: Span,
    before: ContentHash,
}

impl<'a> Numbering<'a> {
    /// Takes each input with its agent. An agent's longest go first, so that a conversation is one
    /// span however many others run beside it, and however many dead ends branch off it.
    pub fn of(inputs: impl Iterator<Item = (Option<&'a str>, &'a Context)>) -> Self {
        let mut inputs: Vec<_> = inputs.collect();
        inputs.sort_by_key(|&(agent, input)| (agent, Reverse(input.len())));
        let mut numbering = Self::default();
        inputs.into_iter().for_each(|(_, input)| numbering.add(input));
        numbering
    }

    /// The numbers of the list of messages with this hash. None of them comes twice.
    pub fn spans(&self, list: ContentHash) -> Vec<Span> {
        let earlier = |ending: &&Ending| self.endings.get(&ending.before);
        let endings = std::iter::successors(self.endings.get(&list), earlier);
        let mut spans: Vec<_> = endings.map(|ending| ending.span).collect();
        spans.reverse();
        spans
    }

    /// The number under which later inputs have this reply to `input`, if any does.
    pub fn of_reply(&self, input: &Context, reply: &Message) -> Option<u32> {
        let continued = self.endings.get(&input.hash().then(reply.hash()));
        continued.map(|it| it.span[1] - 1).or_else(|| self.latest.get(&reply.hash()).copied())
    }

    fn add(&mut self, input: &'a Context) {
        let is_new = |prefix: &&Context| !self.endings.contains_key(&prefix.hash());
        let known = input.len() - input.prefixes().take_while(is_new).count();
        let (mut list, messages) = (input.truncated(known).hash(), input.messages_from(known));
        let mut spans = self.spans(list);
        for (index, &message) in messages.iter().enumerate() {
            let number = self.reusable(&spans, &messages[index..]).unwrap_or_else(|| {
                let number = self.messages.len() as u32;
                self.messages.push(message);
                self.latest.insert(message.hash(), number);
                number
            });
            extend(&mut spans, number);
            let ending = match self.endings.get(&list) {
                Some(&Ending { span: [start, end], before }) if end == number => {
                    Ending { span: [start, end + 1], before }
                }
                _ => Ending { span: [number, number + 1], before: list },
            };
            list = list.then(message.hash());
            self.endings.insert(list, ending);
        }
    }

    /// A number that the first of `rest` already has, as when a window slides or a prompt changes.
    fn reusable(&self, spans: &[Span], rest: &[&Message]) -> Option<u32> {
        let is_free = |number: &u32| !spans.iter().any(|&[from, to]| (from..to).contains(number));
        let matching = |number: u32| {
            let pairs = self.messages[number as usize..].iter().zip(rest);
            pairs.take_while(|(known, next)| known == next).map(|(known, _)| known)
        };
        let is_worth_it = |number: &u32| {
            let mut tokens = 0;
            matching(*number).any(|message| {
                tokens += message.estimated_tokens();
                tokens >= TOKENS_WORTH_A_SPAN
            })
        };
        let next = spans.last().map(|&[_, end]| end);
        next.filter(|&next| matching(next).next().is_some()).filter(is_free).or_else(|| {
            let latest = self.latest.get(&rest.first()?.hash()).copied();
            latest.filter(|_| spans.len() < MOST_SPANS).filter(is_free).filter(is_worth_it)
        })
    }
}
