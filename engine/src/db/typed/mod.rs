//! Tables with tuple keys and serde values, on top of tables of bytes.

mod batch;
mod codec;
mod conversion;
mod iter;
mod opening;
mod reader;
mod table;

pub use batch::TypedBatch;
pub use iter::TypedIter;
pub use reader::TypedReader;
pub use table::TypedTable;
