// SPDX-License-Identifier: GPL-2.0

//! Describing a QP from the context that the card returns.

use kernel::prelude::*;
use rdma::{
    ah::{
        GlobalRoute,
        Path, //
    },
    mr::{
        Access,
        AccessFlags, //
    },
    port::Mtu,
    qp::{
        AlternatePath,
        MigrationState,
        QpState,
        QpStatus,
        QpType, //
    },
};

use super::Qp;
use crate::{
    cmd::{
        CommandError,
        QueryQp, //
    },
    hw::qp::{
        self as card,
        Migration,
        QpContext,
        QpPath, //
    },
    log::warn_limited,
    verbs::Verbs, //
};

impl<'a> Verbs<'a> {
    pub(super) fn query(&self, qp: &Qp<'a>) -> Result<QpStatus> {
        let mut status = QpStatus {
            capacity: qp.capacity,
            signal_all: qp.settings.blank.context.signal_all_sends,
            ..Default::default()
        };

        // The card has no context for a QP in reset.
        let mut state = qp.settings.state.lock();
        if state.current == QpState::Reset {
            return Ok(status);
        }

        let qpn = state.qpn;
        let context = match self.hca.cmd.run(QueryQp { qpn }) {
            // A dead card serves no QP. An error would fail the whole of `rdma resource show qp`.
            Err(CommandError::Dead) => {
                status.state = QpState::Err;
                return Ok(status);
            }
            answer => answer?.context,
        };
        let card_state = card::QpState::from_bits(context.state);
        if card_state.is_none() {
            warn_limited!(
                self.hca.dev(),
                "QP {:#08x} is in no known state: {}\n",
                qpn,
                context
            );
        }
        status.state = state.current;
        status = describe(&context, card_state, status);
        state.current = status.state;

        if matches!(qp.kind, QpType::Rc | QpType::Uc) {
            status.path = self.describe_path(&context.primary);
            status.alternate.path = self.describe_path(&context.alternate);
            status.alternate.port = status.alternate.path.port;
            status.alternate.pkey_index = context.alternate.pkey_index;
        }
        Ok(status)
    }

    fn describe_path(&self, path: &QpPath) -> Path {
        let limits = &self.hca.limits;
        if !(1..=limits.num_ports).contains(&path.port) {
            return Path::default();
        }
        Path {
            port: path.port,
            dlid: path.dlid,
            sl: path.sl,
            path_bits: path.path_bits,
            rate: self.decode_rate(path.port, path.static_rate),
            grh: path.grh.then(|| GlobalRoute {
                dgid: path.dgid,
                flow_label: path.flow_label,
                sgid_index: path.gid_index & limits.gid_table_len.wrapping_sub(1) as u8,
                hop_limit: path.hop_limit,
                traffic_class: path.traffic_class,
                ..Default::default()
            }),
        }
    }
}

/// Adds to `status` what every kind of QP has. It keeps its state if the verbs lack the card's.
fn describe(context: &QpContext, state: Option<card::QpState>, status: QpStatus) -> QpStatus {
    let mut access = AccessFlags::default();
    for (allowed, right) in [
        (context.remote_read, Access::RemoteRead),
        (context.remote_write, Access::RemoteWrite),
        (context.remote_atomic, Access::RemoteAtomic),
    ] {
        if allowed {
            access |= right;
        }
    }

    QpStatus {
        state: state.map_or(status.state, |state| match state {
            card::QpState::Reset => QpState::Reset,
            card::QpState::Init => QpState::Init,
            card::QpState::Rtr => QpState::Rtr,
            card::QpState::Rts => QpState::Rts,
            card::QpState::SqDrained | card::QpState::SqDraining => QpState::Sqd,
            card::QpState::SqError => QpState::Sqe,
            card::QpState::Error => QpState::Err,
        }),
        draining: state == Some(card::QpState::SqDraining),
        access,
        pkey_index: context.primary.pkey_index,
        port: context.primary.port,
        qkey: context.qkey,
        mtu: Mtu::try_from(u32::from(context.mtu)).ok(),
        timeout: context.primary.ack_timeout,
        retry_count: context.retry_count,
        rnr_retry: context.primary.rnr_retry,
        receive_psn: context.receive_psn,
        initiator_depth: 1u8.wrapping_shl(context.log_initiator_depth.into()),
        alternate: AlternatePath {
            timeout: context.alternate.ack_timeout,
            ..Default::default()
        },
        min_rnr_timer: context.min_rnr_timer,
        send_psn: context.send_psn,
        responder_depth: 1u8.wrapping_shl(context.log_responder_depth.into()),
        migration: match Migration::from_bits(context.migration) {
            Some(Migration::Armed) => MigrationState::Armed,
            Some(Migration::Rearm) => MigrationState::Rearm,
            Some(Migration::Migrated) | None => MigrationState::Migrated,
        },
        destination_qpn: context.remote_qpn,
        ..status
    }
}

#[cfg(mthca_kunit)]
#[kunit_tests(mthca_qp_query)]
mod tests {
    use super::*;
    use crate::{
        hw::layout::Layout,
        sys::random::{
            rounds,
            Random, //
        },
    };

    #[test]
    fn any_context_is_described_in_legal_values() {
        let mut random = Random::new(1);
        for _ in 0..rounds(200) {
            let context = QpContext::from_words(&core::array::from_fn(|_| random.u32()));
            let known = QpStatus {
                state: QpState::Rts,
                ..Default::default()
            };
            let it = describe(&context, card::QpState::from_bits(context.state), known);
            assert!(context.state < 8 || it.state == QpState::Rts);
            assert!(it.initiator_depth.is_power_of_two() && it.responder_depth.is_power_of_two());
            assert!(it.send_psn | it.receive_psn | it.destination_qpn < 1 << 24);
            assert!(!it.draining || it.state == QpState::Sqd);
        }
    }
}
