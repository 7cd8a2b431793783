// SPDX-License-Identifier: GPL-2.0

//! Protection domains.

use core::ops::Deref;

use kernel::{
    prelude::*,
    sync::Arc, //
};
use rdma::{
    pd::PdOps,
    user::User, //
};

use super::{
    abi::NumberResponse,
    context::Context,
    holdings::Entry,
    Verbs, //
};
use crate::{
    family::Family,
    hca, //
};

/// A PD of the kernel or of a process.
pub(crate) struct Pd {
    _holding: Option<Entry<Arc<hca::Pd>>>,
    /// Shared, because a process's CQs keep the number after the process has given it up.
    domain: Arc<hca::Pd>,
}

impl Deref for Pd {
    type Target = hca::Pd;

    #[inline]
    fn deref(&self) -> &hca::Pd {
        &self.domain
    }
}

impl<F: Family> PdOps for Verbs<F> {
    type Pd = Pd;

    fn create_pd(&self, user: Option<User<'_, Context<F>>>) -> Result<Pd> {
        let Some(user) = user else {
            return Ok(Pd {
                _holding: None,
                domain: Arc::new(hca::Pd::kernel(&self.hca)?, GFP_KERNEL)?,
            });
        };
        let domain = Arc::new(hca::Pd::user(&self.hca)?, GFP_KERNEL)?;
        let number = domain.number();
        user.data.respond(&NumberResponse::new(number))?;
        Ok(Pd {
            _holding: Some(user.context.holdings.add_pd(number, domain.clone())?),
            domain,
        })
    }
}
