//! Where calls go: providers, models and configurations.

use indexmap::IndexSet;
use itertools::Itertools;
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;
use validator::{Validate, ValidationError};

use super::{allow_list, or_yes, yes};
use crate::{
    base::{
        input::{Object, broken_rule, list, object, or_default},
        values::{Count, Money, Name, Quantity},
        vocabulary::{Capability, DataClass, Tightening, TrustZone},
    },
    policy::prices::{PriceTier, Rates, Tokens},
};

record! {
    /// A place where models run.
    #[schema(examples(json!({"id": "eu-cloud", "adapter": "mistral", "trustZone": "externalEu", "priority": 60})))]
    Provider {
        /// The kind of API that it speaks, such as `openai` or `ollama`.
        pub adapter: Name,
        /// Other names that reported calls give it.
        #[serde(default, deserialize_with = "list")]
        pub aliases: Vec<Name>,
        /// `externalGlobal` unless given.
        #[serde(default, deserialize_with = "or_default")]
        pub trust_zone: TrustZone,
        /// Routing prefers the higher one; 50 unless given.
        #[serde(default = "middle_priority", deserialize_with = "or_middle_priority")]
        #[validate(range(min = 0, max = 100, message = "must be from 0 to 100"))]
        #[schema(minimum = 0, maximum = 100)]
        pub priority: i32,
        pub privacy_level: Option<Tightening>,
        /// Calls to it would fail, so its models rank last and fallbacks serve. Unlike `active: false`, it forbids nothing.
        #[serde(default, deserialize_with = "or_default")]
        pub down: bool,
    }
}

record! {
    /// A model at one provider.
    #[validate(schema(function = "has_few_distinct_tiers", skip_on_field_errors = false))]
    #[schema(examples(json!({
        "id": "mistral-small", "provider": "eu-cloud", "modelId": "mistral-small-latest",
        "capabilities": ["chat", "tools"], "contextLength": 128000, "inputPrice": 0.1, "outputPrice": 0.3
    })))]
    Model {
        pub provider: Name,
        /// The provider's own name for it.
        pub model_id: Name,
        /// Other names that reported calls give it.
        #[serde(default, deserialize_with = "list")]
        pub aliases: Vec<Name>,
        #[serde(default, deserialize_with = "list")]
        pub capabilities: Vec<Capability>,
        pub context_length: Option<Count>,
        /// Per million tokens.
        pub input_price: Option<Money>,
        /// Per million tokens.
        pub output_price: Option<Money>,
        /// Per million tokens read from the provider's cache; else the input price.
        pub cache_read_price: Option<Money>,
        /// Per million tokens written to the provider's cache; else the input price.
        pub cache_write_price: Option<Money>,
        /// The highest that a call's input passes prices the whole call. At most 20, at different thresholds.
        #[serde(default, deserialize_with = "objects")]
        pub tiers: Vec<PriceTier>,
        /// Wins ties in routing.
        #[serde(default, deserialize_with = "or_default")]
        pub default: bool,
        /// The lower one wins the ties that remain.
        #[serde(default, deserialize_with = "or_default")]
        #[schema(minimum = -2147483648, maximum = 2147483647)]
        pub sorting: i32,
    }
}

impl Model {
    /// The context length, if it is known; 0 says nothing.
    pub fn window(&self) -> Option<i64> {
        self.context_length.map(Count::get).filter(|&length| length > 0)
    }

    /// Those below all tiers.
    pub fn rates(&self) -> Rates {
        Rates {
            input: self.input_price,
            output: self.output_price,
            cache_read: self.cache_read_price,
            cache_write: self.cache_write_price,
        }
    }

    fn rates_at(&self, input_tokens: i64) -> Rates {
        let passed = self.tiers.iter().filter(|tier| input_tokens > tier.above_input_tokens.get());
        passed.max_by_key(|tier| tier.above_input_tokens).map(PriceTier::rates).unwrap_or_default().or(self.rates())
    }

    /// Each price that a call can meet, beside what `other` charges for the same tokens in as long a call.
    pub fn prices_beside<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = (Option<Money>, Option<Money>)> + 'a {
        let lengths = self.tiers.iter().chain(&other.tiers).map(|tier| tier.above_input_tokens.get() + 1);
        let pairs = |length| self.rates_at(length).charged().into_iter().zip(other.rates_at(length).charged());
        [0].into_iter().chain(lengths).flat_map(pairs)
    }

    /// `None` if some of the tokens have no price.
    pub fn price(&self, tokens: Tokens) -> Option<Money> {
        self.rates_at(tokens.input).cost_of(tokens)
    }

    /// The price of a call that uses no cache.
    pub fn cost_of(&self, input: i64, output: i64) -> Option<Money> {
        self.price(Tokens { input, output, ..Tokens::default() })
    }
}

fn has_few_distinct_tiers(model: &Model) -> Result<(), ValidationError> {
    match model.tiers.len() <= 20 && model.tiers.iter().map(|tier| tier.above_input_tokens.get()).all_unique() {
        true => Ok(()),
        false => Err(broken_rule("tiers", "must be at most 20, each with its own `aboveInputTokens`")),
    }
}

fn objects<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<PriceTier>, D::Error> {
    Ok(list(deserializer)?.into_iter().map(|Object(tier)| tier).collect())
}

record! {
    /// What an application calls through. It has exactly one of `model` and `criteria`.
    #[validate(schema(function = "has_one_selection", skip_on_field_errors = false))]
    #[schema(examples(json!({"id": "translator", "criteria": {"capabilities": ["chat"], "preferLowestCost": true}})))]
    Configuration {
        pub model: Option<Name>,
        #[serde(default, deserialize_with = "object")]
        pub criteria: Option<Criteria>,
        /// The configurations to try, in order, when a call fails.
        #[serde(default, deserialize_with = "list")]
        pub fallbacks: Vec<Name>,
        /// Null restricts nothing; an empty list allows nothing.
        #[serde(default, deserialize_with = "allow_list")]
        pub allowed_tool_groups: Option<IndexSet<Name>>,
        /// Null restricts nothing; an empty list leaves only admins.
        #[serde(default, deserialize_with = "allow_list")]
        pub allowed_user_groups: Option<IndexSet<Name>>,
        #[serde(default, deserialize_with = "list")]
        pub skills: Vec<Name>,
        #[serde(default, deserialize_with = "list")]
        pub snippets: Vec<Name>,
        pub system_prompt_data_class: Option<DataClass>,
        #[serde(default, deserialize_with = "object")]
        pub budget: Option<Box<Budget>>,
    }
}

fn has_one_selection(configuration: &Configuration) -> Result<(), ValidationError> {
    match (&configuration.model, &configuration.criteria) {
        (Some(_), None) | (None, Some(_)) => Ok(()),
        _ => Err(broken_rule("model", "exactly one of `model` and `criteria` must be given")),
    }
}

/// What a model must offer to serve a configuration.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Criteria {
    #[serde(default, deserialize_with = "list")]
    pub capabilities: Vec<Capability>,
    /// Null restricts nothing; an empty list allows nothing.
    #[serde(default, deserialize_with = "allow_list")]
    pub adapters: Option<IndexSet<Name>>,
    pub min_context_length: Option<Count>,
    pub max_input_price: Option<Money>,
    #[serde(default, deserialize_with = "or_default")]
    pub prefer_lowest_cost: bool,
}

/// Limits for a day or a month in `budget.timeZone`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Budget {
    pub requests_per_day: Option<Quantity>,
    pub tokens_per_day: Option<Quantity>,
    pub cost_per_day: Option<Money>,
    pub requests_per_month: Option<Quantity>,
    pub tokens_per_month: Option<Quantity>,
    pub cost_per_month: Option<Money>,
}

fn middle_priority() -> i32 {
    50
}

fn or_middle_priority<'de, D: Deserializer<'de>>(deserializer: D) -> Result<i32, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_else(middle_priority))
}
