//! The permission rules of an enterprise's or a machine's managed settings, such as `Read(private/**)`.
//! The CLI applies them to its own tools, but only after we have asked the user, and never to ours.

use std::path::Path;

use globset::{GlobBuilder, GlobMatcher};
use serde::Deserialize;

use super::{Access, FileInfo, Ruling, UrlPattern, shell};

/// As the CLI composes it from every source.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Managed {
    deny: Vec<ManagedRule>,
    ask: Vec<ManagedRule>,
    /// One from each source. Each must admit a call.
    #[serde(rename = "_allowLists")]
    allow_lists: Vec<Vec<ManagedRule>>,
    /// No address outside one of these may be reached.
    #[serde(rename = "_limitToLists")]
    boundaries: Vec<Vec<ManagedRule>>,
    /// Whether what no rule allows needs a person.
    #[serde(rename = "_defaultAskActive")]
    asks_by_default: bool,
    #[serde(rename = "_mcpDefaultAskActive")]
    asks_for_mcp: bool,
    #[serde(rename = "_customToolDefaultAskActive")]
    asks_for_custom_tools: bool,
}

/// A tool by its name and origin.
#[derive(Clone, Copy)]
pub enum Tool<'a> {
    BuiltIn,
    /// As `SERVER-TOOL`.
    Mcp(&'a str),
    Custom(&'a str),
}

#[derive(Clone, Deserialize)]
#[serde(from = "String")]
struct ManagedRule {
    text: String,
    /// None if we can't read the rule, which leaves it to the CLI.
    target: Option<ManagedTarget>,
}

#[derive(Clone)]
enum ManagedTarget {
    Shell(GlobMatcher),
    Read(PathPattern),
    Edit(PathPattern),
    Domain(UrlPattern),
    Mcp(GlobMatcher),
    Custom(GlobMatcher),
}

#[derive(Clone)]
enum PathPattern {
    InWorkspace(GlobMatcher),
    Anywhere(GlobMatcher),
}

impl Managed {
    pub fn denies_any(&self) -> bool {
        !self.deny.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.deny.is_empty() && self.ask.is_empty() && !self.asks_by_default
    }

    pub fn denies_reads(&self) -> bool {
        self.deny.iter().any(|it| matches!(it.target, Some(ManagedTarget::Read(_))))
    }

    pub fn ruling(&self, tool: Tool, access: &Access) -> Ruling {
        let urls = access.urls();
        let is_outside = |list: &Vec<ManagedRule>| {
            urls.iter().any(|url| !list.iter().any(|it| it.admits_url(url)))
        };
        let asks_by_default = match (access, tool) {
            (Access::Other, Tool::Mcp(_)) => self.asks_for_mcp,
            (Access::Other, Tool::Custom(_)) => self.asks_for_custom_tools,
            // The CLI's own parser rules on it, and asks again if a person is needed.
            (Access::Shell { command, .. }, _) if shell::plain_commands(command).is_none() => false,
            (Access::Other | Access::Question | Access::Bookkeeping, _) => false,
            _ => self.asks_by_default,
        };
        let is_allowed = || {
            !self.allow_lists.is_empty()
                && self.allow_lists.iter().all(|list| admits(list, tool, access))
        };
        if let Some(rule) = self.deny.iter().find(|it| it.touches(tool, access)) {
            Ruling::Denied(format!("the managed settings deny {}", rule.text))
        } else if self.boundaries.iter().any(is_outside) {
            Ruling::Denied("the managed settings allow only other domains".to_owned())
        } else if self.ask.iter().any(|it| it.touches(tool, access)) {
            Ruling::Reserved { by_name: true }
        } else if asks_by_default && !is_allowed() {
            Ruling::Reserved { by_name: false }
        } else {
            Ruling::Free
        }
    }
}

/// Whether the list covers all that the call does.
fn admits(list: &[ManagedRule], tool: Tool, access: &Access) -> bool {
    let mut targets = list.iter().flat_map(|it| &it.target);
    match access {
        Access::Shell { command, .. } => shell::plain_commands(command).is_some_and(|all| {
            all.iter().all(|words| {
                targets.clone().any(
                    |it| matches!(it, ManagedTarget::Shell(glob) if glob.is_match(words.join(" "))),
                )
            })
        }),
        Access::Url(url) => url.parse().is_ok_and(|url| list.iter().any(|it| it.admits_url(&url))),
        Access::Read(file) => targets
            .any(|it| matches!(it, ManagedTarget::Read(paths) if paths.hold(&file.real, file))),
        Access::Edit(file) => targets
            .any(|it| matches!(it, ManagedTarget::Edit(paths) if paths.hold(&file.real, file))),
        _ => list.iter().any(|it| it.touches(tool, access)),
    }
}

impl ManagedRule {
    /// Whether it covers any part of the call.
    fn touches(&self, tool: Tool, access: &Access) -> bool {
        let Some(target) = &self.target else { return false };
        match (target, access, tool) {
            (ManagedTarget::Shell(glob), Access::Shell { command, .. }, _) => {
                shell::plain_commands(command)
                    .iter()
                    .flatten()
                    .any(|words| glob.is_match(words.join(" ")))
            }
            (ManagedTarget::Read(paths), Access::Read(file), _)
            | (ManagedTarget::Edit(paths), Access::Edit(file), _) => {
                paths.hold(&file.path, file) || paths.hold(&file.real, file)
            }
            (ManagedTarget::Domain(pattern), ..) => {
                access.urls().iter().any(|it| pattern.covers(it))
            }
            (ManagedTarget::Mcp(glob), _, Tool::Mcp(name))
            | (ManagedTarget::Custom(glob), _, Tool::Custom(name)) => glob.is_match(name),
            _ => false,
        }
    }

    fn admits_url(&self, url: &reqwest::Url) -> bool {
        matches!(&self.target, Some(ManagedTarget::Domain(pattern)) if pattern.allows(url))
    }
}

impl PathPattern {
    /// `//a` is absolute, `/a` and `./a` start at the workspace, and `a` may be in any folder.
    fn parse(pattern: &str) -> Option<Self> {
        let glob = |it: &str| {
            Some(GlobBuilder::new(it).literal_separator(true).build().ok()?.compile_matcher())
        };
        if pattern.starts_with("//") {
            glob(&pattern[1..]).map(PathPattern::Anywhere)
        } else if let Some(rest) = pattern.strip_prefix("~/") {
            let home = globset::escape(&std::env::home_dir()?.to_string_lossy());
            glob(&format!("{home}/{rest}")).map(PathPattern::Anywhere)
        } else if let Some(rest) = pattern.strip_prefix("./").or(pattern.strip_prefix('/')) {
            glob(rest).map(PathPattern::InWorkspace)
        } else {
            glob(&format!("**/{pattern}")).map(PathPattern::Anywhere)
        }
    }

    fn hold(&self, path: &Path, file: &FileInfo) -> bool {
        let relative = path.strip_prefix(&file.workspace);
        match self {
            PathPattern::InWorkspace(glob) => relative.is_ok_and(|it| glob.is_match(it)),
            // A folder above the workspace must not make all of it match `private/**`.
            PathPattern::Anywhere(glob) if glob.glob().glob().starts_with("**/") => {
                glob.is_match(relative.unwrap_or(path))
            }
            PathPattern::Anywhere(glob) => glob.is_match(path),
        }
    }
}

impl From<String> for ManagedRule {
    fn from(text: String) -> Self {
        let (kind, pattern) =
            text.strip_suffix(')').and_then(|it| it.split_once('(')).unwrap_or((&text, "*"));
        // Only `*` is special in these.
        let wild = |it: &str| {
            it.split('*').map(globset::escape).collect::<Vec<_>>().join("*").replace(',', "[,]")
        };
        let glob = |it: String| {
            Some(GlobBuilder::new(&it).backslash_escape(false).build().ok()?.compile_matcher())
        };
        let target = match kind.to_lowercase().as_str() {
            "shell" | "bash" | "powershell" => {
                let start = pattern.strip_suffix(":*").or(pattern.strip_suffix(" *"));
                glob(start.map_or(wild(pattern), |it| format!("{{{0},{0} *}}", wild(it))))
                    .map(ManagedTarget::Shell)
            }
            "read" => PathPattern::parse(pattern).map(ManagedTarget::Read),
            "edit" | "write" => PathPattern::parse(pattern).map(ManagedTarget::Edit),
            "domain" => UrlPattern::parse(pattern).map(ManagedTarget::Domain),
            "mcp" => {
                let (server, tool) = pattern.split_once('/').unwrap_or((pattern, "*"));
                // So the CLI names the tool for the model.
                let is_odd = |c: char| !c.is_ascii_alphanumeric() && !"_*".contains(c);
                glob(format!("{server}-{tool}").replace(is_odd, "-")).map(ManagedTarget::Mcp)
            }
            "customtool" => glob(wild(pattern)).map(ManagedTarget::Custom),
            _ => None,
        };
        ManagedRule { text, target }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn file(path: &str) -> FileInfo {
        let path = Path::new("/private/w").join(path);
        FileInfo {
            is_configuration: false,
            real: path.clone(),
            path,
            workspace: "/private/w".into(),
            secret: false,
            outside: false,
        }
    }

    fn shell(command: &str) -> Access {
        Access::command(command, "/w".as_ref())
    }

    /// The expected files are those that the CLI's own `view` refuses.
    #[test]
    fn a_path_rule_covers_what_it_does_in_the_cli() {
        let files =
            ["a.txt", "sub/a.txt", "private/x", "sub/private/x", "private/d/y", "/out/b.txt"];
        for (rule, expected) in [
            ("Read(a.txt)", "a.txt sub/a.txt"),
            ("Read(./a.txt)", "a.txt"),
            ("Read(/a.txt)", "a.txt"),
            ("Read(private)", ""),
            ("Read(private/*)", "private/x sub/private/x"),
            ("Read(private/**)", "private/x sub/private/x private/d/y"),
            ("Read(*.txt)", "a.txt sub/a.txt /out/b.txt"),
            ("Read(//out/*)", "/out/b.txt"),
            ("Read(/out/*)", ""),
            ("Read", &files.join(" ")),
            ("Edit(a.txt)", ""),
        ] {
            let managed: Managed = serde_json::from_value(json!({"deny": [rule]})).unwrap();
            let is_denied =
                |it: &&str| managed.ruling(Tool::BuiltIn, &Access::Read(file(it))) != Ruling::Free;
            assert_eq!(
                files.into_iter().filter(is_denied).collect::<Vec<_>>().join(" "),
                expected,
                "{rule}"
            );
        }
    }

    #[test]
    fn deny_comes_before_ask_and_every_list_must_allow() {
        let managed: Managed = serde_json::from_value(json!({
            "deny": ["Shell(rm:*)", "Domain(*.evil.test)", "Mcp(db/drop)", "Mcp(my.db/drop.all)"],
            "ask": ["Shell(git push *)", "CustomTool(deploy)"],
            "_allowLists": [["Shell(git *)", "Shell(ls)", "Read(**)"], ["Shell(git *)", "Read(**)"]],
            "_limitToLists": [["Domain(*.test)"]],
            "_defaultAskActive": true,
        }))
        .unwrap();
        for (tool, access, expected) in [
            (Tool::BuiltIn, shell("cd x && rm -r y | tail"), "deny"),
            (Tool::Mcp("my-db-drop-all"), Access::Other, "deny"),
            (Tool::BuiltIn, shell("curl -s 'http://a.evil.test/x'"), "deny"),
            (Tool::BuiltIn, Access::Url("https://example.com".into()), "deny"),
            (Tool::Mcp("db-drop"), Access::Other, "deny"),
            (Tool::BuiltIn, shell("git push"), "ask"),
            (Tool::Custom("deploy"), Access::Other, "ask"),
            (Tool::BuiltIn, shell("ls"), "unlisted"),
            (Tool::BuiltIn, shell("git commit -m 'tidy; rm old'"), "free"),
            (Tool::BuiltIn, Access::Edit(file("a")), "unlisted"),
            (Tool::BuiltIn, shell("git rm x && git status"), "free"),
            (Tool::BuiltIn, Access::Read(file("")), "free"),
            (Tool::Mcp("db-list"), Access::Other, "free"),
            (Tool::BuiltIn, Access::Question, "free"),
        ] {
            let ruling = match managed.ruling(tool, &access) {
                Ruling::Denied(_) => "deny",
                Ruling::Reserved { by_name: true } => "ask",
                Ruling::Reserved { by_name: false } => "unlisted",
                Ruling::Free | Ruling::Allowed => "free",
            };
            assert_eq!(ruling, expected, "{access:?}");
        }
    }
}
