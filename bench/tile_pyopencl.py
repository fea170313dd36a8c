"""PyOpenCL's side of bench/tile.lua. Answers each line, "in_place" or "pipeline MEMORY TILE DEPTH", with seconds."""
import mmap
import sys
import time

import numpy as np
import pyopencl as cl

device_name, source, size = sys.argv[1], sys.argv[2], int(sys.argv[3])
device = next(d for p in cl.get_platforms() for d in p.get_devices() if d.name.strip() == device_name)
context = cl.Context([device])
queues = [cl.CommandQueue(context) for _ in range(8)]
kernel = cl.Program(context, source).build().all_kernels()[0]
arrays = {}


def page_aligned():
    pages = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    pages.madvise(mmap.MADV_HUGEPAGE)
    return pages


def array_in(memory):
    if memory not in arrays:
        if memory == "pinned":
            buffer = cl.Buffer(context, cl.mem_flags.ALLOC_HOST_PTR, size)
            flags = cl.map_flags.READ | cl.map_flags.WRITE
            arrays[memory], _ = cl.enqueue_map_buffer(queues[0], buffer, flags, 0, size // 4, np.uint32)
        else:
            arrays[memory] = np.frombuffer(page_aligned(), np.uint32)
        arrays[memory].fill(0)
    return arrays[memory]


def stream(data, tile, depth):
    before, start = int(data[-1]), time.perf_counter()
    buffers = [cl.Buffer(context, cl.mem_flags.READ_WRITE, tile) for _ in range(depth)]
    copies = []  # dropping the event of a copy would wait for it
    for i, first in enumerate(range(0, len(data), tile // 4)):
        part, queue, buffer = data[first:first + tile // 4], queues[i % depth], buffers[i % depth]
        copies.append(cl.enqueue_copy(queue, buffer, part, is_blocking=False))
        kernel(queue, part.shape, None, buffer)
        copies.append(cl.enqueue_copy(queue, part, buffer, is_blocking=False))
        queue.flush()
    cl.wait_for_events(copies)
    seconds = time.perf_counter() - start
    assert data[0] == data[-1] == before + 1
    return seconds


def in_place(data):
    before, start = int(data[-1]), time.perf_counter()
    buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR, hostbuf=data)
    kernel(queues[0], data.shape, None, buffer)
    mapped, _ = cl.enqueue_map_buffer(queues[0], buffer, cl.map_flags.READ, 0, data.shape, data.dtype)
    mapped.base.release().wait()
    seconds = time.perf_counter() - start
    assert data[0] == data[-1] == before + 1
    return seconds


for line in sys.stdin:
    words = line.split()
    if words[0] == "in_place":
        print(in_place(array_in("ordinary")), flush=True)
    else:
        print(stream(array_in(words[1]), int(words[2]), int(words[3])), flush=True)
