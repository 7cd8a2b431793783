// SPDX-License-Identifier: GPL-2.0

//! Refusals, time-outs, and the death of a card.

use super::*;

#[kunit_tests(mthca_cmd_failure)]
mod suite {
    use super::{
        Step::*,
        *, //
    };
    use crate::hw::context::CqContext;
    use kernel::{
        str::CString,
        time::delay::fsleep, //
    };

    fn new_cq() -> Sw2HwCq {
        Sw2HwCq {
            cqn: 0x82,
            context: CqContext {
                log_size: 7,
                lkey: 0x2300,
                ..Default::default()
            },
        }
    }

    #[test]
    fn every_status_has_its_error_number() {
        for code in 1..=u8::MAX {
            let expected = match code {
                0x01 => EIO,
                0x02 => EPERM,
                0x04 => ENXIO,
                0x05 | 0x09 | 0x0a => EBADF,
                0x06 | 0x21 => EBUSY,
                0x07 | 0x08 | 0x40 => ENOMEM,
                0x0b | 0x20 => EFAULT,
                0x22 => EAGAIN,
                0x30 => EBADMSG,
                _ => EINVAL,
            };
            assert_eq!(Status::check(code).map_err(Error::from), Err(expected));
        }
        assert_eq!(Status::check(0), Ok(()));
    }

    #[test]
    fn refusal_is_logged_by_name_and_leaves_the_card_alive() -> Result {
        let (card, commands) = Card::new()?;
        card.script(|script| script.status = 0x03);

        let outcome = Owned::new(&commands, new_cq(), Resource(card.clone()));
        assert_eq!(
            outcome.err(),
            Some(CommandError::Status(Status::BadParameter))
        );
        assert!(card.logged(&[
            (
                Level::Warning,
                c"SW2HW_CQ on CQ 0x82 failed: BAD_PARAM (bad parameter)\n"
            ),
            (
                Level::Debug,
                c"SW2HW_CQ on CQ 0x82 input: log_size=0x7 lkey=0x2300\n"
            ),
        ]));
        assert!(card.saw_apart_from_posting(&[MailboxFreed, ResourceFreed]));
        assert_eq!((card.posted(), card.failures()), (1, 1));
        assert!(!commands.is_dead());
        Ok(())
    }

    #[test]
    fn expected_statuses_are_neither_logged_nor_counted() -> Result {
        let (card, commands) = Card::new()?;
        card.script(|script| script.status = 0x22);
        let outcome = Owned::with_answer(&commands, EnableLam).err();
        assert_eq!(
            outcome,
            Some(CommandError::Status(Status::NoAttachedMemory))
        );
        card.script(|script| script.status = 0x30);
        let outcome = commands.run(MadIfc::local(1, &[0; 256])).err();
        assert_eq!(outcome, Some(CommandError::Status(Status::BadPacket)));

        assert!(card.logged(&[]));
        assert_eq!((card.posted(), card.failures()), (2, 0));
        Ok(())
    }

    #[test]
    fn time_out_cuts_the_card_off_before_its_mailboxes_are_freed() -> Result {
        for events in [false, true] {
            let (card, commands) = Card::new()?;
            let _events = events.then(|| commands.use_events(&firmware(4)));
            card.script(|script| script.hung = !events);

            assert_eq!(
                commands.run(Impatient::new()).err(),
                Some(CommandError::TimedOut)
            );
            assert!(card.saw_apart_from_posting(&[
                CutOff,
                DelayedWork,
                MailboxFreed,
                MailboxFreed
            ]));
            assert_eq!(commands.cause_of_death(), Some(Cause::TimedOut("MAD_IFC")));

            assert!(!commands.complete(card.token(0)?, 0, 0));
            assert_eq!(commands.run(RunFw), Err(CommandError::Dead));
            assert_eq!(commands.run(QueryFw).err(), Some(CommandError::Dead));
            commands.mark_dead(Cause::Fatal);
            assert_eq!(commands.cause_of_death(), Some(Cause::TimedOut("MAD_IFC")));
            assert!(card.saw(&[]));
        }
        Ok(())
    }

    #[test]
    fn time_spent_in_line_is_not_held_against_the_firmware() -> Result {
        struct Slow;

        impl Command for Slow {
            type Output = ();
            /// Longer than one wait, so that what is left of it has to be worked out.
            const TIMEOUT: Delta = Delta::from_nanos(PRESENCE_INTERVAL.as_nanos() * 13 / 10);

            fn call(&self) -> Call<'_> {
                Call::new(Opcode::RunFw)
            }
        }

        let (_card, commands) = Card::new()?;
        let _events = commands.use_events(&firmware(4));
        let posting = commands.posting.lock();
        let caller = Caller::spawn(&commands, Slow)?;
        fsleep(Delta::from_millis(400));
        let released = Instant::<Monotonic>::now();
        drop(posting);

        assert_eq!(caller.join()?, Err(CommandError::TimedOut));
        assert!(released.elapsed() >= Slow::TIMEOUT);
        Ok(())
    }

    #[test]
    fn lost_interrupt_in_the_nop_test_is_survived() -> Result {
        let (card, commands) = Card::new()?;
        let events = commands.use_events(&firmware(4));
        assert_eq!(commands.run(Nop).map_err(Error::from), Err(EBUSY));
        drop(events);
        assert_eq!(commands.run(RunFw), Ok(()));

        let _events = commands.use_events(&firmware(4));
        let caller = Caller::spawn(&commands, RunFw)?;
        let token = card.token(2)?;
        assert!(!commands.complete(card.token(0)?, 1, 0));
        assert!(commands.complete(token, 0, 0));
        assert_eq!(caller.join()?, Ok(()));
        assert!(card.saw_apart_from_posting(&[]));
        Ok(())
    }

    #[test]
    fn busy_register_is_never_written() -> Result {
        let (card, commands) = Card::new()?;
        let _events = commands.use_events(&firmware(4));
        card.script(|script| script.hung = true);
        let first = Caller::spawn(&commands, RunFw)?;
        card.command(0)?;
        assert!(card.saw_apart_from_posting(&[]));

        assert_eq!(commands.run(RunFw), Err(CommandError::Busy));
        assert!(card.saw(&[]));
        assert!(commands.complete(card.token(0)?, 0, 0));
        assert_eq!(first.join()?, Ok(()));
        Ok(())
    }

    #[test]
    fn card_that_never_takes_an_owed_command_is_given_up() -> Result {
        struct Stop;

        impl Command for Stop {
            type Output = ();
            const TIMEOUT: Delta = Delta::from_millis(20);

            fn call(&self) -> Call<'_> {
                Call::new(Opcode::ToError)
            }
        }

        let (card, commands) = Card::new()?;
        let _events = commands.use_events(&firmware(4));
        card.script(|script| script.hung = true);
        let first = Caller::spawn(&commands, RunFw)?;
        card.command(0)?;
        assert!(card.saw_apart_from_posting(&[]));

        assert_eq!(commands.run(Stop), Err(CommandError::TimedOut));
        assert_eq!(first.join()?, Err(CommandError::Dead));
        assert!(card.saw(&[CutOff, DelayedWork]));
        Ok(())
    }

    #[test]
    fn failed_read_of_the_register_is_repeated() -> Result {
        let (card, commands) = Card::new()?;
        card.script(|script| script.failed_reads = 1);
        assert_eq!(commands.run(RunFw), Ok(()));
        assert!(card.saw_apart_from_posting(&[]));
        Ok(())
    }

    #[test]
    fn card_that_has_left_the_bus_is_given_up() -> Result {
        let (card, commands) = Card::new()?;
        card.script(|script| script.gone = true);
        assert_eq!(commands.run(RunFw), Err(CommandError::Dead));
        assert_eq!(commands.cause_of_death(), Some(Cause::Gone));
        assert!(card.saw(&[CutOff, DelayedWork]));

        // With a command in flight, long before its minute is up.
        let (card, commands) = Card::new()?;
        let _events = commands.use_events(&firmware(4));
        let caller = Caller::spawn(&commands, RunFw)?;
        card.command(0)?;
        card.script(|script| script.gone = true);
        assert_eq!(caller.join()?, Err(CommandError::Dead));
        assert_eq!(commands.cause_of_death(), Some(Cause::Gone));
        Ok(())
    }

    #[test]
    fn death_wakes_those_in_flight_and_those_in_line() -> Result {
        let (card, commands) = Card::new()?;
        let _events = commands.use_events(&firmware(1));
        let callers = [(); 5].map(|()| Caller::spawn(&commands, RunFw));
        card.command(1)?;

        commands.mark_dead(Cause::Fatal);
        for caller in callers {
            assert_eq!(caller?.join()?, Err(CommandError::Dead));
        }
        assert_eq!(card.posted(), 2);
        assert!(card.logged(&[]));
        Ok(())
    }

    #[test]
    fn guard_takes_the_object_back_without_allocating() -> Result {
        let (card, commands) = Card::new()?;
        let cq = Owned::new(&commands, new_cq(), Resource(card.clone()))?;
        assert!(card.saw_apart_from_posting(&[MailboxFreed]));
        card.script(|script| script.no_memory = true);
        assert_eq!(commands.run(QueryFw).err(), Some(CommandError::NoMemory));

        drop(cq);
        assert!(card.saw(&[
            Hcr(0, 0),
            Hcr(1, 0),
            Hcr(2, 0x82),
            Hcr(3, (SINK >> 32) as u32),
            Hcr(4, SINK as u32),
            Hcr(5, 0xffff_0000),
            Barrier,
            Hcr(6, 0x0080_0017),
            ResourceFreed,
        ]));
        Ok(())
    }

    #[test]
    fn card_that_does_not_let_go_is_cut_off_first() -> Result {
        let (card, commands) = Card::new()?;
        card.script(|script| script.status = 0x06);

        drop(Owned::armed(
            &commands,
            Hw2SwCq { cqn: 5 },
            Resource(card.clone()),
        ));
        assert!(card.saw_apart_from_posting(&[CutOff, DelayedWork, ResourceFreed]));
        assert_eq!(
            commands.cause_of_death(),
            Some(Cause::NotReleased("HW2SW_CQ"))
        );
        Ok(())
    }

    #[test]
    fn history_keeps_the_last_commands_in_order() -> Result {
        let (card, commands) = Card::new()?;
        card.script(|script| (script.successes, script.status) = (19, 0x0a));
        for index in 0..20 {
            assert_eq!(commands.run(Hw2SwMpt { index }).is_ok(), index < 19);
        }

        let text = CString::try_from_fmt(fmt!("{}", commands.history()))?;
        let mut lines = text.to_str()?.lines();
        assert_eq!(lines.clone().count(), 16);
        let (first, last) = (lines.next().ok_or(EINVAL)?, lines.last().ok_or(EINVAL)?);
        assert!(first.starts_with("HW2SW_MPT on MPT entry 0x4: done in "));
        assert!(last.starts_with("HW2SW_MPT on MPT entry 0x13: BAD_INDEX "));
        Ok(())
    }
}
