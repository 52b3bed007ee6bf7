"""SciPy's `solve_ivp` at compiled speed, with error bars.

>>> import kutta
>>> sol = kutta.solve_ivp(lambda t, y: [y[1], -y[0]], (0, 10), [1, 0])
>>> round(float(sol.y[0, -1]), 4)
-0.8391

`trace` compiles a function once for many solves, `fit` estimates its parameters, and `Tableau` declares a method.
`odeint`, `to_diffrax` and `learnability` are for training neural ODEs.
"""

from . import learnability
from ._diffrax import to_diffrax
from ._fitting import Estimate, fit
from ._ivp import solve_ivp
from ._kutta import TableauError, __version__
from ._methods import Tableau, methods
from ._model import Model, trace
from ._parameters import Unknown
from ._results import BatchError, BatchResult, Gradient, OdeResult, OdeSolution, Picture, Summary
from ._training import odeint

__all__ = [
    "BatchError",
    "BatchResult",
    "Estimate",
    "Gradient",
    "Model",
    "OdeResult",
    "OdeSolution",
    "Picture",
    "Summary",
    "Tableau",
    "TableauError",
    "Unknown",
    "__version__",
    "fit",
    "learnability",
    "methods",
    "odeint",
    "solve_ivp",
    "to_diffrax",
    "trace",
]
