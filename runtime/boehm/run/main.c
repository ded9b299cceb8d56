/* neap-run PROGRAM ARG...: starts a program with Neap's libgc.so.1 ahead of the system's. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* As env(1) has them. */
enum { OWN_FAILURE = 125, CANNOT_RUN = 126, NOT_FOUND = 127 };

static const char usage[] = "Usage: neap-run PROGRAM [ARG...]\n"
                            "Runs a program that was linked with the Boehm collector on Neap.\n"
                            "NEAP_OPTIONS=log=gc shows each collection.\n";

/* NOLINTBEGIN(concurrency-mt-unsafe): there is one thread */

static _Noreturn void fail(int status, const char *action, const char *subject, const char *cause) {
  (void)fprintf(stderr, "neap-run: cannot %s %s: %s\n", action, subject, cause);
  exit(status);
}

/* It is found from this program's own place, so that an installed tree can be moved. */
static void find_folder(char folder[static PATH_MAX]) {
  char library[PATH_MAX + sizeof LIBRARY_FROM_HERE];
  if (!realpath("/proc/self/exe", library))
    fail(OWN_FAILURE, "resolve", "/proc/self/exe", strerror(errno));
  memcpy(strrchr(library, '/') + 1, LIBRARY_FROM_HERE, sizeof LIBRARY_FROM_HERE);
  if (!realpath(library, folder))
    fail(OWN_FAILURE, "find", library, strerror(errno));
  *strrchr(folder, '/') = '\0';
  if (strpbrk(folder, ":;$"))
    fail(OWN_FAILURE, "use", folder,
         "LD_LIBRARY_PATH cannot hold a colon, a semicolon or a dollar");
}

int main(int argc, char **argv) {
  if (argc == 2 && (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0))
    return fputs(usage, stdout) < 0;
  char **command = argv + 1 + (argc > 1 && strcmp(argv[1], "--") == 0);
  if (!*command || (command == argv + 1 && **command == '-')) {
    (void)fputs(usage, stderr);
    return OWN_FAILURE;
  }
  char folder[PATH_MAX];
  find_folder(folder);
  const char *rest = getenv("LD_LIBRARY_PATH");
  char *path;
  if (asprintf(&path, "%s%s%s", folder, rest && *rest ? ":" : "", rest ? rest : "") < 0 ||
      setenv("LD_LIBRARY_PATH", path, 1) != 0)
    fail(OWN_FAILURE, "set", "LD_LIBRARY_PATH", strerror(errno));
  execvp(*command, command);
  fail(errno == ENOENT ? NOT_FOUND : CANNOT_RUN, "run", *command, strerror(errno));
}

/* NOLINTEND(concurrency-mt-unsafe) */
