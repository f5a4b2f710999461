//! The spellings that some file system takes for one name.

use icu_normalizer::ComposingNormalizer;

/// macOS may give `é` as an `e` and an accent.
pub fn composed(text: &str) -> String {
    ComposingNormalizer::new_nfc().normalize(text).into_owned()
}

/// The same for every spelling of a path. Windows ignores dots and blanks at the end of a name, and takes
/// `name:stream` for a part of that file.
pub fn folded(path: &str) -> String {
    if path.is_ascii()
        && !path.contains([':', '\\', ' '])
        && !path.contains("./")
        && !path.ends_with('.')
    {
        return path.to_ascii_lowercase();
    }
    let plain = |(index, name): (usize, &str)| {
        let is_drive = index == 0 && name.len() == 2 && name.ends_with(':');
        let own = name.split(':').next().unwrap_or(name).trim_end_matches(['.', ' ']);
        if is_drive || own.is_empty() { name } else { own }.to_lowercase()
    };
    composed(path).split(['/', '\\']).enumerate().map(plain).collect::<Vec<_>>().join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_of_a_path_folds_to_one() {
        for (path, expected) in [
            ("/w/Private/A.txt", "/w/private/a.txt"),
            ("/w/CLE\u{301}S", "/w/clés"),
            (r"C:\repo\.npmrc. ", "c:/repo/.npmrc"),
            (r"C:\repo.\.npmrc::$DATA", "c:/repo/.npmrc"),
            ("../a b", "../a b"),
        ] {
            assert_eq!(folded(path), expected);
        }
    }
}
