//! `--ignore`, for the commands whose exit code an alert depends on.

use crate::checks::ignore::{self, Ignore, IgnorePattern};

#[derive(clap::Args, Clone, Default)]
pub struct IgnoreFlags {
    /// Do not fail or alert for this check, this Lease, or a workload such as deploy/NAME. It takes * and ?, and can be repeated
    #[arg(long, value_name = "CHECK|NAMESPACE/NAME", value_delimiter = ',', value_parser = pattern)]
    ignore: Vec<IgnorePattern>,
}

impl IgnoreFlags {
    pub fn ignore(&self) -> Ignore {
        Ignore::with(self.ignore.clone())
    }

    pub fn is_given(&self) -> bool {
        !self.ignore.is_empty()
    }
}

fn pattern(text: &str) -> Result<IgnorePattern, String> {
    text.parse().map_err(|_| {
        let checks: Vec<&str> = ignore::names().collect();
        format!(
            "expected NAMESPACE/NAME, deploy/NAME, or one of the checks and risks {}",
            checks.join(", ")
        )
    })
}
