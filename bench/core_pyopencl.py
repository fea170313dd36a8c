"""The PyOpenCL side of bench/core.lua. Each line of input names a case, and is answered with the seconds it took.

Arguments: platform name, device name, kernel source, bytes of a launch's buffers, bytes of a transfer.
"""
import sys
import time

import numpy
import pyopencl as cl
import pyopencl.tools

platform_name, device_name, source, launch_bytes, transfer_bytes = sys.argv[1:]
device = next(d for p in cl.get_platforms() if p.name.strip() == platform_name
              for d in p.get_devices() if d.name.strip() == device_name)
context = cl.Context([device])
queue = cl.CommandQueue(context)
pool = cl.tools.MemoryPool(cl.tools.ImmediateAllocator(queue))

kernel, = cl.Program(context, source).build().all_kernels()
kernel.set_scalar_arg_dtypes([numpy.float32, None, None])  # PyOpenCL's fast way to pass a scalar


def zeroed_buffer(size):
    buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, size)
    cl.enqueue_fill_buffer(queue, buffer, numpy.uint32(0), 0, size).wait()
    return buffer


x, y = zeroed_buffer(int(launch_bytes)), zeroed_buffer(int(launch_bytes))
large, host = zeroed_buffer(int(transfer_bytes)), numpy.ones(int(transfer_bytes), numpy.uint8)


def launch(count, items, group, changing):
    items, group = (items,), (group,)
    if changing:
        for _ in range(count // 2):
            kernel(queue, items, group, 0, x, y)
            kernel(queue, items, group, 1, y, x)
    else:
        for _ in range(count):
            kernel(queue, items, group, 0, x, y)
    queue.finish()


def launch_and_read(count, items, group):
    first = numpy.empty(1, numpy.float32)
    for _ in range(count):
        kernel(queue, (items,), (group,), 0, x, y)
        cl.enqueue_copy(queue, first, y)


def write():
    cl.enqueue_copy(queue, large, host)


def read():
    cl.enqueue_copy(queue, host, large)


def allocate(count, size, filled):
    one = numpy.float32(1)
    for _ in range(count):
        buffer = pool.allocate(size)
        if filled:
            cl.enqueue_fill_buffer(queue, buffer, one, 0, filled)
            queue.finish()
        buffer.release()


CASES = {case.__name__: case for case in (launch, launch_and_read, write, read, allocate)}

for line in sys.stdin:
    name, *words = line.split()
    arguments = [int(word) for word in words]
    start = time.perf_counter()
    CASES[name](*arguments)
    print(time.perf_counter() - start, flush=True)
