//! Text on its way in from files that people save, and on its way out to them.

use std::borrow::Cow;
use std::fmt::Display;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

/// Gives the bytes back if they are neither UTF-8 nor UTF-16.
pub fn decode(bytes: Vec<u8>) -> Result<String, Vec<u8>> {
    let (encoding, mark) = Encoding::for_bom(&bytes).unwrap_or(match bytes[..] {
        [1..=255, 0, _, 0, ..] => (UTF_16LE, 0),
        [0, 1..=255, 0, ..] => (UTF_16BE, 0),
        _ => (UTF_8, 0),
    });
    if encoding == UTF_8 && mark == 0 {
        return String::from_utf8(bytes).map_err(std::string::FromUtf8Error::into_bytes);
    }
    let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark..]);
    text.map(Cow::into_owned).ok_or(bytes)
}

/// As [`decode`], and else as a spreadsheet program on Windows saves it.
pub fn decode_or_windows(bytes: Vec<u8>) -> String {
    decode(bytes).unwrap_or_else(|bytes| WINDOWS_1252.decode(&bytes).0.into_owned())
}

/// Spells out whatever could move a cursor, break a line or turn the text around.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| {
        c.is_control()
            || matches!(c, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let spell = |c: char| if is_unsafe(c) { c.escape_default().collect() } else { c.to_string() };
    text.chars().map(spell).collect()
}

/// `1 subnet`, `2 subnets`.
pub fn count(number: usize, noun: &str) -> String {
    match (number, noun.strip_suffix('y')) {
        (1, _) => format!("1 {noun}"),
        (_, Some(stem)) if !stem.ends_with(['a', 'e']) => format!("{number} {stem}ies"),
        _ if noun.ends_with('s') => format!("{number} {noun}es"),
        _ => format!("{number} {noun}s"),
    }
}

/// `3d`, `1h 30m`.
pub fn duration(duration: std::time::Duration) -> String {
    let (days, rest) = (duration.as_secs() / 86_400, duration.as_secs() % 86_400);
    let parts = [(days, 'd'), (rest / 3600, 'h'), (rest % 3600 / 60, 'm'), (rest % 60, 's')];
    let parts =
        parts.iter().filter(|(number, _)| *number > 0).map(|(it, unit)| format!("{it}{unit}"));
    parts.reduce(|a, b| format!("{a} {b}")).unwrap_or("0s".into())
}

pub fn join<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// As [`join`], but past a handful it counts the rest.
pub fn some_of<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let shown = join(items.by_ref().take(8));
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// Names the candidate that `word` is most likely a slip for.
pub fn did_you_mean<'a>(
    word: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<String> {
    let word: String = word.chars().take(100).flat_map(char::to_lowercase).collect();
    let likeness = |candidate: &str| strsim::normalized_damerau_levenshtein(&word, candidate);
    let scored = candidates.into_iter().map(|candidate| {
        let is_part = word.len() > 2 && (candidate.contains(&word) || word.contains(candidate));
        (likeness(candidate) + if is_part { 0.35 } else { 0.0 }, candidate)
    });
    scored
        .filter(|(score, _)| *score >= 0.5)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, best)| format!("did you mean `{best}`?"))
}

#[cfg(test)]
mod tests {

    use super::*;

    #[test]
    fn unicode_is_read_in_every_form_that_editors_save() {
        let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in
            ["é = 1".into(), "\u{feff}é = 1".into(), utf16("\u{feff}é = 1"), utf16("é = 1")]
        {
            assert_eq!(decode(bytes).unwrap(), "é = 1");
        }
        assert_eq!(decode_or_windows(b"caf\xe9".to_vec()), "café");
    }

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(printable("a\x1b[2J\n\u{202e}é"), "a\\u{1b}[2J\\n\\u{202e}é");
    }
}
