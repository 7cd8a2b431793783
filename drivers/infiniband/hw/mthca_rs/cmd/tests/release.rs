// SPDX-License-Identifier: GPL-2.0

//! Releases that the card refuses.

use super::*;

#[kunit_tests(mthca_cmd_release)]
mod suite {
    use super::{
        Step::*,
        *, //
    };
    use crate::hw::eqe::EventMask;

    const BAD_PARAM: u8 = 0x03;
    const BAD_QPEE_STATE: u8 = 0x10;

    #[test]
    fn refused_pages_are_freed_only_once_the_card_is_cut_off() -> Result {
        let (card, commands) = Card::new()?;
        card.script(|script| script.statuses = &[0, BAD_PARAM]);

        drop(commands.map_icm(0x1000, Resource(card.clone()))?);
        assert!(card.saw_apart_from_posting(&[MailboxFreed]));
        assert_eq!(commands.run(RunFw), Ok(()));

        drop(Owned::armed(&commands, UnmapIcmAux, ()));
        drop(commands);
        assert!(card.saw_apart_from_posting(&[CutOff, DelayedWork, MailboxFreed, ResourceFreed]));
        Ok(())
    }

    #[test]
    fn refused_pages_are_freed_when_others_take_their_place() -> Result {
        let (card, commands) = Card::new()?;
        card.script(|script| script.statuses = &[0, BAD_PARAM, 0, BAD_PARAM]);
        drop(commands.map_icm(0x1000, Resource(card.clone()))?);

        let _elsewhere = commands.map_icm(0x2000, Resource(card.clone()))?;
        assert!(card.saw_apart_from_posting(&[MailboxFreed, MailboxFreed]));
        // Only the memory that was never mapped goes.
        assert!(commands.map_icm(0x1000, Resource(card.clone())).is_err());
        assert!(card.saw_apart_from_posting(&[MailboxFreed, ResourceFreed]));
        let _successor = commands.map_icm(0x1000, Resource(card.clone()))?;
        assert!(card.saw_apart_from_posting(&[MailboxFreed, ResourceFreed]));
        Ok(())
    }

    #[test]
    fn card_is_not_closed_around_what_is_set_aside() -> Result {
        let (card, commands) = Card::new()?;
        card.script(|script| script.statuses = &[0, BAD_PARAM]);
        drop(commands.map_icm(0x1000, Resource(card.clone()))?);

        drop(Owned::armed(&commands, CloseHca, Resource(card.clone())));
        assert!(card.saw_apart_from_posting(&[MailboxFreed, CutOff, DelayedWork, ResourceFreed]));
        assert_eq!(card.posted(), 2);
        Ok(())
    }

    #[test]
    fn refusals_that_concern_no_memory_are_passed_over() -> Result {
        let (card, commands) = Card::new()?;
        card.script(|script| script.status = BAD_PARAM);
        let (events, kind) = (EventMask::COMMANDS, SpecialQp::Gsi);

        drop(Owned::route(&commands, MapEq { eqn: 3, events })?);
        drop(Owned::armed(&commands, ClearSpecialQp { kind }, ()));
        assert_eq!((card.failures(), commands.is_dead()), (3, false));
        Ok(())
    }

    #[test]
    fn qp_that_is_not_reset_is_stopped_by_other_means() -> Result {
        const RESET: u32 = 0x21;
        const ERROR: u32 = 0x1e;

        // The answers, and then: is the number free, and is the card dead?
        for (statuses, expected) in [
            (&[0][..], (true, false)),
            (&[BAD_PARAM, BAD_QPEE_STATE], (true, false)),
            (&[BAD_PARAM, 0, 0], (true, false)),
            (&[BAD_PARAM, 0, BAD_PARAM], (false, false)),
            (&[BAD_PARAM, BAD_PARAM], (true, true)),
        ] {
            let (card, commands) = Card::new()?;
            card.script(|script| script.statuses = statuses);

            assert_eq!((commands.reset_qp(5), commands.is_dead()), expected);
            assert_eq!(card.posted(), statuses.len());
            for (index, opcode) in (0..statuses.len()).zip([RESET, ERROR, RESET]) {
                assert_eq!(card.command(index)?[6] & 0xfff, opcode);
            }
        }
        Ok(())
    }
}
