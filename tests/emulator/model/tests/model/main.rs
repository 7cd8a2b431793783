// SPDX-License-Identifier: GPL-2.0

//! Tests of the model through a small driver of their own.
//!
//! The C driver shows that the model accepts what it should. These show above all that it notices
//! what it should not accept, and that its faults and reports work.

/// Makes a structure of `card_model::layout` from some of its fields.
macro_rules! build {
    ($layout:ident { $($field:ident: $value:expr),* $(,)? }) => {{
        let mut bytes = vec![0u8; card_model::layout::$layout::SIZE];
        $(card_model::layout::$layout::$field.set(&mut bytes, u64::try_from($value).unwrap());)*
        bytes
    }};
}

mod addresses;
mod checksums;
mod early;
mod faults;
mod junk;
mod liberties;
mod overrun;
mod pin;
mod power;
mod process;
mod queues;
mod refusals;
mod replay;
mod rig;
mod rules;
mod timing;
mod traffic;
mod wiring;
mod worst_case;
