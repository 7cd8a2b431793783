// SPDX-License-Identifier: GPL-2.0

//! Tracks a device's objects, so that it can destroy those that a consumer has leaked.
//!
//! The core destroys what a process leaves behind, but not what a kernel consumer does. The
//! provider's data of such an object would never be dropped, nor its handlers stopped.
//!
//! The core allocates the objects, so they cannot be the `ListArc`s that `kernel::list` needs.

use kernel::{
    container_of,
    new_spinlock,
    prelude::*,
    sync::SpinLock,
    types::Opaque, //
};

use crate::{
    bindings,
    object::Resource,
    registration::tracker, //
};

/// How an object that was leaked comes to its end.
enum Step {
    Silence,
    Destroy,
}

#[repr(C)]
struct Node {
    link: bindings::list_head,
    end: unsafe fn(*mut Node, Step),
}

/// A C structure, and its node on the list of its device.
#[repr(C)]
pub(crate) struct Tracked<C> {
    inner: Opaque<C>,
    node: Opaque<Node>,
}

impl<C: Resource> Tracked<C> {
    /// An object that is not on a list yet.
    pub(crate) fn zeroed() -> Self {
        Self {
            inner: Opaque::zeroed(),
            node: Opaque::zeroed(),
        }
    }

    /// Starts tracking a new object.
    ///
    /// # Safety
    ///
    /// `raw` must be a `Tracked<C>` of a registration's device, on no list and fit to be destroyed.
    /// Its `destroy` callback must call [`Self::remove`].
    pub(crate) unsafe fn add(raw: *mut C) {
        let node = Self::node(raw);
        // SAFETY: The node is on no list, so nobody else uses it.
        unsafe { (*node).end = Self::end };
        // SAFETY: The object is alive, and its registration outlives it.
        let list = unsafe { tracker(C::device(raw)) }.objects.lock();
        // SAFETY: The list is locked, and the node stays in place until it has been removed.
        // INVARIANT: The caller vouches for the object.
        unsafe { bindings::list_add_tail(node.cast(), list.get()) };
    }

    /// Stops tracking an object.
    ///
    /// # Safety
    ///
    /// [`Self::add`] must have been called on `raw`, and this not yet.
    pub(crate) unsafe fn remove(raw: *mut C) {
        // SAFETY: The object is alive, and its registration outlives it.
        let _list = unsafe { tracker(C::device(raw)) }.objects.lock();
        // SAFETY: The node is on the list, which is locked.
        unsafe { bindings::rdma_rs_list_del(Self::node(raw).cast()) };
    }

    fn node(raw: *mut C) -> *mut Node {
        raw.wrapping_byte_add(core::mem::offset_of!(Self, node))
            .cast()
    }

    /// # Safety
    ///
    /// `node` must be that of a `Tracked<C>` on a list, which this task is destroying. For
    /// [`Step::Destroy`], nobody else may use the object again.
    unsafe fn end(node: *mut Node, step: Step) {
        // SAFETY: The node lies within a `Tracked<C>`.
        let raw = unsafe { container_of!(node.cast::<Opaque<Node>>(), Self, node) }.cast();
        match step {
            // SAFETY: An object on a list is fully created, and this task is destroying it.
            Step::Silence => unsafe { C::silence(raw) },
            // SAFETY: The caller says that this is its last use.
            Step::Destroy => unsafe { C::destroy(raw) },
        }
    }
}

/// The PDs, MRs, CQs, QPs and SRQs of a device, oldest first.
///
/// # Invariants
///
/// `objects` heads a list of [`Node`]s, which its lock guards. Each belongs to a live object that
/// can be destroyed, and then leaves the list.
#[pin_data]
pub(crate) struct Tracker {
    #[pin]
    objects: SpinLock<Opaque<bindings::list_head>>,
}

impl Tracker {
    pub(crate) fn new() -> impl PinInit<Self> {
        // SAFETY: `head` is valid for writes, and pinned.
        let empty = Opaque::ffi_init(|head| unsafe { bindings::INIT_LIST_HEAD(head) });
        // INVARIANT: The list is empty.
        pin_init!(Self {
            objects <- new_spinlock!(empty),
        })
    }

    /// The object that is next older than `node`, or the newest.
    ///
    /// # Safety
    ///
    /// `node` must be on the list.
    unsafe fn before(&self, node: Option<*mut Node>) -> Option<*mut Node> {
        let list = self.objects.lock();
        // SAFETY: The link is the head or on the list, which is locked.
        let older = unsafe { (*node.map_or(list.get(), |node| node.cast())).prev };
        (older != list.get()).then_some(older.cast())
    }

    /// Destroys every object, each before those that it was made from. Returns their number.
    ///
    /// The memory that the core allocated for them stays allocated.
    ///
    /// # Safety
    ///
    /// The device's provider must be alive. Nobody else may create or destroy an object, or use
    /// one other than from a handler or in the core's polling of a CQ.
    pub(crate) unsafe fn destroy_all(&self) -> usize {
        // The handler of one object may use any other.
        let mut last = None;
        // SAFETY: Only this task changes the list, and silencing does not.
        while let Some(node) = unsafe { self.before(last) } {
            // SAFETY: The node is on the list, and has the `end` for its type.
            unsafe { ((*node).end)(node, Step::Silence) };
            last = Some(node);
        }

        let mut count = 0;
        // SAFETY: No node is passed.
        while let Some(node) = unsafe { self.before(None) } {
            // SAFETY: The node is on the list. No handler and no polling is left to use its object.
            unsafe { ((*node).end)(node, Step::Destroy) };
            count += 1;
        }
        count
    }
}
