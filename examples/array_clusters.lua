-- Finds three clusters among points by k-means, and the points' principal components.
--   lua5.4 examples/array_clusters.lua [POINTS]
local clw = require "clw"
local ctx <close> = clw.context()
local n, k = math.floor(tonumber(arg[1]) or 3000), 3

local sources = ctx:asarray { { 0.0, 0, 0, 0 }, { 6, 1, 0, 3 }, { 2, 7, 5, 0 } }
local X = sources[{ ctx:arange(0, n) % k + 1 }] + ctx:empty { n, 4 }:random { dist = "normal", seed = 1 }
local Z = (X - X:mean { axis = 1 }) / X:std { axis = 1 }

local centres, labels = Z[{ { 1, k } }], nil
for _ = 1, 10 do
  labels = ((Z:expand_dims(2) - centres) ^ 2):sum { axis = 3 }:argmin { axis = 2 }
  local members = labels:equal(ctx:indices(k):expand_dims(2)):astype("float")
  centres = members:matmul(Z) / members:sum { axis = 2, keepdims = true }
end
print(("sizes of the clusters: %d, %d and %d"):format(table.unpack(labels:bincount():totable())))
print(("mean squared distance to the centre: %.4f"):format(((Z - centres[{ labels }]) ^ 2):sum() / n))

local variances, axes = (Z:transpose():matmul(Z) / n):eigh()
local scores = Z:matmul(axes[{ {}, { -1, -2, step = -1 } }])
print(("two components explain %.4f of the variance"):format(variances[{ { -2 } }]:sum() / variances:sum()))
print(("their deviations: %.4f and %.4f"):format(table.unpack(scores:std { axis = 1 }:totable())))
