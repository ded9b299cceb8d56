/* Marking work: entries, in chunks that threads hand to one another. The chunks come from the
 * heap's own reservation. Marking calls malloc only for the table of waiting ephemerons. */
#ifndef NP_COLLECTOR_WORK_H
#define NP_COLLECTOR_WORK_H

#include "runtime/heap/space.h"

typedef enum {
  NP_ENTRY_CELL,  /* the start of a marked cell that is still to be scanned */
  NP_ENTRY_PIECE, /* the place at which the scan of a long cell goes on */
  NP_ENTRY_RAW,   /* a root or an overwritten word, not validated yet */
  NP_ENTRY_KEY    /* the start of a marked cell that ephemerons may be waiting for */
} np_entry_kind;

/* From the top: a piece's *reach* in 6 bits, an offset, and a kind in 2. The reach says where the
 * piece ends, which lets markers divide one long cell between them. */
typedef uint64_t np_entry;

enum { NP_WHOLE_REACH = 63 };

static inline np_entry np_entry_of(size_t offset, np_entry_kind kind) {
  return offset << 2 | kind;
}

/* The scan stops at the cell's end, or at its next word whose number 2 to the `reach` divides. */
static inline np_entry np_piece_of(size_t offset, unsigned reach) {
  return np_entry_of(offset, NP_ENTRY_PIECE) | (uint64_t)reach << 58;
}

static inline size_t np_entry_offset(np_entry entry) {
  return entry << 6 >> 8;
}

static inline unsigned np_entry_reach(np_entry entry) {
  return (entry & 3) == NP_ENTRY_PIECE ? (unsigned)(entry >> 58) : NP_WHOLE_REACH;
}

static inline np_entry_kind np_entry_kind_of(np_entry entry) {
  return (np_entry_kind)(entry & 3);
}

enum { NP_CHUNK_ENTRIES = 254 };

typedef struct np_chunk {
  struct np_chunk *next;
  size_t count;
  np_entry entries[NP_CHUNK_ENTRIES];
} np_chunk;

typedef struct {
  np_mutex lock; /* guards all but `space`, `arena` and `capacity`, which are constant */
  _Atomic uint64_t lockings; /* to take or give */
  const np_space *space;
  np_chunk *arena, *free;
  size_t carved;        /* chunks cut from the arena's start since the last release */
  size_t capacity;      /* chunks */
  size_t open_bytes;    /* of the arena, that may be touched */
  size_t touched_bytes; /* of the arena, that the last release left with pages */
} np_chunks;

/* `limit` is in bytes; 0 for as many as the space has room for. */
void np_chunks_init(np_chunks *chunks, const np_space *space, uint64_t limit);
/* Makes sure that there are some. False, with errno set, if the kernel refuses. */
bool np_chunks_open(np_chunks *chunks);
/* Empty; or NULL at the limit. */
np_chunk *np_chunk_take(np_chunks *chunks);
void np_chunk_give(np_chunks *chunks, np_chunk *chunk);
/* Gives back all the pages, or else those that were not needed since the last call: a program that
 * always has many roots should not fault their chunks in during a pause. No scope is marking. */
void np_chunks_release(np_chunks *chunks, bool all);

#endif
