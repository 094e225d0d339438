//! Gives model calls the inputs and tools that their references name.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Fields, REFS, Span};
use crate::parse::chat;
use crate::{ContentHash, Context, Message, ModelCall, Role, SharedJson};

/// In how many conversations a message can end an input without that being built again.
const CONTEXTS_PER_MESSAGE: usize = 8;
/// Inputs that begin differently share no memory, so a short trace could ask for any amount. These
/// limit the messages that are put into inputs: at the start, and for each byte of a call's line.
const FREE_MESSAGES: usize = 4_000_000;
const MESSAGES_PER_BYTE: usize = 4;

/// The references of one line, or why they cannot be read.
pub struct Refs(Result<Fields, String>);

impl Refs {
    /// Takes the references out of a model call's line, which [`Line::parse`] then reads.
    ///
    /// [`Line::parse`]: crate::Line::parse
    pub fn take(line: &mut Value) -> Option<Self> {
        let line = line.as_object_mut().filter(|it| it.get("type").is_some_and(is_call))?;
        let refs = line.shift_remove(REFS)?;
        if line.get("input").is_some_and(Value::is_number) {
            line.shift_remove("input");
        }
        let refs = serde_json::from_value(refs).map_err(|error| format!("{error:.100}"));
        Some(Self(refs.and_then(checked)))
    }
}

fn is_call(kind: &Value) -> bool {
    kind == "model_call"
}

fn checked(refs: Fields) -> Result<Fields, String> {
    let mut spans = refs.input.clone();
    spans.sort_unstable();
    if refs.input.iter().chain(&refs.forget).any(|[from, to]| from > to) {
        Err("a range ends before it begins".into())
    } else if spans.windows(2).any(|pair| pair[0][1] > pair[1][0]) {
        Err("the ranges of its input overlap".into())
    } else {
        Ok(refs)
    }
}

/// What the later calls of one run may still name.
#[derive(Default)]
pub struct Resolver {
    messages: BTreeMap<u32, Numbered>,
    /// `None` stands for tools that were lost, once that has been reported.
    tools: BTreeMap<u32, Option<SharedJson>>,
    /// How often a number has been given to a second message, which outdates all that was built.
    revision: usize,
    /// How many messages have been put into inputs, and how many bytes of lines asked for them.
    spent: (usize, usize),
}

struct Numbered {
    message: Message,
    /// The inputs, as far as they were built, that end with it.
    contexts: Vec<(Start, Context)>,
}

/// Where a span begins: after which messages, at which number and in which revision.
type Start = (ContentHash, u32, usize);

impl Resolver {
    /// Completes `call`, whose line had `bytes`. An error says what it lacks, and is given once
    /// however many later calls lack the same.
    pub fn resolve(
        &mut self,
        refs: Refs,
        call: &mut ModelCall,
        bytes: usize,
    ) -> Result<(), String> {
        let refs = refs.0.map_err(|cause| {
            call.input_partial = true;
            format!("`{REFS}` cannot be read, so the call has no input: {cause}")
        })?;
        self.spent.1 += bytes;
        for (number, value) in refs.new {
            match refs.tools == Some(number) {
                true => _ = self.tools.insert(number, Some(SharedJson::new(value))),
                false => self.define(number, chat::message(&value, Role::User).into()),
            }
        }
        let mut lacks = Vec::from_iter(self.resolve_input(&refs.input, call).err());
        if let Some(number) = refs.tools {
            let lost = || {
                lacks.push("its tools were on a line that is missing or damaged".into());
                None
            };
            call.tools = self.tools.entry(number).or_insert_with(lost).clone();
        }
        if let Some((number, reply)) = refs.output.zip(call.output.clone()) {
            self.define(number, reply);
        }
        for [from, to] in refs.forget {
            self.messages.extract_if(from..to, |_, _| true).for_each(drop);
            self.tools.extract_if(from..to, |_, _| true).for_each(drop);
        }
        if lacks.is_empty() { Ok(()) } else { Err(lacks.join("; ")) }
    }

    pub fn is_empty(&self) -> bool {
        self.messages.is_empty() && self.tools.is_empty()
    }

    fn define(&mut self, number: u32, message: Message) {
        match self.messages.get(&number) {
            Some(known) if known.message == message => return,
            Some(_) => self.revision += 1,
            None => {}
        }
        self.messages.insert(number, Numbered { message, contexts: Vec::new() });
    }

    fn resolve_input(&mut self, spans: &[Span], call: &mut ModelCall) -> Result<(), String> {
        if spans.is_empty() {
            return Ok(());
        }
        if self.spent.0 > FREE_MESSAGES + MESSAGES_PER_BYTE * self.spent.1 {
            call.input_partial = true;
            return Err("its references expand to more messages than the limit, so the call has \
                        no input; export the run with --full-inputs"
                .into());
        }
        let (mut input, mut newly_lost) = (Context::default(), 0);
        for &span in spans {
            newly_lost += self.append(&mut input, span);
        }
        let named: usize = spans.iter().map(|[from, to]| (to - from) as usize).sum();
        call.input_partial |= input.len() < named;
        call.input = input;
        match newly_lost {
            0 => Ok(()),
            lost => Err(format!(
                "its input lacks {lost} of {named} messages, which were on a line that is missing \
                 or damaged; inputs without them are marked partial"
            )),
        }
    }

    /// Adds a span's messages, and returns how many are missing that no earlier input missed.
    fn append(&mut self, input: &mut Context, [from, to]: Span) -> usize {
        let start = (input.hash(), from, self.revision);
        let built = self.messages.range(from..to).rev().find_map(|(&number, known)| {
            let (_, context) = known.contexts.iter().find(|(it, _)| *it == start)?;
            Some((number + 1, context.clone()))
        });
        let mut next = from;
        if let Some(built) = built {
            (next, *input) = built;
        }
        let before = input.len();
        for (_, known) in self.messages.range_mut(next..to) {
            input.push(known.message.clone());
            known.contexts.truncate(CONTEXTS_PER_MESSAGE - 1);
            known.contexts.insert(0, (start, input.clone()));
        }
        let added = input.len() - before;
        self.spent.0 += added;
        (to - next) as usize - added
    }
}
