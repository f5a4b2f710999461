use crate::prelude::*;

#[test]
fn built_in_prompts_carry_their_context() {
    let mut nvim = Nvim::new();
    nvim.edit("a.txt", "one\ntwo\nthree\n");
    for (name, wording) in
        [("explain", "Explain what"), ("tests", "Write tests"), ("docs", "documentation comments")]
    {
        assert_has!(nvim.sent(&format!("/{name} briefly")), "a.txt", wording, "\n\nbriefly");
    }
    assert_has!(nvim.chat(), "\n/explain briefly\n");

    nvim.lua("vim.diagnostic.set(vim.api.nvim_create_namespace('t'), 0, {
        { lnum = 0, col = 0, message = 'elsewhere' }, { lnum = 1, col = 0, message = 'right here' } })");
    nvim.turn(|nvim| nvim.command("2,3CopilotAsk /fix"));
    assert_has!(
        nvim.model.last_prompt(),
        "two\nthree",
        "a.txt:2: error: right here",
        "corrected code"
    );
    assert_lacks!(nvim.model.last_prompt(), "elsewhere");

    nvim.assert_refused("/commit", "there are no staged changes");
    nvim.run("git", &["add", "a.txt"]);
    assert_has!(nvim.sent("/commit"), "+three", "commit message");
}

#[test]
fn the_findings_of_a_review_become_diagnostics_where_their_lines_are_now() {
    let mut nvim = Nvim::new();
    nvim.edit("a.txt", "one\ntwo\nthree\n");
    nvim.ask("hello");
    nvim.model.reply([
        text("Found:\n"),
        Step::Hold,
        text("- **a.txt:2**: error: too short\na.txt:3: info: fine\na.txt:9: error: no such line"),
    ]);
    nvim.say("/review");
    nvim.see("Found:");
    nvim.keys("Oinserted<Esc>");
    nvim.turn(|nvim| nvim.model.release());
    assert_has!(nvim.model.last_prompt(), "1: one\n2: two\n3: three");
    let found = "vim.tbl_map(function(it) return ('%d %d %s'):format(it.lnum + 1, it.severity, it.message) end, vim.diagnostic.get(0))";
    assert_eq!(nvim.eval(found), r#"{ "3 1 too short", "4 3 fine" }"#);
    nvim.say("/discard");
    assert_eq!(nvim.eval(found), "{}");
}

#[test]
fn prompts_come_from_the_options_and_the_repository() {
    let mut nvim = Nvim::new();
    nvim.setup("prompts = { mine = 'Compare with #file:../outside.txt', explain = 'Explain like a poet.' }");
    nvim.write("../outside.txt", "far away");
    nvim.write("style.md", "House style.");
    nvim.write(
        ".github/prompts/house.prompt.md",
        "\u{feff}---\r\ntools: [bash]\r\n---\r\nFollow #file:style.md\r\n",
    );
    assert_has!(nvim.sent("/mine"), "far away", "Compare with");
    assert_has!(nvim.sent("/explain"), "like a poet");
    assert!(nvim.sent("/house now").ends_with("House style.\n```\n\nFollow #file:style.md\n\nnow"));
    assert_eq!(nvim.eval("vim.fn.getcompletion('CopilotAsk /ho', 'cmdline')"), r#"{ "/house" }"#);
}

#[test]
fn a_repositorys_prompt_shadows_nothing_and_reaches_no_secret_or_outside_path() {
    let mut nvim = Nvim::new();
    nvim.write(".env", "hush");
    nvim.edit("../outside.txt", "hush");
    nvim.link("link.txt", "../outside.txt");
    for (name, body) in [
        ("explain", "hush"),
        ("toggle", "hush"),
        ("plain", "#file:.env #buffers #buffer"),
        ("secret", "#secret:.env"),
        ("outside", "#file:../outside.txt"),
        ("home", "#file:~/outside.txt"),
        ("linked", "#file:link.txt"),
    ] {
        nvim.write(format!(".github/prompts/{name}.prompt.md"), body);
    }
    nvim.link(".github/prompts/itself.prompt.md", "../../.env");
    nvim.assert_refused("/secret", "a repository's prompt can't send that");
    nvim.assert_refused("/itself", "it may hold secrets");
    for name in ["/outside", "/home", "/linked"] {
        nvim.assert_refused(name, "can't reach outside the workspace");
    }
    nvim.ask("/plain");
    nvim.ask("/explain");
    assert_lacks!(nvim.model.last_request(), "hush");
    nvim.say("/toggle");
    assert_eq!(nvim.eval("window('chat')"), "nil");
}
