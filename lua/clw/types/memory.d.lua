---@meta _

---A host array, a mapped file, a buffer, SVM or a stream, or a view of one. `m[i]` is element `i`, counted from 1 over
---all dimensions; reading outside gives `nil`. `#m` counts elements. On all but host arrays, operators work on each
---element.
---@class clw.Memory: clw.MemoryObject, clw.ops.Methods
---@field [integer] any
---@field kind "array"|"pinned"|"buffer"|"svm"|"stream" Where it is. Files and maps are arrays.
---@field dtype string The name of the element type.
---@field struct? clw.Struct The element type, if it is a struct.
---@field shape integer[] The length of each dimension, rows first.
---@field size integer Its bytes.
---@field element_size integer The bytes of one element.
---@field readonly boolean Whether writing to it is refused.
---@field base clw.Memory The whole memory that this view is part of, in the view's type.
---@field offset integer The number of elements of `base` before this view.
---@field context clw.Context The context that owns it; `nil` for a plain host array.
---@field label? string Its name in reports, errors and traces.
---@field path? string The file that it maps.
---@field columns? string[] The names of the columns, if `clw.load` read it from a table that has them.
---@field categories? table<string|integer, string[]> After `clw.load` with `categories`: the texts of each such column.
---@field address? integer Where host memory or SVM starts.
---@field mode? "coarse"|"fine"|"atomics"|"buffer" What `ctx:svm` got.
---@field access? "r"|"w"|"rw" What kernels may do with device memory.
---@operator len: integer
---@operator add(clw.ops.Operand): clw.Memory
---@operator sub(clw.ops.Operand): clw.Memory
---@operator mul(clw.ops.Operand): clw.Memory
---@operator div(clw.ops.Operand): clw.Memory
---@operator unm: clw.Memory
---@operator idiv(clw.ops.Operand): clw.Memory
---@operator mod(clw.ops.Operand): clw.Memory
---@operator pow(clw.ops.Operand): clw.Memory
---@operator band(clw.ops.Operand): clw.Memory
---@operator bor(clw.ops.Operand): clw.Memory
---@operator bxor(clw.ops.Operand): clw.Memory
---@operator shl(clw.ops.Operand): clw.Memory
---@operator shr(clw.ops.Operand): clw.Memory
---@operator bnot: clw.Memory
local memory = {}

---Copies the elements out, and waits. Lengths and types must agree.
---@param dest? clw.Memory Default: a new host array.
---@param options? clw.CopyOptions
---@return clw.Memory dest
---@overload fun(self: clw.Memory, options: clw.CopyOptions): clw.Memory
function memory:read(dest, options) end

---Copies elements in, and waits. Lengths and types must agree.
---@param source clw.Memory|clw.Values
---@param options? clw.CopyOptions
---@return clw.Memory self
function memory:write(source, options) end

---Starts a `read`, and returns at once.
---@param dest clw.Memory
---@param options? clw.CopyOptions
---@return clw.Event
function memory:read_async(dest, options) end

---Starts a `write`, and returns at once.
---@param source clw.Memory|clw.Values
---@param options? clw.CopyOptions
---@return clw.Event
function memory:write_async(source, options) end

---Sets every element to one value. One number serves for all the components of a vector.
---@param value clw.Element
---@param options? clw.CommandOptions
---@return clw.Memory self
function memory:fill(value, options) end

---Sets one field of a struct element or one component of a vector. `m[i].x = v` raises, since `m[i]` is a copy.
---@param i number
---@param field string|integer
---@param value clw.Element
---@return clw.Memory self
function memory:set(i, field, value) end

---Returns the elements as a flat Lua list.
---@return any[]
function memory:totable() end

---Returns the bytes as a string.
---@return string
function memory:tobytes() end

---Returns a flat view of elements `i` to `j`. Negative indices count from the end, and `j = i - 1` is empty.
---@param i number
---@param j? number Default: the last.
---@return clw.Memory
function memory:slice(i, j) end

---Returns a view of rows `i` to `j`, which keeps the other dimensions. Indices are as for `slice`.
---@param i number
---@param j? number Default: the last.
---@return clw.Memory
function memory:rows(i, j) end

---Returns a view of the same elements in another shape.
---@param ... number|number[] The length of each dimension. One may be -1, for whatever is left.
---@return clw.Memory
function memory:reshape(...) end

---Returns a view of the same bytes as another type.
---@param dtype clw.Dtype
---@return clw.Memory
function memory:reinterpret(dtype) end

---Tells whether two views share any byte.
---@param other clw.Memory
---@return boolean
function memory:overlaps(other) end

---Returns a host array over buffer or SVM memory. Until that is released, a command on the memory raises
---`clw-memory-mapped`. A stream gives a view of its array, and a result of streams a copy, for reading only.
---@param mode? "r"|"w"|"rw" Default: "rw". All keep the contents.
---@param options? clw.CommandOptions
---@return clw.Memory
function memory:map(mode, options) end

---Drops the resident pages of a mapped file's view. The data stays.
function memory:evict() end

---Returns a pointer to an element of SVM, for a pointer field or a kernel argument.
---@param i? number
---@return clw.Pointer
function memory:pointer(i) end

---Reads an element while kernels run. It needs SVM of the mode "atomics", and never waits.
---@param i number
---@return integer
function memory:atomic_load(i) end

---Writes an element, on the terms of `atomic_load`.
---@param i number
---@param value integer
function memory:atomic_store(i, value) end

---Adds to an element, on the terms of `atomic_load`.
---@param i number
---@param value integer
---@return integer old The value before.
function memory:atomic_add(i, value) end

---The driver's view of a buffer, an image or a pipe. For host arrays and SVM these fields are `nil`.
---@class clw.MemoryObject: clw.Native
---@field type? string What kind of object it is, such as "buffer" or "image2d".
---@field flags? clw.Set The flags that it was made with.
---@field properties? integer[] The raw list of properties that it was made with.
---@field offset? integer The bytes before it in the buffer that it is part of.
---@field associated_memobject? lightuserdata That buffer.
---@field host_ptr? lightuserdata The host memory that it shares.
---@field uses_svm_pointer? boolean Whether it lies in SVM.
---@field map_count? integer The driver's count of maps, for debugging.
---@field reference_count? integer The driver's count of references, for debugging.

---A struct type, from `clw.struct` or `program:struct`.
---@class clw.Struct
---@field name string Its name in OpenCL C.
---@field size integer Its bytes, padding included.
---@field align integer Its alignment, in bytes.
---@field source string Its declaration in OpenCL C.
---@field fields clw.StructField[] Its fields, as they were declared.
local struct = {}

---Returns the number of bytes before a field.
---@param field string
---@return integer
function struct:offset(field) end

---The address of an element of SVM. Memory that a stored pointer leads to stays alive, and kernels may follow it.
---@class clw.Pointer
---@field address integer The address; 0 for `clw.null`.
---@field dtype? string The name of the type that it points to.
local pointer = {}

---Returns the element that it points to.
---@return any
function pointer:get() end

---Options of `clw.array` and `ctx:pinned`.
---@class clw.ArrayOptions
---@field label? string A name for reports, errors and traces.
---@field uninitialized? boolean Skips the zeros, leaving any contents.

---Options of `ctx:buffer`.
---@class clw.BufferOptions: clw.ArrayOptions
---@field access? "r"|"w"|"rw" What kernels may do with it. The host may always do both.
---@field host? "alloc"|"use" Has the driver allocate host memory, or shares that of `init`, an aligned host array.

---Options of `ctx:svm`.
---@class clw.SvmOptions: clw.ArrayOptions
---@field mode? "coarse"|"fine"|"atomics"|"best" Default: "coarse". One that the device lacks raises `clw-unsupported`.
---@field align? clw.Size Any power of two.
---@field pages? boolean Aligns and rounds to whole pages.
---@field fallback? boolean Steps down from a mode that the device lacks, at last to a plain buffer.

---Options of `read`, `write` and their `_async` forms.
---@class clw.CopyOptions: clw.CommandOptions
---@field origin? integer[] The first element of a rectangle, from 1, in the order of `shape`.
---@field extent? integer[] The lengths of that rectangle.

---Options of `clw.load` and `clw.open`. Raw bytes need `dtype`, and a new file needs both.
---@class clw.FileOptions
---@field dtype? clw.Dtype The element type.
---@field shape? number[] The length of each dimension.
---@field format? clw.FileFormat Overrides the extension.

---The name of a format. "raw" is numbers with no header.
---@alias clw.FileFormat "npy"|"npz"|"csv"|"tsv"|"txt"|"png"|"jpeg"|"jpg"|"pbm"|"pgm"|"ppm"|"pnm"|"raw"

---The options of `clw.load`. Each format takes only its own.
---@class clw.LoadOptions: clw.FileOptions
---@field members? string|string[] Of an `.npz` archive: the arrays to read. Default: all.
---@field columns? (string|integer)[] Of a table: the columns to read, by name in any case, or by number.
---@field categories? (string|integer)[] Of a table: the columns whose texts become 1, 2, 3 and so on.
---@field missing? string[] Of a table: more words that stand for a missing value, such as `"-"`.
---@field header? boolean|integer Of a table: whether it has names, or their line. By default it is found.
---@field rows? integer Of a table: the most rows to read.
---@field separator? string Of a table: what parts the cells. `" "` is any run of spaces. By default it is found.
---@field decimal? "."|"," Of a table: the decimal mark. The other one may then part thousands. By default it is found.
---@field encoding? string Of a table that has no byte-order mark and is not UTF-8, such as `"windows-1252"`.

---The options of `clw.save`. Each format takes only its own.
---@class clw.SaveOptions
---@field compress? boolean Deflates the members of an `.npz` archive.
---@field format? clw.FileFormat Overrides the extension.
---@field range? number[] For a picture: the values that become black and white, or the ends of the colour map.
---@field colormap? string|(string|integer[])[] For a picture: a name such as "viridis", or a list of colours.
---@field quality? integer For JPEG: from 1 to 100. Default: 90.
---@field columns? string[] Of a table: the names of the columns. By default, the memory's own `columns`.
---@field separator? string Of a table: by default a comma in `.csv`, a tab in `.tsv` and a space in `.txt`.
---@field decimal? "."|"," Of a table: the decimal mark. A comma makes the separator a semicolon, or a tab.

---An element type: a scalar or vector name of OpenCL C ("float", "uchar4", "half"), a NumPy name such as "float32",
---"bool" (Lua booleans, which a kernel takes as uchar), or a struct.
---"int8", "uint8", "int16", "uint16" and "float16" are NumPy's scalars; OpenCL's vectors of those names
---are "intx8", "uintx8", "intx16", "uintx16" and "floatx16".
---@alias clw.Dtype string|clw.Struct

---A number, a list for a vector, a table keyed by field for a struct, or a pointer. A value that does not fit its type
---raises, and an omitted field is zero.
---@alias clw.Element number|clw.Values|clw.Pointer

---The first contents of memory: a count (zeros; 0 is allowed), a table, or other memory, converted by value.
---@alias clw.Init number|clw.InitTable|clw.Memory

---A list of elements, whose nesting sets the shape, or a table with one of these fields.
---@class clw.InitTable
---@field [integer] any
---@field bytes? string The raw contents.
---@field shape? number[] The length of each dimension, for zeros.

---A plain Lua table of values.
---@class clw.Values
---@field [any] any

---A field of a struct: `{name, type}`, or `{name, type, count}` for an array. A pointer type ends in `*`.
---@alias clw.StructField (string|clw.Struct|integer)[]
