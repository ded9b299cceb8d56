/* Long-lived sessions, each with a list of messages of mixed size that is dropped now and then. A
 * message outlives several edens and then dies. The size is the number of sessions. */
#include "audit/bench/workloads/programs.h"
#include "audit/bench/workloads/stamp.h"

typedef struct message {
  struct message *next;
  uint64_t *body;
  uint64_t stamp;
} message;

typedef struct {
  message *latest;
  uint64_t bytes;
} session;

enum { MESSAGES_PER_SESSION = 100, MEAN_LENGTH = 4, STEPS_PER_MESSAGE = 4 * STEPS_PER_CACHE_MISS };

static gc_type message_type, session_type;

static void prepare(void) {
  message_type =
      gc_register("message", sizeof(message), GC_SLOT(message, next) | GC_SLOT(message, body));
  session_type = gc_register("session", sizeof(session), GC_SLOT(session, latest));
}

/* From 16 bytes to 1 KiB, with as many in each doubling. */
static size_t body_bytes(uint64_t stamp) {
  size_t least = (size_t)16 << stamp % 6;
  return least + (stamp >> 8) % least;
}

/* Each of these two returns how many bytes that was. */
static size_t receive(bench_thread *thread, session *owner) {
  uint64_t stamp = bench_random(thread);
  uint64_t *body = stamped_new(thread->gc, body_bytes(stamp), stamp);
  message *fresh = gc_alloc(thread->gc, message_type);
  *fresh = (message){owner->latest, body, stamp};
  gc_store(thread->gc, &owner->latest, fresh);
  owner->bytes += sizeof(message) + body_bytes(stamp);
  return sizeof(message) + body_bytes(stamp);
}

static size_t flush(bench_thread *thread, session *owner) {
  size_t bytes = 0;
  for (message *each = owner->latest, *next; each; each = next) {
    next = each->next;
    stamped_check(each->body, body_bytes(each->stamp), each->stamp);
    bytes += sizeof(message) + body_bytes(each->stamp);
    thread->checksum += each->stamp;
    gc_free(each->body);
    gc_free(each);
  }
  bench_check(bytes == owner->bytes, "a message was lost");
  gc_store(thread->gc, &owner->latest, NULL);
  owner->bytes = 0;
  return bytes;
}

static void run(bench_thread *thread) {
  size_t count = bench_share(thread, thread->request->size);
  session **sessions = gc_alloc_slots(thread->gc, count);
  for (size_t i = 0; i < count; i++) {
    session *fresh = gc_alloc(thread->gc, session_type);
    *fresh = (session){0};
    gc_store(thread->gc, &sessions[i], fresh);
    bench_steps(thread, 1);
  }
  size_t live_bytes = count * (sizeof(session *) + sizeof(session));
  for (size_t i = 0; i < count * MESSAGES_PER_SESSION; i++) {
    session *chosen = sessions[bench_below(thread, count)];
    if (bench_below(thread, MEAN_LENGTH) == 0)
      live_bytes -= flush(thread, chosen);
    live_bytes += receive(thread, chosen);
    if (live_bytes > thread->peak_live_bytes)
      thread->peak_live_bytes = live_bytes;
    bench_steps(thread, STEPS_PER_MESSAGE);
  }
  gc_keep((void *)sessions);
}

const bench_program sessions_program = {.name = "sessions", .prepare = prepare, .run = run};
