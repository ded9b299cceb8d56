/* The subcommands. Each takes its arguments from argv[1] and returns the exit status. */
#ifndef NEAP_BENCH_COMMANDS_H
#define NEAP_BENCH_COMMANDS_H

int command_run(int argc, char **argv);
int command_once(int argc, char **argv);
int command_list(int argc, char **argv);
int command_report(int argc, char **argv);
int command_retainers(int argc, char **argv);
int command_ratchet(int argc, char **argv);

#endif
