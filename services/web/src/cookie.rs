//! The cookie that holds a sign-in.

use std::time::Duration;

use axum::http::{HeaderMap, header::COOKIE};

#[derive(Clone, Copy)]
pub struct Cookie {
    is_tls: bool,
}

impl Cookie {
    pub fn at(origin: &str) -> Self {
        Self { is_tls: origin.starts_with("https:") }
    }

    /// The prefix keeps a sibling domain from planting one. Browsers allow it only over TLS.
    fn name(self) -> &'static str {
        if self.is_tls { "__Host-underlay" } else { "underlay" }
    }

    pub fn read(self, headers: &HeaderMap) -> Option<&str> {
        // As bytes, since another program's cookie need not be ASCII.
        let pairs =
            headers.get_all(COOKIE).into_iter().flat_map(|list| list.as_bytes().split(|b| *b == b';'));
        let mut pairs = pairs.filter_map(|pair| str::from_utf8(pair).ok()?.trim().split_once('='));
        pairs.find(|(name, _)| *name == self.name()).map(|(_, ticket)| ticket)
    }

    /// A `Set-Cookie` value. Lax, so that a link from elsewhere to a private page works.
    pub fn write(self, ticket: &str, life: Duration) -> String {
        let secure = if self.is_tls { "; Secure" } else { "" };
        format!(
            "{}={ticket}; Path=/; Max-Age={}; HttpOnly; SameSite=Lax{secure}",
            self.name(),
            life.as_secs()
        )
    }
}
