// SPDX-License-Identifier: GPL-2.0

//! The commands by which the card describes itself.

use super::{Outcome, Refusal, Reply, Request, Status};
use crate::{
    answers::FLAG_SRQ,
    card::{Card, Phase},
    layout::{put, query_adapter, query_ddr, query_dev_lim, query_fw, Layout},
    liberty::Liberty,
    report::Rule,
    variant::Version,
};

/// Where a card behind a bridge that translates addresses may see its BARs.
const FOREIGN_BARS: u64 = 0x5b_a000_0000;

impl Card {
    /// A real card's answer has its own junk.
    fn describe(&self, layout: &'static Layout, answer: &[u8]) -> Outcome {
        Ok(if self.variant.replayed {
            Reply::Mailbox(answer.to_vec())
        } else {
            Reply::context(layout, answer)
        })
    }

    pub fn query_fw(&mut self, _: &Request) -> Outcome {
        use query_fw::*;

        let memfree = self.variant.memfree();
        if !memfree && self.firmware.phase == Phase::Reset {
            let text = "the system is not enabled";
            return Err(Refusal::breach(Status::BadSystemState, Rule::Command, text));
        }
        let Version(major, minor, subminor) = self.variant.firmware;
        let mut out = self.variant.answers.firmware;
        put!(
            &mut out,
            query_fw {
                FW_REV_MAJOR: major,
                FW_REV_MINOR: minor,
                FW_REV_SUBMINOR: subminor
            }
        );
        let mut places = vec![(ERROR_BUF_START, 0), (CMD_DB_ADDR_BASE, 2)];
        if memfree {
            places.extend(
                [CLR_INT_BASE_ADDR, EQ_ARM_BASE_ADDR, EQ_SET_CI_BASE_ADDR].map(|it| (it, 0)),
            );
        } else {
            for field in [FW_BASE_ADDR, FW_END_ADDR] {
                field.set(
                    &mut out,
                    self.ddr_end() - self.variant.firmware_value(field),
                );
            }
        }
        let foreign = self.takes(Liberty::ForeignAddresses);
        for (field, bar) in places {
            let bar = if foreign {
                FOREIGN_BARS << (bar / 2)
            } else {
                self.config.bar(bar)
            };
            field.set(&mut out, bar + self.variant.firmware_value(field));
        }
        self.describe(&LAYOUT, &out)
    }

    pub fn query_ddr(&mut self, _: &Request) -> Outcome {
        let mut out = self.variant.answers.ddr;
        put!(
            &mut out,
            query_ddr {
                START_ADR: self.firmware.ddr_start,
                END_ADR: self.ddr_end(),
                DH: self.variant.ddr_hidden,
            }
        );
        self.describe(&query_ddr::LAYOUT, &out)
    }

    pub fn query_adapter(&mut self, _: &Request) -> Outcome {
        use query_adapter::*;

        let variant = &self.variant;
        let mut out = variant.answers.adapter;
        let identity = [
            (VENDOR_ID, variant.vendor),
            (DEVICE_ID, variant.device),
            (REVISION_ID, variant.revision.into()),
        ];
        for (field, value) in identity.into_iter().filter(|_| !variant.replayed) {
            // They are reserved on mem-free cards.
            field.set(
                &mut out,
                if variant.memfree() {
                    u32::MAX
                } else {
                    value.into()
                },
            );
        }
        self.describe(&LAYOUT, &out)
    }

    /// The answer to `QUERY_DEV_LIM`, without junk.
    pub fn limits(&self) -> Vec<u8> {
        let variant = &self.variant;
        let missing = if variant.has_srq() { 0 } else { FLAG_SRQ };
        let mut out = variant.answers.limits.to_vec();
        put!(
            &mut out,
            query_dev_lim {
                FLAGS: variant.limit(query_dev_lim::FLAGS) & !missing,
                NUM_PORTS: variant.ports,
            }
        );
        out
    }

    pub fn query_dev_lim(&mut self, _: &Request) -> Outcome {
        self.describe(&query_dev_lim::LAYOUT, &self.limits())
    }
}
