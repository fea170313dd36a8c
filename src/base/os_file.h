// The operating system's files. A function that returns a string gives NULL for success, or else the reason.
#ifndef CLW_OS_FILE_H
#define CLW_OS_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

enum { CLW_PATH_SIZE = 4096 };

typedef struct clw_file_info {
  const char *kind; // "file", "folder" or "other".
  uint64_t size;
  char real_path[CLW_PATH_SIZE]; // Absolute, without links.
} clw_file_info;

const char *clw_os_file_info(const char *path, clw_file_info *info);

// Where a file would appear if it were made through `path`, which may be a link to one that is not there yet.
void clw_os_follow_links(const char *path, char target[CLW_PATH_SIZE]);

// The same for every name of one file, for as long as it is open or mapped.
typedef struct clw_file_id {
  uint64_t device, inode;
} clw_file_id;

const char *clw_os_file_id(FILE *file, clw_file_id *id);

// Makes an empty file beside `target`, with the permissions of `target` if that exists, and names it in `path`.
const char *clw_os_create_beside(const char *target, char path[CLW_PATH_SIZE], FILE **file);

// Whether it is on tmpfs, where there is no disk to wait for and reserving room is most of the work of writing.
bool clw_os_is_in_memory(FILE *file);

// Gives an empty file `size` bytes of zeros, if there is room for them. `clw_os_reserve` then takes that room.
const char *clw_os_grow(FILE *file, uint64_t size);
const char *clw_os_reserve(FILE *file, uint64_t offset, uint64_t size);

// These bypass the stream's buffer and position.
const char *clw_os_read_at(FILE *file, uint64_t offset, void *data, size_t size);
const char *clw_os_write_at(FILE *file, uint64_t offset, const void *data, size_t size);
const char *clw_os_sync(FILE *file);

// A write past the process's limit on file sizes ends it by a signal. While this thread holds that back, the write only
// fails. Returns whether the call changed anything.
bool clw_os_hold_size_signal(bool held);

// Sends written bytes on their way to the disk, which leaves a sync less to wait for.
void clw_os_start_sync(FILE *file, uint64_t offset, size_t size);

// Closes a stream whose writes have failed, and leaves its first `size` bytes and then `ending`, as far as it can.
void clw_os_close_with_ending(FILE *file, uint64_t size, const char *ending);

// Maps the first `size` bytes, at least one. The map outlives the stream, and is placed so that it can have huge pages.
const char *clw_os_map(FILE *file, size_t size, bool writable, void **pages);
void clw_os_unmap(void *pages, size_t size);

// Advises that the map is used in long runs, so that the system may cache its file in huge pages.
void clw_os_expect_bulk(void *pages, size_t size);

// Moves a part of a map on tmpfs into huge pages, if the system can.
void clw_os_make_huge(void *data, size_t size);

// These take at once the faults that using a part of a map would. False if one would fail, or the system cannot.
bool clw_os_prefault_reads(void *data, size_t size);
bool clw_os_prefault_writes(void *data, size_t size);

// Drops from this process every page of a map that the range touches. The file keeps their contents.
void clw_os_evict(void *data, size_t size);

#endif
