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
    resources::{
        Entry,
        Owner, //
    },
    Verbs, //
};
use crate::mr;

/// A PD of the kernel or of a process.
pub(crate) struct Pd<'a> {
    _entry: Option<Entry<(Owner, Arc<mr::Pd<'a>>)>>,
    /// Shared, because a process's CQs keep the number after the process has given it up.
    domain: Arc<mr::Pd<'a>>,
}

impl<'a> Deref for Pd<'a> {
    type Target = mr::Pd<'a>;

    #[inline]
    fn deref(&self) -> &mr::Pd<'a> {
        &self.domain
    }
}

impl<'a> PdOps for Verbs<'a> {
    type Pd = Pd<'a>;

    fn create_pd(&self, user: Option<User<'_, Context<'a>>>) -> Result<Pd<'a>> {
        let Some(user) = user else {
            return Ok(Pd {
                _entry: None,
                domain: Arc::new(mr::Pd::kernel(&self.hca)?, GFP_KERNEL)?,
            });
        };
        let domain = Arc::new(mr::Pd::user(&self.hca)?, GFP_KERNEL)?;
        let (owner, number) = (user.context.owner, domain.number());
        user.data.respond(&NumberResponse::new(number))?;
        Ok(Pd {
            _entry: Some(self.resources.add_pd(owner, number, domain.clone())?),
            domain,
        })
    }
}
