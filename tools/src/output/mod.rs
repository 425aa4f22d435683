//! All that the command prints. Stored data and file names are untrusted, and a terminal obeys control
//! characters, so whatever can reach one passes through [`escape`] or [`json`](crate::spelling::json).

pub mod columns;
pub mod escape;
pub mod messages;
pub mod progress;
pub mod results;
