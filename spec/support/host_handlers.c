// A Lua module that acts as a host with a use of its own for SIGSEGV, as a garbage collector has.
#define _GNU_SOURCE // NOLINT: the C library's own switch
#include <lauxlib.h>
#include <signal.h>
#include <sys/mman.h>

enum { PAGE = 4096 };

static _Alignas(PAGE) char page[PAGE];
static volatile sig_atomic_t handled, chained;
static struct sigaction displaced;

static void open_page(int number, siginfo_t *info, void *registers) {
  (void)registers;
  if (info->si_addr != page) signal(number, SIG_DFL);
  handled++;
  mprotect(page, PAGE, PROT_READ | PROT_WRITE); // NOLINT: a plain system call
}

static void chain(int number, siginfo_t *info, void *registers) {
  chained++;
  displaced.sa_sigaction(number, info, registers);
}

static int install(lua_State *L) {
  (void)L;
  return sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = open_page, .sa_flags = SA_SIGINFO}, NULL);
}

static int install_chaining(lua_State *L) {
  (void)L;
  return sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = chain, .sa_flags = SA_SIGINFO}, &displaced);
}

// Returns how often the host's handler ran.
static int fault(lua_State *L) {
  handled = 0;
  mprotect(page, PAGE, PROT_NONE);
  *(volatile char *)page = 1;
  lua_pushinteger(L, handled);
  return 1;
}

static int count_chained(lua_State *L) {
  lua_pushinteger(L, chained);
  return 1;
}

static int current(lua_State *L) {
  struct sigaction now;
  sigaction(SIGSEGV, NULL, &now);
  lua_pushlstring(L, (const char *)&now.sa_sigaction, sizeof now.sa_sigaction);
  return 1;
}

int luaopen_spec_support_host_handlers(lua_State *L);

int luaopen_spec_support_host_handlers(lua_State *L) {
  static const luaL_Reg functions[] = {{"install", install}, {"install_chaining", install_chaining},
                                       {"fault", fault},     {"chained", count_chained},
                                       {"current", current}, {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}
