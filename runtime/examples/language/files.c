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
  scratch_text *line; /* to read into */
  bool done;          /* there was a line to read, or a stream to close */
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
  ssize_t length = getline(&job->line->bytes, &job->line->capacity, *stream);
  job->done = length >= 0;
  job->length = job->done ? (size_t)length : 0;
  return job->done || feof(*stream);
}

static bool perform_create(request *job, FILE **stream) {
  (void)stream;
  memset(job->bytes + job->length - 6, 'X', 6); /* a failed attempt has replaced them */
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
  return job->error == 0;
}

static _Noreturn void give_up(const ebb_thread *thread, const request *job, const char *failure) {
  errno = job->error;
  ebb_fail_system(thread, failure, job->target ? text_of(job->target->path) : job->path);
}

static void demand(ebb_thread *thread, request *job, const char *failure) {
  if (!attempt(thread, job))
    give_up(thread, job, failure);
}

/* The descriptor is free afterwards, even if the request has an error. */
static request close_file(ebb_thread *thread, file *target) {
  request job = {.perform = perform_close, .target = target};
  attempt(thread, &job);
  if (job.done) {
    neap_external_remove(thread->machine->heap, BUFSIZ);
    thread->machine->files_closed++;
  }
  return job;
}

static void *take_lock(void *lock) {
  pthread_mutex_lock(lock);
  return NULL;
}

/* Finalizers never run by themselves: the language chooses when. Without the lock, a thread could
 * find the queue empty while another has yet to close the last file that it took. */
void ebb_close_dead_files(ebb_thread *thread) {
  pthread_mutex_t *lock = &thread->machine->closing_lock;
  request first_failure = {0};
  neap_blocking(thread->mutator, take_lock, lock);
  for (file *dead; (dead = neap_finalizer_next(thread->mutator));) {
    request job = close_file(thread, dead);
    if (first_failure.error == 0)
      first_failure = job;
  }
  pthread_mutex_unlock(lock);
  if (first_failure.error != 0)
    give_up(thread, &first_failure, "cannot close");
}

/* Descriptors can run out long before memory does. Other threads may take those that a collection
 * frees, so this goes on for as long as files are being closed. */
static void demand_descriptor(ebb_thread *thread, request *job, const char *failure) {
  for (bool hopeless = false;;) {
    size_t closed = thread->machine->files_closed;
    if (attempt(thread, job))
      return;
    if (hopeless && closed == thread->machine->files_closed)
      give_up(thread, job, failure);
    if (job->error != EMFILE && job->error != ENFILE)
      give_up(thread, job, failure);
    neap_collect(thread->mutator, NEAP_FULL);
    ebb_close_dead_files(thread);
    hopeless = closed == thread->machine->files_closed;
  }
}

static value open_file(ebb_thread *thread, value path, const char *mode) {
  const string *name = expect(thread, path, STRING);
  file *fresh = new_object(thread, FILE_TYPE);
  fresh->path = path;
  pthread_mutex_init(&fresh->lock, NULL);
  request job = {.perform = perform_open, .target = fresh, .path = name->bytes, .mode = mode};
  demand_descriptor(thread, &job, "cannot open");
  neap_external_add(thread->mutator, BUFSIZ); /* the stream's buffer */
  if (!neap_finalizer_add(thread->mutator, fresh)) {
    close_file(thread, fresh);
    ebb_fail(thread, "out of memory");
  }
  return box(fresh, FILE_PORT);
}

static value write_values(ebb_thread *thread, file *target, const value *values, size_t count) {
  const scratch_text *text = ebb_print(thread, values, count, false);
  request job = {.perform = perform_write,
                 .target = target,
                 .path = "standard output",
                 .bytes = text->bytes,
                 .length = text->length};
  demand(thread, &job, "cannot write to");
  return TRUE;
}

DEFINE_PRIMITIVE(open_input) {
  return open_file(thread, args[0], "re");
}

DEFINE_PRIMITIVE(open_append) {
  return open_file(thread, args[0], "ae");
}

DEFINE_PRIMITIVE(close_port) {
  file *target = expect(thread, args[0], FILE_PORT);
  neap_finalizer_cancel(thread->mutator, target); /* it can then die in one collection */
  request job = close_file(thread, target);
  if (job.error != 0)
    give_up(thread, &job, "cannot close");
  return TRUE;
}

DEFINE_PRIMITIVE(write_port) {
  return write_values(thread, expect(thread, args[0], FILE_PORT), args + 1, count - 1);
}

DEFINE_PRIMITIVE(display) {
  return write_values(thread, NULL, args, count);
}

DEFINE_PRIMITIVE(read_line) {
  request job = {.perform = perform_read,
                 .target = expect(thread, args[0], FILE_PORT),
                 .line = &thread->scratch};
  demand(thread, &job, "cannot read");
  const char *bytes = job.line->bytes;
  job.length -= job.length > 0 && bytes[job.length - 1] == '\n';
  job.length -= job.length > 0 && bytes[job.length - 1] == '\r';
  return job.done ? ebb_intern(thread, STRING, bytes, job.length) : FALSE;
}

DEFINE_PRIMITIVE(temporary_file) {
  const char *folder = secure_getenv("TMPDIR");
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/ebb-XXXXXX", folder ? folder : P_tmpdir);
  request job = {.perform = perform_create, .path = path, .bytes = path, .length = strlen(path)};
  demand_descriptor(thread, &job, "cannot create");
  return ebb_intern(thread, STRING, path, job.length);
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
