//! Opens the cluster or the saved files that the command line names.

use std::path::Path;

use crate::cluster::client::Cluster;
use crate::cluster::connection::options::ConnectionOptions;
use crate::commands::connection::ConnectionFlags;
use crate::commands::selection::Saved;
use crate::error::{Origin, Result};
use crate::source::dump::Dump;
use crate::source::{Source, Store};
use crate::ui::Ui;
use crate::ui::notices::show_notices;

/// A command opens its source only after it has checked its flags, so that a usage error needs no cluster.
pub struct Sources {
    pub options: ConnectionOptions,
    logs_requests: bool,
    ui: Ui,
}

impl Sources {
    pub fn new(flags: &ConnectionFlags, ui: &Ui) -> Self {
        Self {
            options: flags.options(),
            logs_requests: flags.verbosity.is_some_and(|level| level > 0),
            ui: ui.clone(),
        }
    }

    /// The cluster that the command line names.
    pub fn origin(&self) -> Origin {
        Origin {
            connection_flags: self.options.to_repeat(),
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
        let cluster = Cluster::new(&self.options, show_notices(&self.ui, self.logs_requests))?;
        Ok(Source {
            namespace: Some(cluster.connection.namespace().to_owned()),
            store: Store::Cluster(Box::new(cluster)),
            origin: self.origin(),
        })
    }

    fn files(&self, saved: &Saved) -> Result<Source> {
        let progress = self.ui.progress();
        let reading = |path: &Path| progress.set(&format!("reading {}", path.display()));
        let dump = Dump::read(
            &saved.filename,
            saved.at,
            jiff::Timestamp::now().into(),
            &reading,
        )?;
        if let Some(time_used) = &dump.time_used {
            self.ui.say(time_used);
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
