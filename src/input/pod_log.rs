//! Which Pod a saved log belongs to, from where its collector put it.

use std::sync::LazyLock;

use regex::Regex;

/// `logs-<pod>-<container>-<time>[-prev].log`. The Pod's name ends with its generated letters, or with its ordinal.
static SYSDUMP: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"^logs-(.+-(?:[bcdfghjklmnpqrstvwxz2456789]{5}|[0-9]+))-([a-z].*)-[0-9]{8}-[0-9]{6}(-prev)?\.log$";
    Regex::new(pattern).expect("the pattern is a constant")
});

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PodLog {
    /// Empty where the path does not give it.
    pub namespace: String,
    pub pod: String,
    /// `None` for a file that has all of the Pod's containers.
    pub container: Option<String>,
    /// Whether it is from the container's run before the current one.
    pub is_previous: bool,
}

impl PodLog {
    /// `path` is an entry's name. `None` if it is in no known layout.
    pub fn at(path: &str) -> Option<Self> {
        let path = path.strip_suffix(".gz").unwrap_or(path);
        let parts: Vec<&str> = path.split(['/', '\\']).collect();
        let (namespace, pod, container, is_previous) = match parts[..] {
            // troubleshoot.sh
            [.., "pods", "logs", namespace, pod, file] => {
                let stem = file.strip_suffix(".log")?;
                if stem.ends_with("-logs-errors") {
                    return None;
                }
                let previous = stem.strip_suffix("-previous");
                (
                    namespace,
                    pod,
                    Some(previous.unwrap_or(stem)),
                    previous.is_some(),
                )
            }
            // must-gather
            [
                ..,
                "namespaces",
                namespace,
                "pods",
                pod,
                container,
                _,
                "logs",
                file,
            ]
            | [
                ..,
                "namespaces",
                namespace,
                "pods",
                pod,
                container,
                _,
                "logs",
                "rotated",
                file,
            ] if file.contains(".log") => (
                namespace,
                pod,
                Some(container),
                file.starts_with("previous"),
            ),
            // kubectl cluster-info dump --output-directory
            [.., namespace, pod, "logs.txt"] => (namespace, pod, None, false),
            // A Node's /var/log/pods
            [.., "pods", folder, container, file] if file.contains(".log") => {
                let [namespace, pod, _uid] = folder.split('_').collect::<Vec<_>>()[..] else {
                    return None;
                };
                (namespace, pod, Some(container), false)
            }
            // Cilium's sysdump
            [.., file] if file.starts_with("logs-") => {
                let found = SYSDUMP.captures(file)?;
                let part = |index| found.get(index).map(|part| part.as_str());
                ("", part(1)?, part(2), part(3).is_some())
            }
            _ => return None,
        };
        Some(Self {
            namespace: namespace.to_owned(),
            pod: pod.to_owned(),
            container: container.map(str::to_owned),
            is_previous,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_collectors_layout_names_the_pod() {
        for (path, container, is_previous) in [
            (
                "b.tgz/cluster-resources/pods/logs/shop/cart-0/main.log",
                Some("main"),
                false,
            ),
            (
                "cluster-resources/pods/logs/shop/cart-0/main-previous.log",
                Some("main"),
                true,
            ),
            (
                "image/namespaces/shop/pods/cart-0/main/main/logs/current.log",
                Some("main"),
                false,
            ),
            (
                "namespaces/shop/pods/cart-0/main/main/logs/previous.insecure.log",
                Some("main"),
                true,
            ),
            (
                "namespaces/shop/pods/cart-0/main/main/logs/rotated/0.log.20260301-100000.gz",
                Some("main"),
                false,
            ),
            (r"dump\shop\cart-0\logs.txt", None, false),
            (
                "/var/log/pods/shop_cart-0_0b0e7a52/main/1.log",
                Some("main"),
                false,
            ),
        ] {
            let expected = PodLog {
                namespace: "shop".into(),
                pod: "cart-0".into(),
                container: container.map(Into::into),
                is_previous,
            };
            assert_eq!(PodLog::at(path), Some(expected), "{path}");
        }
    }

    #[test]
    fn a_sysdump_names_the_pod_but_not_its_namespace() {
        let path = "sysdump/logs-cilium-operator-7d9f8b6c5d-x2x9z-cilium-operator-20260301-100000-prev.log";
        let expected = PodLog {
            namespace: String::new(),
            pod: "cilium-operator-7d9f8b6c5d-x2x9z".into(),
            container: Some("cilium-operator".into()),
            is_previous: true,
        };
        assert_eq!(PodLog::at(path), Some(expected));
    }

    #[test]
    fn other_files_name_no_pod() {
        for path in [
            "operator.log",
            "logs/2026/03/operator.log",
            "cluster-resources/pods/shop.json",
            "cluster-resources/pods/logs/shop/cart-0/main-logs-errors.log",
            "namespaces/shop/pods/cart-0/cart-0.yaml",
        ] {
            assert_eq!(PodLog::at(path), None, "{path}");
        }
    }
}
