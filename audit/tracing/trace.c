#include "audit/tracing/trace.h"

#include "audit/tracing/trace_text.h"
#include "runtime/heap/heap.h"
#include "runtime/os/file.h"
#include "runtime/os/memory.h"
#include "runtime/os/report.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define LONGEST_BACKLOG (32 * NP_MIB)

enum { CLOSING_PATIENCE_MS = 1000, LONGEST_NAME = NP_MAX_PATH + 32 };

typedef struct np_trace {
  /* Under the observers' lock. */
  np_trace_text text;
  uint64_t dropped_events;

  /* For whoever has the turn. */
  np_buffer outgoing;
  size_t sent; /* bytes of `outgoing`: a pipe may take only some */
  int file;    /* -1 in a forked child until its first cycle, and once it has failed */
  bool failed;
  uint64_t whole_size; /* where in the file the last whole buffer ends */
  char name[LONGEST_NAME];
} np_trace;

static void record(const neap_event *event, void *data) {
  np_trace *trace = data;
  if (trace->text.buffer.size < LONGEST_BACKLOG)
    np_trace_text_add(&trace->text, event);
  else
    trace->dropped_events++;
}

/* Takes the first of NAME, NAME.2, NAME.3 and so on that no other heap is writing. */
static int open_unclaimed(np_trace *trace) {
  size_t length = strlen(trace->name);
  int result = np_stream_open(trace->name, &trace->file);
  for (unsigned number = 2; result == EEXIST; number++) {
    (void)snprintf(trace->name + length, sizeof trace->name - length, ".%u", number);
    result = np_stream_open(trace->name, &trace->file);
  }
  return result;
}

static void describe(neap_error *error, int code, const char *action, const np_trace *trace) {
  char what[160];
  (void)snprintf(what, sizeof what, "cannot %s the trace file \"%.110s\"", action, trace->name);
  np_fail_system(error, code, what);
}

static void give_up(neap_heap *heap, int code) {
  np_trace *trace = heap->trace;
  neap_unsubscribe(heap, record, trace);
  np_buffer_free(&trace->text.buffer);
  np_buffer_free(&trace->outgoing);
  if (trace->file >= 0)
    np_stream_cut(trace->file, trace->whole_size);
  np_file_close(trace->file);
  trace->file = -1;
  trace->failed = true;
  neap_error error;
  describe(&error, code, "write", trace);
  np_warn(heap, "%s; tracing stops here", error.message);
}

static int send_outgoing(np_trace *trace) {
  np_buffer *outgoing = &trace->outgoing;
  int result = outgoing->error;
  if (result == 0 && trace->sent < outgoing->size)
    result = np_file_write(trace->file, outgoing->bytes + trace->sent, outgoing->size - trace->sent,
                           &trace->sent);
  if (result == 0) {
    trace->whole_size += outgoing->size;
    outgoing->size = trace->sent = 0;
  }
  return result;
}

/* EAGAIN if a pipe is full. */
static int send_all(neap_heap *heap) {
  np_trace *trace = heap->trace;
  int result = send_outgoing(trace);
  if (result != 0)
    return result;
  np_buffer emptied = trace->outgoing;
  np_lock(&heap->observers.lock);
  trace->outgoing = trace->text.buffer;
  trace->text.buffer = emptied;
  np_unlock(&heap->observers.lock);
  return send_outgoing(trace);
}

static void flush(neap_heap *heap) {
  np_trace *trace = heap->trace;
  if (trace->failed)
    return;
  int result = trace->file < 0 ? open_unclaimed(trace) : 0;
  if (result == 0)
    result = send_all(heap);
  if (result != 0 && result != EAGAIN)
    give_up(heap, result);
}

bool np_trace_open(neap_heap *heap, neap_error *error) {
  np_trace *trace = heap->trace = calloc(1, sizeof *trace);
  if (!trace)
    return np_fail(error, ENOMEM, "no memory for the trace");
  memcpy(trace->name, heap->options.trace, sizeof heap->options.trace);
  np_trace_text_begin(&trace->text, &heap->counters);
  int result = open_unclaimed(trace);
  if (result == 0 && !neap_subscribe(heap, record, trace))
    result = ENOMEM;
  if (result != 0) {
    describe(error, result, "open", trace);
    return false;
  }
  heap->observers.after_cycle = flush;
  flush(heap);
  return true;
}

static void finish(neap_heap *heap) {
  np_trace *trace = heap->trace;
  np_put(&trace->text.buffer, NP_TRACE_ENDING);
  int result = send_all(heap);
  while (result == EAGAIN && np_stream_await_room(trace->file, CLOSING_PATIENCE_MS))
    result = send_all(heap);
  if (result != 0)
    give_up(heap, result == EAGAIN ? ETIMEDOUT : result);
  else if (trace->dropped_events > 0)
    np_warn(heap, "the trace lacks %llu events, which came faster than they could be written",
            (unsigned long long)trace->dropped_events);
}

static void release(np_trace *trace) {
  np_file_close(trace->file);
  trace->file = -1;
  np_buffer_free(&trace->text.buffer);
  np_buffer_free(&trace->outgoing);
  trace->sent = trace->whole_size = trace->dropped_events = 0;
}

void np_trace_close(neap_heap *heap) {
  np_trace *trace = heap->trace;
  if (!trace)
    return;
  if (trace->file >= 0)
    finish(heap);
  release(trace);
  free(trace);
}

void np_trace_leave_parent(neap_heap *heap) {
  np_trace *trace = heap->trace;
  if (!trace)
    return;
  release(trace);
  np_trace_text_begin(&trace->text, &heap->counters);
  (void)snprintf(trace->name, sizeof trace->name, "%s.%d", heap->options.trace,
                 trace->text.process);
}
