//! Turning small range tombstones into point tombstones, which live in runs and so take no memory.

use crate::{
    base::{Direction, Result, Seq},
    format::row::Kind,
    io::{Activity, Lane},
    version::{CompactionPlan, Content, Layer, Purpose, ReadState, Scan, Version},
};

/// The ascending keys of the rows below a compaction's inputs that its expanded range tombstones hide.
pub(super) struct HiddenKeys {
    /// On the current key, or `None` after the last.
    scan: Option<Scan>,
}

impl HiddenKeys {
    /// Starts on the first key.
    pub async fn open(plan: &CompactionPlan, lane: &Lane) -> Result<Self> {
        let expanded = plan.range_tombstones().expanded;
        let Some(bounds) = expanded.bounds() else { return Ok(Self { scan: None }) };
        lane.note(Activity::RangeExpansion);
        // With all other keys deleted, the scan reads only the blocks that the ranges lie in.
        let mut layers = plan.layers_below().to_vec();
        layers.push(Layer { last_commit: Seq::MAX, content: Content::RangeTombstones(expanded.gaps()) });
        let read_state = ReadState::of(Version::of_layers(layers));
        let mut scan = Scan::new(read_state, (Seq::MAX, plan.horizon.now()), Purpose::Compaction);
        scan.seek(bounds, Direction::Forward);
        let mut keys = Self { scan: Some(scan) };
        keys.advance(lane).await?;
        Ok(keys)
    }

    #[inline]
    pub fn key(&self) -> Option<&[u8]> {
        self.scan.as_ref().map(|scan| scan.row().key)
    }

    pub async fn advance(&mut self, lane: &Lane) -> Result<()> {
        while let Some(scan) = &mut self.scan {
            if !scan.next_in_block() && !scan.next(lane).await? {
                self.scan = None;
            } else if scan.row().kind != Kind::Delete {
                break;
            }
        }
        Ok(())
    }
}
