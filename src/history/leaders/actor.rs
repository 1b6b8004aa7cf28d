//! A leader, as far as one input knows it.

use crate::model::identity;
use crate::model::pod::Pod;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Actor {
    pub identity: Option<String>,
    pub pod: Option<String>,
    /// The host name that its process has, which most identities begin with.
    pub host: Option<String>,
    /// Who an audit log says made its requests.
    pub client: Option<Client>,
    /// The file that it logged to.
    pub log: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Client {
    pub user: String,
    pub address: Option<String>,
}

impl Actor {
    pub fn with_identity(identity: &str) -> Self {
        Self {
            identity: Some(identity.to_owned()),
            ..Self::default()
        }
    }

    pub fn in_pod(pod: &Pod) -> Self {
        Self {
            pod: Some(pod.key.name.clone()),
            host: pod.host_name().or(pod.node.as_deref()).map(str::to_owned),
            ..Self::default()
        }
    }

    /// `None` when the two have nothing that can be compared. The most exact comparison comes first.
    pub fn is(&self, other: &Self) -> Option<bool> {
        equal(&self.identity, &other.identity)
            .or_else(|| equal(&self.pod, &other.pod))
            .or_else(|| self.identity_names(other))
            .or_else(|| other.identity_names(self))
            .or_else(|| equal(&self.client, &other.client))
            .or_else(|| equal(&self.log, &other.log))
    }

    /// Adds what `other` knows of the same leader.
    pub fn learn(&mut self, other: &Self) {
        self.identity = self.identity.take().or_else(|| other.identity.clone());
        self.pod = self.pod.take().or_else(|| other.pod.clone());
        self.host = self.host.take().or_else(|| other.host.clone());
        self.client = self.client.take().or_else(|| other.client.clone());
        self.log = self.log.take().or_else(|| other.log.clone());
    }

    /// Gives it its Pod: the one of `candidates` that its identity names, or the gone Pod whose name that has.
    pub fn find_pod(&mut self, candidates: &[Self]) {
        if self.pod.is_some() {
            return;
        }
        let mut named = candidates
            .iter()
            .filter(|pod| self.identity_names(pod) == Some(true));
        if let (Some(pod), None) = (named.next(), named.next()) {
            return self.learn(pod);
        }
        let host = self.identity.as_deref().map(identity::host);
        self.pod = host
            .filter(|host| identity::is_generated(host))
            .map(str::to_owned);
    }

    fn identity_names(&self, other: &Self) -> Option<bool> {
        let whole = self.identity.as_deref()?;
        let host = identity::host(whole);
        if let Some(known) = &other.host
            && [host, identity::without_ten_letters(whole)].contains(&known.as_str())
        {
            return Some(true);
        }
        let pod = other.pod.as_deref()?;
        // A static Pod's name ends with its Node's.
        let is_static = pod
            .strip_suffix(host)
            .is_some_and(|rest| rest.ends_with('-'));
        if host == pod || is_static {
            return Some(true);
        }
        // An identity that is no host's name, such as a bare uuid, may be any Pod's.
        let is_comparable = host != whole || identity::is_generated(host) || is_sibling(host, pod);
        is_comparable.then_some(false)
    }
}

/// Whether two names differ only after their last dash, as those of a StatefulSet's Pods do.
fn is_sibling(a: &str, b: &str) -> bool {
    let stem = |name: &str| name.rsplit_once('-').map(|(stem, _)| stem.to_owned());
    stem(a).is_some() && stem(a) == stem(b)
}

fn equal<T: PartialEq>(a: &Option<T>, b: &Option<T>) -> Option<bool> {
    Some(a.as_ref()? == b.as_ref()?)
}
