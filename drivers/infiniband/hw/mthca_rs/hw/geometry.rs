// SPDX-License-Identifier: GPL-2.0

//! The sizes and places of rings.
//!
//! This arithmetic is part of the user ABI: `libmthca` lays out its own rings by the same rules
//! and sends only their key, so the two results must agree exactly.

use kernel::prelude::*;
use rdma::qp::{
    Capacity,
    QpType, //
};

use super::wqe::{
    DATAGRAM_SEGMENTS,
    INLINE_HEADER_BYTES,
    MIN_STRIDE,
    SEGMENT_BYTES, //
};

/// What the card allows of a work queue.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bounds {
    /// The most WQEs.
    pub(crate) depth: u32,
    /// The most scatter or gather entries in a WQE.
    pub(crate) sges: u32,
    /// The most bytes in a WQE.
    pub(crate) wqe_bytes: u32,
    /// Whether the card finds a WQE by masking a counter, which takes a power-of-two depth.
    pub(crate) power_of_two: bool,
}

impl Bounds {
    fn round(&self, depth: u32) -> Result<u32> {
        if self.power_of_two && depth > 0 {
            depth.checked_next_power_of_two().ok_or(EINVAL)
        } else {
            Ok(depth)
        }
    }

    /// The stride for WQEs of `segments`, as a shift.
    fn shift(segments: u32) -> u32 {
        let bytes = (segments * SEGMENT_BYTES).max(MIN_STRIDE);
        bytes.next_power_of_two().ilog2()
    }

    fn max_segments(&self) -> u32 {
        self.wqe_bytes / SEGMENT_BYTES
    }

    /// A ring whose WQEs hold `segments`, of which `overhead` are not data. What the stride
    /// leaves over becomes room for more data segments.
    fn ring(&self, depth: u32, segments: u32, overhead: u32) -> Result<(Shape, u32)> {
        if depth > self.depth || segments > self.max_segments() {
            return Err(EINVAL);
        }
        let shift = Self::shift(segments);
        let room = ((1 << shift) / SEGMENT_BYTES).min(self.max_segments()) - overhead;
        let shape = Shape {
            offset: 0,
            depth: self.round(depth)?,
            shift,
            sges: room.min(self.sges).try_into()?,
        };
        Ok((shape, room))
    }
}

/// One ring of WQEs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shape {
    /// Where the first WQE is, in bytes.
    pub(crate) offset: u32,
    /// The number of WQEs.
    pub(crate) depth: u32,
    /// The logarithm of the distance between WQEs.
    pub(crate) shift: u32,
    /// The most scatter or gather entries in a request.
    pub(crate) sges: u16,
}

impl Shape {
    /// An SRQ for `requests`. One more WQE always stays on the free list, as its tail.
    pub(crate) fn shared(bounds: &Bounds, requests: u32, sges: u32) -> Result<Self> {
        if requests > bounds.depth || sges > bounds.sges {
            return Err(EINVAL);
        }
        Self {
            offset: 0,
            depth: bounds.round(requests.checked_add(1).ok_or(EINVAL)?)?,
            shift: Bounds::shift(1 + sges),
            sges: sges.try_into()?,
        }
        .checked()
    }

    /// Refuses a ring that a 32-bit offset could not span.
    fn checked(self) -> Result<Self> {
        let end = u64::from(self.offset) + (u64::from(self.depth) << self.shift);
        u32::try_from(end).map(|_| self).map_err(|_| EINVAL)
    }

    /// Where WQE `index` is, in bytes. `index` is at most the depth.
    #[inline]
    pub(crate) fn offset_of(&self, index: u32) -> u32 {
        self.offset.wrapping_add(index.wrapping_shl(self.shift))
    }

    /// The WQE at `offset`. For an offset outside the ring, it is not below the depth.
    #[inline]
    pub(crate) fn index_at(&self, offset: u32) -> u32 {
        offset.wrapping_sub(self.offset).wrapping_shr(self.shift)
    }

    /// The last WQE, which precedes the first, in a ring that is not empty.
    pub(crate) fn last(&self) -> u32 {
        self.depth.wrapping_sub(1)
    }

    /// The distance between WQEs, in bytes.
    #[inline]
    pub(crate) fn stride(&self) -> u32 {
        1u32.wrapping_shl(self.shift)
    }

    /// The stride as contexts hold it: the logarithm of its size in segments.
    pub(crate) fn log_segments(&self) -> u8 {
        (self.shift - SEGMENT_BYTES.ilog2()) as u8
    }

    /// The logarithm of a power-of-two depth. An empty ring counts as one WQE.
    pub(crate) fn log_depth(&self) -> u8 {
        self.depth.max(1).ilog2() as u8
    }

    /// The first byte after the ring.
    pub(crate) fn end(&self) -> u32 {
        self.offset_of(self.depth)
    }
}

/// The segments that a raw packet of QP0 or QP1 spends on its headers and its CRC.
const RAW_SEGMENTS: u32 = 2;

/// The segments of a send WQE that are not gather entries.
fn overhead(kind: QpType) -> u32 {
    1 + match kind {
        // The remote address.
        QpType::Rc | QpType::Uc => 1,
        QpType::Ud => DATAGRAM_SEGMENTS as u32,
        QpType::Smi | QpType::Gsi => RAW_SEGMENTS,
    }
}

/// The two rings of a QP, which share one buffer with the receive ring first. The WQEs of each have
/// room for at least one entry, however few were wanted.
#[derive(Clone, Copy)]
pub(crate) struct QpShape {
    pub(crate) receive: Shape,
    pub(crate) send: Shape,
    inline_bytes: u32,
}

impl QpShape {
    /// An RC WQE always has room for an atomic: control, address, operands and one buffer.
    const ATOMIC_SEGMENTS: u32 = 4;

    /// Lays out a QP. Only `libmthca` can post inline data, so only a `user` QP is granted any.
    pub(crate) fn new(
        bounds: &Bounds,
        kind: QpType,
        wanted: &Capacity,
        user: bool,
    ) -> Result<Self> {
        let hidden_sges = match kind {
            QpType::Smi | QpType::Gsi => RAW_SEGMENTS,
            _ => 0,
        };
        if wanted.send_sges > bounds.sges.saturating_sub(hidden_sges)
            || wanted.receive_sges > bounds.sges
            || wanted.inline_bytes > if user { bounds.wqe_bytes } else { 0 }
        {
            return Err(EINVAL);
        }

        let (receive, _) = bounds.ring(wanted.receive_requests, 1 + wanted.receive_sges, 1)?;
        let receive = receive.checked()?;

        let inline_segments = (wanted.inline_bytes + INLINE_HEADER_BYTES).div_ceil(SEGMENT_BYTES);
        let mut segments = overhead(kind) + wanted.send_sges.max(inline_segments);
        if kind == QpType::Rc {
            segments = segments.max(Self::ATOMIC_SEGMENTS);
        }
        let (send, room) = bounds.ring(wanted.send_requests, segments, overhead(kind))?;
        let offset = receive.end().checked_next_multiple_of(send.stride());
        let send = Shape {
            offset: offset.ok_or(EINVAL)?,
            ..send
        };

        Ok(Self {
            receive,
            send: send.checked()?,
            inline_bytes: if user {
                room * SEGMENT_BYTES - INLINE_HEADER_BYTES
            } else {
                0
            },
        })
    }

    /// What the QP was granted.
    pub(crate) fn capacity(&self) -> Capacity {
        Capacity {
            send_requests: self.send.depth,
            receive_requests: self.receive.depth,
            send_sges: self.send.sges.into(),
            receive_sges: self.receive.sges.into(),
            inline_bytes: self.inline_bytes,
        }
    }
}

#[cfg(mthca_kunit)]
#[kunit_tests(mthca_geometry)]
mod tests {
    use super::*;
    use crate::sys::random::Random;

    const SINAI: Bounds = Bounds {
        depth: 16384,
        sges: 27,
        wqe_bytes: 496,
        power_of_two: true,
    };

    /// Those of a card whose limits the driver has accepted.
    fn any_bounds(random: &mut Random) -> Bounds {
        let wqe_bytes = 80 + random.below(1008 - 80 + 1);
        let power_of_two = random.bool();
        Bounds {
            depth: (1 << random.below(17)) - u32::from(!power_of_two),
            sges: 1 + random.below((wqe_bytes - 64) / SEGMENT_BYTES),
            wqe_bytes,
            power_of_two,
        }
    }

    #[test]
    fn datagram_qp_of_ipoib() -> Result {
        let wanted = Capacity {
            send_requests: 129,
            receive_requests: 257,
            send_sges: 18,
            receive_sges: 1,
            inline_bytes: 0,
        };
        let shape = QpShape::new(&SINAI, QpType::Ud, &wanted, false)?;
        assert_eq!((shape.receive.depth, shape.receive.stride()), (512, 64));
        assert_eq!((shape.send.depth, shape.send.stride()), (256, 512));
        assert_eq!((shape.receive.sges, shape.send.sges), (3, 27));
        assert_eq!(shape.send.offset, 32768);
        Ok(())
    }

    #[test]
    fn tavor_keeps_depths_and_aligns_the_send_ring() -> Result {
        let tavor = Bounds {
            power_of_two: false,
            ..SINAI
        };
        let wanted = Capacity {
            send_requests: 5,
            receive_requests: 3,
            inline_bytes: 100,
            ..Default::default()
        };
        let shape = QpShape::new(&tavor, QpType::Rc, &wanted, true)?;
        assert_eq!((shape.send.offset, shape.send.depth), (256, 5));
        assert_eq!(shape.capacity().inline_bytes, 220);
        assert_eq!(Shape::shared(&tavor, 100, 4)?.depth, 101);
        assert_eq!(Shape::shared(&SINAI, 128, 4)?.depth, 256);
        Ok(())
    }

    #[test]
    fn any_request_is_met_in_full_or_refused() {
        let mut random = Random::new(2);
        let mut granted = 0;
        for _ in 0..5000 {
            let mut pick = |usual: u32| match random.below(16) {
                0 => u32::MAX - random.below(8),
                _ => random.below(usual),
            };
            let wanted = Capacity {
                send_requests: pick(20000),
                receive_requests: pick(20000),
                send_sges: pick(32),
                receive_sges: pick(32),
                inline_bytes: pick(512),
            };
            let kind = random.pick(&[QpType::Rc, QpType::Uc, QpType::Ud, QpType::Gsi]);
            let bounds = random.maybe(any_bounds).unwrap_or(SINAI);
            if let Ok(srq) = Shape::shared(&bounds, wanted.receive_requests, wanted.receive_sges) {
                assert!(srq.depth > wanted.receive_requests);
                assert!(srq.stride() >= (1 + wanted.receive_sges) * SEGMENT_BYTES);
            }
            let Ok(shape) = QpShape::new(&bounds, kind, &wanted, true) else {
                continue;
            };
            granted += 1;
            let got = shape.capacity();
            assert!(
                got.send_requests >= wanted.send_requests
                    && got.receive_requests >= wanted.receive_requests
            );
            assert!(got.send_sges >= wanted.send_sges && got.receive_sges >= wanted.receive_sges);
            assert!(got.send_sges.min(got.receive_sges) >= bounds.sges.min(1));
            assert!(got.inline_bytes >= wanted.inline_bytes);
            assert!(shape.send.offset >= shape.receive.end());
            let largest = (overhead(kind) + got.send_sges) * SEGMENT_BYTES;
            assert!(largest <= shape.send.stride().min(bounds.wqe_bytes));
        }
        assert!(granted > 500);
    }
}
