//! `hook install` and `hook uninstall`, on settings as people keep them.

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

const INSTALL: [&str; 6] = ["hook", "install", "claude", "--yes", "--brake", "same_call=3"];
const SETTINGS: &str = ".claude/settings.json";

fn read(sandbox: &Sandbox, name: &str) -> String {
    std::fs::read_to_string(sandbox.path().join(name)).unwrap()
}

/// The commands that a file runs at `event`.
fn commands(text: &str, event: &str) -> Vec<String> {
    let settings: Value = serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap();
    let groups = settings["hooks"][event].as_array().cloned().unwrap_or_default();
    let handlers = groups.iter().flat_map(|group| group["hooks"].as_array().unwrap());
    handlers.map(|it| it["command"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn all_else_stays_byte_for_byte_and_uninstalling_restores_the_file() {
    let own = r#"{"matcher": "Bash", "hooks": [{"type": "command", "command": "audit hook"}]}"#;
    for before in [
        "{\n  \"model\": \"opus\",\n\n  \"big\": 1.50,\"z\": \"\\u00e9\"\n}\n".to_owned(),
        format!(
            "\u{feff}{{\r\n\t\"hooks\": {{\r\n\t\t\"PreToolUse\": [\r\n\t\t\t{own}\r\n\t\t]\r\n\t}}\r\n}}"
        ),
        format!(r#"{{"hooks":{{"Stop":[{own}],"Notification":[]}},"env":{{"A":"}}"}}}}"#),
    ] {
        let sandbox = Sandbox::new();
        sandbox.file(SETTINGS, &before);
        sandbox.json(&INSTALL);
        sandbox.json(&["hook", "install", "--yes", "--preset", "opencode", "--check-report"]);
        let after = read(&sandbox, SETTINGS);
        let mut kept = after.chars();
        assert!(before.chars().all(|character| kept.any(|it| it == character)), "{after}");
        assert_eq!(after.contains('\n'), before.contains('\n'), "{after}");
        for event in ["PreToolUse", "Stop"] {
            let mut all = commands(&after, event);
            assert!(
                all.pop().unwrap().ends_with(" hook --brake same_call=3 --check-report"),
                "{after}"
            );
            assert_eq!(all, commands(&before, event));
        }
        sandbox.json(&["hook", "uninstall", "--yes"]);
        assert_eq!(read(&sandbox, SETTINGS), before);
    }
}

#[test]
fn the_change_is_shown_and_nothing_is_written_unasked_or_over_a_broken_file() {
    let sandbox = Sandbox::new();
    let before = "{\n  \"env\": {\"KEY\": \"hunter2\"},\n  \"model\": \"opus\"\n}\n";
    sandbox.file(SETTINGS, before);
    let (status, said) = sandbox.failure(&["hook", "install", "--brake", "same_call=3"]);
    assert!(
        status == 2 && said.contains("+    \"PreToolUse\": [") && said.contains("--yes"),
        "{said}"
    );
    assert!(!said.contains("hunter2"), "{said}");
    sandbox.text(&["hook", "install", "--dry-run", "--check-report"]);
    assert_eq!(sandbox.failure(&["hook", "install", "--yes"]).0, 2);
    assert_eq!(sandbox.failure(&["hook", "install", "--no-such-flag"]).0, 2);
    assert_eq!(read(&sandbox, SETTINGS), before);
    for broken in ["{\"model\": ", "[]", "{\"hooks\": {\"Stop\": 3}}"] {
        sandbox.file(SETTINGS, broken);
        assert!(sandbox.failure(&INSTALL).1.contains("was not changed"));
        assert_eq!(read(&sandbox, SETTINGS), broken);
    }
}

#[test]
fn codex_is_left_to_ask_for_trust_and_a_new_file_goes_again() {
    let sandbox = Sandbox::new();
    sandbox.json(&["presets", "save", "mine", "--brake", "max_cost=2.5"]);
    let said = sandbox.text(&[
        "hook",
        "install",
        "codex",
        "-y",
        "--preset",
        "mine",
        "--on-brake",
        "nudge",
    ]);
    assert!(said.contains("until you have trusted it"), "{said}");
    let command = commands(&read(&sandbox, ".codex/hooks.json"), "PreToolUse").concat();
    assert!(command.ends_with(" hook --brake max_cost=2.5 --on-brake nudge"), "{command}");
    sandbox.json(&["hook", "uninstall", "codex", "-y"]);
    assert_eq!(std::fs::read_dir(sandbox.path().join(".codex")).unwrap().count(), 0);
}

#[cfg(unix)]
#[test]
fn a_linked_file_stays_linked_with_its_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let sandbox = Sandbox::new();
    let real = sandbox.file("dotfiles/claude.json", "{}\n");
    std::fs::set_permissions(&real, PermissionsExt::from_mode(0o640)).unwrap();
    symlink(&real, sandbox.path().join("link.json")).unwrap();
    sandbox.json(&[&INSTALL[..], &["--settings", "link.json"]].concat());
    assert_eq!(commands(&read(&sandbox, &real), "PreToolUse").len(), 1);
    sandbox.json(&["hook", "uninstall", "claude", "-y", "--settings", "link.json"]);
    assert_eq!(read(&sandbox, "link.json"), "{}\n");
    assert_eq!(std::fs::metadata(&real).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn the_labs_advice_is_a_command_that_works() {
    let sandbox = Sandbox::new();
    sandbox.file(SETTINGS, "{}");
    sandbox.json(&["import", "--samples"]);
    let advice = &sandbox.json(&["sweep", "--all"])["recommended"];
    let command = advice["hook_command"].as_str().unwrap();
    assert!(sandbox.text(&["sweep", "--all"]).contains(command));
    let words: Vec<_> = command.split(' ').skip(1).chain(["--yes"]).collect();
    assert_eq!(sandbox.json(&words)[0]["agent"], json!("claude"));
    let flags = command.strip_prefix("loopscope hook install").unwrap();
    assert!(commands(&read(&sandbox, SETTINGS), "PreToolUse")[0].ends_with(flags));
}
