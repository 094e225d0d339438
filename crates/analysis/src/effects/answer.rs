//! A tool's answer, without the status lines and tags that the agent wraps it in.

use std::borrow::Cow;

use loopscope_trace::{ErrorKind, ToolCall, json};
use serde_json::Value;

use crate::text::patterns::patterns;
use crate::text::wording::{head, tail};

#[derive(Clone, Debug, Default)]
pub(crate) struct ToolAnswer<'a> {
    /// What the program itself printed.
    pub text: Cow<'a, str>,
    /// The answer as JSON, if it is structured data and not a program's output.
    pub data: Option<Cow<'a, Value>>,
    pub status: AnswerStatus,
    pub exit_code: Option<i64>,
    /// Whether a part of the output was left out.
    pub is_cut: bool,
    /// The id of the job, where the command goes on in the background.
    pub job: Option<String>,
    /// Whether the next command starts in a new shell, so that a `cd` does not last.
    pub is_fresh_shell: bool,
    /// The working folder and the file that is open, where the agent says.
    pub folder: Option<String>,
    pub open_file: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum AnswerStatus {
    /// No answer was recorded.
    #[default]
    Missing,
    Ok,
    Failed,
    /// It was not allowed to start.
    Refused,
    /// It was stopped, or is still running.
    Unfinished,
    /// It ended, and the agent does not report exit statuses.
    Unreported,
}

patterns! {
    /// Lines before the output: Codex, Claude Code, AutoGen and the loop runner.
    OPENING = r"\A(?:(?:Chunk\ ID|Wall\ time|Original\ token\ count|Total\ output\ lines|Command):?\ .*\n|Directory:\ .*\n
        |(?:Process\ exited\ with\ code|Exit\ code:?|exit\ status|exitcode:|\[Command\ exited\ with\ code)\ (?<code>-?\d+).*(?:\n|\z)
        |(?:Process|Script)\ running\ with\ (?:session|cell)\ ID\ (?<job>[\w-]+)\n
        |Script\ (?:completed|(?<failed>failed|terminated))\n)+(?:(?:Code\ o|O)utput:\ ?\n?)?";
    /// Lines after the output: Gemini CLI, OpenHands and Claude Code.
    CLOSING = r"(?:\n?(?:Exit\ Code:\ (?:(?<code>-?\d+)|\(none\))
        |\[(?:The\ command\ completed|Command\ finished)\ with\ exit\ code\ (?<other>-?\d+).*\]
        |(?:<(?:shellId:\ \S+\ completed|exited)\ with\ exit|\(?Command\ exited\ with)\ code\ (?<trailing>-?\d+)[>)]?
        |(?:Process\ Group\ PGID|Background\ PIDs|Signal):\ .*|Error:\ \(none\)
        |\[Current\ working\ directory:\ (?<current>.*)\]|\[Python\ interpreter:\ .*\]
        |Shell\ cwd\ was\ reset\ to\ (?<folder>.*)))+\s*\z";
    SWE_AGENT = r"\n?\(Open\ file:\ (?<file>.*)\)\n\(Current\ directory:\ (?<folder>.*)\)\s*(?:bash-\$)?\s*\z";
    TAGGED = r"\A<(?:returncode>(?<code>-?\d+)</returncode|status>(?<state>\w+)</status)>\s*
        (?:<exit_code>(?<other>-?\d+)</exit_code>)?";
    TAGS = r"(?s)<warning>.*?</warning>\n?|<elided_chars>.*?</elided_chars>\n?|<timestamp>.*?</timestamp>
        |</?(?:output|output_head|output_tail|stdout|stderr)>\n?";
    BACKGROUND = r"\ACommand\ (?:is\ )?running\ in\ (?:the\ )?background\ with\ ID:\ (?<job>[\w-]+)";
    CUT = r"(?i)(?:\d+\ (?:more\ )?(?:lines|characters|chars|tokens|bytes)\ (?:were\ )?(?:truncated|omitted|elided)
        |(?:output|content|observation|response)\ (?:has\ been\ |was\ |is\ )?(?:truncated|clipped|too\ large)|truncated\ output)";
    /// Cline without an exit code, and commands that Cline, OpenClaw, Copilot and opencode stopped waiting for.
    NO_STATUS = r"\ACommand\ (?:executed\.\n|(?:is\ )?still\ running)|<command\ [^<>\n]*still\ running
        |tool\ terminated\ command\ after\ exceeding";
    TIMED_OUT = r"(?i)\A\W*(?:execution|(?:the\ last\ )?command)\b[^\n]*\ timed\ out";
}

impl<'a> ToolAnswer<'a> {
    pub fn of(call: &'a ToolCall) -> Self {
        let Some(value) = call.answer() else {
            let status = if call.failed() { AnswerStatus::Failed } else { AnswerStatus::Missing };
            return Self { status, ..Self::default() }.stopped_by(call.error_kind);
        };
        let mut answer = Self::of_output(value);
        // An exit code overrides an error flag that was only inferred from the wording.
        if call.failed() && !(call.error_derived && answer.exit_code.is_some()) {
            answer.status = AnswerStatus::Failed;
        }
        answer.stopped_by(call.error_kind)
    }

    fn stopped_by(self, kind: Option<ErrorKind>) -> Self {
        let status = match kind {
            Some(ErrorKind::Denied | ErrorKind::Invalid) => AnswerStatus::Refused,
            Some(ErrorKind::Timeout | ErrorKind::UnknownOutcome) => AnswerStatus::Unfinished,
            _ => self.status,
        };
        Self { status, ..self }
    }

    pub fn has_crashed(&self) -> bool {
        self.status == AnswerStatus::Failed
            || self.text.contains("Traceback (most recent call last)")
    }

    /// A program's output that a message carries.
    pub fn of_output(value: &'a Value) -> Self {
        match (json::unwrapped(value), value) {
            (Cow::Borrowed(Value::String(_)), Value::String(text)) => Self::from_text(text),
            (data, _) => Self::from_fields(&data).unwrap_or_else(|| Self {
                text: json::display(value),
                data: Some(data),
                status: AnswerStatus::Ok,
                ..Self::default()
            }),
        }
    }

    /// A command's result as an object, such as `{"stdout": …, "exit_code": 1}`.
    fn from_fields(fields: &Value) -> Option<Self> {
        let codes = ["exit_code", "exitCode", "returncode", "return_code", "exit_status"];
        let code_in = |fields: &Value| codes.iter().find_map(|key| fields[key].as_i64());
        let exit_code = code_in(fields).or_else(|| code_in(&fields["metadata"]));
        let job = json::name(&fields["session_id"]).filter(|_| fields["chunk_id"].is_string());
        let streams = ["output", "output_head", "output_tail", "stdout", "stderr"];
        let texts: Vec<&str> = streams.iter().filter_map(|key| fields[key].as_str()).collect();
        let is_result = exit_code.is_some() || job.is_some() || fields["stdout"].is_string();
        let text = Some(texts.join("\n")).filter(|_| is_result && !texts.is_empty())?;
        let is_cut = fields["output_head"].is_string() || CUT.is_match(&text);
        let is_fresh_shell = fields["returncode"].is_number();
        let answer = Self { text: text.into(), is_cut, is_fresh_shell, job, ..Self::default() };
        Some(answer.ending_with(exit_code))
    }

    fn from_text(whole: &'a str) -> Self {
        let mut answer = Self::default();
        let mut text = whole.strip_prefix("OBSERVATION:\n").unwrap_or(whole);
        if let Some(start) = text.rfind("<system-reminder>")
            && text.trim_end().ends_with("</system-reminder>")
        {
            text = &text[..start];
        }
        if let Some(error) = text.strip_prefix("<tool_use_error>") {
            let text = error.trim_end().trim_end_matches("</tool_use_error>").into();
            return Self { text, status: AnswerStatus::Refused, ..answer };
        }
        let named = |found: &regex::Captures<'_>, name| Some(found.name(name)?.as_str().to_owned());
        let code = |found: &regex::Captures<'_>| {
            let code = ["code", "other", "trailing"].iter().find_map(|name| found.name(name));
            code?.as_str().parse::<i64>().ok()
        };
        let (mut exit_code, mut forced) = (None, None);
        if let Some(found) = TAGGED.captures(text) {
            let body = &text[found.get_match().end()..];
            answer.is_cut = body.contains("<elided_chars>");
            answer.is_fresh_shell = found.name("code").is_some();
            answer.job = named(&found, "state").filter(|state| state == "running");
            answer.text = TAGS.replace_all(body, "");
            return answer.ending_with(code(&found));
        }
        if let Some(found) = OPENING.captures(text) {
            (exit_code, answer.job) = (code(&found), named(&found, "job"));
            forced = found.name("failed").map(|_| AnswerStatus::Failed);
            text = &text[found.get_match().end()..];
        } else if let Some(found) = BACKGROUND.captures(text) {
            answer.job = named(&found, "job");
        }
        let end = tail(text, 600);
        if let Some(found) = SWE_AGENT.captures(end) {
            answer.folder = named(&found, "folder");
            answer.open_file = named(&found, "file").filter(|file| file != "n/a");
            forced = Some(AnswerStatus::Unreported);
            text = &text[..text.len() - found.get_match().len()];
        } else if let Some(found) = CLOSING.captures(end) {
            (exit_code, answer.folder) =
                (code(&found).or(exit_code), named(&found, "folder").or(named(&found, "current")));
            text = &text[..text.len() - found.get_match().len()];
            text = text.strip_prefix("Output: ").unwrap_or(text);
        }
        if NO_STATUS.is_match(head(whole, 60)) || NO_STATUS.is_match(end) {
            forced = Some(AnswerStatus::Unreported);
        }
        if TIMED_OUT.is_match(head(text, 300)) {
            forced = Some(AnswerStatus::Unfinished);
        }
        answer.is_cut = text.len() > 2000 && CUT.is_match(text);
        answer.text = text.into();
        let answer = answer.ending_with(exit_code);
        Self { status: forced.unwrap_or(answer.status), ..answer }
    }

    fn ending_with(self, exit_code: Option<i64>) -> Self {
        let status = match exit_code {
            _ if self.job.is_some() => AnswerStatus::Unfinished,
            Some(1..) => AnswerStatus::Failed,
            Some(..0) => AnswerStatus::Unfinished,
            Some(0) | None => AnswerStatus::Ok,
        };
        Self { status, exit_code, ..self }
    }

    /// The results of the commands that a code-mode script ran. It prints each as a line of JSON.
    pub fn commands(&self) -> Vec<ToolAnswer<'static>> {
        let lines = self.text.lines().filter(|line| line.starts_with('{'));
        lines
            .filter_map(|line| ToolAnswer::from_fields(&serde_json::from_str(line).ok()?))
            .collect()
    }
}

/// Whether a user message has the wrapping that agents put around a command's output.
pub(crate) fn is_framed(text: &str) -> bool {
    ["<returncode>", "exitcode: ", "OBSERVATION:\n"].iter().any(|frame| text.starts_with(frame))
        || text.trim_end().ends_with("bash-$")
}
