#include "runtime/heap/phase.h"

#include "runtime/os/report.h"

void np_phase_enter(_Atomic np_phase *phases, np_scope scope, np_phase next,
                    const np_stopped_world *stopped) {
  np_phase now = NP_GET(phases[scope]);
  np_phase expected = now == NP_PHASE_RETIRE                         ? NP_PHASE_IDLE
                      : now == NP_PHASE_IDLE && scope == NP_NO_SCOPE ? NP_PHASE_UNLINK
                                                                     : (np_phase)(now + 1);
  NP_REQUIRE(next == expected && (stopped || np_phase_logs(now) == np_phase_logs(next)),
             "a cycle cannot go from phase %d to phase %d here", (int)now, (int)next);
  atomic_store(&phases[scope], next);
}

void np_phase_repeat(_Atomic np_phase *phases) {
  NP_REQUIRE(NP_GET(phases[NP_FULL]) == NP_PHASE_MARK, "a round ended before it had marked");
  atomic_store(&phases[NP_FULL], NP_PHASE_START);
}
