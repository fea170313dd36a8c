---@meta _

---What every failure raises. It prints and concatenates as its full text.
---@class clw.Error
---@field code string What went wrong, such as "clw-gpu-oom".
---@field message string The cause, with its numbers.
---@field hint string The cure.
---@field where string The script's file and line.
---@field traceback string The Lua stack at that point.
---@field call? string The OpenCL function that failed.
---@field status? integer What that function returned.
---@field status_name? string The name of that status, such as "CL_INVALID_VALUE".
---@field device? string The name of the device.
---@field limit? string The device or kernel field that was exceeded.
---@field requested? integer How much was asked for.
---@field available? integer How much there was.
---@field path? string The file that could not be read or written.
---@field rows_done? integer How many rows a tiled run had completed.
---@field log? string What the compiler said.
---@field diagnostics? clw.Diagnostic[] The compiler's messages, one by one.
---@field kind? "read"|"write"|"race"|"uninitialized"|"barrier" What a kernel did wrong.
---@field kernel? string The name of that kernel.
---@field count? integer How many times it was seen to.
---@field parameter? string The name of the parameter that it strayed from.
---@field index? integer The element that it used, as the kernel counts.
---@field item? integer[] The global id of the first work-item that did.
---@field kernel_where? string The file, line and column in the kernel's source.
---@operator concat: string
local err = {}

---Tells whether the error has this code, or is a special case of it.
---@param code string
---@return boolean
function err:is(code) end

---One message of the compiler.
---@class clw.Diagnostic
---@field file? string The file that it is about, if it names a place.
---@field line? integer The line, from 1.
---@field column? integer The column, from 1.
---@field severity string "error", "warning" or "note".
---@field message string What the compiler said.
---@field text? string The line of source.
