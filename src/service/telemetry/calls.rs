//! Takes in reported calls.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use validator::Validate;

use super::writer::key_of;
use crate::{
    base::{
        input::{object, or_default},
        values::{Count, Label, Money, Name},
        vocabulary::Operation,
    },
    policy::{
        Policy,
        catalogue::{Catalogue, Model, Route},
        complexity::Complexity,
        prices::{Tokens, including},
        routing::RoutingSummary,
        transcript::{Sizes, ToolSchema, any_tools},
    },
    service::{
        Caller, Result, Service,
        batch::{Batch, Ingested},
        budgets::balances::accounts,
    },
    store::{
        budgets,
        db::record::{OccurredAt, RecordId, now, reported},
        telemetry::calls::{self, Call, ChargedCall},
    },
};

/// One model call. Its names need not be in the catalogue.
#[derive(Debug, Deserialize, ToSchema, Validate)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CallReport {
    #[serde(default)]
    pub id: RecordId,
    #[serde(default)]
    pub occurred_at: OccurredAt,
    pub correlation_id: Option<Name>,
    pub operation: Operation,
    pub configuration: Option<Name>,
    pub provider: Name,
    /// The provider's `modelId`.
    pub model: Name,
    pub actor: Option<Name>,
    pub success: bool,
    pub error_class: Option<Label>,
    pub latency_ms: Count,
    #[serde(default, deserialize_with = "or_default")]
    pub fallback_attempts: Count,
    pub served_provider: Option<Name>,
    pub served_model: Option<Name>,
    /// Answered without the model, so free unless `cost` is given.
    #[serde(default, deserialize_with = "or_default")]
    pub cache_hit: bool,
    pub input_tokens: Option<Count>,
    pub output_tokens: Option<Count>,
    /// Part of `inputTokens`.
    pub cache_read_tokens: Option<Count>,
    /// Part of `inputTokens`.
    pub cache_write_tokens: Option<Count>,
    /// Part of `outputTokens`.
    pub reasoning_tokens: Option<Count>,
    /// If left out, it comes from the serving model's prices in the catalogue.
    pub cost: Option<Money>,
    #[serde(default, deserialize_with = "object")]
    pub routing: Option<RoutingSummary>,
    /// If left out, it is measured from `messages` and `toolSchemas`.
    #[serde(default, deserialize_with = "object")]
    pub complexity: Option<Complexity>,
    /// Measured and dropped.
    #[serde(default)]
    #[schema(value_type = Vec<Object>, max_items = 100000)]
    pub messages: Sizes,
    /// Measured and dropped.
    #[serde(default, deserialize_with = "any_tools")]
    #[schema(value_type = Vec<Object>)]
    pub tool_schemas: Vec<ToolSchema>,
}

reported!(CallReport);

impl CallReport {
    /// A successful call that says nothing beyond what every call must.
    pub fn new(operation: Operation, provider: Name, model: Name, latency_ms: Count) -> Self {
        Self {
            id: RecordId::default(),
            occurred_at: OccurredAt::default(),
            correlation_id: None,
            operation,
            configuration: None,
            provider,
            model,
            actor: None,
            success: true,
            error_class: None,
            latency_ms,
            fallback_attempts: Count::default(),
            served_provider: None,
            served_model: None,
            cache_hit: false,
            input_tokens: None,
            output_tokens: None,
            cache_read_tokens: None,
            cache_write_tokens: None,
            reasoning_tokens: None,
            cost: None,
            routing: None,
            complexity: None,
            messages: Sizes::default(),
            tool_schemas: Vec::new(),
        }
    }

    /// Brings the providers' names and the token counts to llmgov's form.
    fn normalise(&mut self, catalogue: &Catalogue) {
        for provider in [&mut self.provider].into_iter().chain(&mut self.served_provider) {
            if let Some(id) = catalogue.names().provider(provider) {
                provider.clone_from(id);
            }
        }
        self.input_tokens = including(self.input_tokens, &[self.cache_read_tokens, self.cache_write_tokens]);
        self.output_tokens = including(self.output_tokens, &[self.reasoning_tokens]);
    }

    /// The price of a call, however it arrived. `None` if no tokens were reported, or they have no price.
    fn price(&self, served: Option<&Model>) -> Option<Money> {
        self.cost.or(self.cache_hit.then(Money::default)).or_else(|| {
            self.input_tokens.or(self.output_tokens)?;
            let counts = [self.input_tokens, self.output_tokens, self.cache_read_tokens, self.cache_write_tokens];
            let [input, output, cache_read, cache_write] = counts.map(|count| count.unwrap_or_default().get());
            served?.price(Tokens { input, output, cache_read, cache_write })
        })
    }

    /// Turns reports into rows, with whom to charge.
    pub(crate) fn charging(catalogue: &Catalogue) -> impl Fn(Self) -> ChargedCall {
        let now = now();
        move |report| {
            let call = report.complete(catalogue);
            let (configuration, actor) = (call.configuration.as_ref(), call.actor.as_ref());
            let is_charged = configuration.or(actor).is_some() && budgets::is_chargeable(*call.occurred_at, now);
            ChargedCall {
                accounts: is_charged.then(|| catalogue.accounts_of(configuration, actor).into_iter().collect()),
                settles_since: (budgets::may_have_reserved(*call.occurred_at, now)
                    && catalogue.may_have_budget(configuration, actor))
                .then(|| budgets::reservations_open_since(now)),
                call,
            }
        }
    }

    fn complete(mut self, catalogue: &Catalogue) -> Call {
        self.normalise(catalogue);
        let served = catalogue.names().serving(&Route {
            provider: &self.provider,
            model: &self.model,
            served_provider: self.served_provider.as_ref(),
            served_model: self.served_model.as_ref(),
            fell_back: self.fallback_attempts.get() > 0,
        });
        let tools = self.tool_schemas.iter().chain(&self.messages.tools);
        let measure = || Complexity::measure(&self.messages, tools, served.and_then(Model::window));
        Call {
            cost: self.price(served),
            complexity: self.complexity.clone().or_else(measure),
            id: self.id,
            occurred_at: self.occurred_at,
            correlation_id: self.correlation_id,
            operation: self.operation,
            configuration: self.configuration,
            provider: self.provider,
            model: self.model,
            actor: self.actor,
            success: self.success,
            error_class: self.error_class,
            latency_ms: self.latency_ms,
            fallback_attempts: self.fallback_attempts,
            served_provider: self.served_provider,
            served_model: self.served_model,
            cache_hit: self.cache_hit,
            input_tokens: self.input_tokens,
            output_tokens: self.output_tokens,
            cache_read_tokens: self.cache_read_tokens,
            cache_write_tokens: self.cache_write_tokens,
            reasoning_tokens: self.reasoning_tokens,
            routing: self.routing,
        }
    }
}

#[derive(Serialize, ToSchema)]
pub struct IngestedCalls {
    #[serde(flatten)]
    pub batch: Ingested,
    /// Calls that were not stored because `telemetry.enabled` is off. Budgets still count them.
    pub discarded: usize,
}

impl IngestedCalls {
    /// `stored` is what [`Service::store_calls`] said.
    pub(crate) fn new(answer: Ingested, stored: usize, policy: &Policy) -> Self {
        match policy.settings.telemetry_enabled {
            true => Self { batch: answer.with_accepted(stored), discarded: 0 },
            false => Self { discarded: answer.duplicates, batch: Ingested { duplicates: 0, ..answer } },
        }
    }
}

impl Service {
    pub async fn report_calls(&self, caller: &Caller, mut batch: Batch<CallReport>) -> Result<IngestedCalls> {
        batch.bind(|report| caller.bind(&mut report.configuration, &mut report.actor))?;
        let (policy, (reports, answer)) = (self.policy(), batch.open());
        let rows = reports.into_iter().map(CallReport::charging(&policy.catalogue)).collect();
        Ok(IngestedCalls::new(answer, self.store_calls(&policy, rows).await?, &policy))
    }

    /// Charges the calls, and says how many telemetry has gained.
    pub(crate) async fn store_calls(&self, policy: &Policy, rows: Vec<ChargedCall>) -> Result<usize> {
        let chargeable = || rows.iter().filter(|row| row.accounts.is_some());
        let (count, mut to_review) = (chargeable().count(), Vec::new());
        if self.webhook.is_some() {
            let parties = chargeable().map(|row| (row.call.configuration.as_ref(), row.call.actor.as_ref())).unique();
            to_review.extend(
                parties
                    .flat_map(|(configuration, actor)| accounts(&policy.catalogue.budgets_for(configuration, actor))),
            );
        }
        let stored = if policy.settings.telemetry_enabled {
            self.calls.write(rows).await?
        } else {
            let distinct =
                chargeable().sorted_by_key(|row| key_of(*row)).dedup_by(|a, b| key_of(*a) == key_of(*b)).collect_vec();
            calls::charge_only(&mut *self.database.connection().await?, &distinct).await?;
            0
        };
        self.note_charged(count, to_review);
        Ok(stored)
    }
}
