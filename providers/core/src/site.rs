use std::sync::Arc;

use crate::{Account, Target};

/// A target, with the account whose identity reads it.
#[derive(Clone, Debug)]
pub struct Site {
    pub account: Arc<Account>,
    pub target: Target,
}

impl Site {
    pub fn new(account: &Arc<Account>, region: Option<String>) -> Self {
        let target = Target { provider: account.provider, account: account.id.clone(), region };
        Self { account: Arc::clone(account), target }
    }

    /// The site that holds whatever is in this region of the account.
    pub fn holding(account: &Arc<Account>, region: &str) -> Self {
        let target = Target::holding(account.provider, &account.id, region);
        Self { account: Arc::clone(account), target }
    }
}
