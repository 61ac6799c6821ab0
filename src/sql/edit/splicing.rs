//! Edits as values, and the one place where they are carried out.

use std::ops::Range;

/// Bytes of a statement, and what is sent in their place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    pub range: Range<usize>,
    pub replacement: Vec<u8>,
}

impl Edit {
    pub fn removal(range: Range<usize>) -> Edit {
        Edit {
            range,
            replacement: Vec::new(),
        }
    }
}

/// The text with all the edits made. They may come in any order.
pub fn apply_edits(text: &[u8], mut edits: Vec<Edit>) -> Vec<u8> {
    edits.sort_by_key(|edit| (edit.range.start, edit.range.end));
    splice(
        text,
        edits
            .iter()
            .map(|edit| (edit.range.clone(), edit.replacement.as_slice())),
    )
}

/// The text with each range, in rising order, replaced. A range that starts inside an earlier one is ignored.
pub fn splice<'a>(
    text: &[u8],
    edits: impl IntoIterator<Item = (Range<usize>, &'a [u8])>,
) -> Vec<u8> {
    let mut edited = Vec::with_capacity(text.len());
    let mut at = 0;
    for (range, replacement) in edits {
        if let Some(kept) = text.get(at..range.start) {
            edited.extend_from_slice(kept);
            edited.extend_from_slice(replacement);
            at = range.end.min(text.len());
        }
    }
    edited.extend_from_slice(&text[at..]);
    edited
}
