//! The port that exporters send to unless told otherwise. Only one process can hold it.
//!
//! It is taken at the start or when the user asks, and never as it falls free: its holder may be a
//! collector that is restarting, whose spans we would swallow.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use axum::Router;
use serde::Serialize;
use tokio_util::sync::CancellationToken;
use ts_rs::TS;

use super::guard::Guard;
use super::routes;
use crate::sync::locked;
use crate::{Error, Result, Studio};

const DEFAULT_PORT: u16 = 4318;
const VARIABLE: &str = "LOOPSCOPE_OTLP_PORT";

#[derive(Serialize, TS)]
pub(super) struct Receiver {
    /// The port that exporters send to, unless that is switched off.
    port: Option<u16>,
    /// Its address, if this process holds it.
    origin: Option<String>,
}

pub(super) struct OtlpPort {
    wanted: Option<SocketAddr>,
    guard: Arc<Guard>,
    stop: CancellationToken,
}

impl OtlpPort {
    /// The port that the environment asks for. It is not taken yet.
    pub fn new(host: IpAddr, guard: Arc<Guard>, stop: CancellationToken) -> Result<Self> {
        let port = match std::env::var(VARIABLE).unwrap_or_default().trim() {
            "" => Some(DEFAULT_PORT),
            "off" => None,
            port => Some(port.parse().map_err(|_| {
                Error::usage(format!("{VARIABLE} must be a port number or `off`, not `{port}`"))
            })?),
        };
        Ok(Self { wanted: port.map(|port| SocketAddr::new(host, port)), guard, stop })
    }

    /// Takes the port if it is free, for a server that listens at `own`.
    pub async fn take_at_start(&self, studio: &Studio, own: SocketAddr) {
        if self.wanted == Some(own) {
            *locked(&studio.memory.otlp_address) = Some(own);
        } else if self.wanted.is_some()
            && let Err(error) = self.take(studio).await
        {
            tracing::warn!("{error}. Exporters that send there do not reach this Loopscope");
        }
    }

    /// Serves the receivers at the port too, unless another program holds it.
    pub async fn take(&self, studio: &Studio) -> Result<()> {
        let address = self.wanted.ok_or_else(|| Error::usage(format!("{VARIABLE} is `off`")))?;
        if studio.otlp_origin().is_some() {
            return Ok(());
        }
        let listen = |address| {
            let receivers = Router::new().nest("/v1", routes::receivers());
            studio.listen(address, receivers, &self.guard, &self.stop)
        };
        let hint = format!("Stop the program that holds the port, or name another in {VARIABLE}.");
        let held = listen(address).await.map_err(|error| error.hint(hint))?;
        if held.ip().is_loopback() && held.is_ipv4() {
            // Some runtimes look for `localhost` only here. A machine without IPv6 refuses it.
            let _ = listen(SocketAddr::from((Ipv6Addr::LOCALHOST, held.port()))).await;
        }
        *locked(&studio.memory.otlp_address) = Some(held);
        Ok(())
    }

    pub fn receiver(&self, studio: &Studio) -> Receiver {
        Receiver { port: self.wanted.map(|address| address.port()), origin: studio.otlp_origin() }
    }
}

impl Studio {
    /// The address, such as `http://127.0.0.1:4318`, at which this process receives traces on the
    /// exporters' port. There is none if it does not hold that port.
    pub fn otlp_origin(&self) -> Option<String> {
        locked(&self.memory.otlp_address).map(|address| format!("http://{address}"))
    }
}
