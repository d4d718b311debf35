//! A relay in front of an HTTP server, which can hold chosen requests. A test strikes while one is held.

use std::{io, net::SocketAddr};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
};

use crate::wait::until;

#[derive(Default)]
struct State {
    /// A method, and a part of the URL.
    holding: Option<(&'static str, &'static str)>,
    held: usize,
    /// The requests that were held, and that the server has not finished with.
    unanswered: usize,
}

pub struct Gate {
    addr: SocketAddr,
    state: watch::Sender<State>,
    _relay: JoinSet<()>,
}

impl Gate {
    pub async fn before(server: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (addr, state) = (listener.local_addr().unwrap(), watch::Sender::default());
        let (mut task, shared) = (JoinSet::new(), state.clone());
        task.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(relay(client, server, shared.clone()));
            }
        });
        Self { addr, state, _relay: task }
    }

    pub fn addr(&self) -> SocketAddr {
        self.addr
    }

    /// Holds these requests from now on, in place of any others.
    pub fn hold(&self, method: &'static str, url_part: &'static str) {
        self.state.send_modify(|state| (state.holding, state.held) = (Some((method, url_part)), 0));
    }

    /// How many requests have been held since `hold`.
    pub fn held(&self) -> usize {
        self.state.borrow().held
    }

    pub async fn reached(&self) {
        until("a request reaches the gate", async || self.held() > 0).await;
    }

    /// Passes the held requests on, even those whose sender is gone, and waits for the server to take them.
    pub async fn release(&self) {
        self.state.send_modify(|state| state.holding = None);
        until("the held requests are answered", async || self.state.borrow().unanswered == 0).await;
    }
}

fn is_held(state: &State, bytes: &[u8]) -> bool {
    // Nothing is pipelined, so a request's first line starts a read.
    let line = String::from_utf8_lossy(bytes.split(|byte| *byte == b'\r').next().unwrap_or_default());
    state.holding.is_some_and(|(method, url_part)| line.starts_with(method) && line.contains(url_part))
}

/// Counts a held request as unanswered until it is dropped.
struct Unanswered(watch::Sender<State>);

impl Drop for Unanswered {
    fn drop(&mut self) {
        self.0.send_modify(|state| state.unanswered -= 1);
    }
}

async fn relay(mut client: TcpStream, server: SocketAddr, state: watch::Sender<State>) -> io::Result<()> {
    let mut server = TcpStream::connect(server).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (mut request, mut answer) = (vec![0; 64 << 10], vec![0; 64 << 10]);
    let (mut unanswered, mut client_is_there) = (None, true);
    while client_is_there || unanswered.is_some() {
        tokio::select! {
            len = client.read(&mut request), if client_is_there => {
                let bytes = &request[..len.unwrap_or(0)];
                client_is_there = !bytes.is_empty();
                if is_held(&state.borrow(), bytes) {
                    state.send_modify(|state| (state.held, state.unanswered) = (state.held + 1, state.unanswered + 1));
                    unanswered = Some(Unanswered(state.clone()));
                    let _ = state.subscribe().wait_for(|state| !is_held(state, bytes)).await;
                }
                server.write_all(bytes).await?;
            }
            len = server.read(&mut answer) => {
                let bytes @ [_, ..] = &answer[..len?] else { break };
                unanswered = None;
                client.write_all(bytes).await?;
            }
            // A sender that died in the middle of its request leaves the server waiting for the rest.
            () = tokio::time::sleep(std::time::Duration::from_secs(2)), if !client_is_there => break,
        }
    }
    Ok(())
}
