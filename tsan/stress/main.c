#include "runtime/os/clock.h"
#include "tsan/stress/stress.h"
#include "tsan/support/probes.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MONITORS = 2, LEAST_OPERATIONS = 2000, OVERTIME_SECONDS = 60 };

stress_run run;
static worker workers[MOST_MUTATORS];

static _Noreturn void refuse(const char *argument) {
  fprintf(stderr,
          "neap-stress: cannot use \"%s\"\n"
          "Usage: neap-stress [FLAG...]   (the heap's options come from NEAP_OPTIONS)\n"
          "  --seed N        of the programs and the delays (1)\n"
          "  --seconds N     run for at least this long (1)\n"
          "  --collections N and until there have been this many (1)\n"
          "  --mutators N    1 to 64 (2)\n"
          "  --sleepers N    of those, how many sleep through collections; not all (0)\n"
          "  --old N         chains of old objects, of about 300 bytes each; at least 4 (256)\n"
          "  --side-heaps N  keep making, using and destroying about that many other heaps (0)\n"
          "  --precise       do not scan stacks\n"
          "  --shared-stacks hand references through a sleeper's stack; for shared-stacks=on\n"
          "  --boxed         NaN-box half of the references\n"
          "  --no-barriers   make plain stores\n"
          "  --subscribe     listen to events, which orders threads and can hide races\n"
          "  --nested        subscribe, and fail unless edens run inside a full collection\n"
          "  --limit         keep filling the heap up to its heap-limit\n"
          "  --snapshots F   keep writing snapshots to the file F\n"
          "  --forks         keep forking children, which check the heap; not under a sanitizer\n"
          "  --soak          fail unless RSS stays flat\n"
          "  --plant FAULT   switch on a mistake in the library: see tsan/planted --list\n",
          argument);
  _Exit(2);
}

static double number_after(char **argument, double least, double most) {
  char *end = NULL;
  double number = argument[1] ? strtod(argument[1], &end) : 0;
  if (!end || end == argument[1] || *end || !(number >= least && number <= most))
    refuse(argument[1] ? argument[1] : argument[0]);
  return number;
}

static void refuse_conflicts(const stress_settings *settings) {
  if (settings->sleepers >= settings->mutators)
    refuse("--sleepers");
  if (settings->shared_stacks && (settings->sleepers == 0 || settings->precise || settings->forks))
    refuse("--shared-stacks");
}

static stress_settings parse_settings(char **argument) {
  stress_settings settings = {
      .seed = 1, .seconds = 1, .collections = 1, .mutators = 2, .board_slots = 256};
  for (; *argument; argument++) {
    if (strcmp(*argument, "--seed") == 0)
      settings.seed = (uint64_t)number_after(argument++, 0, 1e15);
    else if (strcmp(*argument, "--seconds") == 0)
      settings.seconds = number_after(argument++, 0.01, 1e7);
    else if (strcmp(*argument, "--collections") == 0)
      settings.collections = (uint64_t)number_after(argument++, 1, 1e9);
    else if (strcmp(*argument, "--mutators") == 0)
      settings.mutators = (size_t)number_after(argument++, 1, MOST_MUTATORS);
    else if (strcmp(*argument, "--sleepers") == 0)
      settings.sleepers = (size_t)number_after(argument++, 0, MOST_MUTATORS);
    else if (strcmp(*argument, "--old") == 0)
      settings.board_slots = (size_t)number_after(argument++, 4, 1e8);
    else if (strcmp(*argument, "--side-heaps") == 0)
      settings.side_heaps = (size_t)number_after(argument++, 0, MOST_SIDE_HEAPS);
    else if (strcmp(*argument, "--precise") == 0)
      settings.precise = true;
    else if (strcmp(*argument, "--shared-stacks") == 0)
      settings.shared_stacks = true;
    else if (strcmp(*argument, "--boxed") == 0)
      settings.boxed = true;
    else if (strcmp(*argument, "--no-barriers") == 0)
      settings.no_barriers = true;
    else if (strcmp(*argument, "--subscribe") == 0)
      settings.subscribe = true;
    else if (strcmp(*argument, "--nested") == 0)
      settings.nested = settings.subscribe = true;
    else if (strcmp(*argument, "--limit") == 0)
      settings.limit = true;
    else if (strcmp(*argument, "--snapshots") == 0 && argument[1])
      settings.snapshot_path = *++argument;
    else if (strcmp(*argument, "--forks") == 0)
      settings.forks = true;
    else if (strcmp(*argument, "--soak") == 0)
      settings.soak = true;
    else if (strcmp(*argument, "--plant") != 0 || !argument[1] || !plant_fault(*++argument))
      refuse(*argument);
  }
  refuse_conflicts(&settings);
  return settings;
}

static void remember_command(char **argument) {
  static char command[2048];
  const char *options = getenv("NEAP_OPTIONS");
  snprintf(command, sizeof command, "NEAP_OPTIONS='%s'", options ? options : "");
  for (; *argument; argument++)
    snprintf(command + strlen(command), sizeof command - strlen(command), " %s", *argument);
  repeat_command = command;
}

static void create_heap(void) {
  neap_config config = {.precise_stacks = run.settings.precise,
                        .no_barriers = run.settings.no_barriers};
  if (run.settings.boxed) {
    config.tag_mask = BOX_MASK;
    config.tag_value = BOX_TAG;
    config.address_mask = ~BOX_MASK;
  }
  neap_error error;
  run.heap = neap_heap_create(&config, &error);
  EXPECT(run.heap, "%s", error.message);
  register_kinds();

  worker self = {.random = run.settings.seed};
  root_frame frame;
  begin_shift(&self, &frame);
  fill_board(&self);
  make_symbol_table(&self);
  end_shift(&self, true);
  if (run.settings.subscribe)
    EXPECT(neap_subscribe(run.heap, hear_cycles, NULL), "cannot subscribe");
}

static uint64_t operations_done(void) {
  uint64_t total = 0;
  for (size_t i = 0; i < run.settings.mutators; i++)
    total += PEEK(workers[i].operations);
  return total;
}

static const char *side_heap_shortfall(void) {
  if (PEEK(run.side_heaps_destroyed) == 0)
    return "no side heap was destroyed";
  if (PEEK(run.squeezes) == 0)
    return "no side heap was squeezed by the others";
  if (PEEK(run.stalls) == 0)
    return "the main heap never went on while side heaps were stalled in destructors";
  return NULL;
}

/* What the run has not shown yet, or NULL. */
static const char *shortfall(const neap_stats *stats) {
  if (stats->eden_collections + stats->full_collections == 0)
    return "the heap never collected";
  if (stats->retired_blocks == 0)
    return "the heap never retired a block";
  POKE(run.may_collect, !run.settings.soak); /* requests would hide a pacer that lets RSS grow */
  if (stats->eden_collections + stats->full_collections < run.settings.collections)
    return "the heap collected too few times";
  if (operations_done() < LEAST_OPERATIONS)
    return "the workers made almost no progress";
  if (PEEK(run.owners_destroyed) == 0 || PEEK(run.finalizers_run) == 0 ||
      PEEK(run.weak_cleared) == 0)
    return "no destructor ran, no finalizer was queued, or no weak reference was cleared";
  if (PEEK(run.stashes) == 0)
    return "no worker held objects in a heavy stack";
  if (!run.settings.soak && !has_tour_ended())
    return "some operation was never performed";
  if (run.settings.sleepers > 0 && PEEK(run.long_sleeps) == 0)
    return "no worker slept through several edens and full collections";
  if (run.settings.shared_stacks && PEEK(run.handed_through) == 0)
    return "no reference was handed through a sleeper's stack";
  if (run.settings.subscribe && (PEEK(run.cycles_heard) == 0 || PEEK(run.events_heard) == 0))
    return "a subscriber heard nothing";
  if (run.settings.nested && PEEK(run.nested_edens) == 0)
    return "no eden ran inside a full collection";
  if (run.settings.limit && PEEK(run.limits_reached) == 0)
    return "the heap never reached its limit";
  if (run.settings.snapshot_path && PEEK(run.snapshots) < 2)
    return "fewer than two snapshots were written";
  if (run.settings.forks && PEEK(run.children) == 0)
    return "no child was forked";
  return run.settings.side_heaps > 0 ? side_heap_shortfall() : NULL;
}

/* A slow machine runs on until it has shown as much as a fast one. */
static neap_stats watch(void) {
  uint64_t start_ns = np_now();
  for (;;) {
    nap(20000);
    double seconds = (double)(np_now() - start_ns) / 1e9;
    neap_stats stats;
    neap_stats_read(run.heap, &stats);
    if (run.settings.soak)
      sample_memory(seconds / run.settings.seconds);
    const char *missing = shortfall(&stats);
    if (seconds >= run.settings.seconds && !missing)
      return stats;
    EXPECT(seconds < run.settings.seconds + (double)OVERTIME_SECONDS, "%s", missing);
  }
}

int main(int argc, char **argv) {
  (void)argc;
  run.settings = parse_settings(argv + 1);
  remember_command(argv);
  setvbuf(stdout, NULL, _IOLBF, 0);
  printf("%s\n", repeat_command);
  seed_delays(run.settings.seed);
  create_heap();

  pthread_t threads[MOST_MUTATORS + MONITORS + LANDLORDS + 1];
  size_t count = 0;
  for (; count < run.settings.mutators; count++) {
    workers[count].random = scramble(scramble(run.settings.seed) + count);
    workers[count].garbage_phase = workers[count].random / 2;
    workers[count].sleeps = count < run.settings.sleepers;
    threads[count] = start_thread(work, &workers[count]);
  }
  for (size_t i = 0; i < MONITORS; i++)
    threads[count++] = start_thread(monitor, pointer_of(run.settings.seed * MONITORS + i));
  for (size_t i = 0; run.settings.side_heaps > 0 && i < LANDLORDS; i++)
    threads[count++] = start_thread(landlord, pointer_of(~run.settings.seed * LANDLORDS + i));
  if (run.settings.limit)
    threads[count++] = start_thread(hoarder, workers);
  neap_stats stats = watch();
  POKE(run.stopping, true);
  while (count > 0)
    pthread_join(threads[--count], NULL);
  end_run(workers);

  if (run.settings.soak)
    judge_memory();
  printf("result operations=%" PRIu64 " audits=%" PRIu64 " edens=%" PRIu64 " fulls=%" PRIu64
         " retired=%" PRIu64 " long_copies=%" PRIu64 " stashes=%" PRIu64,
         operations_done(), PEEK(run.audits), stats.eden_collections, stats.full_collections,
         stats.retired_blocks, PEEK(run.long_copies), PEEK(run.stashes));
  printf(" trades=%" PRIu64 " rehashes=%" PRIu64 " extensions=%" PRIu64 " steps_ended=%" PRIu64,
         PEEK(run.trades), PEEK(run.rehashes), PEEK(run.extensions), PEEK(run.steps_ended));
  if (run.settings.side_heaps > 0)
    printf(" side_heaps=%" PRIu64 " squeezes=%" PRIu64 " stalls=%" PRIu64,
           PEEK(run.side_heaps_destroyed), PEEK(run.squeezes), PEEK(run.stalls));
  if (run.settings.sleepers > 0)
    printf(" long_sleeps=%" PRIu64, PEEK(run.long_sleeps));
  if (run.settings.shared_stacks)
    printf(" handed_through=%" PRIu64, PEEK(run.handed_through));
  if (run.settings.subscribe)
    printf(" nested=%" PRIu64, PEEK(run.nested_edens));
  printf("\n");
  return 0;
}
