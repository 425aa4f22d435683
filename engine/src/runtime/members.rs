//! The databases of a runtime, and the budget that follows from them.

use crate::io::TenantId;
use std::collections::BTreeMap;

/// How a runtime's budget is set, in bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Sizing {
    Fixed(usize),
    /// This much, but no more than its databases may take together, and no less than any one of them may.
    Default(usize),
}

pub(super) struct Members {
    pub sizing: Sizing,
    /// The cap on each one's memory, if it has one.
    caps: BTreeMap<TenantId, Option<usize>>,
    last: TenantId,
}

impl Members {
    pub fn new(sizing: Sizing) -> Self {
        Self { sizing, caps: BTreeMap::new(), last: TenantId::default() }
    }

    pub fn len(&self) -> usize {
        self.caps.len()
    }

    pub fn add(&mut self, cap: Option<usize>) -> TenantId {
        self.last.0 += 1;
        self.caps.insert(self.last, cap);
        self.last
    }

    pub fn remove(&mut self, id: TenantId) {
        self.caps.remove(&id);
    }

    pub fn budget(&self) -> usize {
        let default = match self.sizing {
            Sizing::Default(bytes) if !self.caps.is_empty() => bytes,
            Sizing::Default(bytes) | Sizing::Fixed(bytes) => return bytes,
        };
        let wanted = || self.caps.values().map(|cap| cap.unwrap_or(default));
        let together = wanted().fold(0, usize::saturating_add);
        wanted().fold(together.min(default), usize::max)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_default_budget_follows_the_caps_and_a_fixed_one_does_not() {
        let cases: [(&[Option<usize>], usize); 6] = [
            (&[], 100),
            (&[None, None], 100),
            (&[Some(10), Some(20)], 30),
            (&[Some(70), Some(70)], 100),
            (&[Some(10), None], 100),
            (&[Some(400), None], 400),
        ];
        for (caps, budget) in cases {
            let mut members = Members::new(Sizing::Default(100));
            caps.iter().for_each(|&cap| _ = members.add(cap));
            assert_eq!(members.budget(), budget, "{caps:?}");
            members.sizing = Sizing::Fixed(50);
            assert_eq!(members.budget(), 50);
        }
    }
}
