//! The leader election libraries under test, and how to run each as a workload.

use crate::install;
use lab::namespace::Namespace;
use lab::programs;
use lab::workload::options::{Program, WorkloadOptions};

/// The name of every workload here, and of its Lease. Each has a namespace to itself.
pub const APP: &str = "app";

#[derive(Clone, Copy)]
pub enum Client {
    /// The client-go of this Kubernetes version.
    Go(&'static str),
    Python(&'static str),
    Node,
    Rust(&'static str),
}

pub const CLIENT_GO: Client = Client::Go(programs::CURRENT);

impl Client {
    pub fn name(self) -> String {
        match self {
            Self::Go(version) => format!("client-go {}", version.replacen('1', "0", 1)),
            Self::Python(package) => format!("Python {package}"),
            Self::Node => "Node kubernetes-leader-election".to_owned(),
            Self::Rust(name) => format!("Rust {name}"),
        }
    }

    /// As `duration/deadline/retry`, with a dash if the library has no renew deadline.
    pub fn describe(self, [duration, deadline, retry]: [u32; 3]) -> String {
        match self {
            Self::Go(_) | Self::Python(_) => format!("{duration}/{deadline}/{retry}"),
            Self::Node | Self::Rust(_) => format!("{duration}/-/{retry}"),
        }
    }

    /// kube-leader-election takes a free Lease with an unconditional write. Two candidates that try at
    /// the same moment both lead, however the Lease became free.
    pub fn candidates_race(self) -> bool {
        matches!(self, Self::Rust("kube-leader-election"))
    }

    /// Installs the library if need be, and returns the words that start an elector. The lab runs client-go itself.
    pub fn install(self) -> Vec<String> {
        match self {
            Self::Go(version) => {
                programs::folder(version);
                Vec::new()
            }
            Self::Python(package) => [install::python(), vec![package.to_owned()]].concat(),
            Self::Node => install::node(),
            Self::Rust(name) => [install::rust(), vec![name.to_owned()]].concat(),
        }
    }

    /// All but client-go hold the Lease under their Pod's bare name.
    pub fn workload<'lab>(self, ns: &Namespace<'lab>, timings: [u32; 3]) -> WorkloadOptions<'lab> {
        let options = ns.workload(APP).timings(timings);
        if let Self::Go(version) = self {
            return options.version(version);
        }
        let mut words = self.install();
        words.push(APP.to_owned());
        words.extend(timings.map(|seconds| seconds.to_string()));
        options
            .program(Program::Command(words))
            .ready_after("campaigning")
    }
}
