//! Which addresses a bucket that a user names may be reached at.
//!
//! A name is checked each time a connection is made, and that connection goes to the addresses just checked. So a
//! name cannot pass the check with one answer and be used with another.

use std::{
    fmt, io,
    net::{IpAddr, Ipv4Addr},
    sync::{Arc, LazyLock},
};

use async_trait::async_trait;
use aws_smithy_runtime_api::client::dns::{DnsFuture, ResolveDns, ResolveDnsError};
pub use ipnet::IpNet as Network;

/// What IANA's registries of special-purpose addresses list as not globally reachable, and multicast.
static SPECIAL: LazyLock<Vec<Network>> = LazyLock::new(|| {
    let networks = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 \
                    192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 \
                    224.0.0.0/3 ::/3 2001::/23 2001:db8::/32 2002::/16 3fff::/20 4000::/2 8000::/1";
    networks.split_whitespace().map(|text| text.parse().expect("a network")).collect()
});

/// `10.0.0.0/8`, or one address.
pub fn network(text: &str) -> Result<Network, &'static str> {
    let text = text.trim();
    (text.parse().ok().or_else(|| text.parse::<IpAddr>().ok().map(Network::from)))
        .ok_or("expected an IP address, or a network such as 10.0.0.0/8")
}

/// The IPv4 address that an IPv6 one stands for, if it is mapped or under the well-known NAT64 prefix.
fn destination(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V6(six) if six.segments()[..6] == [0x64, 0xff9b, 0, 0, 0, 0] => {
            Ipv4Addr::from_bits(six.to_bits() as u32).into()
        }
        other => other.to_canonical(),
    }
}

#[async_trait]
pub trait Lookup: Send + Sync {
    async fn addresses(&self, name: &str) -> io::Result<Vec<IpAddr>>;
}

/// The operating system's resolver.
pub struct SystemLookup;

#[async_trait]
impl Lookup for SystemLookup {
    async fn addresses(&self, name: &str) -> io::Result<Vec<IpAddr>> {
        Ok(tokio::net::lookup_host((name, 0)).await?.map(|socket| socket.ip()).collect())
    }
}

/// Public addresses pass, over TLS. So does anything in a network that the operator allows.
#[derive(Clone)]
pub struct Guard {
    allowed: Arc<[Network]>,
    lookup: Arc<dyn Lookup>,
    is_tls: bool,
}

impl fmt::Debug for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Guard").field(&self.allowed).finish()
    }
}

impl Guard {
    pub fn new(allowed: Vec<Network>, lookup: impl Lookup + 'static) -> Self {
        Self { allowed: allowed.into(), lookup: Arc::new(lookup), is_tls: true }
    }

    pub(crate) fn for_tls(&self, is_tls: bool) -> Self {
        Self { is_tls, ..self.clone() }
    }

    /// The refusal does not give the address, or it would tell a user what the server's own names resolve to.
    pub(crate) fn admit(&self, host: &str, address: IpAddr) -> Result<(), String> {
        let address = destination(address);
        let is_in = |networks: &[Network]| networks.iter().any(|network| network.contains(&address));
        if is_in(&self.allowed) {
            Ok(())
        } else if is_in(&SPECIAL) {
            Err(format!(
                "{host} is at a loopback, private or link-local address, which the operator has not allowed (UNDERLAY_MIRROR_NETWORKS)"
            ))
        } else if self.is_tls {
            Ok(())
        } else {
            Err(format!("{host} is on the internet, so its endpoint must start with https://"))
        }
    }

    /// A name with any address that does not pass is refused whole.
    pub(crate) async fn resolve(&self, name: &str) -> Result<Vec<IpAddr>, String> {
        let found = self.lookup.addresses(name).await;
        let addresses = found.map_err(|error| format!("{name} was not found: {error}"))?;
        addresses.iter().try_for_each(|address| self.admit(name, *address)).map(|()| addresses)
    }
}

impl ResolveDns for Guard {
    fn resolve_dns<'a>(&'a self, name: &'a str) -> DnsFuture<'a> {
        DnsFuture::new(async move { self.resolve(name).await.map_err(ResolveDnsError::new) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    // Only verdicts: nothing here looks a name up or connects.
    fn passes(guard: &Guard, address: &str) -> bool {
        guard.admit("host", address.parse().unwrap()).is_ok()
    }

    #[test]
    fn only_public_addresses_pass_by_default() {
        let guard = Guard::new(Vec::new(), SystemLookup);
        let inside = "0.0.0.0 127.9.9.9 10.1.2.3 172.31.255.255 192.168.0.1 169.254.7.7 100.64.0.1 224.0.0.1 255.255.255.255 \
                      :: ::1 fe80::1 fd00::1 ff02::1 ::ffff:127.0.0.1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::1 ::10.0.0.1";
        for address in inside.split_whitespace() {
            assert!(!passes(&guard, address), "{address}");
        }
        for address in ["172.32.0.1", "100.128.0.1", "::ffff:172.32.0.1", "64:ff9b::ac20:1", "2a00::1"] {
            assert!(passes(&guard, address) && !passes(&guard.for_tls(false), address), "{address}");
        }
    }

    #[test]
    fn an_allowed_network_passes_even_without_tls() {
        let allowed = ["10.1.0.0/16", " ::1"].map(|text| network(text).unwrap());
        let guard = Guard::new(allowed.into(), SystemLookup).for_tls(false);
        let verdicts = ["10.1.2.3", "::ffff:10.1.2.3", "::1", "10.2.0.1", "127.0.0.1"]
            .map(|address| passes(&guard, address));
        assert_eq!(verdicts, [true, true, true, false, false]);
        assert!(network("minio").is_err());
    }
}
