// SPDX-License-Identifier: GPL-2.0

//! The cable between two ports.

use crate::packet::MANAGEMENT_LANE;
use crate::{Capture, Port};
use std::io;

/// Which packets a cable loses, counted over both directions. Subnet management packets are spared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Loss {
    /// None.
    #[default]
    None,
    /// A run of packets.
    Burst {
        /// How many pass first.
        skip: u64,
        /// How many are lost then.
        count: u64,
    },
    /// Packets chosen at random.
    Random {
        /// The odds of a loss; 0 loses nothing.
        one_in: u32,
        /// The same seed loses the same packets.
        seed: u64,
    },
}

impl Loss {
    /// Decides the fate of the next packet.
    fn strikes(&mut self) -> bool {
        match self {
            Self::None | Self::Burst { count: 0, .. } | Self::Random { one_in: 0, .. } => false,
            Self::Burst { skip: 0, count } => {
                *count -= 1;
                true
            }
            Self::Burst { skip, .. } => {
                *skip -= 1;
                false
            }
            Self::Random { one_in, seed } => {
                let mut random = fastrand::Rng::with_seed(*seed);
                let strikes = random.u32(..*one_in) == 0;
                *seed = random.get_seed();
                strikes
            }
        }
    }
}

/// A cable, which starts plugged in and faultless.
#[derive(Debug, Default)]
pub struct Cable {
    pulled: bool,
    loss: Loss,
    lost: u64,
}

impl Cable {
    /// Plugs the cable in or pulls it out. The ports notice at the next [`Cable::carry`].
    pub fn set_plugged(&mut self, plugged: bool) {
        self.pulled = !plugged;
    }

    /// Whether it is plugged in.
    pub fn is_plugged(&self) -> bool {
        !self.pulled
    }

    /// Chooses the packets to lose from now on.
    pub fn set_loss(&mut self, loss: Loss) {
        self.loss = loss;
    }

    /// How many packets it has lost.
    pub fn lost(&self) -> u64 {
        self.lost
    }

    /// Moves all waiting packets across and trains the link. Returns whether anything happened.
    ///
    /// The capture shows packets as they were sent, so lost ones too.
    pub fn carry(
        &mut self,
        first: &mut Port,
        second: &mut Port,
        mut capture: Option<&mut Capture>,
    ) -> io::Result<bool> {
        let mut progress = self.carry_one_way(0, first, second, capture.as_deref_mut())?;
        progress |= self.carry_one_way(1, second, first, capture)?;

        let restarting = !self.pulled && (first.link.restarting || second.link.restarting);
        (first.link.restarting, second.link.restarting) = (restarting, restarting);
        let [from_first, from_second] =
            [first.signal(), second.signal()].map(|signal| signal.filter(|_| !self.pulled));
        progress |= first.sense(from_second);
        progress |= second.sense(from_first);
        Ok(progress)
    }

    fn carry_one_way(
        &mut self,
        end: u8,
        from: &mut Port,
        to: &mut Port,
        mut capture: Option<&mut Capture>,
    ) -> io::Result<bool> {
        let mut progress = false;
        while let Some(frame) = from.take_outgoing() {
            progress = true;
            if let Some(capture) = &mut capture {
                capture.record(end, &frame.bytes)?;
            }
            let lane = frame.bytes[0] >> 4;
            if self.pulled || (lane != MANAGEMENT_LANE && self.loss.strikes()) {
                self.lost += 1;
            } else {
                to.accept(frame);
            }
        }
        Ok(progress)
    }
}
