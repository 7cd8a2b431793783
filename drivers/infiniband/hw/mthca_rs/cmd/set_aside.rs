// SPDX-License-Identifier: GPL-2.0

//! What the card has refused to give back, until its next reset.

use kernel::{
    new_mutex,
    prelude::*,
    rbtree::{
        RBTree,
        RBTreeNodeReservation, //
    },
    sync::{
        atomic::{
            AtomicFlag,
            Relaxed, //
        },
        Mutex, //
    },
};

/// What the card has refused to give back.
#[pin_data]
pub(super) struct SetAside<'a> {
    /// Something has been set aside since the last reset.
    any: AtomicFlag,
    /// Host memory, by the ICM address at which it was mapped.
    #[pin]
    memory: Mutex<RBTree<u64, KBox<dyn Send + 'a>>>,
}

impl<'a> SetAside<'a> {
    pub(super) fn new() -> impl PinInit<Self> {
        pin_init!(Self {
            any: AtomicFlag::new(false),
            memory <- new_mutex!(RBTree::new(), "SetAside::memory"),
        })
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        !self.any.load(Relaxed)
    }

    /// Notes that something has been set aside.
    #[inline]
    pub(super) fn note(&self) {
        self.any.store(true, Relaxed);
    }

    /// Takes the memory out of `slot`, unless that fails.
    pub(super) fn keep<M: Send + 'a>(&self, address: u64, slot: &mut Option<M>) -> Result {
        let node = RBTreeNodeReservation::new(GFP_KERNEL)?;
        let memory = KBox::<Option<M>>::new_uninit(GFP_KERNEL)?;
        let memory = KBox::write(memory, slot.take());
        self.note();
        self.memory.lock().insert(node.into_node(address, memory));
        Ok(())
    }

    /// Frees what other memory has replaced at `address`. That keeps a card which refuses every
    /// time from holding more than its ICM is large.
    pub(super) fn replaced(&self, address: u64) {
        if !self.is_empty() {
            let _memory = self.memory.lock().remove(&address);
        }
    }
}
