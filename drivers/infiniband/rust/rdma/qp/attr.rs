// SPDX-License-Identifier: GPL-2.0

//! The attributes of a queue pair.

use kernel::prelude::*;

use crate::{
    ah::Path,
    bindings,
    c_enum::c_enum,
    mr::AccessFlags,
    port::{
        port_number,
        Mtu, //
    }, //
};

c_enum! {
    /// A transport service.
    ///
    /// In C: [`enum ib_qp_type`](srctree/include/rdma/ib_verbs.h).
    #[doc(alias = "ib_qp_type")]
    pub enum QpType {
        /// QP0, for subnet management.
        Smi = IB_QPT_SMI,
        /// QP1, for general services.
        Gsi = IB_QPT_GSI,
        /// Reliable connection.
        Rc = IB_QPT_RC,
        /// Unreliable connection.
        Uc = IB_QPT_UC,
        /// Unreliable datagram.
        Ud = IB_QPT_UD,
    }
}

c_enum! {
    /// The state of a QP.
    ///
    /// In C: [`enum ib_qp_state`](srctree/include/rdma/ib_verbs.h).
    #[doc(alias = "ib_qp_state")]
    #[derive(Default)]
    pub enum QpState {
        /// Reset.
        #[default]
        Reset = IB_QPS_RESET,
        /// Initialised.
        Init = IB_QPS_INIT,
        /// Ready to receive.
        Rtr = IB_QPS_RTR,
        /// Ready to send.
        Rts = IB_QPS_RTS,
        /// Send queue draining or drained.
        Sqd = IB_QPS_SQD,
        /// Send queue error.
        Sqe = IB_QPS_SQE,
        /// Error.
        Err = IB_QPS_ERR,
    }
}

c_enum! {
    /// The state of automatic path migration.
    ///
    /// In C: [`enum ib_mig_state`](srctree/include/rdma/ib_verbs.h).
    #[doc(alias = "ib_mig_state")]
    #[derive(Default)]
    pub enum MigrationState {
        /// No alternate path is ready.
        #[default]
        Migrated = IB_MIG_MIGRATED,
        /// This end has an alternate path.
        Rearm = IB_MIG_REARM,
        /// Both ends have one.
        Armed = IB_MIG_ARMED,
    }
}

/// The size of a QP.
///
/// In C: [`struct ib_qp_cap`](srctree/include/rdma/ib_verbs.h).
#[doc(alias = "ib_qp_cap")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Capacity {
    /// The number of outstanding send requests.
    pub send_requests: u32,
    /// The number of outstanding receive requests.
    pub receive_requests: u32,
    /// The number of gather entries in a send request.
    pub send_sges: u32,
    /// The number of scatter entries in a receive request.
    pub receive_sges: u32,
    /// The number of bytes that can be sent inline.
    pub inline_bytes: u32,
}

impl Capacity {
    pub(super) fn from_raw(raw: &bindings::ib_qp_cap) -> Self {
        Self {
            send_requests: raw.max_send_wr,
            receive_requests: raw.max_recv_wr,
            send_sges: raw.max_send_sge,
            receive_sges: raw.max_recv_sge,
            inline_bytes: raw.max_inline_data,
        }
    }

    pub(super) fn store(&self, raw: &mut bindings::ib_qp_cap) {
        raw.max_send_wr = self.send_requests;
        raw.max_recv_wr = self.receive_requests;
        raw.max_send_sge = self.send_sges;
        raw.max_recv_sge = self.receive_sges;
        raw.max_inline_data = self.inline_bytes;
    }
}

/// The path that a connection can migrate to.
///
/// In C: [`struct ib_qp_attr`](srctree/include/rdma/ib_verbs.h).
#[doc(alias = "ib_qp_attr")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AlternatePath {
    /// The way to the other end.
    pub path: Path,
    /// The local port.
    pub port: u8,
    /// The P_Key index.
    pub pkey_index: u16,
    /// The exponent of the acknowledgement time-out.
    pub timeout: u8,
}

/// A request to modify a QP. Enums are valid; numbers may be anything that a user chose.
///
/// In C: [`struct ib_qp_attr`](srctree/include/rdma/ib_verbs.h).
#[doc(alias = "ib_qp_attr")]
#[derive(Clone, Debug, Default)]
pub struct QpChange {
    mask: bindings::ib_qp_attr_mask,
    /// The state to go to.
    pub state: Option<QpState>,
    /// The state that the QP is to be taken as being in.
    pub current_state: Option<QpState>,
    /// Whether to raise an event once the send queue has drained.
    pub notify_drained: Option<bool>,
    /// What the other end may do.
    pub access: Option<AccessFlags>,
    /// The P_Key index.
    pub pkey_index: Option<u16>,
    /// The local port.
    pub port: Option<u8>,
    /// The Q_Key.
    pub qkey: Option<u32>,
    /// The primary path.
    pub path: Option<Path>,
    /// The path MTU.
    pub mtu: Option<Mtu>,
    /// The exponent of the acknowledgement time-out.
    pub timeout: Option<u8>,
    /// How often to retry after a time-out.
    pub retry_count: Option<u8>,
    /// How often to retry when the receiver is not ready.
    pub rnr_retry: Option<u8>,
    /// The next packet sequence number to receive.
    pub receive_psn: Option<u32>,
    /// The number of outstanding reads and atomics as initiator.
    pub initiator_depth: Option<u8>,
    /// The alternate path.
    pub alternate: Option<AlternatePath>,
    /// The code for the delay to ask of a sender when not ready.
    pub min_rnr_timer: Option<u8>,
    /// The next packet sequence number to send.
    pub send_psn: Option<u32>,
    /// The number of outstanding reads and atomics as responder.
    pub responder_depth: Option<u8>,
    /// The state of path migration.
    pub migration: Option<MigrationState>,
    /// The QP at the other end.
    pub destination_qpn: Option<u32>,
}

impl QpChange {
    /// Takes the attributes that `mask` names into an empty change. Done in place, that costs little
    /// for those that it does not.
    ///
    /// # Safety
    ///
    /// `raw` must be valid, with the fields that `mask` names initialised. The entry of the source
    /// GID of each such path must be held, as `_ib_modify_qp()` does.
    pub(super) unsafe fn read(&mut self, raw: *const bindings::ib_qp_attr, mask: u32) -> Result {
        if mask & !bindings::IB_QP_ATTR_STANDARD_BITS != 0 {
            return Err(EOPNOTSUPP);
        }
        self.mask = mask;
        macro_rules! fields {
            ($($bit:ident: $ours:ident = |$($theirs:ident),+| $value:expr;)+) => {$(
                if mask & bindings::$bit != 0 {
                    // SAFETY: `raw` is valid, and the mask names these fields.
                    $(let $theirs = unsafe { &(*raw).$theirs };)+
                    self.$ours = Some($value);
                }
            )+};
        }
        // SAFETY: It is called only for a path that the mask names, whose source GID's entry is
        // held.
        let path = |path: &bindings::rdma_ah_attr| unsafe { Path::from_raw(path) };
        fields! {
            IB_QP_STATE: state = |qp_state| (*qp_state).try_into()?;
            IB_QP_CUR_STATE: current_state = |cur_qp_state| (*cur_qp_state).try_into()?;
            IB_QP_EN_SQD_ASYNC_NOTIFY: notify_drained = |en_sqd_async_notify| {
                *en_sqd_async_notify != 0
            };
            IB_QP_ACCESS_FLAGS: access = |qp_access_flags| AccessFlags::from_raw(*qp_access_flags);
            IB_QP_PKEY_INDEX: pkey_index = |pkey_index| *pkey_index;
            IB_QP_PORT: port = |port_num| port_number(*port_num);
            IB_QP_QKEY: qkey = |qkey| *qkey;
            IB_QP_AV: path = |ah_attr| path(ah_attr);
            IB_QP_PATH_MTU: mtu = |path_mtu| (*path_mtu).try_into()?;
            IB_QP_TIMEOUT: timeout = |timeout| *timeout;
            IB_QP_RETRY_CNT: retry_count = |retry_cnt| *retry_cnt;
            IB_QP_RNR_RETRY: rnr_retry = |rnr_retry| *rnr_retry;
            IB_QP_RQ_PSN: receive_psn = |rq_psn| *rq_psn;
            IB_QP_MAX_QP_RD_ATOMIC: initiator_depth = |max_rd_atomic| *max_rd_atomic;
            IB_QP_ALT_PATH: alternate = |alt_ah_attr, alt_port_num, alt_pkey_index, alt_timeout| {
                AlternatePath {
                    path: path(alt_ah_attr),
                    port: port_number(*alt_port_num),
                    pkey_index: *alt_pkey_index,
                    timeout: *alt_timeout,
                }
            };
            IB_QP_MIN_RNR_TIMER: min_rnr_timer = |min_rnr_timer| *min_rnr_timer;
            IB_QP_SQ_PSN: send_psn = |sq_psn| *sq_psn;
            IB_QP_MAX_DEST_RD_ATOMIC: responder_depth = |max_dest_rd_atomic| *max_dest_rd_atomic;
            IB_QP_PATH_MIG_STATE: migration = |path_mig_state| (*path_mig_state).try_into()?;
            IB_QP_DEST_QPN: destination_qpn = |dest_qp_num| *dest_qp_num;
        }
        Ok(())
    }

    /// Whether the specification has this transition, with the attributes that the consumer gave.
    pub fn is_allowed(&self, kind: QpType, from: QpState, to: QpState) -> bool {
        // SAFETY: The enums keep the callee's table indices in bounds.
        unsafe { bindings::ib_modify_qp_is_ok(from as u32, to as u32, kind as u32, self.mask) }
    }
}

/// The answer to a query of a QP. Fields are as in [`QpChange`].
///
/// In C: [`struct ib_qp_attr`](srctree/include/rdma/ib_verbs.h).
#[doc(alias = "ib_qp_attr")]
#[derive(Clone, Debug, Default)]
pub struct QpStatus {
    /// The state.
    pub state: QpState,
    /// Whether the send queue is still draining.
    pub draining: bool,
    /// The size.
    pub capacity: Capacity,
    /// Whether every send makes a completion.
    pub signal_all: bool,
    /// What the other end may do.
    pub access: AccessFlags,
    /// The P_Key index.
    pub pkey_index: u16,
    /// The local port.
    pub port: u8,
    /// The Q_Key.
    pub qkey: u32,
    /// The primary path.
    pub path: Path,
    /// The path MTU, once there is one.
    pub mtu: Option<Mtu>,
    /// The exponent of the acknowledgement time-out.
    pub timeout: u8,
    /// How often to retry after a time-out.
    pub retry_count: u8,
    /// How often to retry when the receiver is not ready.
    pub rnr_retry: u8,
    /// The next packet sequence number to receive.
    pub receive_psn: u32,
    /// The number of outstanding reads and atomics as initiator.
    pub initiator_depth: u8,
    /// The alternate path.
    pub alternate: AlternatePath,
    /// The code for the delay to ask of a sender when not ready.
    pub min_rnr_timer: u8,
    /// The next packet sequence number to send.
    pub send_psn: u32,
    /// The number of outstanding reads and atomics as responder.
    pub responder_depth: u8,
    /// The state of path migration.
    pub migration: MigrationState,
    /// The QP at the other end.
    pub destination_qpn: u32,
}

impl QpStatus {
    pub(super) fn store(
        &self,
        attr: &mut bindings::ib_qp_attr,
        init: &mut bindings::ib_qp_init_attr,
    ) {
        attr.qp_state = self.state as u32;
        attr.cur_qp_state = self.state as u32;
        attr.sq_draining = self.draining.into();
        attr.qp_access_flags = u32::from(self.access) as c_int;
        attr.pkey_index = self.pkey_index;
        attr.port_num = self.port.into();
        attr.qkey = self.qkey;
        attr.ah_attr = self.path.to_raw();
        attr.path_mtu = self.mtu.map_or(0, |mtu| mtu as u32);
        attr.timeout = self.timeout;
        attr.retry_cnt = self.retry_count;
        attr.rnr_retry = self.rnr_retry;
        attr.rq_psn = self.receive_psn;
        attr.max_rd_atomic = self.initiator_depth;
        attr.alt_ah_attr = self.alternate.path.to_raw();
        attr.alt_port_num = self.alternate.port.into();
        attr.alt_pkey_index = self.alternate.pkey_index;
        attr.alt_timeout = self.alternate.timeout;
        attr.min_rnr_timer = self.min_rnr_timer;
        attr.sq_psn = self.send_psn;
        attr.max_dest_rd_atomic = self.responder_depth;
        attr.path_mig_state = self.migration as u32;
        attr.dest_qp_num = self.destination_qpn;
        self.capacity.store(&mut attr.cap);
        self.capacity.store(&mut init.cap);
        init.sq_sig_type = if self.signal_all {
            bindings::IB_SIGNAL_ALL_WR
        } else {
            bindings::IB_SIGNAL_REQ_WR
        };
    }
}

#[cfg(mthca_kunit)]
#[kunit_tests(rdma_qp_attributes)]
mod tests {
    use super::*;

    /// Attributes with every byte 0xfe, so that no enum is valid and no path has a global route.
    fn change(mask: u32) -> Result<QpChange> {
        let mut raw = core::mem::MaybeUninit::<bindings::ib_qp_attr>::uninit();
        // SAFETY: The room is ours.
        unsafe { raw.as_mut_ptr().write_bytes(0xfe, 1) };
        let mut change = QpChange::default();
        // SAFETY: Any bytes are valid for the structure, and without a global route no pointer in
        // it is followed.
        unsafe { change.read(raw.as_ptr(), mask) }.map(|()| change)
    }

    #[test]
    fn only_masked_fields_are_read_and_bad_enums_are_refused() -> Result {
        let some = change(bindings::IB_QP_QKEY | bindings::IB_QP_PORT)?;
        assert_eq!((some.qkey, some.port), (Some(0xfefe_fefe), Some(0)));
        assert!(some.state.is_none() && some.mtu.is_none() && some.path.is_none());

        for (mask, error) in [
            (bindings::IB_QP_STATE, EINVAL),
            (bindings::IB_QP_CUR_STATE, EINVAL),
            (bindings::IB_QP_PATH_MTU, EINVAL),
            (bindings::IB_QP_PATH_MIG_STATE, EINVAL),
            (bindings::IB_QP_RATE_LIMIT, EOPNOTSUPP),
        ] {
            assert_eq!(change(mask).err(), Some(error));
        }
        Ok(())
    }

    #[test]
    fn a_transition_needs_its_attributes() -> Result {
        let allowed = |mask| {
            change(mask).map(|change| change.is_allowed(QpType::Ud, QpState::Reset, QpState::Init))
        };
        let partial = bindings::IB_QP_PKEY_INDEX | bindings::IB_QP_PORT;
        assert!(allowed(partial | bindings::IB_QP_QKEY)?);
        assert!(!allowed(partial)?);
        Ok(())
    }
}
