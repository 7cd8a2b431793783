// SPDX-License-Identifier: GPL-2.0

//! Shared receive queues, which on both families are linked lists of WQEs.

use fabric::ReceiveRequest;

use crate::{
    card::Card,
    command::{Outcome, Refusal, Reply, Request},
    doorbell::{Doorbell, Record, RecordKind},
    eq::{self, event},
    layout::{memfree_srqc, put, record, tavor_srqc},
    memory::Footprint,
    qp::{Descriptors, Posted, SMALLEST_STRIDE, UNIT},
    report::Rule,
    tpt::Key,
};

#[derive(Debug)]
enum Source {
    /// Tavor is told of WQEs by doorbells.
    Doorbells(Posted),
    /// A mem-free card compares a record's counter with how many it has taken.
    Counter {
        record: Record,
        taken: u16,
        next: u32,
        size: u32,
    },
}

#[derive(Debug)]
pub struct Srq {
    context: Vec<u8>,
    footprint: Footprint,
    descriptors: Descriptors,
    uar: u32,
    /// In bytes.
    stride: usize,
    source: Source,
    /// An event is due when fewer WQEs than this are left.
    limit: u32,
    /// How many QPs take from here.
    pub users: u32,
}

impl Srq {
    pub fn pd(&self) -> u32 {
        self.descriptors.key.pd
    }

    pub fn posted(&mut self) -> Option<&mut Posted> {
        match &mut self.source {
            Source::Doorbells(posted) => Some(posted),
            Source::Counter { .. } => None,
        }
    }
}

impl Card {
    fn available(&self, srqn: u32, srq: &Srq, labelled: bool) -> u32 {
        match srq.source {
            Source::Doorbells(ref posted) => posted.len() as u32,
            Source::Counter {
                record,
                taken,
                size,
                ..
            } => {
                let found = if labelled {
                    self.read_record(record)
                } else {
                    self.peek_record(record)
                };
                let counter = found.map_or(taken, |found| record::COUNTER.get(&found) as u16);
                let count = counter.wrapping_sub(taken).into();
                if count > size {
                    let text = format!("the record of SRQ {srqn:#x} claims {count} WQEs");
                    self.report.violation(Rule::Record, text);
                    return 0;
                }
                count
            }
        }
    }

    pub fn take_from_srq(&mut self, srqn: u32) -> Option<ReceiveRequest> {
        let mut srq = self.hca.srqs.remove(&srqn)?;
        let available = self.available(srqn, &srq, true);
        let request = match &mut srq.source {
            _ if available == 0 => None,
            Source::Doorbells(posted) => posted
                .pop()
                .map(|request| self.refetch_receive(srq.descriptors, request)),
            Source::Counter { taken, next, .. } => {
                let wqe = self.fetch_receive(srq.descriptors, *next, srq.stride);
                *taken = taken.wrapping_add(1);
                *next = wqe.next_address();
                Some(wqe.request(0))
            }
        };
        if request.is_some() && available - 1 < srq.limit {
            srq.limit = 0;
            self.raise(eq::entry(event::SRQ_LIMIT, srqn));
        }
        self.hca.srqs.insert(srqn, srq);
        request
    }

    pub fn ring_srq(&mut self, srqn: u32, doorbell: Doorbell) {
        let Some(mut srq) = self.hca.srqs.remove(&srqn) else {
            return self.bad_doorbell(format_args!("there is no SRQ {srqn:#x}"));
        };
        if let Source::Doorbells(posted) = &mut srq.source {
            if self.through_uar(doorbell, srq.uar, "SRQ", srqn) {
                self.post_receives(posted, srq.descriptors, doorbell, Some(srq.stride));
            }
        }
        self.hca.srqs.insert(srqn, srq);
    }

    pub fn sw2hw_srq(&mut self, request: &Request) -> Outcome {
        let (context, table, srqn) = (&request.input, self.hca.profile.srqs, request.modifier);
        if !self.variant.has_srq() || table.claim(srqn, &self.hca.srqs)? != srqn {
            return Err(Refusal::bad_parameter(
                Rule::Command,
                format!("there is no SRQ {srqn:#x}"),
            ));
        }
        let fields = if self.variant.memfree() {
            use memfree_srqc::{L_KEY, PD, USR_PAGE, WQE_ADDR_H};
            [L_KEY, PD, USR_PAGE, WQE_ADDR_H]
        } else {
            use tavor_srqc::{L_KEY, PD, UAR, WQE_ADDR_H};
            [L_KEY, PD, UAR, WQE_ADDR_H]
        };
        let [key, pd, uar, high] = fields.map(|field| field.get(context));
        self.check_uar(uar)?;
        let index = memfree_srqc::SRQ_DB_RECORD_INDEX.get(context);
        let record = self.locate_record(uar, index, RecordKind::Srq, srqn)?;
        let (stride, source) = match record {
            Some(record) => {
                let next = memfree_srqc::SRQ_WQE_BASE_ADR_L.get(context);
                let size = 1 << memfree_srqc::LOG_SRQ_SIZE.get(context);
                let stride = UNIT << memfree_srqc::LOG_RQ_STRIDE.get(context);
                (
                    stride,
                    Source::Counter {
                        record,
                        taken: 0,
                        next,
                        size,
                    },
                )
            }
            None => (
                UNIT * tavor_srqc::DS.get(context) as usize,
                Source::Doorbells(Posted::default()),
            ),
        };
        if stride < SMALLEST_STRIDE {
            return Err(Refusal::bad_parameter(
                Rule::Command,
                format!("a stride of {stride}"),
            ));
        }
        let stored = &context[..tavor_srqc::SIZE];
        let held = record.iter().map(Record::range).collect();
        let srq = Srq {
            context: context.clone(),
            footprint: self.settle(table.address(srqn), stored, held)?,
            descriptors: Descriptors {
                key: Key { key, pd },
                high,
                queue: "srq",
                number: srqn,
            },
            uar,
            stride,
            source,
            limit: 0,
            users: 0,
        };
        self.hca.srqs.insert(srqn, srq);
        Ok(Reply::None)
    }

    pub fn query_srq(&mut self, request: &Request) -> Outcome {
        let srq = self
            .hca
            .srqs
            .get(&request.modifier)
            .ok_or_else(|| request.not_owned())?;
        let count = self.available(request.modifier, srq, false);
        let mut context = srq.context.clone();
        Ok(match srq.source {
            Source::Doorbells(_) => {
                put!(
                    &mut context,
                    tavor_srqc {
                        WQE_CNT: count,
                        LWM: srq.limit
                    }
                );
                Reply::context(&tavor_srqc::LAYOUT, &context)
            }
            Source::Counter { taken, .. } => {
                put!(
                    &mut context,
                    memfree_srqc {
                        WQE_CNT: count,
                        LWM: srq.limit,
                        SRQ_WQE_COUNTER: taken,
                    }
                );
                Reply::context(&memfree_srqc::LAYOUT, &context)
            }
        })
    }

    pub fn hw2sw_srq(&mut self, request: &Request) -> Outcome {
        let reply = self.query_srq(request)?;
        if let Some(srq) = self.hca.srqs.remove(&request.modifier) {
            if srq.users != 0 {
                let text = format!("SRQ {:#x} is taken back from under a QP", request.modifier);
                self.report.violation(Rule::ObjectInUse, text);
            }
            self.vacate(srq.footprint);
        }
        Ok(reply.unless(request.no_output()))
    }

    pub fn arm_srq(&mut self, request: &Request) -> Outcome {
        let srq = self
            .hca
            .srqs
            .get_mut(&request.modifier)
            .ok_or_else(|| request.not_owned())?;
        srq.limit = u16::try_from(request.in_param)
            .map_err(|_| Refusal::BAD_PARAMETER)?
            .into();
        Ok(Reply::None)
    }
}
