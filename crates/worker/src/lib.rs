//! The Python processes of an executor. This crate moves bytes to and from them, and reads none.
//!
//! ```text
//! executor ─ starts ─► parent: does the imports once ─ forks ─► worker, worker, ...
//!     task ◄───────────────── a socket pair ──────────────────► its worker
//! ```
//!
//! The other end is the Python package in `package/`.
//!
//! This crate is internal to Firesteel, and any release may change it. Depend on `firesteel` instead.

mod line;
mod package;
mod parent;
mod pool;
mod worker;

pub use package::write_package;
pub use parent::Imports;
pub use worker::{Added, Additions, Event, Worker};
