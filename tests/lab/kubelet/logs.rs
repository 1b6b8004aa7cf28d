//! The endpoint that the API server asks for `kubectl logs`. It does not follow a log.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpStream;
use std::sync::Arc;

use http::StatusCode;
use jiff::{SignedDuration, Timestamp};
use percent_encoding::percent_decode_str;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use tokio::net::TcpListener;

use crate::kubelet::Kubelet;
use crate::kubelet::container::Line;

type Query = HashMap<String, String>;

pub async fn serve(kubelet: Arc<Kubelet>, listener: TcpListener) {
    // The API server does not check a kubelet's certificate unless it is given an authority for them.
    let own = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let key = PrivateKeyDer::Pkcs8(own.signing_key.serialize_der().into());
    let config = ServerConfig::builder_with_provider(default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![own.cert.der().clone()], key)
        .unwrap();
    let config = Arc::new(config);
    while let Ok((connection, _)) = listener.accept().await {
        let (kubelet, config) = (kubelet.clone(), config.clone());
        tokio::task::spawn_blocking(move || exchange(&kubelet, config, connection.into_std()?));
    }
}

/// Reads one request and answers it.
fn exchange(kubelet: &Kubelet, config: Arc<ServerConfig>, socket: TcpStream) -> io::Result<()> {
    socket.set_nonblocking(false)?;
    let mut stream = StreamOwned::new(ServerConnection::new(config).unwrap(), socket);
    let lines = BufReader::new(&mut stream).lines().map_while(Result::ok);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let target = head.first().and_then(|line| line.split(' ').nth(1));
    if let Some((status, body)) = target.and_then(|target| answer(kubelet, target)) {
        let length = body.len();
        write!(
            stream,
            "HTTP/1.1 {status}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n"
        )?;
        stream.write_all(&body)?;
    }
    stream.flush()
}

/// A disconnected Node gives no reply.
fn answer(kubelet: &Kubelet, target: &str) -> Option<(StatusCode, Vec<u8>)> {
    let reply = |status: StatusCode, body: Vec<u8>| Some((status, body));
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let parts: Vec<&str> = path.split('/').collect();
    let ["", "containerLogs", namespace, name, container] = parts[..] else {
        return reply(StatusCode::NOT_FOUND, "the lab serves only logs".into());
    };
    let Some(pod) = kubelet.pod(namespace, name) else {
        return reply(
            StatusCode::NOT_FOUND,
            format!("pod {name:?} does not exist").into(),
        );
    };
    if !kubelet
        .node(&pod.node)
        .is_some_and(|node| node.is_connected())
    {
        return None;
    }
    let query: Query = query
        .split('&')
        .filter_map(|pair| pair.split_once('='))
        .map(|(name, value)| {
            (
                name.to_owned(),
                percent_decode_str(value).decode_utf8_lossy().into_owned(),
            )
        })
        .collect();
    let previous = is_set(&query, "previous");
    let found = pod.containers.iter().find(|known| known.name == container);
    let problem = match found.and_then(|found| found.logged_run(previous)) {
        Some(run) => return reply(StatusCode::OK, selected(run.lines, &query)),
        None if previous => {
            format!("previous terminated container {container:?} in pod {name:?} not found")
        }
        None => format!(
            "container {container:?} in pod {name:?} is waiting to start: ContainerCreating"
        ),
    };
    reply(StatusCode::BAD_REQUEST, problem.into())
}

fn is_set(query: &Query, option: &str) -> bool {
    query.get(option).is_some_and(|value| value == "true")
}

/// The options apply in a kubelet's order: the tail, then the time, then the size.
fn selected(mut lines: Vec<Line>, query: &Query) -> Vec<u8> {
    let number = |option: &str| {
        query
            .get(option)
            .map(|value| value.parse::<usize>().unwrap())
    };
    if let Some(tail) = number("tailLines") {
        lines.drain(..lines.len().saturating_sub(tail));
    }
    if let Some(since) = query.get("sinceTime") {
        let since: Timestamp = since.parse().unwrap();
        lines.retain(|line| line.time >= since);
    }
    if let Some(seconds) = number("sinceSeconds") {
        let since = Timestamp::now() - SignedDuration::from_secs(seconds as i64);
        lines.retain(|line| line.time >= since);
    }
    let mut body = Vec::new();
    for line in lines {
        if is_set(query, "timestamps") {
            body.extend(format!("{:.9} ", line.time).bytes());
        }
        body.extend(line.text.bytes());
        body.push(b'\n');
    }
    body.truncate(number("limitBytes").unwrap_or(usize::MAX));
    body
}
