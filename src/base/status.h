// OpenCL's status numbers, and what clw calls them.
#ifndef CLW_STATUS_H
#define CLW_STATUS_H

#include "base/opencl.h"
#include "base/text.h"

// "CL_INVALID_SAMPLER", or NULL for an unknown number.
const char *clw_status_name(cl_int status);

// "CL_INVALID_SAMPLER (-41)"
clw_short_text clw_status_text(cl_int status);

// The code that errors with this status have.
clw_short_text clw_status_code(cl_int status);

const char *clw_status_hint(cl_int status);

// Whether an error with this status answers to `code`.
bool clw_status_is(cl_int status, const char *code);

#endif
