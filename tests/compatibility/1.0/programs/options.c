/* Every option is accepted, in each spelling, and keeps a list whole. Those whose effect can be
 * counted still have it. */
#include "tests/compatibility/1.0/programs/common.h"

#include <unistd.h>

/* Allocates that many nodes, and keeps one in 64 of the first half. */
static neap_stats churn(const char *options, uint64_t nodes) {
  printf("%s\n", options);
  fflush(stdout);
  host h = host_open((neap_config){.options = options, .precise_stacks = true});
  node *head = kept(&h, node_new(&h, 0));
  uint64_t length = 0;
  for (uint64_t i = 0; i < nodes; i++) {
    node *fresh = node_new(&h, length + 1);
    if (i % 64 == 0 && i < nodes / 2) {
      fresh->next = head->next;
      neap_store(h.me, &head->next, fresh);
      length++;
    }
  }
  neap_collect(h.me, NEAP_FULL);
  for (const node *at = head->next; at; at = at->next)
    CHECK(at->number == length--);
  CHECK(length == 0);
  neap_stats stats = stats_of(&h);
  host_close(&h);
  return stats;
}

static void spellings(void) {
  static const char *const accepted[] = {
      "concurrent=on,generational=true,reducer=yes,return-blocks=1,rcu-fork-hooks=on",
      "continuous=off,verify=false,memory-saver=no,reducer=0,rcu-fork-hooks=off",
      "continuous=on,verify=on,memory-saver=on",
      "heap-limit=1M,heap-growth=5,markers=1,mark-stack-limit=1,retain-blocks=0,collect-every=0",
      "heap-growth=1000%,markers=64,mark-stack-limit=64G,retain-blocks=4096",
      "collect-every=4294967295,log=off,trace=none,,",
  };
  for (size_t i = 0; i < LENGTH(accepted); i++)
    churn(accepted[i], 10000);
  CHECK(access("none", F_OK) != 0);

  static const char *const same_limit[] = {"heap-limit=536870912", "heap-limit=524288K",
                                           "heap-limit=512MB", " Heap-Limit = 0.5 GiB ",
                                           "heap-limit=0.00048828125t"};
  for (size_t i = 0; i < LENGTH(same_limit); i++)
    CHECK(churn(same_limit[i], 0).limit_bytes == 512 * MIB);
}

static void effects(void) {
  const uint64_t many = 16 * MIB / sizeof(node);
  neap_stats usual = churn("concurrent=off", many);
  CHECK(usual.eden_collections > 0 && usual.retired_blocks > 0);
  CHECK(usual.pause_count == usual.eden_collections + usual.full_collections);
  CHECK(churn("concurrent=off,generational=off", many).eden_collections == 0);
  CHECK(churn("concurrent=off,memory-saver=on", many).eden_collections > usual.eden_collections);
  CHECK(churn("concurrent=off,return-blocks=off", many).retired_blocks == 0);
  CHECK(churn("concurrent=off,retain-blocks=64", many).retained_bytes > usual.retained_bytes);
  CHECK(churn("concurrent=off,collect-every=100", 2000).pause_count >= 20);
}

static void environment(void) {
  /* NOLINTNEXTLINE(concurrency-mt-unsafe): no heap exists, so there is one thread */
  CHECK(setenv("NEAP_OPTIONS", "heap-limit=32M", 1) == 0);
  CHECK(churn("heap-limit=64M", 0).limit_bytes == 32 * MIB);
}

static void logs(void) {
  int original = dup(STDERR_FILENO);
  FILE *log = fopen("log.txt", "w");
  CHECK(log && dup2(fileno(log), STDERR_FILENO) >= 0);
  churn("log=gc+pacer+reducer,trace=options.json", 0);
  CHECK(dup2(original, STDERR_FILENO) >= 0 && fclose(log) == 0);
  CHECK(file_has("log.txt", "full") && file_has("options.json", "\"cycle\""));
}

int main(void) {
  spellings();
  effects();
  logs();
  environment();
}
