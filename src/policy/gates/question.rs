//! What is asked, and what is known beside the policy. A question owns all its parts, and has done its expensive
//! reading by the time it exists, so it can be decided on any thread or inside a transaction.

use serde::Deserialize;
use utoipa::{
    PartialSchema, ToSchema,
    openapi::{ArrayBuilder, Object, OneOfBuilder, RefOr, Schema, Type},
};
use validator::Validate;

use crate::{
    base::{
        input::list,
        values::{Count, Money, Name},
        vocabulary::Operation,
    },
    policy::{
        approvals::OpenApproval,
        rules::{CallCounts, Trail},
        spending::{Account, Balance, Spender},
        transcript::{Arguments, Sizes, ToolSchema, Transcript, named_tools},
    },
};

/// What only the database can tell. By default, nothing is known.
#[derive(Debug, Clone, Default)]
pub struct Facts {
    /// Of the run that the question names.
    pub trail: Option<Trail>,
    pub approval: Option<OpenApproval>,
    /// Of the accounts whose budgets apply.
    pub balances: Vec<(Account, Balance)>,
}

impl Facts {
    pub(super) fn balance(&self, spender: Spender, id: &Name) -> Balance {
        let found = self.balances.iter().find(|(account, _)| (account.0, &account.1) == (spender, id));
        found.map(|(_, balance)| *balance).unwrap_or_default()
    }
}

#[derive(Debug, Clone, Deserialize, ToSchema, Validate)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ToolCallQuestion {
    pub configuration: Name,
    pub tool: Name,
    /// A user of the catalogue. Without one, the call is anonymous.
    pub actor: Option<Name>,
    pub task: Option<Name>,
    /// The run whose earlier tool calls count as history, and a label for the events of a live decision.
    pub run: Option<Name>,
    /// A label for the events of a live decision.
    pub correlation_id: Option<Name>,
    pub planned_cost: Option<Money>,
    /// Judged by the rules.
    #[schema(value_type = Option<ToolArguments>)]
    pub arguments: Option<Arguments>,
    /// The transcript so far, in a shape of OpenAI Chat or Responses, Anthropic, Gemini, Bedrock Converse, LangChain
    /// or Vercel's AI SDK. It is judged by the rules and dropped.
    #[schema(value_type = Option<Vec<Object>>, max_items = 100000)]
    pub messages: Option<Transcript>,
    /// The calls that come before this one in the same answer or batch, and so have no result in `messages` yet.
    #[serde(skip)]
    pub earlier_in_batch: CallCounts,
}

/// Describes [`Arguments`] in the OpenAPI document.
pub struct ToolArguments;

impl ToSchema for ToolArguments {}

impl PartialSchema for ToolArguments {
    fn schema() -> RefOr<Schema> {
        let description = "An object in which no key is repeated, or the JSON text of one. An empty text or array means no arguments.";
        let empty_array = ArrayBuilder::new().items(Object::new()).max_items(Some(0));
        let choices = OneOfBuilder::new().item(Object::new()).item(Object::with_type(Type::String)).item(empty_array);
        choices.description(Some(description)).into()
    }
}

impl ToolCallQuestion {
    /// An anonymous call of which nothing more is known.
    pub fn new(configuration: Name, tool: Name) -> Self {
        let (actor, task, run, correlation_id) = Default::default();
        Self {
            configuration,
            tool,
            actor,
            task,
            run,
            correlation_id,
            planned_cost: None,
            arguments: None,
            messages: None,
            earlier_in_batch: CallCounts::default(),
        }
    }

    /// About the size of what rules may have to search.
    pub fn bytes(&self) -> usize {
        self.arguments.as_ref().map_or(0, |it| it.as_sent().len()) + self.messages.as_ref().map_or(0, |it| it.bytes)
    }
}

#[derive(Debug, Deserialize, ToSchema, Validate)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SendQuestion {
    pub configuration: Name,
    pub operation: Operation,
    /// A user of the catalogue. Without one, the call is anonymous.
    pub actor: Option<Name>,
    pub task: Option<Name>,
    /// A label for the events of a live decision. A run that has ended is refused.
    pub run: Option<Name>,
    /// A label for the events of a live decision, and for `call`.
    pub correlation_id: Option<Name>,
    /// What a budget reserves. Without it, the price of the token estimate and `maxOutputTokens`.
    pub planned_cost: Option<Money>,
    /// What a budget reserves for the answer; 1000 unless given.
    pub max_output_tokens: Option<Count>,
    /// The tools on offer, beside those that `toolSchemas` and `messages` declare.
    #[serde(default, deserialize_with = "list")]
    pub tools: Vec<Name>,
    /// In a shape of OpenAI Chat or Responses, Anthropic, Gemini or Bedrock Converse; measured and dropped.
    #[serde(default)]
    #[schema(value_type = Vec<Object>, max_items = 100000)]
    pub messages: Sizes,
    /// Tool declarations in one of the same shapes; measured and dropped.
    #[serde(default, deserialize_with = "named_tools")]
    #[schema(value_type = Vec<Object>)]
    pub tool_schemas: Vec<ToolSchema>,
}

impl SendQuestion {
    pub fn declared_tools(&self) -> impl Iterator<Item = &ToolSchema> {
        self.tool_schemas.iter().chain(&self.messages.tools)
    }
}
