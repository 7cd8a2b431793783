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

    /// Whether the QP has ever had an alternate path, without which it cannot migrate.
    pub(super) fn has_alternate(&self) -> bool {
        self.alternate_port != 0
    }

    /// Takes in that the alternate path, if there is one, has become the primary one.
    pub(super) fn migrate(&mut self) {
        if self.has_alternate() {
            self.port = self.alternate_port;
        }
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
fn log_depth(depth: u8) -> u8 {
    u32::from(depth).next_power_of_two().ilog2() as u8
}

fn set_address(card: &mut QpPath, path: &Path, static_rate: u8) {
    card.path_bits = path.path_bits;
    card.dlid = path.dlid;
    card.static_rate = static_rate;
    card.sl = path.sl;
    if let Some(grh) = &path.grh {
        card.grh = true;
        card.gid_index = grh.sgid_index;
        card.hop_limit = grh.hop_limit;
        card.traffic_class = grh.traffic_class;
        card.flow_label = grh.flow_label;
        card.dgid = grh.dgid;
    }
}

/// Completes the input of the command that makes `change` and leads `to` a state. It starts with
/// the QP's fixed fields and no option.
///
/// An attribute that the change leaves out stays zero, and the card ignores it unless its option is
/// set. `rate` encodes a static rate for a port.
pub(super) fn fill(
    QpParameters { options, context }: &mut QpParameters,
    kind: QpType,
    before: &Remembered,
    change: &QpChange,
    to: QpState,
    rate: impl Fn(u8, Rate) -> u8,
) {
    let special = matches!(kind, QpType::Smi | QpType::Gsi);
    context.state = card_state(to) as u8;
    (context.mtu, context.log_max_message) = match change.mtu {
        _ if special || kind == QpType::Ud => (Mtu::Bytes2048 as u8, LOG_MAX_DATAGRAM),
        Some(mtu) => (mtu as u8, LOG_MAX_MESSAGE),
        None => (0, 0),
    };
    options.migration = change.migration.is_some();
    context.migration = match change.migration.unwrap_or(MigrationState::Migrated) {
        MigrationState::Migrated => Migration::Migrated,
        MigrationState::Rearm => Migration::Rearm,
        MigrationState::Armed => Migration::Armed,
    } as u8;
    context.remote_qpn = change.destination_qpn.unwrap_or(0);
    context.send_psn = change.send_psn.unwrap_or(0);
    context.receive_psn = change.receive_psn.unwrap_or(0);

    // QP0 and QP1 belong to one port for good.
    let port = change.port.filter(|_| !special);
    if let Some(port) = port {
        (context.primary.port, options.port) = (port, true);
    }
    if let Some(index) = change.pkey_index {
        (context.primary.pkey_index, options.pkey_index) = (index, true);
    }
    if let Some(qkey) = change.qkey {
        (context.qkey, options.qkey) = (qkey, true);
    }
    if let Some(timeout) = change.timeout {
        (context.primary.ack_timeout, options.ack_timeout) = (timeout, true);
    }
    if let Some(count) = change.retry_count {
        (context.retry_count, options.retry_count) = (count, true);
    }
    if let Some(count) = change.rnr_retry {
        (context.primary.rnr_retry, options.rnr_retry) = (count, true);
        (context.alternate.rnr_retry, options.alternate_rnr_retry) = (count, true);
    }
    if let Some(timer) = change.min_rnr_timer {
        (context.min_rnr_timer, options.min_rnr_timer) = (timer, true);
    }
    if let Some(path) = &change.path {
        let rate = rate(port.unwrap_or(before.port), path.rate);
        set_address(&mut context.primary, path, rate);
        options.primary_path = true;
    }
    if let Some(alternate) = &change.alternate {
        let (card, path) = (&mut context.alternate, &alternate.path);
        set_address(card, path, rate(path.port, path.rate));
        card.port = alternate.port;
        card.pkey_index = alternate.pkey_index;
        card.ack_timeout = alternate.timeout;
        options.alternate_path = true;
    }

    // A depth is a logarithm and so cannot be zero. Withdrawing the rights says that instead.
    if let Some(depth) = change.initiator_depth {
        (context.log_initiator_depth, options.initiator_depth) = (log_depth(depth), true);
        (context.send_read, context.send_atomic) = (depth > 0, depth > 0);
    }
    if let Some(depth) = change.responder_depth {
        (context.log_responder_depth, options.responder_depth) = (log_depth(depth), true);
    }
    if change.access.is_some() || change.responder_depth.is_some() {
        let access = change.access.unwrap_or(before.access);
        let responds = change.responder_depth.unwrap_or(before.responder_depth) > 0;
        context.remote_write = access.contains(Access::RemoteWrite);
        context.remote_read = responds && access.contains(Access::RemoteRead);
        context.remote_atomic = responds && access.contains(Access::RemoteAtomic);
        options.remote_write = true;
        options.remote_read = true;
        options.remote_atomic = true;
    }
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
        hw::{
            layout::Layout,
            qp::QpContext, //
        },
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
        let mut asked = QpParameters::default();
        fill(
            &mut asked,
            QpType::Rc,
            before,
            change,
            QpState::Rts,
            |_, _| 0,
        );
        asked
    }

    #[test]
    fn migration_changes_the_port_only_with_an_alternate_path() {
        let mut remembered = Remembered::on_port(1);
        remembered.migrate();
        assert_eq!(remembered.port, 1);

        remembered.alternate_port = 2;
        remembered.migrate();
        assert_eq!(remembered.port, 2);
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

            let (options, context) = (Default::default(), fixed);
            let mut asked = QpParameters { options, context };
            fill(&mut asked, kind, &before, &change, to, |_, rate| rate.0);
            let seen = QpParameters::from_words(&asked.to_words()).context;
            assert_eq!(guarded(&seen), guarded(&fixed));
            assert_eq!(seen.state, card_state(to) as u8);
            before.update(&change);
        }
    }
}
