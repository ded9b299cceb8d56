#include "audit/bench/experiments/chains.h"

static gc_type link_type;

void chains_prepare(void) {
  link_type = gc_register("link", sizeof(chain_link), GC_SLOT(chain_link, next));
}

chain_link *chain_link_new(bench_thread *thread, chain_link *next, uint64_t stamp) {
  bench_steps(thread, 1 + sizeof(chain_link) / STEP_BYTES);
  chain_link *fresh = neap_alloc(thread->gc, link_type);
  if (fresh)
    *fresh = (chain_link){.next = next, .stamp = stamp};
  return fresh;
}

size_t chains_fill(bench_thread *thread, chain_link **chains, size_t count, bool garbage) {
  size_t links = 0;
  for (; links < count * CHAIN_LINKS; links++) {
    chain_link **head = &chains[links / CHAIN_LINKS];
    if (garbage && !chain_link_new(thread, NULL, 0))
      break;
    chain_link *fresh = chain_link_new(thread, *head, links);
    if (!fresh)
      break;
    gc_store(thread->gc, head, fresh);
  }
  return links * sizeof(chain_link);
}

void chains_check(bench_thread *thread, chain_link *const *chains, size_t bytes) {
  const chain_link *link = NULL;
  for (size_t stamp = bytes / sizeof(chain_link); stamp-- > 0; link = link->next) {
    if (!link)
      link = chains[stamp / CHAIN_LINKS];
    bench_check(link && link->stamp == stamp, "a live list was overwritten");
    bench_steps(thread, 2);
  }
}

void chains_drop(bench_thread *thread, chain_link **chains, size_t count) {
  for (size_t i = 0; i < count; i++) {
    gc_store(thread->gc, &chains[i], NULL);
    bench_steps(thread, 1);
  }
}
