//! The ignored tests compile the backend. `make test-install` runs them.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::prelude::*;
use crate::support::server::{Server, response};

const PLUGIN: &str = "../.local/share/nvim/site/pack/plugins/start/copilot-ask.nvim";
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// An empty home, whose Neovim finds the plugin only if it is installed there.
fn empty_home() -> Home {
    let mut home = Home::new();
    home.environment.insert("INSTALLED", "1".to_owned());
    home
}

fn shell(home: &Home, script: &str) -> String {
    home.run("bash", &["-ec", script])
}

/// A repository of this checkout's files as they are now. Returns its URL.
fn publish(home: &Home) -> String {
    shell(home, &format!(
        "mkdir ../origin && cd ../origin && git init -q
         git -C '{ROOT}' ls-files -zco --exclude-standard | tar -C '{ROOT}' --null --ignore-failed-read -T - -c | tar -x
         git add -A && git -c user.name=test -c user.email=test@localhost commit -qm All"
    ));
    format!("file://{}/origin", home.path.display())
}

fn install(nvim: &mut Nvim, outcome: &str) -> String {
    nvim.lua("notes = {}");
    nvim.say("/install");
    nvim.note(outcome)
}

fn assert_answers(nvim: &mut Nvim) {
    nvim.model.reply([text("An answer.")]);
    nvim.ask("Why?");
    nvim.see("An answer.");
    nvim.command("help copilot-ask-options");
}

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    None,
    Cut,
    Altered,
    Missing,
}

/// Serves this build as a release. Returns the repository's URL.
fn serve_release(home: &Home, fault: Arc<Mutex<Fault>>) -> String {
    let binary = std::fs::read(env!("CARGO_BIN_EXE_copilot-ask")).unwrap();
    let checksum = home.run("sha256sum", &[env!("CARGO_BIN_EXE_copilot-ask")]);
    let asset = format!(
        "/owner/fork/releases/download/v{VERSION}/copilot-ask-linux-{}",
        std::env::consts::ARCH
    );
    let server = Server::start(move |request| {
        let (body, length) = match (request.path().strip_prefix(&asset), *fault.lock().unwrap()) {
            (None, _) | (_, Fault::Missing) => return response("404 Not Found", ""),
            (Some(".sha256"), _) => return response("200 OK", &checksum),
            (_, Fault::Cut) => (&binary[..1000], binary.len()),
            (_, Fault::Altered) => (&binary[..binary.len() - 1], binary.len() - 1),
            (_, Fault::None) => (&binary[..], binary.len()),
        };
        [format!("HTTP/1.0 200 OK\r\nContent-Length: {length}\r\n\r\n").as_bytes(), body].concat()
    });
    format!("{}/owner/fork.git", server.url)
}

#[test]
fn a_release_is_downloaded_whole_and_checked_or_not_at_all() {
    let mut home = empty_home();
    let fault = Arc::new(Mutex::new(Fault::None));
    let (origin, site) = (publish(&home), serve_release(&home, fault.clone()));
    shell(
        &home,
        &format!(
            "git clone -q {origin} {PLUGIN}; cd {PLUGIN}; git tag v{VERSION}; git remote set-url origin {site}"
        ),
    );
    let path =
        home.environment["PATH"].split(':').filter(|it| !PathBuf::from(it).join("cargo").exists());
    home.environment.insert("PATH", path.collect::<Vec<_>>().join(":"));
    let mut nvim = Nvim::start(home);
    nvim.assert_refused("Why?", "/install");
    assert_has!(nvim.eval("status().error"), "not installed", "/install");

    for (kind, cause) in [
        (Fault::Cut, "bytes"),
        (Fault::Altered, "does not match its SHA-256"),
        (Fault::Missing, "404, and building it needs Rust"),
    ] {
        *fault.lock().unwrap() = kind;
        assert_has!(install(&mut nvim, "was not installed"), cause);
        assert_eq!(shell(&nvim, &format!("ls -A {PLUGIN}/bin")), "");
    }
    *fault.lock().unwrap() = Fault::None;
    nvim.lua("vim.api.nvim_create_autocmd('User', { pattern = 'CopilotAskStatus', callback = function(it) seen = it.data.installing or seen end })");
    install(&mut nvim, "The backend is installed");
    assert_has!(nvim.eval("seen"), "downloading");
    assert_answers(&mut nvim);
    *fault.lock().unwrap() = Fault::Missing;
    install(&mut nvim, "The backend is installed");
    *fault.lock().unwrap() = Fault::None;

    // An update between two releases changes the sources, and not the version.
    nvim.write(format!("{PLUGIN}/src/new.rs"), "// new");
    let mut nvim = Nvim::start(nvim.quit());
    nvim.assert_refused("Why?", "older sources than the plugin. Run `:CopilotAsk /install`");
    assert_eq!(nvim.eval("#notes"), "1");
    assert_has!(install(&mut nvim, "was not installed"), "not of these sources", "needs Rust");

    // An update while Neovim runs leaves the old version loaded.
    shell(&nvim, &format!("rm {PLUGIN}/src/new.rs {PLUGIN}/bin/*"));
    nvim.lua("require('copilot-ask.backend').version = '0.0.1'");
    install(&mut nvim, "Restart Neovim");
}

#[test]
fn the_plugin_checks_a_backend_that_does_not_check_it() {
    let mut nvim = Nvim::with_own_cli();
    let old = nvim.write(
        "old",
        "#!/bin/sh\n[ $1 = --version ] && echo copilot-ask 0.0.1 || cat >/dev/null\n",
    );
    nvim.run("chmod", &["+x", "old"]);
    nvim.setup(&format!("backend = '{}'", old.display()));
    nvim.assert_refused(
        "Why?",
        &format!("is version 0.0.1, but the plugin is {VERSION}. Update it"),
    );
    assert_eq!(nvim.eval("#notes"), "1");
}

#[test]
fn an_origin_leads_to_its_own_site_over_https() {
    let mut nvim = Nvim::with_own_cli();
    for (origin, site) in [
        ("git@host.test:a/b.git", "https://host.test/a/b"),
        ("ssh://git@host.test:22/a/b", "https://host.test/a/b"),
        ("https://name:token@host.test:8443/a/b.git/", "https://host.test:8443/a/b"),
        ("http://127.host.test/a/b", "https://127.host.test/a/b"),
        ("file:///a/b", "nil"),
        ("/a/b", "nil"),
    ] {
        assert_eq!(
            nvim.eval(&format!("require('copilot-ask.backend.install.release').site('{origin}')")),
            site
        );
    }
}

/// Keeps the user's toolchain, and shares one build folder so that the SDK is compiled once.
fn home_with_rust() -> Home {
    let mut home = empty_home();
    let own = std::env::home_dir().unwrap();
    for (name, folder) in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")] {
        home.environment
            .insert(name, std::env::var(name).unwrap_or(own.join(folder).display().to_string()));
    }
    home.environment.insert("CARGO_TARGET_DIR", format!("{ROOT}/target"));
    home.environment.insert("CARGO_NET_OFFLINE", "true".to_owned());
    home
}

fn start_patiently(home: Home) -> Nvim {
    let mut nvim = Nvim::start(home);
    nvim.patience = Duration::from_secs(1800);
    nvim
}

#[test]
#[ignore = "compiles the backend"]
fn the_readmes_steps_end_with_an_answer() {
    let home = home_with_rust();
    let readme = std::fs::read_to_string(format!("{ROOT}/README.md")).unwrap();
    let clone = readme.lines().find(|line| line.starts_with("git clone")).unwrap();
    shell(&home, &clone.replace("URL", &publish(&home)));
    let mut nvim = start_patiently(home);
    nvim.keys(":CopilotAsk /install<CR>");
    nvim.see("Installing the backend: building");
    assert_has!(nvim.note("installed"), "The backend is installed");
    assert_answers(&mut nvim);
}

#[test]
#[ignore = "compiles the backend"]
fn build_lua_installs_a_clone() {
    let home = home_with_rust();
    shell(&home, &format!("git clone -q {} {PLUGIN}", publish(&home)));
    assert_has!(shell(&home, &format!("nvim --clean -l {PLUGIN}/build.lua")), "building");
    assert_answers(&mut Nvim::start(home));
}

#[test]
#[ignore = "compiles the backend"]
fn the_archive_runs_without_rust() {
    let (builder, mut home) = (home_with_rust(), empty_home());
    publish(&builder);
    shell(&builder, "cd ../origin; scripts/dist; cd dist; sha256sum --check *.sha256");
    shell(
        &home,
        &format!(
            "mkdir -p {PLUGIN}; tar -xzf {}/origin/dist/*.tar.gz -C {PLUGIN}/..",
            builder.path.display()
        ),
    );
    home.environment.insert("RUSTUP_HOME", "/nonexistent".to_owned());
    assert_answers(&mut Nvim::start(home));
}

#[test]
#[ignore = "compiles the backend"]
fn cargo_installs_from_git_and_from_the_packaged_crate() {
    let mut home = home_with_rust();
    let origin = publish(&home);
    // Cargo won't clone when it is offline, even from a folder. It then needs its registry.
    let from_git = std::process::Command::new("cargo")
        .args(["install", "--locked", "--quiet", "--git", &origin, "--root"])
        .arg(home.path.join("from-git"))
        .env("CARGO_TARGET_DIR", &home.environment["CARGO_TARGET_DIR"])
        .status();
    assert!(from_git.unwrap().success());
    shell(
        &home,
        &format!(
        "(cd ../origin; cargo package --locked --no-verify)
         tar -xzf $CARGO_TARGET_DIR/package/copilot-ask-{VERSION}.crate
         cargo install --locked --path copilot-ask-{VERSION} --root ../from-crate
         git clone -q {origin} {PLUGIN}; nvim --clean --headless -c 'helptags {PLUGIN}/doc' -c quit"
    ),
    );
    let path = home.environment["PATH"].clone();
    for root in ["from-git", "from-crate"] {
        home.environment.insert("PATH", format!("{}/{root}/bin:{path}", home.path.display()));
        let mut nvim = Nvim::start(home);
        assert_answers(&mut nvim);
        home = std::rc::Rc::into_inner(nvim.quit()).unwrap();
    }
}
