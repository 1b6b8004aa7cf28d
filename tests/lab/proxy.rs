//! A loopback proxy in front of the real API server, for the faults that the server cannot be made to have.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, future, stream};
use http::{Request, Response};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, BodyStream, Full, StreamBody};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use tokio::task::JoinHandle;
use tower::BoxError;

use super::Lab;
use super::api::RUNTIME;

type Body = UnsyncBoxBody<Bytes, BoxError>;
type Rule = Box<dyn FnMut(&Seen) -> Fault + Send>;

/// A server URL may end in this, as Rancher's do.
pub const PATH_PREFIX: &str = "/k8s/clusters/lab";

#[derive(Clone, Debug)]
pub struct Seen {
    pub method: String,
    pub path: String,
    pub headers: http::HeaderMap,
}

impl Seen {
    pub fn is_watch(&self) -> bool {
        self.path.contains("watch=true")
    }

    pub fn reads_leases(&self) -> bool {
        self.method == "GET" && self.path.contains("/leases") && !self.is_watch()
    }

    pub fn writes_lease(&self) -> bool {
        self.method != "GET" && self.path.contains("/leases")
    }
}

#[derive(Clone)]
pub enum Fault {
    None,
    /// Answers without asking the server: a status, headers and a body.
    Reply(u16, &'static [(&'static str, &'static str)], &'static str),
    /// The request reaches the server this many seconds late.
    SlowRequest(f64),
    /// The server answers at once, and its reply arrives this many seconds late.
    LateReply(f64),
    LoseRequest,
    LoseReply,
    /// Half of the body arrives, and ends as if it were whole.
    CutBody,
    JsonOnly,
    /// A list or watch that has a query shows only the objects with this label.
    OnlyLabelled(&'static str),
    /// The whole cluster's clock is this many seconds ahead of this machine's.
    ClockAhead(i64),
    /// Only the `Date` header is this many seconds ahead, as behind a gateway with a wrong clock.
    DateAhead(i64),
}

struct State {
    upstream: kube::Client,
    rule: Mutex<Rule>,
    seen: Mutex<Vec<Seen>>,
    /// Odd while everything is swallowed. A stream begun in an earlier era stays silent for good.
    era: AtomicUsize,
}

pub struct Proxy {
    pub url: String,
    pub kubeconfig: String,
    /// Sends the plugin through this proxy.
    pub flag: String,
    state: Arc<State>,
    listener: JoinHandle<()>,
}

impl Lab {
    pub fn proxy(&self, rule: impl FnMut(&Seen) -> Fault + Send + 'static) -> Proxy {
        let state = Arc::new(State {
            upstream: self.api().client.clone(),
            rule: Mutex::new(Box::new(rule)),
            seen: Mutex::default(),
            era: AtomicUsize::new(0),
        });
        let socket = RUNTIME
            .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
            .unwrap();
        let url = format!("http://{}", socket.local_addr().unwrap());
        let shared = state.clone();
        let listener = RUNTIME.spawn(async move {
            while let Ok((connection, _)) = socket.accept().await {
                let state = shared.clone();
                let service =
                    hyper::service::service_fn(move |request| answer(state.clone(), request));
                let server = hyper::server::conn::http1::Builder::new();
                tokio::spawn(server.serve_connection(TokioIo::new(connection), service));
            }
        });
        let kubeconfig = self.kubeconfig_for(json!({"server": url}), json!({}));
        Proxy {
            url,
            flag: format!("--kubeconfig={kubeconfig}"),
            kubeconfig,
            state,
            listener,
        }
    }

    /// A proxy that has `fault` on the first `times` requests that `hits` picks.
    pub fn faulty_proxy(&self, fault: Fault, mut times: usize, hits: fn(&Seen) -> bool) -> Proxy {
        self.proxy(move |seen| {
            if times == 0 || !hits(seen) {
                return Fault::None;
            }
            times -= 1;
            fault.clone()
        })
    }
}

impl Proxy {
    pub fn set_rule(&self, rule: impl FnMut(&Seen) -> Fault + Send + 'static) {
        *self.state.rule.lock().unwrap() = Box::new(rule);
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.state.seen.lock().unwrap().clone()
    }

    pub fn count(&self, which: fn(&Seen) -> bool) -> usize {
        self.seen().into_iter().filter(which).count()
    }

    /// Every connection stays open and goes silent.
    pub fn swallow(&self) {
        self.state.era.fetch_or(1, Ordering::SeqCst);
    }

    /// New requests work again; what was swallowed stays so.
    pub fn recover(&self) {
        self.state.era.fetch_add(1, Ordering::SeqCst);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.listener.abort();
    }
}

async fn answer(state: Arc<State>, request: Request<Incoming>) -> Result<Response<Body>, BoxError> {
    let (mut head, body) = request.into_parts();
    let seen = Seen {
        method: head.method.to_string(),
        path: head.uri.to_string(),
        headers: head.headers.clone(),
    };
    let fault = state.rule.lock().unwrap()(&seen);
    head.uri = seen.path.trim_start_matches(PATH_PREFIX).parse()?;
    head.headers.remove("host");
    state.seen.lock().unwrap().push(seen);
    let body = body.collect().await?.to_bytes();
    let era = state.era.load(Ordering::SeqCst);
    if era % 2 == 1 {
        future::pending::<()>().await;
    }
    match fault {
        Fault::Reply(status, headers, body) => {
            let reply = headers
                .iter()
                .fold(Response::builder(), |reply, (name, value)| {
                    reply.header(*name, *value)
                });
            return Ok(reply.status(status).body(whole(body.into()))?);
        }
        Fault::OnlyLabelled(label) => {
            head.uri = format!("{}&labelSelector={label}", head.uri).parse()?
        }
        Fault::LoseRequest => return Err("lost".into()),
        Fault::SlowRequest(seconds) => tokio::time::sleep(Duration::from_secs_f64(seconds)).await,
        Fault::JsonOnly | Fault::ClockAhead(_) => {
            head.headers.insert("accept", "application/json".parse()?);
            head.headers.remove("accept-encoding");
        }
        _ => {}
    }
    let (mut head, body) = state
        .upstream
        .send(Request::from_parts(head, body.into()))
        .await?
        .into_parts();
    head.headers.remove("content-length");
    head.headers.remove("transfer-encoding");
    if let Fault::ClockAhead(seconds) | Fault::DateAhead(seconds) = fault {
        let date = Timestamp::now() + SignedDuration::from_secs(seconds);
        head.headers
            .insert("date", httpdate::fmt_http_date(date.into()).parse()?);
    }
    let body = match fault {
        Fault::LoseReply => return Err("lost".into()),
        Fault::LateReply(seconds) => {
            let bytes = body.collect_bytes().await?;
            tokio::time::sleep(Duration::from_secs_f64(seconds)).await;
            whole(bytes)
        }
        Fault::CutBody => body
            .collect_bytes()
            .await
            .map(|bytes| whole(bytes.slice(..bytes.len() / 2)))?,
        Fault::ClockAhead(seconds) => {
            let ahead = SignedDuration::from_secs(seconds);
            whole(shifted(std::str::from_utf8(&body.collect_bytes().await?)?, ahead).into())
        }
        _ => {
            let frames = BodyStream::new(body.map_err(BoxError::from)).flat_map(move |frame| {
                let alive = state.era.load(Ordering::SeqCst) == era;
                if alive {
                    stream::iter([frame]).boxed()
                } else {
                    stream::pending().boxed()
                }
            });
            StreamBody::new(frames).boxed_unsync()
        }
    };
    Ok(Response::from_parts(head, body))
}

fn whole(bytes: Bytes) -> Body {
    Full::new(bytes).map_err(BoxError::from).boxed_unsync()
}

fn shifted(json: &str, ahead: SignedDuration) -> String {
    let times = regex::Regex::new(r"\d{4}-\d\d-\d\dT[\d:.]+Z").unwrap();
    let shift =
        |time: &regex::Captures| format!("{:.6}", time[0].parse::<Timestamp>().unwrap() + ahead);
    times.replace_all(json, shift).into_owned()
}
