// SPDX-License-Identifier: GPL-2.0

//! User contexts: a page of doorbells for each process, and what the process owns.

use kernel::{
    prelude::*,
    sync::{
        atomic::AtomicFlag,
        Arc, //
    },
};
use rdma::{
    context::{
        BarRange,
        ContextOps, //
    },
    user::UserData, //
};

use super::{
    abi::ContextResponse,
    resources::Owner,
    Verbs, //
};
use crate::{
    hal::{
        UserRecord,
        UserRecords, //
    },
    hca::{
        Number,
        Resource, //
    },
    hw::regs::bar, //
};

/// One opening of the device by a process.
pub(crate) struct Context<'a> {
    pub(super) owner: Owner,
    /// The process's doorbell records. They belong to the UAR, so they go first.
    records: Option<Arc<UserRecords<'a>>>,
    /// Its page of the UAR BAR.
    pub(super) uar: Number<'a>,
    /// Whether the log already says that the process's library is out of date.
    pub(super) warned: AtomicFlag,
}

impl<'a> Context<'a> {
    /// Lets the card read the doorbell record numbered `index`, in the calling process's page at
    /// `address`, if it reads any.
    pub(super) fn map_record(
        &self,
        user: &UserData<'_>,
        index: u32,
        address: u64,
    ) -> Result<Option<UserRecord<'a>>> {
        let records = self.records.as_ref();
        records.map(|all| all.map(user, index, address)).transpose()
    }
}

/// The index by which a context names `record`.
pub(super) fn record_index(record: &Option<UserRecord<'_>>) -> u32 {
    record.as_ref().map_or(0, UserRecord::index)
}

impl<'a> ContextOps for Verbs<'a> {
    type Context = Context<'a>;

    fn create_context(&self, data: UserData<'_>) -> Result<Context<'a>> {
        if self.hca.is_dead() {
            return Err(EAGAIN);
        }
        let uar = Number::alloc(&self.hca, Resource::Uar)?;
        let context = Context {
            owner: self.resources.new_owner(),
            records: self.hal.user_records(uar.number())?,
            uar,
            warned: AtomicFlag::new(false),
        };
        let profile = &self.hca.profile;
        data.respond(&ContextResponse {
            qp_table_size: profile.qps.count,
            records_size: profile.uar_contexts.entry_size,
        })?;
        Ok(context)
    }

    /// There is one page to map, whatever the offset.
    #[inline]
    fn map(&self, context: &Context<'a>, _: usize, _: usize) -> Result<BarRange<'_>> {
        let page = context.uar.number() as usize;
        BarRange::new(self.hca.pci.pci(), bar::UAR, page..page + 1)
    }
}
