package results

import (
	"bytes"
	"encoding/json"
	"testing"
)

func TestStreamedPairsAreWhatEncodingJSONWrites(t *testing.T) {
	a, b := `a"<`, "b"
	c := Check{Inspection: []Finding{}, Intervals: []Interval{}, Measurements: Measurements{
		Hosts: []CheckHost{}, Within: []WithinHost{}, GPUPairs: []GPUPair{}, Job: []JobMeasurement{}, Pairs: []HostPair{
			{&a, &b, 3, Measurement{Some(1.25), 2, &Details{Bytes: 8, Ideal: &Ideal{BusBW: 5}, Wrong: 1, SeenBy: []int{4}}}},
			{&b, &a, 0, Measurement{nil, 0, &Details{Error: "timed out"}}},
		},
	}}
	var got bytes.Buffer
	want, _ := json.Marshal(c)
	if err := c.WriteJSON(&got); err != nil || got.String() != string(want)+"\n" {
		t.Errorf("got  %s (%v)\nwant %s", &got, err, want)
	}
}
