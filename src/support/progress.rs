//! How long work reports on itself. Only the command layer draws it.

/// Whatever shows it disappears when it is dropped.
pub trait Progress: Send + Sync {
    /// Adds steps that are still to do.
    fn expect(&self, steps: u64);

    /// One step is done.
    fn advance(&self);
}

/// Starts the report on a piece of work with this label.
pub type StartProgress = fn(&'static str) -> Box<dyn Progress>;

pub struct Silent;

impl Silent {
    pub const START: StartProgress = |_| Box::new(Self);
}

impl Progress for Silent {
    fn expect(&self, _: u64) {}

    fn advance(&self) {}
}
