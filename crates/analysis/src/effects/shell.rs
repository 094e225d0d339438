//! A shell script as a list of simple commands, by tree-sitter's Bash grammar.

use std::cell::RefCell;

use tree_sitter::{Node, Parser};

/// Deeper nesting is not read, so that no script can exhaust the stack.
const DEEPEST: usize = 200;

/// A program with its arguments, after quotes are removed. Expansions stay as they were written.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Command {
    pub words: Vec<String>,
    /// Whether a word holds an expansion, so that its value is not known.
    pub expands: bool,
    /// The text of a here-document or a here-string.
    pub input: Option<Input>,
    pub output: Option<Output>,
    pub connector: Connector,
    /// Whether it is in a loop, a branch or the background, where its status is not the script's.
    pub hides_status: bool,
    /// How many subshells it is in.
    pub depth: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Input {
    pub text: String,
    pub expands: bool,
}

/// A file that standard output goes to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Output {
    pub path: String,
    pub appends: bool,
}

/// How a command is joined to the one before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) enum Connector {
    #[default]
    Sequence,
    And,
    Or,
    Pipe,
}

/// The commands in the order in which they are written, or `None` if the script is not valid.
pub(super) fn parse(script: &str) -> Option<Vec<Command>> {
    thread_local!(static PARSER: RefCell<Parser> = RefCell::new(parser()));
    let tree = PARSER.with_borrow_mut(|parser| parser.parse(script, None))?;
    let mut walk = Walk { script, ..Walk::default() };
    walk.visit(Some(tree.root_node()).filter(|root| !root.has_error())?, 0)?;
    Some(walk.commands)
}

fn parser() -> Parser {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).expect("the grammar fits the library");
    parser
}

pub(super) fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.children(&mut node.walk()).collect()
}

#[derive(Default)]
struct Walk<'a> {
    script: &'a str,
    commands: Vec<Command>,
    connector: Connector,
    hides_status: bool,
    depth: usize,
}

impl Walk<'_> {
    fn visit(&mut self, node: Node<'_>, level: usize) -> Option<()> {
        match node.kind() {
            _ if level > DEEPEST => return None,
            "&&" => self.connector = Connector::And,
            "||" => self.connector = Connector::Or,
            "|" | "|&" => self.connector = Connector::Pipe,
            "&" => self.commands.last_mut()?.hides_status = true,
            "command" => self.command(node, level)?,
            "test_command" => self.begin().words = vec!["test".into()],
            "file_redirect" => self.redirect(node),
            "heredoc_redirect" => self.here_document(node, level)?,
            "herestring_redirect" => {
                let (text, expands) = self.word(node.named_child(0)?);
                self.commands.last_mut()?.input = Some(Input { text: text + "\n", expands });
            }
            "program"
            | "list"
            | "pipeline"
            | "redirected_statement"
            | "compound_statement"
            | "do_group"
            | "else_clause"
            | "elif_clause"
            | "case_item" => self.inside(node, level)?,
            "subshell" => {
                self.depth += 1;
                self.inside(node, level)?;
                self.depth -= 1;
            }
            "for_statement"
            | "c_style_for_statement"
            | "while_statement"
            | "if_statement"
            | "case_statement"
            | "negated_command" => {
                let hid_status = std::mem::replace(&mut self.hides_status, true);
                self.inside(node, level)?;
                self.hides_status = hid_status;
            }
            "declaration_command" | "variable_assignment" | "unset_command" => {
                self.begin().words = vec!["export".into()];
            }
            _ => {}
        }
        Some(())
    }

    fn inside(&mut self, node: Node<'_>, level: usize) -> Option<()> {
        children(node).into_iter().try_for_each(|child| self.visit(child, level + 1))
    }

    fn begin(&mut self) -> &mut Command {
        let (connector, hides_status, depth) =
            (std::mem::take(&mut self.connector), self.hides_status, self.depth);
        self.commands.push_mut(Command { connector, hides_status, depth, ..Command::default() })
    }

    fn command(&mut self, node: Node<'_>, level: usize) -> Option<()> {
        self.begin();
        for child in children(node) {
            match child.kind() {
                "variable_assignment" | "comment" => {}
                "file_redirect" | "herestring_redirect" => self.visit(child, level + 1)?,
                _ => self.add_word(child),
            }
        }
        Some(())
    }

    fn add_word(&mut self, node: Node<'_>) {
        let (word, expands) = self.word(node);
        if let Some(command) = self.commands.last_mut() {
            command.words.push(word);
            command.expands |= expands;
        }
    }

    /// The grammar attaches a redirection to a whole list, but the shell applies it to the last
    /// command.
    fn redirect(&mut self, node: Node<'_>) {
        let parts = children(node);
        let operator = parts.iter().find(|part| !part.is_named()).map_or("", Node::kind);
        let descriptor = node.child_by_field_name("descriptor").map_or("1", |it| self.text(it));
        let is_output = descriptor == "1" && matches!(operator, ">" | ">>" | ">|" | "&>" | "&>>");
        let targets: Vec<Node<'_>> =
            node.children_by_field_name("destination", &mut node.walk()).collect();
        let Some((&target, arguments)) = targets.split_first() else { return };
        arguments.iter().for_each(|&argument| self.add_word(argument));
        let path = self.word(target).0;
        if let Some(command) = self.commands.last_mut().filter(|_| is_output) {
            command.output = Some(Output { path, appends: operator.ends_with(">>") });
        }
    }

    /// The rest of the opening line, such as `| python` or `> file`, lies inside this node.
    fn here_document(&mut self, node: Node<'_>, level: usize) -> Option<()> {
        let parts = children(node);
        let part = |kind: &str| parts.iter().find(|part| part.kind() == kind).copied();
        let is_quoted = self.text(part("heredoc_start")?).contains(['\'', '"', '\\']);
        // The body's node leaves out the indentation of its first line.
        let line_start = |at: usize| self.script[..at].rfind('\n').map_or(0, |end| end + 1);
        let end = line_start(part("heredoc_end")?.start_byte());
        let start = part("heredoc_body").map_or(end, |body| {
            let before = &self.script[..body.start_byte()];
            let opening_end = before.trim_end().len();
            before[opening_end..].find('\n').map_or(before.len(), |at| opening_end + at + 1)
        });
        let mut text = self.script.get(start..end).unwrap_or_default().to_owned();
        if part("<<-").is_some() {
            text = text.split_inclusive('\n').map(|line| line.trim_start_matches('\t')).collect();
        }
        let expands = !is_quoted && text.contains(['$', '`', '\\']);
        self.commands.last_mut()?.input = Some(Input { text, expands });
        for part in parts {
            match part.kind() {
                "word" | "string" | "raw_string" | "concatenation" => self.add_word(part),
                _ => self.visit(part, level + 1)?,
            }
        }
        Some(())
    }

    fn text(&self, node: Node<'_>) -> &str {
        self.script.get(node.byte_range()).unwrap_or_default()
    }

    /// A word's value, and whether it holds an expansion.
    fn word(&self, node: Node<'_>) -> (String, bool) {
        let text = self.text(node);
        let inner = || text.get(1..text.len().saturating_sub(1)).unwrap_or_default();
        match node.kind() {
            "word" | "number" => (unescaped(text, |_| true), false),
            "raw_string" => (inner().to_owned(), false),
            "string" => {
                let expands =
                    children(node).iter().any(|it| it.is_named() && it.kind() != "string_content");
                (unescaped(inner(), |it| "$`\"\\\n".contains(it)), expands)
            }
            "command_name" | "concatenation" => {
                let parts = children(node).into_iter().map(|part| self.word(part));
                parts.fold((String::new(), false), |all, part| (all.0 + &part.0, all.1 || part.1))
            }
            _ => (text.to_owned(), true),
        }
    }
}

/// `text` without the backslashes that stand before a special character.
fn unescaped(text: &str, is_special: impl Fn(char) -> bool) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match characters.next_if(|&next| character == '\\' && is_special(next)) {
            Some('\n') => {}
            escaped => plain.push(escaped.unwrap_or(character)),
        }
    }
    plain
}
