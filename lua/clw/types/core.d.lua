---@meta clw.core
-- The C module. It is private: scripts use `clw`, and nothing here appears in the help or the reference.

---@class clw.core: clw
---@field public private clw.core.Private
local core = {}

---@alias clw.core.ClassName "platform"|"device"|"context"|"queue"|"event"|"memory"|"struct"|"pointer"|"program"
---| "kernel"|"image"|"sampler"|"pipe"|"local_mem"|"value"

---@class clw.core.Class
---@field metatable table
---@field methods table<string, function> Lua adds its own methods here.
---@field fields string[] The fields that clw defines.
---@field queries string[] The fields that come from clGet*Info.

---@class clw.core.Dtype
---@field has_pointers boolean
---@field name string
---@field size integer
---@field align integer
---@field scalar? string Nil for structs.
---@field width integer
---@field float boolean
---@field signed boolean

---@class clw.core.Param
---@field name string
---@field type string
---@field address_space "global"|"constant"|"local"|"private"
---@field const? boolean
---@field access? string
---@field pipe? boolean
---@field kind? "value"|"pointer"|"image"|"sampler"|"pipe"|"unknown"
---@field element? string
---@field struct? clw.Struct
---@field size? integer
---@field align? integer
---@field layout? clw.Struct A struct that only the source declares; `struct` is one of the option `types`.
---@field partial? boolean `layout` lacks some of the fields.
---@field opaque? boolean The element is no struct, and its size is all there is to know.
---@field unresolved? boolean The compiler had no answer about the type.
---@field signless? boolean The integer type stands for its signed and unsigned forms alike.

---@class clw.core.KernelDescription
---@field num_args integer
---@field args? clw.core.Param[] Nil when the driver has no argument info.

---@class clw.core.Deferral
---Lua supplies this, to compute a pending result. Without a queue, it takes the default one.
---@field fill fun(node: clw.internal.Node, out: clw.Memory, queue: clw.Queue?)
---Nothing unless the value is live device memory. Then its context, and the serial of its current snapshot or 0. For a
---pending result, which now counts as used: the context, the uses so far, the tree, whether this is the result itself
---and not a view of it, and whether it counts against the budget.
---@field as_operand fun(value: any): clw.Context?, integer, clw.internal.Node?, boolean?, boolean?
---@field context_of fun(value: any): clw.Context?, boolean? For live device memory: also whether kernels may write it.

---What src/memory/stream.c and internal/stream know of each other. Lua supplies all but `contents`.
---@class clw.core.Streams
---@field contents fun(value: any): clw.internal.Contents, integer With the view's offset. Or else nothing.
---@field to_buffer fun(stream: clw.Memory): clw.Memory
---@field to_host fun(stream: clw.Memory): clw.Memory Its own array, or else a new one with its values.
---@field element fun(stream: clw.Memory, position: integer): any
---@field is_settled fun(stream: clw.Memory): boolean
---@field transfer fun(memory: clw.Memory, other: clw.Memory, options: table?, reads: boolean?): clw.Event

---@class clw.core.Private
---@field streams clw.core.Streams
---@field classes table<clw.core.ClassName, clw.core.Class>
---@field deferral clw.core.Deferral
---@field printers table<string, table> Metatables of the plain tables that the core returns.
local private = {}

---Raises an error object, filling in `where` and `traceback`.
---@param fields table
function private.raise(fields) error(fields) end

---@param fields table
---@return clw.Error
function private.new_error(fields) end

---Raises unless `options` is nil or a table whose keys are all in `names`.
---@generic T: table
---@param options? T
---@param names string[]
---@param call string
---@return T
function private.check_options(options, names, call) end

---@param word string
---@param names string[]
---@return string?
function private.nearest(word, names) end

---How to write one of NumPy's functions that clw lacks.
---@param word string
---@return string?
function private.recipe_hint(word) end

---@param bytes number
---@return string
function private.format_size(bytes) end

---Decodes text, up to the first bytes that are no whole character. Gives nothing for an unknown encoding.
---@param bytes string
---@param encoding string As `iconv -l` names it. "UTF-16" follows the byte-order mark, and drops it.
---@param skips? boolean Whether to go on after damage, and leave it out.
---@return string text
---@return integer decoded How many of the bytes.
function private.to_utf8(bytes, encoding, skips) end

---Never raises.
---@param value any
---@return clw.core.ClassName?
function private.class_of(value) end

---Raises unless `value` is a live object of that class.
---@param value any
---@param class clw.core.ClassName
---@param what string Names the argument.
function private.check(value, class, what) end

---Whether reading now would neither wait behind an unset user event, nor consume a failure, nor hit a map.
---@param memory clw.Memory
---@return boolean
function private.is_settled(memory) end

---A kernel's `const` argument that keeps the memory's present values for the deferred results that read it. Nothing if
---the memory can change unseen.
---@param memory clw.Memory
---@return userdata? snapshot
---@return integer serial
function private.snapshot(memory) end

---A pending result. Nil if the tree has to be computed now, and false if there is no room to reserve.
---@param ctx clw.Context
---@param node clw.internal.Node
---@param label string
---@param readonly? boolean
---@param reserve? boolean It counts against the budget at once.
---@return clw.Memory|false|nil
function private.defer(ctx, node, label, readonly, reserve) end

---@param ctx clw.Context
---@param dtype clw.Dtype
---@param shape integer[]
---@param contents clw.internal.Contents
---@param readonly boolean
---@return clw.Memory
function private.new_stream(ctx, dtype, shape, contents, readonly) end

---Something that learns of the next write to this host array, until it is closed.
---@param array clw.Memory
---@return userdata
function private.watch(array) end

---Nothing until that write.
---@param watch userdata
---@return string? call
---@return string? where
function private.watched_write(watch) end

---Tells the watches of memory that this call is about to write it.
---@param array clw.Memory
---@param call string
function private.announce_write(array, call) end

---@param memory clw.Memory
---@return boolean computed
function private.compute_if_room(memory) end

---@param memory clw.Memory|userdata Or a snapshot.
---@return lightuserdata root Equal for memory that may overlap.
---@return integer start Of its whole buffer in that root, in bytes.
---@return integer size Of its whole buffer.
---@return boolean is_read Whether a pending result reads that buffer.
function private.locate(memory) end

---Leaves the buffer's storage to its snapshot, gives it new storage, copies the kept parts over, and launches a kernel
---that writes all the rest. It does nothing, and returns nothing, if that is not possible.
---@param memory clw.Memory
---@param kept? integer[] For each rectangle, in bytes: its offset, a row's length, the number of rows, and their pitch.
---@param kernel clw.Kernel
---@param ... any
---@return true?
function private.renew(memory, kept, kernel, ...) end

---Copies between host arrays that do not overlap, and converts scalars as `astype` does.
---@param to clw.Memory
---@param to_places {offset: integer?, strides: integer[]?} In elements, from 0.
---@param from clw.Memory
---@param from_places {offset: integer?, strides: integer[]?}
---@param shape integer[]
function private.copy_strided(to, to_places, from, from_places, shape) end

---Adds numbers of a matrix to the least, greatest, sum and count of their blocks, where the guard's can be drawn too.
---@param job table<"count"|"before"|"width"|"block_width"|"block_height"|"down"|"across", integer>
---@param values clw.internal.HostPiece
---@param guard clw.internal.HostPiece
---@param tallies clw.Memory Four doubles for each block.
function private.tally_blocks(job, values, guard, tallies) end

---Marks the cells that points fall into; see internal/seeing/cells.lua.
---@param job {count: integer, across: integer, down: integer, bands: integer}
---@param x clw.internal.HostPiece
---@param y clw.internal.HostPiece
---@param color clw.internal.HostPiece
---@param marks clw.Memory
function private.mark_cells(job, x, y, color, marks) end

---Of the standard output. Nothing unless that is a terminal.
---@return integer? columns
---@return integer? lines
function private.terminal_size() end

---Makes this object, and the views taken from it later, read-only.
---@param memory clw.Memory
function private.make_readonly(memory) end

---Every quirk of src/device/quirks.h, by its name in lower case.
---@param device clw.Device
---@return table<string, boolean>
function private.quirks(device) end

---For the specs. A context has its own copy of each device, so `ctx.device` changes that context alone.
---@param device clw.Device
---@param list string As in CLW_FORCE_QUIRKS: "one,-other".
function private.force_quirks(device, list) end

---@param dtype clw.Dtype
---@return clw.core.Dtype
function private.dtype(dtype) end

---@param device clw.Device
---@return boolean
function private.hides_double(device) end

---What the system would still give the context, the budget aside. Nil if nothing tells.
---@param ctx clw.Context
---@return integer?
function private.free_memory(ctx) end

---Raises what allocating that much would, after reclaiming as it would.
---@param ctx clw.Context
---@param size integer
function private.check_room(ctx, size) end

---The free part of the budget, or the free memory if that is less. If the budget has less than `wanted`, it first
---waits for commands that hold released memory.
---@param ctx clw.Context
---@param wanted integer
---@return integer bytes
function private.free_room(ctx, wanted) end

---The byte at which memory starts, counted so that all memories that overlap it agree: for a mapped file, in the file.
---@param memory clw.Memory
---@return integer
function private.root_offset(memory) end

---All the checks of a launch, without enqueueing.
---@param kernel clw.Kernel
---@param range clw.Range
---@param ... any
function private.check_launch(kernel, range, ...) end

---The same checks, and then the launch's range and arguments as plain values.
---@param kernel clw.Kernel
---@param ... any
---@return clw.internal.LaunchParts
function private.launch_parts(kernel, ...) end

---Waits until a launch's arguments hold what it would find. False if only the script can bring that about.
---@param kernel clw.Kernel
---@param ... any
---@return boolean
function private.await_arguments(kernel, ...) end

---@param argument any Memory, a snapshot or a pointer.
---@param offset integer In its whole allocation.
---@param size integer
---@return string
function private.argument_bytes(argument, offset, size) end

---@param path string
---@return string? reason Unless it was made, or was there.
function private.make_folder(path) end

---Runs a launch on Oclgrind; see src/check/simulation.h.
---@param request table
---@param listener fun(line: string): string|boolean|nil Returns bytes to send, or true to stop.
---@return string ending "stopped", "time", or what the system says.
function private.simulate(request, listener) end

---Raises clw-unsupported if it is missing.
function private.load_oclgrind() end

---What C calls before each launch of a context with `sanitize`, and whether that option is on unless it is given.
---@type {try_launch: fun(kernel: clw.Kernel, ...: any), by_default: true?}
private.sanitizer = {}

---From now on a view that is passed for a pointer gives the kernel the start of its whole buffer or SVM allocation, and
---the caller passes `view.offset` as well. Only the view's own range is ordered and checked against maps.
---@param kernel clw.Kernel
---@return clw.Kernel kernel
function private.bind_whole_buffers(kernel) end

---@param ctx clw.Context
---@param input {source?: string, il?: string, binaries?: string[], link?: clw.Program[]}
---@param options string
---@param compile_only? boolean
---@return clw.Program? program Nil when the compiler or linker refuses.
---@return string log
---@return integer? status
---@return string? call
function private.build_program(ctx, input, options, compile_only) end

---A table that lives as long as the program.
---@param program clw.Program
---@return table
function private.program_data(program) end

---@param program clw.Program
---@return string[] binaries One for each device.
function private.program_binaries(program) end

---@param program clw.Program
---@param name string
---@return clw.core.KernelDescription
function private.describe_kernel(program, name) end

---@param program clw.Program
---@param name string
---@param params clw.core.Param[]
---@param handle? lightuserdata
---@return clw.Kernel
function private.create_kernel(program, name, params, handle) end

---@param path string
---@return "file"|"folder"|"other"|nil kind Nil if there is nothing at that path.
---@return integer size
---@return string real_path
function private.file_info(path) end

---Where a file would appear if it were made through `path`, which may be a link to one that is not there yet.
---@param path string
---@return string
function private.follow_links(path) end

---Raises unless the host has the memory to fill so many bytes.
---@param size integer
---@param hint string
function private.check_host_room(size, hint) end

---The same for bytes that are about to be added to a file, if that is on tmpfs.
---@param file file*
---@param size integer
function private.check_file_room(file, size) end

---Makes a file of `size` reserved bytes beside `target`, and writes its header.
---@param target string
---@param header string
---@param size integer
---@param holder table Gets the fields `file` and `temporary` (its path), even if a later step fails.
---@return true? done
---@return string? reason
function private.create_replacement(target, header, size, holder) end

---Takes in bulk the page faults that writing a large part of a mapped file would. Does nothing to other memory.
---@param memory clw.Memory
---@param upcoming integer The bytes after it that will probably be next, whose faults are taken meanwhile.
function private.prepare_to_write(memory, upcoming) end

---Takes on other threads the page faults that reading a large part of a mapped file would.
---@param memory clw.Memory
function private.prepare_to_read(memory) end

---Like `memory:evict()`, but on another thread.
---@param memory clw.Memory
function private.evict_soon(memory) end

---Has other threads copy a host array into a stage. Neither may be used until `finish_staging`, apart from reading the
---source.
---@param stage clw.Memory
---@param source clw.Memory
---@return boolean started False, with nothing done, for memory that must be copied with `write`.
function private.start_staging(stage, source) end

function private.finish_staging() end

---@param file file*
---@param offset integer
---@param array clw.Memory A host array that no command is using.
---@return true? done
---@return string? reason
function private.read_file(file, offset, array) end

private.write_file = private.read_file

---@param file file*
---@return true? done
---@return string? reason
function private.sync_file(file) end

---While it is held, a write past the limit of `ulimit -f` fails, and does not end the process.
---@param held boolean
---@return boolean changed
function private.hold_size_signal(held) end

---@param file file*
---@param path string
---@param writable boolean
---@param offset integer
---@param dtype clw.Dtype
---@param shape integer[]
---@return clw.Memory? array
---@return string? reason
function private.map_file(file, path, writable, offset, dtype, shape) end

---Reverses the bytes of each number.
---@param array clw.Memory
---@param unit integer The size of a number.
function private.swap_bytes(array, unit) end

---Stores integers as a picture's samples.
---@param samples clw.Memory
---@param values clw.Memory
---@return number? misfit The first value that does not fit.
function private.copy_samples(samples, values) end

---Stores the level of each value within a range, or its colour.
---@param samples clw.Memory
---@param values clw.Memory
---@param low number
---@param high number
---@param colours? string Red, green and blue for each of 256 levels.
function private.scale_samples(samples, values, low, high, colours) end

---Stores a matrix of bytes as the rows of a binary PBM file; `unpack_bits` does the reverse.
---@param bits clw.Memory
---@param pixels clw.Memory
function private.pack_bits(bits, pixels) end

private.unpack_bits = private.pack_bits

---Continues the samples of a plain Netpbm file with a piece of its text.
---@param samples clw.Memory
---@param filled integer
---@param text string
---@param largest integer
---@return integer filled
---@return string? unfinished To put before the next piece.
---@return integer bad Without that, where a word is no sample.
function private.parse_samples(samples, filled, text, largest) end

---Copies elements that are in Fortran order to their places in `array`.
---@param array clw.Memory
---@param piece clw.Memory
---@param before integer How many elements came before the piece.
function private.place_fortran(array, piece, before) end

---@param memory clw.Memory
---@param names {columns: string[]?, categories: table?} What its fields of those names give.
function private.name_columns(memory, names) end

---By Unicode's rules, whatever the locale.
---@param codepoint integer
---@return integer
function private.lower_case(codepoint) end

---How the text of a table is split, and how far a pass over it has come.
---@class clw.core.TableScan
---@field separator? string Without one, a line is one cell.
---@field decimal? string
---@field booleans? boolean Whether true and false are numbers.
---@field missing? string[] More words for a missing value.
---@field codes? table<integer, table> By place, for a column of categories: its texts, and the number of each.
---@field most? integer The records to survey, or the rows to read.
---@field width? integer The cells that a row needs.
---@field dry? boolean Whether rows that the matrix has no room for are only checked.
---@field line? integer Where the next piece starts.
---@field rows? integer Before that.
---@field forms? table<string, clw.core.Finding> The first cell with each kind of decimal mark.
---@field fault? clw.core.Finding What stopped the pass.
---@field label? clw.core.Finding The first cell of the last row that is left out or a category, and not empty.

---@class clw.core.Finding
---@field kind string
---@field line integer
---@field column integer
---@field cell string

---@class clw.core.Record
---@field line integer
---@field first integer Its bytes in the text, with `last`.
---@field last integer
---@field kinds string A letter for each cell.
---@field comment boolean Whether it starts with #.
---@field apart boolean Whether an empty record is above it.

---@param text string
---@param last boolean Whether the file ends with it.
---@param scan clw.core.TableScan
---@return clw.core.Record[]
function private.survey_table(text, last, scan) end

---@param text string
---@param last boolean
---@param scan clw.core.TableScan
---@return string[] cells Of the first record.
function private.split_record(text, last, scan) end

---@param text string
---@param last boolean
---@param scan clw.core.TableScan
---@return integer used The bytes that it has dealt with.
---@return boolean? faulty Whether a quote is amiss in the last row that it counted.
function private.count_rows(text, last, scan) end

---@param text string
---@param last boolean
---@param scan clw.core.TableScan
---@param places clw.Memory For each column of the file, its column in the matrix; 0 to leave it out, -1 if it is empty.
---@param matrix clw.Memory
---@return integer used
function private.read_rows(text, last, scan, places, matrix) end

---@param array clw.Memory
---@param before integer The cells that are already written.
---@param style {separator: string, decimal: string, width: integer}
---@return string
function private.print_cells(array, before, style) end

---@param kind string
---@param handle lightuserdata
---@param options? table
---@return any object For a kernel, its program.
---@return string? kernel_name
function private.wrap(kind, handle, options) end

---The error that a driver's status would raise.
---@param status integer
---@param call? string
---@return clw.Error
function private.status_error(status, call) end

---From now on nothing of the context is given back to the driver, which would wait for ever for a silent server.
---@param ctx clw.Context
function private.abandon(ctx) end

---Turns `protect` on for later contexts outside debug mode, unless their option or `CLW_PROTECT` says otherwise.
function private.protect_by_default() end

---Computes the deferred results that `finish` would, and waits for the work of all contexts.
function private.settle() end

---@class clw.core.Profiler

---Adds up the commands and builds from now on, until it is stopped or closed.
---@return clw.core.Profiler
function private.start_profile() end

---@class clw.core.ProfileSums
---@field seconds number
---@field untimed integer
---@field unlisted integer
---@field [integer] {device: clw.Device, busy: number, [integer]: clw.ProfileRow}

---@param profiler clw.core.Profiler
---@return clw.core.ProfileSums
function private.stop_profile(profiler) end

---Keeps the context's work out of the trace, and out of the profiles that are running.
---@param ctx clw.Context
function private.untrace(ctx) end

---Like xpcall, from the main thread. Ctrl-C raises inside it, and is ignored everywhere else.
---@alias clw.core.InterruptibleCall fun(fn: function, handler: function): boolean, ...

---Takes SIGINT over for the rest of the process.
---@return clw.core.InterruptibleCall
function private.catch_interrupts() end

---Frames of chunks whose name begins so are skipped when an error looks for the script's line.
---@param prefix string
function private.set_library_root(prefix) end

---A struct that pointer types cannot refer to by name.
---@param name string
---@param fields clw.StructField[]
---@param layout? {size: integer, align: integer, [integer]: integer} With each field's offset.
---@return clw.Struct
function private.unnamed_struct(name, fields, layout) end

---Whether `limits` allow less constant memory than the device itself does.
---@param ctx clw.Context
---@return boolean
function private.lowers_constant_limit(ctx) end

return core
