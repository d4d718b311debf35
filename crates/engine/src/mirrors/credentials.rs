//! Keeping a mirror's credentials encrypted in the catalog, under a key that is not there.

use std::str::FromStr;

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD as BASE64};
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use underlay_wire::MirrorCredentials;

use crate::{Error, Result, random_bytes};

/// It parses from 32 bytes in base64url.
#[derive(Clone)]
pub struct CredentialsKey(LessSafeKey);

#[derive(Debug, thiserror::Error)]
#[error("the key is 32 bytes in base64url")]
pub struct BadKey;

impl FromStr for CredentialsKey {
    type Err = BadKey;

    fn from_str(text: &str) -> std::result::Result<Self, BadKey> {
        let bytes = BASE64.decode(text.trim().trim_end_matches('=')).map_err(|_| BadKey)?;
        Ok(Self(LessSafeKey::new(UnboundKey::new(&CHACHA20_POLY1305, &bytes).map_err(|_| BadKey)?)))
    }
}

impl CredentialsKey {
    /// A random nonce and the ciphertext, in base64url. It opens only with the same `binding`.
    pub(super) fn seal(&self, credentials: &MirrorCredentials, binding: &str) -> Result<String> {
        let (nonce, mut text) =
            (random_bytes::<NONCE_LEN>(), serde_json::json!(credentials).to_string().into_bytes());
        self.0
            .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::from(binding), &mut text)
            .map_err(|error| Error::Bug(error.to_string()))?;
        Ok(BASE64.encode([&nonce[..], &text].concat()))
    }

    pub(super) fn open(&self, sealed: &str, binding: &str) -> Result<MirrorCredentials> {
        let open = || {
            let mut bytes = BASE64.decode(sealed).ok()?;
            let (nonce, text) = bytes.split_first_chunk_mut::<NONCE_LEN>()?;
            let text =
                self.0.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(binding), text).ok()?;
            serde_json::from_slice(text).ok()
        };
        open().ok_or_else(|| {
            Error::refused(409, "The server's key for credentials has changed; attach the mirror again")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_open_only_with_their_key_and_for_their_place() {
        let [key, other] = [1, 2].map(|byte| BASE64.encode([byte; 32]).parse::<CredentialsKey>().unwrap());
        let credentials =
            MirrorCredentials { access_key_id: "id".into(), secret_access_key: "hunter2".into() };
        let sealed = key.seal(&credentials, "here").unwrap();
        assert!(!String::from_utf8_lossy(&BASE64.decode(&sealed).unwrap()).contains("hunter2"));
        assert_ne!(sealed, key.seal(&credentials, "here").unwrap());
        assert_eq!(key.open(&sealed, "here").unwrap().secret_access_key, "hunter2");
        assert!(key.open(&sealed, "there").is_err() && other.open(&sealed, "here").is_err());
        assert!(BASE64.encode([1; 31]).parse::<CredentialsKey>().is_err());
    }
}
