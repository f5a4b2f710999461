//! Private keys in a text, which are known by their form.

use std::sync::LazyLock;

use regex::Regex;

use super::masking::{blanked, cover};
use super::regex;
use crate::policy::holds_private_key;

const MAX_KEY_BYTES: usize = 16 << 10;

static KEY: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(.*?)(?:-----END|\z)"));
pub(super) static START_OF_KEY: LazyLock<Regex> =
    LazyLock::new(|| regex(r"-{1,5}(B[A-Z ]*-{0,4})?\z"));

/// None if the text holds no private key.
pub fn mask_keys(text: &str) -> Option<String> {
    let keys = KEY.captures_iter(text).filter(|it| holds_private_key(&it[0]));
    let ranges: Vec<_> = keys.filter_map(|it| Some(it.get(1)?.range())).collect();
    (!ranges.is_empty()).then(|| cover(text, ranges, blanked))
}

/// Where a private key starts whose end may be yet to come.
pub fn open_key(text: &str) -> Option<usize> {
    let last = KEY.find_iter(text).last()?;
    let key = last.as_str();
    // Source code has the header too, with no key after it.
    let may_be_one = holds_private_key(key) || !key.trim_end().contains('\n');
    (may_be_one && !key.ends_with("-----END") && key.len() < MAX_KEY_BYTES).then_some(last.start())
}
