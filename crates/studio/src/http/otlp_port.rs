//! The ports that exporters send to unless told otherwise. Only one process can hold each.
//!
//! A port is taken at the start or when the user asks, and never as it falls free: its holder may
//! be a collector that is restarting, whose spans we would swallow.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::sync::{Arc, Mutex};

use loopscope_store::{Home, Lock};
use serde::Serialize;
use tokio_util::sync::CancellationToken;
use ts_rs::TS;

use super::guard::Guard;
use super::routes;
use crate::sync::locked;
use crate::{Error, Result, Studio};

/// The usual port of one protocol. Every port that we listen on takes both.
#[derive(Clone, Copy)]
struct Usual {
    protocol: &'static str,
    port: u16,
    variable: &'static str,
}

const HTTP: Usual = Usual { protocol: "HTTP", port: 4318, variable: "LOOPSCOPE_OTLP_PORT" };
const GRPC: Usual = Usual { protocol: "gRPC", port: 4317, variable: "LOOPSCOPE_OTLP_GRPC_PORT" };

#[derive(Serialize, TS)]
pub(super) struct Receiver {
    /// The port that exporters send to over HTTP, unless that is switched off.
    port: Option<u16>,
    /// Its address, if this process holds it.
    origin: Option<String>,
    /// The same for gRPC.
    grpc_port: Option<u16>,
    grpc_origin: Option<String>,
}

/// Whether what is sent to a protocol's port reaches this data folder.
#[derive(Clone, Debug, Serialize)]
pub struct ReceiverState {
    pub protocol: &'static str,
    /// `None` if it is switched off.
    pub port: Option<u16>,
    pub is_receiving: bool,
}

pub(super) struct OtlpPorts {
    http: Port,
    grpc: Port,
    guard: Arc<Guard>,
    stop: CancellationToken,
}

struct Port {
    usual: Usual,
    wanted: Option<SocketAddr>,
    /// The lock tells other processes that the port is held.
    held: Mutex<Option<(SocketAddr, Option<Lock>)>>,
}

impl Usual {
    /// Whoever moves the port for HTTP has a collector of their own, so gRPC's is left to it too.
    fn configured(self) -> Result<Option<u16>> {
        let setting = |name| std::env::var(name).unwrap_or_default().trim().to_owned();
        match setting(self.variable).as_str() {
            "" => Ok(setting(HTTP.variable).is_empty().then_some(self.port)),
            "off" => Ok(None),
            port => port.parse().map(Some).map_err(|_| {
                let variable = self.variable;
                Error::usage(format!("{variable} must be a port number or `off`, not `{port}`"))
            }),
        }
    }

    fn lock_name(self, port: u16) -> String {
        format!("otlp:{}:{port}", self.protocol)
    }
}

pub(crate) fn receiver_states(home: &Home) -> Result<Vec<ReceiverState>> {
    let state = |usual: Usual| {
        let port = usual.configured()?;
        let is_receiving = port.is_some_and(|port| home.is_locked(&usual.lock_name(port)));
        Ok(ReceiverState { protocol: usual.protocol, port, is_receiving })
    };
    [HTTP, GRPC].into_iter().map(state).collect()
}

impl Port {
    fn new(usual: Usual, host: IpAddr) -> Result<Self> {
        let wanted = usual.configured()?.map(|port| SocketAddr::new(host, port));
        Ok(Self { usual, wanted, held: Mutex::default() })
    }

    fn address(&self) -> Option<SocketAddr> {
        locked(&self.held).as_ref().map(|(address, _)| *address)
    }

    fn origin(&self) -> Option<String> {
        self.address().map(|address| format!("http://{address}"))
    }

    fn note_held(&self, home: &Home, address: SocketAddr) {
        let name = self.usual.lock_name(self.wanted.map_or(0, |it| it.port()));
        *locked(&self.held) = Some((address, home.try_lock(&name).ok().flatten()));
    }
}

impl OtlpPorts {
    /// The ports that the environment asks for. They are not taken yet.
    pub fn new(host: IpAddr, guard: Arc<Guard>, stop: CancellationToken) -> Result<Self> {
        Ok(Self { http: Port::new(HTTP, host)?, grpc: Port::new(GRPC, host)?, guard, stop })
    }

    /// Takes the ports that are free, for a server that listens at `own`.
    pub async fn take_at_start(&self, studio: &Studio, own: SocketAddr) {
        for port in [&self.http, &self.grpc] {
            if port.wanted == Some(own) {
                port.note_held(&studio.home, own);
            }
            if let Err(error) = self.take_one(studio, port).await {
                tracing::warn!("{error}. Exporters that send there do not reach this Loopscope");
            }
        }
    }

    /// Serves the receivers at each port that is not held yet. It fails if it gains none.
    pub async fn take(&self, studio: &Studio) -> Result<()> {
        if self.http.wanted.or(self.grpc.wanted).is_none() {
            return Err(Error::usage(format!("{} is `off`", HTTP.variable)));
        }
        match (self.take_one(studio, &self.http).await, self.take_one(studio, &self.grpc).await) {
            (Ok(true), _) | (_, Ok(true)) => Ok(()),
            (http, grpc) => http.and(grpc).map(drop),
        }
    }

    /// Says whether the port is newly held.
    async fn take_one(&self, studio: &Studio, port: &Port) -> Result<bool> {
        let Some(address) = port.wanted.filter(|_| port.address().is_none()) else {
            return Ok(false);
        };
        if self.http.address() == Some(address) {
            port.note_held(&studio.home, address);
            return Ok(true);
        }
        let listen = |address| studio.listen(address, routes::receivers(), &self.guard, &self.stop);
        let variable = port.usual.variable;
        let hint = format!("Stop the program that holds the port, or name another in {variable}.");
        let held = listen(address).await.map_err(|error| error.hint(hint))?;
        if held.ip().is_loopback() && held.is_ipv4() {
            // Some runtimes look for `localhost` only here. A machine without IPv6 refuses it.
            let _ = listen(SocketAddr::from((Ipv6Addr::LOCALHOST, held.port()))).await;
        }
        port.note_held(&studio.home, held);
        Ok(true)
    }

    /// The address, such as `http://127.0.0.1:4318`, at which this process receives traces on the
    /// exporters' port for HTTP. There is none if it does not hold that port.
    pub fn http_origin(&self) -> Option<String> {
        self.http.origin()
    }

    pub fn receiver(&self) -> Receiver {
        let port = |port: &Port| port.wanted.map(|address| address.port());
        Receiver {
            port: port(&self.http),
            origin: self.http.origin(),
            grpc_port: port(&self.grpc),
            grpc_origin: self.grpc.origin(),
        }
    }
}
