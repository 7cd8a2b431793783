// SPDX-License-Identifier: GPL-2.0

//! As much of a CQE as tells who owns it, and one word of its contents.

pub(crate) mod cqe {
    pub(crate) const WORDS: usize = 2;

    pub(crate) mod word {
        pub(crate) const LENGTH: usize = 0;
        pub(crate) const STATUS: usize = 1;
    }

    #[derive(Clone, Copy)]
    pub(crate) struct Status(u32);

    impl Status {
        pub(crate) const CARD_OWNS: u32 = 1;

        pub(crate) fn from_raw(word: u32) -> Self {
            Self(word)
        }

        pub(crate) fn card_owns(self) -> bool {
            self.0 == Self::CARD_OWNS
        }
    }
}
