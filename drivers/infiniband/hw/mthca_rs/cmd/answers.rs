// SPDX-License-Identifier: GPL-2.0

//! What a card has said of itself, word for word, so that a model can be made to say the same.

use kernel::{
    fmt,
    new_mutex,
    prelude::*,
    sync::Mutex, //
};

use super::opcode::Opcode;
use crate::sys::dma::Be32;

const QUERIES: [Opcode; 4] = [
    Opcode::QueryFw,
    Opcode::QueryDdr,
    Opcode::QueryDevLim,
    Opcode::QueryAdapter,
];
const ANSWER_WORDS: usize = 64;
const LINE_WORDS: usize = 8;

/// A part of an answer. Prints as the card, the command, the offset in bytes and the words.
pub(crate) struct AnswerLine<'a> {
    card: &'a CStr,
    query: Opcode,
    offset: usize,
    words: &'a [u32],
}

impl fmt::Display for AnswerLine<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (card, query) = (self.card, self.query.name());
        f.write_fmt(fmt!("answer {} {} {:03x}:", card, query, self.offset))?;
        let mut words = self.words.iter();
        words.try_for_each(|word| f.write_fmt(fmt!(" {:08x}", word)))
    }
}

/// The last answer to each of [`QUERIES`]. For process context only.
#[pin_data]
pub(crate) struct Answers {
    #[pin]
    kept: Mutex<[Option<[u32; ANSWER_WORDS]>; QUERIES.len()]>,
}

impl Answers {
    pub(super) fn new() -> impl PinInit<Self> {
        pin_init!(Self {
            kept <- new_mutex!([None; QUERIES.len()]),
        })
    }

    /// Keeps the output of a command that has succeeded, if it is one of the queries.
    #[inline(never)]
    pub(super) fn keep(&self, opcode: Opcode, mailbox: &[Be32]) {
        if let Some(index) = QUERIES.iter().position(|query| *query == opcode) {
            let mut kept = self.kept.lock();
            let words = kept[index].insert([0; ANSWER_WORDS]);
            for (word, cell) in words.iter_mut().zip(mailbox) {
                *word = cell.get();
            }
        }
    }

    /// Passes each line to `show`, until that fails. `card` is the card's address.
    pub(crate) fn show(
        &self,
        card: &CStr,
        show: &mut dyn FnMut(AnswerLine<'_>) -> fmt::Result,
    ) -> fmt::Result {
        for (query, answer) in QUERIES.into_iter().zip(&*self.kept.lock()) {
            let lines = answer.iter().flat_map(|words| words.chunks(LINE_WORDS));
            for (index, words) in lines.enumerate() {
                show(AnswerLine {
                    card,
                    query,
                    offset: index * LINE_WORDS * size_of::<u32>(),
                    words,
                })?;
            }
        }
        Ok(())
    }
}
