// SPDX-License-Identifier: GPL-2.0

//! Commands about regions, event queues, completion queues, shared receive queues and multicast.

use core::marker::PhantomData;

use kernel::{
    fmt,
    prelude::*, //
};

use super::{
    call::{
        commands,
        store_u64s,
        Call,
        Command,
        Hw2Sw,
        Payload,
        Sw2Hw,
        Unread,
        MAILBOX_SIZE, //
    },
    interface::Commands,
    opcode::Opcode,
    transport::Transport, //
};
use crate::{
    hw::{
        context::{
            CqContext,
            CqResize,
            EqContext,
            SrqContext, //
        },
        eqe::EventMask,
        layout::Layout,
        mgm::{
            GroupAddress,
            MgmEntry, //
        },
        mpt::{
            mtt_entry,
            MptEntry,
            MTT_ENTRY_SIZE, //
        },
    },
    sys::dma::Be32, //
};

/// The variant of HW2SW_MPT that does not write the entry out.
const NO_OUTPUT: u8 = 1;
/// The variant of RESIZE_CQ in which software moves the entries that are left in the old ring.
const SOFTWARE_COPIES: u8 = 1;
/// Turns MAP_EQ into its opposite.
const UNMAP_EVENTS: u32 = 1 << 31;

commands! {
    /// Gives the card the region at `index` of the MPT.
    Sw2HwMpt { index: u32, entry: MptEntry } -> ()
        = Call::new(Opcode::Sw2HwMpt).on(*index).mailbox(entry), until Hw2SwMpt { index };

    /// Takes a region back.
    Hw2SwMpt { index: u32 } -> () = Call::new(Opcode::Hw2SwMpt).variant(NO_OUTPUT).on(*index);

    /// Gives the card an EQ.
    Sw2HwEq { eqn: u32, context: EqContext } -> ()
        = Call::new(Opcode::Sw2HwEq).on(*eqn).mailbox(context), until Hw2SwEq { eqn };

    /// Takes an EQ back.
    Hw2SwEq { eqn: u32 } -> Unread = Call::new(Opcode::Hw2SwEq).on(*eqn);

    /// Reads an EQ's context.
    QueryEq { eqn: u32 } -> EqContext = Call::new(Opcode::QueryEq).on(*eqn);

    /// Sends `events` to an EQ.
    MapEq { eqn: u32, events: EventMask } -> ()
        = Call::new(Opcode::MapEq).on(*eqn).immediate(events.bits()),
        until UnmapEq { eqn, events };

    /// Stops sending `events` to an EQ.
    UnmapEq { eqn: u32, events: EventMask } -> ()
        = Call::new(Opcode::MapEq).on(UNMAP_EVENTS | eqn).immediate(events.bits());

    /// Gives the card a CQ.
    Sw2HwCq { cqn: u32, context: CqContext } -> ()
        = Call::new(Opcode::Sw2HwCq).on(*cqn).mailbox(context), until Hw2SwCq { cqn };

    /// Takes a CQ back.
    Hw2SwCq { cqn: u32 } -> Unread = Call::new(Opcode::Hw2SwCq).on(*cqn);

    /// Reads a CQ's context.
    QueryCq { cqn: u32 } -> CqContext = Call::new(Opcode::QueryCq).on(*cqn);

    /// Moves a CQ to another ring.
    ResizeCq { cqn: u32, ring: CqResize } -> ()
        = Call::new(Opcode::ResizeCq).variant(SOFTWARE_COPIES).on(*cqn).mailbox(ring);

    /// Takes an SRQ back.
    Hw2SwSrq { srqn: u32 } -> Unread = Call::new(Opcode::Hw2SwSrq).on(*srqn);

    /// Asks for one event when an SRQ holds fewer than `limit` requests.
    ArmSrq { srqn: u32, limit: u32 } -> () = Call::new(Opcode::ArmSrq).on(*srqn).immediate(*limit);

    /// Reads an entry of the multicast table.
    ReadMgm { index: u32 } -> MgmEntry = Call::new(Opcode::ReadMgm).on(*index);

    /// Writes an entry of the multicast table.
    WriteMgm { index: u32, entry: MgmEntry } -> ()
        = Call::new(Opcode::WriteMgm).on(*index).mailbox(entry);

    /// Asks for a group's bucket, which is the low 16 bits of the answer.
    MgidHash { group: GroupAddress } -> u64 = Call::new(Opcode::MgidHash).mailbox(group);
}

/// Gives the card an SRQ.
pub(crate) struct Sw2HwSrq {
    pub(crate) srqn: u32,
    pub(crate) context: SrqContext,
}

impl Hw2Sw for Hw2SwSrq {}

impl Sw2Hw for Sw2HwSrq {
    type Output = ();
    type Hw2Sw = Hw2SwSrq;

    fn call(&self) -> Call<'_> {
        Call::new(Opcode::Sw2HwSrq)
            .on(self.srqn)
            .mailbox(match &self.context {
                SrqContext::Tavor(context) => context,
                SrqContext::MemFree(context) => context,
            })
    }

    fn release(&self) -> Hw2SwSrq {
        Hw2SwSrq { srqn: self.srqn }
    }
}

/// Reads an SRQ's context. `C` is the family's.
pub(crate) struct QuerySrq<C>(u32, PhantomData<C>);

impl<C> QuerySrq<C> {
    /// Asks about the SRQ numbered `srqn`.
    pub(crate) fn new(srqn: u32) -> Self {
        Self(srqn, PhantomData)
    }
}

impl<C: Layout> Command for QuerySrq<C> {
    type Output = C;

    fn call(&self) -> Call<'_> {
        Call::new(Opcode::QuerySrq).on(self.0)
    }
}

/// Has the firmware write MTT entries, where the host cannot reach the table itself.
pub(crate) struct WriteMtt<'a> {
    address: u64,
    pages: &'a [u64],
}

impl WriteMtt<'_> {
    /// The most pages in one command: a mailbox, less the two entries' worth of header.
    const CAPACITY: usize = MAILBOX_SIZE / MTT_ENTRY_SIZE - 2;

    /// Enters `count` of `pages` from `address` in the card's memory onwards, a mailbox at a time.
    pub(crate) fn send<T: Transport>(
        cmd: &Commands<'_, T>,
        address: u64,
        count: usize,
        pages: &mut dyn Iterator<Item = u64>,
    ) -> Result {
        let mut room = KVec::from_elem(0, count.min(Self::CAPACITY), GFP_KERNEL)?;
        for first in (0..count).step_by(Self::CAPACITY) {
            let batch = &mut room[..Self::CAPACITY.min(count - first)];
            for entry in batch.iter_mut() {
                *entry = pages.next().ok_or(EINVAL)?;
            }
            cmd.run(WriteMtt {
                address: address + (first * MTT_ENTRY_SIZE) as u64,
                pages: batch,
            })?;
        }
        Ok(())
    }
}

impl Command for WriteMtt<'_> {
    type Output = ();

    fn call(&self) -> Call<'_> {
        // The firmware writes pairs. An odd one's partner is the zero that follows it.
        // CAST: A batch is no longer than `CAPACITY`.
        let count = self.pages.len().next_multiple_of(2) as u32;
        Call::new(Opcode::WriteMtt).on(count).mailbox(self)
    }
}

impl Payload for WriteMtt<'_> {
    fn store(&self, mailbox: &[Be32]) -> usize {
        let entries = self.pages.iter().copied().map(mtt_entry);
        store_u64s(
            mailbox,
            Iterator::chain([self.address, 0].into_iter(), entries),
        );
        2 * (2 + self.pages.len())
    }
}

impl fmt::Display for WriteMtt<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_fmt(fmt!("address={:#x} pages={:x?}", self.address, self.pages))
    }
}
