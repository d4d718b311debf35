//! A loopback proxy in front of the store, which counts requests and can delay each one.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use anyhow::Result;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

#[derive(Default)]
pub struct Proxy {
    pub requests: AtomicU64,
    pub delay_ms: AtomicU64,
}

impl Proxy {
    /// Returns it with its address. It has a thread of its own, so that reading a corpus never holds it up.
    pub fn start(upstream: String) -> Result<(Arc<Self>, String)> {
        let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
        listener.set_nonblocking(true)?;
        let (proxy, addr) = (Arc::new(Self::default()), listener.local_addr()?.to_string());
        let (shared, runtime) =
            (proxy.clone(), tokio::runtime::Builder::new_current_thread().enable_all().build()?);
        std::thread::spawn(move || runtime.block_on(shared.serve(listener, upstream)));
        Ok((proxy, addr))
    }

    async fn serve(self: Arc<Self>, listener: std::net::TcpListener, upstream: String) -> Result<()> {
        let listener = TcpListener::from_std(listener)?;
        loop {
            let (client, store) = (listener.accept().await?.0, TcpStream::connect(&upstream).await?);
            tokio::spawn(self.clone().relay(client, store));
        }
    }

    async fn relay(self: Arc<Self>, mut client: TcpStream, mut store: TcpStream) -> Result<()> {
        client.set_nodelay(true)?;
        store.set_nodelay(true)?;
        let ((from_client, to_client), (from_store, to_store)) = (client.split(), store.split());
        // On one connection a request starts with the first bytes after an answer.
        let answered = AtomicBool::new(true);
        let on_request_bytes = || {
            let is_new = answered.swap(false, Relaxed);
            self.requests.fetch_add(is_new.into(), Relaxed);
            if is_new { self.delay_ms.load(Relaxed) } else { 0 }
        };
        let on_answer_bytes = || {
            answered.store(true, Relaxed);
            0
        };
        tokio::select! {
            ended = pump(from_client, to_store, on_request_bytes) => ended,
            ended = pump(from_store, to_client, on_answer_bytes) => ended,
        }
    }
}

async fn pump(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    delay_ms: impl Fn() -> u64,
) -> Result<()> {
    let mut buffer = vec![0; 256 << 10];
    while let len @ 1.. = from.read(&mut buffer).await? {
        if let delay @ 1.. = delay_ms() {
            tokio::time::sleep(Duration::from_millis(delay)).await;
        }
        to.write_all(&buffer[..len]).await?;
    }
    Ok(())
}
