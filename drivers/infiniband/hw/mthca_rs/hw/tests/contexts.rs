// SPDX-License-Identifier: GPL-2.0

//! What the driver writes for the card.

use super::*;

#[kunit_tests(mthca_hw_contexts)]
mod suite {
    use super::*;
    use crate::hw::{
        av::AddressVector,
        context::*,
        mgm::MgmEntry,
        mpt::MptEntry,
        qp::*,
        setup::*, //
    };
    use kernel::str::CString;

    const GID: [u8; 16] = 0xfe80_0000_0000_0001_0002_c902_0000_1235_u128.to_be_bytes();

    #[test]
    fn real_cq_contexts_are_decoded_and_printed() -> Result {
        // Read from two Arbels in Tavor mode, of which the first had overrun.
        #[rustfmt::skip]
        let overrun = CqContext::load(&cells([
            0x90040000, 0x00000000, 0x00000000, 0xe8000001, 0x00000002, 0x00000001, 0x02000000,
            0x00000023, 0x0000007d, 0x7fffffff, 0x00000080, 0x0000007f, 0xf8000082, 0x002483b4,
            0x00000001, 0x00000000,
        ]));
        #[rustfmt::skip]
        let peer = CqContext::load(&cells([
            0x00040100, 0x00000000, 0x00000000, 0xe8000001, 0x00000002, 0x00000001, 0x02000000,
            0x00000023, 0x00000080, 0x00000080, 0x000000a7, 0x00000081, 0xf8000082, 0x002483b4,
            0x00000001, 0x00000000,
        ]));

        assert_eq!(
            CString::try_from_fmt(fmt!("{:#}", overrun))?.to_str()?,
            "status=0x9 translated=1 ignore_overrun=0 state=0x0 log_size=0x8 uar=0x1 \
             error_eqn=0x2 completion_eqn=0x1 pd=0x0 lkey=0x23 last_notified_index=0x7d \
             solicited_index=0x7fffffff consumer_index=0x80 producer_index=0x7f cqn=0x82 \
             consumer_db_index=0x2483b4 arm_db_index=0x1"
        );
        assert_eq!((peer.status, peer.state, peer.cqn), (0, 1, 0x82));
        assert_eq!((peer.consumer_index, peer.producer_index), (0xa7, 0x81));
        let words = |context: CqContext| (context.status_name(), context.state_name());
        assert_eq!(words(overrun), (c"overrun", c"disarmed"));
        assert_eq!(words(peer), (c"ok", c"armed"));
        let name = |state| CqContext { state, ..peer }.state_name();
        assert_eq!([9, 6, 4].map(name), [c"armed", c"solicited", c"solicited"]);
        assert_eq!([10, 2].map(name), [c"fired", c"unknown"]);
        let name = |status| CqContext { status, ..peer }.status_name();
        assert_eq!([10, 1].map(name), [c"write-failed", c"unknown"]);
        Ok(())
    }

    #[test]
    fn memory_is_big_endian() {
        let memory = cells([0; 16]);
        let ring = CqResize {
            log_size: 9,
            lkey: 0x0102_0304,
        };
        ring.store(&memory);
        assert_eq!((memory[3].get(), memory[7].get()), (9 << 24, 0x0102_0304));

        let pair = crate::sys::dma::Be64::default();
        pair.set(0x0102_0304_0506_0708);
        assert_eq!(pair.halves()[0].get(), 0x0102_0304);
    }

    #[test]
    fn qp_context() {
        let mut parameters = QpParameters::default();
        let options = &mut parameters.options;
        (
            options.sched_queue,
            options.primary_path,
            options.remote_read,
        ) = (true, true, true);
        let qp = &mut parameters.context;
        (qp.state, qp.service) = (QpState::Rts as u8, Service::Mlx as u8);
        (qp.migration, qp.descriptor_events) = (Migration::Migrated as u8, true);
        (qp.tavor_sched_queue, qp.memfree_sched_queue) = (2, 1);
        (qp.mtu, qp.log_max_message) = (4, 31);
        (
            qp.log_rq_size,
            qp.log_rq_stride,
            qp.log_sq_size,
            qp.log_sq_stride,
        ) = (9, 2, 7, 4);
        (qp.uar, qp.qpn, qp.remote_qpn, qp.pd, qp.wqe_lkey) = (2, 0x1_0404, 0x405, 5, 0x1100);
        (
            qp.ack_request_frequency,
            qp.flight_limit,
            qp.log_initiator_depth,
        ) = (10, 9, 2);
        (
            qp.retry_count,
            qp.send_write,
            qp.send_atomic,
            qp.signal_all_sends,
        ) = (7, true, true, true);
        (qp.send_psn, qp.send_cqn, qp.send_wqe_base, qp.send_db_index) = (0xabc, 0x80, 0x8000, 3);
        (qp.log_responder_depth, qp.remote_read, qp.invalid_credits) = (3, true, true);
        (qp.signal_all_receives, qp.min_rnr_timer, qp.receive_psn) = (true, 12, 0xdef);
        (qp.rdb_address, qp.receive_cqn, qp.receive_db_index) = (0x1000_0080, 0x81, 0x7ffe);
        (qp.qkey, qp.use_srq, qp.srqn) = (0x8001_0000, true, 0x40);
        qp.alternate.port = 1;
        qp.primary = QpPath {
            port: 2,
            pkey_index: 3,
            rnr_retry: 7,
            grh: true,
            path_bits: 1,
            dlid: 0x1234,
            ack_timeout: 14,
            gid_index: 5,
            static_rate: 3,
            hop_limit: 64,
            sl: 6,
            traffic_class: 0x78,
            flow_label: 0x9abcd,
            dgid: GID,
        };

        #[rustfmt::skip]
        let expected = sparse(&[
            (0x00, 0x0001_0082), (0x08, 0x3007_1900), (0x0c, 2), (0x10, 0x9f4a_3c01), (0x14, 2),
            (0x18, 0x1_0404), (0x1c, 0x405), (0x28, 0x0200_0003), (0x2c, 0xe081_1234),
            (0x30, 0x7005_0340), (0x34, 0x6789_abcd), (0x38, 0xfe80_0000), (0x3c, 1),
            (0x40, 0x0002_c902), (0x44, 0x1235), (0x48, 0x0100_0000), (0x6c, 5), (0x74, 0x1100),
            (0x78, 0xa947_6008), (0x80, 0xabc), (0x84, 0x80), (0x88, 0x8000), (0x8c, 3),
            (0x98, 0x0060_8018), (0x9c, 0x0c00_0def), (0xa0, 0x1000_0080), (0xa4, 0x81),
            (0xac, 0x7ffe), (0xb0, 0x8001_0000), (0xb4, 0x0100_0040),
        ]);
        assert_eq!(parameters.to_words(), expected);
        assert!(QpParameters::from_words(&expected) == parameters);
    }

    #[test]
    fn oversized_values_do_not_spill() {
        let mut qp = QpContext::default();
        (qp.retry_count, qp.primary.flow_label) = (u8::MAX, u32::MAX);
        assert_eq!(qp.to_words(), sparse(&[(0x2c, 0xf_ffff), (0x70, 0x7_0000)]));
    }

    #[test]
    fn srq_and_eq_contexts() {
        let tavor = TavorSrqContext {
            descriptor_size: 32,
            pd: 5,
            lkey: 0x77,
            uar: 2,
            limit: 10,
            wqe_count: 11,
        };
        assert_eq!(tavor.to_words(), [0, 0x20, 5, 0x77, 2, 0x000a_000b, 0, 0]);

        let memfree = MemFreeSrqContext {
            log_size: 8,
            srqn: 0x40,
            lkey: 0x7700,
            db_index: 0x7fff,
            log_stride: 5,
            uar: 2,
            eqn: 1,
            pd: 5,
            limit: 10,
            wqe_count: 11,
        };
        let words = memfree.to_words();
        assert_eq!(words[..4], [0x0800_0040, 0x7700, 0x7fff, 0xa000_0002]);
        assert_eq!(words[4..], [0, 0, 0x0100_0005, 0x000a_000b, 0, 0, 0, 0]);

        let mut eq = EqContext::default();
        (eq.hardware_owned, eq.translated, eq.memfree, eq.armed) = (true, true, true, true);
        (eq.log_size, eq.uar, eq.tavor_pd, eq.memfree_pd, eq.lkey) = (17, 2, 3, 4, 0x1200);
        eq.interrupt = EqContext::FIRST_MSI_X + 2;
        assert_eq!(
            eq.to_words()[..8],
            [0x0104_0900, 0, 0, 0x1100_0002, 3, 130, 4, 0x1200]
        );
    }

    #[test]
    fn region_group_and_address_vector() {
        let mut mpt = MptEntry::default();
        (mpt.status, mpt.memory_cycles, mpt.region) = (MptEntry::SOFTWARE_OWNED, true, true);
        (mpt.local_read, mpt.remote_read, mpt.atomic) = (true, true, true);
        (mpt.log_page_size, mpt.key, mpt.pd) = (2, 0x0102_0011, 5);
        (mpt.start, mpt.length, mpt.mtt_address) = (0x7f00_0000_1000, 1 << 33, 0x1_0000_0040);
        let words = mpt.to_words();
        assert_eq!(
            words[..8],
            [0xf002_5500, 2, 0x0102_0011, 5, 0x7f00, 0x1000, 2, 0]
        );
        assert_eq!(words[8..], [0, 0, 0, 1, 0x40, 0, 0, 0]);

        let mut mgm = MgmEntry::default();
        (mgm.next, mgm.gid[0], mgm.members[0], mgm.members[55]) = (0x1001, 0xff, 7, 8);
        let expected = sparse(&[(0, 0x4_0040), (0x10, 0xff00_0000), (0x20, 7), (0xfc, 8)]);
        assert_eq!(mgm.to_words(), expected);

        let av = AddressVector {
            port: 2,
            pd: 5,
            grh: true,
            path_bits: 1,
            dlid: 0xc001,
            gid_index: 33,
            log_max_message: AddressVector::MESSAGE_2048,
            static_rate: 1,
            hop_limit: 9,
            sl: 6,
            traffic_class: 0x78,
            flow_label: 0x9abcd,
            dgid: AddressVector::NO_GID,
        };
        let expected = [
            0x0200_0005,
            0x0081_c001,
            0x0021_3109,
            0x6789_abcd,
            0,
            0,
            0,
            2,
        ];
        assert_eq!(av.to_words(), expected);
    }

    #[test]
    fn card_and_port_setup() {
        let hca = HcaSetup {
            sinai_keys: true,
            checksums: HcaSetup::ALL_CHECKSUMS,
            big_endian_host: false,
            check_av_port: true,
            qpc: ContextTable::new(0x1_0100_0000, 16),
            eec: ContextTable::new(0x0200_0000, 1),
            srqc: ContextTable::new(0x0300_0000, 10),
            cqc: ContextTable::new(0x0400_0000, 15),
            eqpc_base: 0x0500_0000,
            eeec_base: 0x0600_0000,
            eqc: ContextTable::new(0x0700_0800, 5),
            rdb_base: 0x0800_0000,
            mgm_base: 0x0900_0000,
            log_mgm_entry_size: 8,
            mgm_buckets: 4096,
            log_mgms: 13,
            mpt_base: 0x0a00_0000,
            log_mtt_segment_size: 2,
            log_mpts: 17,
            mtt_base: 0x0b00_0000,
            log_uarc_size: 6,
            log_uars: 11,
            log_uar_page_size: 4,
            uar_scratch_base: 0x0c00_0000,
            uarc_base: 0x0d00_0000,
        };
        #[rustfmt::skip]
        let expected = sparse(&[
            (0x0c, 1), (0x14, 0x39), (0x30, 1), (0x34, 0x0100_0010), (0x44, 0x0200_0001),
            (0x4c, 0x0300_000a), (0x54, 0x0400_000f), (0x64, 0x0500_0000), (0x74, 0x0600_0000),
            (0x84, 0x0700_0805), (0x94, 0x0800_0000), (0xc4, 0x0900_0000), (0xd0, 8), (0xd4, 4096),
            (0xd8, 13), (0xf4, 0x0a00_0000), (0xf8, 0x2_0011), (0x104, 0x0b00_0000),
            (0x128, 0x6_0b04), (0x134, 0x0c00_0000), (0x13c, 0x0d00_0000),
        ]);
        assert_eq!(hca.to_words(), expected);

        let port = PortSetup {
            mtu: 4,
            width: 3,
            vls: 2,
            gids: 32,
            pkeys: 64,
        };
        assert_eq!(port.to_words(), sparse(&[(0, 0x4320), (4, 32), (8, 64)]));
        let change = PortChange {
            reset_qkey_violations: true,
            capabilities: 0x0251_0a6a,
        };
        assert_eq!(change.to_words(), sparse(&[(0, 1), (4, 0x0251_0a6a)]));
    }
}
