//! The layers of `doc/architecture.md` are those of the code.

use std::path::Path;

use regex::Regex;

use crate::prelude::*;

/// Each module may use those on earlier lines.
const LAYERS: [&[&str]; 15] = [
    &["platform"],
    &["domain"],
    &["policy"],
    &["config"],
    &["edit"],
    &["chat"],
    &["host"],
    &["store"],
    &["context"],
    &["approval"],
    &["tools"],
    &["agent"],
    &["conversation"],
    &["editor", "headless"],
    &["cli"],
];
const PURE: [&str; 4] = ["domain", "policy", "edit", "chat"];

struct Source {
    name: String,
    module: String,
    /// Without its tests.
    code: String,
}

fn sources() -> Vec<Source> {
    let root = Path::new(ROOT).join("src");
    let read = |path: &Path| {
        let name = path.strip_prefix(&root).unwrap().to_str().unwrap().to_owned();
        let module = name.split(['/', '.']).next().unwrap().to_owned();
        let text = std::fs::read_to_string(path).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().to_owned();
        Source { name, module, code }
    };
    let paths = ignore::Walk::new(&root).flatten().map(ignore::DirEntry::into_path);
    let files = paths.filter(|it| it.extension().is_some_and(|it| it == "rs"));
    let is_product = |it: &Source| {
        !["lib", "main"].contains(&&*it.module)
            && !it.name.ends_with("tests.rs")
            && !it.name.contains("generated_lua")
    };
    files.map(|it| read(&it)).filter(is_product).collect()
}

fn level(module: &str) -> usize {
    let level = LAYERS.iter().position(|it| it.contains(&module));
    level.unwrap_or_else(|| panic!("{module} has no layer"))
}

/// The top-level modules that it names, by `crate::` or by enough `super::` to get there.
fn imports(Source { name, code, .. }: &Source) -> Vec<String> {
    let depth = name.trim_end_matches("/mod.rs").split('/').count();
    let path = Regex::new(&format!(r"(?:crate::|(?:super::){{{depth}}})(\w+|\{{[^;]*)")).unwrap();
    let first_names = Regex::new(r"(?:^|^\{\s*|,\s*)([a-z]\w*)").unwrap();
    let paths = path.captures_iter(code).map(|it| it.get(1).unwrap().as_str());
    paths.flat_map(|it| first_names.captures_iter(it)).map(|it| it[1].to_owned()).collect()
}

fn upward_imports(source: &Source) -> Vec<String> {
    let is_upward = |it: &String| *it != source.module && level(it) >= level(&source.module);
    let upward = imports(source).into_iter().filter(is_upward);
    upward.map(|it| format!("{} imports {it}", source.name)).collect()
}

fn matches_of(pattern: &str, applies_to: impl Fn(&Source) -> bool) -> Vec<String> {
    let pattern = Regex::new(pattern).unwrap();
    let first = |it: Source| Some(format!("{}: {}", it.name, pattern.find(&it.code)?.as_str()));
    sources().into_iter().filter(applies_to).filter_map(first).collect()
}

#[test]
fn no_module_imports_one_above_it() {
    assert_eq!(sources().iter().flat_map(upward_imports).collect::<Vec<_>>(), [""; 0]);
    for code in ["use crate::agent::A;", "use crate::{domain, agent};", "super::super::agent::f()"]
    {
        let source = Source { name: "chat/a.rs".into(), module: "chat".into(), code: code.into() };
        assert_eq!(upward_imports(&source), ["chat/a.rs imports agent"]);
    }
}

#[test]
fn only_the_platform_knows_the_system() {
    let system = r#"cfg[!_a-z]*\([^)]*\b(unix|windows|target_)|std::os::|rustix::|libc::|"/proc|fs::canonicalize|\.canonicalize\(|\bCommand::new"#;
    assert_eq!(matches_of(system, |it| it.module != "platform"), [""; 0]);
}

#[test]
fn the_pure_layers_use_no_file_process_or_clock() {
    let effects = r"\bfs::|\bplatform::|\.(exists|is_file|is_dir)\(|process::|Instant|SystemTime|tokio::(spawn|time|task)";
    assert_eq!(matches_of(effects, |it| PURE.contains(&&*it.module)), [""; 0]);
}

#[test]
fn all_lua_that_runs_later_goes_through_one_module() {
    let pattern = Regex::new(r"vim\.(schedule|defer_fn)").unwrap();
    let files = ignore::Walk::new(Path::new(ROOT).join("lua")).flatten();
    let schedules = |it: &ignore::DirEntry| {
        std::fs::read_to_string(it.path()).is_ok_and(|code| pattern.is_match(&code))
    };
    let names: Vec<_> = files.filter(schedules).map(|it| it.file_name().to_owned()).collect();
    assert_eq!(names, ["later.lua"]);
}
