//! The user's allow and deny rules, such as `shell(git log *)` and `edit(docs/**)`.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use reqwest::Url;
use serde::Deserialize;

use super::{Access, FileInfo, names, shell, urls};

#[derive(Clone, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Rules {
    #[cfg_attr(test, schemars(with = "Vec<String>"))]
    pub allow: Vec<Rule>,
    #[cfg_attr(test, schemars(with = "Vec<String>"))]
    pub deny: Vec<Rule>,
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Rule {
    text: String,
    target: Target,
}

#[derive(Clone)]
enum Target {
    /// If `open`, more words may follow.
    Shell {
        words: Vec<String>,
        open: bool,
    },
    Read(PathGlob),
    Edit(PathGlob),
    Host(GlobMatcher),
    Tool(GlobMatcher),
}

#[derive(Clone)]
/// As it was written, and for folded paths.
struct PathGlob(GlobMatcher, GlobMatcher);

impl Rules {
    /// With a twin for each path rule that leads through a symlink. `resolve` follows them.
    pub fn through_links(&self, workspace: &Path, resolve: impl Fn(&Path) -> PathBuf) -> Rules {
        let with_twins = |rules: &[Rule], allows: bool| {
            let twin = |rule: &Rule| {
                let (Target::Read(paths) | Target::Edit(paths)) = &rule.target else { return None };
                let (named, rest) = paths.split(workspace);
                let real = resolve(&named);
                // A repository's own link must not carry an allow rule out of it.
                let escapes = named.ancestors().skip(1).any(|it| resolve(it) == workspace)
                    && !real.starts_with(workspace);
                let pattern = Path::new(&globset::escape(real.to_str()?)).join(rest);
                let twin = PathGlob::new(pattern.to_str()?.trim_end_matches(['/', '\\'])).ok()?;
                let target = if matches!(rule.target, Target::Read(_)) {
                    Target::Read(twin)
                } else {
                    Target::Edit(twin)
                };
                (real != named && !(allows && escapes))
                    .then(|| Rule { text: rule.text.clone(), target })
            };
            rules.iter().cloned().chain(rules.iter().filter_map(twin)).collect()
        };
        Rules { allow: with_twins(&self.allow, true), deny: with_twins(&self.deny, false) }
    }

    /// Whether an allow rule spells this word out, and doesn't just cover it with `*`.
    pub fn spell(&self, is_it: impl Fn(&str) -> bool) -> bool {
        self.allow.iter().any(|rule| matches!(&rule.target, Target::Shell { words, .. } if words.iter().any(|it| is_it(it))))
    }

    /// The first rule that forbids the call.
    pub fn denies_reads(&self, tool: &str) -> bool {
        self.deny.iter().any(|it| match &it.target {
            Target::Tool(names) => names.is_match(tool),
            target => matches!(target, Target::Read(_)),
        })
    }

    pub fn denying(&self, tool: &str, access: &Access) -> Option<&str> {
        let forbids = |rule: &&Rule| match (&rule.target, access) {
            (Target::Tool(names), _) => names.is_match(tool),
            (Target::Shell { words, .. }, Access::Shell { command, .. }) => {
                shell::mentions(command, words)
            }
            (Target::Read(paths), Access::Read(file))
            | (Target::Edit(paths), Access::Edit(file)) => [&file.path, &file.real]
                .iter()
                .any(|it| paths.hold(it, file) || paths.hold_any_spelling(it, file)),
            (Target::Host(hosts), Access::Url(url)) => {
                host(url).is_none_or(|it| hosts.is_match(it))
            }
            _ => false,
        };
        self.deny.iter().find(forbids).map(|rule| rule.text.as_str())
    }

    pub fn allow(&self, tool: &str, access: &Access) -> bool {
        let mut targets = self.allow.iter().map(|rule| &rule.target);
        if let Access::Shell { command, detached, workspace, .. } = access {
            return !detached
                && self.uncovered_commands(command, workspace).is_some_and(|it| it.is_empty());
        }
        targets.any(|target| match (target, access) {
            (Target::Tool(names), Access::Other) => names.is_match(tool),
            (Target::Read(paths), Access::Read(file)) => paths.allow(file, file.secret),
            (Target::Edit(paths), Access::Edit(file)) => {
                // Git and the agent run what these folders hold.
                let path = file.real.to_string_lossy().to_lowercase().replace('\\', "/") + "/";
                paths.allow(
                    file,
                    file.secret || path.contains("/.git/") || path.contains("/.github/hooks/"),
                )
            }
            (Target::Host(hosts), Access::Url(url)) => {
                host(url).is_some_and(|it| hosts.is_match(it))
            }
            _ => false,
        })
    }

    /// Those of the line that no allow rule covers. None if it holds more than plain commands.
    pub fn uncovered_commands(&self, line: &str, workspace: &Path) -> Option<Vec<Vec<String>>> {
        let allows = |command: &[String]| {
            self.allow.iter().any(|rule| match &rule.target {
                Target::Shell { words, open: true } => command.starts_with(words),
                Target::Shell { words, open: false } => command == words,
                _ => false,
            })
        };
        // Only `shell(*)` matches a command of no words.
        if allows(&[]) {
            return Some(Vec::new());
        }
        let all = shell::essential_commands(line, workspace)?.into_iter().filter(|it| !allows(it));
        Some(all.map(shell::without_pager).filter(|it| !allows(it)).collect())
    }
}

impl Rule {
    pub fn is_exact_command(&self) -> bool {
        matches!(self.target, Target::Shell { open: false, .. })
    }
}

impl PathGlob {
    fn new(pattern: &str) -> Result<Self, String> {
        let exact = glob(pattern)?;
        let folded = glob(&names::composed(pattern).to_lowercase()).unwrap_or(exact.clone());
        Ok(PathGlob(exact, folded))
    }

    /// For a denial, which must hold on a file system that has several spellings for a name.
    fn hold_any_spelling(&self, path: &Path, file: &FileInfo) -> bool {
        let [path, workspace] =
            [path, &file.workspace].map(|it| PathBuf::from(names::folded(&it.to_string_lossy())));
        let subject = path
            .strip_prefix(workspace)
            .into_iter()
            .chain([&*path].into_iter().filter(|_| self.is_absolute()));
        subject.flat_map(Path::ancestors).any(|it| self.1.is_match(it))
    }

    fn is_absolute(&self) -> bool {
        Path::new(self.0.glob().glob()).has_root()
    }

    /// The names before the first wildcard, and the rest.
    fn split(&self, workspace: &Path) -> (PathBuf, PathBuf) {
        let names: Vec<_> = Path::new(self.0.glob().glob()).iter().collect();
        let plain = names
            .iter()
            .take_while(|it| !it.to_string_lossy().contains(['*', '?', '[', '{']))
            .count();
        (workspace.join(PathBuf::from_iter(&names[..plain])), names[plain..].iter().collect())
    }

    /// A relative pattern is about the workspace. One that matches a folder covers its files.
    fn hold(&self, path: &Path, file: &FileInfo) -> bool {
        self.subject(path, file).is_some_and(|path| path.ancestors().any(|it| self.0.is_match(it)))
    }

    /// A delicate file has to be named in full.
    fn allow(&self, file: &FileInfo, is_delicate: bool) -> bool {
        match is_delicate {
            _ if file.outside && !self.is_absolute() => false,
            true => self.subject(&file.real, file) == Some(Path::new(self.0.glob().glob())),
            false => self.hold(&file.real, file),
        }
    }

    fn subject<'a>(&self, path: &'a Path, file: &FileInfo) -> Option<&'a Path> {
        if self.is_absolute() { Some(path) } else { path.strip_prefix(&file.workspace).ok() }
    }
}

fn glob(pattern: &str) -> Result<GlobMatcher, String> {
    let glob = GlobBuilder::new(pattern).literal_separator(true).build();
    glob.map(|it| it.compile_matcher()).map_err(|error| format!("is wrong: {}", error.kind()))
}

pub(super) fn host(url: &str) -> Option<String> {
    Some(urls::host(&Url::parse(url).ok().filter(Url::has_host)?).to_owned())
}

impl TryFrom<String> for Rule {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match Target::parse(&text) {
            Ok(target) => Ok(Rule { text, target }),
            Err(problem) => Err(format!("the rule `{text}` {problem}")),
        }
    }
}

impl std::str::FromStr for Rule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.to_owned().try_into()
    }
}

impl Target {
    fn parse(rule: &str) -> Result<Self, String> {
        const FORMS: &str =
            "must be shell(COMMAND), read(GLOB), edit(GLOB), url(HOST) or tool(NAME)";
        let (kind, pattern) =
            rule.strip_suffix(')').and_then(|it| it.split_once('(')).ok_or(FORMS)?;
        let paths = |pattern: &str| match (pattern.strip_prefix("~/"), std::env::home_dir()) {
            _ if pattern.split('/').any(|name| name == "..") => {
                Err("can't use `..`; give the path in full".to_owned())
            }
            (Some(rest), Some(home)) => PathGlob::new(&home.join(rest).to_string_lossy()),
            _ => PathGlob::new(pattern.trim_start_matches("./")),
        };
        match (kind, pattern.trim()) {
            (_, "") => Err(FORMS.to_owned()),
            ("shell", "*") => Ok(Target::Shell { words: Vec::new(), open: true }),
            ("shell", pattern) => {
                let start = pattern.strip_suffix(" *");
                match shell::plain_commands(start.unwrap_or(pattern)).as_deref() {
                    Some([words]) => {
                        Ok(Target::Shell { words: words.clone(), open: start.is_some() })
                    }
                    _ => Err("must hold one plain command, which may end in ` *`".to_owned()),
                }
            }
            ("read", pattern) => paths(pattern.trim_end_matches('/')).map(Target::Read),
            ("edit", pattern) => paths(pattern.trim_end_matches('/')).map(Target::Edit),
            ("url", pattern) if pattern.contains(['/', ':']) => {
                Err("must name only a host, as in url(*.example.com)".to_owned())
            }
            ("url", pattern) => glob(&pattern.to_lowercase()).map(Target::Host),
            ("tool", pattern) => glob(pattern).map(Target::Tool),
            _ => Err(FORMS.to_owned()),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::{Mode, Ruling, Verdict, decide};
    use super::*;

    fn verdict(allow: &str, deny: &str, tool: &str, access: Access) -> &'static str {
        let list = |rules: &str| json!(rules.split_terminator(", ").collect::<Vec<_>>());
        let rules = serde_json::from_value(json!({"allow": list(allow), "deny": list(deny)}));
        match decide(Mode::Agent, &rules.unwrap(), &Ruling::Free, tool, &access) {
            Verdict::Run => "run",
            Verdict::Ask | Verdict::AskPerson { .. } => "ask",
            Verdict::Deny(_) => "deny",
        }
    }

    #[test]
    fn a_denial_holds_for_every_spelling_and_an_allowance_for_its_own() {
        let read = |path: &str| Access::Read(file(path, false));
        for path in ["/w/Clés/a", "/w/cle\u{301}s/a", "/w/clés./a", "/W/CLÉS"] {
            assert_eq!(verdict("", "read(clés)", "view", read(path)), "deny", "{path}");
        }
        assert_eq!(
            verdict("edit(docs)", "", "edit", Access::Edit(file("/w/Docs/a", false))),
            "ask"
        );
        for line in [
            "RM a",
            "rm.exe a",
            r"C:\bin\Rm.EXE a",
            "Remove-Item a",
            "ls; del a",
            "r`m a",
            "r^m a",
            "cmd /c del a",
            "$x = Remove-Item a",
            "env RM a",
        ] {
            assert_eq!(shell("shell(*)", "shell(rm)", line), "deny", "{line}");
        }
        assert_eq!(shell("shell(*)", "shell(rm)", "redis-cli del RM src/del"), "run");
        let named = super::shell::named_paths(r"gc config\secrets.json", "/w".as_ref());
        assert!(named.contains(Path::new("/w/config/secrets.json")));
    }

    fn shell(allow: &str, deny: &str, command: &str) -> &'static str {
        verdict(allow, deny, "bash", Access::command(command, "/w".as_ref()))
    }

    fn file(path: &str, secret: bool) -> FileInfo {
        FileInfo {
            path: path.into(),
            real: path.into(),
            workspace: "/w".into(),
            secret,
            is_configuration: false,
            outside: !path.starts_with("/w"),
        }
    }

    #[test]
    fn an_allowed_command_carries_no_other() {
        let allow = "shell(git status), shell(git log *), tool(*)";
        for command in ["git status", " git  'status' ", "git log -3 'a; b' && git status"] {
            assert_eq!(shell(allow, "", command), "run", "{command}");
        }
        for rest in ["; rm x", " && rm x", " | sh", "\nrm x", " & rm x", " > x", " $(rm x)"] {
            assert_eq!(shell(allow, "", &format!("git log{rest}")), "ask", "{rest}");
        }
        for rest in [" `x`", " \"$X\"", " <(x)", " \\'; x '", " # '\nx '", "s", " *", " 'open"] {
            assert_eq!(shell(allow, "", &format!("git log{rest}")), "ask", "{rest}");
        }
        for command in ["git status -s", "X=1 git status", "./git status", "", ";"] {
            assert_eq!(shell(allow, "", command), "ask", "{command}");
        }
    }

    #[test]
    fn a_rule_sees_through_what_only_shapes_the_output() {
        for (line, expected) in [
            ("cd /w && git --no-pager log -5 2>&1 | tail -20", "run"),
            ("cd sub; git log >/dev/null 2> /dev/null", "run"),
            (
                "git log | grep -iE 'a|b' -A 2 | sort -rn | uniq -c | sed -n 1,9p | head -n5 | wc -l",
                "run",
            ),
            ("cd /x && git log", "ask"),
            ("cd .. && git log", "ask"),
            ("cd ~/a && git log", "ask"),
            ("cd /w", "ask"),
            ("git log >/dev/null2", "ask"),
            ("git log 2>&1x", "ask"),
            ("git log | head .env", "ask"),
            ("git log || head", "ask"),
            ("git log | sort -o a", "ask"),
            ("git log | uniq - a", "ask"),
            ("git log | grep -r a", "ask"),
            ("git log | grep -f a", "ask"),
            ("git log | sed -n 'w a'", "ask"),
            ("git log | tee a", "ask"),
        ] {
            assert_eq!(shell("shell(git log *)", "", line), expected, "{line}");
        }
    }

    #[test]
    fn a_denied_command_is_found_anywhere_in_a_line() {
        let deny = "shell(rm), shell(git push *)";
        for command in ["ls; rm x", "sudo /bin/rm x", "echo $(r'm' x)", "git -C a push origin"] {
            assert_eq!(shell("shell(*)", deny, command), "deny", "{command}");
        }
        assert_eq!(shell("shell(*)", deny, "git status > form; echo push"), "run");
    }

    #[test]
    fn a_glob_reaches_neither_secrets_nor_git_nor_past_the_workspace() {
        let edit =
            |allow, path, secret| verdict(allow, "", "edit", Access::Edit(file(path, secret)));
        assert_eq!(edit("edit(**)", "/w/a/b", false), "run");
        assert_eq!(edit("edit(docs/)", "/w/docs/a/b", false), "run");
        assert_eq!(edit("edit(**)", "/x/b", false), "ask");
        assert_eq!(edit("edit(**)", "/w/.git/hooks/b", false), "ask");
        assert_eq!(edit("edit(**)", "/w/.github/hooks/b", false), "ask");
        assert_eq!(edit("edit(**), read(.env)", "/w/.env", true), "ask");
        assert_eq!(edit("edit(.env)", "/w/.env", true), "run");
        let read =
            |allow, deny, path| verdict(allow, deny, "view", Access::Read(file(path, false)));
        assert_eq!(read("read(/x)", "", "/x/b"), "run");
        assert_eq!(read("read(**)", "read(private)", "/w/private/b"), "deny");
    }

    #[test]
    fn a_host_is_read_as_a_browser_would() {
        let fetch =
            |url: &str| verdict("url(*.a.test)", "url(b.test)", "web", Access::Url(url.into()));
        assert_eq!(fetch("https://Docs.a.test/x"), "run");
        assert_eq!(fetch("https://docs.a.test@c.test/"), "ask");
        assert_eq!(fetch("https://b.test./"), "deny");
    }

    #[test]
    fn a_mistyped_rule_is_an_error() {
        for rule in ["shel(ls)", "ls", "shell()", "shell(a; b)", "shell(git:*)", "url(https://a)"] {
            assert!(Rule::try_from(rule.to_owned()).is_err_and(|it| it.contains(rule)), "{rule}");
        }
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_rule_is_refused_by_name_or_allows_no_second_command(text in r"(shell|read|edit|url|tool|x)\(?([a*/ .;'{}\[\]~é-]|git){0,6}\)?") {
            match text.parse::<Rule>() {
                Err(problem) => assert!(problem.contains(&text)),
                Ok(rule) => {
                    let is_all = matches!(&rule.target, Target::Shell { words, .. } if words.is_empty());
                    assert_eq!(Rules { allow: vec![rule], deny: Vec::new() }.allow("bash", &Access::command("git a; rm x", "/w".as_ref())), is_all);
                }
            }
        }
    }
}
