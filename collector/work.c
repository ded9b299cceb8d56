#include "collector/work.h"

#include "runtime/os/memory.h"

/* Markers can share work only through chunks, so even the lowest limit allows a few. */
enum { LEAST_CHUNKS = 4 };

/* Bytes of the arena that are opened at a time. Its size is a multiple of this. */
#define OPENING (128 * NP_KIB)

static bool open_more(np_chunks *chunks) {
  bool opened = np_space_open(chunks->space, (char *)chunks->arena + chunks->open_bytes, OPENING);
  chunks->open_bytes += opened ? OPENING : 0;
  return opened;
}

void np_chunks_init(np_chunks *chunks, const np_space *space, uint64_t limit) {
  np_mutex_init(&chunks->lock);
  chunks->space = space;
  chunks->arena = (void *)space->work_arena;
  uint64_t bytes = limit ? np_min(limit, space->work_arena_size) : space->work_arena_size;
  chunks->capacity = np_max(bytes / sizeof(np_chunk), LEAST_CHUNKS);
}

bool np_chunks_open(np_chunks *chunks) {
  np_lock(&chunks->lock);
  bool opened = chunks->open_bytes > 0 || open_more(chunks);
  np_unlock(&chunks->lock);
  return opened;
}

np_chunk *np_chunk_take(np_chunks *chunks) {
  np_lock(&chunks->lock);
  NP_ADD(chunks->lockings, 1);
  np_chunk *chunk = chunks->free;
  if (chunk)
    chunks->free = chunk->next;
  else if (chunks->carved < chunks->capacity &&
           (chunks->carved < chunks->open_bytes / sizeof *chunk || open_more(chunks)))
    chunk = &chunks->arena[chunks->carved++];
  np_unlock(&chunks->lock);
  if (chunk)
    chunk->count = 0;
  return chunk;
}

void np_chunk_give(np_chunks *chunks, np_chunk *chunk) {
  np_lock(&chunks->lock);
  NP_ADD(chunks->lockings, 1);
  chunk->next = chunks->free;
  chunks->free = chunk;
  np_unlock(&chunks->lock);
}

void np_chunks_release(np_chunks *chunks, bool all) {
  np_lock(&chunks->lock);
  size_t used = np_round_up(chunks->carved * sizeof(np_chunk), OPENING);
  size_t end = np_max(used, chunks->touched_bytes);
  size_t kept = all ? 0 : used;
  chunks->touched_bytes = kept;
  chunks->free = NULL;
  chunks->carved = 0;
  np_unlock(&chunks->lock);
  (void)np_release_pages((char *)chunks->arena + kept, end - kept);
}
