-- The rows of the search for cliffs: each operation over shapes from 1 x N to N x 1, and over types. They are rows as
-- in rows.lua, with the `line` and `column` of their cell.
local array = require("bench.ops.inputs").array
local ops = require("clw").ops

local DTYPES = { "uchar", "int", "long", "half", "double" }

-- `clw` gets the array and the options; `python` has the axis for %d.
local ALONG_AN_AXIS = {
  { name = "sum", clw = ops.sum, python = "xp.sum(a, axis=%d)" },
  { name = "max", clw = ops.max, python = "xp.max(a, axis=%d)" },
  { name = "argmax", clw = ops.argmax, python = "xp.argmax(a, axis=%d)", base = 1 },
  { name = "var", clw = ops.var, python = "xp.var(a, axis=%d)" },
  { name = "scan", clw = ops.cumulative_sum, python = "xp.cumsum(a, axis=%d)" },
  { name = "sort", clw = ops.sorted, python = "xp.sort(a, axis=%d)" },
  { name = "argsort", clw = ops.argsort, python = "xp.stable_argsort(a, %d)", base = 1 },
}

local function multiply(a, b) return ops.matmul(a, b) end

-- `shapes` gives those of the inputs, of which the first has these rows and columns.
local OTHERS = {
  { name = "transpose", python = "xp.transposed(a)", clw = function(a) return ops.transpose(a) end,
    shapes = function(rows, columns) return { rows, columns } end },
  { name = "times_vector", python = "xp.matmul(a, b)", clw = multiply, is_product = true,
    shapes = function(rows, columns) return { rows, columns }, { columns } end },
  { name = "vector_times", python = "xp.matmul(b, a)", clw = function(a, b) return ops.matmul(b, a) end,
    is_product = true, shapes = function(rows, columns) return { rows, columns }, { rows } end },
  { name = "product", python = "xp.matmul(a, b)", clw = multiply, is_product = true,
    shapes = function(rows, columns) return { rows, columns }, { columns, math.min(rows, columns) } end },
  { name = "batches", python = "xp.matmul(a, b)", clw = multiply, is_product = true,
    shapes = function(rows, columns)
      local side = math.min(rows, columns, rows < columns and 32 or 8)
      local shape = { rows * columns // side // side, side, side }
      return shape, shape
    end },
}

local function all_operations()
  local operations = {}
  for _, operation in ipairs(ALONG_AN_AXIS) do
    for axis = 1, 2 do
      operations[#operations + 1] = {
        name = ("%s_%d"):format(operation.name, axis), python = operation.python:format(axis - 1),
        clw = operation.clw and function(a) return operation.clw(a, { axis = axis }) end,
        base = operation.base, shapes = OTHERS[1].shapes,
      }
    end
  end
  return table.move(OTHERS, 1, #OTHERS, #operations + 1, operations)
end

---@param power integer The first input has 2^power elements.
return function(power)
  local count, rows = 1 << power, {}
  local function add(operation, column, dtype, height)
    local inputs = {}
    for i, shape in ipairs { operation.shapes(height, count // height) } do inputs[i] = array(dtype, shape) end
    local is_exempt = operation.is_product and (dtype == "half" or dtype == "double")
    rows[#rows + 1] = {
      name = operation.name .. "_" .. column, line = operation.name, column = column, inputs = inputs,
      clw = operation.clw, python = operation.python, base = operation.base, is_exempt = is_exempt,
      -- The libraries differ in how they round long sums of halves, and in how products of integers overflow.
      tolerance = (dtype == "half" or operation.is_product and dtype ~= "float" and dtype ~= "double") and math.huge
        or nil,
    }
  end
  for _, operation in ipairs(all_operations()) do
    for _, shape in ipairs {
      { "1xN", 1 }, { "4xN", 4 }, { "64xN", 64 }, { "square", 1 << power // 2 },
      { "Nx64", count // 64 }, { "Nx4", count // 4 }, { "Nx1", count },
    } do
      add(operation, shape[1], "float", shape[2])
    end
    -- NumPy takes minutes over a square product of integers.
    local height = operation.name == "product" and 64 or 1 << power // 2
    for _, dtype in ipairs(DTYPES) do add(operation, dtype, dtype, height) end
  end
  return rows
end
