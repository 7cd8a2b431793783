// SPDX-License-Identifier: GPL-2.0

//! The commands that move a QP between states.

use fabric::{Attributes, Service, State};

use super::{
    context,
    receive::{Posted, ReceiveQueue},
    send::{Array, SendQueue},
    wqe::{SMALLEST_STRIDE, UNIT},
    Qp, Queues,
};
use crate::{
    card::Card,
    command::{Outcome, Refusal, Reply, Request, Status},
    doorbell::RecordKind,
    layout::{path, qp_transition, qpc, query_dev_lim, Field},
    report::Rule,
    variant::RDB_ENTRY,
};

// The input modifier.
const QPN_MASK: u32 = (1 << 24) - 1;
const NOTIFY_DRAINED: u32 = 1 << 31;
/// The opcode modifier by which `2RST_QP` takes a QP from any state, not only from error.
const FROM_ANY_STATE: u32 = 2;

// The service types of a context.
const RC: u32 = 0;
const UC: u32 = 1;
const UD: u32 = 3;
const MLX: u32 = 7;

const fn primary(field: Field) -> Field {
    field.at(qpc::PRIMARY)
}

const fn alternate(field: Field) -> Field {
    field.at(qpc::ALTERNATIVE)
}

const fn destination(base: usize) -> [Field; 11] {
    [
        path::RLID.at(base),
        path::MY_LID_PATH_BITS.at(base),
        path::G.at(base),
        path::HOP_LIMIT.at(base),
        path::MAX_STAT_RATE.at(base),
        path::MGID_INDEX.at(base),
        path::FLOW_LABEL.at(base),
        path::TCLASS.at(base),
        path::SL.at(base),
        path::RGID_H.at(base),
        path::RGID_L.at(base),
    ]
}

const PM_STATE_BIT: u32 = 10;

/// The fields that each bit of the optional parameter mask brings in.
const OPTIONAL: &[(u32, &[Field])] = &[
    (0, &destination(qpc::ALTERNATIVE)),
    (
        0,
        &[
            alternate(path::PORT_NUMBER),
            alternate(path::PKEY_INDEX),
            alternate(path::ACK_TIMEOUT),
        ],
    ),
    (1, &[qpc::RRE]),
    (2, &[qpc::RAE]),
    (3, &[qpc::RWE]),
    (4, &[primary(path::PKEY_INDEX)]),
    (5, &[qpc::Q_KEY]),
    (6, &[qpc::MIN_RNR_NAK]),
    (7, &destination(qpc::PRIMARY)),
    (8, &[qpc::SRA_MAX, qpc::SRE, qpc::SAE]),
    (9, &[qpc::RRA_MAX]),
    (PM_STATE_BIT, &[qpc::PM_STATE]),
    (11, &[primary(path::PORT_NUMBER)]),
    (12, &[qpc::RETRY_COUNT]),
    (13, &[alternate(path::RNR_RETRY)]),
    (14, &[primary(path::ACK_TIMEOUT)]),
    (15, &[primary(path::RNR_RETRY)]),
    (16, &[qpc::TAVOR_SCHED_QUEUE, qpc::MEMFREE_SCHED_QUEUE]),
];

/// What `INIT2RTR` takes whatever the mask says.
const RECEIVER: &[&[Field]] = &[
    &destination(qpc::PRIMARY),
    &[qpc::MTU, qpc::MSG_MAX, qpc::REMOTE_QPN, qpc::NEXT_RCV_PSN],
    &[qpc::MIN_RNR_NAK, qpc::RRA_MAX, qpc::RA_BUFF_INDX],
];

/// What `RTR2RTS` takes whatever the mask says.
const SENDER: &[&[Field]] = &[
    &[
        qpc::NEXT_SEND_PSN,
        qpc::RETRY_COUNT,
        qpc::FLIGHT_LIM,
        qpc::ACK_REQ_FREQ,
    ],
    &[qpc::SRA_MAX, qpc::SRE, qpc::SWE, qpc::SAE],
    &[
        primary(path::ACK_TIMEOUT),
        primary(path::RNR_RETRY),
        alternate(path::RNR_RETRY),
    ],
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transition {
    InitToInit,
    InitToRtr,
    RtrToRts,
    RtsToRts,
    SqeToRts,
    RtsToSqd,
    SqdToSqd,
    SqdToRts,
    ToError,
}

impl Transition {
    /// The state that it needs, if any, and the one that it leads to.
    fn states(self) -> (Option<State>, State) {
        match self {
            Self::InitToInit => (Some(State::Init), State::Init),
            Self::InitToRtr => (Some(State::Init), State::Rtr),
            Self::RtrToRts => (Some(State::Rtr), State::Rts),
            Self::RtsToRts => (Some(State::Rts), State::Rts),
            Self::SqeToRts => (Some(State::Sqe), State::Rts),
            Self::RtsToSqd => (Some(State::Rts), State::Sqd),
            Self::SqdToSqd => (Some(State::Sqd), State::Sqd),
            Self::SqdToRts => (Some(State::Sqd), State::Rts),
            Self::ToError => (None, State::Error),
        }
    }

    /// Copies the fields that this transition and the mailbox's mask select into `context`.
    fn merge(self, mailbox: &[u8], context: &mut [u8]) {
        let required = match self {
            Self::InitToRtr => RECEIVER,
            Self::RtrToRts => SENDER,
            _ => &[],
        };
        let mask = qp_transition::OPT_PARAM_MASK.get(mailbox);
        let optional = OPTIONAL
            .iter()
            .filter(|(bit, _)| (mask >> bit) & 1 != 0)
            .map(|it| it.1);
        for field in required.iter().copied().chain(optional).flatten() {
            field.copy(&mailbox[qp_transition::QPC..], context);
        }
    }
}

fn nonsense(text: &str) -> Refusal {
    Refusal::bad_parameter(Rule::Command, text)
}

impl Card {
    fn service(&self, qpn: u32, context: &[u8]) -> Result<Service, Refusal> {
        let port = primary(path::PORT_NUMBER).get(context);
        let is = |kind: usize| self.hca.qps.special[kind].is_some_and(|first| qpn & !1 == first);
        match (qpc::ST.get(context), is(0), is(1)) {
            (RC, false, false) => Ok(Service::Rc),
            (UC, false, false) => Ok(Service::Uc),
            (UD, false, false) => Ok(Service::Ud),
            (MLX, true, _) if port == qpn % 2 + 1 => Ok(Service::Smi),
            (MLX, _, true) if port == qpn % 2 + 1 => Ok(Service::Gsi),
            _ => Err(nonsense(
                "the service type or port does not suit the QP's number",
            )),
        }
    }

    /// Checks what a user can choose, once the QP is in `state`.
    fn check_attributes(&self, context: &[u8], state: State) -> Result<(), Refusal> {
        let port = primary(path::PORT_NUMBER).get(context);
        let sized = matches!(state, State::Init | State::Error)
            || (1..=self.variant.limit(query_dev_lim::MAX_MTU)).contains(&qpc::MTU.get(context));
        let valid = (1..=self.variant.ports.into()).contains(&port)
            && primary(path::PKEY_INDEX).get(context)
                >> self.variant.limit(query_dev_lim::LOG_MAX_PKEY)
                == 0
            && context::migration(context).is_some();
        (sized && valid).then_some(()).ok_or(Refusal::BAD_PARAMETER)
    }

    /// Describes one of a mem-free card's work queues.
    fn array(&self, qpn: u32, context: &[u8], kind: RecordKind) -> Result<Option<Array>, Refusal> {
        let fields = match kind {
            RecordKind::Send => [
                qpc::SND_DB_RECORD_INDEX,
                qpc::SND_WQE_BASE_ADR_L,
                qpc::LOG_SQ_STRIDE,
                qpc::LOG_SQ_SIZE,
            ],
            _ => [
                qpc::RCV_DB_RECORD_INDEX,
                qpc::RCV_WQE_BASE_ADR_L,
                qpc::LOG_RQ_STRIDE,
                qpc::LOG_RQ_SIZE,
            ],
        };
        let [index, base, log_stride, log_size] = fields.map(|field| field.get(context));
        let Some(record) = self.locate_record(qpc::USR_PAGE.get(context), index, kind, qpn)? else {
            return Ok(None);
        };
        let stride = UNIT << log_stride;
        if stride < SMALLEST_STRIDE || log_size > self.variant.log_queue_size() {
            return Err(nonsense("a work queue has an impossible stride or size"));
        }
        Ok(Some(Array {
            record,
            base,
            stride: stride as u32,
            size: 1 << log_size,
            counter: 0,
        }))
    }

    /// Adds to the use counts of a QP's CQs and SRQ.
    fn count_users(&mut self, context: &[u8], change: i32) {
        for field in [qpc::CQN_SND, qpc::CQN_RCV] {
            if let Some(cq) = self.cq_mut(field.get(context)) {
                cq.users = cq.users.saturating_add_signed(change);
            }
        }
        let srq = self.hca.srqs.get_mut(&qpc::SRQN.get(context));
        if let Some(srq) = srq.filter(|_| qpc::SRQ.is_set(context)) {
            srq.users = srq.users.saturating_add_signed(change);
        }
    }

    pub fn create_qp(&mut self, request: &Request) -> Outcome {
        let (profile, qpn) = (&self.hca.profile, request.modifier & QPN_MASK);
        let index = profile.qps.usable(qpn)?;
        if self.hca.qps.table.contains_key(&index) {
            return Err(Status::BadQpState.into());
        }
        let context: [u8; qpc::SIZE] =
            std::array::from_fn(|at| request.input[qp_transition::QPC + at]);
        let service = self.service(qpn, &context)?;
        self.check_uar(qpc::USR_PAGE.get(&context))?;
        self.check_attributes(&context, State::Init)?;
        if [qpc::CQN_SND, qpc::CQN_RCV]
            .iter()
            .any(|cqn| self.cq(cqn.get(&context)).is_none())
        {
            return Err(nonsense("the QP names an absent CQ"));
        }
        if !qpc::RSC.is_set(&context) {
            return Err(nonsense("receives are not signalled"));
        }
        let send = SendQueue {
            array: self.array(qpn, &context, RecordKind::Send)?,
            ..Default::default()
        };
        let extension = profile.extended_qps.address(index);
        let mut held = Vec::from_iter(send.array.map(|array| array.record.range()));
        held.push(extension..extension + profile.extended_qps.entry);
        let receive = if qpc::SRQ.is_set(&context) {
            let srqn = qpc::SRQN.get(&context);
            if !self.hca.srqs.contains_key(&srqn) || !qpc::RIC.is_set(&context) {
                return Err(nonsense(
                    "the QP names an absent SRQ, or would send credits for one",
                ));
            }
            ReceiveQueue::Shared(srqn)
        } else {
            let array = self.array(qpn, &context, RecordKind::Receive)?;
            held.extend(array.map(|array| array.record.range()));
            array.map_or_else(|| ReceiveQueue::List(Posted::default()), ReceiveQueue::Ring)
        };
        let attributes = Attributes {
            little_endian_atomics: !profile.big_endian_host,
            ..Default::default()
        };
        let mut qp = Box::new(Qp {
            transport: fabric::Qp::new(qpn, service, attributes),
            queues: Queues {
                number: qpn,
                service,
                context,
                send,
                receive,
                lost_completion: false,
            },
            footprint: self.settle(profile.qps.address(index), &context, held)?,
            timer: None,
            scheduled: false,
            flush_from: None,
        });
        qp.configure(&self.variant);
        qp.transport.set_state(State::Init);
        self.count_users(&context, 1);
        self.hca.qps.table.insert(index, qp);
        Ok(Reply::None)
    }

    /// The wrong state is no violation: a QP can fail at any time, and a user can lie about it.
    pub fn modify_qp(&mut self, transition: Transition, request: &Request) -> Outcome {
        let qpn = request.modifier & QPN_MASK;
        self.hca.profile.qps.usable(qpn)?;
        let outcome = self.with_qp(qpn, |card, qp| card.apply(transition, request, qp));
        outcome.unwrap_or(Err(Status::BadQpState.into()))
    }

    fn apply(&mut self, transition: Transition, request: &Request, qp: &mut Qp) -> Outcome {
        let (from, to) = transition.states();
        if from.is_some_and(|from| from != qp.transport.state() || qp.transport.is_draining()) {
            return Err(Status::BadQpState.into());
        }
        let mut context = qp.current_context();
        if !request.input.is_empty() {
            transition.merge(&request.input, &mut context);
        }
        self.check_attributes(&context, to)?;
        if transition == Transition::InitToRtr && qp.queues.service == Service::Rc {
            let rdbs = &self.hca.profile.rdbs;
            let start = rdbs.start & !u64::from(u32::MAX) | qpc::RA_BUFF_INDX.get64(&context);
            let end = start + (u64::from(RDB_ENTRY) << qpc::RRA_MAX.get(&context));
            if start < rdbs.start || end > rdbs.end {
                return Err(nonsense("the QP's read buffers are outside their table"));
            }
            self.extend(&mut qp.footprint, start..end)?;
        }
        self.store(&mut qp.footprint, &context)?;
        qp.queues.context = context;
        qp.configure(&self.variant);
        if transition == Transition::RtsToSqd {
            qp.transport.attributes.notify_drained = request.modifier & NOTIFY_DRAINED != 0;
        }
        qp.transport.set_state(to);
        if let Some(migration) = context::migration(&context) {
            if migration != qp.transport.migration() {
                let before = qp.transport.attributes.path;
                qp.transport.set_migration(migration);
                if qp.transport.attributes.path != before {
                    qp.queues.migrate();
                }
            }
        }
        Ok(Reply::None)
    }

    pub fn query_qp(&mut self, request: &Request) -> Outcome {
        let (table, qpn) = (self.hca.profile.qps, request.modifier & QPN_MASK);
        // Even a QP in reset has its context looked up.
        self.context_read(table.address(table.usable(qpn)?), &mut [0; qpc::SIZE])?;
        let mut mailbox = [0; qp_transition::SIZE];
        if let Some(qp) = self.qp_mut(qpn) {
            mailbox[qp_transition::QPC..][..qpc::SIZE].copy_from_slice(&qp.current_context());
        }
        Ok(Reply::context(&qp_transition::LAYOUT, &mailbox))
    }

    pub fn reset_qp(&mut self, request: &Request) -> Outcome {
        let reply = self.query_qp(request)?;
        let qpn = request.modifier & QPN_MASK;
        let state = self.qp_mut(qpn).map(|qp| qp.transport.state());
        if request.op_modifier & FROM_ANY_STATE == 0 && state != Some(State::Error) {
            return Err(Status::BadQpState.into());
        }
        let index = self.hca.profile.qps.index(qpn);
        if let Some(mut qp) = state.and_then(|_| self.hca.qps.table.remove(&index)) {
            self.set_timer(&mut qp, None);
            self.count_users(&qp.queues.context, -1);
            self.vacate(qp.footprint);
        }
        Ok(reply.unless(request.no_output()))
    }

    /// Names the pair of QPs that are QP0 or QP1 of the two ports; zero names none.
    pub fn conf_special_qp(&mut self, request: &Request) -> Outcome {
        let (table, first) = (self.hca.profile.qps, request.modifier);
        if first != 0 && (first % 2 != 0 || table.usable(first)? != first) {
            return Err(nonsense(
                "special QPs must start at an even number in the table",
            ));
        }
        self.hca.qps.special[request.op_modifier as usize] = (first != 0).then_some(first);
        Ok(Reply::None)
    }
}
