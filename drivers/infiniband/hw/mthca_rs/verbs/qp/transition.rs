// SPDX-License-Identifier: GPL-2.0

//! Translating the attributes of a QP modification into the card's terms.

use rdma::{
    ah::Path,
    mr::{
        Access,
        AccessFlags, //
    },
    port::{
        Mtu,
        Rate, //
    },
    qp::{
        MigrationState,
        QpChange,
        QpState,
        QpType, //
    },
};

use crate::hw::qp::{
    self as card,
    Migration,
    QpContext,
    QpOptions,
    QpParameters,
    QpPath, //
};

/// A datagram is one packet of the largest MTU.
const LOG_MAX_DATAGRAM: u8 = 11;
/// The longest message that the specification allows.
const LOG_MAX_MESSAGE: u8 = 31;

/// Attributes that were set earlier, and that the meaning of a later change depends on.
#[derive(Default)]
pub(super) struct Remembered {
    access: AccessFlags,
    responder_depth: u8,
    port: u8,
    alternate_port: u8,
}

impl Remembered {
    /// The attributes of a new QP, which has a `port` only if it is QP0 or QP1.
    pub(super) fn on_port(port: u8) -> Self {
        Self {
            port,
            ..Self::default()
        }
    }

    /// Takes in a change that the card has accepted.
    pub(super) fn update(&mut self, change: &QpChange) {
        *self = Self {
            access: change.access.unwrap_or(self.access),
            responder_depth: change.responder_depth.unwrap_or(self.responder_depth),
            port: change.port.unwrap_or(self.port),
            alternate_port: change
                .alternate
                .map_or(self.alternate_port, |path| path.port),
        };
    }

    /// Takes in that the alternate path has become the primary one.
    pub(super) fn migrate(&mut self) {
        self.port = self.alternate_port;
    }
}

/// The card's name for a state.
pub(super) fn card_state(state: QpState) -> card::QpState {
    match state {
        QpState::Reset => card::QpState::Reset,
        QpState::Init => card::QpState::Init,
        QpState::Rtr => card::QpState::Rtr,
        QpState::Rts => card::QpState::Rts,
        QpState::Sqd => card::QpState::SqDrained,
        QpState::Sqe => card::QpState::SqError,
        QpState::Err => card::QpState::Error,
    }
}

/// The card takes a depth as a logarithm, rounded up.
fn log_depth(depth: Option<u8>) -> u8 {
    u32::from(depth.unwrap_or(0)).next_power_of_two().ilog2() as u8
}

fn address(path: Option<Path>, static_rate: impl FnOnce(Path) -> u8) -> QpPath {
    let Some(path) = path else {
        return QpPath::default();
    };
    let grh = path.grh.unwrap_or_default();
    QpPath {
        grh: path.grh.is_some(),
        path_bits: path.path_bits,
        dlid: path.dlid,
        gid_index: grh.sgid_index,
        static_rate: static_rate(path),
        hop_limit: grh.hop_limit,
        sl: path.sl,
        traffic_class: grh.traffic_class,
        flow_label: grh.flow_label,
        dgid: grh.dgid,
        ..Default::default()
    }
}

/// The input of the command that makes `change` and leads `to` a state.
///
/// An attribute that the change leaves out is zero, and the card ignores it unless its option is
/// set. `rate` encodes a static rate for a port.
pub(super) fn parameters(
    kind: QpType,
    fixed: &QpContext,
    before: &Remembered,
    change: &QpChange,
    to: QpState,
    rate: impl Fn(u8, Rate) -> u8,
) -> QpParameters {
    let special = matches!(kind, QpType::Smi | QpType::Gsi);
    // QP0 and QP1 belong to one port for good.
    let port = change.port.filter(|_| !special);
    let rnr_retry = change.rnr_retry.unwrap_or(0);
    let alternate = change.alternate.unwrap_or_default();

    let (mtu, log_max_message) = match change.mtu {
        _ if special || kind == QpType::Ud => (Mtu::Bytes2048 as u8, LOG_MAX_DATAGRAM),
        Some(mtu) => (mtu as u8, LOG_MAX_MESSAGE),
        None => (0, 0),
    };
    let migration = match change.migration.unwrap_or(MigrationState::Migrated) {
        MigrationState::Migrated => Migration::Migrated,
        MigrationState::Rearm => Migration::Rearm,
        MigrationState::Armed => Migration::Armed,
    };

    // A depth is a logarithm and so cannot be zero. Withdrawing the rights says that instead.
    let initiates = change.initiator_depth.is_some_and(|depth| depth > 0);
    let responds = change.responder_depth.unwrap_or(before.responder_depth) > 0;
    let sets_rights = change.access.is_some() || change.responder_depth.is_some();
    let allows = |right| sets_rights && change.access.unwrap_or(before.access).contains(right);

    let context = QpContext {
        state: card_state(to) as u8,
        migration: migration as u8,
        mtu,
        log_max_message,
        remote_qpn: change.destination_qpn.unwrap_or(0),
        primary: QpPath {
            port: port.unwrap_or(fixed.primary.port),
            pkey_index: change.pkey_index.unwrap_or(0),
            rnr_retry,
            ack_timeout: change.timeout.unwrap_or(0),
            ..address(change.path, |path| {
                rate(port.unwrap_or(before.port), path.rate)
            })
        },
        alternate: QpPath {
            port: alternate.port,
            pkey_index: alternate.pkey_index,
            rnr_retry,
            ack_timeout: alternate.timeout,
            ..address(change.alternate.map(|alt| alt.path), |path| {
                rate(path.port, path.rate)
            })
        },
        log_initiator_depth: log_depth(change.initiator_depth),
        retry_count: change.retry_count.unwrap_or(0),
        send_read: initiates,
        send_atomic: initiates,
        send_psn: change.send_psn.unwrap_or(0),
        log_responder_depth: log_depth(change.responder_depth),
        remote_read: responds && allows(Access::RemoteRead),
        remote_write: allows(Access::RemoteWrite),
        remote_atomic: responds && allows(Access::RemoteAtomic),
        min_rnr_timer: change.min_rnr_timer.unwrap_or(0),
        receive_psn: change.receive_psn.unwrap_or(0),
        qkey: change.qkey.unwrap_or(0),
        ..*fixed
    };
    let options = QpOptions {
        sched_queue: false,
        rnr_retry: change.rnr_retry.is_some(),
        ack_timeout: change.timeout.is_some(),
        alternate_rnr_retry: change.rnr_retry.is_some(),
        retry_count: change.retry_count.is_some(),
        port: port.is_some(),
        migration: change.migration.is_some(),
        responder_depth: change.responder_depth.is_some(),
        initiator_depth: change.initiator_depth.is_some(),
        primary_path: change.path.is_some(),
        min_rnr_timer: change.min_rnr_timer.is_some(),
        qkey: change.qkey.is_some(),
        pkey_index: change.pkey_index.is_some(),
        remote_write: sets_rights,
        remote_atomic: sets_rights,
        remote_read: sets_rights,
        alternate_path: change.alternate.is_some(),
    };
    QpParameters { options, context }
}

#[cfg(mthca_kunit)]
#[kernel::macros::kunit_tests(mthca_qp_transition)]
mod tests {
    use rdma::{
        ah::GlobalRoute,
        qp::AlternatePath, //
    };

    use super::*;
    use crate::{
        hw::layout::Layout,
        sys::random::{
            rounds,
            Random, //
        },
    };

    fn any_path(random: &mut Random) -> Path {
        Path {
            port: random.u8(),
            dlid: random.u16(),
            sl: random.u8(),
            path_bits: random.u8(),
            rate: Rate(random.u8()),
            grh: random.maybe(|it| GlobalRoute {
                dgid: it.bytes(),
                flow_label: it.u32(),
                sgid_index: it.u8(),
                hop_limit: it.u8(),
                traffic_class: it.u8(),
                ..Default::default()
            }),
        }
    }

    fn some_change(random: &mut Random) -> QpChange {
        let mut change = QpChange::default();
        change.access = random
            .maybe(|it| it.pick(&[Access::RemoteRead, Access::RemoteWrite]) | Access::RemoteAtomic);
        change.pkey_index = random.maybe(Random::u16);
        change.path = random.maybe(any_path);
        change.mtu = Mtu::try_from(random.below(8)).ok();
        change.migration = MigrationState::try_from(random.below(4)).ok();
        change.alternate = random.maybe(|it| AlternatePath {
            path: any_path(it),
            port: it.u8(),
            pkey_index: it.u16(),
            timeout: it.u8(),
        });
        for field in [
            &mut change.port,
            &mut change.timeout,
            &mut change.retry_count,
            &mut change.rnr_retry,
            &mut change.initiator_depth,
            &mut change.responder_depth,
            &mut change.min_rnr_timer,
        ] {
            *field = random.maybe(Random::u8);
        }
        for field in [
            &mut change.qkey,
            &mut change.send_psn,
            &mut change.receive_psn,
            &mut change.destination_qpn,
        ] {
            *field = random.maybe(Random::u32);
        }
        change
    }

    fn rc(before: &Remembered, change: &QpChange) -> QpParameters {
        parameters(
            QpType::Rc,
            &QpContext::default(),
            before,
            change,
            QpState::Rts,
            |_, _| 0,
        )
    }

    #[test]
    fn reads_are_allowed_only_while_the_responder_has_depth() {
        let mut before = Remembered::default();
        let mut change = QpChange::default();
        change.access = Some(Access::RemoteRead | Access::RemoteWrite);
        let context = rc(&before, &change).context;
        assert!(context.remote_write && !context.remote_read);
        before.update(&change);

        let mut change = QpChange::default();
        change.responder_depth = Some(3);
        let QpParameters { options, context } = rc(&before, &change);
        assert!(options.remote_read && context.remote_read && !context.remote_atomic);
        assert_eq!(context.log_responder_depth, 2);
    }

    #[test]
    fn wide_numbers_do_not_spill_into_their_neighbours() {
        let mut change = QpChange::default();
        change.retry_count = Some(u8::MAX);
        change.receive_psn = Some(u32::MAX);
        change.path = Some(Path {
            grh: Some(GlobalRoute {
                flow_label: u32::MAX,
                ..Default::default()
            }),
            ..Default::default()
        });
        let sent = rc(&Remembered::default(), &change).context.to_words();
        let seen = QpContext::from_words(&sent);
        assert_eq!((seen.retry_count, seen.log_initiator_depth), (7, 0));
        assert_eq!((seen.primary.sl, seen.primary.traffic_class), (0, 0));
        assert_eq!((seen.receive_psn, seen.min_rnr_timer), (0xff_ffff, 0));
    }

    #[test]
    fn any_change_leaves_what_protects_other_users_alone() {
        let guarded = |it: &QpContext| {
            let rings = [it.wqe_lkey, it.send_db_index, it.receive_db_index];
            let queues = [it.qpn, it.send_cqn, it.receive_cqn, it.srqn];
            (it.service, it.pd, it.uar, it.rdb_address, rings, queues)
        };
        let mut random = Random::new(1);
        let fixed = QpContext::from_words(&core::array::from_fn(|_| random.u32()));
        let mut before = Remembered::default();
        for _ in 0..rounds(500) {
            let change = some_change(&mut random);
            let kind = random.pick(&[QpType::Rc, QpType::Uc, QpType::Ud, QpType::Smi]);
            let to = QpState::try_from(random.below(8)).unwrap_or_default();

            let asked = parameters(kind, &fixed, &before, &change, to, |_, rate| rate.0);
            let seen = QpParameters::from_words(&asked.to_words()).context;
            assert_eq!(guarded(&seen), guarded(&fixed));
            assert_eq!(seen.state, card_state(to) as u8);
            before.update(&change);
        }
    }
}
