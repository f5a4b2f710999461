//! What our few HTTP requests share.

use std::error::Error;

use reqwest::{Client, ClientBuilder, Response, Url};

/// It follows no redirect, which would carry a key to another host.
pub fn client() -> ClientBuilder {
    prepare_tls();
    Client::builder().redirect(reqwest::redirect::Policy::none())
}

/// A proxy would get the keys and prompts of a server on this machine, and in the clear.
pub fn client_for(url: &str) -> ClientBuilder {
    if url.parse().is_ok_and(|it| is_loopback(&it)) { client().no_proxy() } else { client() }
}

/// An agent's `NO_PROXY`, which keeps a proxy from the servers on this machine.
pub fn unproxied_hosts() -> String {
    let own =
        ["NO_PROXY", "no_proxy"].into_iter().flat_map(std::env::var).filter(|it| !it.is_empty());
    match own.collect::<Vec<_>>() {
        // Most programs take this only by itself.
        own if own.iter().any(|it| it == "*") => "*".to_owned(),
        own => [own, vec!["localhost,127.0.0.1,127.0.0.0/8,::1,[::1],0.0.0.0".to_owned()]]
            .concat()
            .join(","),
    }
}

pub fn prepare_tls() {
    #[allow(deprecated, reason = "the other provider has a far heavier C build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// Without the URL, which may hold a key.
pub fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let root = std::iter::successors(error.source(), |&it| it.source()).last();
    root.map_or(error.to_string(), ToString::to_string)
}

pub async fn body(mut response: Response, max_bytes: usize) -> Result<Vec<u8>, String> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(cause)? {
        body.extend(chunk);
        if body.len() > max_bytes {
            return Err(format!("its reply is over {} KiB", max_bytes >> 10));
        }
    }
    Ok(body)
}

pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<std::net::IpAddr>().is_ok_and(|it| it.is_loopback())
}
