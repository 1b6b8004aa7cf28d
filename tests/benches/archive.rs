//! The size of the krew archive.

use std::fs;
use std::process::Command;

use lab::plugin;
use lab::processes::Workspace;

pub fn run() {
    let workspace = Workspace::new();
    let folder = workspace.path("package");
    let mut package = Command::new(plugin::repository().join("krew/package"));
    assert!(
        package
            .arg("--binary")
            .arg(plugin::binary())
            .arg(&folder)
            .output()
            .unwrap()
            .status
            .success()
    );
    let sizes = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().metadata().unwrap().len());
    println!("\narchive: {:.1} MB", sizes.max().unwrap() as f64 / 1e6);
}
