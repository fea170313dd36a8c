"""Answers spec/array/numpy.lua. Each line that it reads is a call of `compare` or `save`, and gets one line back."""
import sys
import warnings

import numpy as np

warnings.simplefilter("ignore")
np.seterr(all="ignore")

TYPES = dict(zip("bool char uchar short ushort int uint long ulong half float double".split(),
                 map(np.dtype, "? i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8".split())))

# The standard's names, which NumPy has had only since version 2.
for name, older in dict(acos="arccos", acosh="arccosh", asin="arcsin", asinh="arcsinh", atan="arctan", atan2="arctan2",
                        atanh="arctanh", bitwise_invert="invert", bitwise_left_shift="left_shift", pow="power",
                        bitwise_right_shift="right_shift", concat="concatenate", permute_dims="transpose").items():
    if not hasattr(np, name):
        setattr(np, name, getattr(np, older))


def random(dtype, shape, seed, low, high, special):
    dtype, rng = TYPES[dtype], np.random.default_rng(seed)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    if dtype.kind == "f":
        info = np.finfo(dtype)
        values = rng.uniform(-4 if low is False else low, 4 if high is False else high, shape)
        extremes = [0.0, -0.0, 1, -1, 0.5, -0.5, 2, np.inf, -np.inf, np.nan, info.max, info.min, info.tiny]
    else:
        info = np.iinfo(dtype)
        values = rng.integers(info.min if low is False else low, info.max if high is False else high - 1,
            shape, dtype, True)
        extremes = [0, 1, 2, 7, info.max, info.min] + [-1, -2] * (dtype.kind == "i")
    values = np.asarray(values, dtype)
    if not special:
        return values
    return np.where(rng.random(shape) < 0.5, rng.choice(np.array(extremes, dtype), shape), values)


def operand_pairs(name):
    """Two rows: every pair of special values, and then ordinary ones of all sizes side by side."""
    dtype, rng = TYPES[name], np.random.default_rng(1)
    if dtype.kind == "f":
        info = np.finfo(dtype)
        special = np.array([0, -0.0, 1, -1, 0.5, -0.5, 1.5, 2, -2, 2.5, 3, -3, 1e-3, 1e4, np.inf, -np.inf, np.nan,
                            info.max, info.min, info.tiny], dtype)
        ordinary = rng.uniform(-4, 4, (2, 450)) * 10 ** np.pad(rng.uniform(-3, 9, (2, 150)), [(0, 0), (0, 300)])
    else:
        special = np.array([0, 1, 2, 3, 7, 8, 31, 32, 63, 64, -1, -2, -7]).astype(dtype)
        special = np.append(special, np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype))
        ordinary = random(name, (2, 300), 1, False, False, False)
    return np.hstack([np.reshape(np.meshgrid(special, special), (2, -1)), ordinary.astype(dtype)])


def evaluate(expression, variables):
    return eval(expression, dict(variables, np=np, random=random, operand_pairs=operand_pairs, TYPES=TYPES))


def save(expression, variables, path):
    result = np.array(evaluate(expression, variables), order="C")
    np.save(path, result)
    return "bool" if result.dtype.kind == "b" else "other"


def difference(got, wanted, ulps, rtol, atol, zeros):
    if isinstance(got, list) and isinstance(wanted, (list, tuple)):
        if len(got) != len(wanted):
            return f"{len(got)} results instead of {len(wanted)}"
        return next(filter(None, (difference(*pair, ulps, rtol, atol, zeros) for pair in zip(got, wanted))), None)
    wanted = np.asarray(wanted)
    if type(got) is int and wanted.dtype == np.uint64:
        got %= 1 << 64
    got = np.asarray(got)
    if got.shape != wanted.shape:
        return f"the shape is {got.shape} instead of {wanted.shape}"
    if (got.dtype.kind == "b") != (wanted.dtype.kind == "b"):
        return f"the type is {got.dtype} instead of {wanted.dtype}"
    if got.dtype.kind == "f":
        wanted = wanted.astype(got.dtype)
        room = ulps * np.spacing(np.minimum(np.abs(wanted), np.finfo(got.dtype).max / 2)) + rtol * np.abs(wanted) + atol
        near = np.isfinite(wanted) & (np.abs(got.astype(float) - wanted) <= room)
        right = (got == wanted) | near | np.isnan(got) & np.isnan(wanted)
        if zeros:
            right &= (got != 0) | (wanted != 0) | (np.signbit(got) == np.signbit(wanted))
    else:
        right = np.asarray(got.astype(object) == wanted.astype(object) if got.dtype != wanted.dtype else got == wanted)
    if not right.all():
        at = np.unravel_index(np.argmin(right), right.shape)
        return f"{right.size - right.sum()} of {right.size} differ; at {at}, {got[at]!r} instead of {wanted[at]!r}"


def compare(expression, variables, got, *tolerances):
    problem = difference(got, evaluate(expression, variables), *tolerances)
    inputs = (f"{name}: {value.dtype} {value.shape}" if isinstance(value, np.ndarray) else f"{name} = {value}"
              for name, value in variables.items())
    return f"{problem} ({', '.join(inputs)})" if problem else "ok"


for line in iter(sys.stdin.readline, ""):
    if line == "stop\n":
        break
    try:
        answer = eval(line)
    except Exception as error:
        answer = f"Python raised {error!r}"
    print(answer.replace("\n", " "), flush=True)
