//! The regular expression of a `matches`. It runs as a lazy DFA, whose states are built as the text needs them.

use regex_automata::{
    hybrid::dfa::{Cache, DFA},
    nfa::thompson::{self, WhichCaptures},
    util::start,
};

use super::re2;
use crate::policy::rules::{
    unknown::{Result, Unknown},
    work::Meter,
};

const MAX_BYTES: usize = 2 << 20;
const WORK_PER_BYTE: u64 = 3;
const WORK_PER_TRANSITION: u64 = 200;
/// Building a transition takes longer the more positions in the pattern a state stands for, which its size shows.
const WORK_PER_STATE_BYTE: u64 = 12;

pub struct Pattern(DFA);

/// The states that one evaluation has built. Sharing them between evaluations would make the count of work depend on
/// earlier questions, and would leave the memory of a catalogue's patterns without a bound.
#[derive(Default)]
pub struct PatternCache {
    states: Option<Box<Cache>>,
    largest_state: usize,
}

impl Pattern {
    pub fn new(source: &str) -> std::result::Result<Self, String> {
        let syntax = regex_syntax::parse(&re2::translate(source)).map_err(|error| match error {
            regex_syntax::Error::Parse(error) => format!("the pattern is not valid: {}", error.kind()),
            _ => "the pattern is not valid".to_owned(),
        })?;
        let config = thompson::Config::new().nfa_size_limit(Some(MAX_BYTES)).which_captures(WhichCaptures::None);
        let nfa = thompson::Compiler::new().configure(config).build_from_hir(&syntax).ok();
        let mut builder = DFA::builder();
        builder.configure(DFA::config().cache_capacity(MAX_BYTES).skip_cache_capacity_check(true));
        nfa.and_then(|nfa| builder.build_from_nfa(nfa).ok()).map(Self).ok_or_else(|| "the pattern is too large".into())
    }

    pub fn memory(&self) -> usize {
        size_of::<Self>() + self.0.get_nfa().memory_usage()
    }

    pub fn is_match(&self, text: &str, cache: &mut PatternCache, meter: &Meter) -> Result<bool> {
        let (dfa, PatternCache { states, largest_state }) = (&self.0, cache);
        if states.is_none() {
            meter.allocate(8 * dfa.get_nfa().states().len())?;
        }
        meter.charge_each(text.len(), WORK_PER_BYTE)?;
        let states = states.get_or_insert_with(|| Box::new(dfa.create_cache()));
        let mut state = dfa.start_state(states, &start::Config::new()).map_err(|_| Unknown::TooMuchWork)?;
        let table_row = size_of_val(&state) << dfa.byte_classes().stride2();
        for &byte in text.as_bytes() {
            if state.is_tagged() {
                return Ok(state.is_match());
            }
            let mut next = dfa.next_state_untagged(states, state, byte);
            if next.is_unknown() {
                let memory_before = states.memory_usage();
                next = dfa.next_state(states, state, byte).map_err(|_| Unknown::TooMuchWork)?;
                *largest_state = states.memory_usage().saturating_sub(memory_before + table_row).max(*largest_state);
                meter.charge(WORK_PER_TRANSITION + WORK_PER_STATE_BYTE * *largest_state as u64)?;
            }
            state = next;
        }
        meter.charge_each(*largest_state, WORK_PER_STATE_BYTE)?;
        // The automaton reports a match one step after its last byte.
        Ok(state.is_match() || dfa.next_eoi_state(states, state).map_err(|_| Unknown::TooMuchWork)?.is_match())
    }
}
