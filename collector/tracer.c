#include "collector/tracer.h"

#include "runtime/heap/heap.h"
#include "runtime/os/clock.h"

void np_tracer_init(np_tracer *tracer, neap_heap *heap, np_chunks *chunks, np_scope scope) {
  tracer->heap = heap;
  tracer->chunks = chunks;
  tracer->scope = scope;
  np_mutex_init(&tracer->lock);
  np_condition_init(&tracer->changed);
  np_mutex_init(&tracer->waiters.lock);
}

static void unlock_and_tell(np_tracer *tracer) {
  NP_ADD(tracer->changes, 1);
  np_unlock(&tracer->lock);
  np_wake_all(&tracer->changed);
}

void np_tracer_publish(np_tracer *tracer, np_chunk *chunk) {
  np_lock(&tracer->lock);
  chunk->next = NP_GET(tracer->grey);
  NP_SET(tracer->grey, chunk);
  unlock_and_tell(tracer);
}

np_chunk *np_tracer_take(np_tracer *tracer) {
  np_lock(&tracer->lock);
  np_chunk *chunk = NP_GET(tracer->grey);
  if (chunk)
    NP_SET(tracer->grey, chunk->next);
  np_unlock(&tracer->lock);
  return chunk;
}

void np_tracer_overflow(np_tracer *tracer, np_entry entry) {
  uint8_t note = np_entry_kind_of(entry) == NP_ENTRY_RAW ? NP_RESCAN_ALL : NP_RESCAN_MARKED;
  np_block_index index = np_block_of(np_entry_offset(entry));
  if (index >= NP_GET(tracer->heap->high_water))
    return;
  /* In this order, and sequentially consistent: np_rescan clears the flag and then the notes. */
  atomic_fetch_or(&tracer->heap->space.overflowed[tracer->scope][index], note);
  atomic_store(&tracer->overflowed, true);
}

void np_copier_finish(np_copier *copier) {
  if (copier->chunk)
    np_tracer_publish(copier->tracer, copier->chunk);
  copier->chunk = NULL;
}

static void copy_found(neap_visitor *visitor, size_t offset) {
  np_copier *copier = (np_copier *)visitor;
  np_entry entry = np_entry_of(offset, NP_ENTRY_RAW);
  if (!copier->chunk)
    copier->chunk = np_chunk_take(copier->tracer->chunks);
  if (!copier->chunk) {
    np_tracer_overflow(copier->tracer, entry);
    return;
  }
  copier->chunk->entries[copier->chunk->count++] = entry;
  if (copier->chunk->count == NP_CHUNK_ENTRIES)
    np_copier_finish(copier);
}

np_copier np_copier_for(np_tracer *tracer) {
  return (np_copier){{.decoder = &tracer->heap->space.decoder, .found = copy_found}, tracer, NULL};
}

bool np_tracer_join(np_tracer *tracer, bool helper) {
  if (helper && !NP_GET(tracer->grey))
    return false;
  np_lock(&tracer->lock);
  bool joined = !helper ||
                (atomic_load_explicit(&tracer->open, memory_order_acquire) && NP_GET(tracer->grey));
  tracer->markers += joined;
  np_unlock(&tracer->lock);
  return joined;
}

void np_tracer_leave(np_tracer *tracer) {
  np_lock(&tracer->lock);
  tracer->markers--;
  unlock_and_tell(tracer);
}

bool np_tracer_await_work(np_tracer *tracer) {
  np_lock(&tracer->lock);
  for (bool spun = false; !NP_GET(tracer->grey) && tracer->markers > 0; spun = true) {
    if (spun) {
      np_wait(&tracer->changed, &tracer->lock, NP_NEVER);
      continue;
    }
    uint64_t seen = NP_GET(tracer->changes);
    np_unlock(&tracer->lock);
    np_spin_while(&tracer->changes, seen, np_world_spin_ns(tracer->heap));
    np_lock(&tracer->lock);
  }
  bool work = NP_GET(tracer->grey) != NULL;
  np_unlock(&tracer->lock);
  return work;
}

bool np_tracer_close(np_tracer *tracer) {
  np_lock(&tracer->lock);
  bool done = !NP_GET(tracer->grey) && tracer->markers == 0 && !NP_GET(tracer->overflowed);
  if (done)
    NP_SET(tracer->open, false);
  np_unlock(&tracer->lock);
  return done;
}
