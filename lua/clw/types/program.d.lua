---@meta _

---Built OpenCL C.
---@class clw.Program: clw.Native
---@field context clw.Context The context that owns it.
---@field log string What the compiler said, warnings included.
---@field kernel_names string[] The names of its kernels.
---@field num_kernels integer How many kernels it has.
---@field devices clw.Device[] The devices that it was built for.
---@field num_devices integer How many they are.
---@field source? string The text that the driver was given, with what clw put before it.
---@field il? string The SPIR-V that it was made from.
---@field binaries string[] The driver's own binary for each device. To keep one, use `binary`.
---@field binary_sizes integer[] The bytes of the driver's binary, for each device.
---@field binary_type string Whether it is a compiled object, a library or an executable.
---@field build_status string How its build ended.
---@field build_options string The options that the driver was given.
---@field build_log string The driver's own log, with the driver's file names.
---@field build_global_variable_total_size? integer The bytes of its program-scope variables.
---@field scope_global_ctors_present? boolean Whether it has constructors that run before a kernel.
---@field scope_global_dtors_present? boolean Whether it has destructors that run at its release.
---@field reference_count integer The driver's count of references, for debugging.
local program = {}

---Returns one kernel.
---@param name? string May be left out if there is only one.
---@return clw.Kernel
function program:kernel(name) end

---Returns all the kernels, both by name and as a list.
---@return {[string]: clw.Kernel, [integer]: clw.Kernel}
function program:kernels() end

---Returns a struct that the source declares, laid out as the compiler has it. It serves wherever an element type does.
---@param name string The name of a typedef, or a tag.
---@return clw.Struct
function program:struct(name) end

---Returns the built program as bytes, for `ctx:program{binary = bytes}`. A damaged or foreign binary is refused there.
---@return string
function program:binary() end

---A kernel. `kernel(range, ...)` enqueues it and returns nothing. Arguments are converted by the kernel's own
---signature: `2` reaches a `float` as 2.0, a list becomes a vector and a table a struct.
---@class clw.Kernel: clw.Native
---@field name string Its name in the source.
---@field args clw.KernelArg[] Its parameters.
---@field context clw.Context The context that owns it.
---@field program clw.Program The program that it is part of.
---@field num_args integer How many parameters it has.
---@field function_name string OpenCL's name for `name`.
---@field attributes string Its `__attribute__` list.
---@field work_group_size integer The largest group that the driver promises to run it with.
---@field preferred_work_group_size_multiple integer Its groups run best at multiples of this.
---@field compile_work_group_size integer[] The group that `reqd_work_group_size` demands, or zeros.
---@field local_mem_size integer The `local` memory that one group needs, in bytes.
---@field private_mem_size integer The private memory that one work-item needs, in bytes.
---@field global_work_size? integer[] The largest range of a built-in kernel.
---@field max_num_sub_groups? integer The most sub-groups in one of its groups.
---@field compile_num_sub_groups? integer The number of sub-groups that its source demands, or 0.
---@field reference_count integer The driver's count of references, for debugging.
---@overload fun(range: clw.Range, ...: any)
local kernel = {}

---Enqueues the kernel as a call does, and returns the event.
---@param range clw.Range
---@param ... any The kernel's arguments.
---@return clw.Event
function kernel:launch(range, ...) end

---Writes a launch of buffers, values and local memory as a C program with its source and data. Nothing is launched.
---@param folder string It is made if it is missing.
---@param range clw.Range
---@param ... any The kernel's arguments.
function kernel:capture(folder, range, ...) end

---The work-items of a launch: a count, or a table of up to three counts and options. An empty range does nothing.
---@alias clw.Range number|clw.RangeTable

---A range with options: `{1024, 768, group = {16, 16}}`.
---@class clw.RangeTable: clw.CommandOptions
---@field [integer] number
---@field group? number|number[] The work-items of a group. Default: a good legal size.
---@field offset? number|number[] The first global id along each dimension. Default: 0.
---@field round_up? boolean Pads the range to whole groups; the kernel must then check its ids.

---One parameter of a kernel.
---@class clw.KernelArg
---@field name string Its name in the source.
---@field type string Its type, as the source spells it.
---@field element? string The type of the value or of what it points to, with typedefs resolved.
---@field struct? clw.Struct That type, if it is a struct of which clw can describe every field.
---@field address_space "global"|"constant"|"local"|"private" Where its memory is.
---@field access? "read_only"|"write_only"|"read_write" What the kernel may do with an image or a pipe.
---@field const boolean Whether the kernel only reads through it.

---A program that is not a string of source. Give one field.
---@class clw.ProgramSource
---@field file? string The path of an OpenCL C file.
---@field il? string SPIR-V.
---@field binary? string What `program:binary()` returned.

---Options of `ctx:link`.
---@class clw.LinkOptions
---@field options? string Passed to the driver as they are.

---Options of `ctx:program` and `ctx:kernel`.
---@class clw.ProgramOptions: clw.LinkOptions
---@field defines? table<string, number|string|boolean> Macros, by name.
---@field include? string|string[] Folders in which `#include` looks.
---@field types? clw.Struct[] Structs to declare before the source.
---@field compile_only? boolean Stops before linking, for `ctx:link`.

---The argument for a `local` pointer, from `clw.local_mem`.
---@class clw.LocalMem
---@field dtype string The name of the element type.
---@field count integer The elements for each work-group.
---@field size integer Their bytes.

---An argument with an explicit type, from `clw.value`.
---@class clw.Value
---@field dtype string The name of its type.
---@field value any The value, as that type holds it.
