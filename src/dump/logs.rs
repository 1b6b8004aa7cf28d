//! The Pod logs in a dump. They can be far larger than the rest, so they are read only when they are asked for.

use std::io;
use std::path::PathBuf;

use crate::dump::sections;
use crate::error::Error;
use crate::input::files::{Entry, read_files};
use crate::input::is_dash;
use crate::input::pod_log::PodLog;

#[derive(Default)]
pub struct SavedLogs {
    pub paths: Vec<PathBuf>,
    /// Whether any file was a Pod's log, or had some in it.
    pub exist: bool,
}

impl SavedLogs {
    pub fn read(
        &self,
        wanted: &dyn Fn(&PodLog) -> bool,
        visit: &mut dyn FnMut(&PodLog, Entry) -> io::Result<()>,
    ) -> Vec<Error> {
        if !self.exist {
            return Vec::new();
        }
        let is_pipe = |path: &PathBuf| is_dash(path) || !(path.is_file() || path.is_dir());
        let (pipes, files): (Vec<_>, Vec<_>) = self.paths.iter().cloned().partition(is_pipe);
        let may_be_wanted = |path: &str| {
            // A folder that is named from inside a layout has only the end of the path.
            PodLog::at(path).map_or(path.contains(".log") || path.ends_with(".txt"), |log| {
                wanted(&log)
            })
        };
        let mut read = |entry: Entry| match PodLog::at(entry.name) {
            Some(log) if wanted(&log) => visit(&log, entry),
            None if sections::has_logs_inside(entry.start) => sections::split(
                entry.text,
                &mut |log, text| match log.filter(|log| wanted(log)) {
                    Some(log) => visit(
                        log,
                        Entry {
                            name: entry.name,
                            inner_path: entry.inner_path,
                            start: b"",
                            text,
                        },
                    ),
                    None => Ok(()),
                },
            ),
            _ => Ok(()),
        };
        let mut problems =
            read_files(&files, &may_be_wanted, &mut read).unwrap_or_else(|error| vec![error]);
        if !pipes.is_empty() {
            let error =
                Error::failed("cannot read the Pod logs in a pipe, which can be read only once");
            problems.push(error.hint("save it to a file, and name that with -f"));
        }
        problems
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_wanted_pods_logs_are_read_from_each_layout() {
        let root = tempfile::tempdir().unwrap();
        let section = |pod: &str| {
            let marker = format!("logs for container main of pod shop/{pod} ====");
            format!("==== START {marker}\ninline {pod}==== END {marker}\n")
        };
        let printed = format!(
            "{{\n  \"kind\": \"NodeList\",\n}}\n{}{}",
            section("other"),
            section("cart")
        );
        for (path, text) in [
            ("a/pods/logs/shop/cart/main-previous.log", "previous"),
            ("a/pods/logs/shop/other/main.log", "other"),
            (
                "b/namespaces/shop/pods/cart/main/main/logs/current.log",
                "current",
            ),
            ("cluster-info-dump.txt", &printed),
            ("host.log", "no Pod"),
        ] {
            let path = root.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        let logs = SavedLogs {
            paths: vec![root.path().to_owned(), "-".into()],
            exist: true,
        };
        let mut seen = Vec::new();
        let problems = logs.read(&|log| log.pod == "cart", &mut |log, entry| {
            seen.push(format!(
                "{} {}",
                log.is_previous,
                io::read_to_string(entry.text)?
            ));
            Ok(())
        });
        assert_eq!(
            seen,
            ["true previous", "false current", "false inline cart"]
        );
        assert_eq!(problems.len(), 1);
        assert!(problems[0].message.contains("in a pipe"));
    }
}
