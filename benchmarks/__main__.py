"""Print each speed target beside the ratio measured on this machine."""

import argparse
import importlib
import os
import time

from benchmarks.harness import Bench, Case, Row

SUITES = ("training", "evaluation", "scoring", "pretrained", "launching", "leaderboard")
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")
AVX2_ALONE = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+bmi2,+f16c",
}


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def table_line(row: Row) -> str:
    if row.ratio is None:
        measured, verdict = "", "not run"
    else:
        measured, verdict = f"{row.ratio:.2f}×", "met" if row.ratio >= row.target else "NOT MET"
    timings = [duration(row.theirs), duration(row.ours), measured]
    return "| " + " | ".join([row.work, row.against, f"{row.target:g}×", *timings, verdict, row.note]) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "--only",
        action="append",
        metavar="NAME",
        help=f"a case, or a suite ({', '.join(SUITES)}); may repeat",
    )
    parser.add_argument(
        "--threads", type=int, default=usable_cores(), help="for each side (default: all cores)"
    )
    parser.add_argument(
        "--cpu-time", action="store_true", help="count CPU time, for a busy machine; needs --threads 1"
    )
    parser.add_argument("--avx2", action="store_true", help="hold every library, on both sides, to AVX2")
    options = parser.parse_args()
    if options.threads < 1:
        parser.error("--threads must be 1 or more")
    if options.cpu_time and options.threads != 1:
        parser.error("--cpu-time needs --threads 1, since it would count the time that threads spend waiting")

    # The numerical libraries read these once, so they are imported only afterwards.
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(options.threads)))
    os.environ.update(AVX2_ALONE if options.avx2 else {})
    from compogen.threads import cpu_name

    suites: dict[str, dict[str, Case]] = {
        suite: importlib.import_module(f"benchmarks.{suite}").CASES for suite in SUITES
    }
    names = [name for suite, cases in suites.items() for name in (suite, *cases)]
    chosen = set(options.only or SUITES)
    if unknown := chosen.difference(names):
        parser.error(f"unknown case {min(unknown)!r}; choose from {', '.join(names)}")

    bench = Bench(options.threads, time.process_time if options.cpu_time else time.perf_counter)
    print(f"{cpu_name()}; threads: {bench.threads}; median {'CPU' if options.cpu_time else 'wall'} time\n")
    print("| work | against | target | baseline | compogen | ratio | result | note |")
    print("|---" * 8 + "|", flush=True)
    for suite, cases in suites.items():
        for name, case in cases.items():
            if chosen & {suite, name}:
                for row in case(bench):
                    print(table_line(row), flush=True)


if __name__ == "__main__":
    main()
