package kernels

import (
	"os/exec"
	"path/filepath"
	"testing"
)

// The check is a C program, because a Go test cannot call C.
func TestKernelsMatchPlainArithmetic(t *testing.T) {
	check := filepath.Join(t.TempDir(), "check")
	for _, command := range [][]string{
		{"cc", "-O3", "-pthread", "-o", check, "testdata/check.c", "avx2.c", "divide.c", "portable.c", "rows.c", "-lm"},
		{check},
	} {
		if output, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %v\n%s", command, err, output)
		}
	}
}
