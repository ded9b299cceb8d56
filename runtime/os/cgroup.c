/* A hierarchy is a tree of groups: v2 has one, v1 has one for each set of controllers, and a hybrid
 * system has both kinds. /proc/self/cgroup names the process's group in each, and
 * /proc/self/mountinfo says where a hierarchy, or a branch of it, appears as folders. A limit binds
 * all the groups below its own, so every folder from the process's up to the mount point counts. */
#include "runtime/os/cgroup.h"

#include "runtime/os/sync.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef enum { V2, V1_MEMORY, V1_CPU, HIERARCHIES } hierarchy;

static const char *const controller_of[HIERARCHIES] = {[V1_MEMORY] = "memory", [V1_CPU] = "cpu"};

static const struct {
  hierarchy kind;
  const char *point;
} usual_mounts[] = {
    {V2, "/sys/fs/cgroup"},
    {V2, "/sys/fs/cgroup/unified"},
    {V1_MEMORY, "/sys/fs/cgroup/memory"},
    {V1_CPU, "/sys/fs/cgroup/cpu"},
    {V1_CPU, "/sys/fs/cgroup/cpu,cpuacct"},
};

typedef struct {
  const char *root;
  char *group[HIERARCHIES];  /* the process's, or NULL */
  bool mounted[HIERARCHIES]; /* according to mountinfo */
  np_cgroup_limits tightest;
  bool failed; /* a limit may have been missed */
} search;

/* ---- Files ---- */

typedef struct {
  FILE *file; /* NULL reads as empty */
  char *line;
  size_t capacity;
} reader;

/* The caller frees the result. Unlike the printf family, this needs next to no stack. */
static char *join(search *s, const char *first, const char *second, const char *third) {
  char *joined = malloc(strlen(first) + strlen(second) + strlen(third) + 1);
  if (joined)
    stpcpy(stpcpy(stpcpy(joined, first), second), third);
  else
    s->failed = true;
  return joined;
}

/* A file that is missing or forbidden will stay so, and must not hide the limits in the others. */
static bool is_lasting(int error) {
  return error == ENOENT || error == ENOTDIR || error == ENAMETOOLONG || error == EACCES ||
         error == EPERM;
}

static reader open_reader(search *s, const char *folder, const char *name) {
  reader opened = {0};
  char *path = join(s, folder, "/", name);
  if (path) {
    opened.file = fopen(path, "re");
    s->failed |= !opened.file && !is_lasting(errno);
  }
  free(path);
  return opened;
}

static void close_reader(reader *from) {
  if (from->file)
    (void)fclose(from->file);
  free(from->line);
}

static bool grow_line(reader *from) {
  size_t capacity = from->capacity ? 2 * from->capacity : 256;
  char *line = realloc(from->line, capacity);
  if (line) {
    from->line = line;
    from->capacity = capacity;
  }
  return line != NULL;
}

/* Of any length, without its newline. NULL at the end, and once the search has failed. */
static char *next_line(search *s, reader *from) {
  if (!from->file || s->failed)
    return NULL;
  for (size_t length = 0; length + 1 < from->capacity || grow_line(from);) {
    bool more = fgets(from->line + length, (int)(from->capacity - length), from->file) != NULL;
    if (ferror(from->file))
      break;
    if (!more)
      return length > 0 ? from->line : NULL;
    length += strcspn(from->line + length, "\n");
    if (from->line[length] == '\n') {
      from->line[length] = '\0';
      return from->line;
    }
  }
  s->failed = true;
  return NULL;
}

/* ---- The limits of one group ---- */

/* 0 for each way to say "no limit": "max", -1, and the number just under 2^63 that v1 gives. */
static uint64_t parse_amount(const char *text) {
  uint64_t amount = text ? strtoull(text, NULL, 10) : 0;
  return amount < UINT64_C(1) << 62 ? amount : 0;
}

static uint64_t read_amount(search *s, const char *folder, const char *name) {
  reader from = open_reader(s, folder, name);
  uint64_t amount = parse_amount(next_line(s, &from));
  close_reader(&from);
  return amount;
}

static void tighten(uint64_t *limit, uint64_t amount) {
  if (amount > 0 && amount < *limit)
    *limit = amount;
}

static void tighten_cpus(search *s, uint64_t quota, uint64_t period) {
  if (period > 0)
    tighten(&s->tightest.cpus, (quota + period - 1) / period);
}

static void read_v2(search *s, const char *folder) {
  tighten(&s->tightest.memory_max, read_amount(s, folder, "memory.max"));
  tighten(&s->tightest.memory_high, read_amount(s, folder, "memory.high"));
  reader from = open_reader(s, folder, "cpu.max");
  const char *line = next_line(s, &from); /* "quota period" */
  if (line)
    tighten_cpus(s, parse_amount(line), parse_amount(strchr(line, ' ')));
  close_reader(&from);
}

static void read_v1_cpu(search *s, const char *folder) {
  uint64_t quota = read_amount(s, folder, "cpu.cfs_quota_us");
  if (quota > 0)
    tighten_cpus(s, quota, read_amount(s, folder, "cpu.cfs_period_us"));
}

/* The kernel's own minimum over the group and its ancestors, including those above the mount. False
 * if the folder does not give it. */
static bool read_v1_inherited_memory(search *s, const char *folder) {
  static const char key[] = "hierarchical_memory_limit ";
  reader from = open_reader(s, folder, "memory.stat");
  const char *line = next_line(s, &from);
  while (line && strncmp(line, key, strlen(key)) != 0)
    line = next_line(s, &from);
  bool found = line != NULL;
  if (found)
    tighten(&s->tightest.memory_max, parse_amount(line + strlen(key)));
  close_reader(&from);
  return found;
}

/* ---- The groups in one mount ---- */

/* What follows `ancestor` in `path`, or NULL if it does not begin with those whole names. */
static const char *after(const char *path, const char *ancestor) {
  size_t length = strcmp(ancestor, "/") == 0 ? 0 : strlen(ancestor);
  if (strncmp(path, ancestor, length) != 0 || (path[length] != '/' && path[length] != '\0'))
    return NULL;
  return strcmp(path + length, "/") == 0 ? "" : path + length;
}

/* The way down to `group` from `top`, the group at a mount point, or NULL if `top` does not enclose
 * it. Both start at the root of the cgroup namespace, and climb out of it with "/..". */
static const char *way_down(const char *top, const char *group) {
  while (after(top, "/..") && after(group, "/..")) {
    top += strlen("/..");
    group += strlen("/..");
  }
  if (!after(top, "/.."))
    return after(group, "/..") ? NULL : after(group, top);
  /* The names between an ancestor of the namespace and the group are hidden, so only the ancestor
   * itself can be read. */
  while (after(top, "/.."))
    top += strlen("/..");
  return *top ? NULL : "";
}

static void read_mount(search *s, hierarchy kind, const char *top, const char *point) {
  const char *way = s->group[kind] ? way_down(top, s->group[kind]) : NULL;
  char *folder = way ? join(s, s->root, point, way) : NULL;
  if (!folder)
    return;
  char *below_point = folder + strlen(folder) - strlen(way);
  bool inherited = false; /* once is enough, and memory.stat is costly for the kernel to make */
  for (char *end = strchr(folder, '\0'); end; end = strrchr(below_point, '/')) {
    *end = '\0';
    if (kind == V2) {
      read_v2(s, folder);
    } else if (kind == V1_CPU) {
      read_v1_cpu(s, folder);
    } else {
      tighten(&s->tightest.memory_max, read_amount(s, folder, "memory.limit_in_bytes"));
      inherited = inherited || read_v1_inherited_memory(s, folder);
    }
  }
  free(folder);
}

/* ---- /proc ---- */

/* Whether a list with commas has that very word: "cpuset" is not "cpu". */
static bool lists(const char *list, const char *word) {
  for (;;) {
    size_t length = strcspn(list, ",");
    if (length == strlen(word) && strncmp(list, word, length) == 0)
      return true;
    if (!list[length])
      return false;
    list += length + 1;
  }
}

/* A line is "number:controller,controller:path", with no controllers for v2. */
static void find_groups(search *s) {
  reader from = open_reader(s, s->root, "proc/self/cgroup");
  s->failed |= !from.file;
  for (char *rest; (rest = next_line(s, &from));) {
    (void)strsep(&rest, ":");
    const char *controllers = strsep(&rest, ":");
    for (hierarchy kind = V2; rest && kind < HIERARCHIES; kind++)
      if (!s->group[kind] && (kind == V2 ? !*controllers : lists(controllers, controller_of[kind])))
        s->group[kind] = join(s, rest, "", "");
  }
  close_reader(&from);
}

/* In mountinfo a space, tab, newline or backslash is a backslash and three octal digits. */
static void unescape(char *path) {
  char *to = path;
  for (const char *from = path; *from; to++) {
    if (*from == '\\' && strspn(from + 1, "01234567") >= 3) {
      *to = (char)((from[1] - '0') * 64 + (from[2] - '0') * 8 + (from[3] - '0'));
      from += 4;
    } else {
      *to = *from++;
    }
  }
  *to = '\0';
}

/* A line is "id parent device top point options [optional fields] - type source controllers". */
static void read_mountinfo_line(search *s, char *rest) {
  for (int skipped = 0; skipped < 3; skipped++)
    (void)strsep(&rest, " ");
  char *top = strsep(&rest, " ");
  char *point = strsep(&rest, " ");
  const char *field = strsep(&rest, " ");
  while (field && strcmp(field, "-") != 0)
    field = strsep(&rest, " ");
  const char *type = strsep(&rest, " ");
  (void)strsep(&rest, " ");
  if (!rest)
    return;
  unescape(top);
  unescape(point);
  for (hierarchy kind = V2; kind < HIERARCHIES; kind++) {
    if (kind == V2 ? strcmp(type, "cgroup2") == 0
                   : strcmp(type, "cgroup") == 0 && lists(rest, controller_of[kind])) {
      s->mounted[kind] = true;
      read_mount(s, kind, top, point);
    }
  }
}

static void read_mounts(search *s) {
  reader from = open_reader(s, s->root, "proc/self/mountinfo");
  for (char *line; (line = next_line(s, &from));)
    read_mountinfo_line(s, line);
  close_reader(&from);
  for (size_t i = 0; i < sizeof usual_mounts / sizeof *usual_mounts; i++)
    if (!s->mounted[usual_mounts[i].kind])
      read_mount(s, usual_mounts[i].kind, "/", usual_mounts[i].point);
}

bool np_cgroup_read(const char *root, np_cgroup_limits *limits) {
  int saved_errno = errno;
  int cancellation = np_cancellation_off();
  search s = {.root = root, .tightest = {NP_UNLIMITED, NP_UNLIMITED, NP_UNLIMITED}};
  find_groups(&s);
  read_mounts(&s);
  for (hierarchy kind = V2; kind < HIERARCHIES; kind++)
    free(s.group[kind]);
  if (!s.failed)
    *limits = s.tightest;
  np_cancellation_restore(cancellation);
  errno = saved_errno;
  return !s.failed;
}
