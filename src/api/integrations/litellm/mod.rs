//! The LiteLLM proxy: its hook and guardrail, its logs, and its price list.

pub(crate) mod answer;
pub(crate) mod call_types;
pub(crate) mod guardrail;
pub(crate) mod hook;
pub(crate) mod judging;
pub(crate) mod listing;
pub(crate) mod logs;
pub(crate) mod prices;
pub(crate) mod request;
pub(crate) mod shown;
