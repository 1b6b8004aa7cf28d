//! Which redirects are followed. Each one is sent the user's credentials.

use http::header::LOCATION;
use http::{Method, Response, StatusCode, Uri};

/// As many as kubectl follows.
pub const MOST: usize = 10;

/// Where to send the same request next, if `reply` is a redirect that is safe to follow.
pub fn target<B>(method: &Method, url: &Uri, reply: &Response<B>) -> Option<Uri> {
    let keeps_the_request = match reply.status() {
        StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT => true,
        // These turn a write into a read, whose success would look like that of the write.
        StatusCode::MOVED_PERMANENTLY | StatusCode::FOUND | StatusCode::SEE_OTHER => {
            method == Method::GET
        }
        _ => false,
    };
    if !keeps_the_request {
        return None;
    }
    let location = reply.headers().get(LOCATION)?.to_str().ok()?;
    let scheme = url.scheme_str()?;
    let next = if location.starts_with("//") {
        format!("{scheme}:{location}")
    } else if location.starts_with('/') {
        format!("{scheme}://{}{location}", url.authority()?)
    } else {
        location.to_owned()
    };
    let next: Uri = next.parse().ok()?;
    let is_same_host = next.host()?.eq_ignore_ascii_case(url.host()?);
    let is_as_secure = [scheme, "https"].contains(&next.scheme_str()?);
    (is_same_host && is_as_secure).then_some(next)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_redirect_that_keeps_the_host_the_encryption_and_the_method_is_followed() {
        let url = Uri::from_static("https://api.example:6443/old");
        for (method, status, location, expected) in [
            (
                Method::GET,
                302,
                "/new?a=b",
                Some("https://api.example:6443/new?a=b"),
            ),
            (
                Method::GET,
                301,
                "https://api.example/new",
                Some("https://api.example/new"),
            ),
            (
                Method::PATCH,
                307,
                "//api.example:8443/new",
                Some("https://api.example:8443/new"),
            ),
            (Method::PATCH, 302, "/new", None),
            (Method::GET, 307, "https://login.example/new", None),
            (Method::GET, 307, "//login.example/new", None),
            (
                Method::GET,
                307,
                "https://api.example@login.example/new",
                None,
            ),
            (Method::GET, 307, "http://api.example:6443/new", None),
            (Method::POST, 201, "/new", None),
        ] {
            let reply = Response::builder()
                .status(status)
                .header(LOCATION, location)
                .body(())
                .unwrap();
            let next = target(&method, &url, &reply).map(|next| next.to_string());
            assert_eq!(next.as_deref(), expected, "{method} {status} {location}");
        }
    }
}
