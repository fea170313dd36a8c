#include "device/host_memory.h"

#include "base/error.h"
#include "base/os_stacks.h"

// What a compiler, and the script's own values, may need next.
#define MOST_HEADROOM (384 * CLW_MIB)
// Other processes come and go, so an answer is not trusted for long.
#define MOST_UNASKED (256 * CLW_MIB)

// clw's memory that the system does not count yet. Threads' stacks are untouched too, but will stay so.
static uint64_t promised(clw_state *state, const clw_os_memory *memory) {
  uint64_t stacks = clw_os_large_stacks_size();
  if (state->least_untouched) state->least_untouched += stacks - state->known_stacks;
  state->known_stacks = stacks;
  if (!state->least_untouched || memory->untouched < state->least_untouched) state->least_untouched = memory->untouched;
  return clw_min(memory->untouched - state->least_untouched, state->weight);
}

uint64_t clw_container_room(clw_state *state, const clw_os_memory *memory) {
  uint64_t pending = promised(state, memory);
  return memory->container_room == CLW_UNKNOWN_SIZE ? CLW_UNKNOWN_SIZE : clw_less(memory->container_room, pending);
}

static uint64_t room_for_data(clw_state *state, const clw_os_memory *memory) {
  uint64_t room = clw_container_room(state, memory);
  return room == CLW_UNKNOWN_SIZE ? room : clw_less(room, clw_min(MOST_HEADROOM, memory->container_limit / 8));
}

clw_host_room clw_ask_host_room(clw_state *state) {
  clw_os_memory memory = clw_os_read_memory();
  uint64_t container = room_for_data(state, &memory);
  uint64_t host =
      memory.available == CLW_UNKNOWN_SIZE ? memory.available : clw_less(memory.available, promised(state, &memory));
  return container < host ? (clw_host_room){container, memory.container_limit}
                          : (clw_host_room){host, CLW_UNKNOWN_SIZE};
}

bool clw_take_host_room(clw_state *state, size_t size, bool sparse) {
  if (size <= state->unasked_room) {
    state->unasked_room -= size;
    return true;
  }
  clw_os_memory memory = clw_os_read_memory();
  uint64_t room = room_for_data(state, &memory);
  if (!sparse && memory.available != CLW_UNKNOWN_SIZE) room = clw_min(room, memory.available + memory.free_swap);
  state->unasked_room = clw_min(clw_less(room, size) / 2, MOST_UNASKED);
  return size <= room;
}

void clw_raise_no_host_room(lua_State *L, size_t size, const char *hint) {
  if (!hint) hint = "release what is no longer needed, or keep the data in a file and map it with clw.open";
  clw_host_room room = clw_ask_host_room(clw_state_of(L));
  bool contained = room.container_limit != CLW_UNKNOWN_SIZE;
  const char *place =
      contained ? clw_format(L, " within the container's limit of %s", CLW_SIZE(room.container_limit)) : "";
  clw_error error = {.code = CLW_HOST_OOM, .requested = size, .available = room.bytes, .hint = hint};
  clw_raise(L, &error, "cannot allocate %s of host memory: only %s is free%s", CLW_SIZE(size), CLW_SIZE(room.bytes),
            place);
}
