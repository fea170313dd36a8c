"""The CuPy side of bench/core.lua. Each line of input names a case, and is answered with the seconds it took."""
import sys
import time

import cupy
import numpy

kernel = cupy.RawKernel("""
  extern "C" __global__ void saxpy(float a, const float *x, float *y) {
    size_t i = blockIdx.x * blockDim.x + threadIdx.x;
    y[i] = a * x[i];
  }""", "saxpy")
x, y = cupy.zeros(1024, numpy.float32), cupy.zeros(1024, numpy.float32)
forwards, backwards = (numpy.float32(0), x, y), (numpy.float32(1), y, x)


def launch(count, items, group, changing):
    grid, block, second = (items // group,), (group,), backwards if changing else forwards
    for _ in range(count // 2):
        kernel(grid, block, forwards)
        kernel(grid, block, second)
    cupy.cuda.runtime.deviceSynchronize()


def launch_and_read(count, items, group):
    grid, block, first, host = (items // group,), (group,), y[:1], numpy.empty(1, numpy.float32)
    for _ in range(count):
        kernel(grid, block, forwards)
        first.get(out=host)


CASES = {case.__name__: case for case in (launch, launch_and_read)}

for line in sys.stdin:
    name, *words = line.split()
    arguments = [int(word) for word in words]
    start = time.perf_counter()
    CASES[name](*arguments)
    print(time.perf_counter() - start, flush=True)
