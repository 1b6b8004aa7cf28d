//! Pods as the rows of `kubectl get pod -o wide`, which are a small part of their size.

use std::collections::{BTreeSet, HashMap};

use serde::Deserialize;
use serde_json::Value;

use crate::model::pod::{Pod, PodMetadata, Trouble};

const NAME: usize = 0;
const READY: usize = 1;
const STATUS: usize = 2;
const RESTARTS: usize = 3;
const IP: usize = 5;
const NODE: usize = 6;
const READINESS_GATES: usize = 8;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PodRow {
    cells: Vec<Value>,
    /// A Pod that has ended for good has one.
    conditions: Vec<Value>,
    object: Option<RowObject>,
    /// Only where a gateway dropped the request for a table, so that this is a Pod and no row.
    metadata: Option<Named>,
}

#[derive(Deserialize)]
struct RowObject {
    metadata: PodMetadata,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

impl PodRow {
    pub fn name(&self) -> &str {
        match &self.metadata {
            Some(metadata) => &metadata.name,
            None => self.cell(NAME).unwrap_or_default(),
        }
    }

    fn cell(&self, index: usize) -> Option<&str> {
        let text = self.cells.get(index)?.as_str()?;
        (text != "<none>").then_some(text)
    }

    /// `None` unless it is a row with all of the columns, and with the Pod's metadata.
    pub fn into_pod(mut self) -> Option<Pod> {
        let metadata = self.object.take()?.metadata;
        self.with(metadata)
    }

    fn with(&self, metadata: PodMetadata) -> Option<Pod> {
        self.cells.get(NODE)?;
        // The cell is `3`, or `3 (5m ago)`.
        let restarts = self.cell(RESTARTS)?.split(' ').next()?.parse().ok()?;
        Some(Pod {
            is_brief: true,
            ips: self
                .cell(IP)
                .and_then(|ip| ip.parse().ok())
                .into_iter()
                .collect(),
            finished: !self.conditions.is_empty(),
            trouble: self.trouble(),
            restarts,
            ..metadata.on(self.cell(NODE).map(str::to_owned))
        })
    }

    fn trouble(&self) -> Option<Trouble> {
        let is_full = |column| {
            let counts = self.cell(column).and_then(|text| text.split_once('/'));
            counts.is_none_or(|(ready, all)| ready == all)
        };
        match self.cell(STATUS).unwrap_or_default() {
            "Running" | "Terminating" if is_full(READY) && is_full(READINESS_GATES) => None,
            "Terminating" => Some(Trouble::NotReady),
            word => Some(word.into()),
        }
    }
}

/// Pairs each row with the metadata of the same name. A row does not say its namespace, so this also gives the
/// names that could not be paired: those that several Pods have, and those that only one of the lists has.
pub fn pair(rows: Vec<PodRow>, metadata: Vec<PodMetadata>) -> (Vec<Pod>, BTreeSet<String>) {
    let mut by_name: HashMap<String, (Vec<PodRow>, Vec<PodMetadata>)> = HashMap::new();
    for row in rows {
        by_name
            .entry(row.name().to_owned())
            .or_default()
            .0
            .push(row);
    }
    for pod in metadata {
        by_name.entry(pod.name.clone()).or_default().1.push(pod);
    }
    let mut pods = Vec::new();
    let mut unpaired = BTreeSet::new();
    for (name, (rows, metadata)) in by_name {
        let pod = match (&rows[..], <[PodMetadata; 1]>::try_from(metadata)) {
            ([row], Ok([metadata])) => row.with(metadata),
            _ => None,
        };
        match pod {
            Some(pod) => pods.push(pod),
            None => {
                unpaired.insert(name);
            }
        }
    }
    (pods, unpaired)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_row_gives_the_pods_state() {
        for (ready, status, restarts, gates, expected) in [
            ("2/2", "Running", json!("0"), "<none>", (None, 0)),
            ("2/2", "Running", json!("7"), "1/1", (None, 7)),
            (
                "2/2",
                "Running",
                json!("0"),
                "0/1",
                (Some(Trouble::NotReady), 0),
            ),
            (
                "1/2",
                "Running",
                json!("0"),
                "<none>",
                (Some(Trouble::NotReady), 0),
            ),
            (
                "0/1",
                "CrashLoopBackOff",
                json!("12 (5m ago)"),
                "<none>",
                (Some(Trouble::CrashLoop), 12),
            ),
        ] {
            let row = json!({
                "cells": ["web-0", ready, status, restarts, "1d", "10.1.2.3", "w-1", "<none>", gates],
                "object": {"metadata": {"name": "web-0", "namespace": "apps"}},
            });
            let pod = PodRow::deserialize(row).unwrap().into_pod().unwrap();
            assert_eq!(pod.node.as_deref(), Some("w-1"));
            assert_eq!((pod.trouble, pod.restarts), expected, "{ready} {status}");
        }
    }
}
