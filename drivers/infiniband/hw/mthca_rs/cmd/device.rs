// SPDX-License-Identifier: GPL-2.0

//! Commands about the whole card and its ports.

use kernel::time::Delta;

use super::{
    call::{
        commands,
        Call,
        Command,
        Hw2Sw, //
    },
    error::Status,
    opcode::Opcode, //
};
use crate::hw::{
    firmware::{
        AdapterInfo,
        AttachedMemory,
        FirmwareInfo, //
    },
    limits::DeviceLimits,
    mad::{
        MadOrigin,
        MadRequest,
        MadResponse, //
    },
    setup::{
        HcaSetup,
        PortChange,
        PortSetup, //
    },
};

commands! {
    /// Tavor: starts the firmware and tests the card's memory.
    SysEn -> u64 = Call::new(Opcode::SysEn), until SysDis;

    /// Tavor: stops the firmware.
    SysDis -> () = Call::new(Opcode::SysDis);

    /// Mem-free: starts the memory on the card, or fails with [`Status::NoAttachedMemory`].
    EnableLam -> AttachedMemory
        = Call::new(Opcode::EnableLam).expecting(Status::NoAttachedMemory), until DisableLam;

    /// Mem-free: stops the memory on the card. The reference has an opcode for this, but the one
    /// that cards have been sent for twenty years is that of SYS_DIS.
    DisableLam -> () = Call::new(Opcode::SysDis);

    /// Mem-free: starts the firmware in the memory that MAP_FA gave it.
    RunFw -> () = Call::new(Opcode::RunFw);

    /// Asks for the firmware's version, needs and registers.
    QueryFw -> FirmwareInfo = Call::new(Opcode::QueryFw);

    /// Tavor: asks where the card's memory is.
    QueryDdr -> AttachedMemory = Call::new(Opcode::QueryDdr);

    /// Asks what the card can do.
    QueryDevLim -> DeviceLimits = Call::new(Opcode::QueryDevLim);

    /// Asks about the board.
    QueryAdapter -> AdapterInfo = Call::new(Opcode::QueryAdapter);

    /// Mem-free: sets the size of context memory. Answers with the ICM pages of auxiliary memory
    /// that the firmware needs to manage it.
    SetIcmSize { bytes: u64 } -> u64 = Call::new(Opcode::SetIcmSize).immediate(*bytes);

    /// Lays out the card's tables and opens it for work.
    InitHca { setup: HcaSetup } -> () = Call::new(Opcode::InitHca).mailbox(setup), until CloseHca;

    /// Closes the card.
    CloseHca -> () = Call::new(Opcode::CloseHca);

    /// Brings a port's link up.
    InitIb { port: u8, setup: PortSetup } -> ()
        = Call::new(Opcode::InitIb).on(*port).mailbox(setup);

    /// Takes a port's link down.
    CloseIb { port: u8 } -> () = Call::new(Opcode::CloseIb).on(*port);

    /// Changes a port's capability mask.
    SetIb { port: u8, change: PortChange } -> ()
        = Call::new(Opcode::SetIb).on(*port).mailbox(change);
}

commands! {
    /// Stops the firmware and takes its memory back.
    UnmapFa -> () = Call::new(Opcode::UnmapFa);

    /// Takes the auxiliary memory back.
    UnmapIcmAux -> () = Call::new(Opcode::UnmapIcmAux);

    /// Takes back the memory behind some ICM pages.
    UnmapIcm { address: u64, pages: u32 } -> ()
        = Call::new(Opcode::UnmapIcm).on(*pages).immediate(*address);
}

impl Hw2Sw for UnmapFa {}
impl Hw2Sw for UnmapIcmAux {}
impl Hw2Sw for UnmapIcm {}

/// Does nothing but end, which shows that interrupts arrive. Its time-out leaves the card alive.
pub(crate) struct Nop;

impl Command for Nop {
    type Output = ();
    const TIMEOUT: Delta = Delta::from_millis(100);

    fn call(&self) -> Call<'_> {
        /// The delay that stands for none.
        const AT_ONCE: u32 = 0x1f;
        Call::new(Opcode::Nop).on(AT_ONCE)
    }
}

/// Passes a management datagram to the firmware's agents. [`Status::BadPacket`] means that none of
/// them takes it.
pub(crate) struct MadIfc {
    port: u8,
    variant: u8,
    request: MadRequest,
}

impl MadIfc {
    const IGNORE_MKEY: u8 = 1 << 0;
    const IGNORE_BKEY: u8 = 1 << 1;
    const HAS_ORIGIN: u8 = 1 << 2;
    const SOURCE_LID_SHIFT: u32 = 16;

    /// Makes a request of the host's own. Keys are not checked, as there is nobody to name in a
    /// trap.
    pub(crate) fn local(port: u8, mad: &[u8; 256]) -> Self {
        Self {
            port,
            variant: Self::IGNORE_MKEY | Self::IGNORE_BKEY,
            request: MadRequest {
                mad: *mad,
                origin: MadOrigin::default(),
            },
        }
    }

    /// Adds where the datagram came from, and whether its M_Key and its B_Key are to be checked.
    pub(crate) fn received(&mut self, origin: MadOrigin, check_mkey: bool, check_bkey: bool) {
        self.request.origin = origin;
        self.variant = Self::HAS_ORIGIN;
        if !check_mkey {
            self.variant |= Self::IGNORE_MKEY;
        }
        if !check_bkey {
            self.variant |= Self::IGNORE_BKEY;
        }
    }
}

impl Command for MadIfc {
    type Output = MadResponse;

    fn call(&self) -> Call<'_> {
        let source = u32::from(self.request.origin.slid) << Self::SOURCE_LID_SHIFT;
        Call::new(Opcode::MadIfc)
            .variant(self.variant)
            .on(source | u32::from(self.port))
            .mailbox(&self.request)
            .expecting(Status::BadPacket)
    }
}
