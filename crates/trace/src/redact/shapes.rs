//! Secrets that are recognised by their format, or by the command or address around them.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::{is_word_start, pattern, values};

/// Tokens by who issues them. `\w` is ASCII here.
const TOKENS: &[(&str, &str)] = &[
    ("OpenAI, Anthropic, OpenRouter, DeepSeek, Langfuse", r"sk-[\w-]{16,}"),
    ("Stripe, Clerk, ElevenLabs", r"(?:[sr]k|whsec)_\w{16,}"),
    ("Groq, Hugging Face, Replicate, LangSmith, Pinecone", r"(?:gsk|hf|r8|lsv2|pcsk)_\w{16,}"),
    ("xAI, Perplexity, Tavily, NVIDIA, Cerebras", r"(?:xai|pplx|tvly|nvapi|csk)-[\w-]{16,}"),
    ("GitHub", r"(?:gh[pousr]|github_pat)_\w{16,}"),
    ("GitLab", r"gl(?:pat|ptt|rt|dt|cbt|oas)-[\w-]{16,}(?:\.\w+)*"),
    ("Slack", r"(?:xox[abeprs]|xapp)-[\w-]{16,}"),
    ("AWS", r"(?:AKIA|ASIA)[A-Z0-9]{16}\b|ABSK[A-Za-z0-9+/]{60,}=*"),
    ("Google", r"AIza[\w-]{30,}|ya29\.[\w.-]{20,}|GOCSPX-[\w-]{20,}"),
    (
        "npm, PyPI, RubyGems, Docker",
        r"(?:npm|rubygems)_\w{30,}|pypi-Ag[\w-]{20,}|dckr_pat_[\w-]{20,}",
    ),
    ("SendGrid", r"SG\.[\w-]{16,}\.[\w-]{16,}"),
    ("Twilio, Databricks, Mailgun", r"(?:SK|dapi|key-)[0-9a-f]{32}\b"),
    (
        "Shopify, DigitalOcean, Supabase",
        r"(?:shp(?:at|ss|ca|pa)|do[opr]_v1|sbp|sb_secret)_[\w-]{24,}",
    ),
    ("Linear, Notion, Sentry, Grafana", r"(?:lin_api|ntn|sntry[su]|glsa|glc)_[\w+/=]{24,}"),
    ("Vault, Doppler", r"(?:hv[sb]|dp\.(?:pt|st|sa))\.[\w-]{24,}"),
    ("Atlassian, Postman", r"(?:ATATT3|PMAK-)[\w=-]{40,}"),
    ("age", r"AGE-SECRET-KEY-1[A-Z0-9]{50,}"),
    ("JSON web tokens", r"eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"),
];

/// Secrets by what stands around them. The group is the secret.
const SETTINGS: &[(&str, &str)] = &[
    ("a password in an address", r#"://[^\s/:@"'\\]*:([^\s/"'\\<>]+)@[A-Za-z0-9\[$\{]"#),
    ("a token as an address's user", r"://([A-Za-z0-9_-]{24,})@"),
    ("a signed address", r"[?&;](?i-u:key|sig|x-amz-signature)=([A-Za-z0-9%+/_-]{20,}=*)"),
    ("a bearer token", r"(?i-u:bearer) +([A-Za-z0-9._~+/-]{15,}[A-Za-z0-9]=*)"),
    (
        "a webhook",
        r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/([A-Za-z0-9/_-]{20,})",
    ),
    ("a Telegram bot", r"[0-9]{8}:(AA[A-Za-z0-9_-]{33})"),
    ("curl", r#"curl [^\n|;]*?(?:-u|--user)[ =]\\?["']?[^\s:"']*:([^\s"'\\]+)"#),
    ("MySQL", r#"(?:mysql|mysqldump|mysqladmin|mariadb) (?:[^\n|;&]*? )?-p["']?([^\s"'\\]+)"#),
    ("a login", r#"(?:sshpass|docker login[^\n|;&]*?) -p ?["']?([^\s"'\\]+)"#),
    ("Redis", r#"(?:redis-cli[^\n|;&]*? -a|requirepass) ["']?([^\s"'\\]+)"#),
    ("a user and a password in Python", r#"[aA]uth=?\(\\*["'][^"'\n]*["'], ?\\*["']([^"'\\\n]+)"#),
    (".netrc", r#"machine +[^\s]+\s+login +[^\s]+\s+password +([^\s"'\\]+)"#),
    ("SQL", r"(?:IDENTIFIED BY|PASSWORD) '([^'\n]+)'"),
    (
        "a password in Chinese",
        r"(?:密码|口令)(?:[:：=]|是|为) ?([A-Za-z0-9][!#-&*-+\--Z^_a-z]{3,})",
    ),
];

const LONGEST_KEY_BLOCK: usize = 16_000;

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let shapes: Vec<_> = TOKENS.iter().map(|(_, shape)| *shape).collect();
    pattern(&format!("(?-u:{})", shapes.join("|")))
});
static SETTING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&SETTINGS.iter().map(|(_, shape)| *shape).collect::<Vec<_>>().join("|"))
});
static KEY_START: LazyLock<Regex> =
    LazyLock::new(|| pattern("-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"));
static KEY_END: LazyLock<Regex> = LazyLock::new(|| pattern("-----END [A-Z0-9 ]*-----"));
/// The lines of a key whose end was cut off, which may be numbered or have headers before them.
static KEY_BODY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(?:(?:[\s0-9→|]|\\+[nrt]|[A-Za-z-]+: [^\n\\]*)+[A-Za-z0-9+/=]{16,})+")
});
static KEY_LINE: LazyLock<Regex> = LazyLock::new(|| pattern("[A-Za-z0-9+/]{32,}=*"));
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"[A-Za-z0-9][A-Za-z0-9._%+-]*@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*\.[A-Za-z]{2,}")
});

/// No mail can reach this domain.
pub(super) const HIDDEN_DOMAIN: &str = "@hidden.invalid";

pub(super) fn find(text: &str) -> Vec<Range<usize>> {
    let settings = SETTING.captures_iter(text).filter_map(|found| {
        let secret = found.iter().skip(1).flatten().next()?;
        let is_words = secret.len() >= 16
            && found[0].get(..6).is_some_and(|it| it.eq_ignore_ascii_case("bearer"))
            && values::is_code(secret.as_str());
        (!values::is_placeholder(secret.as_str()) && !is_words).then(|| secret.range())
    });
    tokens(text).into_iter().chain(settings).chain(private_keys(text)).collect()
}

fn tokens(text: &str) -> Vec<Range<usize>> {
    // Names such as `sk-estimator-id-1` and `hf_hub_download_file` are made of short words.
    let is_no_word = |part: &str| {
        part.len() >= 20 || (part.len() >= 10 && part.bytes().any(|it| !it.is_ascii_lowercase()))
    };
    let is_token = |found: &regex::Match<'_>| {
        is_word_start(&text[..found.start()])
            && (found.as_str().split(['-', '_']).any(is_no_word)
                || values::is_random(found.as_str()))
    };
    TOKEN.find_iter(text).filter(is_token).map(|found| found.range()).collect()
}

/// PEM, OpenSSH and PGP blocks. Code that only mentions their first and last lines has no body.
fn private_keys(text: &str) -> impl Iterator<Item = Range<usize>> {
    KEY_START.find_iter(text).filter_map(|start| {
        let rest = &text[start.end()..text.floor_char_boundary(start.end() + LONGEST_KEY_BLOCK)];
        let is_key = |body: &str| {
            let is_plain = !body.contains(['(', '"', '\'']) && body.len() < 400;
            KEY_LINE.is_match(body)
                || (is_plain && !values::is_placeholder(&body.replace("\\n", "")))
        };
        let end = KEY_END.find(rest).filter(|end| is_key(&rest[..end.start()]));
        Some(start.start()..start.end() + end.or_else(|| KEY_BODY.find(rest))?.end())
    })
}

/// The lines of a private key, each of which a run may show alone.
pub(super) fn key_lines(secret: &str) -> impl Iterator<Item = &str> {
    let block = if KEY_START.is_match(secret) { secret } else { "" };
    KEY_LINE.find_iter(block).map(|line| line.as_str())
}

/// E-mail addresses, and not `git@host:path`.
pub(super) fn addresses(text: &str) -> Vec<Range<usize>> {
    if !text.contains('@') {
        return Vec::new();
    }
    let address = |found: regex::Match<'_>| {
        let is_escaped =
            text[..found.start()].ends_with('\\') && found.as_str().starts_with(['n', 'r', 't']);
        let range = found.start() + usize::from(is_escaped)..found.end();
        let address = &text[range.clone()];
        let is_other = address.starts_with('@') || address.starts_with("git@");
        (!is_other && !address.ends_with(HIDDEN_DOMAIN)).then_some(range)
    };
    ADDRESS.find_iter(text).filter_map(address).collect()
}
