"""A function that is traced once, for many solves."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from . import _kutta, _methods
from ._arguments import Array, Function, on_columns, real_vector, start_of, unpacked
from ._batches import BatchOptions, checked, place_of, summary_of
from ._compiled import Compiled, differentiated
from ._ivp import Method, Request, gathered
from ._kutta import Untraceable
from ._members import Listed, Uncertain
from ._options import Events, Options, extras
from ._results import BatchResult, Gradient, OdeResult, Summary, shown

if TYPE_CHECKING:
    from typing import Unpack

_PLAIN_METHODS, _solve = _methods.PLAIN, _kutta.solve


class Model:
    """A function that has been traced and compiled. `trace` makes one.

    The numbers in its arguments are parameters, which each solve may change. If anything else that it reads has
    changed, it is traced again.
    """

    def __init__(self, fun: Function, y0: ArrayLike, args: Sequence[Any] | None, t0: float, vectorized: bool) -> None:
        self._given = fun, (start := start_of(y0)), unpacked(args), float(t0), vectorized
        self._fun, self._args = on_columns(fun) if vectorized else fun, self._given[2]
        self._compiled = Compiled(self._fun, float(t0), start, self._args)
        #: Whether its own arguments are the parameters of its confirmed graph.
        self._takes_own = False

    @property
    def traced(self) -> bool:
        """Whether it runs as a graph. If it is called back, `reason` says why."""
        return self._compiled.graph is not None

    @property
    def reason(self) -> str | None:
        return self._compiled.reason

    @property
    def sparsity(self) -> Array:
        """Which entries of the Jacobian can differ from zero, on the branches that were taken where it was traced."""
        compiled = self._compiled
        pattern = np.zeros((compiled.size, compiled.size), dtype=bool)
        for entry in compiled.graph_for("a pattern").structure(compiled.trace.first)[2]:
            pattern[entry] = True
        return pattern

    def _current(self, t: float, start: Array, args: Sequence[Any]) -> tuple[Compiled, list[float]]:
        """The graph for these arguments, and the parameters in them."""
        compiled = self._compiled
        if len(start) != compiled.size:
            raise ValueError(f"the model has {compiled.size} components, but `y0` has {len(start)}")
        if compiled.graph is None:
            return compiled, []
        params = compiled.params_of(args) if compiled.graph and start.dtype.kind != "c" else None
        if params is None:
            compiled = Compiled(self._fun, t, start, args)
            params = compiled.parameters.values
            if start.dtype.kind != "c":
                self._compiled = compiled
        return compiled, params

    def solve(
        self,
        t_span: Sequence[float] | Array,
        y0: ArrayLike,
        method: Method = "Auto",
        t_eval: ArrayLike | None = None,
        dense_output: bool = False,
        events: Events = None,
        *,
        args: Sequence[Any] | None = None,
        rtol: ArrayLike | None = None,
        atol: ArrayLike | None = None,
        **options: "Unpack[Options]",
    ) -> OdeResult:
        """As `solve_ivp`. Without `args`, those that it was traced with are used."""
        compiled = self._compiled
        # The smallest solves take a microsecond, so the usual case goes straight to the compiled module.
        if (
            compiled.is_confirmed
            and not (options or dense_output)
            and events is None
            and type(method) is str
            and method in _PLAIN_METHODS
            and (self._takes_own if args is None else tuple(map(type, args)) == compiled.plain_types)
            and (compiled.reach.is_empty or not compiled.reach.changed())
        ):
            result, plain = OdeResult(), self._args if args is None else args
            try:
                result.t, result.y, result.nfev, result.njev, result.nlu, rest = _solve(
                    compiled.graph, plain, t_span, y0, _PLAIN_METHODS[method], t_eval, rtol, atol, None
                )
                if rest is None:
                    return result
            except ValueError:
                pass  # The general way takes more, and explains the rest.
        request = Request(t_span, y0, method, t_eval, (rtol, atol), gathered(options, dense_output, events))
        given = self._args if args is None else unpacked(args)
        compiled, params = self._current(request.span[0], request.start, given)
        reason = compiled.reason
        if compiled.graph is not None:
            try:
                result = request.run_traced(compiled.trace, compiled.graph, params, given)
            except Untraceable as refusal:
                reason = str(refusal)
            else:
                self._takes_own = tuple(map(type, self._args)) == compiled.plain_types
                compiled.is_confirmed = compiled.reach.is_complete
                return result
            finally:
                compiled.retire_if_failed()
        return request.call_back(self._fun, given, str(reason))

    def batch(
        self,
        t_span: Sequence[float] | Array,
        y0: ArrayLike,
        method: Method = "Auto",
        t_eval: ArrayLike | None = None,
        **options: "Unpack[BatchOptions]",
    ) -> BatchResult:
        """Solves for many starts and parameters, on the SIMD lanes of all cores or of so many `threads`.

        `y0` is one start, or a row for each member. Any number or array in `args`, also inside a tuple or a dictionary,
        may have one more axis in front, for the members, and so may the amount of each of the `doses`. Without `t_eval`
        the end alone is kept. `device="cuda"` runs it on an NVIDIA GPU, where `dtype=np.float32` chooses the
        arithmetic. The other options are those of `solve`, but there are no events.
        """
        rest = checked(options)
        members = Listed(y0, self._given_args(rest), self._args, rest.pop("doses", None))
        times, (states, stds, failures, alone) = self._many(t_span, (members, None), method, t_eval, rest)
        success = np.ones(members.count, dtype=bool)
        success[[member for member, _ in failures]] = False
        y, std = (flat.reshape(members.count, len(times), -1).swapaxes(1, 2) for flat in (states, stds))
        return BatchResult(times, y, success, dict(failures), std if std.size else None, alone)

    def summary(
        self,
        t_span: Sequence[float] | Array,
        y0: ArrayLike,
        method: Method = "Auto",
        t_eval: ArrayLike | None = None,
        *,
        quantiles: ArrayLike = (),
        **options: "Unpack[BatchOptions]",
    ) -> Summary:
        """The mean, deviation and `quantiles` of a `batch`, without keeping its members.

        If one fails, it raises a `BatchError`.
        """
        rest, levels = checked(options), np.ravel(quantiles).tolist()
        members = Listed(y0, self._given_args(rest), self._args, rest.pop("doses", None))
        times, found = self._many(t_span, (members, levels), method, t_eval, rest)
        return summary_of(times, levels, *found)

    def uncertain(
        self,
        t_span: Sequence[float] | Array,
        y0: ArrayLike,
        method: Method = "Auto",
        t_eval: ArrayLike | None = None,
        *,
        y0_std: ArrayLike | None = None,
        args_std: Sequence[Any] | None = None,
        covariance: ArrayLike | None = None,
        quantiles: ArrayLike = (),
        samples: int = 10_000,
        seed: int = 0,
        points: int | None = None,
        **options: "Unpack[BatchOptions]",
    ) -> Summary:
        """As `summary`, for a start and arguments that are Gaussian.

        `y0_std` and `args_std` are laid out as `y0` and `args` are, and are independent. The parameters of a fit are
        not: give its `covariance`, which applies wherever its unknowns stood in `args` and `y0`. Any other matrix is of
        the numbers in `args` in their order, and may go on with `y0`.
        It draws so many `samples`, or takes the Gauss-Hermite rule with so many `points` along each uncertain number.
        """
        if min(samples, seed, points or 0) < 0:
            raise ValueError("`samples`, `seed` and `points` must not be negative")
        rest, levels = checked(options), np.ravel(quantiles).tolist()
        spread = {"y0_std": y0_std, "args_std": args_std, "covariance": covariance, "doses": rest.pop("doses", None)}
        members = Uncertain(y0, self._given_args(rest), spread, (samples, seed, points))
        times, found = self._many(t_span, (members, levels), method, t_eval, rest)
        return summary_of(times, levels, *found)

    def _given_args(self, options: dict[str, Any]) -> Sequence[Any]:
        args = options.pop("args", None)
        return self._args if args is None else unpacked(args)

    def _many(
        self,
        t_span: Sequence[float] | Array,
        kept: tuple[Listed | Uncertain, list[float] | None],
        method: Method,
        t_eval: ArrayLike | None,
        options: dict[str, Any],
    ) -> tuple[Array, tuple[Any, ...]]:
        """The saved times, and what the compiled module gives. `kept` is the members, and a summary's levels."""
        members, levels = kept
        place, tolerances = place_of(options), (options.pop("rtol", None), options.pop("atol", None))
        times = real_vector([t_span[-1]] if t_eval is None else t_eval, "t_eval")
        if not len(times):
            raise ValueError("a batch needs a time in `t_eval`")

        request = Request(t_span, members.start, method, times, tolerances, options)
        compiled, params = self._current(request.span[0], request.start, members.args)
        graph, packed = (
            compiled.graph_for("a batch"),
            (members.packed(compiled.level, len(params)), members.doses, levels),
        )
        more = extras(options, request.span, request.start, members.args, is_traced=True)

        given = request.span, times, *tolerances
        try:
            return times, _kutta.batch(
                graph, (request.start.tolist(), params), packed, given, request.method, more, place
            )
        finally:
            compiled.check("a batch", compiled.trace)

    def gradient(
        self,
        loss: Function,
        t_span: Sequence[float] | Array,
        y0: ArrayLike,
        method: Method = "Auto",
        t_eval: ArrayLike | None = None,
        *,
        args: Sequence[Any] | None = None,
        rtol: ArrayLike | None = None,
        atol: ArrayLike | None = None,
        **options: "Unpack[Options]",
    ) -> Gradient:
        """The derivatives of `loss(t, y)` by `args` and `y0`, at a cost that does not grow with their number.

        `t` and `y` are as in a solve's result, and hold the end alone without `t_eval`. `loss` returns a number, and is
        traced. If it cannot be, let it return a pair: that number, and its derivatives in the shape of `y`.
        """
        times, remaining = real_vector([t_span[-1]] if t_eval is None else t_eval, "t_eval"), dict(options)
        request = Request(t_span, y0, method, times, (rtol, atol), remaining)
        given = self._args if args is None else unpacked(args)
        compiled, params = self._current(request.span[0], request.start, given)
        graph, solver = compiled.graph_for("a gradient"), request.method
        if solver is _PLAIN_METHODS["Auto"]:
            solver = _PLAIN_METHODS["Radau5" if request.run(graph, params, given).nlu else "Tsit5"]
        more = extras(remaining, request.span, request.start, given, is_traced=True)
        try:
            value, by_params, by_start = _kutta.gradient(
                graph, params, request.parts, (request.span, times, rtol, atol), solver, more, differentiated(loss)
            )
        finally:
            compiled.check("a gradient", compiled.trace)
        return Gradient(value, tuple(compiled.parameters.fill(by_params.tolist(), np.array, constants=False)), by_start)

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Model, self._given

    def __repr__(self) -> str:
        compiled = self._compiled
        fields = {"model": getattr(self._given[0], "__name__", self._given[0]), "components": compiled.size}
        if compiled.graph is None:
            return shown({**fields, "called back": compiled.reason})
        switches, _, pattern = compiled.graph.structure(compiled.trace.first)
        counts = {"parameters": len(compiled.parameters.values), "switches": switches, "Jacobian entries": len(pattern)}
        return shown({**fields, **counts})


def trace(
    fun: Function, y0: ArrayLike, args: Sequence[Any] | None = None, *, t0: float = 0.0, vectorized: bool = False
) -> Model:
    """Traces `fun(t, y, *args)` once, for many solves.

    `t0`, `y0` and `args` are any point at which `fun` can be called. The numbers in `args` become parameters, also
    those in arrays, lists, tuples and dictionaries.

    >>> model = trace(lambda t, y, k: -k * y, [1.0], args=(0.5,))
    >>> round(float(model.solve((0, 1), [1.0], args=(2.0,)).y[0, -1]), 5)
    0.13534
    """
    return Model(fun, y0, args, t0, vectorized)
