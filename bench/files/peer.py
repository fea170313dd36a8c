"""NumPy's or CuPy's side of bench/files.lua: `peer.py LIBRARY PATH NEW_PATH`.

Answers each line, which names a job, with the seconds that it took; "total" gives the last reduction's result.
"""
import os
import sys
import time

import numpy as np

library, path, new_path = sys.argv[1:]
CACHE_CHUNK, DEVICE_CHUNK = 512 << 10, 64 << 20
kept = {}


def mapped():
    return np.asarray(np.load(path, mmap_mode="r"))


def chunks(x, size):
    rows = size // x[0].nbytes
    return (x[first : first + rows] for first in range(0, len(x), rows))


def write_new(x, parts):
    with open(new_path, "wb") as file:
        np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(x))
        for part in parts:
            file.write(part.data)
        file.flush()
        os.fsync(file.fileno())


def moments(xp, parts, origin, count):
    """Mean and 1 / deviation of the columns, in one pass. Products are far faster than sums down tall arrays."""
    sums, squares, ones = xp.zeros(len(origin)), xp.zeros(len(origin)), None
    for part in parts:
        ones = xp.ones(len(part), part.dtype) if ones is None else ones[: len(part)]
        part = part - origin
        sums += ones @ part
        part *= part
        squares += ones @ part
    shift = sums / count
    return (origin + shift).astype(origin.dtype), ((squares / count - shift**2) ** -0.5).astype(origin.dtype)


def scaled(parts, mean, scale):
    for part in parts:
        part = part - mean
        part *= scale
        yield part


def numpy_load():
    return np.load(path)


def numpy_save():
    write_new(kept["array"], [kept["array"]])


def numpy_reduce():
    kept["total"] = sum(float(np.vdot(part, part)) for part in chunks(mapped(), 8 * CACHE_CHUNK))


def numpy_standardize():
    x = mapped()
    mean, scale = moments(np, chunks(x, CACHE_CHUNK), x[0], len(x))
    write_new(x, scaled(chunks(x, CACHE_CHUNK), mean, scale))


def cupy_standardize():
    import cupy
    import cupyx

    x = mapped()
    stage = cupyx.empty_pinned(next(chunks(x, DEVICE_CHUNK)).shape, x.dtype)

    def uploaded():
        with open(path, "rb", buffering=0) as file:
            file.seek(-x.nbytes, os.SEEK_END)
            for part in chunks(x, DEVICE_CHUNK):
                file.readinto(stage[: len(part)].data)
                on_device = cupy.empty(part.shape, part.dtype)
                on_device.set(stage[: len(part)])
                yield on_device

    mean, scale = moments(cupy, uploaded(), cupy.asarray(x[0]), len(x))
    write_new(x, (part.get(out=stage[: len(part)]) for part in scaled(uploaded(), mean, scale)))


for line in sys.stdin:
    job = line.strip()
    if job == "total":
        print(kept["total"], flush=True)
        continue
    if job != "save":
        kept.pop("array", None)
    elif "array" not in kept:
        kept["array"] = np.load(path)
    start = time.perf_counter()
    result = globals()[library + "_" + job]()
    print(time.perf_counter() - start, flush=True)
    del result
