//! The only way to an existing cluster. It looks like any backend's API server, on loopback and with the same tokens,
//! and passes on what the guard allows, with the context's credentials. So those are never copied into a file.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use http::header::{ACCEPT, ACCEPT_ENCODING, AUTHORIZATION, CONTENT_TYPE, HOST, TRANSFER_ENCODING, USER_AGENT};
use http::request::Parts;
use http::{HeaderName, HeaderValue, Request, Response, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper::body::{Bytes, Incoming};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use kube::client::Body;
use kubetrial_kube::{Api, FOREIGN, UNREACHED};
use kubetrial_model::traffic::{Exchange, Verb};
use kubetrial_model::{Json, Key, from_json, lock};
use serde_json::{Value, json};
use tokio::sync::RwLock;

use super::conflicts::Candidates;
use super::guard::{self, Leave};
use super::ledger::Ledger;
use super::turn::Turn;
use crate::control_plane::access::{Access, Tokens};
use crate::control_plane::host::net::{Listener, Route};
use crate::control_plane::host::running::Deaths;
use crate::control_plane::{Error, pki};
use crate::proxy::{self, Broken, wire};

const IMPERSONATE: &str = "impersonate-user";
/// A key of `userInfo.extra`, by which a webhook's match condition recognizes the run's impersonated requests.
pub const RUN_MARKER: &str = "kubetrial-run";

pub struct Gateway {
    /// As the context's user.
    cluster: Api,
    turn: Arc<Turn>,
    ledger: Arc<Ledger>,
    deaths: Deaths,
    /// By `Authorization` header, whom to impersonate: nobody, or the ServiceAccount that a token was issued for.
    users: Mutex<HashMap<String, Option<HeaderValue>>>,
    /// A write holds it until it is in the ledger.
    is_open: RwLock<bool>,
}

/// A gateway that listens.
pub struct Open {
    gateway: Arc<Gateway>,
    listener: Listener,
    access: Access,
}

impl Open {
    pub fn access(&self) -> &Access {
        &self.access
    }

    /// Returns once the ledger is complete.
    pub async fn close(&self) {
        *self.gateway.is_open.write().await = false;
        self.listener.close();
    }
}

impl Gateway {
    pub async fn open(cluster: Api, turn: Arc<Turn>, ledger: Arc<Ledger>, deaths: Deaths) -> Result<Open, Error> {
        let (tokens, serving) = (Tokens::new(), pki::Serving::new(&[])?);
        let users = [&tokens.admin, &tokens.program].map(|token| (format!("Bearer {token}"), None));
        let gateway =
            Arc::new(Self { cluster, turn, ledger, deaths, users: Mutex::new(users.into()), is_open: true.into() });
        let acceptor = proxy::acceptor(&serving.certificate, &serving.key).map_err(|error| Error(error.to_string()))?;
        let shared = gateway.clone();
        let serve = move |stream| {
            let (acceptor, gateway) = (acceptor.clone(), shared.clone());
            // In a task, so that a client that hangs up cannot keep its write out of the ledger.
            let service = hyper::service::service_fn(move |request| tokio::spawn(gateway.clone().answer(request)));
            async move {
                let Ok(stream) = acceptor.accept(stream).await else { return };
                let server = auto::Builder::new(TokioExecutor::new());
                drop(server.serve_connection_with_upgrades(TokioIo::new(stream), service).await);
            }
        };
        let listener = Listener::serve(&Route::loopback(), serve).await?;
        let port = listener.url.parse::<http::Uri>().ok().and_then(|url| url.port_u16()).unwrap_or_default();
        Ok(Open { gateway, listener, access: Access { port, authority: serving.authority, tokens } })
    }

    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Response<Body> {
        let token = request.headers().get(AUTHORIZATION).and_then(|header| header.to_str().ok());
        let Some(user) = token.and_then(|token| lock(&self.users).get(token).cloned()) else {
            return status(StatusCode::UNAUTHORIZED, "Unauthorized", "Unauthorized");
        };
        let is_engine = request.headers().get(USER_AGENT).is_some_and(|agent| agent == "kubetrial");
        match self.forward(request, user).await {
            Ok(response) => response,
            Err(error) => match error.downcast_ref() {
                Some(kubetrial_kube::Error::Foreign(why)) => {
                    // What it then does or omits could pass for the subject's own doing.
                    if !is_engine {
                        self.deaths.report(Error(format!("a request of a program or command was refused: {why}")));
                    }
                    status(StatusCode::LOCKED, FOREIGN, why)
                }
                _ => {
                    let causes = std::iter::successors(Some(&*error as &dyn std::error::Error), |it| it.source());
                    status(
                        StatusCode::BAD_GATEWAY,
                        UNREACHED,
                        &causes.last().map(|it| it.to_string()).unwrap_or_default(),
                    )
                }
            },
        }
    }

    async fn forward(
        &self,
        mut request: Request<Incoming>,
        user: Option<HeaderValue>,
    ) -> Result<Response<Body>, Broken> {
        let exchange = Exchange::of(request.method(), request.uri());
        let upgrade = hyper::upgrade::on(&mut request);
        let (mut head, body) = request.into_parts();
        let body = Limited::new(body, proxy::MOST_REQUEST_BYTES).collect().await?.to_bytes();
        head.uri = head.uri.path_and_query().map_or("/", |path| path.as_str()).parse()?;
        head.version = http::Version::HTTP_11;
        for name in [AUTHORIZATION, HOST, TRANSFER_ENCODING] {
            head.headers.remove(name);
        }
        if user.is_some_and(|user| head.headers.insert(IMPERSONATE, user).is_some()) {
            let why = "with --context, a program with `runs` cannot impersonate";
            return Err(kubetrial_kube::Error::Foreign(why.into()).into());
        }
        if head.headers.contains_key(IMPERSONATE) {
            head.headers.insert(HeaderName::try_from(format!("impersonate-extra-{RUN_MARKER}"))?, "true".try_into()?);
        }

        let is_open = if exchange.verb.is_write() { Some(self.is_open.read().await) } else { None };
        if is_open.as_deref() == Some(&false) {
            return Err("the run has ended".into());
        }
        self.turn.confirm().await?;
        let leave = guard::check(&self.ledger, &exchange, &body).await?;
        if let Some(rejection) = self.check_conflicts(&exchange, &head, &body).await? {
            return Ok(rejection);
        }
        let mut response = match leave {
            Leave::Enter(key) => self.create(key, &exchange, head, body).await?,
            Leave::Pass if exchange.subresource == "token" => self.issue_token(&exchange, head, body).await?,
            Leave::Pass => self.cluster.client().send(Request::from_parts(head, body.into())).await?,
        };
        // An answer that came after the install was removed would be a wrong verdict.
        self.turn.confirm().await?;
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            proxy::join(upgrade, hyper::upgrade::on(&mut response), ());
        }
        Ok(response)
    }

    /// Fails if the written object would affect somebody else's. A dry run yields that object in any encoding and patch
    /// type, with its defaults and mutations. If the server rejects the dry run, that response is returned.
    async fn check_conflicts(
        &self,
        request: &Exchange,
        head: &Parts,
        body: &Bytes,
    ) -> Result<Option<Response<Body>>, Broken> {
        let is_write = matches!(request.verb, Verb::Create | Verb::Update | Verb::Patch);
        if !is_write || !request.subresource.is_empty() || guard::is_harmless(request, body) {
            return Ok(None);
        }
        let key = self.ledger.key_of(request);
        let Some(candidates) = Candidates::list(&self.ledger, &key).await? else { return Ok(None) };
        let mut head = head.clone();
        head.uri = format!("{}?dryRun=All&{}", head.uri.path(), head.uri.query().unwrap_or_default()).parse()?;
        head.headers.insert(ACCEPT, HeaderValue::from_static("application/json"));
        let response = self.exchange(head, body.clone()).await?;
        if !response.status().is_success() {
            return Ok(Some(response.map(Body::from)));
        }
        let admitted: Value = from_json(response.body())?;
        match candidates.find_conflict(&self.ledger, &key, &admitted).await? {
            Some(reason) => Err(guard::build_rejection(request, &key.kind.key_of(&admitted), &reason).into()),
            None => Ok(None),
        }
    }

    /// Sends a request whose answer is needed here too.
    async fn exchange(&self, mut head: Parts, body: Bytes) -> Result<Response<Bytes>, Broken> {
        head.headers.remove(ACCEPT_ENCODING);
        let (head, body) = self.cluster.client().send(Request::from_parts(head, body.into())).await?.into_parts();
        Ok(Response::from_parts(head, body.collect_bytes().await?))
    }

    async fn create(&self, key: Key, request: &Exchange, head: Parts, body: Bytes) -> Result<Response<Body>, Broken> {
        let is_free = !key.name.is_empty() && self.ledger.look_up(&key).await?.is_none();
        let intent = if is_free { Some(self.ledger.intend(&key).await?) } else { None };
        let answer = self.exchange(head, body).await?;
        let made = wire::object(answer.body(), request).filter(|_| answer.status() == StatusCode::CREATED);
        match (made, intent) {
            (Some(made), intent) => {
                let key = Key { name: made.name, ..key };
                let intent = if let Some(intent) = intent { intent } else { self.ledger.intend(&key).await? };
                self.ledger.confirm(intent, &key, &made.uid).await?;
            }
            // A request that timed out may have been stored all the same.
            (None, Some(intent)) if answer.status() != StatusCode::GATEWAY_TIMEOUT => {
                self.ledger.withdraw(intent).await?
            }
            (None, _) => {}
        }
        Ok(answer.map(Body::from))
    }

    /// A client certificate would outrank a token that is passed on, so its holder is impersonated instead.
    async fn issue_token(&self, request: &Exchange, head: Parts, body: Bytes) -> Result<Response<Body>, Broken> {
        let answer = self.exchange(head, body).await?;
        let issued: Value = serde_json::from_slice(answer.body()).unwrap_or_default();
        if !issued["status"]["token"].text().is_empty() {
            let account = format!("system:serviceaccount:{}:{}", request.namespace, request.name).try_into()?;
            lock(&self.users).insert(format!("Bearer {}", issued["status"]["token"].text()), Some(account));
        }
        Ok(answer.map(Body::from))
    }
}

fn status(code: StatusCode, reason: &str, message: &str) -> Response<Body> {
    let status = json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code.as_u16(),
        "reason": reason, "message": message});
    let mut response = Response::new(Body::from(status.to_string().into_bytes()));
    *response.status_mut() = code;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}
