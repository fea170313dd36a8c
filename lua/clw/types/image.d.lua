---@meta _

---Pixels in device memory, which kernels read through samplers. In `origin` and `extent`, the order is that of `shape`.
---@class clw.Image: clw.MemoryObject
---@field context clw.Context The context that owns it.
---@field format string Its channels, such as "rgba".
---@field dtype string How a channel is stored, such as "unorm_int8".
---@field pixel string The element type of the array that `read` returns, such as "uchar4".
---@field width integer Pixels in a row.
---@field height integer Rows; 0 for a 1-D image.
---@field depth integer Slices; 0 unless it is a 3-D image.
---@field layers integer Images in it; 0 unless it is an array.
---@field shape integer[] Its lengths, the outermost first.
---@field size integer Its bytes.
---@field label? string Its name in reports, errors and traces.
---@field access "r"|"w"|"rw" What kernels may do with it.
---@field buffer? clw.Memory The buffer whose bytes it shares.
---@field element_size integer The bytes of one pixel.
---@field row_pitch integer The bytes from one row to the next, in the driver's layout.
---@field slice_pitch integer The bytes from one slice or layer to the next.
---@field array_size integer OpenCL's name for `layers`.
---@field num_mip_levels integer Always 0.
---@field num_samples integer Always 0.
local image = {}

---Copies the pixels out, and waits.
---@param dest? clw.Memory|clw.Image Default: a new host array.
---@param options? clw.CopyOptions
---@return clw.Memory dest
---@overload fun(self: clw.Image, options: clw.CopyOptions): clw.Memory
function image:read(dest, options) end

---Copies pixels in, and waits.
---@param source clw.Memory|clw.Image|clw.Values
---@param options? clw.CopyOptions
---@return clw.Image self
function image:write(source, options) end

---Starts a `read`, and returns at once.
---@param dest clw.Memory|clw.Image
---@param options? clw.CopyOptions
---@return clw.Event
function image:read_async(dest, options) end

---Starts a `write`, and returns at once.
---@param source clw.Memory|clw.Image|clw.Values
---@param options? clw.CopyOptions
---@return clw.Event
function image:write_async(source, options) end

---Sets every pixel to one colour.
---@param colour number|number[] `{r, g, b, a}` as a kernel sees it, so from 0 to 1 for "unorm" types.
---@param options? clw.CopyOptions
---@return clw.Image self
function image:fill(colour, options) end

---Returns a host array over the pixels, until it is released.
---@param mode? "r"|"w"|"rw" Default: "rw".
---@param options? clw.CopyOptions
---@return clw.Memory
function image:map(mode, options) end

---How a kernel reads an image.
---@class clw.Sampler: clw.Native
---@field context clw.Context The context that owns it.
---@field normalized boolean The option that it was made with.
---@field addressing clw.Addressing The option that it was made with.
---@field filter "nearest"|"linear" The option that it was made with.
---@field normalized_coords boolean OpenCL's name for `normalized`.
---@field addressing_mode string OpenCL's name for `addressing`.
---@field filter_mode string OpenCL's name for `filter`.
---@field properties? integer[] The raw list that the driver was given for it.
---@field reference_count integer The driver's count of references, for debugging.
local sampler = {}

---A first-in first-out channel between kernels.
---@class clw.Pipe: clw.MemoryObject
---@field context clw.Context The context that owns it.
---@field dtype string The name of a packet's type.
---@field packets integer How many packets it can hold.
---@field size integer Its bytes.
---@field label? string Its name in reports and errors.
---@field packet_size integer The bytes of one packet.
---@field max_packets integer OpenCL's name for `packets`.
local pipe = {}

---Options of `ctx:image`. The lengths that are given decide its dimensions; with none, the shape of `data` does.
---@class clw.ImageOptions
---@field format? string The channels, such as "r". Default: "rgba".
---@field dtype? string How a channel is stored, such as "float" or "uint8". Default: "unorm_int8".
---@field width? number Pixels in a row.
---@field height? number Rows.
---@field depth? number Slices of a 3-D image.
---@field layers? number Images in an array.
---@field data? clw.Memory|clw.Image|clw.Values The first contents. Default: zeros.
---@field buffer? clw.Memory Makes a 1-D image that shares the bytes of this buffer.
---@field label? string A name for reports, errors and traces.
---@field access? "r"|"w"|"rw" What kernels may do with it. The host may always do both.

---Options of `ctx:image_formats`.
---@class clw.ImageFormatOptions
---@field type? "image1d"|"image1d_array"|"image1d_buffer"|"image2d"|"image2d_array"|"image3d" Default: "image2d".
---@field access? "r"|"w"|"rw" What kernels must be able to do. Default: "rw".

---A supported pair of `format` and `dtype`.
---@class clw.ImageFormat
---@field format string The channels.
---@field dtype string How a channel is stored.

---Options of `ctx:sampler`.
---@class clw.SamplerOptions
---@field normalized? boolean Whether coordinates run from 0 to 1. Default: false.
---@field addressing? clw.Addressing Default: "clamp_to_edge".
---@field filter? "nearest"|"linear" How a read between pixels is answered. Default: "nearest".

---What a read outside an image gives. The two that repeat need `normalized`.
---@alias clw.Addressing "none"|"clamp_to_edge"|"clamp"|"repeat"|"mirrored_repeat"

---Options of `ctx:pipe`.
---@class clw.PipeOptions
---@field label? string A name for reports and errors.
