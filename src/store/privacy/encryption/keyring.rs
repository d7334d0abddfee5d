//! The keys, and the stored form: `aes1:<key id>:<base64 of nonce, ciphertext and tag>`, which no JSON can be taken for.

use std::{env::VarError, sync::Arc};

use anyhow::Context;
use base64::{Engine, engine::general_purpose::STANDARD};
use ring::{
    aead::{AES_256_GCM, Aad, LessSafeKey, MAX_TAG_LEN, NONCE_LEN, Nonce, UnboundKey},
    rand::SystemRandom,
};
use sha2::{Digest, Sha256};

use super::{StoredContent, columns::Address};
use crate::{
    base::values::Name,
    store::{
        Result, StoreError,
        db::paging::{Keyed, Slice},
    },
};

pub const CONTENT_KEYS: &str = "LLMGOV_CONTENT_KEYS";
const FORMAT: &str = "aes1:";

pub(super) struct Key {
    /// The start of its SHA-256, which gives nothing away.
    pub id: String,
    cipher: LessSafeKey,
}

impl Key {
    fn parse(text: &str) -> Option<Self> {
        let bytes = STANDARD.decode(text.trim()).ok()?;
        let cipher = LessSafeKey::new(UnboundKey::new(&AES_256_GCM, &bytes).ok()?);
        Some(Self { id: hex::encode(&Sha256::digest(&bytes)[..4]), cipher })
    }

    /// What all that it seals begins with.
    pub fn label(&self) -> String {
        format!("{FORMAT}{}:", self.id)
    }

    pub fn seal(&self, address: Address, json: &str) -> String {
        let nonce: [u8; NONCE_LEN] = rand::random();
        let mut bytes = Vec::with_capacity(NONCE_LEN + json.len() + MAX_TAG_LEN);
        bytes.extend_from_slice(&nonce);
        bytes.extend_from_slice(json.as_bytes());
        let (nonce, bound) = (Nonce::assume_unique_for_key(nonce), Aad::from(address.associated_data()));
        let tag = self.cipher.seal_in_place_separate_tag(nonce, bound, &mut bytes[NONCE_LEN..]);
        bytes.extend_from_slice(tag.expect("content is far below the cipher's limit of 64 GB").as_ref());
        let mut sealed = self.label();
        STANDARD.encode_string(bytes, &mut sealed);
        sealed
    }

    fn open(&self, address: Address, encoded: &str) -> Option<String> {
        let mut bytes = STANDARD.decode(encoded).ok()?;
        let nonce = Nonce::assume_unique_for_key(*bytes.first_chunk()?);
        let length = self.cipher.open_within(nonce, Aad::from(address.associated_data()), &mut bytes, NONCE_LEN..);
        let length = length.ok()?.len();
        bytes.truncate(length);
        String::from_utf8(bytes).ok()
    }
}

/// The first key writes, and all of them read. With none, encryption is off.
#[derive(Clone, Default)]
pub struct Keyring(Arc<[Key]>);

impl Keyring {
    pub fn from_environment() -> anyhow::Result<Self> {
        let list = match std::env::var(CONTENT_KEYS) {
            Ok(list) if !list.trim().is_empty() => list,
            Ok(_) | Err(VarError::NotPresent) => return Ok(Self::default()),
            Err(VarError::NotUnicode(_)) => anyhow::bail!("{CONTENT_KEYS} is not text"),
        };
        let keys = (1..).zip(list.split(',')).map(|(place, text)| {
            Key::parse(text).with_context(|| {
                format!("key {place} of {CONTENT_KEYS} is not 32 bytes in base64; `llmgov key generate` makes one")
            })
        });
        keys.collect::<anyhow::Result<_>>().map(Self)
    }

    /// A new key, as the variable takes it.
    pub fn generate() -> anyhow::Result<String> {
        let key = ring::rand::generate::<[u8; 32]>(&SystemRandom::new()).ok().context("the system gives no randomness");
        Ok(STANDARD.encode(key?.expose()))
    }

    pub fn ids(&self) -> Vec<String> {
        self.0.iter().map(|key| key.id.clone()).collect()
    }

    pub(super) fn writing(&self) -> Option<&Key> {
        self.0.first()
    }

    pub(super) fn find(&self, id: &str) -> Result<&Key> {
        self.0.iter().find(|key| key.id == id).ok_or_else(|| StoreError::MissingKey(id.to_owned()))
    }

    /// Opens the content that `of` finds in each row. All have the same `parent`, if any.
    pub(crate) fn open_page<Row: Keyed>(
        &self,
        mut page: Result<Slice<Row>>,
        parent: Option<&Name>,
        of: impl Fn(&mut Row) -> (Address, &mut Option<StoredContent>),
    ) -> Result<Slice<Row>> {
        let rows = page.iter_mut().flat_map(|page| &mut page.rows);
        rows.map(of).try_for_each(|(address, content)| self.open(address.under(parent), content))?;
        page
    }

    /// Decrypts it in place, unless it is plain.
    pub(crate) fn open(&self, address: Address, content: &mut Option<StoredContent>) -> Result<()> {
        let Some(sealed) = content.as_ref().and_then(|content| content.0.strip_prefix(FORMAT)) else { return Ok(()) };
        let damaged = || StoreError::Undecryptable(address.to_string());
        let (id, encoded) = sealed.split_once(':').ok_or_else(damaged)?;
        *content = Some(StoredContent(self.find(id)?.open(address, encoded).ok_or_else(damaged)?));
        Ok(())
    }
}
