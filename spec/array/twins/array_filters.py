import sys
import numpy as np
rng = np.random.default_rng(1)
n = int(sys.argv[1]) if sys.argv[1:] else 128

def correlate(x, weights):
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, len(weights) // 2, "edge"), weights.shape)
    return np.tensordot(windows, weights)

x = np.linspace(-1, 1, n)
disc = x ** 2 + x[:, None] ** 2 < 0.4
picture = (disc * 40.0 + rng.random((n, n)) * 30 + 90).astype(np.uint8)

bell = np.array([1.0, 4, 6, 4, 1]) / 16
blurred = correlate(picture, bell[:, None] * bell)
print("the blur lowers the deviation from %.3f to %.3f" % (picture.std(), blurred.std()))

sobel = np.array([[-1.0, 0, 1], [-2, 0, 2], [-1, 0, 1]])
across = correlate(blurred, sobel)
edges = np.hypot(across, correlate(blurred, sobel.T))
print("%d pixels lie on an edge; the steepest has %.2f" % ((edges > 60).sum(), edges.max()))

levels = blurred.astype(np.uint8)
darker = np.bincount(levels.ravel(), minlength=256).cumsum()
equalized = (darker * 255 // levels.size).astype(np.uint8)[levels]
print("equalizing raises the deviation to %.3f" % equalized.std())
if sys.argv[2:]: np.save(sys.argv[2], equalized)
