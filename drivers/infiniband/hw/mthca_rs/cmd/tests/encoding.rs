// SPDX-License-Identifier: GPL-2.0

//! What the commands with more than a number and a layout say to the card.

use super::*;
use crate::sys::dma::{
    DmaMemory,
    DmaRange, //
};

/// Memory given by its bus addresses and sizes.
struct Ranges(&'static [(u64, usize)]);

impl DmaMemory for Ranges {
    fn ranges(&self) -> impl Iterator<Item = DmaRange> {
        let ranges = self.0.iter();
        ranges.map(|&(address, size)| DmaRange::fake(address, size))
    }
}

/// Returns the input modifier, the variant and the opcode of the command numbered `index`.
fn header(card: &Card, index: usize) -> Result<(u32, u32, u32)> {
    let [_, _, modifier, _, _, _, control] = card.command(index)?;
    Ok((modifier, (control >> 12) & 0xf, control & 0xfff))
}

#[kunit_tests(mthca_cmd_encoding)]
mod suite {
    use super::*;
    use crate::hw::{
        eqe::EventMask,
        mad::MadOrigin,
        qp::{
            QpParameters,
            QpState::*, //
        }, //
    };

    #[test]
    fn output_mailbox_is_decoded() -> Result {
        let (card, commands) = Card::new()?;
        card.script(|script| script.answer = [0x0504_0001, 0x0320_0002, 0, 0xffff_ff04]);

        let firmware = commands.run(QueryFw)?;
        assert_eq!(firmware.version().packed(), 0x0001_0002_0320);
        assert_eq!((firmware.pages, firmware.log_max_commands), (1284, 4));
        Ok(())
    }

    #[test]
    fn memory_is_mapped_in_aligned_blocks() -> Result {
        let (card, commands) = Card::new()?;
        let memory = Ranges(&[(0x3_0004_0000, 0x4_0000), (0x6000, 0x4000)]);

        drop(commands.map_icm(0x1_0000_0000, memory)?);
        assert_eq!(header(&card, 0)?, (3, 0, 0xffa));
        assert_eq!(card.input(0, 0x00)?, [1, 0, 3, 0x4_0006]);
        assert_eq!(card.input(0, 0x10)?, [1, 0x4_0000, 0, 0x6001]);
        assert_eq!(card.input(0, 0x20)?, [1, 0x4_2000, 0, 0x8001]);
        assert_eq!(header(&card, 1)?, (68, 0, 0xff9));
        assert_eq!(card.command(1)?[..2], [1, 0]);

        drop(commands.map_firmware_area(Ranges(&[(0x1000, 0x2000)]))?);
        assert_eq!(card.input(2, 0)?, [0, 0, 0, 0x1000, 0, 0, 0, 0x2000]);
        assert_eq!(
            (header(&card, 2)?, header(&card, 3)?),
            ((2, 0, 0xfff), (0, 0, 0xffe))
        );

        assert_eq!(
            commands.map_icm(0, Ranges(&[(0x800, 0x1000)])).err(),
            Some(EINVAL)
        );
        assert_eq!(card.posted(), 4);
        Ok(())
    }

    #[test]
    fn failed_mapping_takes_back_what_was_mapped() -> Result {
        let (card, commands) = Card::new()?;
        card.script(|script| (script.successes, script.status) = (1, 0x08));

        let memory = Ranges(&[(0x1000, 300 * 0x1000)]);
        assert_eq!(commands.map_icm(0x40_0000, memory).err(), Some(ENOMEM));
        assert_eq!(
            (header(&card, 0)?, header(&card, 1)?),
            ((256, 0, 0xffa), (44, 0, 0xffa))
        );
        assert_eq!(card.input(1, 0)?, [0, 0x50_0000, 0, 0x10_1000]);
        assert_eq!(header(&card, 2)?, (256, 0, 0xff9));
        // This card refuses that too.
        assert_eq!(
            commands.cause_of_death(),
            Some(Cause::NotReleased("UNMAP_ICM"))
        );
        Ok(())
    }

    #[test]
    fn mtt_entries_go_in_even_batches() -> Result {
        let (card, commands) = Card::new()?;
        let mut pages = core::iter::repeat(0x7_0000_5000);
        WriteMtt::send(&commands, 0xd800_0040, 511, &mut pages)?;

        assert_eq!(
            (header(&card, 0)?, header(&card, 1)?),
            ((510, 0, 0x11), (2, 0, 0x11))
        );
        assert_eq!(card.input(0, 0xff8)?, [7, 0x5001]);
        assert_eq!(card.input(1, 0)?, [0, 0xd800_1030, 0, 0, 7, 0x5001, 0, 0]);
        Ok(())
    }

    #[test]
    fn every_transition_has_its_opcode() -> Result {
        let (card, commands) = Card::new()?;
        let parameters = QpParameters::default();
        let transitions = [
            (Reset, Init, 0x19),
            (Init, Init, 0x2d),
            (Init, Rtr, 0x1a),
            (Rtr, Rts, 0x1b),
            (Rts, Rts, 0x1c),
            (SqError, Rts, 0x1d),
            (Rts, Error, 0x1e),
            (Rts, SqDrained, 0x1f),
            (SqDrained, SqDrained, 0x38),
            (SqDrained, Rts, 0x20),
        ];
        for (index, (from, to, opcode)) in transitions.into_iter().enumerate() {
            commands.run(ModifyQp::new(0x404, from, to, &parameters, true).ok_or(EINVAL)?)?;
            let modifier = if opcode == 0x1f { 0x8000_0404 } else { 0x404 };
            assert_eq!(header(&card, index)?, (modifier, 0, opcode));
        }
        commands.run(ResetQp { qpn: 0x404 })?;
        assert_eq!(header(&card, transitions.len())?, (0x404, 2, 0x21));
        assert!(ModifyQp::new(0x404, Reset, Rts, &parameters, false).is_none());
        Ok(())
    }

    #[test]
    fn events_are_mapped_and_unmapped() -> Result {
        let (card, commands) = Card::new()?;
        let events = EventMask::asynchronous(true);

        drop(Owned::new(&commands, MapEq { eqn: 2, events }, ())?);
        assert_eq!(card.command(0)?[..3], [0, 0x1f_43fe, 2]);
        assert_eq!(card.command(1)?[..3], [0, 0x1f_43fe, 0x8000_0002]);
        assert_eq!(EventMask::asynchronous(false).bits(), 0x3_43fe);
        assert_eq!(EventMask::COMMANDS.bits(), 0x400);
        Ok(())
    }

    #[test]
    fn received_mad_carries_its_origin() -> Result {
        let (card, commands) = Card::new()?;
        let mut mad = MadIfc::local(2, &core::array::from_fn(|i| i as u8));
        commands.run(&mad)?;
        assert_eq!(header(&card, 0)?, (2, 3, 0x24));

        let origin = MadOrigin {
            qpn: 1,
            source_qpn: 0x48,
            sl: 5,
            has_grh: true,
            path_bits: 3,
            slid: 0xc001,
            pkey_index: 9,
            grh: [0x60; 40],
        };
        mad.received(origin, true, false);
        commands.run(&mad)?;
        assert_eq!(header(&card, 1)?, (0xc001_0002, 6, 0x24));
        assert_eq!(
            card.input(1, 0xfc)?,
            [0xfcfd_feff, 1, 0, 0x48, 0x5083_c001, 9]
        );
        assert_eq!(card.input(1, 0x13c)?, [0, 0x6060_6060]);
        assert_eq!(card.input(1, 0x164)?, [0x6060_6060, 0]);
        Ok(())
    }
}
