#include "audit/bench/driver/catalog.h"

#include <stdio.h>
#include <string.h>

const collector collectors[COLLECTOR_COUNT] = {
    [COLLECTOR_NEAP] = {"neap", "bench-neap", NULL, "Neap"},
    [COLLECTOR_VARIANT] = {"neap-variant", "bench-neap", NULL,
                           "Neap with the options of --variant on top"},
    [COLLECTOR_PLAIN] = {"neap-plain", "bench-neap-plain", NULL,
                         "Neap with no_barriers and plain stores; by default on graph only"},
    [COLLECTOR_BOEHM] = {"boehm", "bench-boehm", "libgc-dev",
                         "Boehm: no interior pointers, parallel marking, atomic objects"},
    [COLLECTOR_MIMALLOC] = {"mimalloc", "bench-mimalloc", "libmimalloc-dev",
                            "mimalloc, with objects freed by hand"},
    [COLLECTOR_BOEHM_EQUAL] = {"boehm-equal", "bench-boehm", "libgc-dev",
                               "Boehm with Neap's peak RSS as its initial heap, in huge pages"},
    [COLLECTOR_MIMALLOC_LARGE] = {"mimalloc-large", "bench-mimalloc", "libmimalloc-dev",
                                  "mimalloc with huge pages"},
};

/* clang-format off */
const workload workloads[] = {
  {"trees", "trees", 1 << 18, "binary trees of depth 18", .kind = WITH_PEERS},
  {"trees-2", "trees", 1 << 18, "the same trees, shared between two threads", .threads = 2},
  {"trees-8", "trees", 1 << 18, "the same trees, shared between eight threads", .threads = 8},
  {"trees-64", "trees", 1 << 18, "the same trees, shared between 64 threads", .threads = 64},
  {"trees-500", "trees", 1 << 18, "the same trees, shared between 500 threads", .threads = 500},
  {"window", "window", 200e3, "2 million pushes to a ring of 200,000 messages of 1 KiB",
   .kind = WITH_PEERS},
  {"cache", "cache", 2e6, "a hash table of 2 million entries; 10% of operations replace one",
   .kind = WITH_PEERS},
  {"phases", "phases", 16e6, "churn in twelve types and sizes in turn, with scattered survivors",
   .kind = WITH_PEERS},
  {"phases-no-return", "phases", 16e6, "phases with return-blocks=off",
   .kind = NEAP_ONLY, .options = "return-blocks=off"},
  {"splay", "splay", 100e3, "a splay tree of 100,000 nodes with payloads, constantly replaced",
   .kind = WITH_PEERS},
  {"persistent", "persistent", 1 << 19, "a tree of 500,000 nodes, updated by copying paths",
   .kind = WITH_PEERS},
  {"sessions", "sessions", 50e3, "objects of middling age and mixed size on 50,000 old ones",
   .kind = WITH_PEERS},
  {"queue", "queue", 200e3, "20 million items pass through a linked queue of up to 200,000",
   .kind = WITH_PEERS},
  {"buffers", "buffers", 1e6, "pointer-free objects of 16 bytes to 1 MiB, with mixed lifetimes",
   .kind = WITH_PEERS},
  {"graph", "graph", 1e6, "random stores among a million old objects",
   .kind = WITH_PEERS_AND_PLAIN_STORES},
  {"bigheap-40m", "bigheap", 40e6, "churn beside 40 MB of live data that is being replaced",
   .kind = WITH_PEERS},
  {"bigheap-400m", "bigheap", 400e6, "the same beside 400 MB", .kind = WITH_PEERS},
  {"bigheap-4g", "bigheap", 4e9, "the same beside 4 GB", .kind = WITH_PEERS},
  {"pipeline", "pipeline", 2e6, "parses 2 million records and keeps them all", .kind = WITH_PEERS},
  {"pipeline-500k", "pipeline", 500e3, "the same with 500,000", .kind = NEAP_ONLY},
  {"pipeline-10m", "pipeline", 10e6, "the same with 10 million", .kind = NEAP_ONLY},
  {"trees-small", "trees", 1 << 15, "trees with under 4 MB live", .kind = NEAP_ONLY},
  {"window-small", "window", 3.6e3, "the same for window", .kind = NEAP_ONLY},
  {"cache-small", "cache", 30e3, "the same for cache", .kind = NEAP_ONLY},
  {"splay-small", "splay", 6.4e3, "the same for splay", .kind = NEAP_ONLY},
  {"persistent-small", "persistent", 120e3, "the same for persistent", .kind = NEAP_ONLY},
  {"sessions-small", "sessions", 3e3, "the same for sessions", .kind = NEAP_ONLY},
  {"queue-small", "queue", 120e3, "the same for queue", .kind = NEAP_ONLY},
  {"aging", "aging", 100e6, "3 GB passes through 100 MB that gets old before it dies",
   .kind = WITH_PEERS},
  {"limit", "limit", 0, "fills a heap with heap-limit=256M until NULL, then recovers",
   .kind = EXPERIMENT, .options = "heap-limit=256M"},

  {"modules", "modules", 500, "links a 4 MiB module 500 times, each under a deferral",
   .kind = EXPERIMENT},
  {"trees-enter", "trees", 1 << 18, "trees with neap_enter at every operation",
   .kind = NEAP_ONLY, .enter = true},
  {"window-enter", "window", 200e3, "window with neap_enter at every operation",
   .kind = NEAP_ONLY, .enter = true},
  {"unswept", "unswept", 10e6, "10 million objects with destructors, with continuous=on",
   .kind = EXPERIMENT, .options = "continuous=on"},
  {"weak", "weak", 1e6, "churn beside a million each of weak refs, ephemerons, finalizers, handles",
   .kind = EXPERIMENT},
  {"weak-none", "weak", 1e6, "the same heap without them", .kind = EXPERIMENT, .mode = "none"},
  {"ephemerons-100k", "ephemerons", 100e3, "collects a shuffled chain of 100,000 ephemerons",
   .kind = EXPERIMENT},
  {"ephemerons-1m", "ephemerons", 1e6, "the same with a million", .kind = EXPERIMENT},

  {"sleepers", "sleepers", 2e3, "churn beside 2,000 blocked threads, each 16 KiB deep",
   .kind = EXPERIMENT},
  {"deep-native", "deep-roots", 64e6, "recurses through 64 MB of C stack, and churns down there",
   .kind = EXPERIMENT, .mode = "native"},
  {"shallow-native", "deep-roots", 6.4e6, "the same a tenth as deep",
   .kind = EXPERIMENT, .mode = "native"},
  {"deep-vm", "deep-roots", 80e6, "the same with a value stack of 10 million words",
   .kind = EXPERIMENT, .mode = "vm"},
  {"shallow-vm", "deep-roots", 8e6, "the same a tenth as deep", .kind = EXPERIMENT, .mode = "vm"},
  {"deep-callback", "deep-roots", 80e6, "the same with 10 million words behind a root callback",
   .kind = EXPERIMENT, .mode = "callback"},
  {"shallow-callback", "deep-roots", 8e6, "the same a tenth as deep",
   .kind = EXPERIMENT, .mode = "callback"},
  {"handles-5m", "handles", 5e6, "replaces the objects of 5 million handles at random",
   .kind = EXPERIMENT},
  {"handles-500k", "handles", 500e3, "the same with 500,000", .kind = EXPERIMENT},
  {"blocking", "blocking", 1, "20 million round trips of neap_blocking", .kind = EXPERIMENT},
  {"blocking-types", "blocking", 500, "the same after allocating from 500 types",
   .kind = EXPERIMENT},

  {"idle-silent", "idle", 600e6, "drops 600 MB, does nothing, and waits for RSS to fall",
   .kind = EXPERIMENT},
  {"idle-timer", "idle", 600e6, "the same with a timer every 2 s",
   .kind = EXPERIMENT, .mode = "timer"},
  {"idle-trickle", "idle", 600e6, "the same with 64 KiB of garbage every 100 ms",
   .kind = EXPERIMENT, .mode = "trickle"},
  {"idle-collect", "idle", 600e6, "the same with a full collection every 500 ms",
   .kind = EXPERIMENT, .mode = "collect"},
  {"idle-external-once", "idle", 600e6, "the same after one use of external memory",
   .kind = EXPERIMENT, .mode = "external-once"},
  {"idle-external-periodic", "idle", 600e6, "the same with external memory used every 500 ms",
   .kind = EXPERIMENT, .mode = "external-periodic"},
  {"idle-second-burst", "idle", 600e6, "the same for a second burst, after 10 s idle",
   .kind = EXPERIMENT, .mode = "second-burst"},
  {"idle-late", "idle", 600e6, "the same, but the data is dropped after 10 s idle",
   .kind = EXPERIMENT, .mode = "late"},
  {"idle-sparse", "idle", 600e6, "the same, but one object in every 64 KiB survives",
   .kind = EXPERIMENT, .mode = "sparse"},
  {"idle-left", "idle", 256e6, "drops 256 MB, and returns to a sleeping host with neap_leave",
   .kind = EXPERIMENT, .mode = "left"},

  {"coroutines-native", "coroutines", 10e3, "churn beside 10,000 suspended C stacks",
   .kind = EXPERIMENT, .mode = "native"},
  {"coroutines-vm", "coroutines", 10e3, "churn beside 10,000 suspended value stacks",
   .kind = EXPERIMENT, .mode = "vm"},
  {"coroutines-none", "coroutines", 0, "the same churn alone", .kind = EXPERIMENT, .mode = "none"},
  {"types", "types", 5e3, "5,000 types with one object each", .kind = EXPERIMENT},
  {"heaps", "heaps", 1e3, "creates a heap, allocates once and destroys it, 1,000 times",
   .kind = EXPERIMENT},
  {"calls", "calls", 20e6, "20 million times: reenters, allocates once and leaves",
   .kind = EXPERIMENT},
  {"switches", "switches", 100e6, "100 million switches of value stacks", .kind = EXPERIMENT},
  {"copying", "copying", 1e6, "neap_copy of 1 MB beside memmove", .kind = EXPERIMENT},
  {"scattered", "scattered", 4e6, "one marker collects a tree of 4 million nodes in random order",
   .kind = EXPERIMENT, .options = "markers=1,reducer=off"},
  {"scattered-8", "scattered", 4e6, "the same with eight markers, and how they divide the work",
   .kind = EXPERIMENT, .options = "markers=8,reducer=off"},
  {"doubling", "doubling", 256 << 20, "grows an array to 256 MiB by doubling", .kind = EXPERIMENT},
  {"doubling-hemmed", "doubling", 256 << 20, "the same when its neighbours make it move",
   .kind = EXPERIMENT, .mode = "hemmed"},
  {"machines-1k", "machines", 1e3, "1,000 heaps with one object each", .kind = EXPERIMENT},
  {"machines-10k", "machines", 10e3, "the same with 10,000", .kind = EXPERIMENT},
  {"machines-in-turn", "machines", 50, "50 heaps that each make 32 MB of garbage in turn",
   .kind = EXPERIMENT, .mode = "in-turn"},
  {"machines-interleaved", "machines", 50, "the same, 64 kB at a time",
   .kind = EXPERIMENT, .mode = "interleaved"},
  {"startup", "startup", 300, "300 processes that make a heap and allocate once, and 300 empty ones",
   .kind = EXPERIMENT},
  {"snapshot", "snapshot", 4.5e6, "writes a snapshot of 4.5 million objects, between collections",
   .kind = EXPERIMENT},
  {"search-tree", "interpreter", 1, "in the example language: updates to a large persistent tree",
   .kind = EXPERIMENT, .mode = "search-tree"},
  {"word-count", "interpreter", 1, "in the example language: coroutines, interning and a weak map",
   .kind = EXPERIMENT, .mode = "word-count"},

  {"guile-trees", "guile-trees", 16e6, "Debian's guile churns trees beside 256 MB of them", .kind = FOREIGN},
  {"guile-cache", "guile-cache", 1.2e6, "guile looks up and replaces 1.2 million records",
   .kind = FOREIGN},
  {"ecl-trees", "ecl-trees", 12e6, "Debian's ecl churns trees beside 12 million conses", .kind = FOREIGN},
  {"neko-trees", "neko-trees", 8e6, "Debian's neko churns trees beside 256 MB of them", .kind = FOREIGN},
  {"scatter", "scatter", 2.5e6, "a C program for Boehm writes pointers all over 200 MB", .kind = FOREIGN},
  {"w3m", "w3m", 1e3, "Debian's w3m lays out a table of 1,000 rows, 20 times",
   .kind = FOREIGN, .mode = "short"},
  {"guile-short", "guile-short", 20e3, "a guile script of some milliseconds, 20 times",
   .kind = FOREIGN, .mode = "short"},
  {"guile-refused", "guile-trees", 16e6, "guile-trees in a sandbox that refuses to track writes",
   .kind = FOREIGN, .mode = "refused"},
  {"ecl-refused", "ecl-trees", 12e6, "the same for ecl-trees", .kind = FOREIGN, .mode = "refused"},
  {"neko-refused", "neko-trees", 8e6, "the same for neko-trees", .kind = FOREIGN, .mode = "refused"},
  {"guile-idle", "guile-idle", 18.75e6, "guile drops 300 MB and sleeps for 3 s", .kind = FOREIGN},
  {0},
};
/* clang-format on */

const suite suites[] = {
    {"core", " trees trees-2 window cache phases phases-no-return "},
    {"speed", " trees trees-2 window cache splay persistent sessions queue buffers pipeline "},
    {"threads", " trees-2 trees-8 trees-64 trees-500 "},
    {"bounds",
     " trees trees-8 trees-64 trees-500 window cache phases phases-no-return splay buffers"
     " graph bigheap-40m bigheap-400m pipeline pipeline-500k pipeline-10m aging limit"
     " modules trees-enter window-enter unswept weak weak-none ephemerons-100k"
     " ephemerons-1m coroutines-native coroutines-vm coroutines-none types heaps"
     " snapshot "},
    {"small", " trees-small window-small cache-small splay-small persistent-small sessions-small"
              " queue-small "},
    {"bigheap", " bigheap-40m bigheap-400m bigheap-4g "},
    {"pacing", " pipeline-500k pipeline pipeline-10m aging limit "},
    {"lifetimes", " modules unswept weak weak-none ephemerons-100k ephemerons-1m "},
    {"roots", " sleepers deep-native shallow-native deep-vm shallow-vm deep-callback"
              " shallow-callback handles-5m handles-500k blocking blocking-types coroutines-none "},
    {"entry", " trees trees-enter window window-enter "},
    {"idle", " idle-silent idle-timer idle-trickle idle-collect idle-external-once"
             " idle-external-periodic idle-sparse "},
    {"long-idle", " idle-second-burst idle-late "},
    {"embedding", " coroutines-native coroutines-vm coroutines-none types heaps "},
    {"library", " calls switches doubling doubling-hemmed machines-1k machines-10k machines-in-turn"
                " machines-interleaved startup idle-left "},
    {"language", " search-tree word-count "},
    {"interpreters", " guile-trees guile-cache ecl-trees neko-trees "},
    {"unchanged",
     " guile-trees guile-cache ecl-trees neko-trees scatter w3m guile-short guile-refused"
     " ecl-refused neko-refused guile-idle "},
    {0},
};

const comparison comparisons[] = {
    {"phases", "phases-no-return", "committed_bytes"},
    {"pipeline", "pipeline-500k", "item_ns"},
    {"pipeline-10m", "pipeline-500k", "item_ns"},
    {"pipeline-10m", "pipeline-500k", "full_collections"},
    {"trees-enter", "trees", "collections"},
    {"window-enter", "window", "collections"},
    {"weak", "weak-none", "pause_p99_ns"},
    {"ephemerons-1m", "ephemerons-100k", "wall_ns"},
    {"coroutines-native", "coroutines-none", "pause_p99_ns"},
    {"coroutines-vm", "coroutines-none", "pause_p99_ns"},
    {"sleepers", "coroutines-none", "wall_ns"},
    {"deep-native", "shallow-native", "descent_ns"},
    {"deep-vm", "shallow-vm", "descent_ns"},
    {"deep-callback", "shallow-callback", "descent_ns"},
    {"handles-5m", "handles-500k", "wall_ns"},
    {0},
};

bool workload_matches(const workload *candidate, const char *name) {
  char word[64];
  snprintf(word, sizeof word, " %s ", candidate->name);
  for (const suite *each = suites; each->name; each++)
    if (strcasecmp(each->name, name) == 0)
      return strstr(each->members, word) != NULL;
  return strcasecmp(name, candidate->name) == 0 || strcasecmp(name, "all") == 0;
}

bool workload_runs_on(const workload *candidate, collector_id id, bool asked_for) {
  if (id == COLLECTOR_NEAP || id == COLLECTOR_VARIANT)
    return true;
  if (candidate->kind == NEAP_ONLY || candidate->kind == EXPERIMENT)
    return false;
  if (candidate->kind == FOREIGN)
    return id == COLLECTOR_BOEHM || (id == COLLECTOR_BOEHM_EQUAL && asked_for);
  return id != COLLECTOR_PLAIN || asked_for || candidate->kind == WITH_PEERS_AND_PLAIN_STORES;
}
