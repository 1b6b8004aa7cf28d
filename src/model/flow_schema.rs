//! Finds the priority level that the API server gives to a ServiceAccount's request.

use k8s_openapi::api::flowcontrol::v1::{
    FlowSchema, FlowSchemaSpec, PolicyRulesWithSubjects, ResourcePolicyRule, Subject,
};
use serde::{Deserialize, Serialize};

use crate::model::record::Key;

const DEFAULT_PRECEDENCE: i32 = 1000;

/// In the order in which the server tries them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FlowSchemas(Vec<FlowSchemaSpec>);

pub struct AccountRequest<'a> {
    pub account: &'a Key,
    pub verb: &'a str,
    pub group: &'a str,
    pub resource: &'a str,
    pub namespace: &'a str,
}

impl FlowSchemas {
    pub fn new(mut schemas: Vec<FlowSchema>) -> Self {
        schemas.retain(|schema| !is_dangling(schema));
        schemas.sort_by(|a, b| a.metadata.name.cmp(&b.metadata.name));
        let mut specs: Vec<FlowSchemaSpec> = schemas.into_iter().filter_map(|it| it.spec).collect();
        specs.sort_by_key(|spec| spec.matching_precedence.unwrap_or(DEFAULT_PRECEDENCE));
        Self(specs)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn level_of(&self, request: &AccountRequest) -> Option<&str> {
        let matches =
            |spec: &&FlowSchemaSpec| spec.rules.iter().flatten().any(|it| request.fits(it));
        let spec = self.0.iter().find(matches)?;
        Some(&spec.priority_level_configuration.name)
    }
}

/// The server ignores a schema whose priority level does not exist.
fn is_dangling(schema: &FlowSchema) -> bool {
    let mut conditions = schema
        .status
        .iter()
        .flat_map(|it| it.conditions.iter().flatten());
    conditions
        .any(|it| it.type_.as_deref() == Some("Dangling") && it.status.as_deref() == Some("True"))
}

impl AccountRequest<'_> {
    fn fits(&self, rule: &PolicyRulesWithSubjects) -> bool {
        rule.subjects.iter().any(|subject| self.is_by(subject))
            && rule
                .resource_rules
                .iter()
                .flatten()
                .any(|it| self.is_for(it))
    }

    fn is_by(&self, subject: &Subject) -> bool {
        let Key { namespace, name } = self.account;
        let user = format!("system:serviceaccount:{namespace}:{name}");
        let own_group = format!("system:serviceaccounts:{namespace}");
        let groups = [
            "*",
            "system:authenticated",
            "system:serviceaccounts",
            &own_group,
        ];
        let account = subject.service_account.as_ref();
        subject
            .user
            .as_ref()
            .is_some_and(|it| it.name == "*" || it.name == user)
            || subject
                .group
                .as_ref()
                .is_some_and(|it| groups.contains(&it.name.as_str()))
            || account.is_some_and(|it| {
                it.namespace == *namespace && (it.name == "*" || it.name == *name)
            })
    }

    fn is_for(&self, rule: &ResourcePolicyRule) -> bool {
        let lists =
            |items: &[String], wanted: &str| items.iter().any(|it| it == "*" || it == wanted);
        lists(&rule.verbs, self.verb)
            && lists(&rule.api_groups, self.group)
            && lists(&rule.resources, self.resource)
            && lists(
                rule.namespaces.as_deref().unwrap_or_default(),
                self.namespace,
            )
    }
}
