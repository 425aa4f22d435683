//! What a trial does, step by step. Any step can be left out, and the rest still make sense.

mod bytes;
mod call;
mod neighbours;
mod step;

pub(super) use bytes::Bytes;
pub(super) use call::{
    AUDITED, Backup, Bounds, Call, Change, Dating, EVERYTHING, Expected, HASHED, Interruption, Move, PLAIN,
    Parking, Past, Read, Style, TABLES, Transaction, Wait, Walk,
};
pub(super) use neighbours::{Edits, NeighbourCall, NeighbourStep, Neighbourhood};
pub(super) use step::{Deletion, Ending, Excess, Harm, Machine, Opening, Plan, Retention, Setting, Step};
