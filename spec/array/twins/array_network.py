import sys
import numpy as np
rng = np.random.default_rng(1)
n, hidden, rate = int(sys.argv[1]) if sys.argv[1:] else 512, 32, 0.5

X = rng.standard_normal((n, 2))
labels = np.clip((X ** 2).sum(axis=1) // 1.2, 0, 2)
Y = labels[:, None] == np.arange(3)
W1, b1 = rng.standard_normal((2, hidden)), np.zeros(hidden)
W2, b2 = rng.standard_normal((hidden, 3)) * 0.1, np.zeros(3)

for step in range(201):
    H = np.maximum(X @ W1 + b1, 0)
    scores = H @ W2 + b2
    E = np.exp(scores - scores.max(axis=1, keepdims=True))
    P = E / E.sum(axis=1, keepdims=True)
    if step % 50 == 0:
        loss, accuracy = -(Y * np.log(P)).sum() / n, (P.argmax(axis=1) == labels).mean()
        print("step %d: loss %.3f, accuracy %.3f" % (step, loss, accuracy))
    d_scores = (P - Y) / n
    d_H = d_scores @ W2.T * (H > 0)
    W2, b2 = W2 - rate * H.T @ d_scores, b2 - rate * d_scores.sum(axis=0)
    W1, b1 = W1 - rate * X.T @ d_H, b1 - rate * d_H.sum(axis=0)
