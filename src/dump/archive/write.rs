//! Packs what one run knew into the archive.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::dump::archive::{FORMAT, Judgement, KIND, Manifest, objects};
use crate::history::log::Log;
use crate::history::log::saved_line;
use crate::history::log::source::LogSource;
use crate::model::election::inventory::Inventory;
use crate::model::judged::Judged;
use crate::model::record::{API_VERSION, Key};
use crate::model::time::Time;
use crate::output::json;
use crate::output::phrases::count;

pub struct Contents<'a> {
    pub saved_at: Time,
    pub unlisted: Option<String>,
    pub leases: Vec<&'a Judged>,
    pub inventory: &'a Inventory,
    /// Each Pod whose log was read, even if it said nothing of a Lease.
    pub logs: Vec<(&'a Key, &'a [Log])>,
    pub facts: Value,
}

/// Gives a sentence that says what the archive holds.
pub fn write(out: impl Write, contents: Contents) -> io::Result<String> {
    let inventory = contents.inventory;
    let leases: Vec<Value> = contents
        .leases
        .iter()
        .map(|it| objects::lease(it))
        .collect();
    let pods: Vec<Value> = inventory.pods().map(objects::pod).collect();
    let nodes: Vec<Value> = inventory.nodes().map(objects::node).collect();
    let workload = |id| Some(objects::workload(id, inventory.workload_object(id)?));
    let workloads: Vec<Value> = inventory
        .workloads_in(None)
        .into_iter()
        .filter_map(workload)
        .collect();
    let events = contents
        .leases
        .iter()
        .flat_map(|it| inventory.events(&it.lease.key));
    let events: Vec<Value> = events.enumerate().map(objects::event).collect();
    let holds = format!(
        "{}, {}, {}, {}, {}, any FlowSchemas, and the lines about Leases from the logs of {}. It has no Secrets or other \
         log lines, and no arguments, env values or ConfigMap data but election settings",
        count(leases.len(), "Lease"),
        count(pods.len(), "Pod"),
        count(nodes.len(), "Node"),
        count(workloads.len(), "workload"),
        count(events.len(), "Event"),
        count(contents.logs.len(), "Pod"),
    );

    let judgement = |it: &&Judged| (it.lease.key.clone(), Judgement::of(it));
    let mut manifest = json!(Manifest {
        saved_at: contents.saved_at,
        unlisted: contents.unlisted,
        leases: contents.leases.iter().map(judgement).collect(),
        searched: inventory.clone(),
        facts: contents.facts,
    });
    manifest["apiVersion"] = "kubectl-lease/v1".into();
    manifest["kind"] = KIND.into();
    manifest["format"] = FORMAT.into();
    manifest["holds"] = holds.as_str().into();
    let others = [pods, nodes, workloads, events].concat();

    let mut archive = tar::Builder::new(GzEncoder::new(out, Compression::default()));
    let mut add = |name: &str, text: &[u8]| {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        header.set_mode(0o644);
        header.set_mtime(
            contents
                .saved_at
                .seconds_since(Time::default())
                .unsigned_abs(),
        );
        archive.append_data(&mut header, format!("kubectl-lease-facts/{name}"), text)
    };
    for (name, document) in [
        ("manifest.json", manifest),
        (
            "leases.json",
            json!({"apiVersion": API_VERSION, "kind": "LeaseList", "items": leases}),
        ),
        (
            "objects.json",
            json!({"apiVersion": "v1", "kind": "List", "items": others}),
        ),
    ] {
        let mut text = Vec::new();
        json::write_pretty(&mut text, &document)?;
        add(name, &text)?;
    }
    for (pod, logs) in contents.logs {
        let folder = format!("pods/logs/{}/{}", pod.namespace, pod.name);
        if logs.is_empty() {
            add(&format!("{folder}/all.log"), b"")?;
        }
        for log in logs {
            add(
                &format!("{folder}/{}.log", file_stem(&log.source)),
                saved_line::lines(log).as_bytes(),
            )?;
        }
    }
    archive.into_inner()?.finish()?.flush()?;
    Ok(holds)
}

fn file_stem(source: &LogSource) -> String {
    let LogSource::Pod {
        container,
        is_previous,
        ..
    } = source
    else {
        return "all".to_owned();
    };
    let ending = if *is_previous { "-previous" } else { "" };
    format!("{}{ending}", container.as_deref().unwrap_or("all"))
}
