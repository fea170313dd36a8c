import sys
import numpy as np
n = int(sys.argv[1]) if sys.argv[1:] else 64

u = np.zeros((n, n))
u[0] = 100
u[n // 2:n * 3 // 4, n // 4:n // 2] = 50

for step in range(1, 501):
    around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
    u[1:-1, 1:-1] += 0.2 * (around - 4 * u[1:-1, 1:-1])
    if step % 100 == 0: print("step %d: mean %.4f, centre %.4f" % (step, u.mean(), u[n // 2 - 1, n // 2 - 1]))
