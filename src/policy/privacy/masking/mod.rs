//! Finds secrets and personal data in text and JSON, and replaces them with `***`.

pub(crate) mod assignments;
pub(crate) mod commands;
pub(crate) mod extents;
pub(crate) mod formats;
pub(crate) mod lookalikes;
pub(crate) mod mask_json;
pub(crate) mod masked_keys;
pub(crate) mod mentions;
pub(crate) mod patterns;
pub(crate) mod personal;
pub(crate) mod redact;
pub(crate) mod secret_names;
pub(crate) mod words;
