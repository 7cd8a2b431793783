// SPDX-License-Identifier: GPL-2.0

//! A port's GID and P_Key tables.
//!
//! The firmware gives them a block at a time, while `ib_core` reads them an entry at a time, in
//! order. So the last block is kept. It is read again for its first entry, which makes each pass
//! over a table see changes that no MAD announced, such as those of bringing the port up.

use kernel::prelude::*;
use rdma::port::Gid;

use crate::smp::{
    attribute,
    parse,
    Payload,
    PortInfo, //
};

const GUID_SIZE: usize = size_of::<u64>();

/// The block of a table that was read last, and its number.
#[derive(Default)]
struct LastBlock(Option<(u32, Payload)>);

impl LastBlock {
    /// Returns entry `index` of a table whose entries have `N` bytes.
    fn entry<const N: usize>(
        &mut self,
        index: u16,
        read: impl FnOnce(u32) -> Result<Payload>,
    ) -> Result<[u8; N]> {
        let per_block = (size_of::<Payload>() / N) as u16;
        let (number, position) = (u32::from(index / per_block), usize::from(index % per_block));
        let block = match self.0.take() {
            Some((kept, block)) if kept == number && position != 0 => block,
            _ => read(number)?,
        };
        self.0 = Some((number, block));
        Ok(core::array::from_fn(|i| block[position * N + i]))
    }
}

/// What is remembered of one port's tables. The default is nothing.
///
/// Each method takes a function that gets an attribute of the port, given a modifier.
#[derive(Default)]
pub(super) struct Tables {
    prefix: Option<u64>,
    guids: LastBlock,
    pkeys: LastBlock,
}

impl Tables {
    pub(super) fn gid(
        &mut self,
        port: u8,
        index: u16,
        mut get: impl FnMut(u16, u32) -> Result<Payload>,
    ) -> Result<Gid> {
        let prefix = match self.prefix.take() {
            Some(prefix) if index != 0 => prefix,
            _ => parse::<PortInfo>(&get(attribute::PORT_INFO, port.into())?).gid_prefix,
        };
        self.prefix = Some(prefix);
        let guid: [u8; GUID_SIZE] = self
            .guids
            .entry(index, |block| get(attribute::GUID_INFO, block))?;

        let mut gid = Gid::default();
        gid[..GUID_SIZE].copy_from_slice(&prefix.to_be_bytes());
        gid[GUID_SIZE..].copy_from_slice(&guid);
        Ok(gid)
    }

    pub(super) fn pkey(
        &mut self,
        index: u16,
        get: impl FnOnce(u16, u32) -> Result<Payload>,
    ) -> Result<u16> {
        self.pkeys
            .entry(index, |block| get(attribute::PKEY_TABLE, block))
            .map(u16::from_be_bytes)
    }
}

#[cfg(mthca_kunit)]
#[kunit_tests(mthca_port_tables)]
mod tests {
    use super::*;
    use crate::sys::random::{
        rounds,
        Random, //
    };

    /// An agent whose every byte depends on where it is and on `epoch`.
    #[derive(Default)]
    struct Agent {
        epoch: u8,
        queries: u32,
    }

    impl Agent {
        fn byte(&self, attribute: u16, offset: usize) -> u8 {
            (offset as u8).wrapping_add(attribute as u8) ^ self.epoch
        }

        fn get(&mut self, attribute: u16, modifier: u32) -> Result<Payload> {
            self.queries += 1;
            let start = modifier as usize * size_of::<Payload>();
            Ok(core::array::from_fn(|i| self.byte(attribute, start + i)))
        }

        /// The GID of port 1, whose PortInfo this agent starts at offset 64.
        fn gid(&self, index: u16) -> Gid {
            core::array::from_fn(|i| match i.checked_sub(8) {
                None => self.byte(attribute::PORT_INFO, 64 + 8 + i),
                Some(i) => self.byte(attribute::GUID_INFO, usize::from(index) * 8 + i),
            })
        }

        fn pkey(&self, index: u16) -> u16 {
            let byte = |i| self.byte(attribute::PKEY_TABLE, usize::from(index) * 2 + i);
            u16::from_be_bytes([byte(0), byte(1)])
        }
    }

    #[test]
    fn each_pass_takes_seven_queries_and_sees_unannounced_changes() -> Result {
        let (mut tables, mut agent) = (Tables::default(), Agent::default());
        for epoch in 0..3 {
            agent = Agent { epoch, queries: 0 };
            for index in 0..32 {
                let gid = tables.gid(1, index, |a, m| agent.get(a, m))?;
                assert_eq!(gid, agent.gid(index));
            }
            for index in 0..64 {
                let pkey = tables.pkey(index, |a, m| agent.get(a, m))?;
                assert_eq!(pkey, agent.pkey(index));
            }
            assert_eq!(agent.queries, 7);
        }
        // IPoIB reads the first entry alone, again and again.
        for epoch in 3..5 {
            agent.epoch = epoch;
            let pkey = tables.pkey(0, |a, m| agent.get(a, m))?;
            assert_eq!(pkey, agent.pkey(0));
        }
        Ok(())
    }

    #[test]
    fn entries_are_right_in_any_order() -> Result {
        let mut random = Random::new(1);
        let (mut tables, mut agent) = (Tables::default(), Agent::default());
        for _ in 0..rounds(500) {
            let index = random.below(32) as u16;
            let gid = tables.gid(1, index, |a, m| agent.get(a, m))?;
            assert_eq!(gid, agent.gid(index));
            let index = random.below(128) as u16;
            let pkey = tables.pkey(index, |a, m| agent.get(a, m))?;
            assert_eq!(pkey, agent.pkey(index));
        }
        Ok(())
    }

    #[test]
    fn a_failed_query_leaves_nothing_stale() -> Result {
        let (mut tables, mut agent) = (Tables::default(), Agent::default());
        tables.pkey(0, |a, m| agent.get(a, m))?;
        agent.epoch = 1;
        assert_eq!(tables.pkey(0, |_, _| Err(EIO)), Err(EIO));
        let pkey = tables.pkey(1, |a, m| agent.get(a, m))?;
        assert_eq!(pkey, agent.pkey(1));
        Ok(())
    }
}
