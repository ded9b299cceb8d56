#include "runtime/os/copies.h"

#include "runtime/os/report.h"
#include "runtime/os/sanitizer.h"

#include <gnu/libc-version.h>
#include <link.h>
#include <stdatomic.h>
#include <string.h>

typedef _Atomic(const np_copy *) publication;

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

void np_copy_publish(const np_copy *copy) {
  np_tsan_release((void *)&published);
  atomic_store(&published, copy);
}

typedef struct {
  const np_copy **found;
  size_t count;
} search;

static publication *target_of(const note *found) {
  return (publication *)((uintptr_t)&found->distance + (uintptr_t)found->distance);
}

static void add_copy(search *job, publication *theirs) {
  const np_copy *copy = atomic_load(theirs);
  if (!copy)
    return;
  np_tsan_acquire((void *)theirs);
  NP_REQUIRE(job->count < NP_MOST_COPIES,
             "fork cannot serve over %d copies of libneap.a: link with libneap.so", NP_MOST_COPIES);
  job->found[job->count++] = copy;
}

static int search_object(struct dl_phdr_info *object, size_t size, void *job) {
  (void)size;
  for (size_t i = 0; i < object->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
    const char *notes = (const char *)(object->dlpi_addr + segment->p_vaddr);
    /* Looking at every word saves knowing how each linker pads other people's notes. */
    for (size_t at = 0; segment->p_type == PT_NOTE && at + sizeof(note) <= segment->p_memsz;
         at += 4)
      if (memcmp(notes + at, &expected, offsetof(note, distance)) == 0)
        add_copy(job, target_of((const note *)(notes + at)));
  }
  return 0;
}

size_t np_copies_find(const np_copy *found[static NP_MOST_COPIES]) {
  search job = {found, 0};
  dl_iterate_phdr(search_object, &job);
  const np_copy *own = atomic_load(&published);
  for (size_t i = 0; i < job.count; i++)
    if (found[i] == own)
      return job.count;
  add_copy(&job, &published); /* a linker script has dropped the note */
  return job.count;
}

bool np_fork_excludes_forks(void) {
  return strverscmp(gnu_get_libc_version(), "2.36") < 0;
}
