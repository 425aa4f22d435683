//! GlueSQL: every statement runs in one of Ringwood's transactions, and `BEGIN` makes one last longer.
//!
//! One case is skipped. `custom_function` needs a store that lends out references to functions, so the
//! adapter would have to hold them in memory itself, and it would test nothing in the engine.

mod session;

mod store;

mod indexes;

mod cases;
