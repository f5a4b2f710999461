use serde_json::json;

use super::*;

#[test]
fn each_access_in_each_mode() {
    let file = |name: &str, secret, outside| {
        let path = PathBuf::from("/work").join(name);
        FileInfo {
            real: path.clone(),
            path,
            workspace: "/work".into(),
            secret,
            outside,
            is_configuration: false,
        }
    };
    let shell = |line: &str| Access::command(line, "/work".as_ref());
    let allow = ["shell(git log *)", "edit(docs/**)", "read(/etc/hosts)"];
    let rules =
        serde_json::from_value(json!({"allow": allow, "deny": ["shell(rm)", "read(private/**)"]}))
            .unwrap();
    let reserved = || Ruling::Reserved { by_name: true };
    let cases = [
        ("a question", Access::Question, Ruling::Free),
        ("bookkeeping", Access::Bookkeeping, Ruling::Free),
        ("a read", Access::Read(file("a", false, false)), Ruling::Free),
        ("a secret's read", Access::Read(file(".env", true, false)), Ruling::Free),
        ("a read outside", Access::Read(file("/etc/passwd", false, true)), Ruling::Free),
        ("an allowed read outside", Access::Read(file("/etc/hosts", false, true)), Ruling::Free),
        ("a denied read", Access::Read(file("private/a", false, false)), Ruling::Free),
        ("a reserved read", Access::Read(file("a", false, false)), reserved()),
        (
            "an excluded read",
            Access::Read(file("a", false, false)),
            Ruling::Denied("excluded".into()),
        ),
        ("an edit", Access::Edit(file("a", false, false)), Ruling::Free),
        ("an allowed edit", Access::Edit(file("docs/a", false, false)), Ruling::Free),
        (
            "a secret under an allowed folder",
            Access::Edit(file("docs/.env", true, false)),
            Ruling::Free,
        ),
        ("a command", shell("make"), Ruling::Free),
        ("an allowed command", shell("git log -3"), Ruling::Free),
        ("an allowed command with another", shell("git log; make"), Ruling::Free),
        ("an allowed command that is reserved", shell("git log"), reserved()),
        ("a command that policy allows", shell("make"), Ruling::Allowed),
        ("a denied command that policy allows", shell("sudo rm a"), Ruling::Allowed),
        ("a fetch", Access::Url("https://a.test".into()), Ruling::Free),
        ("another tool", Access::Other, Ruling::Free),
    ];
    let row = |(name, access, ruling): (&str, Access, Ruling)| {
        let cell = |mode| match decide(mode, &rules, &ruling, "tool", &access) {
            Verdict::Deny(denial) => format!("{denial:?}"),
            verdict => format!("{verdict:?}"),
        };
        let [passive, read, agent] = [Mode::Passive, Mode::Read, Mode::Agent].map(cell);
        format!("{name:36} {passive:26} {read:28} {agent}")
    };
    insta::assert_snapshot!(cases.map(row).join("\n"));
}
