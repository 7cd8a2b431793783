// SPDX-License-Identifier: GPL-2.0

//! Doorbell records: the counters in host memory from which a mem-free card learns of new work.
//!
//! Each UAR has an array of records in ICM, backed page by page. The card expects two groups in it,
//! one growing up from the start and one down from the end. The driver lays out the kernel's array;
//! a process lays out its own, and names the pages to be mapped.

use kernel::{
    bitmap::BitmapVec,
    new_mutex,
    prelude::*,
    sync::{
        atomic::{
            Atomic,
            Relaxed, //
        },
        barrier::{
            dma_mb,
            Write, //
        },
        Arc,
        Mutex, //
    },
};
use rdma::user::UserData;

use crate::{
    cmd::IcmMapping,
    hca::Hca,
    hw::{
        firmware::ICM_PAGE_SIZE,
        record::Kind, //
    },
    sys::{
        dma::{
            Be64,
            DmaBuffer,
            UserPage, //
        },
        projection::Projection, //
    },
};

const RECORDS_PER_PAGE: usize = ICM_PAGE_SIZE / size_of::<u64>();

/// Pages that stay unused between the two groups.
const GAP_PAGES: usize = 2;

/// The end of the array that a record is counted from.
#[derive(Clone, Copy, PartialEq)]
enum Group {
    Low = 0,
    High = 1,
}

impl Group {
    fn of(kind: Kind) -> Self {
        match kind {
            Kind::CqArm | Kind::Send => Self::Low,
            Kind::CqConsumer | Kind::Receive | Kind::Srq => Self::High,
        }
    }

    /// Converts between an index among `count` and the distance from the group's end.
    fn orient(self, index: usize, count: usize) -> usize {
        match self {
            Self::Low => index,
            Self::High => count - 1 - index,
        }
    }
}

/// One UAR's array.
struct Array<'a> {
    hca: Arc<Hca<'a>>,
    address: u64,
    pages: usize,
}

impl<'a> Array<'a> {
    fn new(hca: &Arc<Hca<'a>>, uar: u32) -> Self {
        let arrays = hca.profile.uar_contexts;
        Self {
            hca: hca.clone(),
            address: arrays.base + u64::from(uar) * u64::from(arrays.entry_size),
            pages: arrays.entry_size as usize / ICM_PAGE_SIZE,
        }
    }

    fn page_address(&self, page: usize) -> u64 {
        self.address + (page * ICM_PAGE_SIZE) as u64
    }

    fn unmapped<T>(&self) -> Result<KVec<Option<T>>> {
        let mut pages = KVec::with_capacity(self.pages, GFP_KERNEL)?;
        for _ in 0..self.pages {
            pages.push_within_capacity(None)?;
        }
        Ok(pages)
    }
}

struct KernelPage<'a> {
    memory: IcmMapping<'a, Arc<DmaBuffer<'a>>>,
    /// Counted from the group's end of the page.
    used: BitmapVec,
    count: usize,
}

struct KernelPages<'a> {
    pages: KVec<Option<KernelPage<'a>>>,
    /// How many pages each [`Group`] has ever reached.
    extent: [usize; 2],
    /// How many pages at each group's end are known to be full, so that no search visits them.
    full: [usize; 2],
}

impl<'a> KernelPages<'a> {
    /// Returns the distance from the group's end of the page that its next record goes in.
    fn choose(&mut self, group: Group) -> Option<usize> {
        let (extent, full) = (self.extent[group as usize], &mut self.full[group as usize]);
        let page = |distance| self.pages[group.orient(distance, self.pages.len())].as_ref();
        let has_room = |page: &KernelPage<'a>| page.count < RECORDS_PER_PAGE;
        let can_grow = self.extent.iter().sum::<usize>() + GAP_PAGES < self.pages.len();

        while *full < extent && page(*full).is_some_and(|page| !has_room(page)) {
            *full += 1;
        }
        (*full..extent)
            .find(|&distance| page(distance).is_some_and(has_room))
            .or_else(|| (*full..extent).find(|&distance| page(distance).is_none()))
            .or(can_grow.then_some(extent))
    }
}

/// The records of the kernel's queues.
#[pin_data]
pub(crate) struct DoorbellRecords<'a> {
    #[pin]
    pages: Mutex<KernelPages<'a>>,
    array: Array<'a>,
}

impl<'a> DoorbellRecords<'a> {
    /// Starts with no page mapped.
    pub(crate) fn new(hca: &Arc<Hca<'a>>) -> Result<Arc<Self>> {
        let array = Array::new(hca, hca.kernel_uar);
        let pages = KernelPages {
            pages: array.unmapped()?,
            extent: [0; 2],
            full: [0; 2],
        };
        let records = pin_init!(Self {
            pages <- new_mutex!(pages),
            array,
        });
        Arc::pin_init(records, GFP_KERNEL)
    }

    /// Makes a record with a count of zero for the queue with this `number`.
    pub(crate) fn alloc(self: &Arc<Self>, kind: Kind, number: u32) -> Result<DbRecord<'a>> {
        let group = Group::of(kind);
        let mut state = self.pages.lock();
        let distance = state.choose(group).ok_or(ENOMEM)?;
        let page_index = group.orient(distance, self.array.pages);
        let page = match &mut state.pages[page_index] {
            Some(page) => page,
            unmapped => unmapped.insert(self.map_page(page_index)?),
        };

        let bit = page.used.next_zero_bit(0).ok_or(ENOMEM)?;
        let in_page = group.orient(bit, RECORDS_PER_PAGE);
        let words = Projection::new(page.memory.memory()?, |page| {
            page.cells::<Be64>().get(in_page)
        })?;
        page.used.set_bit(bit);
        page.count += 1;
        let extent = &mut state.extent[group as usize];
        *extent = (distance + 1).max(*extent);

        words.get().set(kind.label(number).into());
        Ok(DbRecord {
            words,
            // CAST: An array's size in bytes is a `u32`.
            index: (page_index * RECORDS_PER_PAGE + in_page) as u32,
            group,
            records: self.clone(),
        })
    }

    fn map_page(&self, page: usize) -> Result<KernelPage<'a>> {
        let hca = &self.array.hca;
        let used = BitmapVec::new(RECORDS_PER_PAGE, GFP_KERNEL)?;
        let memory = Arc::new(
            DmaBuffer::new(hca.pci.function, ICM_PAGE_SIZE, GFP_KERNEL)?,
            GFP_KERNEL,
        )?;
        let memory = hca.cmd.map_icm(self.array.page_address(page), memory)?;
        Ok(KernelPage {
            memory,
            used,
            count: 0,
        })
    }

    fn free(&self, index: usize, group: Group) {
        let mut state = self.pages.lock();
        let page_index = index / RECORDS_PER_PAGE;
        // The inner pages of the low group stay mapped, as firmware has always seen them.
        let may_unmap = page_index + 1 >= state.extent[Group::Low as usize];
        let full = &mut state.full[group as usize];
        *full = group.orient(page_index, self.array.pages).min(*full);
        state.pages[page_index].take_if(|page| {
            let bit = group.orient(index % RECORDS_PER_PAGE, RECORDS_PER_PAGE);
            page.used.clear_bit(bit);
            page.count -= 1;
            may_unmap && page.count == 0
        });
    }

    /// Makes the table for the process that owns `uar`. It must be dropped before the UAR is.
    pub(crate) fn user_table(&self, uar: u32) -> Result<Arc<UserRecords<'a>>> {
        let array = Array::new(&self.array.hca, uar);
        let pages = array.unmapped()?;
        let records = pin_init!(UserRecords {
            pages <- new_mutex!(pages),
            array,
        });
        Arc::pin_init(records, GFP_KERNEL)
    }
}

/// The record of one kernel queue. Its drop may sleep.
pub(crate) struct DbRecord<'a> {
    words: Projection<'a, Be64>,
    index: u32,
    group: Group,
    records: Arc<DoorbellRecords<'a>>,
}

impl DbRecord<'_> {
    /// Returns the number by which a context names the record.
    pub(crate) fn index(&self) -> u32 {
        self.index
    }

    /// Sets the counter, after every store that the new value vouches for.
    #[inline]
    pub(crate) fn publish(&self, counter: u32) {
        dma_mb(Write);
        self.words.get().halves()[0].set(counter);
    }

    /// Writes both words in one store, so that the card cannot see half of a change.
    #[inline]
    pub(crate) fn set_whole(&self, value: u64) {
        self.words.get().set(value);
    }
}

impl Drop for DbRecord<'_> {
    fn drop(&mut self) {
        self.set_whole(0);
        self.records.free(self.index as usize, self.group);
    }
}

struct PinnedPage<'a> {
    _memory: IcmMapping<'a, UserPage<'a>>,
    user_address: u64,
    /// Raised only under the lock of the pages.
    records: Atomic<usize>,
}

/// The records of one user context.
///
/// A page stays pinned and mapped from its first use until the context ends, as the library keeps
/// its pages for as long.
#[pin_data]
pub(crate) struct UserRecords<'a> {
    #[pin]
    pages: Mutex<KVec<Option<Arc<PinnedPage<'a>>>>>,
    array: Array<'a>,
}

impl<'a> UserRecords<'a> {
    /// Lets the card read the record numbered `index`, whose page the calling process has at
    /// `user_address`. Neither is trusted.
    pub(crate) fn map(
        &self,
        user: &UserData<'_>,
        index: u32,
        user_address: u64,
    ) -> Result<UserRecord<'a>> {
        let page_index = index as usize / RECORDS_PER_PAGE;
        if page_index >= self.array.pages || user_address % ICM_PAGE_SIZE as u64 != 0 {
            return Err(EINVAL);
        }

        let mut pages = self.pages.lock();
        let page = match &mut pages[page_index] {
            Some(page) => page,
            unmapped => {
                let (hca, address) = (&self.array.hca, self.array.page_address(page_index));
                let memory = UserPage::pin(hca.pci.function, user, user_address, ICM_PAGE_SIZE)?;
                let page = PinnedPage {
                    _memory: hca.cmd.map_icm(address, memory)?,
                    user_address,
                    records: Atomic::new(0),
                };
                unmapped.insert(Arc::new(page, GFP_KERNEL)?)
            }
        };
        if page.user_address != user_address || page.records.load(Relaxed) == RECORDS_PER_PAGE {
            return Err(EINVAL);
        }
        page.records.add(1, Relaxed);
        Ok(UserRecord {
            index,
            page: page.clone(),
        })
    }
}

/// The record of one user queue. Its drop may sleep.
pub(crate) struct UserRecord<'a> {
    index: u32,
    page: Arc<PinnedPage<'a>>,
}

impl UserRecord<'_> {
    /// Returns the number by which a context names the record.
    pub(crate) fn index(&self) -> u32 {
        self.index
    }
}

impl Drop for UserRecord<'_> {
    fn drop(&mut self) {
        self.page.records.fetch_sub(1, Relaxed);
    }
}
