// What is particular to a driver, by name. Code asks for a quirk, and never for the driver or the kind of device that
// has it. docs/drivers.md gives the reason for each.
#ifndef CLW_QUIRKS_H
#define CLW_QUIRKS_H

#include "base/state.h"

enum {
  CLW_OLD_POCL = 1 << 0, // Before version 7.
  CLW_NEW_POCL = 1 << 1,
  CLW_POCL_REMOTE = 1 << 2,
  CLW_OCLGRIND = 1 << 3,
  CLW_NVIDIA = 1 << 4,
  CLW_INTEL_CPU = 1 << 5,
  CLW_RUSTICL = 1 << 6,
  CLW_UNTESTED = 1 << 7, // It gets a workaround only where that is harmless and the fault is likely.

  CLW_LOCAL_POCL = CLW_OLD_POCL | CLW_NEW_POCL,
  CLW_POCL = CLW_LOCAL_POCL | CLW_POCL_REMOTE,
};

// Each quirk, and the drivers that have it. Lua sees the name in lower case.
#define CLW_QUIRKS(X)                                                                                                  \
  X(OVERLAPPING_HOST_POINTERS, CLW_LOCAL_POCL)                                                                         \
  X(STICKY_FAILURES, CLW_NVIDIA)                                                                                       \
  X(FAULT_FAILS_QUERIES, CLW_NVIDIA)                                                                                   \
  X(STARTS_UNFLUSHED, CLW_LOCAL_POCL | CLW_NVIDIA)                                                                     \
  X(LATE_CALLBACKS, CLW_NVIDIA | CLW_UNTESTED)                                                                         \
  X(WAITING_THREAD_WORKS, CLW_INTEL_CPU)                                                                               \
  X(EVENT_QUERIES_BLOCK, CLW_RUSTICL)                                                                                  \
  X(NVML, CLW_NVIDIA)                                                                                                  \
  X(QUEUE_RELEASE_HANGS, CLW_INTEL_CPU)                                                                                \
  X(UNSET_USER_EVENT_HANGS, CLW_NVIDIA)                                                                                \
  X(EARLY_HOST_READS, CLW_NVIDIA | CLW_POCL_REMOTE | CLW_RUSTICL | CLW_UNTESTED)                                       \
  X(SLOW_PAGEABLE_READS, CLW_NVIDIA)                                                                                   \
  X(PINNING_TAKES_CARD_MEMORY, CLW_NVIDIA)                                                                             \
  X(REMOTE, CLW_POCL_REMOTE)                                                                                           \
  X(LAZY_ALLOCATION_ABORTS, CLW_POCL)                                                                                  \
  X(HOST_POINTERS_IN_PLACE, CLW_LOCAL_POCL | CLW_OCLGRIND | CLW_INTEL_CPU)                                             \
  X(KERNELS_RUN_NATIVELY, CLW_LOCAL_POCL | CLW_INTEL_CPU)                                                              \
  X(FIXED_WORKER_THREADS, CLW_LOCAL_POCL)                                                                              \
  X(CONCURRENT_SUB_BUFFERS, CLW_LOCAL_POCL | CLW_OCLGRIND | CLW_INTEL_CPU | CLW_NVIDIA)                                \
  X(COMMANDS_BESIDE_MAPS, CLW_LOCAL_POCL | CLW_OCLGRIND | CLW_INTEL_CPU | CLW_NVIDIA)                                  \
  X(BROKEN_SUB_BUFFERS, CLW_POCL_REMOTE)                                                                               \
  X(BROKEN_SUB_BUFFER_IMAGES, CLW_POCL_REMOTE | CLW_RUSTICL)                                                           \
  X(BROKEN_PIXEL_OFFSETS, CLW_RUSTICL)                                                                                 \
  X(INT_FILL_OFFSETS, CLW_NVIDIA)                                                                                      \
  X(NO_ROW_ARRAY_COPIES, CLW_NVIDIA | CLW_UNTESTED)                                                                    \
  X(LONE_BUFFER_IMAGE_CRASHES, CLW_OLD_POCL | CLW_POCL_REMOTE)                                                         \
  X(COMPILES_EACH_GROUP_SIZE, CLW_POCL)                                                                                \
  X(BUILDS_WRITE_TO_STDERR, CLW_POCL | CLW_OCLGRIND | CLW_NVIDIA)                                                      \
  X(FULL_CACHE_IS_FATAL, CLW_LOCAL_POCL)                                                                               \
  X(LARGE_KERNEL_LIBRARY, CLW_OLD_POCL)                                                                                \
  X(HUGE_KERNEL_LIBRARY, CLW_NEW_POCL)                                                                                 \
  X(RENAMES_BUILTIN_NAMESAKES, CLW_POCL)                                                                               \
  X(TYPEDEFS_HIDE_OPAQUE_TYPES, CLW_POCL)                                                                              \
  X(KERNELS_COPY_GLOBALS, CLW_OLD_POCL)                                                                                \
  X(KERNEL_NAMES_ARE_FILE_NAMES, CLW_POCL)                                                                             \
  X(NO_KERNEL_NAMES_FAILS, CLW_NVIDIA | CLW_INTEL_CPU | CLW_UNTESTED)                                                  \
  X(ARG_INFO_NEEDS_PARAMETERS, CLW_NVIDIA)                                                                             \
  X(LINKER_TAKES_ARG_INFO, CLW_POCL | CLW_OCLGRIND | CLW_NVIDIA | CLW_RUSTICL | CLW_UNTESTED)                          \
  X(LINKER_KEEPS_NO_LOG, CLW_POCL | CLW_NVIDIA | CLW_UNTESTED)                                                         \
  X(REPEATED_LINK_INPUT_IS_FATAL, CLW_OCLGRIND | CLW_RUSTICL)                                                          \
  X(LINKS_ONE_SPIRV_VERSION, CLW_RUSTICL)                                                                              \
  X(LOGS_PROGRESS, CLW_INTEL_CPU)                                                                                      \
  X(LOGS_STALE_REMARKS, CLW_POCL)                                                                                      \
  X(LOGS_NOINLINE_WARNINGS, CLW_NVIDIA)                                                                                \
  X(CACHED_BUILDS_HAVE_NO_LOG, CLW_NVIDIA)                                                                             \
  X(LOGS_ESCAPED_PATHS, CLW_INTEL_CPU)                                                                                 \
  X(CHAINED_GROUPS, CLW_NVIDIA)                                                                                        \
  X(INLINE_PTX, CLW_NVIDIA)                                                                                            \
  X(WRONG_VECTOR_SINES, CLW_POCL | CLW_UNTESTED)                                                                       \
  X(WRONG_VECTOR_POWERS, CLW_POCL | CLW_UNTESTED)                                                                      \
  X(UNROLLING_LOSES_STRUCTS, CLW_RUSTICL)                                                                              \
  X(CHAR_EXTREMES_CRASH, CLW_RUSTICL)                                                                                  \
  X(INT_OFFSETS, CLW_NVIDIA)

#define CLW_QUIRK_CONSTANT(name, drivers) CLW_QUIRK_##name,
typedef enum clw_quirk { CLW_QUIRKS(CLW_QUIRK_CONSTANT) CLW_QUIRK_COUNT } clw_quirk;

struct clw_device;

// Sets the device's quirks from the table, and then from CLW_FORCE_QUIRKS.
void clw_read_quirks(lua_State *L, struct clw_device *device);

#endif
