#include <ebb.h>

#include <err.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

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

int main(int argc, char **argv) {
  if (argc < 2 || argc > 3 || argv[1][0] == '-')
    errx(2, "usage: ebb FILE [SCALE]");
  ebb_program program = {.name = argv[1], .scale = argc == 3 ? parse_scale(argv[2]) : 1};

  neap_config config = ebb_config();
  neap_error error;
  neap_heap *heap = neap_heap_create(&config, &error);
  if (!heap)
    errx(2, "%s", error.message);

  char *source = read_file(program.name, &program.length);
  program.source = source;
  ebb_run(heap, &program);
  neap_heap_destroy(heap);
  free(source);
  if (fflush(stdout) != 0)
    err(1, "cannot write to standard output");
  return 0;
}
