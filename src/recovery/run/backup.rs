//! Saves Leases before they are deleted, as a List that `kubectl create -f` restores.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use serde_json::{Value, json};

use crate::error::{Error, Hint, Result};
use crate::input::is_dash;
use crate::lease::judged::Judged;
use crate::lease::time::Time;
use crate::render::json;

/// The server sets these, and refuses or ignores them in a create.
const SERVER_FIELDS: [&str; 7] = [
    "uid",
    "resourceVersion",
    "creationTimestamp",
    "generation",
    "managedFields",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
];

pub fn save<'a>(
    options: &crate::recovery::run::Options,
    leases: impl Iterator<Item = &'a Judged>,
    chosen: Option<&Path>,
    now: Time,
) -> Result<()> {
    let failed = |cause: String| {
        Error::failed(format!(
            "nothing was deleted: cannot save the backup{cause}"
        ))
        .hint("name a new file with --backup")
    };
    let list = json!({"apiVersion": "v1", "kind": "List", "items": leases.map(restorable).collect::<Vec<Value>>()});
    if chosen.is_some_and(is_dash) {
        let printed = options.ui.print(|out| json::write_pretty(out, &list));
        if printed.is_err() || options.ui.stdout_has_failed() {
            return Err(failed(" to standard output".to_owned()));
        }
        return Ok(());
    }
    let path = chosen
        .map_or_else(|| default_path(now), |path| Ok(path.to_owned()))
        .map_err(|cause| failed(format!(": {cause}")))?;
    // An existing file may be the only copy of what an earlier run deleted.
    let written = File::create_new(&path)
        .and_then(|mut file| json::write_pretty(&mut file, &list).and_then(|()| file.sync_all()));
    written.map_err(|cause| failed(format!(" {}: {cause}", path.display())))?;
    options.ui.hint(
        &Hint::kubectl(
            "saved a backup. To restore it",
            ["create", "-f", &path.display().to_string()],
        ),
        &options.origin,
    );
    Ok(())
}

fn restorable(judged: &Judged) -> Value {
    let mut object = judged.value();
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.retain(|name, _| !SERVER_FIELDS.contains(&name.as_str()));
    }

    object
}

fn default_path(now: Time) -> io::Result<PathBuf> {
    let folders = etcetera::choose_base_strategy().map_err(io::Error::other)?;
    let folder = folders
        .state_dir()
        .unwrap_or_else(|| folders.data_dir())
        .join("kubectl-lease")
        .join("backups");
    fs::create_dir_all(&folder)
        .map_err(|cause| io::Error::other(format!("{}: {cause}", folder.display())))?;
    Ok(folder.join(format!(
        "{}-{:04x}.json",
        now.to_string().replace([':', '-'], ""),
        fastrand::u16(..)
    )))
}
