use std::net::IpAddr;

use loopscope_studio::{Result, ServeOptions, Studio};
use serde_json::json;

use crate::output::Output;

pub(super) const ADVICE: &str = "Open the address above in a browser. Press Ctrl-C to stop.";

/// Serve the studio to a browser, and receive traces
#[derive(clap::Args)]
pub struct Args {
    /// The port to listen on [default: any free one]
    #[arg(long)]
    port: Option<u16>,
    /// The address to listen on. Beyond loopback, senders of traces need the token too
    #[arg(long, default_value = "127.0.0.1")]
    host: IpAddr,
}

impl Args {
    pub async fn run(self, studio: &Studio, output: &Output) -> Result<()> {
        let options = ServeOptions { host: self.host, port: self.port.unwrap_or(0), ..options() };
        let server = studio.serve(&options).await?;
        let address =
            json!({"url": server.url(), "origin": server.origin(), "token": server.token()});
        output.answer(&address, |_| server.url())?;
        if !self.host.is_loopback() {
            output.note("Other machines can reach this server, and its traffic is not encrypted.");
        }
        output.note(ADVICE);
        super::interruption().await;
        Ok(())
    }
}

/// What every server that the command starts has in common.
pub(super) fn options() -> ServeOptions {
    // Not a flag, because other users can read a process's arguments.
    let token = std::env::var("LOOPSCOPE_TOKEN").ok().filter(|token| !token.is_empty());
    ServeOptions { token, watch: true, ..ServeOptions::default() }
}
