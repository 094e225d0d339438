//! MCP servers, each a child process that communicates over stdin and stdout.

use std::process::Stdio;
use std::time::Duration;

use loopscope_replay::{ProcessTree, read_output};
use loopscope_trace::{ErrorKind, Redactor, truncate};
use rmcp::service::RunningService;
use rmcp::{RoleClient, ServiceError, ServiceExt};
use serde_json::{Value, json};
use tokio::process::Command;

use super::{Backend, SERVER_SEPARATOR, Tool, ToolError, ToolOutcome};
use crate::file::LoopSpec;

/// A package runner may have to download the server first.
const LONGEST_START: Duration = Duration::from_secs(120);
const INVALID_PARAMS: i32 = -32602;
const LONGEST_LOG_CHARS: usize = 1000;

pub(crate) struct Server {
    client: RunningService<RoleClient, ()>,
    process: ProcessTree,
}

impl Server {
    /// Starts the server `name` and lists its tools.
    pub async fn start(
        name: &str,
        mut command: Command,
        spec: &LoopSpec,
        redactor: &Redactor,
    ) -> Result<(Self, Vec<Tool>), String> {
        let log = tempfile::tempfile().map_err(|error| error.to_string())?;
        let connect = async {
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log.try_clone()?);
            let mut process = ProcessTree::spawn(&mut command, false)?;
            let streams = process.child().stdout.take().zip(process.child().stdin.take());
            let client = ().serve(streams.ok_or("it has no standard streams")?).await?;
            let listed = client.list_all_tools().await?;
            Ok::<_, Box<dyn std::error::Error + Send + Sync>>((Self { client, process }, listed))
        };
        let connected = tokio::time::timeout(LONGEST_START, connect).await;
        let (server, listed) =
            connected.unwrap_or_else(|late| Err(late.into())).map_err(|error| {
                let said = redactor.hide_known(&read_output(log).unwrap_or_default());
                let said = truncate(&said, LONGEST_LOG_CHARS);
                format!("the MCP server `{name}` did not start: {error}\n{said}")
                    .trim_end()
                    .to_owned()
            })?;
        let adopt = |listed: rmcp::model::Tool| {
            let portable =
                listed.name.replace(|it: char| !it.is_ascii_alphanumeric() && it != '-', "_");
            let backend = Backend::Server { server: name.into(), tool: listed.name.to_string() };
            let description = listed.description.as_deref().unwrap_or_default();
            let full_name = format!("{name}{SERVER_SEPARATOR}{portable}");
            let mut tool =
                Tool::new(&full_name, description, listed.schema_as_json_value(), backend, spec);
            if let Some(hints) = &listed.annotations {
                tool.rules.read_only |= hints.read_only_hint == Some(true);
                tool.rules.idempotent |= hints.idempotent_hint == Some(true);
            }
            tool
        };
        Ok((server, listed.into_iter().map(adopt).collect()))
    }

    pub async fn call(
        &self,
        tool: &str,
        args: &Value,
        key: &str,
        timeout: Duration,
    ) -> ToolOutcome {
        let params = json!({"name": tool, "arguments": args, "_meta": {"idempotencyKey": key}});
        let params = match serde_json::from_value(params) {
            Ok(params) => params,
            Err(error) => return ToolError::invalid(error.to_string()).into(),
        };
        let unknown = |why: String| ToolError::new(ErrorKind::UnknownOutcome, why).into();
        match tokio::time::timeout(timeout, self.client.call_tool(params)).await {
            Ok(Ok(result)) => read(&json!(result)),
            Ok(Err(ServiceError::McpError(error))) => {
                let is_invalid = error.code.0 == INVALID_PARAMS;
                let kind = if is_invalid { ErrorKind::Invalid } else { ErrorKind::Failed };
                ToolError::new(kind, error.message).into()
            }
            Ok(Err(error)) => unknown(format!("the server gave no answer: {error}")),
            Err(_) => unknown("it did not finish in time".into()),
        }
    }

    pub async fn stop(self) {
        let _ = self.client.cancel().await;
        self.process.end().await;
    }
}

fn read(result: &Value) -> ToolOutcome {
    let spell = |block: &Value| match block["text"].as_str().or(block["resource"]["text"].as_str())
    {
        Some(text) => text.to_owned(),
        None => format!("[content of type {}]", block["type"]),
    };
    let blocks: Vec<String> =
        result["content"].as_array().into_iter().flatten().map(spell).collect();
    let text = match result.get("structuredContent").filter(|_| blocks.is_empty()) {
        Some(structured) => structured.to_string(),
        None => blocks.join("\n"),
    };
    match result["isError"] == true {
        true => ToolError::new(ErrorKind::Failed, text).into(),
        false => ToolOutcome::done(text, []),
    }
}
