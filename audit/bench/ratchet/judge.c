#include "audit/bench/ratchet/judge.h"

#include "audit/bench/driver/worker.h"
#include "audit/bench/ratchet/baseline.h"

#include <string.h>

typedef struct {
  const ratchet_request *request;
  json_t *known; /* {probe: {counter: anything}} */
  json_t *baseline, *cells, *defects;
} hearing;

static json_t *ask(const hearing *state, json_t *question) {
  return worker_ask("bench-probes", question, state->request->timeout_seconds);
}

/* `counter` is NULL for a defect of the whole probe. */
static void add_defect(hearing *state, const char *probe, const char *counter, const char *kind,
                       const char *message) {
  json_array_append_new(state->defects, json_pack("{ss ss? ss ss}", "probe", probe, "counter",
                                                  counter, "kind", kind, "message", message));
}

/* A NULL counter stands for any of the probe's. */
static bool covers(const char *name, const char *probe, const char *counter) {
  size_t length = strlen(probe);
  if (strncasecmp(name, probe, length) != 0)
    return false;
  return name[length] == '\0' ||
         (name[length] == '.' && (!counter || strcasecmp(name + length + 1, counter) == 0));
}

static bool is_chosen(const hearing *state, const char *probe, const char *counter) {
  for (int i = 0; i < state->request->name_count; i++)
    if (covers(state->request->names[i], probe, counter))
      return true;
  return state->request->name_count == 0;
}

static void check_name(const hearing *state, const char *name) {
  const char *probe;
  const char *counter;
  json_t *counters;
  json_t *unused;
  json_object_foreach(state->known, probe, counters) {
    json_object_foreach(counters, counter, unused) {
      if (covers(name, probe, counter))
        return;
    }
  }
  fatal("unknown probe or cell '%s': neap-bench ratchet lists them", name);
}

static void check_pinned(hearing *state, const char *probe, json_t *cells) {
  const json_t *counters = json_object_get(state->known, probe);
  if (!counters) {
    add_defect(state, probe, NULL, "unknown",
               "there is no such probe: take it out of the baseline");
    return;
  }
  if (!json_is_object(cells))
    add_defect(state, probe, NULL, "malformed", "its entry in the baseline must be an object");
  const char *counter;
  json_t *pinned;
  json_object_foreach(cells, counter, pinned) {
    if (!json_object_get(counters, counter))
      add_defect(state, probe, counter, "unknown",
                 "there is no such counter: take it out of the baseline");
    else if (baseline_fault(pinned))
      add_defect(state, probe, counter, "malformed", baseline_fault(pinned));
  }
}

static json_t *pinned_cell(const hearing *state, const char *probe, const char *counter) {
  return json_object_get(json_object_get(state->baseline, probe), counter);
}

static void check_complete(hearing *state, const char *probe, json_t *counters) {
  const char *counter;
  json_t *unused;
  json_object_foreach(counters, counter, unused) {
    bool about_to_be_pinned = state->request->repin && is_chosen(state, probe, counter);
    if (!pinned_cell(state, probe, counter) && !about_to_be_pinned)
      add_defect(state, probe, counter, "unpinned", "the baseline lacks it: add it with --repin");
  }
}

static const char *verdict_on(const json_t *pinned, double measured) {
  if (!pinned || baseline_fault(pinned))
    return "unjudged";
  if (baseline_admits(pinned, measured))
    return "within";
  return measured > number_at(pinned, "value") ? "above" : "below";
}

static void judge_cell(hearing *state, const char *probe, const char *counter, json_t *runs[2]) {
  json_t *measured = json_object_get(runs[0], counter);
  if (!json_is_integer(measured) || json_integer_value(measured) < 0) {
    add_defect(state, probe, counter, "unmeasured", "the probe gave no count for it");
  } else if (!json_equal(measured, json_object_get(runs[1], counter))) {
    add_defect(state, probe, counter, "unreproducible", "two runs gave different counts");
  } else {
    const json_t *pinned = pinned_cell(state, probe, counter);
    json_array_append_new(
        state->cells, json_pack("{ss ss sO sO? sO? ss}", "probe", probe, "counter", counter,
                                "measured", measured, "pinned", json_object_get(pinned, "value"),
                                "band_percent", json_object_get(pinned, "band_percent"), "verdict",
                                verdict_on(pinned, json_number_value(measured))));
  }
}

static void judge_probe(hearing *state, const char *probe, json_t *counters) {
  json_t *runs[2] = {NULL, NULL};
  const char *error = NULL;
  for (size_t i = 0; i < 2 && !error; i++) {
    runs[i] = ask(state, json_pack("{ss ss}", "probe", probe, "options", state->request->options));
    error = text_at(runs[i], "error");
  }
  if (error) {
    add_defect(state, probe, NULL, "failed", error);
  } else if (number_at(runs[0], "eden_collections") + number_at(runs[0], "full_collections") == 0) {
    add_defect(state, probe, NULL, "never-collected", "it never collected, so it shows nothing");
  } else {
    const char *counter;
    json_t *unused;
    json_object_foreach(counters, counter, unused) {
      if (is_chosen(state, probe, counter))
        judge_cell(state, probe, counter, runs);
    }
  }
  json_decref(runs[0]);
  json_decref(runs[1]);
}

json_t *ratchet_judge(const ratchet_request *request, json_t *baseline) {
  hearing state = {request, NULL, baseline, json_array(), json_array()};
  state.known = ask(&state, json_object());
  if (text_at(state.known, "error"))
    fatal("cannot list the probes: %s", text_at(state.known, "error"));
  for (int i = 0; i < request->name_count; i++)
    check_name(&state, request->names[i]);

  const char *probe;
  json_t *members;
  json_object_foreach(baseline, probe, members) {
    check_pinned(&state, probe, members);
  }
  json_object_foreach(state.known, probe, members) {
    check_complete(&state, probe, members);
    if (is_chosen(&state, probe, NULL))
      judge_probe(&state, probe, members);
  }
  json_decref(state.known);
  return json_pack("{so so}", "cells", state.cells, "defects", state.defects);
}
