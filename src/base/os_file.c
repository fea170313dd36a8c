#define _GNU_SOURCE          // NOLINT: the C library's own switch
#define _FILE_OFFSET_BITS 64 // NOLINT: likewise
#include "base/os_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/os.h"
#include "base/sizes.h"

_Static_assert(CLW_PATH_SIZE >= PATH_MAX, "realpath writes up to PATH_MAX bytes");

#ifndef MADV_POPULATE_WRITE // Since Linux 5.14.
#define MADV_POPULATE_READ 22
#define MADV_POPULATE_WRITE 23
#endif
#ifndef MADV_COLLAPSE // Since Linux 6.1.
#define MADV_COLLAPSE 25
#endif

enum { NAME_ATTEMPTS = 1000, MOST_LINKS = 40 };

static const char *reason(int error) {
  return error ? strerror(error) : NULL; // NOLINT(concurrency-mt-unsafe): known errors have constant texts
}

const char *clw_os_file_info(const char *path, clw_file_info *info) {
  struct stat status;
  if (stat(path, &status) != 0) return reason(errno);
  info->kind = S_ISREG(status.st_mode) ? "file" : S_ISDIR(status.st_mode) ? "folder" : "other";
  info->size = (uint64_t)status.st_size;
  if (!realpath(path, info->real_path)) snprintf(info->real_path, sizeof info->real_path, "%s", path);
  return NULL;
}

void clw_os_follow_links(const char *path, char target[CLW_PATH_SIZE]) {
  snprintf(target, CLW_PATH_SIZE, "%s", path);
  struct stat status;
  if (stat(path, &status) != 0 && errno != ENOENT) return; // A loop, or a link that the system forbids to follow.
  for (int count = 0; count < MOST_LINKS; count++) {
    char link[CLW_PATH_SIZE];
    ssize_t length = readlink(target, link, sizeof link);
    if (length <= 0) return;
    const char *slash = strrchr(target, '/');
    size_t kept = link[0] != '/' && slash ? (size_t)(slash - target) + 1 : 0;
    if (kept + (size_t)length >= CLW_PATH_SIZE) return;
    memcpy(target + kept, link, (size_t)length);
    target[kept + (size_t)length] = '\0';
  }
}

const char *clw_os_file_id(FILE *file, clw_file_id *id) {
  struct stat status;
  if (fstat(fileno(file), &status) != 0) return reason(errno);
  *id = (clw_file_id){status.st_dev, status.st_ino};
  return NULL;
}

static int open_unused_name(const char *target, char path[CLW_PATH_SIZE], mode_t mode) {
  const char *slash = strrchr(target, '/');
  int folder_length = slash ? (int)(slash - target) + 1 : 0;
  for (int attempt = 0; attempt < NAME_ATTEMPTS; attempt++) {
    unsigned long long stamp = (unsigned long long)(clw_os_now() * 1e9); // So that no name is used twice.
    int length = snprintf(path, CLW_PATH_SIZE, "%.*s.clw-%ld-%llx.tmp", folder_length, target, (long)getpid(), stamp);
    if (length < 0 || length >= CLW_PATH_SIZE) {
      errno = ENAMETOOLONG;
      break;
    }
    int descriptor = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (descriptor >= 0 || errno != EEXIST) return descriptor;
  }
  return -1;
}

const char *clw_os_create_beside(const char *target, char path[CLW_PATH_SIZE], FILE **file) {
  struct stat old;
  bool exists = stat(target, &old) == 0;
  if (!exists && errno != ENOENT) return reason(errno);
  // Renaming would succeed over a write-protected file, which is not what its owner meant.
  if (exists && faccessat(AT_FDCWD, target, W_OK, AT_EACCESS) != 0) return reason(errno);

  int descriptor = open_unused_name(target, path, exists ? 0600 : 0666);
  if (descriptor < 0) return reason(errno);
  if (exists) {
    // Not every user may give a file away, and not every file system has permissions.
    (void)!fchown(descriptor, old.st_uid, old.st_gid);
    (void)fchmod(descriptor, old.st_mode & 0777);
  }
  *file = fdopen(descriptor, "r+b");
  if (*file) return NULL;
  int error = errno;
  close(descriptor);
  unlink(path);
  return reason(error);
}

bool clw_os_is_in_memory(FILE *file) {
  struct statfs system;
  return fstatfs(fileno(file), &system) == 0 && system.f_type == TMPFS_MAGIC;
}

const char *clw_os_grow(FILE *file, uint64_t size) {
  // Passing the process's limit raises a signal, and a hopeless request would fill the disk before it failed.
  struct rlimit limit;
  struct statvfs disk;
  if (size > INT64_MAX || (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur)) return reason(EFBIG);
  if (fstatvfs(fileno(file), &disk) == 0 && disk.f_blocks && disk.f_frsize && size / disk.f_frsize > disk.f_bfree) {
    return reason(ENOSPC);
  }
  return ftruncate(fileno(file), (off_t)size) == 0 ? NULL : reason(errno);
}

const char *clw_os_reserve(FILE *file, uint64_t offset, uint64_t size) {
  int error = size ? EINTR : 0;
  while (error == EINTR) error = posix_fallocate(fileno(file), (off_t)offset, (off_t)size);
  return error == EOPNOTSUPP || error == EINVAL ? NULL : reason(error);
}

const char *clw_os_read_at(FILE *file, uint64_t offset, void *data, size_t size) {
  for (size_t done = 0; done < size;) {
    ssize_t count = pread(fileno(file), (char *)data + done, size - done, (off_t)(offset + done));
    if (count == 0) return "it has become shorter";
    if (count < 0 && errno != EINTR) return reason(errno);
    if (count > 0) done += (size_t)count;
  }
  return NULL;
}

const char *clw_os_write_at(FILE *file, uint64_t offset, const void *data, size_t size) {
  for (size_t done = 0; done < size;) {
    ssize_t count = pwrite(fileno(file), (const char *)data + done, size - done, (off_t)(offset + done));
    if (count == 0) return reason(ENOSPC);
    if (count < 0 && errno != EINTR) return reason(errno);
    if (count > 0) done += (size_t)count;
  }
  return NULL;
}

const char *clw_os_sync(FILE *file) {
  if (fflush(file) != 0) return reason(errno);
  return fsync(fileno(file)) == 0 || errno == EINVAL ? NULL : reason(errno);
}

bool clw_os_hold_size_signal(bool held) {
  sigset_t only, before;
  sigemptyset(&only);
  sigaddset(&only, SIGXFSZ);
  if (!held) sigtimedwait(&only, NULL, &(struct timespec){0});
  pthread_sigmask(held ? SIG_BLOCK : SIG_UNBLOCK, &only, &before);
  return sigismember(&before, SIGXFSZ) != held;
}

void clw_os_start_sync(FILE *file, uint64_t offset, size_t size) {
  sync_file_range(fileno(file), (off_t)offset, (off_t)size, SYNC_FILE_RANGE_WRITE);
}

void clw_os_close_with_ending(FILE *file, uint64_t size, const char *ending) {
  __fpurge(file);
  if (ftruncate(fileno(file), (off_t)(size + strlen(ending))) == 0) clw_os_write_at(file, size, ending, strlen(ending));
  fclose(file);
}

// Free addresses that start at a huge page. It is only a hint, so no harm is done if another thread takes them.
static void *aligned_place(size_t size) {
  if (size < CLW_HUGE_PAGE) return NULL;
  char *room = mmap(NULL, size + CLW_HUGE_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (room == MAP_FAILED) return NULL;
  munmap(room, size + CLW_HUGE_PAGE);
  return room + -(uintptr_t)room % CLW_HUGE_PAGE;
}

const char *clw_os_map(FILE *file, size_t size, bool writable, void **pages) {
  void *start =
      mmap(aligned_place(size), size, writable ? PROT_READ | PROT_WRITE : PROT_READ, MAP_SHARED, fileno(file), 0);
  if (start == MAP_FAILED) return reason(errno);
  *pages = start;
  return NULL;
}

void clw_os_unmap(void *pages, size_t size) { munmap(pages, size); }

static bool advise(void *data, size_t size, int advice) {
  size_t before = (uintptr_t)data % clw_os_page_size();
  return !size || madvise((char *)data - before, before + size, advice) == 0;
}

void clw_os_expect_bulk(void *pages, size_t size) { advise(pages, size, MADV_HUGEPAGE); }

void clw_os_make_huge(void *data, size_t size) { advise(data, size, MADV_COLLAPSE); }

bool clw_os_prefault_reads(void *data, size_t size) { return advise(data, size, MADV_POPULATE_READ); }

bool clw_os_prefault_writes(void *data, size_t size) { return advise(data, size, MADV_POPULATE_WRITE); }

void clw_os_evict(void *data, size_t size) { advise(data, size, MADV_DONTNEED); }
