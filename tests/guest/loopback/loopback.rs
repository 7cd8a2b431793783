// SPDX-License-Identifier: GPL-2.0

//! An InfiniBand device without hardware, whose one port is cabled to itself.
//!
//! It offers RC and UD to the kernel's consumers. This file has its verbs, and [`fabric`] does what
//! a card would. A QP's lock for sends is taken before that of the fabric.

#![forbid(unsafe_code)]

mod fabric;

use kernel::{
    faux, new_spinlock_irq,
    prelude::*,
    rbtree::RBTreeNode,
    sync::{
        atomic::{
            Atomic,
            Relaxed, //
        },
        Arc,
        SpinLockIrq, //
    },
};
use rdma::{
    ah::{
        AhOps,
        Path, //
    },
    completion::Completions,
    context::ContextOps,
    cq::{
        CqOps,
        CqRequest, //
    },
    device::{
        Attributes,
        DeviceOps,
        Identity,
        Options,
        Registration, //
    },
    mr::{
        AccessFlags,
        MrOps,
        NewMr, //
    },
    pd::PdOps,
    port::{
        Gid,
        Mtu,
        PortOps,
        PortStatus,
        TableLengths, //
    },
    qp::{
        NewQp,
        QpChange,
        QpOps,
        QpRequest,
        QpStatus,
        QpType, //
    },
    request::{
        ReceiveRequests,
        SendRequests, //
    },
    srq::SrqOps,
    user::User,
    work_queue::{
        Sends,
        WorkQueue, //
    },
    Name, //
};

use fabric::{
    Fabric,
    Key, //
};

module! {
    type: LoopbackModule,
    name: "ib_loopback",
    description: "InfiniBand loopback device",
    license: "GPL",
}

/// A locally administered EUI-64.
const GUID: u64 = 0x0200_0000_0000_0001;
const GID: Gid = (0xfe80 << 112 | GUID as u128).to_be_bytes();
const LID: u16 = 1;
const MAX_REQUESTS: u32 = 1 << 12;
const MAX_CQ_ENTRIES: u32 = 1 << 16;
const MAX_SGES: u32 = 8;

struct LoopbackModule {
    _device: Registration<'static, Loopback>,
}

impl kernel::Module for LoopbackModule {
    fn init(module: &'static ThisModule) -> Result<Self> {
        let loopback = Loopback {
            fabric: Arc::pin_init(new_spinlock_irq!(Fabric::default()), GFP_KERNEL)?,
            // The specification keeps 0 and 1 for the management QPs.
            next_number: Atomic::new(2),
        };
        let parent = faux::Registration::new(c"ib_loopback", None)?;
        let options = Options::new(module, Name::numbered(c"loop")?);
        Ok(Self {
            _device: Registration::software(parent, loopback, options)?,
        })
    }
}

struct Loopback {
    fabric: Arc<SpinLockIrq<Fabric>>,
    next_number: Atomic<u64>,
}

impl Loopback {
    /// A number for a PD, a CQ or a QP. It has the 24 bits of a QP's, and is never used again.
    fn new_number(&self) -> Result<u32> {
        match self.next_number.fetch_add(1, Relaxed) {
            number @ ..0xff_ffff => Ok(number as u32),
            _ => Err(ENOSPC),
        }
    }
}

impl DeviceOps for Loopback {
    fn identity(&self) -> Identity {
        Identity {
            node_guid: GUID,
            node_description: [0; _],
            ports: 1,
            tables: TableLengths { gids: 1, pkeys: 1 },
            completion_vectors: 1,
            srq: false,
        }
    }

    fn query_device(&self) -> Result<Attributes> {
        Ok(Attributes {
            atomics: true,
            max_qp_requests: MAX_REQUESTS,
            max_cq_entries: MAX_CQ_ENTRIES,
            max_sges: MAX_SGES,
            max_pkeys: 1,
            ..Attributes::default()
        })
    }
}

impl PortOps for Loopback {
    fn query_port(&self, _port: u8) -> Result<PortStatus> {
        const ACTIVE: u8 = 4;
        const LINK_UP: u8 = 5;

        Ok(PortStatus {
            state: ACTIVE,
            physical_state: LINK_UP,
            max_mtu: Mtu::Bytes4096 as u8,
            active_mtu: Mtu::Bytes4096 as u8,
            active_width: 1,
            active_speed: 1,
            max_message: 1 << 31,
            lid: LID,
            ..PortStatus::default()
        })
    }

    fn query_gid(&self, _port: u8, _index: u16) -> Result<Gid> {
        Ok(GID)
    }

    fn query_pkey(&self, _port: u8, _index: u16) -> Result<u16> {
        Ok(u16::MAX)
    }
}

impl ContextOps for Loopback {
    type Context = ();
}

impl SrqOps for Loopback {
    type Srq = ();
}

impl PdOps for Loopback {
    type Pd = u32;

    fn create_pd(&self, _user: Option<User<'_, ()>>) -> Result<u32> {
        self.new_number()
    }
}

impl MrOps for Loopback {
    type Mr = ();

    fn create_dma_mr(&self, &pd: &u32, access: AccessFlags) -> Result<NewMr<()>> {
        let Key(key) = Key::new(pd, access);
        Ok(NewMr {
            data: (),
            lkey: key,
            rkey: key,
        })
    }
}

impl AhOps for Loopback {
    type Ah = Path;

    fn create_ah(&self, _pd: &u32, path: &Path) -> Result<Path> {
        Ok(*path)
    }
}

impl CqOps for Loopback {
    type Cq = u32;

    const MISSES_EVENTS: bool = true;

    fn create_cq(&self, request: CqRequest<'_, Self>) -> Result<(u32, u32)> {
        if request.entries > MAX_CQ_ENTRIES {
            return Err(EINVAL);
        }
        let number = self.new_number()?;
        let cq = fabric::Cq::new(request.entries, request.notifier)?;
        let node = RBTreeNode::new(number, cq, GFP_KERNEL)?;
        self.fabric.lock().cqs.insert(node);
        Ok((number, request.entries))
    }

    fn stop_cq(&self, cq: &u32) {
        // Dropping it sleeps, and so must wait for the unlock.
        let cq = self.fabric.lock().cqs.remove_node(cq);
        drop(cq);
    }

    fn is_cq_empty(&self, cq: &u32) -> bool {
        let fabric = self.fabric.lock();
        fabric.cqs.get(cq).is_none_or(fabric::Cq::is_empty)
    }

    fn poll_cq(&self, &cq: &u32, completions: &mut Completions<'_>) -> Result {
        self.fabric.lock().poll(cq, completions)
    }

    fn arm_cq(&self, cq: &u32, solicited_only: bool) -> Result {
        if let Some(cq) = self.fabric.lock().cqs.get_mut(cq) {
            cq.arm(solicited_only);
        }
        Ok(())
    }
}

#[pin_data]
struct Qp {
    number: u32,
    #[pin]
    sends: SpinLockIrq<WorkQueue<Sends>>,
}

impl QpOps for Loopback {
    type Qp = Pin<KBox<Qp>>;

    fn create_qp(&self, request: QpRequest<'_, Self>) -> Result<NewQp<Self::Qp>> {
        let capacity = request.capacity;
        if !matches!(request.kind, QpType::Rc | QpType::Ud) {
            return Err(EOPNOTSUPP);
        }
        if capacity.send_requests.max(capacity.receive_requests) > MAX_REQUESTS
            || capacity.send_sges.max(capacity.receive_sges) > MAX_SGES
            || capacity.inline_bytes > 0
        {
            return Err(EINVAL);
        }

        let number = self.new_number()?;
        let (sends, completer) = WorkQueue::new(&request.handle, capacity.send_requests)?;
        let node = RBTreeNode::new(number, fabric::Qp::new(&request, completer)?, GFP_KERNEL)?;
        let qp = pin_init!(Qp {
            number,
            sends <- new_spinlock_irq!(sends),
        });
        let data = KBox::pin_init(qp, GFP_KERNEL)?;
        self.fabric.lock().qps.insert(node);
        Ok(NewQp {
            data,
            number,
            capacity,
        })
    }

    fn modify_qp(&self, qp: &Self::Qp, change: &QpChange) -> Result {
        let mut sends = qp.sends.lock();
        self.fabric.lock().modify(qp.number, change, &mut sends)
    }

    fn query_qp(&self, qp: &Self::Qp) -> Result<QpStatus> {
        Ok(self.fabric.lock().qp(qp.number)?.status.clone())
    }

    fn destroy_qp(&self, qp: Self::Qp) {
        // As for a CQ.
        let rest = self.fabric.lock().remove(qp.number);
        drop(rest);
    }

    fn post_send(&self, qp: &Self::Qp, requests: &mut SendRequests<'_, Path>) -> Result {
        let mut sends = qp.sends.lock();
        let mut posting = sends.post(requests)?;
        while let Some(next) = posting.next_request()? {
            // The lock keeps a poll from meeting the completion before the request is committed.
            let mut fabric = self.fabric.lock();
            fabric.send(qp.number, next.index(), &next.request())?;
            next.commit();
        }
        Ok(())
    }

    fn post_receive(&self, qp: &Self::Qp, requests: &mut ReceiveRequests<'_>) -> Result {
        self.fabric.lock().post_receives(qp.number, requests)
    }
}
