-- Turns Oclgrind's reports of one launch into the fields of one error, in the terms of the script and its kernel.
local diagnostics = require "clw.internal.program.diagnostics"
local private = require("clw.core").private
local text = require "clw.internal.text"

local finding = {}

-- An address is a buffer's number above an offset of this many bits.
local OFFSET_BITS = { global = 48, constant = 48, ["local"] = 48, private = 32 }
local SPACES = { "global", "constant", "local" }
local VERBS = { read = "read", write = "wrote" }
local ARRAY_HINT = "check the index against the array's length"
local LONGEST_QUOTATION = 120

---@class clw.internal.Fault
---@field kind string
---@field what string Completes "kernel 'name' ...".
---@field hint string
---@field parameter? string
---@field index? integer
---@field stray? boolean It left its memory, which makes all that follows suspect.
---@field names_items? boolean

---@class clw.internal.Scene
---@field launch clw.internal.LaunchParts
---@field memories clw.internal.LaunchMemory[]
---@field has_local_arrays? boolean

---@param scene clw.internal.Scene
---@param space string
---@param number integer Of Oclgrind's buffer.
---@param writes boolean
---@return clw.internal.LaunchArgument?
local function argument_at(scene, space, number, writes)
  if space == "local" and not scene.has_local_arrays then -- those would be numbered among the parameters, in no order
    for _, argument in ipairs(scene.launch.arguments) do
      number = number - (argument.kind == "local" and 1 or 0)
      if argument.kind == "local" and number == 0 then return argument end
    end
  elseif (space == "global" or space == "constant") and scene.memories[number] then
    for _, argument in ipairs(scene.memories[number].arguments) do
      if argument.writes == writes then return argument end
    end
    return scene.memories[number].arguments[1]
  end
end

---@param scene clw.internal.Scene
---@param headline string
---@param writes boolean
---@return clw.internal.LaunchArgument? argument
---@return integer offset in bytes, from where the argument points
---@return string space
---@return integer number
local function locate(scene, headline, writes)
  local space, digits = headline:match("(%a+) memory address 0x(%x+)")
  local address, bits = tonumber(digits or "0", 16), OFFSET_BITS[space] or 48
  local number = (address + (1 << bits - 1)) >> bits -- a negative index borrows from it
  local argument = argument_at(scene, space, number, writes)
  return argument, address - (number << bits) - (argument and argument.offset or 0), space, number
end

---@param argument clw.internal.LaunchArgument
---@param index integer
---@return string
local function element(argument, index)
  if argument.layout then return ("pixel %d of %s"):format(index, argument.name) end
  return ("%s[%d]"):format(argument.name, index)
end

---@param argument clw.internal.LaunchArgument
---@return string
local function extent(argument)
  local count = text.count(argument.size // argument.element_size, argument.layout and "pixel" or "element")
  if argument.kind ~= "memory" then return "it has " .. count end
  local given = argument.given
  if argument.start ~= argument.first or private.class_of(given) ~= "memory" then
    return ("its memory has %s, and it points to number %d"):format(count, argument.offset // argument.element_size)
  end
  local name = given.label and text.quote(given.label)
  if given.base and #given.base ~= #given then name = name and "the view of " .. name or "the view" end
  return ("%s has %s"):format(name or "it", count)
end

---@param scene clw.internal.Scene
---@return string
local function range_hint(scene)
  return "check the index, or the range: it is " .. table.concat(scene.launch.items, " x ")
end

---@param scene clw.internal.Scene
---@param report clw.internal.Report
---@return clw.internal.Fault
local function stray_access(scene, report)
  local kind, size = report.headline:match("^Invalid (%a+) of size (%d+)")
  local argument, offset, space, number = locate(scene, report.headline, kind == "write")
  local fault = { kind = kind, stray = true, hint = range_hint(scene) }
  if argument then
    -- An access that is wider than an element may begin inside.
    local room = argument.size - (argument.offset or 0)
    local straddles = offset >= 0 and offset < room and offset + tonumber(size) > room
    fault.parameter, fault.index = argument.name, (straddles and room or offset) // argument.element_size
    fault.what = ("%s %s, but %s"):format(VERBS[kind], element(argument, fault.index), extent(argument))
  elseif number == 0 then
    fault.what, fault.hint = VERBS[kind] .. " through a null pointer", "test the pointer first, or pass memory for it"
  else
    local place = (space == "local" or space == "private") and ("a %s array"):format(space) or "its memory"
    fault.what = ("%s outside %s, at byte %d"):format(VERBS[kind], place, offset)
  end
  if space == "local" or space == "private" then fault.hint = ARRAY_HINT end
  return fault
end

---@param _ clw.internal.Scene
---@param report clw.internal.Report
---@return clw.internal.Fault
local function array_overrun(_, report)
  local index, length = report.headline:match("^Index %((%-?%d+)%) exceeds static array size %((%d+)%)")
  local instruction = report[1] and report[1].instruction or ""
  local kind = instruction:find("^store") and "write" or "read"
  local space = SPACES[tonumber(instruction:match("addrspace%((%d)%)%* [^*]*$"))] or "private"
  return { kind = kind, index = math.tointeger(index), stray = true, hint = ARRAY_HINT,
    what = ("%s index %s of a %s array of %s"):format(VERBS[kind], index, space, length) }
end

---@param scene clw.internal.Scene
---@param access? clw.internal.Access
---@return integer[]?
local function item_of(scene, access)
  return access and access.item and { table.unpack(access.item, 1, #scene.launch.items) }
end

---@param scene clw.internal.Scene
---@param report clw.internal.Report
---@return clw.internal.Fault
local function race(scene, report)
  local argument, offset, space = locate(scene, report.headline, true)
  local index = argument and offset // argument.element_size
  -- Oclgrind misnumbers the items of a race in a range that has an offset.
  for _, access in ipairs(math.max(table.unpack(scene.launch.offset)) > 0 and report or {}) do
    access.item = nil
  end
  local first, second = item_of(scene, report[1]), item_of(scene, report[2])
  local who = first and second and ("items (%s) and (%s)"):format(table.concat(first, ", "), table.concat(second, ", "))
  return {
    kind = "race", parameter = argument and argument.name, index = index, names_items = true,
    what = ("has a race on %s: %s %s"):format(argument and index and element(argument, index) or space .. " memory",
      who or "two items", report.headline:find("^Write") and "both write it" or "read and write it in no set order"),
    hint = space == "local" and "put barrier(CLK_LOCAL_MEM_FENCE) between the two, or give each item its own element"
      or "give each item its own element, or use atomics; barrier(CLK_GLOBAL_MEM_FENCE) orders only one group's items",
  }
end

---@param scene clw.internal.Scene
---@param report clw.internal.Report
---@return clw.internal.Fault
local function uninitialized(scene, report)
  local fault = { kind = "uninitialized", hint = "give every private and local variable a value before it is read" }
  if report.headline:find("^Uninitialized value written") then
    local argument, offset, space = locate(scene, report.headline, true)
    fault.parameter, fault.index = argument and argument.name, argument and offset // argument.element_size
    fault.what = "wrote an uninitialized value to "
      .. (argument and element(argument, fault.index) or space .. " memory")
  elseif not report.headline:find("^Controlflow") then
    fault.what = "used an uninitialized value as an index"
  else
    local calls = (report[1] and report[1].instruction or ""):find("call ")
    fault.what = calls and "passed an uninitialized value to a function" or "branched on an uninitialized value"
  end
  return fault
end

---@param _ clw.internal.Scene
---@param report clw.internal.Report
---@return clw.internal.Fault
local function divergence(_, report)
  local is_copy = not report.headline:find("(barrier)", 1, true)
  return { kind = "barrier",
    what = is_copy and "has a copy that the items of a group do not all make alike, and wait for"
      or "has a barrier that only some items of a group reach",
    hint = is_copy and "let every item make the same async_work_group_copy, and call wait_group_events"
      or "move the barrier out of conditions and loops that differ between items, and return only after it" }
end

---@param _ clw.internal.Scene
---@param report clw.internal.Report
---@return clw.internal.Fault
local function misaligned(_, report)
  local kind = report.headline:find("store") and "write" or "read"
  return { kind = kind, what = VERBS[kind] .. " through a pointer that is not aligned for its type",
    hint = "use vloadn and vstoren, which need only an element's alignment" }
end

-- The first that a launch has is raised, since it may be the cause of the others.
local READERS = {
  { stray_access, "^Invalid %a+ of size" },
  { array_overrun, "^Index .* exceeds static array size" },
  { misaligned, "^Invalid memory %a+ %- .*not aligned" },
  { misaligned, "^Unaligned address" },
  { divergence, "^Work%-group divergence", rank = 2 },
  { divergence, "^Work%-item finished without waiting", rank = 2 },
  { divergence, "^Invalid wait event", rank = 2 },
  { race, "data race at", rank = 3 },
  { uninitialized, "[Uu]ninitialized", rank = 4 },
}

---@param report clw.internal.Report
---@return table? reader
local function reader_of(report)
  for _, reader in ipairs(READERS) do
    if report.headline:find(reader[2]) then return reader end
  end
end

---@param launch clw.internal.LaunchParts
---@param access? clw.internal.Access
---@return string? where
---@return string? quotation
local function source_line(launch, access)
  local number, place = (access and access.place or ""):match("(%d+)/@(.*)")
  local part = launch.sources[tonumber(number)]
  place = place or access and access.place
  if not place or place:find(":0:%d+$") then return nil end
  local found = diagnostics.place_resolver(part and part.unit)(place)
  local where = ("%s:%d:%d"):format(found.file, found.line, found.column)
  local line = (found.text or ""):match("^%s*(.-)%s*$")
  local cut = utf8.len(line) and utf8.offset(line, LONGEST_QUOTATION + 1)
  return where, ("\n  %s: %s"):format(where, cut and cut <= #line and line:sub(1, cut - 1) .. "..." or line)
end

---@param a clw.internal.Report
---@param b? clw.internal.Report
---@return boolean
local function same_place(a, b) return b ~= nil and (a[1] or {}).place == (b[1] or {}).place end

---@param launch clw.internal.LaunchParts
---@param memories clw.internal.LaunchMemory[]
---@param result clw.internal.Trial
---@return table? fields of the error
function finding.of(launch, memories, result)
  local report, reader, position
  for index, candidate in ipairs(result.reports) do
    local own = reader_of(candidate)
    if own and (not reader or (own.rank or 1) < (reader.rank or 1)) then
      report, reader, position = candidate, own, index
    end
  end
  if not report then return nil end
  local scene = { launch = launch, memories = memories, has_local_arrays = result.has_local_arrays }
  local fault = reader[1](scene, report)
  -- Of an array whose length the compiler knows, the next report tells the index.
  local following = result.reports[position + 1]
  if fault.stray and not fault.parameter and same_place(report, following) and reader_of(following) == READERS[2] then
    report, reader, fault = following, READERS[2], array_overrun(scene, following)
  end
  local count = 0
  for _, other in ipairs(result.reports) do
    count = count + (reader_of(other) == reader and same_place(report, other) and 1 or 0)
  end

  local item, remarks = item_of(scene, report[1]), {}
  if count > 1 then remarks[1] = ("%s%d times"):format(result.stopped_counting and "at least " or "", count) end
  if item and not fault.names_items then
    remarks[#remarks + 1] = ("%sby item %s"):format(count > 1 and "first " or "", table.concat(item, ", "))
  end
  local where, quotation = source_line(launch, report[1])
  local other_where, other_quotation = source_line(launch, report[2])
  return {
    code = fault.stray and fault.kind == "write" and "clw-memory-corruption" or "clw-kernel-fault",
    message = ("kernel '%s' %s%s%s%s"):format(launch.kernel.name, fault.what,
      remarks[1] and (" (%s)"):format(table.concat(remarks, ", ")) or "", quotation or "",
      other_where ~= where and other_quotation or ""),
    hint = fault.hint, kind = fault.kind, kernel = launch.kernel.name, count = count, parameter = fault.parameter,
    index = fault.index, item = item, kernel_where = where or other_where,
  }
end

return finding
