"""The PyOpenCL side of bench/ops.lua. Each line of input names an operation, and is answered with its seconds.

    ops_pyopencl.py DEVICE_NAME COUNT SORT_COUNT

PyOpenCL is used at its best: with a memory pool, outputs made beforehand, and one fused kernel for an expression.
"""
import sys
import time
import warnings

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
from pyopencl import algorithm, clrandom, elementwise, scan, tools

warnings.simplefilter("ignore")
name, count, sort_count = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
context = cl.Context([next(d for p in cl.get_platforms() for d in p.get_devices() if d.name.strip() == name)])
queue = cl.CommandQueue(context)
pool = tools.MemoryPool(tools.ImmediateAllocator(queue))

generator = clrandom.PhiloxGenerator(context, seed=1)
a, b, c, out = (cla.empty(queue, count, np.float32, allocator=pool) for _ in range(4))
for array in (a, b, c):
    generator.fill_uniform(array)
keys = cla.to_device(queue, np.random.default_rng(1).integers(0, 1 << 32, sort_count, np.uint32), allocator=pool)

add = elementwise.ElementwiseKernel(context, "float *out, float *a, float *b", "out[i] = a[i] + b[i]")
fused = elementwise.ElementwiseKernel(
    context, "float *out, float *a, float *b, float *c, float k", "out[i] = a[i] * b[i] + sin(c[i]) * k"
)
prefix_sums = scan.InclusiveScanKernel(context, np.float32, "a + b", neutral="0")
radix_sort = algorithm.RadixSort(context, "unsigned int *keys", key_expr="keys[i]", sort_arg_names=["keys"])

operations = {
    "add": lambda: add(out, a, b),
    "fused": lambda: fused(out, a, b, c, np.float32(2)),
    "sum": lambda: cla.sum(a).get(),
    "dot": lambda: cla.dot(a, b).get(),
    "min": lambda: cla.min(a).get(),
    "uniform": lambda: generator.fill_uniform(out),
    "normal": lambda: generator.fill_normal(out),
    "scan": lambda: prefix_sums(a, out, allocator=pool),
    "sort": lambda: radix_sort(keys, key_bits=32, allocator=pool),
}

for line in sys.stdin:
    queue.finish()
    start = time.perf_counter()
    operations[line.strip()]()
    queue.finish()
    print(time.perf_counter() - start, flush=True)
