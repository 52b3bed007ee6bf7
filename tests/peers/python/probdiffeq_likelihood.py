"""One Fenrir likelihood with its gradient in probdiffeq, on lotka_volterra.

Its adaptive loop has no reverse mode, so the gradient is taken forward there, and in reverse on fixed
grids. The error is the larger relative error of the two, against those of the exact solution.
"""

import argparse
import json
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from probdiffeq import ivpsolve
from probdiffeq import probdiffeq as pdq
from probdiffeq.backend.linalg import solve_triu
from probdiffeq_solves import SMALL_ERROR, bounded_while, relative_error, timed
from results import ROOT

NAME = "lotka_volterra_likelihood"
DATA = json.loads((ROOT / "further.json").read_text())[NAME]
TIMES, VALUES = np.array(DATA["times"]), np.array(DATA["values"])

# Linearisation and order, and for fixed grids the steps between two data. Each grid is compiled anew.
ADAPTIVE = [("TS0", 5), ("TS1", 5)]
FIXED = [("TS0", 5, [8, 32]), ("TS1", 5, [2, 8, 32])]


def build(linearisation: str, order: int, parts: int | None) -> Callable[[Array, Array], Any]:
    """Return the function (params, rtol) -> (log-likelihood, gradient)."""

    def log_likelihood(p: Array, rtol: Array) -> Array:
        def slope(u: Array, *, t: Array) -> Array:
            return jnp.array([p[0] * u[0] - p[1] * u[0] * u[1], p[3] * u[0] * u[1] - p[2] * u[1]])

        field = pdq.ode(slope, jacobian=pdq.jacobian_materialize())
        if linearisation == "TS0":
            model = pdq.state_space_model_isotropic()
            constraint, shape = model.constraint_ode_ts0(field), ()
        else:
            model = pdq.state_space_model_dense()
            constraint, shape = model.constraint_ode_ts1(field), (2,)
        start = pdq.jetexpand_ode_unroll(num=order)(field, (jnp.array(DATA["u0"]),), t=0.0)[0]
        prior = model.prior_wiener_integrated(start)
        if parts is None:
            solution = ivpsolve.solve_adaptive_save_at(
                solver=pdq.solver(strategy=pdq.strategy_smoother_fixedpoint(), constraint=constraint),
                error=pdq.error_residual_std(constraint=constraint),
                control=ivpsolve.control_proportional_integral(),
                while_loop=bounded_while,
            )(prior, save_at=jnp.array(TIMES), atol=1e-3 * rtol, rtol=rtol)
            values, noise = VALUES, np.full(len(TIMES), DATA["noise_std"])
            ignored = 0.0
        else:
            solver = pdq.solver(strategy=pdq.strategy_smoother_fixedinterval(), constraint=constraint)
            grid = np.linspace(TIMES[0], TIMES[-1], parts * (len(TIMES) - 1) + 1)
            solution = ivpsolve.solve_fixed_grid(solver=solver)(prior, grid=jnp.array(grid))
            # It wants data at every step. Those in between get so much noise that they add a constant.
            values, noise, huge = np.zeros((len(grid), 2)), np.full(len(grid), 2.0**40), 2.0**40
            values[::parts], noise[::parts] = VALUES, DATA["noise_std"]
            ignored = -2 * (len(grid) - len(TIMES)) * np.log(huge * np.sqrt(2 * np.pi))
        std = jnp.array(np.multiply.outer(noise, np.ones(shape)))
        loss = pdq.loss_lml_timeseries(average_pdfs=False, solve_triu=solve_triu)
        return loss(jnp.array(values), posterior=solution.solution_full, std=std) - ignored

    def forward(p: Array, rtol: Array) -> Any:
        gradient, value = jax.jacfwd(lambda p: (log_likelihood(p, rtol),) * 2, has_aux=True)(p)
        return value, gradient

    return forward if parts is None else jax.value_and_grad(log_likelihood)


def sweep(linearisation: str, order: int, grids: list[int] | None) -> Iterator[dict[str, Any]]:
    method = f"{linearisation}/q{order}/{'grid' if grids else 'adaptive'}"
    params = jnp.array(DATA["params"])
    for parts in grids or [None]:
        compiled = jax.jit(build(linearisation, order, parts)).lower(params, jnp.float64(1)).compile()
        for digits in range(2, 3 if grids else 13):
            (value, gradient), seconds = timed(compiled, params, jnp.float64(10.0**-digits))
            errors = relative_error(value, [DATA["log_likelihood"]]), relative_error(gradient, DATA["gradient"])
            if np.isfinite(error := np.max(errors)):
                yield {"library": "probdiffeq", "method": method, "problem": NAME, "error": error, "seconds": seconds}
            if error < SMALL_ERROR:
                return


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", help="nothing is run if this one is not among them")
    if NAME in (parser.parse_args().problems or [NAME]):
        for linearisation, order, grids in [(*method, None) for method in ADAPTIVE] + FIXED:
            for row in sweep(linearisation, order, grids):
                print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main()
