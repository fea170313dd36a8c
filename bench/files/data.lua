-- The benchmark's file, a tall matrix of floats, and what each contender must make of it.
local clw = require "clw"

-- Rows repeat with a prime period, which no tile shares.
local COLUMNS, PERIOD = 64, 1021
local PERIODS_WRITTEN_AT_ONCE = 32

local Data = {}
Data.__index = Data

---From 0. Exact as a float.
local function value(row, column) return (row % PERIOD * 7 + column * 3) % PERIOD / 64 + column + 1 end

---Writes the file with plain writes, so that it lies in the page cache as another program would leave it.
function Data.new(path, size)
  local self = setmetatable({ path = path, rows = size // (4 * COLUMNS) }, Data)
  clw.open(path, "w", { dtype = "float", shape = { self.rows, COLUMNS } }):release()
  local period = clw.array("float", PERIOD * COLUMNS)
  for i = 0, #period - 1 do period[i + 1] = value(i // COLUMNS, i % COLUMNS) end
  local bytes = period:tobytes():rep(PERIODS_WRITTEN_AT_ONCE)
  local file <close> = assert(io.open(path, "r+b"))
  self.offset = file:seek("end", -size)
  for done = 0, size - 1, #bytes do assert(file:write(size - done < #bytes and bytes:sub(1, size - done) or bytes)) end
  return self
end

function Data:__close() os.remove(self.path) end

---The sums of a column and of its squares.
function Data:moments(column)
  local sum, squares = 0, 0
  for row = 0, PERIOD - 1 do
    local times, x = (self.rows - row + PERIOD - 1) // PERIOD, value(row, column)
    sum, squares = sum + times * x, squares + times * x * x
  end
  return sum, squares
end

function Data:check_sum_of_squares(total)
  local expected = 0
  for column = 0, COLUMNS - 1 do expected = expected + select(2, self:moments(column)) end
  assert(math.abs(total / expected - 1) < 1e-4, "a contender gave a wrong sum")
end

---Compares a thousand elements, the last among them, with `expected(x, column)`.
function Data:check_samples(array, expected, tolerance)
  assert(#array == self.rows * COLUMNS, "a contender gave a wrong length")
  for i = #array - 1, 0, -(#array // 1000 | 1) do
    local error = array[i + 1] - expected(value(i // COLUMNS, i % COLUMNS), i % COLUMNS)
    assert(math.abs(error) <= tolerance, "a contender gave a wrong result")
  end
end

function Data:check_copy(array) self:check_samples(array, function(x) return x end, 0) end

function Data:check_standardized(array)
  local means, deviations = {}, {}
  for column = 0, COLUMNS - 1 do
    local sum, squares = self:moments(column)
    means[column] = sum / self.rows
    deviations[column] = math.sqrt(squares / self.rows - means[column] ^ 2)
  end
  self:check_samples(array, function(x, column) return (x - means[column]) / deviations[column] end, 1e-3)
end

---For the bits of each float, as `uint`, after 1 was added to them so many times.
function Data:check_incremented(array, times)
  self:check_samples(array, function(x) return ("I4"):unpack(("f"):pack(x)) + times end, 0)
end

return Data
