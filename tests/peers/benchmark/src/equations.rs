//! The text of each right-hand side, written once for `f64` and for kutta's generic numbers.

/// Calls `$define!` for each problem with its type, name, numbers of components and parameters, right-hand
/// side and, if it is stiff, Jacobian.
#[macro_export]
macro_rules! equations {
    ($define:ident) => {
        $define! { LotkaVolterra, "lotka_volterra", 2, 0, |_t, u, _p, d| {
            *d = [0.5 * u[0] - 0.05 * u[0] * u[1], -0.5 * u[1] + 0.05 * u[0] * u[1]];
        }}

        $define! { FitzhughNagumo, "fitzhugh_nagumo", 2, 0, |_t, u, _p, d| {
            *d = [3.0 * (u[0] - u[0] * u[0] * u[0] / 3.0 + u[1]), -(u[0] - 0.2 + 0.2 * u[1]) / 3.0];
        }}

        $define! { RigidBody, "rigid_body", 3, 0, |_t, u, _p, d| {
            *d = [-2.0 * u[1] * u[2], 1.25 * u[0] * u[2], -0.5 * u[0] * u[1]];
        }}

        $define! { Pleiades, "pleiades", 28, 0, |_t, u, _p, d| {
            d[..14].copy_from_slice(&u[14..]);
            d[14..].fill(0.0.into());
            for i in 0..7 {
                for j in i + 1..7 {
                    let (x, y) = (u[j] - u[i], u[7 + j] - u[7 + i]);
                    let r2 = x * x + y * y;
                    let w = 1.0 / (r2 * r2.sqrt());
                    let (wi, wj) = ((i + 1) as f64 * w, (j + 1) as f64 * w);
                    d[14 + i] += wj * x;
                    d[21 + i] += wj * y;
                    d[14 + j] -= wi * x;
                    d[21 + j] -= wi * y;
                }
            }
        }}

        $define! { Lorenz96, "lorenz96", 1000, 0, |_t, u, _p, d| { $crate::lorenz96!(u, d) }}

        $define! { VanDerPol, "van_der_pol", 2, 0, |_t, u, _p, d| {
            *d = [u[1], 1000.0 * ((1.0 - u[0] * u[0]) * u[1] - u[0])];
        }, |set| { $crate::entries!(set:
            (0, 1) 1.0,
            (1, 0) -1000.0 * (2.0 * u[0] * u[1] + 1.0), (1, 1) 1000.0 * (1.0 - u[0] * u[0])
        )}}

        $define! { Robertson, "robertson", 3, 0, |_t, u, _p, d| {
            let (a, b, c) = (0.04 * u[0], 1e4 * u[1] * u[2], 3e7 * u[1] * u[1]);
            *d = [b - a, a - b - c, c];
        }, |set| { $crate::entries!(set:
            (0, 0) -0.04, (0, 1) 1e4 * u[2], (0, 2) 1e4 * u[1],
            (1, 0) 0.04, (1, 1) -1e4 * u[2] - 6e7 * u[1], (1, 2) -1e4 * u[1],
            (2, 1) 6e7 * u[1]
        )}}

        $define! { Hires, "hires", 8, 0, |_t, u, _p, d| {
            let r = 280.0 * u[5] * u[7];
            *d = [
                -1.71 * u[0] + 0.43 * u[1] + 8.32 * u[2] + 0.0007,
                1.71 * u[0] - 8.75 * u[1],
                -10.03 * u[2] + 0.43 * u[3] + 0.035 * u[4],
                8.32 * u[1] + 1.71 * u[2] - 1.12 * u[3],
                -1.745 * u[4] + 0.43 * u[5] + 0.43 * u[6],
                -r + 0.69 * u[3] + 1.71 * u[4] - 0.43 * u[5] + 0.69 * u[6],
                r - 1.81 * u[6],
                -r + 1.81 * u[6],
            ];
        }, |set| { $crate::entries!(set:
            (0, 0) -1.71, (0, 1) 0.43, (0, 2) 8.32,
            (1, 0) 1.71, (1, 1) -8.75,
            (2, 2) -10.03, (2, 3) 0.43, (2, 4) 0.035,
            (3, 1) 8.32, (3, 2) 1.71, (3, 3) -1.12,
            (4, 4) -1.745, (4, 5) 0.43, (4, 6) 0.43,
            (5, 3) 0.69, (5, 4) 1.71, (5, 5) -280.0 * u[7] - 0.43, (5, 6) 0.69, (5, 7) -280.0 * u[5],
            (6, 5) 280.0 * u[7], (6, 6) -1.81, (6, 7) 280.0 * u[5],
            (7, 5) -280.0 * u[7], (7, 6) 1.81, (7, 7) -280.0 * u[5]
        )}}

        $define! { LotkaVolterraEnsemble, "lotka_volterra_ensemble", 2, 4, |_t, u, p, d| {
            *d = [p[0] * u[0] - p[1] * u[0] * u[1], p[3] * u[0] * u[1] - p[2] * u[1]];
        }}

        $define! { RigidBodyEnsemble, "rigid_body_ensemble", 3, 3, |_t, u, p, d| {
            *d = [p[0] * u[1] * u[2], p[1] * u[0] * u[2], p[2] * u[0] * u[1]];
        }}

        $define! { LorenzEnsemble, "lorenz_ensemble", 3, 3, |_t, u, p, d| {
            *d = [p[0] * (u[1] - u[0]), u[0] * (p[1] - u[2]) - u[1], u[0] * u[1] - p[2] * u[2]];
        }}

        $define! { RobertsonEnsemble, "robertson_ensemble", 3, 3, |_t, u, p, d| {
            let (a, b, c) = (p[0] * u[0], p[2] * u[1] * u[2], p[1] * u[1] * u[1]);
            *d = [b - a, a - b - c, c];
        }, |set| { $crate::entries!(set:
            (0, 0) -p[0], (0, 1) p[2] * u[2], (0, 2) p[2] * u[1],
            (1, 0) p[0], (1, 1) -p[2] * u[2] - 2.0 * p[1] * u[1], (1, 2) -p[2] * u[1],
            (2, 1) 2.0 * p[1] * u[1]
        )}}

        $define! { ForcedGrowth, "forced_growth", 1, 0, |t, u, _p, d| {
            d[0] = u[0] * t.cos();
        }}

        $define! { Kepler, "kepler", 4, 0, |_t, u, _p, d| {
            let r2 = u[0] * u[0] + u[1] * u[1];
            let w = -1.0 / (r2 * r2.sqrt());
            *d = [u[2], u[3], w * u[0], w * u[1]];
        }}

        $define! { FermiPastaUlam, "fermi_pasta_ulam", 256, 0, |_t, u, _p, d| {
            d[..128].copy_from_slice(&u[128..]);
            $crate::ring!(u[..128], |i, left, right| {
                let (a, b) = (right - u[i], u[i] - left);
                d[128 + i] = a - b + a * a * a - b * b * b;
            });
        }}

        $define! { FisherLattice, "fisher_lattice", 100_000, 0, |_t, u, _p, d| {
            $crate::ring!(u[..100_000], |i, left, right| {
                d[i] = left - 2.0 * u[i] + right + 4.0 * u[i] * (1.0 - u[i]);
            });
        }}

        $define! { Oregonator, "oregonator", 3, 0, |_t, u, _p, d| {
            *d = [
                77.27 * (u[1] + u[0] * (1.0 - 8.375e-6 * u[0] - u[1])),
                (u[2] - (1.0 + u[0]) * u[1]) / 77.27,
                0.161 * (u[0] - u[2]),
            ];
        }, |set| { $crate::entries!(set:
            (0, 0) 77.27 * (1.0 - 1.675e-5 * u[0] - u[1]), (0, 1) 77.27 * (1.0 - u[0]),
            (1, 0) -u[1] / 77.27, (1, 1) -(1.0 + u[0]) / 77.27, (1, 2) 1.0 / 77.27,
            (2, 0) 0.161, (2, 2) -0.161
        )}}

        $define! { Brusselator, "brusselator", 48, 0, |_t, u, _p, d| {
            $crate::ring!(u[..24], |i, left, right| {
                d[i] = 1.0 + u[i] * u[i] * u[24 + i] - 4.0 * u[i] + 10.0 * (left - 2.0 * u[i] + right);
            });
            $crate::ring!(u[24..48], |i, left, right| {
                d[i] = 3.0 * u[i - 24] - u[i - 24] * u[i - 24] * u[i] + 1000.0 * (left - 2.0 * u[i] + right);
            });
        }, |set| {
            for i in 0..24 {
                let (j, product, square) = (24 + i, 2.0 * u[i] * u[24 + i], u[i] * u[i]);
                $crate::entries!(set:
                    (i, i) product - 24.0, (i, j) square, (j, i) 3.0 - product, (j, j) -square - 2000.0
                );
                for k in [(i + 1) % 24, (i + 23) % 24] {
                    $crate::entries!(set: (i, k) 10.0, (j, 24 + k) 1000.0);
                }
            }
        }}
    };
}

/// The right-hand side of lorenz96, of any size.
#[macro_export]
macro_rules! lorenz96 {
    ($u:ident, $d:ident) => {{
        let (n, d) = ($u.len(), &mut $d[..$u.len()]);
        d[0] = ($u[1] - $u[n - 2]) * $u[n - 1] - $u[0] + 8.0;
        d[1] = ($u[2] - $u[n - 1]) * $u[0] - $u[1] + 8.0;
        for i in 2..n - 1 {
            d[i] = ($u[i + 1] - $u[i - 2]) * $u[i - 1] - $u[i] + 8.0;
        }
        d[n - 1] = ($u[0] - $u[n - 3]) * $u[n - 2] - $u[n - 1] + 8.0;
    }};
}

/// Runs `$body` at each index of a ring, with the values of its two neighbours.
#[macro_export]
macro_rules! ring {
    ($u:ident[..$end:literal], $($rest:tt)+) => { $crate::ring!($u[0..$end], $($rest)+) };
    ($u:ident[$first:literal..$end:literal], |$i:ident, $left:ident, $right:ident| $body:block) => {{
        let ($i, $left, $right) = ($first, $u[$end - 1], $u[$first + 1]);
        $body
        for $i in $first + 1..$end - 1 {
            let ($left, $right) = ($u[$i - 1], $u[$i + 1]);
            $body
        }
        let ($i, $left, $right) = ($end - 1, $u[$end - 2], $u[$first]);
        $body
    }};
}

/// Sets entries of a Jacobian.
#[macro_export]
macro_rules! entries {
    ($set:ident: $(($i:expr, $j:expr) $value:expr),+) => {{ $($set($i, $j, $value);)+ }};
}
