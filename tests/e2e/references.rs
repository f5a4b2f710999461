use crate::prelude::*;

pub const PNG: &[u8] =
    b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x06\0\0\0\x1f\x15\xc4\x89\
    \0\0\0\rIDATx\xdacd\xf8\xcfP\x0f\0\x03\x86\x01\x80Z4}k\0\0\0\0IEND\xaeB`\x82";

fn without_the_current_buffer() -> Nvim {
    let mut nvim = Nvim::new();
    nvim.setup("attach_buffer = false");
    nvim
}

#[test]
fn buffers_and_files_come_from_the_editor_before_the_disk() {
    let mut nvim = without_the_current_buffer();
    nvim.edit("b.lua", "in b");
    nvim.edit("a.txt", "on disk");
    nvim.keys("ccunsaved<Esc>");
    nvim.write("my notes.md", "one\ntwo\nthree\n");
    for (prompt, expected) in [
        ("#{buffer}?", "a.txt, lines 1-1:\n```text\nunsaved\n```\n\n#{buffer}?"),
        ("see #file:a.txt.", "unsaved"),
        ("#buffers", "```lua\nin b\n```\n\nThe file a.txt"),
        ("#file:my notes.md please", "```markdown\none\ntwo\nthree\n```"),
        ("#file:\"my notes.md\":2-9", "lines 2-3:\n```markdown\ntwo\nthree\n```"),
    ] {
        assert_has!(nvim.sent(prompt), expected);
    }
    nvim.keys("0vl<Esc>");
    nvim.turn(|nvim| nvim.keys(":CopilotAsk<CR>#selection<C-s>"));
    assert_has!(nvim.model.last_prompt(), "\nun\n");
    assert_lacks!(nvim.model.last_request(), "on disk");
    assert_has!(nvim.chat(), "+ my notes.md\n", "+ my notes.md:2-3\n");

    let plain = "#include #123 `#buffer`\n```\n#file:a.txt\n```";
    assert!(nvim.sent(plain).ends_with(&format!("</current_datetime>\n\n{plain}")));
}

#[test]
fn diagnostics_quickfix_and_terminal_reach_the_model() {
    let mut nvim = without_the_current_buffer();
    nvim.edit("a.txt", "one\ntwo\n");
    nvim.lua("vim.diagnostic.set(vim.api.nvim_create_namespace('t'), 0, { { lnum = 1, col = 0, message = 'typo', source = 'spell' } })");
    assert_has!(nvim.sent("#diagnostics"), "a.txt:2: error: typo [spell]");
    nvim.write(".env", "one=hush");
    nvim.command("vimgrep /one/j a.txt .env");
    assert_has!(nvim.sent("#quickfix"), "a.txt:1: one");
    assert_lacks!(nvim.model.last_request(), "hush");
    nvim.command("split | terminal echo build $((6 * 7)) failed; cat");
    nvim.see("build 42 failed");
    assert_has!(nvim.sent("#terminal"), "```\nbuild 42 failed\n```");
}

#[test]
fn git_diffs_leave_out_secrets_even_renamed_ones() {
    let mut nvim = without_the_current_buffer();
    for (path, content) in [
        ("a.txt", "old\n"),
        ("b b.txt", "old\n"),
        ("x/.env", "A=hush\n"),
        ("id_rsa", "hush\n1\n2\n3\n4\n5\n"),
    ] {
        nvim.write(path, content);
    }
    nvim.commit_all();
    nvim.write("b b.txt", "staged line\n");
    nvim.write("deploy", format!("-----BEGIN PRIVATE KEY-----\n{}\n", "hush".repeat(16)));
    nvim.run("git", &["mv", "id_rsa", "plain.txt"]);
    nvim.write("plain.txt", "hush\n1\n2\n3\n4\n5\n6\n");
    nvim.run("git", &["add", "-A"]);
    nvim.write("a.txt", "unstaged line\n");
    nvim.write("x/.env", "A=hush2\n");
    nvim.run("git", &["config", "diff.external", "touch ran"]);
    assert_has!(nvim.sent("#gitdiff"), "```diff\ndiff --git a/a.txt", "-old\n+unstaged line\n```");
    let staged = nvim.sent("#gitdiff:staged");
    assert_has!(&staged, "+staged line");
    assert_lacks!(staged, "unstaged line");
    assert_lacks!(nvim.model.last_request(), "hush");
    assert_has!(nvim.chat(), "x/.env withheld", "deploy withheld", "plain.txt withheld");
    assert!(!nvim.has("ran"));
}

#[test]
fn a_secret_stays_out_of_a_diff_whatever_its_folder_is_called() {
    use std::os::unix::ffi::OsStrExt;
    let mut nvim = without_the_current_buffer();
    for folder in [&b"caf\xe9"[..], b"[a]*", b"a\\b", b":(top)"] {
        nvim.write(std::path::Path::new(std::ffi::OsStr::from_bytes(folder)).join(".env"), "hush");
    }
    nvim.write("a.txt", "plain");
    nvim.run("git", &["add", "-A"]);
    assert_has!(nvim.sent("#gitdiff:staged"), "+plain");
    assert_lacks!(nvim.model.last_request(), "hush");
}

#[test]
fn a_secret_goes_only_on_purpose() {
    let mut nvim = Nvim::new();
    nvim.edit(".env", "A=hush");
    nvim.link("link.txt", ".env");
    nvim.ask("#buffer #buffers #file:.env #file:link.txt:1 #file:../work/.env");
    assert_lacks!(nvim.model.last_request(), "hush");
    assert_has!(nvim.chat(), "#secret:.env sends it on purpose");
    assert_has!(nvim.sent("#secret:.env"), "A=hush");
}

#[test]
fn files_reach_the_model_as_neovim_would_show_them() {
    let mut nvim = Nvim::new();
    let utf16: Vec<_> =
        "\u{feff}café\r\nthé\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let forms = [
        "café\r\nthé\r\n".as_bytes(),
        "\u{feff}café\nthé\n".as_bytes(),
        b"caf\xe9\nth\xe9\n",
        &utf16,
        "café\nthé".as_bytes(),
    ];
    for (number, bytes) in forms.iter().enumerate() {
        nvim.write(format!("{number}%.txt"), bytes);
        assert_has!(
            nvim.sent(&format!("#file:{number}%.txt")),
            "lines 1-2:\n```text\ncafé\nthé\n```"
        );
    }
    assert_eq!(nvim.eval("#vim.api.nvim_list_bufs()"), "3");
}

#[test]
fn a_reference_that_cannot_be_resolved_stops_the_send() {
    let mut nvim = Nvim::new();
    nvim.write("blob.bin", b"\x7fELF\0\0");
    nvim.write("fake.png", "text");
    nvim.write("big.txt", "line\n".repeat(100_000));
    nvim.run("mkfifo", &["pipe"]);
    for (prompt, cause) in [
        ("see #file:gone.txt now", "#file:gone.txt: there is no such file"),
        ("#file:blob.bin", "blob.bin is binary"),
        ("#file:fake.png", "not a PNG"),
        ("#file:big.txt", "over the limit of 196608 bytes"),
        ("#file:big.txt:200000", "has lines 1-100000"),
        ("#file:pipe", "not a file"),
        ("#gitdiff:staged", "there are no staged changes"),
        ("#gitdiff:stage", "#gitdiff:staged"),
        ("#selection", "nothing was selected"),
        ("#diagnostics", "no diagnostics"),
        ("#quickfix", "list is empty"),
        ("#terminal", "no terminal"),
    ] {
        nvim.assert_refused(prompt, cause);
    }
}

#[test]
fn an_image_goes_to_a_model_that_takes_it() {
    let mut nvim = Nvim::start(Home::signed_in());
    nvim.setup("model = 'grok-4.5'");
    nvim.write("shot.png", PNG);
    nvim.assert_refused("#file:shot.png", "this model takes no images");
    nvim.say("/model gemini-3.8-flash");
    assert_has!(nvim.sent("#file:shot.png"), "data:image/png;base64,iVBORw0KGgo");
}

#[test]
fn context_shows_exactly_what_is_then_sent() {
    let mut nvim = Nvim::new();
    nvim.write("AGENTS.md", "Be brief.");
    nvim.write("b.txt", "bravo");
    nvim.edit("a.txt", "alpha");
    nvim.keys(":CopilotAsk<CR>compare #file:b.txt<Esc>:CopilotAsk /context<CR>");
    nvim.see("The next prompt");
    let (shown, screen) = (nvim.lines(), nvim.screen.text());
    assert_has!(&shown, "+ b.txt", "+ a.txt");
    nvim.turn(|nvim| nvim.keys("q<CR>"));
    let body = shown.rsplit("─\n").next().unwrap();
    assert!(nvim.model.last_prompt().ends_with(&format!("</current_datetime>\n\n{body}")));
    assert_has!(screen, format!("{} bytes", body.len()), "every prompt: AGENTS.md");
}

#[test]
fn references_and_paths_complete() {
    let mut nvim = Nvim::new();
    nvim.write("src/deep/my module.rs", "");
    nvim.keys(":CopilotAsk<CR>see #diag<C-x><C-o> #file:");
    for (letter, end) in [("s", "src/"), ("d", "deep/"), ("m", ".rs")] {
        nvim.keys(&format!("{letter}<C-x><C-o>"));
        nvim.until(end, |nvim| nvim.draft().ends_with(end));
    }
    assert_eq!(nvim.draft(), "see #diagnostics #file:src/deep/my\\ module.rs");
    nvim.keys("<Esc>cc#file:MODULE<C-x><C-o>");
    nvim.see("#file:src/deep/my\\ module.rs");
    assert_eq!(
        nvim.eval("vim.fn.getcompletion('CopilotAsk why #gitdiff:', 'cmdline')"),
        r##"{ "#gitdiff:staged" }"##
    );

    nvim.keys("<Esc>ccé #quick");
    nvim.lua("require('copilot-ask.blink').new():get_completions({ cursor = vim.api.nvim_win_get_cursor(0) }, function(it)
        vim.lsp.util.apply_text_edits({ it.items[1].textEdit }, buffer('prompt'), 'utf-8')
    end)");
    assert_eq!(nvim.draft(), "é #quickfix");
}

#[test]
fn lines_from_the_middle_of_a_key_are_withheld() {
    let mut nvim = Nvim::new();
    let key = |middle| {
        format!(
            "-----BEGIN PRIVATE KEY-----\n{0}{middle}\n{0}",
            ("Ab1+".repeat(16) + "\n").repeat(9)
        )
    };
    nvim.write("conf.yml", key("old"));
    nvim.write("a.txt", "old");
    nvim.commit_all();
    nvim.write("conf.yml", key("hush"));
    nvim.write("a.txt", "new");
    nvim.command("vimgrep /hush/j conf.yml");
    nvim.ask("#gitdiff #quickfix");
    assert_lacks!(nvim.model.last_request(), "hush", "Ab1+");
}

#[test]
fn a_refusal_stays_on_screen_in_insert_mode() {
    let mut nvim = Nvim::new();
    nvim.lua("vim.notify = builtin_notify");
    nvim.keys(":CopilotAsk<CR>#file:nope<C-s>");
    nvim.see("there is no such file");
    nvim.see("connected · passive");
    nvim.command("redraw");
    assert_has!(nvim.screen.text(), "there is no such file");
    nvim.keys("x");
    nvim.wait("vim.o.showmode");
}

#[test]
fn completion_misses_no_name_of_a_large_folder() {
    let mut nvim = Nvim::new();
    nvim.write(".gitignore", "data\n");
    (0..20_000).for_each(|number| _ = nvim.write(format!("data/{number}.csv"), ""));
    nvim.ask("hello");
    // The command line gives up on a slow answer, which a busy machine may give.
    nvim.lua("require('copilot-ask.ui.paths').complete('', 'data/199', false)(function(all) found = all wake() end)");
    nvim.wait("found");
    assert_eq!(nvim.eval("#found"), "111");
}
