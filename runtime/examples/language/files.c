/* Files that close themselves once unreachable. Closing can block, and its error names the path,
 * which is another object: so it is work for the finalizer queue, and not for a destructor. */
#include "runtime.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct {
  value path;
  pthread_mutex_t lock; /* guards `stream`. Taken only inside neap_blocking */
  FILE *stream;         /* NULL once closed */
} file;

/* Runs inside neap_blocking, so it holds bytes and no values. A string's bytes will do, since they
 * are not slots and never move. */
typedef struct request {
  bool (*perform)(struct request *, FILE **stream); /* false, with errno set, if it fails */
  file *target;
  const char *path, *mode;
  char *bytes;
  size_t length;
  bool done; /* there was a line to read, or a stream to close */
  int error;
} request;

static bool perform_open(request *job, FILE **stream) {
  *stream = fopen(job->path, job->mode);
  return *stream != NULL;
}

static bool perform_close(request *job, FILE **stream) {
  FILE *open = *stream;
  *stream = NULL;
  job->done = open != NULL;
  return !open || fclose(open) == 0;
}

static bool perform_write(request *job, FILE **stream) {
  errno = EBADF;
  return *stream && fwrite(job->bytes, 1, job->length, *stream) == job->length;
}

static bool perform_read(request *job, FILE **stream) {
  errno = EBADF;
  if (!*stream)
    return false;
  size_t capacity = 0;
  ssize_t length = getline(&job->bytes, &capacity, *stream);
  job->done = length >= 0;
  job->length = job->done ? (size_t)length : 0;
  return job->done || feof(*stream);
}

static bool perform_create(request *job, FILE **stream) {
  (void)stream;
  int descriptor = mkstemp(job->bytes);
  return descriptor >= 0 && close(descriptor) == 0;
}

static bool perform_delete(request *job, FILE **stream) {
  (void)stream;
  return unlink(job->path) == 0;
}

static void *perform(void *argument) {
  request *job = argument;
  FILE *standard_output = stdout;
  if (job->target)
    pthread_mutex_lock(&job->target->lock);
  job->error = job->perform(job, job->target ? &job->target->stream : &standard_output) ? 0 : errno;
  if (job->target)
    pthread_mutex_unlock(&job->target->lock);
  return NULL;
}

static bool attempt(ebb_thread *thread, request *job) {
  neap_blocking(thread->mutator, perform, job);
  errno = job->error;
  return job->error == 0;
}

static void demand(ebb_thread *thread, request *job, const char *failure) {
  if (!attempt(thread, job))
    ebb_fail_system(thread, failure, job->target ? text_of(job->target->path) : job->path);
}

static void close_file(ebb_thread *thread, file *target) {
  request job = {.perform = perform_close, .target = target};
  demand(thread, &job, "cannot close");
  if (job.done)
    neap_external_remove(thread->machine->heap, BUFSIZ);
}

/* Finalizers never run by themselves: the language chooses when. */
void ebb_close_dead_files(ebb_thread *thread) {
  for (file *dead; (dead = neap_finalizer_next(thread->mutator));)
    close_file(thread, dead);
}

static value open_file(ebb_thread *thread, value path, const char *mode) {
  const string *name = expect(thread, path, STRING);
  ebb_close_dead_files(thread);
  file *fresh = new_object(thread, FILE_TYPE);
  fresh->path = path;
  pthread_mutex_init(&fresh->lock, NULL);
  request job = {.perform = perform_open, .target = fresh, .path = name->bytes, .mode = mode};
  if (!attempt(thread, &job)) {
    if (errno == EMFILE) { /* descriptors can run out long before memory does */
      neap_collect(thread->mutator, NEAP_FULL);
      ebb_close_dead_files(thread);
    }
    demand(thread, &job, "cannot open");
  }
  if (!neap_finalizer_add(thread->mutator, fresh))
    ebb_fail(thread, "out of memory");
  neap_external_add(thread->mutator, BUFSIZ); /* the stream's buffer */
  return box(fresh, FILE_PORT);
}

static value write_values(ebb_thread *thread, file *target, const value *values, size_t count) {
  request job = {.perform = perform_write, .target = target, .path = "standard output"};
  job.bytes = ebb_print(thread, values, count, false, &job.length);
  demand(thread, &job, "cannot write to");
  free(job.bytes);
  return TRUE;
}

DEFINE_PRIMITIVE(open_input) {
  return open_file(thread, args[0], "re");
}

DEFINE_PRIMITIVE(open_append) {
  return open_file(thread, args[0], "ae");
}

DEFINE_PRIMITIVE(close_port) {
  close_file(thread, expect(thread, args[0], FILE_PORT));
  return TRUE;
}

DEFINE_PRIMITIVE(write_port) {
  return write_values(thread, expect(thread, args[0], FILE_PORT), args + 1, count - 1);
}

DEFINE_PRIMITIVE(display) {
  return write_values(thread, NULL, args, count);
}

DEFINE_PRIMITIVE(read_line) {
  request job = {.perform = perform_read, .target = expect(thread, args[0], FILE_PORT)};
  demand(thread, &job, "cannot read");
  job.length -= job.length > 0 && job.bytes[job.length - 1] == '\n';
  job.length -= job.length > 0 && job.bytes[job.length - 1] == '\r';
  value line = job.done ? ebb_intern(thread, STRING, job.bytes, job.length) : FALSE;
  free(job.bytes);
  return line;
}

DEFINE_PRIMITIVE(temporary_file) {
  const char *folder = secure_getenv("TMPDIR");
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/ebb-XXXXXX", folder ? folder : P_tmpdir);
  demand(thread, &(request){.perform = perform_create, .path = path, .bytes = path},
         "cannot create");
  return ebb_intern(thread, STRING, path, strlen(path));
}

DEFINE_PRIMITIVE(delete_file) {
  const string *path = expect(thread, args[0], STRING);
  demand(thread, &(request){.perform = perform_delete, .path = path->bytes}, "cannot delete");
  return TRUE;
}

static const module_type types[] = {
    {FILE_TYPE, {.name = "file", .size = sizeof(file), .refs = NEAP_SLOT(file, path)}},
    {0},
};

static const primitive primitives[] = {
    {"open-input", 1, 1, open_input},
    {"open-append", 1, 1, open_append},
    {"close", 1, 1, close_port},
    {"write", 1, ANY_COUNT, write_port},
    {"display", 0, ANY_COUNT, display},
    {"read-line", 1, 1, read_line},
    {"temporary-file", 0, 0, temporary_file},
    {"delete-file", 1, 1, delete_file},
    {0},
};

const module ebb_files = {types, primitives};
