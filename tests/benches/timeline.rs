//! `timeline` beside grep, on a large log.

use std::fs::File;
use std::io::{BufWriter, Write};

use crate::measure::compare;
use lab::Lab;

pub fn run() {
    let lab = &Lab::start();
    println!("\ntimeline, a 1 GB log, 3 runs");
    let path = lab.workspace.path("controller.log");
    let mut log = BufWriter::new(File::create(&path).unwrap());
    let (mut written, mut number) = (0, 0);
    while written < 1_000_000_000 {
        let message = match number % 1000 {
            0 => {
                "leaderelection.go:285] failed to renew lease apps/lock: timed out waiting for the condition"
                    .to_owned()
            }
            1..10 => {
                format!("controller.go:118] \"Reconciled\" kind=\"HelmRelease\" name=\"release-{number}\"")
            }
            _ => format!(
                "controller.go:118] \"Reconciled\" kind=\"Deployment\" namespace=\"shop\" name=\"web-{number}\" took=\"12ms\""
            ),
        };
        let second = number / 100;
        let line = format!(
            "I0304 {:02}:{:02}:{:02}.000000       1 {message}\n",
            second / 3600 % 24,
            second / 60 % 60,
            second % 60
        );
        log.write_all(line.as_bytes()).unwrap();
        (written, number) = (written + line.len(), number + 1);
    }
    log.flush().unwrap();
    let [grep, ours] = compare(
        lab,
        [
            &format!("grep -c lease {}", path.display()),
            &format!("kubectl lease timeline {}", path.display()),
        ],
        3,
    );
    println!(
        "  {} events, in {:.1} times grep's time",
        number / 1000,
        ours.millis / grep.millis
    );
}
