#include <ebb.h>

#include <err.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char *read_file(const char *path, size_t *length) {
  char *text = NULL;
  FILE *file = fopen(path, "rb");
  FILE *copy = open_memstream(&text, length);
  if (!file || !copy)
    err(2, "cannot open %s", path);
  for (int byte; (byte = getc(file)) != EOF;)
    putc(byte, copy);
  if (ferror(file) || fclose(file) != 0 || fclose(copy) != 0)
    err(2, "cannot read %s", path);
  return text;
}

static double parse_scale(const char *text) {
  char *end;
  double scale = strtod(text, &end);
  if (*end || !isfinite(scale) || scale <= 0)
    errx(2, "SCALE must be a positive number, not \"%s\"", text);
  return scale;
}

/* Not through stderr, whose lock may be held by a thread that a collection has stopped. */
static void print_warning(const char *message, void *data) {
  (void)data;
  dprintf(STDERR_FILENO, "neap: %s\n", message);
}

int main(int argc, char **argv) {
  if (argc < 2 || argc > 3 || argv[1][0] == '-')
    errx(2, "usage: ebb FILE [SCALE]");
  ebb_options options = {.name = argv[1],
                         .scale = argc == 3 ? parse_scale(argv[2]) : 1,
                         .on_error = ebb_exit_with,
                         .on_warning = print_warning};
  ebb_error error;
  ebb_instance *instance = ebb_open(&options, &error);
  if (!instance)
    errx(2, "%s", error.message);

  size_t length;
  char *source = read_file(options.name, &length);
  ebb_eval(instance, source, length);
  ebb_close(instance, NULL);
  free(source);
  if (fflush(stdout) != 0)
    err(1, "cannot write to standard output");
  return 0;
}
