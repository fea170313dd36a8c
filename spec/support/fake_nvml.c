// Stands in for NVIDIA's management library: one card, with 3 MiB free, whose rest this process and its parent hold.
#include <string.h>
#include <unistd.h>

enum { SUCCESS, NOT_FOUND = 6 };

typedef struct {
  unsigned pid;
  unsigned long long size;
  unsigned gpu_instance, compute_instance;
} Process;

static int card;

int nvmlInit_v2(void);
int nvmlInit_v2(void) { return SUCCESS; }

int nvmlDeviceGetHandleByUUID(const char *uuid, void **found);
int nvmlDeviceGetHandleByUUID(const char *uuid, void **found) {
  *found = &card;
  return strcmp(uuid, "GPU-30313233-3435-3637-3839-616263646566") == 0 ? SUCCESS : NOT_FOUND;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char *address, void **found);
int nvmlDeviceGetHandleByPciBusId_v2(const char *address, void **found) {
  *found = &card;
  return strcmp(address, "00000000:c1:02.0") == 0 ? SUCCESS : NOT_FOUND;
}

int nvmlDeviceGetMemoryInfo(void *which, unsigned long long memory[3]);
int nvmlDeviceGetMemoryInfo(void *which, unsigned long long memory[3]) {
  memory[1] = 3 << 20;
  return which == &card ? SUCCESS : NOT_FOUND;
}

int nvmlDeviceGetComputeRunningProcesses_v3(void *which, unsigned *count, Process *processes);
int nvmlDeviceGetComputeRunningProcesses_v3(void *which, unsigned *count, Process *processes) {
  processes[0] = (Process){.pid = (unsigned)getpid(), .size = 1 << 20};
  processes[1] = (Process){.pid = (unsigned)getppid(), .size = 7ULL << 30};
  *count = 2;
  return which == &card ? SUCCESS : NOT_FOUND;
}
