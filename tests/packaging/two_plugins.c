/* Loads the two plugins named by its arguments. A thread inside each forks, both at once, and every
 * child uses the plugin that it is in. Then the main thread forks a child that uses both. */
#include <dlfcn.h>
#include <err.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PLUGINS = 2, FORKS = 30 };

typedef void plugin_function(void (*meanwhile)(void));

static plugin_function *plugins[PLUGINS];
static _Thread_local pid_t child;

static void start_child(void) {
  child = fork();
}

static void end_child(void) {
  int status = 0;
  if (child == 0)
    _exit(0);
  if (child < 0 || waitpid(child, &status, 0) != child || status != 0)
    errx(1, "a child failed");
}

static void *fork_inside(void *plugin) {
  for (int i = 0; i < FORKS; i++) {
    (*(plugin_function **)plugin)(start_child);
    end_child();
  }
  return NULL;
}

int main(int argc, char **argv) {
  if (argc != 1 + PLUGINS)
    errx(2, "usage: two_plugins PLUGIN PLUGIN");
  for (int i = 0; i < PLUGINS; i++) {
    void *library = dlopen(argv[1 + i], RTLD_NOW | RTLD_LOCAL);
    if (!library)
      errx(1, "%s", dlerror());
    plugins[i] = __extension__(plugin_function *) dlsym(library, "plugin_run");
    plugins[i](NULL);
  }
  pthread_t threads[PLUGINS];
  for (int i = 0; i < PLUGINS; i++)
    if (pthread_create(&threads[i], NULL, fork_inside, &plugins[i]))
      errx(1, "cannot start a thread");
  for (int i = 0; i < PLUGINS; i++)
    pthread_join(threads[i], NULL);
  start_child();
  for (int i = 0; i < PLUGINS; i++)
    plugins[i](NULL);
  end_child();
  return 0;
}
