//! A loopback proxy in front of the real API server, for the faults that the server cannot be made to have.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, future, stream};
use http::{Request, Response};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, BodyStream, Full, StreamBody};
use hyper::body::Incoming;
use hyper::server::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use jiff::{SignedDuration, Timestamp};
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::json;
use tokio::net::TcpStream;
use tokio::task::JoinHandle;
use tokio_rustls::TlsAcceptor;
use tower::BoxError;

use super::api::RUNTIME;
use super::certificates::ServerIdentity;
use super::{ADMIN_TOKEN, Lab};

type Body = UnsyncBoxBody<Bytes, BoxError>;
type Rule = Box<dyn FnMut(&Seen) -> Fault + Send>;

/// A server URL may end in this, as Rancher's do.
pub const PATH_PREFIX: &str = "/k8s/clusters/lab";

/// The API server allows as many requests at once on one connection.
const MOST_STREAMS: u32 = 100;

#[derive(Clone, Debug)]
pub struct Seen {
    pub version: http::Version,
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
    /// HTTP/2's way to say that the request was not looked at.
    TurnAway,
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
    /// For HTTP/1.1 in the clear, with no credentials.
    pub url: String,
    /// The same port with TLS, where it speaks HTTP/2 as the API server does.
    pub tls_url: String,
    /// For `tls_url`.
    pub kubeconfig: String,
    /// Sends the plugin through this proxy.
    pub flag: String,
    state: Arc<State>,
    listener: JoinHandle<()>,
}

impl Lab {
    pub fn proxy(&self, rule: impl FnMut(&Seen) -> Fault + Send + 'static) -> Proxy {
        let chain = fs::read_to_string(self.server_certificate()).unwrap();
        let identity = ServerIdentity {
            authority: chain.clone(),
            certificate: chain,
            key: fs::read_to_string(self.workspace.folder.join("apiserver.key")).unwrap(),
        };
        self.proxy_as(&identity, rule)
    }

    pub fn proxy_as(
        &self,
        identity: &ServerIdentity,
        rule: impl FnMut(&Seen) -> Fault + Send + 'static,
    ) -> Proxy {
        let state = Arc::new(State {
            upstream: self.api().client.clone(),
            rule: Mutex::new(Box::new(rule)),
            seen: Mutex::default(),
            era: AtomicUsize::new(0),
        });
        let socket = RUNTIME
            .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
            .unwrap();
        let address = socket.local_addr().unwrap();
        let (shared, tls) = (state.clone(), acceptor(identity));
        let listener = RUNTIME.spawn(async move {
            while let Ok((connection, _)) = socket.accept().await {
                tokio::spawn(serve(shared.clone(), tls.clone(), connection));
            }
        });
        let tls_url = format!("https://{address}");
        let authority = self.workspace.file("proxy.crt", &identity.authority);
        let kubeconfig = self.kubeconfig_for(
            json!({"server": tls_url, "certificate-authority": authority}),
            json!({"token": ADMIN_TOKEN}),
        );
        Proxy {
            url: format!("http://{address}"),
            tls_url,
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

fn acceptor(identity: &ServerIdentity) -> TlsAcceptor {
    let certificate = CertificateDer::from_pem_slice(identity.certificate.as_bytes()).unwrap();
    let key = PrivateKeyDer::from_pem_slice(identity.key.as_bytes()).unwrap();
    let mut config = ServerConfig::builder_with_provider(default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate], key)
        .unwrap();
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Arc::new(config).into()
}

async fn serve(state: Arc<State>, tls: TlsAcceptor, connection: TcpStream) -> Result<(), BoxError> {
    const TLS_HANDSHAKE: u8 = 0x16;
    let service = hyper::service::service_fn(move |request| answer(state.clone(), request));
    connection.set_nodelay(true)?;
    let mut first = [0];
    connection.peek(&mut first).await?;
    if first != [TLS_HANDSHAKE] {
        let connection = TokioIo::new(connection);
        return Ok(http1::Builder::new()
            .serve_connection(connection, service)
            .await?);
    }
    let connection = TokioIo::new(tls.accept(connection).await?);
    if connection.inner().get_ref().1.alpn_protocol() != Some(b"h2") {
        return Ok(http1::Builder::new()
            .serve_connection(connection, service)
            .await?);
    }
    let mut server = http2::Builder::new(TokioExecutor::new());
    server.max_concurrent_streams(MOST_STREAMS);
    Ok(server.serve_connection(connection, service).await?)
}

async fn answer(state: Arc<State>, request: Request<Incoming>) -> Result<Response<Body>, BoxError> {
    let (mut head, body) = request.into_parts();
    let seen = Seen {
        method: head.method.to_string(),
        version: head.version,
        path: head.uri.path_and_query().ok_or("no path")?.to_string(),
        headers: head.headers.clone(),
    };
    let fault = state.rule.lock().unwrap()(&seen);
    head.uri = seen.path.trim_start_matches(PATH_PREFIX).parse()?;
    head.version = http::Version::HTTP_11;
    head.headers.remove("host");
    head.headers.remove("authorization");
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
        Fault::TurnAway => return Err(h2::Error::from(h2::Reason::REFUSED_STREAM).into()),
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
