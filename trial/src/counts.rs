use std::collections::BTreeMap;

/// How often each named thing has happened.
#[derive(Default)]
pub(crate) struct Counts(pub BTreeMap<&'static str, u64>);

impl Counts {
    pub fn add(&mut self, what: &'static str) {
        *self.0.entry(what).or_default() += 1;
    }
}
