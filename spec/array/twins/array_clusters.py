import sys
import numpy as np
rng = np.random.default_rng(1)
n, k = int(sys.argv[1]) if sys.argv[1:] else 3000, 3

sources = np.array([[0.0, 0, 0, 0], [6, 1, 0, 3], [2, 7, 5, 0]])
X = sources[np.arange(n) % k] + rng.standard_normal((n, 4))
Z = (X - X.mean(axis=0)) / X.std(axis=0)

centres = Z[:k]
for _ in range(10):
    labels = ((Z[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1)
    members = (labels == np.arange(k)[:, None]).astype(float)
    centres = members @ Z / members.sum(axis=1, keepdims=True)
print("sizes of the clusters: %d, %d and %d" % tuple(np.bincount(labels)))
print("mean squared distance to the centre: %.4f" % (((Z - centres[labels]) ** 2).sum() / n))

variances, axes = np.linalg.eigh(Z.T @ Z / n)
scores = Z @ axes[:, :-3:-1]
print("two components explain %.4f of the variance" % (variances[-2:].sum() / variances.sum()))
print("their deviations: %.4f and %.4f" % tuple(scores.std(axis=0)))
