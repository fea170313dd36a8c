-- Random tables in random styles give their numbers, and damaged ones give a matrix or one of clw's errors.
local clw = require "clw"
local h = require "spec.support.helper"

local ROUNDS = h.soak and 4000 or 200

local function pick(list) return list[math.random(#list)] end
local function chance(share) return math.random() < share end

---Returns the text, its numbers as bytes, and the options that pick them.
local function random_table(round)
  local separator, ending = pick { ",", ";", "\t", " ", "|" }, pick { "\n", "\r\n", "\r" }
  local mark, quoting, padding = pick { ".", "," }, pick { 0, 0, 0.3, 1 }, chance(0.3) and " " or ""
  local width, headed, worded = math.random(2, 6), chance(0.7), chance(0.4)
  if not headed and quoting < 1 then quoting = 0 end -- a first line that alone is quoted has names
  local trailing = chance(0.2) and separator or ""
  local lines, values = {}, {}
  local function add(cells)
    for at, cell in ipairs(cells) do
      local quoted = cell:find(separator, 1, true) or cell:find('["\r\n]') or chance(quoting)
      cells[at] = padding .. (quoted and '"' .. cell:gsub('"', '""') .. '"' or cell) .. padding
    end
    lines[#lines + 1] = table.concat(cells, separator) .. trailing
    if chance(0.05) then lines[#lines + 1] = pick { "", " ", separator:rep(width), '# a "note, 1' } end
  end

  if headed then
    lines[1] = pick { "", "# made by; a script", "Results" }
    add(h.list(width + (worded and 1 or 0), function(at) return "c" .. at end))
  end
  -- Some are longer than a piece, so that every kind of byte comes to lie at the end of one.
  for row = 1, round % 150 == 0 and 3000 or math.random(2, 12) do
    local cells = h.list(width, function()
      local cell = pick { "%.0f", "%.2f", "%.5f", "%.16e" }:format((math.random() - 0.5) * 10 ^ math.random(0, 6))
      local missing = row > 1 and chance(0.1)
      values[#values + 1] = missing and "nan" or ("d"):pack(tonumber(cell .. (cell:find("e") and "" or "e0")))
      return missing and "NA" or cell:gsub("%.", mark)
    end)
    cells[width + 1] = worded and pick { "a", "b c", "d,e", 'f"', "g" .. ending .. "1", "é;" } or nil
    add(cells)
  end
  return table.concat(lines, ending) .. pick { ending, "" }, values, { columns = worded and h.sequence(width) or nil }
end

local SPLINTERS = { '"', '""', ",", ";", "\t", " ", "\n", "\r", "#", "\0", "\xFF\xFE", "\xE2\x88", "\xC2", "-", "e",
  ".", "1e999", ("9"):rep(40), "NA", "sep=", "---", "'" }

local OPTIONS = { { "header", true, false, 1, 2 }, { "decimal", ".", "," }, { "rows", 0, 1, 3 },
  { "separator", ",", " ", "  " }, { "dtype", "int", "half", "bool" }, { "columns", 2, "c1" },
  { "encoding", "latin1", "utf-16le" } }

local function damage(contents)
  for _ = 1, math.random(4) do
    local at = math.random(0, chance(0.3) and math.min(#contents, 20) or #contents)
    local rest = chance(0.1) and "" or contents:sub(at + math.random(1, 4))
    contents = contents:sub(1, at) .. (chance(0.8) and pick(SPLINTERS) or string.char(math.random(0, 255))) .. rest
  end
  return contents
end

describe("a random table", function()
  it("gives its numbers, or asks for the option header", function()
    math.randomseed(1)
    local path, asked = h.temp_dir() .. "/random.csv", 0
    for round = 1, ROUNDS do
      local contents, values, options = random_table(round)
      local matrix, err = clw.try(clw.load, h.write_file(path, contents), options)
      local shown = ("%q"):format(contents:sub(1, 600))
      if err then
        assert(err.hint:find("{header = ", 1, true), tostring(err) .. shown)
        asked = asked + 1
      else
        assert(#matrix == #values, shown)
        for i, value in ipairs(values) do
          assert(value == (matrix[i] ~= matrix[i] and "nan" or ("d"):pack(matrix[i])), shown)
        end
      end
    end
    assert.is_true(asked < ROUNDS / 50)
  end)

  it("that is damaged gives a matrix, or an error with a hint", function()
    math.randomseed(2)
    local path, outcomes = h.temp_dir() .. "/damaged.csv", {}
    for round = 1, ROUNDS * 2 do
      local contents = damage((random_table(round)))
      local options = {}
      for _, option in ipairs(OPTIONS) do
        if chance(0.15) then options[option[1]] = option[math.random(2, #option)] end
      end
      local ok, result = pcall(clw.load, h.write_file(path, contents), options)
      assert(ok or clw.is_error(result) and result.hint ~= "", ("%s\n%q"):format(result, contents:sub(1, 600)))
      outcomes[ok and #result.shape or result.code] = true
    end
    assert.same({ [2] = true, ["clw-io"] = true, ["clw-invalid-argument"] = true }, outcomes)
  end)
end)
