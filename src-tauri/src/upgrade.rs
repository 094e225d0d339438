//! A small window that shows how the upgrade of an earlier release's store goes.

use std::sync::{Mutex, OnceLock, PoisonError};

use loopscope_studio::MigrationProgress;
use tauri::{AppHandle, WebviewUrl, WebviewWindow, WebviewWindowBuilder};

pub struct UpgradeWindow {
    app: AppHandle,
    /// Opened by the first progress, since most starts have none.
    window: OnceLock<Option<WebviewWindow>>,
    shown: Mutex<String>,
}

impl UpgradeWindow {
    pub fn new(app: AppHandle) -> Self {
        Self { app, window: OnceLock::new(), shown: Mutex::default() }
    }

    pub fn show(&self, progress: MigrationProgress) {
        let title = format!("Loopscope: {progress}");
        let mut shown = self.shown.lock().unwrap_or_else(PoisonError::into_inner);
        if *shown != title
            && let Some(window) = self.window.get_or_init(|| self.open(&title))
        {
            let _ = window.set_title(&title);
            let _ = window.eval(script(progress));
            *shown = title;
        }
    }

    fn open(&self, title: &str) -> Option<WebviewWindow> {
        let blank = WebviewUrl::External("about:blank".parse().ok()?);
        let window = WebviewWindowBuilder::new(&self.app, "upgrade", blank);
        let window = window.title(title).inner_size(520.0, 170.0).center();
        let window = window.initialization_script(format!(
            "addEventListener('DOMContentLoaded', () => {{ {} }})",
            script("Starting")
        ));
        window.build().inspect_err(|error| tracing::warn!("progress is not shown: {error}")).ok()
    }

    pub fn close(self) {
        if let Some(Some(window)) = self.window.into_inner() {
            let _ = window.destroy();
        }
    }
}

fn script(step: impl std::fmt::Display) -> String {
    let text = serde_json::json!(format!("{}\n\n{step}", MigrationProgress::NOTICE));
    format!(
        "document.documentElement.style = 'color-scheme: light dark; font: 15px system-ui; padding: 16px';
         document.body.innerText = {text}"
    )
}
