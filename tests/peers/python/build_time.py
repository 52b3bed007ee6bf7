#!/usr/bin/env python3
"""Prints the processor time to rebuild a release program that solves a written-out `field!` with Tsit5 and Ek1."""

import argparse
import json
import resource
import subprocess
from pathlib import Path

PEERS = Path(__file__).resolve().parents[1]
CRATE = PEERS / "target/build-time"

PROGRAM = """use kutta::{{methods::Tsit5, prelude::*}};

fn main() -> Result<(), kutta::Error> {{
    let ring = field!(|_t, u, du| {{
{equations}
    }});
    let problem = Problem::new(ring, vec![0.5; {count}], (0.0, 0.01));
    println!("{{}}", problem.solve(Tsit5)?.end()[0]);
    println!("{{}}", problem.solve(Ek1::<5>::new())?.end().mean()[0]);
    Ok(())
}}
"""


def rebuild(count: int) -> float:
    def equation(i: int) -> str:
        before, after = (i - 1) % count, (i + 1) % count
        return f"du[{i}] = {1 + i / count} * u[{before}] * u[{after}] - 0.5 * u[{i}] + u[{after}] / (1.0 + u[{i}]);"

    equations = "\n".join(map(equation, range(count)))
    (CRATE / "src/main.rs").write_text(PROGRAM.format(equations=equations, count=count))
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(["cargo", "build", "--release", "--quiet"], cwd=CRATE, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", nargs="*", type=int, default=[2, 200, 1000], help="numbers of equations")
    counts = parser.parse_args().counts
    (CRATE / "src").mkdir(parents=True, exist_ok=True)
    kutta = json.dumps(str(PEERS.parents[1] / "core"))
    (CRATE / "Cargo.toml").write_text(
        f'[package]\nname = "build-time"\nedition = "2024"\n[dependencies]\nkutta.path = {kutta}\n[workspace]\n'
    )
    print(f"kutta and what of its dependencies was not built: {rebuild(1):.1f} s", flush=True)
    for count in counts:
        print(f"{count} equations: {rebuild(count):.1f} s", flush=True)


if __name__ == "__main__":
    main()
