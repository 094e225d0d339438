//! A recorded program's calls go where they would have gone without the recorder.

use loopscope_tests::{Say, ScriptedModel};
use serde_json::Value;

use crate::bench::{Bench, id};

const GATEWAY_KEY: &str = "gateway-key-0123456789";

/// It loads `.env` as the dotenv libraries do, and asks at the address in the variable it is given.
const PROGRAM: &str = r#"
import json, os, sys, urllib.request
path = os.path.join(os.path.dirname(os.path.abspath(__file__)), os.environ.get("FILE", ".env"))
for line in open(path, encoding="utf-8-sig") if os.path.exists(path) else []:
    name, _, value = line.strip().removeprefix("export ").partition("=")
    os.environ.setdefault(name or "_", value.strip('"'))
for variable in sys.argv[1:]:
    is_openai = variable.startswith("OPENAI")
    url = os.environ[variable] + ("/chat/completions" if is_openai else "/v1/messages")
    body = {"model": "gpt-4o", "max_tokens": 9, "messages": [{"role": "user", "content": variable}]}
    headers = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "content-type": "application/json"}
    urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)).read()
"#;

/// The bench's model stands in for the providers' default addresses. The other is a gateway.
fn start() -> (Bench, ScriptedModel) {
    let mut bench = Bench::start(|_| Say::text("default"));
    bench.env.clear();
    let url = bench.model.url();
    let config = format!(
        "[providers.openai]\nbase_url = \"{url}/v1\"\n\
         [providers.anthropic]\nbase_url = \"{url}\"\napi = \"anthropic\"\n"
    );
    bench.sandbox.file("home/config.toml", config);
    bench.sandbox.file("app/agent.py", PROGRAM);
    (bench, ScriptedModel::start(|_| Say::text("gateway")))
}

fn record(bench: &Bench, variables: &[&str]) -> (Value, String) {
    let args = [&["--json", "record", "--", "python3", "app/agent.py"], variables].concat();
    let output = bench.command(&args).output().unwrap();
    (serde_json::from_slice(&output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn a_recording_and_its_forks_use_the_gateway_in_the_programs_env_file() {
    let (bench, gateway) = start();
    let address = format!("export OPENAI_BASE_URL=\"{}/v1\"", gateway.url());
    let lines = ["\u{feff}MOTTO=it's fine", &address, &format!("OPENAI_API_KEY={GATEWAY_KEY}")];
    bench.sandbox.file("app/.env", lines.join("\r\n"));
    let run = id(&record(&bench, &["OPENAI_BASE_URL"]).0);
    bench.fork(&run, 0, &[]);
    bench.fork(&run, 0, &["--model", "gpt-4o-mini"]);
    let of_trace = bench.fork(&run, 0, &["--trace-only"]);
    bench.fork(&id(&of_trace), 0, &[]);
    assert_eq!((bench.model.asked().len(), gateway.asked().len()), (0, 5));
    let key = format!("Bearer {GATEWAY_KEY}");
    assert!(gateway.asked().iter().all(|asked| asked.header("authorization") == key));
}

#[test]
fn every_address_variable_leads_where_it_did() {
    for variable in ["OPENAI_API_BASE", "ANTHROPIC_API_BASE", "ANTHROPIC_API_URL"] {
        for is_in_file in [true, false] {
            let (mut bench, gateway) = start();
            bench.set("OPENAI_API_KEY", GATEWAY_KEY);
            match is_in_file {
                true => {
                    drop(bench.sandbox.file("app/.env", format!("{variable}={}", gateway.url())))
                }
                false => bench.set(variable, gateway.url()),
            }
            record(&bench, &[variable]);
            assert_eq!((bench.model.asked().len(), gateway.asked().len()), (0, 1), "{variable}");
        }
    }
    let (mut bench, gateway) = start();
    bench.set("OPENAI_BASE_URL", &format!("{}/v1", bench.model.url()));
    let file = format!("OPENAI_API_BASE={}/v1\nOPENAI_API_KEY={GATEWAY_KEY}", gateway.url());
    bench.sandbox.file("app/.env", file);
    record(&bench, &["OPENAI_BASE_URL", "OPENAI_API_BASE"]);
    let asked = [&bench.model, &gateway].map(|it| it.asked()[0].last_text());
    assert_eq!(asked, ["OPENAI_BASE_URL", "OPENAI_API_BASE"]);
}

#[test]
fn the_key_in_a_file_that_only_the_code_names_stays_off_the_default_address() {
    let (mut bench, gateway) = start();
    let file = format!("OPENAI_BASE_URL={}/v1\nOPENAI_API_KEY={GATEWAY_KEY}", gateway.url());
    bench.sandbox.file("app/config/live.env", file);
    bench.set("FILE", "config/live.env");
    let (run, _) = record(&bench, &["OPENAI_BASE_URL"]);
    assert!(Value::from(bench.events(&run["id"])).to_string().contains("config/live.env"));
    assert_eq!(bench.model.asked().len(), 0);
    // The file is in nobody's way while its key is not used.
    bench.set("OPENAI_API_KEY", "the-shells-own-key-0123");
    bench.set("FILE", "none");
    record(&bench, &["OPENAI_BASE_URL"]);
    assert_eq!((bench.model.asked().len(), gateway.asked().len()), (1, 0));
}

#[test]
fn nothing_is_sent_where_the_address_is_in_doubt() {
    let (mut bench, gateway) = start();
    let address = format!("OPENAI_BASE_URL={}/v1", gateway.url());
    bench.set("OPENAI_API_KEY", "the-shells-own-key-0123");
    for (file, other, cause) in [
        (format!("{address}\nOPENAI_API_KEY={GATEWAY_KEY}"), "", "cannot tell where this call"),
        ("OPENAI_BASE_URL=\"http://127.0.0.1:1".into(), "", "cannot be read"),
        (address.clone(), "OPENAI_BASE_URL=http://127.0.0.1:1", "differ on OPENAI_BASE_URL"),
    ] {
        bench.sandbox.file("app/.env", file);
        bench.sandbox.file("app/.env.local", other);
        let (run, said) = record(&bench, &["OPENAI_BASE_URL"]);
        let told = format!("{said} {run} {}", Value::from(bench.events(&run["id"])));
        assert!(told.contains(cause), "{told}");
    }
    assert_eq!((bench.model.asked().len(), gateway.asked().len()), (0, 0));
}
