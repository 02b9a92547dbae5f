// Compiles and exits 0 only if the MPI binding agrees with this MPI's own header and library.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

#define GOCOMM_VENDOR_TYPES
typedef MPI_Comm mpi_comm;
typedef MPI_Datatype mpi_datatype;
typedef MPI_Op mpi_op;
typedef MPI_Info mpi_info;
typedef MPI_Errhandler mpi_errhandler;
typedef MPI_Request mpi_request;
typedef MPI_Status mpi_status;
#include "../../../mpi/binding.c"

#define SAME_TYPE(name) _Static_assert(__builtin_types_compatible_p(__typeof__(gocomm_mpi.name), __typeof__(&MPI_##name)), #name);
#define FUNCTION(name, parameters, arguments) SAME_TYPE(name)
// MPI_Count is long in some releases and long long in others.
#define LARGE_FUNCTION(name, parameters, arguments)                                                 \
  _Static_assert(__builtin_types_compatible_p(int parameters, __typeof__(MPI_##name##_c)) && sizeof(MPI_Count) == sizeof(int64_t), #name);
MPI_FUNCTIONS(FUNCTION)
MPI_COUNTED_FUNCTIONS(FUNCTION, int)
#ifdef MPICH
MPI_COUNTED_FUNCTIONS(LARGE_FUNCTION, MPI_Count)
#endif
_Static_assert(sizeof(MPI_Comm) <= sizeof(mpi_handle) && sizeof(MPI_Op) <= sizeof(mpi_handle) && sizeof(MPI_Request) <= sizeof(mpi_handle), "handles");
_Static_assert(MPI_SUCCESS == 0, "success");
_Static_assert((int)MPI_LEVEL_SINGLE == MPI_THREAD_SINGLE && (int)MPI_LEVEL_MULTIPLE == MPI_THREAD_MULTIPLE, "thread levels");
_Static_assert(MPI_VERSION_BYTES >= MPI_MAX_LIBRARY_VERSION_STRING && MPI_ERROR_BYTES >= MPI_MAX_ERROR_STRING, "text sizes");

int main(void) {
  int major, minor, wrong = 0;
  MPI_Get_version(&major, &minor); // makes the linker keep the library
  const char *missing = gocomm_mpi_bind(RTLD_DEFAULT);
  if (missing) return printf("no %s\n", missing), 1;
#define CONSTANT(name, open_mpi, mpich)                                                             \
  if (gocomm_mpi.name != (mpi_handle)(intptr_t)MPI_##name) wrong = printf("MPI_" #name " differs\n");
  MPI_HANDLES(CONSTANT)
  MPI_VALUES(CONSTANT)
  return wrong != 0;
}
