// How long a device worked: the union of intervals that may overlap and come in any order, in bounded memory.
#ifndef CLW_TIMELINE_H
#define CLW_TIMELINE_H

#include <stddef.h>
#include <stdint.h>

// Several times the commands that a queue has in flight, so that one seldom ends before what has been settled.
enum { CLW_OPEN_INTERVALS = 8192 };

typedef struct clw_interval {
  int64_t start, end;
} clw_interval;

// All zeros is an empty one.
typedef struct clw_timeline {
  int64_t settled, settled_until; // The length of the intervals that have left the list, and where the last ended.
  int64_t latest_end;
  size_t count;
  clw_interval open[CLW_OPEN_INTERVALS];
} clw_timeline;

void clw_timeline_add(clw_timeline *timeline, clw_interval interval);
int64_t clw_timeline_length(clw_timeline *timeline);

#endif
