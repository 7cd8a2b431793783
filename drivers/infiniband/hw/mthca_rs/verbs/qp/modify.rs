// SPDX-License-Identifier: GPL-2.0

//! Moving a QP from one state to another.

use kernel::prelude::*;
use rdma::{
    ah::Path,
    port::Mtu,
    qp::{
        QpChange,
        QpState,
        QpType, //
    },
};

use super::{
    transition::{
        self,
        card_state, //
    },
    Qp,
    State, //
};
use crate::{
    cmd::{
        CloseIb,
        InitIb,
        ModifyQp,
        RecycleQp, //
    },
    hw::setup::PortSetup,
    log::debug,
    sys::trace,
    verbs::Verbs, //
};

/// The scheduling queues of reliable connections. Keeping them apart from each other and from
/// datagrams stops a connection that waits for its peer from holding up the rest.
const KERNEL_RC_QUEUE: u8 = 1;
const USER_RC_QUEUE: u8 = 2;

impl<'a> Verbs<'a> {
    pub(super) fn modify(&self, qp: &Qp<'a>, change: &QpChange) -> Result {
        let mut state = qp.settings.state.lock();
        let from = change.current_state.unwrap_or(state.current);
        let to = change.state.unwrap_or(from);

        let result = self.move_qp(qp, &mut state, change, from, to);
        if trace::QpTransition::enabled() {
            trace::QpTransition {
                dev: self.hca.dev(),
                qpn: state.qpn,
                kind: fmt!("{:?}", qp.kind),
                from: fmt!("{:?}", from),
                to: fmt!("{:?}", to),
                error: result.err().map_or(0, Error::to_errno),
            }
            .emit();
        }
        result
    }

    fn move_qp(
        &self,
        qp: &Qp<'a>,
        state: &mut State,
        change: &QpChange,
        from: QpState,
        to: QpState,
    ) -> Result {
        let qpn = state.qpn;
        if let Some(why) = self.objection(qp.kind, change, from, to) {
            debug!(
                self.hca.dev(),
                "QP {:#08x} from {:?} to {:?}: {}\n", qpn, from, to, why
            );
            return Err(EINVAL);
        }
        let kernel = qp.kernel().ok();
        // Only a move that is asked for by name may drop requests.
        let reset_rings = || {
            kernel
                .filter(|_| change.state.is_some())
                .map_or(Ok(()), |rings| rings.reset())
        };
        if to == QpState::Reset && from == to && !state.hw_owned {
            return reset_rings();
        }

        // An event from before the first alternate path is taken with that path, and so dropped.
        let may_migrate = state.remembered.has_alternate() || change.alternate.is_some();
        if may_migrate && self.events.take_migration(qpn) {
            state.remembered.migrate();
        }

        // A dead card has stopped serving every QP, and software flushes the kernel's. So those
        // who stop a QP in order to drain it get what they ask for.
        let stopped = |state| matches!(state, QpState::Reset | QpState::Err);
        match self.send_transition(qp, state, change, from, to) {
            Err(_) if kernel.is_some() && stopped(to) && self.hca.is_dead() => {}
            result => result?,
        }
        state.current = to;
        state.hw_owned = to != QpState::Reset;
        state.remembered.update(change);

        if kernel.is_some() && qp.settings.blank.context.use_srq {
            self.events.note_state(qpn, to);
        }
        if let Some(raw) = kernel.and_then(|rings| rings.raw.as_ref()) {
            raw.apply(change);
        }
        if to == QpState::Reset {
            reset_rings()?;
        }
        // A link is of use exactly while its QP0 can receive. Failures are logged, and leave the
        // QP as it is.
        let port = qp.settings.blank.context.primary.port;
        if qp.kind == QpType::Smi && to == QpState::Rtr && from != to {
            let setup = self.port_setup();
            let _ = self.hca.cmd.run(InitIb { port, setup });
        } else if qp.kind == QpType::Smi && stopped(to) && !stopped(from) {
            let _ = self.hca.cmd.run(CloseIb { port });
        }
        Ok(())
    }

    /// What is wrong with a change, if anything.
    ///
    /// A number that is merely too wide for its field, such as a PSN, is cut to size instead.
    fn objection(
        &self,
        kind: QpType,
        change: &QpChange,
        from: QpState,
        to: QpState,
    ) -> Option<&'static str> {
        let limits = &self.hca.limits;
        let bad_port = |port: u8| !(1..=limits.num_ports).contains(&port);
        let bad_pkey = |index: u16| u32::from(index) >= limits.pkey_table_len;
        let bad_gid = |path: Path| {
            let index = path.grh.map(|grh| u32::from(grh.sgid_index));
            index.is_some_and(|index| index >= limits.gid_table_len)
        };
        let above = |depth: Option<u8>, most: u32| u32::from(depth.unwrap_or(0)) > most;
        let alternate = change.alternate.as_ref();

        Some(if !change.is_allowed(kind, from, to) {
            "no such transition, or wrong attributes for it"
        } else if change.port.is_some_and(bad_port) {
            "no such port"
        } else if change.pkey_index.is_some_and(bad_pkey) {
            "no such P_Key index"
        } else if change.path.is_some_and(bad_gid) {
            "no such source GID index"
        } else if alternate.is_some_and(|alt| bad_port(alt.port)) {
            "no such alternate port"
        } else if alternate.is_some_and(|alt| bad_pkey(alt.pkey_index)) {
            "no such alternate P_Key index"
        } else if alternate.is_some_and(|alt| bad_gid(alt.path)) {
            "no such alternate source GID index"
        } else if change.mtu == Some(Mtu::Bytes4096) {
            "the path MTU is above 2048"
        } else if above(change.initiator_depth, limits.max_qp_init_rdma) {
            "max_rd_atomic is too large"
        } else if above(change.responder_depth, self.hca.profile.rdb_per_qp) {
            "max_dest_rd_atomic is above rdb_per_qp"
        } else {
            return None;
        })
    }

    fn send_transition(
        &self,
        qp: &Qp<'a>,
        state: &State,
        change: &QpChange,
        from: QpState,
        to: QpState,
    ) -> Result {
        let (hca, qpn) = (&self.hca, state.qpn);
        if to == QpState::Reset {
            hca.cmd.run(RecycleQp { qpn })?;
            return Ok(());
        }

        let rate = |port, rate| self.encode_rate(port, rate);
        let mut parameters = qp.settings.blank;
        transition::fill(
            &mut parameters,
            qp.kind,
            &state.remembered,
            change,
            to,
            rate,
        );
        if (qp.kind, from, to) == (QpType::Rc, QpState::Init, QpState::Rtr) {
            let queue = qp.kernel().map_or(USER_RC_QUEUE, |_| KERNEL_RC_QUEUE);
            self.hal.schedule(&mut parameters.context, queue);
            parameters.options.sched_queue = true;
        }

        let notify = change.notify_drained.unwrap_or(false);
        let command = ModifyQp::new(qpn, card_state(from), card_state(to), &parameters, notify);
        Ok(hca.cmd.run(command.ok_or(EINVAL)?)?)
    }

    fn port_setup(&self) -> PortSetup {
        let limits = &self.hca.limits;
        PortSetup {
            mtu: limits.mtu_cap,
            width: limits.port_width_cap,
            vls: limits.vl_cap,
            gids: limits.gid_table_len as u16,
            pkeys: limits.pkey_table_len as u16,
        }
    }
}
