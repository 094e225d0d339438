//! The HTTP server: the page, its API under `/api` and the receivers, under `/v1` and by gRPC.

mod extract;
mod guard;
mod launch;
mod otlp_port;
mod page;
mod routes;
mod table;
#[cfg(test)]
mod typescript;

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;

use axum::routing::get;
use axum::serve::ListenerExt;
use axum::{Extension, Router};
use tokio::net::TcpListener;
use tokio_util::sync::{CancellationToken, DropGuard};

use self::guard::{Guard, exchange_ticket};
pub use self::launch::FirstView;
use self::otlp_port::OtlpPorts;
pub use self::otlp_port::ReceiverState;
pub(crate) use self::otlp_port::receiver_states;
use crate::index::Indexer;
use crate::{Error, Result, Studio};

#[derive(Clone, Debug)]
pub struct ServeOptions {
    /// Beyond loopback, the receivers need the token too.
    pub host: IpAddr,
    /// 0 takes any free port.
    pub port: u16,
    /// The token that callers must show. A new one is drawn if there is none.
    pub token: Option<String>,
    /// Whether to watch the folders that the user added.
    pub watch: bool,
}

impl Default for ServeOptions {
    fn default() -> Self {
        Self { host: Ipv4Addr::LOCALHOST.into(), port: 0, token: None, watch: false }
    }
}

/// A running server. Dropping it stops the server and its background work.
pub struct Server {
    address: SocketAddr,
    guard: Arc<Guard>,
    _stop: DropGuard,
}

impl Server {
    /// The address to open in a browser. It holds the token, so it must not be logged.
    pub fn url(&self) -> String {
        self.url_of(&FirstView::Runs)
    }

    /// The same for another first view.
    pub fn url_of(&self, view: &FirstView) -> String {
        format!("{}{}", self.origin(), self.path_with_token(view))
    }

    /// An address that leads to `view` once and holds no token, for a browser's command line.
    pub fn launch_url(&self, view: &FirstView) -> Result<String> {
        let (secret, destination) = (guard::random_token()?, self.path_with_token(view));
        let url = format!("{}{}{secret}", self.origin(), launch::PREFIX);
        self.guard.launcher.issue(launch::Ticket { secret, server: self.address, destination });
        Ok(url)
    }

    fn path_with_token(&self, view: &FirstView) -> String {
        format!("{}#token={}", view.path(), self.token())
    }

    /// The address without the token, such as `http://127.0.0.1:8080`.
    pub fn origin(&self) -> String {
        let mut address = self.address;
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        format!("http://{address}")
    }

    pub fn token(&self) -> &str {
        self.guard.token()
    }
}

impl Studio {
    /// Starts serving the studio.
    pub async fn serve(&self, options: &ServeOptions) -> Result<Server> {
        let guard = Arc::new(Guard::new(options.host, options.token.clone())?);
        let stop = CancellationToken::new();
        let otlp_port = Arc::new(OtlpPorts::new(options.host, guard.clone(), stop.clone())?);
        let router = Router::new()
            .nest("/api", routes::api().layer(Extension(otlp_port.clone())))
            .merge(routes::receivers())
            .route(
                &format!("{}{{ticket}}", launch::PREFIX),
                get(exchange_ticket).with_state(guard.clone()),
            )
            .fallback(page::serve);
        let wanted = SocketAddr::new(options.host, options.port);
        let address = self.listen(wanted, router, &guard, &stop).await?;
        otlp_port.take_at_start(self, address).await;
        tokio::spawn(stop.clone().run_until_cancelled_owned(self.deleter().keep_retention()));
        let (imports, indexer) = (self.importer(), Indexer { reader: self.reader().clone() });
        tokio::spawn(stop.clone().run_until_cancelled_owned(async move {
            // What is about to be read again is not worth indexing.
            imports.update_in_background(&indexer.reader.progress).await;
            indexer.run().await;
        }));
        if options.watch {
            let watcher = self.watcher();
            tokio::spawn(stop.clone().run_until_cancelled_owned(async move {
                if let Err(error) = watcher.watch(|_| {}).await {
                    tracing::warn!("folders are not being watched: {error}");
                }
            }));
        }
        Ok(Server { address, guard, _stop: stop.drop_guard() })
    }

    /// Serves `router` behind the guard until `stop`, and returns the address that it got.
    async fn listen(
        &self,
        address: SocketAddr,
        router: Router<Studio>,
        guard: &Arc<Guard>,
        stop: &CancellationToken,
    ) -> Result<SocketAddr> {
        let cannot_listen = |error| {
            Error::failed(format!("cannot listen on {address}: {error}"))
                .hint("Choose another port with --port.")
        };
        let listener = TcpListener::bind(address).await.map_err(cannot_listen)?;
        let address = listener.local_addr().map_err(cannot_listen)?;
        let guarded = axum::middleware::from_fn_with_state(guard.clone(), guard::check);
        let router = router.layer(guarded).with_state(self.clone());
        // A gRPC answer is several small writes, which would otherwise wait 40 ms for each other.
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        let service = router.into_make_service_with_connect_info::<SocketAddr>();
        let serving = axum::serve(listener, service).into_future();
        tokio::spawn(stop.clone().run_until_cancelled_owned(serving));
        Ok(address)
    }
}
