package writer

/*
#include <stdio.h>

// Go exits without flushing C's buffers.
static void flush_by_line(void) { setvbuf(stdout, NULL, _IOLBF, 0); }
*/
import "C"

import (
	"fmt"
	"os"
	"syscall"
)

// ClaimStdout returns the process's standard output, and unless keepLogs is set, points file descriptor 1
// at stderr. NCCL and some MPI transports log to stdout, which would corrupt a CSV or JSON stream.
func ClaimStdout(keepLogs bool) (*os.File, error) {
	fd, err := syscall.Dup(syscall.Stdout)
	if err == nil {
		syscall.CloseOnExec(fd)
	}
	if err == nil && !keepLogs {
		err = syscall.Dup3(syscall.Stderr, syscall.Stdout, 0)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot keep the libraries' logs off stdout: %w", err)
	}
	C.flush_by_line()
	return os.NewFile(uintptr(fd), "stdout"), nil
}
