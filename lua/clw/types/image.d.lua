---@meta _

---Pixels in device memory, which kernels read through samplers.
---@class clw.Image: clw.Native
---@field context clw.Context The context that owns it.
---@field format string Its channels, such as "rgba".
---@field dtype string How a channel is stored, such as "unorm_int8".
---@field width integer Pixels in a row.
---@field height integer Rows.
---@field depth integer Slices of a 3-D image.
---@field layers integer Images in an array.
---@field size integer Its bytes.
local image = {}

---Copies the pixels out, and waits.
---@param dest? clw.Memory Default: a new host array.
---@param options? clw.CopyOptions
---@return clw.Memory dest
---@overload fun(self: clw.Image, options: clw.CopyOptions): clw.Memory
function image:read(dest, options) end

---Copies pixels in, and waits.
---@param source clw.Memory|clw.Values
---@param options? clw.CopyOptions
function image:write(source, options) end

---Sets every pixel to one colour.
---@param colour number|number[]
---@param options? clw.CopyOptions
function image:fill(colour, options) end

---Returns a host array over the pixels, until it is released.
---@param mode? "r"|"w"|"rw" Default: "rw".
---@return clw.Memory
function image:map(mode) end

---How a kernel reads an image.
---@class clw.Sampler: clw.Native
---@field context clw.Context The context that owns it.
local sampler = {}

---A first-in first-out channel between kernels.
---@class clw.Pipe: clw.Native
---@field context clw.Context The context that owns it.
local pipe = {}

---Options of `ctx:image`. The lengths that are given decide its dimensions.
---@class clw.ImageOptions
---@field format? string The channels, such as "r" or "rgba".
---@field dtype? string How a channel is stored, such as "unorm_int8" or "float".
---@field width? number Pixels in a row.
---@field height? number Rows.
---@field depth? number Slices of a 3-D image.
---@field layers? number Images in an array.
---@field data? clw.Memory|clw.Values The first contents. Default: zeros.

---A supported pair of `format` and `dtype`.
---@class clw.ImageFormat
---@field format string The channels.
---@field dtype string How a channel is stored.

---Options of `ctx:sampler`.
---@class clw.SamplerOptions
---@field normalized? boolean Whether coordinates run from 0 to 1.
---@field addressing? string What a read outside the image gives.
---@field filter? "nearest"|"linear" How a read between pixels is answered.
