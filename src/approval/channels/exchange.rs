//! One question to one channel. `doc/channels.md` is the contract. No message here quotes a URL or a
//! reply, as either may hold a key.

use std::time::{Duration, SystemTime};

use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::redirect::Policy;
use reqwest::{Client, StatusCode, Url};
use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::config::channels::Channel;
use crate::platform::http;
use crate::platform::http::cause;

const MAX_REPLY_BYTES: usize = 64 << 10;
const MAX_REDIRECTS: usize = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// For a poll URL that is about to come, and then for its DELETE.
const CANCEL_LIMIT: Duration = Duration::from_secs(2);

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Question {
    pub request_id: String,
    pub question: String,
    pub choices: Vec<String>,
    pub allow_freeform: bool,
}

#[derive(Deserialize)]
#[serde(tag = "status", rename_all = "lowercase", rename_all_fields = "camelCase")]
enum ChannelReply {
    Completed { answer: String },
    Pending { poll_url: Option<String> },
}

struct Exchange<'a> {
    client: Client,
    channel: &'a Channel,
    question: &'a Question,
    poll_url: Option<Url>,
}

/// The channel's answer, or None if `settled` came first. Fails with what went wrong.
pub async fn ask(
    channel: &Channel,
    question: &Question,
    settled: &CancellationToken,
) -> Result<Option<String>, String> {
    let origin = channel.endpoint.origin();
    let redirects = Policy::custom(move |next| match next.url().origin() == origin {
        true if next.previous().len() <= MAX_REDIRECTS => next.follow(),
        true => next.error("it redirects too often"),
        false => next.error("it redirects to another origin"),
    });
    let client = http::client_for(channel.endpoint.as_str())
        .redirect(redirects)
        .referer(false)
        .default_headers(channel.headers.clone());
    let mut exchange =
        Exchange { client: client.build().map_err(cause)?, channel, question, poll_url: None };
    let result = timeout(channel.timeout, exchange.run(settled)).await;
    let result = result.unwrap_or(Err(format!("it gave no answer within {:?}", channel.timeout)));
    if let (Ok(None) | Err(_), Some(url)) = (&result, exchange.poll_url) {
        tokio::spawn(exchange.client.delete(url).timeout(CANCEL_LIMIT).send());
    }
    result
}

impl Exchange<'_> {
    async fn run(&mut self, settled: &CancellationToken) -> Result<Option<String>, String> {
        let mut pause = FIRST_PAUSE;
        while !settled.is_cancelled() {
            let grace = if self.poll_url.is_none() { CANCEL_LIMIT } else { Duration::ZERO };
            let (answer, asked_pause) = tokio::select! {
                step = self.step() => step?,
                () = async { settled.cancelled().await; sleep(grace).await } => break,
            };
            if answer.is_some() {
                return Ok(answer);
            }
            settled.run_until_cancelled(sleep(asked_pause.unwrap_or(pause).max(FIRST_PAUSE))).await;
            pause = LONGEST_PAUSE.min(pause.mul_f32(1.5));
        }
        Ok(None)
    }

    /// One request. Returns any answer, and how long the channel wants to be left alone.
    async fn step(&mut self) -> Result<(Option<String>, Option<Duration>), String> {
        let is_poll = self.poll_url.is_some();
        let request = match &self.poll_url {
            Some(url) => self.client.get(url.clone()),
            None => (self.client.post(self.channel.endpoint.clone()))
                .header(CONTENT_TYPE, "application/json")
                .body(serde_json::to_vec(self.question).unwrap_or_default()),
        };
        let response = match request.send().await {
            Ok(response) => response,
            // A person has the question by now, so a passing fault must not lose their answer.
            Err(error) if is_poll && !error.is_redirect() => return Ok((None, None)),
            Err(error) => return Err(cause(error)),
        };
        let pause =
            response.headers().get(RETRY_AFTER).and_then(|it| retry_after(it.to_str().ok()?));
        let status = response.status();
        let base = response.url().clone();
        if (status == StatusCode::TOO_MANY_REQUESTS || status.is_server_error())
            && (is_poll || pause.is_some())
        {
            return Ok((None, pause));
        } else if !status.is_success() {
            return Err(format!("it replied {status}"));
        }
        let reply = serde_json::from_slice(&http::body(response, MAX_REPLY_BYTES).await?);
        match reply.map_err(|_| "its reply is neither a completed nor a pending answer in JSON")? {
            ChannelReply::Completed { answer } => return Ok((Some(answer), None)),
            ChannelReply::Pending { poll_url: None } if !is_poll => {
                return Err("its reply has no `pollUrl`".to_owned());
            }
            ChannelReply::Pending { poll_url: None } => {}
            ChannelReply::Pending { poll_url: Some(url) } => {
                let url =
                    base.join(&url).ok().filter(|it| it.origin() == self.channel.endpoint.origin());
                self.poll_url = Some(url.ok_or("its `pollUrl` is at another origin")?);
            }
        }
        Ok((None, pause))
    }
}

fn retry_after(header: &str) -> Option<Duration> {
    let until = |date| httpdate::parse_http_date(date).ok()?.duration_since(SystemTime::now()).ok();
    header
        .trim()
        .parse::<u32>()
        .ok()
        .map(|it| Duration::from_secs(it.into()))
        .or_else(|| until(header))
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn retry_after_is_whole_seconds_or_nothing(header in "[0-9]{0,12}|-[0-9]{1,3}|[a-zé,:. ]{1,30}") {
            let seconds = header.parse::<u64>().ok().filter(|it| *it <= u32::MAX.into());
            assert_eq!(retry_after(&header), seconds.map(Duration::from_secs));
        }
    }
}
