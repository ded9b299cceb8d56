#include "audit/bench/driver/commands.h"
#include "audit/bench/driver/flags.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int command_help(int argc, char **argv) {
  (void)argc;
  (void)argv;
  print_help();
  return EXIT_SUCCESS;
}

static const struct {
  const char *name;
  int (*run)(int argc, char **argv);
} commands[] = {
    {"run", command_run},       {"once", command_once},       {"list", command_list},
    {"report", command_report}, {"ratchet", command_ratchet}, {"retainers", command_retainers},
    {"help", command_help},
};

static int dispatch(int argc, char **argv) {
  for (size_t i = 0; argc > 1 && i < sizeof commands / sizeof commands[0]; i++)
    if (strcmp(argv[1], commands[i].name) == 0)
      return commands[i].run(argc - 1, argv + 1);
  return command_run(argc, argv);
}

int main(int argc, char **argv) {
  int status = dispatch(argc, argv);
  if (fflush(stdout) != 0 || ferror(stdout)) {
    perror("neap-bench: cannot write the output");
    return EXIT_FAILURE;
  }
  return status;
}
