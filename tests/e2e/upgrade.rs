//! What a release stored opens whole. That release wrote the files in `tests/stored/`, in the workspace
//! `/mnt/project`, and `chat.txt` is what it showed for the journal.

use crate::prelude::*;

const STATE: &str = "../.local/state/nvim/copilot-ask";
const WORKSPACE: &str = "/mnt/project";

fn stored(name: &str) -> String {
    std::fs::read_to_string(format!("{ROOT}/tests/stored/0.2.0/{name}")).unwrap()
}

fn restore(home: &Home, name: &str, path: &str) {
    let text = stored(name).replace(WORKSPACE, home.workspace.to_str().unwrap());
    home.write(format!("{STATE}/{path}"), text);
}

#[test]
fn a_journal_shows_as_it_did_and_lists_its_denied_calls() {
    let mut nvim = Nvim::with_own_cli();
    nvim.ask("hello");
    let session = nvim.eval("status().session");
    let home = nvim.quit();
    restore(&home, "journal.jsonl", &format!("journal/{session}.jsonl"));

    let mut nvim = Nvim::start(home);
    nvim.edit("a.py", "one = 1\ntwo = 2\n");
    nvim.say(&format!("/resume {session}"));
    nvim.wait(&format!("status().session == '{session}' and status().connection == 'connected'"));
    let shown = stored("chat.txt");
    assert_has!(nvim.chat(), shown.split_once('\n').unwrap().1.trim());
    assert_eq!(nvim.eval("status().denied"), "2");
    assert_has!(nvim.eval("quickfix()"), "rm a.py", "a.py:", "edit");
}

#[test]
fn a_draft_the_history_and_a_session_record_come_back() {
    let mut nvim = Nvim::new();
    let draft = nvim.eval("('drafts/%s-%d-2.json'):format(vim.fn.sha256(vim.fn.getcwd()):sub(1, 16), vim.fn.getpid())");
    restore(&nvim, "draft.json", &draft);
    restore(&nvim, "history.jsonl", "history.jsonl");
    let record: serde_json::Value = stored("session.json").parse().unwrap();
    restore(&nvim, "session.json", &format!("sessions/{}.json", record["id"].as_str().unwrap()));

    nvim.setup("agent = 'gemini'");
    nvim.keys(":CopilotAsk<CR><Esc>");
    assert_eq!(nvim.draft(), "An unsent draft");
    for prompt in
        ["A question for Gemini", "Go on.", "/review", "Why is this café so slow? #file:.env"]
    {
        nvim.keys("<C-p>");
        assert_eq!(nvim.draft(), prompt);
    }
    nvim.say("/resume");
    nvim.wait("picker");
    assert_has!(nvim.eval("picker.labels"), "A question for Gemini");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs bubblewrap")]
fn a_trusted_hook_still_runs() {
    let home = Home::new();
    home.write(".github/hooks/a.json", stored("hook.json"));
    home.write(format!("{STATE}/trust/{}", stored("trust.txt").trim()), "");
    // Trust is for one path.
    let mounts = ["--dev-bind", "/", "/", "--tmpfs", "/mnt", "--bind", ".", WORKSPACE];
    let run =
        [env!("CARGO_BIN_EXE_copilot-ask"), "run", "--cwd", WORKSPACE, "--mode", "agent", "go"];
    home.run("bwrap", &[&mounts[..], &run].concat());
    assert!(home.has("hook.ran"));
}
