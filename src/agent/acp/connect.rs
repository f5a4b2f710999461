//! From an agent's definition to an open session, with any login on the way.

use std::pin::Pin;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use agent_client_protocol::ErrorCode;
use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    AuthenticateRequest, ClientCapabilities, FileSystemCapabilities, InitializeRequest,
};
use regex::Regex;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};

use super::calls::PathMap;
use super::filter::Filter;
use super::link::{Incoming, RpcLink};
use super::offers::Offers;
use super::profiles::Profile;
use super::turn::AcpTurn;
use super::{Error, editor_tools, profiles, socket, wire};
use crate::agent::SessionSpec;
use crate::config::{AgentDefinition, expand_environment};
use crate::domain::{Answer, Lifetime, Request};
use crate::platform::processes::Processes;
use crate::platform::tasks::blocking;
use crate::store::client_key;

/// After a login code, an agent that is silent for this long has lost our request, or its stdin.
const AFTER_CODE: Duration = Duration::from_secs(3);
/// A person may be busy in a browser.
const LOGIN_LIMIT: Duration = Duration::from_secs(600);

static LOGIN_URL: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r"^(?:\x1b\[[0-9;?<]*[A-Za-z]|\s)*(https?://[!-~]+)|(https?://[!-~]*(?i:auth|login)[!-~]*)";
    Regex::new(pattern).expect("the pattern is valid")
});

pub struct AcpConnection {
    pub link: RpcLink,
    /// Our modes bind the agent.
    pub is_bound: bool,
    pub profile: &'static Profile,
    pub filter: Option<Arc<Filter>>,
    pub paths: PathMap,
    /// The agent still had the session.
    pub is_resumed: bool,
    pub turn: Option<AcpTurn>,
    /// The reply to `initialize`.
    pub agent: Value,
    pub offers: Offers,
    /// What the agent has said since the last turn, and the chat has yet to show.
    pub aside: String,
    mcp_servers: Vec<Value>,
    /// The updates that came while a request waited, such as a loaded session's history.
    pub updates: Vec<Value>,
    /// It took a login code since its last reply.
    has_logged_in: bool,
    spec: SessionSpec,
}

impl AcpConnection {
    pub async fn open(
        processes: &Processes,
        definition: &AgentDefinition,
        spec: &SessionSpec,
    ) -> Result<Self, Error> {
        let named = profiles::by_command(&definition.cmd);
        let is_freed = |profile: &Profile| definition.unmanaged && profile.session.is_some();
        let state = spec.state().to_owned();
        let filter = blocking(move || Filter::new(named, &state))
            .await
            .filter(|_| definition.url.is_none() && !is_freed(named));
        let (wire, unbound) = match &definition.url {
            None => wire::spawn(processes, &definition.cmd, spec.root(), filter.as_ref()).map_err(
                |problem| {
                    Error::Fatal(match named.package {
                        "" => problem + ". Install it, or correct its `cmd`",
                        _ => format!("{problem}. Install it with `{}`", named.install_command()),
                    })
                },
            )?,
            Some(url) => {
                let token = definition.token.as_deref().map(expand_environment);
                let token = token.transpose().map_err(Error::Fatal)?;
                let own = spec.clone();
                let key = blocking(move || {
                    client_key::load(own.state(), |text| own.events.warn_once(text))
                })
                .await;
                socket::connect(url, token.as_deref(), &key, spec.settings().timeouts.request)
                    .await?
            }
        };
        let check = |unbound: Option<String>| match unbound {
            Some(reason) if !definition.unmanaged => Err(Error::Fatal(format!(
                "our modes can't bind it, since {reason}. To run it on its own terms, set `agents.{}.unmanaged = true`",
                spec.settings().agent
            ))),
            unbound => Ok(unbound.is_none()),
        };
        let is_bound = check(unbound)?;
        let paths = PathMap {
            local: spec.root().to_owned(),
            remote: definition.workspace.clone().unwrap_or(spec.root().to_owned()),
        };
        let link = RpcLink::open(wire).await?;
        let spec = spec.clone();
        let mut connection = AcpConnection {
            link,
            is_bound,
            profile: &profiles::GENERIC,
            filter: filter.map(Arc::new),
            paths,
            is_resumed: false,
            turn: None,
            agent: Value::Null,
            offers: Offers::default(),
            aside: String::new(),
            mcp_servers: Vec::new(),
            updates: Vec::new(),
            has_logged_in: false,
            spec,
        };

        let files = FileSystemCapabilities::new().read_text_file(true).write_text_file(true);
        let hello = InitializeRequest::new(ProtocolVersion::V1)
            .client_capabilities(ClientCapabilities::new().fs(files));
        connection.agent = connection.call("initialize", hello).await?;
        if connection.agent["protocolVersion"] != 1 {
            return Err(Error::Fatal(format!(
                "it speaks ACP version {}, and we speak 1",
                connection.agent["protocolVersion"]
            )));
        }
        match profiles::by_reported_name(&connection.agent["agentInfo"]["name"]) {
            Some(profile) => connection.profile = profile,
            None if is_bound => {
                connection.is_bound =
                    check(Some("it is not the agent that its command names".to_owned()))?
            }
            None => {}
        }
        connection.is_bound &= !is_freed(connection.profile);
        let takes_tools = connection.agent["agentCapabilities"]["mcpCapabilities"]["http"] == true
            && (!connection.is_bound || connection.profile.session.is_some());
        if takes_tools && definition.url.is_none() && !connection.spec.settings().is_unattended {
            let link = &connection.link;
            let server = editor_tools::serve(link.post.clone(), link.peer.stop.clone()).await;
            connection.mcp_servers.extend(
                server.inspect_err(|error| tracing::warn!(%error, "can't lend the editor's tools")),
            );
        }
        Ok(connection)
    }

    /// Returns the session's id, and whether the agent still had it.
    pub async fn start_session(&mut self, known: Option<&str>) -> Result<(String, bool), Error> {
        match self.load_or_create(known).await {
            Err(error @ Error::Refused(_)) if needs_login(&error) => {
                self.log_in(&format!("{error}.\n")).await?;
                self.load_or_create(known).await
            }
            result => result,
        }
    }

    async fn load_or_create(&mut self, known: Option<&str>) -> Result<(String, bool), Error> {
        let mut params = json!({"cwd": self.paths.remote, "mcpServers": self.mcp_servers});
        if let Some(binding) = self.profile.session.as_ref().filter(|_| self.is_bound) {
            params["_meta"] = (binding.meta)(self.filter.as_ref().map(|it| &it.hook));
        }
        if let Some(id) = known.filter(|_| self.agent["agentCapabilities"]["loadSession"] == true) {
            let mut params = params.clone();
            params["sessionId"] = id.into();
            match self.call("session/load", &params).await {
                Err(error @ Error::Refused(_)) if !needs_login(&error) => self.updates.clear(),
                result => {
                    return result
                        .map(|session| {
                            self.offers =
                                Offers(if session.is_object() { session } else { json!({}) })
                        })
                        .map(|()| (id.to_owned(), true));
                }
            }
        }
        self.offers = Offers(self.call("session/new", params).await?);
        let id = self.offers.0["sessionId"]
            .as_str()
            .ok_or(Error::Fatal("it named no session".to_owned()))?;
        Ok((id.to_owned(), false))
    }

    /// Chooses a mode, a model or an effort.
    pub async fn choose(&mut self, session: &str, category: &str, id: &str) -> Result<(), Error> {
        let (method, params) = self.offers.setting(category).request(session, id);
        let reply = self.call(&method, params).await?;
        self.offers.set(category, id);
        self.offers.take(&reply);
        Ok(())
    }

    /// Only ever by the user's choice: an agent may forget its old login when the method changes.
    pub async fn log_in(&mut self, why: &str) -> Result<(), Error> {
        let methods = self.agent["authMethods"].as_array().cloned().unwrap_or_default();
        let label = |method: &Value| {
            method["name"].as_str().or(method["id"].as_str()).unwrap_or_default().to_owned()
        };
        let signed_out = || {
            Error::Fatal(format!(
                "{}it is not signed in. /login lists the ways",
                why.replace('\n', " So ")
            ))
        };
        if methods.is_empty() {
            return Err(Error::Fatal(
                "it offers no login here. Sign in with its own command".to_owned(),
            ));
        }
        let text = format!(
            "{why}How should {} sign in? This may replace its stored login.",
            self.spec.settings().agent
        );
        let question = Request {
            lifetime: Lifetime::Connection,
            ..Request::question(text, methods.iter().map(label).collect(), false)
        };
        let choice = self.spec.events.ask(question).await.map_err(|_| signed_out())?;
        let id = methods
            .iter()
            .find(|it| label(it) == choice)
            .and_then(|it| it["id"].as_str())
            .ok_or_else(signed_out)?;
        self.call_within(LOGIN_LIMIT, "authenticate", AuthenticateRequest::new(id.to_owned()))
            .await
            .map(drop)
    }

    pub async fn call(&mut self, method: &str, params: impl Serialize) -> Result<Value, Error> {
        self.call_within(self.spec.settings().timeouts.request, method, params).await
    }

    /// No message carries a login's URL. The agent prints it, and reads its next line as the code.
    async fn call_within(
        &mut self,
        limit: Duration,
        method: &str,
        params: impl Serialize,
    ) -> Result<Value, Error> {
        let first = self.link.request(method, &params);
        let after_code = self.has_logged_in.then_some(limit.min(4 * AFTER_CODE));
        let mut deadline = Instant::now() + after_code.unwrap_or(limit);
        let mut repeat = None;
        let mut code: Option<Pin<Box<dyn Future<Output = Answer> + Send>>> = None;
        loop {
            let is_asking = code.is_some();
            tokio::select! {
                incoming = self.link.next() => match incoming? {
                    Incoming::Reply(number, reply) if number >= first => return reply.map_err(Error::Refused),
                    Incoming::Update(update) => self.updates.push(update),
                    Incoming::Stray(line) => if let Some(url) = login_url(&line) {
                        let again = if self.has_logged_in { "That code was refused. " } else { "" };
                        let text = format!("{again}To sign in, open this page, and answer with the code that it gives:\n{url}");
                        let request = Request { lifetime: Lifetime::Connection, is_private: true, ..Request::question(text, Vec::new(), true) };
                        let events = self.spec.events.clone();
                        code = Some(Box::pin(async move { events.ask(request).await }));
                    },
                    _ => {}
                },
                Some(answer) = async { Some(code.as_mut()?.await) } => {
                    let answer = answer.map_err(|_| Error::Fatal("its login was not finished. /login starts again".to_owned()))?;
                    self.link.type_line(answer.trim().to_owned());
                    code = None;
                    self.has_logged_in = true;
                    deadline = Instant::now() + self.spec.settings().timeouts.request;
                    // At start-up, the prompt has read `initialize` as a first code.
                    repeat = (method == "initialize").then(|| Instant::now() + AFTER_CODE);
                }
                Some(()) = async { sleep_until(repeat?).await; Some(()) }, if !is_asking => {
                    self.link.request(method, &params);
                    repeat = Some(Instant::now() + AFTER_CODE);
                }
                () = sleep_until(deadline), if !is_asking => return Err(match self.has_logged_in {
                    // A new process finds the login that this one stored.
                    true => Error::Lost("it stopped reading after its login".to_owned()),
                    false => Error::Fatal(format!("it did not answer {method} within {limit:?}. Raise `timeouts.request` if it is slow")),
                }),
            }
        }
    }
}

fn needs_login(error: &Error) -> bool {
    matches!(error, Error::Refused(error) if error.code == ErrorCode::AUTH_REQUIRED)
}

fn login_url(line: &str) -> Option<&str> {
    Some(LOGIN_URL.captures(line)?.iter().skip(1).flatten().next()?.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_login_url_is_found_whole_among_terminal_codes(before in r"(\x1b\[[0-9;]{0,3}[mJ]| ){0,3}", url in "https://[a-z]{1,5}/[!-~]{0,20}", after in r"(\x1b\[0m| é)?") {
            assert_eq!(login_url(&format!("{before}{url}{after}")), Some(url.as_str()));
        }
    }
}
