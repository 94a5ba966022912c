/* All that a kernel for `custom_call` needs, in C99. It links against nothing of Abele's.
 *
 * Exported programs and built kernels depend on this layout. So a later version only appends fields
 * to `AbeleCall`, and every runtime goes on serving the kernels of earlier ones. */

#ifndef ABELE_KERNEL_H
#define ABELE_KERNEL_H

/* NOLINTBEGIN(modernize-*, performance-enum-size) */
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ABELE_KERNEL_ABI_VERSION 1

/* The numbers of `abele::DType`. */
enum {
  ABELE_BOOL = 1, /* A byte. Any but 0 is true, and a kernel writes 0 or 1. */
  ABELE_INT8 = 2,
  ABELE_INT16 = 3,
  ABELE_INT32 = 4,
  ABELE_INT64 = 5,
  ABELE_UINT8 = 6,
  ABELE_UINT16 = 7,
  ABELE_UINT32 = 8,
  ABELE_UINT64 = 9,
  ABELE_FLOAT16 = 10,
  ABELE_BFLOAT16 = 11,
  ABELE_FLOAT32 = 12,
  ABELE_FLOAT64 = 13,
  ABELE_FLOAT8_143 = 14,
  ABELE_FLOAT8_152 = 15,
  ABELE_FLOAT8_E4M3FN = 16,
  ABELE_FLOAT8_E5M2 = 17
};

/* A dense row-major array. */
typedef struct AbeleBuffer {
  /* In the device's memory, and aligned to the size of an element. All else is in the host's. */
  void* data;
  int64_t dtype;
  int64_t rank;
  const int64_t* shape;
  /* The number of elements. */
  int64_t count;
} AbeleBuffer;

/* Numbers or a text. One number is a list of one, and a bool is the integer 0 or 1. */
typedef struct AbeleAttribute {
  const char* name;
  /* Of numbers, or of bytes before the text's final 0. */
  int64_t count;
  /* NULL unless all the numbers are integers. */
  const int64_t* integers;
  /* NULL for a text. Integers are here too, so that 2 serves for 2.0. */
  const double* reals;
  /* NULL for numbers. */
  const char* text;
} AbeleAttribute;

/* One call of a kernel. Nothing in it may be kept beyond the call. */
typedef struct AbeleCall {
  /* The runtime's, which is no less than the kernel's. */
  int64_t abi_version;
  /* These must not be written, and may overlap one another. */
  const AbeleBuffer* inputs;
  int64_t input_count;
  /* Every element must be written. They overlap nothing. */
  const AbeleBuffer* outputs;
  int64_t output_count;
  const AbeleAttribute* attributes;
  int64_t attribute_count;
  /* On "cuda", the CUstream or cudaStream_t on which to put all the work. Otherwise NULL. */
  void* stream;
  /* What the kernel was registered with. */
  void* user_data;
  /* Room for a kernel that fails to say why. */
  char* message;
  int64_t message_capacity;
} AbeleCall;

/* Runs on the host, perhaps in several threads at once. It returns 0, or else ends the run. */
typedef int (*AbeleKernel)(const AbeleCall* call);

/* NULL if the call has none of that name. */
static inline const AbeleAttribute* abele_attribute(const AbeleCall* call, const char* name) {
  for (int64_t i = 0; i < call->attribute_count; ++i) {
    if (strcmp(call->attributes[i].name, name) == 0) return &call->attributes[i];
  }
  return NULL;
}

/* For `return abele_fail(call, "expected %d inputs", 2);`. */
__attribute__((format(printf, 2, 3))) static inline int abele_fail(const AbeleCall* call,
                                                                   const char* format, ...) {
  va_list values;
  va_start(values, format);
  vsnprintf(call->message, (size_t)call->message_capacity, format, values);
  va_end(values);
  return 1;
}

typedef struct AbeleKernelEntry {
  const char* name;
  /* "cpu" or "cuda". */
  const char* device;
  AbeleKernel kernel;
} AbeleKernelEntry;

typedef struct AbeleKernelTable {
  int64_t abi_version;
  const AbeleKernelEntry* entries;
  int64_t entry_count;
} AbeleKernelTable;

/* What `load_kernels` looks for in a shared library. */
__attribute__((visibility("default"))) const AbeleKernelTable* abele_kernel_table(void);

/* Defines that function: `ABELE_EXPORT_KERNELS({"cube", "cpu", cube}, {"cube", "cuda", ...})`. */
#define ABELE_EXPORT_KERNELS(...)                                                               \
  const AbeleKernelTable* abele_kernel_table(void) {                                            \
    static const AbeleKernelEntry abele_entries[] = {__VA_ARGS__};                              \
    static const AbeleKernelTable abele_table = {ABELE_KERNEL_ABI_VERSION, abele_entries,       \
                                                 sizeof abele_entries / sizeof *abele_entries}; \
    return &abele_table;                                                                        \
  }

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, performance-enum-size) */

#endif
