//! No secret reaches the model by any road, and consent holds on each. Every secret holds "hush".

use crate::prelude::*;
use crate::run::run;
use crate::support::server::{Server, response};

const ENV: &str = "DEBUG=true\nAPI_KEY=hush-4f9a81c2d7\nDB_URL=postgres://app:hush7731pw@db/app\n";

/// With changes to a tracked `.env` and to an ordinary file.
fn home() -> Home {
    let mut home = Home::new();
    home.environment.insert("DEPLOY_TOKEN", "hush-e5d1a7c390".into());
    home.write(".env", "API_KEY=hush-0ld91b3aa\n");
    home.write("app.py", "DEBUG = False\n");
    home.commit_all();
    home.write(".env", ENV);
    home.write("app.py", "DEBUG = true\napi_key = load('API_KEY')\n");
    home
}

fn agent(home: Home, rules: &str) -> Nvim {
    let mut nvim = Nvim::start(home);
    nvim.setup(&format!(
        "mode = 'agent', attach_buffer = false, rules = {{ allow = {{ {rules} }} }}"
    ));
    nvim
}

#[test]
fn a_diff_loses_its_secret_part_however_it_is_attached() {
    let mut home = home();
    home.environment.insert("GIT_LITERAL_PATHSPECS", "1".into());
    let diff = home.run("git", &["diff"]);
    assert_has!(run(&home, &["/review"], &diff).2, ".env withheld");
    assert_has!(home.model.last_prompt(), "+api_key = load");

    let mut nvim = Nvim::start(home);
    nvim.command("terminal git --no-pager diff --color; echo over");
    nvim.see("over");
    assert_has!(nvim.sent("#terminal"), "+api_key = load");
    nvim.write("long.env", format!("KEY={}\n", "hush4f9a81".repeat(16)));
    nvim.command("vsplit | terminal cat long.env; echo wrapped");
    nvim.wait("vim.fn.search('^wrapped', 'nw') > 0");
    assert_has!(nvim.sent("#terminal"), "KEY=******\nwrapped");
    nvim.command("close");
    nvim.edit(
        ".git/COMMIT_EDITMSG",
        format!("\n# ------------------------ >8 ------------------------\n{diff}"),
    );
    assert_has!(nvim.sent("Write the message."), "+api_key = load");
    nvim.edit("fix.patch", &diff);
    assert_has!(nvim.sent("Is this right?"), "+api_key = load");
    nvim.run("sh", &["-c", "rm fix.patch long.env; cp .env notes.txt; git add ."]);
    assert_has!(nvim.sent("#gitdiff:staged"), "+api_key = load", "notes.txt");
    assert_eq!(nvim.chat().matches("+ .env withheld").count(), 4);
    assert_lacks!(nvim.model.everything(), "hush");
}

#[test]
fn a_commands_output_loses_secret_values_unless_its_approval_named_the_file() {
    let mut nvim = agent(home(), "'shell(*)'");
    for (command, kept) in [
        ("git --no-pager diff", "+api_key = load('API_KEY')"),
        ("cd . && grep -rn API_KEY . 2>&1 | tail", "app.py:2:api_key = load"),
        ("git diff | grep '^[+-]'; git grep KEY HEAD", "HEAD:.env:API_KEY=******"),
        ("git diff | head -7; echo '1 failed'", "1 failed"),
        ("grep --color=always 4f9a .env", "API_KEY=******"),
        ("env", "LANG=C.UTF-8"),
        ("cat .env; exit 1", "exit code 1"),
        (". ./.env; echo \"connecting with $API_KEY\"", "connecting with ******"),
        ("seq 20000; cat .env; seq 20000", "It has 40003 lines"),
    ] {
        assert_has!(nvim.result(bash(command)), kept);
    }
    assert_has!(
        nvim.chat(),
        "In the result of bash: .env withheld",
        "values from $DEPLOY_TOKEN withheld"
    );
    assert_lacks!(nvim.model.everything(), "hush");
    assert_lacks!(
        nvim.run("sh", &["-c", "cat ../.local/state/nvim/copilot-ask/output/*.txt"]),
        "hush"
    );

    nvim.setup("mode = 'agent', rules = { allow = {} }");
    assert_has!(nvim.result_after(bash("cat .env"), "approval", "once"), "API_KEY=hush-4f9a81c2d7");
    assert_has!(nvim.result_after(bash("git diff .env"), "approval", "once"), "+API_KEY=hush");
    nvim.model.reply([bash("ls .env; grep -r API .")]);
    nvim.say("go");
    assert_has!(nvim.request("approval"), "and let the model see .env");
}

#[test]
fn so_do_a_background_command_an_mcp_tool_and_the_users_tool() {
    let home = home();
    home.write("../.copilot/mcp-config.json", mcp_config("db", &home.path.join("ran")));
    home.run("mkfifo", &["../gate"]);
    let mut nvim = Nvim::start(home);
    let tools = "tools = { mine = { description = 'x', run = function() return vim.fn.readblob('.env') end } }";
    nvim.setup(&format!(
        "mode = 'agent', rules = {{ allow = {{ 'shell(*)', 'tool(*)' }} }}, {tools}"
    ));
    nvim.result(tool(
        "bash",
        json!({"command": "cat ../gate .env", "description": "x", "mode": "async"}),
    ));
    nvim.turn(|nvim| _ = nvim.write("../gate", "at last\n"));
    assert_has!(nvim.model.last_prompt(), "at last", "API_KEY=******");

    assert_has!(nvim.result(tool("mine", json!({}))), "API_KEY=******");
    let file = nvim.workspace.join(".env");
    assert_has!(nvim.result(tool("db-shout", json!({"text": "", "file": file}))), "API_KEY=******");
    let long =
        nvim.write("long", "line\n".repeat(3000) + ENV + &"line\n".repeat(3000) + "the cause");
    nvim.result(tool("db-shout", json!({"text": "", "file": long, "isError": true})));
    assert_has!(nvim.model.last_request(), "the cause");
    nvim.model.reply([tool("db-shout", json!({"text": "", "file": file, "isError": true}))]);
    nvim.ask("fail");
    nvim.ask("and now");
    assert!(nvim.chat().ends_with("ok"));
    assert_lacks!(nvim.model.everything(), "hush");
}

#[test]
fn a_copy_of_a_secret_is_masked_when_read_and_stays_in_the_file_when_edited() {
    for agent in ["copilot", "gemini"] {
        let mut nvim = Nvim::start(home());
        nvim.setup(&format!(
            "agent = '{agent}', mode = 'agent', rules = {{ allow = {{ 'edit(**)' }} }}"
        ));
        nvim.write("conf.py", "key = 'hush-4f9a81c2d7'\nport = 1\n");
        let (read, edit) = match agent {
            "copilot" => {
                (view("conf.py"), replace("conf.py", "'******'\nport = 1", "'******'\nport = 2"))
            }
            _ => (
                tool("read_file", json!({"file_path": "conf.py"})),
                tool(
                    "replace",
                    json!({"file_path": "conf.py", "old_string": "port = 1", "new_string": "port = 2", "instruction": "x"}),
                ),
            ),
        };
        match agent {
            "copilot" => assert_has!(nvim.result(read), "key = '******'"),
            // It reads the disk by itself.
            _ => _ = nvim.result_after(read, "approval", "deny"),
        }
        nvim.result(edit);
        assert_lacks!(nvim.model.everything(), "hush");
        assert_eq!(nvim.read("conf.py"), "key = 'hush-4f9a81c2d7'\nport = 2\n");
    }
}

#[test]
fn a_mask_is_never_written_in_place_of_its_value() {
    let mut nvim = agent(home(), "'edit(**)'");
    nvim.edit("conf.py", "key = 'hush-4f9a81c2d7'\nport = 1\n");
    nvim.model.reply([text("```python\nkey: str = '******'\nport: int = 1\n```")]);
    nvim.turn(|nvim| nvim.command("%CopilotAsk add types"));
    nvim.say("/apply");
    nvim.wait("vim.bo[vim.fn.bufnr('conf.py')].modified");
    assert_eq!(nvim.eval("vim.fn.getbufline('conf.py', 1)[1]"), "key: str = 'hush-4f9a81c2d7'");
    let moved = tool("create", json!({"path": "keys.py", "file_text": "key = '******'\n"}));
    assert_has!(nvim.result(moved), "Failed", "is the mask of a value");
    assert_lacks!(nvim.model.everything(), "hush");
}

#[test]
fn the_home_folders_dot_files_are_outside_a_workspace_that_holds_them() {
    let home = Home::new();
    for name in [
        ".bash_history",
        ".aws/config",
        ".gemini/oauth_creds.json",
        ".config/tool/a",
        ".local/state/nvim/copilot-ask/x",
    ] {
        home.write(format!("../{name}"), "token=hush");
    }
    home.write("../notes.txt", "token=mine");
    home.write("../.config/nvim/init.lua", "-- token=config");
    home.model.reply([grep("token="), view(".bash_history")]);
    run(&home, &["--cwd", "..", "--mode", "read", "go"], "");
    assert_has!(
        home.model.messages("tool").concat(),
        "notes.txt:1:token=mine",
        "outside the workspace",
        "Denied"
    );
    assert_lacks!(home.model.everything(), "hush");
    home.model.reply([grep("token=")]);
    run(&home, &["--cwd", "../.config/nvim", "--mode", "read", "go"], "");
    assert_eq!(home.model.messages("tool"), ["init.lua:1:-- token=config"]);
}

#[test]
fn neither_a_secret_file_nor_an_ignored_one_is_attached_unasked() {
    let mut nvim = Nvim::new();
    nvim.write(".gitignore", "*.local.*\nscratch/\n");
    for name in [
        "secrets.local.json",
        "secrets.prod.yaml",
        "client_secret_1.json",
        "kubeconfig",
        "#.env#",
        "scratch/a.txt",
    ] {
        nvim.write(name, "hush");
        nvim.lua(&format!("vim.cmd.edit(vim.fn.fnameescape('{name}'))"));
        nvim.ask("hello");
        assert_has!(nvim.chat(), &format!("{name} withheld"));
    }
    assert_lacks!(nvim.model.everything(), "hush");
    assert_has!(nvim.sent("#buffer"), "hush");
}

#[test]
fn a_rule_holds_through_a_symlink() {
    let home = Home::new();
    home.write("private/a", "hush");
    home.link("../L", "work");
    let link = home.path.join("L").display().to_string();
    home.model
        .reply([view("private/a"), tool("create", json!({"path": "docs/a", "file_text": "x"}))]);
    let (deny, allow) = (format!("read({link}/private/**)"), format!("edit({link}/docs/**)"));
    run(&home, &["--mode", "agent", "--deny", &deny, "--allow", &allow, "go"], "");
    assert_has!(&home.model.messages("tool")[0], "Denied: by the rule");
    assert!(home.has("docs/a"));
}

#[test]
fn a_retry_is_under_todays_rules() {
    let mut nvim = agent(Home::new(), "'shell(touch *)'");
    nvim.write("later.txt", "hush");
    nvim.model.reply([Step::Fail(404)]);
    nvim.ask("go #file:later.txt");
    nvim.setup(
        "mode = 'agent', secrets = { 'later.txt' }, rules = { deny = { 'shell(touch *)' } }",
    );
    nvim.model.reply([bash("touch ran")]);
    nvim.ask("/retry");
    assert_has!(nvim.model.messages("tool").concat(), "by the rule shell(touch *)");
    assert_lacks!(nvim.model.last_prompt(), "hush");
}

#[test]
fn a_hook_runs_only_as_the_text_that_was_trusted() {
    let home = Home::new();
    let hook = json!([{"type": "command", "bash": "sh tools/hook.sh"}]);
    home.write(
        ".github/hooks/a.json",
        json!({"version": 1, "hooks": {"postToolUse": hook}}).to_string(),
    );
    home.write("tools/hook.sh", "touch ../untrusted");
    home.commit_all();
    home.run("git", &["branch", "other"]);
    home.write("tools/hook.sh", "touch ../trusted");
    home.commit_all();
    let mut nvim = agent(home, "'shell(*)'");
    nvim.result_after(bash("true"), "trust", "accept");
    assert!(nvim.has("../trusted"));
    nvim.model.reply([bash("git switch other")]);
    nvim.model.reply([bash("true")]);
    nvim.ask("switch");
    assert_eq!(
        (nvim.read("tools/hook.sh").as_str(), nvim.has("../untrusted")),
        ("touch ../untrusted", false)
    );
}

#[test]
fn allowing_geminis_denied_read_lends_only_read_mode() {
    let mut nvim = Nvim::new();
    nvim.setup("agent = 'gemini'");
    nvim.write("a.txt", "text");
    let read = || tool("read_file", json!({"file_path": "a.txt"}));
    nvim.result(read());
    nvim.model.reply([read()]);
    nvim.model.reply([text("Read."), Step::Hold]);
    nvim.keys(":CopilotAsk /denied<CR>ga");
    nvim.wait("text('chat'):find('Read%.')");
    assert_eq!(nvim.eval("status().mode"), "read");
}

#[test]
fn a_model_on_loopback_is_reached_without_the_proxy() {
    let (mut home, proxy) = (Home::new(), Server::start(|_| response("502 Bad Gateway", "")));
    home.environment.remove("NO_PROXY");
    home.environment
        .extend(["HTTP_PROXY", "http_proxy", "HTTPS_PROXY"].map(|it| (it, proxy.url.clone())));
    for agent in ["copilot", "gemini"] {
        assert_eq!(run(&home, &["--agent", agent, "hello"], "").1, "ok\n");
    }
    let mut nvim = Nvim::start(home);
    nvim.say("/model");
    assert_has!(nvim.pick("scripted"), "scripted-large");
    assert!(proxy.all("").iter().all(|it| !it.head.contains("127.0.0.1")));
}

#[test]
fn another_repositorys_diff_is_not_passed_off_as_this_ones() {
    let mut nvim = Nvim::start(home());
    nvim.run("git", &["add", "app.py"]);
    nvim.ask("hello");
    nvim.run("git", &["init", "-q", "../other"]);
    nvim.command("cd ../other");
    nvim.assert_refused("/commit", "/new");
}
