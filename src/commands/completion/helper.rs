//! The script through which kubectl completes a plugin, and where it is installed.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use crate::error::{Context, Error, Result};
use crate::output::command_line::PLUGIN;
use crate::ui::Ui;

/// The first word of the call that the helper makes.
pub const REQUEST: &str = "__complete";

pub struct Helper {
    /// The plugin's own file name.
    pub program: String,
    pub script: String,
    file_name: String,
}

impl Helper {
    pub fn new() -> Self {
        // In a plugin's file name, `-` separates words and `_` stands for a hyphen.
        let name = PLUGIN
            .trim_start_matches("kubectl ")
            .replace('-', "_")
            .replace(' ', "-");
        let program = format!("kubectl-{name}");
        let (ending, script) = if cfg!(windows) {
            (".cmd", format!("@{program} {REQUEST} %*\r\n"))
        } else {
            ("", format!("#!/bin/sh\n{program} {REQUEST} \"$@\"\n"))
        };
        Self {
            program,
            script,
            file_name: format!("kubectl_complete-{name}{ending}"),
        }
    }

    pub fn install(&self, ui: &Ui, chosen: Option<PathBuf>) -> Result<()> {
        let another_folder = |error: Error| error.hint("name a folder on PATH after --install");
        let folder = match chosen {
            Some(folder) => folder,
            None => default_folder().map_err(another_folder)?,
        };
        let path = folder.join(&self.file_name);
        write_executable(&path, &self.script)
            .context(format_args!("cannot write {}", path.display()))
            .map_err(another_folder)?;
        ui.say(&format!("Wrote {}.", path.display()));
        if !is_on_path(&folder) {
            ui.warn(
                "that folder is not on PATH, so kubectl will not find the helper until you add it",
            );
        }
        if belongs_to_krew(&folder) {
            ui.warn("that folder is krew's. Delete the helper before you uninstall your last plugin, or krew will not run");
        }
        Ok(())
    }
}

/// krew refuses to run when its `bin` has a file and it has no plugin installed, so the helper never goes there.
fn default_folder() -> Result<PathBuf> {
    if let Some(folder) = own_folder().filter(|folder| !belongs_to_krew(folder)) {
        return Ok(folder);
    }
    let home =
        env::home_dir().ok_or_else(|| Error::failed("cannot tell where your home folder is"))?;
    let usual = home.join(".local").join("bin");
    let on_path = [usual.clone(), home.join("bin")]
        .into_iter()
        .find(|folder| is_on_path(folder));
    let folder = on_path.unwrap_or(usual);
    fs::create_dir_all(&folder).context(format_args!("cannot create {}", folder.display()))?;
    Ok(folder)
}

fn belongs_to_krew(folder: &Path) -> bool {
    let root = folder.join("..");
    root.join("receipts").is_dir() && root.join("store").is_dir()
}

fn is_on_path(folder: &Path) -> bool {
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .any(|known| real(&known) == real(folder))
}

/// The folder where the plugin was found. If that is a link, its target may not be on PATH.
fn own_folder() -> Option<PathBuf> {
    let program = PathBuf::from(env::args_os().next()?);
    if let Some(folder) = program
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty())
    {
        return Some(folder.to_owned());
    }
    Some(which::which(program).ok()?.parent()?.to_owned())
}

fn write_executable(path: &Path, script: &str) -> io::Result<()> {
    fs::write(path, script)?;
    #[cfg(unix)]
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
    Ok(())
}
