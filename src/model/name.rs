//! The NAME on a command line, in every form.

use std::fmt;
use std::str::FromStr;

use wildmatch::WildMatch;

use crate::model::record::Key;
use crate::model::workload::WorkloadKind;

const RESOURCE_NAMES: [&str; 6] = [
    "lease",
    "leases",
    "lease.coordination.k8s.io",
    "leases.coordination.k8s.io",
    "lease.v1.coordination.k8s.io",
    "leases.v1.coordination.k8s.io",
];

#[derive(Clone, Debug)]
pub struct Name {
    pub namespace: Option<String>,
    pub name: String,
    /// What `deploy/x` or `pod/x` means, unless a Lease `x` exists in a namespace called `deploy` or `pod`.
    pub target: Option<TargetKind>,
    glob: WildMatch,
}

/// What a user can name in place of a Lease.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TargetKind {
    Workload(WorkloadKind),
    Pod,
}

impl TargetKind {
    pub fn from_word(word: &str) -> Option<Self> {
        match word.to_ascii_lowercase().as_str() {
            "po" | "pod" | "pods" => Some(Self::Pod),
            _ => WorkloadKind::from_word(word).map(Self::Workload),
        }
    }
}

impl Name {
    pub fn is_glob(&self) -> bool {
        self.name.contains(['*', '?'])
    }

    /// `default` is the namespace of a name that has none; `None` is all of them.
    pub fn namespace_or<'a>(&'a self, default: Option<&'a str>) -> Option<&'a str> {
        self.namespace.as_deref().or(default)
    }

    pub fn matches(&self, key: &Key, default: Option<&str>) -> bool {
        self.namespace_or(default)
            .is_none_or(|namespace| namespace == key.namespace)
            && self.matches_name(&key.name)
    }

    pub fn matches_name(&self, name: &str) -> bool {
        self.glob.matches(name)
    }

    /// False for `deployment.apps/x`, since no namespace has a dot.
    pub fn may_be_lease(&self) -> bool {
        self.namespace
            .as_deref()
            .is_none_or(|it| namespace_name(it).is_ok())
    }

    /// What the user may have meant, best first: the same name elsewhere, then similar ones.
    pub fn near<'a>(&self, keys: impl IntoIterator<Item = &'a Key>) -> Vec<&'a Key> {
        let similarity =
            |key: &Key| match strsim::normalized_damerau_levenshtein(&self.name, &key.name) {
                score if self.name.len() > 2 && key.name.contains(&self.name) => score.max(0.7),
                score => score,
            };
        let mut scored: Vec<_> = keys
            .into_iter()
            .map(|key| (similarity(key), key))
            .filter(|it| it.0 >= 0.7)
            .collect();
        scored.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
        scored.into_iter().take(3).map(|(_, key)| key).collect()
    }
}

impl FromStr for Name {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let target = text
            .split_once('/')
            .and_then(|(kind, _)| TargetKind::from_word(kind));
        let (namespace, name) = match text.split_once('/') {
            Some((kind, name)) if target.is_some() => (Some(kind.to_owned()), name),
            Some((kind, name)) if RESOURCE_NAMES.contains(&kind.to_lowercase().as_str()) => {
                (None, name)
            }
            Some((namespace, name)) => (Some(namespace_name(namespace)?), name),
            None => (None, text),
        };
        if matches!(name, "" | "." | "..") || name.contains('/') {
            return Err(
                "expected NAME, NAMESPACE/NAME, or KIND/NAME for a lease, deploy, sts, ds or pod"
                    .to_owned(),
            );
        }
        Ok(Self {
            namespace,
            name: name.to_owned(),
            target,
            glob: WildMatch::new(name),
        })
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{namespace}/{}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

pub fn namespace_name(text: &str) -> Result<String, String> {
    let valid = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    valid
        .then(|| text.to_owned())
        .ok_or_else(|| "a namespace has only letters, digits and dashes".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_names_the_same_lease() {
        let key = Key::new("apps", "web.lock");
        for (text, default, matches) in [
            ("web.lock", Some("apps"), true),
            ("web.lock", Some("other"), false),
            ("web.lock", None, true),
            ("web", None, false),
            ("apps/web.lock", Some("other"), true),
            ("other/web.lock", None, false),
            ("lease/web.lock", Some("apps"), true),
            ("Lease.coordination.k8s.io/web.lock", Some("apps"), true),
            ("apps/w?b.*", Some("other"), true),
        ] {
            assert_eq!(
                text.parse::<Name>().unwrap().matches(&key, default),
                matches,
                "{text}"
            );
        }
        for text in ["", "apps/", "/web", "a/b/c", "..", "../web", "*/web"] {
            assert!(text.parse::<Name>().is_err(), "{text}");
        }
    }

    #[test]
    fn workloads_and_pods_take_kubectls_forms() {
        use WorkloadKind::*;
        for (words, expected) in [
            (
                "deploy Deployment deployments deployment.apps deployments.v1.apps",
                Some(TargetKind::Workload(Deployment)),
            ),
            (
                "sts statefulset statefulsets.apps",
                Some(TargetKind::Workload(StatefulSet)),
            ),
            (
                "ds DaemonSet daemonsets",
                Some(TargetKind::Workload(DaemonSet)),
            ),
            ("po pod Pods", Some(TargetKind::Pod)),
            ("lease apps deployer", None),
        ] {
            for word in words.split(' ') {
                let name: Name = format!("{word}/web").parse().unwrap();
                assert_eq!(
                    (name.target, name.name.as_str()),
                    (expected, "web"),
                    "{word}"
                );
            }
        }
    }

    #[test]
    fn near_names_come_best_first() {
        let keys = [
            ("a", "kube-scheduler-extra"),
            ("a", "etcd"),
            ("a", "kube-schedular"),
            ("b", "kube-scheduler"),
        ];
        let keys = keys.map(|(namespace, name)| Key::new(namespace, name));
        assert_eq!(
            "kube-scheduler".parse::<Name>().unwrap().near(&keys),
            [&keys[3], &keys[2], &keys[0]]
        );
    }
}
