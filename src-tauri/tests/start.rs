//! Starting the window's program where no window can be shown.

#![cfg(target_os = "linux")]

use std::process::Command;

#[test]
fn without_a_display_it_points_to_the_browser() {
    let output =
        Command::new(env!("CARGO_BIN_EXE_loopscope-desktop")).env_clear().output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(1));
    assert!(said.contains("there is no display") && said.contains("a browser"), "{said}");
}
