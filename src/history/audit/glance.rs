//! Picks a few fields out of an audit line without parsing it.
//!
//! Nearly every line about a Lease is a standby's read or a renewal like the one before. Telling these by their
//! bytes is several times as fast as parsing them. Any line that this is unsure of gets parsed.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use memchr::{memchr, memchr2};

use crate::model::time::Time;

/// Each key has its opening quote only, so that it is also found in JSON that is quoted inside other JSON.
struct Keys {
    id: Finder<'static>,
    stage: Finder<'static>,
    dry_run: Finder<'static>,
    uri: Finder<'static>,
    verb: Finder<'static>,
    object_ref: Finder<'static>,
    code: Finder<'static>,
    body: Finder<'static>,
    spec: Finder<'static>,
    holder: Finder<'static>,
    renew_time: Finder<'static>,
    received: Finder<'static>,
    google_method: Finder<'static>,
    google_resource: Finder<'static>,
    google_user: Finder<'static>,
    google_address: Finder<'static>,
    google_status: Finder<'static>,
    google_body: Finder<'static>,
    google_time: Finder<'static>,
}

static KEYS: LazyLock<Keys> = LazyLock::new(|| Keys {
    id: Finder::new("\"auditID"),
    stage: Finder::new("\"stage"),
    dry_run: Finder::new("dryRun"),
    uri: Finder::new("\"requestURI"),
    verb: Finder::new("\"verb"),
    object_ref: Finder::new("\"objectRef"),
    code: Finder::new("\"code"),
    body: Finder::new("\"requestObject"),
    spec: Finder::new("\"spec"),
    holder: Finder::new("\"holderIdentity"),
    renew_time: Finder::new("\"renewTime"),
    received: Finder::new("\"requestReceivedTimestamp"),
    google_method: Finder::new("\"methodName\""),
    google_resource: Finder::new("\"resourceName\""),
    google_user: Finder::new("\"principalEmail\""),
    google_address: Finder::new("\"callerIp\""),
    google_status: Finder::new("\"status\":"),
    google_body: Finder::new("\"request\""),
    google_time: Finder::new("\"timestamp\""),
});

pub enum Glance<'a> {
    /// It is not about a Lease, or changed none.
    Nothing,
    Write(SuccessfulWrite<'a>),
    Unsure,
}

pub struct SuccessfulWrite<'a> {
    /// The Lease's path.
    pub resource: &'a [u8],
    /// The parts of the line that say who wrote what. Two writes with the same parts have the same effect.
    pub parts: [&'a [u8]; 4],
    time: &'a [u8],
}

impl SuccessfulWrite<'_> {
    pub fn time(&self) -> Option<Time> {
        let timestamp: jiff::Timestamp = str::from_utf8(self.time).ok()?.parse().ok()?;
        Some(timestamp.into())
    }
}

pub fn glance(line: &[u8]) -> Glance<'_> {
    let keys = &*KEYS;
    // A line that has several entries is parsed.
    let is_single = |key: &Finder| key.find_iter(line).count() == 1;
    let found = match keys.uri.find(line) {
        Some(at) if is_single(&keys.id) && keys.stage.find(&line[..at]).is_some() => {
            kubernetes(keys, &line[..at], &line[at..])
        }
        None if is_single(&keys.google_method) && keys.dry_run.find(line).is_none() => {
            google(keys, line)
        }
        _ => None,
    };
    found.unwrap_or(Glance::Unsure)
}

/// Relies on the order in which the API server writes the fields. `line` starts at the URI.
fn kubernetes<'a>(keys: &Keys, before: &[u8], line: &'a [u8]) -> Option<Glance<'a>> {
    const FIRST_STAGE: &[u8] = b"RequestReceived";
    let stage_end = before
        .iter()
        .rposition(u8::is_ascii_alphabetic)
        .map_or(0, |at| at + 1);
    let uri = value(&line[keys.uri.needle().len()..])?;
    if before[..stage_end].ends_with(FIRST_STAGE)
        || (uri.starts_with(b"/") && !uri.starts_with(b"/apis/coordination."))
    {
        return Some(Glance::Nothing);
    }
    let verb = value(after(&keys.verb, line)?)?;
    if matches!(verb, b"list" | b"watch") {
        return Some(Glance::Nothing);
    }
    let (request, rest) = line.split_at(keys.object_ref.find(line)?);
    let rest = after(&keys.code, rest)?;
    if !value(rest)?.starts_with(b"200") {
        return None;
    }
    match verb {
        b"get" => return Some(Glance::Nothing),
        b"update" | b"patch" => {}
        _ => return None,
    }
    let (bodies, rest) = rest.split_at(keys.received.find(rest)?);
    Some(Glance::Write(SuccessfulWrite {
        resource: &uri[..memchr(b'?', uri).unwrap_or(uri.len())],
        parts: [request, holder(keys, after(&keys.body, bodies))?, b"", b""],
        time: value(&rest[keys.received.needle().len()..])?,
    }))
}

fn google<'a>(keys: &Keys, line: &'a [u8]) -> Option<Glance<'a>> {
    let field = |key: &Finder| value(after(key, line)?);
    let method = field(&keys.google_method)?;
    let status = after(&keys.google_status, line)?;
    if !status.starts_with(b"{}") && !status.starts_with(b"{\"code\":0}") {
        return None;
    }
    if method.ends_with(b".get") {
        return Some(Glance::Nothing);
    }
    if !method.ends_with(b".leases.update") {
        return None;
    }
    let holder = holder(keys, after(&keys.google_body, line))?;
    Some(Glance::Write(SuccessfulWrite {
        resource: field(&keys.google_resource)?,
        parts: [
            field(&keys.google_user)?,
            field(&keys.google_address)?,
            holder,
            method,
        ],
        time: field(&keys.google_time)?,
    }))
}

/// The spec from its holder to its `renewTime`, or nothing if the line has no body.
fn holder<'a>(keys: &Keys, body: Option<&'a [u8]>) -> Option<&'a [u8]> {
    let Some(body) = body else {
        return Some(b"");
    };
    // Annotations come before the spec, and may quote an earlier one, as a release record does.
    let spec = &body[keys.spec.find_iter(body).last()?..];
    let spec = after(&keys.holder, spec)?;
    Some(&spec[..keys.renew_time.find(spec)?])
}

fn after<'a>(key: &Finder, text: &'a [u8]) -> Option<&'a [u8]> {
    Some(&text[key.find(text)? + key.needle().len()..])
}

/// The string that follows a key, up to its end or its first escape.
fn value(after_key: &[u8]) -> Option<&[u8]> {
    let start = after_key
        .iter()
        .position(|byte| !b"\\\": ".contains(byte))?;
    let rest = &after_key[start..];
    Some(&rest[..memchr2(b'"', b'\\', rest)?])
}
