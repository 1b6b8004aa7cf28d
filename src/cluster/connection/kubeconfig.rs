//! Reads and merges kubeconfig files as kubectl does.
//!
//! kube's own loader fails on a missing file in `KUBECONFIG`, takes empty strings for values, and quotes
//! lines, which may hold secrets, in its errors.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use kube::config::Kubeconfig;
use serde_json::Value;

use crate::cluster::connection::home::kube_folder;
use crate::error::{Error, Hint, Result};
use crate::input::read_text;
use crate::input::yaml::quote_strings;

/// If a name occurs in several files, the first file's entry comes first, and is the one to use.
pub fn load(explicit: Option<&Path>) -> Result<Kubeconfig> {
    let mut merged = Kubeconfig::default();
    for path in explicit.map_or_else(default_paths, |path| vec![path.to_owned()]) {
        let text = match std::fs::File::open(&path).and_then(read_text) {
            Err(cause) if cause.kind() == ErrorKind::NotFound && explicit.is_none() => continue,
            Err(cause) => {
                return Err(Error::failed(format!(
                    "cannot read the kubeconfig {}: {cause}",
                    path.display()
                )));
            }
            Ok(text) => text,
        };
        let file = parse(&text, &path)?;
        merged.current_context = merged.current_context.or(file.current_context);
        merged.contexts.extend(file.contexts);
        merged.clusters.extend(file.clusters);
        merged.auth_infos.extend(file.auth_infos);
    }
    Ok(merged)
}

fn default_paths() -> Vec<PathBuf> {
    match std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => std::env::split_paths(&list).collect(),
        None => Vec::from_iter(kube_folder().map(|folder| folder.join("config"))),
    }
}

fn parse(text: &str, path: &Path) -> Result<Kubeconfig> {
    let broken = |why: String| {
        let hint = Hint::kubectl("to see more of the cause", ["config", "view"]);
        Error::failed(format!("the kubeconfig {} {why}", path.display())).hint(hint)
    };
    let options =
        serde_saphyr::options! { duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins };
    let documents: Vec<Value> =
        serde_saphyr::from_multiple_with_options(&quote_strings(text), options).map_err(
            |error| {
                let place = error
                    .location()
                    .map(|place| format!(" at line {}", place.line()));
                broken(format!("is not valid YAML{}", place.unwrap_or_default()))
            },
        )?;
    let Some(mut document) = documents.into_iter().next() else {
        return Ok(Kubeconfig::default());
    };
    drop_empty(&mut document);
    add_missing_clusters(&mut document);
    let mut config: Kubeconfig = serde_json::from_value(document)
        .map_err(|_| broken("does not have the fields of a kubeconfig".to_owned()))?;
    resolve_paths(&mut config, path.parent().unwrap_or(Path::new("")));
    Ok(config)
}

/// kube requires a cluster in every context, even in one that is not used.
fn add_missing_clusters(document: &mut Value) {
    let Some(Value::Array(contexts)) = document.get_mut("contexts") else {
        return;
    };
    for named in contexts {
        if let Some(Value::Object(context)) = named.get_mut("context") {
            context.entry("cluster").or_insert("".into());
        }
    }
}

/// To kubectl an empty field is an absent one. kube needs `name` and `extension` even when they are empty.
fn drop_empty(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|name, field| {
                matches!(name.as_str(), "name" | "extension") || !(field.is_null() || field == "")
            });
            fields.values_mut().for_each(drop_empty);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_empty),
        _ => {}
    }
}

/// A relative path in a kubeconfig is relative to the file's own folder.
fn resolve_paths(config: &mut Kubeconfig, folder: &Path) {
    let resolve = |path: &mut Option<String>| {
        if let Some(path) = path {
            *path = folder.join(&path).display().to_string();
        }
    };
    for cluster in config
        .clusters
        .iter_mut()
        .flat_map(|named| &mut named.cluster)
    {
        resolve(&mut cluster.certificate_authority);
    }
    for user in config
        .auth_infos
        .iter_mut()
        .flat_map(|named| &mut named.auth_info)
    {
        resolve(&mut user.client_certificate);
        resolve(&mut user.client_key);
        resolve(&mut user.token_file);
        // A command with no folder is looked up on PATH instead.
        if let Some(exec) = &mut user.exec
            && exec
                .command
                .as_ref()
                .is_some_and(|command| command.contains(std::path::is_separator))
        {
            resolve(&mut exec.command);
        }
    }
}
