//! Spreads many small jobs over the processor's cores.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// With fewer jobs than this, starting a thread takes longer than doing them.
const JOBS_WORTH_A_THREAD: usize = 32;
const MAX_THREADS: usize = 8;

/// Runs `work` on each job, on several threads if there are many. The results are in no particular order.
pub fn parallel_map<'a, J: Sync, R: Send, E: Send>(
    jobs: &'a [J],
    work: impl Fn(&'a J) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    if jobs.len() < JOBS_WORTH_A_THREAD {
        return jobs.iter().map(work).collect();
    }
    let next = AtomicUsize::new(0);
    let worker =
        || std::iter::from_fn(|| jobs.get(next.fetch_add(1, Relaxed))).map(&work).collect::<Result<Vec<_>, _>>();
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    std::thread::scope(|scope| {
        // If no thread can be started, this one does all the jobs.
        let others: Vec<_> =
            (1..threads).flat_map(|_| std::thread::Builder::new().spawn_scoped(scope, worker)).collect();
        let mut results = worker()?;
        for other in others {
            results.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        Ok(results)
    })
}
