//! The encryption keys, and the stored form of encrypted content.
//!
//! That form is `aes1:<key id>:<base64 of nonce, ciphertext and tag>`, which cannot be mistaken for JSON.

use std::{env::VarError, sync::Arc};

use anyhow::Context;
use base64::{Engine, engine::general_purpose::STANDARD};
use ring::{
    aead::{AES_256_GCM, Aad, LessSafeKey, MAX_TAG_LEN, NONCE_LEN, Nonce, UnboundKey},
    rand::SystemRandom,
};
use sha2::{Digest, Sha256};

use super::columns::Address;
use crate::{
    base::values::Name,
    domain::{
        content::StoredContent,
        paging::{Keyed, Slice},
    },
    store::{Result, StoreError, db::sql::Fragment},
};

/// The environment variable that lists the keys.
pub const CONTENT_KEYS_VARIABLE: &str = "LLMGOV_CONTENT_KEYS";
const FORMAT: &str = "aes1:";

pub(super) struct Key {
    /// The start of the key's SHA-256 in hexadecimal, which reveals nothing about the key.
    pub id: String,
    cipher: LessSafeKey,
}

/// The text that all content encrypted with one key starts with.
#[derive(derive_more::Display)]
#[display("{FORMAT}{}:", _0.id)]
pub(super) struct KeyPrefix<'a>(&'a Key);

// A prefix is safe in SQL, because it has only fixed text and hexadecimal digits.
impl Fragment for KeyPrefix<'_> {}

impl Key {
    fn parse(text: &str) -> Option<Self> {
        let bytes = STANDARD.decode(text.trim()).ok()?;
        let cipher = LessSafeKey::new(UnboundKey::new(&AES_256_GCM, &bytes).ok()?);
        Some(Self { id: hex::encode(&Sha256::digest(&bytes)[..4]), cipher })
    }

    pub fn prefix(&self) -> KeyPrefix<'_> {
        KeyPrefix(self)
    }

    pub fn seal(&self, address: Address, json: &str) -> String {
        let nonce: [u8; NONCE_LEN] = rand::random();
        let mut bytes = Vec::with_capacity(NONCE_LEN + json.len() + MAX_TAG_LEN);
        bytes.extend_from_slice(&nonce);
        bytes.extend_from_slice(json.as_bytes());
        let (nonce, associated_data) = (Nonce::assume_unique_for_key(nonce), Aad::from(address.associated_data()));
        let tag = self.cipher.seal_in_place_separate_tag(nonce, associated_data, &mut bytes[NONCE_LEN..]);
        bytes.extend_from_slice(tag.expect("content is far below the cipher's limit of 64 GB").as_ref());
        let mut sealed = self.prefix().to_string();
        STANDARD.encode_string(bytes, &mut sealed);
        sealed
    }

    fn open(&self, address: Address, encoded: &str) -> Option<String> {
        let mut bytes = STANDARD.decode(encoded).ok()?;
        let nonce = Nonce::assume_unique_for_key(*bytes.first_chunk()?);
        let plain = self.cipher.open_within(nonce, Aad::from(address.associated_data()), &mut bytes, NONCE_LEN..);
        let length = plain.ok()?.len();
        bytes.truncate(length);
        String::from_utf8(bytes).ok()
    }
}

/// The first key encrypts new content, and all of the keys decrypt. An empty keyring turns encryption off.
#[derive(Clone, Default)]
pub struct Keyring(Arc<[Key]>);

impl Keyring {
    pub fn from_environment() -> anyhow::Result<Self> {
        let list = match std::env::var(CONTENT_KEYS_VARIABLE) {
            Ok(list) if !list.trim().is_empty() => list,
            Ok(_) | Err(VarError::NotPresent) => return Ok(Self::default()),
            Err(VarError::NotUnicode(_)) => anyhow::bail!("{CONTENT_KEYS_VARIABLE} is not text"),
        };
        let keys = (1..).zip(list.split(',')).map(|(number, text)| {
            Key::parse(text).with_context(|| {
                format!(
                    "key {number} of {CONTENT_KEYS_VARIABLE} is not 32 bytes in base64; `llmgov key generate` makes one"
                )
            })
        });
        keys.collect::<anyhow::Result<_>>().map(Self)
    }

    /// Returns a new random key, in the form that the environment variable takes.
    pub fn generate() -> anyhow::Result<String> {
        let key = ring::rand::generate::<[u8; 32]>(&SystemRandom::new()).ok().context("the system gives no randomness");
        Ok(STANDARD.encode(key?.expose()))
    }

    pub fn ids(&self) -> Vec<String> {
        self.0.iter().map(|key| key.id.clone()).collect()
    }

    pub(super) fn writing_key(&self) -> Option<&Key> {
        self.0.first()
    }

    pub(super) fn find(&self, id: &str) -> Result<&Key> {
        self.0.iter().find(|key| key.id == id).ok_or_else(|| StoreError::MissingKey(id.to_owned()))
    }

    /// Decrypts the content that `content_of` finds in each row. `parent` is the id of the run or conversation that all
    /// the rows belong to, if there is one.
    pub(crate) fn open_page<Row: Keyed>(
        &self,
        page: Result<Slice<Row>>,
        parent: Option<&Name>,
        content_of: impl Fn(&mut Row) -> (Address, &mut Option<StoredContent>),
    ) -> Result<Slice<Row>> {
        let mut page = page?;
        for (address, content) in page.rows.iter_mut().map(content_of) {
            self.open(address.with_parent(parent), content)?;
        }
        Ok(page)
    }

    /// Decrypts `content` in place. Content that is not encrypted is left as it is.
    pub(crate) fn open(&self, address: Address, content: &mut Option<StoredContent>) -> Result<()> {
        let Some(sealed) = content.as_ref().and_then(|content| content.0.strip_prefix(FORMAT)) else { return Ok(()) };
        let damaged = || StoreError::Undecryptable(address.to_string());
        let (id, encoded) = sealed.split_once(':').ok_or_else(damaged)?;
        *content = Some(StoredContent(self.find(id)?.open(address, encoded).ok_or_else(damaged)?));
        Ok(())
    }
}
