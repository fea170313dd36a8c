-- Trains a network of two layers, by backpropagation, to tell a disc from the two rings around it.
--   lua5.4 examples/array_network.lua [POINTS]
local clw = require "clw"
local ctx <close> = clw.context()
local n, hidden, rate = math.floor(tonumber(arg[1]) or 512), 32, 0.5

local X = ctx:empty { n, 2 }:random { dist = "normal", seed = 1 }
local labels = clw.ops.clip((X ^ 2):sum { axis = 2 } // 1.2 + 1, 1, 3)
local Y = labels:expand_dims(2):equal(ctx:arange(1.0, 4))
local W1, b1 = ctx:empty { 2, hidden }:random { dist = "normal", seed = 2 }, ctx:zeros(hidden)
local W2, b2 = ctx:empty { hidden, 3 }:random { dist = "normal", seed = 3 } * 0.1, ctx:zeros(3)

for step = 0, 200 do
  local H = (X:matmul(W1) + b1):maximum(0)
  local scores = H:matmul(W2) + b2
  local E = (scores - scores:max { axis = 2, keepdims = true }):exp()
  local P = E / E:sum { axis = 2, keepdims = true }
  if step % 50 == 0 then
    local loss, accuracy = -(Y * P:log()):sum() / n, P:argmax { axis = 2 }:equal(labels):mean()
    print(("step %d: loss %.3f, accuracy %.3f"):format(step, loss, accuracy))
  end
  local d_scores = (P - Y) / n
  local d_H = d_scores:matmul(W2:transpose()) * H:greater(0)
  W2[{}], b2[{}] = W2 - rate * H:transpose():matmul(d_scores), b2 - rate * d_scores:sum { axis = 1 }
  W1[{}], b1[{}] = W1 - rate * X:transpose():matmul(d_H), b1 - rate * d_H:sum { axis = 1 }
end
