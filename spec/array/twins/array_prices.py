import sys
import numpy as np
rng = np.random.default_rng(1)
paths, weeks, drift, volatility = int(sys.argv[1]) if sys.argv[1:] else 5000, 52, 0.05, 0.3

shocks = rng.standard_normal((paths, weeks))
returns = (drift - volatility ** 2 / 2) / weeks + volatility / np.sqrt(weeks) * shocks
prices = 100 * np.exp(returns.cumsum(axis=1))
final = prices[prices.min(axis=1) > 80, -1]
print("%d paths stay above 80, and end at %.3f on average" % (len(final), final.mean()))
print("quantiles: 5%% %.3f, 50%% %.3f, 95%% %.3f" % tuple(np.quantile(final, [0.05, 0.5, 0.95])))

counts, edges = np.histogram(final, bins=8, range=(80, 240))
for count, low, high in zip(counts, edges, edges[1:]):
    print("%3.0f to %3.0f: %4d %s" % (low, high, count, "#" * (100 * count // len(final))))
