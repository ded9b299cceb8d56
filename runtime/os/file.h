/* Output files. No call here raises a signal or is a cancellation point, and no descriptor survives
 * exec. A function that returns int gives 0 or an errno value. */
#ifndef NP_OS_FILE_H
#define NP_OS_FILE_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Adds to `written` what did get out, even on failure. */
int np_file_write(int file, const void *bytes, size_t size, size_t *written);
/* Reads exactly `size` bytes. */
int np_file_read_at(int file, void *bytes, size_t size, uint64_t offset);
/* Does nothing with -1. */
int np_file_close(int file);

/* ---- A stream: a file, pipe or device that is written as things happen ---- */

/* Empties it. EBUSY, with a pipe, or EEXIST, with a file, if another stream has it open in any
 * process. Writes to a full pipe then give EAGAIN. */
int np_stream_open(const char *path, int *file);
/* False if a full pipe has not got room within that time. */
bool np_stream_await_room(int file, int milliseconds);
/* Cuts off a torn last write, where that is possible. */
void np_stream_cut(int file, uint64_t size);

/* ---- A draft: a file that takes the place of another only once it is whole ---- */

typedef struct {
  int file;
  int scratch; /* has no name, and is on the same disk: /tmp may be memory */
  char path[PATH_MAX], target[PATH_MAX];
} np_draft;

/* ENOTSUP if the target is a pipe or a device. Either way, finish with np_draft_close. */
int np_draft_open(np_draft *draft, const char *target);
int np_draft_publish(np_draft *draft);
/* Removes it, unless it was published. */
void np_draft_close(np_draft *draft);

#endif
