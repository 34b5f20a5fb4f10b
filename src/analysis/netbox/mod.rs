//! What NetBox should show of the address plan, and the changes that bring it there. A row is known
//! by its VRF and its prefix, and is the scope's own if it has the scope's tag.

mod changes;
pub mod record;
#[cfg(test)]
mod tests;
mod wanted;

pub use self::changes::{Change, Changes, Contents, Step};
pub use self::wanted::AddressPlan;
