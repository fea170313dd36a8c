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

int64_t clw_trace_now(void) { return (int64_t)((clw_os_now() - trace.start) * 1e9); }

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
  context->traced = context->trace_id || !clw_list_empty(&context->counted.state->scheduler->profiles);
  if (!context->trace_id || !begin('M', context->trace_id)) return;
  write_string(",\"name\":\"process_name\",\"args\":{\"name\":", context->device->name);
  end();
}

// `queue` is NULL for the track of the builds.
static unsigned track_of(clw_context *context, clw_queue *queue) {
  unsigned *track = queue ? &queue->trace_id : &context->build_track;
  if (*track || !begin('M', context->trace_id)) return *track;
  *track = ++trace.last_id;
  fprintf(trace.file, ",\"tid\":%u,\"name\":\"thread_name\",\"args\":{\"name\":", *track);
  if (!queue) {
    write_string("", "builds");
  } else if (queue == context->default_queue || queue == context->service_queue) {
    write_string("", queue == context->default_queue ? "default queue" : "service queue");
  } else {
    fprintf(trace.file, "\"queue %u\"", *track);
  }
  end();
  return *track;
}

void clw_trace_name_queue(clw_queue *queue) { track_of(queue->context, queue); }

void clw_trace_write(clw_context *context, clw_queue *queue, const clw_slice *slice) {
  unsigned track = track_of(context, queue);
  // Only commands are complete events, so that whoever adds those up gets the device's time.
  if (!begin(queue ? 'X' : 'B', context->trace_id)) return;
  fprintf(trace.file, ",\"tid\":%u", track);
  write_time("ts", slice->start);
  if (queue) write_time("dur", slice->duration);
  write_string(",\"name\":", slice->name);
  write_string(",\"cat\":", slice->call);
  write_string(",\"args\":{\"where\":", clw_site_text(&slice->site).text);
  if (slice->bytes) fprintf(trace.file, ",\"bytes\":%zu", slice->bytes);
  if (*slice->kernel) write_string(",\"kernel\":", slice->kernel);
  if (*slice->range) write_string(",\"range\":", slice->range);
  if (*slice->group) write_string(",\"group\":", slice->group);
  if (*slice->defines) write_string(",\"defines\":", slice->defines);
  if (*slice->label) write_string(",\"label\":", slice->label);
  if (slice->status != CL_SUCCESS) fprintf(trace.file, ",\"status\":%d", slice->status);
  end();
  if (queue || !begin('E', context->trace_id)) return;
  write_time("ts", slice->start + slice->duration);
  fprintf(trace.file, ",\"tid\":%u,\"args\":{", track);
  end();
}

void clw_trace_memory(const clw_context *context) {
  if (!begin('C', context->trace_id)) return;
  write_time("ts", clw_trace_now());
  fprintf(trace.file, ",\"name\":\"device memory\",\"args\":{\"used\":%zu,\"pooled\":%zu", context->ledger.used,
          context->pool.device.bytes);
  if (context->spills) fprintf(trace.file, ",\"spilled\":%zu", context->ledger.spilled);
  end();
}
