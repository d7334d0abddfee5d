//! Works out what a call's tokens cost.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::base::values::{Count, Money, Quantity};

/// Returns the [`Rates`] of a model or a price tier. Both have the same four price fields, which cannot be one shared
/// struct because serde's `flatten` does not work with `deny_unknown_fields`.
macro_rules! rates_of {
    ($priced:expr) => {
        Rates {
            input: $priced.input_price,
            output: $priced.output_price,
            cache_read: $priced.cache_read_price,
            cache_write: $priced.cache_write_price,
        }
    };
}
pub(super) use rates_of;

/// Prices in USD per million tokens that apply to a whole call with a long input. A price that is left out is the
/// model's own.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PriceTier {
    /// The tier applies to calls with more input tokens than this.
    pub above_input_tokens: Quantity,
    pub input_price: Option<Money>,
    pub output_price: Option<Money>,
    pub cache_read_price: Option<Money>,
    pub cache_write_price: Option<Money>,
}

impl PriceTier {
    pub fn new(above_input_tokens: Quantity, rates: Rates) -> Self {
        Self {
            above_input_tokens,
            input_price: rates.input,
            output_price: rates.output,
            cache_read_price: rates.cache_read,
            cache_write_price: rates.cache_write,
        }
    }

    pub fn rates(&self) -> Rates {
        rates_of!(self)
    }
}

/// Prices per million tokens, as far as they are known.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Rates {
    pub input: Option<Money>,
    pub output: Option<Money>,
    pub cache_read: Option<Money>,
    pub cache_write: Option<Money>,
}

impl Rates {
    /// Fills in the missing prices from `other`.
    pub fn or(self, other: Self) -> Self {
        Self {
            input: self.input.or(other.input),
            output: self.output.or(other.output),
            cache_read: self.cache_read.or(other.cache_read),
            cache_write: self.cache_write.or(other.cache_write),
        }
    }

    /// Returns the prices of uncached input, output, cache reads and cache writes. Cache prices default to the input
    /// price.
    pub fn charged(self) -> [Option<Money>; 4] {
        [self.input, self.output, self.cache_read.or(self.input), self.cache_write.or(self.input)]
    }

    /// Returns `None` if some of the tokens have no price, because a partial cost would be mistaken for the whole.
    pub fn cost_of(self, tokens: Tokens) -> Option<Money> {
        self.input.or(self.output)?;
        let Tokens { input, output, cache_read, cache_write } = tokens;
        let used = [(input - cache_read - cache_write).max(0), output, cache_read, cache_write];
        let mut parts = self.charged().into_iter().zip(used).filter(|&(_, tokens)| tokens > 0);
        parts.try_fold(Money::default(), |sum, (price, tokens)| Some(sum + price?.for_tokens(tokens)))
    }
}

/// The tokens that a call is charged for. `input` includes the tokens read from and written to the cache.
#[derive(Debug, Clone, Copy, Default)]
pub struct Tokens {
    pub input: i64,
    pub output: i64,
    pub cache_read: i64,
    pub cache_write: i64,
}

/// Returns a token count that includes its `parts`. If the parts exceed `whole`, the source has left them out, so they
/// are added.
pub fn including(whole: Option<Count>, parts: &[Option<Count>]) -> Option<Count> {
    let (given, parts) = (whole.unwrap_or_default().get(), parts.iter().flatten().map(|part| part.get()).sum::<i64>());
    if parts > given { Some(Count::saturating(given + parts)) } else { whole }
}
