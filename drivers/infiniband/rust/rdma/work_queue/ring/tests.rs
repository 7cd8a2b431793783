// SPDX-License-Identifier: GPL-2.0

//! Every short history of a ring, against a list of what should be outstanding.

use super::*;

const STEPS: u32 = 6;

/// A ring that has already passed `age` requests.
fn aged(ring: &Ring, age: u64) -> (Poster<&Ring>, Poller<&Ring>) {
    let (mut poster, poller) = ends(ring);
    poster.cursor = Cursor::at(EPOCH + age);
    poster.cursor.index = (age % ring.records.len() as u64) as u32;
    poster.ring.tail.store(EPOCH + age, Relaxed);
    (poster, poller)
}

#[kunit_tests(rdma_rings)]
mod suite {
    use super::*;

    #[test]
    fn numbers_stay_exact_through_wraps_and_resets() -> Result {
        // Three does not divide 2^32, so the low bits of a number do not give its slot.
        for (depth, age) in [
            (0, 0),
            (1, EPOCH - 1),
            (2, 0),
            (3, EPOCH - 2),
            (4, 2 * EPOCH - 3),
        ] {
            for history in 0..3u32.pow(STEPS) {
                let ring = Ring::new(depth)?;
                let (mut poster, mut poller) = if age == 0 {
                    ends(&ring)
                } else {
                    aged(&ring, age)
                };
                // Both count from the last reset. A request's ID is its count.
                let (mut head, mut tail) = (age, age);
                let slot = |count: u64| count.checked_rem(depth.into()).map(|it| it as u32);

                for step in 0..STEPS {
                    match history / 3u32.pow(step) % 3 {
                        0 => {
                            let (vacancy, room) = (poster.vacancy(), head - tail < depth.into());
                            let index = vacancy.as_ref().map(|vacancy| vacancy.index);
                            assert_eq!(index, slot(head).filter(|_| room));
                            if let Some(vacancy) = vacancy {
                                vacancy.fill(head);
                                head += 1;
                            }
                        }
                        1 if head > tail => {
                            poller.retire(poller.tail());
                            tail += 1;
                        }
                        1 => {}
                        _ => {
                            poster.reset(&mut poller)?;
                            (head, tail) = (0, 0);
                        }
                    }

                    assert_eq!(poster.head() as u32, head as u32);
                    assert_eq!(poster.head() - poster.tail(), head - tail);
                    assert_eq!(poller.oldest().map(|it| it.id), (tail..head).next());
                    for index in 0..=depth {
                        let count = (tail..head).find(|&count| slot(count) == Some(index));
                        let expected = count.map(|count| (poller.tail() + count - tail, count));
                        assert_eq!(poller.get(index).map(|(at, it)| (at, it.id)), expected);
                    }
                }
            }
        }
        Ok(())
    }
}
