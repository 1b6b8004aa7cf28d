//! Who wrote a log.

use std::fmt;

use crate::input::pod_log::PodLog;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LogSource {
    /// A file, or a stream of a log service.
    Named(String),
    Pod {
        namespace: Option<String>,
        name: String,
        container: Option<String>,
        is_previous: bool,
    },
    /// A systemd unit, or a program that writes to syslog.
    Unit { host: String, unit: String },
}

impl LogSource {
    /// The Pod that the path names in a collector's layout, or else the file.
    pub fn of_file(path: &str) -> Self {
        match PodLog::at(path) {
            Some(log) => Self::from(&log),
            None => Self::Named(path.to_owned()),
        }
    }

    pub fn of_pod(name: &str, container: Option<&str>) -> Self {
        Self::Pod {
            namespace: None,
            name: name.to_owned(),
            container: container.map(str::to_owned),
            is_previous: false,
        }
    }

    pub fn pod(&self) -> Option<&str> {
        match self {
            Self::Pod { name, .. } => Some(name),
            Self::Named(_) | Self::Unit { .. } => None,
        }
    }

    /// The host, if this is its kubelet's log.
    pub fn kubelet_host(&self) -> Option<&str> {
        const KUBELETS: [&str; 4] = ["kubelet", "hyperkube", "kubenswrapper", "k3s-agent"];
        match self {
            Self::Unit { host, unit } if KUBELETS.iter().any(|name| unit.contains(name)) => {
                Some(host)
            }
            _ => None,
        }
    }
}

impl From<&PodLog> for LogSource {
    fn from(log: &PodLog) -> Self {
        Self::Pod {
            namespace: Some(log.namespace.clone()),
            name: log.pod.clone(),
            container: log.container.clone(),
            is_previous: log.is_previous,
        }
    }
}

/// A Pod is written as `kubectl logs --prefix` writes it.
impl fmt::Display for LogSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(name) => f.write_str(name),
            Self::Unit { host, unit } => write!(f, "{host} {unit}"),
            Self::Pod {
                name,
                container,
                is_previous,
                ..
            } => {
                write!(f, "pod/{name}")?;
                if let Some(container) = container {
                    write!(f, "/{container}")?;
                }
                if *is_previous {
                    f.write_str(" (previous)")?;
                }
                Ok(())
            }
        }
    }
}
