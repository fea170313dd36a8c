// The interpreter's handler serves for one press, and only in the main thread. This one stays, and hooks the running
// coroutines too. A press raises once, so that clean-up can run. Code that catches the error and is still running after
// a moment, or after another press, raises at every instruction, which no pcall outlasts.
#define _POSIX_C_SOURCE 200809L // NOLINT: the C library's own switch
#include "runtime/interrupt.h"

#include <signal.h>
#include <stdatomic.h>
#include <string.h>

#include "base/module.h"
#include "base/os.h"

#define GRACE_SECONDS 0.5
#define MOST_THREADS 256 // Lua nests no more than 200 resumes.

static const char threads_key = 0;

static const clw_state *_Atomic catcher;
static atomic_bool unheard;
// The main thread, and then those that each has resumed last. Empty unless a call may be interrupted.
static lua_State *_Atomic threads[MOST_THREADS];
static atomic_int thread_count;
static double grace_end; // 0 until a press is heard.

static bool runs_library_code(lua_State *L) {
  const char *root = catcher->library_root;
  lua_Debug frame;
  for (int level = 0; lua_getstack(L, level, &frame); level++) {
    lua_getinfo(L, "S", &frame);
    if (frame.what[0] != 'C') return strncmp(frame.source, root, strlen(root)) == 0;
  }
  return false;
}

bool clw_catches_interrupts(const clw_state *state) { return state == catcher; }

bool clw_take_interrupt(lua_State *L) {
  if (thread_count == 0) return false;
  if (!atomic_exchange(&unheard, false)) return grace_end > 0 && clw_os_now() >= grace_end && !runs_library_code(L);
  grace_end = clw_os_now() + (grace_end > 0 ? 0 : GRACE_SECONDS);
  return true;
}

static void on_instruction(lua_State *L, lua_Debug *event) {
  (void)event;
  if (thread_count == 0 || (!unheard && grace_end == 0)) {
    lua_sethook(L, NULL, 0, 0);
    return;
  }
  // clw puts what must not be cut short into a coroutine.
  if ((L != threads[0] && runs_library_code(L)) || !clw_take_interrupt(L)) return;
  lua_pushliteral(L, "interrupted!");
  lua_error(L);
}

static void hook(lua_State *thread) { lua_sethook(thread, on_instruction, LUA_MASKCOUNT, 1); }

static void on_signal(int number) {
  (void)number;
  unheard = true;
  for (int i = 0; i < thread_count; i++) hook(threads[i]);
}

void clw_hold_interrupts(bool held) {
  sigset_t only_sigint;
  sigemptyset(&only_sigint);
  sigaddset(&only_sigint, SIGINT);
  sigaction(SIGINT, &(struct sigaction){.sa_handler = on_signal}, NULL);
  pthread_sigmask(held ? SIG_BLOCK : SIG_UNBLOCK, &only_sigint, NULL);
}

// The registry keeps the thread alive for as long as the handler may hook it.
static void note_resume(lua_State *L, int index) {
  lua_State *thread = lua_tothread(L, index);
  int place = thread_count;
  while (place > 0 && threads[place - 1] != L) place--;
  if (!thread || place == 0 || place == MOST_THREADS) return;
  thread_count = place;
  lua_rawgetp(L, LUA_REGISTRYINDEX, &threads_key);
  lua_pushvalue(L, index);
  lua_rawseti(L, -2, place);
  lua_pop(L, 1);
  threads[place] = thread;
  thread_count = place + 1;
  if (unheard || grace_end > 0) hook(thread);
}

// These stand in for the functions of `coroutine`. They call the originals in their own frame, so messages are the
// same.
static int resume_or_close(lua_State *L) {
  note_resume(L, 1);
  return lua_tocfunction(L, lua_upvalueindex(1))(L);
}

// Like the function that it stands in for, it has the coroutine as its first upvalue.
static int call_wrapped(lua_State *L) {
  note_resume(L, lua_upvalueindex(1));
  return lua_tocfunction(L, lua_upvalueindex(2))(L);
}

static int wrap(lua_State *L) {
  lua_tocfunction(L, lua_upvalueindex(1))(L);
  lua_getupvalue(L, -1, 1);
  lua_insert(L, -2);
  lua_pushcclosure(L, call_wrapped, 2);
  return 1;
}

static int interruptible_xpcall(lua_State *L) {
  luaL_checktype(L, 2, LUA_TFUNCTION);
  lua_settop(L, 2);
  lua_insert(L, 1);
  lua_newtable(L);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &threads_key);
  clw_hold_interrupts(false);
  unheard = false; // A press from before the call is not meant for it.
  grace_end = 0;
  threads[0] = L;
  thread_count = 1;
  int status = lua_pcall(L, 0, LUA_MULTRET, 1);
  thread_count = 0;
  clw_hold_interrupts(true);
  lua_pushboolean(L, status == LUA_OK);
  lua_replace(L, 1);
  return lua_gettop(L);
}

static int private_catch_interrupts(lua_State *L) {
  static const luaL_Reg stand_ins[] = {
      {"resume", resume_or_close}, {"close", resume_or_close}, {"wrap", wrap}, {NULL, NULL}};
  catcher = clw_state_of(L);
  clw_hold_interrupts(true);
  lua_getglobal(L, "coroutine");
  for (const luaL_Reg *stand_in = stand_ins; stand_in->name; stand_in++) {
    lua_getfield(L, -1, stand_in->name);
    bool is_luas_own = lua_iscfunction(L, -1);
    if (is_luas_own) lua_pushcclosure(L, stand_in->func, 1);
    lua_setfield(L, -2, stand_in->name);
  }
  lua_pushcfunction(L, interruptible_xpcall);
  return 1;
}

void clw_open_interrupts(lua_State *L) {
  static const luaL_Reg private_functions[] = {{"catch_interrupts", private_catch_interrupts}, {NULL, NULL}};
  clw_add_private(L, private_functions);
}
