//! Logs, which go to standard error.

use std::io::IsTerminal;

use tracing_subscriber::EnvFilter;
use tracing_subscriber::fmt::format::FmtSpan;

/// Starts logging warnings, or what `LOOPSCOPE_LOG` asks for. `verbose` adds a line as each
/// of our steps begins and one, with its time, as it ends. Steps log names and counts, never a
/// trace's text or a key.
pub fn start_logging(verbose: bool) {
    let default = if verbose { "warn,loopscope=debug" } else { "warn" };
    let filter = EnvFilter::try_from_env("LOOPSCOPE_LOG").unwrap_or_else(|_| default.into());
    // A second start, as in tests, keeps the first subscriber.
    let _ = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal())
        .with_span_events(FmtSpan::NEW | FmtSpan::CLOSE)
        .with_target(false)
        .try_init();
}
