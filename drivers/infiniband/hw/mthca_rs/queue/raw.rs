// SPDX-License-Identifier: GPL-2.0

//! Sends on QP0 and QP1, for which the card wants the packet headers ready-made.

use kernel::{
    prelude::*,
    sync::{
        atomic::{
            Atomic,
            Relaxed, //
        },
        Arc, //
    },
};
use rdma::{
    qp::{
        QpChange,
        QpHandle,
        QpType, //
    },
    request::{
        Operation,
        SendFlag,
        SendRequest,
        Sge, //
    },
};

use super::writer::{
    bits_if,
    Destination,
    Refusal,
    WqeWriter,
    Written, //
};
use crate::{
    hca::Hca,
    hw::{
        descriptor::{
            store,
            write_list,
            Wqe, //
        },
        ud_header::{
            self,
            Route,
            UdHeader,
            MANAGEMENT_LANE,
            PERMISSIVE_LID, //
        },
        wqe::{
            self,
            flags,
            Opcode, //
        },
    },
    mr::{
        Pd,
        SpecialQpUse, //
    },
    sys::dma::{
        Be32,
        DmaBuffer, //
    },
};

/// In a request's Q_Key, asks for the QP's own.
const OWN_QKEY: u32 = 1 << 31;
/// The largest MTU, and so the largest datagram.
const MAX_PAYLOAD: u64 = 2048;

/// The headers of a special QP's outstanding sends, and the attributes that go into them.
pub(crate) struct RawHeaders<'a> {
    /// One header for each send WQE.
    buffer: DmaBuffer<'a>,
    /// Lets the card read `buffer` by its DMA address.
    lkey: u32,
    smi: bool,
    port: u8,
    pkey_index: Atomic<u32>,
    qkey: Atomic<u32>,
    psn: Atomic<u32>,
    handle: QpHandle,
    hca: Arc<Hca<'a>>,
    _use: SpecialQpUse,
}

impl<'a> RawHeaders<'a> {
    /// Makes room for the headers of `depth` sends. `pd` must be one of the kernel's.
    pub(crate) fn new(
        hca: &Arc<Hca<'a>>,
        pd: &Pd<'a>,
        kind: QpType,
        port: u8,
        depth: u32,
        handle: QpHandle,
    ) -> Result<KBox<Self>> {
        let headers = Self {
            buffer: DmaBuffer::new(
                hca.pci.function,
                depth.max(1) as usize * ud_header::MAX_BYTES,
                GFP_KERNEL,
            )?,
            lkey: pd.physical_lkey().ok_or(EINVAL)?,
            smi: kind == QpType::Smi,
            port,
            pkey_index: Atomic::new(0),
            qkey: Atomic::new(0),
            psn: Atomic::new(0),
            handle,
            hca: hca.clone(),
            _use: pd.special_qp()?,
        };
        Ok(KBox::new(headers, GFP_KERNEL)?)
    }

    /// Takes note of a modification that the card has accepted.
    pub(crate) fn apply(&self, change: &QpChange) {
        for (attribute, value) in [
            (&self.pkey_index, change.pkey_index.map(u32::from)),
            (&self.qkey, change.qkey),
            (&self.psn, change.send_psn),
        ] {
            if let Some(value) = value {
                attribute.store(value, Relaxed);
            }
        }
    }

    fn header(
        &self,
        request: &SendRequest<'_, Destination<'_>>,
        immediate: Option<u32>,
        list: &[Sge],
    ) -> Result<UdHeader, Refusal> {
        let datagram = request.datagram().ok_or(Refusal::Opcode)?;
        let path = &datagram.ah.path;

        let payload = Sge::total_length(list);
        if payload > MAX_PAYLOAD {
            return Err(Refusal::TooLong);
        }
        let pkey_index = if self.smi {
            self.pkey_index.load(Relaxed) as u16
        } else {
            datagram.pkey_index
        };
        let pkey = self.handle.cached_pkey(self.port, pkey_index);

        Ok(UdHeader {
            lane: if self.smi { MANAGEMENT_LANE } else { 0 },
            service_level: path.sl & ud_header::SERVICE_LEVEL_MASK,
            dlid: path.dlid,
            slid: match path.dlid {
                PERMISSIVE_LID => PERMISSIVE_LID,
                _ => (path.path_bits & ud_header::PATH_BITS_MASK).into(),
            },
            route: path.grh.map(|grh| Route {
                traffic_class: grh.traffic_class,
                flow_label: grh.flow_label,
                hop_limit: grh.hop_limit,
                source: grh.sgid,
                destination: grh.dgid,
            }),
            solicited: request.flags().contains(SendFlag::Solicited),
            pkey: pkey.map_err(|_| Refusal::PkeyIndex)?,
            destination_qp: datagram.qpn,
            psn: self.psn.load(Relaxed),
            qkey: match datagram.qkey & OWN_QKEY {
                0 => datagram.qkey,
                _ => self.qkey.load(Relaxed),
            },
            source_qp: u32::from(!self.smi),
            immediate,
            payload_bytes: payload as u16,
        })
    }
}

impl WqeWriter for RawHeaders<'_> {
    #[inline(never)]
    fn write(
        &self,
        _: bool,
        wqe: Wqe<'_>,
        index: u32,
        request: SendRequest<'_, Destination<'_>>,
        list: &[Sge],
    ) -> Result<Written, Refusal> {
        // The MAD layer takes no notice of a flushed send, and would wait seconds for its answer.
        if self.hca.is_dead() {
            return Err(Refusal::Dead);
        }
        let (opcode, immediate) = match request.operation() {
            Some(Operation::Send) => (Opcode::Send, None),
            Some(Operation::SendWithImmediate(data)) => (Opcode::SendImmediate, Some(data)),
            _ => return Err(Refusal::Opcode),
        };
        let header = self.header(&request, immediate, list)?;

        let (first, rest) = wqe.body.split_first().ok_or(Refusal::NoRoom)?;
        store(
            rest.get(list.len()).ok_or(Refusal::NoRoom)?,
            wqe::ICRC_PLACEHOLDER,
        );
        write_list(rest, list, false);

        let offset = index as usize * ud_header::MAX_BYTES;
        let mut words = self
            .buffer
            .cells::<Be32>()
            .iter()
            .skip(offset / size_of::<Be32>());
        let mut bytes = 0u32;
        header.pack(|value| {
            if let Some(word) = words.next() {
                word.set(value);
                bytes = bytes.wrapping_add(size_of::<Be32>() as u32);
            }
        });
        let address = self.buffer.range().address().wrapping_add(offset as u64);
        store(first, wqe::data(address, bytes, self.lkey));
        self.psn.store(header.psn.wrapping_add(1), Relaxed);

        let mut flags = bits_if(request.flags(), SendFlag::Signaled, flags::SIGNALED)
            | u32::from(header.service_level) << flags::SERVICE_LEVEL_SHIFT;
        if self.smi {
            flags |= flags::MANAGEMENT_LANE;
        }
        if header.dlid == PERMISSIVE_LID {
            flags |= flags::KEEP_SOURCE_LID;
        }
        wqe.control
            .set_flags(flags, u32::from(header.dlid) << u16::BITS);

        // Beside the gather list are the headers and the CRC.
        Ok(Written::new(opcode, 2, list))
    }
}
