//! Reads a command that starts a coding agent.

use std::path::Path;

use super::CodingAgent;

/// Programs that fetch a package and run it.
const RUNNERS: [&str; 5] = ["npx", "bunx", "pnpx", "pnpm", "yarn"];

/// The options that say what a session may do, by how many values they take: none, one or many.
const CLAUDE_OPTIONS: [&str; 3] = [
    "--dangerously-skip-permissions --bare --restricted --safe-mode --strict-mcp-config",
    "--permission-mode --settings --setting-sources --agent --agents --effort --plugin-dir \
     --system-prompt --system-prompt-file --append-system-prompt --append-system-prompt-file",
    "--allowedTools --allowed-tools --disallowedTools --disallowed-tools --tools --add-dir \
     --mcp-config",
];
const CODEX_OPTIONS: [&str; 3] = [
    "--dangerously-bypass-approvals-and-sandbox --yolo --approve-for-me --ignore-user-config \
     --ignore-rules",
    "-s --sandbox -c --config -p --profile -C --cd --add-dir --enable --disable",
    "",
];

pub(crate) struct AgentCommand<'a> {
    pub agent: CodingAgent,
    /// The words up to and with the agent's own name.
    pub program: &'a [String],
    pub arguments: &'a [String],
}

impl<'a> AgentCommand<'a> {
    pub fn of(words: &'a [String]) -> Option<Self> {
        let name = Path::new(words.first()?).file_stem()?.to_str()?;
        let named = |word: &str| match word
            .rsplit_once('@')
            .filter(|it| !it.0.is_empty())
            .map_or(word, |it| it.0)
        {
            "claude" | "@anthropic-ai/claude-code" => Some(CodingAgent::ClaudeCode),
            "codex" | "@openai/codex" => Some(CodingAgent::Codex),
            _ => None,
        };
        let (position, agent) = if RUNNERS.contains(&name) {
            let is_package =
                |word: &String| !word.starts_with('-') && word != "dlx" && word != "exec";
            let position = 1 + words[1..].iter().position(is_package)?;
            (position, named(&words[position])?)
        } else {
            (0, named(name)?)
        };
        let (program, arguments) = words.split_at(position + 1);
        Some(Self { agent, program, arguments })
    }

    /// Whether it holds `task` and does it in a new session, with no terminal.
    pub fn repeats(&self, task: &str) -> bool {
        let (headless, resuming): (&[&str], &[&str]) = match self.agent {
            CodingAgent::ClaudeCode => {
                (&["-p", "--print"], &["-c", "--continue", "-r", "--resume", "--session-id"])
            }
            CodingAgent::Codex => (&["exec", "e", "review"], &["resume", "fork"]),
        };
        let is_task = |word: &String| !word.trim().is_empty() && task.trim().ends_with(word.trim());
        // A slash command or a review is expanded before a model sees it.
        let is_expanded = |word: &String| {
            word.starts_with('/') && task.contains(word.as_str()) || word == "review"
        };
        has(self.arguments, headless)
            && !has(self.arguments, resuming)
            && self.arguments.iter().any(|word| is_task(word) || is_expanded(word))
    }

    /// Its options that say what the session may do, with their values.
    pub fn settings(&self) -> Vec<String> {
        let lists = if self.agent == CodingAgent::Codex { CODEX_OPTIONS } else { CLAUDE_OPTIONS };
        let (mut kept, mut values_left) = (Vec::new(), 0);
        for word in options_of(self.arguments) {
            if word.starts_with('-') {
                let (name, value) =
                    word.split_once('=').map_or((word.as_str(), None), |it| (it.0, Some(it.1)));
                let list =
                    lists.iter().position(|list| list.split_whitespace().any(|it| it == name));
                values_left =
                    list.filter(|_| value.is_none()).map_or(0, |list| [0, 1, usize::MAX][list]);
                kept.extend(list.map(|_| word.clone()));
            } else if values_left > 0 {
                values_left -= 1;
                kept.push(word.clone());
            }
        }
        kept
    }
}

/// The words before a `--`.
pub(super) fn options_of(arguments: &[String]) -> &[String] {
    arguments.split(|word| word == "--").next().unwrap_or_default()
}

pub(super) fn has(arguments: &[String], names: &[&str]) -> bool {
    options_of(arguments).iter().any(|word| names.contains(&word.split('=').next().unwrap_or(word)))
}

/// Each value of the option with one of these names, and the position of the word that holds it.
pub(super) fn values<'a>(
    arguments: &'a [String],
    names: &'a [&str],
) -> impl DoubleEndedIterator<Item = (usize, &'a str)> {
    let options = options_of(arguments);
    options.iter().enumerate().filter_map(move |(position, word)| match word.split_once('=') {
        Some((name, value)) if names.contains(&name) => Some((position, value)),
        _ if names.contains(&word.as_str()) => {
            Some((position + 1, options.get(position + 1)?.as_str()))
        }
        _ => None,
    })
}
