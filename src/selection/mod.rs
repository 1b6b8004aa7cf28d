//! From a command line to the Leases that it means, read from a cluster or from saved files.

pub mod flags;
pub mod live;
mod misses;

use std::collections::HashSet;
use std::time::Duration;

use futures::future::join_all;

use self::flags::{Names, Saved, Selection};
use crate::cluster::connection::flags::Flags;
use crate::cluster::holders::Search;
use crate::cluster::leases::{Detail, Scope};
use crate::cluster::{Cluster, Failure, Patience};
use crate::error::{Error, Exit, Result};
use crate::lease::filter::Filter;
use crate::lease::holder::HolderStatus;
use crate::lease::inventory::Inventory;
use crate::lease::name::Name;
use crate::lease::record::Key;
use crate::lease::verdict::Judged;
use crate::saved::Dump;
use crate::saved::selector::Selectors;
use crate::terminal;

/// Whose holders to look up.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holders {
    None,
    Suspects,
    All,
    WithNeighbours,
}

pub struct Request<'a> {
    pub names: &'a Names,
    pub selection: &'a Selection,
    pub filter: Filter,
    pub detail: Detail,
    pub holders: Holders,
}

#[derive(Default)]
pub struct Found {
    pub leases: Vec<Judged>,
    pub inventory: Inventory,
    /// Where names with no namespace were looked for; `None` is everywhere.
    pub namespace: Option<String>,
    /// Each exact name that does not exist, with its error.
    pub misses: Vec<(Key, Error)>,
    /// What could not be read, where the rest could.
    pub problems: Vec<Error>,
}

impl<'a> Request<'a> {
    pub fn new(
        names: &'a Names,
        selection: &'a Selection,
        detail: Detail,
        holders: Holders,
    ) -> Self {
        Self {
            names,
            selection,
            filter: selection.filter(),
            detail,
            holders,
        }
    }

    /// The cluster, too, unless files were given.
    pub async fn find(&self, flags: &Flags, saved: &Saved) -> Result<(Found, Option<Cluster>)> {
        if !saved.filename.is_empty() {
            return Ok((self.in_files(flags, saved)?, None));
        }
        let cluster = Cluster::new(flags)?;
        Ok((self.in_cluster(&cluster).await?, Some(cluster)))
    }

    pub async fn in_cluster(&self, cluster: &Cluster) -> Result<Found> {
        let scope = self.selection.scope(Some(cluster.connection.namespace()));
        let mut found = Found {
            namespace: scope.namespace.clone(),
            ..Found::default()
        };
        if self.names.names.is_empty() {
            let listing = cluster.list(&scope, self.detail, Patience::Full).await;
            found.leases = listing
                .map_err(|failure| cluster.error("list Leases", failure))?
                .leases;
        } else {
            self.read_names(cluster, &scope, &mut found).await?;
        }
        found
            .leases
            .retain(|judged| self.filter.allows_lease(judged));
        let search = if self.holders == Holders::WithNeighbours {
            Search::WithNeighbours
        } else {
            Search::Holders
        };
        let wanted = |judged: &&mut Judged| match self.holders {
            _ if !self.filter.holder_statuses.is_empty() => true,
            Holders::None => false,
            Holders::Suspects => judged.is_suspect(),
            Holders::All | Holders::WithNeighbours => true,
        };
        found.inventory = cluster
            .look_up(found.leases.iter_mut().filter(wanted), search)
            .await;
        if let Some(gap) = found.inventory.gap.as_ref() {
            terminal::warn(&format!("some holders are Unknown because {gap}"));
        }
        let forbidden = found.inventory.forbidden();
        // `describe` says so on its page.
        if !forbidden.is_empty() && self.holders != Holders::WithNeighbours {
            terminal::warn(&format!(
                "not looked at, since you may not: {}",
                forbidden.join(", ")
            ));
        }
        let is_unseen = |judged: &&Judged| match judged.holder_status() {
            Some(HolderStatus::Forbidden) => true,
            Some(HolderStatus::Unknown) => found.inventory.gap.is_some(),
            _ => false,
        };
        match found
            .leases
            .iter()
            .filter(is_unseen)
            .filter(|judged| !self.filter.allows_holder(judged))
            .count()
        {
            0 => {}
            count => found.problems.push(Error::failed(format!(
                "--holder-status may have missed Leases: {count} of the holders could not be looked up"
            ))),
        }
        found
            .leases
            .retain(|judged| self.filter.allows_holder(judged));
        Ok(found)
    }

    async fn read_names(&self, cluster: &Cluster, scope: &Scope, found: &mut Found) -> Result<()> {
        let names = &self.names.names;
        let (mut seen, mut missing) = (HashSet::new(), Vec::new());
        for (name, read) in names.iter().zip(
            join_all(
                names
                    .iter()
                    .map(|name| self.read_name(cluster, scope, name)),
            )
            .await,
        ) {
            match read {
                Ok(leases) if leases.is_empty() && !name.is_glob() => missing.push(name),
                Ok(leases) => found.leases.extend(
                    leases
                        .into_iter()
                        .filter(|judged| seen.insert(judged.lease.key.clone())),
                ),
                Err(failure) if failure.is_forbidden() && names.len() > 1 => {
                    found
                        .problems
                        .push(cluster.error(&format!("read {name}"), failure));
                }
                Err(failure) => return Err(cluster.error(&format!("read {name}"), failure)),
            }
        }
        let known = if missing.is_empty() || self.names.ignore_not_found {
            Vec::new()
        } else {
            all_keys(cluster, scope).await
        };
        found.misses = misses::explain(&missing, scope, &known);
        Ok(())
    }

    async fn read_name(
        &self,
        cluster: &Cluster,
        scope: &Scope,
        name: &Name,
    ) -> Result<Vec<Judged>, Failure> {
        let scope = scope.in_namespace(name.namespace_or(scope.namespace.as_deref()));
        let scope = match &scope.namespace {
            _ if name.is_glob() => scope,
            // A Role may allow `get` and not `list`.
            Some(namespace) if scope.labels.is_empty() && scope.fields.is_empty() => {
                return Ok(cluster
                    .lease(&Key::new(namespace, &name.name), Patience::Full)
                    .await?
                    .into_iter()
                    .collect());
            }
            _ => scope.named(&name.name),
        };
        let mut leases = cluster
            .list(&scope, self.detail, Patience::Full)
            .await?
            .leases;
        leases.retain(|judged| name.matches(&judged.lease.key, None));
        Ok(leases)
    }

    pub fn in_files(&self, flags: &Flags, saved: &Saved) -> Result<Found> {
        let scope = self.selection.scope(flags.namespace.as_deref());
        let selectors = Selectors::parse(&scope.labels, &scope.fields)?;
        let Dump {
            mut leases,
            inventory,
            time_used,
            unreadable,
        } = Dump::read(&saved.filename, saved.at, jiff::Timestamp::now().into())?;
        time_used.iter().for_each(|text| terminal::say(text));
        let files = saved
            .filename
            .iter()
            .map(|path| format!("--filename={}", path.display()));
        terminal::suggest::repeat_files(
            files
                .chain(saved.at.map(|at| format!("--at={at}")))
                .collect(),
        );
        let known: Vec<Key> = leases
            .iter()
            .map(|judged| judged.lease.key.clone())
            .collect();
        let namespace = scope.namespace.as_deref();
        leases.retain(|judged| {
            is_named(&self.names.names, &judged.lease.key, namespace)
                && selectors.matches(&judged.lease)
        });
        let exists = |name: &Name| {
            name.is_glob()
                || leases
                    .iter()
                    .any(|judged| name.matches(&judged.lease.key, namespace))
        };
        let missing: Vec<&Name> = self
            .names
            .names
            .iter()
            .filter(|name| !exists(name))
            .collect();
        leases
            .retain(|judged| self.filter.allows_lease(judged) && self.filter.allows_holder(judged));
        let misses = misses::explain(&missing, &scope, &known);
        Ok(Found {
            leases,
            inventory,
            namespace: scope.namespace,
            misses,
            problems: unreadable,
        })
    }

    /// Reports what was not found or not read, and gives the exit code that follows.
    pub fn report_gaps(&self, found: &Found) -> Exit {
        let misses = found
            .misses
            .iter()
            .map(|(_, error)| error)
            .filter(|_| !self.names.ignore_not_found);
        misses
            .chain(&found.problems)
            .map(Error::report)
            .max()
            .unwrap_or(Exit::Done)
    }

    /// Says that there is nothing to show, unless a missing name has said so. `what` is as in "No Stale Leases".
    pub fn report_none(&self, found: &Found, what: &str) {
        if found.leases.is_empty() && found.misses.is_empty() && !self.names.ignore_not_found {
            misses::nothing_found(what, found.namespace.as_deref(), self.names);
        }
    }
}

/// With no names, whether it is in `namespace`.
fn is_named(names: &[Name], key: &Key, namespace: Option<&str>) -> bool {
    match names {
        [] => namespace.is_none_or(|namespace| namespace == key.namespace),
        names => names.iter().any(|name| name.matches(key, namespace)),
    }
}

/// For suggestions only, so it neither waits long nor fails.
async fn all_keys(cluster: &Cluster, scope: &Scope) -> Vec<Key> {
    for namespace in [None, scope.namespace.as_deref()] {
        let scope = Scope::default().in_namespace(namespace);
        if let Ok(listing) = cluster
            .list(
                &scope,
                Detail::Record,
                Patience::OneTryFor(Duration::from_secs(2)),
            )
            .await
        {
            return listing
                .leases
                .into_iter()
                .map(|judged| judged.lease.key)
                .collect();
        }
    }
    Vec::new()
}
