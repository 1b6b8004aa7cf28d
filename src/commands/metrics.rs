use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::time::Duration;

use futures::future::join_all;

use crate::checks::monitor::running::{self, Monitor, MonitorOptions, MonitorUpdate};
use crate::checks::report::skipped_lines;
use crate::checks::runner::Skipped;
use crate::commands::connection::duration;
use crate::commands::ignore::IgnoreFlags;
use crate::commands::report;
use crate::commands::selection::NoSaved;
use crate::commands::sources::Sources;
use crate::error::{Exit, Result};
use crate::facts::Source;
use crate::facts::errors::request_error;
use crate::facts::fleet::{Answer, Fleet, Member};
use crate::facts::in_cluster::missing_namespace;
use crate::model::tracker::events::WatchEventKind;
use crate::output::event;
use crate::output::metrics::{self, Snapshot};
use crate::ui::Ui;
use crate::ui::event_log::EventLog;
use crate::ui::server::MetricsServer;

/// Print Prometheus metrics of Leases and of doctor's findings, or serve them
///
/// Looks at all namespaces, or at -n. With --listen it runs until it is stopped, outlasts outages of
/// the API server, and prints watch's events as JSON, which history -f reads.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubectl lease metrics
  kubectl lease metrics --listen 127.0.0.1:9090
  kubectl lease metrics --listen :9090 --contexts 'prod-*' --ignore 'ci/*'")]
pub struct Args {
    /// Serve /metrics and /healthz on HOST:PORT; :PORT means every interface
    #[arg(long, value_name = "ADDRESS", value_parser = listen_addresses)]
    listen: Option<ListenAddresses>,
    /// With --listen, how often to look for findings if no Lease changes hands or expires
    #[arg(long, value_name = "DURATION", default_value = "30s", requires = "listen", value_parser = interval)]
    interval: Duration,
    /// Look in all namespaces even if -n is given
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    #[command(flatten)]
    ignore: IgnoreFlags,
    #[command(flatten)]
    saved: NoSaved,
}

/// The first that this machine has is used.
#[derive(Clone, Debug, PartialEq)]
struct ListenAddresses(Vec<SocketAddr>);

pub async fn run(ui: &Ui, sources: &Sources, args: &Args) -> Result<Exit> {
    args.saved.check("metrics")?;
    let namespace = sources.options.namespace.clone();
    let options = MonitorOptions {
        namespace: namespace.filter(|_| !args.all_namespaces),
        ignore: args.ignore.ignore(),
        interval: args.interval,
    };
    let fleet = sources.clusters()?;
    match &args.listen {
        Some(ListenAddresses(addresses)) => serve(ui, &fleet, &options, addresses).await,
        None => print_once(ui, &fleet, &options).await,
    }
}

async fn print_once(ui: &Ui, fleet: &Fleet, options: &MonitorOptions) -> Result<Exit> {
    let question = async |source: &Source| {
        let cluster = source.require_cluster()?;
        if let Some(namespace) = &options.namespace
            && let Some(error) = missing_namespace(cluster, namespace).await
        {
            return Err(error);
        }
        let answer = running::once(source, cluster, options).await;
        answer.map_err(|failure| request_error(cluster, "watch Leases", failure))
    };
    let mut exit = Exit::Done;
    let mut snapshots = Vec::new();
    for Answer { origin, result } in fleet.ask(question).all().await {
        let ui = ui.about(origin);
        let snapshot = match result {
            Ok((_, (snapshot, diagnosis))) => {
                warn_of_skipped(&ui, &diagnosis.skipped);
                exit = exit.max(report::failure(&ui, diagnosis.failure.as_ref()));
                snapshot
            }
            Err(error) => {
                exit = exit.max(ui.report(&error, origin));
                Snapshot::default()
            }
        };
        snapshots.push((origin.context.clone(), snapshot));
    }
    ui.print(|out| out.write_all(metrics::page(snapshots).as_bytes()))?;
    Ok(exit)
}

/// Ends only when it is told to stop, which is no failure.
async fn serve(
    ui: &Ui,
    fleet: &Fleet,
    options: &MonitorOptions,
    addresses: &[SocketAddr],
) -> Result<Exit> {
    let stop = ui.defer_interrupt();
    let server = MetricsServer::bind(addresses).await?;
    ui.say(&format!("serving http://{}/metrics", server.address));
    let log = EventLog::start(ui);
    let monitors: Vec<_> = fleet
        .members
        .iter()
        .map(|member| (member, Monitor::default()))
        .collect();
    let running = monitors
        .iter()
        .map(|(member, monitor)| keep_current(ui, &log, member, monitor, options));
    let page = async || {
        let snapshots = monitors.iter().map(async |(member, monitor)| {
            (member.origin.context.clone(), monitor.snapshot().await)
        });
        metrics::page(join_all(snapshots).await)
    };
    let exit = tokio::select! {
        () = stop.cancelled() => Exit::Done,
        never = server.serve(page) => match never {},
        // No context could be opened, and each has said why.
        _ = join_all(running) => Exit::Failed,
    };
    log.finish().await;
    Ok(exit)
}

/// Returns only if the member's configuration cannot be used. Its `up` then stays 0.
async fn keep_current(
    ui: &Ui,
    log: &EventLog,
    Member { origin, source }: &Member,
    monitor: &Monitor,
    options: &MonitorOptions,
) -> Exit {
    let ui = ui.about(origin);
    let source = source.as_ref().map_err(Clone::clone);
    let (source, cluster) = match source.and_then(|it| Ok((it, it.require_cluster()?))) {
        Ok(opened) => opened,
        Err(error) => return ui.report(&error, origin),
    };
    let tell = |update: MonitorUpdate| match update {
        MonitorUpdate::Events(events) => {
            let mut lines = Vec::new();
            for event in events
                .iter()
                .filter(|event| event.kind != WatchEventKind::Renewed)
            {
                // Writing to memory cannot fail.
                let _ = event::write_json(
                    &mut lines,
                    cluster.clock.now(),
                    origin.context.as_deref(),
                    event,
                );
            }
            if !lines.is_empty() {
                log.write(lines);
            }
        }
        MonitorUpdate::CannotStart(failure) => {
            let error = request_error(cluster, "watch Leases", failure.clone());
            ui.warn(&format!("{error}; still trying"));
        }
        MonitorUpdate::Skipped([]) => ui.say("no check is skipped any more"),
        MonitorUpdate::Skipped(skipped) => warn_of_skipped(&ui, skipped),
    };
    match monitor.run(source, cluster, options, tell).await {}
}

fn warn_of_skipped(ui: &Ui, skipped: &[Skipped]) {
    for line in skipped_lines(skipped) {
        ui.warn(&line);
    }
}

fn listen_addresses(text: &str) -> Result<ListenAddresses, String> {
    if let Some(Ok(port)) = text.strip_prefix(':').map(str::parse) {
        // Where there is IPv6, its socket takes IPv4 too.
        let ipv6 = (Ipv6Addr::UNSPECIFIED, port).into();
        let ipv4 = (Ipv4Addr::UNSPECIFIED, port).into();
        return Ok(ListenAddresses(if cfg!(windows) {
            vec![ipv4]
        } else {
            vec![ipv6, ipv4]
        }));
    }
    match text.to_socket_addrs() {
        Ok(addresses) => Ok(ListenAddresses(addresses.collect())),
        Err(cause) => Err(format!(
            "{cause}; expected HOST:PORT, such as 127.0.0.1:9090, or :PORT"
        )),
    }
}

fn interval(text: &str) -> Result<Duration, String> {
    let interval = duration(text)?;
    if interval < Duration::from_secs(1) {
        return Err("it must be at least 1s".to_owned());
    }
    Ok(interval)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_bare_port_means_every_interface() {
        for (text, last) in [
            ("127.0.0.1:9090", Some("127.0.0.1:9090")),
            ("[::1]:1", Some("[::1]:1")),
            (":9090", Some("0.0.0.0:9090")),
            ("9090", None),
            ("127.0.0.1", None),
            ("127.0.0.1:65536", None),
            ("", None),
        ] {
            let parsed = listen_addresses(text).ok();
            let found = parsed.and_then(|ListenAddresses(all)| Some(all.last()?.to_string()));
            assert_eq!(found.as_deref(), last, "{text}");
        }
    }
}
