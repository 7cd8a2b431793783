// SPDX-License-Identifier: GPL-2.0

//! What makes a type a command.

use kernel::{
    fmt,
    time::Delta, //
};

use super::{
    error::Status,
    opcode::{
        Header,
        Opcode, //
    },
};
use crate::{
    hw::layout::Layout,
    sys::dma::Be32, //
};

/// Size and alignment in bytes of a mailbox.
pub(super) const MAILBOX_SIZE: usize = 4096;

/// A firmware command.
pub(crate) trait Command {
    /// What the firmware answers.
    type Output: Output;

    /// How long the firmware may take. Traffic can starve it, so this is far beyond the times in
    /// the reference.
    const TIMEOUT: Delta = Delta::from_secs(60);

    /// Returns the opcode, the modifiers and the input.
    fn call(&self) -> Call<'_>;
}

/// A command that takes something back from the card.
///
/// It has no input mailbox and reads no output one, so it cannot fail for lack of memory.
pub(crate) trait Hw2Sw: Command {}

/// A command that gives the card something, until its [`Hw2Sw`].
///
/// It is not a [`Command`], so that only its guard can run it.
pub(crate) trait Sw2Hw {
    /// What the firmware answers.
    type Output: Output;
    /// The opposite command.
    type Hw2Sw: Hw2Sw;

    /// Returns the opcode, the modifiers and the input.
    fn call(&self) -> Call<'_>;

    /// Returns the command that undoes this one.
    fn release(&self) -> Self::Hw2Sw;
}

/// The contents of an input mailbox.
pub(super) trait Payload: fmt::Display {
    /// Fills `mailbox`, which is zeroed. Gives the number of words from its start that it has used.
    fn store(&self, mailbox: &[Be32]) -> usize;
}

impl<L: Layout> Payload for L {
    fn store(&self, mailbox: &[Be32]) -> usize {
        Layout::store(self, mailbox)
    }
}

/// Stores `numbers` from the start of `mailbox`.
pub(crate) fn store_u64s(mailbox: &[Be32], numbers: impl IntoIterator<Item = u64>) {
    for (cells, number) in mailbox.chunks_exact(2).zip(numbers) {
        // CAST: The two halves.
        cells[0].set((number >> 32) as u32);
        cells[1].set(number as u32);
    }
}

/// A command's input parameter.
#[derive(Clone, Copy)]
pub(super) enum Input<'a> {
    Immediate(u64),
    Mailbox(&'a dyn Payload),
}

/// One command, ready to be posted.
pub(crate) struct Call<'a> {
    pub(super) header: Header,
    pub(super) input: Input<'a>,
    /// A status that is an answer, not a failure to be logged.
    pub(super) expected: Option<Status>,
}

impl<'a> Call<'a> {
    pub(super) fn new(opcode: Opcode) -> Self {
        Self {
            header: Header {
                opcode,
                variant: 0,
                modifier: 0,
            },
            input: Input::Immediate(0),
            expected: None,
        }
    }

    pub(super) fn variant(mut self, variant: u8) -> Self {
        self.header.variant = variant;
        self
    }

    pub(super) fn on(mut self, modifier: impl Into<u32>) -> Self {
        self.header.modifier = modifier.into();
        self
    }

    pub(super) fn immediate(mut self, value: impl Into<u64>) -> Self {
        self.input = Input::Immediate(value.into());
        self
    }

    pub(super) fn mailbox(mut self, payload: &'a dyn Payload) -> Self {
        self.input = Input::Mailbox(payload);
        self
    }

    pub(super) fn expecting(mut self, status: Status) -> Self {
        self.expected = Some(status);
        self
    }
}

/// Where the firmware puts a command's answer.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum OutputKind {
    /// There is none.
    None,
    /// In the command register or the completion event.
    Immediate,
    /// In a mailbox of the command's own.
    Mailbox,
    /// In a mailbox that nobody reads.
    Unread,
}

/// The answer to a command.
pub(crate) trait Output {
    /// Where it arrives.
    const KIND: OutputKind;

    /// Decodes it from the one of the two that [`Output::KIND`] names.
    fn decode(immediate: u64, mailbox: &[Be32]) -> Self;
}

impl Output for () {
    const KIND: OutputKind = OutputKind::None;

    fn decode(_: u64, _: &[Be32]) {}
}

impl Output for u64 {
    const KIND: OutputKind = OutputKind::Immediate;

    fn decode(immediate: u64, _: &[Be32]) -> Self {
        immediate
    }
}

impl<L: Layout> Output for L {
    const KIND: OutputKind = OutputKind::Mailbox;

    fn decode(_: u64, mailbox: &[Be32]) -> Self {
        L::load(mailbox)
    }
}

/// A context that the firmware writes out as it gives an object back, and that has no use.
pub(crate) struct Unread;

impl Output for Unread {
    const KIND: OutputKind = OutputKind::Unread;

    fn decode(_: u64, _: &[Be32]) -> Self {
        Self
    }
}

/// Declares commands: the arguments, the answer, the [`Call`] and, for a [`Sw2Hw`], its release.
macro_rules! commands {
    ($(
        $(#[$about:meta])+
        $name:ident $({ $($field:ident: $type:ty),+ })? -> $output:ty = $call:expr
        $(, until $release:ident $({ $($kept:ident),+ })?)?;
    )+) => {$(
        $crate::cmd::call::commands!(@type [$(#[$about])+] $name $($($field: $type),+)?);
        $crate::cmd::call::commands!(
            @impl $name [$($($field),+)?] $output, $call $(, $release [$($($kept),+)?])?
        );
    )+};
    (@impl $name:ident $fields:tt $output:ty, $call:expr) => {
        impl $crate::cmd::call::Command for $name {
            $crate::cmd::call::commands!(@call $fields $output, $call);
        }
    };
    (@impl $name:ident $fields:tt $output:ty, $call:expr, $release:ident [$($kept:ident),*]) => {
        impl $crate::cmd::call::Hw2Sw for $release {}

        impl $crate::cmd::call::Sw2Hw for $name {
            type Hw2Sw = $release;

            $crate::cmd::call::commands!(@call $fields $output, $call);

            fn release(&self) -> $release {
                $release { $($kept: self.$kept),* }
            }
        }
    };
    (@call [$($field:ident),*] $output:ty, $call:expr) => {
        type Output = $output;

        fn call(&self) -> $crate::cmd::call::Call<'_> {
            let Self { $($field),* } = self;
            $call
        }
    };
    (@type [$($about:tt)+] $name:ident) => {
        $($about)+
        #[derive(Clone, Copy)]
        pub(crate) struct $name;
    };
    (@type [$($about:tt)+] $name:ident $($field:ident: $type:ty),+) => {
        $($about)+
        #[derive(Clone, Copy)]
        pub(crate) struct $name {
            $(pub(crate) $field: $type,)+
        }
    };
}
pub(super) use commands;
