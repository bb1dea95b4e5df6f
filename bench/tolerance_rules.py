"""Holds fair and faulty implementations of common operations against three rules. It needs PyTorch.

The rules are Warpwatch's with the bare reference, `torch.testing.assert_close` with its defaults, and "no more than
twice eager's error", where eager is the first fair implementation. "With compare" also counts the bugs that
`warpwatch compare` would fail as lost precision, against the last fair implementation.
"""

import argparse
import os
from collections import Counter, defaultdict
from importlib import import_module
from multiprocessing import get_context

os.environ.setdefault("OMP_NUM_THREADS", "1")

import numpy as np
import torch

from warpwatch.metrics import PRECISION_LOSS
from warpwatch.suite.accuracy import expectations_from, expectations_of
from warpwatch.suite.accuracy.formula import Formula
from warpwatch.suite.arrays import Input
from warpwatch.suite.assertion import on_host
from warpwatch.suite.case import HARD_INPUTS
from warpwatch.suite.hard_inputs import hard_arrays
from warpwatch.worker.frameworks.arrays import stored

DTYPES = ("float32", "float16", "bfloat16")
RULES = ("Warpwatch", "assert_close", "twice eager", "with compare")
GROUPS = ("development", "held_out")


def trial(task):
    """Which rules pass each implementation of one operation, in one type and at one seed."""
    group, place, dtype, seed, options = task
    operation = import_module(f"tolerances.{group}").OPERATIONS[place]
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    tensors = [torch.from_numpy(np.ascontiguousarray(array)) for array in draw(operation, dtype, seed, options.inputs)]
    tensors = [
        (one.to(getattr(torch, dtype)) if one.is_floating_point() else one).to(options.device) for one in tensors
    ]
    bugs = {name: bug for name, bug in operation.bugs.items() if dtype in operation.only.get(name, DTYPES)}
    outputs = {name: function(*tensors) for name, function in (operation.fair | bugs).items()}
    eager = next(iter(outputs.values()))
    inputs = {str(n): on_host(one) for n, one in enumerate(tensors)}

    def reference(given):
        return operation.reference(*(given[name] for name in inputs))

    expectation = expectations_of(reference, inputs, {"y": on_host(eager).format})["y"]
    answer = torch.from_numpy(np.array(expectation.value, np.float64))
    if options.op:
        expectation = expectation_of_an_op(next(iter(operation.fair.values())), tensors, eager)
    vacuous = expectation.vacuity("y")
    judgements = {n: expectation.judge(one if options.op else on_host(one).array, "y") for n, one in outputs.items()}
    # What `compare` would hold a faulty commit against: the kernel that it was before.
    allowed_loss = (1 + PRECISION_LOSS.threshold) * (judgements[list(operation.fair)[-1]].precision_loss or 1)
    rows = []
    for name, output in outputs.items():
        judgement = judgements[name]
        passes = (
            judgement.share <= 1 and not vacuous,
            torch_passes(output.cpu(), answer.to(output.dtype)),
            largest_error(output, answer) <= 2 * largest_error(eager, answer),
            judgement.share <= 1
            and not vacuous
            and (name not in bugs or (judgement.precision_loss or 1) <= allowed_loss),
        )
        rows.append(
            (group, operation.name, dtype, name, name in bugs, passes, judgement.share, vacuous or judgement.summary)
        )
    return rows


def expectation_of_an_op(formula, tensors, eager):
    """As for an Op whose `reference` is that PyTorch formula."""
    from warpwatch.worker.frameworks.watching import Watching

    inputs = {str(place): stored(tensor) for place, tensor in enumerate(tensors)}

    def reference(given):
        return formula(*(given[name] for name in inputs))

    watched = Formula(reference, inputs, {"y": stored(eager).format}, {"y": eager}, Watching)
    return expectations_from(watched, None, 1.0)["y"]


def draw(operation, dtype, seed, kind):
    if not kind:
        return operation.inputs(np.random.default_rng(seed))

    def arrays(rng):
        return {n: Input(a, dtype if a.dtype.kind == "f" else None) for n, a in enumerate(operation.inputs(rng))}

    return [given.values for given in hard_arrays(arrays, kind, seed).values()]


def torch_passes(output, expected):
    try:
        torch.testing.assert_close(output, expected)
    except AssertionError:
        return False
    return True


def largest_error(output, answer):
    return float((output.cpu().double() - answer).abs().max())


def report(rows, *, verbose):
    print(f"{'':12}{'rule':14}{'fair that fail':>22}{'bugs caught':>26}")
    for group in dict.fromkeys(row[0] for row in rows):
        fair, bugs = ([row[5] for row in rows if row[0] == group and row[4] == is_bug] for is_bug in (False, True))
        for index, rule in enumerate(RULES):
            failed, caught = (sum(not passes[index] for passes in some) for some in (fair, bugs))
            share = f"{caught:>9,} of {len(bugs):,} ({caught / (len(bugs) or 1):.1%})"
            print(f"{group:12}{rule:14}{failed:>9,} of {len(fair):<9,}{share}")
    mistakes, shares, examples = Counter(), defaultdict(list), {}
    for _, *key, is_bug, passes, share, summary in rows:
        shares[*key, is_bug].append(share)
        if passes[0] == is_bug:
            mistakes[*key, is_bug] += 1
        if passes[0] == is_bug or tuple(key) not in examples:
            examples[tuple(key)] = summary
    for (*key, is_bug), seen in shares.items():
        if (count := mistakes[*key, is_bug]) or verbose:
            what = f"{'missed' if is_bug else 'FAILED'} {count} of {len(seen)}"
            print(f"{', '.join(key)}: {what}; shares {min(seen):.2g} to {max(seen):.2g}. {examples[tuple(key)]}")
    print(f"The largest share of a fair implementation is {max(row[6] for row in rows if not row[4]):.2f}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--group", choices=(*GROUPS, "vendors"), action="append")
    parser.add_argument("--only", default="", help="a part of an operation's name")
    parser.add_argument("--inputs", choices=HARD_INPUTS, default="", help="draw them as `hard_inputs` does")
    parser.add_argument("--device", default="cpu", help="with cuda, the implementations are PyTorch's GPU kernels")
    parser.add_argument("--op", action="store_true", help="take eager for the reference, as an Op does")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--verbose", action="store_true")
    options = parser.parse_args()
    tasks = [
        (group, place, dtype, options.first_seed + seed, options)
        for group in options.group or GROUPS
        for place, operation in enumerate(import_module(f"tolerances.{group}").OPERATIONS)
        if options.only in operation.name
        for dtype in DTYPES
        for seed in range(options.seeds)
    ]
    with get_context("spawn").Pool(options.jobs) as pool:
        report([row for rows in pool.imap(trial, tasks, chunksize=4) for row in rows], verbose=options.verbose)


if __name__ == "__main__":
    main()
