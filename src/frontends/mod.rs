//! Each front end parses a request, calls the engine and shows the result.

pub mod cli;
mod investigate;
mod mcp;
mod serve;
pub mod terraform;
mod tools;

#[cfg(test)]
pub use self::serve::published::Documents;
