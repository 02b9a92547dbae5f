package reader

import (
	"fmt"
	"strings"
	"testing"
)

func rowWithPlacement(placement string) []string {
	return []string{
		"routine,dtype,op,placement,bytes,time_us\nAllReduce,FLOAT32,Sum," + placement + ",8,1\n",
		`{"schema":1,"results":[{"routine":"AllReduce","dtype":"FLOAT32","op":"Sum","placement": "` + placement + `","bytes":8,"time_us":1}]}`,
	}
}

func TestNamesAreReadInAnySpelling(t *testing.T) {
	for written, want := range map[string]string{"IN": "in", "In-Place": "in", "in place": "in", "Out": "out", "out-of-place": "out", "": ""} {
		for _, text := range rowWithPlacement(written) {
			all, err := ReadAny(strings.NewReader(text))
			if err != nil {
				t.Fatalf("%s: %v", text, err)
			}
			row := all[0].Results[0]
			if row.Routine != "allreduce" || row.DType != "float32" || *row.Op != "sum" || row.Placement != want {
				t.Errorf("%s: got %s %s %s %q", text, row.Routine, row.DType, *row.Op, row.Placement)
			}
			fields := fmt.Sprintf(`"dtype":"float32","op":"sum","placement":%q,"routine":"allreduce"`, want)
			if kept := strings.ReplaceAll(string(all[0].JSON), " ", ""); kept != "" && written != want && !strings.Contains(kept, fields) {
				t.Errorf("conversions would be made from %s", kept)
			}
		}
	}
}

func TestAnUnknownPlacementIsRefused(t *testing.T) {
	for _, text := range rowWithPlacement("inside") {
		if _, err := ReadAny(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), `unknown placement "inside"`) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
