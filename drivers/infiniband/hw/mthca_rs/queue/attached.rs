// SPDX-License-Identifier: GPL-2.0

//! The tie between a QP of the kernel and its CQs.

use core::ops::Deref;

use kernel::{
    prelude::*,
    sync::Arc, //
};

use super::{
    completion::Member,
    cq::KernelCq,
    number_map::NumberMap,
    qp::{
        KernelQp,
        QpSetup, //
    },
};
use crate::{
    hal::DynHal,
    mr::MrTable, //
};

/// A QP's rings, with its place in its one or two CQs.
///
/// Dropping it removes the QP's entries from them, and so must come after the QP's reset.
pub(crate) struct AttachedQp<'a> {
    qp: Arc<KernelQp<'a>>,
    send_cq: Arc<KernelCq<'a>>,
    receive_cq: Arc<KernelCq<'a>>,
}

impl<'a> AttachedQp<'a> {
    /// Makes empty rings, whose completions the CQs report.
    pub(crate) fn new(
        mrs: &Arc<MrTable<'a>>,
        hal: &DynHal<'a>,
        setup: QpSetup<'_, 'a>,
        send_cq: &Arc<KernelCq<'a>>,
        receive_cq: &Arc<KernelCq<'a>>,
    ) -> Result<Self> {
        let handle = setup.handle;
        let (qp, sends, receives) = KernelQp::new(mrs, hal, setup)?;
        let (mut sends, mut receives) = (Some(sends), Some(receives));
        let this = Self {
            qp,
            send_cq: send_cq.clone(),
            receive_cq: receive_cq.clone(),
        };
        for cq in this.cqs() {
            let member = Member {
                qp: this.qp.clone(),
                handle: handle.clone(),
                sends: sends.take_if(|_| Arc::ptr_eq(cq, send_cq)),
                receives: receives.take_if(|_| Arc::ptr_eq(cq, receive_cq)),
            };
            NumberMap::insert(|| cq.members.lock(), this.qp.qpn, member)?;
        }
        Ok(this)
    }

    fn cqs(&self) -> impl Iterator<Item = &Arc<KernelCq<'a>>> {
        let distinct = !Arc::ptr_eq(&self.send_cq, &self.receive_cq);
        [Some(&self.receive_cq), distinct.then_some(&self.send_cq)]
            .into_iter()
            .flatten()
    }

    /// Empties both queues of a QP that the card has reset, and drops its unpolled completions.
    pub(crate) fn reset(&self) -> Result {
        let qp = &*self.qp;
        {
            let (mut queue, mut members) = (qp.rq.lock(), self.receive_cq.members.lock());
            self.receive_cq.purge(qp);
            qp.receive_doorbell.reset();
            let member = members.get_mut(qp.qpn);
            queue.reset(member.and_then(|it| it.receives.as_mut()).ok_or(EINVAL)?)?;
        }
        let (mut queue, mut members) = (qp.sq.lock(), self.send_cq.members.lock());
        self.send_cq.purge(qp);
        qp.send_doorbell.reset();
        let member = members.get_mut(qp.qpn);
        queue.reset(member.and_then(|it| it.sends.as_mut()).ok_or(EINVAL)?)
    }
}

impl<'a> Deref for AttachedQp<'a> {
    type Target = KernelQp<'a>;

    #[inline]
    fn deref(&self) -> &KernelQp<'a> {
        &self.qp
    }
}

impl Drop for AttachedQp<'_> {
    fn drop(&mut self) {
        for cq in self.cqs() {
            let mut members = cq.members.lock();
            cq.purge(&self.qp);
            // This does not drop the rings under the lock, since `self` still holds them.
            members.remove(self.qp.qpn);
        }
    }
}
