// SPDX-License-Identifier: GPL-2.0

//! Memory regions.

use kernel::{
    impl_flags,
    prelude::*, //
};

use crate::{
    bindings,
    details::{
        self,
        Describe,
        Details, //
    },
    pd::{
        Grant,
        Pd,
        PdOps, //
    },
    registration::provider,
    tracker::Tracked,
    umem::Umem,
    user::User,
    Data, //
};

impl_flags!(
    /// What may be done to memory, besides reading it locally.
    ///
    /// In C: [`enum ib_access_flags`](srctree/include/rdma/ib_verbs.h).
    #[doc(alias = "ib_access_flags")]
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct AccessFlags(u32);

    /// One right to memory.
    ///
    /// In C: [`enum ib_access_flags`](srctree/include/rdma/ib_verbs.h).
    #[doc(alias = "ib_access_flags")]
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub enum Access {
        /// The local device may write it.
        LocalWrite = bindings::IB_ACCESS_LOCAL_WRITE,
        /// The other end may write it.
        RemoteWrite = bindings::IB_ACCESS_REMOTE_WRITE,
        /// The other end may read it.
        RemoteRead = bindings::IB_ACCESS_REMOTE_READ,
        /// The other end may do atomics on it.
        RemoteAtomic = bindings::IB_ACCESS_REMOTE_ATOMIC,
    }
);

impl AccessFlags {
    pub(crate) fn from_raw(raw: c_int) -> Self {
        Self(raw as u32 & Self::all_bits())
    }
}

/// Operations on memory regions.
pub trait MrOps: PdOps {
    /// The provider's data for a region. Dropping it must end the device's access to the memory.
    type Mr: Data;

    /// Creates a region that covers all DMA addresses, for the kernel.
    #[doc(alias = "get_dma_mr")]
    fn create_dma_mr(&self, pd: &Self::Pd, access: AccessFlags) -> Result<NewMr<Self::Mr>>;

    /// Creates a region over a process's memory.
    #[doc(alias = "reg_user_mr")]
    fn create_user_mr(&self, _request: UserMrRequest<'_, Self>) -> Result<NewMr<Self::Mr>> {
        Err(EOPNOTSUPP)
    }

    /// Hears why a process's memory could not be pinned or mapped, which fails its request before
    /// [`Self::create_user_mr`]. The core logs nothing. May sleep.
    fn user_memory_refused(&self, _error: Error) {}

    /// Adds the provider's details of a region. May sleep.
    #[doc(alias = "fill_res_mr_entry")]
    fn describe_mr(&self, _mr: &Self::Mr, _details: &Details) -> Result {
        Ok(())
    }
}

/// What a new region of a process must be like.
///
/// # Examples
///
/// ```
/// use kernel::{page::PAGE_SIZE, prelude::*};
/// use rdma::mr::{MrOps, NewMr, UserMrRequest};
/// # struct Region { key: u32 }
/// # impl Region {
/// #     fn new(_: u64, _: u64, _: usize) -> Result<Self> { Err(ENOSPC) }
/// #     fn write_translation(&mut self, _: usize, _: u64) {}
/// #     fn enable(&mut self, _: rdma::mr::AccessFlags) -> Result { Ok(()) }
/// # }
///
/// fn create<P: MrOps>(request: UserMrRequest<'_, P>) -> Result<NewMr<Region>> {
///     let (memory, pages) = (request.memory, request.memory.blocks(PAGE_SIZE)?);
///     let mut region = Region::new(memory.iova(), memory.length(), pages.len())?;
///     for (index, address) in pages.enumerate() {
///         region.write_translation(index, address);
///     }
///     region.enable(request.access)?;
///     Ok(NewMr {
///         lkey: region.key,
///         rkey: region.key,
///         data: region,
///     })
/// }
/// ```
pub struct UserMrRequest<'a, P: MrOps> {
    /// Its protection domain.
    pub pd: &'a P::Pd,
    /// The memory, which stays pinned and mapped until the region's data has been dropped.
    pub memory: &'a Umem,
    /// What may be done to it.
    pub access: AccessFlags,
    /// The process that asks.
    pub user: User<'a, P::Context>,
}

/// A region that the provider has made.
///
/// In C: [`struct ib_mr`](srctree/include/rdma/ib_verbs.h).
#[doc(alias = "ib_mr")]
pub struct NewMr<T> {
    /// The provider's data.
    pub data: T,
    /// The key for local access.
    pub lkey: u32,
    /// The key for remote access.
    pub rkey: u32,
}

/// Regions are the one kind of object that the provider allocates.
#[repr(C)]
struct Mr<T> {
    header: Tracked<bindings::ib_mr>,
    // The device must let go of the memory before it is unpinned, so the order matters.
    data: T,
    _memory: Memory,
}

/// What a region covers.
enum Memory {
    All { _grant: Grant },
    User { _pinned: Umem },
}

impl<T> Mr<T> {
    /// Hands a region to the core, as a pointer or an error pointer.
    ///
    /// # Safety
    ///
    /// `device` must belong to a registration whose provider's regions have the data `T`.
    unsafe fn publish(
        device: *mut bindings::ib_device,
        create: impl FnOnce() -> Result<(NewMr<T>, Memory)>,
    ) -> *mut bindings::ib_mr {
        let allocate = || {
            let room = KBox::<Self>::new_uninit(GFP_KERNEL)?;
            let (new, memory) = create()?;
            let mr = Self {
                header: Tracked::zeroed(),
                data: new.data,
                _memory: memory,
            };
            let raw = KBox::into_raw(KBox::write(room, mr)).cast::<bindings::ib_mr>();
            // SAFETY: The header is the first field of an allocation that nobody else has seen.
            unsafe { ((*raw).device, (*raw).lkey, (*raw).rkey) = (device, new.lkey, new.rkey) };
            // SAFETY: The region is complete. By the safety requirements the device's callback is
            // `destroy` for this type, which removes it.
            unsafe { Tracked::add(raw) };
            Ok(raw)
        };
        allocate().unwrap_or_else(Error::to_ptr)
    }
}

impl<P: MrOps> Describe<P> for Mr<P::Mr> {
    type Raw = bindings::ib_mr;

    fn describe(&self, provider: &P, details: &Details) -> Result {
        provider.describe_mr(&self.data, details)
    }
}

pub(crate) fn install<P: MrOps>(ops: &mut bindings::ib_device_ops) {
    ops.get_dma_mr = Some(create_dma::<P>);
    ops.reg_user_mr = Some(create_user::<P>);
    ops.dereg_mr = Some(destroy::<P>);
    ops.fill_res_mr_entry = Some(details::fill::<P, Mr<P::Mr>>);
}

/// # Safety
///
/// Only the core may call this, as `get_dma_mr` of a `P`.
unsafe extern "C" fn create_dma<P: MrOps>(
    pd: *mut bindings::ib_pd,
    access: c_int,
) -> *mut bindings::ib_mr {
    // SAFETY: The caller passes a live PD, whose device never changes.
    let device = unsafe { (*pd).device };
    // SAFETY: The PD is one of a `P`, and the caller keeps it during the call.
    let pd = unsafe { Pd::<P>::data(pd) };
    let access = AccessFlags::from_raw(access);
    // SAFETY: The device is one of a `P`.
    let provider = unsafe { provider::<P>(device) };
    let create = || {
        let _grant = Grant::new(&pd.exposure, access);
        Ok((
            provider.create_dma_mr(&pd.provided, access)?,
            Memory::All { _grant },
        ))
    };
    // SAFETY: The device is one of a `P`, whose regions have this data.
    unsafe { Mr::publish(device, create) }
}

/// # Safety
///
/// Only the core may call this, as `reg_user_mr` of a `P`.
unsafe extern "C" fn create_user<P: MrOps>(
    pd: *mut bindings::ib_pd,
    start: u64,
    length: u64,
    iova: u64,
    access: c_int,
    dmah: *mut bindings::ib_dmah,
    udata: *mut bindings::ib_udata,
) -> *mut bindings::ib_mr {
    // SAFETY: The caller passes a live PD, whose device never changes.
    let device = unsafe { (*pd).device };
    // SAFETY: The PD is one of a `P`, and the caller keeps it during the call.
    let pd = unsafe { Pd::<P>::data(pd) };
    // SAFETY: `udata` is our argument, for an object of the PD's context.
    let user = unsafe { User::new(udata) };
    let create = || {
        let (Some(user), true) = (user, dmah.is_null()) else {
            return Err(EOPNOTSUPP);
        };
        // SAFETY: The device is one of a `P`.
        let provider = unsafe { provider::<P>(device) };
        // SAFETY: Every region, and so this value, is destroyed before the device goes.
        let memory = unsafe { Umem::pin(device, start, length, iova, access) }
            .inspect_err(|error| provider.user_memory_refused(*error))?;
        let request = UserMrRequest {
            pd: &pd.provided,
            memory: &memory,
            access: AccessFlags::from_raw(access),
            user,
        };
        let new = provider.create_user_mr(request)?;
        Ok((new, Memory::User { _pinned: memory }))
    };
    // SAFETY: The device is one of a `P`.
    unsafe { Mr::publish(device, create) }
}

/// # Safety
///
/// Only the core may call this, as `dereg_mr` of a `P`.
unsafe extern "C" fn destroy<P: MrOps>(
    raw: *mut bindings::ib_mr,
    _udata: *mut bindings::ib_udata,
) -> c_int {
    // SAFETY: `Mr::publish` has added the region.
    unsafe { Tracked::remove(raw) };
    // SAFETY: This is the last use of a pointer that `Mr::publish` took from a box of this type.
    drop(unsafe { KBox::from_raw(raw.cast::<Mr<P::Mr>>()) });
    0
}
