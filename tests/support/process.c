#include "tests/support/process.h"

#include "tests/support/scratch.h"

#include <dirent.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

static int is_numbered(const struct dirent *entry) {
  return entry->d_name[0] != '.';
}

static size_t list_folder(const char *folder, struct dirent ***entries) {
  int count = scandir(folder, entries, is_numbered, NULL);
  assert_true(count >= 0);
  return (size_t)count;
}

static void free_entries(struct dirent **entries, size_t count) {
  for (size_t i = 0; i < count; i++)
    free(entries[i]);
  free(entries);
}

static size_t count_entries(const char *folder) {
  struct dirent **entries;
  size_t count = list_folder(folder, &entries);
  free_entries(entries, count);
  return count;
}

size_t thread_count(void) {
  return count_entries("/proc/self/task");
}

size_t descriptor_count(void) {
  return count_entries("/proc/self/fd");
}

size_t mapping_count(void) {
  char *maps = read_file("/proc/self/maps");
  size_t lines = 0;
  for (const char *at = maps; at && *at; at++)
    lines += *at == '\n';
  free(maps);
  assert_at_least(lines, 1);
  return lines;
}

static uint64_t field_of(const char *status, const char *field, int base) {
  const char *found = status ? strstr(status, field) : NULL;
  assert_non_null(found);
  return found ? strtoull(found + strlen(field) + 1, NULL, base) : 0;
}

static uint64_t size_field(const char *field) {
  char *status = read_file("/proc/self/status");
  uint64_t size = field_of(status, field, 10) * KIB;
  free(status);
  return size;
}

uint64_t resident_bytes(void) {
  return size_field("VmRSS");
}

uint64_t address_space_bytes(void) {
  return size_field("VmSize");
}

uint64_t data_bytes(void) {
  return size_field("VmData");
}

size_t threads_named(const char *prefix) {
  struct dirent **entries;
  size_t count = list_folder("/proc/self/task", &entries);
  size_t found = 0;
  for (size_t i = 0; i < count; i++) {
    char *folder = strdup(path_in("/proc/self/task", entries[i]->d_name));
    char *name = read_file(path_in(folder, "comm"));
    found += name && strncmp(name, prefix, strlen(prefix)) == 0;
    free(name);
    free(folder);
  }
  free_entries(entries, count);
  return found;
}

size_t library_thread_fields(const char *field, int base, uint64_t *values, size_t capacity) {
  struct dirent **entries;
  size_t count = list_folder("/proc/self/task", &entries);
  size_t found = 0;
  for (size_t i = 0; i < count && found < capacity; i++) {
    char *folder = strdup(path_in("/proc/self/task", entries[i]->d_name));
    char *status = read_file(path_in(folder, "status"));
    if (status && strstr(status, "Name:\tneap"))
      values[found++] = field_of(status, field, base);
    free(status);
    free(folder);
  }
  free_entries(entries, count);
  return found;
}

bool is_emulated(void) {
  return secure_getenv("QEMU_LD_PREFIX") != NULL;
}

void skip_if_instrumented(void) {
  if (is_emulated() || dlsym(RTLD_DEFAULT, "__sanitizer_set_report_path"))
    skip();
}
