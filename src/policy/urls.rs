//! The Copilot CLI's patterns for addresses: `example.com`, `*.example.com` or `http://host:8080/path`.

use reqwest::Url;

#[derive(Clone, Debug)]
pub struct UrlPattern {
    pub text: String,
    /// The host has no `*.` in front.
    url: Url,
    covers_subdomains: bool,
}

impl UrlPattern {
    pub fn parse(text: &str) -> Option<Self> {
        let (scheme, rest) = text.trim().split_once("://").unwrap_or(("https", text.trim()));
        let domain = rest.strip_prefix("*.");
        let url = format!("{scheme}://{}", domain.unwrap_or(rest).trim_end_matches("/*"));
        let url = Url::parse(&url).ok()?;
        Some(UrlPattern { text: text.to_owned(), url, covers_subdomains: domain.is_some() })
    }

    /// For a pattern that allows. Without a scheme it means HTTPS.
    pub fn allows(&self, url: &Url) -> bool {
        self.covers(url) && (url.scheme(), url.port()) == (self.url.scheme(), self.url.port())
    }

    /// For a pattern that forbids, which another scheme or port must not get round.
    pub fn covers(&self, url: &Url) -> bool {
        let own = host(&self.url);
        let host = host(url);
        let is_below = host.strip_suffix(own).is_some_and(|it| it.ends_with('.'));
        let rest = url.path().strip_prefix(self.url.path().trim_end_matches('/'));
        (own == "*" || host == own || self.covers_subdomains && is_below)
            && self.url.port().is_none_or(|port| url.port() == Some(port))
            && rest.is_some_and(|it| it.is_empty() || it.starts_with('/'))
    }
}

pub fn host(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_end_matches('.')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_forbids_more_than_it_allows() {
        for (pattern, url, covers, allows) in [
            ("a.test", "https://A.test./x", true, true),
            ("a.test", "http://a.test:81/", true, false),
            ("a.test", "https://b.a.test/", false, false),
            ("a.test", "https://a.test@b.test/", false, false),
            ("*.a.test", "https://b.c.a.test/", true, true),
            ("*.a.test", "https://ba.test/", false, false),
            ("https://a.test/docs/*", "https://a.test/docs/x", true, true),
            ("https://a.test/docs", "https://a.test/docs2", false, false),
            ("http://127.0.0.1:81", "http://127.0.0.1:82/", false, false),
            ("*", "https://a.test/", true, true),
        ] {
            let parsed = UrlPattern::parse(pattern).unwrap();
            let url = url.parse().unwrap();
            assert_eq!(
                (parsed.covers(&url), parsed.allows(&url)),
                (covers, allows),
                "{pattern} {url}"
            );
        }
    }
}
