// SPDX-License-Identifier: GPL-2.0

//! Which switches there are, and which ports the cables join.

use std::{collections::HashSet, fmt, str::FromStr};

use anyhow::{ensure, Context, Error, Result};
use fabric::Switch;

use crate::variant::Variant;

/// The most ports that a card has.
pub(crate) const CARD_PORTS: u8 = 2;

/// A card or a switch. Each kind counts from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Device {
    Card(usize),
    Switch(usize),
}

impl Device {
    /// Reads `cardN` or `switchN`. A cluster calls a card by its host, so `hostN` is `cardN`.
    pub(crate) fn named(name: &str) -> Option<Self> {
        let index = |kind| name.strip_prefix(kind)?.parse().ok();
        let card = index("card").or(index("host")).map(Self::Card);
        card.or(index("switch").map(Self::Switch))
    }
}

/// A port that takes a cable, written as `card0:1` or `switch2:7`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct End {
    pub(crate) device: Device,
    pub(crate) port: u8,
}

impl End {
    fn of_card(card: usize, port: u8) -> Self {
        let device = Device::Card(card);
        Self { device, port }
    }
}

impl FromStr for End {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        ensure!(
            Device::named(text).is_none(),
            "the port of `{text}` is missing, as in {text}:1"
        );
        let parse = || {
            let (name, port) = text.split_once(':')?;
            let device = Device::named(name)?;
            let port = port.parse().ok()?;
            Some(Self { device, port })
        };
        parse().with_context(|| format!("`{text}` is not cardN:PORT, hostN:PORT or switchN:PORT"))
    }
}

impl fmt::Display for End {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.device {
            Device::Card(index) => write!(out, "card{index}:{}", self.port),
            Device::Switch(index) => write!(out, "switch{index}:{}", self.port),
        }
    }
}

/// The switches and the cables of a bench.
#[derive(Clone, Debug)]
pub struct Wiring {
    /// How many ports each has.
    pub(crate) switches: Vec<u8>,
    pub(crate) cables: Vec<[End; 2]>,
}

impl Wiring {
    /// Each port of the first card goes to the same port of the second, as far as both exist.
    pub fn back_to_back() -> Self {
        let cable = |port| [0, 1].map(|card| End::of_card(card, port));
        Self {
            switches: Vec::new(),
            cables: (1..=CARD_PORTS).map(cable).collect(),
        }
    }

    /// `switches` holds the number of ports of each. Without `cables`, the cards go to the first
    /// switch, or to each other if there is none.
    pub fn new(cards: &[Variant], switches: Vec<u8>, mut cables: Vec<[End; 2]>) -> Result<Self> {
        let most = Switch::MAX_PORTS;
        for ports in &switches {
            ensure!(
                (1..=most).contains(ports),
                "a switch has 1 to {most} ports, not {ports}"
            );
        }
        if cables.is_empty() {
            let Some(&ports) = switches.first() else {
                ensure!(
                    cards.len() <= 2,
                    "a cable joins at most two cards; add --switch or --cable"
                );
                return Ok(Self::back_to_back());
            };
            cables = star(cards, ports)?;
        }
        let mut taken = HashSet::new();
        for end in cables.iter().flatten() {
            let ports = match end.device {
                Device::Card(index) => cards.get(index).map(|card| card.ports),
                Device::Switch(index) => switches.get(index).copied(),
            };
            ensure!(
                (1..=ports.unwrap_or(0)).contains(&end.port),
                "there is no port {end} for a cable"
            );
            ensure!(taken.insert(end), "{end} has more than one cable");
        }
        Ok(Self { switches, cables })
    }
}

/// Cables the cards' first ports to the first switch in order, and then their second ones.
fn star(cards: &[Variant], ports: u8) -> Result<Vec<[End; 2]>> {
    let ends: Vec<End> = (1..=CARD_PORTS)
        .flat_map(|port| {
            let owners = (0..cards.len()).filter(move |&card| port <= cards[card].ports);
            owners.map(move |card| End::of_card(card, port))
        })
        .collect();
    let needed = ends.len();
    ensure!(
        needed <= ports.into(),
        "the cards need {needed} ports of switch 0, which has {ports}"
    );
    let device = Device::Switch(0);
    let cable = |(end, port)| [end, End { device, port }];
    Ok(ends.into_iter().zip(1..=ports).map(cable).collect())
}
