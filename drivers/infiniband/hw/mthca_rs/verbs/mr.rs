// SPDX-License-Identifier: GPL-2.0

//! Memory regions.

use kernel::{
    page::{
        PAGE_MASK,
        PAGE_SIZE, //
    },
    prelude::*,
    sync::atomic::Relaxed, //
};
use rdma::{
    details::Details,
    mr::{
        Access,
        AccessFlags,
        MrOps,
        NewMr,
        UserMrRequest, //
    },
    user::User, //
};

use super::{
    abi::RegisterMr,
    context::Context,
    pd::Pd,
    resources::Entry,
    Verbs, //
};
use crate::{
    log::warn_limited,
    mr,
    params::LARGE_PAGES, //
};

/// A region of the kernel or of a process.
pub(crate) struct Mr<'a> {
    // The key must be forgotten before another region can have it, so the order matters.
    _entry: Option<Entry<u32>>,
    region: mr::Mr<'a>,
}

impl<'a> Mr<'a> {
    /// The card has one key for local and remote access.
    fn publish(region: mr::Mr<'a>, entry: Option<Entry<u32>>) -> NewMr<Self> {
        NewMr {
            lkey: region.key(),
            rkey: region.key(),
            data: Self {
                _entry: entry,
                region,
            },
        }
    }
}

fn rights(access: AccessFlags) -> mr::Access {
    mr::Access {
        local_write: access.contains(Access::LocalWrite),
        remote_read: access.contains(Access::RemoteRead),
        remote_write: access.contains(Access::RemoteWrite),
        atomic: access.contains(Access::RemoteAtomic),
    }
}

impl<'a> Verbs<'a> {
    /// Checks the library's part of a registration, which the oldest libraries leave out.
    fn check_registration(&self, user: &User<'_, Context<'a>>) -> Result {
        if user.data.input_len() >= size_of::<RegisterMr>() {
            user.data.read::<RegisterMr>()?;
        } else if !user.context.warned.xchg(true, Relaxed) {
            warn_limited!(
                self.hca.dev(),
                "process {} registers memory without attributes: update libmthca\n",
                current!().pid()
            );
        }
        Ok(())
    }

    /// The sum of the page sizes that a user's region may have.
    ///
    /// Mellanox describes larger pages and the firmware offers them, but no other driver uses them
    /// for a process's memory, so the administrator has to ask.
    fn page_sizes(&self) -> usize {
        match LARGE_PAGES.get() {
            0 => PAGE_SIZE,
            _ => self.hca.limits.page_size_cap as usize & PAGE_MASK,
        }
    }
}

impl<'a> MrOps for Verbs<'a> {
    type Mr = Mr<'a>;

    #[inline]
    fn create_dma_mr(&self, pd: &Pd<'a>, access: AccessFlags) -> Result<NewMr<Mr<'a>>> {
        let region = mr::Mr::physical(&self.hca, pd.number(), rights(access))?;
        Ok(Mr::publish(region, None))
    }

    fn create_user_mr(&self, request: UserMrRequest<'_, Self>) -> Result<NewMr<Mr<'a>>> {
        self.check_registration(&request.user)?;
        let pd = request.pd.number();
        let blocks = request.memory.blocks(self.page_sizes())?;
        let extent = mr::Extent {
            iova: request.memory.iova(),
            length: request.memory.length(),
            page_shift: blocks.shift(),
            pages: blocks.len(),
        };
        let region = mr::Mr::translated(&self.mrs, pd, rights(request.access), extent, blocks)?;
        let entry = self.resources.add_key(pd, region.key())?;
        Ok(Mr::publish(region, Some(entry)))
    }

    /// A process and the card use a region at the same time, so the DMA API refuses to give the card
    /// a copy of it. Of the errors, only `EIO` tells of that.
    #[inline]
    fn user_memory_refused(&self, error: Error) {
        if error == EIO {
            warn_limited!(
                self.hca.dev(),
                "cannot map the memory of process {} (EIO): user verbs need DMA without \
                 bounce buffers (swiotlb)\n",
                current!().pid()
            );
        }
    }

    /// The region's place in the MPT is left out, since it gives most of its key away.
    fn describe_mr(&self, mr: &Mr<'a>, details: &Details) -> Result {
        let access = mr.region.access();
        details.number(c"local_write", access.local_write)?;
        details.number(c"remote_read", access.remote_read)?;
        details.number(c"remote_write", access.remote_write)?;
        details.number(c"atomic", access.atomic)?;
        if let Some((page_size, segments)) = mr.region.translation() {
            details.number(c"page_size", page_size)?;
            details.number(c"mtt_segments", segments)?;
        }
        Ok(())
    }
}
