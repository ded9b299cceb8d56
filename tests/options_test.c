/* Options as people type them, and what they are told when they get one wrong. */
#include "runtime/heap/heap.h"
#include "tests/support/waiting.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static np_options options_of(const char *text) {
  fixture *f = fixture_open(text);
  np_options options = f->heap->options;
  fixture_close(f);
  return options;
}

static uint64_t limit_of(const char *text) {
  fixture *f = fixture_open(text);
  uint64_t limit = stats_of(f).limit_bytes;
  fixture_close(f);
  return limit;
}

static const char *refusal_of(const char *text) {
  static neap_error error;
  error = (neap_error){0};
  if (neap_heap_create(&(neap_config){.options = text}, &error))
    fail_msg("\"%s\" was accepted", text);
  assert_int_equal(error.code, EINVAL);
  assert_at_most(strnlen(error.message, sizeof error.message), sizeof error.message - 1);
  return error.message;
}

static void no_config_means_the_documented_defaults(void **state) {
  (void)state;
  const void *configs[] = {NULL, &(neap_config){0}, &(neap_config){.options = ""},
                           &(neap_config){.options = " ,\t,\r\n"}};
  for (size_t i = 0; i < LENGTH(configs); i++) {
    fixture *f = fixture_open_with(configs[i]);
    const np_options *options = &f->heap->options;
    assert_true(options->concurrent && options->generational);
    assert_true(options->return_blocks && options->reducer);
    assert_false(options->continuous || options->verify || options->memory_saver);
    assert_int_equal(options->collect_every, 0);
    assert_int_equal(options->retain_blocks, 1);
    assert_int_equal(options->log, 0);
    assert_string_equal(options->trace, "");
    fixture_close(f);
  }
}

static void sizes_take_any_usual_spelling(void **state) {
  (void)state;
  static const char *const spellings[] = {"512M",   "512m",  "512MB",     "512MiB",    "512mib",
                                          "512 MB", "512Mi", "524288K",   "524288kb",  "0.5G",
                                          ".5gib",  "0512M", "536870912", "536870912B"};
  for (size_t i = 0; i < LENGTH(spellings); i++) {
    char text[64];
    snprintf(text, sizeof text, "heap-limit=%s", spellings[i]);
    assert_int_equal(limit_of(text), 512 * MIB);
  }
  assert_int_equal(limit_of("heap-limit=1.5G"), 1536 * MIB);
  assert_int_equal(limit_of("heap-limit=5G"), 5 * GIB);
}

static void switches_take_any_usual_spelling(void **state) {
  (void)state;
  static const char *const on[] = {"verify=on", "verify=ON", "verify=True", "verify=1"};
  static const char *const off[] = {"reducer=off", "reducer=Off", "reducer=FALSE", "reducer=0"};
  for (size_t i = 0; i < LENGTH(on); i++) {
    assert_true(options_of(on[i]).verify);
    assert_false(options_of(off[i]).reducer);
  }
}

static void spacing_and_case_change_nothing(void **state) {
  (void)state;
  static const char *const texts[] = {
      "heap-limit=64M,retain-blocks=3",
      "heap-limit=64M,retain-blocks=3,",
      "  heap-limit = 64M , retain-blocks = 3 , ",
      "HEAP-LIMIT=64m,Retain-Blocks=3",
      "heap-limit=64M,\r\n\tretain-blocks=3\r\n",
      "\xEF\xBB\xBFheap-limit=64M,retain-blocks=3\r\n", /* a file saved by Notepad */
      "heap-limit=1G,retain-blocks=3,,heap-limit=64M",
  };
  for (size_t i = 0; i < LENGTH(texts); i++) {
    np_options options = options_of(texts[i]);
    assert_int_equal(options.heap_limit, 64 * MIB);
    assert_int_equal(options.retain_blocks, 3);
  }
}

static void topics_and_percentages_parse(void **state) {
  (void)state;
  np_options options = np_options_default();
  assert_true(np_options_parse(&options, "log = GC + reducer, heap-growth=80 %", "", NULL));
  assert_int_equal(options.log, NP_LOG_GC | NP_LOG_REDUCER);
  assert_int_equal(options.heap_growth, 80);
  assert_true(np_options_parse(&options, "log=pacer,trace= my trace.json ", "", NULL));
  assert_int_equal(options.log, NP_LOG_PACER);
  assert_string_equal(options.trace, "my trace.json");
  static const char *const refusals[] = {"trace=off", "trace=No", "trace = false", "trace=0"};
  for (size_t i = 0; i < LENGTH(refusals); i++) {
    np_options refused = options;
    assert_true(np_options_parse(&refused, refusals[i], "", NULL));
    assert_string_equal(refused.trace, "");
  }
  assert_true(np_options_parse(&options, "log=off,trace=none", "", NULL));
  assert_int_equal(options.log, 0);
  assert_string_equal(options.trace, "");
}

static void an_unknown_name_is_quoted(void **state) {
  (void)state;
  assert_contains(refusal_of("verify=on, heap-limt=1G"), "unknown option \"heap-limt\"");
  assert_contains(refusal_of("verify-all=on"), "\"verify-all\"");
  assert_contains(refusal_of("%s%n=1"), "\"%s%n\"");
  assert_contains(refusal_of("=on"), "unknown option");
  assert_null(neap_heap_create(&(neap_config){.options = "nonsense"}, NULL));
}

static void a_bad_value_is_quoted_with_its_option(void **state) {
  (void)state;
  static const char *const cases[][2] = {
      {"verify", "maybe"},
      {"verify", ""},
      {"verify", "on;log=gc"},
      {"heap-limit", "lots"},
      {"heap-limit", "-1G"},
      {"heap-limit", "512"},
      {"heap-limit", "1X"},
      {"heap-limit", "1GG"},
      {"heap-limit", "M"},
      {"heap-limit", "1.2.3G"},
      {"heap-limit", "99999T"},
      {"heap-limit", "18446744073709551617"},
      {"collect-every", "1.5"},
      {"collect-every", "1K"},
      {"retain-blocks", "-1"},
      {"markers", "0"},
      {"heap-growth", "0%"},
      {"log", "gc+everything"},
      {"log", ""},
      {"trace", ""},
  };
  for (size_t i = 0; i < LENGTH(cases); i++) {
    char text[80];
    snprintf(text, sizeof text, "%s=%s", cases[i][0], cases[i][1]);
    const char *message = refusal_of(text);
    char quoted[80];
    snprintf(quoted, sizeof quoted, "\"%s\"", cases[i][1]);
    assert_contains(message, cases[i][0]);
    assert_contains(message, quoted);
  }
}

static void overlong_text_still_gets_a_whole_sentence(void **state) {
  (void)state;
  char text[5000] = "trace=";
  memset(text + 6, 'x', sizeof text - 7);
  assert_contains(refusal_of(text), "a path of under");
  assert_contains(refusal_of(text + 6), "xxx\" in ");
}

static void the_variable_overrides_only_what_it_names(void **state) {
  (void)state;
  set_variable("NEAP_OPTIONS", "heap-limit=32M");
  np_options options = options_of("heap-limit=64M,retain-blocks=2");
  set_variable("NEAP_OPTIONS", NULL);
  assert_int_equal(options.heap_limit, 32 * MIB);
  assert_int_equal(options.retain_blocks, 2);
}

static void a_mistake_in_the_variable_is_blamed_on_it(void **state) {
  (void)state;
  assert_null(strstr(refusal_of("verfy=on"), "NEAP_OPTIONS"));
  set_variable("NEAP_OPTIONS", "verfy=on");
  const char *message = refusal_of("verify=on");
  set_variable("NEAP_OPTIONS", NULL);
  assert_contains(message, "\"verfy\" in NEAP_OPTIONS");
}

static void collect_every_counts_allocations_of_any_size(void **state) {
  fixture *f = *state;
  for (size_t i = 0; i < 100; i++) {
    grow(f, 0, 12);
    new_bytes(f, i * KIB);
  }
  assert_in_range(collections(f), 99, 101);
  assert_true(list_is_intact(f->roots[0], 1200));
}

static void continuous_needs_no_allocation(void **state) {
  fixture *f = *state;
  grow(f, 0, 100);
  AWAIT(f->mutator, collections(f) >= 20);
  assert_true(list_is_intact(f->roots[0], 100));
}

/* An older program passes a shorter struct, and a newer one a longer. */
static void a_config_may_be_of_another_version(void **state) {
  (void)state;
  struct {
    neap_config known;
    uint64_t later;
  } config = {.known = {.options = "heap-limit=8M", .no_barriers = true}};
  neap_heap *heap = neap_heap_create_sized(&config.known, offsetof(neap_config, tag_mask), NULL);
  assert_non_null(heap);
  assert_int_equal(heap->options.heap_limit, 8 * MIB);
  assert_false(heap->no_barriers);
  neap_heap_destroy(heap);
  heap = neap_heap_create_sized(&config.known, sizeof config, NULL);
  assert_non_null(heap);
  assert_true(heap->no_barriers);
  neap_heap_destroy(heap);
  config.later = 1;
  neap_error error;
  assert_null(neap_heap_create_sized(&config.known, sizeof config, &error));
  assert_int_equal(error.code, ENOTSUP);
  assert_contains(error.message, "neap_config");
}

static void a_tag_that_no_word_could_match_is_refused(void **state) {
  (void)state;
  neap_error error;
  assert_null(neap_heap_create(&(neap_config){.tag_mask = 3, .tag_value = 4}, &error));
  assert_contains(error.message, "tag_value");
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(no_config_means_the_documented_defaults),
      cmocka_unit_test(sizes_take_any_usual_spelling),
      cmocka_unit_test(switches_take_any_usual_spelling),
      cmocka_unit_test(spacing_and_case_change_nothing),
      cmocka_unit_test(topics_and_percentages_parse),
      cmocka_unit_test(an_unknown_name_is_quoted),
      cmocka_unit_test(a_bad_value_is_quoted_with_its_option),
      cmocka_unit_test(overlong_text_still_gets_a_whole_sentence),
      cmocka_unit_test(the_variable_overrides_only_what_it_names),
      cmocka_unit_test(a_mistake_in_the_variable_is_blamed_on_it),
      WITH(collect_every_counts_allocations_of_any_size, "concurrent=off,collect-every=13"),
      WITH(continuous_needs_no_allocation, "continuous=on"),
      cmocka_unit_test(a_config_may_be_of_another_version),
      cmocka_unit_test(a_tag_that_no_word_could_match_is_refused),
  };
  return RUN_SUITE(tests, argc, argv);
}
