//! Saves Leases before they are deleted, as a List that `kubectl create -f` restores.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use serde_json::{Value, json};

use crate::error::{Error, Hint, Origin, Result};
use crate::input::is_dash;
use crate::model::time::Time;
use crate::output::json;
use crate::recovery::engine::change::restorable;
use crate::ui::Ui;

/// `leases` are whole objects. Without a `chosen` file, a new one is made in the state folder.
pub fn save<'a>(
    ui: &Ui,
    origin: &Origin,
    leases: impl Iterator<Item = &'a Value>,
    chosen: Option<&Path>,
    now: Time,
) -> Result<()> {
    let items: Vec<Value> = leases.map(restorable).collect();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
    let saved = match chosen {
        Some(path) if is_dash(path) => return print(ui, &list, now),
        Some(path) => write_new(path.to_owned(), &list),
        None => write_in_state_folder(&list, now),
    };
    let path = saved.map_err(failed)?.display().to_string();
    let hint = Hint::kubectl("saved a backup. To restore it", ["create", "-f", &path]);
    ui.hint(&hint, origin);
    Ok(())
}

/// A write to stdout can succeed although nobody keeps it, so a copy goes to the state folder.
fn print(ui: &Ui, list: &Value, now: Time) -> Result<()> {
    let printed = ui.print(|out| json::write_pretty(out, list));
    if printed.is_err() || ui.stdout_has_failed() {
        return Err(failed(io::Error::other("cannot write to standard output")));
    }
    match write_in_state_folder(list, now) {
        Ok(path) => ui.say(&format!("a copy of the backup is in {}", path.display())),
        Err(cause) if stdout_is_discarded() => return Err(failed(cause)),
        // A container's file system may be read-only, which is a reason to choose stdout.
        Err(_) => {}
    }
    Ok(())
}

/// Rust opens the null device in place of a closed stdout.
#[cfg(unix)]
fn stdout_is_discarded() -> bool {
    use std::os::fd::AsFd;
    use std::os::unix::fs::MetadataExt;

    let stdout = io::stdout().as_fd().try_clone_to_owned();
    let stdout = stdout.and_then(|descriptor| File::from(descriptor).metadata());
    match (stdout, fs::metadata("/dev/null")) {
        (Ok(stdout), Ok(null)) => stdout.rdev() == null.rdev(),
        _ => true,
    }
}

#[cfg(not(unix))]
fn stdout_is_discarded() -> bool {
    true
}

fn write_in_state_folder(list: &Value, now: Time) -> io::Result<PathBuf> {
    let folders = etcetera::choose_base_strategy().map_err(io::Error::other)?;
    let state = folders.state_dir().unwrap_or_else(|| folders.data_dir());
    let folder = state.join("kubectl-lease").join("backups");
    fs::create_dir_all(&folder).map_err(|cause| at(&folder, &cause))?;
    let time = now.to_string().replace([':', '-'], "");
    write_new(
        folder.join(format!("{time}-{:04x}.json", fastrand::u16(..))),
        list,
    )
}

/// An existing file may be the only copy of what an earlier run deleted, so it is never overwritten.
fn write_new(path: PathBuf, list: &Value) -> io::Result<PathBuf> {
    let write = || {
        let mut file = File::create_new(&path)?;
        let mut buffered = io::BufWriter::new(&mut file);
        json::write_pretty(&mut buffered, list)?;
        buffered.into_inner()?.sync_all()
    };
    write().map_err(|cause| at(&path, &cause))?;
    Ok(path)
}

fn at(path: &Path, cause: &io::Error) -> io::Error {
    io::Error::other(format!("{}: {cause}", path.display()))
}

fn failed(cause: io::Error) -> Error {
    Error::failed(format!(
        "nothing was deleted: cannot save the backup: {cause}"
    ))
    .hint("name a new file with --backup")
}
