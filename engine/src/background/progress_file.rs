use crate::{
    base::{Result, Seq},
    format::{DatabaseId, Locate, document::Document, names::DURABLE, progress::Progress},
    io::{FairMutex, Lane, Location, Mode, Padding, SharedFile},
    memory::BLOCK,
};

/// The writer of a database's `DURABLE` file.
pub(crate) struct ProgressFile {
    location: Location,
    database: DatabaseId,
    state: FairMutex<State>,
}

enum State {
    Absent,
    /// An earlier opening left it, or a write of this one may have.
    Unopened,
    Open {
        file: Box<SharedFile>,
        next_slot: usize,
    },
    Closed,
}

impl ProgressFile {
    pub fn new(dir: &Location, database: DatabaseId, found: Option<&Progress>) -> Self {
        let state = if found.is_some() { State::Unopened } else { State::Absent };
        Self { location: dir.join(DURABLE), database, state: FairMutex::new(state) }
    }

    /// What an opening that was never closed has left. One of another database says nothing of this one.
    pub async fn read(lane: &Lane, dir: &Location, database: DatabaseId) -> Result<Option<Progress>> {
        let file = dir.join(DURABLE);
        let Some(bytes) = lane.read_file(&file).await? else { return Ok(None) };
        let progress = Progress::latest(&bytes, file.path())?.at(file.path(), 0)?;
        Ok(Some(progress).filter(|progress| progress.database == database))
    }

    pub(super) async fn is_open(&self) -> bool {
        matches!(*self.state.lock().await, State::Open { .. })
    }

    /// Records that the commits up to `durable` are, and the clock as it stands.
    pub(super) async fn record(&self, lane: &Lane, durable: Seq) -> Result<()> {
        let state = &mut *self.state.lock().await;
        let clock = lane.timeline().state();
        let mut slot = Progress { database: self.database, durable, clock: clock.record.clone() }.encode();
        slot.resize(BLOCK, 0);
        // Deleting the file is no error, and it is made again.
        if let State::Open { file, .. } = state
            && file.get(lane).await.is_err_and(|error| !error.may_pass())
        {
            *state = State::Unopened;
        }
        match state {
            State::Absent | State::Unopened => {
                *state = State::Unopened;
                let temp = self.location.with_extension("new");
                let written =
                    lane.replace(&temp, &self.location, &slot.repeat(Progress::SLOTS), Padding::None).await?;
                let file = SharedFile::closed(lane, self.location.clone(), Mode::WriteThrough, &written);
                *state = State::Open { file: Box::new(file), next_slot: 0 };
            }
            State::Open { file, next_slot } => {
                let mut buffer = lane.buffer(BLOCK)?;
                buffer.copy_from_slice(&slot);
                lane.write(&file.get(lane).await?, (*next_slot * BLOCK) as u64, buffer).await?;
                *next_slot = (*next_slot + 1) % Progress::SLOTS;
            }
            State::Closed => return Ok(()),
        }
        lane.timeline().note_recorded(&clock);
        Ok(())
    }

    /// Returns the file if there may be one, for deleting once the manifest says all that it does.
    pub(super) async fn close(&self) -> Option<Location> {
        let last = std::mem::replace(&mut *self.state.lock().await, State::Closed);
        (!matches!(last, State::Absent)).then(|| self.location.clone())
    }
}
