// The OpenCL headers, configured: 3.0 declarations, of which only 1.2 is called without asking the device first.
#ifndef CLW_OPENCL_H
#define CLW_OPENCL_H

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <CL/cl_ext.h>

#endif
