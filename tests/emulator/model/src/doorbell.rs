// SPDX-License-Identifier: GPL-2.0

//! BAR2, whose pages are user access regions (UARs), and the doorbell records that go with them.

use std::{fmt::Display, ops::Range};

use serde_json::json;

use crate::{
    card::{Card, Phase},
    command::Refusal,
    layout::{self, query_dev_lim::NUM_RSVD_UARS, record, Layout},
    memory::Abort,
    report::{Category, Rule},
    tally::Purpose,
    variant::PAGE,
};

const SEND: u64 = 0x10;
const RECEIVE: u64 = 0x18;
const CQ: u64 = 0x20;
const EQ: u64 = 0x28;

/// One ring of a doorbell.
#[derive(Clone, Copy, Debug)]
pub struct Doorbell {
    pub uar: u32,
    pub bytes: [u8; 8],
}

/// What a doorbell record is for.
#[derive(Clone, Copy, Debug)]
pub enum RecordKind {
    CqIndex = 1,
    CqArm = 2,
    Send = 3,
    Receive = 4,
    Srq = 5,
}

/// A doorbell record that a context names.
#[derive(Clone, Copy, Debug)]
pub struct Record {
    address: u64,
    kind: RecordKind,
    number: u32,
}

impl Record {
    pub fn range(&self) -> Range<u64> {
        self.address..self.address + record::SIZE as u64
    }
}

type Handler = fn(&mut Card, Doorbell);

impl Card {
    pub fn write_uar(&mut self, offset: u64, data: &[u8]) {
        // The reserved pages have no doorbell but that for commands.
        let reserved = offset / PAGE < self.variant.limit(NUM_RSVD_UARS).into();
        let places = self.variant.command_doorbell();
        if let Some(places) = places.filter(|places| reserved || places.contains(&offset)) {
            return self.write_command_doorbell(places, offset, data);
        }
        let shift = self.hca.profile.uar_shift;
        let (uar, place) = ((offset >> shift) as u32, offset & ((1 << shift) - 1));
        // A 32-bit host writes a doorbell as two words, with nothing between them in that UAR.
        let halves = &mut self.hca.half_doorbells;
        match (halves.remove(&uar), <[u8; 4]>::try_from(data)) {
            (None, Ok(first)) if place % 8 == 0 => drop(halves.insert(uar, (place, first))),
            (None, _) => self.ring(uar, place, data),
            (Some((start, first)), Ok(second)) if place == start + 4 => {
                self.ring(uar, start, &[first, second].concat());
            }
            (Some((start, _)), _) => self.bad_doorbell(format_args!(
                "BAR2+{offset:#x} is written in the midst of the doorbell at {start:#x}"
            )),
        }
    }

    fn ring(&mut self, uar: u32, place: u64, data: &[u8]) {
        // After a fatal error the queues stand still, but commands may still end with an event.
        let serves_events = place == EQ && self.firmware.phase == Phase::Open;
        if !self.working() && !serves_events {
            self.counters.ignored_doorbells += 1;
            return;
        }
        let (name, layout, handler): (_, &Layout, Handler) = match (place, self.variant.memfree()) {
            (SEND, true) => (
                "send",
                &layout::memfree_send_doorbell::LAYOUT,
                Self::ring_send,
            ),
            (SEND, false) => (
                "send",
                &layout::tavor_send_doorbell::LAYOUT,
                Self::ring_send,
            ),
            (RECEIVE, false) => (
                "receive",
                &layout::receive_doorbell::LAYOUT,
                Self::ring_receive,
            ),
            (CQ, _) => ("cq", &layout::cq_doorbell::LAYOUT, Self::ring_cq),
            (EQ, false) => ("eq", &layout::eq_doorbell::LAYOUT, Self::ring_eq),
            _ => return self.bad_doorbell(format_args!("UAR {uar} has no doorbell at {place:#x}")),
        };
        let Ok(bytes) = data.try_into() else {
            return self.bad_doorbell(format_args!("a {name} doorbell of {} bytes", data.len()));
        };
        self.report.saw(
            Category::Doorbell,
            || json!({"kind": "doorbell", "name": name, "uar": uar, "fields": layout.decode(data)}),
        );
        handler(self, Doorbell { uar, bytes });
    }

    pub fn bad_doorbell(&self, text: impl Display) {
        self.report.violation(Rule::Doorbell, text);
    }

    /// Whether a doorbell came through the UAR of the object that it names.
    pub fn through_uar(&self, doorbell: Doorbell, uar: u32, kind: &str, number: u32) -> bool {
        if doorbell.uar != uar {
            let text = format!("{kind} {number:#x} has UAR {uar}, not {}", doorbell.uar);
            self.report.violation(Rule::Uar, text);
        }
        doorbell.uar == uar
    }

    /// Checks the UAR that a context names.
    pub fn check_uar(&self, uar: u32) -> Result<(), Refusal> {
        if (self.variant.limit(NUM_RSVD_UARS)..self.hca.profile.uars).contains(&uar) {
            Ok(())
        } else {
            Err(Refusal::bad_parameter(
                Rule::Uar,
                format!("UAR {uar} is reserved or absent"),
            ))
        }
    }

    /// Finds a context's doorbell record. Tavor has none.
    pub fn locate_record(
        &self,
        uar: u32,
        index: u32,
        kind: RecordKind,
        number: u32,
    ) -> Result<Option<Record>, Refusal> {
        if !self.variant.memfree() {
            return Ok(None);
        }
        let table = self.hca.profile.uar_contexts;
        let offset = u64::from(index) * record::SIZE as u64;
        if offset >= table.entry {
            let text = format!("{kind:?} record {index} is outside its UAR's context");
            return Err(Refusal::bad_parameter(Rule::Record, text));
        }
        Ok(Some(Record {
            address: table.address(uar) + offset,
            kind,
            number,
        }))
    }

    /// Reads a record that software may not have labelled yet.
    pub fn peek_record(&self, place: Record) -> Result<[u8; record::SIZE], Abort> {
        let mut bytes = [0; record::SIZE];
        self.dma_read(
            Purpose::Record,
            self.context_to_bus(place.address)?,
            &mut bytes,
        )?;
        Ok(bytes)
    }

    /// Reads a record, which must say whose it is.
    pub fn read_record(&self, place: Record) -> Result<[u8; record::SIZE], Abort> {
        let bytes = self.peek_record(place)?;
        let Record { kind, number, .. } = place;
        if record::RES.get(&bytes) != kind as u32 || record::NUMBER.get(&bytes) != number {
            let text = format!("the {kind:?} record of {number:#x} holds {bytes:02x?}");
            self.report.violation(Rule::Record, text);
            return Err(Abort);
        }
        Ok(bytes)
    }
}
