// SPDX-License-Identifier: GPL-2.0

//! The physical and the logical state machine of a link.

use std::collections::VecDeque;

/// The logical state of a port, numbered as in PortInfo.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkState {
    /// There is no physical link.
    Down = 1,
    /// Only subnet management packets pass.
    Init = 2,
    /// Data may be received, which makes the port active.
    Armed = 3,
    /// Everything passes.
    Active = 4,
}

/// The physical state of a port, numbered as in PortInfo.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PhysicalState {
    /// Silent, but answers a peer that polls.
    Sleep = 1,
    /// Looking for a peer.
    Polling = 2,
    /// Switched off.
    Disabled = 3,
    /// Trained.
    LinkUp = 5,
}

/// What a port offers while its link trains.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signal {
    /// The enabled widths, a mask as in PortInfo.
    pub widths: u8,
    /// The enabled speeds, a mask as in PortInfo.
    pub speeds: u8,
}

#[derive(Debug)]
pub(crate) struct Link {
    pub supported: Signal,
    /// Takes effect when the link next trains.
    pub enabled: Signal,
    /// The one width and the one speed that the link last trained to.
    pub active: Signal,
    /// The physical state that follows the loss of the link.
    pub down_default: PhysicalState,
    /// The link is about to go down because a manager has told one of its ends to restart.
    pub restarting: bool,
    open: bool,
    /// The link was dropped from this end, and stays silent until the far end has noticed.
    dropped: bool,
    physical: PhysicalState,
    state: LinkState,
    events: VecDeque<bool>,
}

fn highest_bit(mask: u8) -> Option<u8> {
    mask.checked_ilog2().map(|bit| 1 << bit)
}

impl Link {
    pub fn new(widths: u8, speeds: u8) -> Self {
        let supported = Signal { widths, speeds };
        Self {
            supported,
            enabled: supported,
            // A real card without a link reports its full width at the lowest speed.
            active: Signal {
                widths: highest_bit(widths).unwrap_or(1),
                speeds: 1,
            },
            down_default: PhysicalState::Polling,
            restarting: false,
            open: false,
            dropped: false,
            physical: PhysicalState::Disabled,
            state: LinkState::Down,
            events: VecDeque::new(),
        }
    }

    pub fn open(&mut self, widths: u8) {
        self.supported.widths = widths;
        self.enabled = self.supported;
        self.open = true;
        self.drop_to(PhysicalState::Polling);
    }

    pub fn close(&mut self) {
        // Software asked for this, so it gets no event.
        self.state = LinkState::Down;
        self.drop_to(PhysicalState::Disabled);
        self.open = false;
    }

    pub fn is_open(&self) -> bool {
        self.open
    }

    pub fn state(&self) -> LinkState {
        self.state
    }

    pub fn physical_state(&self) -> PhysicalState {
        self.physical
    }

    pub fn take_event(&mut self) -> Option<bool> {
        self.events.pop_front()
    }

    pub fn set_state(&mut self, state: LinkState) {
        let active = state == LinkState::Active;
        if active != (self.state == LinkState::Active) {
            self.events.push_back(active);
        }
        self.state = state;
    }

    /// Drops the link from this end.
    pub fn drop_to(&mut self, physical: PhysicalState) {
        if self.open {
            self.dropped |= self.physical == PhysicalState::LinkUp;
            self.physical = physical;
            self.set_state(LinkState::Down);
        }
    }

    /// Sends both ends back to the state of a new link. That is over before the agent answers, and
    /// OpenSM ignores the rest of an answer that says the link is down.
    pub fn restart(&mut self) {
        self.dropped = true;
        self.restarting = true;
        self.set_state(LinkState::Init);
    }

    /// Gives the far end time to notice that the link was lost, before it trains again.
    pub fn fall_silent(&mut self) {
        self.dropped = true;
    }

    /// Notes that a data packet has arrived, and says whether it may enter.
    pub fn admit_data(&mut self) -> bool {
        if self.state == LinkState::Armed {
            self.set_state(LinkState::Active);
        }
        self.state == LinkState::Active
    }

    pub fn signal(&self) -> Option<Signal> {
        match self.physical {
            PhysicalState::Polling if !self.dropped => Some(self.enabled),
            PhysicalState::LinkUp if !self.dropped => Some(self.active),
            _ => None,
        }
    }

    pub fn sense(&mut self, peer: Option<Signal>) -> bool {
        if std::mem::take(&mut self.dropped) {
            if self.physical == PhysicalState::LinkUp {
                self.physical = PhysicalState::Polling;
                self.set_state(LinkState::Down);
            }
            return true;
        }
        match (self.physical, peer) {
            (PhysicalState::Sleep, Some(_)) => self.physical = PhysicalState::Polling,
            (PhysicalState::Polling, Some(peer)) => {
                let width = highest_bit(self.enabled.widths & peer.widths);
                let speed = highest_bit(self.enabled.speeds & peer.speeds);
                let Some((widths, speeds)) = width.zip(speed) else {
                    return false;
                };
                self.active = Signal { widths, speeds };
                self.physical = PhysicalState::LinkUp;
                self.set_state(LinkState::Init);
            }
            (PhysicalState::LinkUp, None) => {
                self.physical = self.down_default;
                self.set_state(LinkState::Down);
            }
            _ => return false,
        }
        true
    }
}
