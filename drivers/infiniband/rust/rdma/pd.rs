// SPDX-License-Identifier: GPL-2.0

//! Protection domains.

use kernel::{
    prelude::*,
    sync::{
        atomic::{
            Atomic,
            AtomicFlag,
            Relaxed, //
        },
        Arc, //
    },
};

use crate::{
    bindings,
    context::ContextOps,
    mr::{
        Access,
        AccessFlags, //
    },
    object::{
        errno,
        Object, //
    },
    registration::provider,
    tracker::Tracked,
    user::User,
    Data, //
};

/// Operations on protection domains.
///
/// In C: [`struct ib_pd`](srctree/include/rdma/ib_verbs.h).
#[doc(alias = "ib_pd")]
pub trait PdOps: ContextOps {
    /// The provider's data for a PD. A consumer in the kernel can free a PD that still has objects.
    type Pd: Data;

    /// Creates a PD, for the kernel if there is no `user`.
    #[doc(alias = "alloc_pd")]
    fn create_pd(&self, user: Option<User<'_, Self::Context>>) -> Result<Self::Pd>;
}

/// What the regions of a kernel consumer's PD let the other ends of its QPs do. Such a region
/// covers all memory.
pub(crate) struct Exposure {
    /// The address of the name of the PD's consumer, which is that of its module.
    pub(crate) consumer: usize,
    /// For each of [`Self::RIGHTS`], the number of regions that give it.
    regions: [Atomic<i32>; 3],
    /// Whether one ever has.
    ever: [AtomicFlag; 3],
}

impl Exposure {
    const RIGHTS: [Access; 3] = [
        Access::RemoteWrite,
        Access::RemoteRead,
        Access::RemoteAtomic,
    ];

    #[inline]
    fn index(right: Access) -> Option<usize> {
        Self::RIGHTS.iter().position(|&known| known == right)
    }

    pub(crate) fn allows(&self, right: Access) -> bool {
        Self::index(right).is_some_and(|index| self.regions[index].load(Relaxed) > 0)
    }

    /// For an access that is reported now, but may have been made before its region went.
    #[inline]
    pub(crate) fn has_allowed(&self, right: Access) -> bool {
        Self::index(right)
            .and_then(|index| self.ever.get(index))
            .is_some_and(|ever| ever.load(Relaxed))
    }

    fn count(&self, access: AccessFlags, change: i32) {
        for (index, right) in Self::RIGHTS.into_iter().enumerate() {
            if access.contains(right) {
                self.ever[index].store(true, Relaxed);
                self.regions[index].add(change, Relaxed);
            }
        }
    }
}

/// Counts one region in the [`Exposure`] of its PD.
pub(crate) struct Grant(Arc<Exposure>, AccessFlags);

impl Grant {
    pub(crate) fn new(exposure: &Arc<Exposure>, access: AccessFlags) -> Self {
        exposure.count(access, 1);
        Self(exposure.clone(), access)
    }
}

impl Drop for Grant {
    fn drop(&mut self) {
        self.0.count(self.1, -1);
    }
}

pub(crate) struct PdData<T> {
    pub(crate) provided: T,
    /// Shared, since a consumer can free a PD that still has objects.
    pub(crate) exposure: Arc<Exposure>,
}

pub(crate) type Pd<P> = Object<Tracked<bindings::ib_pd>, PdData<<P as PdOps>::Pd>>;

pub(crate) fn install<P: PdOps>(ops: &mut bindings::ib_device_ops) {
    ops.size_ib_pd = size_of::<Pd<P>>();
    ops.alloc_pd = Some(create::<P>);
    ops.dealloc_pd = Some(destroy::<P>);
}

/// # Safety
///
/// Only the core may call this, as `alloc_pd` of a `P`.
unsafe extern "C" fn create<P: PdOps>(
    raw: *mut bindings::ib_pd,
    udata: *mut bindings::ib_udata,
) -> c_int {
    errno(|| {
        // SAFETY: The core has set the device, which belongs to a `P`.
        let provider = unsafe { provider::<P>((*raw).device) };
        let exposure = Exposure {
            // SAFETY: The core has named the PD.
            consumer: unsafe { (*raw).res.kern_name }.addr(),
            regions: [const { Atomic::new(0) }; 3],
            ever: [const { AtomicFlag::new(false) }; 3],
        };
        let pd = PdData {
            exposure: Arc::new(exposure, GFP_KERNEL)?,
            // SAFETY: `udata` is our argument, and the result ends with the call.
            provided: provider.create_pd(unsafe { User::new(udata) })?,
        };
        // SAFETY: The core allocated the size that `install` asked for.
        unsafe { Pd::<P>::init(raw, pd) };
        // SAFETY: The PD is complete, and `destroy` removes it.
        unsafe { Tracked::add(raw) };
        Ok(())
    })
}

/// # Safety
///
/// Only the core may call this, as `dealloc_pd` of a `P`.
unsafe extern "C" fn destroy<P: PdOps>(
    raw: *mut bindings::ib_pd,
    _udata: *mut bindings::ib_udata,
) -> c_int {
    // SAFETY: `create` has added the PD.
    unsafe { Tracked::remove(raw) };
    // SAFETY: This is the last call on a PD that `create` initialised.
    drop(unsafe { Pd::<P>::take(raw) });
    0
}
