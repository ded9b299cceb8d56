#include "runtime/os/copies.h"

#include "runtime/os/report.h"
#include "runtime/os/sanitizer.h"

#include <gnu/libc-version.h>
#include <link.h>
#include <stdatomic.h>
#include <string.h>

/* Each copy lists all the others, so any of them can be unloaded. Only the loader writes `peers`,
 * through constructors and destructors, one at a time. */
typedef struct publication {
  _Atomic(const np_copy *) copy; /* NULL until it has a heap */
  _Atomic(struct publication *) peers[NP_MOST_COPIES - 1];
} publication;

__attribute__((used)) static publication published __asm__("np_published_copy");

/* A note whose contents are the distance from there to `published`. */
typedef struct {
  ElfW(Nhdr) header;
  char name[8];
  int32_t distance;
} note;

static const note expected = {{sizeof "Neap", sizeof(int32_t), 1}, "Neap", 0};

__asm__(".pushsection .note.neap, \"a\", %note\n"
        ".balign 4\n"
        ".long 5, 4, 1\n"
        ".asciz \"Neap\\0\\0\\0\"\n"
        ".long np_published_copy - .\n"
        ".popsection");

/* In the list of `owner`. False if `old` is not there. */
static bool replace_peer(publication *owner, const publication *old, publication *new) {
  for (size_t i = 0; i < NP_MOST_COPIES - 1; i++)
    if (owner->peers[i] == old) {
      owner->peers[i] = new;
      return true;
    }
  return false;
}

static void introduce(publication *owner, publication *peer) {
  NP_REQUIRE(owner == peer || replace_peer(owner, peer, peer) || replace_peer(owner, NULL, peer),
             "a process can have %d copies of libneap.a: link with libneap.so", NP_MOST_COPIES);
}

static int search_object(struct dl_phdr_info *object, size_t size, void *unused) {
  (void)size, (void)unused;
  for (size_t i = 0; i < object->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
    const char *notes = (const char *)(object->dlpi_addr + segment->p_vaddr);
    /* Looking at every word saves knowing how each linker pads other people's notes. */
    for (size_t at = 0; segment->p_type == PT_NOTE && at + sizeof(note) <= segment->p_memsz;
         at += 4) {
      if (memcmp(notes + at, &expected, offsetof(note, distance)) != 0)
        continue;
      const int32_t *distance = &((const note *)(notes + at))->distance;
      publication *peer = (publication *)((uintptr_t)distance + (uintptr_t)*distance);
      introduce(&published, peer);
      introduce(peer, &published);
    }
  }
  return 0;
}

__attribute__((constructor)) static void meet_peers(void) {
  dl_iterate_phdr(search_object, NULL);
}

__attribute__((destructor)) static void leave_peers(void) {
  for (size_t i = 0; i < NP_MOST_COPIES - 1; i++) {
    publication *peer = atomic_exchange(&published.peers[i], NULL);
    if (peer)
      replace_peer(peer, &published, NULL);
  }
}

void np_copy_publish(const np_copy *copy) {
  np_tsan_release(&published);
  published.copy = copy;
}

size_t np_copies_find(const np_copy *found[static NP_MOST_COPIES]) {
  size_t count = 0;
  for (size_t i = 0; i < NP_MOST_COPIES; i++) {
    publication *peer = i == 0 ? &published : published.peers[i - 1];
    const np_copy *copy = peer ? peer->copy : NULL;
    if (!copy)
      continue;
    np_tsan_acquire(peer);
    size_t at = count++;
    for (; at > 0 && (uintptr_t)found[at - 1] > (uintptr_t)copy; at--)
      found[at] = found[at - 1];
    found[at] = copy;
  }
  return count;
}

bool np_fork_excludes_forks(void) {
  return strverscmp(gnu_get_libc_version(), "2.36") < 0;
}
