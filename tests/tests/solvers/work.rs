//! Counts of steps, evaluations and allocations, so that extra work fails without a timer.

use expect_test::expect;
use kutta::methods::{Dop853, Radau5, Rk4, Tsit5, Vern9};
use kutta::prelude::*;
use kutta::{Solver, Stats};
use kutta_tests::zoo::{ZooProblem, benchmark};
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: it passes every call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises are the system's.
        unsafe { System.alloc(layout) }
    }
    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn steps_allocate_nothing() {
    fn compare<V: Solver<Vec<f64>> + Copy + std::fmt::Debug>(solver: V) {
        for save in [Save::End, Save::At(vec![1.0, 7.0, 19.0])] {
            let [few, many] = [0.02, 0.002].map(|h| {
                let problem =
                    benchmark("lotka_volterra").0.save(save.clone()).max_step(h).first_step(1e-4).rtol(1e-3);
                let before = ALLOCATIONS.get();
                assert!(problem.solve(solver).is_ok());
                ALLOCATIONS.get() - before
            });
            assert_eq!(few, many, "{solver:?}, {save:?}");
        }
    }
    compare(Tsit5);
    compare(Rk4);
    compare(Radau5);
    compare(Ek0::<3>::new().calibration(Calibration::Dynamic));
    compare(Ek1::<3>::new().calibration(Calibration::Dynamic));
    compare(Ek1::<3>::new().calibration(Calibration::Global).diagonal());
}

#[test]
fn a_batch_allocates_nothing_for_a_member() {
    let decay = field!(|_t, u, p, du| du[0] = -p[0] * u[0]);
    let problem = Problem::new(decay.params([1.0]), vec![1.0], (0.0, 2.0)).save(Save::At(vec![0.5, 2.0]));
    let problem = problem.actions([1.0], |_, _, u| u[0] += 1.0);
    let [_, few, many] = [1024, 1024, 8192].map(|count| {
        let (rates, pool) =
            (vec![1.0; count], rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap());
        pool.install(|| (problem.batch().params(&rates).solve(Tsit5).unwrap(), ALLOCATIONS.get()).1)
    });
    assert!(many <= few + 10, "{many} against {few}");
}

#[test]
fn work_is_pinned() {
    let mut table = String::new();
    let mut row = |solver: &str, name: &str, solve: &dyn Fn(ZooProblem) -> Stats| {
        let Stats { steps, rejected, evaluations, jacobians, factorisations, .. } =
            solve(benchmark(name).0.portable(true).save(Save::End));
        table += &format!(
            "{solver} on {name}: {steps} + {rejected} steps, {evaluations} f, {jacobians} J, {factorisations} LU\n"
        );
    };
    for name in ["lotka_volterra", "rigid_body"] {
        row("Tsit5", name, &|problem| problem.solve(Tsit5).unwrap().stats());
        row("Dop853", name, &|problem| problem.solve(Dop853).unwrap().stats());
        row("dense Dop853", name, &|problem| problem.save(Save::Steps).solve(Dop853).unwrap().stats());
        row("dense Vern9", name, &|problem| problem.save(Save::Steps).solve(Vern9).unwrap().stats());
        row("Ek0<3>", name, &|problem| problem.solve(Ek0::<3>::new()).unwrap().stats());
    }
    for name in ["van_der_pol", "robertson", "hires"] {
        row("Radau5", name, &|problem| problem.solve(Radau5).unwrap().stats());
        row("dense Radau5", name, &|problem| problem.save(Save::Steps).solve(Radau5).unwrap().stats());
        row("Ek1<3>", name, &|problem| problem.solve(Ek1::<3>::new()).unwrap().stats());
    }
    expect![[r#"
        Tsit5 on lotka_volterra: 56 + 1 steps, 344 f, 0 J, 0 LU
        Dop853 on lotka_volterra: 24 + 3 steps, 322 f, 0 J, 0 LU
        dense Dop853 on lotka_volterra: 24 + 1 steps, 397 f, 0 J, 0 LU
        dense Vern9 on lotka_volterra: 19 + 0 steps, 642 f, 0 J, 0 LU
        Ek0<3> on lotka_volterra: 399 + 0 steps, 1195 f, 0 J, 0 LU
        Tsit5 on rigid_body: 323 + 0 steps, 1942 f, 0 J, 0 LU
        Dop853 on rigid_body: 126 + 0 steps, 1515 f, 0 J, 0 LU
        dense Dop853 on rigid_body: 126 + 0 steps, 2020 f, 0 J, 0 LU
        dense Vern9 on rigid_body: 99 + 0 steps, 3765 f, 0 J, 0 LU
        Ek0<3> on rigid_body: 2487 + 21 steps, 7358 f, 0 J, 0 LU
        Radau5 on van_der_pol: 1315 + 8 steps, 9075 f, 745 J, 1141 LU
        dense Radau5 on van_der_pol: 1470 + 24 steps, 11541 f, 771 J, 1490 LU
        Ek1<3> on van_der_pol: 6362 + 22 steps, 30748 f, 7602 J, 3118 LU
        Radau5 on robertson: 54 + 4 steps, 407 f, 49 J, 59 LU
        dense Radau5 on robertson: 58 + 3 steps, 477 f, 51 J, 62 LU
        Ek1<3> on robertson: 224 + 2 steps, 2771 f, 352 J, 204 LU
        Radau5 on hires: 122 + 2 steps, 1055 f, 55 J, 83 LU
        dense Radau5 on hires: 135 + 8 steps, 1311 f, 66 J, 130 LU
        Ek1<3> on hires: 613 + 2 steps, 3299 f, 727 J, 161 LU
    "#]]
    .assert_eq(&table);
}
