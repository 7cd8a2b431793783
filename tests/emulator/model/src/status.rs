// SPDX-License-Identifier: GPL-2.0

//! What a card tells the control socket about itself.

use serde_json::{json, Value};

use crate::{card::Card, cq::Arming, layout::query_dev_lim, ring::Ring, variant::Version};

fn describe_ring(number: u32, ring: &Ring, memfree: bool) -> Value {
    let (consumer, producer) = ring.indices(memfree);
    json!({
        "number": number,
        "size": ring.mask() + 1,
        "produced": ring.produced,
        "consumed": ring.consumed,
        "producer_index": producer,
        "consumer_index": consumer,
        "failure": ring.failure.map(|failure| format!("{failure:?}")),
    })
}

fn by_space([config, bar0, bar2, bar4]: [u64; 4]) -> Value {
    json!({"config": config, "bar0": bar0, "bar2": bar2, "bar4": bar4})
}

fn sorted(mut queues: Vec<Value>) -> Value {
    queues.sort_by_key(|queue| queue["number"].as_u64());
    queues.into()
}

impl Card {
    /// How many objects of each kind the card owns.
    pub fn objects(&self) -> [(&'static str, usize); 6] {
        let hca = &self.hca;
        [
            ("qps", hca.qps.count()),
            ("cqs", hca.cqs.len()),
            ("srqs", hca.srqs.len()),
            ("eqs", hca.events.eqs.len()),
            ("mpts", hca.regions.len()),
            ("groups", self.count_groups()),
        ]
    }

    fn describe_ports(&mut self) -> Value {
        let numbers = 1..=self.variant.ports;
        let node = &*self.node();
        numbers
            .filter_map(|number| node.port(number))
            .map(|port| {
                let state = format!("{:?}", port.state());
                json!({"open": port.is_open(), "state": state, "lid": port.lid()})
            })
            .collect()
    }

    pub fn status(&mut self) -> Value {
        let ports = self.describe_ports();
        let dma = self.counters.dma.borrow().describe();
        let (counters, icm, profile) = (&self.counters, &self.firmware.icm, &self.hca.profile);
        let Version(major, minor, subminor) = self.variant.firmware;
        json!({
            "state": format!("{:?}", self.firmware.phase).to_lowercase(),
            "fatal": self.firmware.fatal.is_some(),
            "firmware": format!("{major}.{minor}.{subminor}"),
            "worst_case": self.variant.worst_case,
            "seed": self.variant.seed,
            "bus_master": self.config.bus_master(),
            "power": if self.config.in_d3() { "D3hot" } else { "D0" },
            "resets": counters.resets,
            "bus_resets": counters.bus_resets,
            "lost_while_open": counters.lost_while_open,
            "dma": dma,
            "checksums": {
                "inserted": counters.checksums.inserted,
                "good": counters.checksums.good,
                "bad": counters.checksums.bad,
            },
            "ports": ports,
            "limits": query_dev_lim::LAYOUT.decode(&self.limits()),
            "objects": Value::from_iter(self.objects()),
            "translations": self.count_translations(),
            "pages": {"icm": icm.pages.len(), "aux": icm.aux_pages, "firmware": icm.firmware_pages},
            "profile": {
                "log_qps": profile.qps.log_size,
                "log_cqs": profile.cqs.log_size,
                "log_srqs": profile.srqs.log_size,
                "log_eqs": profile.eqs.log_size,
                "log_mpts": profile.mpts.log_size,
                "log_groups": profile.groups.log_size,
                "key_optimization": profile.key_optimization,
            },
            "commands": {
                "hcr": counters.hcr_commands,
                "doorbell": counters.doorbell_commands,
                "polled": counters.polled_commands,
                "failed": counters.failed_commands,
                "in_flight": self.firmware.commands.in_flight(),
                "most_in_flight": counters.most_in_flight,
                "by_name": counters.commands,
            },
            "interrupts": {
                "msix": self.interrupts.messages_sent,
                "intx": self.interrupts.pin_raises,
                "lost": self.interrupts.lost,
            },
            "reads": by_space(counters.reads),
            "writes": by_space(counters.writes),
            "ignored_doorbells": counters.ignored_doorbells,
            "completions": counters.completions,
            "cq_errors": counters.cq_errors,
            "faults": {"struck": self.faults.struck, "last_command": self.faults.last_struck},
            "liberties": self.liberties.describe(),
            "violations": self.report.violations(),
        })
    }

    pub fn describe_cqs(&self) -> Value {
        let cqs = self.hca.cqs.values().map(|cq| {
            let mut value =
                describe_ring(cq.number, &self.current_ring(cq), self.variant.memfree());
            value["armed"] = matches!(cq.arming, Arming::Armed | Arming::Solicited).into();
            value["events"] = cq.events.into();
            value["eq"] = cq.eqn().into();
            value["uar"] = cq.uar().into();
            value
        });
        json!({"cqs": sorted(cqs.collect())})
    }

    pub fn describe_eqs(&self) -> Value {
        let eqs = self.hca.events.eqs.iter().map(|(&eqn, eq)| {
            let mut value = describe_ring(eqn, &eq.ring, self.variant.memfree());
            value["armed"] = eq.armed().into();
            value["lost"] = eq.lost.into();
            value["interrupt"] = eq.interrupt().into();
            value
        });
        json!({"eqs": sorted(eqs.collect())})
    }
}
