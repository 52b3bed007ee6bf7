//! Williamson's two registers.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use kutta::ErrorKind;
use kutta::methods::CarpenterKennedy2N54;
use kutta::prelude::*;
use kutta_tests::{assert_near, relative_error};

thread_local! {
    /// The bytes that this thread holds, and the most that it has held.
    static BYTES: Cell<(isize, isize)> = const { Cell::new((0, 0)) };
}

struct Counting;

fn count(change: isize) {
    let (held, most) = BYTES.get();
    BYTES.set((held + change, most.max(held + change)));
}

// SAFETY: every call goes on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size().cast_signed());
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(-layout.size().cast_signed());
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn a_fixed_grid_takes_two_registers_and_room_for_the_fields_result() {
    const POINTS: usize = 100_000;
    let wave = |t: f64, u: &Vec<f64>, du: &mut Vec<f64>| {
        (0..POINTS).for_each(|i| du[i] = t * (u[(i + 1) % POINTS] - u[i]))
    };
    let start = (0..POINTS).map(|i| (i as f64).sin()).collect();
    let problem = Problem::new(wave, start, (0.0, 1.0)).fixed_step(0.1).stops([0.5]);
    let end_only = problem.clone().save(Save::End);
    BYTES.set((0, 0));
    let solution = end_only.solve(CarpenterKennedy2N54).unwrap();
    assert_near!(BYTES.get().1 as f64, (3 * POINTS * size_of::<f64>()) as f64, 2000.0);
    assert!(
        relative_error(solution.end(), problem.solve(CarpenterKennedy2N54::TABLEAU).unwrap().end()) < 1e-14
    );
}

#[test]
fn a_failure_keeps_the_last_good_state() {
    let field = field!(|t, u, du| du[0] = u[0] + 0.0 * (0.55 - t).sqrt());
    let problem = Problem::new(field, vec![1.0], (0.0, 1.0)).fixed_step(0.1).save(Save::End);
    let failure = problem.solve(CarpenterKennedy2N54::TABLEAU).unwrap_err();
    let partial = failure.partial().unwrap();
    assert_eq!((failure.kind(), partial.end_time()), (ErrorKind::NotFinite, 0.5));
    assert_near!(partial.end()[0], f64::exp(0.5), 1e-6);
}
