-- Lists the OpenCL platforms and devices, and shows which device clw would choose.
local clw = require "clw"

print(clw.platforms())
print()
print(clw.devices())

-- Every clGetDeviceInfo query is a field; device:info() has them all.
local device = clw.device()
print(("\nThe default is %s, on %s"):format(device.name, device.platform.name))
print("  compute units:    " .. device.max_compute_units)
print("  double precision: " .. (device.extensions.cl_khr_fp64 and "yes" or "no"))
print("  images:           " .. (device.image_support and "yes" or "no"))

-- A device can be chosen by its index, its type, or part of its name.
assert(clw.device(device.name).name == device.name)
assert(clw.device(device.type).type == device.type)
