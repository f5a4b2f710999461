//! Our tools and `/undo` on a real disk, through a whole conversation with the scripted agent.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::*;
use crate::agent::scripted::{Act, Script};
use crate::chat::Part;
use crate::config::Settings;
use crate::domain::Mode;

struct Scene {
    session: Session,
    script: Script,
    setup: Setup,
    folder: tempfile::TempDir,
    /// What the snapshot holds.
    log: String,
}

impl Scene {
    fn new(mode: Mode, files: &[(&str, &[u8])]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let workspace = crate::platform::paths::canonicalize(folder.path()).unwrap().join("work");
        for (name, bytes) in files {
            let path = workspace.join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, bytes).unwrap();
        }
        let rules =
            serde_json::from_value(json!({"deny": ["read(hidden/**)", "edit(locked)"]})).unwrap();
        let settings = Settings { mode, rules, ..Settings::default() };
        let setup =
            Setup { workspace, session: Some("s".to_owned()), settings, ..Setup::default() };
        let script = Script::default();
        let session = Self::open(&script, &setup, folder.path());
        Scene { session, script, setup, folder, log: String::new() }
    }

    fn open(script: &Script, setup: &Setup, folder: &Path) -> Session {
        Session::open(&script.agents(), setup.clone(), &folder.join("state"))
    }

    fn restart(&mut self) {
        self.note("(restart)");
        // The old one has to end first, which finishes its journal.
        let other = Setup { session: None, ..self.setup.clone() };
        self.session = Self::open(&Script::default(), &other, self.folder.path());
        self.session = Self::open(&self.script, &self.setup, self.folder.path());
    }

    fn path(&self, name: &str) -> PathBuf {
        self.setup.workspace.join(name)
    }

    fn note(&mut self, text: &str) {
        let root = self.setup.workspace.parent().unwrap().to_str().unwrap();
        self.log +=
            &format!("{}\n", text.replace(&format!("{root}{}", std::path::MAIN_SEPARATOR), "/"));
    }

    fn write(&mut self, name: &str, text: &str) {
        self.note(&format!("(the user writes {name}: {text:?})"));
        fs::write(self.path(name), text).unwrap();
    }

    fn show(&mut self, names: &[&str]) {
        for name in names {
            let bytes = fs::read(self.path(name));
            let text = bytes.map_or("gone".to_owned(), |it| format!("\"{}\"", it.escape_ascii()));
            self.note(&format!("= {name}: {text}"));
        }
    }

    /// One turn, in which each request is accepted.
    async fn turn(&mut self, calls: impl IntoIterator<Item = (&'static str, Value)>) {
        self.script
            .lines()
            .turns
            .push_back(calls.into_iter().map(|it| Act::Call(it.0, it.1)).collect());
        self.session.send("go");
        loop {
            match self.session.next().await {
                Update::Request(request) => {
                    self.note(&format!("? {}", request.title()));
                    self.session.answer(&request.id, Ok(&request.choices[0]));
                }
                Update::Change(Change::Settle(index, outcome)) => {
                    let Part::Call { call, .. } = &self.session.chat().transcript.parts()[index]
                    else {
                        continue;
                    };
                    self.note(&format!(
                        "{} {call}\n{}\n",
                        outcome.label(),
                        outcome.text().unwrap()
                    ));
                }
                Update::News(News::TurnEnded) => return,
                _ => {}
            }
        }
    }

    /// A turn whose own lines the snapshot leaves out.
    async fn quietly(&mut self, calls: impl IntoIterator<Item = (&'static str, Value)>) {
        let length = self.log.len();
        self.turn(calls).await;
        assert!(!self.log.split_off(length).contains("✗"));
    }

    async fn undo(&mut self, choice: &str) {
        self.note("\n/undo");
        self.session.undo();
        let mut is_rejected = false;
        loop {
            match self.session.next().await {
                Update::Request(request) => {
                    self.note(&format!("? {}\n{}\n> {choice}", request.heading, request.body));
                    self.session.answer(&request.id, Ok(choice));
                    is_rejected = choice == "reject";
                }
                Update::Change(Change::Push(Part::Notice { text, .. })) => {
                    self.note(&text);
                    if is_rejected {
                        return;
                    }
                }
                Update::Change(Change::Push(Part::Aside(text)))
                | Update::News(News::Message { text, .. }) => return self.note(&text),
                _ => {}
            }
        }
    }
}

fn replace(path: &str, old: &str, new: &str) -> (&'static str, Value) {
    ("edit", json!({"path": path, "old_str": old, "new_str": new}))
}

fn create(path: &str, text: &str) -> (&'static str, Value) {
    ("create", json!({"path": path, "file_text": text}))
}

fn patch(body: &str) -> (&'static str, Value) {
    ("apply_patch", json!(format!("*** Begin Patch\n{body}\n*** End Patch\n")))
}

#[tokio::test]
async fn tools_in_each_mode() {
    let files: [(&str, &[u8]); 6] = [
        ("a.txt", b"one\ntwo\n"),
        ("copy.py", b"key = 'zq81hushvalue77x'\nport = 1\n"),
        (".env", b"KEY=zq81hushvalue77x\n"),
        ("hidden/b.txt", b"two\n"),
        ("locked", b"x\n"),
        ("../outside.txt", b"two\n"),
    ];
    for mode in [Mode::Passive, Mode::Read, Mode::Agent] {
        let mut scene = Scene::new(mode, &files);
        let view = |path| ("view", json!({"path": path}));
        let calls = [
            view("a.txt"),
            view("copy.py"),
            view(".env"),
            view("hidden/b.txt"),
            view("../outside.txt"),
            view("nowhere"),
            ("grep", json!({"pattern": "two|KEY", "output_mode": "content"})),
            ("glob", json!({"pattern": "*.txt"})),
            ("ask_user", json!({"question": "Which?", "choices": ["this", "that"]})),
            replace("a.txt", "two", "2"),
            replace("locked", "x", "y"),
            replace("copy.py", "key = '******'\nport = 80", "port = 2"),
            replace("copy.py", "'******'\nport = 1", "'******'\nport = 2"),
            create("moved.py", "key = '******'\n"),
        ];
        scene.turn(calls).await;
        scene.show(&["a.txt", "copy.py"]);
        insta::assert_snapshot!(format!("tools_in_{}_mode", mode.name()), scene.log);
    }
}

#[tokio::test]
async fn files_keep_their_format_and_new_ones_follow_editorconfig() {
    let style = "root = true\n[*.go]\nindent_style = tab\ninsert_final_newline = true\ntrim_trailing_whitespace = true\n\
        [*.bat]\nend_of_line = crlf\ncharset = utf-8-bom\n[{*.js,Makefile}]\nindent_style = space\nindent_size = 2\n";
    let files: [(&str, &[u8]); 4] = [
        (".editorconfig", style.as_bytes()),
        ("latin", b"caf\xe9\r\nold"),
        ("wide", b"\xff\xfea\0\n\0"),
        ("old.go", b"a  \n    b"),
    ];
    let mut scene = Scene::new(Mode::Agent, &files);
    scene.turn([replace("latin", "old", "→")]).await;
    scene
        .quietly([
            replace("latin", "old", "né"),
            replace("wide", "a", "b"),
            replace("old.go", "b", "c"),
            create("new.go", "func a() {  \n    if b {\n        c()\n    }\n}"),
            create("new.bat", "a\nb\n"),
            create("new.js", "if (a) {\n    if (b) {\n        c()\n    }\n}\n"),
            create("Makefile", "a:\n\tb\n"),
            create("new.txt", "a \r\n\tb"),
        ])
        .await;
    scene.show(&["latin", "wide", "old.go", "new.go", "new.bat", "new.js", "Makefile", "new.txt"]);
    insta::assert_snapshot!(scene.log);
}

#[tokio::test]
async fn undo_goes_back_turn_by_turn_after_a_restart() {
    let mut scene = Scene::new(
        Mode::Agent,
        &[("a", b"one\ntwo\nthree\nfour\n"), ("gone", b"caf\xe9\r\nend"), ("old", b"x\n")],
    );
    scene.quietly([replace("a", "one", "1"), replace("a", "1", "I")]).await;
    let many = "*** Delete File: gone\n*** Update File: old\n*** Move to: new\n-x\n+y\n*** Add File: made\n+m\n*** Add File: brief\n+b";
    scene.quietly([patch(many), replace("new", "y", "z"), patch("*** Delete File: brief")]).await;
    scene.quietly([("view", json!({"path": "a"}))]).await;
    scene.write("a", "I\ntwo\nthree\nfour, mine\n");
    scene.restart();
    for _ in 0..3 {
        scene.undo("accept").await;
    }
    scene.show(&["a", "gone", "old", "new", "made", "brief"]);
    scene.quietly([]).await;
    let told = scene.script.lines().prompts.pop().unwrap();
    assert!(told.contains("-I\n+one") && told.contains("gone: restored"), "{told}");
    insta::assert_snapshot!(scene.log);
}

#[tokio::test]
async fn what_has_changed_since_is_asked_about_and_blocks_no_earlier_turn() {
    let mut scene = Scene::new(
        Mode::Agent,
        &[("a", b"one\n"), ("b", b"two\n"), ("c", b"three\n"), ("d", b"four\n")],
    );
    scene.quietly([replace("a", "one", "1"), create("made", "x\ny\n")]).await;
    scene.quietly([replace("b", "two", "2")]).await;
    scene.quietly([replace("c", "three", "3")]).await;
    scene.quietly([replace("d", "four", "4")]).await;
    scene.write("d", "four\n");
    fs::remove_file(scene.path("c")).unwrap();
    scene.write("b", "2, mine\n");
    scene.write("made", "x\nmine\ny\n");
    for choice in ["reject", "accept", "accept", "accept"] {
        scene.undo(choice).await;
        scene.restart();
        scene.show(&["a", "b", "made"]);
    }
    insta::assert_snapshot!(scene.log);
}

#[tokio::test]
async fn a_deleted_file_that_was_made_again_gives_hunks() {
    let mut scene = Scene::new(Mode::Agent, &[("a", b"one\ntwo\n")]);
    scene.quietly([patch("*** Delete File: a")]).await;
    scene.write("a", "one\nmine\n");
    scene.undo("accept").await;
    assert!(
        scene
            .log
            .contains("1 where the file has changed since\n@@ -1,2 +1,2 @@\n one\n-mine\n+two")
    );
}

#[tokio::test]
async fn undo_works_in_this_run_when_nothing_can_be_stored() {
    let mut scene =
        Scene::new(Mode::Agent, &[("a", b"one\n"), ("../state/checkpoints", b"in the way")]);
    scene.quietly([replace("a", "one", "1")]).await;
    assert!(scene.session.chat().export().contains("/undo works only until"));
    scene.undo("accept").await;
    assert_eq!(fs::read(scene.path("a")).unwrap(), b"one\n");
}
