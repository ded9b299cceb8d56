/* From source text to instructions, and the stack machine that runs them. */
#ifndef EBB_CODE_H
#define EBB_CODE_H

#include "runtime.h"

typedef enum {
  OP_CONSTANT,   /* pushes `constant` */
  OP_LOCAL,      /* pushes variable `operand` of the frame `depth` levels out */
  OP_SET_LOCAL,  /* the three that assign leave the value on the stack */
  OP_GLOBAL,     /* `constant` is the (name . value) */
  OP_SET_GLOBAL, /* fails unless it is defined */
  OP_DEFINE_GLOBAL,
  OP_CLOSURE, /* `constant` is its code */
  OP_POP,
  OP_JUMP,        /* skips `operand` instructions */
  OP_JUMP_IF_NOT, /* pops the condition */
  OP_JUMP_OR_POP, /* jumps and keeps the top value, unless it is #f */
  OP_CALL,        /* takes a procedure and `operand` arguments */
  OP_TAIL_CALL,
  OP_RETURN,
  OP_RESUME, /* takes a coroutine and a value */
  OP_YIELD,
  OP_FINISH /* a coroutine's procedure has returned */
} opcode;

typedef struct {
  opcode op;
  uint32_t line; /* 0 if built in: an error there is put down to the last line that ran */
  uint32_t operand, depth;
  value constant;
} instruction;

/* A pointer to any of its instructions keeps it alive. */
typedef struct {
  value name;
  uint32_t parameter_count, variable_count;
  instruction instructions[];
} code;

/* The variables of one call: its parameters, then what its body defines. */
typedef struct frame {
  struct frame *outer;
  value variables[];
} frame;

typedef struct {
  const code *body;
  frame *outer;
} closure;

typedef struct {
  ebb_thread *thread;
  const char *next, *end;
  uint32_t line;
  value lines; /* a weak map from each list read to its line */
} reader;

/* reader.c */
reader ebb_reader(ebb_thread *thread, const char *source, size_t length, uint32_t first_line);
bool ebb_read(reader *input, value *form); /* false at the end */

/* compiler.c. Returns a procedure of no arguments that evaluates the form. */
value ebb_compile(ebb_thread *thread, value form, value lines);

/* machine.c. For a thread that is running no procedure: begin, push the arguments, and finish. */
void ebb_begin_call(ebb_thread *thread, value procedure);
value ebb_finish_call(ebb_thread *thread, uint32_t count);

/* coroutines.c. A suspended coroutine's stack ends in the instruction and frame to go on from. */
void ebb_coroutine_enter_main(ebb_thread *thread);
void ebb_coroutine_resume(ebb_thread *thread, value target);
/* False, having done nothing, for the thread's main coroutine. */
bool ebb_coroutine_leave(ebb_thread *thread, bool finished);
/* Finishes the running coroutine and all that are waiting for it, the main one too. */
void ebb_coroutines_abandon(ebb_thread *thread);
void ebb_stack_grow(ebb_thread *thread);
void ebb_stack_trim(ebb_thread *thread); /* between calls: drops the main stack if it is large */

/* The running stack is a root, so it takes plain stores. A safepoint only if it is full. */
static inline void push(ebb_thread *thread, value any) {
  if (thread->top == thread->end)
    ebb_stack_grow(thread);
  *thread->top++ = any;
}

static inline value pop(ebb_thread *thread) {
  return *--thread->top;
}

#endif
