//! Keeps the keys of a JSON object distinct when masking has made them equal, since a parser would keep only one.

use std::collections::HashMap;

/// Counts how often each masked key has been used in each object.
#[derive(Default)]
pub struct MaskedKeys {
    opened: usize,
    open_objects: Vec<usize>,
    uses: HashMap<(Option<usize>, String), usize>,
}

impl MaskedKeys {
    /// Tracks which object the scan is in. It must be given all the text between the strings, in order.
    pub fn follow(&mut self, between_strings: &str) {
        for byte in between_strings.bytes() {
            if byte == b'{' {
                self.opened += 1;
                self.open_objects.push(self.opened);
            } else if byte == b'}' {
                self.open_objects.pop();
            }
        }
    }

    /// Returns `key`, with a number appended if the current object already has it.
    pub fn distinct(&mut self, key: &str) -> String {
        let mut candidate = key.to_owned();
        let mut uses = self.count(key);
        while uses > 1 {
            candidate = format!("{key} ({uses})");
            uses = if self.count(&candidate) == 1 { 1 } else { self.count(key) };
        }
        candidate
    }

    fn count(&mut self, key: &str) -> usize {
        let uses = self.uses.entry((self.open_objects.last().copied(), key.to_owned())).or_default();
        *uses += 1;
        *uses
    }
}
