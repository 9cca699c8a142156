//! Sharing out tasks, whether the helpers are awake, asleep, busy or broken.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Barrier;
use std::thread::sleep;
use std::time::Duration;

use super::Job;

fn doubled(job: &Job, threads: usize, count: usize) -> Vec<usize> {
    job.map(threads, 0..count, |task| Ok(2 * task)).unwrap()
}

#[test]
fn results_come_in_order_after_any_pause() {
    let (job, mut random) = (Job::unwatched(Some(4)), fastrand::Rng::with_seed(1));
    for round in 0..2000 {
        if round % 20 == 0 {
            sleep(Duration::from_micros(random.u64(..1000)));
        }
        let count = random.usize(..9);
        let expected: Vec<usize> = (0..2 * count).step_by(2).collect();
        assert_eq!(doubled(&job, random.usize(1..=4), count), expected);
    }
}

#[test]
fn a_task_may_share_out_tasks_of_its_own() {
    let job = Job::unwatched(Some(3));
    let sums = job.map(3, 0..5, |count| Ok(doubled(&job, 2, count).iter().sum::<usize>()));
    assert_eq!(sums.unwrap(), [0, 0, 2, 6, 12]);
}

#[test]
fn a_panic_on_either_side_reaches_the_caller_and_leaves_the_helpers_fit() {
    let job = Job::unwatched(Some(2));
    for broken in 0..2 {
        // Neither task ends until both have begun, so each has a thread of its own.
        let both = Barrier::new(2);
        let work = |task| {
            both.wait();
            assert_ne!(task, broken);
            Ok(())
        };
        assert!(catch_unwind(AssertUnwindSafe(|| job.map(2, 0..2, work))).is_err());
        assert_eq!(doubled(&job, 2, 3), [0, 2, 4]);
    }
}
