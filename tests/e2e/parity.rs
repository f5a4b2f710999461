//! Our tools take what the CLI's take. One table of calls goes through the bare CLI, Neovim and `run`.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::prelude::*;
use crate::references::PNG;
use crate::run::run;

const FILES: [(&str, &[u8]); 22] = [
    ("a.txt", b"one\ntwo\nthree\nfour\nfive\n"),
    ("src/deep/b.tsx", b"const Two = 2;\n"),
    ("src/c.rs", b"// two\n"),
    (".github/d.yml", b"two: 2\n"),
    (".gitignore", b"built\n"),
    ("built/e.txt", b"two\n"),
    ("shot.png", PNG),
    (".env", b"KEY=hush\n"),
    ("empty", b""),
    ("blank", b""),
    ("void", b""),
    ("twice", b"x\nx\n"),
    ("plain", b"old\n"),
    ("dos", b"one\r\ntwo\r\n"),
    ("unended", b"one\ntwo"),
    ("doomed", b"x\n"),
    ("moved", b"old\n"),
    ("taken", b"mine\n"),
    ("tabs", b"f() {\n\tif a {\n\t\tb()\n\t}\n}\n"),
    ("trailing", b"a  \nb\t\nc\n"),
    ("curly", "say(“it’s”)\nend\n".as_bytes()),
    ("mixed", b"a\r\nb\nc\r\n"),
];

/// The files that we leave otherwise: why, what the CLI leaves, and what we do.
const OTHER_FILES: [(&str, &str, Option<&str>, &str); 3] = [
    (
        "mixed",
        "a line that is left alone keeps its bytes",
        Some("A\r\nb\r\nc\r\n"),
        "A\r\nb\nc\r\n",
    ),
    ("new/folder/file", "a `mkdir` first would need approval, and couldn't be undone", None, "x\n"),
    ("blank", "a patch adds whole lines, as git's do", Some("filled"), "filled\n"),
];

struct Case {
    tool: &'static str,
    arguments: Value,
    /// What the result holds. With `!` in front, what it lacks.
    expected: &'static [&'static str],
    /// Why we differ, and what our result then holds.
    difference: Option<(&'static str, &'static str)>,
}

fn same(tool: &'static str, arguments: Value, expected: &'static [&'static str]) -> Case {
    Case { tool, arguments, expected, difference: None }
}

fn safer(case: Case, reason: &'static str, ours: &'static str) -> Case {
    Case { difference: Some((reason, ours)), ..case }
}

fn reads(search: &'static str) -> Vec<Case> {
    let content = |mut more: Value| {
        more["output_mode"] = "content".into();
        more
    };
    vec![
        same("view", json!({"path": "W/a.txt"}), &["one", "five"]),
        same("view", json!({"path": "W/a.txt", "view_range": []}), &["one", "five"]),
        same("view", json!({"path": "W/a.txt", "view_range": [2]}), &["!one", "two", "five"]),
        same("view", json!({"path": "W/a.txt", "view_range": [2, 3]}), &["!one", "three", "!four"]),
        same("view", json!({"path": "W/a.txt", "view_range": [4, -1]}), &["!three", "five"]),
        same("view", json!({"path": "W/a.txt", "view_range": [4, 900]}), &["!three", "five"]),
        same("view", json!({"path": "W/a.txt", "forceReadLargeFiles": true}), &["five"]),
        same("view", json!({"path": "W/built/e.txt"}), &["two"]),
        same("view", json!({"path": "W/void"}), &["!Failed"]),
        same("view", json!({"path": "W/src"}), &["c.rs", "deep"]),
        same("view", json!({"path": "W/shot.png"}), &["image"]),
        safer(
            same("view", json!({"path": "W/.env"}), &["hush"]),
            "a secret file needs consent",
            "Denied",
        ),
        same(search, json!({"pattern": "two"}), &["a.txt", "c.rs", "d.yml", "!b.tsx", "!e.txt"]),
        same(search, json!({"pattern": "two", "-i": true, "type": "tsx"}), &["b.tsx", "!a.txt"]),
        same(search, json!({"pattern": "two", "type": "rust"}), &["c.rs", "!a.txt"]),
        same(
            search,
            json!({"pattern": "(?i)two", "glob": "*.{rs,tsx}"}),
            &["b.tsx", "c.rs", "!a.txt"],
        ),
        same(search, json!({"pattern": "two", "glob": "!*.txt"}), &["c.rs", "!a.txt"]),
        same(search, json!({"pattern": "two", "paths": "built"}), &["e.txt"]),
        same(search, json!({"pattern": "two", "paths": ["src", "nowhere"]}), &["c.rs", "nowhere"]),
        same(search, json!({"pattern": "^f", "paths": "a.txt", "output_mode": "count"}), &["2"]),
        same(
            search,
            content(json!({"pattern": "three", "-C": 1, "-A": 0, "-B": 0})),
            &["two", "four", "!five"],
        ),
        same(
            search,
            content(json!({"pattern": "three", "-A": 2, "-n": true})),
            &["3:three", "five", "!two"],
        ),
        same(search, content(json!({"pattern": "^f", "head_limit": 1})), &["four", "!five"]),
        same(
            search,
            content(json!({"pattern": "four\\nfive", "multiline": true})),
            &["four", "five"],
        ),
        safer(
            same(search, content(json!({"pattern": "KEY"})), &["hush"]),
            "a search shows no secret file",
            "Left out .env",
        ),
        same("glob", json!({"pattern": "**/*.tsx"}), &["b.tsx"]),
        same("glob", json!({"pattern": "*.{rs,yml}"}), &["c.rs", "d.yml"]),
        same("glob", json!({"pattern": "src/**"}), &["b.tsx", "c.rs", "!a.txt"]),
        same(
            "glob",
            json!({"pattern": "*", "paths": ["src/deep", ".github"]}),
            &["b.tsx", "d.yml", "!c.rs"],
        ),
    ]
}

/// These are judged by the files that they leave.
fn edits_of_claude() -> Vec<Case> {
    let edit = |path: &str, old: &str, new: &str| {
        same("edit", json!({"path": path, "old_str": old, "new_str": new}), &[])
    };
    vec![
        edit("W/plain", "old", "new\nand more"),
        edit("W/empty", "", "filled\n"),
        edit("W/dos", "one\ntwo", "1\n2"),
        edit("W/unended", "two", "2"),
        edit("W/tabs", "    if a {\n        b()", "    if a {\n        c()\n        d()"),
        edit("W/trailing", "a\nb\nc", "a\nb\nC"),
        edit("W/mixed", "a\nb\nc", "A\nb\nc"),
        edit("W/twice", "x", "y"),
        edit("W/doomed", "absent", "y"),
        edit("W/nowhere", "x", "y"),
        same("edit", json!({"path": "W/moved", "old_str": "old"}), &["new_str"]),
        same("create", json!({"path": "W/made", "file_text": "new\n"}), &[]),
        same("create", json!({"path": "W/bare", "file_text": "no end"}), &[]),
        same("create", json!({"path": "W/__init__.py", "file_text": ""}), &[]),
        same("create", json!({"path": "W/new/folder/file", "file_text": "x\n"}), &[]),
        same("create", json!({"path": "W/taken", "file_text": "theirs\n"}), &["exists"]),
    ]
}

fn edits_of_gpt() -> Vec<Case> {
    [
        "*** Update File: plain\n@@\n-old\n+new\n+and more",
        "*** Update File: dos\n@@ one\n-two\n+2",
        "*** Update File: tabs\n@@\n     if a {\n-        b()\n+        c()",
        "*** Update File: trailing\n@@\n a\n b\n-c\n+C",
        "*** Update File: curly\n@@\n say(\"it's\")\n-end\n+END",
        "*** Update File: mixed\n@@\n-a\n+A\n b\n c",
        "*** Update File: blank\n@@\n+filled",
        "*** Update File: moved\n*** Move to: new/place\n@@\n-old\n+new",
        "*** Update File: twice\n@@\n-absent\n+y",
        "*** Delete File: doomed\n*** Add File: new/made\n+new",
        "*** Delete File: taken\n*** Add File: taken\n+replaced",
    ]
    .map(|body| {
        same("apply_patch", json!(format!("*** Begin Patch\n{body}\n*** End Patch\n")), &[])
    })
    .into()
}

fn prepare(model: &str, cases: &[Case]) -> (Home, Vec<Step>) {
    let mut home = Home::signed_in();
    home.environment.insert("COPILOT_MODEL", model.to_owned());
    FILES.iter().for_each(|(name, bytes)| _ = home.write(name, bytes));
    let root = format!("{}/", home.workspace.display());
    let call =
        |it: &Case| tool(it.tool, it.arguments.to_string().replace("W/", &root).parse().unwrap());
    let calls = cases.iter().map(call).collect();
    (home, calls)
}

fn files(home: &Home) -> BTreeMap<String, String> {
    let names = home.run("git", &["ls-files", "--others", "--exclude=*.png"]);
    names.lines().map(|it| (it.to_owned(), home.read(it))).collect()
}

/// What is wrong with the results.
fn faults(who: &str, home: &Home, cases: &[Case], results: &[String]) -> Vec<String> {
    assert_eq!(results.len(), cases.len());
    let check = |(case, result): (&Case, &String)| {
        let result = result.replace(home.workspace.to_str().unwrap(), "W");
        let holds =
            |it: &&str| it.strip_prefix('!').map_or(result.contains(it), |it| !result.contains(it));
        let is_right = match case.difference.filter(|_| who != "the bare CLI") {
            Some((_, ours)) => result.contains(ours) && !case.expected.iter().any(holds),
            None => case.expected.iter().all(holds),
        };
        (!is_right).then(|| format!("{who}: {} {}: {result:?}", case.tool, case.arguments))
    };
    cases.iter().zip(results).filter_map(check).collect()
}

fn compare(model: &str, cases: Vec<Case>) {
    let (control, calls) = prepare(model, &cases);
    let mut found = faults("the bare CLI", &control, &cases, &control.bare(calls));

    let (home, calls) = prepare(model, &cases);
    home.model.reply(calls);
    run(&home, &["--mode", "agent", "--allow", "edit(**)", "go"], "");

    let (editors, calls) = prepare(model, &cases);
    let mut nvim = Nvim::start(editors);
    nvim.setup("mode = 'agent', rules = { allow = { 'edit(**)' } }");
    nvim.model.reply(calls);
    nvim.turn(|nvim| {
        nvim.say("go");
        nvim.request("approval");
        nvim.answer("deny");
    });

    for (who, home) in [("run", &home), ("Neovim", &nvim)] {
        found.extend(faults(who, home, &cases, &home.model.messages("tool")));
        let (ours, mut theirs) = (files(home), files(&control));
        for (name, _, of_cli, of_ours) in OTHER_FILES {
            let is_written =
                cases.iter().any(|it| it.tool != "view" && it.arguments.to_string().contains(name));
            if is_written {
                assert_eq!(theirs.insert(name.to_owned(), of_ours.to_owned()).as_deref(), of_cli);
            }
        }
        let differing =
            ours.keys().chain(theirs.keys()).filter(|it| ours.get(*it) != theirs.get(*it));
        found.extend(
            differing
                .map(|it| format!("{who}: {it} is {:?}, not {:?}", ours.get(it), theirs.get(it))),
        );
        assert_has!(home.model.last_request(), "iVBORw0KGgo");
    }
    assert!(found.is_empty(), "{}", found.join("\n"));
}

#[test]
fn for_claude() {
    compare("claude-sonnet-4.6", reads("grep").into_iter().chain(edits_of_claude()).collect());
}

#[test]
fn for_gpt() {
    compare("gpt-5.4", reads("rg").into_iter().chain(edits_of_gpt()).collect());
}
