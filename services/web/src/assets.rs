//! The style sheet, script and icon. Each is in the binary, and its address names its content.

use std::sync::LazyLock;

use axum::{
    Router,
    extract::RawQuery,
    http::header::{CACHE_CONTROL, CONTENT_TYPE},
    routing::get,
};
use base64::{Engine as _, engine::general_purpose::STANDARD};
use sha2::{Digest, Sha256};
use underlay_engine::Engine;

pub struct Asset {
    path: String,
    edition: String,
    media_type: &'static str,
    text: &'static str,
    /// Its hash, as a content security policy spells it.
    pub integrity: String,
}

pub static STYLE: LazyLock<Asset> = LazyLock::new(|| {
    let text = concat!(
        include_str!("../assets/base.css"),
        include_str!("../assets/layout.css"),
        include_str!("../assets/data.css"),
        include_str!("../assets/charts.css"),
    );
    Asset::new("site.css", "text/css; charset=utf-8", text)
});
pub static SCRIPT: LazyLock<Asset> = LazyLock::new(|| {
    Asset::new("site.js", "text/javascript; charset=utf-8", include_str!("../assets/site.js"))
});
pub static ICON: LazyLock<Asset> =
    LazyLock::new(|| Asset::new("icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")));

impl Asset {
    fn new(name: &str, media_type: &'static str, text: &'static str) -> Self {
        let hash = Sha256::digest(text);
        Self {
            path: format!("/-/assets/{name}"),
            edition: const_hex::encode(&hash[..6]),
            media_type,
            text,
            integrity: format!("sha256-{}", STANDARD.encode(hash)),
        }
    }

    pub fn href(&self) -> String {
        format!("{}?{}", self.path, self.edition)
    }
}

pub fn router() -> Router<Engine> {
    [&*STYLE, &*SCRIPT, &*ICON].into_iter().fold(Router::new(), |router, asset| {
        let serve = async move |RawQuery(edition)| {
            // During an upgrade, another release's page can ask for its own edition.
            let is_ours = edition.as_ref() == Some(&asset.edition);
            let caching = if is_ours { "public, max-age=31536000, immutable" } else { "no-store" };
            ([(CONTENT_TYPE, asset.media_type), (CACHE_CONTROL, caching)], asset.text)
        };
        router.route(&asset.path, get(serve))
    })
}
