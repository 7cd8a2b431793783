// SPDX-License-Identifier: GPL-2.0

//! The family of the MT23108, and of the MT25208 in its compatibility mode.

pub(super) mod av;
mod bring_up;
pub(super) mod data_path;
pub(super) mod sizing;

use kernel::{
    prelude::*,
    sync::Arc, //
};

use self::av::AvTable;
use super::{
    eq::Causes,
    Arming,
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
            SrqContext,
            TavorSrqContext, //
        },
        doorbell,
        geometry::{
            QpShape,
            Shape, //
        },
        qp::QpContext,
        record::Kind,
        regs, //
    },
    profile::Chip, //
};

/// Tavor's codes name absolute rates: those of a 1X link, a 4X link, and a 1X link at double speed.
const RATES: [(u8, u32); 3] = [(1, 1), (2, 4), (3, 2)];

/// A card that keeps its contexts in its own memory.
pub(super) struct Tavor<'a> {
    avs: Arc<AvTable<'a>>,
    hca: Arc<Hca<'a>>,
}

impl<'a> Tavor<'a> {
    /// Has a frame of its own, so that the firmware's description leaves the stack.
    #[inline(never)]
    pub(super) fn open(cmd: &Arc<Commands<'a>>, chip: Chip) -> Result<Arc<Self>> {
        let hca = Hca::open(cmd, chip, bring_up::start(cmd, chip)?)?;
        Ok(Arc::new(
            Self {
                avs: Arc::new(AvTable::new(&hca)?, GFP_KERNEL)?,
                hca,
            },
            GFP_KERNEL,
        )?)
    }
}

impl<'a> Hal<'a> for Tavor<'a> {
    fn hca(&self) -> &Arc<Hca<'a>> {
        &self.hca
    }

    fn eq_context(&self) -> EqContext {
        EqContext {
            uar: self.hca.kernel_uar,
            tavor_pd: self.hca.driver_pd,
            ..EqContext::default()
        }
    }

    fn eq_doorbell(&self, eqn: u32, entries: u32) -> Result<EqDoorbell<'a>> {
        Ok(EqDoorbell::Tavor {
            doorbell: self.hca.doorbell(doorbell::EQ)?,
            eqn,
            index_mask: entries - 1,
        })
    }

    fn intx(&self) -> Result<Intx<'a>> {
        let pci = self.hca.pci;
        let causes = Causes::Tavor(
            pci.register::<regs::ECR>()?,
            pci.register::<regs::CLEAR_ECR>()?,
        );
        Intx::new(&self.hca, regs::TAVOR_CLEAR_INTERRUPT, causes)
    }

    fn doorbell(&self, kind: Kind, number: u32) -> Result<Doorbell<'a>> {
        let register = self.hca.doorbell(match kind {
            Kind::Send => doorbell::SEND,
            Kind::Receive | Kind::Srq => doorbell::RECEIVE,
            Kind::CqConsumer | Kind::CqArm => doorbell::CQ,
        })?;
        Ok(Doorbell::Tavor(data_path::Doorbell { register, number }))
    }

    fn arming(&self, cqn: u32) -> Result<Arming<'a>> {
        let register = self.hca.doorbell(doorbell::CQ)?;
        Ok(Arming::Tavor(data_path::Arming::new(register, cqn)))
    }

    fn user_records(&self, _: u32) -> Result<Option<Arc<UserRecords<'a>>>> {
        Ok(None)
    }

    fn needs_power_of_two(&self) -> bool {
        false
    }

    fn describe_rings(&self, _: &mut QpContext, _: &QpShape) {}

    fn schedule(&self, context: &mut QpContext, queue: u8) {
        context.tavor_sched_queue = queue;
    }

    fn srq_context(&self, setup: &SrqSetup) -> SrqContext {
        SrqContext::Tavor(TavorSrqContext {
            descriptor_size: 1u8.wrapping_shl(setup.shape.log_segments().into()),
            pd: setup.pd,
            lkey: setup.lkey,
            uar: setup.uar,
            ..Default::default()
        })
    }

    fn query_srq_limit(&self, srqn: u32) -> Result<u16> {
        Ok(self
            .hca
            .cmd
            .run(QuerySrq::<TavorSrqContext>::new(srqn))?
            .limit)
    }

    fn max_srq_limit(&self, shape: &Shape) -> u32 {
        shape.depth
    }

    fn av_table(&self) -> Option<Arc<AvTable<'a>>> {
        Some(self.avs.clone())
    }

    fn slow_code(&self, wanted: u32, _port: u32) -> u8 {
        let known = RATES.iter().find(|&&(_, multiple)| multiple == wanted);
        known.map_or(FULL_RATE, |&(code, _)| code)
    }

    fn multiple(&self, code: u8, port: u32) -> u32 {
        let known = RATES.iter().find(|&&(known, _)| known == code);
        known.map_or(port, |&(_, multiple)| multiple)
    }
}
