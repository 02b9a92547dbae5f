package pattern

import (
	"strings"
	"testing"

	"gocomm/internal/coll/dtype"
)

func TestACountThatContradictsTheBytesIsNamed(t *testing.T) {
	for row, want := range map[string]string{
		"allreduce,float32,1024,1G,":                      "line 2: the count, 1024 of float32, is 4096 bytes, but the bytes column says 1073741824; using the count",
		"allreduce,float32,1024,32K,8":                    "using the count",
		"allgather,float32,1024,16K,8":                    "using the count",
		"allgather,float32,1024,1K,":                      "using the bytes",
		"broadcast,float32,0,1K,":                         "using the count",
		strings.Repeat("allreduce,float32,1024,1K,\n", 7): "2 more rows",
		"allreduce,float32,1024,4K,8":                     "",
		"allgather,float32,1024,4K,8":                     "",
		"allgather,float32,1024,32K,8":                    "",
		"allgather,float32,1024,32K,":                     "",
		"allreduce,?,1024,2K,":                            "",
		"allreduce,float32,?,2K,":                         "",
	} {
		file, err := Read(strings.NewReader("routine,datatype,num_samples,TOTALBYTES,nranks\n"+row), Defaults{Type: dtype.Float32})
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(file.Warnings, "\n"); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s: got %q, want %q", row, got, want)
		}
	}
}
