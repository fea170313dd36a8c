#include "runtime/trace.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/args.h"
#include "base/os.h"
#include "base/os_file.h"
#include "runtime/queue.h"

#define ENDING "\n]}\n"
enum { RECORDS_BETWEEN_SAVES = 256 };

typedef struct clw_trace_note {
  size_t size, bytes;
  int64_t enqueued;
  clw_site site;
  clw_short_text range;
  const char *label;
  char name[]; // The label follows it.
} clw_trace_note;

// Under CLW_LOCK_TRACE.
static struct {
  FILE *file;
  bool tried;
  int failure;
  unsigned last_id;
  double start;
  long whole_until; // The records before this position are on the disk, with room for the ending after them.
  size_t unsaved_count;
} trace;

static int64_t nanoseconds(void) { return (int64_t)((clw_os_now() - trace.start) * 1e9); }

// What could be written stays a valid trace.
static void give_up(void) {
  fprintf(stderr, "clw: the trace is cut short, because CLW_TRACE cannot be written: %s\n", strerror(errno));
  if (trace.whole_until > 0) clw_os_close_with_ending(trace.file, (uint64_t)trace.whole_until, ENDING);
  else fclose(trace.file);
  trace.file = NULL;
}

// Leaves the file valid as it stands. A pipe gets its ending only when it is closed.
static void save(void) {
  long position = ftell(trace.file);
  trace.unsaved_count = 0;
  if (position >= 0) fputs(ENDING, trace.file);
  if (fflush(trace.file) != 0 || ferror(trace.file)) {
    give_up();
  } else if (position >= 0) {
    trace.whole_until = position;
    fseek(trace.file, position, SEEK_SET);
  }
}

static void close_file(void) {
  clw_os_lock(CLW_LOCK_TRACE);
  if (trace.file) save();
  if (trace.file) {
    fputs(ENDING, trace.file);
    fclose(trace.file);
  }
  trace.file = NULL;
  clw_os_unlock(CLW_LOCK_TRACE);
}

void clw_trace_open(lua_State *L) {
  const char *path = clw_environment_flag(L, "CLW_TRACE") ? clw_environment("CLW_TRACE") : NULL;
  clw_os_lock(CLW_LOCK_TRACE);
  if (path && !trace.tried) {
    trace.tried = true;
    trace.start = clw_os_now();
    trace.file = fopen(path, "we");
    trace.failure = trace.file ? 0 : errno;
    if (trace.file) {
      fputs("{\"displayTimeUnit\":\"ms\",\"traceEvents\":[\n"
            "{\"ph\":\"M\",\"pid\":0,\"name\":\"process_name\",\"args\":{\"name\":\"clw\"}}",
            trace.file);
      atexit(close_file);
      save();
    }
  }
  clw_os_unlock(CLW_LOCK_TRACE);
}

void clw_trace_flush(void) {
  clw_os_lock(CLW_LOCK_TRACE);
  if (trace.file) save();
  clw_os_unlock(CLW_LOCK_TRACE);
}

// Takes the lock and starts a record, or returns false if the file is closed.
static bool begin(char phase, unsigned process) {
  clw_os_lock(CLW_LOCK_TRACE);
  if (trace.file) {
    fprintf(trace.file, ",\n{\"ph\":\"%c\",\"pid\":%u", phase, process);
    return true;
  }
  clw_os_unlock(CLW_LOCK_TRACE);
  return false;
}

// Every record ends inside its "args".
static void end(void) {
  fputs("}}", trace.file);
  if (++trace.unsaved_count >= RECORDS_BETWEEN_SAVES) save();
  clw_os_unlock(CLW_LOCK_TRACE);
}

// The length of the well-formed UTF-8 sequence at `text`, or 0.
static size_t sequence_length(const unsigned char *text) {
  if (text[0] < 0x80) return 1;
  if (text[0] < 0xC2 || text[0] > 0xF4) return 0;
  size_t length = text[0] < 0xE0 ? 2 : text[0] < 0xF0 ? 3 : 4;
  unsigned low = text[0] == 0xE0 ? 0xA0 : text[0] == 0xF0 ? 0x90 : 0x80;
  unsigned high = text[0] == 0xED ? 0x9F : text[0] == 0xF4 ? 0x8F : 0xBF;
  if (text[1] < low || text[1] > high) return 0;
  for (size_t i = 2; i < length; i++) {
    if ((text[i] & 0xC0) != 0x80) return 0;
  }
  return length;
}

static void write_string(const char *before, const char *value) {
  fprintf(trace.file, "%s\"", before);
  for (const unsigned char *text = (const unsigned char *)value; *text;) {
    size_t length = sequence_length(text);
    // A byte that is not UTF-8 is taken for Latin-1.
    if (length == 0 || *text < ' ' || *text == '"' || *text == '\\') {
      fprintf(trace.file, "\\u%04x", *text++);
    } else {
      fwrite(text, 1, length, trace.file);
      text += length;
    }
  }
  fputc('"', trace.file);
}

// In microseconds, with no help from the locale.
static void write_time(const char *key, int64_t time) {
  if (time < 0) time = 0;
  fprintf(trace.file, ",\"%s\":%" PRId64 ".%03d", key, time / 1000, (int)(time % 1000));
}

void clw_trace_context(lua_State *L, clw_context *context) {
  clw_os_lock(CLW_LOCK_TRACE);
  int failure = trace.failure;
  if (trace.file) context->trace_id = ++trace.last_id;
  clw_os_unlock(CLW_LOCK_TRACE);
  if (failure) {
    clw_fail(L, CLW_IO, "point CLW_TRACE at a file in a writable folder, or unset it",
             "CLW_TRACE: cannot write '%s': %s", clw_environment("CLW_TRACE"), strerror(failure));
  }
  if (!context->trace_id || !begin('M', context->trace_id)) return;
  write_string(",\"name\":\"process_name\",\"args\":{\"name\":", context->device->name);
  end();
}

static void name_track(clw_queue *queue) {
  const clw_context *context = queue->context;
  if (!begin('M', context->trace_id)) return;
  queue->trace_id = ++trace.last_id;
  fprintf(trace.file, ",\"tid\":%u,\"name\":\"thread_name\",\"args\":{\"name\":", queue->trace_id);
  if (queue == context->default_queue || queue == context->service_queue) {
    write_string("", queue == context->default_queue ? "default queue" : "service queue");
  } else {
    fprintf(trace.file, "\"queue %u\"", queue->trace_id);
  }
  end();
}

void clw_trace_note_command(lua_State *L, clw_command *command, const clw_request *request) {
  const char *name = request->name, *label = request->label;
  size_t name_size = strlen(name) + 1, label_size = label ? strlen(label) + 1 : 0;
  size_t size = sizeof(clw_trace_note) + name_size + label_size;
  clw_trace_note *note = clw_alloc(L, size);
  *note = (clw_trace_note){.size = size, .bytes = request->bytes, .enqueued = nanoseconds()};
  memcpy(note->name, name, name_size);
  if (label) note->label = memcpy(note->name + name_size, label, label_size);
  if (request->range) snprintf(note->range.text, sizeof note->range.text, "%s", request->range);
  clw_find_site(L, &note->site);
  command->note = note;
  if (!command->queue->trace_id) name_track(command->queue);
}

void clw_trace_discard(clw_command *command) {
  if (command->note) clw_free(command->counted.state, command->note, command->note->size);
  command->note = NULL;
}

static int64_t device_time(const clw_command *command, cl_profiling_info moment) {
  cl_ulong time = 0;
  if (command->event && command->status == CL_SUCCESS) {
    clGetEventProfilingInfo(command->event, moment, sizeof time, &time, NULL);
  }
  return (int64_t)time;
}

void clw_trace_command(clw_command *command) {
  const clw_trace_note *note = command->note;
  clw_context *context = command->context;
  int64_t start = device_time(command, CL_PROFILING_COMMAND_START),
          finish = device_time(command, CL_PROFILING_COMMAND_END);
  // One shift for the whole context keeps the commands' order and overlap exactly as the device measured them.
  if (start && !context->trace_shift) {
    context->trace_shift = note->enqueued - device_time(command, CL_PROFILING_COMMAND_QUEUED);
  }
  if (begin('X', context->trace_id)) {
    fprintf(trace.file, ",\"tid\":%u", command->queue->trace_id);
    write_time("ts", start ? start + context->trace_shift : note->enqueued);
    write_time("dur", start ? finish - start : 0);
    write_string(",\"name\":", note->name);
    write_string(",\"cat\":", command->call);
    write_string(",\"args\":{\"where\":", clw_site_text(&note->site).text);
    if (note->bytes) fprintf(trace.file, ",\"bytes\":%zu", note->bytes);
    if (*note->range.text) write_string(",\"range\":", note->range.text);
    if (note->label) write_string(",\"label\":", note->label);
    if (command->status != CL_SUCCESS) fprintf(trace.file, ",\"status\":%d", command->status);
    end();
  }
  clw_trace_discard(command);
}

void clw_trace_memory(const clw_context *context) {
  if (!begin('C', context->trace_id)) return;
  write_time("ts", nanoseconds());
  fprintf(trace.file, ",\"name\":\"device memory\",\"args\":{\"used\":%zu,\"pooled\":%zu", context->ledger.used,
          context->pool.device.bytes);
  if (context->spills) fprintf(trace.file, ",\"spilled\":%zu", context->ledger.spilled);
  end();
}
