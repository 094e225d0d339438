//! The names of fields, variables and files that hold secrets.

use std::path::Path;

/// What a name says of its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum NameKind {
    /// A person chose it, so it can be any text.
    Password,
    /// It is a credential, such as an `api_key`.
    Credential,
    /// A `KEY` or `TOKEN` in capitals: a credential in an environment, and often a constant in code.
    Variable,
    /// It may be a credential, or a word about one: an `authorization` may be `approved`.
    Vague,
    /// It is one only if it looks random: a `token` may be a word, and a `key` an index.
    Doubtful,
}

const PASSWORDS: &str = "password passwd passphrase passcode";
const SHORT_PASSWORDS: &str = "pass pwd pw";
const CREDENTIALS: &str = "secret apikey apitoken accesskey accesstoken authtoken secretkey \
    privatekey";
/// The words that make a `key` or a `token` a credential.
const CREDENTIAL_PREFIXES: &str = "api access secret private auth bearer refresh session security signing \
    encryption master account subscription license admin bot oauth service deploy personal app";
/// The words that make a `key` or a `token` something else.
const HARMLESS_PREFIXES: &str = "page next prev previous continuation cursor pagination paging sync resume \
    start end last idempotency cache public publishable primary foreign sort partition row object \
    dedup lookup group state csrf xsrf eos bos pad unk sep cls mask stop host";
/// Words that may follow the name of a secret, and leave it one.
const VARIANTS: &str = "base value prod production dev staging live test old new confirm \
    confirmation again primary secondary backup b64 base64 hex data plain plaintext";

const FILES: &str = ".netrc _netrc .npmrc .yarnrc.yml .pypirc .pgpass .my.cnf .htpasswd .s3cfg \
    .boto .git-credentials .dockercfg .vault-token .envrc .dev.vars credentials kubeconfig \
    token.json token.pickle auth.json application_default_credentials.json";
const FILE_STARTS: &str = ".env id_rsa id_dsa id_ecdsa id_ed25519 oai_config_list";
const FILE_ENDS: &str =
    ".env .pem .key .p8 .p12 .pfx .ppk .jks .keystore .kdbx .keytab .tfstate .tfvars .ovpn";
/// These name credentials in a file of settings, and source code otherwise.
const SETTINGS_STEMS: &str = "secret credential service-account service_account serviceaccount";
const SETTINGS_ENDS: &str = ".json .yaml .yml .toml .ini .cfg .conf .properties .txt .xml .csv";
const FOLDERS: &str = ".aws .ssh .gnupg .kube .azure .docker .gcloud .secrets";

pub(super) fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|it| it.eq_ignore_ascii_case(word))
}

/// The words of `X-Api-Key`, `clientSecret` or `DB_PASSWORD2`, in lower case and without numbers.
pub(super) fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lower = false;
    for character in name.chars() {
        if follows_lower && character.is_ascii_uppercase() {
            spaced.push(' ');
        }
        follows_lower = character.is_ascii_lowercase() || character.is_ascii_digit();
        let is_kept = character.is_ascii_alphanumeric();
        spaced.push(if is_kept { character.to_ascii_lowercase() } else { ' ' });
    }
    let unnumbered = |word: &'_ str| match is_in(VARIANTS, word) {
        true => word.to_owned(),
        false => word.trim_end_matches(|it: char| it.is_ascii_digit()).to_owned(),
    };
    spaced.split(' ').map(unnumbered).filter(|word| !word.is_empty()).collect()
}

/// Whether it is written as environment variables are.
pub(super) fn is_capitals(name: &str) -> bool {
    name.bytes().all(|it| it.is_ascii_uppercase() || it.is_ascii_digit() || it == b'_')
}

/// The last word decides: `password_file` and `token_count` hold no secret.
pub(super) fn classify(name: &str) -> Option<NameKind> {
    let words = words(name);
    let mut words = words.iter().rev().skip_while(|word| is_in(VARIANTS, word));
    let (last, before) = (words.next()?.as_str(), words.next().map(String::as_str));
    let is_variable = is_capitals(name) && before.is_some();
    let follows = |list: &str| before.is_some_and(|word| is_in(list, word));
    match last {
        _ if PASSWORDS.split(' ').any(|it| last.ends_with(it)) => Some(NameKind::Password),
        // The rest of `FAIL_TO_PASS`, and the shell's working folder.
        "pass" if follows("to") => None,
        "pwd" if name == "PWD" => None,
        "pass" if !is_variable && !follows("db user admin smtp") => Some(NameKind::Doubtful),
        _ if is_in(SHORT_PASSWORDS, last) => Some(NameKind::Password),
        _ if is_in(CREDENTIALS, last) => Some(NameKind::Credential),
        "key" | "token" if follows(HARMLESS_PREFIXES) => None,
        "key" | "token" if follows(CREDENTIAL_PREFIXES) => Some(NameKind::Credential),
        "key" | "token" if is_variable => Some(NameKind::Variable),
        "authorization" | "credential" | "credentials" | "cookie" => Some(NameKind::Vague),
        "token" if is_capitals(name) => Some(NameKind::Variable),
        "mnemonic" if is_capitals(name) => Some(NameKind::Credential),
        _ if is_capitals(name) && last.ends_with("key") => Some(NameKind::Doubtful),
        "key" => before.map(|_| NameKind::Doubtful),
        "pat" if is_variable => Some(NameKind::Doubtful),
        "token" | "auth" | "jwt" => Some(NameKind::Doubtful),
        "keys" | "tokens" if follows("api") => Some(NameKind::Credential),
        _ => None,
    }
}

/// Any word counts here, because only a value that we hold is hidden for it.
pub(super) fn is_secret_variable(name: &str) -> bool {
    let is_secret = |word: &str| is_in("key apikey token secret password passwd credentials", word);
    name.split('_').any(is_secret) || classify(name).is_some()
}

pub(super) fn is_client_credential(name: &str) -> bool {
    ["authorization", "api_key", "api-key", "apikey", "cookie"].iter().any(|ending| {
        name.as_bytes()[name.len().saturating_sub(ending.len())..]
            .eq_ignore_ascii_case(ending.as_bytes())
    })
}

pub(super) fn is_credential_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let ends_with = |list: &str| list.split(' ').any(|it| name.ends_with(it));
    is_in(FILES, &name)
        || FILE_STARTS.split(' ').any(|it| name.starts_with(it))
        || ends_with(FILE_ENDS)
        || (ends_with(SETTINGS_ENDS) && SETTINGS_STEMS.split(' ').any(|it| name.contains(it)))
        || path.iter().any(|part| is_in(FOLDERS, &part.to_string_lossy()))
}
