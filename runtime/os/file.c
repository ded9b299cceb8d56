#include "runtime/os/file.h"

#include "runtime/os/clock.h"
#include "runtime/os/sync.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static int write_all(int file, const char *bytes, size_t size, size_t *written) {
  for (size_t done = 0; done < size;) {
    ssize_t count = TEMP_FAILURE_RETRY(write(file, bytes + done, size - done));
    if (count < 0)
      return errno;
    done += (size_t)count;
    *written += (size_t)count;
  }
  return 0;
}

/* A signal that was pending already is the host's, and ours has merged with it. */
static void discard_signal(int number, const sigset_t *pending_before) {
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  if (!sigismember(pending_before, number))
    sigtimedwait(&only, NULL, &(struct timespec){0});
}

int np_file_write(int file, const void *bytes, size_t size, size_t *written) {
  int cancellation = np_cancellation_off();
  sigset_t deadly;
  sigset_t mask;
  sigset_t pending;
  sigemptyset(&deadly);
  sigaddset(&deadly, SIGPIPE);
  sigaddset(&deadly, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &deadly, &mask);
  sigpending(&pending);
  int result = write_all(file, bytes, size, written);
  if (result == EPIPE || result == EFBIG)
    discard_signal(result == EPIPE ? SIGPIPE : SIGXFSZ, &pending);
  pthread_sigmask(SIG_SETMASK, &mask, NULL);
  np_cancellation_restore(cancellation);
  return result;
}

int np_file_read_at(int file, void *bytes, size_t size, uint64_t offset) {
  int cancellation = np_cancellation_off();
  ssize_t count = TEMP_FAILURE_RETRY(pread(file, bytes, size, (off_t)offset));
  int result = count < 0 ? errno : (size_t)count < size ? EIO : 0;
  np_cancellation_restore(cancellation);
  return result;
}

int np_file_close(int file) {
  int cancellation = np_cancellation_off();
  int result = file < 0 || close(file) == 0 ? 0 : errno;
  np_cancellation_restore(cancellation);
  return result;
}

static int create(const char *path, int flags, int *file) {
  int cancellation = np_cancellation_off();
  *file = (int)TEMP_FAILURE_RETRY(open(path, flags | O_CREAT | O_CLOEXEC | O_NOCTTY, 0666));
  int result = *file < 0 ? errno : 0;
  np_cancellation_restore(cancellation);
  return result;
}

/* The lock belongs to the open file and not to the process, so it keeps out our own heaps too. */
static int claim(int file) {
  struct stat status;
  if (fstat(file, &status) != 0)
    return errno;
  bool regular = S_ISREG(status.st_mode);
  if (!S_ISCHR(status.st_mode) && flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    return regular ? EEXIST : EBUSY;
  return (regular ? ftruncate(file, 0) : fcntl(file, F_SETFL, O_NONBLOCK)) == 0 ? 0 : errno;
}

int np_stream_open(const char *path, int *file) {
  int result = create(path, O_WRONLY, file);
  if (result == 0)
    result = claim(*file);
  if (result != 0) {
    np_file_close(*file);
    *file = -1;
  }
  return result;
}

bool np_stream_await_room(int file, int milliseconds) {
  int cancellation = np_cancellation_off();
  bool ready = TEMP_FAILURE_RETRY(poll(&(struct pollfd){file, POLLOUT, 0}, 1, milliseconds)) > 0;
  np_cancellation_restore(cancellation);
  return ready;
}

void np_stream_cut(int file, uint64_t size) {
  int result = ftruncate(file, (off_t)size);
  (void)result; /* a pipe cannot be cut */
}

/* Follows links, so that the file is replaced and not the link. */
static int resolve(const char *path, char target[static PATH_MAX]) {
  struct stat status;
  if (stat(path, &status) != 0) {
    if (errno != ENOENT || !path[0])
      return errno;
    return snprintf(target, PATH_MAX, "%s", path) < PATH_MAX ? 0 : ENAMETOOLONG;
  }
  if (!S_ISREG(status.st_mode))
    return S_ISDIR(status.st_mode) ? EISDIR : ENOTSUP;
  return realpath(path, target) ? 0 : errno;
}

static int create_beside(const char *target, char path[static PATH_MAX], int *file) {
  const char *slash = strrchr(target, '/');
  int length = snprintf(path, PATH_MAX, "%.*sneap-%d-%" PRIu64 ".part",
                        slash ? (int)(slash + 1 - target) : 0, target, np_thread_id(), np_now());
  int result = length < PATH_MAX ? create(path, O_RDWR | O_EXCL, file) : ENAMETOOLONG;
  if (result != 0)
    path[0] = '\0';
  return result;
}

int np_draft_open(np_draft *draft, const char *target) {
  draft->file = draft->scratch = -1;
  draft->path[0] = '\0';
  int result = resolve(target, draft->target);
  if (result == 0)
    result = create_beside(draft->target, draft->path, &draft->scratch);
  if (result == 0 && unlink(draft->path) != 0)
    result = errno;
  return result ? result : create_beside(draft->target, draft->path, &draft->file);
}

int np_draft_publish(np_draft *draft) {
  int result = np_file_close(draft->file);
  draft->file = -1;
  if (result == 0 && rename(draft->path, draft->target) != 0)
    result = errno;
  if (result == 0)
    draft->path[0] = '\0';
  return result;
}

void np_draft_close(np_draft *draft) {
  np_file_close(draft->file);
  np_file_close(draft->scratch);
  if (draft->path[0])
    unlink(draft->path);
}
