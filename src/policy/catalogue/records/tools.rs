//! The records of the tools that a model may call, and of the rules on those calls.

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use validator::{Validate, ValidationError};

use super::{
    parameters::Parameters,
    shared::{active_or_default, allow_list, allows, default_active, record},
};
use crate::{
    base::{
        input::{broken_rule, object, or_default},
        values::Name,
        vocabulary::{DataClass, vocabulary},
    },
    policy::rules::{Condition, Role},
};

vocabulary! {
    /// Whether a tool changes anything.
    Effect { Read, Write }
}

record! {
    /// A function that a model may call.
    #[validate(schema(function = "local_writes_need_approval", skip_on_field_errors = false))]
    #[schema(examples(json!({"id": "list_pages", "group": "content", "effect": "read"})))]
    Tool {
        pub group: Name,
        pub effect: Effect,
        /// The class of the data that the tool handles. The default is its group's class, or else `secretAdjacent`.
        pub data_class: Option<DataClass>,
        /// Whether the tool runs on another system, such as an MCP server.
        #[serde(default, deserialize_with = "or_default")]
        pub remote: bool,
        #[serde(default, deserialize_with = "or_default")]
        pub requires_admin: bool,
        /// Whether a person must approve each call. If null, local writes and all remote tools need approval. It cannot
        /// be false for a local write.
        pub requires_approval: Option<bool>,
        /// Whether the tool's results contain no text that an outsider can write. If null, the group's value applies.
        pub trusted_output: Option<bool>,
        /// The JSON Schema of the tool's arguments, of at most 256 KiB. A rule that reads an argument which none of its
        /// tools declares cannot be saved. Calls are not validated against it.
        #[schema(value_type = Option<Object>)]
        pub parameters: Option<Parameters>,
        /// The MCP definition that the tool was imported from. Keep it, or the next import cannot tell that the tool
        /// has changed.
        #[serde(default, deserialize_with = "object")]
        pub mcp: Option<McpOrigin>,
    }
}

/// The definition that a tool was imported from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct McpOrigin {
    pub server: Name,
    /// The tool's name, as the server spells it.
    pub name: Name,
    /// The SHA-256 of the definition as canonical JSON, in hex.
    pub digest: Name,
}

fn local_writes_need_approval(tool: &Tool) -> Result<(), ValidationError> {
    if !tool.remote && tool.effect == Effect::Write && tool.requires_approval == Some(false) {
        return Err(broken_rule("requiresApproval", "cannot be false: a local tool that writes always needs approval"));
    }
    Ok(())
}

record! {
    /// What the tools of one group share. A group needs no record to be used.
    #[schema(examples(json!({"id": "billing", "dataClass": "internalConfiguration"})))]
    ToolGroup {
        pub data_class: Option<DataClass>,
        /// Whether the results of the group's tools contain no text that an outsider can write.
        #[serde(default, deserialize_with = "or_default")]
        pub trusted_output: bool,
    }
}

vocabulary! {
    /// What a rule does to a call, strongest first.
    RuleEffect { Block, RequireApproval, WaiveApproval }
}

record! {
    /// A rule that judges tool calls by their arguments and history. It applies to a call that matches each of `tools`,
    /// `toolGroups` and `configurations` that is given.
    #[validate(schema(function = "options_fit_effect", skip_on_field_errors = false))]
    #[schema(examples(json!({
        "id": "small-refunds", "tools": ["refund_order"], "effect": "waiveApproval", "when": "args.amount <= 50"
    })))]
    Rule {
        #[serde(default, deserialize_with = "allow_list")]
        pub tools: Option<IndexSet<Name>>,
        #[serde(default, deserialize_with = "allow_list")]
        pub tool_groups: Option<IndexSet<Name>>,
        #[serde(default, deserialize_with = "allow_list")]
        pub configurations: Option<IndexSet<Name>>,
        /// A CEL condition. Without one, the rule always applies. If its result is unknown, a restriction applies and a
        /// waiver does not.
        #[schema(value_type = Option<String>, max_length = 10000)]
        pub when: Option<Condition>,
        pub effect: RuleEffect,
        /// The user groups of which one member must approve. It is only for `requireApproval`.
        #[serde(default, deserialize_with = "allow_list")]
        pub approvers: Option<IndexSet<Name>>,
        /// The message that the decision gives when the rule applies.
        #[validate(length(min = 1, max = 1000, message = "must be 1 to 1000 characters"))]
        #[schema(min_length = 1, max_length = 1000)]
        pub message: Option<String>,
        /// Whether the call is only recorded, and proceeds. It is only for `block`.
        #[serde(default, deserialize_with = "or_default")]
        pub observe: bool,
    }
}

fn options_fit_effect(rule: &Rule) -> Result<(), ValidationError> {
    match &rule.approvers {
        _ if rule.observe && rule.effect != RuleEffect::Block => Err(broken_rule("observe", "is only for `block`")),
        Some(_) if rule.effect != RuleEffect::RequireApproval => {
            Err(broken_rule("approvers", "is only for `requireApproval`"))
        }
        Some(groups) if groups.is_empty() => Err(broken_rule("approvers", "must name a group, or be left out")),
        _ => Ok(()),
    }
}

impl Rule {
    pub fn role(&self) -> Role {
        if self.effect == RuleEffect::WaiveApproval { Role::Waiver } else { Role::Restriction }
    }

    pub fn covers(&self, configuration: &Name, tool: &Tool) -> bool {
        allows(&self.tools, &tool.id)
            && allows(&self.tool_groups, &tool.group)
            && allows(&self.configurations, configuration)
    }
}
