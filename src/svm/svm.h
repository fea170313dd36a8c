// Shared virtual memory. Coarse-grain memory is either with the host (mapped) or with the device, and changes sides
// only when the other one needs it.
#ifndef CLW_SVM_H
#define CLW_SVM_H

#include "memory/block.h"

// What ctx:svm makes: SVM, or with `fallback` on a device without it, a buffer.
extern const clw_block_type clw_svm_type, clw_svm_fallback_type;

static inline bool clw_is_svm(const clw_block *block) { return block->type == &clw_svm_type; }

// The SVM block that holds this address, or NULL.
clw_block *clw_find_svm(const clw_state *state, uintptr_t address);

#endif
