//! A running `metrics --listen`, and a client for it.

use std::io::{Read, Write};
use std::net::TcpStream;

use super::processes::{PATIENCE, Process, poll};

pub struct Exporter {
    pub process: Process,
    pub address: String,
}

impl Exporter {
    /// Waits until `process` says where it listens.
    pub fn start(process: Process) -> Self {
        process.expect("/metrics\n");
        let said = process.stderr();
        let (_, url) = said.split_once("serving http://").unwrap();
        Self {
            address: url.split('/').next().unwrap().to_owned(),
            process,
        }
    }

    pub fn connect(&self) -> TcpStream {
        let connection = TcpStream::connect(&self.address).unwrap();
        connection.set_read_timeout(Some(PATIENCE)).unwrap();
        connection
    }

    /// Gives the whole reply, or as much as came before the connection was reset.
    pub fn send(&self, request: &str) -> String {
        let mut connection = self.connect();
        let _ = connection.write_all(request.as_bytes());
        let mut reply = Vec::new();
        let _ = connection.read_to_end(&mut reply);
        String::from_utf8(reply).unwrap()
    }

    pub fn get(&self, path: &str) -> String {
        self.send(&format!("GET {path} HTTP/1.1\r\nHost: exporter\r\n\r\n"))
    }

    #[track_caller]
    pub fn scrape(&self) -> String {
        let reply = self.get("/metrics");
        assert!(
            reply.starts_with("HTTP/1.1 200"),
            "{reply}\n{}",
            self.process.stderr()
        );
        reply.split_once("\r\n\r\n").unwrap().1.to_owned()
    }

    /// Gives the first page that has a line which starts with `sample`.
    #[track_caller]
    pub fn wait_for(&self, sample: &str) -> String {
        self.wait_until(sample, |page| {
            page.lines().any(|line| line.starts_with(sample))
        })
    }

    #[track_caller]
    pub fn wait_until(&self, what: &str, passes: impl Fn(&str) -> bool) -> String {
        let page = poll(|| Some(self.scrape()).filter(|page| passes(page)));
        page.unwrap_or_else(|| {
            panic!(
                "gave up waiting for {what}\n{}{}",
                self.scrape(),
                self.process.stderr()
            )
        })
    }
}
