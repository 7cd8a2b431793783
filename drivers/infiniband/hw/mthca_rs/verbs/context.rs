// SPDX-License-Identifier: GPL-2.0

//! User contexts: a page of doorbells for each process, and what the process owns.

use kernel::{
    prelude::*,
    sync::atomic::AtomicFlag, //
};
use rdma::{
    context::{
        BarPage,
        ContextOps, //
    },
    user::UserData, //
};

use super::{
    abi::ContextResponse,
    holdings::Holdings,
    Verbs, //
};
use crate::{
    family::Family,
    hca::Uar,
    sys::pci::Bar, //
};

/// One opening of the device by a process.
pub(crate) struct Context<F: Family> {
    pub(super) holdings: Holdings,
    /// The process's doorbell records. They belong to the UAR, so they go first.
    pub(super) records: F::UserRecords,
    pub(super) uar: Uar,
    /// Whether the log already says that the process's library is out of date.
    pub(super) warned: AtomicFlag,
}

impl<F: Family> ContextOps for Verbs<F> {
    type Context = Context<F>;

    fn create_context(&self, data: UserData<'_>) -> Result<Context<F>> {
        if self.hca.is_dead() {
            return Err(EAGAIN);
        }
        let uar = Uar::new(&self.hca)?;
        let context = Context {
            holdings: Holdings::new()?,
            records: self.family.user_records(&uar)?,
            uar,
            warned: AtomicFlag::new(false),
        };
        let profile = self.hca.profile();
        data.respond(&ContextResponse {
            qp_table_size: profile.qps.count,
            records_size: profile.uar_contexts.entry_size,
        })?;
        Ok(context)
    }

    fn mmap(&self, context: &Context<F>) -> Result<BarPage<'_>> {
        let device = self.hca.pci().bound().try_into()?;
        BarPage::new(device, Bar::Uar as u32, context.uar.index() as usize)
    }
}
