use std::collections::BTreeSet;

use super::*;

const FILE: &str = "\
    export API_KEY='sk-live-1a2b3c'\nDEBUG=true\nPORT=8080\nAPP=shop-front # ours\nDB_PASSWORD=postgres\n\
    URL=postgres://app:Tr0ub4dor@db/x\n{\"id\": \"a\", \"clientSecret\": \"two words\"}\nmachine h password n3tpass\n";

fn mask(text: &str, least: Strength, allowed: &[String]) -> String {
    let variables = [
        ("GH_TOKEN", "ghx_abcdef"),
        ("GIT_AUTHOR_NAME", "Someone"),
        ("SSH_AUTH_SOCK", "/tmp/a1b2c3"),
        ("TOKEN_URL", "https://a.test"),
    ];
    let of_variables = variables
        .iter()
        .flat_map(|(name, value)| of_variable(name, value))
        .map(|it| (it, ["$".to_owned()].into()));
    let all =
        of_file(FILE).into_iter().map(|it| (it, [".env".to_owned()].into())).chain(of_variables);
    Values::new(&all.collect()).mask(text, least, allowed).0
}

#[test]
fn output_loses_values_and_lines() {
    for (output, expected) in [
        (
            "key=xsk-live-1a2b3cx, Tr0ub4dor two words n3tpass ghx_abcdef",
            "key=x******x, ****** ****** ****** ******",
        ),
        ("./.env:4:APP=shop-front # ours\r\n", "./.env:4:APP=****** # ours\r\n"),
        ("+URL=postgres://app:Tr0ub4dor@db/x\nnext", "+URL=******\nnext"),
    ] {
        assert_eq!(mask(output, Strength::InItsLine, &[]), expected);
    }
    assert_eq!(mask(FILE, Strength::InItsLine, &[".env".to_owned()]), FILE);
}

fn values(file: &str) -> Values {
    Values::new(&of_file(file).into_iter().map(|it| (it, BTreeSet::new())).collect())
}

#[test]
fn a_value_is_found_in_any_dress() {
    for (line, value) in [
        ("AWS_SECRET_ACCESS_KEY=/JalrXUtnFEMIK7MDENGbPxRfiCY9", "/JalrXUtnFEMIK7MDENGbPxRfiCY9"),
        ("SMTP_PASSWORD={x7Gq!pLm92}", "{x7Gq!pLm92}"),
        ("MAIL_PW=Summer!Rain", "Summer!Rain"),
        ("DBPASS=Autumn!Wind", "Autumn!Wind"),
        ("  - AKlist0123456789abcdef", "AKlist0123456789abcdef"),
        (r#""secret_string": "{\"password\": \"Nested9Pass77\"}""#, "Nested9Pass77"),
        ("HOOK_URL=https://hooks.test/T1/abcDEF123456ghiJKL", "abcDEF123456ghiJKL"),
    ] {
        assert_eq!(
            values(line).mask(&format!("a '{value}'"), Strength::InItsLine, &[]).0,
            "a '******'",
            "{line}"
        );
    }
    let scalar = "zzTop9981-abcdef!xyz";
    assert_eq!(
        values(scalar).mask(&format!("a:2:  {scalar}"), Strength::InItsLine, &[]).0,
        "a:2:  ******"
    );
    let wrapped = values("KEY=sk-a8Kq27fPz03mVx51")
        .mask_wrapped("$ cat\nKEY=sk-a8\nKq27fPz0\n3mVx51\n$", &[]);
    assert_eq!(wrapped.0, "$ cat\nKEY=******\n$");
    let key = format!("-----BEGIN PRIVATE KEY-----\n{}\n-----END", "Ab1+".repeat(16));
    assert_eq!(mask_keys(&key).unwrap(), "-----BEGIN PRIVATE KEY-----\n******\n-----END");
}

#[test]
fn a_short_secret_is_masked_in_its_line_and_nowhere_else() {
    let found = values(
        "PIN=4821\nexport DB_PW='xyz' # ours\nKEY=a\nPORT=8080\nAUTH=0\nLED_PIN=17\nPIN_PYTHON=3.11.4\n",
    );
    let mask = |output| found.mask(output, Strength::InItsLine, &[]).0;
    assert_eq!(mask(".env:PIN=4821\nDB_PW=xyz\n"), ".env:PIN=******\nDB_PW=******\n");
    let ordinary = "4821 xyz\nSORT_KEY=a\nPORT=8080\nAUTH=0\nLED_PIN=17\nPython 3.11.4\n";
    assert_eq!(mask(ordinary), ordinary);
    assert!(!is_secret_variable("LED_PIN", "17"));
}

#[test]
fn a_name_may_run_its_words_together() {
    for (name, is_secret) in [
        ("SSHPASS", true),
        ("ROOTPW", true),
        ("dbpwd", true),
        ("GIT_ASKPASS", false),
        ("PROXY_BYPASS", false),
        ("OLDPWD", false),
    ] {
        assert_eq!(is_secret_variable(name, "qrs"), is_secret, "{name}");
    }
}

#[test]
fn a_text_may_end_in_the_start_of_a_secret() {
    let found = values("PASSWORD='hush é horse9'");
    for (text, start) in [
        ("pw: hush é h", Some(4)),
        ("a h", Some(2)),
        ("a -----BEGIN RS", Some(2)),
        ("hush!", None),
        ("", None),
    ] {
        assert_eq!(found.unfinished(text), start, "{text}");
    }
    for (rest, start) in
        [("", Some(2)), ("KEY\n", Some(2)), ("KEY\n-----END", None), ("test 1 ok\n", None)]
    {
        let text =
            format!("a\n-----BEGIN PRIVATE KEY-----\n{}", rest.replace("KEY", &"Ab1+".repeat(16)));
        assert_eq!(open_key(&text), start, "{rest}");
    }
}

#[test]
fn words_and_names_stay_in_source() {
    for (line, value, least) in [
        ("JWT_SECRET=secret_key", "secret_key", Strength::Anywhere),
        ("POSTGRES_PASSWORD=myapp_dev", "myapp_dev", Strength::Anywhere),
        (r#""id": "subnet-0a1b2c3d4e5f6a7b8""#, "subnet-0a1b2c3d4e5f6a7b8", Strength::Anywhere),
        ("MODEL=claude-3-5-sonnet-20241022", "claude-3-5-sonnet-20241022", Strength::InItsLine),
        (r#""hash_key": "user_id""#, "user_id", Strength::InItsLine),
        ("secretKey: DATABASE_URL", "DATABASE_URL", Strength::InItsLine),
        (
            "merge = refs/heads/ABC-1234-add-login",
            "refs/heads/ABC-1234-add-login",
            Strength::InItsLine,
        ),
    ] {
        assert_eq!(values(line).mask(value, least, &[]).0, value);
    }
}

#[test]
fn ordinary_text_stays() {
    let output = "DEBUG=true\nPORT=8080\nshop-front uses postgres, by Someone, at https://a.test and /tmp/a1b2c3";
    assert_eq!(mask(output, Strength::InItsLine, &[]), output);
    let source =
        "APP=shop-front # ours\nkey = env('API_KEY')\nif line == '-----BEGIN PRIVATE KEY-----' {}";
    assert_eq!(mask(source, Strength::Anywhere, &[]), source);
}

proptest::proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_token_is_masked_in_any_text_and_lines_are_kept(file in r#"(\PC{0,12}[=:"']\PC{0,12}\n){0,3}"#, around in r"(\PC|\n){0,12}") {
        let file = format!("{file}TOKEN=tok-0123456789a1b\n");
        let all = of_file(&file).into_iter().map(|it| (it, BTreeSet::new())).collect();
        let text = format!("{around}tok-0123456789a1b{around}{file}");
        let masked = Values::new(&all).mask(&text, Strength::InItsLine, &[]).0;
        assert!(!masked.contains("0123456789") && masked.lines().count() == text.lines().count());
    }
}
