// SPDX-License-Identifier: GPL-2.0

//! The cards, the switches, and the cables between them.

use std::{sync::Arc, time::Instant};

use fabric::{Cable, Capture, Port, Switch};

use crate::{
    card::{Card, Space},
    host::HostMemory,
    interrupt::Interrupts,
    report::{Outputs, Reporter},
    switch,
    variant::Variant,
    wiring::{Device, End, Wiring},
};

/// How many rounds of work one call does, so that a long message does not shut the host out.
const ROUNDS: usize = 64;

/// A whole fabric.
pub struct Bench {
    pub(crate) cards: Vec<Card>,
    pub(crate) switches: Vec<Switch>,
    pub(crate) cables: Vec<([End; 2], Cable)>,
    pub(crate) outputs: Arc<Outputs>,
    capture: Option<Capture>,
}

impl Bench {
    pub fn new(
        variants: Vec<Variant>,
        wiring: Wiring,
        outputs: Outputs,
        capture: Option<Capture>,
    ) -> Self {
        let outputs = Arc::new(outputs);
        let card = |(index, variant)| {
            Card::new(
                index,
                variant,
                Reporter::new(index, outputs.clone()),
                outputs.start,
            )
        };
        let cards = variants.into_iter().enumerate().map(card).collect();
        let switch = |(index, ports)| switch::new(index, ports);
        let cable = |ends| (ends, Cable::default());
        Self {
            cards,
            switches: wiring
                .switches
                .into_iter()
                .enumerate()
                .map(switch)
                .collect(),
            cables: wiring.cables.into_iter().map(cable).collect(),
            outputs,
            capture,
        }
    }

    pub(crate) fn set_time(&mut self, now: Instant) {
        self.cards.iter_mut().for_each(|card| card.now = now);
    }

    /// The host reads from a card.
    pub fn read(&mut self, card: usize, space: Space, offset: u64, data: &mut [u8], now: Instant) {
        self.set_time(now);
        self.cards[card].read(space, offset, data);
    }

    /// The host writes to a card. What that sets off happens in [`Bench::advance`].
    pub fn write(&mut self, card: usize, space: Space, offset: u64, data: &[u8], now: Instant) {
        self.set_time(now);
        self.cards[card].write(space, offset, data);
    }

    /// The bus is reset.
    pub fn reset(&mut self, card: usize) {
        self.cards[card].reset_by_bus();
    }

    /// The host memory that a card may reach.
    pub fn memory(&mut self, card: usize) -> &mut HostMemory {
        &mut self.cards[card].host
    }

    /// Changes how the host takes a card's interrupts.
    pub fn route_interrupts(&mut self, card: usize, change: impl FnOnce(&mut Interrupts)) {
        change(&mut self.cards[card].interrupts);
        self.cards[card].update_pin();
    }

    /// Lets the cards work, and returns when to call again: `now` if they have not finished.
    pub fn advance(&mut self, now: Instant) -> Option<Instant> {
        self.set_time(now);
        for _ in 0..ROUNDS {
            let mut busy = self.carry(now);
            for card in &mut self.cards {
                busy |= card.step();
            }
            if !(busy | self.carry(now)) {
                let traps = self.switches.iter().filter_map(Switch::deadline);
                return self
                    .cards
                    .iter()
                    .filter_map(Card::deadline)
                    .chain(traps)
                    .min();
            }
        }
        Some(now)
    }

    /// Moves packets over one cable and through one switch.
    fn carry(&mut self, now: Instant) -> bool {
        let mut moved = false;
        for (ends, cable) in &mut self.cables {
            if let Some((a, b)) = ports_at(&mut self.cards, &mut self.switches, *ends) {
                moved |= cable
                    .carry(a, b, self.capture.as_mut())
                    .expect("cannot write the capture");
            }
        }
        for switch in &mut self.switches {
            moved |= switch.step(now);
        }
        moved
    }
}

/// The ports at the ends of a cable, if both exist.
fn ports_at<'a>(
    cards: &'a mut [Card],
    switches: &'a mut [Switch],
    ends: [End; 2],
) -> Option<(&'a mut Port, &'a mut Port)> {
    let [first, second] = ends.map(|end| match end.device {
        Device::Card(index) => index,
        Device::Switch(index) => cards.len() + index,
    });
    let ports = ends.map(|end| usize::from(end.port) - 1);
    let cards = cards.iter_mut().map(Card::node);
    let mut nodes = cards.chain(switches.iter_mut().map(Switch::node));
    if first == second {
        return two_of(nodes.nth(first)?.cabled_ports().iter_mut(), ports);
    }
    let (a, b) = two_of(nodes, [first, second])?;
    a.port_mut(ends[0].port).zip(b.port_mut(ends[1].port))
}

/// The items at two different places.
fn two_of<T>(mut items: impl Iterator<Item = T>, [a, b]: [usize; 2]) -> Option<(T, T)> {
    let earlier = items.nth(a.min(b))?;
    let later = items.nth(a.abs_diff(b) - 1)?;
    Some(if a < b {
        (earlier, later)
    } else {
        (later, earlier)
    })
}
