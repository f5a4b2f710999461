//! Which files hold secrets.

use std::path::Path;
use std::sync::LazyLock;

use globset::{Candidate, GlobBuilder, GlobSet, GlobSetBuilder};
use regex::Regex;
use serde::Deserialize;

use super::names;

/// Each pattern matches the end of a path, in any case. `!` makes an exception, and the last
/// match wins. `doc/copilot-ask.txt` lists these too.
const BUILT_IN: &[&str] = &[
    ".env",
    ".env[._-]*",
    "*.env",
    ".envrc",
    "!.env[._-]{example,sample,template,dist}",
    "*.{pem,key,p12,pfx,ppk,jks,keystore,kdbx,gpg}",
    "id_{rsa,dsa,ecdsa,ed25519}",
    "{.netrc,_netrc,.npmrc,.pypirc,.pgpass,.my.cnf,.htpasswd,.authinfo,.vault-token}",
    "{credentials,.git-credentials,.dev.vars}",
    "{credentials,.credentials,secret,secrets,.secrets}.{json,toml,yaml,yml,ini}",
    "{credentials,secret,secrets}[._-]*.{json,toml,yaml,yml,ini}",
    "*[._-]{credentials,secret,secrets}.{json,toml,yaml,yml,ini}",
    "{client_secret,service-account,service_account,serviceaccount}*.json",
    "!*[._-]{example,sample,template,dist,schema}.{json,toml,yaml,yml,ini}",
    "{kubeconfig,*.kubeconfig,kubeconfig.yaml,kubeconfig.yml}",
    ".{bash,zsh,psql,mysql,python,node_repl}_history",
    "*.{tfvars,tfvars.json,tfstate}",
    "{.ssh,.gnupg,.aws}",
    "{.ssh,.gnupg,.aws}/**",
    "{.git,.kube}/**/config",
    "{.docker,.copilot}/config.json",
    "gh/hosts.yml",
    "{.gemini/oauth_creds,.codex/auth}.json",
    "github-copilot/{apps,hosts}.json",
];

const BACKUP_ENDINGS: [&str; 6] = ["~", ".bak", ".backup", ".old", ".orig", ".save"];

#[derive(Clone, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Secrets {
    /// The user's patterns, as written.
    pub added: Vec<String>,
    own: Patterns,
}

#[derive(Clone)]
struct Patterns {
    globs: GlobSet,
    is_exception: Vec<bool>,
}

/// Settings come with each prompt, which must not wait for these to be compiled again.
static BUILT_IN_PATTERNS: LazyLock<Patterns> =
    LazyLock::new(|| Patterns::new(BUILT_IN.iter().copied()).expect("they are valid"));

impl Secrets {
    pub fn matches(&self, path: &Path) -> bool {
        let name = path.to_string_lossy();
        let backed_up = BACKUP_ENDINGS.iter().find_map(|ending| name.strip_suffix(ending));
        // Emacs saves a copy as `#name#`, and Vim as `.name.swp` or, for a hidden file, `name.swp`.
        let own = path.file_name().and_then(|it| it.to_str()).unwrap_or_default();
        let swapped = own.strip_suffix(".swp").or(own.strip_suffix(".swo"));
        let copied = [
            own.strip_prefix('#').and_then(|it| it.strip_suffix('#')),
            swapped,
            swapped.and_then(|it| it.strip_prefix('.')),
        ];
        self.matches_exactly(&name)
            || backed_up.is_some_and(|name| self.matches_exactly(name))
            || copied
                .into_iter()
                .flatten()
                .any(|it| self.matches_exactly(&path.with_file_name(it).to_string_lossy()))
    }

    fn matches_exactly(&self, path: &str) -> bool {
        let is_secret = |path: &str| {
            let path = Candidate::new(path);
            self.own.say(&path).or_else(|| BUILT_IN_PATTERNS.say(&path)) == Some(true)
        };
        // Folding drops what follows a colon, which most systems take as a part of the name.
        is_secret(&names::folded(path))
            || path.contains(':') && is_secret(&names::folded(&path.replace(':', "_")))
    }
}

impl TryFrom<Vec<String>> for Secrets {
    type Error = String;

    /// Adds the user's patterns to the built-in ones.
    fn try_from(added: Vec<String>) -> Result<Self, String> {
        Ok(Secrets { own: Patterns::new(added.iter().map(String::as_str))?, added })
    }
}

impl Patterns {
    /// Whether the path is secret, if a pattern matches it.
    fn say(&self, path: &Candidate) -> Option<bool> {
        let last = self.globs.matches_candidate(path).into_iter().max()?;
        Some(!self.is_exception[last])
    }

    fn new<'a>(all: impl Iterator<Item = &'a str>) -> Result<Self, String> {
        let mut patterns = GlobSetBuilder::new();
        let mut is_exception = Vec::new();
        for pattern in all {
            let glob = names::composed(pattern.strip_prefix('!').unwrap_or(pattern)).to_lowercase();
            let folder = if glob.ends_with('/') { "**" } else { "" };
            let glob = GlobBuilder::new(&format!("**/{}{folder}", glob.trim_start_matches('/')))
                .literal_separator(true)
                .build()
                .map_err(|error| format!("option `secrets`: `{pattern}`: {}", error.kind()))?;
            patterns.add(glob);
            is_exception.push(pattern.starts_with('!'));
        }
        let globs = patterns.build().map_err(|error| format!("option `secrets`: {error}"))?;
        Ok(Patterns { globs, is_exception })
    }
}

/// Finds a private key under any file name. Code that only mentions the header has no key
/// material after it.
pub fn holds_private_key(text: &str) -> bool {
    let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/".contains(byte);
    static HEADER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("PRIVATE KEY( BLOCK)?-----").expect("it is valid"));
    HEADER.find_iter(text).any(|header| {
        let after = &text.as_bytes()[header.start()..text.len().min(header.start() + 300)];
        after.split(|byte| !is_base64(byte)).any(|run| run.len() >= 60)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_secret(own: &[&str], path: &str) -> bool {
        let own: Vec<_> = own.iter().map(|pattern| pattern.to_string()).collect();
        Secrets::try_from(own).unwrap().matches(Path::new(path))
    }

    #[test]
    fn built_in_patterns_spare_ordinary_files() {
        for path in [".env", "/a/.ENV.local", "/a/tls.key", "/h/.ssh/work", "/a/.git/config"] {
            assert!(is_secret(&[], path), "{path}");
        }
        for path in ["/a/.env~", "/a/.env-prod", "/a/b.tfstate.backup", "/a/b.tfvars.json"] {
            assert!(is_secret(&[], path), "{path}");
        }
        for name in [
            "secrets.prod.yaml",
            "app-secrets.json",
            "client_secret_1.json",
            "kubeconfig",
            "#.env#",
            ".id_rsa.swp",
            "host:443.key",
            ".npmrc::$DATA",
        ] {
            assert!(is_secret(&[], &format!("/a/{name}")), "{name}");
        }
        for path in [
            "/a/secrets.example.yaml",
            "/a/.env.example",
            "/a/env.rs",
            "/a/secrets.rs",
            "/a/.env/lib/site.py",
        ] {
            assert!(!is_secret(&[], path), "{path}");
        }
    }

    #[test]
    fn own_patterns_add_and_except() {
        assert!(is_secret(&["vault/"], "/a/vault/b/c.txt"));
        assert!(!is_secret(&["!public.pem"], "/a/public.pem"));
        assert!(is_secret(&["!public.pem"], "/a/private.pem"));
    }

    #[test]
    fn a_key_needs_its_material() {
        let header = "-----BEGIN PRIVATE KEY-----";
        assert!(holds_private_key(&format!("{header}\n{}", "Ab1+".repeat(16))));
        assert!(!holds_private_key(&format!("if line == \"{header}\" {{ parse() }}")));
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_key_is_found_in_any_text_and_a_secret_in_any_folder(around in r"\PC{0,20}", key in "[A-Za-z0-9+/]{64}", folder in r"[a-zé *\[{]{1,6}", name in r"(?i-u)\.env|a\.pem|id_rsa") {
            assert!(holds_private_key(&format!("{around}PRIVATE KEY-----\r\n{key}{around}")));
            assert!(!holds_private_key(&format!("PRIVATE KEY-----{around}")));
            assert!(is_secret(&[], &format!("/{folder}/{name}")));
        }
    }
}
