// SPDX-License-Identifier: GPL-2.0

//! The order of writes and barriers, and tokens.

use super::*;

#[kunit_tests(mthca_cmd_posting)]
mod suite {
    use super::{
        Step::*,
        *, //
    };
    use crate::{
        cmd::transport::doorbell_place,
        sys::random::{
            rounds,
            Random, //
        }, //
    };

    const ICM_SIZE: SetIcmSize = SetIcmSize {
        bytes: 0x1122_3344_5566_7788,
    };

    #[test]
    fn polled_command_has_one_barrier_before_go() -> Result {
        let (card, commands) = Card::new()?;
        // A polled command never takes the doorbell.
        card.script(|script| script.doorbell = true);
        card.script(|script| script.immediate = 0x0102_0304_0506_0708);

        assert_eq!(commands.run(ICM_SIZE), Ok(0x0102_0304_0506_0708));
        assert!(card.saw(&[
            Hcr(0, 0x1122_3344),
            Hcr(1, 0x5566_7788),
            Hcr(2, 0),
            Hcr(3, 0),
            Hcr(4, 0),
            Hcr(5, 0xffff_0000),
            Barrier,
            Hcr(6, 0x0080_0ffd),
        ]));
        Ok(())
    }

    #[test]
    fn event_command_has_one_barrier_before_go() -> Result {
        let (card, commands) = Card::new()?;
        let _events = commands.use_events(&firmware(4));

        let caller = Caller::spawn(&commands, ICM_SIZE)?;
        let token = card.token(0)?;
        assert!(commands.complete(token, 0, 77));
        assert_eq!(caller.join()?, Ok(77));
        assert!(card.saw(&[
            Hcr(0, 0x1122_3344),
            Hcr(1, 0x5566_7788),
            Hcr(2, 0),
            Hcr(3, 0),
            Hcr(4, 0),
            Hcr(5, u32::from(token) << 16),
            Barrier,
            Hcr(6, 0x00c0_0ffd),
        ]));
        Ok(())
    }

    #[test]
    fn doorbell_has_a_barrier_after_each_word() -> Result {
        let (card, commands) = Card::new()?;
        let _events = commands.use_events(&firmware(4));
        card.script(|script| script.doorbell = true);

        let caller = Caller::spawn(&commands, Hw2SwMpt { index: 0x1234 })?;
        let token = card.token(0)?;
        assert!(commands.complete(token, 0, 0));
        assert_eq!(caller.join()?, Ok(()));
        assert!(card.saw(&[
            Doorbell(0, 0),
            Barrier,
            Doorbell(1, 0),
            Barrier,
            Doorbell(2, 0x1234),
            Barrier,
            Doorbell(3, 0),
            Barrier,
            Doorbell(4, 0),
            Barrier,
            Doorbell(5, u32::from(token) << 16),
            Barrier,
            Doorbell(6, 0x00c0_100f),
            Barrier,
            Doorbell(7, 0),
            Barrier,
        ]));
        Ok(())
    }

    #[test]
    fn commands_in_flight_end_in_any_order() -> Result {
        let (card, commands) = Card::new()?;
        let _events = commands.use_events(&firmware(3));
        let mut callers = KVec::new();
        for bytes in 0..8 {
            callers.push(Caller::spawn(&commands, SetIcmSize { bytes })?, GFP_KERNEL)?;
        }

        for index in (0..8).rev() {
            let bytes = card.command(index)?[1];
            assert!(commands.complete(card.token(index)?, 0, u64::from(bytes) + 100));
        }
        for (caller, expected) in callers.iter().zip(100..) {
            assert_eq!(caller.join()?, Ok(expected));
        }
        Ok(())
    }

    #[test]
    fn firmware_limit_holds_the_next_command_back() -> Result {
        let (card, commands) = Card::new()?;
        let _events = commands.use_events(&firmware(1));
        let callers = [(); 3].map(|()| Caller::spawn(&commands, RunFw));

        card.command(1)?;
        kernel::time::delay::fsleep(Delta::from_millis(50));
        assert_eq!(card.posted(), 2);
        for index in 0..3 {
            assert!(commands.complete(card.token(index)?, 0, 0));
        }
        for caller in callers {
            assert_eq!(caller?.join()?, Ok(()));
        }
        Ok(())
    }

    #[test]
    fn stale_and_unknown_tokens_are_ignored() -> Result {
        let (card, commands) = Card::new()?;
        // More than the driver has room for.
        let _events = commands.use_events(&firmware(u8::MAX));

        let first = Caller::spawn(&commands, ICM_SIZE)?;
        let stale = card.token(0)?;
        assert!(commands.complete(stale, 0, 1));
        assert!(!commands.complete(stale, 0, 2));
        assert_eq!(first.join()?, Ok(1));

        let second = Caller::spawn(&commands, ICM_SIZE)?;
        let token = card.token(1)?;
        assert!(token != stale);
        let mut others = (0..=u16::MAX).filter(|&other| other != token);
        assert!(others.all(|other| !commands.complete(other, 1, 3)));
        assert!(commands.complete(token, 0, 4));
        assert_eq!(second.join()?, Ok(4));
        Ok(())
    }

    #[test]
    fn any_doorbell_is_used_only_within_one_page() {
        const BAR: u64 = 8 << 20;
        const PAGE: u64 = kernel::page::PAGE_SIZE as u64;
        let place = |doorbell_base, offsets| {
            let firmware = FirmwareInfo {
                doorbell_base,
                doorbell_offsets: [offsets; 4],
                ..Default::default()
            };
            doorbell_place(&firmware, BAR)
        };
        assert_eq!(place(0xd000_0000 + PAGE, 0x000c_000c), Some((PAGE, 16)));
        assert_eq!(place(PAGE - 16, 0x0000_000c), Some((PAGE - 16, 16)));
        assert_eq!(place(PAGE - 12, 0x0000_000c), None);
        assert_eq!(place(0, 0x0002_000c), None);

        let mut random = Random::new(1);
        for _ in 0..rounds(1000) {
            if let Some((start, size)) = place(random.u64(), random.u32() & 0x0fff_0fff) {
                assert!(start % 4 == 0 && start < BAR);
                assert_eq!(start / PAGE, (start + size as u64 - 1) / PAGE);
            }
        }
    }
}
