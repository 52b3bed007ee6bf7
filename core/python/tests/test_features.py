"""What SciPy lacks: models, batches, error bars, doses, mass matrices and tableaus."""

import collections
import math
import pickle
import xml.etree.ElementTree as ET

import numpy as np
import pytest
from numpy.testing import assert_allclose

import kutta
from kutta import solve_ivp

Rates = collections.namedtuple("Rates", "decay feed")
RALSTON = "#[order(3)] struct Ralston3 {\n0 | ;\n1/2 | 1/2;\n3/4 | 0, 3/4;\n---\n| 2/9, 1/3, 4/9;\n}"


def tank(t, y, decay, feed):
    return feed - decay * y


def level(t, decay, feed, start=0):
    return feed / decay + (start - feed / decay) * np.exp(-decay * t)


def spring(t, y):
    return [y[1], -y[0]]


@pytest.mark.parametrize(
    ("fun", "pack"),
    [
        (tank, lambda a, b: (a, b)),
        (lambda t, y, p: tank(t, y, *p), lambda a, b: (np.array([a, b], dtype=float),)),
        (lambda t, y, p: tank(t, y, **p), lambda a, b: ({"decay": a, "feed": b},)),
        (lambda t, y, p, _: tank(t, y, p.decay, p.feed), lambda a, b: (Rates(a, b), "text")),
        (lambda t, y, n, a, b: [tank(t, y[i], a, b) for i in range(n)], lambda a, b: (1, a, b)),
        (lambda t, y, a, b: tank(t, y, a, b) if a > 1 else b - a * y, lambda a, b: (a, b)),
    ],
)
def test_a_model_takes_other_arguments(fun, pack):
    model = kutta.trace(fun, [0.0], args=pack(0.5, 1.0))
    for a, b in [(0.5, 1.0), (2.0, 3.0), (3, 1), (0.7, 2.0), (0.7, 2.0)]:
        sol = model.solve((0, 1), [0], args=pack(a, b), t_eval=[0.5, 1], rtol=1e-9)
        assert sol.traced
        assert_allclose(sol.y[0], level(sol.t, a, b), rtol=1e-7)
    assert model.solve((0, 1), [0]).y[0, -1] == pytest.approx(level(1, 0.5, 1), rel=1e-5)


def test_a_parameter_may_be_infinite():
    model = kutta.trace(lambda t, y, until: float(t < until), [0], args=(0.5,))
    ends = [model.solve((0, 1), [0], args=(until,)).y[0, -1] for until in (0.2, 0.7, math.inf, 0.3)]
    assert ends == pytest.approx([0.2, 0.7, 1, 0.3])


def test_a_model_shows_itself_and_pickles():
    model = pickle.loads(pickle.dumps(kutta.trace(spring, [1, 0])))
    assert model.sparsity.tolist() == [[False, True], [True, False]] and "spring" in repr(model)
    for _ in range(2):
        with pytest.raises(ValueError, match="2 components"):
            model.solve((0, 1), [1, 0, 0])
        assert model.solve((0, 1), [1, 0]).y[0, -1] == pytest.approx(math.cos(1), rel=1e-5)
    opaque = kutta.trace(lambda t, y: [math.erf(0 * t) + 1], [0])
    assert "plain float" in repr(opaque) and opaque.solve((0, 2), [0]).y[0, -1] == pytest.approx(2)


@pytest.mark.parametrize("trace", [True, False])
@pytest.mark.parametrize("method", ["EK0", "EK1"])
def test_error_bars_and_samples(method, trace):
    sol = solve_ivp(spring, (0, 20), [1, 0], method, np.linspace(1, 20, 20), rtol=1e-3, atol=1e-3, order=3, trace=trace)
    ratio = np.sqrt(np.mean(((sol.y - [np.cos(sol.t), -np.sin(sol.t)]) / sol.std) ** 2))
    assert 0.2 < ratio < 2
    samples = sol.sample(400, seed=0)
    assert samples.shape == (400, 2, 20)
    assert_allclose(samples.std(axis=0), sol.std, rtol=0.2)
    assert_allclose(np.diag(sol.cov(20)), sol.std[:, -1] ** 2)
    with pytest.raises(ValueError, match="EK0"):
        solve_ivp(spring, (0, 1), [1, 0]).sample()


@pytest.mark.parametrize("trace", [True, False])
def test_doses(trace):
    sol = solve_ivp(tank, (0, 24), [0], args=(0.1, 0), doses=[(12, 0, 50), (0, 0, 100)], t_eval=[12, 24], trace=trace)
    assert_allclose(sol.y[0], (100 * math.exp(-1.2) + 50) * np.exp([0, -1.2]), rtol=1e-5)


def test_an_event_changes_the_state():
    def ground(t, y):
        return y[0]

    ground.direction, ground.terminal, ground.action = -1, 3, lambda t, y: [0, -0.5 * y[1]]
    sol = solve_ivp(lambda t, y: [y[1], -2], (0, 10), [1, 0], events=ground)
    assert_allclose(sol.t_events[0], [1, 2, 2.5])


@pytest.mark.parametrize("method", ["Auto", "Rodas5P", "EK1"])
def test_algebraic_equations(method):
    sol = solve_ivp(lambda t, y: [-y[1], y[1] - y[0] ** 2], (0, 1), [1, 0], method, mass=[[1, 0], [0, 0]])
    assert_allclose(sol.y[:, -1], [0.5, 0.25], rtol=1e-5)


def test_a_mass_matrix_is_not_transposed():
    sol = solve_ivp(lambda t, y: [3, 1], (0, 1), [0, 0], mass=[[1, 2], [0, 1]])
    assert_allclose(sol.y[:, -1], [1, 1])


def test_every_method_of_the_catalog_solves():
    for name, tableau in kutta.methods().items():
        sol = solve_ivp(spring, (0, 0.3), [1, 0], name, second_order=True)
        assert tableau.name == name and sol.y[0, -1] == pytest.approx(math.cos(0.3), abs=1e-3)


def test_a_tableau_of_ones_own(tmp_path):
    (path := tmp_path / "mine.tableau").write_text(RALSTON, encoding="utf-8-sig")
    mine = kutta.Tableau(path)
    assert (mine.name, mine.order, mine.stages, mine.explicit, mine.a_stable) == ("Ralston3", 3, 3, True, False)
    assert mine.a[2].tolist() == [0, 0.75, 0] and mine == pickle.loads(pickle.dumps(mine)) and "order 3" in repr(mine)
    assert_allclose(mine.stability([-1, 1j]), [1 / 3, 0.5 + 5j / 6])
    sol = solve_ivp(lambda t, y: -y, (0, 2), [1], mine, fixed_step=1)
    assert_allclose(sol.y[0], [1, 1 / 3, 1 / 9])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (RALSTON.replace("(3)", "(4)"), "order"),
        (RALSTON.replace("0, 3/4", "0, 3/5"), "line 4, column 10"),
        ("(" * 10**5, ""),
    ],
)
def test_a_mistake_in_a_tableau(text, message):
    with pytest.raises(kutta.TableauError, match=message or None):
        kutta.Tableau(text)


def test_pictures():
    posterior = solve_ivp(spring, (0, 5), [1, 0], "EK0", dense_output=True)
    for shown in (posterior, solve_ivp(lambda t, y: 1j * y, (0, 1), [1j]), kutta.Tableau("RK45").plot()):
        assert ET.fromstring(shown._repr_svg_()).tag.endswith("svg")
    assert "<b> & c" in "".join(ET.fromstring(posterior.plot(["<b> & c"]).svg).itertext())


def test_auto_spares_the_calls_of_a_stiff_function_that_is_called_back():
    def diffusion(t, u):
        return 500 * (np.roll(u, 1) - 2 * u + np.roll(u, -1))

    wave = np.cos(2 * np.pi * np.arange(60) / 60)
    auto, radau = (kutta.solve_ivp(diffusion, (0, 1), 2 + wave, m, trace=False) for m in ("Auto", "Radau"))
    decay = np.exp(1000 * (np.cos(2 * np.pi / 60) - 1))
    assert np.allclose(auto.y[:, -1], 2 + decay * wave, rtol=1e-5, atol=0)
    assert auto.nlu > 0 and auto.nfev < 2.5 * radau.nfev
