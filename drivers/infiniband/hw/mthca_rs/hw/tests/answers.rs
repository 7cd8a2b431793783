// SPDX-License-Identifier: GPL-2.0

//! What the card writes for the driver.

use super::*;
use crate::sys::random::{
    rounds,
    Random, //
};

/// Decodes random words, and tells whether encoding again gave only bits that were set, and all
/// that mean anything.
fn survives_noise<L: Layout>(random: &mut Random) -> bool {
    let mut noise = L::ZERO.to_words();
    noise.as_mut().fill_with(|| random.u32());
    let decoded = L::from_words(&noise);
    let again = decoded.to_words();
    let mut pairs = again.as_ref().iter().zip(noise.as_ref());
    pairs.all(|(again, noise)| again & !noise == 0) && L::from_words(&again) == decoded
}

#[kunit_tests(mthca_hw_answers)]
mod suite {
    use super::*;
    use crate::hw::{
        context::*,
        eqe::*,
        firmware::*,
        limits::DeviceLimits,
        mgm::MgmEntry,
        qp::*, //
    };

    fn decode(head: u32, subject: u32, detail: u32) -> Eqe {
        Eqe::decode(&cells([head, subject, 0, detail, 0x11, 0x22, 0, 0]))
    }

    #[test]
    fn every_event_type() {
        let qp = |event| {
            Eqe::Event(Event::Qp {
                qpn: 0x10404,
                event,
            })
        };
        let srq = |event| {
            Eqe::Event(Event::Srq {
                srqn: 0x10404,
                event,
            })
        };
        let other = |kind| Eqe::Other { kind, subtype: 7 };
        let cq_error = |overrun| {
            Eqe::Event(Event::CqError {
                cqn: 0x10404,
                overrun,
            })
        };
        let port = |port, active| Eqe::Event(Event::Port { port, active });
        let command = Eqe::Command { token: 0x404 };

        for kind in 0..=u8::MAX {
            let expected = match kind {
                0x00 => Eqe::Completion { cqn: 0x10404 },
                0x01 => qp(QpEvent::PathMigrated),
                0x02 => qp(QpEvent::Established),
                0x03 => qp(QpEvent::SqDrained),
                0x04 => cq_error(true),
                0x05 => qp(QpEvent::Fatal),
                0x07 => qp(QpEvent::MigrationFailed),
                0x08 => Eqe::Event(Event::Fatal),
                0x09 => port(2, false),
                0x0a => command,
                0x0f => Eqe::Overrun,
                0x10 => qp(QpEvent::InvalidRequest),
                0x11 => qp(QpEvent::AccessError),
                0x12 => srq(SrqEvent::Fatal),
                0x13 => qp(QpEvent::LastWqeReached),
                0x14 => srq(SrqEvent::LimitReached),
                _ => other(kind),
            };
            let head = 0xff00_ff07 | (u32::from(kind) << 16);
            assert_eq!(decode(head, 0xff01_0404, 0xe000_ff01), expected);
        }
        assert_eq!(decode(0x4_0000, 0x10404, 2), cq_error(false));
        assert_eq!(decode(0x9_0004, 0, 0x1000_0000), port(1, true));
    }

    #[test]
    fn only_a_command_event_has_a_reply() {
        let reply = |head| Eqe::command(&cells([head, 0x10404, 0, 0x101, 0x11, 0x22, 0, 0]));
        assert_eq!(reply(0xa_0000), Some((0x404, 1, 0x11_0000_0022)));
        assert_eq!(reply(0x9_0000), None);
    }

    #[test]
    fn any_event_stays_in_range() {
        let mut random = Random::new(3);
        for _ in 0..rounds(2000) {
            let mut words = [(); 8].map(|()| random.u32());
            words[0] &= 0xff1f_ffff;
            let entry = cells(words);

            assert_eq!(Eqe::is_ready(&entry), words[7] & 0x80 == 0);
            match Eqe::decode(&entry) {
                Eqe::Completion { cqn } => assert_eq!(Eqe::completion(&entry), Some(cqn)),
                _ => assert_eq!(Eqe::completion(&entry), None),
            }
            match Eqe::decode(&entry) {
                Eqe::Completion { cqn: number }
                | Eqe::Event(Event::CqError { cqn: number, .. })
                | Eqe::Event(Event::Qp { qpn: number, .. })
                | Eqe::Event(Event::Srq { srqn: number, .. }) => assert!(number < 1 << 24),
                Eqe::Event(Event::Port { port, .. }) => assert!(port < 4),
                _ => (),
            }
            Eqe::release(&entry);
            assert!(!Eqe::is_ready(&entry));
        }
    }

    #[test]
    fn firmware_answer() {
        #[rustfmt::skip]
        let firmware = FirmwareInfo::from_words(&sparse(&[
            (0x10, 1), (0x24, 0xf_00d8), (0x2c, 0xdfff_ffff), (0x34, 0x8_2a50), (0x38, 16),
            (0x44, 0x6_1748), (0x4c, 0x7_2000), (0x50, 0x0004_0008), (0x5c, 0x000c_0010), (0x60, 1),
        ]));
        assert!(firmware.command_doorbell);
        assert_eq!(
            (firmware.start_or_clear_interrupt, firmware.end),
            (0xf_00d8, 0xdfff_ffff)
        );
        assert_eq!(
            (firmware.error_buffer, firmware.error_buffer_words),
            (0x8_2a50, 16)
        );
        assert_eq!(
            (firmware.eq_arm, firmware.eq_consumer_index),
            (0x6_1748, 0x7_2000)
        );
        assert_eq!(firmware.command_offsets(), [4, 8, 0, 0, 0, 0, 12, 16]);
        assert_eq!(firmware.doorbell_base, 1 << 32);
    }

    #[test]
    fn limits_answer() {
        #[rustfmt::skip]
        let limits = DeviceLimits::from_words(&sparse(&[
            (0x10, 0x0e0d_0a18), (0x14, 0x600a_0418), (0x18, 0x0011_0717), (0x1c, 0x1316_0306),
            (0x20, 0x1040_0416), (0x28, 0x0007_0005), (0x34, 0x000f_4321), (0x38, 5),
            (0x3c, 0x000f_0006), (0x44, 0x0037_0347), (0x48, 0x2003_000c), (0x50, 0x001e_0200),
            (0x54, 0x001b_01f0), (0x60, 0x0017_010d), (0x64, 0x4017_0000), (0x80, 0x00ff_0100),
            (0x88, 0x0041_0040), (0x8c, 0x0020_0008), (0x90, 0x0008_0040), (0xa0, 1),
        ]));
        let l = &limits;
        assert_eq!(
            (l.log_max_srq_size, l.log_max_qp_size, l.log_max_cq_size),
            (14, 13, 17)
        );
        assert_eq!(
            (l.log_reserved_qps, l.log_reserved_srqs, l.log_reserved_cqs),
            (10, 6, 7)
        );
        assert_eq!((l.log_max_eq_size, l.reserved_eqs), (19, 3));
        assert_eq!((l.log_max_qps, l.log_max_srqs, l.log_max_cqs), (24, 10, 23));
        assert_eq!(
            (l.log_max_mpts, l.log_reserved_mpts, l.log_reserved_mtts),
            (22, 4, 1)
        );
        assert_eq!(
            (l.log_max_initiator_depth, l.log_max_responder_depth),
            (7, 5)
        );
        assert_eq!(
            (l.ack_delay, l.max_mtu, l.max_port_width, l.max_vl, l.ports),
            (15, 4, 3, 2, 1)
        );
        assert_eq!(
            (l.log_max_gids, l.log_max_pkeys, l.static_rates),
            (5, 6, 0xf)
        );
        assert_eq!(
            (l.reserved_uars, l.log_uar_bar_mib, l.log_min_page_size),
            (2, 3, 12)
        );
        assert_eq!((l.max_sge, l.max_descriptor_size), (30, 512));
        assert_eq!(
            (l.max_receive_sge, l.max_receive_descriptor_size),
            (27, 496)
        );
        assert_eq!(
            (l.log_max_qps_per_group, l.reserved_mgms, l.log_max_groups),
            (23, 1, 13)
        );
        assert_eq!(
            (l.reserved_pds, l.log_max_pds, l.max_icm_size),
            (4, 23, 1 << 32)
        );
        assert_eq!(
            (l.qpc_entry_size, l.cqc_entry_size, l.srq_entry_size),
            (256, 64, 32)
        );
        assert_eq!((l.uar_scratch_entry_size, l.mpt_entry_size), (8, 64));
        let f = l.features;
        assert!(f.srq && f.atomics && f.path_migration && f.av_port_check);
        assert!(f.bad_pkey_counter && f.bad_qkey_counter && !f.ip_checksum && !f.raw_multicast);
    }

    #[test]
    fn board_names() {
        let mut adapter = AdapterInfo::from_words(&sparse(&[(0x08, 0xa1), (0x10, 0x3f00_0000)]));
        assert_eq!((adapter.revision, adapter.interrupt_pin), (0xa1, 63));

        adapter.vsd[0xd0..].copy_from_slice(b"0_TM10F30001\0\0\x001");
        assert_eq!(adapter.board_id().as_bytes(), b"MT_03F0110001");

        // One signature is not enough.
        adapter.vsd[..2].copy_from_slice(&[0x05, 0xad]);
        adapter.vsd[0x20..0xd0].fill(b'T');
        assert_eq!(adapter.board_id().as_bytes(), b"MT_03F0110001");
        adapter.vsd[0xde..].copy_from_slice(&[0x05, 0xad]);
        assert_eq!(adapter.board_id().as_bytes(), [b'T'; 63]);
    }

    #[test]
    fn any_answer_decodes() {
        let mut random = Random::new(4);
        for _ in 0..rounds(500) {
            let survives = random.pick::<fn(&mut Random) -> bool>(&[
                survives_noise::<FirmwareInfo>,
                survives_noise::<AttachedMemory>,
                survives_noise::<AdapterInfo>,
                survives_noise::<DeviceLimits>,
                survives_noise::<QpParameters>,
                survives_noise::<CqContext>,
                survives_noise::<EqContext>,
                survives_noise::<TavorSrqContext>,
                survives_noise::<MemFreeSrqContext>,
                survives_noise::<MgmEntry>,
            ]);
            assert!(survives(&mut random));
        }
        for bits in 0..=u8::MAX {
            let state = QpState::from_bits(bits).map(|state| state as u8);
            assert_eq!(state, (bits < 8).then_some(bits));
        }
    }

    #[test]
    fn any_board_has_a_name_that_ends() {
        let mut random = Random::new(5);
        for _ in 0..rounds(100) {
            let adapter = AdapterInfo {
                vsd: random.bytes(),
                ..Default::default()
            };
            let id = adapter.board_id();
            assert!(id.as_bytes().len() < 64 && !id.as_bytes().contains(&0));
        }
    }
}
