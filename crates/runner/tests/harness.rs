//! Runs, forks and resumes loops.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use loopscope_analysis::{Analysis, PriceBook, Settings};
use loopscope_models::Providers;
use loopscope_replay::{
    Answer, Ending, ExecutionContext, ForkError, ForkPlan, Host, HostError, Journal, Overlay,
    Parent, Partial, Question, Resources, RunStart, Workspaces, plan,
};
use loopscope_runner::{Loop, LoopExecutor, resumed};
use loopscope_trace::{Event, Line, RunHeader};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

#[derive(Default)]
pub struct Person {
    answers: Mutex<VecDeque<String>>,
    questions: Mutex<Vec<String>>,
    events: Mutex<Vec<Event>>,
    /// The save, counted from 1, that fails as if the process had died before it.
    dies_at: Option<usize>,
    saves: Mutex<usize>,
    cancellation: CancellationToken,
}

impl Person {
    pub fn saying(answers: &[&str]) -> Self {
        Self {
            answers: Mutex::new(answers.iter().map(|&it| it.into()).collect()),
            ..Self::default()
        }
    }

    pub fn dying_at(self, save: usize) -> Self {
        Self { dies_at: Some(save), ..self }
    }
}

impl Host for Person {
    fn save<'a>(
        &'a self,
        _: &'a RunHeader,
        from: usize,
        events: &'a [Event],
    ) -> BoxFuture<'a, Result<(), HostError>> {
        let mut saves = self.saves.lock().unwrap();
        *saves += 1;
        let is_dead = self.dies_at.is_some_and(|save| *saves >= save);
        if !is_dead {
            self.events.lock().unwrap().splice(from.., events.iter().cloned());
        }
        std::future::ready(if is_dead { Err(HostError("died".into())) } else { Ok(()) }).boxed()
    }

    fn show(&self, _: Option<Partial>) {}

    fn ask(&self, question: Question, _: bool) -> BoxFuture<'_, Result<Option<Answer>, HostError>> {
        self.questions.lock().unwrap().push(question.text);
        let answer = self.answers.lock().unwrap().pop_front().map(|text| Answer::Text { text });
        std::future::ready(Ok(answer)).boxed()
    }

    fn cancellation(&self) -> &CancellationToken {
        &self.cancellation
    }
}

#[derive(Clone)]
pub struct Ran {
    home: Arc<TempDir>,
    folder: PathBuf,
    pub header: RunHeader,
    pub events: Vec<Event>,
    pub questions: Vec<String>,
    /// `None` if it died.
    pub ending: Option<Ending>,
}

/// A folder for a loop file and what it names.
pub struct Project(Arc<TempDir>);

impl Project {
    pub fn new(text: &str) -> Self {
        Self(Arc::new(TempDir::new().unwrap())).with("loop.toml", text)
    }

    pub fn with(self, name: &str, content: &str) -> Self {
        let path = self.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
        self
    }

    pub fn path(&self) -> PathBuf {
        self.0.path().join("project")
    }

    pub async fn run(&self, id: &str, guards: Value, person: Person) -> Ran {
        let source = Loop::read(&self.path().join("loop.toml"), &Default::default())
            .unwrap_or_else(|it| panic!("{it}: {}", it.hint()));
        let guards = guards.as_object().cloned().unwrap_or_default();
        let header = source
            .with(&Overlay { guards, ..Overlay::default() })
            .unwrap()
            .begin(id, &self.path(), None, &workspaces(self.0.path()), &Default::default())
            .unwrap();
        execute(self.0.clone(), new_folder(self.0.path()), header, Vec::new(), person).await
    }
}

pub async fn run(text: &str) -> Ran {
    run_with(text, json!({})).await
}

pub async fn run_with(text: &str, guards: Value) -> Ran {
    Project::new(text).run("test", guards, Person::default()).await
}

pub async fn run_answering(text: &str, answers: &[&str]) -> Ran {
    Project::new(text).run("test", json!({}), Person::saying(answers)).await
}

/// A script whose replies come in order, each written as the fields of a reply.
pub fn in_order(name: &str, replies: &[&str]) -> String {
    let rule = |(index, reply): (usize, &&str)| {
        let (words, calls) = match reply.strip_prefix("say ") {
            Some(words) => (words, String::new()),
            None => ("", format!("calls = [{reply}]")),
        };
        format!(
            "[[scripts.{name}.replies]]\nunseen = '<{name} {index}>'\nsay = '''{words} <{name} {index}>'''\n{calls}\n"
        )
    };
    replies.iter().enumerate().map(rule).collect()
}

pub fn call(tool: &str, args: &str) -> String {
    format!("{{ tool = \"{tool}\", args = {{ {args} }} }}")
}

pub fn agent(name: &str, fields: &str) -> String {
    format!("[[agents]]\nname = \"{name}\"\nmodel = \"scripted/{name}\"\n{fields}\n")
}

fn new_folder(home: &Path) -> PathBuf {
    TempDir::new_in(home).unwrap().keep()
}

fn workspaces(home: &Path) -> Workspaces {
    Workspaces::new(home.join("data/workspaces"))
}

fn providers() -> Providers {
    Providers::new(|_| None, &Default::default())
}

async fn execute(
    home: Arc<TempDir>,
    folder: PathBuf,
    header: RunHeader,
    events: Vec<Event>,
    person: Person,
) -> Ran {
    let person = Arc::new(person);
    person.events.lock().unwrap().clone_from(&events);
    let start = RunStart { header: header.clone(), events, ..RunStart::default() };
    let mut journal = Journal::new("run", person.clone(), start);
    let execution_context = ExecutionContext {
        providers: providers(),
        redactor: Default::default(),
        workspaces: workspaces(home.path()),
        scratch: folder.clone(),
        io: Default::default(),
        read_spans: |_| Vec::new(),
    };
    let project = home.path().join("project");
    let ending = Loop::run(&mut journal, &execution_context, Some(&project)).boxed().await.ok();
    let (events, questions) =
        (person.events.lock().unwrap().clone(), person.questions.lock().unwrap().clone());
    for event in &events {
        // The store keeps events as JSON, so a mark on the wrong type of event would be lost.
        let stored = Line::parse(json!(event)).unwrap().event.unwrap();
        assert_eq!((stored.marks, stored.extra), (event.marks.clone(), Default::default()));
    }
    Ran { home, folder, header, events, questions, ending }
}

impl Ran {
    pub fn analysis(&self) -> Analysis {
        Analysis::new(&self.header, &self.events, &Settings::default(), &PriceBook::default())
    }

    pub fn plan(&self, request: Value, is_foreign: bool) -> Result<ForkPlan, ForkError> {
        let source = Loop::of(&self.header)?;
        let parent = Parent {
            id: "parent",
            name: "parent",
            header: &self.header,
            spec: &source.run_spec().clone(),
            events: &self.events,
            analysis: &self.analysis(),
            settings: &Settings::default(),
        };
        let (request, workspaces) =
            (serde_json::from_value(request).unwrap(), workspaces(self.home.path()));
        let folder = (!is_foreign).then(|| self.home.path().join("project"));
        let resources =
            Resources { providers: providers(), prices: PriceBook::default(), workspaces };
        plan(&parent, &request, Box::new(LoopExecutor { source, folder }), resources)
    }

    pub async fn fork(&self, request: Value) -> Ran {
        let fork = self.plan(request, false).unwrap();
        assert_eq!(fork.preview.blockers, []);
        execute(
            self.home.clone(),
            new_folder(self.home.path()),
            fork.start.header,
            fork.start.events,
            Person::default(),
        )
        .await
    }

    pub async fn resume(&self, person: Person) -> Ran {
        execute(
            self.home.clone(),
            self.folder.clone(),
            self.header.clone(),
            resumed(&self.events),
            person,
        )
        .await
    }

    pub fn of_type(&self, kind: &str) -> Vec<Value> {
        self.events.iter().filter(|event| event.body.kind() == kind).map(|it| json!(it)).collect()
    }

    pub fn end(&self) -> Value {
        self.of_type("end").pop().unwrap_or_else(|| panic!("no end: {:?}", self.ending))
    }

    pub fn rounds(&self) -> usize {
        self.analysis().rounds().len()
    }

    /// The state at the last snapshot.
    pub fn state(&self) -> Value {
        self.of_type("snapshot").pop().unwrap()["state"].take()
    }

    /// The calls of `tool`, each as its error's kind or as `ok`.
    pub fn outcomes(&self, tool: &str) -> Vec<String> {
        let calls = self.of_type("tool_call").into_iter().filter(|call| call["tool"] == tool);
        calls.map(|call| call["error_kind"].as_str().unwrap_or("ok").into()).collect()
    }

    /// The text of each request that `agent` made.
    pub fn prompts(&self, agent: &str) -> Vec<String> {
        let calls = self.events.iter().filter(|event| event.agent.as_deref() == Some(agent));
        let text = |call: &loopscope_trace::ModelCall| {
            call.input.messages().iter().map(|it| it.text()).collect::<Vec<_>>().join("\n")
        };
        calls.filter_map(Event::model_call).map(text).collect()
    }

    pub fn last_prompt(&self, agent: &str) -> String {
        self.prompts(agent).pop().unwrap()
    }

    /// Who called a model, as `round:agent`, without immediate repeats.
    pub fn turns(&self) -> String {
        let turn = |call: &Value| format!("{}:{}", call["round"], call["agent"].as_str().unwrap());
        let mut turns: Vec<String> = self.of_type("model_call").iter().map(turn).collect();
        turns.dedup();
        turns.join(" ")
    }

    pub fn file(&self, path: &str) -> Option<String> {
        std::fs::read_to_string(self.folder.join("workspace").join(path)).ok()
    }

    pub fn story(&self) -> Vec<Value> {
        self.events.iter().map(|event| timeless(json!(event))).collect()
    }
}

/// An event without what differs between two runs that do the same.
pub fn timeless(mut event: Value) -> Value {
    let fields = event.as_object_mut().unwrap();
    fields.retain(|name, _| !["time", "duration_ms", "origin"].contains(&name.as_str()));
    event
}

#[track_caller]
pub fn assert_same_story(one: &[Value], other: &[Value], context: &str) {
    for (one, other) in one.iter().zip(other) {
        assert_eq!(one, other, "{context}");
    }
    assert_eq!(one.len(), other.len(), "{context}");
}
