//! What a tool is meant to do, by its name: first the known agents' tools, then any other by its
//! verb.

use loopscope_trace::effect::{Change, CheckKind, Replacement};
use loopscope_trace::json;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use ts_rs::TS;

use super::plan::{Intent, Lookup, Shows};
use super::{commands, patches};
use crate::escalations::hands_over;
use crate::text::json_text;
use crate::text::wording::{is_among, name_words, shortened};

/// What kind of tool a name stands for. Users can say this of their own tools.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum ToolKind {
    /// Runs the command line in its arguments.
    Shell,
    /// Runs the code in its arguments.
    Code,
    Read,
    Edit,
    Tests,
    Check,
    /// Has an idempotent effect outside the run's files.
    Act,
    /// Has an outside effect that is repeated by each call, such as a payment.
    Send,
    Note,
    Wait,
    Finish,
    HandOver,
    Unknown,
}

/// Tools by their whole name, in lower case and without separators.
const NAMES: &[(&str, ToolKind)] = &[
    (
        "bash sh shell terminal run exec execute command cmd localshell shellcommand execcommand \
         containerexec runshellcommand executebash runcommand executecommand runterminalcmd \
         runinterminal bashcommand runbash runshell executeshell runcommands",
        ToolKind::Shell,
    ),
    (
        "python pythonrepl pythoninterpreter codeinterpreter codeexecution executecode runcode \
         runpython executepython runipython executeipythoncell",
        ToolKind::Code,
    ),
    (
        "edit multiedit write notebookedit replace insert create applypatch applydiff strreplace \
         strreplaceeditor strreplacebasededittool fileeditor texteditor editor \
         searchandreplace searchreplace insertcontent editnotebook",
        ToolKind::Edit,
    ),
    ("goto scrollup scrolldown browse toolsearch rg", ToolKind::Read),
    (
        "think todowrite writetodos updateplan tasktracker taskcreate taskupdate exitplanmode \
         enterplanmode sequentialthinking todoread updatetodo updatetodolist reportintent createplan \
         updatecurrentstep switchmode planmoderespond actmoderespond",
        ToolKind::Note,
    ),
    (
        "bashoutput taskoutput writestdin readbash writebash readagent await awaitshell",
        ToolKind::Wait,
    ),
    (
        "submit done exit answer finalanswer completetask taskcomplete attemptcompletion submitandexit",
        ToolKind::Finish,
    ),
    (
        "askuserquestion askuser requestuserinput askfollowupquestion askquestion",
        ToolKind::HandOver,
    ),
    // The built-in tools of Google ADK and smolagents.
    ("loadmemory loadartifacts loadwebpage loadmcpresource visitwebpage", ToolKind::Read),
    ("exitloop setmodelresponse", ToolKind::Finish),
    ("userinput getuserchoice adkrequestinput", ToolKind::HandOver),
    // A subagent's own calls say what it did, and a message to a teammate does nothing outside.
    ("task agent spawnagent closeagent invokeagent delegate sendinput", ToolKind::Unknown),
    ("writeagent sessionssend", ToolKind::Unknown),
];

/// Tools by the first verb in their name: `get_order` reads and `update_search_index` acts.
const VERBS: &[(&str, ToolKind)] = &[
    (
        "get read list ls search find view grep glob cat fetch query lookup look show status open \
         describe retrieve check count inspect 查询 搜索 读取 获取",
        ToolKind::Read,
    ),
    ("wait sleep poll", ToolKind::Wait),
    (
        "write edit patch replace update set save delete remove rm cancel apply modify change move \
         rename close assign approve reject enable disable deploy install merge commit push upload \
         return exchange revoke archive 更新 修改 删除 取消",
        ToolKind::Act,
    ),
    (
        "send post book charge pay refund transfer create add insert submit place publish purchase \
         buy issue append withdraw deposit reserve schedule invite notify reply email payment \
         发送 支付 退款 预订 下单",
        ToolKind::Send,
    ),
];

const PATHS: &str = "file_path path absolute_path filename file target_file notebook_path filePath";
const OLD_TEXTS: &str = "old_string old_str old_text old search find oldString oldText";
const NEW_TEXTS: &str = "new_string new_str new_text new replace newString newText";
const CONTENTS: &str = "content contents file_text text";
const QUERIES: &str =
    "query pattern q search_term search_query keyword keywords file_name regex glob_pattern";

/// Arguments that do not change what a call does: explanations, timeouts and output limits.
pub(super) const METADATA_ARGS: &str = "description explanation justification reason reasoning thought \
    summary instruction security_risk timeout timeout_ms yield_time_ms max_output_tokens";

impl ToolKind {
    pub(super) fn of(tool: &str) -> Self {
        // `mcp__github__get_issue` is the tool `get_issue`.
        let words = name_words(tool.rsplit("__").next().unwrap_or(tool));
        let has = |any: &str| words.iter().any(|word| is_among(word, any));
        let whole = words.concat();
        if let Some(&(_, kind)) = NAMES.iter().find(|(names, _)| is_among(&whole, names)) {
            return kind;
        }
        let is_handoff = has("handoff")
            || whole.starts_with("transferto") && !has("account wallet bank savings");
        let starts =
            |word: &str, verb: &str| word == verb || !verb.is_ascii() && word.starts_with(verb);
        let by_verb = words.iter().find_map(|word| {
            VERBS
                .iter()
                .find(|(verbs, _)| verbs.split_ascii_whitespace().any(|it| starts(word, it)))
        });
        match by_verb.map(|it| it.1) {
            _ if hands_over(tool) || is_handoff => Self::HandOver,
            // Pydantic AI's output tool, which is followed by the output's type if there are several.
            _ if whole.starts_with("finalresult") => Self::Finish,
            None if has("finish terminate") => Self::Finish,
            None if has("test tests pytest") => Self::Tests,
            None if has("checks verify validate lint typecheck compile") => Self::Check,
            Some(Self::Read) if whole == "check" => Self::Check,
            Some(Self::Act | Self::Send) if has("file files") && !has("upload send post") => {
                Self::Edit
            }
            kind => kind.unwrap_or(Self::Unknown),
        }
    }
}

pub(super) fn field<'a>(args: &'a Value, names: &str) -> Option<&'a str> {
    names.split_ascii_whitespace().find_map(|name| args.get(name)?.as_str())
}

/// The script that a shell tool was given. Codex gives it as a list of words.
pub(super) fn script(args: &Value) -> Option<String> {
    let keys = ["command", "cmd", "script", "keystrokes", "commands"];
    let given = keys.iter().find_map(|key| args.get(key).or(args["action"].get(key)));
    let words: Vec<&str> = match given.unwrap_or(args) {
        Value::String(script) => return Some(script.clone()),
        Value::Array(words) => words.iter().map(Value::as_str).collect::<Option<_>>()?,
        _ => return None,
    };
    match words.as_slice() {
        [_, "-c" | "-lc", script] => Some((*script).to_owned()),
        lines if args.get("commands").is_some() => Some(lines.join("\n")),
        words => shlex::try_join(words.iter().copied()).ok(),
    }
}

/// What a tool other than a shell is meant to do, with paths as they are written.
pub(super) fn intents(kind: ToolKind, tool: &str, args: &Value) -> Vec<Intent> {
    let act = |adds_up| Intent::Act {
        what: tool.to_owned(),
        on: shortened(&json::canonical(args), 300),
        adds_up,
    };
    vec![match kind {
        ToolKind::Read => read(tool, args),
        ToolKind::Edit => return edits(tool, args),
        ToolKind::Tests | ToolKind::Check => {
            let kind = match name_words(tool) {
                _ if kind == ToolKind::Tests => CheckKind::Tests,
                words if words.iter().any(|it| it == "lint") => CheckKind::Lint,
                words if words.iter().any(|it| it == "compile") => CheckKind::Build,
                _ => CheckKind::Other,
            };
            let scope = field(args, PATHS).or(field(args, "test tests target filter pattern"));
            let scope = scope.filter(|it| !matches!(*it, "" | ".")).map(str::to_owned);
            Intent::Check { kind, command: tool.to_owned(), scope: scope.into_iter().collect() }
        }
        ToolKind::Code => {
            let code = field(args, "code input").or(args.as_str());
            Intent::Run { script: None, code: code.map(str::to_owned), operands: Vec::new() }
        }
        // Cursor's and opencode's names alone do not say that they change files.
        ToolKind::Act
            if is_among(tool, "Delete patch") && field(args, "path patchText").is_some() =>
        {
            return edits(tool, args);
        }
        ToolKind::Act => act(false),
        ToolKind::Send => act(true),
        ToolKind::Note => Intent::Note,
        ToolKind::Wait => {
            let ids = ["bash_id", "shell_id", "task_id", "session_id", "cell_id", "shellId"];
            ids.iter().find_map(|key| json::name(&args[key])).map_or(Intent::Wait, Intent::Follow)
        }
        ToolKind::Finish => Intent::Finish,
        ToolKind::HandOver => Intent::HandOver,
        ToolKind::Shell | ToolKind::Unknown => Intent::Unknown,
    }]
}

fn read(tool: &str, args: &Value) -> Intent {
    let words = name_words(tool);
    let has = |any: &str| words.iter().any(|word| is_among(word, any));
    let searches = has("search find grep glob query lookup 搜索");
    let query = field(args, QUERIES).or(args.as_str()).filter(|_| searches).map(str::to_owned);
    let number = |names: [&str; 3]| names.iter().find_map(|name| json::count(&args[name]));
    let is_ranged = number(["offset", "start_line", "start"]).is_some_and(|first| first > 1)
        || number(["limit", "end_line", "end"]).is_some()
        || args["view_range"].is_array();
    let shows = match () {
        () if searches || !has("read view cat editor edit") => Shows::Nothing,
        // Tools count offsets in different ways, so only numbered lines tell where a part lies.
        () if is_ranged => Shows::Lines { first: 0, most: Some(0) },
        () => Shows::WHOLE_FILE,
    };
    let listed = args["files"].as_array().into_iter().flatten().filter_map(|it| field(it, PATHS));
    let paths = field(args, PATHS).or(field(args, "dir_path dir")).into_iter().chain(listed);
    let paths = paths.map(str::to_owned);
    Intent::Read(Lookup { paths: paths.collect(), query, is_predicate: false, shows })
}

fn edits(tool: &str, args: &Value) -> Vec<Intent> {
    let patch = field(args, "patch input diff patchText").or(args.as_str());
    if let Some(edits) = patch.map(patches::edits).filter(|edits| !edits.is_empty()) {
        return edits;
    }
    let words = name_words(tool);
    let verb = field(args, "command").unwrap_or_default();
    let says = |any: &str| is_among(verb, any) || words.iter().any(|word| is_among(word, any));
    if verb == "view" {
        return vec![read("view", args)];
    }
    let line = |name| json::count(&args[name]).and_then(|line| usize::try_from(line).ok());
    let listed = args["edits"].as_array().map_or(std::slice::from_ref(args), Vec::as_slice);
    let mut replacements: Vec<Replacement> = listed.iter().filter_map(replacement).collect();
    replacements.extend(patch.map(patches::search_blocks).unwrap_or_default());
    let content = field(args, CONTENTS);
    let change = if verb == "undo_edit" {
        Change::Restore
    } else if let [Replacement { old, new, .. }] = replacements.as_slice()
        && old.is_empty()
        && line("insert_line").is_none()
    {
        Change::Write { content: new.clone() }
    } else if let Some(text) =
        field(args, "new_text").filter(|_| tool == "editor" && replacements.is_empty())
    {
        // Cline's editor inserts before a line, or else writes a new file.
        match line("insert_line") {
            Some(before) => commands::lines(before, before.saturating_sub(1), text),
            None => Change::Write { content: text.into() },
        }
    } else if let Some(after) = line("insert_line") {
        let text = field(args, "new_str insert_text").unwrap_or_default();
        commands::lines(after + 1, after, text)
    } else if !replacements.is_empty() {
        Change::Replace { replacements }
    } else if let Some((first, last)) = line("start_line").zip(line("end_line")) {
        commands::lines(
            first,
            last,
            field(args, "replacement_text").or(content).unwrap_or_default(),
        )
    } else if says("delete remove rm") {
        Change::Delete
    } else if let Some(content) =
        content.map(str::to_owned).filter(|_| says("write create save append"))
    {
        if says("append") { Change::Append { content } } else { Change::Write { content } }
    } else {
        Change::Unknown
    };
    vec![match (field(args, PATHS), change) {
        (Some(path), Change::Unknown) if words == ["create"] => {
            Intent::Create { path: path.into(), content: "\n".into() }
        }
        (Some(path), change) => Intent::edit(path, change),
        (None, change) => Intent::EditOpenFile(change),
    }]
}

fn replacement(args: &Value) -> Option<Replacement> {
    let all = ["replace_all", "replace-all", "allow_multiple"]
        .iter()
        .any(|it| json::flag(&args[it]) == Some(true))
        || json::count(&args["expected_replacements"]) > Some(1);
    let new = field(args, NEW_TEXTS).unwrap_or_default();
    Some(Replacement { old: field(args, OLD_TEXTS)?.into(), new: new.into(), all })
}

/// A tool's name with its query or path, or else the start of its arguments.
pub(super) fn call_name(tool: &str, args: &Value) -> String {
    let subject = match (field(args, QUERIES).or(field(args, PATHS)), args.as_object()) {
        (Some(path), _) if path.len() > 48 && path.starts_with('/') => {
            format!("…/{}", super::paths::file_name(path))
        }
        (Some(subject), _) => subject.to_owned(),
        (None, Some(fields)) => {
            let telling = fields.iter().filter(|(key, _)| !is_among(key, METADATA_ARGS)).take(6);
            telling.map(|(_, value)| json_text(value)).collect::<Vec<_>>().join(", ")
        }
        (None, None) => json_text(args).into_owned(),
    };
    format!("{}({})", shortened(tool, 60), shortened(&subject, 48))
}
