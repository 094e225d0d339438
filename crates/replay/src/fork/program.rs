//! Forks of a program, which runs again behind the recorder. A LangGraph graph is one too.

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use loopscope_analysis::{Edit, RunSpec};
use loopscope_trace::{Event, RunHeader};

use super::folder::ForkFolder;
use super::{
    Caveat, CaveatKind, Description, Executor, FolderChoice, Fork, ForkError, ForkKind,
    ForkRequest, GraphEntry, Parent, Recording, Replay, replay, unseen,
};
use crate::recorder::{Launch, graph_program, run_program};
use crate::{Ending, ExecutionContext, Flow, Journal, Overlay, Program};

const UNSAVED: &str = "the program's folder was not saved; fork with today's copy (--today) or in \
    the folder itself (--in-place)";

pub enum ProgramExecutor {
    /// It starts again, and gets the recorded replies up to the fork point.
    Recorded(Program),
    /// It resumes from the last checkpoint that the fork keeps.
    Graph(GraphEntry),
}

impl ProgramExecutor {
    fn program(&self, fork: &Fork) -> Result<Program, ForkError> {
        match self {
            Self::Recorded(program) => Ok(program.clone()),
            Self::Graph(graph) => graph_program(graph, &fork.recording),
        }
    }
}

impl Executor for ProgramExecutor {
    fn kind(&self) -> ForkKind {
        match self {
            Self::Recorded(_) => ForkKind::Program,
            Self::Graph(_) => ForkKind::Checkpoint,
        }
    }

    /// The fork may have to start from an earlier model call than was asked.
    fn cut(&self, parent: &Parent<'_>, request: &ForkRequest) -> Result<Recording, ForkError> {
        let recording = Recording::cut(parent, request.at, request.at_event.as_deref())?;
        let (events, mut kept) = (&recording.events, recording.kept.iter().copied());
        let first_to_redo = match self {
            // A program acts on a reply, so nothing after an edited one can be kept.
            Self::Recorded(_) => kept.find(|&index| {
                let event = &events[index];
                event.model_call().is_some() && request.edits.iter().any(|it| it.event == event.id)
            }),
            // A graph does again all that came after its checkpoint.
            Self::Graph(_) => kept
                .rev()
                .take_while(|&index| events[index].marks.checkpoint.is_none())
                .filter(|&index| recording.is_call(index))
                .last(),
        };
        match first_to_redo {
            Some(call) => Recording::cut(parent, None, Some(&parent.events[call].id)),
            None => Ok(recording),
        }
    }

    fn spec(
        &self,
        parent: &Parent<'_>,
        _: &Recording,
        overlay: &Overlay,
    ) -> Result<RunSpec, ForkError> {
        let mut inherited = parent.spec.clone();
        // An edited reply is in the parent's events. The program makes any other text anew.
        let is_made_anew = |edit: &Edit| {
            let is_edited = |event: &Event| event.id == edit.event && event.model_call().is_none();
            parent.events.iter().any(is_edited)
        };
        inherited.edits.retain(is_made_anew);
        // Consent to an imported check comes with consent to its program, and a graph has none.
        inherited.check.take_if(|_| matches!(self, Self::Graph(_)));
        replay::spec(parent, inherited, overlay)
    }

    fn describe(
        &self,
        parent: &Parent<'_>,
        fork: &Fork,
        header: &mut RunHeader,
    ) -> Result<Description, ForkError> {
        let (program, replay) = (self.program(fork)?, Replay::new(self.kind(), fork, &fork.spec)?);
        let (choice, folder) = (fork.request.folder(), program.folder.display());
        let mut description =
            Description { command: Some(program.shown()), ..replay.describe(parent) };
        let place = match choice {
            FolderChoice::InPlace => format!("in {folder} itself, whose files it can change"),
            FolderChoice::Saved if program.workspace.is_some() => format!(
                "in a copy of {folder} as it was when it was recorded, with today's ignored files and credentials"
            ),
            FolderChoice::Saved | FolderChoice::Today => {
                format!("in a copy of {folder} as it is today")
            }
        };
        let effects = format!(
            "The program runs {place}. Its tools really run, so whatever they do outside that folder will happen again: requests, messages, payments, writes to databases."
        );
        let check = Caveat::of_check(&fork.spec);
        let own = [Caveat::new(CaveatKind::SideEffects, effects)].into_iter().chain(check);
        description.caveats.splice(..0, own);
        if program.is_unsaved && choice == FolderChoice::Saved {
            description.blockers.push(Caveat::new(CaveatKind::Folder, UNSAVED));
        }
        ForkFolder::of_program(fork, &program).describe(&mut description);
        unseen::describe(&replay, &program, parent.own_events(), &mut description);
        let saved = program.workspace.filter(|_| choice == FolderChoice::Saved);
        description.caveats.extend(Caveat::of_changed_files(&fork.resources.workspaces, saved));
        if let Self::Recorded(program) = self {
            program.write_to(header);
        }
        Ok(description)
    }

    fn run<'a>(
        &'a self,
        fork: &'a Fork,
        journal: &'a mut Journal,
        execution_context: &'a ExecutionContext,
    ) -> BoxFuture<'a, Flow<Ending>> {
        let run = async move {
            let (program, replay) =
                (self.program(fork)?, Replay::new(self.kind(), fork, &fork.spec)?);
            let workdir = ForkFolder::of_program(fork, &program).open(execution_context).await?;
            workdir.description().into_iter().for_each(|text| journal.notice("folder", text));
            let launch = Launch::new(&program, &workdir, &execution_context.redactor);
            let ending = run_program(journal, launch, Some(&replay), execution_context).await;
            ForkFolder::close(workdir, journal).await;
            ending
        };
        run.boxed()
    }
}
