//! The cause that one failed request's error points to.

use std::sync::LazyLock;

use jiff::SignedDuration;
use regex::Regex;

use crate::history::cause::kind::{Cause, Denial};
use crate::history::log::background::BackgroundKind;
use crate::history::regex;

/// The first row that matches decides: a webhook's error quotes its own timeout or refused connection,
/// and a policy's denial may say `is forbidden`. A status code counts in the forms that other electors print it.
#[rustfmt::skip]
const ERRORS: [(&str, Option<u16>, Cause); 23] = [
    ("failed calling webhook|admission webhook", None, Cause::Webhook(None)),
    ("exceeded quota: |failed quota: ", None, Cause::Quota(String::new())),
    ("managed-namespace|namespace [^ ]+ is managed", None, Cause::ManagedNamespace),
    ("AdmissionPolicy|GKE Warden", None, Cause::Policy(None)),
    (r#"" is invalid: |Unprocessable ?Entity|resource name may not be empty"#, Some(422), Cause::Invalid(String::new())),
    (r#"is being terminated|namespaces \\*"[^"]*" not found"#, None, Cause::Namespace),
    ("same name as the requesting node", None, Cause::OtherNode(String::new())),
    ("is forbidden|Forbidden", Some(403), Cause::Forbidden(None)),
    ("Unauthorized|provide credentials", Some(401), Cause::Unauthorized),
    ("x509:|tls: |CERTIFICATE_VERIFY_FAILED|SSLHandshakeException", None, Cause::Certificate),
    ("space exceeded|etcdserver: no space|database or disk is full", None, Cause::Datastore(BackgroundKind::Full)),
    ("etcdserver:|etcd cluster is unavailable|rpc error: code = (?:Unavailable|DeadlineExceeded|Internal|ResourceExhausted)|database is locked", None, Cause::DatastoreError),
    ("[Tt]oo [Mm]any [Rr]equests", Some(429), Cause::Overloaded),
    ("no such host|dial tcp: lookup |UnknownHost|ENOTFOUND|EAI_AGAIN|dns error|name resolution|Name or service not known", None, Cause::Dns),
    ("dial tcp|[Cc]onnection (?:reset|lost|refused|closed)|EOF|GOAWAY|broken pipe|no route to host|network is unreachable|closed network connection|ConnectException|ECONNRE|EHOSTUNREACH|Failed to connect|Failed to establish|Connection aborted|socket hang up|Cannot connect to host|client error \\(Connect\\)", None, Cause::Unreachable),
    ("unable to handle the request|[Ss]ervice ?[Uu]navailable|apiserver (?:not ready|is shutting down)", Some(503), Cause::Unavailable),
    ("Bad Gateway", Some(502), Cause::Unavailable),
    // client-go asks its rate limiter first, so this is where a deadline that has passed shows.
    ("rate limiter Wait returned an error: context deadline|would exceed context", None, Cause::DeadlinePassed),
    // A setting, such as `timeout=5s` or `timeout: 5s`, is no error.
    (r#"(?:Timeout|[ (":]timeout)"?(?::?$|[^=:"]|: ?[^0-9 "])"#, Some(504), Cause::Timeout),
    ("(?i:deadline.?(?:exceeded|has elapsed))|context dea[a-z ]*>$|[Tt]imed out|time allotted|ETIMEDOUT|(?:past|within) the [a-z ]*deadline", None, Cause::Timeout),
    (r#"Precondition failed: UID|(?i:leases?).coordination.k8s.io \\*"[^"]*" not found"#, Some(404), Cause::Deleted),
    ("has been modified|already exists|Precondition failed|[Cc]onflict(?:$|[ :,.)'\"])", Some(409), Cause::Conflict),
    ("context canceled", None, Cause::Shutdown),
];

static EACH_ERROR: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let pattern = |(words, code, _): &(&str, Option<u16>, Cause)| match code {
        Some(code) => regex(&format!(
            r"(?-x){words}|(?:\(|(?:[Cc]ode|[Ss]tatus|HTTP)\x22?[=: ] ?){code}(?-u:\b)"
        )),
        None => regex(&format!("(?-x){words}")),
    };
    ERRORS.iter().map(pattern).collect()
});
static WEBHOOK: LazyLock<Regex> = LazyLock::new(|| regex(r#"webhook \x20 \\*" ([^"\\]+)"#));
static POLICY: LazyLock<Regex> = LazyLock::new(|| regex(r"AdmissionPolicy \x20 ' ([^']+) '"));
static QUOTA: LazyLock<Regex> = LazyLock::new(|| regex(r"quota: \x20 ([a-z0-9.-]+)"));
/// A name's reason goes on with an example and a pattern.
static REASON: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"is\x20invalid: \x20 (.+?) (?: \x20\(e\.g\. | \.\x20 | ,\x20falling | $ )")
});
static NODE_USER: LazyLock<Regex> = LazyLock::new(|| regex(r#"system:node: ([^"\\]+)"#));
static DENIAL: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r#"User \x20 \\*" ([^"\\]+) \\*" \x20 cannot \x20 ([a-z]+) \x20 (?: resource \x20 \\*" )? ([a-z]+)
           (?: .* in \x20 the \x20 namespace \x20 \\*" ([^"\\]+) )?"#,
    )
});
static TIMEOUT: LazyLock<Regex> = LazyLock::new(|| regex(r"[?&] timeout= ([0-9hms.]+)"));

pub fn cause_of(error: &str) -> Cause {
    let Some(row) = EACH_ERROR.iter().position(|signs| signs.is_match(error)) else {
        return Cause::OtherError;
    };
    let named_by = |pattern: &Regex| pattern.captures(error).map(|found| found[1].to_owned());
    match &ERRORS[row].2 {
        Cause::Webhook(_) => Cause::Webhook(named_by(&WEBHOOK)),
        Cause::Policy(_) => Cause::Policy(named_by(&POLICY)),
        Cause::Quota(_) => Cause::Quota(named_by(&QUOTA).unwrap_or_default()),
        Cause::Invalid(_) => Cause::Invalid(named_by(&REASON).unwrap_or_default()),
        Cause::OtherNode(_) => named_by(&NODE_USER).map_or(Cause::Unauthorized, Cause::OtherNode),
        // The API server lets a client with no valid credentials in as this user.
        Cause::Forbidden(_) if error.contains("system:anonymous") => Cause::Unauthorized,
        Cause::Forbidden(_) => Cause::Forbidden(denial(error)),
        plain => plain.clone(),
    }
}

fn denial(error: &str) -> Option<Denial> {
    let found = DENIAL.captures(error)?;
    Some(Denial {
        user: found[1].to_owned(),
        verb: found[2].to_owned(),
        resource: found[3].to_owned(),
        namespace: found.get(4).map(|namespace| namespace.as_str().to_owned()),
    })
}

/// The time limit in the request's URL. client-go makes it half of the renew deadline, or all of it.
pub fn request_timeout(error: &str) -> Option<SignedDuration> {
    TIMEOUT.captures(error)?[1].parse().ok()
}
