-- The C program that kernel:capture writes.
return [[
/* One launch of an OpenCL kernel. In this folder:
 *
 *   cc launch.c -o launch -lOpenCL && ./launch [PART OF A DEVICE'S NAME]
 *
 * Each buffer starts as NAME.in. Those that the kernel may write are saved as NAME.out. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char captured_device[] = $DEVICE, captured_driver[] = $DRIVER;
static const char kernel_name[] = $KERNEL;
static const struct { const char *file, *options; } sources[] = {$SOURCES};
static const char *link_options = $LINK_OPTIONS;
static const size_t items[] = {$ITEMS}, group[] = {$GROUP}, offset[] = {$OFFSET};

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_kernel kernel;
static cl_uint next_argument;
static cl_int status;

static void check(cl_int result, const char *call) {
  if (result == CL_SUCCESS) return;
  fprintf(stderr, "%s failed with %d\n", call, result);
  exit(1);
}

static void check_file(int good, const char *name) {
  if (good) return;
  fprintf(stderr, "cannot read or write all of %s; run this program in its own folder\n", name);
  exit(1);
}

/* The first device whose name holds `wanted`, or NULL. */
static cl_device_id find_device(const char *wanted) {
  cl_platform_id platforms[16];
  cl_uint platform_count = 0;
  check(clGetPlatformIDs(16, platforms, &platform_count), "clGetPlatformIDs");
  for (cl_uint p = 0; p < platform_count && p < 16; p++) {
    cl_device_id devices[64];
    cl_uint count = 0;
    clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, 64, devices, &count);
    for (cl_uint d = 0; d < count && d < 64; d++) {
      char name[1024] = "", driver[1024] = "";
      clGetDeviceInfo(devices[d], CL_DEVICE_NAME, sizeof name, name, NULL);
      clGetDeviceInfo(devices[d], CL_DRIVER_VERSION, sizeof driver, driver, NULL);
      if (!strstr(name, wanted)) continue;
      printf("captured on %s, driver %s\nrunning on  %s, driver %s\n", captured_device, captured_driver, name, driver);
      fflush(stdout);
      return devices[d];
    }
  }
  return NULL;
}

static char *read_file(const char *name, size_t *size) {
  FILE *file = fopen(name, "rb");
  check_file(file && fseek(file, 0, SEEK_END) == 0, name);
  *size = (size_t)ftell(file);
  rewind(file);
  char *bytes = calloc(*size + 1, 1);
  check_file(bytes && fread(bytes, 1, *size, file) == *size, name);
  fclose(file);
  return bytes;
}

static void check_build(cl_int result, cl_program program) {
  static char log[1 << 16];
  if (result != CL_SUCCESS && program) {
    clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL);
    fprintf(stderr, "%s\n", log);
  }
  check(result, "the build");
}

static cl_program build(void) {
  enum { COUNT = sizeof sources / sizeof *sources };
  cl_program programs[COUNT];
  for (int i = 0; i < COUNT; i++) {
    size_t size;
    char *text = read_file(sources[i].file, &size);
    programs[i] = clCreateProgramWithSource(context, 1, (const char **)&text, &size, &status);
    check(status, "clCreateProgramWithSource");
    free(text);
    status = link_options ? clCompileProgram(programs[i], 1, &device, sources[i].options, 0, NULL, NULL, NULL, NULL)
                          : clBuildProgram(programs[i], 1, &device, sources[i].options, NULL, NULL);
    check_build(status, programs[i]);
  }
  if (!link_options) return programs[0];
  cl_program linked = clLinkProgram(context, 1, &device, link_options, COUNT, programs, NULL, NULL, &status);
  check_build(status, linked);
  return linked;
}

cl_mem load(const char *name, size_t size) {
  size_t found;
  char *bytes = read_file(name, &found);
  check_file(found == size, name);
  cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, size ? size : 1, bytes, &status);
  check(status, "clCreateBuffer");
  free(bytes);
  return buffer;
}

void save(cl_mem buffer, const char *name, size_t size) {
  char *bytes = malloc(size + 1);
  FILE *file = fopen(name, "wb");
  check_file(bytes && file, name);
  if (size) check(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, size, bytes, 0, NULL, NULL), "clEnqueueReadBuffer");
  check_file(fwrite(bytes, 1, size, file) == size && fclose(file) == 0, name);
  free(bytes);
  printf("wrote %s\n", name);
}

cl_mem part_of(cl_mem buffer, size_t origin, size_t size) {
  cl_buffer_region region = {origin, size};
  cl_mem part = clCreateSubBuffer(buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &status);
  check(status, "clCreateSubBuffer");
  return part;
}

/* Without `bytes`, it is local memory. */
void set_bytes(size_t size, const void *bytes) {
  check(clSetKernelArg(kernel, next_argument++, size, bytes), "clSetKernelArg");
}

void set_buffer(cl_mem buffer) { set_bytes(sizeof buffer, &buffer); }

int main(int argc, char **argv) {
  device = find_device(argc > 1 ? argv[1] : captured_device);
  if (!device && argc == 1) device = find_device("");
  check(device ? CL_SUCCESS : CL_DEVICE_NOT_FOUND, "the search for the device");
  context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
  check(status, "clCreateContext");
  queue = clCreateCommandQueue(context, device, 0, &status);
  check(status, "clCreateCommandQueue");
  kernel = clCreateKernel(build(), kernel_name, &status);
  check(status, "clCreateKernel");

  cl_mem buffers[$BUFFER_COUNT];
$LOADS
$ARGUMENTS
  check(clEnqueueNDRangeKernel(queue, kernel, $RANK, offset, items, group, 0, NULL, NULL), "clEnqueueNDRangeKernel");
  check(clFinish(queue), "clFinish");

$SAVES  return 0;
}
]]
