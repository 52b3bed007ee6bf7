"""Gradients and estimates."""

import math
import pickle
import signal
import xml.etree.ElementTree as ET

import numpy as np
import pandas as pd
import pytest
import scipy.optimize
import scipy.stats
from numpy.testing import assert_allclose

import kutta
from kutta import Unknown

TIMES = np.linspace(0.5, 6, 12)
NOISE = np.random.default_rng(3).normal(size=(2, 12))
DATA = pd.DataFrame({"t": TIMES, "level": 2 * np.exp(-0.5 * TIMES) + 0.02 * NOISE[0], "error": 0.02})
USUAL = {"t0": 0, "y0": [Unknown("start", 1)], "args": (Unknown("rate", 1),), "time": "t", "observe": {"level": 0}}


def decay(t, y, rate):
    return -rate * y


@pytest.mark.parametrize("method", ["Auto", "Vern7", "Rodas5P", "Radau"])
@pytest.mark.parametrize("fast", [2.0, 1e5])
def test_gradient(method, fast):
    if method == "Vern7" and fast > 2:
        fast = 20.0

    def chain(t, y, rates, label):
        return [-rates["slow"] * y[0], rates["fast"][0] * (y[0] - y[1])]

    def exact(slow, fast, start):
        t = np.array([0.5, 2])
        return np.sum(t * (start * fast / (fast - slow) * (np.exp(-slow * t) - np.exp(-fast * t))) ** 2)

    model = kutta.trace(chain, [3, 0], args=({"slow": 0.5, "fast": np.array([fast])}, "text"))
    found = model.gradient(lambda t, y: np.sum(t * y[1] ** 2), (0, 2), [3, 0], method, [0.5, 2], rtol=1e-9)
    expected = [exact(*(np.array([0.5, fast, 3]) + 1e-30j * direction)).imag * 1e30 for direction in np.eye(3)]
    assert found.loss == pytest.approx(exact(0.5, fast, 3), rel=1e-7) and found.args[1] is None
    assert_allclose([found.args[0]["slow"], *found.args[0]["fast"], found.y0[0]], expected, rtol=1e-5, atol=1e-10)


def test_gradient_of_a_loss_that_has_no_graph():
    model = kutta.trace(decay, [1], args=(0.5,))
    with pytest.raises(ValueError, match="a loss that does not return its derivatives"):
        model.gradient(lambda t, y: math.erf(y[0, 0]), (0, 2), [1])
    with pytest.raises(KeyError):
        model.gradient(lambda t, y: {}[0], (0, 2), [1])
    found = model.gradient(lambda t, y: (y[0, 0], [[1]]), (0, 2), [1], doses=[(1, 0, 4)])
    assert found.args[0] == pytest.approx(-2 * math.exp(-1) - 4 * math.exp(-0.5), rel=1e-5)


@pytest.mark.parametrize("noise", [0.02, "error", None])
def test_a_fit_agrees_with_scipys(noise):
    sigma = {} if noise is None else {"sigma": DATA.error, "absolute_sigma": True}
    values, covariance = scipy.optimize.curve_fit(lambda t, k, a: a * np.exp(-k * t), DATA.t, DATA.level, **sigma)
    gaps = pd.concat([DATA, pd.DataFrame({"t": [1.1], "error": 0.02})]).sample(frac=1, random_state=0)
    estimate = kutta.fit(decay, gaps.convert_dtypes(), **USUAL, noise=noise, profile=["rate"])
    errors = np.sqrt(np.diag(covariance))
    assert estimate.success
    assert_allclose([estimate.values["rate"], estimate.values["start"]], values, rtol=1e-4)
    assert_allclose([estimate.errors["rate"], estimate.errors["start"]], errors, rtol=0.01 if noise else 0.15)
    reach = 1.96 if noise else scipy.stats.t.ppf(0.975, len(TIMES) - 2)
    assert_allclose(estimate.intervals["rate"], values[0] + reach * errors[0] * np.array([-1, 1]), atol=0.2 * errors[0])
    copy = pickle.loads(pickle.dumps(estimate))
    assert (
        repr(copy) == repr(estimate)
        and "standard error" in copy._repr_html_()
        and ET.fromstring(copy.plot().svg).tag.endswith("svg")
    )


def test_experiments_doses_and_observables(capsys):
    doses = {"a": 100, "b": 250}
    frames = [
        pd.DataFrame({"who": who, "t": TIMES, "c": dose / 8 * np.exp(-0.3 * TIMES + 0.01 * noise)})
        for (who, dose), noise in zip(doses.items(), NOISE, strict=True)
    ]
    estimate = kutta.fit(
        lambda t, y, rate, volume: -rate * y,
        pd.concat(frames),
        t0=0,
        y0=[0],
        args=(Unknown("rate", 1, log=True, bounds=(0.01, 10)), Unknown("volume", 1, log=True, bounds=(0.1, 100))),
        doses=lambda who: [(0, 0, doses[who])],
        time="t",
        by="who",
        observe={"c": lambda t, y, rate, volume: y[0] / volume},
        distribution="lognormal",
        starts=4,
        progress=True,
    )
    assert_allclose(list(estimate.values.values()), [0.3, 8, 0.01], rtol=0.3)
    assert abs(estimate.values["volume"] - 8) < 3 * estimate.errors["volume"] < 0.2
    assert "start 4 of 4" in capsys.readouterr().err


def test_a_fit_can_be_ended():
    stopped = kutta.fit(decay, DATA, **USUAL, progress=lambda start, iteration, likelihood: True)
    assert not stopped.success and stopped.iterations <= 1
    with pytest.raises(KeyError):
        kutta.fit(decay, DATA, **USUAL, progress=lambda *_: {}[0])
    many = USUAL | {"y0": [2], "args": (Unknown("rate", 1, bounds=(0.1, 9)),)}
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            kutta.fit(decay, DATA, **many, starts=10**4, progress=lambda *_: signal.raise_signal(signal.SIGINT))
    finally:
        signal.signal(signal.SIGINT, handler)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"time": "time"}, "no column 'time'; there are 't', 'level'"),
        ({"observe": {"level": 1}}, "there are 1 components"),
        ({"observe": {"level": lambda t, y, k: math.erf(y[0])}}, "observing 'level' needs a function that can be"),
        ({"y0": [Unknown("rate", 2)]}, "two different unknowns"),
        ({"noise": {"other": 1}}, "`noise` has no entry for 'level'"),
        ({"t0": 1}, "0.5"),
        ({"y0": [1], "args": (1,), "noise": 1}, "unknown"),
        ({"method": "EK1"}, "Runge-Kutta"),
    ],
)
def test_a_mistake_is_named(wrong, message):
    with pytest.raises(ValueError, match=message):
        kutta.fit(decay, DATA, **USUAL | wrong)


@pytest.mark.parametrize("start", [2.0, Unknown("start", 1)])
@pytest.mark.parametrize("args", [(Unknown("rate", 1), 1.0), (1.0, Unknown("rate", 1))])
def test_a_fits_covariance_applies_to_its_unknowns_alone(start, args):
    def field(t, y, a, b):
        return -a * b * y

    found = kutta.fit(field, DATA, **USUAL | {"y0": [start], "args": args})
    rate, first = found.values["rate"], found.values.get("start", 2.0)
    model = kutta.trace(field, [first], args=tuple(rate if isinstance(x, Unknown) else x for x in args))
    slopes = {"rate": -2 * first * math.exp(-2 * rate), "start": math.exp(-2 * rate)}
    slope = np.array([slopes.get(name, 0) for name in found.values])
    expected = [found.errors.get("start", 0), math.sqrt(slope @ found.covariance @ slope)]
    for covariance, scale in [(pickle.loads(pickle.dumps(found)).covariance, 1), (4 * found.covariance, 2)]:
        spread = model.uncertain((0, 2), [first], t_eval=[0, 2], covariance=covariance, points=3)
        assert_allclose(spread.std[0], scale * np.array(expected), rtol=1e-2, atol=1e-12)


def test_the_uncertainty_of_a_fitted_dose_is_not_dropped():
    found = kutta.fit(decay, DATA, **USUAL | {"y0": [0], "doses": [(0.1, 0, Unknown("amount", 1))]})
    model, doses = kutta.trace(decay, [0], args=(found.values["rate"],)), [(0.1, 0, found.values["amount"])]
    with pytest.raises(ValueError, match="fit of doses"):
        model.uncertain((0, 2), [0], doses=doses, covariance=found.covariance)
