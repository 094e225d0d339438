//! A client of `loopscope mcp`.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

pub struct McpClient {
    server: Child,
    input: ChildStdin,
    lines: Lines<BufReader<ChildStdout>>,
    /// The server's answer to `initialize`.
    pub hello: Value,
}

impl McpClient {
    pub fn start(mut command: Command) -> Self {
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let input = server.stdin.take().unwrap();
        let lines = BufReader::new(server.stdout.take().unwrap()).lines();
        let mut client = Self { server, input, lines, hello: Value::Null };
        let info = json!({"name": "test", "version": "1"});
        let params =
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": info});
        client.hello = client.ask("initialize", params);
        let initialized = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
        writeln!(client.input, "{initialized}").unwrap();
        client
    }

    pub fn ask(&mut self, method: &str, params: Value) -> Value {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        writeln!(self.input, "{request}").unwrap();
        let reply: Value = serde_json::from_str(&self.lines.next().unwrap().unwrap()).unwrap();
        reply["result"].clone()
    }

    /// The tool's JSON, or `{"error": text}`.
    pub fn call(&mut self, name: &str, arguments: Value) -> Value {
        let result = self.ask("tools/call", json!({"name": name, "arguments": arguments}));
        let text = result["content"][0]["text"].as_str().unwrap();
        match result["isError"] == true {
            true => json!({"error": text}),
            false => serde_json::from_str(text).unwrap(),
        }
    }

    pub fn close(mut self) {
        drop(self.input);
        assert!(self.server.wait().unwrap().success());
    }
}
