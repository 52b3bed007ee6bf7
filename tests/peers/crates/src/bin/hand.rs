//! Hand-unrolled RK4 and Dormand-Prince 5(4): what generated code should be able to reach.
//! They have no events, dense output or input checks, and integrate autonomous problems forwards only.
//! Helpers are `inline(always)`, so that a step is straight-line code.

use benchmark::{FIXED_STEPS, MAX_STEPS, Method, Outcome, Problem, Task, sweep};

#[inline(always)]
fn madd(a: f64, b: f64, c: f64) -> f64 {
    if cfg!(target_feature = "fma") { a.mul_add(b, c) } else { a * b + c }
}

/// Entry `i` of `start + sum((h a) k)`, newest stage last: only one multiply-add waits for it.
macro_rules! entry {
    ($start:expr, $i:ident, $h:expr; $($a:expr => $k:expr),+) => {{
        let s = $start;
        $(let s = madd($h * $a, $k[$i], s);)+
        s
    }};
}

/// `v = u + sum((h a) k)`, then `out = f(v)`.
macro_rules! stage {
    ($p:ident, $out:expr, $v:expr, $u:expr, $($rest:tt)+) => {
        for i in 0..N {
            ($v)[i] = entry!($u[i], i, $($rest)+);
        }
        $p.rhs(0.0, &$v, &mut $out);
    };
}

fn rk4_fixed<P: Problem<N>, const N: usize>(task: &Task, end: &mut [f64]) -> Outcome {
    let p = P::of(task);
    let (mut u, h) = (task.start::<N>(), task.fixed_step());
    let [mut v, mut k1, mut k2, mut k3, mut k4] = [[0.0; N]; 5];
    for _ in 0..FIXED_STEPS {
        p.rhs(0.0, &u, &mut k1);
        stage!(p, k2, v, u, h; 0.5 => k1);
        stage!(p, k3, v, u, h; 0.5 => k2);
        stage!(p, k4, v, u, h; 1. => k3);
        for i in 0..N {
            u[i] = entry!(u[i], i, h; 1. / 6. => k1, 1. / 3. => k2, 1. / 3. => k3, 1. / 6. => k4);
        }
    }
    end.copy_from_slice(&u);
    Ok((FIXED_STEPS, 4 * FIXED_STEPS))
}

/// From `u` and `k[0]`, the new value `v` and the other stages; `k[6]` is the slope at `v`.
#[inline(always)]
fn dp5_step<P: Problem<N>, const N: usize>(
    p: P,
    u: &[f64; N],
    v: &mut [f64; N],
    k: &mut [[f64; N]; 7],
    h: f64,
) {
    stage!(p, k[1], *v, u, h; 0.2 => k[0]);
    stage!(p, k[2], *v, u, h; 3. / 40. => k[0], 9. / 40. => k[1]);
    stage!(p, k[3], *v, u, h; 44. / 45. => k[0], -56. / 15. => k[1], 32. / 9. => k[2]);
    stage!(p, k[4], *v, u, h; 19372. / 6561. => k[0], -25360. / 2187. => k[1], 64448. / 6561. => k[2],
        -212. / 729. => k[3]);
    stage!(p, k[5], *v, u, h; 9017. / 3168. => k[0], -355. / 33. => k[1], 46732. / 5247. => k[2],
        49. / 176. => k[3], -5103. / 18656. => k[4]);
    stage!(p, k[6], *v, u, h; 35. / 384. => k[0], 500. / 1113. => k[2], 125. / 192. => k[3],
        -2187. / 6784. => k[4], 11. / 84. => k[5]);
}

fn dp5_fixed<P: Problem<N>, const N: usize>(task: &Task, end: &mut [f64]) -> Outcome {
    let p = P::of(task);
    let (mut u, mut v, mut k, h) = (task.start::<N>(), [0.0; N], [[0.0; N]; 7], task.fixed_step());
    p.rhs(0.0, &u, &mut k[0]);
    for _ in 0..FIXED_STEPS {
        dp5_step(p, &u, &mut v, &mut k, h);
        u = v;
        k[0] = k[6];
    }
    end.copy_from_slice(&u);
    Ok((FIXED_STEPS, 6 * FIXED_STEPS + 1))
}

/// Sum in eight lanes, so that a wide state vectorises.
#[inline(always)]
fn sum_of_squares<const N: usize>(x: &[f64; N]) -> f64 {
    let (blocks, rest) = x.as_chunks::<8>();
    let mut lanes = [-0.0; 8];
    for block in blocks {
        (0..8).for_each(|l| lanes[l] += block[l] * block[l]);
    }
    lanes.iter().sum::<f64>() + rest.iter().map(|x| x * x).sum::<f64>()
}

/// `x^-0.1` to a few percent, by treating the bits of `x` as its logarithm.
#[inline(always)]
fn rough_power(x: f64) -> f64 {
    let one = 1f64.to_bits();
    f64::from_bits(one + one / 10 - x.to_bits() / 10)
}

/// Adaptive steps under the elementary controller. `LEAN` uses `rough_power` for `powf`, and keeps
/// `h` while the error is in 0.4..1, so that the next step need not wait for the controller.
fn dp5<P: Problem<N>, const N: usize, const LEAN: bool>(task: &Task, end: &mut [f64]) -> Outcome {
    let p = P::of(task);
    let Task { t0: mut t, t1, rtol, atol, .. } = *task;
    let mut u = task.start::<N>();
    let (mut v, mut scaled, mut k) = ([0.0; N], [0.0; N], [[0.0; N]; 7]);
    p.rhs(0.0, &u, &mut k[0]);
    let mut h = rtol.powf(0.2) * (sum_of_squares(&u) / sum_of_squares(&k[0])).sqrt();
    h = h.min(1e-2 * (t1 - t));
    let mut steps = 0;
    for tries in 1..=MAX_STEPS {
        let last = t + h >= t1;
        if last {
            std::hint::cold_path();
            h = t1 - t;
        }
        dp5_step(p, &u, &mut v, &mut k, h);
        for i in 0..N {
            let e = entry!(-0.0, i, h; 71. / 57600. => k[0], -71. / 16695. => k[2], 71. / 1920. => k[3],
                -17253. / 339200. => k[4], 22. / 525. => k[5], -1. / 40. => k[6]);
            let size = if u[i].abs() > v[i].abs() { u[i].abs() } else { v[i].abs() };
            scaled[i] = e * (1.0 / madd(rtol, size, atol)); // the division need not wait for `e`
        }
        let error2 = sum_of_squares(&scaled) * (1.0 / N as f64);
        let power = || if LEAN { rough_power(error2.abs()) } else { error2.powf(-0.1) };
        if error2 <= 1.0 {
            u = v;
            k[0] = k[6];
            (t, steps) = (t + h, steps + 1);
            if last {
                end.copy_from_slice(&u);
                return Ok((steps, 6 * tries + 1));
            }
            if !LEAN || error2 < 0.16 {
                if LEAN {
                    std::hint::cold_path();
                }
                h *= (0.9 * power()).min(10.0);
            }
        } else {
            h *= (0.9 * power()).max(0.2);
        }
    }
    Err("too many steps".into())
}

fn methods<P: Problem<N>, const N: usize>() -> Vec<Method> {
    vec![
        ("dopri5", dp5::<P, N, false>),
        ("dopri5_lean", dp5::<P, N, true>),
        ("rk4_fixed", rk4_fixed::<P, N>),
        ("dopri5_fixed", dp5_fixed::<P, N>),
    ]
}

fn main() {
    sweep!("hand", methods: non_stiff);
}
