// SPDX-License-Identifier: GPL-2.0

//! Receiving on UD QPs, QP0 and QP1.

use super::attributes::Service;
use super::context::Context;
use super::memory::scatter;
use super::work::Queue;
use crate::packet::{Body, GRH_SIZE, GSI_QKEY};
use crate::{Delivery, MAD_SIZE};

pub(super) fn receive(context: &mut Context<'_>, delivery: &Delivery) {
    let Some(pkey_index) = admit(context, delivery) else {
        return;
    };
    let Some(request) = context.backend.next_receive() else {
        let port = context.node.port_mut(delivery.port);
        if let (Service::Smi, Some(port)) = (context.mode.service, port) {
            port.counters.vl15_dropped += 1;
        }
        return;
    };

    let (packet, list) = (&delivery.packet, request.scatter.iter().copied());
    let filler = packet
        .grh()
        .is_none()
        .then(|| context.backend.absent_grh())
        .flatten();
    let grh = packet
        .grh()
        .or(filler.as_ref().map(|it| &it[..]))
        .unwrap_or_default();
    let stored = scatter(
        context.backend,
        list.clone(),
        GRH_SIZE as u32,
        packet.payload(),
    )
    .and_then(|()| scatter(context.backend, list, 0, grh));
    match stored {
        Ok(()) => {
            let length = (GRH_SIZE + packet.payload().len()) as u32;
            context.complete_receive(request.id, delivery, length, pkey_index);
        }
        Err(status) => context.fail(request.id, Queue::Receive, status),
    }
}

/// Checks the port and the keys. Returns the index of the P_Key that matched.
fn admit(context: &mut Context<'_>, delivery: &Delivery) -> Option<u16> {
    let headers = delivery.packet.headers();
    let Body::Datagram { qkey, .. } = headers.body else {
        return None;
    };
    let path = &context.attributes.path;
    if delivery.port != path.port {
        return None;
    }
    let is_mad = delivery.packet.payload().len() == MAD_SIZE;
    let (own_qkey, only_index) = match context.mode.service {
        Service::Smi => return is_mad.then_some(0),
        Service::Gsi if !is_mad => return None,
        Service::Gsi => (GSI_QKEY, None),
        _ => (context.attributes.qkey, Some(path.pkey_index)),
    };

    let port = context.node.port_mut(delivery.port)?;
    let index = port.match_pkey(headers.base.pkey, only_index)?;
    if qkey != own_qkey {
        port.settings.qkey_violations = port.settings.qkey_violations.saturating_add(1);
        return None;
    }
    Some(index)
}
