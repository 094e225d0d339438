//! The one window, which shows the studio's page and nothing else.

use std::error::Error;

use loopscope_studio::Server;
use tauri::ipc::CapabilityBuilder;
use tauri::webview::DownloadEvent;
use tauri::{
    AppHandle, DragDropEvent, Manager, Url, Webview, WebviewUrl, WebviewWindowBuilder, WindowEvent,
};

const LABEL: &str = "main";

pub fn open(app: &AppHandle, server: &Server) -> Result<(), Box<dyn Error>> {
    // The page may ask for the file dialog, because a web page's own would hide the paths.
    app.add_capability(
        CapabilityBuilder::new("choose-paths")
            .local(false)
            .remote(format!("{}/*", server.origin()))
            .window(LABEL)
            .permission("dialog:allow-open"),
    )?;
    let url: Url = server.url().parse()?;
    let origin = url.origin();
    let window = WebviewWindowBuilder::new(app, LABEL, WebviewUrl::External(url))
        .title("Loopscope")
        .inner_size(1440.0, 900.0)
        .min_inner_size(960.0, 600.0)
        .prevent_overflow()
        .initialization_script(include_str!("bridge.js"))
        // An export is saved from a `blob:` address, whose origin is the page's.
        .on_navigation(move |url| url.origin() == origin)
        .on_download(report_download)
        .build()?;

    let page = window.clone();
    window.on_window_event(move |event| {
        let WindowEvent::DragDrop(event) = event else { return };
        let Some(script) = drag_script(event) else { return };
        if let Err(error) = page.eval(script) {
            tracing::warn!("the page was not told of dropped files: {error}");
        }
    });
    Ok(())
}

/// Lets every download go ahead, and tells the page how it ended: a window has no list of them.
fn report_download(page: Webview, event: DownloadEvent<'_>) -> bool {
    let DownloadEvent::Finished { path, success, .. } = event else { return true };
    let path = path.map(|path| path.display().to_string());
    let detail = serde_json::json!({ "success": success, "path": path });
    if let Err(error) = page.eval(event_script("saved", &detail)) {
        tracing::warn!("the page was not told of a saved file: {error}");
    }
    true
}

/// The script that tells the page that files hover over the window, left it or were dropped.
fn drag_script(event: &DragDropEvent) -> Option<String> {
    let (hovering, paths) = match event {
        DragDropEvent::Enter { paths, .. } => (!paths.is_empty(), &[][..]),
        DragDropEvent::Drop { paths, .. } => (false, &paths[..]),
        DragDropEvent::Leave => (false, &[][..]),
        _ => return None,
    };
    let dropped: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
    let detail = serde_json::json!({ "hovering": hovering, "dropped": dropped });
    Some(event_script("drag", &detail))
}

/// The page's side is in ui/src/lib/host.ts.
fn event_script(name: &str, detail: &serde_json::Value) -> String {
    format!("dispatchEvent(new CustomEvent('loopscope-{name}', {{ detail: {detail} }}))")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dropped_name_stays_data() {
        let paths = vec![r#"/traces/"});run();//.jsonl"#.into()];
        let script = drag_script(&DragDropEvent::Drop { paths, position: (0.0, 0.0).into() });
        assert!(script.unwrap().contains(r#""dropped":["/traces/\"});run();//.jsonl"]"#));
    }
}
