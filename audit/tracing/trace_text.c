#include "audit/tracing/trace_text.h"

#include "audit/tracing/log.h"
#include "runtime/os/clock.h"

#include <unistd.h>

/* One thread begins a pause and another ends it, so on a thread's track it would not nest. The
 * kernel's ids stop short of the one that stands for the world. */
enum { VERSION = 1, WORLD_TRACK = 1 << 22 };

static const char *const names[] = {[NEAP_EVENT_CYCLE] = "cycle",
                                    [NEAP_EVENT_PAUSE] = "pause",
                                    [NEAP_EVENT_SAFEPOINT] = "safepoint",
                                    [NEAP_EVENT_MARK] = "mark",
                                    [NEAP_EVENT_SWEEP] = "sweep",
                                    [NEAP_EVENT_ASSIST] = "assist",
                                    [NEAP_EVENT_STALL] = "stall",
                                    [NEAP_EVENT_DESTRUCTORS] = "destructors",
                                    [NEAP_EVENT_GRACE_PERIOD] = "grace period",
                                    [NEAP_EVENT_RELEASE] = "madvise"};

static void put_microseconds(np_buffer *out, const char *before, uint64_t ns) {
  np_put_number(out, before, ns / 1000);
  np_put_number(out, ".", ns / 100 % 10);
  np_put_digits(out, ns / 10 % 10);
  np_put_digits(out, ns % 10);
}

static void open_event(np_trace_text *text, const char *phase, const char *name) {
  np_buffer *out = &text->buffer;
  np_put(out, ",\n{\"ph\":\"");
  np_put(out, phase);
  np_put(out, "\",\"name\":\"");
  np_put(out, name);
  np_put_number(out, "\",\"pid\":", (uint64_t)text->process);
}

static void name_track(np_trace_text *text, int32_t track, const char *name) {
  open_event(text, "M", "thread_name");
  np_put_number(&text->buffer, ",\"tid\":", (uint64_t)track);
  np_put_string(&text->buffer, ",\"args\":{\"name\":", name);
  np_put(&text->buffer, "}}");
}

static void name_this_thread(np_trace_text *text, int32_t thread) {
  size_t capacity = sizeof text->named_threads / sizeof *text->named_threads;
  int32_t *named = &text->named_threads[(size_t)thread % capacity];
  if (*named == thread)
    return;
  *named = thread;
  char name[16];
  np_thread_name(pthread_self(), name);
  name_track(text, thread, name);
}

static void put_memory(np_trace_text *text, uint64_t ns) {
  np_buffer *out = &text->buffer;
  open_event(text, "C", "memory");
  put_microseconds(out, ",\"ts\":", ns);
  np_put_number(out, ",\"args\":{\"live\":", NP_GET(text->counters->live_bytes));
  np_put_number(out, ",\"committed\":", NP_GET(text->counters->committed_bytes));
  np_put_number(out, ",\"external\":", NP_GET(text->counters->external_bytes));
  np_put(out, "}}");
}

static void put_span(np_trace_text *text, const neap_event *event) {
  np_buffer *out = &text->buffer;
  bool of_world = event->kind == NEAP_EVENT_PAUSE || event->kind == NEAP_EVENT_SAFEPOINT;
  open_event(text, "X", names[event->kind]);
  np_put_number(out, ",\"tid\":", of_world ? WORLD_TRACK : (uint64_t)event->thread);
  put_microseconds(out, ",\"ts\":", event->start_ns);
  put_microseconds(out, ",\"dur\":", event->end_ns - event->start_ns);
  np_put_string(out, ",\"cat\":\"neap\",\"args\":{\"detail\":", event->detail);
  np_put_number(out, ",\"bytes\":", event->bytes);
  if (of_world)
    np_put_number(out, ",\"thread\":", (uint64_t)event->thread);
  if (event->kind == NEAP_EVENT_CYCLE) {
    np_put_number(out, ",\"cycle\":", event->cycle);
    np_put_string(out, ",\"collection\":", np_collection_name(event->collection));
    np_put_number(out, ",\"before\":", event->before_bytes);
    np_put_number(out, ",\"after\":", event->after_bytes);
  }
  np_put(out, "}}");
}

static void release_safepoint(np_trace_text *text) {
  if (text->safepoint.start_ns)
    put_span(text, &text->safepoint);
  text->safepoint.start_ns = 0;
}

void np_trace_text_begin(np_trace_text *text, const np_counters *counters) {
  *text = (np_trace_text){.counters = counters, .process = getpid()};
  np_put_number(&text->buffer,
                "[\n{\"ph\":\"M\",\"name\":\"neap_trace\",\"pid\":", (uint64_t)text->process);
  np_put_number(&text->buffer, ",\"args\":{\"version\":", VERSION);
  np_put(&text->buffer, "}}");
  name_track(text, WORLD_TRACK, "neap pauses");
  put_memory(text, np_now());
}

/* Of two spans that start together, a viewer may take the first in the file to be the outer. */
void np_trace_text_add(np_trace_text *text, const neap_event *event) {
  name_this_thread(text, event->thread);
  if (event->kind == NEAP_EVENT_SAFEPOINT) {
    release_safepoint(text);
    text->safepoint = *event;
    return;
  }
  put_span(text, event);
  if (event->kind == NEAP_EVENT_PAUSE && event->start_ns == text->safepoint.start_ns)
    release_safepoint(text);
  if (event->kind == NEAP_EVENT_CYCLE || event->kind == NEAP_EVENT_RELEASE)
    put_memory(text, event->end_ns);
}
