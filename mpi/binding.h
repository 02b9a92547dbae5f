// The part of MPI that gocomm calls, for both binary interfaces. C code elsewhere in the module
// includes this file so that a timed loop reaches MPI without passing through Go.
#ifndef GOCOMM_MPI_BINDING_H
#define GOCOMM_MPI_BINDING_H

#include <limits.h>
#include <stdint.h>

// A handle is a pointer in Open MPI and an int in MPICH. Linux on amd64 and arm64 passes either in
// one 64-bit slot, and an int written through a pointer fills the low half of a zeroed handle.
typedef uintptr_t mpi_handle;

// The header check substitutes a real mpi.h's types for these.
#ifndef GOCOMM_VENDOR_TYPES
typedef mpi_handle mpi_comm, mpi_datatype, mpi_op, mpi_info, mpi_errhandler, mpi_request;
typedef struct mpi_status mpi_status;
#endif
typedef void mpi_user_function(void *in, void *inout, int *count, mpi_datatype *type);

enum { MPI_LEVEL_SINGLE = 0, MPI_LEVEL_MULTIPLE = 3 };
enum { MPI_VERSION_BYTES = 8192, MPI_ERROR_BYTES = 1024 };
enum { MPI_COUNT_REFUSED = -1 }; // ours: MPI's own codes are not negative

// X(name, parameters, arguments)
#define MPI_FUNCTIONS(X)                                                                            \
  X(Init_thread, (int *argc, char ***argv, int want, int *got), (argc, argv, want, got))            \
  X(Finalize, (void), ())                                                                           \
  X(Abort, (mpi_comm c, int code), (c, code))                                                       \
  X(Get_library_version, (char *text, int *length), (text, length))                                 \
  X(Error_string, (int code, char *text, int *length), (code, text, length))                        \
  X(Comm_set_errhandler, (mpi_comm c, mpi_errhandler handler), (c, handler))                        \
  X(Comm_rank, (mpi_comm c, int *rank), (c, rank))                                                  \
  X(Comm_size, (mpi_comm c, int *size), (c, size))                                                  \
  X(Comm_split, (mpi_comm c, int color, int key, mpi_comm *out), (c, color, key, out))              \
  X(Comm_split_type, (mpi_comm c, int type, int key, mpi_info info, mpi_comm *out),                 \
    (c, type, key, info, out))                                                                      \
  X(Comm_free, (mpi_comm *c), (c))                                                                  \
  X(Op_create, (mpi_user_function *f, int commutes, mpi_op *out), (f, commutes, out))               \
  X(Reduce_local, (const void *in, void *inout, int n, mpi_datatype t, mpi_op op),                  \
    (in, inout, n, t, op))                                                                          \
  X(Alltoallv,                                                                                      \
    (const void *s, const int *n, const int *at, mpi_datatype t, void *r, const int *m,             \
     const int *to, mpi_datatype u, mpi_comm c),                                                    \
    (s, n, at, t, r, m, to, u, c))                                                                  \
  X(Ialltoallv,                                                                                     \
    (const void *s, const int *n, const int *at, mpi_datatype t, void *r, const int *m,             \
     const int *to, mpi_datatype u, mpi_comm c, mpi_request *q),                                    \
    (s, n, at, t, r, m, to, u, c, q))                                                               \
  X(Test, (mpi_request *q, int *done, mpi_status *status), (q, done, status))                       \
  X(Wait, (mpi_request *q, mpi_status *status), (q, status))                                        \
  X(Barrier, (mpi_comm c), (c))

// These take counts of type N: an int, or 64 bits in the _c forms that MPI 4 added. The send and
// receive counts, n and m, are always equal here.
#define MPI_COUNTED_FUNCTIONS(X, N)                                                                 \
  X(Allreduce, (const void *s, void *r, N n, mpi_datatype t, mpi_op op, mpi_comm c),                \
    (s, r, n, t, op, c))                                                                            \
  X(Reduce_scatter_block, (const void *s, void *r, N n, mpi_datatype t, mpi_op op, mpi_comm c),     \
    (s, r, n, t, op, c))                                                                            \
  X(Reduce, (const void *s, void *r, N n, mpi_datatype t, mpi_op op, int root, mpi_comm c),         \
    (s, r, n, t, op, root, c))                                                                      \
  X(Bcast, (void *data, N n, mpi_datatype t, int root, mpi_comm c), (data, n, t, root, c))          \
  X(Allgather, (const void *s, N n, mpi_datatype t, void *r, N m, mpi_datatype u, mpi_comm c),      \
    (s, n, t, r, m, u, c))                                                                          \
  X(Alltoall, (const void *s, N n, mpi_datatype t, void *r, N m, mpi_datatype u, mpi_comm c),       \
    (s, n, t, r, m, u, c))                                                                          \
  X(Gather,                                                                                         \
    (const void *s, N n, mpi_datatype t, void *r, N m, mpi_datatype u, int root, mpi_comm c),       \
    (s, n, t, r, m, u, root, c))                                                                    \
  X(Scatter,                                                                                        \
    (const void *s, N n, mpi_datatype t, void *r, N m, mpi_datatype u, int root, mpi_comm c),       \
    (s, n, t, r, m, u, root, c))                                                                    \
  X(Iallgather,                                                                                     \
    (const void *s, N n, mpi_datatype t, void *r, N m, mpi_datatype u, mpi_comm c, mpi_request *q), \
    (s, n, t, r, m, u, c, q))                                                                       \
  X(Ireduce_scatter_block,                                                                          \
    (const void *s, void *r, N n, mpi_datatype t, mpi_op op, mpi_comm c, mpi_request *q),           \
    (s, r, n, t, op, c, q))                                                                         \
  X(Iallreduce,                                                                                     \
    (const void *s, void *r, N n, mpi_datatype t, mpi_op op, mpi_comm c, mpi_request *q),           \
    (s, r, n, t, op, c, q))                                                                         \
  X(Ireduce,                                                                                        \
    (const void *s, void *r, N n, mpi_datatype t, mpi_op op, int root, mpi_comm c, mpi_request *q), \
    (s, r, n, t, op, root, c, q))                                                                   \
  X(Ibcast, (void *data, N n, mpi_datatype t, int root, mpi_comm c, mpi_request *q),                \
    (data, n, t, root, c, q))                                                                       \
  X(Ialltoall,                                                                                      \
    (const void *s, N n, mpi_datatype t, void *r, N m, mpi_datatype u, mpi_comm c, mpi_request *q), \
    (s, n, t, r, m, u, c, q))                                                                       \
  X(Igather,                                                                                        \
    (const void *s, N n, mpi_datatype t, void *r, N m, mpi_datatype u, int root, mpi_comm c,        \
     mpi_request *q),                                                                               \
    (s, n, t, r, m, u, root, c, q))                                                                 \
  X(Iscatter,                                                                                       \
    (const void *s, N n, mpi_datatype t, void *r, N m, mpi_datatype u, int root, mpi_comm c,        \
     mpi_request *q),                                                                               \
    (s, n, t, r, m, u, root, c, q))                                                                 \
  X(Isend, (const void *s, N n, mpi_datatype t, int to, int tag, mpi_comm c, mpi_request *q),       \
    (s, n, t, to, tag, c, q))                                                                       \
  X(Irecv, (void *r, N n, mpi_datatype t, int from, int tag, mpi_comm c, mpi_request *q),           \
    (r, n, t, from, tag, c, q))                                                                     \
  X(Sendrecv,                                                                                       \
    (const void *s, N n, mpi_datatype t, int to, int send_tag, void *r, N m, mpi_datatype u,        \
     int from, int recv_tag, mpi_comm c, mpi_status *status),                                       \
    (s, n, t, to, send_tag, r, m, u, from, recv_tag, c, status))

// X(name, the symbol whose address it is in Open MPI, its value in MPICH)
#define MPI_HANDLES(X)                                                                              \
  X(COMM_WORLD, ompi_mpi_comm_world, 0x44000000)                                                    \
  X(COMM_SELF, ompi_mpi_comm_self, 0x44000001)                                                      \
  X(INFO_NULL, ompi_mpi_info_null, 0x1c000000)                                                      \
  X(ERRORS_RETURN, ompi_mpi_errors_return, 0x54000001)                                              \
  X(MAX, ompi_mpi_op_max, 0x58000001)                                                               \
  X(MIN, ompi_mpi_op_min, 0x58000002)                                                               \
  X(SUM, ompi_mpi_op_sum, 0x58000003)                                                               \
  X(PROD, ompi_mpi_op_prod, 0x58000004)                                                             \
  X(INT8_T, ompi_mpi_int8_t, 0x4c000137)                                                            \
  X(INT32_T, ompi_mpi_int32_t, 0x4c000439)                                                          \
  X(INT64_T, ompi_mpi_int64_t, 0x4c00083a)                                                          \
  X(UINT8_T, ompi_mpi_uint8_t, 0x4c00013b)                                                          \
  X(UINT16_T, ompi_mpi_uint16_t, 0x4c00023c)                                                        \
  X(UINT32_T, ompi_mpi_uint32_t, 0x4c00043d)                                                        \
  X(UINT64_T, ompi_mpi_uint64_t, 0x4c00083e)                                                        \
  X(FLOAT, ompi_mpi_float, 0x4c00040a)                                                              \
  X(DOUBLE, ompi_mpi_double, 0x4c00080b)

// X(name, its value in Open MPI, its value in MPICH)
#define MPI_VALUES(X)                                                                               \
  X(IN_PLACE, 1, -1)                                                                                \
  X(STATUS_IGNORE, 0, 1)                                                                            \
  X(PROC_NULL, -2, -1)                                                                              \
  X(COMM_TYPE_SHARED, 0, 1)

#define MPI_POINTER(name, parameters, arguments) int(*name) parameters;
#define MPI_LARGE_POINTER(name, parameters, arguments) int(*name##_c) parameters;
#define MPI_CONSTANT(name, open_mpi, mpich) mpi_handle name;
struct mpi_binding {
  MPI_FUNCTIONS(MPI_POINTER)
  MPI_COUNTED_FUNCTIONS(MPI_POINTER, int)
  MPI_COUNTED_FUNCTIONS(MPI_LARGE_POINTER, int64_t)
  MPI_HANDLES(MPI_CONSTANT)
  MPI_VALUES(MPI_CONSTANT)
  int open_mpi, large_counts;
};
extern struct mpi_binding gocomm_mpi;

// mpi_Barrier and so on. A count that does not fit is refused, never narrowed.
#define MPI_WRAPPER(name, parameters, arguments)                                                    \
  static inline int mpi_##name parameters { return gocomm_mpi.name arguments; }
#define MPI_COUNTED_WRAPPER(name, parameters, arguments)                                            \
  static inline int mpi_##name parameters {                                                         \
    if (n <= INT_MAX) return gocomm_mpi.name arguments;                                             \
    return gocomm_mpi.large_counts ? gocomm_mpi.name##_c arguments : MPI_COUNT_REFUSED;             \
  }
MPI_FUNCTIONS(MPI_WRAPPER)
MPI_COUNTED_FUNCTIONS(MPI_COUNTED_WRAPPER, int64_t)

// Fills gocomm_mpi from a loaded library. Returns the name of a missing symbol, or NULL.
const char *gocomm_mpi_bind(void *library);

// Some transports install crash handlers, which break Go's own, when they load or start.
void gocomm_mpi_save_signals(void);
void gocomm_mpi_restore_signals(void);

#endif
