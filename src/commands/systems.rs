//! `--systems`, and the user's file of systems.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;

use crate::error::{Error, Result};
use crate::input::decoded;
use crate::model::systems::Systems;

const LARGEST_FILE: usize = 1 << 20;

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Known systems", about = None, long_about = None)]
pub struct SystemsFlag {
    /// A file of your own systems [default: kubectl-lease/systems.yaml in your config folder]
    #[arg(long, global = true, value_name = "FILE")]
    systems: Option<PathBuf>,
}

impl SystemsFlag {
    pub fn load(&self) -> Result<&'static Systems> {
        let Some(path) = self.systems.clone().or_else(default_path) else {
            return Ok(Systems::built_in());
        };
        let yaml = match read(&path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound && self.systems.is_none() => {
                return Ok(Systems::built_in());
            }
            Err(cause) => {
                return Err(Error::failed(format!(
                    "cannot read the systems in {}: {cause}",
                    path.display()
                )));
            }
            Ok(yaml) => yaml,
        };
        // Going on without the file would drop the protections in it.
        Systems::with_file(&yaml).map_err(|mistake| {
            let line = mistake.line.map(|line| format!(", line {line}"));
            let place = format!("{}{}", path.display(), line.unwrap_or_default());
            Error::failed(format!("{place}: {}", mistake.message))
                .hint("a file of systems looks like this: systems: [{name: Backups, match: [{name: backup-*}], type: Lock}]")
        })
    }

    /// A suggested command must have it too, or it would lack the file's protections.
    pub fn to_repeat(&self) -> Vec<String> {
        let flag = |path: &PathBuf| format!("--systems={}", path.display());
        self.systems.iter().map(flag).collect()
    }
}

fn default_path() -> Option<PathBuf> {
    let folders = etcetera::choose_base_strategy().ok()?;
    Some(
        folders
            .config_dir()
            .join("kubectl-lease")
            .join("systems.yaml"),
    )
}

fn read(path: &Path) -> io::Result<String> {
    let mut yaml = String::new();
    let mut text = decoded(File::open(path)?).take(LARGEST_FILE as u64 + 1);
    if text.read_to_string(&mut yaml)? > LARGEST_FILE {
        return Err(io::Error::other("it is over the limit of 1 MiB"));
    }
    Ok(yaml)
}
