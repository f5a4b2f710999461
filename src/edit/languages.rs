//! Tells whether a block's language suits a file.

/// Each has the labels, file types and extensions of languages that share files.
const FAMILIES: [&str; 36] = [
    "python py pyi python3",
    "rust rs",
    "lua luau",
    "go golang",
    "javascript js jsx mjs cjs typescript ts tsx mts javascriptreact typescriptreact",
    "c h cpp c++ cc cxx hpp hh objc cuda cu",
    "java",
    "kotlin kt kts",
    "cs csharp c#",
    "ruby rb rake gemspec gemfile rakefile",
    "php",
    "swift",
    "scala",
    "dart",
    "zig",
    "elixir ex exs",
    "haskell hs",
    "ocaml ml mli",
    "perl pl pm",
    "sh bash zsh shell fish bashrc zshrc",
    "powershell ps1 pwsh",
    "vim vimscript viml vimrc",
    "sql",
    "html htm vue svelte",
    "css scss less",
    "xml svg",
    "json jsonc json5",
    "yaml yml",
    "toml",
    "ini cfg conf dosini",
    "markdown md mdx",
    "rst",
    "tex latex",
    "make makefile mk",
    "dockerfile docker",
    "terraform tf hcl",
];
const OUTPUT: &str = "console terminal output log shell-session shellsession pycon traceback cmd";
const PLAIN: &str = "text txt plain plaintext code diff patch udiff";

/// A file's extension, or else its name.
pub fn of_path(path: &str) -> String {
    path.rsplit(['/', '\\', '.']).next().unwrap_or_default().to_lowercase()
}

pub fn is_known(name: &str) -> bool {
    family(name).is_some() || name == "txt"
}

pub fn is_markdown(label: &str) -> bool {
    family(label) == family("markdown")
}

/// Whether such a file is made of keys and values.
pub fn has_keys(path: &str) -> bool {
    ["json", "yaml", "css"].map(family).contains(&family(&of_path(path)))
}

/// Whether the label says nothing of the language.
pub fn is_plain(label: &str) -> bool {
    label.is_empty() || lists(PLAIN, label)
}

/// Whether a block so labelled may be code of this file, whose type may be unknown.
pub fn suits(label: &str, path: &str, file_type: &str) -> bool {
    let extension = of_path(path);
    let own = family(file_type).or(family(&extension));
    let holds_scripts = own == family("html") && ["js", "css"].map(family).contains(&family(label));
    match (family(label), own) {
        _ if is_plain(label) || label == file_type || label == extension => true,
        (Some(_), Some(_)) => family(label) == own || holds_scripts,
        (None, Some(_)) => false,
        (other, None) => {
            !lists(OUTPUT, label)
                && (other.is_none() || file_type.is_empty() && other != family("sh"))
        }
    }
}

fn family(name: &str) -> Option<usize> {
    FAMILIES.iter().position(|names| lists(names, name))
}

fn lists(names: &str, name: &str) -> bool {
    names.split(' ').any(|it| it == name)
}
