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

/// Where a name occurs in several files, the first is the one to use.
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
        serde_saphyr::from_multiple_with_options(text, options).map_err(|error| {
            let place = error
                .location()
                .map(|place| format!(" at line {}", place.line()));
            broken(format!("is not valid YAML{}", place.unwrap_or_default()))
        })?;
    let Some(mut document) = documents.into_iter().next() else {
        return Ok(Kubeconfig::default());
    };
    drop_empty(&mut document);
    for entry in document
        .get_mut("contexts")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
    {
        // kube requires a cluster in every context, used or not.
        if let Some(Value::Object(context)) = entry.get_mut("context") {
            context.entry("cluster").or_insert("".into());
        }
    }
    let mut config: Kubeconfig = serde_json::from_value(document)
        .map_err(|_| broken("does not have the fields of a kubeconfig".to_owned()))?;
    resolve_paths(&mut config, path.parent().unwrap_or(Path::new("")));
    Ok(config)
}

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

fn resolve_paths(config: &mut Kubeconfig, folder: &Path) {
    let clusters = config
        .clusters
        .iter_mut()
        .filter_map(|named| named.cluster.as_mut());
    let mut paths: Vec<&mut Option<String>> = clusters
        .map(|cluster| &mut cluster.certificate_authority)
        .collect();
    for user in config
        .auth_infos
        .iter_mut()
        .filter_map(|named| named.auth_info.as_mut())
    {
        paths.extend([
            &mut user.client_certificate,
            &mut user.client_key,
            &mut user.token_file,
        ]);
        // A bare command is looked up on PATH.
        let command = user.exec.as_mut().map(|exec| &mut exec.command);
        paths.extend(command.filter(|command| {
            command
                .as_ref()
                .is_some_and(|it| it.contains(std::path::is_separator))
        }));
    }
    for path in paths.into_iter().flatten() {
        *path = folder.join(&path).display().to_string();
    }
}
