---@meta _

---One or more devices, with the memory, programs and queues made for them.
---@class clw.Context: clw.Native, clw.ops.Creation
---@field device clw.Device Its first device.
---@field devices clw.Device[] All its devices.
---@field default_queue clw.Queue Where commands go unless their option `queue` names another.
---@field budget integer The most device memory that it may hold, in bytes.
---@field debug boolean Whether debug mode is on.
---@field sanitize boolean Whether launches are first tried on Oclgrind.
---@field protect boolean Whether `protect` is in force, which it can be only on a CPU device.
---@field spill boolean Whether buffers move to the host when device memory runs short.
---@field num_devices integer How many devices it has.
---@field properties (string|integer)[] The names and values that the driver was given for it.
---@field reference_count integer The driver's count of references, for debugging.
local ctx = {}

---Allocates device memory. `ctx:buffer(array)` takes the type and shape from the array.
---@param dtype clw.Dtype
---@param init clw.Init
---@param options? clw.BufferOptions
---@return clw.Memory
---@overload fun(self: clw.Context, source: clw.Memory, options?: clw.BufferOptions): clw.Memory
function ctx:buffer(dtype, init, options) end

---Allocates a host array that transfers at bus speed. It is page-locked where the driver offers that.
---@param dtype clw.Dtype
---@param init clw.Init
---@param options? clw.ArrayOptions
---@return clw.Memory
---@overload fun(self: clw.Context, source: clw.Memory, options?: clw.ArrayOptions): clw.Memory
function ctx:pinned(dtype, init, options) end

---Allocates shared virtual memory, whose addresses are the same for the host and for kernels.
---@param dtype clw.Dtype
---@param init clw.Init
---@param options? clw.SvmOptions
---@return clw.Memory
---@overload fun(self: clw.Context, source: clw.Memory, options?: clw.SvmOptions): clw.Memory
function ctx:svm(dtype, init, options) end

---Builds a program and returns one of its kernels. The name may be left out if there is only one.
---@param source string|clw.ProgramSource
---@param name? string
---@param options? clw.ProgramOptions
---@return clw.Kernel
---@overload fun(self: clw.Context, source: string|clw.ProgramSource, options: clw.ProgramOptions): clw.Kernel
function ctx:kernel(source, name, options) end

---Builds a program. A failure raises `clw-build-failed`, which quotes the line at fault.
---@param source string|clw.ProgramSource OpenCL C, or where to find the program.
---@param options? clw.ProgramOptions
---@return clw.Program
function ctx:program(source, options) end

---Links programs that were built with `compile_only`.
---@param programs clw.Program[]
---@param options? clw.LinkOptions
---@return clw.Program
function ctx:link(programs, options) end

---Makes another queue, so that commands can overlap.
---@param options? clw.QueueOptions
---@return clw.Queue
function ctx:queue(options) end

---Makes an event that the script ends, with `complete` or `fail`.
---@return clw.Event
function ctx:user_event() end

---Allocates an image.
---@param options clw.ImageOptions
---@return clw.Image
function ctx:image(options) end

---Lists the image formats that the context supports. The list is empty on a device without images.
---@param options? clw.ImageFormatOptions
---@return clw.ImageFormat[]
function ctx:image_formats(options) end

---Makes a sampler, which says how a kernel reads an image.
---@param options? clw.SamplerOptions
---@return clw.Sampler
function ctx:sampler(options) end

---Allocates a pipe, a first-in first-out channel between kernels.
---@param dtype clw.Dtype The type of a packet.
---@param packets number How many it can hold.
---@param options? clw.PipeOptions
---@return clw.Pipe
function ctx:pipe(dtype, packets, options) end

---Waits for the commands of all its queues, and raises if one failed.
---@param seconds? number Raises `clw-timeout` after this long.
function ctx:finish(seconds) end

---Reports the device memory in use, and where each allocation was made.
---@return clw.MemoryReport
function ctx:memory() end

---Gives pooled memory back to the driver.
function ctx:trim() end

---Starts the `peak` of `ctx:memory()` anew, from what is in use now.
function ctx:reset_peak() end

---Waits for queued work, then releases all that the context owns. If the work cannot finish, it raises
---`clw-context-destruction-failed` and the context stays usable.
---@param seconds? number How long to wait; 10 by default.
function ctx:release(seconds) end

---Options of `clw.context`. They win over the environment.
---@class clw.ContextOptions
---@field device? clw.Selector|clw.Device The device to use.
---@field devices? (clw.Selector|clw.Device)[] Several devices of one platform.
---@field budget? clw.Size Caps the device memory held, also as in "70%". Default: `CLW_BUDGET`, else all of it.
---@field limits? table<string, any>|string Lower limits by device field, to act as a small card. Default: `CLW_LIMITS`.
---@field debug? boolean Waits for every command and guards memory against overruns. Default: `CLW_DEBUG`.
---@field sanitize? boolean Tries launches on Oclgrind first, and raises a kernel's faults. Default: `CLW_SANITIZE`.
---@field protect? boolean On a CPU, turns a kernel's stray read or write into an error. Default: `CLW_PROTECT`.
---@field spill? boolean Moves buffers to the host when device memory runs short, and back. Default: `CLW_SPILL`.
---@field profiling? boolean Whether events record times. Default: true.

---What `ctx:memory` returns. Sizes are in bytes.
---@class clw.MemoryReport
---@field budget integer The most that the context may hold.
---@field used integer What live allocations take, without the pool.
---@field peak integer The most that was in use since the start, or since `reset_peak`.
---@field pooled integer What was released and is kept for reuse.
---@field free? integer What the device would still give the context, the budget aside, where the system tells.
---@field pinned integer What its pinned arrays take of the host's memory.
---@field spilled integer What is on the host for lack of room. It is not in `used`, `sites` or `allocations`.
---@field collections integer How often clw has run Lua's collector to free memory.
---@field sites clw.Site[] The live allocations by the line and label that made them, largest first.
---@field allocations clw.Allocation[] The live allocations, largest first.

---The allocations of one line and label. A line with more than five labels is one site, without a label.
---@class clw.Site
---@field where string The file and line.
---@field label? string The label that they were given.
---@field count integer How many they are.
---@field size integer Their bytes together.

---One line of a memory report.
---@class clw.Allocation
---@field size integer Its bytes.
---@field kind string "buffer", "svm", "image" or "pipe".
---@field label? string The label that it was given.
---@field where string The file and line that made it.
