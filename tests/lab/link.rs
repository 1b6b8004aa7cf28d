//! A slow link to the API server: a TCP relay on loopback that delays and throttles what passes through it.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, sleep_until};

use super::api::RUNTIME;
use super::objects::With;
use super::{ADMIN_TOKEN, Lab};

const CHUNK_BYTES: usize = 16 << 10;
/// What one connection may have on its way in one direction, as a TCP window limits it.
const CHUNKS_IN_FLIGHT: usize = 256;

pub struct Link {
    pub url: String,
    /// The administrator's, through this link.
    pub kubeconfig: String,
    up: Arc<Direction>,
    down: Arc<Direction>,
    listener: JoinHandle<()>,
}

/// All connections share each direction's bandwidth.
struct Direction {
    delay: Duration,
    bytes_a_second: f64,
    busy_until: Mutex<Instant>,
    carried: AtomicU64,
    /// How many connections have been opened, and how many of the first have gone silent.
    opened: AtomicU64,
    hung: AtomicU64,
}

impl Lab {
    /// Opening a connection costs one round trip, as TCP's handshake does. There is no slow start and no loss.
    pub fn slow_link(&self, round_trip: Duration, megabits_a_second: f64) -> Link {
        let direction = || {
            Arc::new(Direction {
                delay: round_trip / 2,
                bytes_a_second: megabits_a_second * 1e6 / 8.0,
                busy_until: Mutex::new(Instant::now()),
                carried: AtomicU64::new(0),
                opened: AtomicU64::new(0),
                hung: AtomicU64::new(0),
            })
        };
        let (up, down) = (direction(), direction());
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap());
        let cluster = self.cluster().with(json!({"server": url}));
        Link {
            kubeconfig: self.kubeconfig_for(cluster, json!({"token": ADMIN_TOKEN})),
            url,
            up: up.clone(),
            down: down.clone(),
            listener: RUNTIME.spawn(accept(listener, self.port, up, down)),
        }
    }
}

impl Link {
    /// What the server has sent so far, with the overhead of TLS.
    pub fn bytes_received(&self) -> u64 {
        self.down.carried.load(Ordering::Relaxed)
    }

    pub fn connections(&self) -> u64 {
        self.down.opened.load(Ordering::SeqCst)
    }

    /// The connections of the moment stay open and carry nothing more, as when a NAT forgets them. New ones work.
    pub fn hang_connections(&self) {
        for direction in [&self.up, &self.down] {
            direction
                .hung
                .store(direction.opened.load(Ordering::SeqCst), Ordering::SeqCst);
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.listener.abort();
    }
}

async fn accept(listener: TcpListener, port: u16, up: Arc<Direction>, down: Arc<Direction>) {
    while let Ok((client, _)) = listener.accept().await {
        let (up, down) = (up.clone(), down.clone());
        tokio::spawn(async move {
            sleep(up.delay + down.delay).await;
            let server = TcpStream::connect(("127.0.0.1", port)).await?;
            client.set_nodelay(true)?;
            server.set_nodelay(true)?;
            let (from_client, to_client) = client.into_split();
            let (from_server, to_server) = server.into_split();
            tokio::join!(
                up.carry(from_client, to_server),
                down.carry(from_server, to_client)
            );
            std::io::Result::Ok(())
        });
    }
}

impl Direction {
    async fn carry(&self, mut from: OwnedReadHalf, mut to: OwnedWriteHalf) {
        let number = self.opened.fetch_add(1, Ordering::SeqCst);
        let (sender, mut receiver) = mpsc::channel::<(Instant, Vec<u8>)>(CHUNKS_IN_FLIGHT);
        let read = async move {
            let mut buffer = vec![0; CHUNK_BYTES];
            while let Ok(length @ 1..) = from.read(&mut buffer).await {
                let chunk = (self.arrival_of(length), buffer[..length].to_vec());
                if sender.send(chunk).await.is_err() {
                    break;
                }
            }
        };
        let write = async move {
            while let Some((arrival, bytes)) = receiver.recv().await {
                sleep_until(arrival).await;
                if number < self.hung.load(Ordering::SeqCst) {
                    continue;
                }
                if to.write_all(&bytes).await.is_err() {
                    break;
                }
            }
        };
        tokio::join!(read, write);
    }

    /// Queues `bytes` behind all that is already waiting for the link.
    fn arrival_of(&self, bytes: usize) -> Instant {
        self.carried.fetch_add(bytes as u64, Ordering::Relaxed);
        let mut busy_until = self.busy_until.lock().unwrap();
        let sending = Duration::from_secs_f64(bytes as f64 / self.bytes_a_second);
        *busy_until = Instant::now().max(*busy_until) + sending;
        *busy_until + self.delay
    }
}
