//! `--save`, for `doctor` and `describe`.

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use crate::commands::sources::Sources;
use crate::error::{Error, Result};
use crate::facts::Source;
use crate::facts::load::timings::add_timings;
use crate::facts::save;
use crate::facts::store::Facts;
use crate::ui::Ui;

#[derive(clap::Args, Clone, Default)]
pub struct SaveFlag {
    /// Also write the facts that this run used to a new file, which every -f reads. It has no Secrets, env values or unrelated log lines
    #[arg(long, value_name = "FILE.tar.gz")]
    save: Option<PathBuf>,
}

impl SaveFlag {
    /// Fails before the run, so that the user does not wait for it in vain.
    pub fn check(&self, sources: &Sources) -> Result<()> {
        let Some(path) = &self.save else {
            return Ok(());
        };
        if sources.has_many_contexts() {
            return Err(Error::usage(
                "--save takes one cluster, so it cannot be used with --all-contexts or --contexts",
            ));
        }
        let name = path.to_string_lossy().to_lowercase();
        if !name.ends_with(".tar.gz") && !name.ends_with(".tgz") {
            return Err(Error::usage(
                "--save writes an archive, so its file's name must end in .tar.gz or .tgz",
            ));
        }
        create(path)?;
        fs::remove_file(path).map_err(|cause| failed(path, &cause))
    }

    /// It comes before the diagnosis, so that the file gives the same findings.
    pub async fn complete(&self, source: &Source, facts: Facts) -> Facts {
        match self.save {
            Some(_) => add_timings(source, facts).await,
            None => facts,
        }
    }

    pub fn write(&self, ui: &Ui, facts: &Facts) -> Result<()> {
        let Some(path) = &self.save else {
            return Ok(());
        };
        let file = create(path)?;
        let written = save::write(BufWriter::new(&file), facts);
        match written.and_then(|holds| file.sync_all().map(|()| holds)) {
            Ok(holds) => ui.say(&format!("saved {}: {holds}", path.display())),
            Err(cause) => {
                let _ = fs::remove_file(path);
                return Err(failed(path, &cause));
            }
        }
        Ok(())
    }
}

/// An existing file may be the only evidence of an earlier incident, so it is never overwritten.
fn create(path: &Path) -> Result<File> {
    File::create_new(path).map_err(|cause| failed(path, &cause))
}

fn failed(path: &Path, cause: &io::Error) -> Error {
    Error::failed(format!("cannot save to {}: {cause}", path.display()))
        .hint("name a new file, in a folder that exists")
}
