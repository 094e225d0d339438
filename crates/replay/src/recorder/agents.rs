//! Names for a program's agents, which are told apart by their system prompts.

use std::collections::HashMap;
use std::sync::LazyLock;

use loopscope_analysis::mask_volatile;
use loopscope_trace::{ContentHash, Context, Role};
use regex::Regex;

const LONGEST_NAME_WORDS: usize = 4;

static INTRODUCTION: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?i)\b(?:you are|you're|your name is|act as) (?:the |an? )?([\w][\w -]*)|你是(?:一[个名位])?(\w{1,12})";
    Regex::new(pattern).expect("the pattern is a tested constant")
});

#[derive(Default)]
pub(super) struct Agents {
    by_prompt: HashMap<ContentHash, String>,
    /// Each agent's latest request.
    latest: HashMap<String, Context>,
}

impl Agents {
    /// Notes that `agent` sent `input`, and returns it sharing memory with the earlier input.
    pub fn learn(&mut self, agent: &str, input: &Context) -> Context {
        self.by_prompt.entry(prompt_hash(input)).or_insert_with(|| agent.into());
        let latest = self.latest.entry(agent.into()).or_default();
        *latest = latest.restated(input.messages().into_iter().cloned());
        latest.clone()
    }

    pub fn name(&self, input: &Context) -> String {
        if let Some(known) = self.by_prompt.get(&prompt_hash(input)) {
            return known.clone();
        }
        let base = introduced_as(&prompt(input)).unwrap_or_else(|| "agent".into());
        let numbered =
            (1..).map(|number| if number == 1 { base.clone() } else { format!("{base} {number}") });
        // A prompt that is written anew for each call still belongs to one conversation.
        let mut free = numbered
            .filter(|name| self.latest.get(name).is_none_or(|latest| continues(input, latest)));
        free.next().unwrap_or(base.clone())
    }
}

fn prompt(input: &Context) -> String {
    let prompts = input.messages().into_iter().take_while(|message| message.role.is_prompt());
    prompts.map(|message| message.text()).collect()
}

fn prompt_hash(input: &Context) -> ContentHash {
    ContentHash::of(mask_volatile(&prompt(input)).as_bytes())
}

fn continues(input: &Context, earlier: &Context) -> bool {
    let conversation =
        |context| Context::messages(context).into_iter().skip_while(|it| it.role.is_prompt());
    let mut later = conversation(input);
    conversation(earlier).all(|message| later.next() == Some(message))
        && later.next().is_some_and(|it| it.role == Role::Assistant)
}

/// "You are the style critic, who…" gives `style critic`.
fn introduced_as(prompt: &str) -> Option<String> {
    const ENDS: [&str; 14] = [
        "who", "that", "which", "for", "in", "of", "with", "and", "at", "on", "to", "from",
        "working", "helping",
    ];
    let found = INTRODUCTION.captures(&prompt[..prompt.floor_char_boundary(300)])?;
    let words = found.get(1).or(found.get(2))?.as_str().split_whitespace();
    let words: Vec<&str> = words.take_while(|word| !ENDS.contains(word)).collect();
    (1..=LONGEST_NAME_WORDS).contains(&words.len()).then(|| words.join(" "))
}

#[cfg(test)]
mod tests {
    use loopscope_trace::ChatMessage;

    use super::*;

    #[test]
    fn agents_are_named_by_how_their_prompts_introduce_them() {
        let mut agents = Agents::default();
        let mut name = |prompt: &str, talk: &[Role]| {
            let talk = talk.iter().map(|&role| ChatMessage::new(role, "…"));
            let input: Context =
                [ChatMessage::new(Role::System, prompt)].into_iter().chain(talk).collect();
            let name = agents.name(&input);
            agents.learn(&name, &input);
            name
        };
        assert_eq!(name("You are the maker. Write.", &[]), "maker");
        assert_eq!(name("You are a style critic who reads.", &[]), "style critic");
        assert_eq!(name("你是一名审稿人。", &[]), "审稿人");
        assert_eq!(name("Plan. It is 09:12:01.", &[Role::User]), "agent");
        assert_eq!(name("Plan. It is 09:12:07.", &[Role::User]), "agent");
        assert_eq!(name("Review.", &[Role::User]), "agent 2");
        assert_eq!(
            name("Plan. 3 steps are left.", &[Role::User, Role::Assistant, Role::User]),
            "agent"
        );
    }
}
