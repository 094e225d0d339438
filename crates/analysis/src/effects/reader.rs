//! Reads a run's calls in order, using what earlier calls showed about its folder and files.

use std::collections::BTreeMap;

use foldhash::HashMap;
use loopscope_trace::effect::{Change, CheckResult, Edit, Effect};
use loopscope_trace::{Body, Event, RunHeader, ToolCall, json};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::answer::{AnswerStatus, ToolAnswer};
use super::builder::EffectBuilder;
use super::novelty::Novelty;
use super::paths::file_name;
use super::plan::{Intent, Operation};
use super::tools::{self, METADATA_ARGS, ToolKind};
use super::workspace::Workspace;
use super::{CallReading, code_mode, commands, has_content, written};
use crate::text::fingerprint::{self, hash, mix};
use crate::text::patterns::patterns;
use crate::text::said;
use crate::text::wording::{is_among, shortened};

patterns! {
    PENDING = r"(?i)\b(pending|running|queued|in[\ _-]progress|processing|waiting|not\ (yet\ )?ready
        |starting|building|provisioning)\b|处理中|进行中|排队|等待中|运行中";
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct EffectReader {
    /// The kinds of the tools met so far, and of those that the user named.
    kinds: HashMap<String, ToolKind>,
    workspace: Workspace,
    novelty: Novelty,
    /// Whether the agent starts every command in the working folder, whatever its tool is called.
    has_fresh_shells: bool,
}

/// One call of a real tool. Code mode has several in one call.
struct PlannedCall {
    operations: Vec<Operation>,
    /// Its command line, or else its tool and arguments.
    subject: String,
    name: String,
    hash: u64,
    is_shell: bool,
    /// The folder that its shell ends in, if the next command starts there.
    leaves_in: Option<String>,
}

/// What a call would do, from its tool and arguments alone.
pub(crate) fn effects_of_request(
    tool: &str,
    args: &Value,
    named: &BTreeMap<String, ToolKind>,
) -> Vec<Effect> {
    let call = ToolCall { tool: tool.into(), args: args.clone(), ..ToolCall::default() };
    EffectReader::new(&RunHeader::default(), named).read_call(&call).effects
}

impl EffectReader {
    pub fn new(header: &RunHeader, named: &BTreeMap<String, ToolKind>) -> Self {
        let root = header.environment.as_ref().and_then(|it| it["cwd"].as_str());
        let kinds = named.iter().map(|(tool, &kind)| (tool.clone(), kind)).collect();
        let has_fresh_shells =
            header.environment.as_ref().is_some_and(|it| it["fresh_shells"] == true);
        Self { kinds, workspace: Workspace::at(root), has_fresh_shells, ..Self::default() }
    }

    pub fn root(&self) -> Option<&str> {
        self.workspace.folders.root.as_deref()
    }

    /// `previous` is the event before `event`, which may have written a command as text.
    pub fn read(&mut self, previous: Option<&Event>, event: &Event) -> Option<CallReading> {
        let call = match &event.body {
            Body::ToolCall(call) => return has_content(call).then(|| self.read_call(call)),
            Body::Message(message) => {
                let (output, intent) = (message.payload.as_str()?, message.intent.as_deref());
                let reply = || previous.filter(|it| !it.is_from_user()).and_then(said);
                match intent {
                    Some("execution_result") => written::call_in(&reply()?, output)?,
                    _ if super::is_framed(output) => written::call_in(&reply()?, output)?,
                    _ => return None,
                }
            }
            _ => return None,
        };
        let reading = self.read_call(&call);
        Some(CallReading { written: Some(call), ..reading })
    }

    fn read_call(&mut self, call: &ToolCall) -> CallReading {
        let (args, answer) = (json::unwrapped(&call.args), ToolAnswer::of(call));
        let script = args.as_str().or(args["input"].as_str()).filter(|_| call.tool == "exec");
        let inner =
            script.filter(|it| it.contains("tools.")).map(code_mode::calls).unwrap_or_default();
        let mut requests: Vec<PlannedCall> = match inner.as_slice() {
            [] => vec![self.request(&call.tool, &args)],
            calls => calls.iter().map(|(tool, args)| self.request(tool, args)).collect(),
        };
        let names: Vec<&str> = requests.iter().take(3).map(|it| it.name.as_str()).collect();
        let mut reading = CallReading {
            name: names.join(", "),
            is_shell: requests.iter().any(|it| it.is_shell),
            ..CallReading::default()
        };
        reading.exchange.call = requests.iter().fold(0, |sum, request| mix(sum, request.hash));
        let answer = if inner.is_empty() {
            self.add_effects(&mut requests[0], &answer, &mut reading);
            answer
        } else {
            self.add_script_effects(&mut requests, answer, &mut reading)
        };
        let operations = requests.iter().flat_map(|request| &request.operations);
        let main =
            operations.rev().max_by_key(|it| !matches!(it.intent, Intent::Read(_) | Intent::Wait));
        reading.program = main.map_or(&call.tool, |operation| &operation.program).clone();
        // The arguments of an edit of the open file make a poor name, so use the file and the line.
        if let [Effect::Edit(Edit { path: Some(path), change: Change::Lines { first, .. }, .. })] =
            &reading.effects[..]
        {
            reading.name = format!("{}({}:{first})", reading.program, file_name(path));
        }
        if !call.effects.is_empty() {
            declare(call, &mut reading);
        } else if reading.effects.is_empty() {
            reading.effects.push(Effect::Unknown);
        }
        let is_pending = answer.text.len() < 600
            && reading.shows == super::Shows::Nothing
            && PENDING.is_match(&answer.text);
        reading.is_poll =
            !reading.failed && (reading.effects.contains(&Effect::Wait) || is_pending);
        let code =
            reading.scripts.iter().fold(0, |sum, path| mix(sum, hash(self.workspace.script(path))));
        self.novelty.grade(&mut reading, &answer, code);
        reading.effects.iter().for_each(|effect| self.workspace.note(effect, reading.failed));
        reading
    }

    fn request(&mut self, tool: &str, args: &Value) -> PlannedCall {
        let kind = match self.kinds.get(tool) {
            Some(&kind) => kind,
            None => *self.kinds.entry(tool.to_owned()).or_insert(ToolKind::of(tool)),
        };
        // SWE-agent's logs name a command's tool after its first word.
        let is_command =
            args["command"].as_str().is_some_and(|it| it.split_whitespace().next() == Some(tool));
        let script = (kind == ToolKind::Shell || is_command).then(|| tools::script(args)).flatten();
        let mut folders = self.workspace.folders.clone();
        if let Some(script) = script {
            let given = tools::field(args, "workdir cwd dir_path directory");
            given.into_iter().for_each(|folder| folders.enter(folder));
            let is_comment =
                |line: &&str| line.trim_start().starts_with('#') || line.trim().is_empty();
            let command = script.lines().skip_while(is_comment).collect::<Vec<_>>().join("\n");
            let hash = hash((command.trim(), &folders.current));
            let operations = commands::plan(&script, &mut folders);
            // These tools run each command in a new shell, so a `cd` does not last.
            let is_fresh = given.is_some()
                || self.has_fresh_shells
                || is_among(
                    tool,
                    "exec_command shell shell_command local_shell run_shell_command run",
                );
            self.workspace.folders.root = folders.root;
            let opening = command.split_inclusive('\n').next().filter(|line| line.contains("<<"));
            let name =
                format!("`{}`", shortened(&opening.unwrap_or(&command).replace("\\\n", " "), 70));
            let leaves_in = Some(folders.current).filter(|_| !is_fresh);
            return PlannedCall {
                operations,
                subject: shortened(&command, 300),
                name,
                hash,
                is_shell: true,
                leaves_in,
            };
        }
        let resolved = |mut intent: Intent| {
            intent.resolve(&folders);
            intent.alone(tool)
        };
        let operations = tools::intents(kind, tool, args).into_iter().map(resolved).collect();
        let has_metadata = matches!(
            kind,
            ToolKind::Read
                | ToolKind::Edit
                | ToolKind::Tests
                | ToolKind::Check
                | ToolKind::Code
                | ToolKind::Wait
        );
        let mut args = std::borrow::Cow::Borrowed(args);
        let is_metadata = |key: &String| is_among(key, METADATA_ARGS);
        if has_metadata && args.as_object().is_some_and(|it| it.keys().any(is_metadata)) {
            args.to_mut()
                .as_object_mut()
                .into_iter()
                .for_each(|it| it.retain(|key, _| !is_metadata(key)));
        }
        // The same edit in another open file is a different call.
        let file = self.workspace.open_file.as_ref().filter(|_| kind == ToolKind::Edit);
        let subject = if kind == ToolKind::Edit { String::new() } else { subject(tool, &args) };
        let hash = hash((tool, fingerprint::exact(&args), file));
        PlannedCall {
            operations,
            subject,
            name: tools::call_name(tool, &args),
            hash,
            is_shell: false,
            leaves_in: None,
        }
    }

    fn add_effects(
        &mut self,
        request: &mut PlannedCall,
        answer: &ToolAnswer<'_>,
        reading: &mut CallReading,
    ) {
        let workspace = &mut self.workspace;
        if let [Operation { intent: Intent::Follow(job), .. }] = request.operations.as_slice() {
            // A check that was started in the background has its result here.
            let started = (answer.job.is_none()).then(|| workspace.jobs.remove(job)).flatten();
            let checks = started
                .into_iter()
                .flatten()
                .filter(|it| matches!(it.intent, Intent::Check { .. }));
            request.operations.splice(0..0, checks.collect::<Vec<_>>());
            request.operations.iter_mut().rev().take(1).for_each(|it| it.sets_status = false);
            request.is_shell = answer.exit_code.is_some();
        } else if let Some(job) = &answer.job {
            workspace.jobs.insert(job.clone(), request.operations.clone());
        }
        if let Some(folder) = &answer.folder {
            workspace.folders.enter(folder);
        } else if let Some(folder) = request.leaves_in.take() {
            let stays = !answer.is_fresh_shell
                && !matches!(answer.status, AnswerStatus::Refused)
                && !answer.text.contains("cd: ");
            workspace.folders.current =
                if stays { folder } else { std::mem::take(&mut workspace.folders.current) };
        }
        if let Some(file) = &answer.open_file {
            workspace.open_file = Some(workspace.folders.resolve(file));
        } else if let Some(file) =
            answer.text.strip_prefix("[File: ").and_then(|it| it.split(" (").next())
        {
            workspace.open_file = Some(workspace.folders.resolve(file));
        }
        let PlannedCall { operations, subject, is_shell, .. } = &*request;
        EffectBuilder { operations, answer, workspace, subject, is_shell: *is_shell }
            .add_to(reading);
    }

    /// Returns the commands' output without the ids and times that are printed beside it.
    fn add_script_effects<'a>(
        &mut self,
        requests: &mut [PlannedCall],
        whole: ToolAnswer<'a>,
        reading: &mut CallReading,
    ) -> ToolAnswer<'a> {
        let results = whole.commands();
        let has_result = |it: &PlannedCall| {
            it.is_shell || it.operations.iter().any(|it| matches!(it.intent, Intent::Follow(_)))
        };
        let is_paired = results.len() == requests.iter().filter(|it| has_result(it)).count();
        let texts: Vec<&str> = results.iter().map(|result| &*result.text).collect();
        let text = if texts.is_empty() { whole.text.clone() } else { texts.join("\n").into() };
        // A script succeeds whatever the statuses of its commands.
        let status =
            if whole.status == AnswerStatus::Ok { AnswerStatus::Unreported } else { whole.status };
        let merged = ToolAnswer { text, status, data: None, ..whole.clone() };
        let mut results = results.iter().filter(|_| is_paired);
        for request in requests.iter_mut() {
            let own = has_result(request).then(|| results.next()).flatten();
            let unprinted = ToolAnswer { text: "".into(), ..merged.clone() };
            let is_silent = !has_result(request)
                && is_paired
                && !texts.is_empty()
                && status == AnswerStatus::Unreported;
            self.add_effects(
                request,
                own.unwrap_or(if is_silent { &unprinted } else { &merged }),
                reading,
            );
        }
        // The script may print anything, so it does not show a file as it is.
        reading.shows = super::Shows::Nothing;
        merged
    }
}

/// A tool with its arguments, as the subject of a read or the key of a call.
pub(crate) fn subject(tool: &str, args: &Value) -> String {
    shortened(&format!("{tool}({})", json::canonical(args)), 300)
}

/// Replaces the inferred effects with those that the trace declares. The call then counts as failed
/// only if its error or those effects say so.
fn declare(call: &ToolCall, reading: &mut CallReading) {
    let failed = call.failed()
        || call.effects.iter().any(|effect| match effect {
            Effect::Edit(edit) => edit.took == Some(false),
            Effect::Act(act) => act.took == Some(false),
            Effect::Check(check) => {
                matches!(check.result, CheckResult::Failed | CheckResult::CouldNotRun)
            }
            _ => false,
        });
    let mut effects = call.effects.clone();
    for effect in &mut effects {
        let (name, took) = match effect {
            Effect::Read(read) => (Some(&mut read.subject), None),
            Effect::Check(check) => (Some(&mut check.command), None),
            Effect::Act(act) => (Some(&mut act.what), Some(&mut act.took)),
            Effect::Edit(edit) => (None, Some(&mut edit.took)),
            _ => (None, None),
        };
        name.into_iter()
            .filter(|name| name.is_empty())
            .for_each(|name| name.push_str(&reading.name));
        took.into_iter().for_each(|took| *took = took.or(call.answer().map(|_| !call.failed())));
    }
    let CallReading { name, program, exchange, error, .. } = std::mem::take(reading);
    let error = error.filter(|_| failed);
    *reading =
        CallReading { name, program, exchange, effects, failed, error, ..CallReading::default() };
}
