#include "audit/bench/worker/interruptions.h"

#include "audit/bench/worker/result.h"

#include <sys/mman.h>

FILE *interruptions_open(void) {
  int file = memfd_create("interruptions", MFD_CLOEXEC);
  FILE *log = file < 0 ? NULL : fdopen(file, "w+");
  if (!log)
    result_fail("cannot create the log of interruptions");
  return log;
}

void interruptions_add(FILE *log, interruption entry) {
  if (fwrite(&entry, sizeof entry, 1, log) != 1)
    result_fail("cannot write the log of interruptions");
}

timeline interruptions_read(FILE *log, uint64_t duration_ns) {
  timeline line = {.duration_ns = (double)duration_ns};
  if (fseek(log, 0, SEEK_SET) != 0)
    result_fail("cannot write the log of interruptions");
  for (interruption entry; fread(&entry, sizeof entry, 1, log) == 1;) {
    uint64_t end_ns = entry.end_ns < duration_ns ? entry.end_ns : duration_ns;
    if (entry.start_ns <= end_ns)
      intervals_add(entry.kind == INTERRUPTION_PAUSE ? &line.pauses : &line.stalls,
                    (interval){(double)entry.start_ns, (double)end_ns, entry.thread});
  }
  if (ferror(log))
    result_fail("cannot read the log of interruptions");
  return line;
}
