/* Global variables. Code refers to the (name . value) itself, so only the compiler and the host
 * search for one. */
#include "runtime.h"

value ebb_find_global(const ebb_thread *thread, value name) {
  for (value list = thread->machine->roots.globals; list != NIL; list = cdr(list))
    if (car(car(list)) == name)
      return car(list);
  return NIL;
}

value ebb_global(ebb_thread *thread, value name) {
  value found = ebb_find_global(thread, name);
  if (found != NIL)
    return found;
  value *globals = &thread->machine->roots.globals;
  *globals = ebb_cons(thread, ebb_cons(thread, name, UNSET), *globals);
  return car(*globals);
}

void ebb_define(ebb_thread *thread, const char *name, value any) {
  pair *global = unbox(ebb_global(thread, ebb_symbol(thread, name)));
  neap_store_word(thread->mutator, &global->cdr, any);
}
