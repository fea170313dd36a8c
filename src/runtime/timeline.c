#include "runtime/timeline.h"

#include <stdlib.h>
#include <string.h>

static int by_start(const void *a, const void *b) {
  int64_t first = ((const clw_interval *)a)->start, second = ((const clw_interval *)b)->start;
  return (first > second) - (first < second);
}

static void settle_earliest(clw_timeline *timeline, size_t count) {
  qsort(timeline->open, timeline->count, sizeof(clw_interval), by_start);
  for (const clw_interval *next = timeline->open; next < timeline->open + count; next++) {
    if (next->end <= timeline->settled_until) continue;
    timeline->settled += next->end - (next->start > timeline->settled_until ? next->start : timeline->settled_until);
    timeline->settled_until = next->end;
  }
  timeline->count -= count;
  memmove(timeline->open, timeline->open + count, timeline->count * sizeof(clw_interval));
}

void clw_timeline_add(clw_timeline *timeline, clw_interval interval) {
  if (timeline->count == CLW_OPEN_INTERVALS) settle_earliest(timeline, CLW_OPEN_INTERVALS / 2);
  timeline->open[timeline->count++] = interval;
  if (interval.end > timeline->latest_end) timeline->latest_end = interval.end;
}

int64_t clw_timeline_length(clw_timeline *timeline) {
  settle_earliest(timeline, timeline->count);
  return timeline->settled;
}
