//! `cargo bench`: the plugin beside kubectl. `cargo bench -- NAME...` runs only those sections.
//! docs/performance.md has the method.

mod archive;
mod audit;
mod contexts;
mod copies;
mod dump;
mod heartbeats;
mod large_cluster;
mod list;
mod lookups;
mod measure;
mod metrics;
mod policy;
mod timeline;
mod watch;

/// Each section starts the lab that it needs, so that none depends on another.
const SECTIONS: &[(&str, fn())] = &[
    ("list", list::run),
    ("lookups", lookups::run),
    ("watch", watch::run),
    ("contexts", contexts::run),
    ("metrics", metrics::heartbeats),
    ("metrics-elections", metrics::elections),
    ("timeline", timeline::run),
    ("audit", audit::run),
    ("dump", dump::run),
    ("archive", archive::run),
    ("policy", policy::run),
];

fn main() {
    let mut arguments: Vec<String> = std::env::args().skip(1).collect();
    if arguments
        .first()
        .is_some_and(|first| first == measure::MEASURE)
    {
        return measure::measure_child(&arguments[1..]);
    }
    lab::IS_TUNED.store(false, std::sync::atomic::Ordering::Relaxed);
    // Cargo adds `--bench`.
    arguments.retain(|argument| !argument.starts_with('-'));
    let names: Vec<&str> = SECTIONS.iter().map(|(name, _)| *name).collect();
    if let Some(unknown) = arguments.iter().find(|it| !names.contains(&it.as_str())) {
        eprintln!(
            "there is no section {unknown}; choose from {}",
            names.join(", ")
        );
        std::process::exit(2);
    }
    println!(
        "Kubernetes {}, {} cores",
        lab::programs::version(),
        std::thread::available_parallelism().unwrap()
    );
    for (name, run) in SECTIONS {
        if arguments.is_empty() || arguments.iter().any(|it| it == name) {
            run();
        }
    }
}
