//go:build asan

package dl

// These settings are built in, because netlab's hosts and SLURM's hooks start the binary with an empty environment.

/*
// The loaded libraries' leaks are not ours to report, and the tests preload libraries of their own.
const char *__asan_default_options(void) { return "detect_leaks=0:verify_asan_link_order=0"; }

// MPICH 5 reads past UCX's address while it starts.
const char *__asan_default_suppressions(void) { return "interceptor_via_fun:MPIDI_UCX_comm_addr_exchange"; }
*/
import "C"
