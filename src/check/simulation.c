#define _GNU_SOURCE // NOLINT: the C library's own switch
#include "check/simulation.h"

#include <CL/cl_icd.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

enum { CHANNEL = STDERR_FILENO, PIECE_SIZE = 256 * 1024, MOST_WALL_SECONDS = 120 };

extern char **environ; // NOLINT(readability-redundant-declaration): not every C library declares it

// Only the fork sets these.
static const clw_simulation *simulation;
static const cl_icd_dispatch *cl;

static void quit(void) { _exit(0); }

static void check(cl_int status, const char *call) {
  if (status == CL_SUCCESS) return;
  dprintf(CHANNEL, "\n@failed %s %d\n", call, status);
  quit();
}

// The piece is filled elsewhere and then moved into place, so that no other worker sees it before it is whole.
static void fetch(size_t number, size_t offset) {
  const clw_simulated_memory *memory = &simulation->memories[number];
  size_t size = memory->size - offset < PIECE_SIZE ? memory->size - offset : PIECE_SIZE;
  char line[80], *piece = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  int length = snprintf(line, sizeof line, "\n@need %zu %zu %zu\n", number + 1, offset, size);
  if (piece == MAP_FAILED || write(CHANNEL, line, (size_t)length) != length) quit();
  for (size_t done = 0; done < size;) {
    ssize_t got = read(CHANNEL, piece + done, size - done);
    if (got <= 0) quit();
    done += (size_t)got;
  }
  if (mremap(piece, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, memory->bytes + offset) == MAP_FAILED) quit();
}

static void on_fault(int number, siginfo_t *info, void *unused) {
  static atomic_flag fetching = ATOMIC_FLAG_INIT;
  (void)unused;
  for (size_t i = 0; i < simulation->memory_count; i++) {
    size_t offset = (uintptr_t)info->si_addr - (uintptr_t)simulation->memories[i].bytes;
    if (offset >= simulation->memories[i].size) continue;
    while (atomic_flag_test_and_set(&fetching)) sched_yield();
    bool *fetched = &simulation->memories[i].fetched[offset / PIECE_SIZE];
    if (!*fetched) fetch(i, offset - offset % PIECE_SIZE);
    *fetched = true;
    atomic_flag_clear(&fetching);
    return;
  }
  signal(number, SIG_DFL);
}

// Leaves behind the script's files, signal handlers, exit handlers and settings for Oclgrind.
static void detach(int socket) {
  dup2(socket, CHANNEL);
  dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
  for (int file = CHANNEL + 1; file < 1024 || file <= socket; file++) close(file);
  for (int number = 1; number < NSIG; number++) signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, NULL);
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  atexit(quit);
  alarm(MOST_WALL_SECONDS);
  environ = (char **)(void *)simulation->settings;
}

static void create_memory(cl_context context, cl_command_queue queue, clw_simulated_memory *memory) {
  void *bytes = mmap(NULL, memory->size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  memory->fetched = calloc(memory->size / PIECE_SIZE + 1, sizeof(bool));
  check(bytes == MAP_FAILED || !memory->fetched ? CL_OUT_OF_HOST_MEMORY : CL_SUCCESS, "mmap");
  memory->bytes = bytes;
  cl_int status = CL_SUCCESS;
  cl_mem_object_type type = memory->layout.image_type;
  if (type && type != CL_MEM_OBJECT_IMAGE1D_BUFFER) {
    memory->handle = cl->clCreateImage(context, CL_MEM_USE_HOST_PTR, &memory->format, &memory->layout, bytes, &status);
  } else {
    memory->handle = cl->clCreateBuffer(context, CL_MEM_USE_HOST_PTR, memory->size, bytes, &status);
  }
  check(status, type ? "clCreateImage" : "clCreateBuffer");
  // A map for writing makes Oclgrind take the bytes for initialized, and touches none.
  void *map =
      cl->clEnqueueMapBuffer(queue, memory->handle, CL_TRUE, CL_MAP_WRITE, 0, memory->size, 0, NULL, NULL, &status);
  check(status, "clEnqueueMapBuffer");
  check(cl->clEnqueueUnmapMemObject(queue, memory->handle, map, 0, NULL, NULL), "clEnqueueUnmapMemObject");
  if (type != CL_MEM_OBJECT_IMAGE1D_BUFFER) return;
  memory->layout.buffer = memory->handle;
  memory->handle = cl->clCreateImage(context, 0, &memory->format, &memory->layout, NULL, &status);
  check(status, "clCreateImage");
}

static void check_build(cl_int status, cl_program program, cl_device_id device) {
  if (status == CL_SUCCESS) return;
  size_t size = 0;
  if (program) cl->clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
  char *log = calloc(size + 1, 1);
  if (program && log) cl->clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, size, log, NULL);
  dprintf(CHANNEL, "\n@failed clBuildProgram %d\n%s\n", status, log ? log : "");
  quit();
}

static cl_program build(cl_context context, cl_device_id device) {
  cl_program *programs = calloc(simulation->source_count, sizeof(cl_program));
  check(programs ? CL_SUCCESS : CL_OUT_OF_HOST_MEMORY, "calloc");
  cl_int status = CL_SUCCESS;
  for (size_t i = 0; i < simulation->source_count; i++) {
    clw_simulated_source source = simulation->sources[i];
    programs[i] = cl->clCreateProgramWithSource(context, 1, &source.text, NULL, &status);
    check(status, "clCreateProgramWithSource");
    status = simulation->link_options
                 ? cl->clCompileProgram(programs[i], 1, &device, source.options, 0, NULL, NULL, NULL, NULL)
                 : cl->clBuildProgram(programs[i], 1, &device, source.options, NULL, NULL);
    check_build(status, programs[i], device);
  }
  cl_program program = programs[0];
  if (simulation->link_options) {
    program = cl->clLinkProgram(context, 1, &device, simulation->link_options, (cl_uint)simulation->source_count,
                                programs, NULL, NULL, &status);
    check_build(status, program, device);
  }
  free((void *)programs);
  return program;
}

static void set_argument(cl_context context, cl_kernel kernel, cl_uint position) {
  const clw_simulated_argument *argument = &simulation->arguments[position];
  cl_int status = CL_SUCCESS;
  void *handle = argument->memory ? argument->memory->handle : NULL;
  if (argument->kind == CLW_SIMULATED_SAMPLER) {
    handle = cl->clCreateSampler(context, argument->normalized, argument->addressing, argument->filter, &status);
    check(status, "clCreateSampler");
  } else if (argument->memory && argument->offset) {
    cl_buffer_region region = {argument->offset, argument->memory->size - argument->offset};
    handle = cl->clCreateSubBuffer(handle, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &status);
    check(status, "clCreateSubBuffer");
  }
  bool is_handle = argument->kind > CLW_SIMULATED_LOCAL;
  check(cl->clSetKernelArg(kernel, position, is_handle ? sizeof handle : argument->size,
                           is_handle ? (const void *)&handle : argument->bytes),
        "clSetKernelArg");
}

static void launch(cl_command_queue queue, cl_kernel kernel) {
  // After the build, in which LLVM may set handlers of its own.
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, NULL);
  struct timeval limit = {(time_t)(simulation->milliseconds / 1000),
                          (suseconds_t)(simulation->milliseconds % 1000 * 1000)};
  setitimer(ITIMER_PROF, &(struct itimerval){.it_value = limit}, NULL);
  check(cl->clEnqueueNDRangeKernel(queue, kernel, (cl_uint)simulation->rank, simulation->offset, simulation->items,
                                   simulation->group, 0, NULL, NULL),
        "clEnqueueNDRangeKernel");
  check(cl->clFinish(queue), "clFinish");
}

void clw_simulate(const clw_simulation *wanted, int socket) {
  simulation = wanted;
  detach(socket);
  cl_platform_id platform = NULL;
  check(simulation->get_platforms(1, &platform, NULL), "clIcdGetPlatformIDsKHR");
  cl = *(const cl_icd_dispatch **)(void *)platform; // The loader does not know this platform.
  cl_device_id device = NULL;
  check(cl->clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL), "clGetDeviceIDs");
  cl_int status = CL_SUCCESS;
  cl_context context = cl->clCreateContext(NULL, 1, &device, NULL, NULL, &status);
  check(status, "clCreateContext");
  cl_command_queue queue = cl->clCreateCommandQueue(context, device, 0, &status);
  check(status, "clCreateCommandQueue");
  // Before the build, which takes numbers for the program's constants.
  for (size_t i = 0; i < simulation->memory_count; i++) create_memory(context, queue, &simulation->memories[i]);
  cl_kernel kernel = cl->clCreateKernel(build(context, device), simulation->kernel, &status);
  check(status, "clCreateKernel");
  cl_ulong local_size = 0;
  check(cl->clGetKernelWorkGroupInfo(kernel, device, CL_KERNEL_LOCAL_MEM_SIZE, sizeof local_size, &local_size, NULL),
        "clGetKernelWorkGroupInfo");
  for (cl_uint i = 0; i < simulation->argument_count; i++) set_argument(context, kernel, i);
  dprintf(CHANNEL, "\n@running %zu\n", (size_t)local_size);
  launch(queue, kernel);
  dprintf(CHANNEL, "\n@done\n");
  _exit(0);
}
