use crate::prelude::*;

fn reading() -> Nvim {
    let mut nvim = Nvim::new();
    nvim.setup("mode = 'read', attach_buffer = false");
    nvim
}

/// What the model gets back for one call.
fn result(nvim: &mut Nvim, name: &str, arguments: serde_json::Value) -> String {
    nvim.result(tool(name, arguments))
}

#[test]
fn reads_inside_run_and_everything_else_is_denied_for_each_model_family() {
    for (model, search) in [("claude-sonnet-4.5", "grep"), ("gpt-5.4", "rg")] {
        let mut nvim = Nvim::new();
        nvim.setup(&format!("mode = 'read', model = '{model}'"));
        nvim.write("a.txt", "public word\n");
        nvim.write(".env", "hush word");
        nvim.write(
            "deploy",
            format!("-----BEGIN PRIVATE KEY-----\n{}\nhush word", "Ab1+".repeat(16)),
        );
        nvim.write("../out/side.txt", "hush word");
        nvim.link("door", "../out");
        nvim.link("alias.txt", ".env");

        assert_eq!(result(&mut nvim, "view", json!({"path": "a.txt"})), "1. public word");
        let everywhere = json!({"pattern": "word", "output_mode": "content"});
        let left_out =
            "[Left out door: it is a symlink.]\n[Left out .env, deploy: it may hold secrets.]";
        assert_eq!(
            result(&mut nvim, search, everywhere),
            format!("a.txt:1:public word\n{left_out}")
        );
        assert_eq!(
            result(&mut nvim, "glob", json!({"pattern": "**/*.txt"})),
            "a.txt\n[Left out door: it is a symlink.]"
        );
        let patch = json!("*** Begin Patch\n*** Add File: made\n+x\n*** End Patch\n");
        let edit = json!({"path": nvim.workspace.join("made"), "file_text": "x"});
        let denied = [
            ("view", json!({"path": "../out/side.txt"}), "outside the workspace"),
            ("view", json!({"path": "door/side.txt"}), "outside the workspace"),
            (search, json!({"pattern": "word", "paths": "door"}), "outside the workspace"),
            (search, json!({"pattern": "word", "paths": "nope/../door"}), "outside the workspace"),
            (search, json!({"pattern": "word", "paths": "nope/../alias.txt"}), "may hold secrets"),
            ("view", json!({"path": "alias.txt"}), "may hold secrets"),
            ("view", json!({"path": "deploy", "view_range": [3, 3]}), "may hold secrets"),
            (search, json!({"pattern": "word", "paths": [".env"]}), "may hold secrets"),
            if search == "rg" {
                ("apply_patch", patch, "only reads")
            } else {
                ("create", edit, "only reads")
            },
            ("bash", json!({"command": "cat .env > made", "description": "x"}), "only reads"),
            ("sql", json!({"query": "select 1"}), "only reads"),
        ];
        for (count, (name, arguments, reason)) in (1..).zip(denied) {
            assert_has!(result(&mut nvim, name, arguments), "Denied");
            assert_has!(nvim.eval(&format!("quickfix()[{count}]")), name, reason);
            assert_eq!(nvim.eval("status().denied"), count.to_string());
        }
        assert_lacks!(nvim.model.last_request(), "hush");
        assert!(!nvim.has("made"));
    }
}

#[test]
fn reads_and_searches_see_unsaved_text_and_respect_gitignore() {
    let mut nvim = reading();
    nvim.write(".gitignore", "built.txt");
    nvim.write("built.txt", "fresh");
    nvim.edit("a.txt", "one\nstale\nthree\n");
    nvim.keys("jccFresh<Esc>:hide edit new.md<CR>ifresh too<Esc>");
    assert_eq!(
        result(&mut nvim, "view", json!({"path": "a.txt", "view_range": [2, -1]})),
        "2. Fresh\n3. three"
    );
    for (arguments, expected) in [
        (
            json!({"pattern": "stale"}),
            "Nothing found.\n[Some files are left out if git ignores them. Name their folder to search them.]",
        ),
        (json!({"pattern": "fresh", "-i": true}), "a.txt\nnew.md"),
        (
            json!({"pattern": "(?i)fresh", "glob": "*.txt", "output_mode": "content", "-B": 1}),
            "a.txt-1-one\na.txt:2:Fresh",
        ),
        (json!({"pattern": "one\\nFresh", "multiline": true, "output_mode": "count"}), "a.txt:1"),
        (json!({"pattern": ".", "type": "md"}), "new.md"),
    ] {
        assert_eq!(result(&mut nvim, "grep", arguments), expected);
    }
    assert_has!(result(&mut nvim, "grep", json!({"pattern": "("})), "Failed", "unclosed group");
    assert_has!(
        result(&mut nvim, "grep", json!({"pattern": "x", "paths": "nope"})),
        "does not exist"
    );
    let deep = nvim.write("src/deep/b.rs", "some words\n".repeat(3000));
    for pattern in ["src/deep/*.rs", "deep/*.rs", deep.to_str().unwrap()] {
        assert_eq!(
            result(&mut nvim, "glob", json!({"pattern": pattern, "paths": "src"})),
            "src/deep/b.rs"
        );
    }
    nvim.write("long.txt", ("word ".repeat(10) + "\n").repeat(2000));
    assert_has!(
        result(&mut nvim, "view", json!({"path": "long.txt"})),
        "\n877. word",
        "Use view_range from line 8"
    );
    assert_has!(result(&mut nvim, "view", json!({"path": 7})), "the arguments are wrong");
}

#[test]
fn a_call_is_a_line_in_order_whose_output_folds_open() {
    let mut nvim = reading();
    nvim.write("a.txt", "inner text");
    nvim.model.reply([
        text("Before."),
        tool("view", json!({"path": "a.txt"})),
        tool("view", json!({"path": "gone"})),
    ]);
    nvim.model.reply([text("After.")]);
    nvim.ask("go");
    assert_has!(
        nvim.chat(),
        "Before.",
        "✓ Ran view: a.txt\n  1. inner text\n✗ Failed view: gone",
        "no such file",
        "After."
    );
    nvim.see("After.");
    assert_lacks!(nvim.screen.text(), "inner text");
    nvim.lua("vim.fn.win_gotoid(window('chat'))");
    nvim.keys("?Ran view<CR>zo");
    nvim.see("inner text");
}

#[test]
fn the_mode_changes_mid_chat_and_going_back_removes_our_tools() {
    let mut nvim = Nvim::new();
    nvim.write("a.txt", "inner text");
    nvim.say("/mode read");
    assert_has!(result(&mut nvim, "view", json!({"path": "a.txt"})), "inner text");
    nvim.backend().kill();
    nvim.wait("status().connection == 'disconnected'");
    assert_has!(result(&mut nvim, "view", json!({"path": "a.txt"})), "inner text");

    nvim.model.reply([text("busy"), Step::Hold]);
    nvim.say("remember apples");
    nvim.see("busy");
    nvim.ask("/mode passive");
    assert_has!(result(&mut nvim, "view", json!({"path": "a.txt"})), "recorded and not run");
    assert_has!(nvim.model.last_request(), "remember apples");
    assert_lacks!(nvim.model.state().requests.last().unwrap().body["tools"].to_string(), "lsp_");
    assert_has!(nvim.model.messages("system").concat(), "in passive mode");
    assert_eq!(nvim.eval("{ status().mode, status().denied }"), r#"{ "passive", 1 }"#);
}

#[test]
fn rounds_that_read_something_do_not_count_towards_the_stop() {
    let mut nvim = reading();
    for _ in 0..6 {
        nvim.model
            .reply([tool("glob", json!({"pattern": "*"})), tool("bash", json!({"command": "ls"}))]);
    }
    nvim.ask("go");
    assert!(nvim.chat().ends_with("ok"));
}

#[test]
fn the_model_can_ask_a_real_language_server() {
    let mut nvim = reading();
    nvim.edit("a.lua", "local function greet() end\nlocal _ = 'é', greet()\nmissing()\n");
    let place = json!({"path": "a.lua", "line": 2, "symbol": "greet"});
    assert_has!(result(&mut nvim, "lsp_definition", place.clone()), "no running language server");
    nvim.lua(
        "vim.api.nvim_create_autocmd('DiagnosticChanged', { callback = function() wake() end })
         local home = vim.env.HOME
         vim.lsp.start({ cmd = { 'lua-language-server', '--logpath', home .. '/log', '--metapath', home .. '/meta' }, root_dir = vim.fn.getcwd() })",
    );
    nvim.wait("vim.inspect(vim.diagnostic.get(0)):find('Undefined global')");
    assert_has!(
        result(&mut nvim, "diagnostics", json!({})),
        "a.lua:3: warning: Undefined global `missing`"
    );
    assert_eq!(
        result(&mut nvim, "lsp_definition", place.clone()),
        "a.lua:1: local function greet() end"
    );
    nvim.run("mkfifo", &["pipe.lua"]);
    assert_has!(
        result(&mut nvim, "lsp_definition", json!({"path": "pipe.lua", "line": 1, "symbol": "x"})),
        "not a file"
    );
    assert_has!(result(&mut nvim, "lsp_references", place), "a.lua:1:", "a.lua:2:");
    assert_has!(
        result(&mut nvim, "lsp_symbols", json!({"path": "a.lua"})),
        "a.lua:1: [Function] greet"
    );
    assert_has!(result(&mut nvim, "lsp_symbols", json!({"query": "greet"})), "greet");
}
