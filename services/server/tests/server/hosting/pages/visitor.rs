//! A browser, as far as HTTP can tell.

use reqwest::{Method, RequestBuilder};

use crate::{
    host::{Client, Reply},
    hosting::site::{encode, header},
};

/// The pages of the collection `C`.
pub const P: &str = "/lab/data";

#[derive(Clone)]
pub struct Visitor {
    client: Client,
    pub cookie: Option<String>,
}

impl Visitor {
    pub fn anonymous(server: &Client) -> Self {
        Self { client: server.with_token(None), cookie: None }
    }

    /// Signed in with the client's token, if it has one.
    pub async fn of(client: &Client) -> Self {
        let visitor = Self::anonymous(client);
        let Some(token) = client.token() else { return visitor };
        let reply = Reply::to(visitor.sign_in("", token).header("origin", client.origin())).await;
        assert_eq!(reply.status, 303);
        Self { cookie: header(&reply, "set-cookie").split(';').next().map(String::from), ..visitor }
    }

    /// The same browser, at another process.
    pub fn at(&self, server: &Client) -> Self {
        Self { cookie: self.cookie.clone(), ..Self::anonymous(server) }
    }

    /// The form, without the headers that say where it came from.
    pub fn sign_in(&self, query: &str, token: &str) -> RequestBuilder {
        self.request(Method::POST, &format!("/-/sign-in{query}")).body(format!("token={}", encode(token)))
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.client.request(method, path);
        self.cookie.iter().fold(request, |request, cookie| request.header("cookie", cookie.as_bytes()))
    }

    pub async fn get(&self, path: &str) -> Reply {
        Reply::to(self.request(Method::GET, path)).await
    }

    /// A page that must have this status.
    pub async fn expect(&self, status: u16, path: &str) -> Html {
        let reply = self.get(path).await;
        let html = String::from_utf8(reply.bytes.to_vec()).unwrap();
        assert_eq!(
            (reply.status, header(&reply, "content-type")),
            (status, "text/html; charset=utf-8"),
            "{path}: {html}"
        );
        Html(html)
    }

    pub async fn page(&self, path: &str) -> Html {
        self.expect(200, path).await
    }
}

pub struct Html(pub String);

fn unescape(html: &str) -> String {
    html.replace("&lt;", "<").replace("&gt;", ">").replace("&quot;", "\"").replace("&amp;", "&")
}

impl Html {
    /// What a reader sees.
    pub fn text(&self) -> String {
        unescape(&String::from_iter(self.0.split('<').filter_map(|rest| Some(rest.split_once('>')?.1))))
    }

    #[track_caller]
    pub fn says(&self, words: &[&str]) -> &Self {
        let text = self.text();
        words.iter().for_each(|words| assert!(text.contains(words), "{words:?} is not in: {text}"));
        self
    }

    #[track_caller]
    pub fn lacks(&self, words: &[&str]) -> &Self {
        words.iter().for_each(|words| assert!(!self.0.contains(words), "{words:?} is in: {}", self.0));
        self
    }

    /// What stands between each `open` and the next `close`.
    pub fn between(&self, open: &str, close: &str) -> Vec<Self> {
        self.0.split(open).skip(1).map(|rest| Self(rest.split(close).next().unwrap().into())).collect()
    }

    /// Each link's text and address.
    pub fn links(&self) -> Vec<(String, String)> {
        let link = |anchor: Self| {
            (Self(format!("<{}", anchor.0)).text(), unescape(&anchor.between("href=\"", "\"")[0].0))
        };
        self.between("<a ", "</a>").into_iter().map(link).collect()
    }

    /// The address of the first link whose text ends so.
    pub fn link(&self, text: &str) -> Option<String> {
        self.links().into_iter().find(|(shown, _)| shown.ends_with(text)).map(|(_, href)| href)
    }
}
