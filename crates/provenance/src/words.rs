//! Keys by which words are compared, whatever their case and ending.

use std::sync::LazyLock;

use foldhash::HashSet;
use loopscope_analysis::with_stem;

pub(crate) type Key = u64;

const FNV_OFFSET: u64 = 0xcbf2_9ce4_8422_2325;
const FNV_PRIME: u64 = 0x0100_0000_01b3;

/// Words that say nothing of what a sentence is about, those that frame a requirement included.
const STOP_WORDS: &str = "a an the and or but nor if then else so as of to in on at by for with \
    from into onto over under about via per than that this these those it its is are was were be \
    been being am do does did done have has had having will would shall should can could may might \
    must need needs needed not no yes i me my we us our you your he she his her they them their \
    there here what which who whom whose when where why how all any each every both some such only \
    also too very just still already now please s t d ll m re ve don doesn cannot isn able \
    require required requirement mandatory want ask support use using used allow let make sure \
    ensure include provide add get set new one other same more most well however unfortunately \
    since because before after first through within without up out like user client customer";

/// The same for Chinese. They also split a run of characters into the stretches that are compared.
pub(crate) const CHINESE_STOP_WORDS: [&str; 34] = [
    "必须", "需要", "要求", "需求", "支持", "应该", "应当", "可以", "能够", "我们", "你们", "他们",
    "用户", "客户", "使用", "通过", "进行", "已经", "一个", "这个", "那个", "以及", "并且", "或者",
    "但是", "因为", "所以", "如果", "提供", "实现", "功能", "希望", "务必", "同时",
];
pub(crate) const CHINESE_STOP_CHARACTERS: &str =
    "的了是在和与及或也都就而把被还请我你您他她它这那吗呢吧着";

static STOP_KEYS: LazyLock<HashSet<Key>> =
    LazyLock::new(|| STOP_WORDS.split_whitespace().map(word_key).collect());

pub(crate) fn is_stop_word(key: Key) -> bool {
    STOP_KEYS.contains(&key)
}

pub(crate) fn mix(key: Key, unit: u64) -> Key {
    let mixed = (key ^ unit).wrapping_mul(FNV_PRIME);
    mixed ^ (mixed >> 29)
}

/// The key of a text's letters and digits: `FIPS-140` and `fips140` have the same.
pub(crate) fn spelling_key(text: &str) -> Key {
    if text.is_ascii() {
        let kept = text.bytes().filter(u8::is_ascii_alphanumeric);
        return kept.fold(FNV_OFFSET, |key, byte| mix(key, byte.to_ascii_lowercase().into()));
    }
    let kept = text.chars().filter(|character| character.is_alphanumeric());
    kept.flat_map(char::to_lowercase).fold(FNV_OFFSET, |key, it| mix(key, it.into()))
}

pub(crate) fn word_key(word: &str) -> Key {
    with_stem(word, spelling_key)
}

pub(crate) fn number_key(value: f64) -> Key {
    mix(mix(1, (value.abs() * 1e6).round().to_bits()), 1)
}

/// A pattern that is written in the source, for text in lower case. `\b` is ASCII's, which is
/// the fast one.
pub(crate) fn pattern(source: &str) -> regex::Regex {
    regex::Regex::new(&source.replace(r"\b", r"(?-u:\b)")).expect("the pattern is valid")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forms_of_a_word_share_a_key() {
        for forms in [
            ["cancel", "Cancelled", "cancellation"],
            ["arrive", "arrived", "arrivals"],
            ["change", "changing", "changes"],
            ["encrypt", "encrypted", "encryption"],
            ["validate", "validated", "validation"],
        ] {
            assert!(forms.iter().all(|form| word_key(form) == word_key(forms[0])), "{forms:?}");
        }
        assert_ne!(word_key("card"), word_key("care"));
    }
}
