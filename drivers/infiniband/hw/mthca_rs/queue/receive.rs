// SPDX-License-Identifier: GPL-2.0

//! Posting to a QP's receive queue.

use kernel::prelude::*;
use rdma::request::ReceiveRequests;

use super::{
    batch::Unrung,
    model::Model,
    qp::KernelQp,
    wqe::{
        list_bytes,
        write_list,
        Control,
        Wqe, //
    },
};

impl<M: Model> KernelQp<M> {
    /// Posts `requests`, up to the first that is refused.
    #[inline(always)]
    pub(crate) fn post_receive(&self, requests: &mut ReceiveRequests<'_>) -> Result {
        let shape = &self.receive.shape;
        let mut next = self.next_receive.lock();
        let mut unrung = Unrung::new(M::MAX_RECEIVES, |batch| {
            M::ring_receive(&self.receive_bell, batch)
        });

        for request in requests {
            let index = *next;
            let Some(vacancy) = self.receive.vacancy(index) else {
                return Err(self.full("receive queue", &self.receive));
            };
            let Some(list) = request.sges(shape.sges) else {
                return Err(self.invalid("too many scatter entries"));
            };
            let wqe = Wqe::at(&self.memory, shape, index)?;

            vacancy.set_room(list_bytes(list));
            write_list(wqe.body, list);
            M::finish_receive(wqe, list.len(), shape.sges, || {
                Control::at(&self.memory, shape, shape.before(index)).ok()
            });

            let size = (list.len() as u32).wrapping_add(1);
            *next = shape.after(index);
            unrung.add(shape.offset_of(index), size, vacancy.fill(request.id()));
        }
        Ok(())
    }
}
