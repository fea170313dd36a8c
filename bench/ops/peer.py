"""One array library's side of bench/ops.lua.

    peer.py numpy|numexpr|cupy|torch|jax cpu|gpu

Each line of input is a request of tab-separated words, and is answered by a line of numbers, or by "error" and why.

    prepare CODE CALLS NAME:DTYPE:SEED:BITS:SHAPE ...   runs CODE once; gives the result's length and samples of it
    time                                                gives the seconds that one call takes, of CALLS in a row

CODE is statements between semicolons, the last of which is the result. In it, `xp` has NumPy's names in any library.
"""
import os
import signal
import sys
import time
import warnings

SAMPLES = 16
PATIENCE_SECONDS = 120
DTYPES = {"uchar": "uint8", "int": "int32", "long": "int64", "half": "float16", "float": "float32", "double": "float64"}


class Library:
    """Names that a subclass lacks come from its module."""

    def __getattr__(self, name):
        return getattr(self.module, name)

    def cast(self, x, dtype):
        return x.astype(dtype)

    def compile(self, function):
        return function

    def use_types(self, dtypes):
        pass

    def finish(self, result=None):
        pass

    def transposed(self, x):
        return x.T.copy()

    def stable_argsort(self, x, axis):
        return self.module.argsort(x, axis=axis, kind="stable")

    def counts(self, x, bins):
        return self.module.histogram(x, bins=bins, range=(0, 1))[0]

    def softmax(self, x):
        e = self.module.exp(x - x.max(axis=1, keepdims=True))
        e /= e.sum(axis=1, keepdims=True)
        return e

    def generate(self, count, dtype, seed, bits):
        """The same numbers as inputs.lua makes."""
        x = self.arange(count, dtype=self.int32) + seed * 0x10000000
        for _ in range(2):
            x = (x ^ ((x >> 16) & 0xFFFF)) * 0x45D9F3B
        x = (x ^ ((x >> 16) & 0xFFFF)) & ((1 << bits) - 1)
        return self.cast(x, dtype) * 2.0**-bits if dtype.startswith("float") else self.cast(x, dtype)


class NumPy(Library):
    def __init__(self, on_gpu):
        import numpy

        self.module, self.generator = numpy, numpy.random.Generator(numpy.random.SFC64(1))

    def cast(self, x, dtype):
        return x.astype(dtype, copy=False)

    def generate(self, count, dtype, seed, bits):
        # NumPy 1 takes a large Python integer for a wider type.
        return self.cast(super().generate(count, dtype, seed, bits), dtype)

    def matmul(self, a, b):
        if a.dtype != "float16":
            return a @ b
        return (a.astype("float32") @ b.astype("float32")).astype("float16")  # BLAS has no half

    def uniform(self, like):
        return self.generator.random(like.size, dtype="float32")

    def normal(self, like):
        return self.generator.standard_normal(like.size, dtype="float32")


class NumExpr(NumPy):
    def __init__(self, on_gpu):
        import numexpr

        super().__init__(on_gpu)
        self.evaluate = numexpr.evaluate


class CuPy(Library):
    def __init__(self, on_gpu):
        import cupy

        self.module = cupy

    def finish(self, result=None):
        self.module.cuda.runtime.deviceSynchronize()

    def uniform(self, like):
        return self.module.random.random(like.size, dtype=self.module.float32)

    def normal(self, like):
        return self.module.random.standard_normal(like.size, dtype=self.module.float32)


class Torch(Library):
    def __init__(self, on_gpu):
        import torch

        torch.set_grad_enabled(False)
        self.module, self.place = torch, "cuda" if on_gpu else "cpu"

    def arange(self, count, dtype):
        return self.module.arange(count, dtype=dtype, device=self.place)

    def cast(self, x, dtype):
        return x.to(getattr(self.module, dtype))

    def finish(self, result=None):
        if self.place == "cuda":
            self.module.cuda.synchronize()

    def transposed(self, x):
        return x.T.clone(memory_format=self.module.contiguous_format)

    def max(self, x, axis):
        return x.amax(dim=axis)

    def var(self, x, axis):
        return (x if x.is_floating_point() else x.float()).var(dim=axis, correction=0)

    def std(self, x, axis):
        return x.std(dim=axis, correction=0)

    def sort(self, x, axis):
        return x.sort(dim=axis).values

    def stable_argsort(self, x, axis):
        return self.module.argsort(x, dim=axis, stable=True)

    def counts(self, x, bins):
        return self.module.histc(x, bins, 0, 1)

    def softmax(self, x):
        return x.softmax(dim=1)

    def uniform(self, like):
        return self.module.rand_like(like)

    def normal(self, like):
        return self.module.randn_like(like)


class Jax(Library):
    def __init__(self, on_gpu):
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        if not on_gpu:
            os.environ["JAX_PLATFORMS"] = "cpu"
        import jax
        import jax.numpy

        if on_gpu and jax.default_backend() == "cpu":
            raise RuntimeError("JAX sees no GPU")
        # By default it multiplies floats with 10 bits of their 23, unlike the others.
        jax.config.update("jax_default_matmul_precision", "highest")
        self.jax, self.module = jax, jax.numpy

    def compile(self, function):
        return self.jax.jit(function)

    def use_types(self, dtypes):
        self.jax.config.update("jax_enable_x64", any(dtype not in ("float16", "float32") for dtype in dtypes))

    def generate(self, *description):
        return self.jax.jit(lambda: Library.generate(self, *description))()

    def finish(self, result=None):
        if hasattr(result, "block_until_ready"):
            result.block_until_ready()

    def transposed(self, x):
        return x.T

    def stable_argsort(self, x, axis):
        return self.module.argsort(x, axis=axis, stable=True)

    def cumsum(self, x, axis):
        return self.module.cumsum(x, axis=axis, dtype="uint64" if x.dtype == "uint8" else None)  # It would wrap.

    def softmax(self, x):
        return self.jax.nn.softmax(x, axis=1)

    def key(self, like):
        """It depends on an argument, so that the compiler cannot work the numbers out beforehand."""
        return self.jax.random.key(like[0].astype("uint32"))

    def uniform(self, like):
        return self.jax.random.uniform(self.key(like), like.shape, "float32")

    def normal(self, like):
        return self.jax.random.normal(self.key(like), like.shape, "float32")


class Session:
    def __init__(self, xp):
        self.xp, self.inputs = xp, {}

    def input(self, dtype, seed, bits, shape):
        shape, count = [int(length) for length in shape.split("x")], 1
        for length in shape:
            count *= length
        key = (count, DTYPES[dtype], int(seed), int(bits))
        if key not in self.inputs:
            self.inputs[key] = self.xp.generate(*key)
        return self.inputs[key].reshape(shape)

    def prepare(self, code, calls, *inputs):
        inputs = [text.split(":") for text in inputs]
        self.xp.use_types([DTYPES[words[1]] for words in inputs])
        self.arguments = [self.input(*words[1:]) for words in inputs]
        *statements, result = code.split(";")
        scope = {"xp": self.xp}
        exec(f"def row({', '.join(words[0] for words in inputs)}): {';'.join(statements + ['return ' + result])}", scope)
        self.function, self.calls = self.xp.compile(scope["row"]), int(calls)

        result = self.function(*self.arguments)
        self.is_number = result.ndim == 0
        flat = result.reshape(-1)
        length = flat.shape[0]
        places = self.xp.module.asarray([(length - 1) * i // (SAMPLES - 1) for i in range(SAMPLES)])
        return [length] + flat[places].tolist()

    def time(self):
        function, arguments, is_number = self.function, self.arguments, self.is_number
        start = time.perf_counter()
        for _ in range(self.calls):
            result = function(*arguments)
            if is_number:
                float(result)
        self.xp.finish(result)
        return [(time.perf_counter() - start) / self.calls]


def explain(error):
    return "error " + " ".join(f"{type(error).__name__}: {error}".split())[:200]


def main(name, place):
    # What a library prints must not be taken for an answer.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    warnings.simplefilter("ignore")
    libraries, session = {"numpy": NumPy, "numexpr": NumExpr, "cupy": CuPy, "torch": Torch, "jax": Jax}, None
    for line in sys.stdin:
        request, *words = line.rstrip("\n").split("\t")
        signal.alarm(PATIENCE_SECONDS)
        try:
            session = session or Session(libraries[name](place == "gpu"))
            answer = " ".join(repr(float(number)) for number in getattr(session, request)(*words))
        except Exception as error:
            answer = explain(error)
        if session:
            session.xp.finish()  # If the device is spoilt, this ends the process, and the next row starts another.
        signal.alarm(0)
        print(answer, file=answers)
    os._exit(0)  # Unloading these libraries takes seconds.


main(*sys.argv[1:])
