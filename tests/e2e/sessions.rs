use crate::prelude::*;

fn short_id(nvim: &mut Nvim) -> String {
    nvim.eval("status().session:sub(1, 8)")
}

#[test]
fn a_terminals_session_resumes_here_in_passive_mode_and_back_again() {
    let home = Home::new();
    home.write("sub/a.txt", "");
    home.model.reply([
        text("Looking."),
        tool("bash", json!({"command": "echo ran", "description": "x"})),
    ]);
    home.model.reply([text("From the terminal.")]);
    home.run(
        "sh",
        &["-c", "cd sub && copilot --no-auto-update --allow-all -p 'terminal question'"],
    );
    home.run(
        "sh",
        &["-c", "mkdir ../other && cd ../other && copilot --no-auto-update -p 'other workspace'"],
    );

    let mut nvim = Nvim::start(home);
    nvim.say("/resume");
    assert_eq!(nvim.pick("terminal question").lines().count(), 1);
    nvim.see("From the terminal.");
    assert_has!(nvim.chat(), "## You\n\nterminal question", "Looking.", "✓ Ran bash: echo ran");
    nvim.model.reply([tool("bash", json!({"command": "touch made", "description": "x"}))]);
    nvim.ask("editor question");
    assert_has!(nvim.model.last_request(), "terminal question", "editor question");
    assert_eq!((nvim.has("made"), nvim.eval("status().denied")), (false, "1".to_owned()));

    let (session, home) = (nvim.eval("status().session"), nvim.quit());
    home.run(
        "copilot",
        &["--no-auto-update", &format!("--resume={session}"), "-p", "terminal again"],
    );
    assert_has!(home.model.last_request(), "editor question", "terminal again");

    let mut nvim = Nvim::start(home);
    nvim.say(&format!("/resume {}", &session[..8]));
    nvim.see("terminal again");
    for question in ["terminal question", "editor question", "Denied bash", "terminal again"] {
        assert_eq!(nvim.chat().matches(question).count(), 1, "{question}");
    }
}

#[test]
fn a_session_from_here_resumes_in_the_terminal_and_keeps_its_partial_answers() {
    let mut nvim = Nvim::with_own_cli();
    nvim.model.reply([text("partial"), Step::Hold]);
    nvim.say("first");
    nvim.see("partial");
    nvim.ask("/stop");
    nvim.ask("second");
    let (session, before, home) = (nvim.eval("status().session"), nvim.chat(), nvim.quit());
    home.run("copilot", &["--no-auto-update", &format!("--resume={session}"), "-p", "third"]);
    assert_has!(home.model.last_request(), "second", "third");

    let mut nvim = Nvim::start(home);
    for _ in 0..3 {
        nvim.say(&format!("/resume {session}"));
        nvim.see("third");
    }
    nvim.ask("fourth");
    let turn = |question| format!("\n\n## You\n\n{question}\n\n## Copilot\n\nok");
    assert_eq!(nvim.chat(), before + &turn("third") + &turn("fourth"));
}

#[test]
fn a_history_of_several_pages_resumes_whole_after_a_compaction() {
    let mut nvim = Nvim::with_own_cli();
    nvim.setup("mode = 'read'");
    nvim.write("a.txt", "");
    for number in 0..3 {
        // With so many, calls begin on one page and end on the next.
        nvim.model.reply(vec![tool("glob", json!({"pattern": "*.txt"})); 20]);
        nvim.model.reply([numbered(number * 200..(number + 1) * 200)]);
        nvim.ask(&format!("question {number}"));
        if number == 1 {
            nvim.say("/compact");
            nvim.see("Compacted: the model's context");
        }
    }
    let (session, home) = (nvim.eval("status().session"), nvim.quit());
    std::fs::remove_dir_all(home.path.join(".local/state/nvim/copilot-ask/journal")).unwrap();

    let mut nvim = Nvim::start(home);
    nvim.say(&format!("/resume {session}"));
    nvim.see("line 599.");
    let chat = nvim.chat();
    assert_has!(&chat, "question 0", "line 0.", "question 1", "line 399.", "question 2");
    assert_eq!([chat.matches("## You").count(), chat.matches("✓ Ran glob").count()], [3, 60]);
}

#[test]
fn a_session_that_is_open_elsewhere_is_offered_as_a_fork() {
    let mut owner = Nvim::with_own_cli();
    owner.ask("shared past");
    let mut nvim = Nvim::start(owner.home.clone());
    nvim.say(&format!("/delete {}", short_id(&mut owner)));
    nvim.note("open in a terminal or another Neovim");
    nvim.say(&format!("/resume {}", short_id(&mut owner)));
    nvim.pick("Fork it");
    nvim.see("shared past");
    assert_ne!(short_id(&mut nvim), short_id(&mut owner));
}

#[test]
fn sessions_can_be_renamed_forked_and_deleted() {
    let mut nvim = Nvim::with_own_cli();
    nvim.ask("common");
    let original = nvim.eval("status().session");
    nvim.say("/rename Cache | 100%");
    nvim.wait("status().title == 'Cache | 100%'");
    nvim.say("/fork");
    nvim.note("This is the fork");
    nvim.ask("only in the fork");
    assert_has!(nvim.model.last_request(), "common", "only in the fork");
    nvim.say("/resume");
    assert_has!(nvim.pick("1 prompt "), "0m ago   2 prompts  Cache | 100% (fork)");
    nvim.wait(&format!("status().session == '{original}'"));
    nvim.ask("in the original");
    assert_lacks!(nvim.model.last_request(), "only in the fork");

    nvim.keys(":CopilotAsk<CR>my draft<Esc>:CopilotAsk /delete<CR>");
    nvim.pick("Delete");
    nvim.note("Deleted the session");
    assert_eq!(nvim.draft(), "my draft");
    nvim.say(&format!("/resume {original}"));
    nvim.note("has no session");
    assert!(!nvim.has(&format!("../.copilot/session-state/{original}")));
    assert!(!nvim.has(&format!("../.local/state/nvim/copilot-ask/journal/{original}.jsonl")));
}

#[test]
fn compacting_shrinks_the_context_and_the_buffer_is_sent_again() {
    let mut nvim = Nvim::with_own_cli();
    nvim.edit("a.txt", "file text");
    nvim.model.reply([numbered(0..500)]);
    nvim.ask("first");
    nvim.say("/compact");
    nvim.see("Compacted: the model's context");
    assert_has!(nvim.sent("second"), "file text");
    assert_lacks!(nvim.model.last_request(), "line 499.");
    assert_has!(nvim.chat(), "line 499.");
}

#[test]
fn export_writes_markdown_and_overwrites_nothing() {
    let mut nvim = Nvim::with_own_cli();
    nvim.edit("a.txt", "mine");
    nvim.model.reply([text("````lua\ncut"), tool("bash", json!({"command": "echo `x`"}))]);
    nvim.ask("Why?");
    nvim.say("/export my chat.md");
    nvim.note("Exported");
    let expected = "# a.txt: Why?\n\n## You\n\n- `a.txt`\n\nWhy?\n\n## Copilot\n\n````lua\ncut\n````\n\n> ✗ Denied `` bash: echo `x` ``\n\nok";
    assert_eq!(nvim.read("my chat.md"), format!("{expected}\n"));
    nvim.say("/export a.txt");
    nvim.note("it exists");
    assert_eq!(nvim.read("a.txt"), "mine");
    nvim.say("/export");
    nvim.wait("vim.bo.filetype == 'markdown'");
    assert_eq!(nvim.lines(), expected);
}

#[test]
fn a_feature_that_the_cli_lacks_says_so() {
    let mut nvim = Nvim::with_own_cli();
    nvim.tamper("lack:sessions.fork", "");
    nvim.ask("hello");
    nvim.say("/fork");
    nvim.note("Your Copilot CLI can't fork a session. Update it");
}
