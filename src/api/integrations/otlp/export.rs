//! Gathers the calls of an export, span by span, with what they inherit from their ancestors in it.

use std::iter::successors;

use foldhash::HashMap;

use super::{
    call::{Skip, call, named, operation},
    dialects::Field,
    span::{Scope, Span},
};
use crate::{
    api::http::{Code, Result},
    base::{input::Fault, values::Name},
    service::{batch::Batch, telemetry::ObservedCall},
};

/// Both bound the memory, far above a Collector's usual batch of 8,192 spans.
const MOST_SPANS: usize = 400_000;
const MOST_CALLS: usize = 100_000;
const MOST_ANCESTORS: usize = 64;

type SpanKey = ([u8; 16], [u8; 8]);

#[derive(Default)]
pub struct Export {
    spans: usize,
    relatives: HashMap<SpanKey, Relative>,
    calls: Vec<std::result::Result<Found, Fault>>,
    pub skipped: HashMap<Skip, usize>,
}

struct Relative {
    parent: Option<[u8; 8]>,
    is_call: bool,
    actor: Option<Name>,
    configuration: Option<Name>,
}

struct Found {
    call: ObservedCall,
    parent: Option<SpanKey>,
    /// Counts unless the span or an ancestor names one.
    usual_configuration: Option<Name>,
}

impl Export {
    pub fn add(&mut self, span: &Span, scope: &Scope) -> Result<()> {
        self.spans += 1;
        let operation = operation(span, scope);
        let (actor, configuration) =
            (named(&span.attributes, Field::Actor), named(&span.attributes, Field::Configuration));
        if let Some(key) = span.trace.zip(span.id) {
            let (actor, configuration) = (actor.clone().unwrap_or_default(), configuration.clone().unwrap_or_default());
            self.relatives
                .insert(key, Relative { parent: span.parent, is_call: operation.is_ok(), actor, configuration });
        }
        match operation {
            Ok(operation) => self.calls.push(call(span, scope, operation).and_then(|mut call| {
                (call.report.actor, call.report.configuration) = (actor?, configuration?);
                let of_resource = named(scope.resource, Field::Configuration)?;
                let usual_configuration = named(&span.attributes, Field::ModelGroup)?.or(of_resource);
                Ok(Found { call, parent: span.trace.zip(span.parent), usual_configuration })
            })),
            Err(reason) => *self.skipped.entry(reason).or_default() += 1,
        }
        match self.spans <= MOST_SPANS && self.calls.len() <= MOST_CALLS {
            true => Ok(()),
            false => Err(Code::TooLarge.because("An export must have at most 400,000 spans and 100,000 model calls.")),
        }
    }

    pub fn take_calls(&mut self) -> Batch<ObservedCall> {
        std::mem::take(&mut self.calls).into_iter().map(|found| Ok(self.with_inheritance(found?))).collect()
    }

    fn with_inheritance(&self, Found { mut call, parent, usual_configuration }: Found) -> ObservedCall {
        let above = |key: &SpanKey| Some((key.0, self.relatives.get(key)?.parent?));
        let report = &mut call.report;
        for key in successors(parent, above).take(MOST_ANCESTORS) {
            let relative = self.relatives.get(&key);
            // One that is not in this export may be a call in another.
            if relative.is_none_or(|it| it.is_call) {
                call.origin.parent.get_or_insert(i64::from_be_bytes(key.1));
            }
            report.actor = report.actor.take().or_else(|| relative?.actor.clone());
            report.configuration = report.configuration.take().or_else(|| relative?.configuration.clone());
        }
        report.configuration = report.configuration.take().or(usual_configuration);
        call
    }
}
