//! Makes a ledger, or moves one.

use super::Applier;
use crate::ledger::{Ledger, LedgerStore};
use crate::scope::LedgerLocation;
use crate::support::error::{Error, Result};

impl Applier {
    /// Says whether there was none.
    pub async fn init_ledger(&self) -> Result<bool> {
        self.prepare()?;
        self.ledger.init().await
    }

    /// `to` is the new place, as a scope file names it.
    pub async fn migrate_ledger(&self, to: &str) -> Result<Ledger> {
        if self.engine.sandbox {
            return Err(Error::hinted(
                "a sandbox's ledger is only a copy",
                "migrate without the sandbox",
            ));
        }
        let destination =
            LedgerLocation::parse(to, &self.engine.scope.directory).map_err(Error::new)?;
        self.ledger.migrate(&LedgerStore::open(&destination, &self.buckets), to).await
    }
}
