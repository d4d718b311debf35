//! Rate limits: one allowance for each token, and one for each address that sends none that works.

use std::{
    net::{IpAddr, Ipv6Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use axum::{
    extract::{ConnectInfo, Request},
    http::HeaderMap,
};
use parking_lot::Mutex;
use quick_cache::sync::Cache;
use underlay_engine::{Caller, Engine, Error};
use underlay_wire::TokenId;

/// A caller who has been quiet may use this many seconds' allowance at once.
const BURST_SECONDS: i64 = 10;
const MAX_CALLERS: usize = 100_000;
const SECOND: i64 = 1_000_000;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Token(TokenId),
    Address(Option<IpAddr>),
}

/// For each caller, the time in microseconds until which their requests so far have used the allowance.
pub struct Limiter(Cache<Key, Arc<Mutex<i64>>>);

/// The address that the furthest of `proxies` trusted proxies saw. Anything before it, the client wrote.
fn forwarded(headers: &HeaderMap, proxies: usize) -> Option<IpAddr> {
    let lists = headers.get_all("x-forwarded-for").into_iter().filter_map(|value| value.to_str().ok());
    let hop = lists.flat_map(|list| list.split(',')).nth_back(proxies.checked_sub(1)?)?.trim();
    hop.parse().or_else(|_| hop.parse().map(|with_port: SocketAddr| with_port.ip())).ok()
}

/// One IPv6 user has a whole /64.
fn network(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

impl Default for Limiter {
    fn default() -> Self {
        Self(Cache::new(MAX_CALLERS))
    }
}

impl Limiter {
    pub fn admit(&self, engine: &Engine, caller: &Caller, request: &Request) -> Result<(), Error> {
        let settings = &engine.settings().http;
        let (key, rate) = match caller {
            Caller::Operator => return Ok(()),
            Caller::Token(grant) => (Key::Token(grant.token.id), settings.token_rate),
            Caller::Anonymous => {
                let peer = request.extensions().get().map(|ConnectInfo::<SocketAddr>(peer)| peer.ip());
                let address = forwarded(request.headers(), settings.trusted_proxies).or(peer);
                (Key::Address(address.map(network)), settings.anonymous_rate)
            }
        };
        let Some(cost) = SECOND.checked_div(rate.into()) else { return Ok(()) };
        let now = engine.catalog().now().millis() * 1000;
        let used = self.0.get_or_insert_with(&key, || Ok::<_, Error>(Arc::default()))?;
        let mut used = used.lock();
        // A clock that was set back must not lock anyone out.
        let until = (*used).clamp(now, now + BURST_SECONDS * SECOND) + cost;
        if until > now + BURST_SECONDS * SECOND {
            *used = until - cost;
            let message = format!("Too many requests: the limit is {rate} a second");
            return Err(Error::Busy { status: 429, message, retry_after: Duration::from_secs(1) });
        }
        *used = until;
        Ok(())
    }
}
