use crate::report::Document;

/// One saved file.
pub struct Run {
    pub label: String,
    pub document: Document,
}

/// The items in the order that each first appears.
pub(super) fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen: Vec<T> = Vec::new();
    for item in items {
        if !seen.contains(&item) {
            seen.push(item);
        }
    }
    seen
}
