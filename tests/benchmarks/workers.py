"""Measure the speed-up from workers on a slow fitness function, including their start-up."""

import argparse
import time

from ga_plugins import Minimize, Reals, hookimpl, run

CPU_BOUND_SECONDS = 0.02
IO_BOUND_SECONDS = 0.05


def evaluate_cpu_bound(solution):
    deadline = time.process_time() + CPU_BOUND_SECONDS
    while time.process_time() < deadline:
        pass
    return sum(solution)


def evaluate_io_bound(solution):
    time.sleep(IO_BOUND_SECONDS)
    return sum(solution)


def time_run(objective, **settings):
    class SlowProblem:
        ga_individual = hookimpl(lambda self: Reals(10, 0, 1))
        ga_fitness = hookimpl(lambda self: Minimize(objective))

    start_time = time.perf_counter()
    run(SlowProblem, seed=1, **settings)
    return time.perf_counter() - start_time


def report_speedup(title, objective, worker_count, target_speedup, **settings):
    parallel_seconds = time_run(objective, workers=worker_count, **settings)
    serial_seconds = time_run(objective, **settings)
    print(
        f"| {title} | {settings['evaluations']} | {worker_count} | {serial_seconds:.1f} "
        f"| {parallel_seconds:.1f} | {serial_seconds / parallel_seconds:.2f} | {target_speedup} |"
    )


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    print("| Fitness | Evaluations | Workers | Serial, s | Parallel, s | Speed-up | Target |")
    print("|---|---|---|---|---|---|---|")
    report_speedup(
        "20 ms of computing",
        evaluate_cpu_bound,
        worker_count=2,
        target_speedup=1.8,
        population=100,
        evaluations=1000,
    )
    report_speedup(
        "50 ms of sleeping",
        evaluate_io_bound,
        worker_count=16,
        target_speedup=13,
        population=320,
        evaluations=3200,
    )


if __name__ == "__main__":
    main()
