// Gocomm measures a cluster's interconnect with NCCL and MPI collectives. Launch it with mpirun or
// srun; gocomm --help lists the options.
package main

import (
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"gocomm/internal/cli"
)

// MPI's fastest thread level wants every call on the main thread.
func init() { runtime.LockOSThread() }

func main() {
	// Go would otherwise die of writing to a closed pipe, before it has saved the results.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	os.Exit(cli.Run(os.Args, os.Stdin, os.Stdout, os.Stderr))
}
