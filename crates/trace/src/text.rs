//! Text helpers that every crate shares: token estimates, truncation and dollar amounts.

/// Whether `character` is Chinese, Japanese or Korean, where one character is about one token.
pub fn is_cjk(character: char) -> bool {
    matches!(
        u32::from(character),
        0x1100..=0x11FF // Hangul jamo
        | 0x3005..=0x3007 // Iteration marks and the ideographic zero
        | 0x3041..=0x30FA | 0x30FC..=0x30FF | 0x31F0..=0x31FF | 0xFF66..=0xFF9F // Kana
        | 0x3131..=0x318E | 0xAC00..=0xD7A3 // Hangul
        | 0x3400..=0x4DBF | 0x4E00..=0x9FFF | 0xF900..=0xFAFF | 0x20000..=0x323AF // Han
    )
}

/// One token for each CJK character and one for every four other characters.
pub fn estimate_tokens(text: &str) -> u64 {
    if text.is_ascii() {
        return (text.len() as u64).div_ceil(4);
    }
    // Most text has few characters outside ASCII, so whole stretches are passed over undecoded.
    const STRETCH: usize = 32;
    let stretches = text.as_bytes().chunks(STRETCH).enumerate().filter(|(_, it)| !it.is_ascii());
    let starts = stretches.flat_map(|(number, bytes)| (number * STRETCH..).zip(bytes));
    let others = starts.filter(|(_, byte)| **byte >= 0xC0).map(|(start, _)| &text[start..]);
    let cjk = others.filter(|rest| rest.starts_with(is_cjk)).count() as u64;
    cjk + (text.chars().count() as u64 - cjk).div_ceil(4)
}

/// At most the first `limit` characters of `text`.
pub fn first_chars(text: &str, limit: usize) -> &str {
    text.char_indices().nth(limit).map_or(text, |(end, _)| &text[..end])
}

/// The first `limit` characters of `text`, and `…` if it has more.
pub fn truncate(text: &str, limit: usize) -> String {
    match first_chars(text, limit) {
        start if start.len() < text.len() => format!("{start}…"),
        whole => whole.into(),
    }
}

/// As [`truncate`], with each run of whitespace made one space.
pub fn one_line(text: &str, limit: usize) -> String {
    let words = text.split_whitespace().flat_map(|word| [' '].into_iter().chain(word.chars()));
    let line: String = words.skip(1).take(limit.saturating_add(1)).collect();
    match first_chars(&line, limit) {
        start if start.len() < line.len() => format!("{}…", start.trim_end()),
        _ => line,
    }
}

/// Such as `$1.50` or `$0.0042`. An amount above zero is never shown as zero.
pub fn format_dollars(usd: f64) -> String {
    match usd {
        0.0 => "$0".into(),
        ..0.0001 => "<$0.0001".into(),
        ..1.0 => format!("${usd:.4}"),
        _ => format!("${usd:.2}"),
    }
}
