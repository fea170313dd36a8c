// Shared virtual memory. Coarse-grain memory is either with the host (mapped) or with the device, and changes sides
// only when the other one needs it.
#ifndef CLW_SVM_H
#define CLW_SVM_H

#include "memory/block.h"

typedef struct clw_svm_request {
  clw_context *context;
  size_t size;
  const char *label;
  bool uninitialized;
} clw_svm_request;

// With the options of ctx:svm at `options`. With `fallback` the result may be a buffer.
clw_block *clw_svm_new(lua_State *L, const clw_svm_request *request, int options);

// NULL for memory that ctx:svm did not make.
const char *clw_svm_mode_name(const clw_block *block);

// Whether coarse-grain memory is, or by the commands so far will be, mapped.
bool clw_svm_is_with_host(const clw_block *block);

// The SVM block that holds this address, or NULL.
clw_block *clw_find_svm(const clw_state *state, uintptr_t address);

// Its address for C code, with nothing of clw's in flight and coarse-grain memory unmapped.
unsigned char *clw_export_svm(lua_State *L, clw_block *block);

#endif
