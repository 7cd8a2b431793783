// SPDX-License-Identifier: GPL-2.0

//! Gap: the `kernel` crate has no table that an interrupt handler can read without a lock. Its
//! `XArray` must be locked for a look-up, and leaves interrupts on while it is.
//!
//! This is C's idiom: publish a pointer, and call `synchronize_irq()` before freeing its target.
//! A shared interrupt takes a spinlock instead. Disabling that would stop the other devices and
//! wait for their threads, and the kernel may poll its handlers all the same.

use core::{
    marker::PhantomData,
    ptr, //
};

use kernel::{
    bindings,
    irq::{
        self,
        IrqReturn, //
    },
    new_mutex, new_spinlock_irq,
    page::PAGE_SIZE,
    prelude::*,
    str::CString,
    sync::{
        atomic::{
            Acquire,
            Atomic,
            Relaxed,
            Release, //
        },
        Arc,
        Mutex,
        SpinLockIrq, //
    },
};
use pin_init::init_array_from_fn;

use super::irq::{
    Irq,
    Vectors, //
};

const LEAF_SLOTS: usize = PAGE_SIZE / size_of::<usize>();

/// A value, after its whole number.
type Node<T> = (u32, T);
type Leaf<T> = [Atomic<*mut Node<T>>; LEAF_SLOTS];

/// The handler that has a table.
#[derive(Clone, Copy)]
enum Owner {
    /// That of this interrupt, which is not shared.
    Irq(u32),
    /// One that runs under the table's spinlock.
    Shared,
}

/// Values whose numbers differ in their low bits, for the handler of one interrupt.
///
/// # Invariants
///
/// Each pointer is null or comes from a `KBox` that the table owns. Leaves stay until the drop.
/// `owner` names the handler that has the table, while there is one.
#[pin_data(PinnedDrop)]
pub(crate) struct IrqTable<T> {
    leaves: KVVec<Atomic<*mut Leaf<T>>>,
    mask: u32,
    #[pin]
    owner: Mutex<Option<Owner>>,
    #[pin]
    shared: SpinLockIrq<()>,
    _values: PhantomData<KBox<T>>,
}

// SAFETY: The table owns its values.
unsafe impl<T: Send> Send for IrqTable<T> {}
// SAFETY: Values are reached only through a `Lookup`, of which there is one at a time.
unsafe impl<T: Send> Sync for IrqTable<T> {}

impl<T> IrqTable<T> {
    /// Makes an empty table of `size` slots, a power of two or zero.
    pub(crate) fn new(size: u32) -> Result<Arc<Self>> {
        let mut leaves = KVVec::new();
        for _ in 0..(size as usize).div_ceil(LEAF_SLOTS) {
            leaves.push(Atomic::new(ptr::null_mut()), GFP_KERNEL)?;
        }
        let table = pin_init!(Self {
            leaves,
            mask: size.saturating_sub(1),
            owner <- new_mutex!(None, "IrqTable::owner"),
            shared <- new_spinlock_irq!((), "IrqTable::shared"),
            _values: PhantomData,
        });
        Arc::pin_init(table, GFP_KERNEL)
    }

    #[inline]
    fn leaf(&self, index: usize) -> Option<&Leaf<T>> {
        // SAFETY: By the type invariants the pointer is null, or valid for as long as the table.
        unsafe { self.leaves.get(index)?.load(Acquire).as_ref() }
    }

    #[inline]
    fn slot(&self, number: u32) -> Option<&Atomic<*mut Node<T>>> {
        let index = (number & self.mask) as usize;
        Some(&self.leaf(index / LEAF_SLOTS)?[index % LEAF_SLOTS])
    }

    /// Adds a value. Fails with `EEXIST` if its slot is taken. May sleep.
    pub(crate) fn insert(&self, number: u32, value: T) -> Result {
        if self.slot(number).is_none() {
            let place = self.leaves.get((number & self.mask) as usize / LEAF_SLOTS);
            let leaf = init_array_from_fn(|_| Atomic::new(ptr::null_mut()));
            publish(
                place.ok_or(EINVAL)?,
                KBox::init::<core::convert::Infallible>(leaf, GFP_KERNEL)?,
            );
        }
        let node = KBox::new((number, value), GFP_KERNEL)?;
        publish(self.slot(number).ok_or(EINVAL)?, node)
            .then_some(())
            .ok_or(EEXIST)
    }

    /// Drops the value in the slot of `number`, once the handler has finished with it. May sleep.
    pub(crate) fn remove(&self, number: u32) {
        let owner = self.owner.lock();
        let node = self
            .slot(number)
            .map(|slot| slot.xchg(ptr::null_mut(), Acquire));
        match *owner {
            // SAFETY: The interrupt stays requested while the mutex is held.
            Some(Owner::Irq(irq)) => unsafe { bindings::synchronize_irq(irq) },
            Some(Owner::Shared) => drop(self.shared.lock()),
            None => {}
        }
        drop(owner);
        // SAFETY: The table has given the box up. The mutex kept `exclusive` out, and a handler
        // that starts after the wait finds the slot empty.
        node.into_iter().for_each(|node| unsafe { free(node) });
    }

    /// Runs `work` in the handler's place, and keeps that out. May sleep, though `work` must not.
    pub(crate) fn exclusive<R>(&self, work: impl FnOnce(&mut Lookup<'_, T>) -> R) -> R {
        let owner = self.owner.lock();
        let Some(Owner::Irq(irq)) = *owner else {
            let _handler = owner.is_some().then(|| self.shared.lock());
            // INVARIANT: The spinlock keeps the handler out, and the mutex all others.
            return work(&mut Lookup(self));
        };
        // SAFETY: The interrupt stays requested while the mutex is held.
        unsafe { bindings::disable_irq(irq) };
        // INVARIANT: That has waited for the handler, which is never polled as it is not shared.
        let result = work(&mut Lookup(self));
        // SAFETY: This undoes the call above.
        unsafe { bindings::enable_irq(irq) };
        result
    }

    /// Passes each value to `visit` in the same way, letting the handler run now and then.
    pub(crate) fn for_each(&self, mut visit: impl FnMut(u32, &mut T)) {
        for leaf in (0..self.leaves.len()).filter_map(|index| self.leaf(index)) {
            self.exclusive(|lookup| {
                for slot in leaf {
                    if let Some((number, value)) = lookup.node(slot) {
                        visit(*number, value);
                    }
                }
            });
        }
    }
}

#[pinned_drop]
impl<T> PinnedDrop for IrqTable<T> {
    fn drop(self: Pin<&mut Self>) {
        for (index, leaf) in self.leaves.iter().enumerate() {
            for slot in self.leaf(index).into_iter().flatten() {
                // SAFETY: By the type invariants the node is ours, and nobody else has the table.
                unsafe { free(slot.load(Relaxed)) };
            }
            // SAFETY: The same goes for the leaf.
            unsafe { free(leaf.load(Relaxed)) };
        }
    }
}

/// Moves `value` to `place`, unless that is taken.
fn publish<T>(place: &Atomic<*mut T>, value: KBox<T>) -> bool {
    let value = KBox::into_raw(value);
    let published = place.cmpxchg(ptr::null_mut(), value, Release).is_ok();
    if !published {
        // SAFETY: The box has gone nowhere.
        unsafe { free(value) };
    }
    published
}

/// # Safety
///
/// `value` must be null, or come from a `KBox` that nobody uses any more.
unsafe fn free<T>(value: *mut T) {
    if !value.is_null() {
        // SAFETY: The caller gives the box up.
        drop(unsafe { KBox::from_raw(value) });
    }
}

/// Access to the values of a table.
///
/// # Invariants
///
/// The table has no other, and frees no node while this exists.
pub(crate) struct Lookup<'t, T>(&'t IrqTable<T>);

impl<T> Lookup<'_, T> {
    /// `slot` must be one of the table's.
    #[inline]
    fn node(&mut self, slot: &Atomic<*mut Node<T>>) -> Option<&mut Node<T>> {
        // SAFETY: The pointer is null or valid, and by the type invariant nobody else follows it.
        unsafe { slot.load(Acquire).as_mut() }
    }

    /// Finds the value that has all of `number`.
    #[inline]
    pub(crate) fn get_mut(&mut self, number: u32) -> Option<&mut T> {
        let (found, value) = self.node(self.0.slot(number)?)?;
        (*found == number).then_some(value)
    }
}

/// The handler of an interrupt that has a table. It runs in hard interrupt context, or in the
/// interrupt's own thread under `PREEMPT_RT` or `threadirqs`, and must not sleep in either.
pub(crate) trait Handler: Send + Sync {
    type Value: Send;

    /// Whether it can serve an interrupt that other devices share.
    const SHARED: bool;

    fn handle(&self, table: &mut Lookup<'_, Self::Value>) -> IrqReturn;
}

/// Reachable only by the kernel.
struct Action<H: Handler>(H, Arc<IrqTable<H::Value>>);

impl<H: Handler> irq::Handler for Action<H> {
    #[inline]
    fn handle(&self) -> IrqReturn {
        let _lock = H::SHARED.then(|| self.1.shared.lock());
        // INVARIANT: The kernel never runs a handler twice at once. This is the table's only one,
        // and `remove` and `exclusive` wait for it.
        self.0.handle(&mut Lookup(&self.1))
    }
}

/// A registered [`Handler`]. Its drop waits for a call in progress.
pub(crate) struct Registration<'a, H: Handler> {
    irq: Option<Irq<'a, Action<H>>>,
    table: Arc<IrqTable<H::Value>>,
}

impl<'a, H: Handler + 'a> Registration<'a, H> {
    /// Has `handler` called for vector `index`. Fails with `EBUSY` if `table` has one already, or
    /// if the vector may be shared and the handler cannot be.
    pub(crate) fn new(
        vectors: &Arc<Vectors<'a>>,
        index: u32,
        name: CString,
        handler: H,
        table: &Arc<IrqTable<H::Value>>,
    ) -> Result<Self> {
        let (number, mut owner) = (vectors.number(index)?, table.owner.lock());
        if owner.is_some() || vectors.is_pin() && !H::SHARED {
            return Err(EBUSY);
        }
        let irq = Irq::request(vectors, index, name, Action(handler, table.clone()))?;
        // INVARIANT: Nobody has seen the handler without its entry, as the mutex is held.
        *owner = Some(if H::SHARED {
            Owner::Shared
        } else {
            Owner::Irq(number)
        });
        Ok(Self {
            irq: Some(irq),
            table: table.clone(),
        })
    }
}

impl<H: Handler> Drop for Registration<'_, H> {
    fn drop(&mut self) {
        let mut owner = self.table.owner.lock();
        // INVARIANT: The handler goes with its entry.
        (self.irq, *owner) = (None, None);
    }
}

#[cfg(mthca_kunit)]
#[kunit_tests(mthca_irq_table)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_number_finds_a_value_until_it_is_removed() -> Result {
        let (table, value) = (IrqTable::new(1 << 16)?, Arc::new((), GFP_KERNEL)?);
        let has = |number| table.exclusive(|lookup| lookup.get_mut(number).is_some());
        for number in [0x3_0007, 0xffff] {
            table.insert(number, value.clone())?;
        }
        assert_eq!(table.insert(7, value.clone()), Err(EEXIST));
        assert!(has(0x3_0007) && has(0xffff) && !has(7) && !has(0x8000));

        table.remove(0x3_0007);
        let mut sum = 0;
        table.for_each(|number, _| sum += number);
        assert_eq!(sum, 0xffff);
        drop(table);
        assert!(Arc::into_unique_or_drop(value).is_some());
        assert_eq!(IrqTable::new(0)?.insert(0, ()), Err(EINVAL));
        Ok(())
    }
}
