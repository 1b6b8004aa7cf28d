//! The forms that holder identities and generated names take.

use std::borrow::Cow;
use std::net::IpAddr;

/// The characters of the random part of a generated name.
const GENERATED_ALPHABET: &str = "bcdfghjklmnpqrstvwxz2456789";
pub const LONGEST_HOST_NAME: usize = 63;
const UUID_LENGTH: usize = 36;
const LONGEST_SHOWN: usize = 100;

/// How a system forms its identity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(ascii_case_insensitive)]
pub enum Form {
    /// A host name, perhaps with a suffix: a Pod's, or with host networking its Node's.
    Host,
    /// The same, but on a managed cluster the host is outside it, however Pod-like its name.
    ControlPlane,
    /// A control plane host, named in the label `kubernetes.io/hostname`.
    HostLabel,
    Kubelet,
    Node,
    /// `<node>-<10 letters>`
    NodeAndLetters,
    Opaque,
}

/// The identity without the `_<uuid>` that makes each start of a process unique.
pub fn short(identity: &str) -> &str {
    match identity.rsplit_once('_') {
        Some((name, suffix)) if !name.is_empty() && is_uuid(suffix) => name,
        _ => identity,
    }
}

/// Any text is a valid identity, and a huge one must not push all else off the screen.
pub fn abridged(identity: &str) -> Cow<'_, str> {
    match identity.char_indices().nth(LONGEST_SHOWN) {
        Some((end, _)) => format!("{}...", &identity[..end]).into(),
        None => identity.into(),
    }
}

pub fn host(identity: &str) -> &str {
    let name = match identity.rsplit_once('_') {
        Some((name, address)) if address.parse::<IpAddr>().is_ok() => name,
        _ => short(identity),
    };
    name.strip_suffix("-external-cert-manager-controller")
        .unwrap_or(name)
}

pub fn without_ten_letters(identity: &str) -> &str {
    match identity.rsplit_once('-') {
        Some((node, letters))
            if letters.len() == 10 && letters.bytes().all(|b| b.is_ascii_alphanumeric()) =>
        {
            node
        }
        _ => host(identity),
    }
}

/// What stands before a final `-<uuid>`.
pub fn without_uuid(name: &str) -> Option<&str> {
    let (start, end) = name.split_at_checked(name.len().checked_sub(UUID_LENGTH)?)?;
    start
        .strip_suffix('-')
        .filter(|start| !start.is_empty() && is_uuid(end))
}

pub fn is_uuid(text: &str) -> bool {
    text.len() == UUID_LENGTH
        && text.bytes().enumerate().all(|(index, byte)| match index {
            8 | 13 | 18 | 23 => byte == b'-',
            _ => byte.is_ascii_hexdigit(),
        })
}

pub fn is_host_name(name: &str) -> bool {
    // CSI provisioners use `<epoch ms>-<n>-<driver>`.
    let begins_with_time = name
        .split_once('-')
        .is_some_and(|(first, _)| first.len() == 13 && first.parse::<u64>().is_ok());
    is_dns_name(name) && !is_uuid(name) && !begins_with_time
}

/// Whether it could be the name of a Pod, a Node or a workload.
pub fn is_dns_name(name: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'.';
    name.len() <= 253
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.bytes().all(is_allowed)
}

/// Whether it could be the name of a namespace, or a Pod's `spec.hostname`.
pub fn is_label(name: &str) -> bool {
    name.len() <= LONGEST_HOST_NAME && is_dns_name(name) && !name.contains('.')
}

/// Whether it has only the characters that Kubernetes uses for hashes and random suffixes.
pub fn is_random(text: &str) -> bool {
    text.chars().all(|c| GENERATED_ALPHABET.contains(c))
}

/// Whether the API server made up this name. It cuts a long prefix, and the dash before the suffix with it.
pub fn is_generated(name: &str) -> bool {
    let Some((prefix, suffix)) = name.split_at_checked(name.len().saturating_sub(5)) else {
        return false;
    };
    prefix.len() > 1
        && is_random(suffix)
        && (prefix.ends_with('-') || name.len() == LONGEST_HOST_NAME)
}

/// A generated name without its random parts: `web` for `web-7d9f8b6c5d-x2x9z`.
pub fn stem(name: &str) -> Option<&str> {
    let prefix = is_generated(name).then(|| name[..name.len() - 5].trim_end_matches('-'))?;
    Some(match prefix.rsplit_once('-') {
        Some((stem, hash)) if (6..=10).contains(&hash.len()) && is_random(hash) => stem,
        _ => prefix,
    })
}

/// Whether the name has a ReplicaSet's hash as well as a random suffix. Nobody chooses such a name for a host.
pub fn is_from_deployment(name: &str) -> bool {
    stem(name).is_some_and(|stem| name.len() - stem.len() > "-x2x9z".len())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::examples::POD;

    #[test]
    fn only_generated_names_have_a_stem() {
        let cut = format!("{}x2x9z", "a".repeat(58));
        for (name, expected) in [
            (POD, Some("web")),
            ("cilium-x2x9z", Some("cilium")),
            ("cilium-operator-x2x9z", Some("cilium-operator")),
            (&cut, Some(&cut[..58])),
            ("postgres-0", None),
            ("ip-10-0-1-23.ec2.internal", None),
            ("control-plane", None),
            ("x2x9z", None),
            ("üüü", None),
        ] {
            assert_eq!(stem(name), expected, "{name}");
        }
    }
}
