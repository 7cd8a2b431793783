// SPDX-License-Identifier: GPL-2.0

//! Gap: `declare_trace!` looks for its symbols among the kernel's own bindings, and so cannot serve a
//! module. These are the events of `include/trace/events/mthca.h`, as structures of their arguments.

#[cfg(CONFIG_TRACEPOINTS)]
extern crate rdma_bindings;

use kernel::{
    device::Device,
    fmt::Arguments, //
};

/// Declares events. The fields are the C prototype's arguments after the device, in its order.
macro_rules! events {
    ($(
        $(#[$about:meta])+
        $name:ident = $event:ident { $($field:ident: $type:ty,)+ }
    )+) => {$(
        $(#[$about])+
        pub(crate) struct $name<'a> {
            pub(crate) dev: &'a Device,
            $(pub(crate) $field: $type,)+
        }

        #[cfg(CONFIG_TRACEPOINTS)]
        kernel::macros::paste! {
            impl<'a> $name<'a> {
                /// Whether anyone listens. While nobody does, this is one no-op instruction.
                #[inline]
                pub(crate) fn enabled() -> bool {
                    // SAFETY: The key is that of a tracepoint which C defines.
                    unsafe {
                        kernel::jump_label::static_branch_unlikely!(
                            rdma_bindings::[<__tracepoint_ $event>],
                            kernel::bindings::tracepoint,
                            key
                        )
                    }
                }

                /// Records the event, in any context.
                pub(crate) fn emit(self) {
                    $(let $field = raw::Argument::store(self.$field);)+
                    // SAFETY: The device is valid. The other pointers are to C strings that
                    // outlive the call, and the event keeps only copies.
                    unsafe {
                        rdma_bindings::[<rust_do_trace_ $event>](
                            super::pci::raw_device(self.dev),
                            $(<$type as raw::Argument>::pass(&$field),)+
                        );
                    }
                }
            }
        }

        #[cfg(not(CONFIG_TRACEPOINTS))]
        impl $name<'_> {
            #[inline]
            pub(crate) fn enabled() -> bool {
                false
            }

            pub(crate) fn emit(self) {
                let _ = (self.dev, $(self.$field),+);
            }
        }
    )+};
}

#[cfg(CONFIG_TRACEPOINTS)]
mod raw {
    use kernel::{
        fmt::{
            Arguments,
            Write, //
        },
        prelude::*,
        str::Formatter, //
    };

    /// The room for a text and its NUL. A longer one is cut short.
    const TEXT_SIZE: usize = 64;

    /// A value that C can take.
    pub(super) trait Argument {
        /// What has to live during the call.
        type Stored;
        type Raw;

        fn store(self) -> Self::Stored;
        fn pass(stored: &Self::Stored) -> Self::Raw;
    }

    impl Argument for Arguments<'_> {
        type Stored = [u8; TEXT_SIZE];
        type Raw = *const c_char;

        fn store(self) -> Self::Stored {
            let mut text = [0; TEXT_SIZE];
            let _ = Formatter::new(&mut text[..TEXT_SIZE - 1]).write_fmt(self);
            text
        }

        fn pass(stored: &Self::Stored) -> Self::Raw {
            stored.as_ptr()
        }
    }

    macro_rules! numbers {
        ($($type:ty),+) => {$(
            impl Argument for $type {
                type Stored = Self;
                type Raw = Self;

                fn store(self) -> Self {
                    self
                }

                fn pass(stored: &Self) -> Self {
                    *stored
                }
            }
        )+};
    }
    numbers!(u8, u16, u32, u64, i32);
}

events! {
    /// A firmware command has ended.
    Command = mthca_command {
        name: Arguments<'a>,
        op_modifier: u8,
        in_modifier: u32,
        duration_us: u32,
        status: Arguments<'a>,
    }

    /// An entry has been taken from an EQ.
    Event = mthca_event {
        eqn: u32,
        kind: Arguments<'a>,
        number: u32,
    }

    /// A management datagram has been offered to the card's agents.
    Mad = mthca_mad {
        port: u8,
        slid: u16,
        class: u8,
        method: u8,
        attribute: u16,
        modifier: u32,
        transaction: u64,
        status: u16,
        outcome: Arguments<'a>,
    }

    /// A QP has been modified, or the attempt has failed.
    QpTransition = mthca_qp_transition {
        qpn: u32,
        kind: Arguments<'a>,
        from: Arguments<'a>,
        to: Arguments<'a>,
        error: i32,
    }

    /// A send queue has accepted a request.
    PostSend = mthca_post_send {
        qpn: u32,
        wqe: u32,
        id: u64,
        opcode: Arguments<'a>,
        sges: u32,
        bytes: u64,
    }

    /// A QP's receive queue has accepted a request.
    PostReceive = mthca_post_recv {
        number: u32,
        wqe: u32,
        id: u64,
        sges: u32,
        bytes: u64,
    }

    /// An SRQ has accepted a request.
    PostSrqReceive = mthca_post_srq_recv {
        number: u32,
        wqe: u32,
        id: u64,
        sges: u32,
        bytes: u64,
    }

    /// An entry has been taken from a CQ.
    Completion = mthca_completion {
        cqn: u32,
        qpn: u32,
        queue: Arguments<'a>,
        wqe: u32,
        bytes: u32,
        status: Arguments<'a>,
    }
}
