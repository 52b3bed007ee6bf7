"""Prints the table of times at equal error, and the ratios that kutta has targets for."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from statistics import geometric_mean

from results import ERRORS, Results, Row, Time

SMALL = ["lotka_volterra", "fitzhugh_nagumo", "rigid_body"]
NON_STIFF = [*SMALL, "pleiades", "lorenz96"]
STIFF = ["van_der_pol", "robertson", "hires"]
ENSEMBLES = ["lotka_volterra_ensemble", "rigid_body_ensemble", "lorenz_ensemble"]
STIFF_ENSEMBLES = ["robertson_ensemble"]
LIKELIHOOD = ["lotka_volterra_likelihood"]
FURTHER_NON_STIFF = ["forced_growth", "kepler", "fermi_pasta_ulam", "fisher_lattice"]
FURTHER_STIFF = ["oregonator", "brusselator"]
UNSEEN_NON_STIFF = ["arenstorf", "kuramoto", "hodgkin_huxley"]
UNSEEN_STIFF = ["pollution", "reactor", "allen_cahn"]
SECOND_ORDER = ["pleiades", "kepler", "fermi_pasta_ulam"]
FISHER = ["fisher_64", "fisher_256"]
SWEPT = NON_STIFF + STIFF + ENSEMBLES + STIFF_ENSEMBLES + LIKELIHOOD + FURTHER_NON_STIFF + FURTHER_STIFF + FISHER
SWEPT += UNSEEN_NON_STIFF + UNSEEN_STIFF

CLASSICAL = ["cvode", "differential-equations", "differential-equations-rs", "diffsol", "ivp"]
CLASSICAL += ["numeris", "ode_solvers", "odeint", "cyrk", "heyoka", "numbalsoda"]
DEFAULT = "kutta Auto by default"
TS0, TS1 = ["probdiffeq TS0"], ["probdiffeq TS1"]


@dataclass(frozen=True)
class Comparison:
    title: str
    library: str
    against: list[str]
    problems: list[str]
    mean: float | None = None  # the target for the geometric mean of their time over kutta's
    least: float | None = None  # and for the worst cell
    method: str = ""


COMPARISONS = [
    Comparison("Auto, non-stiff / best peer", "kutta Auto", CLASSICAL, NON_STIFF + FURTHER_NON_STIFF, 2, 1),
    Comparison("Auto, stiff / best peer", "kutta Auto", CLASSICAL, STIFF + FURTHER_STIFF, 2.5, 1),
    Comparison("Auto, unseen, non-stiff / best peer", "kutta Auto", CLASSICAL, UNSEEN_NON_STIFF, 2, 1),
    Comparison("Auto, unseen, stiff / best peer", "kutta Auto", CLASSICAL, UNSEEN_STIFF, 2.5, 1),
    Comparison("Auto by default, non-stiff / best peer", DEFAULT, CLASSICAL, NON_STIFF + FURTHER_NON_STIFF[:3]),
    Comparison("Auto by default, stiff / best peer", DEFAULT, CLASSICAL, STIFF + FURTHER_STIFF),
    Comparison("Auto by default, unseen / best peer", DEFAULT, CLASSICAL, UNSEEN_NON_STIFF + UNSEEN_STIFF),
    Comparison("The best named method, non-stiff / best peer", "kutta", CLASSICAL, NON_STIFF + FURTHER_NON_STIFF),
    Comparison("The best named method, stiff / best peer", "kutta", CLASSICAL, STIFF + FURTHER_STIFF),
    Comparison("Dopri5 / odeint's dopri5", "kutta", ["odeint"], NON_STIFF, 1, method="dopri5"),
    Comparison("EK0 / probdiffeq TS0", "kutta EK0", TS0, NON_STIFF, 100, 20),
    Comparison("EK1 / probdiffeq TS1", "kutta EK1", TS1, SMALL + STIFF, 50, 5),
    Comparison("EK0 / Tsit5, both at their defaults", "default EK0", ["default Tsit5"], NON_STIFF, 1 / 10),
    Comparison("EK1 / Radau5, both at their defaults", "default EK1", ["default Radau5"], STIFF, 1 / 15),
    Comparison("EK0 / probdiffeq TS0, small problems", "kutta EK0", TS0, SMALL, 30),
    Comparison("EK1 / probdiffeq TS1, small problems", "kutta EK1", TS1, SMALL, 10),
    Comparison("EK0 / best classical peer, small problems", "kutta EK0", CLASSICAL, SMALL, 1 / 3),
    Comparison(
        "EK0 / probdiffeq TS0, second-order form",
        "kutta EK0 second order", ["probdiffeq TS0 second order"], ["pleiades"], 15,
    ),
    Comparison("Batches on one core / best peer's loop", "kutta", CLASSICAL, ENSEMBLES, 10),
    Comparison("Batches by Auto / best peer's loop", "kutta Auto", CLASSICAL, ENSEMBLES, 10),
    Comparison("Stiff batches by Auto / best peer's loop", "kutta Auto", CLASSICAL, STIFF_ENSEMBLES, 4),
    Comparison("Batches by EK0, checked / best peer's loop", "kutta EK0", CLASSICAL, ENSEMBLES),
    Comparison("Ensemble / best peer's loop", "kutta Ensemble", CLASSICAL, ENSEMBLES + STIFF_ENSEMBLES),
    Comparison("Batches on two cores / on one", "kutta on two cores", ["kutta Auto"], ENSEMBLES, 1.8),
    Comparison("Likelihood with gradient / probdiffeq", "kutta", ["probdiffeq"], LIKELIHOOD, 10),
    Comparison("Nystrom methods / kutta on the first-order form", "kutta second order", ["kutta"], SECOND_ORDER),
    Comparison("IMEX methods / kutta on the whole field", "kutta split", ["kutta"], [*FISHER, "brusselator"]),
]  # fmt: skip


def times(results: Results, problems: list[str]) -> Iterator[str]:
    for problem in (problem for problem in problems if results.sweeps[problem]):
        yield f"{problem + ' (us)':32}" + "".join(f"{error:>11.0e}{'':23}" for error in ERRORS)
        for library in sorted(results.sweeps[problem], key=lambda name: ("kutta" not in name, name)):
            cells = (results.best(problem, error, [library]) for error in ERRORS)
            yield f"  {library:30}" + "".join(f"{c or '-'!s:>11} {c.method if c else '':22}" for c in cells)


def verdict(value: float, target: float | None) -> str:
    return "" if target is None else f" (target {target:.3g}: {'met' if value >= target else 'MISSED'})"


def ratios(results: Results, comparison: Comparison) -> tuple[str, list[str]]:
    """A summary, and a line for each problem. A cell that only the peer reaches counts against kutta."""
    cells: list[tuple[float, str]] = []
    sure: list[float] = []
    lines, unreached = [], 0
    for problem in comparison.problems:
        line = f"  {problem:26}"
        for error in ERRORS:
            ours = results.best(problem, error, [comparison.library], comparison.method)
            theirs = results.best(problem, error, comparison.against, comparison.method)
            unreached += bool(theirs and not ours)
            if ours and theirs:
                cells.append((theirs.seconds / ours.seconds, f"{problem} at {error:.0e}"))
                sure += [] if ours.bound or theirs.bound else [cells[-1][0]]
            line += cell(ours, theirs)
        lines.append(line)
    if not cells:
        return "not measured", []
    mean, (worst, where) = geometric_mean(ratio for ratio, _ in cells), min(cells)
    summary = f"mean {mean:.2f}{verdict(mean, comparison.mean)}, "
    summary += f"{geometric_mean(sure):.2f} without bounds, " if 0 < len(sure) < len(cells) else ""
    summary += f"worst {worst:.2f}, {where}{verdict(worst, comparison.least)}"
    return summary + (f"; MISSED: no time for kutta in {unreached} cells" if unreached else ""), lines


def cell(ours: Time | None, theirs: Time | None) -> str:
    """A ratio that rests on a `<` time is a bound, and on two of them only a guess."""
    ratio = "-"
    if ours and theirs:
        ratio = ["", ">", "<", "~"][ours.bound + 2 * theirs.bound] + f"{theirs.seconds / ours.seconds:.2f}"
    detail = f"{theirs or '-'} / {ours or '-'}, {theirs.library[:12] if theirs else ''}"
    return f"{ratio:>8} {'(' + detail + ')':36}"


def single_ratios(results: Results) -> Iterator[str]:
    """Ratios of single measurements, for which no front is needed."""

    def line(title: str, top: Row | None, bottom: Row | None, key: str = "seconds") -> Iterator[str]:
        if top and bottom:
            yield f"  {title:58}{top[key] / bottom[key]:8.2f}  ({top[key]:.3g} / {bottom[key]:.3g} {key})"

    def find(library: str) -> Callable[[str, str], Row | None]:
        return lambda method, problem: results.single(library, method, problem)

    kutta, hand = find("kutta"), find("hand")
    yield "Fixed steps: kutta's time over hand-unrolled code's (target: at most 1.05)"
    for method in ("rk4_fixed", "dopri5_fixed"):
        for problem in NON_STIFF:
            yield from line(f"{method}, {problem}", kutta(method, problem), hand(method, problem))
    yield "Growth from 1e5 to 1e6 components of lorenz96 or of a stiff rod, or saved times (target: about 10)"
    for method in ("tsit5", "radau5", "saved_times", "ek0", "ek1_diagonal"):
        for key in ("seconds", "bytes"):
            yield from line(method, kutta(method, "size_1e6"), kutta(method, "size_1e5"), key)
    yield "A reverse gradient's time over the solve's (target: at most 5, or 12 for a model without --jit)"
    for problem in sorted({row["problem"] for row in results.rows if row["method"] == "reverse_model"}):
        for method in ("reverse_supplied", "reverse_model", "reverse_model_first", "reverse_opaque"):
            yield from line(f"{method}, {problem}", kutta(method, problem), kutta("solve", problem))
    yield "A model and a tableau given at run time, over the macros (target: at most 1.3 with --jit)"
    for problem in sorted({row["problem"] for row in results.rows if row["method"] == "macros"}):
        for method in ("traced_vec", "traced_array"):
            yield from line(f"{method}, {problem}", kutta(method, problem), kutta("macros", problem))


def interfaces(results: Results) -> Iterator[str]:
    rows = [row for row in results.rows if row["contestant"] == "interfaces"]
    solvers = list(dict.fromkeys(row["library"] for row in rows))
    micros = {(row["method"], row["library"]): f"{row['seconds'] * 1e6:,.1f}" for row in rows}
    if rows:
        yield f"\n{'Interfaces on lotka_volterra (us)':36}" + "".join(f"{solver:>10}" for solver in solvers)
    for interface in dict.fromkeys(row["method"] for row in rows):
        yield f"  {interface:34}" + "".join(f"{micros.get((interface, solver), ''):>10}" for solver in solvers)


def provenance(results: Results) -> Iterator[str]:
    runs = sorted({row["run"] for row in results.rows})
    if len(runs) == 1:
        yield f"All figures are from one run, begun {runs[0]}."
        return
    yield "THESE FIGURES ARE NOT FROM ONE RUN. Times move between runs, and so do the ratios."
    for run in runs:
        yield f"  {run}: " + ", ".join(sorted({r["contestant"] for r in results.rows if r["run"] == run}))


def report(results: Results, with_times: bool) -> Iterator[str]:
    if with_times:
        yield "Times at equal error, with each library's best method."
        yield "< : the cheapest run already beats the error.  - : the error was not reached.\n"
        yield from times(results, SWEPT)
    compared = [(comparison, *ratios(results, comparison)) for comparison in COMPARISONS]
    yield "\nSpeed-ups at errors 1e-3, 1e-6 and 1e-9 (their microseconds / kutta's)"
    for comparison, _, lines in compared:
        yield from [comparison.title, *lines] if lines else []
    yield ""
    yield from single_ratios(results)
    yield from interfaces(results)
    yield "\nSpeed-ups: geometric means and worst cells"
    for comparison, summary, _ in compared:
        yield f"  {comparison.title:51}{summary}"
    yield ""
    yield from provenance(results)
