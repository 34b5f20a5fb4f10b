//! Reads a list by offsets, many pages at once, while others change it.
//!
//! A deletion moves all later rows up, so that one could fall between two pages, and an insertion
//! can leave the count as it was. Neighbouring pages are therefore asked for with some rows in
//! common. Each page is an unbroken run of the list, so if every two neighbours do share a row,
//! nothing lies between them.

use std::collections::HashSet;

use futures::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde_json::Value;
use subnetctl_core::{CloudResult, ErrorKind};

const SHARED_ROWS: usize = 10;
const PAGES_AT_ONCE: usize = 8;
const ATTEMPTS: usize = 3;
const MAX_ROWS: usize = 1_000_000;

pub trait Listed {
    /// A number in NetBox, and a UUID in Nautobot.
    fn id(&self) -> &Value;
}

#[derive(Deserialize)]
pub struct Page<T> {
    count: usize,
    results: Vec<T>,
}

/// Has every row that was in the list all the while. `page` gives the rows from an offset on.
pub async fn read_all<T: Listed, F: Future<Output = CloudResult<Page<T>>>>(
    page: impl Fn(usize) -> F,
) -> CloudResult<Vec<T>> {
    for _ in 0..ATTEMPTS {
        if let Some(rows) = join(fetch(&page).await?) {
            return Ok(rows);
        }
    }
    let cause =
        "the pages of its list do not fit together, as when rows are being deleted; try again";
    Err(ErrorKind::Busy.error(cause))
}

async fn fetch<T, F: Future<Output = CloudResult<Page<T>>>>(
    page: impl Fn(usize) -> F,
) -> CloudResult<Vec<Page<T>>> {
    let first = page(0).await?;
    // The server can have a lower limit than was asked for.
    let size = first.results.len();
    let shared = SHARED_ROWS.min(size / 2);
    let (step, mut count, mut pages) = (size - shared, first.count, vec![first]);
    // A list that grows meanwhile takes a further round.
    while shared > 0 && pages.len() * step + shared < count {
        if count > MAX_ROWS {
            let cause = format!("it has {count} rows, and at most {MAX_ROWS} are read");
            return Err(ErrorKind::Refused.error(cause));
        }
        let offsets = (pages.len() * step..count - shared).step_by(step);
        let more: Vec<_> =
            stream::iter(offsets).map(&page).buffered(PAGES_AT_ONCE).try_collect().await?;
        count = more.last().map_or(0, |last| last.count);
        pages.extend(more);
    }
    Ok(pages)
}

/// `None` if a row could be missing.
fn join<T: Listed>(pages: Vec<Page<T>>) -> Option<Vec<T>> {
    let least = pages.iter().map(|page| page.count).min()?;
    let (mut rows, mut seen) = (Vec::new(), HashSet::new());
    for (at, page) in pages.into_iter().enumerate() {
        if at > 0 && !page.results.iter().any(|row| seen.contains(row.id())) {
            return None;
        }
        rows.extend(page.results.into_iter().filter(|row| seen.insert(row.id().clone())));
    }
    // A server that cuts its pages short, or ignores the offset, gives too few.
    (rows.len() >= least).then_some(rows)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::sync::Mutex;

    use futures::executor::block_on;

    use super::*;

    impl Listed for Value {
        fn id(&self) -> &Value {
            self
        }
    }

    fn page_of(ids: &BTreeSet<u64>, offset: usize, size: usize) -> CloudResult<Page<Value>> {
        let results = ids.iter().skip(offset).take(size).map(|id| Value::from(*id)).collect();
        Ok(Page { count: ids.len(), results })
    }

    #[test]
    fn a_list_that_nobody_changes_is_read_whole_in_pages_of_any_size() {
        for (length, size) in (0..70).flat_map(|length| [2, 3, 25, 100].map(|it| (length, it))) {
            let ids = BTreeSet::from_iter(0..length);
            let read = block_on(read_all(async |offset| page_of(&ids, offset, size))).unwrap();
            assert_eq!(read, Vec::from_iter(0..length), "pages of {size}");
        }
    }

    #[test]
    fn no_change_between_pages_hides_a_row_that_stays() {
        let mut whole_reads = 0;
        for seed in 0..2000 {
            let mut dice = fastrand::Rng::with_seed(seed);
            let ids = BTreeSet::from_iter((0..dice.usize(1..200)).map(|_| dice.u64(..1000)));
            let (size, churn) = (dice.usize(2..40), dice.usize(1..15));
            let state = Mutex::new((dice, ids.clone(), ids));
            let read = block_on(read_all(async |offset| {
                let (dice, ids, staying) = &mut *state.lock().unwrap();
                for _ in 0..dice.usize(..=churn) {
                    let id = dice.u64(..1000);
                    match ids.range(id..).next().copied().filter(|_| dice.bool()) {
                        Some(id) => _ = (ids.remove(&id), staying.remove(&id)),
                        None => _ = ids.insert(id),
                    }
                }
                page_of(ids, offset, size)
            }));
            let Ok(read) = read else { continue };
            whole_reads += 1;
            for id in &state.lock().unwrap().2 {
                assert!(read.contains(&Value::from(*id)), "seed {seed} loses {id}");
            }
        }
        assert!(whole_reads > 1000, "{whole_reads}");
    }

    #[test]
    fn a_server_that_ignores_the_offset_or_counts_without_end_is_refused() {
        let ids = BTreeSet::from_iter(0..100);
        assert!(block_on(read_all(async |_| page_of(&ids, 0, 30))).is_err());
        let endless = async |at| Ok(Page { count: usize::MAX, ..page_of(&ids, at, 30)? });
        assert!(block_on(read_all(endless)).unwrap_err().message.contains("at most 1000000"));
    }
}
