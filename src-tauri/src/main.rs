//! The desktop window: it starts the studio on loopback and shows its page.

#![cfg_attr(not(debug_assertions), windows_subsystem = "windows")]

mod window;

use std::process::ExitCode;

use loopscope_studio::{ServeOptions, Server, Studio};
use tauri::RunEvent;
use tauri::async_runtime::block_on;
use tauri_plugin_dialog::{DialogExt, MessageDialogKind};

fn main() -> ExitCode {
    loopscope_studio::start_logging(false);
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
    let (studio, server) = match block_on(start_studio()) {
        Ok(started) => started,
        Err(error) => return Ok(explain(app, &error)),
    };
    window::open(&app, &server)?;
    let status = app.run_return(|_, _| {});
    drop(server);
    block_on(studio.close());
    Ok(status)
}

async fn start_studio() -> loopscope_studio::Result<(Studio, Server)> {
    let studio = Studio::open(&loopscope_studio::default_home()?).await?;
    let options = ServeOptions { watch: true, ..ServeOptions::default() };
    let server = studio.serve(&options).await?;
    Ok((studio, server))
}

/// Shows the error in a dialog too, since a window is seldom started from a terminal.
fn explain(app: tauri::App, error: &loopscope_studio::Error) -> i32 {
    let text = format!("{error}\n{}", error.hint.as_deref().unwrap_or_default());
    eprintln!("error: {text}");
    app.run_return(move |app, event| {
        if let RunEvent::Ready = event {
            let dialog = app.dialog().message(&text).title("Loopscope cannot start");
            let app = app.clone();
            dialog.kind(MessageDialogKind::Error).show(move |_| app.exit(1));
        }
    });
    1
}

fn has_display() -> bool {
    ["DISPLAY", "WAYLAND_DISPLAY"]
        .iter()
        .any(|name| std::env::var_os(name).is_some_and(|value| !value.is_empty()))
}
