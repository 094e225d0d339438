//! The desktop window: it starts the studio on loopback and shows its page.

#![cfg_attr(not(debug_assertions), windows_subsystem = "windows")]

#[cfg(unix)]
mod login_shell;
mod upgrade;
mod window;

use std::process::ExitCode;

use loopscope_studio::{Error, ServeOptions, Server, Studio};
use tauri::AppHandle;
use tauri::async_runtime::block_on;
use tauri_plugin_dialog::{DialogExt, MessageDialogKind};

use crate::upgrade::UpgradeWindow;

fn main() -> ExitCode {
    loopscope_studio::start_logging(false);
    #[cfg(unix)]
    if cfg!(target_os = "macos")
        && let Err(error) = login_shell::adopt_environment()
    {
        tracing::warn!("forks will lack the variables of your shell: {error}");
    }
    if cfg!(target_os = "linux") && !has_display() {
        eprintln!("error: there is no display\nRun `loopscope serve` and use a browser instead.");
        return ExitCode::FAILURE;
    }
    match run() {
        Ok(0) => ExitCode::SUCCESS,
        Ok(_) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: the window cannot be opened: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<i32, Box<dyn std::error::Error>> {
    let app = tauri::Builder::default()
        .plugin(tauri_plugin_dialog::init())
        .build(tauri::generate_context!())?;
    // The event loop must run meanwhile, for a long upgrade to be shown.
    let starting = tauri::async_runtime::spawn(start(app.handle().clone()));
    let status = app.run_return(|_, _| {});
    starting.abort();
    if let Ok(Some((studio, server))) = block_on(starting) {
        drop(server);
        block_on(studio.close());
    }
    Ok(status)
}

async fn start(app: AppHandle) -> Option<(Studio, Server)> {
    let upgrade = UpgradeWindow::new(app.clone());
    let start = async {
        let home = loopscope_studio::default_home()?;
        let studio = Studio::open_with(&home, &|progress| upgrade.show(progress)).await?;
        let options = ServeOptions { watch: true, ..ServeOptions::default() };
        let server = studio.serve(&options).await?;
        window::open(&app, &server)
            .map_err(|error| Error::failed(format!("the window cannot be opened: {error}")))?;
        Ok((studio, server))
    };
    let started = start.await.inspect_err(|error| explain(app.clone(), error)).ok()?;
    upgrade.close();
    Some(started)
}

/// Shows the error in a dialog too, since a window is seldom started from a terminal.
fn explain(app: AppHandle, error: &Error) {
    let text = format!("{error}\n{}", error.hint.as_deref().unwrap_or_default());
    eprintln!("error: {text}");
    let dialog = app.dialog().message(&text).title("Loopscope cannot start");
    dialog.kind(MessageDialogKind::Error).show(move |_| app.exit(1));
}

fn has_display() -> bool {
    ["DISPLAY", "WAYLAND_DISPLAY"]
        .iter()
        .any(|name| std::env::var_os(name).is_some_and(|value| !value.is_empty()))
}
