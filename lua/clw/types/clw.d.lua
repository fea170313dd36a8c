---@meta clw
-- The files of this folder describe the API to editors. clw.help and docs/reference.md are read from them too.

---OpenCL for Lua: `local clw = require "clw"`.
---@class clw
---@field version string The version of clw, such as "0.2.0".
---@field null clw.Pointer The null pointer.
---@field limits clw.limits
---@field tile clw.tile
---@field ops clw.ops
---@field tune fun(options: clw.tune.Options): clw.tune.Result
local clw = {}

---Lists the OpenCL platforms, one for each installed driver. The list is empty when there are none.
---@return clw.Platform[]
function clw.platforms() end

---Lists the devices of all platforms, or those that a selector matches. The list is empty when there are none.
---@param selector? clw.Selector
---@return clw.Device[]
function clw.devices(selector) end

---Picks one device. The default is `CLW_DEVICE`, else the GPU with most memory, else any device.
---@param selector? clw.Selector
---@return clw.Device
function clw.device(selector) end

---Makes a context, which owns memory, programs and queues. The default device is that of `clw.device()`.
---@param which? clw.Selector|clw.Device|clw.ContextOptions
---@param options? clw.ContextOptions When the first argument is a selector or a device.
---@return clw.Context
function clw.context(which, options) end

---Makes an array in host memory. It needs no OpenCL platform.
---@param dtype clw.Dtype
---@param init clw.Init
---@param options? clw.ArrayOptions
---@return clw.Memory
---@overload fun(source: clw.Memory, options?: clw.ArrayOptions): clw.Memory
function clw.array(dtype, init, options) end

---Declares a struct, laid out as OpenCL C does. It serves wherever an element type does.
---@param name string Its name in OpenCL C.
---@param fields clw.StructField[]
---@return clw.Struct
function clw.struct(name, fields) end

---Reads a `.npy` file, a table, a picture or raw bytes into a host array, or an `.npz` archive into a table of them.
---@param path string
---@param options? clw.LoadOptions
---@return clw.Memory|table
function clw.load(path, options) end

---Maps a file into memory as a host array, so it may be larger than memory. It takes `.npy` files, binary PGM and
---PPM, and raw bytes.
---@param path string
---@param mode? "r"|"r+"|"w" Read (the default), update in place, or create.
---@param options? clw.FileOptions
---@return clw.Memory
---@overload fun(path: string, options: clw.FileOptions): clw.Memory
function clw.open(path, mode, options) end

---Writes memory to a file, in the format that its extension names. The file appears whole or not at all.
---@param path string
---@param memory clw.Memory|table<string, clw.Memory> A table of arrays for an `.npz` archive.
---@param options? clw.SaveOptions
function clw.save(path, memory, options) end

---Draws a matrix or a picture in the terminal, and tells its shape and range. A large one is reduced where it lies.
---@param m clw.Memory|clw.Values Of the shape `{h, w}`, or `{h, w, 3}` or `{h, w, 4}` for a picture.
---@param options? clw.ShowOptions
function clw.show(m, options) end

---Plots lines, points or bars with gnuplot, in the terminal or to a file. Long series are reduced where they lie.
---@param series clw.PlotData|clw.Series|(clw.PlotData|clw.Series)[]
---@param options? clw.PlotOptions
function clw.plot(series, options) end

---Makes the argument for a `local` pointer parameter.
---@param dtype clw.Dtype
---@param count number Elements for each work-group.
---@return clw.LocalMem
function clw.local_mem(dtype, count) end

---Gives a kernel argument an explicit type, for a parameter whose type clw cannot find out.
---@param dtype clw.Dtype
---@param value clw.Element
---@return clw.Value
function clw.value(dtype, value) end

---Waits until all the events have ended, and raises if one failed.
---@param events clw.Event[]
---@param seconds? number Raises `clw-timeout` after this long.
function clw.wait(events, seconds) end

---Waits until one of the events has ended.
---@param events clw.Event[]
---@param seconds? number Raises `clw-timeout` after this long.
---@return integer index The place of that event in the list.
function clw.wait_any(events, seconds) end

---Runs the `on_complete` functions of the events that have ended, without waiting.
---@return integer count How many ran.
function clw.poll() end

---A file descriptor that is readable while `clw.poll` has work, for event loops. It is the same at every call. Only
---wait on it: clw reads and closes it.
---@return integer descriptor
function clw.pollfd() end

---Calls a function and catches clw's errors. Other errors pass through.
---@param fn function|clw.Kernel
---@param ... any Its arguments.
---@return any ... What `fn` returns (`true` if nothing), or `nil` and the error.
function clw.try(fn, ...) end

---Tells whether a value is a clw error.
---@param value any
---@return boolean
function clw.is_error(value) end

---Turns a size such as "1.5 GB" into bytes.
---@param size clw.Size
---@return integer
function clw.size(size) end

---Reads a monotonic wall clock.
---@return number seconds
function clw.now() end

---Tells whether a Lua file is a terminal.
---@param file file*
---@return boolean
function clw.isatty(file) end

---Makes an object from a native OpenCL handle, and retains the handle. It is the one call that trusts its caller.
---@param kind "platform"|"device"|"context"|"queue"|"buffer"|"program"|"kernel"|"event"
---@param handle lightuserdata
---@param options? clw.WrapOptions|clw.ContextOptions A context takes `budget`, `limits`, `debug` and `profiling`.
---@return any object
function clw.wrap(kind, handle, options) end

---Prints the fields and methods of an object, or explains one function, field or table of options.
---@param topic? any An object, a function, or a name such as "tile.run", "ctx:buffer", "Memory" or "clw-io".
function clw.help(topic) end

---Calls `fn(...)`, waits for the work that it asked of any context, and says where the time went. The report prints as
---a table. An error in `fn` passes through.
---@param fn function
---@param ... any
---@return clw.ProfileReport
---@return any ... What `fn` returned.
function clw.profile(fn, ...) end

---What everything that owns a resource has. Closing a `<close>` variable releases it, and so does the collector.
---@class clw.Object
---@field released boolean Whether it was released. Any other use then raises `clw-released`.
local object = {}

---Frees the object now. A second call is harmless.
function object:release() end

---An object that the driver knows. Its `clGet*Info` queries are fields, and one that the driver lacks is `nil`.
---@class clw.Native: clw.Object
---@field handle lightuserdata The OpenCL handle, for C hosts and libraries.
local native = {}

---Returns all the driver's answers about the object as one printable table.
---@return table<string, any>
function native:info() end

---Options of `clw.show`.
---@class clw.ShowOptions
---@field range? number[] The values that get the first and the last colour. Default: those of what is drawn.
---@field colormap? string|table For a matrix: "viridis" (the default), another name, or a list of colours.

---Memory of any kind, or a list of numbers. As `y`, a matrix gives a series for each column.
---@alias clw.PlotData clw.Memory|clw.Values

---One series of `clw.plot`.
---@class clw.Series
---@field y clw.PlotData The values. NaN and infinities are left out.
---@field x? clw.PlotData|string[] Their places or names; default: 1, 2, 3 and so on. For bars, it may be their edges.
---@field label? string Its name in the legend.
---@field color? clw.PlotData A value for each point, which sets its colour.
---@field kind? "line"|"points"|"bars" Default: "points" with `color`, and otherwise "line".

---Options of `clw.plot`.
---@class clw.PlotOptions
---@field title? string The text above the plot.
---@field xlabel? string The name of the horizontal axis.
---@field ylabel? string The name of the vertical axis.
---@field log? "x"|"y"|"xy" The axes that are logarithmic. Values of 0 or less are left out there.
---@field file? string A `.png`, `.svg` or `.pdf` file to write, whole or not at all, in place of the terminal.

---Options of `clw.wrap`.
---@class clw.WrapOptions
---@field context? clw.Context The context that the handle belongs to.
---@field dtype? clw.Dtype The element type of a buffer.
---@field shape? number[] The shape of a buffer.

---Bytes, as a number or a string such as "256MiB" or "1.5 GB". KiB, Ki and K are 1024, and KB is 1000, in any case.
---@alias clw.Size number|string

---A device type ("gpu", "cpu", "accelerator"), an index into `clw.devices()`, or part of a device, vendor or platform
---name in any case.
---Of a list, the first that matches any device counts.
---@alias clw.Selector string|integer|(string|integer)[]

---A bit field or a list of names: each name that is present maps to `true`.
---@alias clw.Set table<string, boolean>

return clw
