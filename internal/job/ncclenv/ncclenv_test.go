package ncclenv

import (
	"maps"
	"os"
	"testing"
)

func TestTheFirstSourceToSetAVariableWins(t *testing.T) {
	path := t.TempDir() + "/nccl.conf"
	if err := os.WriteFile(path, []byte("#NCCL_A=comment\r\nNCCL_B=file\r\nNCCL_C==mlx5_0\nNCCL_C=again\nNCCL_D = 1\nNCCL_E\nSECRET=x"), 0o600); err != nil {
		t.Fatal(err)
	}
	got := merge([]string{"NCCL_B=env", "HOME=/"}, lines(path), lines("/no/such/file"), lines("/dev/zero"), []string{"NCCL_C=system", "NCCL_F="})
	if want := map[string]string{"NCCL_B": "env", "NCCL_C": "=mlx5_0", "NCCL_F": ""}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
