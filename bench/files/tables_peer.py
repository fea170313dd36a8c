"""pandas for bench/tables.lua: answers each line of its input with a number."""
import os
import sys
import time

import numpy as np
import pandas as pd

path, new_path = sys.argv[1:]
FORMATS = {"short": "%.2f", "long": "%.17g", "integers": "%d", "words": "%.2f"}


def make(kind, rows, columns):
    values = np.random.default_rng(1).normal(0, 1e6 if kind == "integers" else 100, (int(rows), int(columns)))
    names, cells = ["c%d" % i for i in range(int(columns))], [FORMATS[kind]] * int(columns)
    if kind == "words":
        names, cells = ["species"] + names + ["note"], ["Gentoo"] + cells + ['"seen twice, at dusk"']
    np.savetxt(path, values, fmt=",".join(cells), header=",".join(names), comments="")
    return os.path.getsize(path)


def check(*columns):
    exact = pd.read_csv(path, usecols=columns or None, float_precision="round_trip")
    return int(np.array_equal(exact.to_numpy(), np.load(new_path)))


def timed(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def load(engine, *columns):
    # Its fastest settings: the default parser does not round correctly, and no one matrix is made of the columns.
    options = {"low_memory": False} if engine == "c" and os.path.getsize(path) < 1 << 30 else {}
    return min(timed(lambda: pd.read_csv(path, usecols=columns or None, engine=engine, **o)) for o in ({}, options))


def save():
    frame = pd.read_csv(path)
    return timed(lambda: frame.to_csv(new_path, index=False))


for line in sys.stdin:
    job, *words = line.split()
    print({"make": make, "check": check, "load": load, "save": save}[job](*words), flush=True)
