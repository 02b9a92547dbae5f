// The arithmetic and the copies that MPI lacks.
#ifndef GOCOMM_KERNELS_H
#define GOCOMM_KERNELS_H

#include <stddef.h>

// In the order of package dtype.
enum kernel_type {
  KERNEL_INT8, KERNEL_UINT8, KERNEL_INT32, KERNEL_UINT32, KERNEL_INT64, KERNEL_UINT64,
  KERNEL_FLOAT16, KERNEL_FLOAT32, KERNEL_FLOAT64, KERNEL_BFLOAT16, KERNEL_E4M3, KERNEL_E5M2,
  KERNEL_TYPES
};
enum kernel_op { KERNEL_SUM, KERNEL_PROD, KERNEL_MAX, KERNEL_MIN, KERNEL_OPS };

// inout[i] = in[i] op inout[i], with the parameters of an MPI_User_function. As on a GPU, floats
// round to nearest even, fp8 saturates, and min and max prefer a number to a NaN.
typedef void reducer(void *in, void *inout, int *count, void *datatype);

// Returns the fastest reducer that this CPU runs, or NULL for a pair that is left to MPI.
reducer *gocomm_reducer(enum kernel_type type, enum kernel_op op);
reducer *gocomm_portable_reducer(enum kernel_type type, enum kernel_op op);
reducer *gocomm_avx2_reducer(enum kernel_type type, enum kernel_op op);

// Turns a sum into an average. Integers round toward zero.
void gocomm_divide(enum kernel_type type, void *data, size_t count, int ranks);
// Divides as many leading elements as it can with AVX2, and returns how many.
size_t gocomm_avx2_divide(enum kernel_type type, void *data, size_t count, int ranks);

// Copies rows of a width above 0. A pitch is the distance from one row to the next, in bytes.
typedef void row_copier(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t rows);
row_copier gocomm_copy_rows;
// Writes past the cache where it can, which saves reading the lines that it overwrites.
row_copier gocomm_stream_rows;

#endif
