//! `scripted-model [PORT]` prints its address and serves these made-up models until it is killed:
//!
//! - `slow` streams a long reply over a few seconds;
//! - `tool` calls a tool that no recording has, then repeats the tool's result;
//! - `fail` refuses the key;
//! - `limited` asks for a wait of two minutes, and `filtered` has its reply filtered;
//! - any other name, such as `approve`, approves at once.

use std::io::{self, Write};
use std::time::Duration;

use loopscope_tests::{Asked, Say, ScriptedModel};
use serde_json::json;

fn main() -> io::Result<()> {
    let port = std::env::args().nth(1).map_or(Ok(0), |port| port.parse());
    let server = ScriptedModel::on_port(port.map_err(io::Error::other)?, script)?;
    writeln!(io::stdout(), "{}", server.url())?;
    loop {
        std::thread::park();
    }
}

fn script(asked: &Asked) -> Say {
    match asked.model() {
        "slow" => Say::text("This scripted reply arrives one word at a time. ".repeat(3))
            .paced(Duration::from_millis(100)),
        "tool" if asked.follows_tool() => {
            Say::text(format!("The tool said: {}", asked.last_text()))
        }
        "tool" => Say::call("look_up", json!({"query": "something new"})),
        "limited" => Say::error(429, "Slow down.").header("retry-after", "120"),
        "filtered" => Say::text("").filtered(),
        "fail" => Say::error(401, "Incorrect API key provided."),
        _ => Say::text("APPROVE. This is a scripted reply."),
    }
}
