//! Opens the cluster, the clusters or the saved files that the command line names.

use std::io::IsTerminal;
use std::sync::Arc;

use clap::ArgMatches;
use kube::config::Kubeconfig;

use crate::cluster::client::Cluster;
use crate::cluster::connection::kubeconfig;
use crate::cluster::connection::options::ConnectionOptions;
use crate::commands::connection::ConnectionFlags;
use crate::commands::contexts::ContextGlobs;
use crate::commands::selection::Saved;
use crate::commands::systems::SystemsFlag;
use crate::dump::reader;
use crate::dump::words::time_basis;
use crate::error::{Error, Origin, Result};
use crate::facts::fleet::{Fleet, Member};
use crate::facts::{Source, Store};
use crate::model::systems::{Purpose, Systems};
use crate::ui::Ui;
use crate::ui::notices::show_notices;

/// A command opens its source only after it has checked its flags, so that a usage error needs no cluster.
#[derive(Clone)]
pub struct Sources {
    pub options: ConnectionOptions,
    pub systems: &'static Systems,
    plugin_flags: Vec<String>,
    contexts: ContextGlobs,
    logs_requests: bool,
    ui: Ui,
}

impl Sources {
    pub fn new(
        flags: &ConnectionFlags,
        systems: &SystemsFlag,
        matches: &ArgMatches,
        ui: &Ui,
    ) -> Result<Self> {
        let options = flags.options();
        Ok(Self {
            contexts: ContextGlobs::from_matches(matches, &options)?,
            options,
            systems: systems.load()?,
            plugin_flags: systems.to_repeat(),
            logs_requests: flags.verbosity.is_some_and(|level| level > 0),
            ui: ui.clone(),
        })
    }

    /// The same, as if `-n` had been given.
    pub fn in_namespace(&self, namespace: &str) -> Self {
        let mut sources = self.clone();
        sources.options.namespace = Some(namespace.to_owned());
        sources
    }

    /// The cluster that the command line names.
    pub fn origin(&self) -> Origin {
        Origin {
            connection_flags: self.options.to_repeat(),
            plugin_flags: self.plugin_flags.clone(),
            ..Origin::default()
        }
    }

    /// Opens the saved files if there are any, and otherwise the cluster.
    pub fn open(&self, saved: &Saved) -> Result<Source> {
        if saved.filename.is_empty() {
            self.cluster()
        } else {
            self.files(saved)
        }
    }

    pub fn cluster(&self) -> Result<Source> {
        self.connect(&self.options, self.origin())
    }

    /// For a command that frees a Lease: nothing that the user taught can then shorten a wait.
    pub fn cluster_for_releasing(&self) -> Result<Source> {
        self.cluster_for(Purpose::Releasing)
    }

    pub fn cluster_for_pruning(&self) -> Result<Source> {
        self.cluster_for(Purpose::Pruning)
    }

    fn cluster_for(&self, purpose: Purpose) -> Result<Source> {
        let mut cautious = self.clone();
        cautious.systems = self.systems.for_purpose(purpose);
        cautious.cluster()
    }

    pub fn has_many_contexts(&self) -> bool {
        !self.contexts.is_empty()
    }

    /// Opens the saved files if there are any, and otherwise the clusters.
    pub fn fleet(&self, saved: &Saved) -> Result<Fleet> {
        if saved.filename.is_empty() {
            return self.clusters();
        }
        if self.has_many_contexts() {
            return Err(Error::usage(
                "-f (--filename) reads saved files, so it cannot be used with --all-contexts or --contexts",
            ));
        }
        Ok(Fleet::of_one(self.files(saved)?))
    }

    /// Opens each chosen context, or else the one that kubectl would use.
    pub fn clusters(&self) -> Result<Fleet> {
        if !self.has_many_contexts() {
            return Ok(Fleet::of_one(self.cluster()?));
        }
        let config = Arc::new(kubeconfig::load(self.options.kubeconfig.as_deref())?);
        let known: Vec<&str> = config.contexts.iter().map(|it| it.name.as_str()).collect();
        let chosen = self.contexts.choose(&known)?;
        // Each cluster needs several connections, and macOS allows a process 256 unless it asks for more.
        let _ = rlimit::increase_nofile_limit(u64::MAX);
        let mut login_limit = Some(self.options.request_timeout);
        if self.options.request_timeout.is_zero() || std::io::stdin().is_terminal() {
            login_limit = None;
        }
        Ok(Fleet {
            members: chosen
                .into_iter()
                .map(|context| self.member(&config, context))
                .collect(),
            login_limit,
        })
    }

    fn member(&self, config: &Arc<Kubeconfig>, context: &str) -> Member {
        let options = ConnectionOptions {
            context: Some(context.to_owned()),
            loaded_kubeconfig: Some(config.clone()),
            ..self.options.clone()
        };
        let origin = Origin {
            connection_flags: options.to_repeat(),
            context: Some(context.into()),
            ..self.origin()
        };
        Member {
            source: self.connect(&options, origin.clone()),
            origin,
        }
    }

    fn connect(&self, options: &ConnectionOptions, origin: Origin) -> Result<Source> {
        let notify = show_notices(&self.ui.about(&origin), self.logs_requests);
        let mut cluster = Cluster::new(options, notify)?;
        cluster.systems = self.systems;
        Ok(Source {
            namespace: Some(cluster.connection.namespace().to_owned()),
            store: Store::Cluster(Box::new(cluster)),
            origin,
        })
    }

    fn files(&self, saved: &Saved) -> Result<Source> {
        let progress = self.ui.progress();
        let reading = |name: &str| progress.set(&format!("reading {name}"));
        let dump = reader::read(
            &saved.filename,
            saved.at,
            jiff::Timestamp::now().into(),
            self.systems,
            &reading,
        )?;
        drop(progress);
        if let Some(basis) = &dump.time_basis {
            self.ui.say(&time_basis(basis));
        }
        let files = saved
            .filename
            .iter()
            .map(|path| format!("--filename={}", path.display()));
        let file_flags = files
            .chain(saved.at.map(|at| format!("--at={at}")))
            .collect();
        Ok(Source {
            store: Store::Dump(Box::new(dump)),
            origin: Origin {
                file_flags,
                ..self.origin()
            },
            namespace: self.options.namespace.clone(),
        })
    }
}
