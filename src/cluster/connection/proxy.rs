//! Which proxy, if any, leads to the server. kube proxies loopback, and reads `NO_PROXY` more strictly than Go.

use std::net::IpAddr;

use http::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};

use crate::cluster::connection::options::without_password;
use crate::error::{Error, Result};

/// `configured` is the kubeconfig's `proxy-url`, which `NO_PROXY` does not override.
pub fn choose(
    server: &Uri,
    configured: Option<&str>,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<Intercept>> {
    let variable = |name: &str| {
        let non_empty = |name: &str| variable(name).filter(|value| !value.is_empty());
        non_empty(name).or_else(|| non_empty(&name.to_lowercase()))
    };
    let secure = server.scheme_str() == Some("https");
    let from_environment = variable(if secure { "HTTPS_PROXY" } else { "HTTP_PROXY" });
    let (proxy, no_proxy) = match (configured, from_environment) {
        (Some(proxy), _) => (proxy.to_owned(), None),
        (None, Some(proxy)) if !is_loopback(server) => (proxy, variable("NO_PROXY")),
        (None, _) => return Ok(None),
    };
    let intercept = |exceptions: &str| {
        Matcher::builder()
            .all(&proxy)
            .no(exceptions)
            .build()
            .intercept(server)
    };
    if intercept("").is_none() {
        return Err(Error::failed(format!(
            "the proxy {} is not an http, https or socks5 URL",
            without_password(&proxy)
        )));
    }
    let port = server.port_u16().unwrap_or(if secure { 443 } else { 80 });
    let no_proxy = no_proxy.unwrap_or_default();
    let exceptions = exceptions(&no_proxy, port);
    if exceptions.contains(&"*") {
        return Ok(None);
    }
    Ok(intercept(&exceptions.join(",")))
}

/// The entries of `NO_PROXY`, without the port and the `*.` that Go allows and hyper does not.
fn exceptions(no_proxy: &str, port: u16) -> Vec<&str> {
    let port = format!(":{port}");
    let mut hosts = Vec::new();
    for entry in no_proxy.split(',').map(str::trim) {
        let host = entry.strip_suffix(&port).unwrap_or(entry);
        if !host.is_empty() {
            hosts.push(host.trim_start_matches("*."));
        }
    }
    hosts
}

fn is_loopback(server: &Uri) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost"
        || host
            .parse::<IpAddr>()
            .is_ok_and(|address| address.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_is_read_as_go_reads_it() {
        for (server, no_proxy, proxied) in [
            ("https://api.example.com", "", true),
            ("https://127.0.0.1:6443", "", false),
            ("https://[::1]:6443", "", false),
            ("http://api.example.com", "", false),
            ("https://api.example.com", "example.com,", false),
            ("https://api.example.com", "other, .example.com", false),
            ("https://api.example.com", "*.example.com", false),
            ("https://api.example.com", "ample.com", true),
            (
                "https://api.example.com:6443",
                "api.example.com:6443",
                false,
            ),
            ("https://api.example.com:6443", "api.example.com:443", true),
            ("https://192.0.2.7", "192.0.2.0/24", false),
            ("https://192.0.2.7", "*", false),
        ] {
            let variable = |name: &str| match name {
                "https_proxy" => Some("proxy:3128".to_owned()),
                "NO_PROXY" => Some(no_proxy.to_owned()),
                _ => None,
            };
            assert_eq!(
                choose(&server.parse().unwrap(), None, variable)
                    .unwrap()
                    .is_some(),
                proxied,
                "{server} {no_proxy}"
            );
        }
    }
}
