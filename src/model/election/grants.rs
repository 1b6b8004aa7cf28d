//! Which ServiceAccounts a Role allows to write Leases.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::rbac::v1::{PolicyRule, Role, RoleBinding};
use serde::{Deserialize, Serialize};

use crate::model::record::Key;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Grants {
    /// The Roles that allow writing a Lease, whether or not they name one.
    writing: BTreeSet<Key>,
    /// The names of the Roles that name each Lease.
    roles: BTreeMap<Key, BTreeSet<String>>,
    /// The ServiceAccounts that each Role is bound to.
    accounts: BTreeMap<Key, BTreeSet<Key>>,
}

pub struct Grant<'a> {
    pub role: &'a str,
    pub account: &'a Key,
}

impl Grants {
    pub fn add_role(&mut self, role: Role) {
        let namespace = role.metadata.namespace.unwrap_or_default();
        let name = role.metadata.name.unwrap_or_default();
        for rule in role.rules.into_iter().flatten().filter(writes_leases) {
            self.writing.insert(Key::new(&namespace, &name));
            for lease in rule.resource_names.unwrap_or_default() {
                let roles = self.roles.entry(Key::new(&namespace, &lease)).or_default();
                roles.insert(name.clone());
            }
        }
    }

    pub fn add_binding(&mut self, binding: RoleBinding) {
        if binding.role_ref.kind != "Role" {
            return;
        }
        let namespace = binding.metadata.namespace.unwrap_or_default();
        let subjects = binding.subjects.into_iter().flatten();
        for subject in subjects.filter(|subject| subject.kind == "ServiceAccount") {
            let home = subject.namespace.as_deref().unwrap_or(&namespace);
            let role = Key::new(&namespace, &binding.role_ref.name);
            let accounts = self.accounts.entry(role).or_default();
            accounts.insert(Key::new(home, &subject.name));
        }
    }

    pub fn on(&self, lease: &Key) -> Vec<Grant<'_>> {
        let mut grants = Vec::new();
        for role in self.roles.get(lease).into_iter().flatten() {
            let accounts = self.accounts.get(&Key::new(&lease.namespace, role));
            grants.extend(
                accounts
                    .into_iter()
                    .flatten()
                    .map(|account| Grant { role, account }),
            );
        }
        grants
    }

    /// The ServiceAccounts that a Role allows to write some Lease.
    pub fn accounts(&self) -> BTreeSet<&Key> {
        let bound = self
            .writing
            .iter()
            .filter_map(|role| self.accounts.get(role));
        bound.flatten().collect()
    }

    /// The Leases that are named for `account`, whether or not they exist.
    pub fn leases_of(&self, account: &Key) -> Vec<Key> {
        let is_granted = |lease: &&Key| self.on(lease).iter().any(|it| it.account == account);
        self.roles.keys().filter(is_granted).cloned().collect()
    }
}

/// A Role that only reads a Lease belongs to an observer. One that may only get it, though, may belong to a
/// candidate that lacks a right, so only `list` and `watch` without a write rule it out.
fn writes_leases(rule: &PolicyRule) -> bool {
    let has_verb = |verbs: &[&str]| rule.verbs.iter().any(|verb| verbs.contains(&verb.as_str()));
    let only_observes = has_verb(&["list", "watch"]) && !has_verb(&["update", "patch", "*"]);
    let mut resources = rule.resources.iter().flatten();
    resources.any(|resource| resource == "leases") && !only_observes
}
