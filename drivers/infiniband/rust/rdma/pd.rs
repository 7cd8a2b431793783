// SPDX-License-Identifier: GPL-2.0

//! Protection domains.

use kernel::prelude::*;

use crate::{
    bindings,
    context::ContextOps,
    object::{
        errno,
        Object, //
    },
    registration::provider,
    roster::Listed,
    user::User, //
};

/// Operations on protection domains.
pub trait PdOps: ContextOps {
    /// The provider's data for a PD. A consumer in the kernel can free a PD that still has objects.
    type Pd: Send + Sync + 'static;

    /// Creates a PD, for the kernel if there is no `user`.
    fn create_pd(&self, user: Option<User<'_, Self::Context>>) -> Result<Self::Pd>;
}

pub(crate) type Pd<P> = Object<Listed<bindings::ib_pd>, <P as PdOps>::Pd>;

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
        // SAFETY: The core has set the device, and `udata` is our argument.
        let (provider, user) = unsafe { (provider::<P>((*raw).device), User::new(udata)) };
        let pd = provider.create_pd(user)?;
        // SAFETY: The core allocated the size that `install` asked for, and `destroy` leaves.
        unsafe {
            Pd::<P>::init(raw, pd);
            Listed::join(raw);
        }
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
    // SAFETY: This is the last call on a PD that `create` initialised.
    unsafe {
        Listed::leave(raw);
        drop(Pd::<P>::take(raw));
    }
    0
}
