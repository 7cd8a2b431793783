// SPDX-License-Identifier: GPL-2.0

//! The family of the MT25204, and of the MT25208 in its native mode.

mod bring_up;
pub(super) mod data_path;
pub(super) mod doorbell_records;
pub(super) mod sizing;

use kernel::{
    prelude::*,
    sync::Arc, //
};

use self::doorbell_records::DoorbellRecords;
use super::{
    eq::Causes,
    Arming,
    AvTable,
    Doorbell,
    EqDoorbell,
    Hal,
    Intx,
    SrqSetup,
    UserRecords,
    FULL_RATE, //
};
use crate::{
    cmd::{
        Commands,
        QuerySrq, //
    },
    hca::Hca,
    hw::{
        context::{
            EqContext,
            MemFreeSrqContext,
            SrqContext, //
        },
        doorbell::{
            self,
            memfree::ArmRequest,
            Arm, //
        },
        geometry::{
            QpShape,
            Shape, //
        },
        qp::QpContext,
        record::Kind, //
    },
    profile::{
        Chip,
        BASIC_STATIC_RATES, //
    },
    sys::mmio::Register, //
};

/// The distance in words between the consumer index registers of two EQs.
const INDEX_STRIDE: usize = 2;

// The mem-free codes name fractions of the port's rate.
const QUARTER_RATE: u8 = 1;
const EIGHTH_RATE: u8 = 2;
const HALF_RATE: u8 = 3;

/// A card that keeps its contexts in host memory.
pub(super) struct MemFree<'a> {
    records: Arc<DoorbellRecords<'a>>,
    eq_arm: Register<'a>,
    hca: Arc<Hca<'a>>,
}

impl<'a> MemFree<'a> {
    /// Has a frame of its own, so that the firmware's description leaves the stack.
    #[inline(never)]
    pub(super) fn open(cmd: &Arc<Commands<'a>>, chip: Chip) -> Result<Arc<Self>> {
        let hca = Hca::open(cmd, chip, bring_up::start(cmd, chip)?)?;
        let this = Self {
            records: DoorbellRecords::new(&hca)?,
            // The register has a bit for each of 64 EQs. It is big-endian, and ours are the low half.
            eq_arm: hca.pci.register_at(hca.firmware.eq_arm, 1)?,
            hca,
        };
        Ok(Arc::new(this, GFP_KERNEL)?)
    }
}

impl<'a> Hal<'a> for MemFree<'a> {
    fn hca(&self) -> &Arc<Hca<'a>> {
        &self.hca
    }

    fn eq_context(&self) -> EqContext {
        EqContext {
            memfree: true,
            memfree_pd: self.hca.driver_pd,
            ..EqContext::default()
        }
    }

    fn eq_doorbell(&self, eqn: u32, _entries: u32) -> Result<EqDoorbell<'a>> {
        let (pci, indices) = (self.hca.pci, self.hca.firmware.eq_consumer_index);
        Ok(EqDoorbell::MemFree {
            consumer_index: pci.register_at(indices, eqn as usize * INDEX_STRIDE)?,
            arm: self.eq_arm,
            bit: 1 << eqn,
        })
    }

    fn intx(&self) -> Result<Intx<'a>> {
        let clear = self.hca.firmware.start_or_clear_interrupt;
        Intx::new(&self.hca, clear, Causes::MemFree(self.eq_arm))
    }

    fn doorbell(&self, kind: Kind, number: u32) -> Result<Doorbell<'a>> {
        Ok(Doorbell::MemFree(data_path::Doorbell {
            record: self.records.alloc(kind, number)?,
            send: self.hca.doorbell(doorbell::SEND)?,
            number,
        }))
    }

    fn arming(&self, cqn: u32) -> Result<Arming<'a>> {
        Ok(Arming::MemFree(data_path::Arming {
            record: Arc::new(self.records.alloc(Kind::CqArm, cqn)?, GFP_KERNEL)?,
            doorbell: self.hca.doorbell(doorbell::CQ)?,
            requests: Arm::ALL.map(|arm| ArmRequest::new(cqn, arm)),
        }))
    }

    fn user_records(&self, uar: u32) -> Result<Option<Arc<UserRecords<'a>>>> {
        self.records.user_table(uar).map(Some)
    }

    fn needs_power_of_two(&self) -> bool {
        true
    }

    fn describe_rings(&self, context: &mut QpContext, shape: &QpShape) {
        context.log_rq_size = shape.receive.log_depth();
        context.log_rq_stride = shape.receive.log_segments();
        context.log_sq_size = shape.send.log_depth();
        context.log_sq_stride = shape.send.log_segments();
        context.send_wqe_base = shape.send.offset;
    }

    fn schedule(&self, context: &mut QpContext, queue: u8) {
        context.memfree_sched_queue = queue;
    }

    fn srq_context(&self, setup: &SrqSetup) -> SrqContext {
        SrqContext::MemFree(MemFreeSrqContext {
            log_size: setup.shape.log_depth(),
            srqn: setup.srqn,
            lkey: setup.lkey,
            db_index: setup.record_index,
            log_stride: setup.shape.log_segments(),
            uar: setup.uar,
            eqn: setup.eqn,
            pd: setup.pd,
            ..Default::default()
        })
    }

    fn query_srq_limit(&self, srqn: u32) -> Result<u16> {
        Ok(self
            .hca
            .cmd
            .run(QuerySrq::<MemFreeSrqContext>::new(srqn))?
            .limit)
    }

    fn max_srq_limit(&self, shape: &Shape) -> u32 {
        shape.depth - 1
    }

    fn av_table(&self) -> Option<Arc<AvTable<'a>>> {
        None
    }

    fn slow_code(&self, wanted: u32, port: u32) -> u8 {
        match port.div_ceil(wanted) {
            ..=1 => FULL_RATE,
            2 => HALF_RATE,
            3..=4 => QUARTER_RATE,
            _ => EIGHTH_RATE,
        }
    }

    fn multiple(&self, code: u8, port: u32) -> u32 {
        match code {
            FULL_RATE => port,
            // Old firmware slows down to the rate of a 1X link, whatever the port's.
            _ if self.hca.limits.stat_rate_support == BASIC_STATIC_RATES => 1,
            HALF_RATE => port / 2,
            QUARTER_RATE => port / 4,
            EIGHTH_RATE => port / 8,
            _ => port,
        }
    }
}
