/* A worker does one run on one backend. neap-bench passes the request as JSON. */
#include "audit/bench/experiments/startup.h"
#include "audit/bench/worker/pinning.h"
#include "audit/bench/workloads/programs.h"

static const bench_program *const programs[] = {
    &trees_program,    &window_program,      &cache_program,      &phases_program,
    &splay_program,    &buffers_program,     &graph_program,      &bigheap_program,
    &pipeline_program, &aging_program,       &persistent_program, &sessions_program,
    &queue_program,
#ifdef BENCH_EXPERIMENTS
    &modules_program,  &unswept_program,     &weak_program,       &ephemerons_program,
    &idle_program,     &limit_program,       &coroutines_program, &types_program,
    &heaps_program,    &interpreter_program, &snapshot_program,   &deep_roots_program,
    &handles_program,  &sleepers_program,    &blocking_program,   &calls_program,
    &switches_program, &doubling_program,    &machines_program,   &startup_program,
    &copying_program,  &scattered_program,
#endif
};

static const bench_program *find_program(const char *name) {
  for (size_t i = 0; i < sizeof programs / sizeof programs[0]; i++)
    if (strcmp(programs[i]->name, name) == 0)
      return programs[i];
  result_fail("this worker has no program called %s", name);
}

int main(int argc, char **argv) {
#ifdef BENCH_EXPERIMENTS
  int status = argc == 2 ? startup_run_child(argv[1]) : -1;
  if (status >= 0)
    return status;
#endif
  bench_request request;
  const char *name;
  const char *options;
  json_int_t seed;
  int threads;
  int cpus;
  int enter;
  int detail;
  json_t *json = argc == 2 ? json_loads(argv[1], 0, NULL) : NULL;
  if (json_unpack(json, "{ss ss ss sF sF sI si si sb sb}", "program", &name, "mode", &request.mode,
                  "options", &options, "size", &request.size, "scale", &request.scale, "seed",
                  &seed, "threads", &threads, "cpus", &cpus, "enter", &enter, "detail",
                  &detail) != 0)
    result_fail("this program is started by neap-bench: try neap-bench once WORKLOAD");
  request.seed = (uint64_t)seed;
  request.threads = (size_t)threads;
  request.enter = enter;

  const bench_program *program = find_program(name);
  if (cpus)
    pin_to(cpus);
  if (program->configure)
    program->configure();
  gc_start(options);
  if (program->prepare)
    program->prepare();
  uint64_t checksum = bench_run(program, &request);
  gc_finish();
  if (program->conclude)
    program->conclude();
  result_print(checksum, detail ? recorder_detail() : NULL);
  json_decref(json);
  return 0;
}
