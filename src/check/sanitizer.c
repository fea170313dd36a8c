// The C side of `sanitize`: loading Oclgrind, handing launches to lua/clw/internal/sanitize, and starting simulations.
#define _GNU_SOURCE // NOLINT: the C library's own switch
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/args.h"
#include "base/module.h"
#include "check/simulation.h"
#include "device/platform.h"
#include "runtime/context.h"

#define OCLGRIND "liboclgrind-rt-icd.so"

// PoCL 7 exports its Clang to the whole process, and Oclgrind crashes if it calls that in place of its own. Only then
// is Oclgrind bound deeply: that also passes over a host's own malloc, and ASan and TSan end the process for it.
static int binding_flags(void) {
#ifdef RTLD_DEEPBIND
  bool exports_clang = dlsym(RTLD_DEFAULT, "_ZN5clang10ASTContextD1Ev") != NULL;
  if (exports_clang && !dlsym(RTLD_DEFAULT, "__sanitizer_print_stack_trace")) return RTLD_DEEPBIND;
#endif
  return 0;
}

// It stays loaded, so that every fork has it.
static clIcdGetPlatformIDsKHR_fn load_oclgrind(lua_State *L) {
  static const char *const places[] = {"/usr/lib/oclgrind/" OCLGRIND, "/usr/lib64/oclgrind/" OCLGRIND, OCLGRIND};
  // A process has one C++ library, and a driver may bring a newer one than the system's, which Oclgrind would load.
  cl_uint platform_count = 0;
  clw_platform_ids(L, &platform_count);
  const char *chosen = clw_environment("CLW_OCLGRIND");
  int flags = RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE | binding_flags();
  void *library = NULL;
  for (size_t i = 0; !library && i < (chosen ? 1 : CLW_COUNT(places)); i++)
    library = dlopen(chosen ? chosen : places[i], flags);
  void *symbol = library ? dlsym(library, "clIcdGetPlatformIDsKHR") : NULL;
  if (!symbol) {
    clw_fail(L, CLW_UNSUPPORTED,
             "install it (oclgrind on Debian and Ubuntu), or set CLW_OCLGRIND to the path of its " OCLGRIND,
             "sanitize needs Oclgrind, which does not load: %s", dlerror());
  }
  clIcdGetPlatformIDsKHR_fn get_platforms = NULL;
  memcpy((void *)&get_platforms, (void *)&symbol, sizeof symbol);
  return get_platforms;
}

static bool is_wanted(lua_State *L, int options) {
  clw_push_private_table(L, "sanitizer");
  bool by_default = lua_getfield(L, -1, "by_default") != LUA_TNIL || clw_environment_flag(L, "CLW_SANITIZE");
  lua_pop(L, 2);
  return clw_option_flag(L, options, "sanitize", by_default) && load_oclgrind(L);
}

static void try_launch(lua_State *L) {
  int count = lua_gettop(L);
  clw_need_stack(L, count + LUA_MINSTACK);
  clw_push_private_table(L, "sanitizer");
  lua_getfield(L, -1, "try_launch");
  for (int i = 1; i <= count; i++) lua_pushvalue(L, i);
  lua_call(L, count, 0);
  lua_settop(L, count);
}

// These read the table on top of the stack. The request keeps their strings alive.
static size_t count_of(lua_State *L, const char *key) { return clw_option_count(L, lua_gettop(L), key, 0); }

static const char *text_of(lua_State *L, const char *key, size_t *length) {
  lua_getfield(L, -1, key);
  const char *text = lua_tolstring(L, -1, length);
  lua_pop(L, 1);
  return text;
}

typedef void (*item_reader)(lua_State *L, void *item, const clw_simulation *simulation);

// With a zeroed item after the last.
static void *list_of(lua_State *L, const char *key, size_t item_size, item_reader read_item,
                     const clw_simulation *simulation, size_t *count) {
  lua_getfield(L, -1, key);
  *count = lua_rawlen(L, -1);
  char *items = clw_scratch(L, *count + 1, item_size);
  for (size_t i = 0; i < *count; i++) {
    lua_rawgeti(L, -1, (lua_Integer)i + 1);
    read_item(L, items + i * item_size, simulation);
    lua_pop(L, 1);
  }
  lua_pop(L, 1);
  return items;
}

static void read_setting(lua_State *L, void *item, const clw_simulation *simulation) {
  (void)simulation;
  *(const char **)item = lua_tostring(L, -1);
}

static void read_source(lua_State *L, void *item, const clw_simulation *simulation) {
  (void)simulation;
  *(clw_simulated_source *)item = (clw_simulated_source){text_of(L, "text", NULL), text_of(L, "options", NULL)};
}

static void read_memory(lua_State *L, void *item, const clw_simulation *simulation) {
  (void)simulation;
  clw_simulated_memory *memory = item;
  memory->size = count_of(L, "size");
  if (!clw_push_option(L, lua_gettop(L), "layout")) return;
  memory->format = (cl_image_format){(cl_uint)count_of(L, "order"), (cl_uint)count_of(L, "channel")};
  memory->layout = (cl_image_desc){.image_type = (cl_uint)count_of(L, "type"),
                                   .image_width = count_of(L, "width"),
                                   .image_height = count_of(L, "height"),
                                   .image_depth = count_of(L, "depth"),
                                   .image_array_size = count_of(L, "layers")};
  lua_pop(L, 1);
}

static void read_argument(lua_State *L, void *item, const clw_simulation *simulation) {
  static const char *const kinds[] = {"value", "local", "memory", "image", "sampler", "null", NULL};
  clw_simulated_argument *argument = item;
  argument->kind = (clw_simulated_kind)clw_option_choice(L, lua_gettop(L), "kind", kinds, CLW_SIMULATED_NULL);
  argument->bytes = text_of(L, "bytes", &argument->size);
  if (!argument->bytes) argument->size = count_of(L, "size");
  size_t number = count_of(L, "memory");
  if (number && number <= simulation->memory_count) argument->memory = &simulation->memories[number - 1];
  argument->offset = count_of(L, "offset");
  argument->normalized = clw_option_flag(L, lua_gettop(L), "normalized", false);
  argument->addressing = (cl_uint)count_of(L, "addressing");
  argument->filter = (cl_uint)count_of(L, "filter");
}

static size_t read_sizes(lua_State *L, const char *key, size_t *sizes) {
  lua_getfield(L, -1, key);
  size_t rank = clw_min(lua_rawlen(L, -1), 3);
  for (size_t i = 0; i < rank; i++) {
    lua_rawgeti(L, -1, (lua_Integer)i + 1);
    sizes[i] = (size_t)lua_tointeger(L, -1);
    lua_pop(L, 1);
  }
  lua_pop(L, 1);
  return rank;
}

static void read_simulation(lua_State *L, clw_simulation *wanted) {
  size_t setting_count = 0;
  wanted->get_platforms = load_oclgrind(L);
  wanted->settings = (const char **)list_of(L, "settings", sizeof(char *), read_setting, wanted, &setting_count);
  wanted->milliseconds = count_of(L, "milliseconds");
  wanted->sources = list_of(L, "sources", sizeof *wanted->sources, read_source, wanted, &wanted->source_count);
  wanted->link_options = text_of(L, "link_options", NULL);
  wanted->kernel = text_of(L, "kernel", NULL);
  wanted->rank = read_sizes(L, "items", wanted->items);
  read_sizes(L, "group", wanted->group);
  read_sizes(L, "offset", wanted->offset);
  wanted->memories = list_of(L, "memories", sizeof *wanted->memories, read_memory, wanted, &wanted->memory_count);
  wanted->arguments =
      list_of(L, "arguments", sizeof *wanted->arguments, read_argument, wanted, &wanted->argument_count);
}

typedef struct running_fork {
  clw_counted counted;
  pid_t id;
  FILE *channel;
} running_fork;

// Returns the signal that ended it, or 0.
static int stop(running_fork *running) {
  int status = 0;
  if (running->id > 0) {
    kill(running->id, SIGKILL);
    while (waitpid(running->id, &status, 0) < 0 && errno == EINTR) {
    }
  }
  if (running->channel) fclose(running->channel);
  running->id = 0;
  running->channel = NULL;
  return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

static void destroy(clw_counted *counted) { stop((running_fork *)counted); }

// False, with errno, if the system refuses.
static bool start(running_fork *running, const clw_simulation *wanted) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return false;
  running->channel = fdopen(ends[0], "r");
  running->id = running->channel ? fork() : -1;
  if (running->id == 0) clw_simulate(wanted, ends[1]);
  int reason = errno;
  if (!running->channel) close(ends[0]);
  close(ends[1]);
  errno = reason;
  return running->id > 0;
}

static void answer(const running_fork *running, const char *bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    ssize_t sent = send(fileno(running->channel), bytes + done, size - done, MSG_NOSIGNAL);
    if (sent < 0) return;
    done += (size_t)sent;
  }
}

// Without its end. False when there are no more.
static bool push_line(lua_State *L, FILE *channel) {
  luaL_Buffer line;
  luaL_buffinit(L, &line);
  int character = 0;
  while ((character = getc(channel)) != EOF && character != '\n') luaL_addchar(&line, (char)character);
  luaL_pushresult(&line);
  return character != EOF;
}

// (request, listener). The listener gets each line, and returns bytes to send, or true to stop the simulation.
// Returns how it ended: "stopped", "time", or what the system says.
static int private_simulate(lua_State *L) {
  static const clw_lifetime lifetime = {.destroy = destroy};
  enum { REQUEST = 1, LISTENER };
  luaL_checktype(L, REQUEST, LUA_TTABLE);
  lua_settop(L, LISTENER);
  lua_pushvalue(L, REQUEST);
  clw_simulation wanted = {0};
  read_simulation(L, &wanted);
  running_fork *running = clw_new(L, &lifetime, sizeof *running, NULL);
  if (!start(running, &wanted)) {
    lua_pushstring(L, strerror(errno));
    return 1;
  }
  for (bool stopped = false; !stopped;) {
    lua_settop(L, LISTENER);
    lua_pushvalue(L, LISTENER);
    if (!push_line(L, running->channel)) {
      if (ferror(running->channel) && errno == EINTR) {
        clearerr(running->channel); // On Ctrl-C, the call of the listener raises.
      } else {
        int number = stop(running);
        lua_pushstring(L, number == SIGPROF || number == SIGALRM ? "time" : number ? strsignal(number) : "it gave up");
        return 1;
      }
    }
    lua_call(L, 1, 1);
    size_t size = 0;
    const char *bytes = lua_tolstring(L, -1, &size);
    if (bytes) answer(running, bytes, size);
    stopped = !bytes && lua_toboolean(L, -1);
  }
  lua_pushliteral(L, "stopped");
  return 1;
}

static int private_load_oclgrind(lua_State *L) {
  load_oclgrind(L);
  return 0;
}

void clw_open_sanitizer(lua_State *L) {
  static const clw_sanitizer_operations operations = {is_wanted, try_launch};
  static const luaL_Reg private_functions[] = {
      {"simulate", private_simulate}, {"load_oclgrind", private_load_oclgrind}, {NULL, NULL}};
  clw_supply_operations(L, &clw_sanitizer_operations_key, &operations);
  clw_add_private(L, private_functions);
  clw_push_private_table(L, "sanitizer");
  lua_pop(L, 1);
}
