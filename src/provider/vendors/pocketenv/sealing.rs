//! Secrets travel in libsodium's sealed boxes, which only Pocketenv's backends can open.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use crypto_box::PublicKey;
use crypto_box::aead::OsRng;
use secrecy::{ExposeSecret, SecretString};

use crate::config::{ConfigError, Environment, Table};
use crate::model::{Error, Result};

const PUBLIC_KEY: &str = "2bf96e12d109e6948046a7803ef1696e12c11f04f20a6ce64dbd4bcd93db9341";
const PUBLIC_KEY_VARIABLE: &str = "POCKETENV_PUBLIC_KEY";
/// What Pocketenv shows in place of a secret. It is stored in the clear, so it gives no part away.
pub const HINT: &str = "********";

pub struct Sealer(PublicKey);

impl Sealer {
    pub fn read(settings: &mut Table, environment: &Environment) -> Result<Self, ConfigError> {
        const EXPECTED: &str = "expected 64 hexadecimal digits";
        match settings.text("public_key")? {
            Some(hex) => Self::from_hex(&hex).ok_or_else(|| settings.error("public_key", EXPECTED)),
            None => {
                Self::from_hex(environment.variable(PUBLIC_KEY_VARIABLE).as_deref().unwrap_or(PUBLIC_KEY))
                    .ok_or_else(|| ConfigError(format!("{PUBLIC_KEY_VARIABLE}: {EXPECTED}")))
            }
        }
    }

    fn from_hex(hex: &str) -> Option<Self> {
        let byte = |at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok();
        let bytes: Vec<u8> = (0..hex.len()).step_by(2).map(byte).collect::<Option<_>>()?;
        PublicKey::from_slice(&bytes).ok().map(Self)
    }

    pub fn seal(&self, secret: &SecretString) -> Result<String> {
        let sealed = self.0.seal(&mut OsRng, secret.expose_secret().as_bytes());
        Ok(BASE64_URL_SAFE_NO_PAD.encode(sealed.map_err(|_| Error::Failed("cannot seal the secret".into()))?))
    }
}
