// The handler uses only atomics and plain system calls: it puts its question in the one slot, and sleeps until the
// judge's thread has answered.
//
// Others install handlers too, at any time, and keep the one that they found in order to call it or to put it back. So
// clw has several entry points, each with its own memory of the handler that it displaced. A signal that is passed on
// then goes down the chain once, even where clw is in it twice. An entry that others still refer to after the last
// release only passes on.
#define _GNU_SOURCE // NOLINT: the C library's own switch
#include "check/trap.h"

#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/os.h"
#include "base/sizes.h"

enum { FREE, TAKEN, ASKED, RESUME, PASS_ON, CLOSED };
// The judge may need a lock that the stopped thread holds. Naps are counted, since a process can be suspended.
enum { NAP_NANOSECONDS = 100000000, MOST_NAPS = 100 };
enum { ENTRY_COUNT = 8 };

static const int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGTRAP, SIGABRT};
static const char *const signal_names[] = {"SEGV", "BUS", "ILL", "TRAP", "ABRT"};

static atomic_int slot = CLOSED;
static clw_trap question;
static atomic_uint owner; // The child of a fork has no judge.

// Written under CLW_LOCK_TRAPS, and each before its entry is first installed.
static struct sigaction displaced[CLW_COUNT(signals)][ENTRY_COUNT];
static size_t entries_used[CLW_COUNT(signals)];
static size_t holds;
static clw_thread *judge_thread;
static clw_trap_judge judge;

#ifdef __x86_64__
enum { KNOWN_PROCESSOR = true, WRITE_FAULT = 2 };

static void read_registers(clw_trap *trap, const ucontext_t *registers) {
  trap->stack_pointer = (uintptr_t)registers->uc_mcontext.gregs[REG_RSP];
  trap->wrote = (registers->uc_mcontext.gregs[REG_ERR] & WRITE_FAULT) != 0;
}
#else
enum { KNOWN_PROCESSOR = false };

static void read_registers(clw_trap *trap, const ucontext_t *registers) {
  (void)trap;
  (void)registers;
}
#endif

static size_t place_of(int number) {
  size_t i = 0;
  while (i + 1 < CLW_COUNT(signals) && signals[i] != number) i++;
  return i;
}

const char *clw_trap_name(const clw_trap *trap) { return signal_names[place_of(trap->signal)]; }

// False if the whole nap has passed.
static bool nap_while(int state) {
  return syscall(SYS_futex, &slot, FUTEX_WAIT_PRIVATE, state, &(struct timespec){.tv_nsec = NAP_NANOSECONDS}) == 0 ||
         errno != ETIMEDOUT;
}

static bool advance(int from, int to) {
  if (!atomic_compare_exchange_strong(&slot, &from, to)) return false;
  if (to != TAKEN) syscall(SYS_futex, &slot, FUTEX_WAKE_PRIVATE, INT32_MAX);
  return true;
}

static bool ask(const clw_trap *trap) {
  int naps = 0;
  while (!advance(FREE, TAKEN)) {
    int state = slot;
    if (state == CLOSED || (state != FREE && !nap_while(state) && ++naps > MOST_NAPS)) return false;
  }
  question = *trap;
  advance(TAKEN, ASKED);
  while (slot == ASKED) {
    if (!nap_while(ASKED) && ++naps > MOST_NAPS && advance(ASKED, FREE)) return false;
  }
  int answer = slot;
  advance(answer, FREE);
  return answer == RESUME;
}

static void answer_questions(void *unused) {
  (void)unused;
  for (int state; (state = slot) != CLOSED;) {
    if (state != ASKED) {
      syscall(SYS_futex, &slot, FUTEX_WAIT_PRIVATE, state, NULL);
      continue;
    }
    clw_trap trap = question;
    advance(ASKED, judge(&trap) ? RESUME : PASS_ON);
  }
}

// As the system would have delivered it.
static void pass_on(const struct sigaction *next, int number, siginfo_t *info, void *registers) {
  bool sent = info->si_code <= 0, has_function = next->sa_handler != SIG_DFL && next->sa_handler != SIG_IGN;
  if (sent && next->sa_handler == SIG_IGN) return;
  if (!has_function || ((unsigned)next->sa_flags & SA_RESETHAND))
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
  if (!has_function) {
    // A faulting instruction runs again, and so leaves a true core file.
    if (sent || number == SIGTRAP) raise(number);
    return;
  }
  sigset_t blocked = next->sa_mask;
  if (!(next->sa_flags & SA_NODEFER)) sigaddset(&blocked, number);
  pthread_sigmask(SIG_BLOCK, &blocked, NULL);
  if (next->sa_flags & SA_SIGINFO) {
    next->sa_sigaction(number, info, registers);
  } else {
    next->sa_handler(number);
  }
}

static void handle(size_t entry, int number, siginfo_t *info, void *registers) {
  int saved_errno = errno;
  bool resume = false;
  if (info && registers && (info->si_code > 0 || number == SIGABRT) && owner == (unsigned)getpid()) {
    clw_trap trap = {.signal = number, .thread = clw_os_thread_id()};
    if (number == SIGSEGV && info->si_code == SEGV_ACCERR) trap.address = (uintptr_t)info->si_addr;
    read_registers(&trap, registers);
    resume = ask(&trap);
  }
  errno = saved_errno;
  if (!resume) pass_on(&displaced[place_of(number)][entry], number, info ? info : &(siginfo_t){0}, registers);
}

#define ENTRIES(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7)
#define DEFINE_ENTRY(n)                                                                                                \
  static void entry_##n(int number, siginfo_t *info, void *registers) { handle(n, number, info, registers); }
#define NAME_ENTRY(n) entry_##n,

ENTRIES(DEFINE_ENTRY)
static void (*const entries[ENTRY_COUNT])(int, siginfo_t *, void *) = {ENTRIES(NAME_ENTRY)};

// The entry that is installed for a signal, or ENTRY_COUNT.
static size_t current_entry(int number, struct sigaction *current) {
  sigaction(number, NULL, current);
  size_t entry = 0;
  while (entry < ENTRY_COUNT && current->sa_sigaction != entries[entry]) entry++;
  return entry;
}

static void install(size_t i) {
  struct sigaction current;
  if (current_entry(signals[i], &current) < ENTRY_COUNT) return;
  size_t entry = 0;
  while (entry < entries_used[i] && displaced[i][entry].sa_handler != current.sa_handler) entry++;
  if (entry == ENTRY_COUNT) return;
  if (entry == entries_used[i]) displaced[i][entries_used[i]++] = current;
  struct sigaction own = {.sa_sigaction = entries[entry],
                          .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART};
  sigaction(signals[i], &own, NULL);
}

static void uninstall(size_t i) {
  struct sigaction current;
  size_t entry = current_entry(signals[i], &current);
  if (entry < ENTRY_COUNT) sigaction(signals[i], &displaced[i][entry], NULL);
}

void clw_renew_traps(void) {
  struct sigaction current;
  if (current_entry(SIGSEGV, &current) < ENTRY_COUNT) return;
  clw_os_lock(CLW_LOCK_TRAPS);
  for (size_t i = 0; i < CLW_COUNT(signals); i++) install(i);
  clw_os_unlock(CLW_LOCK_TRAPS);
}

static bool start_judge(clw_trap_judge given) {
  judge = given;
  owner = clw_os_process_id();
  slot = FREE;
  judge_thread = clw_thread_start(answer_questions, NULL);
  if (!judge_thread) slot = CLOSED;
  return judge_thread != NULL;
}

bool clw_hold_traps(clw_trap_judge given) {
  if (!KNOWN_PROCESSOR) return false;
  clw_os_lock(CLW_LOCK_TRAPS);
  bool held = holds > 0 || start_judge(given);
  holds += held;
  for (size_t i = 0; held && i < CLW_COUNT(signals); i++) install(i);
  clw_os_unlock(CLW_LOCK_TRAPS);
  return held;
}

void clw_release_traps(void) {
  clw_os_lock(CLW_LOCK_TRAPS);
  if (--holds == 0) {
    for (size_t i = 0; i < CLW_COUNT(signals); i++) uninstall(i);
    while (!advance(FREE, CLOSED)) nap_while(ASKED);
    if (owner == clw_os_process_id()) clw_thread_join(judge_thread);
  }
  clw_os_unlock(CLW_LOCK_TRAPS);
}
