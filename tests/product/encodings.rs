//! Files other than traces, as Windows saves them.

use serde_json::json;

use crate::sandbox::{Sandbox, sample};

pub fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

/// For the letters that Windows-1252 shares with Latin-1.
pub fn windows_1252(text: &str) -> Vec<u8> {
    text.chars().map(|letter| u8::try_from(letter).unwrap()).collect()
}

#[test]
fn config_loop_files_inputs_and_prompts_are_decoded() {
    for save in [utf16, windows_1252] {
        let sandbox = Sandbox::new();
        let prices = "# Coûts à vérifier\r\n[prices]\r\nmine = { input = 1000, output = 0 }\r\n";
        sandbox.file("home/config.toml", save(prices));
        let call = json!({"type": "model_call", "model": "mine",
            "usage": {"input_tokens": 1000, "output_tokens": 0}});
        sandbox.json(&["import", &sandbox.trace("a.jsonl", [call])]);
        assert_eq!(sandbox.json(&["runs"])[0]["cost_usd"], 1.0);

        let healthy = std::fs::read_to_string(sample("healthy/loop.toml")).unwrap();
        let text =
            healthy.replace(|it: char| !it.is_ascii(), "").replace("Healthy:", "Café crème:")
                + "\n[inputs.extra]\nsource = \"a note\"\nfile = \"note.txt\"\n";
        sandbox.file("note.txt", save("Le dépôt a été fermé."));
        let run = sandbox.json(&["run", &sandbox.file("loop.toml", save(&text))]);
        assert_eq!(run["name"], "Café crème: an incident report");

        sandbox.file("prompt.txt", save("Réponds en français."));
        let id = run["id"].as_str().unwrap();
        let fork = sandbox.json(&["fork", id, "--at=0", "--prompt=lead=@prompt.txt", "--yes"]);
        let exported = sandbox.text(&["export", fork["id"].as_str().unwrap()]);
        assert!(exported.contains("Le dépôt a été fermé."));
        assert!(exported.contains("Réponds en français."));
    }
}
