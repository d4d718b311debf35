//! `underlay admin token`.

use anyhow::Result;
use clap::{
    Subcommand,
    builder::{PossibleValuesParser, TypedValueParser},
};
use serde_json::json;
use underlay_wire::{CreateToken, Role, Token, TokenId};

use crate::{Answer, Connect, owners::Scope};

#[derive(Subcommand)]
pub enum Command {
    /// Create a token, and print its secret, which is never shown again
    Create {
        /// https://HOST/OWNER for all the owner's collections, or https://HOST/OWNER/SLUG for one
        url: Scope,
        /// read sees private records, write also pushes, and admin also manages settings and tokens
        #[arg(long, value_parser = PossibleValuesParser::new(["read", "write", "admin"]).try_map(|role| serde_json::from_value::<Role>(role.into())))]
        role: Role,
        /// What it is for
        #[arg(long)]
        name: Option<String>,
        /// How long it lasts, such as 90s, 30m, 12h or 90d [default: until it is revoked]
        #[arg(long, value_name = "TIME", value_parser = seconds)]
        expires: Option<u64>,
    },
    /// List tokens, newest first
    List {
        /// https://HOST/OWNER, or https://HOST/OWNER/SLUG for that collection's own
        url: Scope,
    },
    /// Revoke a token
    Revoke {
        /// https://HOST/OWNER
        url: Scope,
        /// The token's id, as `list` prints it
        id: TokenId,
    },
}

pub(crate) fn seconds(text: &str) -> Result<u64, &'static str> {
    let read =
        |(unit, seconds): (char, u64)| text.strip_suffix(unit)?.parse::<u64>().ok()?.checked_mul(seconds);
    [('s', 1), ('m', 60), ('h', 3600), ('d', 86_400)]
        .into_iter()
        .find_map(read)
        .ok_or("expected a whole number, then s, m, h or d")
}

fn row(token: &Token) -> [String; 5] {
    let scope = format!("{}/{}", token.owner, token.collection.as_ref().map_or("*", |slug| slug.as_str()));
    let life = match (token.revoked_at, token.expires_at) {
        (Some(at), _) => format!("revoked {at}"),
        (None, Some(at)) => format!("until {at}"),
        (None, None) => "no expiry".into(),
    };
    let role = format!("{:?}", token.role).to_lowercase();
    [token.id.to_string(), role, scope, life, token.name.clone().unwrap_or_default()]
}

impl Command {
    pub(crate) async fn run(self, connect: Connect<'_>) -> Result<Answer> {
        match self {
            Self::Create { url, role, name, expires } => {
                let request = CreateToken { role, name, collection: url.collection, expires_in: expires };
                let created = connect(&url.origin)?.create_token(url.owner.as_str(), &request).await?;
                Answer::new(&created, [[created.token.clone()]])
            }
            Self::List { url } => {
                let mut tokens = connect(&url.origin)?.tokens(url.owner.as_str()).await?;
                tokens.retain(|token| url.collection.is_none() || token.collection == url.collection);
                Answer::new(json!({ "tokens": tokens }), tokens.iter().map(row))
            }
            Self::Revoke { url, id } => {
                let token = connect(&url.origin)?.revoke_token(url.owner.as_str(), id).await?;
                Answer::new(&token, [row(&token)])
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_needs_a_whole_number_and_a_unit() {
        assert_eq!(["90s", "2m", "1h", "30d"].map(|text| seconds(text).unwrap()), [90, 120, 3600, 2_592_000]);
        for text in ["", "30", "d", "-1d", "1.5h", "1é", "999999999999999999d"] {
            assert!(seconds(text).is_err(), "{text}");
        }
    }
}
