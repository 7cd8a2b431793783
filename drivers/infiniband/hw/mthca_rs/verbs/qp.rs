// SPDX-License-Identifier: GPL-2.0

//! Queue pairs: their life from creation to destruction.

mod modify;
mod query;
mod transition;

use kernel::{
    new_mutex,
    prelude::*,
    sync::Mutex, //
};
use rdma::{
    details::Details,
    qp::{
        Capacity,
        NewQp,
        QpChange,
        QpOps,
        QpRequest,
        QpState,
        QpStatus,
        QpType, //
    },
    request::{
        ReceiveRequests,
        SendRequests, //
    },
    user::User, //
};

use self::transition::Remembered;
use super::{
    abi,
    context::{
        record_index,
        Context, //
    },
    Verbs, //
};
use crate::{
    cmd::SpecialQp,
    hal::UserRecord,
    hca::Number,
    hw::{
        geometry::{
            Bounds,
            QpShape, //
        },
        qp::{
            QpContext,
            QpParameters,
            Service, //
        },
    },
    log::debug,
    queue::{
        AttachedQp,
        QpSetup,
        RawHeaders, //
    },
};

/// The logarithm of the packets between requests for an acknowledgement.
const ACK_REQUEST_FREQUENCY: u8 = 10;
/// The logarithm of the packets that may be unacknowledged.
const FLIGHT_LIMIT: u8 = 9;

/// A QP of the kernel or of a process. The fields are in the order of teardown.
pub(crate) struct Qp<'a> {
    settings: Pin<KBox<Settings>>,
    rings: Rings<'a>,
    kind: QpType,
    capacity: Capacity,
    number: Number<'a>,
}

/// What goes into a QP's context.
#[pin_data]
struct Settings {
    #[pin]
    state: Mutex<State>,
    /// What each transition's input starts as: the fields that are the same in all, and no option.
    blank: QpParameters,
}

enum Rings<'a> {
    Kernel(AttachedQp<'a>),
    User {
        _records: [Option<UserRecord<'a>>; 2],
    },
}

/// What modifying a QP changes.
struct State {
    /// The state that was last set or seen. The card may have moved on to an error state.
    current: QpState,
    remembered: Remembered,
    /// Whether the card may be using the rings. Unlike `current`, this never rests on what the
    /// card or a user claims.
    hw_owned: bool,
    qpn: u32,
}

impl Drop for Qp<'_> {
    fn drop(&mut self) {
        let state = self.settings.state.lock();
        if state.hw_owned && !self.number.hca().cmd.reset_qp(state.qpn) {
            self.number.set_aside();
        }
    }
}

impl<'a> Qp<'a> {
    /// The rings, unless they are a process's and so out of the kernel's reach.
    #[inline]
    fn kernel(&self) -> Result<&AttachedQp<'a>> {
        match &self.rings {
            Rings::Kernel(rings) => Ok(rings),
            Rings::User { .. } => Err(EINVAL),
        }
    }
}

impl<'a> Verbs<'a> {
    /// What the card allows of a QP's work queues.
    pub(super) fn queue_bounds(&self) -> Bounds {
        let limits = &self.hca.limits;
        Bounds {
            depth: limits.max_wqes,
            sges: limits.max_sg,
            wqe_bytes: limits.max_desc_sz,
            power_of_two: self.hal.needs_power_of_two(),
        }
    }

    /// The fixed part of the context, as far as it does not depend on who owns the rings.
    fn fixed_context(&self, request: &QpRequest<'_, Self>, qpn: u32) -> QpContext {
        let service = match request.kind {
            QpType::Rc => Service::Rc,
            QpType::Uc => Service::Uc,
            QpType::Ud => Service::Ud,
            QpType::Smi | QpType::Gsi => Service::Mlx,
        };
        QpContext {
            service: service as u8,
            descriptor_events: true,
            qpn,
            pd: request.pd.number(),
            ack_request_frequency: ACK_REQUEST_FREQUENCY,
            flight_limit: FLIGHT_LIMIT,
            send_write: true,
            signal_all_sends: request.signal_all,
            send_cqn: request.send_cq.number(),
            invalid_credits: request.srq.is_some(),
            signal_all_receives: true,
            rdb_address: self.hca.profile.rdb_address(qpn),
            receive_cqn: request.receive_cq.number(),
            use_srq: request.srq.is_some(),
            srqn: request.srq.map_or(0, |srq| srq.number()),
            ..Default::default()
        }
    }

    fn kernel_rings(
        &self,
        request: &QpRequest<'_, Self>,
        shape: &QpShape,
        context: &mut QpContext,
    ) -> Result<Rings<'a>> {
        let QpRequest { kind, port, pd, .. } = *request;
        let (hca, handle) = (&self.hca, &request.handle);
        let (send_cq, receive_cq) = (request.send_cq.kernel()?, request.receive_cq.kernel()?);
        let srq = request.srq.map(|srq| srq.kernel().cloned()).transpose()?;
        let raw = special(kind)
            .map(|_| RawHeaders::new(hca, pd, kind, port, shape.send.depth, handle.clone()))
            .transpose()?;
        let setup = QpSetup {
            kind,
            qpn: context.qpn,
            pd: context.pd,
            shape,
            handle,
            raw,
            srq,
        };
        let qp = AttachedQp::new(&self.mrs, &*self.hal, setup, send_cq, receive_cq)?;

        context.uar = hca.kernel_uar;
        context.wqe_lkey = qp.lkey;
        (context.send_db_index, context.receive_db_index) = qp.record_indices();
        Ok(Rings::Kernel(qp))
    }

    fn user_rings(
        &self,
        user: &User<'_, Context<'a>>,
        context: &mut QpContext,
    ) -> Result<Rings<'a>> {
        let request: abi::CreateQp = user.data.read()?;
        let process = user.context;
        self.resources.check_key(context.pd, request.lkey)?;
        let _records = [
            process.map_record(&user.data, request.sq_db_index, request.sq_db_page)?,
            process.map_record(&user.data, request.rq_db_index, request.rq_db_page)?,
        ];

        context.uar = process.uar.number();
        context.wqe_lkey = request.lkey;
        [context.send_db_index, context.receive_db_index] = _records.each_ref().map(record_index);
        Ok(Rings::User { _records })
    }
}

fn special(kind: QpType) -> Option<SpecialQp> {
    match kind {
        QpType::Smi => Some(SpecialQp::Smi),
        QpType::Gsi => Some(SpecialQp::Gsi),
        QpType::Rc | QpType::Uc | QpType::Ud => None,
    }
}

impl<'a> QpOps for Verbs<'a> {
    type Qp = Qp<'a>;

    fn create_qp(&self, request: QpRequest<'_, Self>) -> Result<NewQp<Qp<'a>>> {
        let (hca, kind, bounds) = (&self.hca, request.kind, self.queue_bounds());
        // Creation may need no command, and so nothing else would notice.
        if hca.is_dead() {
            return Err(EIO);
        }
        let shape = QpShape::new(&bounds, kind, &request.capacity, request.user.is_some())
            .inspect_err(|_| {
                debug!(hca.dev(), "{:?} is beyond {:?}\n", request.capacity, bounds)
            })?;
        let (number, port) = match (special(kind), &request.user) {
            (None, _) => (hca.alloc_qpn()?, 0),
            (Some(special), None) => (hca.alloc_special_qpn(special, request.port)?, request.port),
            (Some(_), Some(_)) => return Err(EOPNOTSUPP),
        };
        let qpn = number.number();

        let state = State {
            current: QpState::Reset,
            remembered: Remembered::on_port(port),
            hw_owned: false,
            qpn,
        };
        let blank = QpParameters {
            options: Default::default(),
            context: self.fixed_context(&request, qpn),
        };
        let settings = pin_init!(Settings {
            state <- new_mutex!(state, "Qp::state"),
            blank,
        });
        let mut settings = KBox::pin_init(settings, GFP_KERNEL)?;
        let fixed = &mut settings.as_mut().project().blank.context;
        fixed.primary.port = port;
        self.hal.describe_rings(fixed, &shape);
        let rings = match &request.user {
            None => self.kernel_rings(&request, &shape, fixed)?,
            Some(user) => self.user_rings(user, fixed)?,
        };
        let capacity = shape.capacity();
        let data = Qp {
            settings,
            rings,
            kind,
            capacity,
            number,
        };

        self.events.add_qp(qpn, request.handle)?;
        Ok(NewQp {
            data,
            number: qpn,
            capacity,
        })
    }

    fn modify_qp(&self, qp: &Qp<'a>, change: &QpChange) -> Result {
        self.modify(qp, change)
    }

    fn query_qp(&self, qp: &Qp<'a>) -> Result<QpStatus> {
        self.query(qp)
    }

    fn destroy_qp(&self, qp: Qp<'a>) {
        self.leave_groups(qp.number.number());
        self.events.remove_qp(qp.number.number());
    }

    #[inline(always)]
    fn post_send(&self, qp: &Qp<'a>, requests: &mut SendRequests<'_, Self::Ah>) -> Result {
        qp.kernel()?.post_send(requests)
    }

    #[inline(always)]
    fn post_receive(&self, qp: &Qp<'a>, requests: &mut ReceiveRequests<'_>) -> Result {
        qp.kernel()?.post_receive(requests)
    }

    fn describe_qp(&self, qp: &Qp<'a>, details: &Details) -> Result {
        let (context, capacity) = (&qp.settings.blank.context, &qp.capacity);
        details.hex(c"qpn", context.qpn)?;
        details.hex(c"send_cqn", context.send_cqn)?;
        details.hex(c"recv_cqn", context.receive_cqn)?;
        if context.use_srq {
            details.hex(c"srqn", context.srqn)?;
        }
        details.number(c"uar", context.uar)?;
        details.number(c"sq_depth", capacity.send_requests)?;
        details.number(c"rq_depth", capacity.receive_requests)?;
        if let Ok(rings) = qp.kernel() {
            let (sends, receives) = rings.outstanding();
            details.number(c"sq_outstanding", sends)?;
            details.number(c"rq_outstanding", receives)?;
        }
        Ok(())
    }
}
