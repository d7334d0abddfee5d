//! Looks at JSON text before it is parsed.

use std::borrow::Cow;

use crate::base::json_scan::outside_strings;

/// Python writes `NaN` and `Infinity`, which are not JSON. They become null.
pub fn without_python_floats(text: &str) -> Cow<'_, str> {
    let (mut mended, mut copied) = (String::new(), 0);
    for (offset, _) in outside_strings(text).filter(|(_, byte)| matches!(byte, b'N' | b'I' | b'-')) {
        let word = ["NaN", "Infinity", "-Infinity"].into_iter().find(|word| text[offset..].starts_with(word));
        if let Some(word) = word.filter(|_| offset >= copied) {
            mended.extend([&text[copied..offset], "null"]);
            copied = offset + word.len();
        }
    }
    if copied == 0 { Cow::Borrowed(text) } else { Cow::Owned(mended + &text[copied..]) }
}
