//! Reads one entry of LiteLLM's price list and applies it to a model. Values that the entry lacks stay unchanged.

use std::collections::BTreeMap;

use itertools::Itertools;
use rust_decimal::Decimal;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{
    base::{
        input::{self, Fault, Fields, list},
        values::{Count, Money, Name, Quantity},
        vocabulary::Capability,
    },
    policy::{
        catalogue::Model,
        prices::{PriceTier, Rates},
    },
};

type Entry<'a> = Fields<&'a RawValue, 1_000>;

#[derive(Deserialize)]
pub struct PriceEntry {
    litellm_provider: Option<String>,
    mode: Option<String>,
    max_input_tokens: Option<Count>,
    supports_function_calling: Option<bool>,
    supports_vision: Option<bool>,
    supports_response_schema: Option<bool>,
    output_cost_per_image_token: Option<PerToken>,
    #[serde(default, deserialize_with = "list")]
    aliases: Vec<Name>,
    #[serde(default, deserialize_with = "list")]
    tiered_pricing: Vec<Box<RawValue>>,
    /// The rates, by the number of input tokens that a call must exceed. The key `None` has the base rates.
    #[serde(skip)]
    rates: BTreeMap<Option<Quantity>, Rates>,
}

#[derive(Deserialize)]
struct TierRange {
    range: [Quantity; 2],
}

/// A price that LiteLLM gives per token, converted to the price per million tokens.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
struct PerToken(Money);

impl TryFrom<f64> for PerToken {
    type Error = &'static str;

    fn try_from(price: f64) -> Result<Self, Self::Error> {
        Money::try_from(price * 1e6).map(Self)
    }
}

/// Splits a key such as `input_cost_per_token_above_200k_tokens` into the name of the price and its threshold.
fn split_threshold(key: &str) -> Option<(&str, Quantity)> {
    let (price, tokens) = key.strip_suffix("_tokens")?.rsplit_once("_above_")?;
    let (digits, unit) = tokens.strip_suffix('k').map_or((tokens, 1.0), |thousands| (thousands, 1e3));
    Some((price, serde_json::Number::from_f64(digits.parse::<f64>().ok()? * unit)?.try_into().ok()?))
}

fn rates_in(json: &str) -> Result<BTreeMap<Option<Quantity>, Rates>, Fault> {
    let mut all = BTreeMap::<_, Rates>::new();
    for (key, value) in input::deserialize::<Entry>(json)?.0 {
        let (price, above) = split_threshold(&key).map_or((&*key, None), |(price, above)| (price, Some(above)));
        let slot: fn(&mut Rates) -> &mut Option<Money> = match price {
            "input_cost_per_token" => |rates| &mut rates.input,
            "output_cost_per_token" => |rates| &mut rates.output,
            "cache_read_input_token_cost" => |rates| &mut rates.cache_read,
            "cache_creation_input_token_cost" => |rates| &mut rates.cache_write,
            _ => continue,
        };
        let price = serde_json::from_str::<Option<PerToken>>(value.get());
        if let Some(PerToken(price)) = price.map_err(|_| Fault::at_field(&key, "must be a price from 0 to 1000 USD"))? {
            *slot(all.entry(above).or_default()) = Some(price);
        }
    }
    Ok(all)
}

impl PriceEntry {
    pub fn read(json: &str) -> Result<Self, Fault> {
        let mut listing = Self { rates: rates_in(json)?, ..input::deserialize(json)? };
        for (index, tier) in listing.tiered_pricing.iter().enumerate() {
            let locate = |fault: Fault| fault.under(&format!("/tiered_pricing/{index}"));
            // Search engines also have tiers, by their number of results. Those have no token prices and are skipped.
            let Some(rates) = rates_in(tier.get()).map_err(locate)?.remove(&None) else { continue };
            let TierRange { range: [above, _] } = input::deserialize(tier.get()).map_err(locate)?;
            let known = listing.rates.entry(Some(above).filter(|above| above.get() > 0)).or_default();
            *known = rates.or(*known);
        }
        Ok(listing)
    }

    fn capability(&self) -> Option<Capability> {
        match self.mode.as_deref()? {
            "chat" | "responses" => Some(Capability::Chat),
            "completion" => Some(Capability::Completion),
            "embedding" => Some(Capability::Embeddings),
            "image_generation" | "image_edit" => Some(Capability::Image),
            "audio_transcription" => Some(Capability::Transcription),
            "audio_speech" => Some(Capability::TextToSpeech),
            _ => None,
        }
    }

    /// Updates the model's capabilities, context length and aliases. A self-hosted model keeps its capabilities and its
    /// own context length, because routing would otherwise send its traffic elsewhere.
    pub fn apply_capabilities(&self, mut model: Model, is_new: bool, is_self_hosted: bool) -> Model {
        let flags = [
            (Capability::Tools, self.supports_function_calling),
            (Capability::Vision, self.supports_vision),
            (Capability::JsonMode, self.supports_response_schema),
        ];
        // A model without listed capabilities is unrestricted, so adding the first one would take all others away.
        if is_new || !model.capabilities.is_empty() {
            for (capability, is_supported) in self.capability().map(|it| (it, Some(true))).into_iter().chain(flags) {
                match is_supported {
                    Some(true) if !model.capabilities.contains(&capability) => model.capabilities.push(capability),
                    Some(false) if !is_self_hosted => model.capabilities.retain(|other| *other != capability),
                    _ => {}
                }
            }
        }
        let own_length = model.context_length.filter(|_| is_self_hosted);
        Model {
            context_length: own_length.or(self.max_input_tokens).or(model.context_length),
            aliases: model.aliases.iter().chain(&self.aliases).unique().cloned().collect(),
            ..model
        }
    }

    pub fn apply_prices(&self, model: Model) -> Model {
        let mut listed = self.rates.get(&None).copied().unwrap_or_default();
        // The output of an image model is images, whose tokens have a price of their own.
        if self.capability() == Some(Capability::Image) || listed.output.is_none() {
            listed.output = self.output_cost_per_image_token.map(|price| price.0).or(listed.output);
        }
        // LiteLLM has this price in its code, not in its list.
        if self.litellm_provider.as_deref() == Some("fireworks_ai") {
            listed.cache_read = listed.cache_read.or(listed.input.map(|price| Money(price.0 / Decimal::TWO)));
        }
        // In LiteLLM's list, a tier inherits its missing prices from the tier below.
        let tiers = self.rates.iter().filter_map(|(above, rates)| Some(((*above)?, rates)));
        let tiers = Vec::from_iter(tiers.scan(Rates::default(), |below, (above, rates)| {
            *below = rates.or(*below);
            Some(PriceTier::new(above, *below))
        }));
        let Rates { input, output, cache_read, cache_write } = listed.or(model.rates());
        Model {
            input_price: input,
            output_price: output,
            cache_read_price: cache_read,
            cache_write_price: cache_write,
            tiers: if tiers.is_empty() { model.tiers } else { tiers },
            ..model
        }
    }
}
