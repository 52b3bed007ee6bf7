"""`solve_ivp` beside SciPy's."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import scipy.integrate
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from kutta import solve_ivp

PROBLEMS = json.loads((Path(__file__).parents[3] / "tests/reference/equations.json").read_text())
TIGHT = {"rtol": 1e-9, "atol": 1e-12}
both_ways = pytest.mark.parametrize("trace", [True, False])


def spring(t, y):
    return [y[1], -y[0]]


def exact(t):
    return np.array([np.cos(t), -np.sin(t)])


def event(function, **attributes):
    vars(function).update(attributes)
    return function


@both_ways
@pytest.mark.parametrize("name", PROBLEMS)
def test_the_default_reaches_the_reference(name, trace):
    problem = PROBLEMS[name]
    names = ", ".join(f"u{i}" for i in range(len(problem["u0"])))
    field = eval(f"lambda t, u: (lambda {names}: [{', '.join(problem['equations'])}])(*u)")
    sol = solve_ivp(field, (problem["t0"], problem["t1"]), problem["u0"], rtol=1e-8, trace=trace)
    assert sol.success and sol.traced == trace
    assert np.linalg.norm(sol.y[:, -1] - problem["end"]) < 2e-6 * np.linalg.norm(problem["end"])
    assert (sol.nlu > 0) == problem["stiff"]


@both_ways
@pytest.mark.parametrize(
    ("fun", "start"),
    [
        (lambda t, y: 2 * np.cos(t) - 1e5 * np.maximum(y - 1, 0), [0]),
        (lambda t, y: -1e9 * (y - np.cos(t)) - np.sin(t), [1]),
        (lambda t, y: [-100 * y[0] + 1e4 * y[1] + 1e4 * np.sin(t), -1e4 * y[0] - 100 * y[1]], [1, 0]),
    ],
)
@pytest.mark.parametrize("tolerance", [1e-3, 1e-6])
def test_the_default_on_stiff_kinks_forcing_and_oscillations(fun, start, tolerance, trace):
    times = np.linspace(0, 10, 12)
    expected = scipy.integrate.solve_ivp(fun, (0, 10), start, "LSODA", times, rtol=1e-9, atol=1e-10, max_step=0.1)
    sol = solve_ivp(fun, (0, 10), start, t_eval=times, rtol=tolerance, atol=tolerance, trace=trace)
    assert_allclose(sol.y, expected.y, atol=30 * tolerance)
    assert sol.nfev < 100_000


@pytest.mark.parametrize(
    "method", ["RK45", "RK23", "DOP853", "Radau", "BDF", "LSODA", scipy.integrate.Radau, "tsit5", "Stabilised"]
)
def test_method_names(method):
    sol = solve_ivp(spring, (0, 5), [1, 0], method)
    assert sol.t[0] == 0 and sol.t[-1] == 5
    assert_allclose(sol.y, exact(sol.t), atol=3e-5)


@both_ways
def test_result_has_scipys_fields(trace):
    theirs, ours = scipy.integrate.solve_ivp(spring, (0, 1), [1, 0]), solve_ivp(spring, (0, 1), [1, 0], trace=trace)
    for name, value in theirs.items():
        assert type(ours[name]) is type(value) and ours[name] is getattr(ours, name)
    assert (ours.status, ours.message, ours.success) == (theirs.status, theirs.message, True)
    assert ours.message in repr(ours) and set(theirs) < set(ours)


@both_ways
@pytest.mark.parametrize("span", [(0, 5), (0, -5)])
def test_times_and_dense_output(span, trace):
    times = np.linspace(*span, 7)[1:]
    sol = solve_ivp(spring, span, [1, 0], t_eval=times, dense_output=True, trace=trace, **TIGHT)
    assert_array_equal(sol.t, times)
    assert_allclose(sol.y, exact(times), atol=1e-8)
    assert_allclose(sol.sol(times[2] / 3), exact(times[2] / 3), atol=1e-8)
    assert_allclose(sol.sol(times[::-1] / 2), exact(times[::-1] / 2), atol=1e-8)
    assert (sol.sol.t_min, sol.sol.t_max) == (min(span), max(span))
    with pytest.raises(ValueError, match="outside"):
        sol.sol(9)


@both_ways
@pytest.mark.parametrize("t_eval", [None, np.linspace(0, 20, 41)])
@pytest.mark.parametrize("dense", [True, False])
def test_events(trace, t_eval, dense):
    events = [
        event(lambda t, y, w: y[0], direction=-1, terminal=2),
        event(lambda t, y, w: y[0] - 0.5),
        event(lambda t, y, w: y[0] - 2),
    ]
    arguments = (lambda t, y, w: [y[1], -w * y[0]], (0, 20), [1, 0], "RK45", t_eval, dense, events, False, (2.0,))
    theirs, ours = scipy.integrate.solve_ivp(*arguments, **TIGHT), solve_ivp(*arguments, trace=trace, **TIGHT)
    assert (ours.status, ours.message, ours.success) == (1, theirs.message, True)
    assert ours.t[-1] == pytest.approx(theirs.t[-1], abs=1e-7)
    for own, other in zip(ours.t_events + ours.y_events, theirs.t_events + theirs.y_events, strict=True):
        assert own.shape == other.shape
        assert_allclose(own, other, atol=1e-7)


@pytest.mark.parametrize("method", ["RK45", "Radau", "EK1"])
def test_complex_state(method):
    rates = np.array([[1j, 0.1], [0, -2 + 3j]])
    start, crossing = np.array([1, 2j]), event(lambda t, y: y[1].imag)
    options = {"jac": rates, "atol": [1e-10, 1e-10], "rtol": 1e-8, "events": crossing, "dense_output": True}
    sol = solve_ivp(lambda t, y: rates @ y, (0, 1), start, method, **options)
    assert_allclose(sol.y[:, -1], scipy.linalg.expm(rates) @ start, atol=1e-6)
    assert_allclose(sol.sol(0.5), scipy.linalg.expm(rates / 2) @ start, atol=1e-6)
    assert_allclose(sol.t_events[0], [np.pi / 6], atol=1e-6)
    assert sol.y_events[0].shape == (1, 2) and sol.reason == "its state is complex"


@both_ways
def test_vectorized_and_scalar_results(trace):
    sol = solve_ivp(lambda t, y: np.vstack([y[1, :], -y[0, :]]), (0, 1), [1, 0], vectorized=True, trace=trace)
    assert_allclose(sol.y[:, -1], exact(1), atol=1e-6)
    assert sol.traced == trace
    assert solve_ivp(lambda t, y: 2 * t, (0, 3), [0], trace=trace).y[0, -1] == pytest.approx(9)
    assert solve_ivp(lambda t, y: 1, (0, 3), (0, 1), trace=trace).y[1, -1] == pytest.approx(4)


@pytest.mark.parametrize("form", [np.array, scipy.sparse.csc_matrix])
@pytest.mark.parametrize("is_function", [True, False])
def test_a_given_jacobian_saves_evaluations(form, is_function):
    matrix = np.diag([-1e4] * 6) + np.diag([5e3] * 5, 1)
    jac = (lambda t, y: form(matrix)) if is_function else form(matrix)
    given, plain = (
        solve_ivp(lambda t, y: matrix @ y + 1, (0, 1), np.ones(6), "Radau", trace=False, jac=j) for j in (jac, None)
    )
    assert_allclose(given.y[:, -1], -np.linalg.solve(matrix, np.ones(6)), rtol=1e-6)
    assert given.nfev < plain.nfev


@pytest.mark.parametrize("form", ["jac", "jac_sparsity", "bands"])
def test_a_pattern_saves_evaluations(form):
    size = 300
    matrix = scipy.sparse.diags([1.0, -2.0, 1.0], [-1, 0, 1], (size, size)).tocsr() * size**2
    options = {"lband": 1, "uband": 1} if form == "bands" else {form: matrix}
    sol = solve_ivp(lambda t, y: matrix @ y + 1, (0, 10), np.zeros(size), "Radau", trace=False, **options)
    assert_allclose(matrix @ sol.y[:, -1], -1, atol=1e-5)
    assert sol.nlu > 0 and sol.nfev < 20 * len(sol.t)


def test_a_function_may_keep_its_argument():
    seen = []
    solve_ivp(lambda t, y: seen.append((y, y.copy())) or [1.0], (0, 1), [0], "RK45")
    assert len({kept[0] for kept, _ in seen}) > 10 and all(kept == copy for kept, copy in seen)


def test_step_sizes():
    sol = solve_ivp(spring, (0, 1), [1, 0], first_step=1e-3, max_step=0.05)
    assert sol.t[1] == 1e-3 and np.diff(sol.t).max() <= 0.05 * (1 + 1e-12)
    assert solve_ivp(spring, (0, 1), [1, 0], max_step=np.inf, first_step=None).success


def test_corner_cases():
    assert solve_ivp(spring, (1, 1), [1, 0]).y[:, -1].tolist() == [1, 0]
    assert solve_ivp(lambda t, y: y, (0, 1), []).y.shape == (0, 2)
    assert solve_ivp(spring, (0, 1), [1, 0], t_eval=[]).y.shape == (2, 0)
    assert_allclose(solve_ivp(spring, (0, 1), [1, 0], atol=0).y[:, -1], exact(1), atol=1e-5)
    assert_allclose(solve_ivp(spring, (0, 1), [1, 0], atol=[0, 1e-9]).y[:, -1], exact(1), atol=1e-5)
    endless = solve_ivp(spring, (0, np.inf), [1, 0], events=event(lambda t, y: y[0], terminal=True))
    assert endless.t[-1] == pytest.approx(np.pi / 2, abs=1e-5)


@both_ways
def test_a_failure_keeps_the_solution_so_far(trace):
    sol = solve_ivp(lambda t, y: y**2, (0, 2), [1], t_eval=[0.5, 1.5], trace=trace)
    assert (sol.status, sol.success, sol.failure) == (-1, False, "StepTooSmall") and "blow up" in sol.message
    assert_allclose(sol.y, [[2]], rtol=1e-5)


@pytest.mark.parametrize(
    "wrong",
    [
        {"y0": [[1, 0]]},
        {"y0": 1.0},
        {"y0": [np.nan, 0]},
        {"t_eval": [[0.5]]},
        {"t_eval": [2]},
        {"t_eval": [0.5, 0.2]},
        {"args": 2.0},
        {"max_step": 0},
        {"first_step": -1},
        {"first_step": 2},
        {"atol": -1},
        {"atol": [1, 2, 3]},
        {"t_span": (0, 1, 2)},
        {"events": event(lambda t, y: 1, terminal=1.5)},
        {"method": "Radau", "jac": np.eye(3)},
    ],
)
def test_errors_are_scipys(wrong):
    arguments = {"fun": spring, "t_span": (0, 1), "y0": [1, 0], **wrong}
    with pytest.raises((TypeError, ValueError)) as theirs:
        scipy.integrate.solve_ivp(**arguments)
    with pytest.raises(theirs.type) as ours:
        solve_ivp(**arguments)
    assert str(ours.value) == str(theirs.value)


def test_warnings():
    with pytest.warns(UserWarning, match="no effect.*`rtoll`") as caught:
        solve_ivp(spring, (0, 1), [1, 0], rtoll=1e-3)
    with pytest.warns(UserWarning, match="`rtol` is too small") as more:
        assert solve_ivp(spring, (0, 1), [1, 0], rtol=1e-30).success
    assert caught[0].filename == more[0].filename == __file__
    with pytest.raises(ValueError, match="Did you mean 'Radau"):
        solve_ivp(spring, (0, 1), [1, 0], "Radua")


@pytest.mark.parametrize("method", ["Auto", "EK0", "EK1"])
def test_results_pickle(method):
    sol = solve_ivp(lambda t, y: spring(t, y), (0, 5), [1, 0], method, dense_output=True, events=lambda t, y: y[0])
    copy = pickle.loads(pickle.dumps(sol))
    assert repr(copy) == repr(sol)
    assert_array_equal(copy.sol([0.3, 4]), sol.sol([0.3, 4]))
    if method != "Auto":
        assert_array_equal(copy.sample(2, seed=1), sol.sample(2, seed=1))
