//! A ring has many producers and one consumer at a time.
//!
//! A producer reserves slots by advancing the write index, and publishes each by storing its
//! header last. The consumer reads a slot only once its header is valid, and makes it invalid
//! again before it advances the read index.
//!
//! Hardware has a write index of its own, which moves only when packets are whole. It may fetch
//! any slot below that index at any time, in two halves, and so pair a new header with an old body.

use std::ptr::NonNull;
use std::sync::Arc;

use crossbeam_utils::CachePadded;

use crate::aql::{Packet, PacketType};
use crate::sync::{AtomicPtr, AtomicU32, AtomicU64, Ordering};

const UNPUBLISHED: u32 = PacketType::Invalid as u32;
const TAG_WORD: usize = 6;

#[repr(C, align(64))]
struct Slot {
    /// Bytes 0 to 3: the header and the 16 bits after it.
    head: AtomicU32,
    rest_of_first_word: AtomicU32,
    words: [AtomicU64; 7],
}

/// Whatever a ring's slots belong to.
pub(crate) trait RingMemory: Send + Sync {
    /// Hands over the packets below index `end`, all of which are published.
    fn announce(&self, _end: u64) {}
}

struct OwnMemory {
    slots: Box<[Slot]>,
}

impl RingMemory for OwnMemory {}

/// Where a ring's slots and their owners are. Each mask is one less than a length.
struct Slots<O> {
    first: NonNull<Slot>,
    slot_mask: usize,
    /// As many as the slots, or just one that nobody reads.
    owners: NonNull<AtomicPtr<O>>,
    owner_mask: usize,
    /// What is kept of a packet's tag. To hardware that word is reserved, and profilers read it.
    tag_mask: u64,
}

impl<O> Slots<O> {
    fn new(slots: NonNull<[Slot]>, owners: &[AtomicPtr<O>], tag_mask: u64) -> Self {
        let (slot_mask, owner_mask) = (slots.len() - 1, owners.len() - 1);
        let owners = NonNull::from(owners).cast();
        Self { first: slots.cast(), slot_mask, owners, owner_mask, tag_mask }
    }

    #[inline(always)]
    fn at(&self, index: u64) -> (&Slot, &AtomicPtr<O>) {
        let (slot, owner) = (index as usize & self.slot_mask, index as usize & self.owner_mask);
        // SAFETY: both lengths are powers of two, and whoever has this has borrowed the ring.
        unsafe { (self.first.add(slot).as_ref(), self.owners.add(owner).as_ref()) }
    }
}

/// A power-of-two ring of packets. In one of its own memory, it notes which `O` owns each.
pub struct Ring<O> {
    slots: Slots<O>,
    /// How many packets it holds at once.
    capacity: u64,
    _owners: Vec<AtomicPtr<O>>,
    write_index: CachePadded<AtomicU64>,
    read_index: CachePadded<AtomicU64>,
    /// Takes the place of `read_index`, where hardware is the consumer.
    lent_read_index: Option<NonNull<AtomicU64>>,
    /// A lower bound on the read index, which spares producers the consumer's cache line.
    seen_read_index: CachePadded<AtomicU64>,
    memory: Arc<dyn RingMemory>,
}

// SAFETY: its pointers stand for references to atomics in `memory`.
unsafe impl<O> Send for Ring<O> {}
// SAFETY: as for `Send`.
unsafe impl<O> Sync for Ring<O> {}

/// Reserved slots. The consumer stops at the first that is not yet published.
#[must_use]
pub struct Batch<'a, O> {
    ring: &'a Ring<O>,
    /// A copy of the ring's, which the compiler would otherwise load again for each packet.
    slots: Slots<O>,
    indices: std::ops::Range<u64>,
    owner: *const O,
}

impl<O> Ring<O> {
    /// An empty ring of `size` slots.
    ///
    /// # Panics
    /// If `size` is not a power of two.
    pub fn new(size: usize) -> Self {
        assert!(size.is_power_of_two());
        let slot = |_| Slot {
            head: AtomicU32::new(UNPUBLISHED),
            rest_of_first_word: AtomicU32::new(0),
            words: std::array::from_fn(|_| AtomicU64::new(0)),
        };
        let index = || CachePadded::new(AtomicU64::new(0));
        let slots = (0..size).map(slot).collect();
        let memory = Arc::new(OwnMemory { slots });
        let owners: Vec<_> = (0..size).map(|_| AtomicPtr::new(std::ptr::null_mut())).collect();
        Self {
            slots: Slots::new(NonNull::from(&*memory.slots), &owners, u64::MAX),
            capacity: size as u64,
            _owners: owners,
            write_index: index(),
            read_index: index(),
            lent_read_index: None,
            seen_read_index: index(),
            memory,
        }
    }

    /// The producers' side of a ring that hardware consumes, and that is empty. One slot always
    /// stays so.
    ///
    /// # Safety
    /// `slots`, a power of two of them, and `read_index` are valid whenever the ring is used.
    pub(crate) unsafe fn lent(
        memory: Arc<dyn RingMemory>,
        slots: NonNull<[Packet]>,
        read_index: NonNull<u64>,
    ) -> Self {
        let owners = vec![AtomicPtr::new(std::ptr::null_mut())];
        Self {
            slots: Slots::new(NonNull::slice_from_raw_parts(slots.cast(), slots.len()), &owners, 0),
            capacity: slots.len() as u64 - 1,
            _owners: owners,
            write_index: CachePadded::new(AtomicU64::new(0)),
            read_index: CachePadded::new(AtomicU64::new(0)),
            lent_read_index: Some(read_index.cast()),
            seen_read_index: CachePadded::new(AtomicU64::new(0)),
            memory,
        }
    }

    /// How many slots have ever been reserved.
    #[inline]
    pub fn write_index(&self) -> u64 {
        // Relaxed, with no partner: the index hands out slots, and carries no data.
        self.write_index.load(Ordering::Relaxed)
    }

    /// Whether the slots below index `end` are free to write.
    #[inline]
    fn is_free_below(&self, end: u64) -> bool {
        let needed = end.saturating_sub(self.capacity);
        // Acquire: pairs with the store below, which passes on what `pop` released.
        if self.seen_read_index.load(Ordering::Acquire) >= needed {
            return true;
        }
        // SAFETY: it is in `memory`.
        let lent = self.lent_read_index.map(|index| unsafe { index.as_ref() });
        // Acquire: pairs with `pop`, or with the hardware's store.
        let read_index = lent.unwrap_or(&self.read_index).load(Ordering::Acquire);
        self.seen_read_index.store(read_index, Ordering::Release);
        read_index >= needed
    }

    /// Whether `count` slots could be reserved now.
    #[inline]
    pub fn has_room(&self, count: usize) -> bool {
        self.is_free_below(self.write_index() + count as u64)
    }

    /// Reserves `count` consecutive slots, or none if there is no room for all of them.
    #[inline(always)]
    pub fn reserve(&self, count: usize, owner: *const O) -> Option<Batch<'_, O>> {
        let claim = |start| Some(start + count as u64).filter(|&end| self.is_free_below(end));
        // Relaxed: see `write_index`.
        let index = &self.write_index;
        let start = index.fetch_update(Ordering::Relaxed, Ordering::Relaxed, claim).ok()?;
        Some(Batch {
            ring: self,
            slots: Slots { ..self.slots },
            indices: start..start + count as u64,
            owner,
        })
    }

    /// The index of the next packet to consume.
    #[inline]
    pub fn read_index(&self) -> u64 {
        // Relaxed: successive consumers are ordered by whatever makes them take turns.
        self.read_index.load(Ordering::Relaxed)
    }

    /// The owner of the next packet, if that is published. To anyone but the consumer, it is a hint.
    #[inline]
    pub fn next_owner(&self) -> Option<*const O> {
        self.next_published().map(|(_, _, owner)| owner)
    }

    #[inline(always)]
    fn next_published(&self) -> Option<(u32, &Slot, *const O)> {
        let (slot, owner) = self.slots.at(self.read_index());
        // Acquire: pairs with the header store in `Batch::publish`, and covers the owner.
        let head = slot.head.load(Ordering::Acquire);
        (head != UNPUBLISHED).then(|| (head, slot, owner.load(Ordering::Relaxed).cast_const()))
    }

    /// The next packet and its owner, if that is published. Only the consumer calls this.
    #[inline(always)]
    pub fn peek(&self) -> Option<(Packet, *const O)> {
        let (head, slot, owner) = self.next_published()?;
        // Relaxed: `next_published` acquired the whole slot.
        let words = std::array::from_fn(|word| match word {
            0 => u64::from(head) | u64::from(slot.rest_of_first_word.load(Ordering::Relaxed)) << 32,
            _ => slot.words[word - 1].load(Ordering::Relaxed),
        });
        Some((Packet::from_words(words), owner))
    }

    /// Frees the slot that `peek` read. Only the consumer calls this.
    #[inline]
    pub fn pop(&self) {
        let index = self.read_index();
        self.slots.at(index).0.head.store(UNPUBLISHED, Ordering::Relaxed);
        // Release: pairs with `is_free_below`, and covers the reads and the store above.
        self.read_index.store(index + 1, Ordering::Release);
    }
}

impl<O> Batch<'_, O> {
    /// Fills the next slot, which may run at once. Every packet enters a queue through here.
    ///
    /// # Panics
    /// If all the reserved slots are filled.
    #[inline(always)]
    pub fn publish(&mut self, packet: &Packet) {
        let (slot, owner) = self.slots.at(self.indices.next().expect("a slot was reserved"));
        let mut words = packet.to_words();
        words[TAG_WORD] &= self.slots.tag_mask;
        // Relaxed: published by the header store below.
        owner.store(self.owner.cast_mut(), Ordering::Relaxed);
        slot.rest_of_first_word.store((words[0] >> 32) as u32, Ordering::Relaxed);
        for (cell, word) in slot.words.iter().zip(&words[1..]) {
            cell.store(*word, Ordering::Relaxed);
        }
        // Release: pairs with `Ring::next_published`.
        slot.head.store(words[0] as u32, Ordering::Release);
    }

    /// Hands the packets to hardware, if that consumes the ring. Batches are announced in the order of their slots.
    #[inline]
    pub(crate) fn announce(self) {
        debug_assert!(self.indices.is_empty());
        self.ring.memory.announce(self.indices.end);
    }
}
