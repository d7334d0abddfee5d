//! The one list of gates. Answers, verdicts, refusals, events and the matrix all derive from it.

use itertools::Itertools;
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    access::AccessGate,
    approval::ApprovalGate,
    budget::BudgetGate,
    check::{Asked, Check, Glance},
    context::ContextGate,
    finding::{EventKind, Finding, Ruling},
    matching::Offer,
    outcome::{Gate, Reason, Verdict},
    routing::RoutingGate,
    rules::RulesGate,
    scope::Scope,
    tool::ToolGate,
};
use crate::base::values::Name;

/// Declares the answers of some gates.
macro_rules! answers {
    ($(#[$meta:meta])* $name:ident { $($field:ident: $gate:ty,)+ }) => {
        $(#[$meta])*
        #[derive(Debug, Serialize, ToSchema)]
        #[serde(rename_all = "camelCase")]
        pub struct $name<'a> {
            $(pub $field: $gate,)+
        }

        impl<'a> $name<'a> {
            pub(super) fn ask(asked: &Asked<'_, 'a>) -> Self {
                Self { $($field: Check::ask(asked),)+ }
            }

            pub fn all(&self) -> impl Iterator<Item = &Gate> {
                [$(self.$field.gate(),)+].into_iter()
            }

            pub fn verdict(&self) -> Verdict {
                Verdict::of(self.all().map(|gate| gate.outcome))
            }

            /// What the gates that refuse say.
            pub fn refusals(&self) -> String {
                self.all().filter(|gate| gate.refuses()).map(|gate| &gate.message).join(" ")
            }

            pub(super) fn findings<'s>(&'s self, tool: Option<&'s Name>) -> Vec<Finding<'s>> {
                let (verdict, mut findings) = (self.verdict(), Vec::new());
                $(findings.extend(self.$field.rulings().filter_map(|it| it.finding(<$gate>::EVENT, tool, verdict)));)+
                findings.sort_by_key(|finding| finding.kind);
                findings
            }
        }
    };
}

/// Sorts the list into the gates that look at the `call` alone, which are those of a send, and those that look at
/// the `tool` too.
macro_rules! gates {
    ([$($all:tt)*] [$($call:tt)*] $tool:tt call $field:ident: $gate:ty, $($rest:tt)*) => {
        gates!([$($all)* $field: $gate,] [$($call)* $field: $gate,] $tool $($rest)*);
    };
    ([$($all:tt)*] $call:tt [$($tool:tt)*] tool $field:ident: $gate:ty, $($rest:tt)*) => {
        gates!([$($all)* $field: $gate,] $call [$($tool)* $field: $gate,] $($rest)*);
    };
    ([$($any:ident: $any_gate:ty,)+] [$($call:ident: $call_gate:ty,)+] [$($tool:ident: $tool_gate:ty,)+]) => {
        answers! {
            /// Every gate is asked, so that the answer shows all that stands in the way.
            ToolCallGates { $($any: $any_gate,)+ }
        }
        answers! { SendGates { $($call: $call_gate,)+ } }

        /// What the gates that do not look at the tool say, so that many tools can be judged at the cost of one.
        #[derive(Debug, Clone, Copy, Default)]
        pub struct Standing {
            $($call: Option<Reason>,)+
        }

        impl Standing {
            pub(super) fn of(gates: &SendGates) -> Self {
                Self { $($call: Ruling::of(gates.$call.gate()).refusal(),)+ }
            }
        }

        /// What the gates that look at the tool say, without words.
        pub(super) struct Glances<'a> {
            $(pub $tool: Ruling<'a>,)+
        }

        impl<'a> Glances<'a> {
            #[inline]
            pub fn at(scope: &Scope<'a>, offer: &Offer<'a>) -> Self {
                Self { $($tool: <$tool_gate>::glance(scope, offer),)+ }
            }

            #[inline]
            pub fn all(&self) -> impl Iterator<Item = (EventKind, &Ruling<'a>)> {
                [$((<$tool_gate>::EVENT, &self.$tool),)+].into_iter()
            }

            /// That of the first gate of all that refuses.
            #[inline]
            pub fn refusal(&self, standing: Standing) -> Option<Reason> {
                $(let $call = standing.$call;)+
                $(let $tool = self.$tool.refusal();)+
                None$(.or($any))+
            }
        }
    };
}

gates! {
    [] [] []
    call access: AccessGate,
    tool tool: ToolGate<'a>,
    call input_context: ContextGate,
    call routing: RoutingGate<'a>,
    tool approval: ApprovalGate<'a>,
    call budget: BudgetGate,
    tool rules: RulesGate<'a>,
}
