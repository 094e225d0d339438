//! Taking keys and e-mail addresses out of what is shared.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

/// No `\b` leads these, because in JSON held in a string a key can follow the `n` of a `\n`.
const RULES: [(&str, &str); 7] = [
    (r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|\z)", "[key]"),
    (
        r"(?x) (^|[^A-Za-z0-9]|\\[nrt])
        (?: (?:sk|pk|rk|gsk|xai|pplx|hf|ghp|gho|ghu|ghs|github_pat|glpat|xox[abprs]|lsv2|tvly)
            [-_][A-Za-z0-9_-]{16,}
          | AIza[A-Za-z0-9_-]{30,} | (?:AKIA|ASIA)[A-Z0-9]{16}
          | eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]* )",
        "${1}[key]",
    ),
    (r"((?i:bearer)\s+)[A-Za-z0-9._~+/=-]{16,}", "${1}[key]"),
    (
        r#"((?i:authorization)\\?["']?\s*[:=]\s*\\?["']?(?i:basic)\s+)[A-Za-z0-9+/=]{8,}"#,
        "${1}[key]",
    ),
    (
        r#"((?i:api[-_]?key|access[-_]?key|secret(?:[-_]?key)?|token|passw(?:or)?d)\\?["']?\s*[:=]\s*\\?["']?)[^\s"'\\,;&(){}\[\]]{8,}"#,
        "${1}[key]",
    ),
    (r"(://[^\s/:@]+:)[^\s/@]+@", "${1}[key]@"),
    (
        r"(\\[nrt])?[A-Za-z0-9._%+-]+@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*\.[A-Za-z]{2,}",
        "${1}[e-mail]",
    ),
];

static PATTERNS: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    let compile =
        |(pattern, stand_in)| (Regex::new(pattern).expect("the rules are tested"), stand_in);
    RULES.into_iter().map(compile).collect()
});

const SECRET_FIELDS: [&str; 7] =
    ["apikey", "accesskey", "secret", "secretkey", "token", "password", "authorization"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Redaction {
    #[default]
    None,
    /// By their shape, so a secret of another shape, or a name, stays.
    KeysAndAddresses,
}

impl Redaction {
    pub(crate) fn text(self, text: &str) -> Cow<'_, str> {
        let mut text = Cow::Borrowed(text);
        for (pattern, stand_in) in PATTERNS.iter().filter(|_| self != Self::None) {
            if let Cow::Owned(changed) = pattern.replace_all(&text, *stand_in) {
                text = Cow::Owned(changed);
            }
        }
        text
    }

    pub(crate) fn json(self, value: &mut Value) {
        match value {
            _ if self == Self::None => {}
            Value::String(text) => *text = self.text(text).into_owned(),
            Value::Array(items) => items.iter_mut().for_each(|item| self.json(item)),
            Value::Object(object) => {
                for (name, mut item) in std::mem::take(object) {
                    let bare = name.to_lowercase().replace(['-', '_'], "");
                    if item.is_string() && SECRET_FIELDS.iter().any(|field| bare.ends_with(field)) {
                        item = "[key]".into();
                    }
                    self.json(&mut item);
                    // Two addresses that are both keys of one object must not become one.
                    let mut name = self.text(&name).into_owned();
                    while object.contains_key(&name) {
                        name.push('\'');
                    }
                    object.insert(name, item);
                }
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Redaction::KeysAndAddresses;

    #[test]
    fn keys_and_addresses_go_and_the_rest_stays() {
        let filler = "x1".repeat(12);
        for (text, left) in [
            (format!("use sk-ant-{filler}."), "use [key]."),
            (format!(r"one\nghp_{filler}"), r"one\n[key]"),
            (format!("Authorization: Bearer {filler}"), "Authorization: Bearer [key]"),
            (format!(r#"{{\"api_key\": \"{filler}\"}}"#), r#"{\"api_key\": \"[key]\"}"#),
            (format!("DB_PASSWORD={filler} make"), "DB_PASSWORD=[key] make"),
            ("postgres://app:pw@db/main".into(), "postgres://app:[key]@db/main"),
            (r"发给ops+x@mail.example.org\nb@example.com".into(), r"发给[e-mail]\n[e-mail]"),
            ("-----BEGIN RSA PRIVATE KEY-----\nabc".into(), "[key]"),
        ] {
            assert_eq!(KeysAndAddresses.text(&text), left);
        }
        for text in ["task-force-reorganisation-plan", "input_tokens: 12345678", "react@19.1.0"] {
            assert_eq!(KeysAndAddresses.text(text), text);
        }
    }

    #[test]
    fn fields_named_for_a_secret_and_keys_that_are_addresses_go() {
        let mut value =
            json!({"X-Api-Key": "abc", "max_tokens": 5, "a@example.com": 1, "b@example.com": 2});
        KeysAndAddresses.json(&mut value);
        assert_eq!(
            value,
            json!({"X-Api-Key": "[key]", "max_tokens": 5, "[e-mail]": 1, "[e-mail]'": 2})
        );
    }
}
