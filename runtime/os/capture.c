#include "runtime/os/capture.h"

#define FUNCTION(instructions)                                                                     \
  __asm__(".pushsection .text\n"                                                                   \
          ".balign 16\n"                                                                           \
          ".globl np_capture\n"                                                                    \
          ".hidden np_capture\n"                                                                   \
          ".type np_capture, %function\n"                                                          \
          "np_capture:\n"                                                                          \
          ".cfi_startproc\n" instructions ".cfi_endproc\n"                                         \
          ".size np_capture, . - np_capture\n"                                                     \
          ".popsection")

/* The body preserves the caller's registers, so they are stored but not loaded again. */
#if defined(__x86_64__)

FUNCTION(".irp saved, rbp, rbx, r12, r13, r14, r15, r8, rcx, rdx, rsi, rdi\n"
         "  push %\\saved\n"
         "  .cfi_adjust_cfa_offset 8\n"
         ".endr\n"
         "mov %rsp, %rdi\n"
         "sub $192, %rsp\n"
         ".cfi_adjust_cfa_offset 192\n"
         "xorps %xmm0, %xmm0\n"
         ".irp at, 0, 16, 32, 48, 64, 80, 96, 112, 128, 144, 160, 176\n"
         "  movups %xmm0, \\at(%rsp)\n"
         ".endr\n"
         "mov %rdi, %rsp\n"
         ".cfi_adjust_cfa_offset -192\n"
         "call *%r9\n"
         "movq $0, (%rsp)\n"
         "add $88, %rsp\n"
         ".cfi_adjust_cfa_offset -88\n"
         "ret\n");

#elif defined(__aarch64__)

FUNCTION("hint 34\n" /* a landing pad, where branch targets are checked */
         "sub sp, sp, 400\n"
         ".cfi_def_cfa_offset 400\n"
         ".irp at, 0, 16, 32, 48, 64, 80, 96, 112, 128, 144, 160, 176\n"
         "  stp xzr, xzr, [sp, \\at]\n"
         ".endr\n"
         "add sp, sp, 192\n"
         ".cfi_def_cfa_offset 208\n"
         "stp x0, x1, [sp]\n"
         "stp x2, x3, [sp, 16]\n"
         "stp x4, xzr, [sp, 32]\n"
         "stp x19, x20, [sp, 48]\n"
         "stp x21, x22, [sp, 64]\n"
         "stp x23, x24, [sp, 80]\n"
         "stp x25, x26, [sp, 96]\n"
         "stp x27, x28, [sp, 112]\n"
         "stp d8, d9, [sp, 128]\n"
         "stp d10, d11, [sp, 144]\n"
         "stp d12, d13, [sp, 160]\n"
         "stp d14, d15, [sp, 176]\n"
         "stp x29, x30, [sp, 192]\n"
         ".cfi_offset x29, -16\n"
         ".cfi_offset x30, -8\n"
         "add x29, sp, 192\n"
         "mov x0, sp\n"
         "blr x5\n"
         "str xzr, [sp]\n"
         "ldp x29, x30, [sp, 192]\n"
         "add sp, sp, 208\n"
         ".cfi_def_cfa_offset 0\n"
         ".cfi_restore x29\n"
         ".cfi_restore x30\n"
         "ret\n");

#else

/* Elsewhere the compiler makes the frames, so a few stale words may be scanned. */
__attribute__((noinline)) static void *call_below(const np_call *arguments,
                                                  void *(*body)(const np_call *)) {
  /* The scan starts here, and ASan would move an object of constant size off the stack. */
  static const volatile unsigned bytes = sizeof(np_call);
  np_call *call = __builtin_alloca(bytes);
  *call = *arguments;
  void *result = body(call);
  *(void *volatile *)&call->owner = 0;
  return result;
}

__attribute__((noinline)) void *np_capture(void *owner, uintptr_t first, uintptr_t second,
                                           uintptr_t third, uintptr_t fourth,
                                           void *(*body)(const np_call *call)) {
  __builtin_unwind_init();
  void *result = call_below(&(np_call){owner, {first, second, third, fourth}}, body);
  __asm__ volatile("" : "+r"(result) : : "memory"); /* a tail call would pop the registers */
  return result;
}

#endif
