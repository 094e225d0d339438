use std::path::Path;

use serde_json::{Value, json};

use super::{Redaction, Redactor};

const RANDOM: &str = "q7Rw2Lx9Tb4Nc8Vd1Kf6Hs3Mj5Pz0GyA";

fn redaction() -> Redaction {
    Redactor::default().with_salt([7; 32]).redaction()
}

fn hidden(mut value: Value) -> Value {
    let mut redaction = redaction();
    redaction.learn_json(&value);
    redaction.json(&mut value);
    value
}

/// The text with `#` for each placeholder.
fn marked(text: &str) -> String {
    super::pattern(r"\[secret:\w+\]").replace_all(text, "#").into_owned()
}

#[test]
fn a_secret_goes_and_what_is_around_it_stays() {
    let key_block = format!(
        "-----BEGIN PGP PRIVATE KEY BLOCK-----\nVersion: 2\n\n{RANDOM}\n=ab1\n-----END PGP PRIVATE KEY BLOCK-----"
    );
    let cases = [
        ("use #.", format!("sk-ant-api03-{RANDOM}")),
        ("one\n#", format!("ghp_{RANDOM}")),
        ("id # and", "AKIAQ7RW2LX9TB4NC8VD".into()),
        ("AZURE_OPENAI_KEY=#\nDEBUG=1", "0f3a9c1d7e5b42a8b6c4d2e0f1a3b5c7".into()),
        ("export PRIVATE_KEY=# && run", "0x4c0883a69102937d".into()),
        ("PGPASSWORD=# psql", "swordfish".into()),
        ("DB_PASS=#", "a&b;c(d)1".into()),
        ("SECRET_KEY_BASE=\"#\"", RANDOM.into()),
        ("redis://:#@cache:6379/0", "pw".into()),
        ("postgres://app:#@db.example.com/main", "p@ss".into()),
        ("{\"user\": \"ann\", \"password\": \"#\"}", "hunter2".into()),
        ("{'clientSecret': '#'}", "tiger-lily-42".into()),
        ("login(user, password='#')", "correct horse battery".into()),
        ("db:\n  password: #\n  port: 1", "swordfish".into()),
        ("[default]\naws_secret_access_key = #\n", format!("/{RANDOM}+a")),
        ("//registry.example.com/:_authToken=#", RANDOM.into()),
        ("- name: DB_PASSWORD\n  value: #\n", "swordfish".into()),
        ("os.environ[\"SERVICE_TOKEN\"] = \"#\"", "abc123def".into()),
        ("api_key: str = \"#\"", "abc123def".into()),
        ("curl -H 'Authorization: Basic #' host", "YW5uOnB3".into()),
        ("curl -H \"X-Api-Key: #\" host", "abc123def".into()),
        ("curl -s -u ann:# host", "swordfish".into()),
        ("mysql -u root -p# shop", "swordfish".into()),
        ("deploy --password # --fast", "hunter2".into()),
        ("Server=db;Pwd=#;Database=x", "swordfish".into()),
        ("GET /v1?access_token=#&page=2", "abc123def".into()),
        ("<password>#</password>", "swordfish".into()),
        ("machine h login ann password #", "swordfish".into()),
        ("My password is #.", "hunter2".into()),
        ("Cookie: #\nAccept: */*", "sid=a81f; theme=dark".into()),
        ("Log in with password #, please", "hunter2".into()),
        ("The API key is #.", RANDOM.into()),
        ("aws configure set aws_secret_access_key #", RANDOM.into()),
        ("[db]\npassword = #\nport = 1", "swordfish".into()),
        ("  DB_PASSWORD: #\n", "my_own.phrase".into()),
        ("DB_PASSWORD=#", "-blue.river".into()),
        ("login user=ann password=# ip=1", "swordfish".into()),
        ("deploy --password # --fast", "swordfish".into()),
        ("get(url, auth=(\"ann\", \"#\"))", "swordfish".into()),
        ("{\"password\": \"#\"}", "my secret phrase".into()),
        ("{'Proxy-Authorization': 'Basic #'}", "YWFhOmJiYg".into()),
        ("KEY=#", RANDOM.into()),
        ("before\n#\nafter", key_block),
        ("#\n[cut] the rest", format!("-----BEGIN RSA PRIVATE KEY-----\n{RANDOM}\n{RANDOM}")),
    ];
    let mut wrong = Vec::new();
    for (form, secret) in cases {
        let (mut text, mut form) = (form.replace('#', &secret), form.to_owned());
        // As it is, then as JSON held in a string, and that held in another.
        for _ in 0..3 {
            let left = marked(hidden(json!(text)).as_str().unwrap());
            if left != form {
                wrong.push(format!("{text}  ->  {left}"));
            }
            (text, form) = (json!({"out": text}).to_string(), json!({"out": form}).to_string());
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn code_stand_ins_and_page_tokens_stay() {
    let texts = [
        "token = make_token(user)",
        "password = self.cleaned_data['password1']",
        "connect(user=user, password=password2)",
        "SECRET_KEY=settings.SECRET_KEY",
        "def login(user: str, password: str) -> Token:",
        "    password: str\n",
        "password = getpass(\"Password: \") or ask(\"again\")",
        "if password == other1:",
        "if I pass `offset=np.timedelta64(0, ns)` it fails",
        "    password: SecretStr\n    password = given\n",
        "the password is base64, and the password field2.html has it",
        "{\"authorization\": \"approved\", \"credentials\": \"same-origin\"}",
        "const STORAGE_KEY = 'list-of-things'",
        "create_user('ann', password='secret')",
        "API_KEY=$OTHER_KEY TOKEN=${TOKEN} OPENAI_API_KEY=your-key-here",
        "postgres://app:${PASSWORD}@db and http://localhost:8000/@me",
        "PWD=/home/ann/work2 input_tokens: 12345678 password_file=/run/pw",
        "{\"page_token\": \"p0\", \"token\": \"p1\", \"nextPageToken\": \"q7Rw2Lx9Tb4Nc8Vd1Kf6\"}",
        "{\"password\": \"This field is required.\", \"idempotency_key\": \"q7Rw2Lx9Tb4Nc8Vd\"}",
        "task-force-reorganisation-plan-2024 sk-estimator-id-12 hf_hub_download_to_cache",
        "pem.startswith('-----BEGIN PRIVATE KEY-----') and more(pem)",
        "the password is required, and --password prompts for it",
        "OPENAI_API_KEY=[hidden OPENAI_API_KEY] mail ann@example.com",
    ];
    let changed: Vec<_> = texts
        .iter()
        .map(|text| hidden(json!(text)))
        .filter(|it| !texts.iter().any(|text| it == text))
        .collect();
    assert!(changed.is_empty(), "{changed:#?}");
}

#[test]
fn a_secret_that_is_named_once_is_hidden_everywhere_under_one_placeholder() {
    let secret = "hun\"ter2";
    let run = hidden(json!([
        format!("Log in with {secret}, not with hun."),
        {"password": secret, "old_password": "letmein"},
        json!({"password": secret}).to_string(),
        {"name": "DB_PASSWORD", "value": "swordfish"},
        r#"{"password": 123456}"#,
    ]));
    let placeholder = run[1]["password"].as_str().unwrap();
    assert_eq!(run[0], format!("Log in with {placeholder}, not with hun."));
    assert_eq!(run[2], json!({"password": placeholder}).to_string());
    assert_ne!(run[1]["old_password"], placeholder);
    assert_eq!(marked(run[3]["value"].as_str().unwrap()), "#");
    assert_eq!(marked(run[4].as_str().unwrap()), r##"{"password":"#"}"##);
    assert_eq!(hidden(run.clone()), run);
}

#[test]
fn a_placeholder_depends_on_the_salt() {
    let with = |redactor: Redactor| redactor.redaction().text("PASSWORD=hunter2").into_owned();
    let salted = |byte| with(Redactor::default().with_salt([byte; 32]));
    assert_eq!(salted(1), salted(1));
    assert_ne!(salted(1), salted(2));
    assert_eq!(with(Redactor::default()), "PASSWORD=[secret]");
}

#[test]
fn addresses_are_hidden_on_request_and_stay_apart() {
    let mut value =
        json!({"a@example.com": "发给b@example.com", "b@example.com": "git@host.org:x"});
    redaction().with_addresses().json(&mut value);
    let fields: Vec<_> = value.as_object().unwrap().iter().collect();
    assert!(!value.to_string().contains("example"));
    assert_eq!(
        (fields[0].1, fields[1].1),
        (&json!(format!("发给{}", fields[1].0)), &json!("git@host.org:x"))
    );
}

#[test]
fn the_environments_secrets_are_known_and_come_back() {
    let base64 = format!("/{RANDOM}");
    let variables = [
        ("DATABASE_URL", "postgres://app:tiger42lily@db/main"),
        ("AZURE_PAT", "abcdefghijklmnop"),
        ("DB_PASSWORD", "hunter2"),
        ("STORAGE_KEY", &base64),
        ("TLS_KEY", "/etc/ssl/private/site"),
        ("OPENAI_API_KEY", "dummy"),
        ("EDITOR", "a-long-editor-name"),
    ];
    let redactor = Redactor::new(variables.map(|(name, value)| (name.into(), value.into())));
    let text = variables.map(|(_, value)| value).join(" ");
    let hidden = redactor.hide_known(&text);
    assert_eq!(
        hidden,
        "postgres://app:[hidden DATABASE_URL]@db/main [hidden AZURE_PAT] [hidden DB_PASSWORD] \
         [hidden STORAGE_KEY] /etc/ssl/private/site dummy a-long-editor-name"
    );
    assert_eq!(redactor.restore_known(&hidden), text);
    let mut redaction = redactor.redaction();
    redaction.learn_text("it is hunter2");
    assert_eq!(redaction.text("it is hunter2"), "it is [secret]");
}

#[test]
fn credential_files_show_by_their_path_or_their_content() {
    for path in [".npmrc", ".aws/config", "a/.git-credentials", "id_ecdsa", "service-account.json"]
    {
        assert!(Redactor::is_credential_file(Path::new(path)), "{path}");
    }
    for path in ["secrets.py", "src/credentials.rs", "config.yaml", "keys/README.md"] {
        assert!(!Redactor::is_credential_file(Path::new(path)), "{path}");
    }
    let holds = |text: &str| Redactor::default().holds_secret(text.as_bytes());
    assert!(holds(&format!("llm:\n  api_key: {RANDOM}\n")));
    assert!(!holds("POSTGRES_PASSWORD=postgres\nkey = os.environ['API_KEY']"));
}
