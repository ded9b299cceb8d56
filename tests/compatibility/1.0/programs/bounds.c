/* The library stays inside the caller's structs, each of which ends at an unreadable page here, and
 * gives no meaning to their padding. */
#include "tests/compatibility/1.0/programs/common.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

/* Full of ones, as a struct on the stack may be. */
static void *before_guard(size_t bytes) {
  size_t page = (size_t)sysconf(_SC_PAGESIZE);
  char *start = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(start != MAP_FAILED && mprotect(start + page, page, PROT_NONE) == 0);
  return memset(start + page - bytes, 0xff, bytes);
}

/* Zeroed, but for the padding that follows the bool at `last_flag`. */
static void *with_dirty_padding(size_t bytes, size_t last_flag) {
  char *fields = memset(before_guard(bytes), 0, bytes);
  memset(fields + last_flag + 1, 0xff, 7 - last_flag % 8);
  return fields;
}

int main(void) {
  neap_error *error = before_guard(sizeof *error);
  neap_config *config = with_dirty_padding(sizeof *config, offsetof(neap_config, no_barriers));
  char long_option[400] = {0};
  config->options = memset(long_option, 'x', sizeof long_option - 1);
  CHECK(!neap_heap_create(config, error) && error->code == EINVAL);
  CHECK(memchr(error->message, 0, sizeof error->message) && strstr(error->message, "xxx"));
  config->options = "heap-limit=64M";
  neap_heap *heap = neap_heap_create(config, error);
  CHECK(heap != NULL);

  neap_field *fields = before_guard(2 * sizeof *fields);
  fields[0] = (neap_field){"car", 0};
  fields[1] = (neap_field){"cdr", 8};
  neap_type_info *info = with_dirty_padding(sizeof *info, offsetof(neap_type_info, no_zeroing));
  info->name = "pair";
  info->size = 16;
  info->refs = 3;
  info->fields = fields;
  info->field_count = 2;
  CHECK(neap_type_register(heap, info, error) != NULL);

  neap_stats *stats = before_guard(sizeof *stats);
  neap_stats_read(heap, stats);
  CHECK(stats->eden_collections == 0 && stats->limit_bytes == 64 * MIB);
  uint64_t *first_field = before_guard(sizeof *first_field);
  neap_stats_read_sized(heap, (neap_stats *)first_field, sizeof *first_field);
  CHECK(*first_field == 0);
  neap_heap_destroy(heap);
}
