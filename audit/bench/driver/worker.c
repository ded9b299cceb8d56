#include "audit/bench/driver/worker.h"

#include "audit/bench/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* RSS is sampled from outside, and seldom, so that the run hardly notices. */
enum { SAMPLE_MILLISECONDS = 25 };

typedef struct {
  char path[PATH_MAX + 64];
} location;

/* Relative to this program, so that the build tree and any installed copy both work. */
static location locate(const char *executable) {
  char self[PATH_MAX] = "";
  if (readlink("/proc/self/exe", self, sizeof self - 1) > 0)
    *strrchr(self, '/') = '\0';
  location found;
  snprintf(found.path, sizeof found.path, "%s/%s/%s", self, BENCH_WORKER_DIRECTORY, executable);
  return found;
}

bool worker_installed(collector_id id) {
  return access(locate(collectors[id].worker).path, X_OK) == 0;
}

static const char *executable_for(const workload *work, collector_id id) {
  return work->kind == FOREIGN ? "bench-foreign" : collectors[id].worker;
}

/* Where an option comes twice, the later one holds. */
static json_t *join_options(const settings *chosen, const workload *work, collector_id id) {
  return json_sprintf("%s,%s,%s", work->options ? work->options : "", chosen->options,
                      id == COLLECTOR_VARIANT ? chosen->variant : "");
}

static json_t *request_for(const settings *chosen, const workload *work, collector_id id,
                           bool detail) {
  return json_pack("{ss ss so sf sf si si si sb sb sb}", "program", work->program, "mode",
                   work->mode ? work->mode : "", "options", join_options(chosen, work, id), "size",
                   work->size * chosen->scale, "scale", chosen->scale, "seed", chosen->seed,
                   "threads", settings_threads(chosen, work), "cpus", chosen->cpus, "enter",
                   work->enter, "detail", detail, "peer", collectors[id].package != NULL);
}

/* Takes the request. The text is from malloc. */
static char *as_argument(json_t *request) {
  char *text = json_dumps(request, JSON_COMPACT);
  json_decref(request);
  return text;
}

/* The peers read these before main, and so do the programs that a worker starts. */
/* NOLINTBEGIN(concurrency-mt-unsafe): there is one thread */
static void set_up_peer(collector_id id, json_int_t neaps_peak_bytes) {
  setenv("MIMALLOC_LARGE_OS_PAGES", id == COLLECTOR_MIMALLOC_LARGE ? "1" : "0", 1);
  unsetenv("GC_INITIAL_HEAP_SIZE");
  unsetenv("GC_UNMAP_THRESHOLD");
  if (id != COLLECTOR_BOEHM_EQUAL)
    return;
  char bytes[32];
  snprintf(bytes, sizeof bytes, "%" JSON_INTEGER_FORMAT, neaps_peak_bytes);
  setenv("GC_INITIAL_HEAP_SIZE", bytes, 1);
  setenv("GC_UNMAP_THRESHOLD", "0", 1); /* it keeps all of that */
}
/* NOLINTEND(concurrency-mt-unsafe) */

void worker_become(const settings *chosen, const workload *work, collector_id id) {
  set_up_peer(id, 0);
  location worker = locate(executable_for(work, id));
  char *argv[] = {worker.path, as_argument(request_for(chosen, work, id, false)), NULL};
  execv(worker.path, argv);
  perror(worker.path);
  free(argv[1]);
}

static void sample_rss(pid_t worker, json_t *samples) {
  char text[128];
  snprintf(text, sizeof text, "/proc/%d/statm", worker);
  FILE *statm = fopen(text, "re");
  if (!statm)
    return;
  const char *second_field = fgets(text, sizeof text, statm) ? strchr(text, ' ') : NULL;
  json_int_t pages = second_field ? strtoll(second_field, NULL, 10) : 0;
  if (pages)
    json_array_append_new(samples,
                          json_pack("[II]", (json_int_t)now_ns(), pages * sysconf(_SC_PAGESIZE)));
  fclose(statm);
}

/* Copies the worker's output until it ends. False if the deadline comes first. */
static bool watch(pid_t worker, int from, FILE *output, json_t *samples, uint64_t deadline_ns) {
  while (now_ns() < deadline_ns) {
    if (poll(&(struct pollfd){.fd = from, .events = POLLIN}, 1, SAMPLE_MILLISECONDS) <= 0) {
      if (samples)
        sample_rss(worker, samples);
      continue;
    }
    char buffer[1 << 16];
    ssize_t length = read(from, buffer, sizeof buffer);
    if (length <= 0)
      return true;
    fwrite(buffer, 1, (size_t)length, output);
  }
  return false;
}

/* Adds the samples from the measured part of the run, timed from its start. */
static void attach_samples(json_t *result, const json_t *samples) {
  json_int_t start = json_integer_value(json_object_get(result, "start_ns"));
  json_t *metrics = json_object_get(result, "metrics");
  json_int_t wall = json_integer_value(json_object_get(metrics, "wall_ns"));
  json_t *timed = json_array();
  for (size_t i = 0; i < json_array_size(samples); i++) {
    const json_t *sample = json_array_get(samples, i);
    json_int_t time = json_integer_value(json_array_get(sample, 0)) - start;
    if (time >= 0 && time < wall)
      json_array_append_new(timed, json_pack("[IO]", time, json_array_get(sample, 1)));
  }
  json_array_append_new(timed, json_pack("[IO]", wall, json_object_get(metrics, "end_rss_bytes")));
  json_object_set_new(result, "rss", timed);
  json_object_del(result, "start_ns");
}

/* NULL if the run succeeded. */
static json_t *complaint(int status, const json_t *result) {
  if (WIFSIGNALED(status))
    return json_sprintf("killed by signal %d", WTERMSIG(status));
  if (json_is_string(json_object_get(result, "error")))
    return json_incref(json_object_get(result, "error"));
  if (WEXITSTATUS(status) != 0)
    return json_sprintf("exited with status %d", WEXITSTATUS(status));
  if (!json_is_object(result))
    return json_string("printed no result");
  return NULL;
}

static json_t *failure(json_t *message) {
  return json_pack("{so}", "error", message);
}

static json_t *await_result(pid_t worker, int from, int timeout_seconds, json_t *samples) {
  char *text = NULL;
  size_t length = 0;
  FILE *output = open_memstream(&text, &length);
  uint64_t deadline_ns = now_ns() + (uint64_t)timeout_seconds * SECOND;
  bool in_time = watch(worker, from, output, samples, deadline_ns);
  if (!in_time)
    kill(worker, SIGKILL);
  int status = 0;
  waitpid(worker, &status, 0);
  fclose(output);

  json_t *result = json_loadb(text, length, 0, NULL);
  json_t *error =
      in_time ? complaint(status, result) : json_sprintf("timed out after %d s", timeout_seconds);
  if (error) {
    json_decref(result);
    result = failure(error);
  }
  free(text);
  return result;
}

static json_t *cannot_start(const char *path, int error) {
  char buffer[128];
  return failure(
      json_sprintf("cannot start %s: %s", path, strerror_r(error, buffer, sizeof buffer)));
}

static json_t *spawn(const char *executable, json_t *request, int timeout_seconds,
                     json_t *samples) {
  location found = locate(executable);
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) {
    json_decref(request);
    return cannot_start(found.path, errno);
  }
  char *argv[] = {found.path, as_argument(request), NULL};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  pid_t worker;
  int error = posix_spawn(&worker, found.path, &actions, NULL, argv, environ);
  posix_spawn_file_actions_destroy(&actions);
  free(argv[1]);
  close(ends[1]);

  json_t *result = error ? cannot_start(found.path, error)
                         : await_result(worker, ends[0], timeout_seconds, samples);
  close(ends[0]);
  return result;
}

json_t *worker_ask(const char *executable, json_t *request, int timeout_seconds) {
  return spawn(executable, request, timeout_seconds, NULL);
}

json_t *worker_run(const settings *chosen, const workload *work, collector_id id,
                   json_int_t neaps_peak_bytes) {
  if (id == COLLECTOR_BOEHM_EQUAL && neaps_peak_bytes == 0)
    return failure(json_string("no run of neap has given a heap size"));
  set_up_peer(id, neaps_peak_bytes);
  json_t *samples = json_array();
  json_t *result = spawn(executable_for(work, id), request_for(chosen, work, id, true),
                         chosen->timeout_seconds, work->kind == FOREIGN ? NULL : samples);
  if (!json_object_get(result, "error"))
    attach_samples(result, samples);
  json_decref(samples);
  return result;
}
