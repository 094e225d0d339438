//! Turns a shell script into operations, allowing for its pipes, `&&` chains and `cd`s.

mod edits;
mod invocation;
mod programs;

use loopscope_trace::effect::Change;

use self::invocation::Invocation;
use super::paths::Folders;
use super::plan::{Intent, Lookup, Operation, Shows};
use super::shell::{self, Command, Connector};
use crate::text::patterns::patterns;
use crate::text::wording::is_among;

/// How many levels of nested `bash -c` are read.
const DEEPEST_SHELL: usize = 3;

patterns! {
    SWE_AGENT_EDIT = r"(?s)\Aedit\ (\d+):(\d+)\ *\n(.*?)(?:end_of_edit)?\s*\z";
}

/// The operations of `script`, with paths resolved. `folders` is left where the script ends.
pub(super) fn plan(script: &str, folders: &mut Folders) -> Vec<Operation> {
    if let Some([first, last, content]) = SWE_AGENT_EDIT.captures(script).map(|it| it.extract().1) {
        let [first, last] = [first, last].map(|line| line.parse::<usize>().unwrap_or(0));
        return vec![Intent::EditOpenFile(lines(first, last, content)).alone("edit")];
    }
    plan_nested(script, folders, 0)
}

/// The change that replaces lines `first` to `last` with `content`.
pub(super) fn lines(first: usize, last: usize, content: &str) -> Change {
    let content = content.lines().flat_map(|line| [line, "\n"]).collect();
    Change::Lines { first, removed: last.saturating_add(1).saturating_sub(first), content }
}

fn plan_nested(script: &str, folders: &mut Folders, nesting: usize) -> Vec<Operation> {
    let Some(commands) = shell::parse(script).filter(|_| nesting <= DEEPEST_SHELL) else {
        return vec![Intent::Unknown.alone("bash")];
    };
    let mut operations: Vec<Operation> = Vec::new();
    let mut outer_folders: Vec<String> = Vec::new();
    // Only `&&` joins the pipelines from here on, so an exit status of 0 means that all of them
    // succeeded.
    let ends_chain = |it: &Command| matches!(it.connector, Connector::Sequence | Connector::Or);
    let chain = commands.iter().rposition(ends_chain).unwrap_or(0);
    for (at, command) in commands.iter().enumerate() {
        if let Some(outer) = outer_folders.drain(command.depth.min(outer_folders.len())..).next() {
            folders.current = outer;
        }
        outer_folders.resize(command.depth, folders.current.clone());
        let feeder = at
            .checked_sub(1)
            .map(|at| &commands[at])
            .filter(|_| command.connector == Connector::Pipe);
        let is_piped = commands.get(at + 1).is_some_and(|next| next.connector == Connector::Pipe);
        let sets_status =
            at >= chain && !is_piped && !command.hides_status && command.connector != Connector::Or;
        let invocation = Invocation::new(command, feeder);
        if let Some(inner) = invocation.inner_script() {
            let inner = plan_nested(inner, &mut folders.clone(), nesting + 1).into_iter();
            operations.extend(
                inner.map(|it| Operation { sets_status: sets_status && it.sets_status, ..it }),
            );
            continue;
        }
        if is_among(invocation.program, "cd pushd") {
            invocation.operands().next().into_iter().for_each(|folder| folders.enter(folder));
        }
        let is_conditional =
            command.hides_status || matches!(command.connector, Connector::And | Connector::Or);
        for mut intent in invocation.intents() {
            intent.resolve(folders);
            // A filter only narrows what the command before it shows.
            if let (Intent::Read(filter), Some(_)) = (&intent, feeder) {
                if let Some(Intent::Read(source)) = operations.last_mut().map(|it| &mut it.intent) {
                    source.narrow(filter, invocation.program);
                }
                let hides = !is_among(invocation.program, "cat head tail");
                operations.last_mut().into_iter().for_each(|source| source.is_filtered |= hides);
                continue;
            }
            operations.push(Operation {
                intent,
                program: invocation.program.into(),
                sets_status,
                is_conditional,
                is_filtered: false,
            });
        }
    }
    if let Some(outer) = outer_folders.into_iter().next() {
        folders.current = outer;
    }
    operations
}

impl Intent {
    pub fn resolve(&mut self, folders: &Folders) {
        let paths = match self {
            Self::Read(lookup) => lookup.paths.iter_mut().collect(),
            Self::Edit { path: Some(path), change: Change::Copy { from } } => vec![path, from],
            Self::Edit { path: Some(path), .. } | Self::Create { path, .. } => vec![path],
            Self::Run { script, operands, .. } => script.iter_mut().chain(operands).collect(),
            _ => Vec::new(),
        };
        paths.into_iter().for_each(|path| *path = folders.resolve(path));
        // An edit of the root folder, such as `black .`, counts as an edit of unnamed files.
        if let Self::Edit { path, .. } = self {
            path.take_if(|path| path.is_empty());
        }
    }
}

impl Lookup {
    fn narrow(&mut self, filter: &Self, program: &str) {
        self.is_predicate |= filter.is_predicate;
        self.query = self.query.take().or(filter.query.clone());
        self.shows = match self.shows {
            Shows::WHOLE_FILE => filter.shows,
            _ if program == "cat" => self.shows,
            _ => Shows::Nothing,
        };
    }
}
